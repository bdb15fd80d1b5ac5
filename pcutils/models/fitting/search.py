"""Maximise a rugged function over the unit cube, evaluating many points in each call."""

import math
from typing import NamedTuple

import numpy as np

from pcutils.jit import deferred
from pcutils.models.fitting.climbing import Surface, climb


class Evolution(NamedTuple):
    """One run of differential evolution."""

    n_points: int
    most_generations: int
    enough: int  # It is the last run if this many searches then agree.


#: Two searches agree if their maxima differ by less than this.
AGREEMENT = 0.1
#: The number of quick searches. Each climbs from the best of some random points.
N_QUICK = 8
N_SCREENED = 32
#: If this share of the quick searches reach the highest point, the surface counts as smooth.
SMOOTH_SHARE = 0.8
#: Otherwise these follow in turn. Later ones are more thorough, so fewer need agree.
EVOLUTIONS = (
    Evolution(n_points=32, most_generations=30, enough=5),
    Evolution(n_points=32, most_generations=50, enough=4),
    Evolution(n_points=48, most_generations=80, enough=2),
    Evolution(n_points=96, most_generations=120, enough=2),
    Evolution(n_points=96, most_generations=120, enough=2),
)
#: An evolution starts from the best of this many times as many random points.
OVERSAMPLING = 4
#: A point breeds towards one of this many best points.
N_LEADERS = 3
#: A child goes at least this share of the way along its step, and at most all of it.
LEAST_STRIDE = 0.3
#: The random numbers that breeding takes for each point, beyond one for each coordinate.
N_BREEDING_DRAWS = 5
#: The values that a sweep tries for a coordinate, its present one included. A likelihood scores
#: this many in one pass.
N_LEVELS = 16
#: The most times that a point is swept, and climbs again.
MOST_SWEEPS = 3
#: A sweep must gain this much to be worth another climb.
LEAST_SWEEP_GAIN = AGREEMENT / 10


def maximise(
    surface: Surface, starts: np.ndarray, rng: np.random.Generator, effort: float = 1.0
) -> tuple[np.ndarray, bool]:
    """Return the best point found, and whether two independent searches agreed on its value.

    First come quick searches, and a climb from each row of ``starts``. Unless nearly all end at one
    height, ever larger sets of points evolve, until enough searches agree. ``effort`` multiplies
    the number of each kind.
    """
    size = starts.shape[1]
    n_quick = math.ceil(N_QUICK * effort)
    quick_starts = _screen(surface, n_quick, size, rng)
    points, values = _refine(surface, np.vstack([starts, quick_starts]), rng)

    n_quick_at_top = _at_top(values)[-n_quick:].sum()
    is_smooth = n_quick_at_top >= max(2, SMOOTH_SHARE * n_quick)
    n_evolutions = 0 if is_smooth else math.ceil(len(EVOLUTIONS) * effort)
    for number in range(n_evolutions):
        evolution = EVOLUTIONS[min(number, len(EVOLUTIONS) - 1)]
        evolved = _evolve(surface, size, evolution, rng)
        point, value = _refine(surface, evolved[None], rng)
        points = np.vstack([points, point])
        values = np.append(values, value)
        if _at_top(values).sum() >= max(2, evolution.enough * effort):
            break
    agreed = _at_top(values).sum() > 1
    return points[values.argmax()], bool(agreed)


def _at_top(values: np.ndarray) -> np.ndarray:
    """Mark the searches that agree with the best."""
    return values > values.max() - AGREEMENT


def _heights(surface: Surface, points: np.ndarray) -> np.ndarray:
    return surface.terms(points)[-1]


def _screen(surface: Surface, n_starts: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Give starts that are each the best of their own random points."""
    candidates = rng.random((n_starts, N_SCREENED, size))
    heights = _heights(surface, candidates.reshape(-1, size))
    best = heights.reshape(n_starts, N_SCREENED).argmax(axis=1)
    return candidates[range(n_starts), best]


def _refine(
    surface: Surface, starts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Climb from each start and, unless many all agree, again where a sweep finds higher ground."""
    points, values = climb(surface, starts)
    if len(values) >= N_QUICK and _at_top(values).all():
        return points, values
    moving = np.arange(len(points))
    for _ in range(MOST_SWEEPS):
        swept = _sweep(surface, points[moving], rng)
        is_higher = _heights(surface, swept) > values[moving] + LEAST_SWEEP_GAIN
        moving = moving[is_higher]
        if not len(moving):
            break
        points[moving], values[moving] = climb(surface, swept[is_higher])
    return points, values


def _sweep(surface: Surface, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move each coordinate of each point in turn to its best place on a grid.

    Coordinates that share no term, such as one for each block, move at once.
    """
    n_points, size = points.shape
    each_point = np.arange(n_points)[:, None]
    for coordinate_of_term in surface.source.T:
        terms = np.flatnonzero(coordinate_of_term >= 0)
        coordinates, place_of_term = np.unique(coordinate_of_term[terms], return_inverse=True)

        # The first level is the present one. The rest are shifted at random, and reach both faces.
        shift = rng.random((n_points, 1))
        levels = (np.arange(N_LEVELS - 1) - shift) / (N_LEVELS - 3)
        grid = points[:, None].repeat(N_LEVELS, axis=1)  # points x levels x coordinates
        grid[:, 1:, coordinates] = levels.clip(0, 1)[..., None]

        # Each coordinate is judged by the sum of its own terms.
        by_term = surface.terms(grid.reshape(-1, size))
        totals = np.zeros((len(coordinates), n_points * N_LEVELS))
        np.add.at(totals, place_of_term, by_term[terms])
        best_level = totals.reshape(-1, n_points, N_LEVELS).argmax(axis=2).T
        points[:, coordinates] = grid[each_point, best_level, coordinates]
    return points


def _evolve(
    surface: Surface, size: int, evolution: Evolution, rng: np.random.Generator
) -> np.ndarray:
    """Run differential evolution (Storn & Price, 1997), and give its best point.

    SciPy's version spends as long on its own bookkeeping as these likelihoods take.
    """
    n_points = evolution.n_points
    points = rng.random((OVERSAMPLING * n_points, size))
    values = _heights(surface, points)
    kept = _best_first(values)[:n_points]
    points = points[kept]
    values = values[kept]

    for _ in range(evolution.most_generations):
        order = _best_first(values)
        median = values[order[n_points // 2]]
        if median >= values[order[0]] - AGREEMENT:
            break
        uniform = rng.random((n_points, size + N_BREEDING_DRAWS))
        children = _breed(points, order[:N_LEADERS], uniform)
        heights = _heights(surface, children)
        np.copyto(points, children, where=(heights > values)[:, None])
        np.maximum(values, heights, out=values)
    return points[values.argmax()]


def _best_first(values: np.ndarray) -> np.ndarray:
    return (-values).argsort(kind="stable")


@deferred(compile_seconds=0.2, size=lambda points, *_: points.size)
def _breed(points: np.ndarray, leaders: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Move part of each point towards a leader, and along the difference between two others.

    This is the current-to-pbest rule of Zhang & Sanderson (2009), with random rates.
    """
    n_points, size = points.shape
    children = np.empty((n_points, size))
    for i in range(n_points):
        for_crossover, for_stride, for_minus, for_plus, for_leader = uniform[i, size:]
        crossover_rate = math.sqrt(for_crossover)
        stride = LEAST_STRIDE + (1 - LEAST_STRIDE) * for_stride
        parent = points[i]
        minus = points[int(for_minus * n_points)]
        plus = points[int(for_plus * n_points)]
        leader = points[leaders[int(for_leader * len(leaders))]]

        for j in range(size):
            moved = parent[j] + stride * (leader[j] - parent[j] + plus[j] - minus[j])
            if moved < 0:  # Beyond a face, it goes halfway to that face.
                moved = parent[j] / 2
            elif moved > 1:
                moved = (parent[j] + 1) / 2
            children[i, j] = moved if uniform[i, j] < crossover_rate else parent[j]
    return children
