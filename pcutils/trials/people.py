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
    if by_name := named(PARTICIPANT, candidates):
        return by_name[:1], None
    # A site or a cohort is the person only for want of anything else.
    candidates = [name for name in candidates if not named(GROUP, [name])] or candidates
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
        return bool((candidates.groupby(SOURCE)[rest].nunique().max() == 1).any())
    values = np.array([as_number(spelling(label)) for label in candidates[first].unique()])
    is_quantity = (values % 1 > 0).any()
    return bool(is_quantity or len(values) < candidates[rest].nunique().max())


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
    show it, and `counts` are their counts of trials.
    """
    questions = {}
    files = [SOURCE] if SOURCE in cells and SOURCE in runs else []
    for name in [*named(GROUP, cells), *files]:
        if name in participant or name in within:
            continue
        same_run = [other for other in runs if other in participant or other not in (name, SOURCE)]
        unit = runs.groupby(same_run, observed=True).ngroup().to_numpy()[run]
        if name == SOURCE:  # One person may have a file for each session or condition.
            for other in cells.columns.drop(SOURCE):
                unit = combine(unit, factorize(cells[other])[0])[0]
        if (clash := _in_two_at_once(cells[name], unit, counts)).any():
            who = listing(runs[participant].iloc[run[clash][0]])
            levels = listing(cells[name][clash & (unit == unit[clash][0])].unique())
            questions[name] = (
                f"Participant {who} has the levels {levels} of {name!r}. If they are different "
                f"people who share a name, say {option('participant', [name, *participant])}. If "
                f"one person can have several, say {option('within', [*within, name])}."
            )
    return questions


def _in_two_at_once(column: pd.Series, unit: Codes, counts: list[Floats]) -> Mask:
    """Mark the rows whose unit has two groups, as it would if it were two people."""
    labels = Labels.of(column).settled("same")
    known = ~labels.rows(labels.spelled(["", *unknown_labels(labels)]))
    clash = np.zeros(len(unit), bool)
    if not known.any():
        return clash
    unit, group = unit[known], labels.codes[known]
    in_two = _has_two_labels(unit, group)
    if not in_two.any():
        return clash

    if counts:  # Two people each have a trial 1.
        trial_numbers = [factorize(pd.Series(count[known]))[0] for count in counts]
        same_trial = [combine(unit, number)[0] for number in trial_numbers]
        two_people = any(_has_two_labels(trial, group).any() for trial in same_trial)
    else:  # Their rows come one after another, where a kind of stimulus would come and go.
        pair = combine(unit, group)[0]
        n_changes = np.count_nonzero(np.diff(pair[np.argsort(unit, kind="stable")]))
        two_people = n_changes == pair.max()
    clash[known] = in_two & two_people
    return clash


def _has_two_labels(unit: Codes, label: Codes) -> Mask:
    """Say, for each row, whether its unit has more than one label."""
    owners = combine(unit, label)[1]
    return np.bincount(owners)[unit] > 1
