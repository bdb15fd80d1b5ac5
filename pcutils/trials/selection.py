"""Decide which rows of a table are trials: those that pass the filters and have a state."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import Reading
from pcutils.trials.filters import Rule
from pcutils.trials.labels import NOTHING, Codes, Labels, Mask
from pcutils.trials.names import first_of, several
from pcutils.trials.unknowns import require_known

#: A state that is spelled so is no state. BIDS defines n/a as an empty cell.
EMPTY = frozenset({"", "n/a"})
#: A state that is spelled so is usually no state, but might be a real label.
PROBABLY_EMPTY = frozenset({*NOTHING, "None", "-", "."}) - EMPTY


def read_states(table: pd.DataFrame, columns: list[Hashable]) -> Labels:
    """Label the state on every row of the table.

    With no column, there is one state. With several, their labels are joined, as in ``red|square``,
    and the state is empty if any of them is.
    """
    if not columns:
        return Labels(None, np.zeros(len(table), np.intp), pd.Index([1]), ["1"])
    if len(columns) == 1:
        return Labels.of(table[columns[0]])

    texts = {}
    for name in columns:
        labels = Labels.of(table[name])
        texts[name] = np.array(labels.texts, object)[labels.codes]
    parts = pd.DataFrame(texts)
    joined = parts.iloc[:, 0].str.cat(parts.iloc[:, 1:], sep="|")
    joined[parts.isin(EMPTY).any(axis=1)] = ""
    joined.name = "|".join(map(str, columns))
    return Labels.of(joined)


def trial_rows(
    table: pd.DataFrame,
    rules: list[Rule],
    states: Labels,
    keys: Labels,
    reward: Hashable,
    no_state: Any,
    reading: Reading,
) -> tuple[Codes, dict[str, int]]:
    """Give the positions of the rows that are trials, and the number left out for each reason.

    `states` and `keys` label every row's state and response. `reward` and `no_state` are as in
    `check_trials`. A row is counted under the first reason that fits it.
    """
    kept = np.ones(len(table), bool)
    left_out: dict[str, int] = {}

    def leave_out(rows: Mask, reason: str) -> None:
        n_rows = np.count_nonzero(kept & rows)
        if n_rows:
            left_out[reason] = int(n_rows)
            kept[rows] = False

    for rule in rules:
        leave_out(~rule.holds(table, reading.decimal), f"filtered out by {rule}")
    if no_state is None:
        _check_probably_empty(table, states, keys, reward, kept)
    leave_out(states.rows(_means_no_state(states, no_state)), "no state")
    if not kept.any():
        reasons = "; ".join(f"{reason}: {n:,}" for reason, n in left_out.items())
        raise ValueError(f"No usable trials: every row was left out ({reasons}).")
    for rule in rules:
        rule.check_kept(table, kept, reading)
    return np.flatnonzero(kept), left_out


def require_known_states(
    table: pd.DataFrame, columns: list[Hashable], states: Labels, rows: Codes, reading: Reading
) -> None:
    """Ask about a code for "unknown", such as -999, in any column of the trials' states."""
    for name in columns:
        labels = states if len(columns) == 1 else Labels.of(table[name])
        require_known(labels.take(rows), table.index[rows], reading)


def _means_no_state(states: Labels, no_state: Any) -> Mask:
    """Say which labels mark a row as no trial."""
    if no_state is None:
        return states.spelled(EMPTY | PROBABLY_EMPTY)
    listed = several(no_state)
    marked = states.among(["", *listed])
    if listed:  # With (), even NA is said to be a real state.
        marked |= states.spelled(NOTHING)
    return marked


def _check_probably_empty(
    table: pd.DataFrame, states: Labels, keys: Labels, reward: Hashable, kept: Mask
) -> None:
    """Ask about a state such as NA on a row that has a response and a reward, as a trial would."""
    doubtful = kept & states.rows(states.spelled(PROBABLY_EMPTY))
    if not doubtful.any():
        return
    outcomes = [keys] if reward is None else [keys, Labels.of(table[reward])]
    for labels in outcomes:
        doubtful &= ~labels.rows(labels.spelled(EMPTY | PROBABLY_EMPTY))
    if doubtful.any():
        word = states.texts[states.codes[doubtful.argmax()]]
        raise ValueError(
            f"The state {word!r} has a response (first at {first_of(table.index, doubtful)}). If "
            f"such rows are not trials, say --no-state {word} (no_state=[{word!r}] in Python). If "
            "it is a real state, give --no-state with no value (no_state=())."
        )
