"""Plan an experiment that tells policy compression from softmax."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats

from pcutils.theory.arguments import check_count, check_task
from pcutils.theory.optimal import beta_at, optimal_policy
from pcutils.theory.softmax import softmax_policy
from pcutils.theory.solver import Floats
from pcutils.units import nats_per

_CELLS_AT_ONCE = 1_000_000
_NO_GAP = 1e-6  # a difference in choice probability that is only the solver's error


def predictions(
    q: ArrayLike, capacity: float, p_state: ArrayLike | None = None
) -> tuple[Floats, Floats]:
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
    # A straight stretch of the frontier has one beta throughout, so mix the policies at its ends.
    beta = beta_at(rewards, capacity, p)
    low, high = (optimal_policy(rewards, beta * step, p) for step in (1 - 1e-4, 1 + 1e-4))
    share = np.interp(capacity, [low.complexity, high.complexity], [0, 1])
    compression = (1 - share) * low.policy + share * high.policy
    regret = _regret(rewards)

    def shortfall(log_beta: float) -> float:
        return p @ ((softmax_policy(-regret, np.exp(log_beta)) - compression) * regret).sum(axis=1)

    if shortfall(-40) <= 0:
        return compression, softmax_policy(-regret, 0)
    if shortfall(40) >= 0:
        return compression, softmax_policy(-regret, np.inf)
    return compression, softmax_policy(-regret, np.exp(optimize.brentq(shortfall, -40, 40)))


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
        One row per ``capacity``. ``divergence`` is the Kullback-Leibler divergence of softmax from
        compression, in bits per trial. ``state`` and ``action`` name the choice that compression
        favours most over softmax (by the labels of a DataFrame `q`, or from 0), and
        ``compression`` and ``softmax`` are its probability under each. Where the divergence is
        zero, no choice is favoured, and the first is named.

    Examples
    --------
    >>> found = disagreement([[1, 0], [0, 1]], [0.3], p_state=[0.75, 0.25])
    >>> found[["state", "action"]].to_numpy().tolist()
    [[1, 0]]
    """
    rewards, p = check_task(q, p_state)
    labels = q if isinstance(q, pd.DataFrame) else pd.DataFrame(rewards)
    limits = _capacities(capacities)
    rows = []
    for capacity, compression, softmax in zip(limits, *_policies(rewards, limits, p), strict=True):
        nats = p @ special.rel_entr(compression, softmax.clip(1e-300)).sum(axis=1)
        gap = np.where(p[:, None] > 0, compression - softmax, -1).round(6)
        state, action = np.unravel_index(gap.argmax(), gap.shape)
        rows.append(
            {
                "capacity": capacity,
                "divergence": max(nats, 0) / nats_per("bits"),
                "state": labels.index[state],
                "action": labels.columns[action],
                "compression": compression[state, action],
                "softmax": softmax[state, action],
            }
        )
    return pd.DataFrame(rows)


def planned_weights(
    q: ArrayLike, capacities: ArrayLike, p_state: ArrayLike | None = None
) -> Floats:
    """Weigh each choice by how much it speaks for compression (up to 1) or softmax (down to -1).

    Parameters
    ----------
    q, capacities, p_state
        As in `power`.

    Returns
    -------
    numpy.ndarray
        For each state and action, the difference of the two theories' mean probabilities over
        their sum. If the theories agree everywhere, the first action has weight 1 and the others
        0, so that there is still a test to run.
    """
    rewards, p = check_task(q, p_state)
    compression, softmax = _policies(rewards, _capacities(capacities), p)
    return _weights(compression, softmax, p)


def bias_scores(counts: ArrayLike, q: ArrayLike, weights: ArrayLike) -> Floats:
    """Score how far each participant departs from their own best-fitting softmax policy.

    Under softmax the scores average zero, whatever each participant's beta. `power` is for a
    t test of these scores against zero.

    Parameters
    ----------
    counts
        Numbers of trials, of shape (participants, states, actions), in the order of `q`.
    q
        The mean reward of each action (columns) in each state (rows).
    weights
        The weight of each choice, from `planned_weights`.

    Returns
    -------
    numpy.ndarray
        Each participant's mean weight per trial, minus the one that softmax expects.
    """
    rewards, _ = check_task(q, None)
    tallies, weights = np.asarray(counts, dtype=float), np.asarray(weights, dtype=float)
    if tallies.shape[1:] != rewards.shape or weights.shape != rewards.shape:
        raise ValueError(
            f"Each participant's counts, and the weights, must have the shape of q, "
            f"{rewards.shape}; got counts of shape {tallies.shape} and weights of shape "
            f"{weights.shape}."
        )
    if not np.isfinite(weights).all():
        raise ValueError("weights must be finite numbers.")
    if not ((tallies >= 0) & (tallies % 1 == 0)).all() or not tallies.any(axis=(1, 2)).all():
        raise ValueError("counts must be whole numbers of trials, with some for each participant.")
    return np.array([_scorer(rewards, weights, one.sum(axis=1))(one) for one in tallies])


def power(
    q: ArrayLike,
    capacities: ArrayLike,
    p_state: ArrayLike | None = None,
    *,
    participants: ArrayLike,
    trials: ArrayLike,
    strength: float = 1.0,
    key_bias: float = 0.0,
    alpha: float = 0.05,
    experiments: int = 2000,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate, by simulation, the chance that an experiment tells compression from softmax.

    The test is a two-sided t test of the participants' `bias_scores`. Simulated participants know
    the task already, and choose independently on each trial.

    Parameters
    ----------
    q, p_state
        The task, as in `optimal_policy`. Trials are shared among the states in proportion.
    capacities
        The values, in bits, from which each participant's capacity is drawn at random.
    participants, trials
        The number of participants and of trials for each: one value, or a list to try.
    strength
        The share of the predicted departure from softmax that people show. At 1 they are ideal
        compressors, and at 0 they follow softmax.
    key_bias
        The SD of each participant's own liking for each action, in log-probability (nats).
    alpha
        The level of the test.
    experiments
        How many experiments to simulate.
    seed
        Seeds the simulation.

    Returns
    -------
    pandas.DataFrame
        One row for each number of ``participants`` and of ``trials``: the ``power``, its Monte
        Carlo error ``se``, and ``false_positives``, the same rate when `strength` is 0. Where
        that is clearly over 1.5 times `alpha`, as it can be with very few trials in each state
        or with a large `key_bias`, the test is not valid and the power is NaN.

    Examples
    --------
    >>> plan = power([[1, 0], [0, 1]], [0.2, 0.4], [0.75, 0.25], participants=20, trials=80)
    >>> plan["power"].item()
    1.0
    """
    rewards, p = check_task(q, p_state)
    sizes, lengths = _whole_numbers(participants, "participants"), _whole_numbers(trials, "trials")
    check_count(experiments, "experiments")
    if min(sizes) < 2:
        raise ValueError("A t test needs at least 2 participants.")
    if np.ndim(strength) or not 0 <= strength <= 1:
        raise ValueError(f"strength must be one number from 0 to 1, not {strength}.")
    if np.ndim(key_bias) or not 0 <= key_bias <= 10:
        raise ValueError(f"key_bias must be one number from 0 to 10, not {key_bias}.")
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}.")
    compression, softmax = _policies(rewards, _capacities(capacities), p)
    weights = _weights(compression, softmax, p)
    people = (1 - strength) * softmax + strength * compression
    tolerated = stats.binom.ppf(0.999, experiments, min(1.5 * alpha, 1)) / experiments

    rows = []
    for length in lengths:
        visits = np.diff(np.round(np.append(0, p.cumsum()) * length)).astype(int)
        score = _scorer(rewards, weights, visits)
        shape, rng = (max(sizes), experiments), np.random.default_rng([seed, length])
        effect, null = (
            _simulate(policies, visits, key_bias, score, shape, rng)
            for policies in (people, softmax)
        )
        for size in sizes:
            false_positives = _rejections(null[:size], alpha)
            rate = _rejections(effect[:size], alpha) if false_positives <= tolerated else np.nan
            se = np.sqrt(rate * (1 - rate) / experiments)
            rows.append((size, length, rate, se, false_positives))
    return pd.DataFrame(rows, columns=["participants", "trials", "power", "se", "false_positives"])


def _capacities(capacities: ArrayLike) -> Floats:
    limits = np.asarray(capacities, dtype=float).ravel()
    if limits.size == 0:
        raise ValueError("Give at least one capacity.")
    return limits


def _whole_numbers(values: ArrayLike, name: str) -> list[int]:
    given = np.ravel(values).tolist()
    numbers = [int(n) if isinstance(n, float) and n.is_integer() else n for n in given]
    for number in numbers or [values]:
        check_count(number, name)
    return numbers


def _regret(q: Floats) -> Floats:
    """Give each action's shortfall from its state's best, from 0 to 1, with exact ties."""
    regret = q.max(axis=1, keepdims=True) - q
    return (regret / (regret.max() or 1)).round(12)


def _policies(q: Floats, capacities: Floats, p: Floats) -> Floats:
    """Give both theories' policies, of shape (2, capacities, states, actions)."""
    return np.stack([predictions(q, capacity, p) for capacity in capacities], axis=1)


def _weights(compression: Floats, softmax: Floats, p: Floats) -> Floats:
    gap = (compression - softmax).mean(axis=0)
    if np.abs(gap[p > 0]).max() < _NO_GAP:
        return np.ones_like(gap) * (np.arange(gap.shape[1]) == 0)
    return gap / (compression + softmax).mean(axis=0).clip(_NO_GAP)


def _scorer(q: Floats, weights: Floats, visits: NDArray) -> Callable[[NDArray], Floats]:
    """Return the function that scores tables of counts with these numbers of trials per state.

    The best-fitting softmax policy expects the regret that was observed. So tabulate the regret
    and the weight that each beta expects, and look one up from the other.
    """
    regret = _regret(q)
    reach = np.arcsinh(30 / np.diff(np.unique(regret)).min(initial=1))
    betas = np.sinh(np.linspace(reach, -reach, 2001))
    policy = special.softmax(-betas[:, None, None] * regret, axis=2)

    def total(values: Floats) -> Floats:
        return (policy * values).sum(axis=2) @ visits

    # Fitting beta to the same trials biases the expected weight by half its curvature in the
    # regret times the regret's variance. Summed over many participants, that would look real.
    r, w = (values - (policy * values).sum(axis=2, keepdims=True) for values in (regret, weights))
    variance = total(r * r).clip(1e-300)
    bias = (total(w * r * r) - total(w * r) / variance * total(r**3)) / (2 * variance)
    bias[variance < 1e-9 * variance.max()] = 0
    expected_regret, expected_weight = total(regret), total(weights) - bias

    def score(counts: NDArray) -> Floats:
        expected = np.interp(np.tensordot(counts, regret), expected_regret, expected_weight)
        return ((np.tensordot(counts, weights) - expected) / visits.sum()).round(9)

    return score


def _simulate(
    policies: Floats,
    visits: NDArray,
    key_bias: float,
    score: Callable[[NDArray], Floats],
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Floats:
    """Give the scores of simulated participants, each following one of the policies."""
    scores = np.empty(shape)
    batches = 1 + scores.size * policies[0].size // _CELLS_AT_ONCE
    for batch in np.array_split(scores.ravel(), batches):
        policy = policies[rng.integers(len(policies), size=len(batch))]
        if key_bias:
            policy *= rng.lognormal(sigma=key_bias, size=(len(batch), 1, policy.shape[2]))
        batch[:] = score(rng.multinomial(visits, policy / policy.sum(axis=2, keepdims=True)))
    return scores


def _rejections(scores: Floats, alpha: float) -> float:
    """Give the share of columns whose mean differs from zero by a two-sided t test."""
    n = len(scores)
    margin = stats.t.isf(alpha / 2, n - 1) * scores.std(axis=0, ddof=1) / np.sqrt(n)
    return float(np.mean(np.abs(scores.mean(axis=0)) > margin))
