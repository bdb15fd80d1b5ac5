"""Maximise a rugged function over the unit cube, evaluating many points in each call."""

import math

import numpy as np

from pcutils.jit import cached
from pcutils.models.fitting.climbing import Surface, climb

#: Two searches agree if their maxima differ by less than this.
AGREEMENT = 0.1
#: Each evolution in turn: its population, its most generations, and how many searches must then
#: agree for it to be the last.
_EVOLUTIONS = ((32, 30, 5), (32, 50, 4), (48, 80, 2), (96, 120, 2), (96, 120, 2))
_CLIMBS, _SCREENED, _LEADERS, _LEVELS = 8, 32, 3, 16


def maximise(
    surface: Surface, starts: np.ndarray, rng: np.random.Generator, effort: float = 1.0
) -> tuple[np.ndarray, bool]:
    """Return the best point found, and whether two independent searches agreed on its value.

    First come quick searches, which climb from the best of a few random points, and a climb from
    each row of ``starts``. Unless nearly all end at one height, ever larger populations evolve,
    until enough searches agree. ``effort`` multiplies the number of each kind.
    """
    size, n_quick = starts.shape[1], math.ceil(_CLIMBS * effort)
    quick = rng.random((n_quick, _SCREENED, size))
    best = surface.terms(quick.reshape(-1, size))[-1].reshape(n_quick, -1).argmax(axis=1)
    points, values = _refine(surface, np.vstack([starts, quick[range(n_quick), best]]), rng)
    top = values > values.max() - AGREEMENT
    if top[-n_quick:].sum() < max(2, 0.8 * n_quick):
        for done in range(math.ceil(len(_EVOLUTIONS) * effort)):
            population, generations, enough = _EVOLUTIONS[min(done, len(_EVOLUTIONS) - 1)]
            end = _evolve(surface, size, population, generations, rng)
            point, value = _refine(surface, end[None], rng)
            points, values = np.vstack([points, point]), np.append(values, value)
            top = values > values.max() - AGREEMENT
            if top.sum() >= max(2, enough * effort):
                break
    return points[values.argmax()], bool(top.sum() > 1)


def _refine(
    surface: Surface, starts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Climb from each start and, unless many all agree, again where a sweep finds higher ground."""
    points, values = climb(surface, starts)
    if len(values) >= _CLIMBS and values.min() > values.max() - AGREEMENT:
        return points, values
    moved = np.arange(len(points))
    for _ in range(3):
        swept, heights = _sweep(surface, points[moved], rng)
        higher = heights > values[moved] + AGREEMENT / 10
        if not len(moved := moved[higher]):
            break
        points[moved], values[moved] = climb(surface, swept[higher])
    return points, values


def _sweep(
    surface: Surface, points: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Move each coordinate in turn to its best place on a grid, and give the points and values.

    Coordinates that share no term, such as one for each block, move at once.
    """
    n, size = points.shape
    for column in surface.source.T:
        used = np.flatnonzero(column >= 0)
        own, place = np.unique(column[used], return_inverse=True)
        grid = points[:, None].repeat(_LEVELS, axis=1)  # The first level is the present one.
        levels = (np.arange(_LEVELS - 1) - rng.random((n, 1))) / (_LEVELS - 3)
        grid[:, 1:, own] = levels.clip(0, 1)[..., None]
        totals = np.zeros((len(own), n * _LEVELS))
        np.add.at(totals, place, surface.terms(grid.reshape(-1, size))[used])
        best = totals.reshape(-1, n, _LEVELS).argmax(axis=2).T
        points[:, own] = grid[np.arange(n)[:, None], best, own]
    return points, surface.terms(points)[-1]


def _evolve(
    surface: Surface, size: int, population: int, generations: int, rng: np.random.Generator
) -> np.ndarray:
    """Run differential evolution, and give its best point.

    SciPy's version spends as long on its own bookkeeping as these likelihoods take.
    """
    points = rng.random((4 * population, size))
    values = surface.terms(points)[-1]
    best = (-values).argsort(kind="stable")[:population]
    points, values = points[best], values[best]
    for _ in range(generations):
        order = (-values).argsort(kind="stable")
        if values[order[population // 2]] >= values[order[0]] - AGREEMENT:
            break
        trial = _breed(points, order[:_LEADERS], rng.random((population, size + 5)))
        scores = surface.terms(trial)[-1]
        np.copyto(points, trial, where=(scores > values)[:, None])
        np.maximum(values, scores, out=values)
    return points[values.argmax()]


@cached()
def _breed(points: np.ndarray, leaders: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Move part of each point towards a leader, and along the difference between two others."""
    trial, n = np.empty_like(points), len(points)
    for i in range(n):
        own, leader = points[i], points[leaders[int(noise[i, -1] * len(leaders))]]
        plus, minus = points[int(noise[i, -2] * n)], points[int(noise[i, -3] * n)]
        stride, share = 0.3 + 0.7 * noise[i, -4], math.sqrt(noise[i, -5])
        for j in range(len(own)):
            moved = own[j] + stride * (leader[j] - own[j] + plus[j] - minus[j])
            moved = own[j] / 2 if moved < 0 else (own[j] + 1) / 2 if moved > 1 else moved
            trial[i, j] = moved if noise[i, j] < share else own[j]
    return trial
