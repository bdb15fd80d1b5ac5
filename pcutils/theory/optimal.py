"""Optimal policies and the reward-complexity frontier of a task.

A task is a reward table ``q``, with a row for each state and a column for each action, and the
probability of each state. At a given beta the optimal policy maximises
``beta * reward - complexity``, with complexity in nats, whatever unit the result is given in.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.theory import solver
from pcutils.theory.arguments import as_floats, check_betas, check_task
from pcutils.theory.solver import Floats, Sweep
from pcutils.units import nats_per

N_DEFAULT_BETAS = 100
_FRONTIER_COLUMNS = pd.Index(["beta", "complexity", "reward"])
#: A regret is real, and no rounding error, if it is above this share of the state's rewards.
LEAST_REGRET = 16 * solver.ROUNDING
#: An action that is this many nats behind has a probability that is lost in rounding.
NEGLIGIBLE_NATS = 40
#: The default betas start this many times below the beta at which the largest regret matters.
FIRST_BETA_DIVISOR = 100
#: A search for one complexity starts far lower, at this share of that beta.
LOWEST_BETA_SHARE = 1e-9
#: The times that the default betas are spaced afresh along the curve.
N_RESPACINGS = 3
#: This much of each step's length is counted in log beta, so that no two betas are the same.
BETA_SHARE_OF_STEP = 0.2
#: The curve has ended once it is this near its last point, as a share of its extent.
AT_END = 1e-12
#: A complexity that is this near the top of the curve, as a share of it, counts as the top.
AT_TOP = 1e-14


@dataclass(frozen=True)
class OptimalPolicy:
    """The best policy at one beta.

    Attributes
    ----------
    policy : ndarray of shape (states, actions)
        The probability of each action in each state.
    marginal : ndarray of shape (actions,)
        The probability of each action over all states. Unused actions have exactly zero.
    complexity : float
        The mutual information between states and actions, in the unit asked for.
    reward : float
        The mean reward per trial, in the unit of ``q``.
    gap : float
        The duality gap, in nats: no policy raises ``beta * reward - complexity`` by more.
    """

    policy: Floats
    marginal: Floats
    complexity: float
    reward: float
    gap: float


def optimal_policy(
    q: ArrayLike, beta: float, p_state: ArrayLike | None = None, *, unit: str = "bits"
) -> OptimalPolicy:
    """Find the policy that best trades reward against complexity at one beta.

    The answer is certified by a duality gap below 1e-9 nats. Identical actions share their
    probability equally. Where other policies are just as good, one of them is returned.

    Parameters
    ----------
    q : array_like of shape (states, actions)
        The mean reward of each action in each state.
    beta : float
        Multiplies ``q`` inside ``exp``, so it is in nats per unit of reward. Zero and infinity
        give the limits: the best policy that ignores the state, and the simplest that earns most.
    p_state : array_like of shape (states,), optional
        The probability of each state; equal by default. A Series is matched by label to the
        rows of a DataFrame ``q``.
    unit : {"bits", "nats"}
        The unit of the complexity returned.

    Returns
    -------
    OptimalPolicy
        With ``policy``, ``marginal``, ``complexity``, ``reward`` and ``gap``.

    Examples
    --------
    >>> import pcutils
    >>> best = pcutils.optimal_policy([[1, 0], [0, 1]], beta=2)
    >>> round(best.complexity, 3), round(best.reward, 3)
    (0.473, 0.881)
    """
    nats = nats_per(unit)
    q, p = check_task(q, p_state)
    if np.ndim(beta) != 0:
        raise ValueError("beta must be one number; use frontier() for several.")
    betas = check_betas(beta)
    found = trace(q, p, betas)
    marginal = found.marginal[0]
    policy = solver.policy_of(np.ascontiguousarray(q.T), betas[0], p, marginal)
    return OptimalPolicy(
        policy=policy.T.copy(),
        marginal=marginal,
        complexity=found.complexity.item() / nats,
        reward=found.reward.item(),
        gap=found.gap.item(),
    )


def frontier(
    q: ArrayLike,
    p_state: ArrayLike | None = None,
    betas: ArrayLike | None = None,
    *,
    unit: str = "bits",
) -> pd.DataFrame:
    """Trace the most reward that a policy of each complexity can earn.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`.
    betas : array_like, optional
        Where to solve, in nats per unit of reward. By default, 100 values from zero up, which
        spread the points along the whole curve whatever the scale of the rewards.
    unit : {"bits", "nats"}
        The unit of the complexity returned.

    Returns
    -------
    DataFrame
        One row for each beta, in the order given, with ``beta``, ``complexity`` and ``reward``.
        Every point is certified by a duality gap below 1e-9 nats.

    Examples
    --------
    >>> import pcutils
    >>> pcutils.frontier([[1, 0], [0, 1]], betas=[0, 2, 100]).round(3)
        beta  complexity  reward
    0    0.0       0.000   0.500
    1    2.0       0.473   0.881
    2  100.0       1.000   1.000
    """
    nats = nats_per(unit)
    q, p = check_task(q, p_state)
    betas = _spanning_betas(q, p) if betas is None else check_betas(betas)
    found = trace(q, p, betas)
    curve = np.column_stack([betas, found.complexity / nats, found.reward])
    return pd.DataFrame(curve, columns=_FRONTIER_COLUMNS.copy(), copy=False)


def reward_at(
    q: ArrayLike, complexity: ArrayLike, p_state: ArrayLike | None = None, *, unit: str = "bits"
) -> Any:
    """Give the exact height of the frontier: the most reward within a limit on complexity.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`.
    complexity : float or array_like
        The limit. Zero or less gives the reward of the best single action, anything past the top
        of the curve gives the highest reward, and NaN gives NaN.
    unit : {"bits", "nats"}
        The unit of ``complexity``.

    Returns
    -------
    float or ndarray
        Reward per trial, shaped like ``complexity``.

    Examples
    --------
    >>> import pcutils
    >>> pcutils.reward_at([[1, 0], [0, 1]], [0, 0.5, 3]).round(3)
    array([0.5 , 0.89, 1.  ])
    """
    _, reward = _locate(q, complexity, p_state, unit)
    return reward


def beta_at(
    q: ArrayLike, complexity: ArrayLike, p_state: ArrayLike | None = None, *, unit: str = "bits"
) -> Any:
    """Give the beta at which the optimal policy reaches a complexity.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`.
    complexity : float or array_like
        Zero or less gives 0, the top of the curve or more gives infinity, and NaN gives NaN. All
        the complexities along a straight stretch of the frontier share one beta.
    unit : {"bits", "nats"}
        The unit of ``complexity``.

    Returns
    -------
    float or ndarray
        Beta in nats per unit of reward, shaped like ``complexity``.

    Examples
    --------
    >>> import pcutils
    >>> round(pcutils.beta_at([[1, 0], [0, 1]], 0.473), 2)
    2.0
    """
    beta, _ = _locate(q, complexity, p_state, unit)
    return beta


def trace(q: Floats, p: Floats, betas: Floats) -> Sweep:
    """Solve a checked task at each beta, in the order given. Complexity is in nats."""
    task = _reduce(q, p)
    rising = np.argsort(betas)  # Each answer is then a good start for the next.
    found = solver.sweep(task.by_action, betas[rising], task.p)
    as_given = np.argsort(rising)
    return Sweep(
        complexity=found.complexity[as_given],
        reward=found.reward[as_given],
        gap=found.gap[as_given],
        marginal=found.marginal[as_given] @ task.shares,
    )


def for_solver(q: Floats, p: Floats) -> tuple[Floats, Floats]:
    """Give the rewards with a row for each action, and `p`, for only the states that occur."""
    possible = p > 0
    return np.ascontiguousarray(q[possible].T), p[possible]


class _Reduced(NamedTuple):
    """A task as the solver takes it."""

    by_action: Floats  # remaining actions x possible states
    p: Floats  # the probabilities of those states
    shares: Floats  # remaining actions x all actions: shares a probability among an action's copies


def _reduce(q: Floats, p: Floats) -> _Reduced:
    """Drop impossible states, dominated actions and copies of actions."""
    by_action, p = for_solver(q, p)
    first_copy = solver.representatives(by_action)
    kept = np.flatnonzero(first_copy == np.arange(len(by_action)))
    is_copy = first_copy == kept[:, None]
    shares = is_copy / is_copy.sum(axis=1, keepdims=True)
    return _Reduced(by_action[kept], p, shares)


def _beta_range(task: _Reduced) -> tuple[float, float]:
    """Return the betas at which the largest regret starts to matter and the smallest is avoided.

    Rewards that differ only by rounding, as 0.1 + 0.2 does from 0.3, are not worth telling apart.
    """
    regret = task.by_action.max(axis=0) - task.by_action
    magnitude = np.abs(task.by_action).max(axis=0)
    regret = regret[regret > LEAST_REGRET * magnitude + 1e-300]  # Its inverse must be finite.
    if regret.size == 0:  # Every policy earns the same, so any betas will do.
        return 1.0, 100.0
    # The action for a rare state starts with a marginal as low as that state's probability.
    nats_needed = NEGLIGIBLE_NATS - np.log(task.p.min())
    return 1 / regret.max(), nats_needed / regret.min()


def _spanning_betas(q: Floats, p: Floats) -> Floats:
    """Choose betas whose points are about evenly spaced along the curve, from end to end."""
    task = _reduce(q, p)
    low, high = _beta_range(task)
    below_best = task.by_action - task.by_action.max(axis=0)
    log_betas = np.linspace(np.log(low / FIRST_BETA_DIVISOR), np.log(high), N_DEFAULT_BETAS - 1)
    for _ in range(N_RESPACINGS):
        found = solver.sweep(below_best, np.exp(log_betas), task.p)
        points = np.column_stack([found.complexity, found.reward])
        extent = np.ptp(points, axis=0)
        if not extent.all():  # The curve is one point.
            break
        log_betas = _evenly_along(points / extent, log_betas)
    return np.concatenate([[0], np.exp(log_betas)])


def _evenly_along(points: Floats, log_betas: Floats) -> Floats:
    """Give as many log betas, at even distances along a curve that has one point for each."""
    from_end = np.abs(points - points[-1]).max(axis=1)
    last_moving = np.flatnonzero(from_end > AT_END)[-1]
    useful = slice(last_moving + 2)  # up to the first point that is at the end

    steps = np.hypot(*np.diff(points[useful], axis=0).T)
    steps += BETA_SHARE_OF_STEP * np.diff(log_betas[useful]) / np.ptp(log_betas[useful])
    distance = np.concatenate([[0], steps.cumsum()])
    even = np.linspace(0, distance[-1], len(log_betas))
    return np.interp(even, distance, log_betas[useful])


def _locate(
    q: ArrayLike, complexity: ArrayLike, p_state: ArrayLike | None, unit: str
) -> tuple[Any, Any]:
    """Return the beta and the reward of the frontier at each complexity."""
    nats = as_floats(complexity, "complexity") * nats_per(unit)
    task = _reduce(*check_task(q, p_state))
    low, high = _beta_range(task)
    ends = solver.sweep(task.by_action, np.array([0, high]), task.p)
    least_reward, most_reward = ends.reward
    _, most_complexity = ends.complexity

    def beta_and_reward(limit: float) -> tuple[float, float]:
        if np.isnan(limit):
            return np.nan, np.nan
        if limit <= 0:
            return 0.0, least_reward
        if limit >= most_complexity * (1 - AT_TOP):
            return np.inf, most_reward
        return solver.locate(task.by_action, task.p, limit, low * LOWEST_BETA_SHARE, high)

    limits, position = np.unique(nats.ravel(), return_inverse=True)
    found = np.array([beta_and_reward(limit) for limit in limits]).reshape(-1, 2)
    betas, rewards = found[position].T.reshape(2, *nats.shape)
    return (betas, rewards) if nats.ndim else (float(betas), float(rewards))
