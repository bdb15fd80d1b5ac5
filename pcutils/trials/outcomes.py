"""Read what each trial paid, and how long it took."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.actions import MISS_MARKERS
from pcutils.trials.checked import Reading
from pcutils.trials.labels import Codes, Floats, Mask
from pcutils.trials.names import first_of, listing, option
from pcutils.trials.numbers import TRUTH, numbers
from pcutils.trials.unknowns import unknown_numbers

#: What software writes for "no response time", with either sign.
NINES = (99, 999, 9999, 99999)
#: Other familiar codes, which are always negative.
NEGATIVE_CODES = (-1, -9)
#: A key that is held down can repeat at this many ms, so this time may be both common and real.
KEY_REPEAT = 99
#: More different negative values than this are logarithms, z scores or signed times, not codes.
MOST_NEGATIVE_CODES = 3
#: With fewer different times than this, there is no telling what is far off or unusually common.
FEWEST_TIMES = 6
#: A value is unusually common if it is this many times as common as nearly any other.
COMMONER = 3
#: A time this many times the 90th percentile is far from the others.
FAR = 3
#: A time's neighbours are those within this factor of it.
NEAR = 2
#: A time is close to zero if it is this many times smaller than the median.
NEAR_ZERO = 10
#: Signed times leave a gap round zero: nine in ten exceed the median size divided by this.
SIGN_GAP = 3


def amounts(
    column: pd.Series, reading: Reading, meanings: Mapping[Any, float] | None
) -> tuple[Floats, list[str]]:
    """Convert rewards to numbers, and list the spellings that have no meaning (left as NaN)."""
    return numbers(column, reading.decimal, TRUTH | dict(meanings or {}))


def rewards(
    column: pd.Series, rows: Codes, reading: Reading, meanings: Mapping[Any, float] | None
) -> Floats:
    """Give the rewards of some rows, and ask about any that is not a number."""
    column = column.iloc[rows]
    values, unknown = amounts(column, reading, meanings)
    words = [word for word in unknown if word]  # An empty cell is listed as "".
    if words:
        raise ValueError(
            f"The rewards in column {column.name!r} include text: {listing(words)}. Say what each "
            "is worth, as in --rewards correct=1 wrong=0 (rewards={'correct': 1, 'wrong': 0} in "
            "Python)."
        )
    if unknown:
        raise ValueError(
            f"Column {column.name!r} has no reward on some answered trials (first at "
            f"{first_of(column.index, np.isnan(values))}). Say --rewards empty=0 if they paid "
            "nothing, or --rewards empty=nan if there was no feedback or it is unknown "
            "(rewards={'': 0} or {'': float('nan')} in Python)."
        )
    if np.isinf(values).any() or np.isnan(values).all():
        raise ValueError(f"Column {column.name!r} must hold finite rewards.")
    codes = [] if column.name in reading.real else unknown_numbers(values)
    if codes:
        code = codes[0]
        raise ValueError(
            f"Column {column.name!r} has a reward of {code} (first at "
            f"{first_of(column.index, values == code)}). If that means unknown, say "
            f"--rewards={code}=nan (rewards={{{code}: float('nan')}} in Python). If it is real, "
            f"say {option('real', [*reading.real, column.name])}."
        )
    return values


def response_times(column: pd.Series, rows: Codes, decimal: str | None, notes: list[str]) -> Floats:
    """Give the response times of some rows, with NaN for a cell that is empty or holds a code."""
    words_for_a_miss = [marker for marker in MISS_MARKERS if isinstance(marker, str)]
    meanings = dict.fromkeys(["", *words_for_a_miss], np.nan)
    values, unknown = numbers(column.iloc[rows], decimal, meanings)
    if unknown:
        raise ValueError(
            f"The response times in column {column.name!r} include text: {listing(unknown)}. "
            "Each must be one number, or empty."
        )
    codes = _codes(values[~np.isnan(values)])
    if len(codes):
        values = np.where(np.isin(values, codes), np.nan, values)
        found = listing(f"{code:g}" for code in codes)
        notes.append(f"In {column.name!r}, {found} was taken as a code for no response time.")
    if _are_signed(values):
        notes.append(f"The times in {column.name!r} carry a sign, which was dropped.")
        return np.abs(values)
    return values


def _are_signed(times: Floats) -> bool:
    """Say whether times carry a sign for the response, as diffusion models often have them.

    Such times leave a gap on both sides of zero. Logarithms and z scores run through it.
    """
    negative = -times[times < 0]
    positive = times[times > 0]
    if not len(negative) or not len(positive):
        return False
    gap = np.nanmedian(abs(times)) / SIGN_GAP
    return bool(np.quantile(negative, 0.1) > gap and np.quantile(positive, 0.1) > gap)


def _codes(times: Floats) -> Floats:
    """Find the values that stand for no time, because they are negative, repeated or far off."""
    values, counts = np.unique(times, return_counts=True)
    sizes = abs(values)
    is_code = values < 0
    if is_code.sum() > MOST_NEGATIVE_CODES:
        is_code[:] = False
    if len(values) < FEWEST_TIMES:
        return values[is_code]

    # A familiar code need only be far commoner than other values.
    familiar = np.isin(sizes, NINES) | np.isin(values, NEGATIVE_CODES)
    usual_count = np.quantile(np.where(familiar, 0, counts), 0.99)
    common = counts > COMMONER + COMMONER * usual_count  # with a margin for small counts
    is_code |= familiar & common & (values != KEY_REPEAT)

    # A value that is far off is a code if it is familiar, or commoner than its neighbours.
    median, high = np.quantile(sizes[~is_code], [0.5, 0.9], method="lower")
    far = sizes > FAR * high
    is_code |= far & (familiar | _stands_out(sizes, counts))

    # Zero is a time only if there are others close to it.
    n_near_zero = np.sum(sizes < median / NEAR_ZERO)
    if n_near_zero == 1:
        is_code |= values == 0
    return values[is_code]


def _stands_out(sizes: Floats, counts: Codes) -> Mask:
    """Say which values recur, and at least as often as there are different values near them."""
    ordered = np.sort(sizes)
    first_near = np.searchsorted(ordered, sizes / NEAR)
    past_near = np.searchsorted(ordered, sizes * NEAR, side="right")
    return (counts > 1) & (counts >= past_near - first_near)
