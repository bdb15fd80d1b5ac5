"""Compare the measures of a policy between conditions, within and between participants."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pcutils.complexity import from_counts, stochasticity
from pcutils.measures.factorial import Outcome, evaluate_term, groups_of_cells, terms_of
from pcutils.measures.gaps import gaps
from pcutils.measures.summary import summarize
from pcutils.measures.thinning import common_counts, thinned
from pcutils.theory.optimal import reward_at
from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.labels import Codes, Floats, Labels
from pcutils.trials.names import listing
from pcutils.trials.reader import Columns, as_trials
from pcutils.trials.tasks import Task, run_tasks

#: The measures that are compared, if the trials have what they need.
MEASURES = ("complexity", "stochasticity", "reward", "reward_per_trial", "gap", "rt")
#: Those whose bias depends on the number of trials, and which are therefore measured on subsamples.
THINNED = ("complexity", "stochasticity", "gap")
#: The most levels of one condition, and cells of the design. More suggest a continuous column.
MAX_LEVELS = 30
MAX_CELLS = 200
#: The gap is not compared if it is empty in more than this share of any cell's blocks. It is
#: likelier to be known for some policies than for others, so the rest would mislead.
MAX_EMPTY_GAPS = 0.05
#: Solving a frontier is slow, so it is done for only one in so many of a block's subsamples.
FRONTIER_EVERY = 4


def compare_conditions(
    trials: pd.DataFrame | Trials,
    state: Columns = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    by: Columns = None,
    missed: Any = None,
    *,
    conditions: Columns = None,
    **options: Any,
) -> pd.DataFrame:
    """Test how each measure depends on the conditions: main effects, interactions and contrasts.

    The tests are on each participant's mean in each cell of the design, and allow for unequal
    variances. With two levels they are the paired or Welch t test. Complexity, stochasticity and
    the gap are measured at a common number of trials for each state, by averaging over subsamples.

    Parameters
    ----------
    trials, state, action, reward, by, missed
        As in `check_trials`. Include the block in `by` if a condition has several.
    conditions : column name or list of them, optional
        The factors, as in `check_trials`. One is within participants if anybody has two of its
        levels.
    **options
        `participant` and the other keywords of `check_trials`; and `estimator`, `unit`,
        `miss_reward` and `seed`, as in `summarize`.

    Returns
    -------
    pandas.DataFrame
        One row per ``measure`` and ``term``. Its ``kind`` is "main effect" (``group``),
        "interaction" (``group:set_size``) or "contrast" (``group: patient - control``). Each has
        ``F``, ``df1``, ``df2`` and ``p``, from the ``n`` participants who have every cell that it
        needs. A contrast has the ``difference`` in the measure's unit, averaged over the other
        factors, with a 95% interval from ``low`` to ``high``; that and its ``p`` have Bonferroni's
        correction for all the pairs of its factor. ``note`` says why a row is empty. ``attrs``
        lists the ``"within"`` and ``"between"`` factors, and has those of `condition_means`.
    """
    means = condition_means(
        trials, state, action, reward, by, missed, conditions=conditions, **options
    )
    return compare_means(means)


def compare_means(means: pd.DataFrame) -> pd.DataFrame:
    """Test condition means that you have already, without measuring the trials again.

    Parameters
    ----------
    means : DataFrame
        As `condition_means` returned it. Its ``attrs`` say what its index holds.

    Returns
    -------
    DataFrame
        What `compare_conditions` gives for the same arguments, in the units of ``means``.
    """
    if not {"participant", "conditions", "empty"} <= set(getattr(means, "attrs", {})):
        raise ValueError("compare_means takes the table that condition_means returns.")
    person = means.groupby(level=means.attrs["participant"], observed=True).ngroup().to_numpy()
    n_people = person.max() + 1
    labels = means.index.to_frame(index=False)
    factors = [Labels.of(labels[name]) for name in means.attrs["conditions"]]
    within = [factor.name for factor in factors if _varies_within(person, factor)]
    between = [factor.name for factor in factors if factor.name not in within]

    shape = [len(factor.texts) for factor in factors]
    cell = np.ravel_multi_index([factor.codes for factor in factors], shape)
    group = groups_of_cells(shape, [factor.name in between for factor in factors])
    terms = list(terms_of(factors))

    rows = []
    for measure in means:
        scores = np.full((n_people, len(group)), np.nan)  # people x cells
        scores[person, cell] = means[measure].to_numpy()
        why_empty = means.attrs["empty"].get(measure)
        for term in terms:
            outcome = Outcome(note=why_empty) if why_empty else evaluate_term(term, scores, group)
            rows.append((measure, term.name, term.kind, *outcome))

    result = pd.DataFrame(rows, columns=["measure", "term", "kind", *Outcome._fields])
    result.attrs = means.attrs | {"within": within, "between": between}
    return result


def _varies_within(person: Codes, factor: Labels) -> bool:
    """Say whether anybody has two levels of a factor."""
    levels_of_people = set(zip(person, factor.codes, strict=True))
    return len(levels_of_people) > len(set(person))


def condition_means(
    trials: pd.DataFrame | Trials,
    state: Columns = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    by: Columns = None,
    missed: Any = None,
    *,
    conditions: Columns = None,
    estimator: str = "jackknife",
    unit: str = "bits",
    miss_reward: float = 0,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """Give the values that `compare_conditions` tests, from the same arguments.

    Returns
    -------
    pandas.DataFrame
        A column for each measure, in the units of `summarize`, indexed by the participant and the
        conditions. Each value is a mean over blocks. ``attrs`` has the common number of
        ``"trials_per_state"``, the number of blocks that were ``"too_short"`` for the measures
        that use it, and the reason why any measure is ``"empty"``.
    """
    columns = {"state": state, "action": action, "reward": reward, "by": by}
    trials = as_trials(trials, **columns, missed=missed, conditions=conditions, **reading)
    used = trials.by_condition
    factors = used.conditions
    _check_design(used, factors)
    blocks = summarize(
        used, estimator=estimator, unit=unit, miss_reward=miss_reward, shuffles=0, frontier=False
    )
    labels = blocks.columns[: len(used.runs.columns)]
    blocks = blocks.drop(columns=labels)  # One of them, such as "gap", could pass for a measure.
    cell = used.runs.groupby(factors, observed=True).ngroup().to_numpy()
    n_trials = blocks["n_trials"].to_numpy()
    keep, trials_per_state = common_counts(n_trials, blocks["n_states"].to_numpy(), cell)

    tasks = {}  # each block's task, if its gap is to be compared
    empty = {}
    if used.reward is not None:
        tasks = {task.run: task for task in run_tasks(used, tally(used))}
        found = gaps(blocks, used, tasks.values(), unit, seed, debias=False)
        why_empty = _why_gaps_are_empty(found, keep, cell)
        if why_empty:
            empty["gap"] = why_empty
            blocks["gap"] = np.nan
            tasks = {}
        else:
            # Under a shared table, a condition that happened to pay less would seem to forgo more.
            windfall = pd.Series({run: task.windfall for run, task in tasks.items()}, blocks.index)
            blocks["gap"] = found["gap"] + windfall.groupby(cell).transform("mean")

    # Measure again, on subsamples, each block that is longer than the common length.
    values = {name: blocks[name].to_numpy(copy=True) for name in THINNED if name in blocks}
    for run, draws in thinned(used, keep, cell, seed):
        complexities = from_counts(draws, estimator, unit)
        if tasks:
            task = tasks[run]
            whole_height = reward_at(task.q_low, values["complexity"][run], task.p_state, unit=unit)
            values["gap"][run] += _mean_height(task, draws, complexities, unit) - whole_height
        values["complexity"][run] = complexities.mean()
        values["stochasticity"][run] = stochasticity(draws, estimator, unit).mean()
    for name, column in values.items():
        blocks[name] = np.where(keep > 0, column, np.nan)

    measures = [name for name in MEASURES if name in blocks]
    if used.reward is not None and not used.n_missed.any():
        measures.remove("reward_per_trial")  # Without misses it is the same as the reward.
    index_names = dict.fromkeys([*used.participant, *factors])  # each name once, in order
    keys = [used.runs[name] for name in index_names]
    means = blocks[measures].groupby(keys, observed=True, sort=False).mean()
    too_short = (keep == 0) & (n_trials > 0)
    means.attrs = {
        "estimator": estimator,
        "unit": unit,
        "participant": used.participant,
        "conditions": factors,
        "trials_per_state": float(trials_per_state),
        "too_short": int(too_short.sum()),
        "empty": empty,
    }
    return means


def _check_design(trials: Trials, factors: list[Hashable]) -> None:
    """Refuse a design with no participants, nothing to compare, or too many cells."""
    trials.require_participant()
    if set(trials.participant) <= set(factors):
        raise ValueError(
            "Name the column that identifies each person with --participant (participant= in "
            "Python). It can't also be a condition."
        )
    levels = trials.runs[factors].nunique()
    if not factors or levels.min() < 2:
        lone = f" {listing(levels.index[levels < 2])} has only one." if factors else ""
        raise ValueError(f"A comparison needs a condition, and each needs two levels.{lone}")
    n_cells = levels.astype(float).prod()
    if n_cells > MAX_CELLS or levels.max() > MAX_LEVELS:
        raise ValueError(
            f"The conditions {listing(factors)} make {n_cells:,.0f} cells. The limits are "
            f"{MAX_LEVELS} levels of a condition and {MAX_CELLS} cells: put continuous values into "
            "a few bins."
        )


def _why_gaps_are_empty(found: pd.DataFrame, keep: Codes, cell: Codes) -> str | None:
    """Give the commonest reason, if too many of the gaps `found` are empty in any one cell."""
    is_empty = found["gap"].isna() & (keep > 0)
    if is_empty.groupby(cell).mean().max() <= MAX_EMPTY_GAPS:
        return None
    reason = found["gap_note"][is_empty].mode()[0]
    return f"Empty in {is_empty.sum():,} of {len(found):,} blocks. {reason}"


def _mean_height(task: Task, draws: Codes, complexities: Floats, unit: str) -> float:
    """Average the frontier's height over a block's subsamples, which are tables of counts."""
    heights = []
    for draw in range(0, len(draws), FRONTIER_EVERY):
        visits = draws[draw].sum(axis=1)
        p_state = visits / visits.sum()
        heights.append(reward_at(task.q_low, complexities[draw], p_state, unit=unit))
    return float(np.mean(heights))
