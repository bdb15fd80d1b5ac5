"""Count each group's trials by state and action, for all groups at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, combine

#: The most states x actions that one group may have.
MAX_CELLS = 10_000
_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class Batch:
    """Groups whose tables have one shape. A table spans only the labels that its group met."""

    groups: Codes  # (groups,)
    states: Codes  # (groups, states): the label of each row
    actions: Codes  # (groups, actions): the label of each column
    counts: NDArray[np.intp]  # (groups, states, actions)
    rewards: NDArray[np.float64]  # (groups, states, actions): the mean, or NaN if never seen


def tally(trials: Trials) -> list[Batch]:
    """Tabulate the trials, or refuse if their labels are too many to be categories."""
    n_groups, (cell, group, state, action) = len(trials.groups), trials.cells
    row, heights = _within_group(group, state, n_groups)
    column, widths = _within_group(group, action, n_groups)
    _check_size(len(cell), heights, widths)

    counts = np.bincount(cell)
    means = np.full(len(group), np.nan)
    if trials.reward is not None:
        means = mean_by(cell, trials.reward, counts)

    batches = []
    cells = pd.DataFrame({"height": heights[group], "width": widths[group]})
    cells["part"] = group // (_BATCH_CELLS // (cells["height"] * cells["width"]))
    for (height, width, _), i in cells.groupby(list(cells)).indices.items():
        groups, g = np.unique(group[i], return_inverse=True)
        batch = Batch(
            groups,
            np.empty((len(groups), height), np.intp),
            np.empty((len(groups), width), np.intp),
            np.zeros((len(groups), height, width), np.intp),
            np.full((len(groups), height, width), np.nan),
        )
        batch.states[g, row[i]], batch.actions[g, column[i]] = state[i], action[i]
        batch.counts[g, row[i], column[i]] = counts[i]
        batch.rewards[g, row[i], column[i]] = means[i]
        batches.append(batch)
    return batches


def count_repeats(trials: Trials) -> Codes:
    """Count each group's trials that repeat the last state, and those that repeat both labels."""
    group, state, action = trials.group, trials.state.codes, trials.action.codes
    if np.count_nonzero(first := np.r_[True, group[1:] != group[:-1]]) > len(trials.groups):
        order = np.argsort(group, kind="stable")  # the groups are interleaved
        group, state, action = group[order], state[order], action[order]
        first = np.r_[True, group[1:] != group[:-1]]
    stays = np.r_[False, state[1:] == state[:-1]] & ~first
    repeats, starts = np.r_[False, action[1:] == action[:-1]] & stays, np.flatnonzero(first)
    counts = np.zeros((2, len(trials.groups)), np.intp)
    for total, flags in zip(counts, (stays, repeats), strict=True):
        np.add.at(total, group[starts], np.add.reduceat(flags, starts, dtype=np.intp))
    return counts


def mean_by(codes: Codes, values: NDArray[np.float64], counts: NDArray[np.intp]) -> NDArray:
    """Average the known values for each code, given how often each code occurs."""
    if (unknown := np.isnan(values)).any():
        codes, values = codes[~unknown], values[~unknown]
        counts = np.bincount(codes, minlength=len(counts))
    return np.bincount(codes, values, len(counts)) / np.where(counts > 0, counts, np.nan)


def _within_group(group: Codes, label: Codes, n_groups: int) -> tuple[Codes, Codes]:
    """Return each label's rank among those of its group, and how many labels each group has."""
    pair, owners, _ = combine(group, label)
    sizes = np.bincount(owners, minlength=n_groups)
    return pair - (sizes.cumsum() - sizes)[group], sizes


def _check_size(n_trials: int, heights: Codes, widths: Codes) -> None:
    for kind, sizes in ("state", heights), ("action", widths):
        if n_trials >= 20 and sizes.sum() > 0.7 * n_trials:
            raise ValueError(
                f"Nearly every trial has its own {kind}: {sizes.sum():,} distinct values within "
                f"groups, in {n_trials:,} trials. Complexity needs each to recur. If the {kind} "
                "is continuous, put it into a few bins; if the groups are tiny, group by less."
            )
    if (heights * widths).max() > MAX_CELLS:
        worst = (heights * widths).argmax()
        raise ValueError(
            f"A group has {heights[worst]:,} states x {widths[worst]:,} actions, over the limit of "
            f"{MAX_CELLS:,}. Put continuous values into bins, or merge rare labels."
        )
