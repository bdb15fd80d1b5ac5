"""Maximise a rugged function over the unit cube, evaluating many points in each call."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

Objective = Callable[[np.ndarray], np.ndarray]

#: Two searches agree if their maxima differ by less than this.
AGREEMENT = 0.1
_SCREENED, _POPULATION, _GENERATIONS, _STEP = 256, 32, 120, 1e-7


def maximise(
    f: Objective, starts: np.ndarray, rng: np.random.Generator, effort: float = 1.0
) -> tuple[np.ndarray, bool]:
    """Return the best point found, and whether two independent searches agreed on its value.

    A search screens random points, evolves the best of them, and climbs by L-BFGS-B from the best
    of each stage. There are at least ``3 * effort`` searches, and up to ``8 * effort`` until two
    agree. A climb from each row of ``starts`` counts as one more. ``f`` takes points as rows.
    """
    size = starts.shape[1]
    found = [_climb(f, start) for start in starts]
    for done in range(1, math.ceil(8 * effort) + 1):
        points = rng.random((_SCREENED, size))
        values = f(points)
        best = np.argsort(-values, kind="stable")[:_POPULATION]
        ends = (points[best[0]], _evolve(f, points[best], values[best], rng))
        found.append(max((_climb(f, end) for end in ends), key=lambda pair: pair[0]))
        found.sort(key=lambda pair: -pair[0])
        agreed = len(found) > 1 and found[1][0] > found[0][0] - AGREEMENT
        if agreed and done >= 3 * effort:
            break
    return found[0][1], bool(agreed)


def _evolve(
    f: Objective, points: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Run differential evolution, each point moving towards one of the best quarter.

    SciPy's version spends longer on its own bookkeeping than these likelihoods take.
    """
    n = len(points)
    for _ in range(_GENERATIONS):
        order = np.argsort(-values, kind="stable")
        if values[order[n // 2]] >= values[order[0]] - AGREEMENT:
            break
        leader, plus, minus = rng.integers(n, size=(3, n))
        step = points[order[leader // 4]] - points + points[plus] - points[minus]
        moved = points + rng.uniform(0.3, 1, (n, 1)) * step
        moved = np.where(moved < 0, points / 2, np.where(moved > 1, (points + 1) / 2, moved))
        trial = np.where(rng.random(points.shape) < np.sqrt(rng.random((n, 1))), moved, points)
        scores = f(trial)
        better = scores > values
        points[better], values[better] = trial[better], scores[better]
    return points[values.argmax()]


def _climb(f: Objective, start: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the highest value and point met by L-BFGS-B. Each gradient is one call of ``f``."""
    offsets = np.eye(len(start) + 1, len(start), k=-1)
    best = (-math.inf, start)

    def downhill(point: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        step = np.where(point > 0.5, -_STEP, _STEP)
        values = f(point + offsets * step).clip(-1e100)
        if values[0] > best[0]:
            best = (values[0], point.copy())
        return -values[0], (values[0] - values[1:]) / step

    options = {"maxfun": 150, "ftol": 1e-8, "maxcor": 20, "maxls": 10}
    bounds = [(0, 1)] * len(start)
    minimize(downhill, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return best
