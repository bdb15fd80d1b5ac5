"""Put each run's trials in the order played, by the columns that count them.

A *count* is a column that numbers the trials, with NaN for a trial that has no number. An
*arrangement* lists the trials' positions in their new order, as ``np.argsort`` does. It only ever
moves a trial to a place that its own run had.

`check_trials` takes one of three ways: `order_by_columns` if the user said what to sort by,
`order_by_counts` if `find_counts` found any, and otherwise `order_unchanged`.
"""

import itertools
import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcutils.trials.checked import Order, Reading
from pcutils.trials.labels import Codes, Floats, Labels, combine, factorize
from pcutils.trials.names import (
    BLOCK,
    GROUP,
    PARTICIPANT_LIKE,
    STACKED,
    first_of,
    fold,
    listing,
    named,
    option,
)
from pcutils.trials.numbers import numbers
from pcutils.trials.unknowns import require_known_numbers, unknown_numbers

#: What labs call a count of trials, with everything but letters dropped.
_COUNTER = re.compile(
    r"(i|n|num|block|session|total|global|overall|abs|cum)?"
    r"trials?"
    r"(i|n|no|nr|num|number|ind|idx|index|count|counter|order)?"
    r"((in|within|of)?(block|session|run|total))?"
    r"|.*trial.*thisn"  # PsychoPy's trials.thisN
)
#: A count moves on at least this share of rows. ``n_trials``, a block's length, moves on fewer.
LEAST_MOVES = 1 / 10
#: So many different values tell a count from a code for kinds of trial.
FEWEST_VALUES = 5
#: In very short runs, it is enough to have this many for each trial of a run.
VALUES_PER_TRIAL = 1 / 4
#: A column with no telling name needs so many different whole numbers to pass for a count.
FEWEST_NUMBERS = 10
#: Its numbers may have gaps, where trials were dropped, up to this multiple of the run's length.
WIDEST_SPAN = 1.5
#: Or it rises by one on this share of its steps, which allows for restarts and dropped trials.
MOSTLY = 0.9
#: So many trials show whether a column has the shape of a count.
SCREENED = 2_000
#: How to say that the rows are in the order played. It ends several questions.
AS_THEY_ARE = "give --order with no value (order=() in Python)."


class Unsorted(NamedTuple):
    """A table's trials, before they are put in order."""

    table: pd.DataFrame
    rows: Codes  # each trial's position in it
    run: Codes  # each trial's run
    part: Codes  # its run, split by condition. With nothing to split by, this is ``run`` itself.
    keys: Labels  # the response on every row of the table


# Counts, and what they show.


def other_columns(table: pd.DataFrame, roles: list[Hashable]) -> list[pd.Series]:
    """Give the columns, and the named levels of the index, that have none of these roles."""
    columns = [column for name, column in table.items() if name not in roles]
    for name in table.index.names:
        if name not in (None, *STACKED, *table.columns):
            columns.append(table.index.get_level_values(name).to_series())
    return columns


def find_counts(columns: list[pd.Series], rows: Codes, run: Codes) -> dict[Hashable, Floats]:
    """Read, on some rows, each column that has the name and the shape of a count of trials."""
    counts = {}
    for column in columns:
        letters = re.sub("[^a-z]", "", fold(column.name))
        if _COUNTER.fullmatch(letters):
            count = _read_count(column, rows)
            unknown = np.isin(count, unknown_numbers(count))
            count = np.where(unknown, np.nan, count)
            if _counts_trials(count, run):
                counts[column.name] = count
    return counts


def _read_count(column: pd.Series, rows: Codes) -> Floats:
    """Give a column's numbers on some rows, however they are written."""
    return numbers(column.iloc[rows], decimal=None, meanings={}).values


def _counts_trials(count: Floats, run: Codes) -> bool:
    """Say whether some numbers change often enough, and are varied enough, to count trials."""
    step = steps(count, run)
    if np.count_nonzero(step) <= LEAST_MOVES * len(step):
        return False
    mean_run_length = len(count) / (run.max() + 1)
    n_values = len(pd.unique(count))
    return n_values >= min(FEWEST_VALUES, VALUES_PER_TRIAL * mean_run_length)


def run_by_run(count: Floats, run: Codes) -> Codes:
    """Give the places of the trials that have a number, with each run's together and in order."""
    numbered = np.flatnonzero(~np.isnan(count))
    return numbered[np.argsort(run[numbered], kind="stable")]


def steps(count: Floats, run: Codes) -> Floats:
    """Give every step that a count takes, from one trial of a run to the next."""
    places = run_by_run(count, run)
    same_run = np.diff(run[places]) == 0
    return np.diff(count[places])[same_run]


def goes_backwards(count: Floats, run: Codes) -> bool:
    """Say whether a count falls more often than starting again in each block can explain.

    A run in which some number occurs k times has k blocks, and so k rising stretches. Twice as
    many leaves room for a few trials that were played again.
    """
    places = run_by_run(count, run)
    count = count[places]
    run = run[places]
    step = np.diff(count)
    same_run = np.diff(run) == 0
    falls = same_run & (step < 0)
    if not falls.any():
        return False

    # Consecutive rows with one number are one trial, so that number occurs once.
    new_trial = np.r_[True, ~same_run | (step != 0)]
    number, _ = pd.factorize(count[new_trial])
    run_and_number = combine(run[new_trial], number)
    n_occurrences = pd.Series(np.bincount(run_and_number.codes))
    n_blocks = n_occurrences.groupby(run_and_number.first).max()

    n_falls = np.bincount(run[1:][falls], minlength=run.max() + 1)
    n_stretches = 1 + n_falls[n_blocks.index]
    return bool((n_stretches >= 2 * n_blocks).any())


def is_scrambled(count: Floats, run: Codes) -> bool:
    """Say whether a count shows the rows of a run to be out of the order played."""
    return goes_backwards(count, run) or bool((steps(count, run) == 0).any())


# Sorting, by the user's columns or by a count.


def _sorted_within(unit: Codes, sort_keys: list[np.ndarray]) -> Codes | None:
    """Give the arrangement that sorts each unit's trials, or None if that leaves any in doubt.

    A unit is a run, or a part of one. The first of `sort_keys` matters most.
    """
    ranked = np.lexsort([*reversed(sort_keys), unit])  # lexsort takes the main key last.
    in_order = np.array([unit, *sort_keys])[:, ranked]
    if np.isnan(in_order).any():
        return None
    differs_from_next = np.diff(in_order).any(axis=0)
    if not differs_from_next.all():
        return None
    # Each unit keeps the places that it had, so that interleaved runs stay interleaved.
    arrangement = np.empty_like(ranked)
    arrangement[np.argsort(unit, kind="stable")] = ranked
    return arrangement


def order_by_columns(
    trials: Unsorted, names: list[Hashable], reading: Reading
) -> tuple[Codes, Order]:
    """Sort by the columns that the user named. To name none is to say that the rows are in order.

    Returns the arrangement, and what is then known of the order.
    """
    if not names:
        return np.arange(len(trials.rows)), Order(counts={}, known=True)
    columns = trials.table[names].iloc[trials.rows]
    last = columns.columns[-1]
    sort_keys = []
    for name, column in columns.items():
        sort_keys.append(_sort_key(column, reading, words_allowed=name != last))

    arrangement = _sorted_within(trials.run, sort_keys)
    if arrangement is not None:
        return arrangement, Order(counts={}, known=True)

    arrangement = _sorted_within(trials.part, sort_keys)
    if arrangement is not None:
        # That orders each condition, but not whole runs. The ranks are kept as a count that starts
        # again, so that an analysis of whole runs will ask.
        _, rank = np.unique(sort_keys, axis=1, return_inverse=True)
        count = rank.ravel().astype(float)
        return arrangement, Order(counts={last: count[arrangement]}, known=True)
    raise ValueError(
        f"Some trials of a run share their values of {listing(columns)}, which therefore can't "
        "order them. If learning starts afresh where the count does, add that block or session to "
        "--by (by= in Python). If it carries on, name it before the count in --order (order=)."
    )


def _sort_key(column: pd.Series, reading: Reading, words_allowed: bool) -> np.ndarray:
    """Give the numbers by which a column sorts. Words, as for phases, keep their first order."""
    holds_times = column.dtype.kind in "mM"
    cells = column.rank() if holds_times else column
    values, words = numbers(cells, decimal=None, meanings={})
    if "" in words or (words and not words_allowed):
        raise ValueError(f"To order the trials, column {column.name!r} needs a number on each.")
    require_known_numbers(column, values, reading)
    return factorize(column).codes if words else values


def order_by_counts(
    trials: Unsorted, counts: dict[Hashable, Floats], notes: list[str]
) -> tuple[Codes, Order]:
    """Sort by a count that gives every trial its own place, and agrees with the other counts.

    If there is none, the rows stay as they are. Returns the arrangement, and what is then known of
    the order.
    """
    # A count may start again in each condition, so if whole runs can't be sorted, try their parts.
    units = [trials.run] if trials.part is trials.run else [trials.run, trials.part]
    arrangement = np.arange(len(trials.rows))
    for unit, name in itertools.product(units, counts):
        restored = _restored(name, counts, unit)
        if restored is not None:
            notes.append(f"Each run's rows were put in the order of {name!r}.")
            arrangement = restored
            break

    counts = {name: count[arrangement] for name, count in counts.items()}
    part = trials.part[arrangement]
    scrambled = any(is_scrambled(count, part) for count in counts.values())
    if scrambled:
        rows = trials.rows[arrangement]
        for name, count in counts.items():
            check_repeats(trials.table, name, count, rows, part, trials.keys)
    return arrangement, Order(counts, known=not scrambled, scrambled=scrambled)


def _restored(name: Hashable, counts: dict[Hashable, Floats], unit: Codes) -> Codes | None:
    """Give the arrangement by one count, if it is out of order and sorting by it mends them all."""
    if not goes_backwards(counts[name], unit):
        return None
    arrangement = _sorted_within(unit, [counts[name]])
    if arrangement is None:
        return None
    disagree = any(goes_backwards(count[arrangement], unit) for count in counts.values())
    return None if disagree else arrangement


# Columns that have the shape of a count, but not its name.


class Screened(NamedTuple):
    """A column, with enough of its numbers to show whether it is worth reading whole."""

    column: pd.Series
    sample: Floats  # on the first trials of the longest run


def order_unchanged(trials: Unsorted, columns: list[pd.Series]) -> tuple[Codes, Order]:
    """Leave the rows as they are, and record what the shapes of some columns say of their order.

    A shape is too weak a sign to sort by, but an analysis of learning will ask about it.
    """
    arrangement = np.arange(len(trials.rows))
    if not columns:
        return arrangement, Order(counts={})
    screened = _screen(columns, trials.rows, trials.run)
    counts = restarting_columns(screened, trials.rows)
    if trials.part is not trials.run:  # Each condition may number its own trials.
        screened = _screen(columns, trials.rows, trials.part)
    doubt = doubt_from_shape(screened, trials.rows, trials.part)
    return arrangement, Order(counts, doubt=doubt)


def _screen(columns: list[pd.Series], rows: Codes, run: Codes) -> list[Screened]:
    """Read each column on the first trials of the longest run."""
    longest = np.bincount(run).argmax()
    first_rows = rows[run == longest][:SCREENED]
    return [Screened(column, _plain_numbers(column.iloc[first_rows])) for column in columns]


def _plain_numbers(column: pd.Series) -> Floats:
    """Give a column's numbers, with NaN for any other cell. Unlike `numbers`, this never asks."""
    return pd.to_numeric(column.astype(str), errors="coerce").to_numpy(float, na_value=np.nan)


def restarting_columns(screened: list[Screened], rows: Codes) -> dict[Hashable, Floats]:
    """Read each column that counts 1, 2, 3... and starts again within a run, whatever its name."""
    counts = {}
    for column, sample in screened:
        step = np.diff(sample)
        restarts = (step < 0).any()
        stands_still = (step == 0).any()
        rises_by_ones = np.count_nonzero(step == 1) >= MOSTLY * len(step)
        if restarts and rises_by_ones and not stands_still:
            counts[column.name] = _plain_numbers(column.iloc[rows])
    return counts


def doubt_from_shape(screened: list[Screened], rows: Codes, run: Codes) -> str | None:
    """Ask about a column that numbers the trials out of order, though it may only number items."""
    longest_length = np.bincount(run).max()
    is_backwards = {}
    for column, sample in screened:
        if _numbers_each_trial(pd.Series(sample), longest_length):
            is_backwards[column.name] = goes_backwards(_read_count(column, rows), run)

    suspects = [name for name, backwards in is_backwards.items() if backwards]
    # One that is in order vouches for the rows, unless the other's name speaks of trials.
    if not all(is_backwards.values()):
        suspects = [name for name in suspects if "trial" in fold(name)]
    if not suspects:
        return None
    name = suspects[0]
    return (
        f"The rows may not be in the order played: {name!r} goes backwards. If it counts "
        f"trials, say {option('order', [name])}. If the rows are in order, {AS_THEY_ARE}"
    )


def _numbers_each_trial(sample: pd.Series, run_length: int) -> bool:
    """Say whether some trials of a run each have their own whole number, with few gaps."""
    if len(sample) < FEWEST_NUMBERS or not sample.is_unique:
        return False
    whole = (sample % 1 == 0).all()
    return bool(whole and np.ptp(sample) < WIDEST_SPAN * run_length)


# Several rows to a trial.


def check_repeats(
    table: pd.DataFrame, name: Hashable, count: Floats, rows: Codes, run: Codes, keys: Labels
) -> None:
    """Refuse a count that repeats on consecutive rows, unless blocks or people take turns.

    `count` and `run` have an entry for each of `rows`. `keys` are the whole table's responses.
    """
    if not is_scrambled(count, run):
        return
    block = _split_by_blocks_and_people(table, rows, run)
    if goes_backwards(count, run):
        # The rows were sorted, so a trial's own rows are consecutive only once sorted back.
        by_block = np.lexsort([count, block])
    else:
        by_block = np.argsort(block, kind="stable")
    same_number = np.diff(count[by_block]) == 0
    same_block = np.diff(block[by_block]) == 0
    repeats = same_number & same_block
    if not repeats.any():
        return

    rows = rows[by_block]
    trial = np.r_[0, np.cumsum(~repeats)]
    rule = _one_row_of_each(table.iloc[rows], trial, keys.codes[rows])
    raise ValueError(
        f"Column {name!r} repeats within a run (first at "
        f"{first_of(table.index, rows[1:][repeats])}), so there seem to be several rows to a "
        f'trial. Keep the one with the response, as in --where "{rule}" (where= in Python). If '
        f"they belong to different blocks, add the block to --by. If each row is the next trial, "
        f"{AS_THEY_ARE}"
    )


def _split_by_blocks_and_people(table: pd.DataFrame, rows: Codes, run: Codes) -> Codes:
    """Split the runs by every column that is named like a block, a participant or a group."""
    names = [*named(BLOCK, table), *named(PARTICIPANT_LIKE, table), *named(GROUP, table)]
    columns = table[list(dict.fromkeys(names))]
    block = run
    for _, column in columns.items():
        level = factorize(column.iloc[rows]).codes
        block = combine(block, level).codes
    return block


def _one_row_of_each(table: pd.DataFrame, trial: Codes, key: Codes) -> str:
    """Write a filter that keeps one row of each trial: the one on which the responses vary most.

    `trial` numbers each row's trial, in rising order from 0, and `key` is each row's response.
    """
    n_trials = trial[-1] + 1
    n_keys = {}
    for name, column in table.items():
        codes, values = factorize(column)
        for code in np.flatnonzero(np.bincount(codes) == n_trials):
            kept = codes == code
            no_trial_twice = np.diff(trial[kept]).all()
            if no_trial_twice:
                rule = f"{name} == {values[code]}"
                n_keys[rule] = len(np.unique(key[kept]))
    return max(n_keys, key=lambda rule: n_keys[rule], default="COLUMN == VALUE")
