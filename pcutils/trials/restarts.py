"""Stop an analysis of learning when the table shows that a run is really several.

A count is a column that numbers the trials. The signs of several runs are a count that starts
again, and a block that stops and later resumes.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Mask, combine, factorize
from pcutils.trials.names import (
    BLOCK,
    CONDITION,
    GROUP,
    PARTICIPANT_LIKE,
    first_of,
    is_named,
    listing,
    named,
    option,
)
from pcutils.trials.offers import check_options
from pcutils.trials.order import AS_THEY_ARE, is_scrambled, run_by_run, steps
from pcutils.trials.people import two_people_advice
from pcutils.trials.pooling import check_pooling

#: A column that divides runs into pieces shorter than this, on average, doesn't name blocks.
SHORTEST_BLOCK = 3


def require_learning_runs(trials: Trials) -> None:
    """Ask what an analysis of learning must know: who played, and where learning starts afresh."""
    trials.require_participant()
    require_order(trials)
    if trials.splits:  # Reading looked within each condition, and learning carries on across them.
        if trials.options is None:
            check_options(trials)
        blocks = named(BLOCK, [labels.name for labels in trials.splits])
        check_pooling(trials, [name for name in blocks if name not in trials.pool])


def require_order(trials: Trials) -> None:
    """Ask, unless each run is one sequence of trials in the order played."""
    if trials.order.doubt:
        raise ValueError(trials.order.doubt)
    for name, count in trials.order.counts.items():
        if (steps(count, trials.shown.run) <= 0).any():
            _check_count(trials, name, count)
    _check_resumed(trials)


def _check_count(trials: Trials, name: Hashable, count: Floats) -> None:
    """Ask about a count that starts again within a run, unless the run is said to carry on."""
    shown = trials.shown
    places = run_by_run(count, shown.run)
    rows = shown.rows[places]
    run = shown.run[places]
    count = count[places]
    same_run = np.diff(run) == 0
    restarts = same_run & (np.diff(count) <= 0)
    scrambled = is_scrambled(count, run)
    candidates = _possible_blocks(trials, rows, run, same_run & ~restarts, scrambled)

    # The count may start again in each level of a column across which the run is said to carry on.
    block = run
    if not scrambled:
        pooled = [column for column in candidates if column in trials.pool]
        for column in pooled:
            block = combine(block, candidates.pop(column)).codes
        if (steps(count, block) > 0).all():
            return

    where = first_of(trials.table.index, rows[1:][restarts])
    fault = "goes backwards or stands still" if scrambled else "starts again"
    problem = f"The count {name!r} {fault} within a run (first at {where})"
    columns = _explanation(count, block, candidates)
    if not columns:
        raise ValueError(
            f"{problem}, and no column says why. If learning starts afresh there, add a column of "
            "blocks to the table and to --by (by= in Python). If it carries on, and the rows are "
            f"in the order played, {AS_THEY_ARE}"
        )
    if scrambled:
        carry_on = option("order", [*columns, name])
    else:
        carry_on = option("pool", [*trials.pool, *columns])
    advice = _advice(trials, columns, carry_on)
    raise ValueError(f"{problem}, and {listing(columns)} would explain that. {advice}")


def _possible_blocks(
    trials: Trials, rows: Codes, run: Codes, rising: Mask, scrambled: bool
) -> dict[Hashable, Codes]:
    """Give the codes of each column that might mark where a count starts again.

    It is named like a block or a person, or it never changes while the count is rising. `rows` and
    `run` have each run's trials together, and `rising` has an entry for each step between them.
    """
    table = trials.table
    by_name = [*named(BLOCK, table), *named(PARTICIPANT_LIKE, table)]
    if scrambled:  # Then only a name can tell.
        by_name += [*named(GROUP, table), *named(CONDITION, table), *trials.conditions]
    taken = [*trials.runs, *trials.order.counts, trials.state.name, trials.action.name]

    candidates = {}
    for name, column in table.items():
        if name in taken:
            continue
        codes = factorize(column.iloc[rows]).codes
        steady = not np.diff(codes)[rising].any()
        n_blocks = len(combine(run, codes).first)
        long_enough = SHORTEST_BLOCK * n_blocks <= len(rows)
        if long_enough and (name in by_name or steady):
            candidates[name] = codes
    return candidates


def _explanation(count: Floats, block: Codes, candidates: dict[Hashable, Codes]) -> list[Hashable]:
    """Choose columns, one at a time, for as long as they tell apart trials that share a number."""
    number = factorize(pd.Series(count)).codes
    trial = combine(block, number).codes  # Trials that can't yet be told apart share a code.

    def merit(name: Hashable) -> tuple[int, bool, int]:
        """Prefer what tells most trials apart, then a block's name, then the fewest levels."""
        n_told_apart = len(combine(trial, candidates[name]).first)
        n_levels = candidates[name].max() + 1
        return n_told_apart, is_named(BLOCK, name), -n_levels

    chosen: list[Hashable] = []
    while candidates:
        best = max(candidates, key=merit)
        finer = combine(trial, candidates[best]).codes
        if finer.max() == trial.max():
            break
        chosen.append(best)
        trial = finer
    return [name for name in candidates if name in chosen]  # in the table's order


def _check_resumed(trials: Trials) -> None:
    """Ask about a block that stops, and resumes later in another session.

    This shows that the numbers of blocks start again, even if no column counts the trials.
    """
    settled = [*trials.runs, *trials.pool]
    sessions = [name for name in named(BLOCK, trials.table) if name not in settled]
    if not sessions or not named(BLOCK, trials.runs):
        return
    places = np.argsort(trials.shown.run, kind="stable")
    rows = trials.shown.rows[places]
    same_run = np.diff(trials.shown.run[places]) == 0
    resumes = same_run & (np.diff(places) > 1)  # Another run's trials came in between.
    # Runs that resume every trial or two are interleaved, and not in sessions.
    if not resumes.any() or SHORTEST_BLOCK * resumes.sum() > len(rows):
        return

    columns = trials.table[list(dict.fromkeys(sessions))]
    for name, column in columns.items():
        session = factorize(column.iloc[rows]).codes
        changes = same_run & (np.diff(session) != 0)
        if changes.any() and resumes[changes].all():
            where = first_of(trials.table.index, rows[1:][changes])
            advice = _advice(trials, [name], option("pool", [*trials.pool, name]))
            raise ValueError(
                f"A run stops, and resumes with another {name!r} (first at {where}). {advice}"
            )


def _advice(trials: Trials, columns: list[Hashable], carry_on: str) -> str:
    """Say how to make these columns start new runs, or name new people, or do neither."""
    by = option("by", [*trials.run_columns, *columns])
    if named(PARTICIPANT_LIKE, columns) and not trials.participant:
        return f"Say {by}."
    advice = f"If learning starts afresh, say {by}. If it carries on, say {carry_on}."
    return advice + two_people_advice(trials, columns)
