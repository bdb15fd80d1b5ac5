"""Order and name a user's conditions for a figure."""

import re
import textwrap
from typing import Any

import numpy as np
import pandas as pd

from pcutils.plotting.style import COLOURS, shades
from pcutils.trials.labels import Labels, as_number


def series(labels: pd.DataFrame, factors: list[Any]) -> list[tuple[str, np.ndarray, str]]:
    """Give the name, the rows and a colour for each combination of some factors' levels."""
    coded = [levels(labels[name]) for name in factors]
    cells = sorted(set(zip(*(factor.codes for factor in coded), strict=True))) or [()]
    few = [COLOURS[name] for name in ("first", "second", "third", "people")]
    found = []
    for cell, colour in zip(cells, few if len(cells) < 5 else shades(len(cells)), strict=False):
        pairs = list(zip(coded, cell, strict=True))
        name = ", ".join(_level(factor, i) for factor, i in pairs)
        rows = np.all([np.ones(len(labels), bool), *(f.codes == i for f, i in pairs)], axis=0)
        found.append((name, rows, colour))
    return found


def levels(column: pd.Series) -> Labels:
    """Order a factor's levels with the numbers in them by value: 500 ms, then 1000 ms."""
    labels = Labels.of(column)
    if all(np.isfinite(as_number(text)) for text in labels.texts):
        return labels
    order = np.argsort([re.sub(r"\d+", lambda n: n[0].zfill(12), text) for text in labels.texts])
    texts = [labels.texts[i] for i in order]
    return Labels(labels.name, np.argsort(order)[labels.codes], labels.values[order], texts)


def title(name: Any) -> str:
    """Write a column's name as a label."""
    words = str(name).replace("_", " ").strip()
    return textwrap.fill(words[:1].upper() + words[1:], 30, max_lines=2)


def _level(factor: Labels, i: int) -> str:
    """Name a level. A word explains itself, but a number or a code needs its factor."""
    text = textwrap.fill(factor.texts[i], 30, max_lines=3)
    words = all(each[:3].isalpha() and len(each) > 3 for each in factor.texts)
    return text if words else f"{title(factor.name)} {text}"
