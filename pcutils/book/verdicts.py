"""Run an analysis under every defensible choice, and judge a claim from all the results."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

#: What a claim says of each effect: its sign, or a range ``(low, high)`` that it lies in.
Expectations = Mapping[str, int | tuple[float, float]]

#: The verdicts on a claim, and the words shown for each.
STATUSES = {
    "holds": "This holds.",
    "depends on the analysis": "This depends on the analysis.",
    "inconclusive": "This is inconclusive.",
    "contradicted": "This is contradicted.",
}
#: The columns of `multiverse` that are not choices.
RESULT = ("analysis", "effect", "estimate", "low", "high")
#: The range that each sign stands for.
_RANGES = {1: (0, math.inf), -1: (-math.inf, 0)}


def multiverse(analyse: Callable[..., Mapping[str, Any]], **choices: Sequence[Any]) -> pd.DataFrame:
    """Run an analysis under every combination of choices.

    Parameters
    ----------
    analyse
        Takes one value of each choice, by keyword, and returns effects by name. An effect has the
        attributes ``estimate``, ``low`` and ``high`` (its 95% interval), or is those three
        numbers, or is one number that has no sampling error.
    **choices
        The values of each choice, with that of the primary analysis first.

    Returns
    -------
    DataFrame
        A row per ``analysis`` (0 is the primary one) and ``effect``, with ``estimate``, ``low``,
        ``high`` and the choices.
    """
    rows = []
    for number, values in enumerate(itertools.product(*choices.values())):
        chosen = dict(zip(choices, values, strict=True))
        for name, effect in analyse(**chosen).items():
            result = (number, name, *_estimate_and_interval(effect))
            rows.append(dict(zip(RESULT, result, strict=True)) | chosen)
    return pd.DataFrame(rows)


def _estimate_and_interval(effect: Any) -> Sequence[Any]:
    """Give the estimate, low and high of an effect, in any form that `multiverse` takes."""
    if hasattr(effect, "estimate"):
        return effect.estimate, effect.low, effect.high
    if isinstance(effect, Sequence):
        return effect
    return effect, effect, effect


def claimed_range(expected: int | tuple[float, float]) -> tuple[float, float]:
    """Give the range in which a claim puts an effect, whether it names a sign or a range."""
    return _RANGES[expected] if isinstance(expected, int) else expected


def support(rows: pd.DataFrame, expect: Expectations) -> pd.Series:
    """Say whether each analysis supports a claim (1), opposes it (-1) or leaves it open (0).

    It supports the claim if every effect's interval lies where `expect` says, and opposes it if
    any lies wholly elsewhere. `rows` is from `multiverse`.
    """
    sides = []
    for name, expected in expect.items():
        own = rows[rows["effect"] == name].set_index("analysis")
        if not own.index.equals(pd.Index(rows["analysis"].unique())):
            raise ValueError(f"Every analysis must give the effect {name!r} once.")
        lower, upper = claimed_range(expected)
        inside = (own["low"] > lower) & (own["high"] < upper)
        outside = (own["high"] <= lower) | (own["low"] >= upper)
        sides.append(inside.astype(int) - outside.astype(int))
    return pd.concat(sides, axis=1).min(axis=1)  # A claim is as strong as its weakest effect.


def judge(rows: pd.DataFrame, expect: Expectations) -> str:
    """Give the verdict on a claim. The arguments are those of `support`.

    It holds if every analysis supports it, and depends on the analysis if only some do. If none
    does, it is contradicted when the primary analysis opposes it, and otherwise inconclusive.
    """
    sides = support(rows, expect)
    if (sides > 0).any():
        return "holds" if (sides > 0).all() else "depends on the analysis"
    return "contradicted" if sides.iloc[0] < 0 else "inconclusive"
