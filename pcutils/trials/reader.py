"""The one path from a table to checked trials."""

import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials import filters, outcomes
from pcutils.trials.actions import (
    check_options,
    check_strays,
    misses,
    settle_count,
    single_presses,
    with_count,
    zero_is_spare,
    zero_may_be_a_miss,
)
from pcutils.trials.checked import Order, Reading, RewardRange, Shown, Trials
from pcutils.trials.labels import NOTHING, Codes, Floats, Labels, Mask, combine
from pcutils.trials.names import (
    BLOCK,
    CONDITION,
    GROUP,
    SOURCE,
    find_column,
    find_columns,
    first_of,
    named,
    several,
)
from pcutils.trials.order import (
    check_repeats,
    doubt_from_shape,
    find_counts,
    order_by_columns,
    order_by_counts,
    other_columns,
    restarting_columns,
)
from pcutils.trials.people import guess_participant, shared_names
from pcutils.trials.pooling import check_pooling
from pcutils.trials.reward_tables import names_columns, supplied_table
from pcutils.trials.runs import find_runs, read_labels, usual_conditions, with_conditions
from pcutils.trials.scale import checked_range
from pcutils.trials.unknowns import require_known

Columns = Hashable | Sequence[Hashable]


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
        Response times, in any unit. An empty one, or a code such as -1 or 999, is unknown.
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
    >>> check_trials(pd.DataFrame({"state": list("xyx"), "action": ["f", "j", ""], "reward": 1}))
    <1 person, with 1 run of 3 trials; rewards from 1 to 1>
    """
    if not isinstance(trials, pd.DataFrame):
        raise TypeError("The trials must be a pandas DataFrame; read_trials(path) gives one.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if similar not in (None, "same", "different"):
        raise ValueError(f"similar must be 'same' or 'different', not {similar!r}.")
    if not len(trials):
        raise ValueError("No usable trials: the table has no rows.")
    table = trials
    notes: list[str] = []
    reading = Reading(decimal, similar, tuple(find_columns(table, real)), tuple(several(where)))

    # Which column is which.
    cues = find_columns(table, state, "state")
    action = find_column(table, action)
    reward = None if reward is None else find_column(table, reward)
    rt = None if rt is None else find_column(table, rt)
    correct = None if correct is None else find_column(table, correct)
    people = find_columns(table, participant, "participant")
    blocks = find_columns(table, block, "block")
    factors = find_columns(table, conditions)
    by = find_columns(table, by)
    by = [name for name in people if name not in by] + by
    by = list(dict.fromkeys(by + blocks))
    if action in cues or {*cues, action} & {*by, *factors}:
        raise ValueError(
            "The state, the action, and the runs or conditions must be different columns."
        )

    # Which rows are trials.
    states = _states(table, cues)
    keys = Labels.of(table[action], keys=True)
    rows, left_out = _trial_rows(table, where, states, keys, reward, no_state, reading)
    if no_state is None or several(no_state):  # With (), every state is said to be real.
        for name in cues:
            labels = states if len(cues) == 1 else Labels.of(table[name])
            require_known(labels.take(rows), table.index[rows], reading)

    # The design: runs, people and conditions.
    run, runs = find_runs(table, by, rows, reading, notes)
    participant_question = None
    if participant is None:
        people, participant_question = guess_participant(runs, blocks + factors)
    if conditions is None:
        factors = usual_conditions(runs, people, blocks)
    split_by = [name for name in factors if name not in runs]
    splits = [read_labels(table[name], rows, reading, notes, run) for name in split_by]

    roles = [*cues, action, reward, rt, *runs, *factors]
    others = other_columns(table, roles)
    counts = find_counts(others, rows, run)
    if people:
        # A file that the user put in `by` is said to be one of a person's runs.
        exempt = [*cues, action, SOURCE] if SOURCE in by else [*cues, action]
        names = _design_columns(table, factors, exempt)
        settled = find_columns(table, within)
        cells = table[names].iloc[rows]
        shared = shared_names(cells, run, runs, people, list(counts.values()), settled)
        for name, question in shared.items():
            if name not in roles:  # Even the measures would pool two people.
                raise ValueError(question)
            participant_question = participant_question or question

    # The order played.
    arrangement, played = _played_order(
        table, rows, run, splits, order, others, counts, keys, reading, notes
    )
    rows = rows[arrangement]
    splits = [labels.take(arrangement) for labels in splits]

    # What happened on each trial.
    keys = single_presses(keys.take(rows), notes)
    doubt_zero = missed is None and q is None and zero_is_spare(keys, table, rows, n_actions)
    if doubt_zero and correct is not None:
        doubt_zero = not Labels.of(table[correct]).among([0]).any()
    if doubt_zero:
        paid = None
        if reward is not None:
            paid, _ = outcomes.amounts(table[reward].iloc[rows], reading, rewards)
        doubt_zero = zero_may_be_a_miss(keys, paid)
    answered = ~misses(keys, missed, actions, table.columns, doubt_zero)
    shown = Shown(rows, run, states.take(rows).settled(similar), answered)
    if not answered.all():
        rows, run = rows[answered], run[answered]
    chosen = keys.take(answered).settled(similar)
    earned = None if reward is None else outcomes.rewards(table[reward], rows, reading, rewards)
    times = None if rt is None else outcomes.response_times(table[rt], rows, decimal, notes)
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
        runs=runs,
        by=list(runs),
        participant=people,
        conditions=factors,
        splits=splits,
        pool=carries_on,
        reward_range=checked_range(reward_range),
        participant_question=participant_question,
        reward_name=reward,
        rt_name=rt,
        reading=reading,
        left_out=left_out,
        notes=notes,
    )

    # What the choices themselves leave in doubt.
    checked = with_count(checked, n_actions)
    check_options(checked.by_condition)
    if actions is None and q is None:
        check_strays(checked.by_condition, missed)
    checked = settle_count(checked, strict=n_actions is not None)
    task = find_columns(table, q) if names_columns(q) else []
    exempt = [*roles, correct, *task, *find_columns(table, pool)]
    unused = [name for name in table if name not in exempt]
    check_pooling(checked.by_condition, named(BLOCK, unused) if learning else unused)
    return replace(checked, q=supplied_table(checked, q, correct))


def as_trials(trials: pd.DataFrame | Trials, **reading: Any) -> Trials:
    """Check a table by `check_trials`, or pass on trials that it has checked already.

    One analysis of checked trials may still have its own conditions or reward range.
    """
    if not isinstance(trials, Trials):
        return check_trials(trials, **reading)
    conditions = reading.pop("conditions", None)
    reward_range = reading.pop("reward_range", None)
    usual = {name: p.default for name, p in inspect.signature(check_trials).parameters.items()}
    for name, value in reading.items():
        if value is not None and not (isinstance(value, str) and value == usual.get(name)):
            raise TypeError(f"These trials are checked already. Give {name}= to check_trials.")
    if conditions is not None:
        before = [labels.name for labels in trials.splits]
        trials = with_conditions(trials, find_columns(trials.table, conditions))
        dropped = [name for name in before if name not in [*trials.conditions, *trials.pool]]
        check_pooling(trials.by_condition, dropped)
    if reward_range is not None:
        trials = replace(trials, reward_range=checked_range(reward_range))
    return trials


def _trial_rows(
    table: pd.DataFrame,
    where: str | Sequence[str],
    states: Labels,
    keys: Labels,
    reward: Hashable | None,
    no_state: Any,
    reading: Reading,
) -> tuple[Codes, dict[str, int]]:
    """Give the rows that are trials, and the number left out for each reason."""
    kept = np.ones(len(table), bool)
    left_out: dict[str, int] = {}

    def keep(rows: Mask, reason: str) -> None:
        if n_dropped := np.count_nonzero(kept & ~rows):
            left_out[reason] = int(n_dropped)
            kept[~rows] = False

    rules = filters.parse(where)
    for rule in rules:
        keep(rule.holds(table, reading.decimal), f"filtered out by {rule}")
    keep(~_stateless(table, states, keys, reward, kept, no_state), "no state")
    if not kept.any():
        reasons = "; ".join(f"{reason}: {n:,}" for reason, n in left_out.items())
        raise ValueError(f"No usable trials: every row was left out ({reasons}).")
    for rule in rules:
        rule.check_kept(table, kept, reading)
    return np.flatnonzero(kept), left_out


def _design_columns(
    table: pd.DataFrame, conditions: list[Hashable], exempt: list[Hashable]
) -> list[Hashable]:
    """Name the columns that may hold a group, a file, a block or a condition."""
    names = table.columns.drop_duplicates(keep=False)
    found = [*named(GROUP, names), *conditions]
    if SOURCE in names:
        found += [SOURCE, *named(BLOCK, names), *named(CONDITION, names)]
    return [name for name in dict.fromkeys(found) if name not in exempt]


def _played_order(
    table: pd.DataFrame,
    rows: Codes,
    run: Codes,
    splits: list[Labels],
    order: Columns,
    others: list[pd.Series],
    counts: dict[Hashable, Floats],
    keys: Labels,
    reading: Reading,
    notes: list[str],
) -> tuple[Codes, Order]:
    """Give the arrangement of `rows` that puts each run in order, and what is known of that."""
    part = run  # the runs, split by condition
    for labels in splits:
        part = combine(part, labels.codes)[0]
    as_they_are = np.arange(len(rows))
    if given := find_columns(table, order):
        return order_by_columns(table[given].iloc[rows], run, part, reading)
    if order is not None:
        return as_they_are, Order({}, known=True)
    if not counts:
        restarting = restarting_columns(others, rows, run)
        return as_they_are, Order(restarting, doubt=doubt_from_shape(others, rows, part))
    arrangement, played = order_by_counts(counts, run, part, notes)
    if played.scrambled:
        for name, count in played.counts.items():
            check_repeats(table, name, count, rows[arrangement], part[arrangement], keys)
    return arrangement, played


def _states(table: pd.DataFrame, cues: list[Hashable]) -> Labels:
    """Label the states. One that has several columns is empty if any of them is."""
    if not cues:
        return Labels(None, np.zeros(len(table), np.intp), pd.Index([1]), ["1"])
    first, *others = (Labels.of(table[name]) for name in cues)
    if not others:
        return first
    parts = pd.DataFrame({x.name: np.array(x.texts, object)[x.codes] for x in (first, *others)})
    joined = parts.iloc[:, 0].str.cat(parts.iloc[:, 1:], sep="|")
    joined[parts.isin(["", "n/a"]).any(axis=1)] = ""
    return Labels.of(joined.rename("|".join(map(str, cues))))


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
        listed = several(no_state)
        return states.rows(states.among(["", *listed]) | states.spelled(NOTHING if listed else ()))
    # BIDS defines n/a as empty. The other words are in doubt only on rows that look like trials.
    nothing = {*NOTHING, "None", "-", "."}
    words = states.spelled(nothing - {"n/a"})
    doubtful = states.rows(words) & kept
    if doubtful.any():
        for cells in [actions] if reward is None else [actions, Labels.of(table[reward])]:
            doubtful &= ~cells.rows(cells.spelled({"", *nothing}))
    if doubtful.any():
        word = states.texts[states.codes[doubtful.argmax()]]
        raise ValueError(
            f"The state {word!r} has a response (first at {first_of(table.index, doubtful)}). If "
            f"such rows are not trials, say --no-state {word} (no_state=[{word!r}] in Python). If "
            "it is a real state, give --no-state with no value (no_state=())."
        )
    return states.rows(words | states.spelled({"", "n/a"}))
