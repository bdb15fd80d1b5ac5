"""Find columns by their names, and name rows and values in messages."""

import ast
import itertools
import re
import shlex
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
#: What a person usually has just one of.
GROUP = re.compile(
    r"(?i)^((participant|subject|subj|age|patient|clinical|study|exp)[\W_]*)?"
    r"(group|grp|site|cohort|lab|centre|center|study|experiment|population|diagnosis|dx)"
    r"([\W_]*(id|no|nr|num|code|name))?$"
)
_PERSON = (
    "participant|partic|ppt|ppn|pp|subject|subj|sub|sbj|person|worker|prolific|observer|"
    "animal|monkey|mouse|rat|id|pid|sid"
)
_FILLER = "id|pid|uid|no|nr|n|num|number|idx|index|code|name|label|private|public|who|anon|s"
#: A name that says nothing but "participant", as ``subj_id`` does and ``subj_value`` does not.
PARTICIPANT = re.compile(rf"(?i)^(({_FILLER})[\W_]*)*({_PERSON})([\W_]*({_FILLER}))*\W*$")
#: Any name that might be a participant's.
PARTICIPANT_LIKE = re.compile(f"{PARTICIPANT.pattern}|partic|subj|worker|prolific|animal")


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


def numbered_columns(table: pd.DataFrame, stem: str) -> list[Hashable]:
    """Name the columns ``q1``, ``q2``... for the stem ``q``, up to the first that is missing."""
    names = (f"{stem}{number}" for number in itertools.count(1))
    return list(itertools.takewhile(lambda name: name in table, names))


def looked_up(factor: ast.AST) -> list[Any]:
    """Give the names that a parsed factor of a formula looks up, bare or as ``Q("my name")``."""
    nodes = list(ast.walk(factor))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    names: list[Any] = [n.id for n in nodes if isinstance(n, ast.Name) and n not in functions]
    for call in calls:
        if ast.unparse(call.func) == "Q":
            names += [text.value for text in call.args if isinstance(text, ast.Constant)]
    return list(dict.fromkeys(names))


def named(pattern: re.Pattern[str], names: Iterable[Hashable]) -> list[Hashable]:
    """Return the names that look like `pattern`."""
    return [name for name in names if pattern.search(str(name))]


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


def in_words(items: list[str]) -> str:
    """Join some phrases, as in ``a, b and c``."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def option(keyword: str, values: Iterable[Any]) -> str:
    """Write an option for a message, as the command takes it and as Python does."""
    values = list(values)
    words = " ".join(shlex.quote(str(value)) for value in values)
    return f"--{keyword.replace('_', '-')} {words} ({keyword}={values!r} in Python)"


def fold(name: Hashable) -> str:
    """Drop a name's letter case and extra spaces."""
    return " ".join(str(name).split()).casefold()
