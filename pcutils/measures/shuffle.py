"""Test whether a run's actions depend on the state more than chance allows."""

import zlib

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from tqdm import tqdm

from pcutils.measures.history import evidence_beyond_history
from pcutils.trials.checked import Trials
from pcutils.trials.counts import Batch
from pcutils.trials.labels import Codes, Floats, positions

#: To judge whether labels come in random order, each is compared with those so many trials back.
LAGS = np.arange(1, 9)
#: The order counts as random if the matches are within so many SDs of chance.
RANDOM_WITHIN = 2
#: Rounding error must not make a single label, whose matches have no variance, seem ordered.
MATCH_ROUNDING = 1e-9
#: A shuffled table ties with the observed one if their scores differ by less than this share.
SCORE_ROUNDING = 1e-12
#: Shuffled tables are drawn about so many cells at a time, to limit memory.
CELLS_AT_ONCE = 1_000_000


def shuffle_p(trials: Trials, batches: list[Batch], shuffles: int, seed: int) -> Floats:
    """Give each run's p value, or NaN if it has no answered trial.

    Shuffling is exact if the states come in random order. In any other order a sticky key can
    pass for following the state, so only the evidence that earlier actions can't explain counts.
    """
    p = np.full(len(trials.runs), np.nan)
    members = positions(trials.run, len(trials.runs))
    tables: list[tuple] = []
    for batch in batches:
        tables.extend(zip(batch.runs, batch.states, batch.actions, batch.counts, strict=True))
    progress = tqdm(tables, "Shuffling", delay=3, disable=None, leave=False)
    for run, states, actions, counts in progress:
        state = np.searchsorted(states, trials.state.codes[members[run]])
        action = np.searchsorted(actions, trials.action.codes[members[run]])
        if _can_be_shuffled(state, action, trials.order.known):
            most_evidence = np.inf
        else:
            most_evidence = evidence_beyond_history(state, action, counts)
        p[run] = shuffle_test(counts, shuffles, seed, most_evidence)
    return p


def shuffle_test(counts: NDArray, shuffles: int, seed: int, most_evidence: float = np.inf) -> float:
    """Give the p value for actions being unrelated to states, from a states x actions table.

    The evidence is the table's log-likelihood ratio in nats, or `most_evidence` if that is less.
    Shuffling the trials keeps the table's margins, so shuffled tables are drawn directly, at a
    cost that does not grow with the trials. The table seeds its own draws, so its p value does not
    depend on the other runs.
    """
    from scipy.stats import random_table  # slow to import, and not needed for point estimates

    if min(counts.shape) == 1:
        return 1.0
    checksum = zlib.crc32(counts.astype("<i8").tobytes())
    rng = np.random.default_rng([seed, checksum])
    shuffled = random_table(counts.sum(axis=1), counts.sum(axis=0))
    at_chance = _score(shuffled.mean())
    observed = min(_score(counts), at_chance + most_evidence)
    threshold = observed * (1 - SCORE_ROUNDING)

    n_as_high = 0
    at_once = max(1, CELLS_AT_ONCE // counts.size)
    for done in range(0, shuffles, at_once):
        tables = shuffled.rvs(min(at_once, shuffles - done), random_state=rng)
        n_as_high += int(np.sum(_score(tables) >= threshold))
    # The observed table counts as one more shuffle, so p is never 0 (Phipson & Smyth, 2010).
    return (1 + n_as_high) / (1 + shuffles)


def _score(counts: NDArray) -> Floats:
    """Sum n log n over each table. Less its value at chance, that is the log-likelihood ratio."""
    return xlogy(counts, counts).sum(axis=(-2, -1))


def _can_be_shuffled(state: Codes, action: Codes, order_known: bool) -> bool:
    """Say whether a run's order gives no reason to doubt a plain shuffle.

    Unless the order played is known, the rows may have been sorted by state or by action. Their
    long stretches then say nothing about stickiness.
    """
    if _is_random([state]):
        return True
    if order_known:
        return False
    return _is_sorted(state, action) or _is_sorted(action, state)


def _is_random(stretches: list[Codes]) -> bool:
    """Say whether labels recur at short lags as often as chance predicts, within each stretch.

    The excess of matches is summed over lag 1, then lags 1 and 2, and so on. Each sum must pass.
    """
    excess = np.zeros(len(LAGS))
    variance = 0.0  # of the number of matches at any one lag
    for labels in stretches:
        n_trials = len(labels)
        share = np.bincount(labels) / n_trials
        p_match = float(share @ share)
        variance += n_trials * (p_match + p_match**2 - 2 * np.sum(share**3))

        n_pairs = (n_trials - LAGS).clip(0)
        others_alike = n_trials * p_match - 1  # other trials with the average trial's label
        excess += [np.count_nonzero(labels[lag:] == labels[:-lag]) for lag in LAGS]
        excess -= n_pairs * others_alike / max(n_trials - 1, 1)
    largest_square = RANDOM_WITHIN**2 * variance * LAGS + MATCH_ROUNDING
    return bool(np.all(excess.cumsum() ** 2 <= largest_square))


def _is_sorted(first: Codes, second: Codes) -> bool:
    """Say whether each `first` label has one stretch, within which `second` is random or sorted."""
    changes = np.flatnonzero(np.diff(first)) + 1
    n_labels = first.max() + 1
    if len(changes) >= n_labels:
        return False
    stretches = np.split(second, changes)
    ascending = all(np.all(np.diff(stretch) >= 0) for stretch in stretches)
    return ascending or _is_random(stretches)
