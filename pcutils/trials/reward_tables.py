"""Read the reward table that a user supplies: as a table, as columns, or as correct actions."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import RewardTable, Trials
from pcutils.trials.correct import table_from_correct
from pcutils.trials.labels import Codes, Floats, Labels, as_number, combine, spelling
from pcutils.trials.names import find_column, find_columns, fold, listing, numbered_columns
from pcutils.trials.numbers import numbers
from pcutils.trials.options import real_actions
from pcutils.trials.unknowns import unknown_numbers

#: A trend is beyond doubt at so many standard errors. Several are tested on every table.
CLEAR_Z = 3.5
#: Rewards match a table unless they depart from it by this share of their SD, or of its variation.
MISMATCH = 0.25
#: A sum of products that is smaller than this is rounding error.
ROUNDING = 1e-12


def names_columns(q: Any) -> bool:
    """Say whether ``q`` lists columns of the trials, and is no table itself."""
    return isinstance(q, list | tuple) and bool(q) and all(isinstance(name, str) for name in q)


def supplied_table(trials: Trials, q: Any, correct: Hashable) -> RewardTable | None:
    """Check ``q`` or ``correct``, as `check_trials` takes them. With neither, give None."""
    if q is None and correct is None:
        return None
    if q is not None and correct is not None:
        raise ValueError("Give the reward table or the column of correct actions, not both.")
    if trials.reward is None:
        raise ValueError("A reward table needs a column of rewards to compare it with.")
    if correct is not None:
        return table_from_correct(trials.by_condition, find_column(trials.table, correct))
    if names_columns(q):
        return _from_columns(trials, find_columns(trials.table, q))
    if not isinstance(q, pd.DataFrame):
        q = _labelled(q, trials)
    return _from_frame(q, trials.by_condition)


def usual_columns(trials: Trials) -> RewardTable | None:
    """Read the columns ``q1``, ``q2``... that `simulate` writes, if they fit the rewards."""
    try:
        return _from_columns(trials, numbered_columns(trials.table, "q"))
    except ValueError:  # They hold something else, such as answers to a questionnaire.
        return None


def rises_with(x: Floats, y: Floats, slope: float) -> bool:
    """Say whether y rises with x, through the origin, beyond doubt and by more than `slope`."""
    # The fitted slope is (x @ y) / (x @ x). If there is no trend, each product x * y has a mean of
    # zero, so the standard error of their sum is the root of their sum of squares.
    products = x @ y
    error = np.linalg.norm(x * y)
    return bool(products > max(CLEAR_Z * error, slope * (x @ x), ROUNDING))


def matches(table: RewardTable, trials: Trials) -> bool:
    """Say whether the rewards follow what a table expects, in level and in its variation."""
    assert trials.reward is not None
    expected = table.values[table.kind, trials.action.codes]
    known = ~np.isnan(expected + trials.reward)
    if not known.any():
        return False
    expected = expected[known]
    reward = trials.reward[known]
    surprise = reward - expected

    # Rewards may be too high or too low throughout, or vary more or less than the table does.
    level = np.full(len(reward), reward.std() or 1)
    variation = expected - expected.mean()
    departures = (level, -level, variation, -variation)
    return not any(rises_with(departure, surprise, MISMATCH) for departure in departures)


def _from_columns(trials: Trials, names: list[Hashable]) -> RewardTable:
    """Read a column for each action, in the sorted order of their labels."""
    actions = real_actions(trials)
    if len(names) < max(len(actions), 2):
        raise ValueError(f"q needs a column for each of the actions {listing(actions)}.")
    columns = [trials.table[name].iloc[trials.rows] for name in names]
    values = np.column_stack([_rewards(column, trials, repr(column.name)) for column in columns])

    # The columns of actions that nobody took go last.
    taken = _columns_of(actions, len(names), trials.reading.actions)
    untaken = np.setdiff1d(range(len(names)), taken)
    values = values[:, np.r_[taken, untaken]]
    if len(actions) < len(trials.action.texts):  # An empty place among the options pays nothing.
        values = np.insert(values, trials.action.texts.index(""), np.nan, axis=1)

    table = RewardTable(values, np.arange(len(values)), by_trial=True)
    if not matches(table, trials):
        message = (
            f"The rewards earned don't match the columns {listing(names)}. Check their units, and "
            f"give them in the order of the actions {listing(actions)}."
        )
        if len(untaken) and not trials.reading.actions:
            message += " If nobody took some action, list them all in --actions (actions=)."
        raise ValueError(message)
    return table


def _columns_of(actions: list[str], n_columns: int, listed: tuple[Any, ...]) -> Codes:
    """Find the column of each action that was taken. `listed` is the user's ``actions=``."""
    offered = Labels.of(pd.Series(listed, dtype=object), keys=True)
    if len(offered.texts) == n_columns:
        is_listed_as = np.array([offered.among([action]) for action in actions])
        if (is_listed_as.sum(axis=1) == 1).all():
            return is_listed_as.argmax(axis=1)

    # Otherwise, actions that are numbered from 1 name their columns.
    from_zero = np.array([as_number(action) for action in actions]) - 1
    if np.isin(from_zero, range(n_columns)).all():
        return from_zero.astype(int)
    return np.arange(len(actions))


def _labelled(q: Any, trials: Trials) -> pd.DataFrame:
    """Give an array the labels of the states and the actions."""
    states = trials.state.texts
    actions = trials.action.texts
    numbered = not np.isnan([as_number(text) for text in [*states, *actions]]).any()
    if isinstance(q, Mapping | str) or not numbered:
        raise ValueError(
            "Give q as a DataFrame with states for rows and actions for columns. An array "
            "will do only when states and actions are numbers, which say what its order is."
        )
    q = np.asarray(q, dtype=float)
    if q.shape != (len(states), len(actions)):
        raise ValueError(
            f"q has shape {q.shape}, but the trials have {len(states)} states and {len(actions)} "
            "actions. Give q as a DataFrame with states for rows and actions for columns."
        )
    return pd.DataFrame(q, states, actions)


def _from_frame(q: pd.DataFrame, trials: Trials) -> RewardTable:
    """Read a table with a row per state and a column per action, and maybe one for each run."""
    has_named_levels = any(name is not None for name in q.index.names)
    if has_named_levels and q.index.nlevels > 1:
        q = q.reset_index()

    # A row is known by its labels: those in any columns of the runs, and then its state.
    given = {fold(name) for name in q}
    by = [name for name in trials.runs if fold(name) in given]
    label_columns = [find_column(q.columns, name) for name in by]
    run_labels = [q[name] for name in label_columns]
    if fold(trials.state.name) in given:
        state_column = find_column(q.columns, trials.state.name)
        label_columns.append(state_column)
        states = q[state_column].tolist()
    elif trials.state.name is None:  # The trials have only one state.
        states = trials.state.texts * len(q)
    elif q.index.name == "line":  # It came from a file, so its index holds no states.
        raise ValueError(f"The reward table needs a column of states, {trials.state.name!r}.")
    else:
        states = q.index.tolist()

    row_of: dict[tuple[str, ...], int] = {}
    for row, labels in enumerate(zip(*run_labels, states, strict=True)):
        row_of[tuple(map(spelling, labels))] = row
    if len(row_of) < len(q):
        raise ValueError(
            "The reward table has two rows for one state. It needs a row for each state and a "
            "column for each action, and may have columns of the runs or conditions."
        )
    rewards = q.drop(columns=label_columns).rename(columns=spelling)
    return RewardTable(_by_action(rewards, trials), kind=_rows_for(trials, by, row_of))


def _rows_for(trials: Trials, by: list[Hashable], row_of: dict[tuple[str, ...], int]) -> Codes:
    """Find each trial's row of a reward table, by its run's labels in `by` and by its state."""
    situation, runs, states = combine(trials.run, trials.state.codes)
    run_labels = trials.runs[by].map(spelling).to_numpy().tolist()
    rows = []
    for run, state in zip(runs.tolist(), states.tolist(), strict=True):
        wanted = (*run_labels[run], trials.state.texts[state])
        if wanted not in row_of:
            columns = ", ".join(map(str, [*by, trials.state.name]))
            raise ValueError(f"The reward table has no row for {listing(wanted)} ({columns}).")
        rows.append(row_of[wanted])
    return np.array(rows)[situation]


def _by_action(q: pd.DataFrame, trials: Trials) -> Floats:
    """Give a table's columns in the order of the actions, and then those that nobody took."""
    if trials.options is not None:  # An empty place among the options pays nothing.
        q = q.assign(**{"": np.nan})
    absent = [action for action in trials.action.texts if action not in q]
    if absent:
        raise ValueError(
            f"The reward table has no column for the action {absent[0]!r}. Its columns are "
            f"{listing(q.columns)}."
        )
    actions = dict.fromkeys([*trials.action.texts, *q.columns])
    columns = [q[find_column(q.columns, action)] for action in actions]
    values = [
        _rewards(column, trials, f"{column.name!r} of the reward table") for column in columns
    ]
    return np.column_stack(values)


def _rewards(column: pd.Series, trials: Trials, title: str) -> Floats:
    """Read a column of expected rewards, in which an empty cell is unknown."""
    values, words = numbers(column, None, {"": np.nan})
    if words:
        raise ValueError(f"Column {title} holds {listing(words)}.")
    codes = [] if trials.reward_name in trials.reading.real else unknown_numbers(values)
    if codes:
        raise ValueError(f"Column {title} holds {codes[0]}. Empty a cell whose reward is unknown.")
    return values
