"""Test the main effects, interactions and pairwise contrasts of a factorial design.

A cell is one combination of the factors' levels. Cells are numbered with the last factor changing
fastest, as `numpy.ravel_multi_index` does.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import stdtrit

from pcutils.stats import welch_box
from pcutils.trials.labels import Codes, Floats, Labels

#: Each tail of a 95% interval.
TAIL = 0.025
#: People who differ by no more than this share of the largest score differ by rounding error.
ROUNDING = 1e-9


class Term(NamedTuple):
    """A hypothesis that some weighted sums of the cells' means are all zero."""

    name: str
    kind: str  # "main effect", "interaction" or "contrast"
    weights: Floats  # sums x cells
    n_pairs: int = 1  # for a contrast, how many its factor has: Bonferroni's multiplier


class Outcome(NamedTuple):
    """The test of one term. Only a contrast has a difference and its interval."""

    difference: float = np.nan
    low: float = np.nan
    high: float = np.nan
    F: float = np.nan
    df1: float = np.nan
    df2: float = np.nan
    p: float = np.nan
    n: int = 0  # people
    note: str = ""  # why there is no test


def terms_of(factors: list[Labels]) -> Iterator[Term]:
    """Yield the main effects, then the interactions, then each factor's pairs of levels."""
    shape = [len(factor.texts) for factor in factors]
    for order in range(1, len(factors) + 1):
        kind = "main effect" if order == 1 else "interaction"
        for chosen in combinations(range(len(factors)), order):
            name = ":".join(str(factors[i].name) for i in chosen)
            # Helmert's rows are orthonormal, and span all the differences between levels.
            contrasts = {i: helmert(shape[i]) for i in chosen}
            yield Term(name, kind, _cell_weights(shape, contrasts))

    for i, factor in enumerate(factors):
        level = np.eye(shape[i])
        pairs = list(combinations(range(shape[i]), 2))
        for first, second in pairs:
            name = f"{factor.name}: {factor.texts[second]} - {factor.texts[first]}"
            difference = level[[second]] - level[[first]]
            yield Term(name, "contrast", _cell_weights(shape, {i: difference}), len(pairs))


def _cell_weights(shape: list[int], contrasts: dict[int, Floats]) -> Floats:
    """Turn contrasts of some factors' levels into weights on cells, averaging over the rest."""
    by_factor = []
    for i, n_levels in enumerate(shape):
        average = np.full((1, n_levels), 1 / n_levels)
        by_factor.append(contrasts.get(i, average))
    return reduce(np.kron, by_factor)


def groups_of_cells(shape: list[int], is_between: list[bool]) -> Codes:
    """Number each cell by its group of people: its levels of the factors between people."""
    levels = np.indices(shape).reshape(len(shape), -1)  # factors x cells
    _, group = np.unique(levels[is_between], axis=1, return_inverse=True)
    return group.ravel()


def evaluate_term(term: Term, scores: Floats, group: Codes) -> Outcome:
    """Test one term, in those people of each group who have the cells that it needs.

    `scores` is people x cells, with NaN where a person has no score. `group` is each cell's group.
    """
    needed = term.weights.any(axis=0)
    samples = []  # for each group, people x sums: the part of the term that lies in its cells
    for each in np.unique(group[needed]):
        cells = needed & (group == each)
        sums = scores[:, cells] @ term.weights[:, cells].T
        complete = ~np.isnan(sums).any(axis=1)
        samples.append(sums[complete])
    sizes = [len(sample) for sample in samples]
    outcome = Outcome(n=sum(sizes))
    if min(sizes) < 2:
        return outcome._replace(note="Fewer than two people have some of the cells that it needs.")
    if term.kind == "contrast":
        outcome = outcome._replace(difference=sum(sample.mean() for sample in samples))

    widest_range = max(np.ptp(sample, axis=0).max() for sample in samples)
    largest_score = max(np.nanmax(abs(scores)), 1)
    if widest_range <= ROUNDING * largest_score:
        return outcome._replace(note="It doesn't vary between people.")

    test = welch_box(samples)
    outcome = outcome._replace(F=test.f, df1=test.df1, df2=test.df2, p=test.p)
    if term.kind != "contrast":
        return outcome
    margin = test.se * stdtrit(test.df2, 1 - TAIL / term.n_pairs)
    return outcome._replace(
        low=outcome.difference - margin,
        high=outcome.difference + margin,
        p=min(test.p * term.n_pairs, 1.0),
    )
