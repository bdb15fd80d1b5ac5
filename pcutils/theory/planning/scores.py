"""Score a participant's choices by how far they lean from softmax towards compression.

Each choice of an action in a state has a weight, planned before the experiment. A participant's
score is the mean weight of their choices, minus the mean that their own best-fitting softmax policy
expects.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from pcutils.theory.arguments import check_task
from pcutils.theory.planning.theories import (
    Predictions,
    check_capacities,
    predictions_at_each,
    scaled_regret,
)
from pcutils.theory.solver import Floats

#: A difference in choice probability that is smaller than this is only the solver's error.
NO_GAP = 1e-6
#: The number of betas at which softmax's expectations are tabulated. It is odd, to include zero.
N_BETAS = 2001
#: At the largest beta in the table, the better of any two actions has at least these log odds.
DECISIVE_LOG_ODDS = 30
#: The regret's variance counts as at least this, so that it can be divided by.
LEAST_VARIANCE = 1e-300
#: Below this share of its largest variance, the regret is all but certain. The formula for the
#: bias would then divide one rounding error by another.
CERTAIN_BELOW = 1e-9
#: Scores are rounded to so many decimals, so that a t test can't find an effect in rounding error.
SCORE_DECIMALS = 9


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
    predicted = predictions_at_each(rewards, check_capacities(capacities), p)
    return choice_weights(predicted, p)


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
    counts = np.asarray(counts, dtype=float)
    weights = np.asarray(weights, dtype=float)
    if counts.shape[1:] != rewards.shape or weights.shape != rewards.shape:
        raise ValueError(
            f"Each participant's counts, and the weights, must have the shape of q, "
            f"{rewards.shape}; got counts of shape {counts.shape} and weights of shape "
            f"{weights.shape}."
        )
    if not np.isfinite(weights).all():
        raise ValueError("weights must be finite numbers.")
    is_count = (counts >= 0) & (counts % 1 == 0)
    has_trials = counts.any(axis=(1, 2))
    if not (is_count.all() and has_trials.all()):
        raise ValueError("counts must be whole numbers of trials, with some for each participant.")

    scores = []
    for own_counts in counts:
        scorer = Scorer(rewards, weights, visits=own_counts.sum(axis=1))
        scores.append(scorer.score(own_counts))
    return np.array(scores)


def choice_weights(predicted: Predictions, p: Floats) -> Floats:
    """Give `planned_weights`, from the predictions at each capacity and state probabilities."""
    gap = (predicted.compression - predicted.softmax).mean(axis=0)
    if np.abs(gap[p > 0]).max() < NO_GAP:
        first_action_only = np.zeros_like(gap)
        first_action_only[:, 0] = 1
        return first_action_only
    total = (predicted.compression + predicted.softmax).mean(axis=0)
    return gap / total.clip(NO_GAP)


class Scorer:
    """Scores participants who each meet the states a given number of times.

    No search is needed to fit softmax to each. It is an exponential family, so the best-fitting
    beta is the one that expects the total regret that was observed. We tabulate the total regret
    and the total weight that each beta expects, and look one up from the other.

    Parameters
    ----------
    q, weights : ndarray, shape (states, actions)
        The mean reward and the weight of each choice.
    visits : ndarray, shape (states,)
        The number of trials in each state.
    """

    def __init__(self, q: Floats, weights: Floats, visits: NDArray) -> None:
        self.regret = scaled_regret(q)
        self.weights = weights
        self.visits = visits

        betas = _beta_grid(self.regret)
        policies = special.softmax(-betas[:, None, None] * self.regret, axis=2)
        self.expected_regret = _expected_total(self.regret, policies, visits)
        bias = _bias_of_fitting(self.regret, weights, policies, visits)
        self.expected_weight = _expected_total(weights, policies, visits) - bias

    def score(self, counts: NDArray) -> Floats:
        """Score one table of counts (states, actions), or many (participants, states, actions)."""
        total_regret = np.tensordot(counts, self.regret)
        total_weight = np.tensordot(counts, self.weights)
        expected = np.interp(total_regret, self.expected_regret, self.expected_weight)
        per_trial = (total_weight - expected) / self.visits.sum()
        return per_trial.round(SCORE_DECIMALS)


def _beta_grid(regret: Floats) -> Floats:
    """Give betas that run from always choosing the best action to always choosing the worst.

    In that order the expected regret rises, as `np.interp` requires.
    """
    smallest_difference = np.diff(np.unique(regret)).min(initial=1)
    largest_beta = DECISIVE_LOG_ODDS / smallest_difference
    # Even steps in arcsinh(beta) are even in beta near zero, and even in its logarithm far away.
    end = np.arcsinh(largest_beta)
    return np.sinh(np.linspace(end, -end, N_BETAS))


def _expected_total(values: Floats, policies: Floats, visits: NDArray) -> Floats:
    """Give the expected sum of the chosen `values` over all trials, under each of the policies.

    `policies` has shape (betas, states, actions). So has `values`, or else (states, actions).
    """
    return (policies * values).sum(axis=2) @ visits


def _bias_of_fitting(regret: Floats, weights: Floats, policies: Floats, visits: NDArray) -> Floats:
    """Give, at each true beta, how much too high the weight expected at the fitted beta will be.

    The expected weight is a curved function g of the total regret R, and R is noisy. By the delta
    method, g(R) has the bias g'' var(R) / 2. That is small, but over many participants it would
    look like a real effect. In an exponential family, g's derivatives follow from the moments of
    r and w, the departures of a choice's regret and weight from their means in its state:

        g' = E[w r] / E[r²]        g'' = (E[w r²] - g' E[r³]) / E[r²]²

    Here E is `_expected_total`, so E[r²] is var(R).
    """
    r = regret - (policies * regret).sum(axis=2, keepdims=True)
    w = weights - (policies * weights).sum(axis=2, keepdims=True)
    variance = _expected_total(r * r, policies, visits).clip(LEAST_VARIANCE)
    slope = _expected_total(w * r, policies, visits) / variance
    mixed_moment = _expected_total(w * r * r, policies, visits)
    third_moment = _expected_total(r**3, policies, visits)

    bias = (mixed_moment - slope * third_moment) / (2 * variance)
    bias[variance < CERTAIN_BELOW * variance.max()] = 0
    return bias
