"""Estimate policy complexity, the mutual information of states and actions, from trials."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma, xlogy

from pcutils.units import nats_per

ESTIMATORS = ("jackknife", "plugin", "hutter")
MAX_CELLS = 10_000_000
PRIOR = 0.1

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
    >>> round(policy_complexity([0, 0, 1], [0, 1, 1], estimator="plugin"), 4)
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
    if estimator == "jackknife" and lone > max(10, len(rows) / 2):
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
    estimate = _information(*_prepare(table, estimator, prior))
    if estimator == "jackknife":
        # The correction assumes that states are drawn at random. A design that shows each state
        # equally often has less bias to correct, and a perfect responder would overshoot.
        states, actions = table.sum(axis=-1) > 0, table.sum(axis=-2) > 0
        ceiling = np.log(np.minimum(states.sum(axis=-1), actions.sum(axis=-1)).clip(1))
        estimate = np.where(ceiling > 0, np.minimum(estimate, ceiling), 0 * np.abs(estimate))
    return estimate / scale


def stochasticity(counts: NDArray, estimator: str = "jackknife", unit: str = "bits") -> Floats:
    """Estimate H(A|S), in `unit`, from tables of counts as `from_counts` takes them."""
    table, log = _prepare(counts.astype(float), estimator, PRIOR)
    visits = table.sum(axis=-1)
    weighted = (table * (log(visits)[..., None] - log(table))).sum(axis=(-2, -1))
    return weighted / visits.sum(axis=-1) / nats_per(unit)


def _prepare(table: Floats, estimator: str, prior: float) -> tuple[Floats, Log]:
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
    """Mutual information in nats."""
    states, actions = counts.sum(axis=-1), counts.sum(axis=-2)
    total = states.sum(axis=-1)
    weighted = (
        (counts * log(counts)).sum(axis=(-2, -1))
        - (states * log(states)).sum(axis=-1)
        - (actions * log(actions)).sum(axis=-1)
    )
    return weighted / np.where(total > 0, total, np.nan) + log(total)


def jackknife_step(n: Floats) -> Floats:
    """Give what one trial adds to n log n; leaving out each trial in turn reduces to this."""
    fewer = np.maximum(n - 1, 0)
    return xlogy(n, n) - xlogy(fewer, fewer)


def _codes(labels: Any, name: str) -> tuple[NDArray[np.intp], int]:
    """Give each distinct label a number from 0, and count the labels."""
    if np.isscalar(labels) or getattr(labels, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one-dimensional, with one label per trial.")
    codes, distinct = pd.factorize(pd.Series(labels))
    if len(codes) == 0:
        raise ValueError(f"{name} is empty: there are no trials.")
    if missing := int((codes < 0).sum()):
        raise ValueError(f"{name} has {missing} missing values. Drop those trials or label them.")
    return codes, len(distinct)
