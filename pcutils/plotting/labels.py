"""Order and name a user's conditions for a figure."""

import re
import textwrap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcutils.plotting.style import COLOURS, shades
from pcutils.trials.labels import Labels, Mask, as_number

#: The colours of a few groups. If there are more groups than these, they get `shades`.
_DISTINCT_COLOURS = [COLOURS[name] for name in ("first", "second", "third", "people")]
#: A label is wrapped at this many letters.
_LINE_LENGTH = 30
#: Padded with zeros to this many digits, the numbers within labels sort by their values.
_DIGITS = 12


class Group(NamedTuple):
    """The rows of a table that are drawn alike, since they share some factors' levels."""

    name: str
    rows: Mask
    colour: str


def groups(labels: pd.DataFrame, factors: list[Any]) -> list[Group]:
    """Give a group for each combination of levels that occurs in the columns `factors`.

    With no factors there is one group, which has every row and no name.
    """
    columns = [levels(labels[name]) for name in factors]
    codes_by_row = zip(*(column.codes for column in columns), strict=True)
    combinations = sorted(set(codes_by_row)) or [()]
    few = len(combinations) <= len(_DISTINCT_COLOURS)
    colours = _DISTINCT_COLOURS if few else shades(len(combinations))

    found = []
    for combination, colour in zip(combinations, colours, strict=False):
        names = []
        rows = np.ones(len(labels), bool)
        for column, code in zip(columns, combination, strict=True):
            names.append(_level_name(column, code))
            rows &= column.codes == code
        found.append(Group(", ".join(names), rows, colour))
    return found


def levels(column: pd.Series) -> Labels:
    """Order a factor's levels with the numbers in them by value: 500 ms, then 1000 ms."""
    labels = Labels.of(column)
    if all(np.isfinite(as_number(text)) for text in labels.texts):
        return labels  # Plain numbers are in order already.
    order = np.argsort([_pad_numbers(text) for text in labels.texts])
    new_code = np.argsort(order)
    texts = [labels.texts[i] for i in order]
    return Labels(labels.name, new_code[labels.codes], labels.values[order], texts)


def _pad_numbers(text: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(_DIGITS), text)


def title(name: Any) -> str:
    """Write a column's name as a label."""
    words = str(name).replace("_", " ").strip()
    capitalised = words[:1].upper() + words[1:]
    return textwrap.fill(capitalised, _LINE_LENGTH, max_lines=2)


def _level_name(factor: Labels, code: int) -> str:
    """Name a level. A word explains itself, but a number or a code needs its factor."""
    text = textwrap.fill(factor.texts[code], _LINE_LENGTH, max_lines=3)
    all_words = all(len(level) > 3 and level[:3].isalpha() for level in factor.texts)
    return text if all_words else f"{title(factor.name)} {text}"
