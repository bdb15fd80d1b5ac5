"""Climb to the nearest maximum in the unit cube, from many starts at once.

The method is L-BFGS, projected on the cube. SciPy's takes one start at a time, which leaves most
lanes empty, and spends longer on each step than these likelihoods take.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcutils.jit import cached

_STEPS, _MEMORY, _NUDGE, _TOLERANCE = 150, 16, 1e-7, 1e-5


class Surface(NamedTuple):
    """A sum of terms over the unit cube, such as the log-likelihoods of blocks.

    Coordinates in one column of ``source`` share no term, so they can all be varied at once.
    """

    terms: Callable[[np.ndarray], np.ndarray]  # points as rows -> a row per term, and last the sum
    source: np.ndarray  # a row per term: the coordinates that it depends on, or -1


def climb(surface: Surface, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the point reached from each row of ``starts``, and the value there."""
    n, size = starts.shape
    points, values = starts.copy(), np.full(n, -np.inf)
    trials, slopes, history = starts.copy(), np.zeros((n, size)), np.zeros((n, _MEMORY, 2, size))
    stalls, climbing = np.zeros(n, np.int64), np.arange(n)
    state = (surface.source, trials, points, values, slopes, history, stalls)
    for _ in range(_STEPS):
        if not len(climbing):
            break
        climbing = _advance(surface.terms(_probes(trials, climbing, state[0])), climbing, *state)
    return points, values


@cached()
def _probes(trials: np.ndarray, climbing: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Give each trial point, followed by a copy for each column of ``source``, nudged inwards."""
    each = source.shape[1] + 1
    probes = np.empty((len(climbing) * each, trials.shape[1]))
    for row in range(len(probes)):
        trial = trials[climbing[row // each]]
        for j in range(len(trial)):
            probes[row, j] = trial[j]
        if row % each:
            for j in source[:, row % each - 1]:
                if j >= 0:
                    probes[row, j] = trial[j] + math.copysign(_NUDGE, 0.5 - trial[j])
    return probes


@cached(error_model="numpy")
def _advance(
    terms: np.ndarray,
    climbing: np.ndarray,
    source: np.ndarray,
    trials: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    history: np.ndarray,
    stalls: np.ndarray,
) -> np.ndarray:
    """Take or shorten each climb's step, given its probes' terms. Return the climbs that go on."""
    size, going = points.shape[1], 0
    for place, k in enumerate(climbing):
        first, trial, point, slope = place * (source.shape[1] + 1), trials[k], points[k], slopes[k]
        gain, promised = terms[-1, first] - values[k], 0.0
        for j in range(size):
            promised += slope[j] * (trial[j] - point[j])
        if gain > 0:
            # The latest steps and the falls in slope along them, newest first.
            past = history[k].reshape(-1)
            for i in range(len(past) - 1, 2 * size - 1, -1):
                past[i] = past[i - 2 * size]
            step, fall = history[k, 0, 0], history[k, 0, 1]
            for j in range(size):
                step[j], fall[j], point[j], slope[j] = trial[j] - point[j], slope[j], trial[j], 0
            for term in range(len(source)):
                for column, j in enumerate(source[term]):
                    rise = terms[term, first + 1 + column] - terms[term, first]
                    if j >= 0 and math.isfinite(rise):
                        slope[j] += rise / math.copysign(_NUDGE, 0.5 - point[j])
            for j in range(size):
                fall[j] -= slope[j]
            values[k] = terms[-1, first]
            # Only the highest climb is polished. The further another trails, the more it must gain.
            behind = values.max() - values[k]
            slow = gain < (1e-3 * (behind + 0.3) if behind else _TOLERANCE)
            stalls[k] = stalls[k] + 1 if slow else 0
            _aim(point, slope, history[k], trial)
        else:  # Go back to the top of the parabola through both points.
            share = max(0.1, 0.5 * promised / (promised - gain)) if promised > 0 else 0.0
            for j in range(size):
                trial[j] = point[j] + share * (trial[j] - point[j])
        length = 0.0
        for j in range(size):
            length = max(length, abs(trial[j] - point[j]))
        if stalls[k] < 3 and length > _NUDGE:
            climbing[going], going = k, going + 1
    return climbing[:going]


@cached(error_model="numpy")
def _aim(point: np.ndarray, slope: np.ndarray, history: np.ndarray, trial: np.ndarray) -> None:
    """Write the next point to try, by the two loops of L-BFGS over the coordinates not held."""
    size = len(point)
    free, way, weights = np.empty(size), np.empty(size), np.zeros((2, len(history)))
    for j in range(size):
        near = point[j] if slope[j] < 0 else 1 - point[j]
        free[j] = near > 1e-6
        way[j] = slope[j] * free[j]
    scale = 0.0
    for i in range(len(history)):
        step, fall = history[i, 0], history[i, 1]
        curvature = _dot(step, fall, free)
        if curvature > 1e-12:
            scale = scale or curvature / _dot(fall, fall, free)
            weights[0, i], weights[1, i] = 1 / curvature, _dot(step, way, free) / curvature
            for j in range(size):
                way[j] -= weights[1, i] * fall[j]
    scale = scale or 0.1 / (math.sqrt(_dot(slope, slope, free)) + 1e-12)
    for j in range(size):
        way[j] *= scale
    for i in range(len(history) - 1, -1, -1):
        amount = weights[1, i] - weights[0, i] * _dot(history[i, 1], way, free)
        for j in range(size):
            way[j] += amount * history[i, 0, j]
    # Where the last step met no curvature, the history understates how far one can go.
    last, longest, stretch = 0.0, 1e-300, 1.0
    for j in range(size):
        last, longest = max(last, abs(history[0, 0, j])), max(longest, abs(way[j]) * free[j])
    if not weights[0, 0]:
        stretch = max(1.0, 3 * last / longest)
    stretch = min(stretch, 0.5 / longest)
    for _ in range(20):  # A step that the cube's faces bend downhill is shortened.
        promised = 0.0
        for j in range(size):
            trial[j] = min(max(point[j] + stretch * way[j] * free[j], 0.0), 1.0)
            promised += slope[j] * (trial[j] - point[j])
        if promised > 0:
            break
        stretch /= 2


@cached()
def _dot(a: np.ndarray, b: np.ndarray, weight: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j] * weight[j]
    return total
