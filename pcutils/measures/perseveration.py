"""Test for a bias towards frequent actions, apart from stickiness and favourite keys.

`alternatives` builds the rows and columns of the regression, and `conditional_logit` fits it.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from pcutils.measures.alternatives import (
    CONTROLS,
    FREQUENCY,
    KEYS,
    REPETITION,
    Choices,
    choices_by_run,
)
from pcutils.measures.conditional_logit import ConditionalLogit, Weights
from pcutils.stats import t_table
from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.labels import Codes, Floats
from pcutils.trials.reader import Columns, as_trials
from pcutils.trials.restarts import require_learning_runs

#: With fewer choices between equally paid actions, the regression has too little to go on.
FEWEST_CHOICES = 20
#: States count as unevenly shown if a chi-square test rejects equal shares at this level.
UNEVEN_LEVEL = 0.001
#: One person needs so many runs for a jackknife over them.
FEWEST_RUNS = 5
#: With fewer, each run is cut into this many stretches, which gives an error for repetition only.
N_STRETCHES = 10
#: Keys get weights of their own if they explain less than this share of frequency's variation.
MOST_EXPLAINED = 0.95
#: With uneven states the limit is lower, since some of that variation is then sampling noise.
MOST_EXPLAINED_IF_UNEVEN = 0.75
#: A frequency has to be learnt, so early trials count less towards it. This one counts half.
HALF_LEARNT = 30
#: A logistic curve is close to a normal one scaled by c = 16 sqrt(3) / (15 pi). This is c squared.
FLATTENING = 0.346
#: The controls are approximate: their correction can be off by about this share.
CORRECTION_ERROR = 0.15
#: The regression's columns have single precision. Relative to 1, less than this is rounding error.
ROUNDING = 1e-6
#: A block says nothing about a term if the term's sum of squares is no more than this.
NO_VARIATION = 1e-9


class _Effect(NamedTuple):
    """The weight of one term, in log odds, and its standard error."""

    estimate: float
    se: float


def frequency_bias(
    trials: pd.DataFrame | Trials,
    state: Columns = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    by: Columns = None,
    missed: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Test for a bias towards the actions that a task calls for most, apart from stickiness.

    Each choice is compared only with the actions that would have paid the same in that state, so
    knowing the rewards cannot pass for a bias. Usually these are the errors. A conditional
    logistic regression predicts which of them was taken, from:

    - ``frequency``: the share, from 0 to 1, of the run's trials on which the action is best;
    - ``repetition``: whether it was the last action taken.

    Compression predicts a positive weight on ``frequency``. Softmax predicts none, even with a
    favourite key of each person's own, or a stickiness that fades by a fifth or more on each
    trial. Three things do give the same bias as compression: confusing one state with another; a
    stickiness that lasts for tens of trials; and a favourite key that everyone shares, unless
    the frequent action differs between runs.

    Parameters
    ----------
    trials, state, action, reward, by, missed, **reading
        As in `check_trials`. `q` is needed unless each state has one action that always pays,
        and the others never do.

    Returns
    -------
    pandas.DataFrame
        One row per term: ``estimate`` and ``se`` in log odds per unit of the term, ``df``, the
        two-sided ``p``, and the 95% interval from ``low`` to ``high``. Errors are from a jackknife
        over participants, or over the runs of a single one. That of ``frequency`` also has, in
        quadrature, 15% of its correction for stickiness and learnt values, which is approximate.
        ``attrs["n_choices"]`` counts the choices that had an equally paid alternative.
        ``attrs["notes"]`` says why a row is empty, or that a shared favourite can't be ruled out.
    """
    trials = as_trials(
        trials, state=state, action=action, reward=reward, by=by, missed=missed, **reading
    )
    require_learning_runs(trials)
    if trials.reward is None:
        raise ValueError("The test needs a column of rewards, to know which actions pay the same.")
    uneven = _states_are_uneven(trials)
    blocks = [block for block in choices_by_run(trials, uneven) if len(block.trial)]
    n_choices = sum(len(np.unique(block.trial)) for block in blocks)
    if n_choices < FEWEST_CHOICES:
        raise ValueError(
            f"Only {n_choices} choices had an alternative that pays the same, such as a second "
            f"wrong action. The test needs {FEWEST_CHOICES}: without such ties, a bias cannot be "
            "told from knowing the rewards."
        )

    # The jackknife leaves out one unit at a time: a person, or one block of the only person.
    person = trials.person[[block.run for block in blocks]]
    people, unit = np.unique(person, return_inverse=True)
    alone = len(people) == 1
    few_runs = len(blocks) < FEWEST_RUNS
    if alone:
        n_stretches = N_STRETCHES if few_runs else 1
        blocks = [stretch for block in blocks for stretch in block.stretches(n_stretches)]
        unit = np.arange(len(blocks))

    products = np.array([block.x.T @ block.x for block in blocks], float)  # blocks x terms x terms
    keys_apart = _keys_can_be_told_from_frequency(products.sum(axis=0), uneven)
    frequency, repetition = _estimate(ConditionalLogit(blocks, unit), keys_apart)
    frequency_df = _degrees_of_freedom(products, unit, FREQUENCY)
    repetition_df = _degrees_of_freedom(products, unit, REPETITION)

    notes = []
    if not any(_frequency_varies(block) for block in blocks):
        frequency_df = 0
        notes.append("No frequency: actions that pay the same are best equally often.")
    elif frequency_df < 1 or (alone and (few_runs or not keys_apart)):
        frequency_df = 0
        needs = "two participants, or five runs of one in which the frequent action varies"
        notes.append(f"No frequency: to tell it from a favourite key takes {needs}.")
    elif not keys_apart:
        notes.append("A favourite key that everyone shares would show as frequency too.")
    if repetition_df < 1:
        notes.append("No repetition: too few choices were between the last action and another.")

    df = np.array([frequency_df, repetition_df], float)
    df[df < 1] = np.nan
    estimate = np.where(np.isnan(df), np.nan, [frequency.estimate, repetition.estimate])
    se = np.where(np.isnan(df), np.nan, [frequency.se, repetition.se])
    result = t_table(estimate, se, df, pd.Index(["frequency", "repetition"], name="term"))
    result.attrs = {"n_choices": n_choices, "notes": notes}
    return result.drop(columns="t")


def _states_are_uneven(trials: Trials) -> bool:
    """Say whether runs show some of their states more often than others, beyond chance."""
    chi_square = 0.0
    df = 0
    for batch in tally(trials):
        visits = batch.counts.sum(axis=2)
        n_runs, n_states = visits.shape
        chi_square += stats.chisquare(visits, axis=1).statistic.sum()
        df += n_runs * (n_states - 1)
    return chi_square > stats.chi2.isf(UNEVEN_LEVEL, df)


def _keys_can_be_told_from_frequency(products: Floats, uneven: bool) -> bool:
    """Say whether frequency still varies once it is regressed on the keys' columns.

    It doesn't if the same key is the frequent one in every run. `products` is X'X, for the
    regression's whole table X.
    """
    with_keys = products[FREQUENCY, KEYS]
    if len(with_keys) == 0:
        return False
    inverse = np.linalg.pinv(products[KEYS, KEYS], rtol=ROUNDING)
    explained = with_keys @ inverse @ products[KEYS, FREQUENCY]
    most = MOST_EXPLAINED_IF_UNEVEN if uneven else MOST_EXPLAINED
    return explained < most * products[FREQUENCY, FREQUENCY]


def _estimate(model: ConditionalLogit, keys_apart: bool) -> tuple[_Effect, _Effect]:
    """Give the effects of frequency and of repetition, which come from separate fits.

    Stickiness is measured given how much each action has been used, which absorbs favourite keys.
    Usage would absorb the bias too. So frequency is measured without it, with the controls fixed
    at their weights from the first fit.
    """
    columns = np.arange(model.n_terms)
    keys = columns[KEYS]
    full = model.fit(columns)
    repetition = _Effect(full.estimate[REPETITION], full.se(REPETITION))

    # Favourites that a fit leaves out flatten its other weights (Zeger, Liang & Albert, 1988).
    # A row compares two keys, so it has twice the variance of one.
    is_control = np.isin(columns, CONTROLS)
    variance = _variance_of_favourites(model, full.times(is_control), keys)
    flattening = np.sqrt(1 + FLATTENING * 2 * variance)
    controls = full.times(is_control / flattening)

    free = np.r_[FREQUENCY, keys] if keys_apart else np.array([FREQUENCY])
    controlled = model.fit(free, controls, half_counted=HALF_LEARNT)
    uncontrolled = model.fit(free, half_counted=HALF_LEARNT)
    estimate = controlled.estimate[FREQUENCY]
    correction = uncontrolled.estimate[FREQUENCY] - estimate
    se = np.hypot(controlled.se(FREQUENCY), CORRECTION_ERROR * correction)
    return _Effect(estimate, se), repetition


def _variance_of_favourites(model: ConditionalLogit, controls: Weights, keys: Codes) -> float:
    """Estimate how much the weight on a key varies between units, by the method of moments.

    Take one unit's gradient g and curvature H in the `keys` columns, at the weights that all share.
    Its squared gradient is expected to be trace(H) by chance, plus the variance times sum(H ** 2).
    """
    shared = model.fit(np.r_[FREQUENCY, keys], controls)
    _, gradient, curvature = model.derivatives(shared.estimate, keys)
    curvature = curvature[:, :, KEYS]
    by_chance = curvature.trace(axis1=1, axis2=2).sum()
    excess = np.sum(gradient**2) - by_chance
    return max(excess, 0) / (np.sum(curvature**2) + 1)  # The 1 guards against no curvature.


def _degrees_of_freedom(products: Floats, unit: Codes, term: int) -> int:
    """Count the units in which a term varies, less one. `products` has each block's X'X."""
    varies = products[:, term, term] > NO_VARIATION
    return len(np.unique(unit[varies])) - 1


def _frequency_varies(block: Choices) -> bool:
    """Say whether some choice is known to be between actions of different frequency."""
    return block.best_known and np.abs(block.x[:, FREQUENCY]).max() > ROUNDING
