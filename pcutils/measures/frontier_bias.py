"""Correct a frontier whose reward table Q was estimated from random rewards.

An optimal policy exploits the luck in an estimated table, so its frontier is too high. That excess
is called optimism here. A second bias comes from reading a curved frontier at a noisy complexity.
Both are estimated by simulation. Tables are states x actions, and complexity is in nats.
"""

from typing import NamedTuple

import numpy as np

from pcutils.complexity import from_counts
from pcutils.theory import solver
from pcutils.theory.optimal import for_solver
from pcutils.trials.labels import Codes, Floats
from pcutils.trials.tasks import Task

#: The most that noise in an estimated Q may raise the frontier, in SDs of all rewards.
MAX_OPTIMISM = 0.05
#: Unless rewards are nearly fixed, Q needs this many trials in the average cell,
MEAN_TRIALS = 35
#: and this many in the rarest.
FEWEST_TRIALS = 4
#: Rewards are nearly fixed if their noise is under this share of the SD of all rewards.
NEARLY_FIXED = 0.5
#: With so many trials in a run's average cell, noise in its complexity causes little bias.
AMPLE_TRIALS = 100
#: Optimism is averaged over so many draws of noise, each both added and subtracted.
N_NOISES = 12
#: The bias from a noisy complexity is averaged over so many replays of the run.
N_REPLAYS = 100
#: A table seeds its own draws with its first so many counts, so other runs don't affect them.
SEEDING_CELLS = 100
#: A cell with no estimate of its error gets this one, in SDs of reward, and so next to no weight.
HUGE_ERROR = 1e6
#: Guards against dividing by zero.
TINY = 1e-300
#: Less complexity than this, in bits, is rounding error.
NO_COMPLEXITY = 1e-12
#: A rough frontier is solved at these values of beta times the spread of Q.
BETAS = np.r_[0, np.geomspace(0.4, 40, 16), 100, 400, 1e4]
#: Optimism is tabulated at these complexities, most closely near 0 where the frontier is steep.
COMPLEXITIES = np.linspace(0, 2.2, 45) ** 2


class Correction(NamedTuple):
    """How to find the height of one run's frontier."""

    p_state: Floats  # Solve it with these probabilities of the states,
    excess: float  # and subtract this much reward.


class FrontierBias:
    """The corrections for the runs of one table of trials.

    `reward_sd` is the SD of all its rewards. Without `debias`, only optimism is corrected.
    """

    def __init__(self, reward_sd: float, seed: int, debias: bool) -> None:
        self.reward_sd = reward_sd
        self.seed = seed
        self.debias = debias
        self.optimism: dict[bytes, Floats | None] = {}  # Runs that share a table share this too.

    def correction(self, task: Task, complexity: float) -> Correction | None:
        """Give a run's correction, or None if its table is too noisy to be corrected.

        The table is ``task.q_low``: the estimate, with the worst reward for any untried action. So
        only the actions that were tried can add luck to the frontier.
        """
        if task.evidence is None:  # Its table was supplied, or its rewards aren't random.
            return Correction(task.p_state, 0.0)
        table = task.q_low.tobytes() + np.array(task.evidence).tobytes()
        if table not in self.optimism:
            counts, error = task.evidence
            self.optimism[table] = _optimism(task.q_low, counts, error, self.reward_sd, self.seed)
        curve = self.optimism[table]
        if curve is None:
            return None

        optimism = np.interp(complexity, COMPLEXITIES, curve)
        if not self.debias or task.counts.mean() >= AMPLE_TRIALS:
            return Correction(task.p_state, optimism)
        p_state = _likely_p_state(task)
        return Correction(p_state, optimism + _sampling_bias(task, p_state, self.seed))


def _optimism(
    q: Floats, counts: Floats, error: Floats, reward_sd: float, seed: int
) -> Floats | None:
    """Estimate how far noise in Q raises the frontier at each of `COMPLEXITIES`.

    Each cell of `q` is a mean of `counts` trials, with a standard `error`. The result is None if
    those are too few, or if the frontier is raised too far.

    The noise is added to the nearest table for which the observed policy is optimal. Adding it to
    the estimate itself would trust tables that luck made clear-cut. But if rewards are nearly
    fixed, luck can't do that, and a few trials show the table better than they show the policy.
    """
    few_trials = counts.mean() < MEAN_TRIALS or counts.min() < FEWEST_TRIALS
    noise_variance = np.sum((counts * error) ** 2) / counts.sum()  # of one trial's reward
    if few_trials and noise_variance >= (NEARLY_FIXED * reward_sd) ** 2:
        return None
    table = q if few_trials else _table_behind_policy(q, counts, error, reward_sd)

    noises = error * _generator(seed, counts).standard_normal((N_NOISES, *q.shape))
    noisy_tables = table + np.concatenate([noises, -noises])
    visits = counts.sum(axis=1)
    noisy_heights = [_rough_frontier(noisy, visits, COMPLEXITIES) for noisy in noisy_tables]
    curve = np.mean(noisy_heights, axis=0) - _rough_frontier(table, visits, COMPLEXITIES)

    complexity = from_counts(counts, "plugin", "nats")
    if np.interp(complexity, COMPLEXITIES, curve) > MAX_OPTIMISM * reward_sd:
        return None
    return curve


def _table_behind_policy(q: Floats, counts: Floats, error: Floats, reward_sd: float) -> Floats:
    """Give the nearest table to `q` for which the policy that `counts` shows is optimal.

    Under an optimal policy, Q is log P(s|a) / beta plus a constant for each state. The constants
    don't change the frontier's shape, and 1 / beta is the slope of a weighted regression.
    """
    weight = np.where(error > 0, error, HUGE_ERROR * reward_sd) ** -2
    smoothed = counts + 0.5  # so that an empty cell has a logarithm
    log_p = np.log(smoothed / smoothed.sum(axis=0))
    log_p -= np.average(log_p, axis=1, weights=weight, keepdims=True)
    precision = np.sum(weight * log_p**2) + TINY
    slope = np.sum(weight * log_p * q) / precision
    slope_error = precision**-0.5  # Taking this off errs towards a table that is less clear-cut.
    return max(slope - slope_error, 0) * log_p


def _likely_p_state(task: Task) -> Floats:
    """Shrink the states' shares towards equal ones, by as much as chance explains their scatter."""
    even = 1 / len(task.p_state)
    departure = task.p_state - even
    scatter = np.sum(departure**2)
    by_chance = (1 - even) / task.counts.sum()
    shrinkage = by_chance / max(scatter, by_chance, TINY)
    return even + departure * (1 - shrinkage)


def _sampling_bias(task: Task, p_state: Floats, seed: int) -> float:
    """Estimate the bias in the frontier's height from the noise in a run's complexity.

    It matters near chance, where the frontier is steep and curved. This is a parametric bootstrap,
    which replays the run's policy, blurred to its corrected complexity.
    """
    counts = task.counts
    visits = counts.sum(axis=1)
    marginal = counts.sum(axis=0) / counts.sum()
    plugin = abs(from_counts(counts, "plugin")) + NO_COMPLEXITY
    real_share = np.clip(from_counts(counts) / plugin, 0, 1)
    # Near chance, complexity grows with the square of the policy's departure from its marginal.
    departure = counts / visits[:, None] - marginal
    policy = np.clip(marginal + real_share**0.5 * departure, 0, 1)

    replays = _generator(seed, counts).multinomial(visits, policy, (N_REPLAYS, len(visits)))
    true = from_counts(p_state[:, None] * policy, "plugin", "nats")
    estimates = from_counts(replays, unit="nats")
    heights = _rough_frontier(task.q_low, p_state, np.r_[true, estimates])
    at_truth, at_estimates = np.split(heights, [1])
    return at_estimates.mean() - at_truth.item()


def _rough_frontier(q: Floats, visits: Floats, complexities: Floats) -> Floats:
    """Give the frontier's reward at each complexity, to about a thousandth of the spread of `q`.

    It interpolates, and so is several times as fast as `pcutils.reward_at`. `visits` is in
    proportion to the states' probabilities.
    """
    by_action, p_state = for_solver(q, visits / visits.sum())
    spread = np.ptp(by_action, axis=0).max() or 1
    curve = solver.sweep(by_action, BETAS / spread, p_state)
    return np.interp(complexities, curve.complexity, curve.reward)


def _generator(seed: int, counts: Floats | Codes) -> np.random.Generator:
    """Give a table of counts its own stream of random numbers."""
    return np.random.default_rng([seed, *counts.astype(int).flat[:SEEDING_CELLS]])
