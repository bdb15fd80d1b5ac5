"""Row filters such as ``phase == learning``. They are parsed, never run as code."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcutils.trials.checked import Reading
from pcutils.trials.labels import Labels, Mask, as_number
from pcutils.trials.names import find_column, listing
from pcutils.trials.numbers import numbers
from pcutils.trials.unknowns import require_known_numbers

#: One comparison. Its three groups are the column, the sign and the value.
_RULE = re.compile(r"\s*([^=!<>]+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*")
#: An "and" joins two rules only if another comparison follows it. Otherwise it is part of a value.
_AND = re.compile(r"\s+(?:and|&)\s+(?=[^=!<>]+[=!<>])")
_INEQUALITIES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Rule(NamedTuple):
    """One comparison of a column with a value."""

    column: str
    sign: str
    value: str  # With == or !=, it may list several labels, as in "test|transfer".

    def __str__(self) -> str:
        return f"{self.column} {self.sign} {self.value or repr('')}"

    def holds(self, table: pd.DataFrame, decimal: str | None) -> Mask:
        """Say which rows pass."""
        column = table[find_column(table.columns, self.column)]
        if self.sign in _INEQUALITIES:
            limit = as_number(self.value)
            if np.isnan(limit):
                raise ValueError(f"In the filter '{self}', {self.value!r} is not a number.")
            values = numbers(column, decimal, meanings={}).values
            return _INEQUALITIES[self.sign](values, limit)
        labels = Labels.of(column)
        listed = self._listed(labels)
        return labels.rows(~listed if self.sign == "!=" else listed)

    def _listed(self, labels: Labels) -> Mask:
        """Say which labels the rule lists. An exact spelling wins over another letter case."""
        listed = np.zeros(len(labels.texts), bool)
        for value in map(_unquote, self.value.split("|")):
            found = labels.spelled([value])
            if not found.any():
                found = labels.among([value])
            if value and not found.any():  # A rule may name empty cells although there are none.
                raise ValueError(
                    f"The filter '{self}' names a value, {value!r}, that is not in the column. "
                    f"It holds {listing(labels.texts)}."
                )
            listed |= found
        return listed

    def check_kept(self, table: pd.DataFrame, kept: Mask, reading: Reading) -> None:
        """Ask if a code for "unknown" passed as a small number, as -999 passes ``age < 30``."""
        if self.sign in ("<", "<="):
            column = table[find_column(table.columns, self.column)][kept]
            values = numbers(column, reading.decimal, meanings={}).values
            require_known_numbers(column, values, reading)


def parse(where: str | Sequence[str]) -> list[Rule]:
    """Split filters into comparisons, all of which must hold."""
    texts = [where] if isinstance(where, str) else where
    rules = []
    for text in texts or ():
        for comparison in _AND.split(text):
            match = _RULE.fullmatch(comparison)
            if not match:
                raise ValueError(
                    f"Cannot read the filter {text!r}. Write it as COLUMN == VALUE, or with "
                    "!=, <, <=, > or >=."
                )
            column, sign, value = match.groups()
            if "|" not in value:  # In a list, each label has its own quotation marks.
                value = _unquote(value)
            rules.append(Rule(_unquote(column), sign, value))
    return rules


def _unquote(text: str) -> str:
    """Drop the spaces around a text, and then a matching pair of quotation marks."""
    return re.sub(r"""^(['"`])(.*)\1$""", r"\2", text.strip())
