"""Ask about cells that hold a code for "unknown", such as NA or -999, in place of a value."""

from collections.abc import Hashable
from shlex import quote

import numpy as np
import pandas as pd

from pcutils.trials.checked import Reading
from pcutils.trials.labels import NOTHING, Codes, Floats, Labels, as_number
from pcutils.trials.names import first_of, option

#: The numbers that labs write for "unknown". 0 and -1 are too often real to be among them.
NEGATIVE_CODES = (-99, -999, -9999)
#: These are suspect as amounts, such as an age or a reward, but are ordinary as labels.
POSITIVE_CODES = (999, 9999)
#: A code passes for an ordinary value if there is one within this factor of it.
NEAR = 2


def unknown_numbers(
    values: Floats, codes: tuple[int, ...] = NEGATIVE_CODES + POSITIVE_CODES
) -> list[int]:
    """Give the codes that occur, except any that has ordinary values near it.

    Among losses of 80 and 120, -99 is one more loss.
    """
    # Only large values can be a code or near one. Most columns have none, which saves time.
    smallest_code = min(map(abs, codes))
    large = values[np.abs(values) >= smallest_code / NEAR]
    ordinary = large[~np.isin(large, codes)]
    found = []
    for code in codes:
        ratio = ordinary / code
        near = (ratio >= 1 / NEAR) & (ratio <= NEAR)
        if (large == code).any() and not near.any():
            found.append(code)
    return found


def unknown_labels(labels: Labels) -> list[str]:
    """Give the labels that may stand for "unknown"."""
    values = np.array([as_number(text) for text in labels.texts])
    codes = unknown_numbers(values, NEGATIVE_CODES)
    suspect = labels.spelled(NOTHING) | np.isin(values, codes)
    return [labels.texts[i] for i in np.flatnonzero(suspect)]


def require_known(
    labels: Labels, index: pd.Index, reading: Reading, run: Codes | None = None
) -> None:
    """Ask about labels that are empty or may stand for "unknown", unless they are real.

    `index` names their rows, for the message. Labels of conditions come with their rows' `run`.
    """
    if labels.name in reading.real:
        return
    suspects = unknown_labels(labels)
    if "" in labels.texts:
        suspects.append("")
    if not suspects:
        return
    rows = labels.rows(labels.spelled(suspects))
    mid_run = False
    if run is not None:
        mid_run = bool(np.isin(run[rows], run[~rows]).any())
    raise ValueError(_question(labels.name, suspects, index[rows], reading, mid_run))


def require_known_numbers(column: pd.Series, values: Floats, reading: Reading) -> None:
    """Do as `require_known`, for a column that was read as these numbers."""
    if column.name in reading.real:
        return
    codes = unknown_numbers(values)
    if codes:
        suspects = [str(code) for code in codes]
        rows = np.isin(values, codes)
        raise ValueError(_question(column.name, suspects, column.index[rows], reading))


def _question(
    name: Hashable, suspects: list[str], rows: pd.Index, reading: Reading, mid_run: bool = False
) -> str:
    """Write the question about some rows, with a filter that would leave them out.

    No filter is offered if they are `mid_run`, which is to say that their run has other rows too.
    """
    found = " or ".join(repr(text) if text else "empty" for text in suspects)
    where = f"{len(rows):,} row(s) (first at {first_of(rows, np.arange(1))})"
    problem = f"Column {name!r} is {found} on {where}, which may mean that its value is unknown."
    real = option("real", [*reading.real, name])
    if mid_run:
        return (
            f"{problem} People learnt from those trials, so a filter would change any fit. Fill it "
            f"in or, to make them a condition of their own, say {real}."
        )
    rule = f"{name} != " + "|".join(text or '""' for text in suspects)
    rules = [*reading.where, rule] if reading.where else rule
    return (
        f"{problem} Fill it in or, to leave those rows out of every analysis, say --where "
        f"{quote(rule)} (where={rules!r} in Python). If it is a real value, say {real}."
    )
