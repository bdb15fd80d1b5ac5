"""What policy compression and softmax each predict in a task, and where they disagree."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, special

from pcutils.theory.arguments import check_task
from pcutils.theory.optimal import beta_at, optimal_policy
from pcutils.theory.softmax import softmax_policy
from pcutils.theory.solver import Floats
from pcutils.units import nats_per

#: Beta is changed by this share each way, to reach both ends of a straight stretch of the frontier.
BETA_NUDGE = 1e-4
#: Softmax's log beta is sought between minus this and this. Beyond, beta counts as 0 or infinite.
LOG_BETA_LIMIT = 40
#: A softmax probability counts as at least this, so that a divergence from it is finite.
LEAST_PROBABILITY = 1e-300
#: Gaps in probability are compared to so many decimals, so the solver's error doesn't break a tie.
GAP_DECIMALS = 6
#: Regrets are rounded to so many decimals, so that those which differ by rounding error are tied.
REGRET_DECIMALS = 12


class Predictions(NamedTuple):
    """Each theory's policy, of shape (states, actions), or (capacities, states, actions)."""

    compression: Floats
    softmax: Floats


def predictions(q: ArrayLike, capacity: float, p_state: ArrayLike | None = None) -> Predictions:
    """Give the compressed policy at a capacity, and the softmax policy that is closest to it.

    The closest softmax policy is the one that would fit the compressed policy's choices best. It
    is also the one that earns the same reward.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`.
    capacity
        The limit on policy complexity, in bits.

    Returns
    -------
    compression, softmax : numpy.ndarray
        The probability of each action (columns) in each state (rows).
    """
    rewards, p = check_task(q, p_state)
    if not capacity >= 0:
        raise ValueError(f"A capacity must be zero or more bits, not {capacity}.")
    compression = _compressed_policy(rewards, capacity, p)
    regret = scaled_regret(rewards)
    beta = _beta_with_equal_regret(compression, regret, p)
    return Predictions(compression, softmax_policy(-regret, beta))


def disagreement(
    q: ArrayLike, capacities: ArrayLike, p_state: ArrayLike | None = None
) -> pd.DataFrame:
    """Find how much, and where, compression and the closest softmax policy disagree.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`.
    capacities
        The limits on policy complexity to try, in bits.

    Returns
    -------
    pandas.DataFrame
        One row per ``capacity``. ``divergence`` is the Kullback-Leibler divergence
        KL(compression ‖ softmax), in bits per trial.
        ``state`` and ``action`` name the choice that compression
        favours most over softmax (by the labels of a DataFrame `q`, or from 0), and
        ``compression`` and ``softmax`` are its probability under each. Where the divergence is
        zero, no choice is favoured, and the first is named.

    Examples
    --------
    >>> import pcutils
    >>> found = pcutils.disagreement([[1, 0], [0, 1]], [0.3], p_state=[0.75, 0.25])
    >>> found[["state", "action"]].to_numpy().tolist()
    [[1, 0]]
    """
    rewards, p = check_task(q, p_state)
    labelled = q if isinstance(q, pd.DataFrame) else pd.DataFrame(rewards)
    limits = check_capacities(capacities)
    predicted = predictions_at_each(rewards, limits, p)

    rows = []
    for capacity, compression, softmax in zip(
        limits, predicted.compression, predicted.softmax, strict=True
    ):
        state, action = _most_favoured(compression, softmax, p)
        rows.append(
            {
                "capacity": capacity,
                "divergence": _divergence(compression, softmax, p),
                "state": labelled.index[state],
                "action": labelled.columns[action],
                "compression": compression[state, action],
                "softmax": softmax[state, action],
            }
        )
    return pd.DataFrame(rows)


def check_capacities(capacities: ArrayLike) -> Floats:
    """Return one or more capacities as a flat array."""
    limits = np.asarray(capacities, dtype=float).ravel()
    if limits.size == 0:
        raise ValueError("Give at least one capacity.")
    return limits


def predictions_at_each(q: Floats, capacities: Floats, p: Floats) -> Predictions:
    """Stack the predictions at several capacities (bits), given each state's probability `p`."""
    each = [predictions(q, capacity, p) for capacity in capacities]
    return Predictions(
        compression=np.array([pair.compression for pair in each]),
        softmax=np.array([pair.softmax for pair in each]),
    )


def scaled_regret(q: Floats) -> Floats:
    """Give how much less each action earns than its state's best, as a share of the largest loss.

    Softmax over minus this regret gives the same policies as softmax over the rewards `q`, but its
    beta does not depend on the unit of reward.
    """
    regret = q.max(axis=1, keepdims=True) - q
    if regret.any():
        regret = regret / regret.max()
    return regret.round(REGRET_DECIMALS)


def _compressed_policy(q: Floats, capacity: float, p: Floats) -> Floats:
    """Give the policy that earns the most with a complexity of at most `capacity` bits."""
    # A straight stretch of the frontier has one beta throughout, so mix the policies at its ends.
    # Elsewhere, these two policies are all but the same.
    beta = beta_at(q, capacity, p)
    low = optimal_policy(q, beta * (1 - BETA_NUDGE), p)
    high = optimal_policy(q, beta * (1 + BETA_NUDGE), p)
    share = np.interp(capacity, [low.complexity, high.complexity], [0, 1])
    return (1 - share) * low.policy + share * high.policy


def _beta_with_equal_regret(policy: Floats, regret: Floats, p: Floats) -> float:
    """Give the beta at which softmax over minus `regret` has the same mean regret as `policy`."""

    def extra_regret(log_beta: float) -> float:
        softmax = softmax_policy(-regret, np.exp(log_beta))
        return p @ ((softmax - policy) * regret).sum(axis=1)

    if extra_regret(-LOG_BETA_LIMIT) <= 0:  # Choosing at random does as well as the policy.
        return 0.0
    if extra_regret(LOG_BETA_LIMIT) >= 0:  # Only the best actions do as well.
        return np.inf
    return np.exp(optimize.brentq(extra_regret, -LOG_BETA_LIMIT, LOG_BETA_LIMIT))


def _divergence(compression: Floats, softmax: Floats, p: Floats) -> float:
    """Give the Kullback-Leibler divergence KL(compression ‖ softmax), in bits per trial."""
    by_state = special.rel_entr(compression, softmax.clip(LEAST_PROBABILITY)).sum(axis=1)
    nats = max(p @ by_state, 0)  # Rounding can leave it just below zero.
    return nats / nats_per("bits")


def _most_favoured(compression: Floats, softmax: Floats, p: Floats) -> tuple[int, int]:
    """Give the state and action whose probability under compression most exceeds softmax's."""
    gap = (compression - softmax).round(GAP_DECIMALS)
    gap[p == 0] = -np.inf  # Never name a state that does not occur.
    state, action = np.unravel_index(gap.argmax(), gap.shape)
    return int(state), int(action)
