"""Interpret one column of a trial table as labels.

Each function looks at a column's distinct values only, so its cost barely depends on the rows.
"""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcutils.trials.names import fold, listing

#: Whole numbers from 0, such as each row's label or run, or the positions of some rows.
Codes = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

#: How R, MATLAB, JavaScript, pandas, Excel and BIDS write an empty cell.
NOTHING = frozenset(
    {"NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "undefined", r"\N"}
)
#: The label of an action that is one space, which is how jsPsych writes the space bar.
SPACE = "space bar"
#: A number with no thousands separator, such as ``-3``, ``0,5`` or ``1e-3``.
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
#: A whole number with needless decimals, such as ``2.0``. The group is the number without them.
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,]0+")
#: `renumber` keeps a flag for each possible key, unless there are more than this many to a row.
_MOST_KEYS_PER_ROW = 4


def spelling(value: Any) -> str:
    """Return the text by which a label is known: the same for 1, 1.0 and "1", but not "01"."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    text = unicodedata.normalize("NFC", str(value)).strip()
    if whole := _WHOLE.fullmatch(text):
        text = whole[1]
    return "0" if text == "-0" else text  # as a sign times a contrast of zero gives


def as_number(text: str) -> float:
    """Return the number that a label spells, or NaN."""
    text = text.replace("−", "-")  # the typographic minus sign
    return float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else math.nan


@dataclass(frozen=True)
class Labels:
    """A column as integer codes into its distinct labels, which are sorted, numbers first.

    `among` and `spelled` give a mask with an entry for each label. `rows` turns that into a mask
    with an entry for each row.
    """

    name: Hashable
    codes: Codes  # each row's label
    values: pd.Index  # the labels, as they were given
    texts: list[str]  # their spellings

    @classmethod
    def of(cls, column: pd.Series, keys: bool = False) -> "Labels":
        """Encode a column. Among `keys`, one space is a label; elsewhere it is an empty cell."""
        codes, values = factorize(column)
        if keys and " " in values:
            values = pd.Index([_key_name(value) for value in values])

        # Values with one spelling, such as 1 and "1.0", are one label. The first stands for all.
        texts = [spelling(value) for value in values]
        first_code: dict[str, int] = {}
        for code, text in enumerate(texts):
            first_code.setdefault(text, code)

        sorted_texts = sorted(first_code, key=_numbers_first)
        sorted_values = values[[first_code[text] for text in sorted_texts]]
        if sorted_texts != texts:
            rank = {text: i for i, text in enumerate(sorted_texts)}
            new_code = np.array([rank[text] for text in texts], dtype=np.intp)
            codes = new_code[codes]
        return cls(column.name, codes, sorted_values, sorted_texts)

    def among(self, wanted: Iterable[Any]) -> Mask:
        """Say which labels are one of ``wanted``, in any letter case or numeric spelling."""
        words = {spelling(value).casefold() for value in wanted}
        numbers = {as_number(word) for word in words}
        numbers.discard(math.nan)  # Otherwise any word would match any other.
        found = [text.casefold() in words or as_number(text) in numbers for text in self.texts]
        return np.array(found)

    def spelled(self, texts: Iterable[str]) -> Mask:
        """Say which labels are spelled exactly as one of ``texts``."""
        return np.isin(np.array(self.texts, dtype=object), list(texts))

    def rows(self, labels: Mask) -> Mask:
        """Say which rows have one of the chosen labels."""
        return labels[self.codes] if labels.any() else np.zeros(len(self.codes), bool)

    def take(self, rows: Mask | Codes) -> "Labels":
        """Keep some rows, and only the labels that they use."""
        if rows.dtype == bool and rows.all():
            return self
        return self.recoded(self.codes[rows])

    def recoded(self, codes: Codes) -> "Labels":
        """Give the rows other codes into the same labels, and drop the labels left unused."""
        codes, used = renumber(codes, len(self.texts))
        return Labels(self.name, codes, self.values[used], [self.texts[i] for i in used])

    def settled(self, similar: str | None) -> "Labels":
        """Deal with labels that are nearly the same, such as ``f`` and ``F``.

        If `similar` is ``"same"``, they take the commonest of their spellings. If it is
        ``"different"``, they stay apart. If it is None, the user is asked.
        """
        simplified = pd.Series([_simplified(text) for text in self.texts])
        if similar == "different" or simplified.is_unique:
            return self
        if similar is None:
            first_repeat = simplified[simplified.duplicated()].iloc[0]
            twins = np.flatnonzero(simplified == first_repeat)
            raise ValueError(
                f"Column {self.name!r} has labels that are nearly the same: "
                f"{listing(self.texts[i] for i in twins)}. Say whether they mean one thing with "
                "--similar same or --similar different (similar= in Python)."
            )
        n_rows = pd.Series(np.bincount(self.codes))
        commonest_twin = n_rows.groupby(simplified).transform("idxmax").to_numpy()
        return self.recoded(commonest_twin[self.codes])


def _key_name(value: Any) -> Any:
    """Name the space bar, and leave any other key as it is."""
    return SPACE if isinstance(value, str) and value == " " else value


def _numbers_first(text: str) -> tuple[bool, float, str]:
    """Give a key that sorts numbers by their size, and then words by the alphabet."""
    number = as_number(text)
    is_word = math.isnan(number)
    return is_word, 0 if is_word else number, text


def _simplified(text: str) -> str:
    """Drop a label's case, spacing, width and final full stop, and a decimal's rounding noise."""
    text = fold(unicodedata.normalize("NFKC", text))
    is_integer = text.lstrip("-").isdigit()  # It has no rounding noise, and "01" is not "1".
    if not is_integer:
        number = as_number(text)
        if math.isfinite(number):
            return f"{number:z.14g}"  # With 14 digits, 0.1 + 0.2 is 0.3.
    return text[:1] + text[1:].rstrip(".")  # A full stop on its own stays.


def renumber(keys: Codes, size: int) -> tuple[Codes, Codes]:
    """Return codes without gaps for keys in ``range(size)``, and the sorted keys that occur.

    The keys 7, 2, 7 get the codes 1, 0, 1, and those that occur are 2 and 7.
    """
    if size > _MOST_KEYS_PER_ROW * len(keys):
        return pd.factorize(keys, sort=True)
    occurs = np.zeros(size, bool)
    occurs[keys] = True
    used = np.flatnonzero(occurs)
    if len(used) == size:
        return keys, used
    code_of_key = occurs.cumsum() - 1
    return code_of_key[keys], used


class Pairs(NamedTuple):
    """The pairs that occur in two columns of codes, sorted by the first and then by the second."""

    codes: Codes  # (rows,): each row's pair
    first: Codes  # (pairs,): each pair's code in the first column
    second: Codes  # (pairs,): its code in the second


def combine(first: Codes, second: Codes) -> Pairs:
    """Number the pairs that occur in two columns of codes, such as each trial's run and state."""
    n_first = int(first.max()) + 1
    n_second = int(second.max()) + 1
    codes, keys = renumber(first * n_second + second, n_first * n_second)
    return Pairs(codes, first=keys // n_second, second=keys % n_second)


def subdivide(unit: Codes, units: pd.DataFrame, labels: Labels) -> tuple[Codes, pd.DataFrame]:
    """Split units, such as runs, by one more column, and return the new `unit` and `units`.

    `unit` is each row's unit, and `units` has a row of labels for each unit.
    """
    pairs = combine(unit, labels.codes)
    units = units.iloc[pairs.first].reset_index(drop=True)
    units[labels.name] = labels.values[pairs.second]
    return pairs.codes, units


def positions(codes: Codes, size: int) -> list[Codes]:
    """Return, for each code in ``range(size)``, the rows that have it, in order."""
    ends = np.bincount(codes, minlength=size).cumsum()
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


class Factorized(NamedTuple):
    """A column as codes into its distinct values. Unlike `Labels`, these are in no set order."""

    codes: Codes
    values: pd.Index


def factorize(column: pd.Series) -> Factorized:
    """Return a code for each row, and the distinct values, an empty one included."""
    holds_integers = isinstance(column.dtype, np.dtype) and column.dtype.kind == "i"
    if holds_integers and len(column):
        integers = column.to_numpy(np.intp)
        low = int(integers.min())
        span = int(integers.max()) - low + 1
        if span <= len(integers):  # Then counting is several times faster than hashing.
            from_zero = integers - low if low else integers
            codes, used = renumber(from_zero, span)
            return Factorized(codes, pd.Index(used + low))
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # Lists, as PsychoPy gives for keys, can't be hashed.
        codes, values = pd.factorize(column.map(spelling))
    return Factorized(codes, values)
