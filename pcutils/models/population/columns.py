"""Read the columns that a formula names: one value for each case, as numbers or as categories.

A *case* is one person in one condition. Without predictors within people, it is one person.
"""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Labels, Mask
from pcutils.trials.names import find_column, first_of, listing, option
from pcutils.trials.numbers import numbers
from pcutils.trials.unknowns import (
    require_known,
    require_known_numbers,
    unknown_labels,
    unknown_numbers,
)

#: Among words, a number or two can be labels, as in "placebo", 10 and 20. More are amounts.
MOST_NUMBERED_LEVELS = 2
#: A predictor that varies within less than this share of people may have been mistyped.
USUALLY = 0.25


class Partial(NamedTuple):
    """A predictor that says nothing about some groups, as symptoms say nothing about controls."""

    groups: str  # the column of those groups
    applies: pd.Series  # a mask of the cases in the other groups


class Columns(NamedTuple):
    """Some predictors, with a row for each case."""

    as_given: pd.DataFrame
    values: pd.DataFrame  # the same, with a stand-in wherever a predictor does not apply
    person: np.ndarray  # the number of each case's participant
    case: np.ndarray  # the case of each run
    partial: dict[str, Partial]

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
    trials: Trials,
    names: Sequence[str],
    runs: Sequence[np.ndarray],
    as_groups: Sequence[str],
    main_effects: Sequence[str],
) -> Columns:
    """Read predictors for each person's `runs` in turn. Numbers in `as_groups` are labels.

    A predictor may be unknown, or constant, throughout a group that has a main effect. That group
    is put at the others' mean, or at the first level, and so says nothing about its effect.
    """
    person = np.repeat(np.arange(len(runs)), [len(own) for own in runs])
    by_run = pd.DataFrame(index=range(len(person)))
    for name in names:
        by_run[name] = _per_run(trials, name, np.concatenate(runs))
    same = by_run.groupby([person, *names], sort=False, observed=True, dropna=False)
    case = same.ngroup().to_numpy()
    first_runs = np.unique(case, return_index=True)[1]
    values = by_run.iloc[first_runs].reset_index(drop=True)
    columns = Columns(values.copy(), values, person[first_runs], case, {})

    amounts = [name for name in names if is_quantity(values[name]) and name not in as_groups]
    complete = [name for name in main_effects if values[name].notna().all()]
    groupings = [name for name in complete if name not in amounts]
    for name in names:
        partial = _partial(columns, name, [other for other in groupings if other != name])
        if partial:
            columns.partial[name] = partial
            _stand_in(columns, name, name in amounts)
        elif values[name].isna().any():
            _ask_about_unknowns(trials, name)
        _ask_if_it_seldom_varies(trials, columns, name, runs)
    return columns


def _partial(columns: Columns, name: str, groupings: list[str]) -> Partial | None:
    """Find groups in which a predictor is wholly unknown or, failing that, the same for all."""
    values = columns.as_given[name]
    for grouping in groupings:
        groups = columns.as_given[grouping]
        if values.isna().any():
            applies = values.notna()
        else:
            varies = values.groupby(groups, observed=True).transform("nunique") > 1
            n_people = pd.Series(columns.person).groupby(groups, observed=True).transform("nunique")
            applies = varies | (n_people == 1)  # One person can't show that it is constant.
        by_whole_groups = applies.groupby(groups, observed=True).nunique().max() == 1
        if by_whole_groups and values[applies].nunique() > 1 and not applies.all():
            return Partial(grouping, applies)
    return None


def _stand_in(columns: Columns, name: str, is_amount: bool) -> None:
    """Give a predictor a neutral value where it does not apply. A known label stays as it is."""
    values = columns.values
    if is_amount:
        values[name] = values[name].where(columns.partial[name].applies)
        values[name] = values[name].fillna(columns.mean(name))
    else:
        values[name] = values[name].fillna(values[name].sort_values().iloc[0])


def _ask_if_it_seldom_varies(
    trials: Trials, columns: Columns, name: str, runs: Sequence[np.ndarray]
) -> None:
    """One mistyped block must not turn a group into a condition within people."""
    applies = columns.partial[name].applies if name in columns.partial else slice(None)
    varies = columns.values[name][applies].groupby(columns.person[applies]).nunique() > 1
    if 0 < varies.mean() < USUALLY and find_column(trials.table, name) not in trials.reading.real:
        who = trials.runs[trials.participant].iloc[runs[int(varies.idxmax())][0]]
        raise ValueError(
            f"Column {name!r} varies within only {varies.sum()} of {len(varies)} participants "
            f"(first {listing(who)}). Give each person one value or, if it is a condition within "
            f"people, say {option('real', [*trials.reading.real, name])}."
        )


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
    if len(np.unique(known[np.isfinite(known)])) > MOST_NUMBERED_LEVELS:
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
