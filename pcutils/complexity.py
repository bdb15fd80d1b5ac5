"""Estimate policy complexity, the mutual information of states and actions, from trials.

For a table of counts n(s, a) with N trials in all, every estimator here has the form

    [sum n(s, a) log n(s, a) - sum n(s) log n(s) - sum n(a) log n(a)] / N + log N.

The plug-in estimate is exactly that. The others put another function in place of the logarithm:
`jackknife_step` for the jackknife, and digamma(n + 1) for the posterior mean of Hutter (2001),
which also adds a prior to the counts.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma, xlogy

from pcutils.units import nats_per

ESTIMATORS = ("jackknife", "plugin", "hutter")
#: The most states x actions, which keeps continuous labels from filling the memory.
MAX_CELLS = 10_000_000
#: The count that Hutter's estimator adds to each cell, by default.
PRIOR = 0.1
#: The jackknife refuses if most trials have a state of their own, unless they are as few as this.
FEW_LONE_TRIALS = 10

Floats = NDArray[np.float64]
Log = Callable[[Floats], Floats]


def policy_complexity(
    states: ArrayLike,
    actions: ArrayLike,
    estimator: str = "jackknife",
    unit: str = "bits",
    *,
    prior: float = PRIOR,
) -> float:
    """Estimate the policy complexity of one block of trials.

    Parameters
    ----------
    states, actions
        One label per trial, of any hashable kind. Drop missed trials, or give them a label.
    estimator
        ``"jackknife"`` corrects the small-sample bias, and so can be negative. ``"plugin"`` is
        the mutual information of the observed frequencies. ``"hutter"`` is the posterior mean
        under a Dirichlet prior, over the states and actions that occur.
    unit
        ``"bits"`` or ``"nats"``.
    prior
        The count that ``"hutter"`` adds to each cell. The other estimators ignore it.

    Returns
    -------
    float
        The complexity, in `unit`.

    Examples
    --------
    >>> import pcutils
    >>> round(pcutils.policy_complexity([0, 0, 1], [0, 1, 1], estimator="plugin"), 4)
    0.2516
    """
    rows, n_states = _codes(states, "states")
    columns, n_actions = _codes(actions, "actions")
    if len(rows) != len(columns):
        raise ValueError(f"There are {len(rows)} states but {len(columns)} actions.")
    if n_states * n_actions > MAX_CELLS:
        raise ValueError(
            f"{n_states:,} states x {n_actions:,} actions is over the limit of {MAX_CELLS:,} "
            "cells. Bin continuous values first."
        )
    lone = int((np.bincount(rows) == 1).sum())
    if estimator == "jackknife" and lone > max(FEW_LONE_TRIALS, len(rows) / 2):
        raise ValueError(
            f"{lone} of the {len(rows)} trials have a state that occurs only once, so no estimate "
            "can tell attention from chance. Group the states into bins first."
        )
    counts = np.bincount(rows * n_actions + columns, minlength=n_states * n_actions)
    return float(from_counts(counts.reshape(n_states, n_actions), estimator, unit, prior=prior))


def from_counts(
    counts: ArrayLike, estimator: str = "jackknife", unit: str = "bits", *, prior: float = PRIOR
) -> Floats:
    """Estimate policy complexity from one or many tables of counts.

    Parameters
    ----------
    counts
        Numbers of trials, of shape ``(..., states, actions)``. Empty rows and columns are ignored.
    estimator, unit, prior
        As in `policy_complexity`.

    Returns
    -------
    numpy.ndarray
        One complexity per table, in `unit`; NaN for a table with no trials.
    """
    scale = nats_per(unit)
    table = np.asarray(counts, dtype=float)
    if table.ndim < 2 or not np.all(np.isfinite(table) & (table >= 0)):
        raise ValueError("counts must be a states x actions table of non-negative numbers.")
    adjusted, log = _counts_and_log(table, estimator, prior)
    estimate = _information(adjusted, log)
    if estimator == "jackknife":
        # The correction assumes that states are drawn at random. In a design that shows each state
        # equally often, it would take a perfect responder above the most that is possible.
        n_states = np.count_nonzero(table.sum(axis=-1), axis=-1)
        n_actions = np.count_nonzero(table.sum(axis=-2), axis=-1)
        ceiling = np.log(np.minimum(n_states, n_actions).clip(1))
        # With one state or one action the complexity is exactly 0. An empty table stays NaN.
        zero = np.where(np.isnan(estimate), np.nan, 0.0)
        estimate = np.where(ceiling > 0, np.minimum(estimate, ceiling), zero)
    return estimate / scale


def stochasticity(counts: NDArray, estimator: str = "jackknife", unit: str = "bits") -> Floats:
    """Estimate H(A|S), in `unit`, from tables of counts as `from_counts` takes them."""
    table, log = _counts_and_log(counts.astype(float), estimator, PRIOR)
    visits = table.sum(axis=-1)
    surprise = log(visits)[..., None] - log(table)  # minus log π(a|s)
    total_surprise = (table * surprise).sum(axis=(-2, -1))
    return total_surprise / visits.sum(axis=-1) / nats_per(unit)


def _counts_and_log(table: Floats, estimator: str, prior: float) -> tuple[Floats, Log]:
    """Give an estimator's counts and its stand-in for the logarithm: all that sets it apart."""
    if estimator == "plugin":
        return table, lambda n: np.log(np.where(n > 0, n, 1))
    if estimator == "hutter":
        if not 0 <= prior < np.inf:
            raise ValueError(f"prior must be a non-negative number, not {prior}.")
        seen = table.any(axis=-1, keepdims=True) & table.any(axis=-2, keepdims=True)
        return table + prior * seen, lambda n: digamma(n + 1)
    if estimator == "jackknife":
        if np.any(table != np.round(table)):
            raise ValueError("The jackknife needs whole numbers of trials, not proportions.")
        return table, jackknife_step
    raise ValueError(f"estimator must be one of {ESTIMATORS}, not {estimator!r}.")


def _information(counts: Floats, log: Log) -> Floats:
    """Give the mutual information in nats, by the formula at the top of this file."""
    state_counts = counts.sum(axis=-1)
    action_counts = counts.sum(axis=-2)
    n_trials = state_counts.sum(axis=-1)
    over_cells = (counts * log(counts)).sum(axis=(-2, -1))
    over_states = (state_counts * log(state_counts)).sum(axis=-1)
    over_actions = (action_counts * log(action_counts)).sum(axis=-1)
    divisor = np.where(n_trials > 0, n_trials, np.nan)
    return (over_cells - over_states - over_actions) / divisor + log(n_trials)


def jackknife_step(n: Floats) -> Floats:
    """Give what the last of `n` trials adds to n log n.

    The jackknife leaves out each trial in turn. All the trials of a cell have the same effect, so
    its estimate reduces to the plug-in formula with this in place of log n.
    """
    fewer = np.maximum(n - 1, 0)
    return xlogy(n, n) - xlogy(fewer, fewer)


def _codes(labels: Any, name: str) -> tuple[NDArray[np.intp], int]:
    """Give each distinct label a number from 0, and count the labels."""
    if np.isscalar(labels) or getattr(labels, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one-dimensional, with one label per trial.")
    codes, distinct = pd.factorize(pd.Series(labels))
    if len(codes) == 0:
        raise ValueError(f"{name} is empty: there are no trials.")
    missing = np.count_nonzero(codes < 0)
    if missing:
        raise ValueError(f"{name} has {missing} missing values. Drop those trials or label them.")
    return codes, len(distinct)
