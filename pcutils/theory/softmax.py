"""The standard softmax rule, which compression is contrasted with, and measures of any policy."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import entr, softmax

from pcutils.theory.arguments import check_betas, check_task
from pcutils.units import nats_per

#: A complexity of at most so many bits can't be told from rounding error, and counts as zero.
NO_COMPLEXITY = 1e-14
#: Once the best action leads every other by these log odds, a higher beta changes nothing.
DECISIVE_LOG_ODDS = 50
#: The number of betas that are tried, in search of one that passes a complexity.
N_BETAS = 20


def softmax_policy(q: ArrayLike, beta: float) -> NDArray[np.float64]:
    """Give the policy proportional to ``exp(beta * q)``, of shape (states, actions).

    `beta` is in nats per unit of reward. Infinity gives each state's best actions equal shares.
    """
    rewards, _ = check_task(q, None)
    beta = check_betas(beta)[0]
    regret = rewards.max(axis=1, keepdims=True) - rewards
    # The best actions get a beta of 0, since infinity times their regret of 0 would be NaN.
    beta_of_action = np.where(regret > 0, beta, 0)
    return softmax(-beta_of_action * regret, axis=1)


def softmax_beta_at(q: ArrayLike, complexity: float, p_state: ArrayLike | None = None) -> float:
    """Give the lowest beta at which the softmax policy reaches a complexity, in bits.

    A complexity of zero or less gives 0, and one that softmax never reaches gives infinity.
    """
    rewards, p = check_task(q, p_state)
    regret = rewards.max(axis=1, keepdims=True) - rewards

    def excess(beta: float) -> float:
        policy = softmax_policy(rewards, beta)
        return describe(policy, rewards, p)["complexity"] - complexity

    if np.isnan(complexity):
        return np.nan
    if complexity <= NO_COMPLEXITY:
        return 0.0
    if not regret.any():  # All actions are equally good, so every beta gives the same policy.
        return np.inf

    # Softmax's complexity can fall again as beta grows, so work upwards to the first crossing.
    lowest = 1 / regret.max()
    highest = DECISIVE_LOG_ODDS / regret[regret > 0].min()
    for beta in np.geomspace(lowest, highest, N_BETAS):
        if excess(beta) > 0:
            return float(brentq(excess, 0, beta))
    return np.inf


def describe(policy: ArrayLike, q: ArrayLike, p_state: ArrayLike | None = None) -> dict[str, float]:
    """Give a known policy's exact ``complexity`` and ``stochasticity``, in bits, and ``reward``.

    Parameters
    ----------
    policy, q
        The probability and the mean reward of each action (columns) in each state (rows).
    p_state
        The probability of each state; equal by default.
    """
    rewards, p = check_task(q, p_state)
    choices = np.asarray(policy, dtype=float)
    if choices.shape != rewards.shape or not _rows_are_probabilities(choices):
        raise ValueError(f"policy must have shape {rewards.shape}, and rows of probabilities.")

    # Complexity is the mutual information of state and action: H(action) - H(action | state).
    marginal_entropy = entr(p @ choices).sum()
    stochasticity = p @ entr(choices).sum(axis=1)
    complexity = max(marginal_entropy - stochasticity, 0)  # Rounding can leave it just below zero.
    reward = p @ (choices * rewards).sum(axis=1)
    return {
        "complexity": float(complexity / nats_per("bits")),
        "reward": float(reward),
        "stochasticity": float(stochasticity / nats_per("bits")),
    }


def _rows_are_probabilities(table: NDArray[np.float64]) -> bool:
    """Tell whether each row has no negative value, and sums to 1."""
    return bool((table >= 0).all()) and np.allclose(table.sum(axis=1), 1)
