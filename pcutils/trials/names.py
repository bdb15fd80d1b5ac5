"""Find columns by their names, and name rows and values in messages."""

import itertools
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

#: With several files, this added column names each trial's file.
SOURCE = "source_file"
#: The levels of their index.
STACKED = ["file", "line"]

# What labs call these columns.
BLOCK = re.compile(
    r"(?i)block|sess|^(blk|ses|run|day|round|game|episode)(?![a-z])|^(run|day|round)n"
)
CONDITION = re.compile(r"(?i)(?<!se)cond|group|treat")
OUTCOME = re.compile(r"(?i)\b(reward|outcome|feedback|corr|correct|acc|accuracy)$")
PARTICIPANT = re.compile(
    r"(?i)partic|subj|worker|prolific|animal|^p?id$|"
    r"^(sub|pp[nt]?|mouse|rat|person)[ _.]?(id|no|nr|num|code)?$"
)


def find_column(names: Iterable[Hashable], wanted: Hashable) -> Hashable:
    """Return the one name that is ``wanted``: exactly, or failing that in another letter case."""
    names = list(names)
    matches = [name for name in names if name == wanted]
    matches = matches or [name for name in names if fold(name) == fold(wanted)]
    if len(matches) > 1:
        raise ValueError(
            f"{len(matches)} columns could be {wanted!r}: {listing(matches)}. "
            "Spell the name exactly, or rename one of them."
        )
    if not matches:
        raise ValueError(f"No column {wanted!r}. The columns are {listing(names, 300)}.")
    return matches[0]


def find_columns(table: pd.DataFrame, wanted: Any, role: str = "") -> list[Hashable]:
    """Find any number of columns. `role` is a keyword that may be None, for the message."""
    try:
        return list(dict.fromkeys(find_column(table, name) for name in several(wanted)))
    except ValueError as error:
        hint = f" If there is only one {role}, pass {role}=None." * bool(role)
        raise ValueError(f"{error}{hint}") from None


def named(pattern: re.Pattern[str], names: Iterable[Hashable]) -> list[Hashable]:
    """Return the names that look like `pattern`."""
    return [name for name in names if pattern.search(str(name))]


def guess_participant(names: list[Hashable]) -> list[Hashable]:
    """Return, as a list of one or none, the grouping column that most likely tells people apart."""
    others = [name for name in names if name not in named(BLOCK, names) + named(CONDITION, names)]
    return (named(PARTICIPANT, others) or others)[:1]


def several(values: Any) -> list[Any]:
    """Return none, one or many values as a list."""
    if values is None:
        return []
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def first_of(index: pd.Index, rows: np.ndarray) -> str:
    """Say where the first of some rows is, given as a mask or as positions."""
    label = index[rows][0]
    if index.names == STACKED:
        return f"line {label[1]} of {label[0]}"
    return f"{'line' if index.name == 'line' else 'row'} {label}"


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few values for a message."""
    shown = [repr(str(value)[:80]) for value in itertools.islice(values, most + 1)]
    return ", ".join(shown[:most]) + (" and more" if len(shown) > most else "")


def fold(name: Hashable) -> str:
    """Drop a name's letter case and extra spaces."""
    return " ".join(str(name).split()).casefold()
