"""Agents that act on a random sample of the actions."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.theory import solver
from pcutils.theory.arguments import check_betas, check_count, check_task
from pcutils.theory.optimal import trace
from pcutils.theory.solver import Floats
from pcutils.units import nats_per

PROPOSALS = ("flat", "value", "oracle")
METHODS = ("ba_distinct", "ba", "snis_iterated", "snis_direct")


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
    >>> agents = subsample(np.eye(4), size=2, betas=[50])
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
    optimal = trace(q, p, betas)[1]
    chance = proposal_probabilities(proposal, p @ q, optimal)
    counts = draw(chance, size, runs, method != "ba_distinct", np.random.default_rng(seed))
    points = score(q, p, betas, counts, chance, optimal, method)
    missed = ((counts * optimal).sum(axis=-1) == 0).mean(axis=0)
    return average(betas, points, missed=missed)


def reward_within(curve: pd.DataFrame, capacity: ArrayLike) -> Floats:
    """Read a curve's reward at a limit on complexity (bits), between its points and flat beyond."""
    curve = curve.sort_values("complexity", kind="stable")
    return np.interp(np.asarray(capacity), curve.complexity, curve.reward.cummax())


def proposal_probabilities(proposal: str, mean_reward: Floats, optimal: Floats) -> Floats:
    """Return the chance of drawing each action: one row, or for the oracle a row for each beta."""
    if proposal == "oracle":
        return optimal
    if proposal == "flat":
        return np.full((1, len(mean_reward)), 1 / len(mean_reward))
    if proposal != "value":
        raise ValueError(f"proposal must be one of {', '.join(PROPOSALS)}; got {proposal!r}.")
    # Gains and losses that cancel leave a rounding error of either sign.
    mean_reward = np.where(np.abs(mean_reward) > 1e-12 * mean_reward.max(), mean_reward, 0.0)
    if mean_reward.min() < 0 or not mean_reward.any():
        raise ValueError(
            "The value proposal draws actions in proportion to their mean reward, so none may be "
            f"negative and one must be positive; the lowest is {mean_reward.min():g}. "
            "Add a constant to q, or choose another proposal."
        )
    return mean_reward[None] / mean_reward.sum()


def draw(chance: Floats, size: int, runs: int, replace: bool, rng: np.random.Generator) -> Floats:
    """Count how often each action is drawn, with shape (runs, rows of `chance`, actions)."""
    if replace:
        # Between equal chances, the last bit would decide the draws, and it varies by processor.
        chance = chance.round(9)
        chance /= chance.sum(axis=1, keepdims=True)
        return rng.multinomial(size, chance, (runs, len(chance))).astype(float)
    # Drawing one at a time gives the first finishers of a race between exponential clocks.
    with np.errstate(divide="ignore", over="ignore"):
        finish = rng.exponential(size=(runs, *chance.shape)) / chance
    last = np.partition(finish, size - 1)[..., [size - 1]]
    return ((finish <= last) & (chance > 0)).astype(float)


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

    `counts` comes from `draw`, and `optimal` has the full task's marginal at each beta.
    """
    by_action, p = np.ascontiguousarray(q[p > 0].T), p[p > 0]

    def fixed_point(weights: Floats) -> Floats:
        if weights.shape[1] > 1:
            return solver.sweep_samples(by_action, betas, p, weights, True)
        distinct, position = np.unique(weights, axis=0, return_inverse=True)
        return solver.sweep_samples(by_action, betas, p, distinct, True)[position.ravel()]

    if method in ("ba", "ba_distinct"):
        return fixed_point(np.sign(counts))
    correction = counts / np.where(chance > 0, chance, 1)
    if method == "snis_iterated":
        return fixed_point(correction)
    weights = correction * optimal
    missed = ~weights.any(axis=2, keepdims=True)
    return solver.sweep_samples(by_action, betas, p, np.where(missed, correction, weights), False)


def average(betas: Floats, points: Floats, **more: Floats) -> pd.DataFrame:
    """Tabulate the mean and standard error over agents of complexity, in bits, and reward."""
    points = points / [nats_per("bits"), 1]
    mean, runs = points.mean(axis=0), len(points)
    sem = points.std(axis=0, ddof=1) / np.sqrt(runs) if runs > 1 else np.full_like(mean, np.nan)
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
