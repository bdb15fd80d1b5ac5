"""Put each group's trials in the order played, by the columns that count them."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.labels import Codes, Floats, Labels, Mask, combine, factorize
from pcutils.trials.names import BLOCK, PARTICIPANT, find_columns, first_of, named
from pcutils.trials.numbers import numbers

# What labs call a count of trials, with everything but letters dropped.
_COUNTER = re.compile(
    r"(i|n|num|block|session|total|global|overall|abs|cum)?trials?(i|n|no|nr|num|number|ind|idx|"
    r"index|count|counter|order)?((in|within|of)?(block|session|run|total))?|.*trial.*thisn"
)
_AS_THEY_ARE = "give --order with no value (order=() in Python)."


def played_order(
    table: pd.DataFrame,
    rows: Codes,
    group: Codes,
    order: Any,
    roles: list[Hashable],
    keys: Labels,
    notes: list[str],
) -> tuple[Codes, str | None]:
    """Rearrange `rows` within groups, and give a question if their order is still in doubt.

    `roles` are the columns that hold something else. Several rows to a trial are refused at once.
    """
    others = [(name, column) for name, column in table.items() if name not in roles]
    given = find_columns(table, order)
    if not given and (order is not None or not others):
        return rows, None
    slots = np.argsort(group, kind="stable")
    played, group = rows[slots], group[slots]
    if given:
        counts = {name: _sortable(table[name].iloc[played]) for name in given}
        rank, question = np.lexsort([*reversed(counts.values()), group]), None
    else:
        counts = {n: c for n, column in others if (c := _count(column, played, group)) is not None}
        rank, question = _by_counts(counts, group, notes)
        for name, count in counts.items():
            question = (
                _check_repeats(table, name, count[rank], played[rank], group, keys) or question
            )
        if not counts:
            question = _by_shape(others, played, group)
    rows = np.empty_like(rows)
    rows[slots] = played[rank]
    return rows, question


def _question(name: Hashable) -> str:
    return (
        f"The rows may not be in the order played: within a group, {name!r} goes backwards. If it "
        "counts within blocks, add the block to --by. Otherwise name the columns to sort by with "
        f"--order (order= in Python) or, if the rows are in order, {_AS_THEY_ARE}"
    )


def _sortable(column: pd.Series) -> Floats:
    values, words = numbers(column, None, {})
    if "" in words:
        raise ValueError(f"Column {column.name!r} is empty on some trials, so it can't order them.")
    return Labels.of(column).codes.astype(float) if words else values


def _count(column: pd.Series, rows: Codes, group: Codes) -> Floats | None:
    """Give a column's numbers if it has the name and the shape of a count of trials."""
    if not _COUNTER.fullmatch(re.sub("[^a-z]", "", str(column.name).casefold())):
        return None
    count = numbers(column.iloc[rows], None, {})[0]
    steps = np.diff(count)[np.diff(group) == 0]
    moves = np.count_nonzero(np.abs(steps) > 0)
    varied = len(pd.unique(count)) >= min(5, len(count) / (group[-1] + 1) / 4)
    return count if varied and moves > np.isfinite(steps).sum() / 10 else None


def _backwards(count: Floats, group: Codes) -> bool:
    """Say whether a count falls more often than starting again in each block can explain."""
    count, group = count[~np.isnan(count)], group[~np.isnan(count)]
    steps, same = np.diff(count), np.diff(group) == 0
    if not (falls := same & (steps < 0)).any():
        return False
    fresh = np.append(True, ~same | (steps != 0))
    pair, owners, _ = combine(group[fresh], pd.factorize(count[fresh])[0])
    blocks = pd.Series(np.bincount(pair)).groupby(owners).max()
    stretches = np.bincount(group[1:][falls], minlength=group[-1] + 1)[blocks.index] + 1
    return bool((stretches >= 2 * blocks).any())


def _by_counts(
    counts: dict[Hashable, Floats], group: Codes, notes: list[str]
) -> tuple[Codes, str | None]:
    """Sort by a count that gives every trial its own place and agrees with the other counts."""
    wrong = [name for name, count in counts.items() if _backwards(count, group)]
    for name in wrong:
        rank = np.lexsort([counts[name], group])
        rises = (np.diff(counts[name][rank]) > 0) | (np.diff(group) > 0)
        if rises.all() and not any(_backwards(count[rank], group) for count in counts.values()):
            notes.append(f"Each group's rows were put in the order of {name!r}.")
            return rank, None
    return np.arange(len(group)), _question(wrong[0]) if wrong else None


def _by_shape(columns: list[tuple[Hashable, pd.Series]], rows: Codes, group: Codes) -> str | None:
    """Ask if every column that numbers the trials is out of order. It may only number items."""
    first, wrong = rows[group == np.bincount(group).argmax()], []
    for name, column in columns:
        count = pd.to_numeric(column.iloc[first].astype(str), errors="coerce").astype(float)
        whole = len(count) >= 10 and count.is_unique and (count % 1 == 0).all()
        if whole and np.ptp(count) < 1.5 * len(count):
            if not _backwards(numbers(column.iloc[rows], None, {})[0], group):
                return None
            wrong.append(name)
    return _question(wrong[0]) if wrong else None


def _check_repeats(
    table: pd.DataFrame, name: Hashable, count: Floats, rows: Codes, group: Codes, keys: Labels
) -> str | None:
    """Refuse a count that repeats on consecutive rows, unless blocks or people take turns."""
    repeats: Mask = (np.diff(count) == 0) & (np.diff(group) == 0)
    if not repeats.any() or _backwards(count, group):
        return None
    trial = np.append(0, np.cumsum(~repeats))
    columns = {other: factorize(column.iloc[rows])[0] for other, column in table.items()}
    for other in named(BLOCK, columns) + named(PARTICIPANT, columns):
        if np.diff(columns[other])[repeats].all():
            return f"The levels of {other!r} take turns, so they have no one order. Add it to --by."
    # Suggest a label that marks one row of each trial: the one on which the actions vary most.
    filters = {}
    for other, codes in columns.items():
        for code in np.flatnonzero(np.bincount(codes) == trial[-1] + 1):
            if np.diff(trial[here := codes == code]).all():
                rule = f"{other} == {table[other].iloc[rows[here][0]]}"
                filters[rule] = len(np.unique(keys.codes[rows[here]]))
    rule = max(filters, key=filters.__getitem__, default="COLUMN == VALUE")
    raise ValueError(
        f"Column {name!r} repeats on consecutive rows (first at "
        f"{first_of(table.index, rows[1:][repeats])}), so there seem to be several rows to a "
        f'trial. Keep the one with the response, as in --where "{rule}" (where= in Python). If '
        f"each row is a trial, {_AS_THEY_ARE}"
    )
