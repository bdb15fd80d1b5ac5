"""Give each person a frame in which their posterior is roughly standard normal.

The frame is a normal approximation to a person's posterior, given the population. It follows the
population: when a spread shrinks, or a mean slides towards a bound, so do the frames. It only
shapes proposals, so a poor frame costs time and never changes the posterior.

The compiled functions are written as if for one chain. Each number in them holds all sixteen.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pcutils.jit import cached
from pcutils.models.block import inline
from pcutils.models.compiler.lanes import WIDTH, as_lanes
from pcutils.models.population.distribution import Population, Structure
from pcutils.models.population.surrogates import Surrogates

#: The times that the link is linearised. A fourth makes the frames no better.
N_PASSES = 3


class Frames(NamedTuple):
    """Everyone's frame. The last axis of each field is the chains.

    A person's standard coordinates are ``root.T @ (coefficients - centre)``.
    """

    centre: np.ndarray  # people x coefficients
    root: np.ndarray  # people x coefficients x coefficients: the Cholesky factor of the precision
    log_scale: np.ndarray  # people: the log of the population's normaliser times the frame's volume
    means: np.ndarray  # people x coefficients: what the population expects
    precisions: np.ndarray  # groups x coefficients x coefficients: the population's
    group: np.ndarray  # people, without chains

    @classmethod
    def of(cls, structure: Structure, population: Population, surrogates: Surrogates) -> "Frames":
        """Approximate each person's posterior under each chain's population."""
        means = _chains_last(structure.means(population.effects))
        precisions = _chains_last(structure.precisions(population))
        shape = structure.n_people, structure.size
        frames = cls(
            centre=np.empty((*shape, WIDTH)),
            root=np.empty((*shape, structure.size, WIDTH)),
            log_scale=np.empty((structure.n_people, WIDTH)),
            means=means,
            precisions=precisions,
            group=structure.group,
        )
        _approximate(frames, surrogates)
        return frames

    def replaced(self, chains: np.ndarray, other: "Frames") -> "Frames":
        """Take the frames of a mask of the chains from `other`."""
        fields = {}
        for name in ("centre", "root", "log_scale", "means", "precisions"):
            fields[name] = np.where(chains, getattr(other, name), getattr(self, name))
        return self._replace(**fields)

    def standardise(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map chains x people x coefficients into the frames.

        Also gives the log density of the population in standard coordinates, as chains x people.
        """
        return self._map(people, np.arange(len(self.group)), inward=True)

    def unstandardise(self, standard: np.ndarray, who: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Undo `standardise` for some people, and give the same density."""
        return self._map(standard, who, inward=False)

    def _map(self, given: np.ndarray, who: np.ndarray, inward: bool) -> Any:
        given = _chains_last(given)
        mapped = np.empty_like(given)
        log_density = np.empty((len(who), WIDTH))
        _map(self, who, inward, given, mapped, log_density)
        return mapped.transpose(2, 0, 1), log_density.T


def _chains_last(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array.transpose(*range(1, array.ndim), 0))


@inline
def _cholesky(matrix: Any) -> Any:
    """Replace a matrix's lower triangle by its Cholesky factor, and give that factor's log det."""
    determinant = 1.0
    for j in range(len(matrix)):
        for k in range(j + 1):
            rest = matrix[j, k]
            for m in range(k):
                rest -= matrix[j, m] * matrix[k, m]
            matrix[j, k] = math.sqrt(rest) if j == k else rest / matrix[k, k]
        determinant *= matrix[j, j]
    return math.log(determinant)


@inline
def _solve_lower(root: Any, vector: Any) -> None:
    """Replace `vector` by the x for which ``root @ x`` is `vector`."""
    for j in range(len(vector)):
        for k in range(j):
            vector[j] -= root[j, k] * vector[k]
        vector[j] /= root[j, j]


@inline
def _solve_upper(root: Any, vector: Any) -> None:
    """Replace `vector` by the x for which ``root.T @ x`` is `vector`."""
    for j in range(len(vector) - 1, -1, -1):
        for k in range(j + 1, len(vector)):
            vector[j] -= root[k, j] * vector[k]
        vector[j] /= root[j, j]


@cached()
def _approximate(frames: Frames, surrogates: Surrogates) -> None:
    """Fill in the frames by iterated posterior linearisation (García-Fernández et al., 2015).

    A surrogate is normal in the places of a person's coefficients z. With the straight line
    ``offset + slope * z`` for the link, it is normal in z, and so is the posterior. Each pass then
    fits the line afresh over that posterior. Near a bound the slope, and with it the weight of the
    data, falls to nothing.
    """
    centres = as_lanes(frames.centre)
    roots = as_lanes(frames.root)
    log_scale = as_lanes(frames.log_scale)
    means = as_lanes(frames.means)
    precisions = as_lanes(frames.precisions)
    n_people, size = centres.shape
    offset = np.empty_like(centres[0])
    slope = np.empty_like(centres[0])

    log_normaliser = np.empty_like(precisions[:, 0, 0])
    for g in range(len(precisions)):
        log_normaliser[g] = _cholesky(precisions[g].copy())

    for i in range(n_people):
        centre = centres[i]
        root = roots[i]
        if surrogates.held[i]:  # Their standard coordinates are the coefficients themselves.
            log_scale[i] = log_normaliser[frames.group[i]]
            for j in range(size):
                centre[j] = 0.0
                for k in range(size):
                    root[j, k] = 1.0 if j == k else 0.0
            continue

        prior = precisions[frames.group[i]]
        curvature = surrogates.curvature[i]
        for j in range(size):
            offset[j] = surrogates.offset[i, j]
            slope[j] = surrogates.slope[i, j]

        for _ in range(N_PASSES):
            for j in range(size):
                centre[j] = slope[j] * surrogates.pull[i, j]
                for k in range(size):
                    weight = slope[j] * curvature[j, k]
                    root[j, k] = prior[j, k] + weight * slope[k]
                    centre[j] += prior[j, k] * means[i, k] - weight * offset[k]
            log_scale[i] = log_normaliser[frames.group[i]] - _cholesky(root)
            _solve_lower(root, centre)
            _solve_upper(root, centre)

            for j in range(size):
                # The mean of a logistic function over a normal distribution (MacKay, 1992). The
                # variance is that given the later coefficients, which costs no inverse.
                variance = 1 / (root[j, j] * root[j, j])
                flattening = 1 / math.sqrt(1 + math.pi / 8 * variance)
                place = 1 / (1 + math.exp(-flattening * centre[j]))
                slope[j] = flattening * place * (1 - place)
                offset[j] = place - slope[j] * centre[j]


@cached()
def _map(
    frames: Frames,
    who: np.ndarray,
    inward: bool,
    given: np.ndarray,
    mapped: np.ndarray,
    log_density: np.ndarray,
) -> None:
    """Standardise, or undo that, and write the two results to the last two arrays."""
    centres = as_lanes(frames.centre)
    roots = as_lanes(frames.root)
    log_scale = as_lanes(frames.log_scale)
    means = as_lanes(frames.means)
    precisions = as_lanes(frames.precisions)
    before = as_lanes(given)
    after = as_lanes(mapped)
    densities = as_lanes(log_density)
    size = centres.shape[1]

    for row, i in enumerate(who):
        if inward:
            for j in range(size):
                after[row, j] = 0.0
                for k in range(j, size):
                    after[row, j] += roots[i, k, j] * (before[row, k] - centres[i, k])
        else:
            for j in range(size):
                after[row, j] = before[row, j]
            _solve_upper(roots[i], after[row])
            for j in range(size):
                after[row, j] += centres[i, j]

        z = before[row] if inward else after[row]
        prior = precisions[frames.group[i]]
        densities[row] = log_scale[i]
        for j in range(size):
            residual_j = z[j] - means[i, j]
            for k in range(size):
                residual_k = z[k] - means[i, k]
                densities[row] -= residual_j * prior[j, k] * residual_k / 2
