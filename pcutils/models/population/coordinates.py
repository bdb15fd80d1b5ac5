"""Write parts of a population as vectors whose posterior is nearer to normal than their own.

Both classes have the same methods.
"""

import numpy as np

from pcutils.models.population.distribution import Draws, Population, Structure, log_spread_prior

#: An intercept m is written as tanh(m / 4). As a population slides towards a bound, the likelihood
#: levels off and m has a long tail, which this draws in.
INTERCEPT_SCALE = 4.0
#: No partial correlation is proposed beyond tanh(6), or 0.99999. Rounding would spoil the matrix.
LARGEST_PARTIAL = 6.0


class EffectsAndSpreads:
    """The effects, with each intercept drawn in, and then the square roots of the spreads."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.is_intercept = structure.is_intercept

    def adapt(self, earlier: Draws) -> None:
        """Do nothing: these coordinates are the same whatever the draws."""

    def of(self, population: Population) -> np.ndarray:
        """Give the coordinates of populations."""
        drawn_in = np.tanh(population.effects / INTERCEPT_SCALE)
        effects = np.where(self.is_intercept, drawn_in, population.effects)
        return np.concatenate([effects, np.sqrt(population.spreads)], axis=-1)

    def allowed(self, x: np.ndarray) -> np.ndarray:
        """Say which chains' coordinates describe a population."""
        effects, roots = self._parts(x)
        return (np.abs(effects[:, self.is_intercept]) < 1).all(axis=1) & (roots > 0).all(axis=1)

    def put(self, x: np.ndarray, population: Population) -> Population:
        """Give the population with these coordinates in place of its own."""
        effects, roots = self._parts(x.copy())
        effects[:, self.is_intercept] = INTERCEPT_SCALE * np.arctanh(effects[:, self.is_intercept])
        return population._replace(effects=effects, spreads=roots**2)

    def log_prior(self, x: np.ndarray, population: Population) -> np.ndarray:
        """Give the log prior density of the coordinates x of a population, up to a constant."""
        effects, roots = self._parts(x)
        intercepts = effects[:, self.is_intercept]
        log_jacobian = np.log(roots).sum(axis=1) - np.log1p(-(intercepts**2)).sum(axis=1)
        of_effects = self.structure.log_effect_prior(population.effects).sum(axis=1)
        return of_effects + log_spread_prior(population.spreads).sum(axis=1) + log_jacobian

    def _parts(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_effects = len(self.is_intercept)
        return x[:, :n_effects], x[:, n_effects:]


class Correlations:
    """Fisher's z of the partial correlations of a C-vine (Lewandowski, Kurowicka & Joe, 2009)."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.size = structure.size
        self.rows, self.columns = np.tril_indices(self.size, -1)
        self.order = np.arange(self.size)

    def adapt(self, earlier: Draws) -> None:
        """Put the poorly measured coefficients last in the vine.

        Their correlations can then change without disturbing those that the data pin down.
        """
        within_people = earlier.people.var(axis=(0, 1)).mean(axis=0)
        self.order = np.argsort(within_people / earlier.people.var(axis=(0, 1, 2)))

    def of(self, population: Population) -> np.ndarray:
        """Give the coordinates of populations."""
        in_order = population.correlations[..., self.order[:, None], self.order]
        root = np.linalg.cholesky(in_order)
        unexplained = np.cumsum(root[..., ::-1] ** 2, axis=-1)[..., ::-1]
        below = ..., self.rows, self.columns
        return np.arctanh(root[below] / np.sqrt(unexplained[below]))

    def allowed(self, x: np.ndarray) -> np.ndarray:
        """Say which chains' coordinates describe a population."""
        return (np.abs(x) < LARGEST_PARTIAL).all(axis=1)

    def put(self, x: np.ndarray, population: Population) -> Population:
        """Give the population with these coordinates in place of its own."""
        root = np.tile(np.eye(self.size), (len(x), 1, 1))
        root[:, self.rows, self.columns] = np.tanh(x)
        unexplained = np.cumprod(1 - root[..., :-1] ** 2, axis=2)
        root[..., 1:] *= np.sqrt(unexplained)
        root = root[:, np.argsort(self.order)]
        return population._replace(correlations=root @ root.mT)

    def log_prior(self, x: np.ndarray, population: Population) -> np.ndarray:
        """Give the log prior density of the coordinates x of a population, up to a constant."""
        # The Jacobian of Lewandowski et al.'s Theorem 4, times that of tanh.
        log_jacobian = -np.log(np.cosh(x)) @ (self.size - self.columns)
        return self.structure.log_correlation_prior(population.correlations) + log_jacobian
