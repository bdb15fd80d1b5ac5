"""The standard softmax rule, which compression is contrasted with, and measures of any policy."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import entr, softmax

from pcutils.theory.arguments import check_betas, check_task
from pcutils.units import nats_per


def softmax_policy(q: ArrayLike, beta: float) -> NDArray[np.float64]:
    """Give the policy proportional to ``exp(beta * q)``, of shape (states, actions).

    `beta` is in nats per unit of reward. Infinity gives each state's best actions equal shares.
    """
    rewards, _ = check_task(q, None)
    regret = rewards - rewards.max(axis=1, keepdims=True)
    return softmax(np.where(regret < 0, check_betas(beta)[0], 0) * regret, axis=1)


def softmax_beta_at(q: ArrayLike, complexity: float, p_state: ArrayLike | None = None) -> float:
    """Give the lowest beta at which the softmax policy reaches a complexity, in bits.

    A complexity of zero or less gives 0, and one that softmax never reaches gives infinity.
    """
    rewards, p = check_task(q, p_state)
    regret = rewards.max(axis=1, keepdims=True) - rewards

    def excess(beta: float) -> float:
        return describe(softmax_policy(rewards, beta), rewards, p)["complexity"] - complexity

    if np.isnan(complexity):
        return np.nan
    if complexity <= 1e-14:
        return 0.0
    if regret.any():
        for beta in np.geomspace(1 / regret.max(), 50 / regret[regret > 0].min(), 20):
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
    if choices.shape != rewards.shape or (choices < 0).any() or not np.allclose(choices.sum(1), 1):
        raise ValueError(f"policy must have shape {rewards.shape}, and rows of probabilities.")
    stochasticity = p @ entr(choices).sum(axis=1)
    return {
        "complexity": float(max(entr(p @ choices).sum() - stochasticity, 0) / nats_per("bits")),
        "reward": float(p @ (choices * rewards).sum(axis=1)),
        "stochasticity": float(stochasticity / nats_per("bits")),
    }
