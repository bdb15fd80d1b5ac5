"""The one path from a table to checked trials.

`check_trials` only calls the steps in turn. Which rows are trials is decided in `selection`, the
runs and people in `design`, the order in `order`, misses in `actions`, and rewards in `outcomes`.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pcutils.trials import filters, outcomes
from pcutils.trials.actions import (
    check_strays,
    misses,
    single_presses,
    zero_is_spare,
    zero_may_be_a_miss,
)
from pcutils.trials.checked import Reading, RewardRange, Shown, Trials
from pcutils.trials.design import Columns, Roles, check_people, find_roles, read_design
from pcutils.trials.labels import Codes, Labels
from pcutils.trials.names import BLOCK, find_columns, named, several
from pcutils.trials.offers import check_options, settle_count, with_count
from pcutils.trials.order import (
    Unsorted,
    find_counts,
    order_by_columns,
    order_by_counts,
    order_unchanged,
    other_columns,
)
from pcutils.trials.pooling import check_pooling
from pcutils.trials.reward_tables import names_columns, supplied_table
from pcutils.trials.runs import with_conditions
from pcutils.trials.scale import checked_range
from pcutils.trials.selection import read_states, require_known_states, trial_rows


def check_trials(
    trials: pd.DataFrame,
    state: Columns = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    by: Columns = None,
    missed: Any = None,
    *,
    participant: Columns = None,
    block: Columns = None,
    conditions: Columns = None,
    reward_range: RewardRange = None,
    rt: Hashable = None,
    q: Any = None,
    correct: Hashable = None,
    where: str | Sequence[str] = (),
    order: Columns = None,
    pool: Columns = (),
    within: Columns = (),
    real: Columns = (),
    actions: Any = None,
    n_actions: int | str | None = None,
    no_state: Any = None,
    rewards: Mapping[Any, float] | None = None,
    decimal: str | None = None,
    similar: str | None = None,
    learning: bool = False,
) -> Trials:
    """Check a table of trials. Every function that takes trials takes these keywords too.

    Where the table could mean two things, this raises a ValueError that names the keyword that
    settles it. To check once for several analyses, pass them the result in place of the table.

    Parameters
    ----------
    trials : pandas.DataFrame
        One row per trial, as numbers or as the text that `read_trials` gives.
    state, action, reward : column names
        States and actions can have any labels. A row with no state is not a trial, and a trial
        with no action is a miss. The state may be several columns, or None if there is only one.
        The reward may be None.
    by : column name or list of them, optional
        What makes a run: the trials over which learning carries on, such as a person's block.
    missed : value or list of values, optional
        The actions that mark a miss; ``()`` says that ``-1`` and the like are real choices.
    participant, block : column name or list of them, optional
        They join `by`. It takes several columns to name a participant if, say, each site numbers
        its people from 1. By default it is a column of `by` with such a name, or else the first
        that is not named like a block or a condition.
    conditions : column name or list of them, optional
        Labels of people, runs or single trials, by which results are split. They don't restart
        learning. By default, the columns of `by` that name neither people nor blocks.
    reward_range : (float, float) or "block", optional
        The rewards that a learner counts as 0, where its values start, and as 1. By default they
        are no gain or loss, and a large but ordinary one for the whole table. ``"block"`` takes
        each run's largest.
    rt : column name, optional
        Response times, in ms for a model of them, and otherwise in any unit. An empty one, or a
        code such as -1 or 999, is unknown.
    q : pandas.DataFrame, array or list of column names, optional
        Expected rewards, with a row per state and a column per action. A DataFrame is matched by
        label, and may have columns of `by` or `conditions`, to give those different tables. An
        array needs numbers for labels, and follows their rising order. Or name a column for each
        action, in that order, that holds its expected reward on each trial.
    correct : column name, optional
        Each trial's correct action. It replaces `q` when the expected reward depends only on being
        correct. What right and wrong actions pay is estimated from the whole table.
    where : str or list of str, optional
        Filters that a row must pass, such as ``"phase == learning"`` or ``"trial > 10"``.
    order : column name or list of them, optional
        What to sort each run by: by default, a column that counts trials. ``()`` says that
        each row is one trial, in the order played.
    pool : column name or list of them, optional
        Columns across whose levels a run carries on, although the policy changes or the count of
        trials starts again.
    within : column name or list of them, optional
        Columns named like a group or a site, of which one person can have several levels.
    real : column name or list of them, optional
        Columns in which a cell such as ``NA`` or ``-999`` is a real value.
    actions : list of values, optional
        The real choices. Any other response is a miss. ``""`` makes not responding a choice.
    n_actions : int or column name, optional
        The number of actions on offer. By default, a column of this name, or else it follows from
        the keys that each run used.
    no_state : value or list of values, optional
        States that mark a row as no trial; ``()`` says that ``NA`` and the like are real states.
    rewards : mapping, optional
        What each text reward is worth, as in ``{"correct": 1, "wrong": 0}``. The key ``""``
        stands for an empty cell, and NaN for a reward that is unknown.
    decimal : {".", ","}, optional
        The decimal mark, needed only when a number such as ``1,250`` is ambiguous.
    similar : {"same", "different"}, optional
        What to make of labels such as ``f`` and ``F``; needed only when there are some.
    learning : bool
        Read for a learning model, as `fit` does. Its policy may change within a run, so that is
        asked about only between blocks.

    Returns
    -------
    Trials
        Its ``design`` says in one sentence what was read. Its ``left_out`` counts the rows that
        are not trials, by reason, and its ``notes`` say what was settled without asking.

    Examples
    --------
    >>> import pandas as pd
    >>> import pcutils
    >>> table = pd.DataFrame({"state": list("xyx"), "action": ["f", "j", ""], "reward": 1})
    >>> pcutils.check_trials(table)
    <1 person, with 1 run of 3 trials; rewards from 1 to 1>
    """
    table = trials
    _check_arguments(table, decimal, similar)
    reading = Reading(
        decimal,
        similar,
        real=tuple(find_columns(table, real)),
        where=tuple(several(where)),
        actions=tuple(several(actions)),
    )
    roles = find_roles(
        table,
        state=state,
        action=action,
        reward=reward,
        rt=rt,
        correct=correct,
        by=by,
        block=block,
        participant=participant,
        conditions=conditions,
    )
    notes: list[str] = []  # Each step adds what it settles without asking.

    # Which rows are trials. A key is any response: an action, or a mark for a miss.
    states = read_states(table, roles.state)
    keys = Labels.of(table[roles.action], keys=True)
    rules = filters.parse(where)
    rows, left_out = trial_rows(table, rules, states, keys, roles.reward, no_state, reading)
    if no_state is None or several(no_state):  # With (), every state is said to be real.
        require_known_states(table, roles.state, states, rows, reading)

    # The runs, people and conditions.
    design = read_design(table, rows, roles, reading, notes)
    others = other_columns(table, design.in_use)
    counts = find_counts(others, rows, design.run)
    design = check_people(table, rows, roles, design, list(counts.values()), within)

    # The order played. A trial only moves within its run, so `design.run` still holds.
    unsorted = Unsorted(table, rows, design.run, design.split_runs(), keys)
    if order is not None:
        arrangement, played = order_by_columns(unsorted, find_columns(table, order), reading)
    elif counts:
        arrangement, played = order_by_counts(unsorted, counts, notes)
    else:
        arrangement, played = order_unchanged(unsorted, others)
    del unsorted  # Its arrays are as long as the table.
    rows = rows[arrangement]
    design = design._replace(splits=[labels.take(arrangement) for labels in design.splits])

    # Which trials were answered.
    keys = single_presses(keys.take(rows), notes)
    doubt_zero = False
    if missed is None and q is None and zero_is_spare(keys, table, rows, n_actions):
        doubt_zero = _zero_never_pays(table, rows, roles, keys, reading, rewards)
    answered = ~misses(keys, missed, actions, table.columns, doubt_zero)
    shown = Shown(rows, design.run, states.take(rows).settled(similar), answered)
    run = design.run
    if not answered.all():
        rows = rows[answered]
        run = run[answered]

    # What happened on them.
    chosen = keys.take(answered).settled(similar)
    earned = times = None
    if roles.reward is not None:
        earned = outcomes.rewards(table[roles.reward], rows, reading, rewards)
    if roles.rt is not None:
        times = outcomes.response_times(table[roles.rt], rows, decimal, notes)

    # To order by block and then by trial is to say that a run carries on across blocks.
    carries_on = find_columns(table, [*several(pool), *several(order)[:-1]])
    checked = Trials(
        table=table,
        rows=rows,
        run=run,
        state=shown.state.take(answered),
        action=chosen,
        reward=earned,
        rt=times,
        shown=shown,
        order=played,
        runs=design.runs,
        run_columns=list(design.runs),
        participant=design.participant,
        conditions=design.conditions,
        splits=design.splits,
        pool=carries_on,
        reward_range=checked_range(reward_range),
        participant_question=design.participant_question,
        reward_name=roles.reward,
        rt_name=roles.rt,
        reading=reading,
        left_out=left_out,
        notes=notes,
    )

    # Which actions were on offer.
    checked = with_count(checked, n_actions)
    check_options(checked.by_condition)
    if actions is None and q is None:
        check_strays(checked.by_condition, missed)
    checked = settle_count(checked, strict=n_actions is not None)

    # Whether a column that nobody named divides a run into different policies.
    q_columns = find_columns(table, q) if names_columns(q) else []
    explained = [*design.in_use, roles.correct, *q_columns, *find_columns(table, pool)]
    unused = [name for name in table if name not in explained]
    check_pooling(checked.by_condition, named(BLOCK, unused) if learning else unused)
    return replace(checked, q=supplied_table(checked, q, roles.correct))


def as_trials(trials: pd.DataFrame | Trials, **reading: Any) -> Trials:
    """Check a table by `check_trials`, or pass on trials that it has checked already.

    One analysis of checked trials may still have its own conditions or reward range.
    """
    if not isinstance(trials, Trials):
        return check_trials(trials, **reading)
    conditions = reading.pop("conditions", None)
    reward_range = reading.pop("reward_range", None)
    for keyword, value in reading.items():
        if not _is_unset(keyword, value):
            raise TypeError(f"These trials are checked already. Give {keyword}= to check_trials.")

    if conditions is not None:
        old_splits = [labels.name for labels in trials.splits]
        trials = with_conditions(trials, find_columns(trials.table, conditions))
        # The levels of a condition that was dropped are pooled, which has not been checked.
        dropped = [name for name in old_splits if name not in [*trials.conditions, *trials.pool]]
        check_pooling(trials.by_condition, dropped)
    if reward_range is not None:
        trials = replace(trials, reward_range=checked_range(reward_range))
    return trials


def _is_unset(keyword: str, value: Any) -> bool:
    """Say whether an analysis is only passing on a default: None, or as in ``state="state"``."""
    if keyword in ("state", "action", "reward") and isinstance(value, str):
        return value == keyword
    return value is None


def _check_arguments(table: Any, decimal: str | None, similar: str | None) -> None:
    """Refuse what is wrong whatever the table's cells hold."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError("The trials must be a pandas DataFrame; read_trials(path) gives one.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if similar not in (None, "same", "different"):
        raise ValueError(f"similar must be 'same' or 'different', not {similar!r}.")
    if not len(table):
        raise ValueError("No usable trials: the table has no rows.")


def _zero_never_pays(
    table: pd.DataFrame,
    rows: Codes,
    roles: Roles,
    keys: Labels,
    reading: Reading,
    rewards: Mapping[Any, float] | None,
) -> bool:
    """Say whether the key 0 is never the correct one, and is rewarded as a miss would be."""
    if roles.correct is not None and Labels.of(table[roles.correct]).among([0]).any():
        return False
    paid = None
    if roles.reward is not None:
        paid, _ = outcomes.amounts(table[roles.reward].iloc[rows], reading, rewards)
    return zero_may_be_a_miss(keys, paid)
