"""How far to trust one group's complexity: an interval, and a test against chance."""

import zlib

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, xlogy

from pcutils.complexity import from_counts, jackknife_step
from pcutils.units import nats_per

Z95 = float(ndtri(0.975))


def complexity_interval(counts: NDArray, unit: str = "bits") -> tuple[NDArray, NDArray]:
    """Give a 95% interval around the jackknife estimate, for tables (..., states, actions).

    The standard error is the jackknife's, with two repairs. Two imaginary trials in each state
    keep it from vanishing when a short block happens to hold no error. A second-order term keeps
    it from vanishing at chance, where the estimate behaves like a chi-square; the upper limit also
    allows for that distribution's skew.
    """
    estimate = from_counts(counts, unit="nats")
    if counts.shape[-1] == 1:  # another action was possible, though never seen
        counts = np.concatenate([counts, np.zeros_like(counts)], axis=-1)
    n_states, n_actions = counts.shape[-2:]
    cells = (-2, -1)

    influence = jackknife_step(counts)
    influence -= sum(jackknife_step(counts.sum(axis, keepdims=True)) for axis in cells)
    weights = counts + 2 / n_actions
    weights /= weights.sum(cells, keepdims=True)
    influence -= (weights * influence).sum(cells, keepdims=True)
    n = counts.sum(cells)
    variance = (weights * influence**2).sum(cells) / np.maximum(n - 1, 1)
    margin = Z95 * np.sqrt(variance + (n_states - 1) * (n_actions - 1) / (2.0 * n**2))
    low = np.maximum(estimate - margin, np.minimum(estimate, 0))
    high = np.minimum(estimate + margin + Z95**2 / (2 * n), np.log(n_states))
    return low / nats_per(unit), high / nats_per(unit)


def shuffle_test(counts: NDArray, shuffles: int, seed: int) -> float:
    """Give the p value for actions being unrelated to states, from one table of counts.

    Shuffling the trials keeps the table's margins, so shuffled tables are drawn directly, at a
    cost that does not grow with the trials. The table seeds its own draws, so its p value does
    not depend on the other groups.
    """
    from scipy.stats import random_table  # slow to import, and not needed for point estimates

    if min(counts.shape) == 1:
        return 1.0
    rng = np.random.default_rng([seed, zlib.crc32(counts.astype("<i8").tobytes())])
    shuffled = random_table(counts.sum(axis=1), counts.sum(axis=0))
    # With the margins fixed, mutual information rises and falls with this sum.
    observed = xlogy(counts, counts).sum() * (1 - 1e-12)
    as_high, step = 0, max(1, 1_000_000 // counts.size)
    for done in range(0, shuffles, step):
        tables = shuffled.rvs(min(step, shuffles - done), random_state=rng)
        as_high += int(np.sum(xlogy(tables, tables).sum(axis=(1, 2)) >= observed))
    return (1 + as_high) / (1 + shuffles)
