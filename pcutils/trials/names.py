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
#: A message quotes so many characters of a value, since one cell can hold a whole web page.
_LONGEST_QUOTE = 80

# What labs call these columns. Use them with `named` or `is_named`.
#: A block or a session, as in ``block_nr``, ``Run`` or ``dayNum``, but not ``running``.
BLOCK = re.compile(
    r"(?i)block|sess|^(blk|ses|run|day|round|game|episode)(?![a-z])|^(run|day|round)n"
)
#: A condition, as in ``cond`` or ``treatment``, but not ``seconds``.
CONDITION = re.compile(r"(?i)(?<!se)cond|group|treat")
#: How a trial turned out, as in ``reward`` or ``resp.corr``.
OUTCOME = re.compile(r"(?i)\b(reward|outcome|feedback|corr|correct|acc|accuracy)$")
#: What a person usually has just one of, as in ``site``, ``age_group`` or ``lab_id``.
GROUP = re.compile(
    r"(?i)^((participant|subject|subj|age|patient|clinical|study|exp)[\W_]*)?"
    r"(group|grp|site|cohort|lab|centre|center|study|experiment|population|diagnosis|dx)"
    r"([\W_]*(id|no|nr|num|code|name))?$"
)
_PERSON = (
    "participant|partic|ppt|ppn|pp|subject|subj|sub|sbj|person|worker|prolific|observer|"
    "animal|monkey|mouse|rat|id|pid|sid"
)
#: Words that may come before or after one for a person, and add nothing to it.
_FILLER = "id|pid|uid|no|nr|n|num|number|idx|index|code|name|label|private|public|who|anon|s"
#: A name that says nothing but "participant", as ``subj_id`` does and ``subj_value`` does not.
PARTICIPANT = re.compile(rf"(?i)^(({_FILLER})[\W_]*)*({_PERSON})([\W_]*({_FILLER}))*\W*$")
#: Any name that might be a participant's.
PARTICIPANT_LIKE = re.compile(f"{PARTICIPANT.pattern}|partic|subj|worker|prolific|animal")


def find_column(names: Iterable[Hashable], wanted: Hashable) -> Hashable:
    """Return the one name that is ``wanted``: exactly, or failing that in another letter case."""
    names = list(names)
    matches = [name for name in names if name == wanted]
    if not matches:
        matches = [name for name in names if fold(name) == fold(wanted)]
    if len(matches) > 1:
        raise ValueError(
            f"{len(matches)} columns could be {wanted!r}: {listing(matches)}. "
            "Spell the name exactly, or rename one of them."
        )
    if not matches:
        raise ValueError(f"No column {wanted!r}. The columns are {listing(names, most=300)}.")
    return matches[0]


def find_columns(table: pd.DataFrame, wanted: Any, role: str = "") -> list[Hashable]:
    """Find none, one or many columns, and name each once.

    With a `role`, such as ``"state"``, an error adds that this keyword may be None.
    """
    try:
        found = [find_column(table, name) for name in several(wanted)]
    except ValueError as error:
        hint = f" If there is only one {role}, pass {role}=None." if role else ""
        raise ValueError(f"{error}{hint}") from None
    return list(dict.fromkeys(found))


def numbered_columns(table: pd.DataFrame, stem: str) -> list[Hashable]:
    """Name the columns ``q1``, ``q2``... for the stem ``q``, up to the first that is missing."""
    names = (f"{stem}{number}" for number in itertools.count(1))
    return list(itertools.takewhile(lambda name: name in table, names))


def looked_up(factor: ast.AST) -> list[Any]:
    """Give the names that a parsed factor of a formula looks up, bare or as ``Q("my name")``."""
    nodes = list(ast.walk(factor))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    bare_names = [node for node in nodes if isinstance(node, ast.Name)]
    names: list[Any] = [node.id for node in bare_names if node not in functions]
    for call in calls:
        if ast.unparse(call.func) == "Q":
            names += [text.value for text in call.args if isinstance(text, ast.Constant)]
    return list(dict.fromkeys(names))


def is_named(pattern: re.Pattern[str], name: Hashable) -> bool:
    """Say whether a name looks like `pattern`."""
    return bool(pattern.search(str(name)))


def named(pattern: re.Pattern[str], names: Iterable[Hashable]) -> list[Hashable]:
    """Return the names that look like `pattern`."""
    return [name for name in names if is_named(pattern, name)]


def several(values: Any) -> list[Any]:
    """Return none, one or many values as a list."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    return list(values)


def first_of(index: pd.Index, rows: np.ndarray) -> str:
    """Say where the first of some rows is, given as a mask or as positions."""
    label = index[rows][0]
    if index.names == STACKED:
        file, line = label
        return f"line {line} of {file}"
    noun = "line" if index.name == "line" else "row"
    return f"{noun} {label}"


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few values for a message."""
    first_few = list(itertools.islice(values, most + 1))  # One extra shows that there are more.
    texts = [str(value)[:_LONGEST_QUOTE] for value in first_few[:most]]
    quoted = ", ".join(map(repr, texts))
    return f"{quoted} and more" if len(first_few) > most else quoted


def in_words(items: list[str]) -> str:
    """Join some phrases, as in ``a, b and c``."""
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"


def option(keyword: str, values: Iterable[Any]) -> str:
    """Write an option for a message, as the command takes it and as Python does."""
    values = list(values)
    words = " ".join(shlex.quote(str(value)) for value in values)
    flag = keyword.replace("_", "-")
    return f"--{flag} {words} ({keyword}={values!r} in Python)"


def fold(name: Hashable) -> str:
    """Drop a name's letter case and extra spaces."""
    return " ".join(str(name).split()).casefold()
