"""Count each run's trials by state and action, for all runs at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Mask, combine

#: The most states x actions that one run may have.
MAX_CELLS = 10_000
#: The most runs x states x actions in one batch, which bounds the size of a measure's arrays.
_BATCH_CELLS = 1_000_000
#: With more different labels to a trial than this, too few recur for them to be categories.
MOST_LABELS_PER_TRIAL = 0.7
#: In fewer trials than this, even a few categories may fail to recur.
FEWEST_TO_JUDGE = 20


@dataclass(frozen=True)
class Batch:
    """Runs whose tables have one shape. A table spans only the labels that its run met."""

    runs: Codes  # (runs,)
    states: Codes  # (runs, states): the label of each row
    actions: Codes  # (runs, actions): the label of each column
    counts: NDArray[np.intp]  # (runs, states, actions)
    rewards: Floats  # (runs, states, actions): the mean, or NaN if never seen


def tally(trials: Trials) -> list[Batch]:
    """Tabulate the trials, or refuse if their labels are too many to be categories."""
    cells = trials.cells
    row, n_states = _rank_within_run(cells.run, cells.state, len(trials.runs))
    column, n_actions = _rank_within_run(cells.run, cells.action, len(trials.runs))
    _check_size(len(trials.run), n_states, n_actions)

    counts = np.bincount(cells.of_trial)
    rewards = np.full(len(counts), np.nan)
    if trials.reward is not None:
        rewards = mean_by(cells.of_trial, trials.reward, counts)

    batches = []
    for members in _cells_of_each_batch(cells.run, n_states, n_actions):
        # Each of these cells has a place in the batch: its run's table, a row and a column.
        runs, tables = np.unique(cells.run[members], return_inverse=True)
        rows = row[members]
        columns = column[members]

        batch = _empty_batch(runs, n_states[runs[0]], n_actions[runs[0]])
        batch.states[tables, rows] = cells.state[members]
        batch.actions[tables, columns] = cells.action[members]
        batch.counts[tables, rows, columns] = counts[members]
        batch.rewards[tables, rows, columns] = rewards[members]
        batches.append(batch)
    return batches


def count_repeats(trials: Trials) -> Codes:
    """Count the trials that repeat the one before them in their run.

    The result has two rows, and a column for each run. The first row counts repeats of the state,
    and the second counts repeats of both the state and the action.
    """
    run = trials.run
    state = trials.state.codes
    action = trials.action.codes
    same_run = _same_as_before(run)
    n_stretches = np.bincount(run[~same_run])
    if n_stretches.max() > 1:  # The runs are interleaved.
        by_run = np.argsort(run, kind="stable")
        run = run[by_run]
        state = state[by_run]
        action = action[by_run]
        same_run = _same_as_before(run)

    repeats_state = same_run & _same_as_before(state)
    repeats_both = repeats_state & _same_as_before(action)
    starts = np.flatnonzero(~same_run)
    counts = np.zeros((2, len(trials.runs)), np.intp)
    for row, repeats in enumerate([repeats_state, repeats_both]):
        # Sum from each run's start to the next one's.
        counts[row, run[starts]] = np.add.reduceat(repeats, starts, dtype=np.intp)
    return counts


def mean_by(codes: Codes, values: Floats, counts: NDArray[np.intp]) -> Floats:
    """Average the known values for each code, or give NaN if it has none.

    `counts` says how often each code occurs.
    """
    unknown = np.isnan(values)
    if unknown.any():
        codes = codes[~unknown]
        values = values[~unknown]
        counts = np.bincount(codes, minlength=len(counts))
    sums = np.bincount(codes, weights=values, minlength=len(counts))
    return sums / np.where(counts > 0, counts, np.nan)


def _same_as_before(codes: Codes) -> Mask:
    """Mark each code that equals the one before it."""
    return np.r_[False, codes[1:] == codes[:-1]]


def _rank_within_run(run: Codes, label: Codes, n_runs: int) -> tuple[Codes, Codes]:
    """Return each label's rank among those of its run, and how many labels each run has."""
    pairs = combine(run, label)
    n_labels = np.bincount(pairs.first, minlength=n_runs)
    first_pair_of_run = n_labels.cumsum() - n_labels
    return pairs.codes - first_pair_of_run[run], n_labels


def _cells_of_each_batch(run: Codes, n_states: Codes, n_actions: Codes) -> list[Codes]:
    """Group cells by the shape of their run's table, and split any group that is too large.

    `run` has an entry for each cell. `n_states` and `n_actions` have one for each run.
    """
    cells = pd.DataFrame({"n_states": n_states[run], "n_actions": n_actions[run]})
    runs_per_batch = _BATCH_CELLS // (cells["n_states"] * cells["n_actions"])
    cells["part"] = run // runs_per_batch
    batches = cells.groupby(["n_states", "n_actions", "part"])
    return list(batches.indices.values())


def _empty_batch(runs: Codes, n_states: int, n_actions: int) -> Batch:
    """Make a batch that holds no trials yet."""
    n_runs = len(runs)
    return Batch(
        runs=runs,
        states=np.empty((n_runs, n_states), np.intp),
        actions=np.empty((n_runs, n_actions), np.intp),
        counts=np.zeros((n_runs, n_states, n_actions), np.intp),
        rewards=np.full((n_runs, n_states, n_actions), np.nan),
    )


def _check_size(n_trials: int, n_states: Codes, n_actions: Codes) -> None:
    """Refuse states or actions that seem to be continuous, given how many each run has."""
    for kind, sizes in {"state": n_states, "action": n_actions}.items():
        if n_trials >= FEWEST_TO_JUDGE and sizes.sum() > MOST_LABELS_PER_TRIAL * n_trials:
            raise ValueError(
                f"Nearly every trial has its own {kind}: {sizes.sum():,} distinct values within "
                f"runs, in {n_trials:,} trials. Complexity needs each to recur. If the {kind} "
                "is continuous, put it into a few bins; if the runs are tiny, put less in --by."
            )
    n_cells = n_states * n_actions
    if n_cells.max() > MAX_CELLS:
        run = n_cells.argmax()
        raise ValueError(
            f"A run has {n_states[run]:,} states x {n_actions[run]:,} actions, over the limit of "
            f"{MAX_CELLS:,}. Put continuous values into bins, or merge rare labels."
        )
