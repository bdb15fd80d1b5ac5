"""Each person's proposal: a mixture of t distributions, fitted to their earlier draws.

A person with two solutions gets components on both, and so can jump between them.
"""

from typing import NamedTuple

import numpy as np

from pcutils.models.population.metropolis import PROPOSAL_DF

#: Enough for two solutions and their tails. More fit the noise in the earlier draws.
N_COMPONENTS = 4
#: A rough fit will do, since the acceptance ratio corrects for it.
N_EM_STEPS = 8
#: This share of the weight is spread evenly, so that a rare solution goes on being proposed.
EVEN_SHARE = 0.1
#: A last, defensive component (Hesterberg, 1995) has this weight, and this many times the person's
#: SD. Without it, a chain that reaches the far end of a ridge stays for hundreds of iterations.
WIDE_SHARE = 0.1
WIDE_SD = 3.0
#: The share of a person's variance that is added to each component's, so that none collapses.
LEAST_VARIANCE = 1e-3
#: Keeps a count, a variance or a density above zero.
TINY = 1e-100


class Mixtures(NamedTuple):
    """A mixture for each person. Each field begins with the axes people x components."""

    weight: np.ndarray
    mean: np.ndarray
    root: np.ndarray  # the Cholesky factor of a component's scale matrix
    inverse: np.ndarray  # the inverse of that factor

    @classmethod
    def of(cls, weight: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> "Mixtures":
        """Make mixtures from their components' weights, means and scale matrices."""
        root = np.linalg.cholesky(scale)
        return cls(weight, mean, root, np.linalg.inv(root))

    def take(self, who: np.ndarray) -> "Mixtures":
        """Give the mixtures of some people, who may recur."""
        return Mixtures(*(field[who] for field in self))

    def densities(self, points: np.ndarray) -> np.ndarray:
        """Give each component's weighted density, up to a constant.

        `points` is people x coefficients x points, and the result people x components x points.
        """
        standard = self.inverse @ points[:, None] - self.inverse @ self.mean[..., None]
        distance = np.einsum("nkjm,nkjm->nkm", standard, standard)
        height = self.weight * self.inverse.diagonal(axis1=2, axis2=3).prod(axis=2)
        power = -(PROPOSAL_DF + points.shape[1]) / 2
        return height[..., None] * (1 + distance / PROPOSAL_DF) ** power + TINY

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Give the log density, up to a constant, of chains x people x coefficients."""
        by_person = np.ascontiguousarray(points.transpose(1, 2, 0))
        return np.log(self.densities(by_person).sum(axis=1)).T

    def draw(self, n_chains: int, rng: np.random.Generator) -> np.ndarray:
        """Draw chains x people x coefficients."""
        n_people, _, size = self.mean.shape
        boundaries = self.weight[:, :-1].cumsum(axis=1)
        component = (rng.random((n_chains, n_people, 1)) > boundaries).sum(axis=2)
        picked = np.arange(n_people), component

        normal = rng.standard_normal((n_chains, n_people, size))
        student = normal * np.sqrt(
            PROPOSAL_DF / rng.chisquare(PROPOSAL_DF, (n_chains, n_people, 1))
        )
        return self.mean[picked] + np.einsum("cnjk,cnk->cnj", self.root[picked], student)


def fit_mixtures(points: np.ndarray, n_components: int = N_COMPONENTS) -> Mixtures:
    """Fit people x points x coefficients by expectation-maximisation (Dempster et al., 1977)."""
    n_people, n_points, size = points.shape
    columns = np.ascontiguousarray(points.mT)
    products = (points[..., :, None] * points[..., None, :]).reshape(n_people, n_points, -1)
    variance = np.eye(size) * (points.var(axis=1) + LEAST_VARIANCE)[:, None, None]

    even = np.full((n_people, n_components), 1 / n_components)
    starts = _far_apart(points, n_components)
    mixtures = Mixtures.of(even, starts, variance.repeat(n_components, axis=1) / 2)
    for _ in range(N_EM_STEPS):
        share = mixtures.densities(columns)
        share /= share.sum(axis=1, keepdims=True)
        count = share.sum(axis=2) + TINY
        weight = (1 - EVEN_SHARE) * count / n_points + EVEN_SHARE * even
        mean = share @ points / count[..., None]

        count = count[..., None, None]
        scatter = (share @ products).reshape(n_people, n_components, size, size)
        scatter -= count * mean[..., :, None] * mean[..., None, :]
        # Each component has one imagined point with the whole variance, so an empty one is wide.
        scale = (scatter + variance) / (count + 1) + LEAST_VARIANCE * variance
        mixtures = Mixtures.of(weight, mean, scale)
    return _with_wide_component(mixtures, points)


def _far_apart(points: np.ndarray, count: int) -> np.ndarray:
    """Pick points by farthest-first traversal (Gonzalez, 1985), to reach rare solutions."""
    standard = points / (points.std(axis=1, keepdims=True) + LEAST_VARIANCE)
    everyone = np.arange(len(points))
    picked = [np.zeros_like(everyone)]
    to_nearest = np.full(points.shape[:2], np.inf)
    while len(picked) < count:
        to_latest = ((standard - standard[everyone, picked[-1], None]) ** 2).sum(axis=2)
        to_nearest = np.minimum(to_nearest, to_latest)
        picked.append(to_nearest.argmax(axis=1))
    return points[everyone[:, None], np.transpose(picked)]


def _with_wide_component(mixtures: Mixtures, points: np.ndarray) -> Mixtures:
    n_people, n_points, size = points.shape
    middle = points.mean(axis=1, keepdims=True)
    covariance = (points - middle).mT @ (points - middle) / n_points
    wide = WIDE_SD**2 * (covariance + LEAST_VARIANCE * np.eye(size))
    wide_weight = np.full((n_people, 1), WIDE_SHARE)
    return Mixtures.of(
        weight=np.hstack([(1 - WIDE_SHARE) * mixtures.weight, wide_weight]),
        mean=np.hstack([mixtures.mean, middle]),
        scale=np.hstack([mixtures.root @ mixtures.root.mT, wide[:, None]]),
    )
