"""How far to trust one run's complexity. Tables of counts have shape (..., states, actions)."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from pcutils.complexity import from_counts, jackknife_step
from pcutils.units import nats_per

#: A 95% interval reaches so many standard errors to each side.
Z95 = float(ndtri(0.975))
#: So many imaginary trials in each state keep the error from vanishing in a block with no mistake.
IMAGINARY_TRIALS = 2
#: The bias left in a wholly sparse table, in nats times trials for each cell. Set by simulation.
SPARSE_BIAS = 0.25
#: Repeats count only if they are so many standard errors above chance.
REPEATS_Z = 2
#: Guards against dividing by zero, where chance alone makes every trial a repeat.
TINY = 1e-9
#: The axes of states and actions.
CELLS = (-2, -1)


def complexity_interval(
    counts: NDArray, unit: str = "bits", inflation: NDArray | float = 1.0
) -> tuple[NDArray, NDArray]:
    """Give the two limits, in `unit`, of a 95% interval around each table's jackknife estimate.

    `inflation` is the `design_effect`: how many trials are worth one independent trial.
    """
    estimate = from_counts(counts, unit="nats")
    if counts.shape[-1] == 1:  # another action was possible, though never seen
        counts = np.concatenate([counts, np.zeros_like(counts)], axis=-1)
    n_states, n_actions = counts.shape[-2:]
    n_trials = counts.sum(CELLS)
    n_effective = n_trials / inflation

    # At chance the jackknife's variance vanishes, and the estimate behaves like a chi-square over
    # twice the trials. So add the variance of that, and allow for its skew in the upper limit.
    df = (n_states - 1) * (n_actions - 1)
    variance_at_chance = df / (2.0 * n_effective**2)
    margin = Z95 * np.sqrt(_jackknife_variance(counts) * inflation + variance_at_chance)
    skew = Z95**2 / (2 * n_effective)

    # The lower limit allows for two biases that the jackknife leaves: from cells that hold one
    # trial or none, and from trials that are not independent.
    sparse_share = (counts <= 1).mean(CELLS)
    from_sparseness = sparse_share**2 * n_states * n_actions * SPARSE_BIAS
    from_repeats = df * (inflation - 1) / 2
    bias = (from_sparseness + from_repeats) / n_trials

    floor = np.minimum(estimate, 0)  # The estimate itself can be negative.
    low = np.maximum(estimate - margin - bias, floor)
    high = np.minimum(estimate + margin + skew, np.log(n_states))
    return low / nats_per(unit), high / nats_per(unit)


def _jackknife_variance(counts: NDArray) -> NDArray:
    """Give the variance of each table's complexity, in nats squared."""
    state_counts = counts.sum(axis=-1, keepdims=True)
    action_counts = counts.sum(axis=-2, keepdims=True)
    # What one trial in each cell adds to the table's total information, apart from a constant.
    influence = jackknife_step(counts)
    influence -= jackknife_step(action_counts) + jackknife_step(state_counts)

    n_actions = counts.shape[-1]
    share = counts + IMAGINARY_TRIALS / n_actions
    share /= share.sum(CELLS, keepdims=True)
    influence -= (share * influence).sum(CELLS, keepdims=True)
    n_trials = counts.sum(CELLS)
    return (share * influence**2).sum(CELLS) / np.maximum(n_trials - 1, 1)


def design_effect(counts: NDArray, stays: NDArray, repeats: NDArray) -> NDArray:
    """Say how many trials are worth one, if states come in stretches within which actions repeat.

    In each table, `stays` trials have the state of the last one, and `repeats` its action too.
    The result is 1 unless both are clearly above chance, and it is 1 if the rows were sorted.
    """
    visits = counts.sum(axis=-1)
    n_trials = counts.sum(CELLS)
    # Count ordered pairs of trials: all of them, those in one state, and those in one cell.
    pairs = n_trials * (n_trials - 1)
    same_state = (visits * (visits - 1)).sum(axis=-1)
    same_cell = (counts * (counts - 1)).sum(CELLS)

    staying = _beyond_chance(stays, n_trials - 1, chance=same_state / pairs.clip(1))
    repeating = _beyond_chance(repeats, stays, chance=same_cell / same_state.clip(1))
    correlation = staying * repeating

    n_stretches = n_trials - repeats
    was_sorted = n_stretches == np.count_nonzero(counts, axis=CELLS)  # one stretch for each cell
    correlation[was_sorted] = 0
    return (1 + correlation) / (1 - correlation)  # as for the mean of an AR(1) process


def _beyond_chance(hits: NDArray, tries: NDArray, chance: NDArray) -> NDArray:
    """Give the hits beyond chance as a share of the most possible, or 0 if they may be luck."""
    extra = hits - tries * chance
    most_extra = tries * (1 - chance)
    binomial_sd = np.sqrt(most_extra * chance)
    return np.where(extra > REPEATS_Z * binomial_sd, extra / most_extra.clip(TINY), 0)
