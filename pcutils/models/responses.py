"""Response models: the probability of a choice, or its joint density with a response time in ms.

Equation numbers are those of Lai & Gershman (2024). Both models of response time mix in the same
contaminant: with probability ``p_fast`` the choice follows the policy, and its time is exponential
with mean ``t0`` whatever the learner knows. Without it, no race could end before ``t0``.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, ndtri

from pcutils.models.block import BITS_PER_NAT, MIN_ENTROPY, TINY, Block, inline, offered
from pcutils.models.compiler.kernel import Kernel
from pcutils.models.compiler.lanes import log, mills, some, where
from pcutils.models.model import Parameter, Response, constant

#: Unless tracing, this many trials share one logarithm. It is the slowest step of scoring a choice.
TRIALS_PER_LOGARITHM = 16
#: Stands in for a decision time, in ms, that is not positive. Only the contaminant explains one.
LEAST_TIME = 1e-9


class Noise(NamedTuple):
    """The random numbers behind simulated responses: uniform on (0, 1), one row per trial."""

    choice: np.ndarray
    contaminant: np.ndarray
    time: np.ndarray
    start: np.ndarray  # one column per action
    drift: np.ndarray  # one column per action


def _choice(block: Block) -> None:
    """Score choices. Trials that share a logarithm keep it with the first of them."""
    span = 1 if block.tracing else TRIALS_PER_LOGARITHM
    for first in range(0, block.n_trials, span):
        trials = range(first, min(first + span, block.n_trials))
        product = 1.0
        for t in trials:
            product *= max(block.played[t, block.action[t]], 0.0)
            block.log_likelihood[t] = 0.0
        total = log(product)
        if some(product < TINY):  # It may have underflowed.
            apart = 0.0
            for t in trials:
                apart += log(block.played[t, block.action[t]])
            total = where(product < TINY, apart, total)
        block.log_likelihood[first] = total


@inline
def _contaminate(block: Block, t: int, density: Any, p_fast: Any, t0: Any) -> None:
    """Score trial ``t`` by the mixture. A trial with no response time is not scored."""
    if block.rt[t] > 0:
        p_chosen = block.played[t, block.action[t]]
        fast = p_chosen * math.exp(-block.rt[t] / t0) / t0
        block.log_likelihood[t] = log((1 - p_fast) * density + p_fast * fast)
    else:
        block.log_likelihood[t] = 0.0


def _contaminated_time(time: np.ndarray, record: dict[str, np.ndarray], noise: Noise) -> np.ndarray:
    exponential = -record["t0"] * np.log(noise.time)
    return np.where(noise.contaminant < record["p_fast"], exponential, time)


@inline
def rt_residual(block: Block, t: int, b1: Any, b2: Any, t0: Any) -> Any:
    """Return log RT minus its prediction by Eq 6, with |cost| in nats and entropy in bits."""
    entropy = 0.0
    for a in range(block.n_actions):
        entropy -= block.played[t, a] * log(block.played[t, a])  # Eq 5
    median = t0 + b1 * abs(block.cost[t]) + b2 * entropy * BITS_PER_NAT
    return math.log(block.rt[t] / median)


def _regression(block: Block, b1: Any, b2: Any, sigma: Any, t0: Any, p_fast: Any) -> None:
    precision = 1 / sigma
    for t in range(block.n_trials):
        z = rt_residual(block, t, b1, b2, t0) * precision
        normaliser = 1 / (block.rt[t] * math.sqrt(2 * math.pi))
        density = math.exp(-0.5 * z * z) * precision * normaliser  # log-normal
        _contaminate(block, t, block.played[t, block.action[t]] * density, p_fast, t0)


def regression_time(record: dict[str, np.ndarray], noise: Noise) -> np.ndarray:
    """Draw response times in ms from Eq 6, with the contaminant."""
    entropy = entr(record["policy"]).sum(axis=1) / math.log(2)
    median = record["t0"] + record["b1"] * np.abs(record["cost"]) + record["b2"] * entropy
    time = median * np.exp(record["sigma"] * ndtri(noise.time))
    return _contaminated_time(time, record, noise)


@inline
def _normal(z: Any) -> tuple[Any, Any]:
    """Return the standard normal density at ``z``, and the mass of the tail beyond it."""
    density = math.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))
    return density, density * mills(abs(z))


@inline
def accumulator(time: Any, drift: Any, start_range: Any, gap: Any, sd: Any) -> tuple[Any, Any]:
    """Return an accumulator's density of finishing at ``time`` and its chance of being unfinished.

    Its start is uniform up to ``start_range``, its bound lies ``gap`` above that, and its speed is
    normal with mean ``drift``, untruncated. These are the formulas of Brown & Heathcote (2008),
    arranged so that a small tail is never subtracted from one.
    """
    scale = 1 / (time * sd)
    # The speeds, in SDs above the mean, that just finish from the highest and the lowest start.
    near = (gap - time * drift) * scale
    far = near + start_range * scale
    density_near, tail_near = _normal(near)
    density_far, tail_far = _normal(far)
    tails = where(near > 0, tail_near, -tail_near) - where(far > 0, tail_far, -tail_far)
    between = ((far > 0) - (near > 0)) + tails  # the chance of a speed from near to far
    density = drift * between + sd * (density_near - density_far)

    # The integral of the normal distribution function is max(z, 0) plus a curved part.
    curved = (density_far - abs(far) * tail_far) - (density_near - abs(near) * tail_near)
    straight = max(far, 0.0) - max(near, 0.0)
    unfinished = time * sd * (straight + curved)
    return density * (1 / start_range), unfinished * (1 / start_range)


def _lba(
    block: Block, start_range: Any, gap: Any, eta: Any, drift_sd: Any, t0: Any, p_fast: Any
) -> None:
    """Score the chosen accumulator finishing at that time, with all the others unfinished."""
    for t in range(block.n_trials):
        time = block.rt[t] - t0
        speed = eta / max(block.prior_entropy[t], MIN_ENTROPY)
        joint = where(time > 0, 1.0, 0.0)
        for a in range(block.n_actions):
            if not offered(block, t, a):
                continue
            drift = speed * block.played[t, a]  # Eq 38
            density, unfinished = accumulator(
                max(time, LEAST_TIME), drift, start_range, gap, drift_sd
            )
            _, negative = _normal(drift * (1 / drift_sd))  # the speeds that truncation removes
            part = density if a == block.action[t] else unfinished - negative
            joint *= max(part, 0.0) / (1 - negative)
        _contaminate(block, t, joint, p_fast, t0)


def _entrants(given: dict[str, np.ndarray], noise: Noise) -> np.ndarray:
    """Give `Draws.race`. A contaminant trial has no race."""
    eta = np.where(noise.contaminant < given["p_fast"], np.nan, given["eta"])
    distance = given["gap"][:, None] + given["start_range"][:, None] * noise.start
    parts = np.broadcast_arrays(eta[:, None], given["drift_sd"][:, None], distance, noise.drift)
    return np.stack(parts, axis=-1)


def _race_time(record: dict[str, np.ndarray], noise: Noise) -> np.ndarray:
    return _contaminated_time(record["t0"] + record["race_time"], record, noise)


_SHARED = {"t0": constant(150.0), "p_fast": Parameter(0.001, 0.999, typical=0.05, skew=2.0)}
_SLOPE = Parameter(0.0, 2000.0, typical=200.0, skew=4.0)
_DISTANCE = Parameter(1.0, 2000.0, typical=100.0, skew=5.0)

#: Choices alone.
CHOICE = Response("choice", Kernel(_choice), {})
#: Log-normal response times that grow with policy cost and entropy (Eq 6). Every learner's default.
REGRESSION = Response(
    "regression",
    Kernel(_regression),
    {"b1": _SLOPE, "b2": _SLOPE, "sigma": Parameter(0.05, 3.0, typical=0.9), **_SHARED},
    regression_time,
    needs=("cost",),
)
#: The linear ballistic accumulator (Eqs 35 to 40), with drifts truncated at zero.
LBA = Response(
    "lba",
    Kernel(_lba),
    {
        "start_range": _DISTANCE,
        "gap": _DISTANCE,
        "eta": Parameter(0.0, 10.0, typical=0.7, skew=4.0),
        "drift_sd": constant(0.1),
        **_SHARED,
    },
    _race_time,
    _entrants,
    needs=("prior_entropy",),
)
