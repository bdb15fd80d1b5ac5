"""Interpret one column of a trial table as numbers."""

import math
import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcutils.trials.labels import NOTHING, Floats, Mask, as_number, factorize, spelling
from pcutils.trials.names import STACKED, listing

#: What true and false are worth, as `meanings` for `numbers`.
TRUTH = {"true": 1.0, "false": 0.0}


def _number_pattern(mark: str, separators: str) -> re.Pattern[str]:
    """Match a number with this decimal mark, and any of these separators between its thousands."""
    ungrouped = r"\d+"  # 1250
    grouped = rf"[1-9]\d{{0,2}}([{separators}]\d{{3}})+"  # 1,250
    absent = rf"(?=[{mark}]\d)"  # before the mark in .5
    fraction = rf"[{mark}]\d*"
    exponent = r"[eE][+-]?\d+"
    return re.compile(rf"[+-]?({ungrouped}|{grouped}|{absent})({fraction})?({exponent})?")


#: What a number looks like, for each decimal mark.
_NUMBER = {
    ".": _number_pattern(".", separators=", '"),
    ",": _number_pattern(",", separators=". '"),
}


class Numbers(NamedTuple):
    """A column that was read as numbers."""

    values: Floats
    unknown: list[str]  # the spellings that have no meaning, whose values are NaN


def numbers(column: pd.Series, decimal: str | None, meanings: Mapping[Any, float]) -> Numbers:
    """Convert a column to numbers, and list the spellings that have no meaning.

    `decimal` is the decimal mark, or None to tell it from the cells. `meanings` gives the number
    for a word, in any letter case. An empty cell is ``""``, both there and in the list.
    """
    if column.index.names == STACKED:
        return _file_by_file(column, decimal, meanings)
    meanings = {spelling(word).casefold(): float(number) for word, number in meanings.items()}
    redefined = any(_redefines(word, number) for word, number in meanings.items())

    if column.dtype.kind in "biuf" and not redefined:  # It holds numbers already.
        values = column.to_numpy(float, na_value=np.nan)
        if np.isfinite(values).all():
            return Numbers(values, unknown=[])

    # Each distinct cell is converted once: the plain ones together, and the others one by one.
    codes, distinct = factorize(column)
    cells = distinct.to_numpy(object)
    plain = np.zeros(len(cells), bool) if redefined else _is_plain(cells, decimal)
    values = np.empty(len(cells))
    values[plain] = cells[plain].astype(float)
    others = _one_by_one(column.name, cells[~plain], decimal, meanings)
    values[~plain] = others.values
    return Numbers(values[codes], others.unknown)


def _file_by_file(column: pd.Series, decimal: str | None, meanings: Mapping[Any, float]) -> Numbers:
    """Convert a column of stacked files, each of which has its own decimal mark."""
    values = np.empty(len(column))
    unknown = []
    for rows in column.groupby(level="file").indices.values():
        in_file = numbers(column.iloc[rows].droplevel("file"), decimal, meanings)
        values[rows] = in_file.values
        unknown += in_file.unknown
    return Numbers(values, list(dict.fromkeys(unknown)))


def _redefines(word: str, number: float) -> bool:
    """Say whether a meaning overrides a cell's own value, as ``{-99: nan}`` does."""
    if word in TRUTH:
        return TRUTH[word] != number
    return not math.isnan(as_number(word))


def _is_plain(cells: NDArray, decimal: str | None) -> Mask:
    """Mark the cells that ``float`` reads correctly.

    With a decimal comma, a point separates thousands. So where there may be one, no cell is plain.
    """
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    plain = np.isfinite(values)
    if decimal == "," or any("," in str(cell) for cell in cells[~plain]):
        plain[:] = False
    return plain


def _one_by_one(
    name: Hashable, cells: NDArray, decimal: str | None, meanings: Mapping[str, float]
) -> Numbers:
    """Convert some distinct cells of the column `name`. Each is tried as a word, then a number."""
    # NA and the like are empty cells, unless the user gave them a meaning.
    nothing = {text for text in NOTHING if text.casefold() not in meanings}
    spellings = [spelling(cell) for cell in cells]
    words = ["" if spelled in nothing else spelled.casefold() for spelled in spellings]

    texts = [_number_text(cell) for cell in cells]
    numerals = [text for text, word in zip(texts, words, strict=True) if word not in meanings]
    mark = decimal or _decimal_mark(name, numerals)

    values = np.full(len(cells), np.nan)
    unknown = []
    for i, cell in enumerate(cells):
        if words[i] in meanings:
            values[i] = meanings[words[i]]
        elif isinstance(cell, float) and math.isfinite(cell):
            values[i] = cell
        elif _NUMBER[mark].fullmatch(texts[i]):
            without_separators = re.sub(rf"[^\deE+{mark}-]", "", texts[i])
            values[i] = float(without_separators.replace(",", "."))
        else:
            unknown.append(spellings[i] if words[i] else "")
    return Numbers(values, list(dict.fromkeys(unknown)))


def _number_text(cell: Any) -> str:
    """Write a cell with ordinary spaces and minus signs, and without brackets around it."""
    text = str(cell).strip("[] ")  # PsychoPy writes a lone response time as [0.52].
    return re.sub(r"\s", " ", text).replace("−", "-")


def _decimal_mark(name: Hashable, texts: list[str]) -> str:
    """Return the decimal mark that fits every number in a column, or ask."""
    if not any("," in text for text in texts):
        return "."
    fit_point = {text for text in texts if _NUMBER["."].fullmatch(text)}
    fit_comma = {text for text in texts if _NUMBER[","].fullmatch(text)}
    only_point = fit_point - fit_comma
    only_comma = fit_comma - fit_point
    if only_point and only_comma:
        raise ValueError(
            f"Column {name!r} mixes decimal points and commas: "
            f"{listing([min(only_point), min(only_comma)])}. Use one of them."
        )
    if only_point:
        return "."
    if only_comma:
        return ","

    # Either mark fits every number. That matters only if one of them has a comma, as 1,250 does.
    ambiguous = [text for text in fit_point if "," in text]
    if ambiguous:
        raise ValueError(
            f"In column {name!r}, the comma in {min(ambiguous)!r} could mark "
            "decimals or thousands. Give the decimal mark with --decimal , or --decimal . "
            "(decimal= in Python)."
        )
    return "."
