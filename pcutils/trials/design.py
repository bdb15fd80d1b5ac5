"""Read the design of an experiment: which column is which, and its runs, people and conditions."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import pandas as pd

from pcutils.trials.checked import Reading
from pcutils.trials.labels import Codes, Floats, Labels, combine
from pcutils.trials.names import BLOCK, CONDITION, GROUP, SOURCE, find_column, find_columns, named
from pcutils.trials.people import guess_participant, shared_names
from pcutils.trials.runs import find_runs, read_labels, usual_conditions

#: The name of a column, or several names, or None.
Columns = Hashable | Sequence[Hashable]


class Roles(NamedTuple):
    """The columns that the user named, as the table spells them."""

    state: list[Hashable]
    action: Hashable
    reward: Hashable  # None if there is none, as for the next two
    rt: Hashable
    correct: Hashable
    by: list[Hashable]  # what makes a run, with the participant and the blocks
    blocks: list[Hashable]
    participant: list[Hashable] | None  # None if it is left to be guessed
    conditions: list[Hashable] | None  # likewise


class Design(NamedTuple):
    """The runs, people and conditions of some rows. Most fields become those of `Trials`."""

    run: Codes  # each row's run
    runs: pd.DataFrame  # the labels of each run
    participant: list[Hashable]
    conditions: list[Hashable]
    splits: list[Labels]  # the conditions that are not columns of ``runs``, on each row
    participant_question: str | None
    in_use: list[Hashable]  # the columns of runs, conditions, states, actions, rewards and times

    def split_runs(self) -> Codes:
        """Give each row's run, split by condition. With no ``splits``, that is ``run`` itself."""
        part = self.run
        for labels in self.splits:
            part = combine(part, labels.codes).codes
        return part


def find_roles(
    table: pd.DataFrame,
    *,
    state: Columns,
    action: Hashable,
    reward: Hashable,
    rt: Hashable,
    correct: Hashable,
    by: Columns,
    block: Columns,
    participant: Columns,
    conditions: Columns,
) -> Roles:
    """Find the columns that these keywords of `check_trials` name."""
    state_columns = find_columns(table, state, role="state")
    action = find_column(table, action)
    reward = None if reward is None else find_column(table, reward)
    rt = None if rt is None else find_column(table, rt)
    correct = None if correct is None else find_column(table, correct)
    people = find_columns(table, participant, role="participant")
    blocks = find_columns(table, block, role="block")
    condition_columns = find_columns(table, conditions)

    # Unless `by` has them already, the participant goes before it and the blocks after it.
    given_by = find_columns(table, by)
    leading = [name for name in people if name not in given_by]
    run_columns = list(dict.fromkeys([*leading, *given_by, *blocks]))

    of_trial = {*state_columns, action}
    of_design = {*run_columns, *condition_columns}
    if action in state_columns or of_trial & of_design:
        raise ValueError(
            "The state, the action, and the runs or conditions must be different columns."
        )
    return Roles(
        state=state_columns,
        action=action,
        reward=reward,
        rt=rt,
        correct=correct,
        by=run_columns,
        blocks=blocks,
        participant=None if participant is None else people,
        conditions=None if conditions is None else condition_columns,
    )


def read_design(
    table: pd.DataFrame, rows: Codes, roles: Roles, reading: Reading, notes: list[str]
) -> Design:
    """Sort some rows into runs, and guess the participant and the conditions if need be."""
    run, runs = find_runs(table, roles.by, rows, reading, notes)

    participant = roles.participant
    question = None
    if participant is None:
        not_people = roles.blocks + (roles.conditions or [])
        participant, question = guess_participant(runs, not_people)

    conditions = roles.conditions
    if conditions is None:
        conditions = usual_conditions(runs, participant, roles.blocks)
    splits = []
    for name in conditions:
        if name not in runs:
            splits.append(read_labels(table[name], rows, reading, notes, run))

    in_use = [*roles.state, roles.action, roles.reward, roles.rt, *runs, *conditions]
    return Design(run, runs, participant, conditions, splits, question, in_use)


def check_people(
    table: pd.DataFrame,
    rows: Codes,
    roles: Roles,
    design: Design,
    counts: list[Floats],
    within: Columns,
) -> Design:
    """Ask if two people seem to share a name, as when each site numbers its own from 1.

    If the column that tells them apart is in use, the measures keep them apart anyway. The
    question is then kept in the design, for the analyses that need to know who is who.

    `counts` are the rows' counts of trials, and `within` is the keyword of `check_trials`.
    """
    if not design.participant:
        return design
    settled = find_columns(table, within)
    cells = table[_telling_columns(table, roles, design)].iloc[rows]
    questions = shared_names(cells, design.run, design.runs, design.participant, counts, settled)
    for name, question in questions.items():
        if name not in design.in_use:
            raise ValueError(question)
        if design.participant_question is None:
            design = design._replace(participant_question=question)
    return design


def _telling_columns(table: pd.DataFrame, roles: Roles, design: Design) -> list[Hashable]:
    """Name the columns that may hold a group, a file, a block or a condition."""
    names = table.columns.drop_duplicates(keep=False)
    found = [*named(GROUP, names), *design.conditions]
    if SOURCE in names:
        found += [SOURCE, *named(BLOCK, names), *named(CONDITION, names)]

    exempt = [*roles.state, roles.action]
    if SOURCE in roles.by:  # The user has said that a file is one of a person's runs.
        exempt.append(SOURCE)
    return [name for name in dict.fromkeys(found) if name not in exempt]
