"""Find each group's reward table Q, from what the user supplies or from the group's own trials."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.actions import on_offer
from pcutils.trials.checked import Lookup, Trials
from pcutils.trials.counts import Batch
from pcutils.trials.labels import Codes, Floats, Labels, as_number, positions, spelling
from pcutils.trials.names import find_column, listing
from pcutils.trials.numbers import numbers
from pcutils.trials.shared_tasks import estimate_q


@dataclass(frozen=True)
class Task:
    """One group's task. Where Q is unknown, it lies between the worst and best reward seen."""

    group: int
    p_state: Floats
    q_low: Floats
    q_high: Floats
    n_unknown: int
    counts: Codes  # its trials, by state and by the actions that it took
    source: str  # "supplied", "estimated" from its own trials, or "pooled" with other groups'
    evidence: Floats | None  # if Q is estimated from random rewards: each cell's trials and error
    windfall: float  # its mean reward, less what a pooled Q expects of its choices


def group_tasks(trials: Trials, batches: list[Batch]) -> Iterator[Task]:
    """Yield the task of every group that has an answered trial."""
    assert trials.reward is not None
    worst, best = np.nanmin(trials.reward), np.nanmax(trials.reward)
    if not trials.q:
        estimates, keys = estimate_q(trials), on_offer(trials)[0]
        offered = [len(each) for each in keys] if trials.n_actions is None else trials.n_actions
    for batch in batches:
        for i, g in enumerate(batch.groups):
            states, actions, counts = batch.states[i], batch.actions[i], batch.counts[i]
            source, evidence, windfall, n_unused = "supplied", None, 0.0, 0
            if trials.q:
                q = trials.q(g, states)
            else:
                source = "pooled" if estimates.pooled[g] else "estimated"
                if estimates.pooled[g] and len(keys[g]) <= offered[g]:
                    actions = np.array(sorted(keys[g]))
                windfall, n_unused = estimates.windfall[g], int(offered[g]) - len(actions)
                found = estimates.lookup(g, states, actions)
                if n_unused:  # one column stands for all the actions on offer that it never took
                    found = np.dstack([found, np.full((3, len(states)), np.nan)])
                q, evidence = found[0], np.nan_to_num(found[1:]) if estimates.random[g] else None
            low = high = q
            if n_unknown := int(np.isnan(q).sum()) + max(n_unused - 1, 0) * len(q):
                low = np.where(np.isnan(q), np.nanmin(q, initial=worst), q)
                high = np.where(np.isnan(q), np.nanmax(q, initial=best), q)
            p_state = counts.sum(axis=1) / counts.sum()
            yield Task(g, p_state, low, high, n_unknown, counts, source, evidence, windfall)


def supplied_q(trials: Trials, q: Any, correct: Hashable) -> Lookup | None:
    """Check ``q`` or ``correct``, as `check_trials` takes them. With neither, give None."""
    if q is None and correct is None:
        return None
    if q is not None and correct is not None:
        raise ValueError("Give the reward table or the column of correct actions, not both.")
    if trials.reward is None:
        raise ValueError("A reward table needs a column of rewards to compare it with.")
    if correct is not None:
        return _from_correct(
            trials.table[find_column(trials.table, correct)].iloc[trials.rows], trials
        )
    if not isinstance(q, pd.DataFrame):
        labels = [*trials.state.texts, *trials.action.texts]
        if isinstance(q, Mapping | str) or np.isnan([as_number(text) for text in labels]).any():
            raise ValueError(
                "Give q as a DataFrame with states for rows and actions for columns. An array "
                "will do only when states and actions are numbers, which say what its order is."
            )
        q, shape = np.asarray(q, dtype=float), (len(trials.state.texts), len(trials.action.texts))
        if q.shape != shape:
            raise ValueError(
                f"q has shape {q.shape}, but the trials have {shape[0]} states and {shape[1]} "
                "actions. Give q as a DataFrame with states for rows and actions for columns."
            )
        q = pd.DataFrame(q, trials.state.texts, trials.action.texts)
    return _from_table(q, trials)


def _from_correct(column: pd.Series, trials: Trials) -> Lookup:
    assert trials.reward is not None
    labels = Labels.of(column, keys=True)
    if "" in labels.texts:
        raise ValueError(f"Column {column.name!r} names no correct action on some trials.")
    actions = pd.Index(list(dict.fromkeys([*trials.action.texts, *labels.texts])))
    correct = actions.get_indexer(labels.texts)[labels.codes]
    hit, known = correct == trials.action.codes, ~np.isnan(trials.reward)
    right, wrong = (np.unique(trials.reward[rows & known]) for rows in (hit, ~hit))
    if len(right) != 1 or len(wrong) > 1:
        raise ValueError(
            f"Column {column.name!r} does not determine the reward. It must spell actions as the "
            "action column does, and every correct action must pay one amount and every other "
            "action another. For any other task, supply the reward table."
        )
    members = positions(trials.group, len(trials.groups))

    def lookup(group: int, states: Codes) -> Floats:
        rows = members[group]
        share = np.zeros((len(states), len(actions)))
        np.add.at(share, (np.searchsorted(states, trials.state.codes[rows]), correct[rows]), 1)
        share /= share.sum(axis=1, keepdims=True)
        if not len(wrong):
            return np.where(share == 1, right[0], np.nan)
        return wrong[0] + share * (right[0] - wrong[0])

    return lookup


def _from_table(q: pd.DataFrame, trials: Trials) -> Lookup:
    """Read a table with a row per state and a column per action, and maybe one for each group."""

    def named(name: Hashable) -> list[Hashable]:
        return [column for column in q if str(column).casefold() == str(name).casefold()]

    if any(name is not None for name in q.index.names) and q.index.nlevels > 1:
        q = q.reset_index()
    by = [name for name in trials.groups if named(name)]
    keys = [find_column(q.columns, name) for name in [*by, trials.state.name] if named(name)]
    if not named(trials.state.name):
        if q.index.name == "line" and trials.state.name is not None:  # It came from a file.
            raise ValueError(f"The reward table needs a column of states, {trials.state.name!r}.")
        q = q.set_axis(trials.state.texts * len(q)) if trials.state.name is None else q
        keys.append("\0state")
        q = q.assign(**{"\0state": q.index})
    rows = list(zip(*(q[key].map(spelling) for key in keys), strict=True))
    position = {row: i for i, row in enumerate(rows)}
    if len(position) < len(rows):
        raise ValueError(
            "The reward table has two rows for one state. It needs a row for each state and a "
            "column for each action, and may have columns of the groups."
        )
    q = q.drop(columns=keys).rename(columns=spelling)
    if absent := [action for action in trials.action.texts if action not in q]:
        raise ValueError(
            f"The reward table has no column for the action {absent[0]!r}. Its columns are "
            f"{listing(q.columns)}."
        )
    columns = []
    for action in dict.fromkeys([*trials.action.texts, *q.columns]):
        values, words = numbers(q[find_column(q.columns, action)], None, {"": np.nan})
        if words:
            raise ValueError(f"Column {action!r} of the reward table holds {listing(words)}.")
        columns.append(values)
    matrix = np.column_stack(columns)
    groups = trials.groups[by].map(spelling).to_numpy()

    def lookup(group: int, states: Codes) -> Floats:
        try:
            return matrix[[position[*groups[group], trials.state.texts[s]] for s in states]]
        except KeyError as error:
            raise ValueError(
                f"The reward table has no row for {listing(error.args[0])} "
                f"({', '.join(map(str, [*by, trials.state.name]))})."
            ) from None

    return lookup
