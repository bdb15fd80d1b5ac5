"""Decide which rows of a table are trials, which of those are misses, and what each one paid."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcutils.trials import filters
from pcutils.trials.labels import NOTHING, SPACE, Codes, Labels, Mask, as_number, renumber
from pcutils.trials.names import find_column, listing
from pcutils.trials.numbers import numbers

_TOO_LATE = ("missed", "timeout", "too slow", "no response", "no_response", "noresponse", "noresp")
# Each of these stands for a miss in some labs' files, and for a real choice in others.
_MISS_MARKERS = (
    *(-1, -9, -99, -999, -9999, 99, 999, 9999, "-", "--", ".", "?", "[]"),
    *("none", "miss", "missing", "nr", *_TOO_LATE),
)


class Reading(TypedDict, total=False):
    """The keywords of :func:`clean` that functions of a trial table pass on to it."""

    where: str | Sequence[str]
    no_state: Any
    rewards: Mapping[Any, float] | None
    decimal: str | None
    similar: str | None


@dataclass(frozen=True)
class Trials:
    """The answered trials of a table, in their original order, and an account of the other rows."""

    rows: Mask  # which rows of the table these are
    group: Codes  # each trial's row of ``groups``
    state: Labels
    action: Labels
    reward: NDArray[np.float64] | None  # NaN where it is unknown
    rt: NDArray[np.float64] | None
    groups: pd.DataFrame  # the labels of every group, even one with nothing but misses
    n_missed: NDArray[np.intp]  # for each group
    left_out: dict[str, int]  # rows that are not trials, by reason


def clean(
    table: pd.DataFrame,
    state: Hashable,
    action: Hashable,
    reward: Hashable | None = None,
    by: str | Sequence[Hashable] | None = None,
    missed: Any = None,
    rt: Hashable | None = None,
    *,
    where: str | Sequence[str] = (),
    no_state: Any = None,
    rewards: Mapping[Any, float] | None = None,
    decimal: str | None = None,
    similar: str | None = None,
) -> Trials:
    """Sort the rows of a table into trials, misses and the rest. See ``summarize``."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError("The trials must be a pandas DataFrame; read_trials(path) gives one.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if similar not in (None, "same", "different"):
        raise ValueError(f"similar must be 'same' or 'different', not {similar!r}.")
    if not len(table):
        raise ValueError("No usable trials: the table has no rows.")
    state, action = (find_column(table.columns, name) for name in (state, action))
    reward, rt = (None if n is None else find_column(table.columns, n) for n in (reward, rt))
    by = list(dict.fromkeys(find_column(table.columns, name) for name in _several(by)))
    if state == action or {state, action} & set(by):
        raise ValueError("The state, the action and the groups must be different columns.")

    left_out: dict[str, int] = {}
    kept = np.ones(len(table), bool)

    def keep(rows: Mask, reason: str) -> None:
        if n := np.count_nonzero(kept & ~rows):
            left_out[reason] = int(n)
            kept[~rows] = False

    for rule in filters.parse(where):
        keep(rule.holds(table, decimal), f"filtered out by {rule}")
    states, actions = Labels.of(table[state]), Labels.of(table[action], keys=True)
    keep(~_stateless(table, states, actions, reward, kept, no_state), "no state")
    if not kept.any():
        reasons = "; ".join(f"{reason}: {n:,}" for reason, n in left_out.items())
        raise ValueError(f"No usable trials: every row was left out ({reasons}).")

    miss = misses(actions.take(kept), missed, table.columns)
    if miss.all():
        raise ValueError(f"No usable trials: all {len(miss):,} are misses in column {action!r}.")
    group, groups = _groups(table, by, kept, similar)
    n_missed = np.bincount(group[miss], minlength=len(groups))
    if miss.any():
        kept[kept], group = ~miss, group[~miss]

    def answered(name: Hashable) -> pd.Series:
        return table[name] if kept.all() else table[name][kept]

    return Trials(
        rows=kept,
        group=group,
        state=states.take(kept).settled(similar),
        action=actions.take(kept).settled(similar),
        reward=None if reward is None else _rewards(answered(reward), decimal, rewards or {}),
        rt=None if rt is None else _response_times(answered(rt), decimal),
        groups=groups,
        n_missed=n_missed,
        left_out=left_out,
    )


def _several(values: Any) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def _first(index: pd.Index, rows: Mask) -> str:
    """Say where the first of some rows is, for a message."""
    label = index[int(rows.argmax())]
    if index.names == ["file", "line"]:
        return f"line {label[1]} of {label[0]}"
    return f"{'line' if index.name == 'line' else 'row'} {label}"


def _stateless(
    table: pd.DataFrame,
    states: Labels,
    actions: Labels,
    reward: Hashable | None,
    kept: Mask,
    no_state: Any,
) -> Mask:
    """Say which rows have no state, and ask when a word for nothing might be a real label."""
    if no_state is not None:
        listed = _several(no_state)
        return states.rows(states.among(["", *listed]) | states.spelled(NOTHING if listed else ()))
    # BIDS defines n/a as empty. The other words are in doubt only on rows that look like trials.
    words = states.spelled({*NOTHING, "None", "-", "."} - {"n/a"})
    doubtful = states.rows(words) & kept
    if doubtful.any():
        doubtful &= ~actions.rows(actions.spelled({"", "None", "-", ".", *NOTHING}))
        if reward is not None:
            paid = Labels.of(table[reward])
            doubtful &= ~paid.rows(paid.spelled({"", "None", "-", ".", *NOTHING}))
    if doubtful.any():
        word = states.texts[states.codes[doubtful.argmax()]]
        raise ValueError(
            f"The state {word!r} has a response (first at {_first(table.index, doubtful)}). If "
            f"such rows are not trials, say --no-state {word} (no_state=[{word!r}] in Python). If "
            "it is a real state, give --no-state with no value (no_state=())."
        )
    return states.rows(words | states.spelled({"", "n/a"}))


def misses(actions: Labels, missed: Any, columns: pd.Index) -> Mask:
    """Say which trials are misses, and ask when a label might be a miss or a choice."""
    listed = _several(missed)
    blanks_settled = any(isinstance(value, str) and not value.strip() for value in listed)
    marked = actions.among([*listed, SPACE] if blanks_settled else listed)
    if listed:
        marked |= actions.spelled(NOTHING) | actions.among(_TOO_LATE)
    if missed is None or (listed and not marked.any()):  # Values that match nothing settle nothing.
        if any(isinstance(v, bool) or (isinstance(v, str) and v in columns) for v in listed):
            raise ValueError(
                "--missed (missed= in Python) takes the actions that mark a miss, such as -1, not "
                "a column or a flag. To drop flagged trials, use --where (where=)."
            )
        suspects = np.flatnonzero(actions.among(_MISS_MARKERS) | actions.spelled(NOTHING))
        if found := [actions.texts[i] for i in suspects]:
            raise ValueError(
                f"The actions in column {actions.name!r} include {listing(found)}, which can mean "
                f"a missed trial or a real choice. If it is a miss, say --missed {quote(found[0])} "
                f"(missed=[{found[0]!r}] in Python). If it is a choice, give --missed with no "
                "value (missed=())."
            )
    if missed is None and SPACE in actions.texts:
        raise ValueError(
            f"Some actions in column {actions.name!r} are a single space. If that is the space "
            "bar, give --missed with no value (missed=() in Python). If it is a miss, say "
            '--missed "" (missed="").'
        )
    empty = actions.spelled([""])
    if np.sum(~marked & ~empty) == 1 and not blanks_settled and actions.rows(empty).sum() >= 10:
        raise ValueError(
            f"Column {actions.name!r} has one action, and is empty on many trials. If not "
            "responding is a choice, as in a go/no-go task, write a label such as nogo in those "
            'cells. If they are misses, say --missed "" (missed="" in Python).'
        )
    return actions.rows(marked | empty)


def _groups(
    table: pd.DataFrame, by: list[Hashable], kept: Mask, similar: str | None
) -> tuple[Codes, pd.DataFrame]:
    """Return each kept row's group, and the labels of the groups in sorted order."""
    group, groups = np.zeros(np.count_nonzero(kept), np.intp), pd.DataFrame(index=range(1))
    for name in by:
        labels = Labels.of(table[name]).take(kept).settled(similar)
        if (empty := labels.rows(labels.spelled([""]))).any():
            raise ValueError(
                f"Column {name!r} is empty on some trials (first at "
                f"{_first(table.index[kept], empty)}), so their group is unknown. Fill it in, or "
                f"leave them out with --where \"{name} != ''\" (where= in Python)."
            )
        size = len(labels.texts)
        if len(groups) == 1:
            group, used = labels.codes, np.arange(size)
        else:
            group, used = renumber(group * size + labels.codes, len(groups) * size)
        groups = groups.iloc[used // size].reset_index(drop=True)
        groups[name] = labels.values[used % size]
    return group, groups


def _rewards(
    column: pd.Series, decimal: str | None, meanings: Mapping[Any, float]
) -> NDArray[np.float64]:
    values, unknown = numbers(column, decimal, {"true": 1, "false": 0, **meanings})
    if words := [word for word in unknown if word]:
        raise ValueError(
            f"The rewards in column {column.name!r} include text: {listing(words)}. Say what each "
            "is worth, as in --rewards correct=1 wrong=0 (rewards={'correct': 1, 'wrong': 0} in "
            "Python)."
        )
    if unknown:
        raise ValueError(
            f"Column {column.name!r} has no reward on some answered trials (first at "
            f"{_first(column.index, np.isnan(values))}). Say --rewards empty=0 if they paid "
            "nothing, or --rewards empty=nan if their reward is unknown (rewards={'': 0} or "
            "{'': float('nan')} in Python)."
        )
    if np.isinf(values).any() or np.isnan(values).all():
        raise ValueError(f"Column {column.name!r} must hold finite rewards.")
    return values


def _response_times(column: pd.Series, decimal: str | None) -> NDArray[np.float64]:
    blanks = ["", *(marker for marker in _MISS_MARKERS if np.isnan(as_number(str(marker))))]
    values, unknown = numbers(column, decimal, dict.fromkeys(blanks, np.nan))
    if unknown:
        raise ValueError(
            f"The response times in column {column.name!r} include text: {listing(unknown)}. "
            "Each must be one number, or empty."
        )
    # A negative time is a code for "none", unless there are many, as with logs or z scores.
    return (
        values if len(np.unique(values[values < 0])) > 3 else np.where(values >= 0, values, np.nan)
    )
