"""Sort trials into runs, over which learning carries on, and label them with their conditions."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from pcutils.trials.checked import Reading, Trials
from pcutils.trials.labels import NOTHING, Codes, Labels, Mask, combine, factorize, subdivide
from pcutils.trials.names import BLOCK, GROUP, SOURCE, STACKED, find_column, named
from pcutils.trials.unknowns import require_known

#: A label that is written once, above its trials, fills at most this share of the rows.
SPARSE = 1 / 5


def read_labels(
    column: pd.Series, rows: Codes, reading: Reading, notes: list[str], run: Codes | None = None
) -> Labels:
    """Read some rows of a column that names people, runs or conditions.

    For a condition, which may change within a run, give each row's `run`. Anything that is settled
    without asking is added to `notes`.
    """
    labels = Labels.of(column)
    filled = _filled_down(labels, column.index, rows, run)
    if filled is not None:
        notes.append(f"Each label in {column.name!r} was carried down to the empty cells below it.")
        labels = filled
    labels = labels.take(rows)
    require_known(labels, column.index[rows], reading, run)
    if labels.values.hasnans:  # The user says that NaN is real, but pandas would drop its group.
        labels = replace(labels, values=pd.Index(labels.texts))
    return labels.settled(reading.similar)


def find_runs(
    table: pd.DataFrame, by: list[Hashable], rows: Codes, reading: Reading, notes: list[str]
) -> tuple[Codes, pd.DataFrame]:
    """Return each row's run, and the labels of the runs in sorted order."""
    # Start with one run, and split it by each column in turn.
    run = np.zeros(len(rows), np.intp)
    runs = pd.DataFrame(index=range(1))
    for name in by:
        labels = read_labels(table[name], rows, reading, notes)
        run, runs = subdivide(run, runs, labels)

    # Files are usually people, so trials from different files are never pooled.
    if SOURCE in table and SOURCE not in by:
        file = factorize(table[SOURCE]).codes[rows]
        n_if_split_by_file = len(combine(run, file).first)
        if n_if_split_by_file > len(runs):
            # The notes on these columns have been taken already.
            return find_runs(table, [SOURCE, *by], rows, reading, notes=[])
    return run, runs


def usual_conditions(
    runs: pd.DataFrame, participant: list[Hashable], blocks: list[Hashable]
) -> list[Hashable]:
    """Give the columns of the runs that name neither people, blocks nor files.

    A group that helps to name a person, as when each numbers its people from 1, is a condition too.
    """
    groups = named(GROUP, participant) if len(participant) > 1 else []
    not_conditions = {*participant, *blocks, *named(BLOCK, runs), SOURCE}
    return [name for name in runs if name in groups or name not in not_conditions]


def with_conditions(trials: Trials, conditions: list[Hashable]) -> Trials:
    """Give checked trials other conditions. Their runs stay as they are."""
    notes = list(trials.notes)
    shown = trials.shown
    read_before = {labels.name: labels for labels in trials.splits}
    splits = []
    for name in conditions:
        if name in read_before:
            splits.append(read_before[name])
        elif name not in trials.runs:
            column = trials.table[name]
            splits.append(read_labels(column, shown.rows, trials.reading, notes, shown.run))
    return replace(trials, conditions=conditions, splits=splits, notes=notes)


def per_run(trials: Trials, name: Hashable) -> np.ndarray:
    """Give each run's value of a column that is constant within runs."""
    column = trials.table[find_column(trials.table, name)].iloc[trials.rows]
    labels = Labels.of(column)
    require_known(labels, column.index, trials.reading)
    values = column.to_numpy()
    if column.dtype.kind not in "biuf":  # Text may spell one level in several ways.
        labels = labels.settled(trials.reading.similar)
        values = labels.values.to_numpy()[labels.codes]

    # Take the value of any one trial of each run, and check the others against it.
    one_trial = np.zeros(len(trials.runs), np.intp)
    one_trial[trials.run] = np.arange(len(values))
    value_of_run = values[one_trial]
    if (values != value_of_run[trials.run]).any():
        raise ValueError(f"The column {name!r} must have one value in each block.")
    return value_of_run


def _filled_down(labels: Labels, index: pd.Index, rows: Codes, run: Codes | None) -> Labels | None:
    """Carry each label down to the empty cells below it, or give None if that would be wrong.

    Some programs write a label just once, above its trials. `labels` and `index` cover the whole
    table, since that may be on a row that is no trial. `rows` are the trials.
    """
    written = ~labels.rows(labels.spelled({"", *NOTHING}))
    if not _are_headings(labels, written, rows, run):
        return None

    # A label never carries on into the next file.
    file = np.zeros(len(index))
    if index.names == STACKED:
        file = index.get_level_values("file").to_numpy()
    by_file = pd.Series(labels.codes).where(written).groupby(file)

    # A file's only label holds for all its rows, even if it is written below them.
    has_one_label = by_file.transform("nunique") == 1
    only_label = by_file.transform("first").where(has_one_label)
    codes = by_file.ffill().fillna(only_label)
    if codes.iloc[rows].isna().any():
        return None
    codes = codes.fillna(codes.min())  # The rows still empty are not trials, so any label will do.
    return labels.recoded(codes.to_numpy(np.intp))


def _are_headings(labels: Labels, written: Mask, rows: Codes, run: Codes | None) -> bool:
    """Say whether the cells that are `written` look like headings: few, and never two in a row."""
    if not 0 < written.sum() <= SPARSE * len(rows):
        return False
    on_trial = written[rows]
    if (on_trial[1:] & on_trial[:-1]).any():
        return False
    if run is None:
        return True
    # A condition that recurs within a run marks single trials, such as probes.
    trials = pd.DataFrame({"run": run, "label": labels.codes[rows]})
    return not trials[on_trial].duplicated().any()
