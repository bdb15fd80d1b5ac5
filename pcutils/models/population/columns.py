"""Read the columns that a formula names: one value for each run, as numbers or as categories."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Labels, Mask
from pcutils.trials.names import find_column, first_of, listing
from pcutils.trials.numbers import numbers
from pcutils.trials.unknowns import (
    require_known,
    require_known_numbers,
    unknown_labels,
    unknown_numbers,
)


class Columns(NamedTuple):
    """Some predictors, with a row for each run."""

    as_given: pd.DataFrame
    values: pd.DataFrame  # the same, with a stand-in wherever a group lacks a predictor
    person: np.ndarray  # the number of each run's participant
    one_group: list[str]  # those that a whole group lacks, or in which it does not vary

    @property
    def within(self) -> list[str]:
        """The predictors that vary within at least one person."""
        n_levels = self.values.groupby(self.person).nunique().max()
        return [name for name in self.values if n_levels[name] > 1]

    def mean(self, name: str) -> float:
        """Give a number's mean over people, each of whom counts once."""
        return self.values[name].groupby(self.person).mean().mean()


def is_indicator(values: pd.Series | pd.DataFrame | np.ndarray) -> np.ndarray:
    """Say which columns hold nothing but 0 and 1."""
    return np.asarray(np.isin(values, (0, 1)).all(axis=0))


def is_quantity(values: pd.Series) -> bool:
    """Say whether a predictor is an amount, as opposed to a label or a yes and no."""
    return values.dtype.kind == "f" and not is_indicator(values.dropna())


def read_columns(
    trials: Trials, names: Sequence[str], runs: Sequence[np.ndarray], as_groups: Sequence[str]
) -> Columns:
    """Read predictors for each person's `runs` in turn. Numbers in `as_groups` are labels.

    A predictor may be unknown for a whole group of another predictor, as symptoms are for controls.
    That group is put at its mean, or its first level, and so says nothing about its effect.
    """
    person = np.repeat(np.arange(len(runs)), [len(own) for own in runs])
    used = np.concatenate(runs)
    values = pd.DataFrame(index=range(len(used)))
    for name in names:
        values[name] = _per_run(trials, name, used)
    columns = Columns(values.copy(), values, person, [])

    complete = [name for name in names if values[name].notna().all()]
    groupings = [name for name in complete if name in as_groups or not is_quantity(values[name])]
    for name in names:
        others = [values[other] for other in groupings if other != name]
        unknown = values[name].isna()
        if unknown.any():
            if unknown.all() or not any(_follows(unknown, groups) for groups in others):
                _ask_about_unknowns(trials, name)
            is_amount = is_quantity(values[name]) and name not in as_groups
            filler = columns.mean(name) if is_amount else values[name].sort_values().iloc[0]
            values[name] = values[name].fillna(filler)
        if any(_is_constant_in_a_group(values[name], groups) for groups in others):
            columns.one_group.append(name)
    return columns


def _follows(unknown: pd.Series, groups: pd.Series) -> bool:
    """Say whether each group is either wholly known or wholly unknown."""
    return bool(unknown.groupby(groups, observed=True).nunique().max() == 1)


def _is_constant_in_a_group(values: pd.Series, groups: pd.Series) -> bool:
    n_values = values.groupby(groups, observed=True).nunique()
    return bool(n_values.min() == 1 < n_values.max())


def _cells(trials: Trials, name: str) -> pd.Series:
    """Give a column's cell on every trial that was shown."""
    return trials.table[find_column(trials.table, name)].iloc[trials.shown.rows]


def _per_run(trials: Trials, name: str, runs: np.ndarray) -> pd.Series:
    """Give the value in each of some runs: a number if they all spell one, or else a category.

    An unknown value is NaN.
    """
    cells = _cells(trials, name)
    labels = Labels.of(cells)
    first_trials = _first_trial_of_each_run(trials, labels, cells)[runs]
    own = cells.iloc[first_trials]
    labels = labels.take(first_trials)
    is_real = cells.name in trials.reading.real
    unknown = labels.rows(labels.spelled([] if is_real else ["", *unknown_labels(labels)]))

    if isinstance(own.dtype, pd.CategoricalDtype):
        return own.mask(unknown).cat.remove_unused_categories().reset_index(drop=True)
    if unknown.all():
        return pd.Series(np.nan, range(len(own)))
    known, words = numbers(own[~unknown], trials.reading.decimal, {})
    if not words and own.dtype.kind != "b":
        codes = [] if is_real else unknown_numbers(known)
        values = np.full(len(own), np.nan)
        values[~unknown] = np.where(np.isin(known, codes), np.nan, known)
        return pd.Series(values)
    if len(np.unique(known[np.isfinite(known)])) > 2:
        raise ValueError(f"Column {name!r} mixes numbers with {listing(words)}. Correct those.")
    return _categories(labels.take(~unknown).settled(trials.reading.similar), unknown)


def _categories(known: Labels, unknown: Mask) -> pd.Series:
    codes = np.full(len(unknown), -1)
    codes[~unknown] = known.codes
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(known.texts)))


def _first_trial_of_each_run(trials: Trials, labels: Labels, cells: pd.Series) -> np.ndarray:
    """Give a trial that speaks for each run, and refuse a column that changes during one."""
    run = trials.shown.run
    first = np.zeros(len(trials.runs), np.intp)
    occurring, places = np.unique(run, return_index=True)
    first[occurring] = places

    differs = labels.codes != labels.codes[first[run]]
    if differs.any():
        require_known(labels, cells.index, trials.reading)
        codes = labels.settled(trials.reading.similar).codes  # It may only be spelt in two ways.
        differs = codes != codes[first[run]]
    if differs.any():
        raise ValueError(
            f"Column {cells.name!r} changes during a block (first at "
            f"{first_of(cells.index, differs)}), and a predictor must not. If learning starts "
            "afresh when it changes, list it among the columns that make a block."
        )
    return first


def _ask_about_unknowns(trials: Trials, name: str) -> NoReturn:
    cells = _cells(trials, name)
    try:
        require_known(Labels.of(cells), cells.index, trials.reading)
        values, _ = numbers(cells, trials.reading.decimal, {})
        require_known_numbers(cells, values, trials.reading)
    except ValueError as question:
        advice = "If one whole group was not measured, add the column of groups to the predictors."
        raise ValueError(f"{question} {advice}") from None
    raise ValueError(f"Column {name!r} has no value in some blocks. Fill it in.")
