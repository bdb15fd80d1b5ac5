"""The best set of actions to consider, when only so many can be."""

from collections.abc import Iterable
from itertools import combinations, islice
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pcutils.theory import solver
from pcutils.theory.arguments import check_betas, check_count, check_task
from pcutils.theory.optimal import for_solver, trace
from pcutils.theory.solver import Floats
from pcutils.units import nats_per

#: Sets are solved in batches of this many, to bound memory.
SETS_AT_ONCE = 2000


class Sets(NamedTuple):
    """A set of actions for each beta, and how the optimal policy on that set does."""

    members: NDArray[np.bool_]  # (betas, actions)
    complexity: Floats  # (betas,), in nats
    reward: Floats  # (betas,)

    def put(self, rows: list[int] | NDArray[np.intp], new: "Sets") -> None:
        """Overwrite the sets at some of the betas."""
        self.members[rows] = new.members
        self.complexity[rows] = new.complexity
        self.reward[rows] = new.reward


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
    >>> import pcutils
    >>> q = [[0.6, 1, 0], [0.6, 0, 1]]
    >>> pcutils.best_sets(q, 1, [10]).actions[0], pcutils.best_sets(q, 2, [10]).actions[0]
    ((0,), (1, 2))
    """
    q, p = check_task(q, p_state)
    betas = check_betas(betas, positive=True)
    check_count(size, "size")
    n_actions = q.shape[1]

    # Start from the full task's optimal policy. Only where it uses too many actions is there
    # anything to search for.
    full = trace(q, p, betas)
    best = Sets(members=full.marginal > 0, complexity=full.complexity, reward=full.reward)
    crowded = np.flatnonzero(best.members.sum(axis=1) > size)

    search = np.full(len(betas), "exact", dtype=object)
    if comb(n_actions, size) > max_sets:
        search[crowded] = "greedy"
        for i in crowded.tolist():
            best.put([i], _grow_greedily(size, q, betas[i], p))
    elif crowded.size:
        every_set = combinations(range(n_actions), size)
        best.put(crowded, _best_of(every_set, q, betas[crowded], p))

    actions = [tuple(np.flatnonzero(members).tolist()) for members in best.members]
    return pd.DataFrame(
        {
            "beta": betas,
            "complexity": best.complexity / nats_per("bits"),
            "reward": best.reward,
            "actions": actions,
            "search": search,
        }
    )


def _grow_greedily(size: int, q: Floats, beta: float, p: Floats) -> Sets:
    """Build a set for one beta, by adding the most useful action `size` times."""
    n_actions = q.shape[1]
    chosen: list[int] = []
    for _ in range(size):
        candidates = [[*chosen, action] for action in range(n_actions) if action not in chosen]
        best = _best_of(candidates, q, np.array([beta]), p)
        chosen = np.flatnonzero(best.members[0]).tolist()
    return best


def _best_of(candidates: Iterable[Iterable[int]], q: Floats, betas: Floats, p: Floats) -> Sets:
    """Find, at each beta, the candidate set with the highest value: reward - complexity / beta.

    Each candidate lists the same number of columns of the rewards `q` (states, actions). `p` is
    the probability of each state. Of equally good candidates, the first wins.
    """
    by_action, p = for_solver(q, p)
    n_actions = len(by_action)
    n_betas = len(betas)

    best = Sets(np.zeros((n_betas, n_actions), bool), np.empty(n_betas), np.empty(n_betas))
    best_value = np.full(n_betas, -np.inf)
    remaining = iter(candidates)
    while batch := list(islice(remaining, SETS_AT_ONCE)):
        members = np.zeros((len(batch), n_actions), bool)
        np.put_along_axis(members, np.array(batch), True, axis=1)
        weights = members[:, None].astype(float, order="C")  # the same at every beta
        points = solver.sweep_samples(by_action, betas, p, weights, True)
        complexity = points[..., 0]  # (candidates, betas)
        reward = points[..., 1]
        value = reward - complexity / betas

        improved = np.flatnonzero(value.max(axis=0) > best_value)  # positions among the betas
        winners = value.argmax(axis=0)[improved]  # positions among the candidates
        best_value[improved] = value[winners, improved]
        found = Sets(members[winners], complexity[winners, improved], reward[winners, improved])
        best.put(improved, found)
    return best
