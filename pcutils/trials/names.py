"""Find a column by its name."""

import itertools
import re
from collections.abc import Hashable, Iterable
from typing import Any

_PARTICIPANT = re.compile(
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


def find_participant(names: Iterable[Hashable]) -> Hashable:
    """Return the first name that labs give to a column of participants, or None."""
    return next((name for name in names if _PARTICIPANT.search(str(name))), None)


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few values for a message."""
    shown = [repr(str(value)[:80]) for value in itertools.islice(values, most + 1)]
    return ", ".join(shown[:most]) + (" and more" if len(shown) > most else "")


def fold(name: Hashable) -> str:
    """Drop a name's letter case and extra spaces."""
    return " ".join(str(name).split()).casefold()
