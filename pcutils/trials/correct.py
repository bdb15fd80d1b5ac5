"""Make a reward table from each trial's correct action, and from what right and wrong ones paid."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from pcutils.trials.checked import RewardTable, Trials
from pcutils.trials.labels import Codes, Floats, Labels, Mask, combine, factorize
from pcutils.trials.names import find_columns
from pcutils.trials.options import picked, real_actions
from pcutils.trials.unknowns import unknown_labels

#: Rewards differ between the levels of a column at this p value, which is strict as many are tried.
ALPHA = 0.001
#: The column must also explain this share of their variance. People keep to what has paid, which
#: by itself makes mean rewards differ a little, and a large table would show that.
LEAST_EXPLAINED = 0.01
#: Rewards that differ by less than this share of the largest differ only by rounding.
ROUNDING = 1e-9


def table_from_correct(trials: Trials, name: Hashable) -> RewardTable:
    """Give the table in which the correct action pays one amount on average, and the rest another.

    The two means are pooled over the whole table, except where they are shown to differ.
    """
    assert trials.reward is not None
    correct, n_actions = _correct_actions(trials, name)
    hit = correct == trials.action.codes
    known = ~np.isnan(trials.reward)
    if not (hit & known).any():
        raise ValueError(_no_use(name, "no trial's action is the one that it names"))
    pool, means = _pooled_means(trials, hit, known)
    expected = means[pool, hit.astype(int)]
    if not np.allclose(trials.reward[known], expected[known]):
        _check_random_rewards(trials, name, pool, hit, known)

    # Trials of one kind have the same pool and the same correct action.
    kind, pools, best = combine(pool, correct)
    is_best = np.arange(n_actions) == best[:, None]
    wrong, right = means[pools].T
    values = np.where(is_best, right[:, None], wrong[:, None])
    return RewardTable(values, kind, by_trial=True, correct=name)


def _check_random_rewards(
    trials: Trials, name: Hashable, pool: Codes, hit: Mask, known: Mask
) -> None:
    """Refuse a column of correct actions that is not what decides the chance of a reward.

    `hit` marks the trials that took the correct action, and `known` those whose reward is known.
    """
    assert trials.reward is not None
    reward = trials.reward[known]
    right = hit[known]
    if not right.all() and reward[right].mean() <= reward[~right].mean():
        raise ValueError(_no_use(name, "the actions that it names pay no more than others"))

    cell, _, _ = combine(pool, hit.astype(np.intp))
    action_in_state, _, _ = combine(trials.state.codes, trials.action.codes)
    for split in (trials.action.codes, action_in_state):
        if _explained(reward, cell[known], split[known]):
            raise ValueError(_no_use(name, "rewards also depend on which action was taken"))


def _correct_actions(trials: Trials, name: Hashable) -> tuple[Codes, int]:
    """Give the code of each trial's correct action, and the number of actions."""
    labels = Labels.of(trials.table[name].iloc[trials.rows], keys=True)
    sides = trials.learner_keywords.get("options")
    if isinstance(sides, Mapping):  # It names a key, and the action is the option that it picks.
        options = trials.table[find_columns(trials.table, list(sides.values()))]
        correct_options = picked(options.iloc[trials.rows], labels, sides)
        labels = Labels.of(pd.Series(correct_options))

    # A cell that is empty, or holds a code such as -999, must be an action that people took.
    real = real_actions(trials)
    for text in ["", *unknown_labels(labels)]:
        if text in labels.texts and text not in real:
            found = repr(text) if text else "empty"
            raise ValueError(
                f"Column {name!r} names no correct action on some trials, where it is {found}."
            )

    taken = set(trials.action.texts)
    never_taken = [text for text in labels.texts if text not in taken]
    actions = pd.Index([*trials.action.texts, *never_taken])
    return actions.get_indexer(labels.texts)[labels.codes], len(actions)


def _pooled_means(trials: Trials, hit: Mask, known: Mask) -> tuple[Codes, Floats]:
    """Give each trial's pool, and each pool's mean reward for a wrong and for a right action.

    All trials start in one pool. It is split, by forward selection, by whichever of the state, the
    columns of the runs and the run itself explains most of the rewards, until none explains any.
    """
    assert trials.reward is not None
    reward = trials.reward[known]
    right = hit[known].astype(np.intp)
    pool = np.zeros(len(hit), np.intp)
    means = _means(reward, pool[known], right, otherwise=np.full((1, 2), np.nan))
    if np.array_equal(reward, means[0, right]):  # Being right or wrong explains every reward.
        return pool, means

    columns = [factorize(trials.runs[name])[0][trials.run] for name in trials.runs]
    situation, _, _ = combine(trials.run, trials.state.codes)
    # Coarse splits come first, so that a finer one is taken only for what they leave unexplained.
    tiers = [[trials.state.codes, *columns], [trials.run], [situation]]
    for splits in tiers:
        while True:
            cell, _, _ = combine(pool[known], right)
            shares = [_explained(reward, cell, split[known]) for split in splits]
            if not any(shares):
                break
            pool, parent, _ = combine(pool, splits[np.argmax(shares)])
            means = _means(reward, pool[known], right, otherwise=means[parent])
    return pool, means


def _means(reward: Floats, pool: Codes, right: Codes, otherwise: Floats) -> Floats:
    """Give pools x (wrong, right) mean rewards. A cell with no trial keeps its `otherwise`."""
    cell = 2 * pool + right  # its place in the flattened result
    # Start from any one of the cell's own rewards, and add the mean difference from it. A reward
    # that never varies is then given exactly, as a sum divided by a count would not give it.
    start = otherwise.ravel().copy()
    start[cell] = reward
    n_trials = np.bincount(cell, minlength=len(start))
    difference = np.bincount(cell, reward - start[cell], len(start))
    means = start + difference / n_trials.clip(1)
    return means.reshape(-1, 2)


def _explained(reward: Floats, cell: Codes, split: Codes) -> float:
    """Give the share of the variance within cells that a split explains, or 0 if that is unclear.

    This is a one-way analysis of variance, nested in the cells, with the share adjusted for chance.
    """
    split_cell, _, _ = combine(cell, split)
    squares_before, df_before = _residual(reward, cell)
    squares_after, df_after = _residual(reward, split_cell)
    rounding = len(reward) * (ROUNDING * np.abs(reward).max()) ** 2
    if squares_before <= rounding or not 0 < df_after < df_before:
        return 0.0
    variance_before = squares_before / df_before
    variance_after = max(squares_after, rounding) / df_after
    df_split = df_before - df_after
    f = max(squares_before - squares_after, 0) / df_split / variance_after
    p = fdtrc(df_split, df_after, f)
    share = 1 - variance_after / variance_before
    return share if p < ALPHA and share >= LEAST_EXPLAINED else 0.0


def _residual(reward: Floats, cell: Codes) -> tuple[float, int]:
    """Give the sum of squares about the cells' means, and its degrees of freedom."""
    n = np.bincount(cell)
    means = np.bincount(cell, reward) / n
    squares = np.sum((reward - means[cell]) ** 2)
    return float(squares), len(reward) - len(n)


def _no_use(name: Hashable, reason: str) -> str:
    return (
        f"Column {name!r} does not determine the reward: {reason}. It must hold each trial's best "
        "action, spelt as in the column of actions, and all other actions must pay alike. For any "
        "other task, supply the reward table."
    )
