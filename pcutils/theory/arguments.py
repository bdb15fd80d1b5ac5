"""Check the rewards, state probabilities and betas that describe a task."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.theory.solver import Floats

#: State probabilities may miss a sum of 1 by this much, as when they were typed as decimals.
SUM_TOLERANCE = 1e-6
#: A state that is rarer than this counts as never occurring, or the solver's Newton system would
#: overflow.
LEAST_STATE_PROBABILITY = 1e-250


def check_task(q: Any, p_state: Any) -> tuple[Floats, Floats]:
    """Return a task's rewards and state probabilities as arrays, or say what is wrong with them.

    The rewards `q` have shape (states, actions). `p_state` has shape (states,), or is None for
    states that are equally likely.
    """
    if isinstance(p_state, pd.Series):
        p_state = _in_row_order(p_state, q)
    rewards = _check_rewards(q)
    n_states = len(rewards)
    if p_state is None:
        return rewards, np.full(n_states, 1 / n_states)
    return rewards, _check_state_probabilities(p_state, n_states)


def _check_rewards(q: Any) -> Floats:
    """Return a table of finite rewards as an array."""
    q = as_floats(q, "q")
    if q.ndim != 2 or q.size == 0:
        raise ValueError(
            f"q must have a row for each state and a column for each action, not shape {q.shape}."
        )
    if not np.isfinite(q).all():
        row, column = np.argwhere(~np.isfinite(q))[0]
        raise ValueError(
            f"q must have no NaN or infinite reward, but q[{row}, {column}] is {q[row, column]}."
        )
    return q


def _check_state_probabilities(p_state: Any, n_states: int) -> Floats:
    """Return the probability of each state as an array that sums to 1."""
    p = as_floats(p_state, "p_state")
    if p.shape != (n_states,):
        raise ValueError(
            f"p_state must have one probability for each of the {n_states} states (rows of q), "
            f"not shape {p.shape}."
        )
    if np.isnan(p).any():
        raise ValueError("p_state contains NaN.")
    if (p < 0).any():
        raise ValueError(f"p_state contains a negative probability, {p.min():g}.")
    if abs(p.sum() - 1) > SUM_TOLERANCE:
        raise ValueError(f"p_state must sum to 1, not {p.sum():.7g}; divide it by its sum.")
    return np.where(p > LEAST_STATE_PROBABILITY, p / p.sum(), 0.0)


def check_betas(betas: ArrayLike, *, positive: bool = False) -> Floats:
    """Return one or more betas as a flat array, or say what is wrong with them.

    Zero and infinity are allowed, unless `positive`.
    """
    betas = np.atleast_1d(as_floats(betas, "beta"))
    if betas.ndim != 1 or betas.size == 0:
        raise ValueError(f"betas must be a flat list of numbers, not shape {betas.shape}.")
    if not (betas >= 0).all():
        raise ValueError(f"beta must be zero or more, not negative or NaN; got {betas.min():g}.")
    if positive and (0 in betas or np.inf in betas):
        raise ValueError("Every beta must be above zero and finite; for a limit, try 1e-6 or 1e6.")
    return np.abs(betas)  # This turns -0.0 into 0.0.


def check_count(count: int, name: str) -> None:
    """Refuse a count that is not a whole number from 1 up."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more; got {count!r}.")


def _in_row_order(p_state: pd.Series, q: Any) -> pd.Series:
    """Put labelled state probabilities in the order of the rows of `q`, or refuse to guess."""
    labels = p_state.index
    positions = pd.RangeIndex(len(p_state))  # the labels that pandas gives by default
    rows = q.index if isinstance(q, pd.DataFrame) else positions
    if labels.is_unique and set(labels) == set(rows):
        return p_state.loc[rows]
    # Labels that don't match leave the order as given, which is safe in two cases.
    if labels.equals(positions):  # p_state has no labels of its own.
        return p_state
    if rows.equals(positions) and labels.is_monotonic_increasing:  # q has none; p_state is sorted.
        return p_state
    raise ValueError(
        f"p_state is labelled {labels.tolist()}, but the rows of q are {rows.tolist()}. "
        "Give both the same labels, or give p_state as a list in the order of the rows."
    )


def as_floats(values: Any, name: str) -> Floats:
    """Return an array of floats, or name the argument that can't be one."""
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, in rows of equal length.") from error
