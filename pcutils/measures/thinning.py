"""Thin runs to a common number of trials, so that an estimator's bias is the same in all.

Throughout, `cell` numbers each run's combination of conditions, and `keep` is how many of each
run's trials to keep. A draw is one subsample of that many.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Mask, positions

#: A run's measures are averaged over so many draws.
DRAWS = 32
#: This quantile of a cell's runs is its usual length. A run with under half of that is left out.
USUAL_QUANTILE = 0.25
#: Runs are thinned to this quantile, so that the very shortest few don't set the length for all.
COMMON_QUANTILE = 0.05
#: A draw is made of stretches of about so many consecutive trials, and of at least two.
STRETCH = 30
#: Guards against dividing by zero, where both kinds of quota are equally uneven.
TINY = 1e-9


class _Source(NamedTuple):
    """The trials of a run that has some to spare."""

    pair: Codes  # each trial's state * n_actions + action, in the order played
    n_states: int
    n_actions: int
    rng: np.random.Generator

    def state_of(self, pair: Codes) -> Codes:
        """Give the state of each pair."""
        return pair // self.n_actions


class _Quotas(NamedTuple):
    """Two ways to divide the trials of a run's draws among its states. Each is draws x states."""

    balanced: Codes  # Each state keeps its share of the run.
    free: Codes  # Each has as many trials as happen to fall in the draw's stretches.


def common_counts(n_trials: Codes, n_states: Codes, cell: Codes) -> tuple[Codes, float]:
    """Give the trials to keep in each run, and the number for each state that this amounts to.

    The condition with the fewest trials for each state sets that number. A run with under half
    of what is usual there keeps none, so that it doesn't drag the others down.
    """
    set_size = _most_in_cell(n_states, cell).clip(1)  # a short block can miss a state
    per_state = n_trials / set_size

    def in_shortest_cell(quantile: float, among: Mask) -> float:
        """Take a quantile of `per_state` among some runs of each cell, and give the lowest."""
        by_cell = [per_state[among & (cell == each)] for each in np.unique(cell[among])]
        return min(np.quantile(lengths, quantile, method="lower") for lengths in by_cell)

    usual = in_shortest_cell(USUAL_QUANTILE, among=n_trials > 0)
    usable = per_state >= usual / 2
    common = in_shortest_cell(COMMON_QUANTILE, among=usable)
    wanted = np.round(common * set_size).astype(int)
    return np.where(usable, np.minimum(n_trials, wanted), 0), common


def thinned(trials: Trials, keep: Codes, cell: Codes, seed: int) -> Iterator[tuple[int, NDArray]]:
    """Yield each run that has trials to spare, with counts of shape draws x states x actions.

    Chance differences between the states' counts lower complexity. A short block has them if its
    states came at random, but not if they were balanced. So some draws keep the states' shares and
    some ignore them, in the mix that makes the counts equally uneven in every condition.
    """
    members = positions(trials.run, len(keep))
    runs = np.flatnonzero(keep).tolist()
    sources = {}
    quotas = {}
    for run in runs:
        _, state = np.unique(trials.state.codes[members[run]], return_inverse=True)
        _, action = np.unique(trials.action.codes[members[run]], return_inverse=True)
        visits = np.bincount(state)
        if keep[run] < len(state):
            sources[run] = _source(state, action, trials.order.scrambled, seed)
            quotas[run] = _quotas(sources[run], visits, keep[run])
        else:  # It is used whole, but still counts towards how uneven its cell is.
            quotas[run] = _Quotas(balanced=visits[None], free=visits[None])

    share_free = _share_of_free_draws(list(quotas.values()), keep[runs], cell[runs])
    for run, source in sources.items():
        is_free = source.rng.random((DRAWS, 1)) < share_free[cell[run]]
        quota = np.where(is_free, quotas[run].free, quotas[run].balanced)
        yield run, _draw(source, quota, keep[run])


def _source(state: Codes, action: Codes, scrambled: bool, seed: int) -> _Source:
    """Prepare a run's trials. It seeds its own draws, so the order of the runs doesn't matter."""
    n_actions = action.max() + 1
    pair = state * n_actions + action
    checksum = zlib.crc32(pair.astype("<i8").tobytes())
    rng = np.random.default_rng([seed, checksum])
    looks_sorted = np.count_nonzero(np.diff(action)) < len(np.unique(pair))
    if scrambled or looks_sorted:
        pair = rng.permutation(pair)  # Sorted rows have no meaningful stretches.
    return _Source(pair, state.max() + 1, n_actions, rng)


def _quotas(source: _Source, visits: Codes, n_kept: int) -> _Quotas:
    """Divide `n_kept` trials among the states, which have `visits` trials in the whole run."""
    # Systematic sampling: rounding the running total down, from a random offset, rounds each
    # state's share up or down at random and keeps their sum.
    n_trials = len(source.pair)
    offset = source.rng.integers(n_trials, size=(DRAWS, 1))
    running_total = (n_kept * np.r_[0, visits.cumsum()] + offset) // n_trials
    balanced = np.diff(running_total)

    kept = _in_stretches(source.pair, n_kept)[:, :n_kept]
    free = _count_in_rows(source.state_of(kept), source.n_states)
    return _Quotas(balanced, free)


def _share_of_free_draws(quotas: list[_Quotas], keep: Codes, cell: Codes) -> Floats:
    """Give each cell the share of free draws that makes it as uneven as the most uneven cell."""
    if_balanced = _unevenness([each.balanced for each in quotas], keep, cell)
    if_free = _unevenness([each.free for each in quotas], keep, cell)
    shortfall = if_balanced.max() - if_balanced
    return shortfall / (if_free - if_balanced).clip(TINY)


def _unevenness(quotas: list[Codes], keep: Codes, cell: Codes) -> Floats:
    """Say how unequal the states' counts are in each cell's runs: 0 if equal, 1 if as at random.

    This is Pearson's chi-square for equal shares, over its degrees of freedom.
    """
    n_states = np.array([quota.shape[1] for quota in quotas])
    set_size = _most_in_cell(n_states, cell).clip(2)
    p_same_state = np.empty(len(quotas))  # for two trials of a draw
    for run, quota in enumerate(quotas):
        shares = quota / keep[run]
        p_same_state[run] = np.sum(shares**2) / len(quota)
    chi_square = keep * (set_size * p_same_state - 1)
    by_run = chi_square / (set_size - 1)
    return np.bincount(cell, by_run) / np.bincount(cell).clip(1)


def _draw(source: _Source, quota: Codes, n_kept: int) -> Codes:
    """Count the trials that each draw ranks first in each state, up to its `quota`."""
    ranked = _in_stretches(source.pair, n_kept)
    ranked_states = source.state_of(ranked).astype(np.int16)  # which NumPy sorts much faster
    by_state = np.take_along_axis(ranked, np.argsort(ranked_states, kind="stable"), axis=1)

    # Each row has all the trials of state 0, then all those of state 1, and so on.
    visits = np.bincount(source.state_of(source.pair))
    rank_in_state = np.concatenate([np.arange(n) for n in visits])
    within_quota = rank_in_state < quota.repeat(visits, axis=1)
    kept = by_state[within_quota].reshape(DRAWS, n_kept)
    counts = _count_in_rows(kept, source.n_states * source.n_actions)
    return counts.reshape(DRAWS, source.n_states, source.n_actions)


def _in_stretches(values: Codes, n_kept: int) -> Codes:
    """Rank the trials for each draw, so that the first `n_kept` form evenly spaced stretches.

    Stretches keep a sticky responder's repeats, and their spacing covers all stages of learning.
    The result has a row for each draw, with all the trials' `values` in its order.
    """
    n_trials = len(values)
    n_stretches = max(n_kept // STRETCH, 2)
    # Cut the run into equal parts. Take the first trial of each, then the second, and so on.
    place_in_part = np.arange(n_trials) * n_stretches % n_trials
    ranking = np.argsort(place_in_part, kind="stable")
    # Each draw begins a little further into the parts, and wraps round at the end of the run.
    starts = np.arange(DRAWS)[:, None] * n_trials // (n_stretches * DRAWS)
    return values[(ranking + starts) % n_trials]


def _count_in_rows(codes: Codes, size: int) -> Codes:
    """Count how often each code in ``range(size)`` occurs in each row."""
    n_rows = len(codes)
    offsets = size * np.arange(n_rows)[:, None]  # so that one call of `bincount` does all rows
    counts = np.bincount((codes + offsets).ravel(), minlength=n_rows * size)
    return counts.reshape(n_rows, size)


def _most_in_cell(values: NDArray, cell: Codes) -> Floats:
    """Give each run the largest value of any run in its cell."""
    most = np.zeros(cell.max() + 1)
    np.maximum.at(most, cell, values)
    return most[cell]
