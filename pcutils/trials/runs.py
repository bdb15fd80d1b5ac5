"""Sort trials into runs, over which learning carries on, and label them with their conditions."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from pcutils.trials.checked import Reading, Trials
from pcutils.trials.labels import NOTHING, Codes, Labels, combine, factorize, subdivide
from pcutils.trials.names import BLOCK, GROUP, SOURCE, STACKED, find_column, named
from pcutils.trials.unknowns import require_known

#: A label that is written once, above its trials, fills at most this share of the rows.
SPARSE = 1 / 5


def read_labels(
    column: pd.Series, rows: Codes, reading: Reading, notes: list[str], run: Codes | None = None
) -> Labels:
    """Read some rows of a column that names people or runs or, within each `run`, conditions."""
    labels = _filled_down(column, rows, notes, run).take(rows)
    require_known(labels, column.index[rows], reading, run)
    if labels.values.hasnans:  # It is said to be real, and pandas would drop its group.
        labels = replace(labels, values=pd.Index(labels.texts))
    return labels.settled(reading.similar)


def find_runs(
    table: pd.DataFrame, by: list[Hashable], rows: Codes, reading: Reading, notes: list[str]
) -> tuple[Codes, pd.DataFrame]:
    """Return each row's run, and the labels of the runs in sorted order."""
    run = np.zeros(len(rows), np.intp)
    runs = pd.DataFrame(index=range(1))
    for name in by:
        run, runs = subdivide(run, runs, read_labels(table[name], rows, reading, notes))

    # Files are usually people, so trials from different files are never pooled.
    if SOURCE in table and SOURCE not in by:
        file = factorize(table[SOURCE])[0][rows]
        run_and_file = combine(run, file)[0]
        if run_and_file.max() >= len(runs):
            return find_runs(table, [SOURCE, *by], rows, reading, [])
    return run, runs


def usual_conditions(
    runs: pd.DataFrame, participant: list[Hashable], blocks: list[Hashable]
) -> list[Hashable]:
    """Give the columns of the runs that name neither people, blocks nor files.

    A group that helps to name a person, as when each numbers its people from 1, is a condition too.
    """
    groups = named(GROUP, participant) if len(participant) > 1 else []
    others = {*participant, *blocks, *named(BLOCK, runs), SOURCE}
    return [name for name in runs if name in groups or name not in others]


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
    some_trial = np.zeros(len(trials.runs), np.intp)
    some_trial[trials.run] = np.arange(len(values))
    if (values != values[some_trial][trials.run]).any():
        raise ValueError(f"The column {name!r} must have one value in each block.")
    return values[some_trial]


def _filled_down(column: pd.Series, rows: Codes, notes: list[str], run: Codes | None) -> Labels:
    """Read a column's labels. One written once, above its trials, holds for all of them."""
    labels = Labels.of(column)
    filled = ~labels.rows(labels.spelled({"", *NOTHING}))
    sparse = 0 < filled.sum() <= SPARSE * len(rows)
    if not sparse or (filled[rows[1:]] & filled[rows[:-1]]).any():
        return labels
    if run is not None:  # A condition that recurs within a run marks single trials, such as probes.
        written = pd.DataFrame({"run": run, "label": labels.codes[rows]})[filled[rows]]
        if written.duplicated().any():
            return labels

    stacked = column.index.names == STACKED
    files = column.index.get_level_values("file") if stacked else np.zeros(len(column))
    by_file = pd.Series(labels.codes).where(filled).groupby(np.asarray(files))
    # A file's only label holds for all its rows, even if it is written below them.
    only_label = by_file.transform("first").where(by_file.transform("nunique") == 1)
    codes = by_file.ffill().fillna(only_label)
    if codes.iloc[rows].isna().any():
        return labels
    notes.append(f"Each label in {column.name!r} was carried down to the empty cells below it.")
    return labels.recoded(codes.fillna(codes.min()).to_numpy(np.intp))
