"""The best set of actions to consider, when only so many can be."""

from collections.abc import Iterable
from itertools import combinations, islice
from math import comb

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.theory import solver
from pcutils.theory.arguments import check_betas, check_count, check_task
from pcutils.theory.optimal import trace
from pcutils.theory.solver import Floats
from pcutils.units import nats_per

SETS_AT_ONCE = 2000


def best_sets(
    q: ArrayLike,
    size: int,
    betas: ArrayLike,
    p_state: ArrayLike | None = None,
    *,
    max_sets: int = 10_000,
) -> pd.DataFrame:
    """Find, at each beta, the set of actions whose policy best trades reward against complexity.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`.
    size : int
        The most actions that the set may hold.
    betas : array_like
        Positive values, in nats per unit of reward.
    max_sets : int
        Every set is tried if there are at most this many. Otherwise the set is built greedily,
        by adding the most useful action each time, and a better one may exist.

    Returns
    -------
    DataFrame
        One row for each beta: ``beta``, ``complexity`` (bits), ``reward``, ``actions`` (a tuple
        of columns of ``q``, from 0) and ``search``. That is ``"exact"`` if every set was tried or
        the full task's optimal policy fits in the set, and otherwise ``"greedy"``.

    Examples
    --------
    >>> q = [[0.6, 1, 0], [0.6, 0, 1]]
    >>> best_sets(q, 1, [10]).actions[0], best_sets(q, 2, [10]).actions[0]
    ((0,), (1, 2))
    """
    q, p = check_task(q, p_state)
    betas = check_betas(betas, positive=True)
    check_count(size, "size")
    points, marginals = trace(q, p, betas)
    sets = marginals > 0
    crowded = np.flatnonzero(sets.sum(axis=1) > size)
    by_action, p, n_actions = np.ascontiguousarray(q[p > 0].T), p[p > 0], q.shape[1]
    search = np.full(len(betas), "exact", dtype=object)
    if comb(n_actions, size) > max_sets:
        search[crowded] = "greedy"
        for i in crowded:
            chosen: list[int] = []
            for _ in range(size):
                grown = [[*chosen, a] for a in range(n_actions) if a not in chosen]
                points[[i], :2], sets[[i]] = _best_of(grown, by_action, betas[[i]], p)
                chosen = np.flatnonzero(sets[i]).tolist()
    elif crowded.size:
        every = combinations(range(n_actions), size)
        points[crowded, :2], sets[crowded] = _best_of(every, by_action, betas[crowded], p)
    return pd.DataFrame(
        {
            "beta": betas,
            "complexity": points[:, 0] / nats_per("bits"),
            "reward": points[:, 1],
            "actions": [tuple(np.flatnonzero(members).tolist()) for members in sets],
            "search": search,
        }
    )


def _best_of(
    candidates: Iterable[Iterable[int]], by_action: Floats, betas: Floats, p: Floats
) -> tuple[Floats, Floats]:
    """Return, for each beta, the best candidate's complexity and reward, and its members as 0/1."""
    candidates, each = iter(candidates), np.arange(len(betas))
    best_value = np.full(len(betas), -np.inf)
    best_points, best_members = np.empty((len(betas), 2)), np.empty((len(betas), len(by_action)))
    while batch := list(islice(candidates, SETS_AT_ONCE)):
        members = np.zeros((len(batch), len(by_action)))
        np.put_along_axis(members, np.array(batch), 1.0, axis=1)
        points = solver.sweep_samples(by_action, betas, p, members[:, None].copy(), True)
        value = points[..., 1] - points[..., 0] / betas
        winner = value.argmax(axis=0)
        better = value[winner, each] > best_value
        best_value[better] = value[winner, each][better]
        best_points[better] = points[winner, each][better]
        best_members[better] = members[winner][better]
    return best_points, best_members
