"""Work out who played, and read what is known about each person."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import (
    Codes,
    Floats,
    Labels,
    Mask,
    as_number,
    combine,
    factorize,
    spelling,
)
from pcutils.trials.names import (
    BLOCK,
    CONDITION,
    GROUP,
    PARTICIPANT,
    PARTICIPANT_LIKE,
    SOURCE,
    is_named,
    listing,
    named,
    option,
)
from pcutils.trials.unknowns import unknown_labels


def guess_participant(
    runs: pd.DataFrame, others: list[Hashable]
) -> tuple[list[Hashable], str | None]:
    """Give the column of the runs that names people, if any, and a question if that is doubtful.

    It is one with such a name, or else the first that is not among `others`, nor named like a
    block or a condition.
    """
    others = [*others, *named(BLOCK, runs), *named(CONDITION, runs)]
    candidates = [name for name in runs if name not in others]
    by_name = named(PARTICIPANT, candidates)
    if by_name:
        return by_name[:1], None
    # A site or a cohort is the person only for want of anything else.
    not_groups = [name for name in candidates if not is_named(GROUP, name)]
    candidates = not_groups or candidates
    if len(candidates) < 2 or not _first_is_doubtful(runs[candidates]):
        return candidates[:1], None
    choices = " or ".join(option("participant", [name]) for name in candidates)
    return candidates[:1], f"It is unclear which column names the participant. Say {choices}."


def _first_is_doubtful(candidates: pd.DataFrame) -> bool:
    """Say whether anything speaks against taking the first of these columns for the person."""
    first, *rest = candidates
    if named(PARTICIPANT_LIKE, candidates):  # "subj_value" may or may not be meant.
        return True
    if first == SOURCE:  # A column that is constant in each file may link a person's files.
        most_in_a_file = candidates.groupby(SOURCE)[rest].nunique().max()
        return bool((most_in_a_file == 1).any())

    # People are not named by fractions, and they usually outnumber the levels of anything else.
    labels = candidates[first].unique()
    values = np.array([as_number(spelling(label)) for label in labels])
    has_fractions = (values % 1 > 0).any()
    most_other_levels = candidates[rest].nunique().max()
    return bool(has_fractions or len(labels) < most_other_levels)


def two_people_advice(trials: Trials, columns: list[Hashable]) -> str:
    """Add to a question about columns that divide a run, if they might tell people apart."""
    if not trials.participant or named(BLOCK, columns):
        return ""
    people = option("participant", [*columns, *trials.participant])
    return f" If they are different people who share a name, say {people}."


def shared_names(
    cells: pd.DataFrame,
    run: Codes,
    runs: pd.DataFrame,
    participant: list[Hashable],
    counts: list[Floats],
    within: list[Hashable],
) -> dict[Hashable, str]:
    """Ask about each group, site or file in two of which one participant seems to be at once.

    That happens when each numbers its people from 1. `cells` has the trials' columns that could
    show it, and `counts` are their counts of trials. `within` names the columns of which the user
    says that one person can have several levels. Returns a question for each column in doubt.
    """
    suspects = named(GROUP, cells)
    if SOURCE in cells and SOURCE in runs:
        suspects.append(SOURCE)

    questions = {}
    for name in suspects:
        if name in participant or name in within:
            continue
        unit = _runs_without(name, cells, run, runs, participant)
        clash = _in_two_at_once(cells[name], unit, counts)
        if not clash.any():
            continue
        first = clash.argmax()
        who = listing(runs[participant].iloc[run[first]])
        in_first_unit = clash & (unit == unit[first])
        levels = listing(cells[name][in_first_unit].unique())
        questions[name] = (
            f"Participant {who} has the levels {levels} of {name!r}. If they are different "
            f"people who share a name, say {option('participant', [name, *participant])}. If "
            f"one person can have several, say {option('within', [*within, name])}."
        )
        if name == SOURCE:
            questions[name] += " If one file is a copy of another, leave it out."
    return questions


def _runs_without(
    name: Hashable, cells: pd.DataFrame, run: Codes, runs: pd.DataFrame, participant: list[Hashable]
) -> Codes:
    """Number each trial's run as it would be if neither this column nor the file split runs."""
    kept = [other for other in runs if other in participant or other not in (name, SOURCE)]
    unit_of_run = runs.groupby(kept, observed=True).ngroup().to_numpy()
    unit = unit_of_run[run]
    if name == SOURCE:  # One person may have a file for each session or condition.
        for other in cells.columns.drop(SOURCE):
            unit = combine(unit, factorize(cells[other]).codes).codes
    return unit


def _in_two_at_once(column: pd.Series, unit: Codes, counts: list[Floats]) -> Mask:
    """Mark the rows whose unit has two of the column's groups, as two people would."""
    labels = Labels.of(column).settled("same")
    unknown = labels.spelled(["", *unknown_labels(labels)])
    known = ~labels.rows(unknown)
    clash = np.zeros(len(unit), bool)
    if not known.any():
        return clash
    unit = unit[known]
    group = labels.codes[known]
    in_two = _has_two_labels(unit, group)
    if not in_two.any():
        return clash

    if counts:
        two_people = any(_share_a_trial(unit, group, count[known]) for count in counts)
    else:
        two_people = _come_one_after_another(unit, group)
    clash[known] = in_two & two_people
    return clash


def _share_a_trial(unit: Codes, group: Codes, count: Floats) -> bool:
    """Say whether two groups of a unit have the same trial, as two people each have a trial 1."""
    number = factorize(pd.Series(count)).codes
    trial = combine(unit, number).codes
    return bool(_has_two_labels(trial, group).any())


def _come_one_after_another(unit: Codes, group: Codes) -> bool:
    """Say whether each group's rows are together in their unit, as a person's would be.

    A kind of stimulus would come and go.
    """
    pairs = combine(unit, group)
    by_unit = np.argsort(unit, kind="stable")
    n_stretches = 1 + np.count_nonzero(np.diff(pairs.codes[by_unit]))
    return bool(n_stretches == len(pairs.first))


def _has_two_labels(unit: Codes, label: Codes) -> Mask:
    """Say, for each row, whether its unit has more than one label."""
    n_labels = np.bincount(combine(unit, label).first)
    return n_labels[unit] > 1
