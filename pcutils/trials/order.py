"""Put each group's trials in the order played, by the columns that count them."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.labels import Codes, Floats, Labels, combine, factorize
from pcutils.trials.names import (
    BLOCK,
    PARTICIPANT,
    STACKED,
    find_columns,
    first_of,
    fold,
    listing,
    named,
)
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
    for name in set(table.index.names) - {None, *STACKED, *table.columns}:
        others.append((name, table.index.get_level_values(name).to_series()))
    given = find_columns(table, order)
    if not given and (order is not None or not others):
        return rows, None
    slots = np.argsort(group, kind="stable")
    played, group = rows[slots], group[slots]
    if given:
        rank, question = _by_columns(table[given].iloc[played], group), None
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
        f"The rows may not be in the order played: {name!r} goes backwards or stands still. If it "
        "counts within blocks or people, add those to --by. Otherwise name the columns to sort by "
        f"with --order (order= in Python) or, if the rows are in order, {_AS_THEY_ARE}"
    )


def _by_columns(columns: pd.DataFrame, group: Codes) -> Codes:
    """Sort by the columns that the user named. Words, as for phases, keep their first order."""
    keys: list[Any] = [group]
    for name, column in columns.items():
        values, words = numbers(column.rank() if column.dtype.kind in "mM" else column, None, {})
        if "" in words or (words and name == columns.columns[-1]):
            raise ValueError(f"To order the trials, column {name!r} needs a number on each.")
        keys.append(factorize(column)[0] if words else values)
    rank = np.lexsort(keys[::-1])
    if not np.diff(np.array(keys)[:, rank]).any(axis=0).all():
        raise ValueError(
            f"Some trials of a group share their values of {listing(columns)}, which therefore "
            "can't order them. If the count restarts, name the block before it in --order (order=)."
        )
    return rank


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
    """Ask about a column that numbers the trials out of order, though it may only number items."""
    longest, backwards = rows[group == np.bincount(group).argmax()][:2_000], {}
    for name, column in columns:
        count = pd.to_numeric(column.iloc[longest].astype(str), errors="coerce").astype(float)
        whole = len(count) >= 10 and count.is_unique and (count % 1 == 0).all()
        if whole and np.ptp(count) < 1.5 * np.bincount(group).max():
            backwards[name] = _backwards(numbers(column.iloc[rows], None, {})[0], group)
    # One that is in order vouches for the rows, unless the other's name speaks of trials.
    wrong = [
        n for n, b in backwards.items() if b and (all(backwards.values()) or "trial" in fold(n))
    ]
    return _question(wrong[0]) if wrong else None


def _check_repeats(
    table: pd.DataFrame, name: Hashable, count: Floats, rows: Codes, group: Codes, keys: Labels
) -> str | None:
    """Refuse a count that repeats on consecutive rows, unless blocks or people take turns."""
    shuffled = _backwards(count, group)
    if not shuffled and not ((np.diff(count) == 0) & (np.diff(group) == 0)).any():
        return None
    apart = named(BLOCK, table) + named(PARTICIPANT, table)
    for _, column in table[list(dict.fromkeys(apart))].items():
        group = combine(group, factorize(column.iloc[rows])[0])[0]
    rank = np.lexsort([count * shuffled, group])
    rows, repeats = rows[rank], (np.diff(count[rank]) == 0) & (np.diff(group[rank]) == 0)
    if not repeats.any():
        return _question(name)
    trial = np.append(0, np.cumsum(~repeats))
    columns = {other: factorize(column.iloc[rows])[0] for other, column in table.items()}
    # Suggest a label that marks one row of each trial: the one on which the actions vary most.
    filters = {}
    for other, codes in columns.items():
        for code in np.flatnonzero(np.bincount(codes) == trial[-1] + 1):
            if np.diff(trial[here := codes == code]).all():
                rule = f"{other} == {table[other].iloc[rows[here][0]]}"
                filters[rule] = len(np.unique(keys.codes[rows[here]]))
    rule = max(filters, key=filters.__getitem__, default="COLUMN == VALUE")
    raise ValueError(
        f"Column {name!r} repeats within a group (first at "
        f"{first_of(table.index, rows[1:][repeats])}), so there seem to be several rows to a "
        f'trial. Keep the one with the response, as in --where "{rule}" (where= in Python). If '
        f"they belong to different blocks, add the block to --by. If each row is the next trial, "
        f"{_AS_THEY_ARE}"
    )
