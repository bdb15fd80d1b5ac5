"""Simulate many experiments, to find how often one tells compression from softmax."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from pcutils.theory.arguments import check_count, check_task
from pcutils.theory.planning.scores import Scorer, choice_weights
from pcutils.theory.planning.theories import check_capacities, predictions_at_each
from pcutils.theory.solver import Floats

#: To bound memory, a batch of participants has about this many counts (states x actions for each).
#: Another value would change which random numbers a seed gives to whom.
CELLS_AT_ONCE = 1_000_000
#: A test is valid if its rate of false positives is at most this multiple of its level. That is
#: the upper limit of Bradley's (1978) liberal criterion.
TOLERATED_INFLATION = 1.5
#: A test that is just valid passes with this probability, despite the noise of the simulation.
CHANCE_OF_PASSING = 0.999
#: With a larger SD of log-probability than this, nearly everyone would press only one key.
LARGEST_KEY_BIAS = 10
#: Policies are rounded to this many decimals before anyone is drawn from them. Where two actions
#: are equally likely, NumPy's draws depend on the last bit, and processors differ in that.
POLICY_DECIMALS = 10


class Plan(NamedTuple):
    """One row of the table that `power` gives."""

    participants: int
    trials: int
    power: float
    se: float
    false_positives: float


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
    >>> import pcutils
    >>> q = [[1, 0], [0, 1]]
    >>> plan = pcutils.power(q, [0.2, 0.4], [0.75, 0.25], participants=20, trials=80)
    >>> plan["power"].item()
    1.0
    """
    rewards, p = check_task(q, p_state)
    sample_sizes = _whole_numbers(participants, "participants")
    trial_counts = _whole_numbers(trials, "trials")
    check_count(experiments, "experiments")
    if min(sample_sizes) < 2:
        raise ValueError("A t test needs at least 2 participants.")
    _check_between("strength", strength, 0, 1)
    _check_between("key_bias", key_bias, 0, LARGEST_KEY_BIAS)
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}.")

    predicted = predictions_at_each(rewards, check_capacities(capacities), p)
    weights = choice_weights(predicted, p)
    with_effect = (1 - strength) * predicted.softmax + strength * predicted.compression
    tolerated = _most_false_positives(alpha, experiments)
    # Only the largest sample is simulated. A smaller one is its first so many participants.
    shape = (max(sample_sizes), experiments)

    plans = []
    for n_trials in trial_counts:
        scorer = Scorer(rewards, weights, visits=_share_trials(n_trials, p))
        rng = np.random.default_rng([seed, n_trials])
        effect_scores = _simulate(with_effect, key_bias, scorer, shape, rng)
        null_scores = _simulate(predicted.softmax, key_bias, scorer, shape, rng)
        for n_participants in sample_sizes:
            false_positives = _rejection_rate(null_scores[:n_participants], alpha)
            if false_positives <= tolerated:
                rate = _rejection_rate(effect_scores[:n_participants], alpha)
            else:
                rate = np.nan
            se = np.sqrt(rate * (1 - rate) / experiments)
            plans.append(Plan(n_participants, n_trials, rate, se, false_positives))
    return pd.DataFrame(plans)


def _whole_numbers(values: ArrayLike, name: str) -> list[int]:
    """Return one or more counts as a list. A whole float, as `np.linspace` gives, is accepted."""
    numbers = []
    for number in np.ravel(values).tolist():
        if isinstance(number, float) and number.is_integer():
            number = int(number)
        check_count(number, name)
        numbers.append(number)
    if not numbers:
        raise ValueError(f"{name} must be a whole number, 1 or more; got {values!r}.")
    return numbers


def _check_between(name: str, value: float, low: int, high: int) -> None:
    """Refuse anything but a single number from `low` to `high`."""
    if np.ndim(value) > 0 or not low <= value <= high:
        raise ValueError(f"{name} must be one number from {low} to {high}, not {value}.")


def _most_false_positives(alpha: float, experiments: int) -> float:
    """Give the highest rate of false positives that a valid test could plausibly show."""
    highest_valid_rate = min(TOLERATED_INFLATION * alpha, 1)
    return stats.binom.ppf(CHANCE_OF_PASSING, experiments, highest_valid_rate) / experiments


def _share_trials(n_trials: int, p: Floats) -> NDArray[np.int_]:
    """Give each state a whole number of trials, in proportion to its probability `p`."""
    # Rounding the running total, and not each share, keeps the sum at n_trials.
    running_total = np.round(p.cumsum() * n_trials)
    return np.diff(running_total, prepend=0).astype(int)


def _simulate(
    policies: Floats,
    key_bias: float,
    scorer: Scorer,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Floats:
    """Give the scores of simulated participants, with the `shape` (participants, experiments).

    Each follows one of the `policies` (capacities, states, actions), drawn at random.
    """
    n_policies, n_states, n_actions = policies.shape
    policies = policies.round(POLICY_DECIMALS)
    scores = np.empty(shape)
    n_batches = 1 + scores.size * n_states * n_actions // CELLS_AT_ONCE
    for batch in np.array_split(scores.ravel(), n_batches):  # Each is a view of `scores`.
        own_policies = policies[rng.integers(n_policies, size=len(batch))]
        if key_bias:
            # A participant's liking for an action is the same in every state.
            own_policies *= rng.lognormal(sigma=key_bias, size=(len(batch), 1, n_actions))
        own_policies /= own_policies.sum(axis=2, keepdims=True)
        batch[:] = scorer.score(rng.multinomial(scorer.visits, own_policies))
    return scores


def _rejection_rate(scores: Floats, alpha: float) -> float:
    """Give the share of experiments whose mean score differs from zero by a two-sided t test.

    `scores` has shape (participants, experiments).
    """
    n = len(scores)
    critical_t = stats.t.isf(alpha / 2, n - 1)
    # Comparing the mean with a margin, and not t with its limit, allows for an SD of zero.
    margin = critical_t * scores.std(axis=0, ddof=1) / np.sqrt(n)
    rejected = np.abs(scores.mean(axis=0)) > margin
    return float(rejected.mean())
