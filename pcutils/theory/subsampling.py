"""Agents that act on a random sample of the actions, as in Liu & Gershman (2025).

`subsample` takes four steps, which can also be called alone: `proposal_probabilities`, `draw`,
`score` and `average`.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.theory import solver
from pcutils.theory.arguments import check_betas, check_count, check_task
from pcutils.theory.optimal import for_solver, trace
from pcutils.theory.solver import Floats
from pcutils.units import nats_per

PROPOSALS = ("flat", "value", "oracle")
METHODS = ("ba_distinct", "ba", "snis_iterated", "snis_direct")
#: A mean reward below this share of the largest is the rounding error, of either sign, that is
#: left by gains and losses that cancel.
NEGLIGIBLE_REWARD = 1e-12
#: Chances are rounded to so many decimals. Otherwise, between equal chances, the last bit would
#: decide the draws, and it varies by processor.
CHANCE_DECIMALS = 9


def subsample(
    q: ArrayLike,
    size: int,
    betas: ArrayLike,
    p_state: ArrayLike | None = None,
    *,
    proposal: str = "value",
    method: str = "ba_distinct",
    runs: int = 200,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate agents that sample some actions and build a policy from those alone.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`.
    size : int
        The number of actions that each agent draws.
    betas : array_like
        Positive values, in nats per unit of reward.
    proposal : {"flat", "value", "oracle"}
        Draw all actions equally often, in proportion to their mean reward, or in proportion to
        the full task's optimal marginal. The oracle draws afresh at each beta.
    method : str
        How the sample is drawn and used. Only the first draws without replacement; it stops
        early if the proposal runs out of actions. One seed gives the others the same draws.

        - ``"ba_distinct"``, ``"ba"``: the optimal policy on the actions drawn, which is the one
          that Blahut-Arimoto converges to.
        - ``"snis_iterated"``: self-normalised importance sampling. Each action is weighted by its
          count over its proposal probability, and by the policy's own marginal.
        - ``"snis_direct"``: the same, with the full task's optimal marginal in place of the
          policy's own. If that is zero for every action drawn, it is taken to be flat.
    runs : int
        The number of agents.
    seed : int
        Fixes the draws.

    Returns
    -------
    DataFrame
        One row for each beta: ``beta``; the mean ``complexity`` (bits) and ``reward`` over agents,
        with standard errors ``complexity_sem`` and ``reward_sem``; and ``missed``, the share of
        samples that hold no action of the full task's optimal policy.

    Examples
    --------
    >>> import numpy as np
    >>> import pcutils
    >>> agents = pcutils.subsample(np.eye(4), size=2, betas=[50])
    >>> agents[["complexity", "reward"]].round(2)
       complexity  reward
    0         0.5     0.5
    """
    q, p = check_task(q, p_state)
    betas = check_betas(betas, positive=True)
    check_count(size, "size")
    check_count(runs, "runs")
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}.")
    if method == "ba_distinct" and size > q.shape[1]:
        raise ValueError(f"Cannot draw {size} distinct actions from {q.shape[1]}.")

    optimal = trace(q, p, betas).marginal  # the full task's, as betas x actions
    chance = proposal_probabilities(proposal, p @ q, optimal)
    replace = method != "ba_distinct"
    counts = draw(chance, size, runs, replace, np.random.default_rng(seed))
    points = score(q, p, betas, counts, chance, optimal, method)
    has_optimal_action = (counts * optimal).any(axis=-1)  # (runs, betas)
    missed = np.mean(~has_optimal_action, axis=0)
    return average(betas, points, missed=missed)


def reward_within(curve: pd.DataFrame, capacity: ArrayLike) -> Floats:
    """Give the most reward that a curve reaches within a limit on complexity, in bits.

    `curve` has the columns ``complexity`` and ``reward``. It is taken to be straight between its
    points, and flat beyond its ends.
    """
    curve = curve.sort_values("complexity", kind="stable")
    best_so_far = curve.reward.cummax()  # An agent need not use all of its capacity.
    return np.interp(np.asarray(capacity), curve.complexity, best_so_far)


def proposal_probabilities(proposal: str, mean_reward: Floats, optimal: Floats) -> Floats:
    """Return the chance of drawing each action: one row, or for the oracle a row for each beta.

    `mean_reward` is each action's reward, averaged over the states. `optimal` is the full task's
    optimal marginal, of shape (betas, actions).
    """
    if proposal == "oracle":
        return optimal
    if proposal == "flat":
        n_actions = len(mean_reward)
        return np.full((1, n_actions), 1 / n_actions)
    if proposal != "value":
        raise ValueError(f"proposal must be one of {', '.join(PROPOSALS)}; got {proposal!r}.")
    is_real = np.abs(mean_reward) > NEGLIGIBLE_REWARD * mean_reward.max()
    mean_reward = np.where(is_real, mean_reward, 0.0)
    if mean_reward.min() < 0 or not mean_reward.any():
        raise ValueError(
            "The value proposal draws actions in proportion to their mean reward, so none may be "
            f"negative and one must be positive; the lowest is {mean_reward.min():g}. "
            "Add a constant to q, or choose another proposal."
        )
    return mean_reward[None] / mean_reward.sum()


def draw(chance: Floats, size: int, runs: int, replace: bool, rng: np.random.Generator) -> Floats:
    """Count how often each action is drawn, with shape (runs, rows of `chance`, actions).

    Each of `runs` agents draws `size` actions for each row of `chance`, which comes from
    `proposal_probabilities`.
    """
    if replace:
        chance = chance.round(CHANCE_DECIMALS)
        chance /= chance.sum(axis=1, keepdims=True)
        return rng.multinomial(size, chance, (runs, len(chance))).astype(float)

    # Let the actions race, each with an exponential finishing time whose rate is its chance. The
    # first to finish are a sample without replacement (Efraimidis & Spirakis, 2006).
    with np.errstate(divide="ignore", over="ignore"):  # An action with no chance never finishes.
        times = rng.exponential(size=(runs, *chance.shape)) / chance
    cutoff = np.partition(times, size - 1)[..., [size - 1]]  # the time of the last one drawn
    drawn = (times <= cutoff) & (chance > 0)
    return drawn.astype(float)


def score(
    q: Floats,
    p: Floats,
    betas: Floats,
    counts: Floats,
    chance: Floats,
    optimal: Floats,
    method: str,
) -> Floats:
    """Return the complexity (nats) and reward of each sample's policy, with shape (runs, betas, 2).

    Parameters
    ----------
    q, p
        The rewards, of shape (states, actions), and the probability of each state.
    betas
        Positive values, in nats per unit of reward.
    counts, chance
        The samples, from `draw`, and the probabilities that they were drawn with.
    optimal
        The full task's optimal marginal, of shape (betas, actions).
    method
        As in `subsample`.
    """
    by_action, p = for_solver(q, p)
    weights = _action_weights(counts, chance, optimal, method)
    iterate = method != "snis_direct"  # whether the policy is also weighted by its own marginal

    same_at_every_beta = weights.shape[1] == 1
    if iterate and same_at_every_beta:
        # Many agents may have drawn the same sample, so solve each distinct one only once.
        distinct, position = np.unique(weights, axis=0, return_inverse=True)
        points = solver.sweep_samples(by_action, betas, p, distinct, iterate)
        return points[position.ravel()]
    return solver.sweep_samples(by_action, betas, p, weights, iterate)


def _action_weights(counts: Floats, chance: Floats, optimal: Floats, method: str) -> Floats:
    """Give the factor on each action's ``exp(beta * q)``, of shape (runs, 1 or betas, actions)."""
    if method in ("ba", "ba_distinct"):
        return np.sign(counts)  # 1 if the action was drawn at all, and otherwise 0

    # An action with no chance was never drawn, so any divisor but 0 will do.
    importance = counts / np.where(chance > 0, chance, 1)
    if method == "snis_iterated":
        return importance

    # If a sample has no action of the optimal policy, take the marginal to be flat.
    weights = importance * optimal
    missed = ~weights.any(axis=2, keepdims=True)
    return np.where(missed, importance, weights)


def average(betas: Floats, points: Floats, **more: Floats) -> pd.DataFrame:
    """Tabulate the mean and standard error over agents of complexity, in bits, and reward.

    `points` comes from `score`. Any further columns, with a value for each beta, go in `more`.
    """
    points = points / [nats_per("bits"), 1]
    runs = len(points)
    mean = points.mean(axis=0)
    sem = np.full_like(mean, np.nan)  # A single agent has no standard error.
    if runs > 1:
        sem = points.std(axis=0, ddof=1) / np.sqrt(runs)
    return pd.DataFrame(
        {
            "beta": betas,
            "complexity": mean[:, 0],
            "reward": mean[:, 1],
            "complexity_sem": sem[:, 0],
            "reward_sem": sem[:, 1],
            **more,
        }
    )
