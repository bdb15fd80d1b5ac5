"""Thin groups to a common number of trials, so that an estimator's bias is the same in all."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pcutils.trials.labels import Codes, Floats, Mask

DRAWS = 64


def common_counts(n_trials: Codes, n_states: Codes, cell: Codes) -> tuple[Codes, float]:
    """Give the trials to keep in each group, and the number for each state that this amounts to.

    The condition with the fewest trials for each state sets that number. A group with under half
    of what is usual there keeps none, so that it doesn't drag the others down.
    """
    size = _most(n_states, cell).clip(1)  # a short block can miss a state
    each = n_trials / size

    def least(among: Mask, level: float) -> float:
        parts = (each[among & (cell == c)] for c in np.unique(cell[among]))
        return min(np.quantile(part, level, method="lower") for part in parts)

    usable = each >= least(n_trials > 0, 0.25) / 2
    common = least(usable, 0.05)
    return np.minimum(n_trials, np.round(common * size).astype(int)) * usable, common


def thinned(
    tables: dict[int, NDArray], keep: Codes, cell: Codes, seed: int
) -> Iterator[tuple[int, NDArray]]:
    """Yield each group that has trials to spare, with tables of counts drawn from its trials."""
    rng = np.random.default_rng(seed)
    tables = {group: counts for group, counts in tables.items() if keep[group]}
    freely = _share_of_free_draws(tables, keep, cell)
    for group, counts in tables.items():
        visits, m = counts.sum(axis=1), keep[group]
        if m == visits.sum():
            continue
        edges = m * np.r_[0, visits.cumsum()] + rng.integers(visits.sum(), size=(DRAWS, 1))
        wanted = np.diff(edges // visits.sum())  # each state's share of m, rounded at random
        free = rng.random(DRAWS) < freely[cell[group]]
        wanted[free] = rng.multivariate_hypergeometric(visits, m, free.sum())
        draws = np.empty((DRAWS, *counts.shape), int)
        for action, taken in enumerate(counts.T):
            visits = visits - taken
            draws[..., action] = rng.hypergeometric(taken, visits, wanted)
            wanted -= draws[..., action]
        yield group, draws


def _share_of_free_draws(tables: dict[int, NDArray], keep: Codes, cell: Codes) -> Floats:
    """Say how often each condition's draws ignore the states, and don't keep their proportions.

    Chance differences between the states' counts lower complexity. A short block has them if its
    states were drawn at random, but not if they were balanced. The mix of the two kinds of draw
    makes the counts as uneven in each condition as they must be in any.
    """
    rows = []
    for group, counts in tables.items():
        n, m = counts.sum(), keep[group]
        shares = counts.sum(axis=1) / n
        repeat, rest = shares @ shares, m * shares % 1  # the chance that two trials share a state
        added = rest @ (1 - rest) / m**2, (1 - repeat) * (n - m) / (m * max(n - 1, 1))
        rows.append([len(shares), *(repeat + np.array(added))])
    groups, (n_states, *repeats) = list(tables), np.transpose(rows)
    cell, size = cell[groups], _most(n_states, cell[groups]).clip(2)
    uneven = keep[groups] * (size * repeats - 1) / (size - 1)  # 1 for states drawn at random
    kept, free = (np.bincount(cell, x) / np.bincount(cell).clip(1) for x in uneven)
    return (kept.max() - kept) / (free - kept).clip(1e-9)


def _most(values: NDArray, cell: Codes) -> NDArray:
    most = np.zeros(cell.max() + 1)
    np.maximum.at(most, cell, values)
    return most[cell]
