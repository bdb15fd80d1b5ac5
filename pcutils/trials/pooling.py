"""Ask when a run holds more than one policy, since pooling them would hide complexity."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Labels, combine, factorize
from pcutils.trials.names import (
    BLOCK,
    CONDITION,
    OUTCOME,
    PARTICIPANT_LIKE,
    is_named,
    named,
    option,
)
from pcutils.trials.people import two_people_advice

#: So many trials show whether a column is worth reading whole.
SCREENED = 2_000
#: Without a telling name, it must keep its value for so many of them, on average.
SCREENED_STRETCH = 10
#: Once it is read whole, it is taken for blocks if most of its stretches are this long.
SHORTEST_STRETCH = 8
#: This share of its stretches may be shorter, as a block that was cut short would be.
SHORT_SHARE = 0.2
#: Pooling must lose this much agreement between trials, or it would hardly change complexity.
LEAST_LOSS = 0.05
#: The loss must also be so many standard errors, as every column of every file is tested.
LEAST_Z = 4
#: And it must be this share of the agreement within blocks, which learning alone doesn't cost.
LEAST_SHARE = 1 / 3


def check_pooling(trials: Trials, names: list[Hashable]) -> None:
    """Ask about any of these columns that divides runs into blocks with different policies."""
    outcomes = named(OUTCOME, names)  # These follow from the actions, so they would seem to matter.
    suspects = [name for name in names if name not in outcomes]
    columns = [column for name, column in trials.table.items() if name in suspects]
    if not columns:
        return
    by_run = np.argsort(trials.run, kind="stable")
    rows = trials.rows[by_run]
    run = trials.run[by_run]
    state = trials.state.codes[by_run]
    action = trials.action.codes[by_run]

    # A column that is named like a block makes the best advice, so those are tried first.
    columns.sort(key=lambda column: not is_named(BLOCK, column.name))
    for column in columns:
        block = _blocks(column, rows, run)
        if block is not None and _policy_differs(run, block, state, action):
            name = column.name
            by = option("by", [*trials.run_columns, name])
            pool = option("pool", [*trials.pool, name])
            raise ValueError(
                f"The policy differs between the levels of {name!r} within a run, and pooling "
                f"different policies hides complexity. To keep them apart, say {by}. To pool "
                f"them, as when learning carries on across a reversal, say {pool}."
                f"{two_people_advice(trials, [name])}"
            )


def _blocks(column: pd.Series, rows: Codes, run: Codes) -> Codes | None:
    """Number the blocks into which a column divides the runs, or give None if it doesn't.

    Such a column is named like a block, a condition or a participant, or has long stretches.
    `rows` and `run` have each run's trials together.
    """
    patterns = [BLOCK, CONDITION, PARTICIPANT_LIKE]
    telling_name = any(is_named(pattern, column.name) for pattern in patterns)
    sample = factorize(column.iloc[rows[:SCREENED]]).codes
    n_changes = np.count_nonzero(np.diff(sample))
    if not telling_name and n_changes > len(sample) / SCREENED_STRETCH:
        return None

    # "Control" among "control" is a slip of the keyboard, and no second block.
    labels = Labels.of(column.iloc[rows]).settled("same")
    block, run_of_block, _ = combine(run, labels.codes)
    if np.diff(run_of_block).all():  # Each run has just one block.
        return None
    if telling_name:
        return block
    edges = np.flatnonzero(np.r_[True, np.diff(block), True])
    stretches = np.diff(edges)
    return block if np.quantile(stretches, SHORT_SHARE) >= SHORTEST_STRETCH else None


class _TrialPairs(NamedTuple):
    """Numbers of pairs of trials. Each field has an entry for each unit: a block, or a run."""

    total: Floats
    same_state: Floats
    same_action: Floats
    same_both: Floats


def _count_pairs(unit: Codes, state: Codes, action: Codes) -> _TrialPairs:
    """Count the pairs of trials within each unit. The arguments have an entry for each trial."""

    def pairs_that_share(kind: Codes) -> Floats:
        n_partners = np.bincount(kind)[kind] - 1
        return np.bincount(unit, weights=n_partners) / 2

    unit_and_state = combine(unit, state).codes
    return _TrialPairs(
        total=pairs_that_share(unit),
        same_state=pairs_that_share(unit_and_state),
        same_action=pairs_that_share(combine(unit, action).codes),
        same_both=pairs_that_share(combine(unit_and_state, action).codes),
    )


def _excess_agreement(pairs: _TrialPairs, n_actions: int) -> Floats:
    """Give P(same action | same state) - P(same action | different states), for each unit."""
    if_same_state = pairs.same_both / pairs.same_state.clip(min=1)

    n_different = pairs.total - pairs.same_state
    n_agreeing = pairs.same_action - pairs.same_both
    if_different = np.full(len(pairs.total), 1 / n_actions)  # chance, for a unit with one state
    np.divide(n_agreeing, n_different, out=if_different, where=n_different > 0)
    return if_same_state - if_different


def _policy_differs(run: Codes, block: Codes, state: Codes, action: Codes) -> bool:
    """Say whether states lead to plainly other actions in one block than in another.

    Two trials agree in their action more often if they share a state. Unlike complexity, that
    excess has no small-sample bias. If one policy only grows sharper or noisier, the excess across
    two blocks is the geometric mean of the excess within each. If states are remapped, it is less.

    The arguments have an entry for each trial. Blocks are numbered on from one run to the next.
    """
    n_runs = run.max() + 1
    n_actions = action.max() + 1
    run_of_block = np.zeros(block.max() + 1, np.intp)
    run_of_block[block] = run

    def sum_by_run(per_block: np.ndarray) -> np.ndarray:
        return np.bincount(run_of_block, weights=per_block, minlength=n_runs)

    def sum_of_products(per_block: np.ndarray) -> np.ndarray:
        """Sum x[i] * x[j] over each run's blocks i and j, where i is not j."""
        return sum_by_run(per_block) ** 2 - sum_by_run(per_block**2)

    # A run's pairs of trials lie either within one of its blocks, or across two.
    in_block = _count_pairs(block, state, action)
    in_run = _count_pairs(run, state, action)
    within = _TrialPairs._make(sum_by_run(counts) for counts in in_block)
    across = _TrialPairs._make(np.subtract(in_run, within))

    shows_policy = in_block.same_state > 0  # A block needs two trials of one state.
    usable_run = (within.same_state > 0) & (across.same_state > 0)
    has_two_policies = sum_by_run(shows_policy) >= 2
    if not (usable_run & has_two_policies).any():
        return False

    # The excess across blocks that one policy would give: the geometric mean for each two blocks,
    # averaged with the product of their sizes as the weight.
    block_size = np.bincount(block) * shows_policy
    root_excess = np.sqrt(_excess_agreement(in_block, n_actions).clip(min=0))
    total_weight = sum_of_products(block_size).clip(min=1)
    expected = sum_of_products(block_size * root_excess) / total_weight

    # How far the excess falls short of that, averaged over the runs by their sizes.
    run_size = sum_by_run(block_size)
    weight = usable_run * run_size / (usable_run @ run_size)
    loss = weight @ (expected - _excess_agreement(across, n_actions))

    # The loss compares two proportions, and one out of n has a variance of at most 1 / (4 n).
    n_within = within.same_state.clip(min=1)
    n_across = across.same_state.clip(min=1)
    variance = (1 / n_within + 1 / n_across) / 4
    standard_error = np.sqrt(weight**2 @ variance)

    excess_within = weight @ _excess_agreement(within, n_actions)
    return bool(loss > max(LEAST_LOSS, LEAST_Z * standard_error, LEAST_SHARE * excess_within))
