"""Optimal policies and the reward-complexity frontier of a task.

A task is a reward table ``q``, with a row for each state and a column for each action, and the
probability of each state. At a given beta the optimal policy maximises
``beta * reward - complexity``, with complexity in nats, whatever unit the result is given in.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.theory import solver
from pcutils.theory.arguments import as_floats, check_betas, check_task
from pcutils.theory.solver import Floats
from pcutils.units import nats_per

N_DEFAULT_BETAS = 100
_FRONTIER_COLUMNS = pd.Index(["beta", "complexity", "reward"])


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
    >>> best = optimal_policy([[1, 0], [0, 1]], beta=2)
    >>> round(best.complexity, 3), round(best.reward, 3)
    (0.473, 0.881)
    """
    nats = nats_per(unit)
    q, p = check_task(q, p_state)
    if np.ndim(beta) != 0:
        raise ValueError("beta must be one number; use frontier() for several.")
    betas = check_betas(beta)
    points, marginals = trace(q, p, betas)
    policy = np.empty(q.T.shape)
    solver.evaluate(np.ascontiguousarray(q.T), betas[0], p, marginals[0], policy)
    complexity, reward, gap = points[0].tolist()
    return OptimalPolicy(policy.T.copy(), marginals[0], complexity / nats, reward, gap)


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
    >>> frontier([[1, 0], [0, 1]], betas=[0, 2, 100]).round(3)
        beta  complexity  reward
    0    0.0       0.000   0.500
    1    2.0       0.473   0.881
    2  100.0       1.000   1.000
    """
    nats = nats_per(unit)
    q, p = check_task(q, p_state)
    betas = _spanning_betas(q, p) if betas is None else check_betas(betas)
    points, _ = trace(q, p, betas)
    curve = np.column_stack([betas, points[:, 0] / nats, points[:, 1]])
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
    >>> reward_at([[1, 0], [0, 1]], [0, 0.5, 3]).round(3)
    array([0.5 , 0.89, 1.  ])
    """
    return _locate(q, complexity, p_state, unit)[1]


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
    >>> round(beta_at([[1, 0], [0, 1]], 0.473), 2)
    2.0
    """
    return _locate(q, complexity, p_state, unit)[0]


def trace(q: Floats, p: Floats, betas: Floats) -> tuple[Floats, Floats]:
    """Solve a checked task at each beta.

    Returns a row of complexity (nats), reward and gap for each beta, and a row of marginals.
    """
    by_action, p, shares = _reduce(q, p)
    order = np.argsort(betas)
    points, marginals = solver.sweep(by_action, betas[order], p)
    given = np.argsort(order)
    return points[given], marginals[given] @ shares


def _reduce(q: Floats, p: Floats) -> tuple[Floats, Floats, Floats]:
    """Drop impossible states, dominated actions and copies, and lay the rest out for the solver.

    The last array shares each remaining action's probability among its copies.
    """
    by_action = np.ascontiguousarray(q[p > 0].T)
    first = solver.representatives(by_action)
    kept = np.flatnonzero(first == np.arange(len(by_action)))
    copies = first == kept[:, None]
    return by_action[kept], p[p > 0], copies / copies.sum(axis=1, keepdims=True)


def _beta_range(by_action: Floats, p: Floats) -> tuple[float, float]:
    """Return the betas at which the largest regret starts to matter and the smallest is avoided.

    Rewards that differ only by rounding, as 0.1 + 0.2 does from 0.3, are not worth telling apart.
    """
    regret = by_action.max(axis=0) - by_action
    regret = regret[regret > 16 * solver.ROUNDING * np.abs(by_action).max(axis=0) + 1e-300]
    if regret.size == 0:
        return 1.0, 100.0
    return 1 / regret.max(), (40 - np.log(p.min())) / regret.min()


def _spanning_betas(q: Floats, p: Floats) -> Floats:
    """Choose betas whose points are about evenly spaced along the curve, from end to end."""
    by_action, p, _ = _reduce(q, p)
    low, high = _beta_range(by_action, p)
    by_action = by_action - by_action.max(axis=0)
    grid = np.linspace(np.log(low / 100), np.log(high), N_DEFAULT_BETAS - 1)
    for _ in range(3):
        points = solver.sweep(by_action, np.exp(grid), p)[0][:, :2]
        extent = np.ptp(points, axis=0)
        if not extent.all():
            break
        points /= extent
        end = np.flatnonzero(np.abs(points - points[-1]).max(axis=1) > 1e-12)[-1] + 2
        # A little of each step's length is in beta, so that no two betas are the same.
        steps = np.hypot(*np.diff(points[:end], axis=0).T)
        steps += 0.2 * np.diff(grid[:end]) / np.ptp(grid[:end])
        distance = np.concatenate([[0], steps.cumsum()])
        grid = np.interp(np.linspace(0, distance[-1], len(grid)), distance, grid[:end])
    return np.concatenate([[0], np.exp(grid)])


def _locate(
    q: ArrayLike, complexity: ArrayLike, p_state: ArrayLike | None, unit: str
) -> tuple[Any, Any]:
    """Return the beta and the reward of the frontier at each complexity."""
    nats = as_floats(complexity, "complexity") * nats_per(unit)
    by_action, p, _ = _reduce(*check_task(q, p_state))
    low, high = _beta_range(by_action, p)
    (_, floor, _), (top, ceiling, _) = solver.sweep(by_action, np.array([0, high]), p)[0]

    def point(limit: float) -> tuple[float, float]:
        if np.isnan(limit):
            return np.nan, np.nan
        if limit <= 0:
            return 0.0, floor
        if limit >= top * (1 - 1e-14):
            return np.inf, ceiling
        return solver.locate(by_action, p, limit, low * 1e-9, high)

    limits, position = np.unique(nats.ravel(), return_inverse=True)
    found = np.array([point(limit) for limit in limits]).reshape(-1, 2)[position]
    betas, rewards = found.T.reshape(2, *nats.shape)
    return (betas, rewards) if nats.ndim else (float(betas), float(rewards))
