"""Interpret one column of a trial table as numbers."""

import math
import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcutils.trials.labels import NOTHING, as_number, factorize, spelling
from pcutils.trials.names import STACKED, listing

TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = {
    mark: re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?"
                     r"([eE][+-]?\d+)?")
    for mark, group in {".": ", '", ",": ". '"}.items()
}  # fmt: skip


def numbers(
    column: pd.Series, decimal: str | None, meanings: Mapping[Any, float]
) -> tuple[NDArray[np.float64], list[str]]:
    """Convert a column to numbers, and list the spellings that have no meaning (left as NaN).

    ``meanings`` gives the number for a word, in any letter case. An empty cell is ``""``.
    """
    if column.index.names == STACKED:  # Each file has its own decimal mark.
        parsed, unknown = np.empty(len(column)), list[str]()
        for rows in column.groupby(level="file").indices.values():
            parsed[rows], words = numbers(column.iloc[rows].droplevel("file"), decimal, meanings)
            unknown += words
        return parsed, list(dict.fromkeys(unknown))
    meanings = {spelling(word).casefold(): float(number) for word, number in meanings.items()}
    # Plain numbers are converted all at once, unless the user gave some another meaning.
    quick = all(
        TRUTH[w] == x if w in TRUTH else math.isnan(as_number(w)) for w, x in meanings.items()
    )
    if quick and column.dtype.kind in "biuf":
        values = column.to_numpy(float, na_value=np.nan)
        if np.isfinite(values).all():
            return values, []
    codes, distinct = factorize(column)
    cells = distinct.to_numpy(object)
    plain = np.isfinite(pd.to_numeric(cells, errors="coerce").astype(float)) & quick
    if decimal == "," or any("," in str(cell) for cell in cells[~plain]):
        plain[:] = False
    parsed = np.empty(len(cells))
    parsed[plain] = cells[plain].astype(float)
    parsed[~plain], unknown = _one_by_one(column.name, cells[~plain], decimal, meanings)
    return parsed[codes], unknown


def _one_by_one(
    name: Hashable, distinct: NDArray, decimal: str | None, meanings: Mapping[str, float]
) -> tuple[NDArray[np.float64], list[str]]:
    nothing = {text for text in NOTHING if text.casefold() not in meanings}
    words = ["" if (text := spelling(v)) in nothing else text.casefold() for v in distinct]
    # PsychoPy writes a lone response time as [0.52].
    texts = [re.sub(r"\s", " ", str(v).strip("[] ")).replace("−", "-") for v in distinct]
    mark = decimal or _decimal_mark(
        name, [text for text, word in zip(texts, words, strict=True) if word not in meanings]
    )
    parsed, unknown = np.full(len(texts), np.nan), []
    for i, (text, word) in enumerate(zip(texts, words, strict=True)):
        if word in meanings:
            parsed[i] = meanings[word]
        elif isinstance(distinct[i], float) and math.isfinite(distinct[i]):
            parsed[i] = distinct[i]
        elif _NUMBER[mark].fullmatch(text):
            parsed[i] = float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(",", "."))
        else:
            unknown.append(spelling(distinct[i]) if word else "")
    return parsed, list(dict.fromkeys(unknown))


def _decimal_mark(name: Hashable, texts: list[str]) -> str:
    """Return the decimal mark that fits every number in a column."""
    if not any("," in text for text in texts):
        return "."
    point, comma = ({t for t in texts if _NUMBER[mark].fullmatch(t)} for mark in ".,")
    if point == comma and not any("," in text for text in point) or point > comma:
        return "."
    if comma > point:
        return ","
    if point == comma:
        raise ValueError(
            f"In column {name!r}, the comma in {min(t for t in point if ',' in t)!r} could mark "
            "decimals or thousands. Give the decimal mark with --decimal , or --decimal . "
            "(decimal= in Python)."
        )
    raise ValueError(
        f"Column {name!r} mixes decimal points and commas: "
        f"{listing([min(point - comma), min(comma - point)])}. Use one of them."
    )
