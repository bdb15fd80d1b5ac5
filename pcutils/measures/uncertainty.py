"""How far to trust one group's complexity."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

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
