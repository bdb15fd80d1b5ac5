"""The distribution of people in a population, and the priors on it, all on the link scale.

    people[i]       ~ Normal(design[i] @ effects, S R S), with S = diag(spreads of i's group)
    effects         ~ Normal(effect_mean, effect_sd)
    spreads         ~ HalfNormal(SPREAD_SCALE)
    R, correlations ~ the correlations of InverseWishart(size + 1, identity)

Under the last, each correlation is uniform from -1 to 1 whatever the number of coefficients
(Barnard, McCulloch & Meng, 2000). An LKJ prior would pull each towards 0 as that number grows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

#: People who differ by this much on the link scale fill about half of a parameter's range.
SPREAD_SCALE = 1.0


class Population(NamedTuple):
    """A population for each chain, or for each draw of each chain."""

    effects: np.ndarray  # ... x effects
    spreads: np.ndarray  # ... x spreads: SDs between people
    correlations: np.ndarray  # ... x coefficients x coefficients


class Draws(NamedTuple):
    """What the sampler keeps. Each field begins with the axes draws x chains."""

    effects: np.ndarray
    spreads: np.ndarray
    correlations: np.ndarray
    people: np.ndarray  # ... x people x coefficients

    @property
    def population(self) -> Population:
        """The draws without the people."""
        return Population(self.effects, self.spreads, self.correlations)

    def each(self) -> Iterator[tuple[Population, np.ndarray]]:
        """Yield the population and the people of each draw."""
        for effects, spreads, correlations, people in zip(*self, strict=True):
            yield Population(effects, spreads, correlations), people

    def take(self, draws: slice | np.ndarray) -> "Draws":
        """Keep some of the draws."""
        return Draws(*(field[draws] for field in self))


@dataclass(frozen=True)
class Structure:
    """What is known about a population before any choice is seen."""

    design: np.ndarray  # people x coefficients x effects
    group: np.ndarray  # each person's group, from 0
    spread_of: np.ndarray  # groups x coefficients: which spread applies
    effect_mean: np.ndarray
    effect_sd: np.ndarray
    is_intercept: np.ndarray  # for each effect

    @property
    def n_people(self) -> int:
        """The number of people."""
        return self.design.shape[0]

    @property
    def size(self) -> int:
        """The number of coefficients that each person has."""
        return self.design.shape[1]

    @property
    def degrees_of_freedom(self) -> int:
        """Those of the inverse Wishart distribution under which correlations are uniform."""
        return self.size + 1

    @cached_property
    def spread_of_person(self) -> np.ndarray:
        """People x coefficients: which spread applies."""
        return self.spread_of[self.group]

    @cached_property
    def in_group(self) -> np.ndarray:
        """Groups x people: 1 where the person is in the group."""
        return np.eye(len(self.spread_of))[:, self.group]

    @cached_property
    def coefficient_of_spread(self) -> np.ndarray:
        """The coefficient to which each spread belongs."""
        first_places = np.unique(self.spread_of, return_index=True)[1]
        return first_places % self.size

    @cached_property
    def spreads_by_coefficient(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each coefficient's spreads, and people x those spreads: 1 where the person has it."""
        pairs = []
        for of_person in self.spread_of_person.T:
            own = np.unique(of_person)
            pairs.append((own, np.equal.outer(of_person, own).astype(float)))
        return pairs

    @cached_property
    def design_products(self) -> np.ndarray:
        """Groups x coefficients x coefficients x effects x effects, summed over each group."""
        return np.einsum(
            "gn,njp,nkq->gjkpq", self.in_group, self.design, self.design, optimize=True
        )

    def means(self, effects: np.ndarray) -> np.ndarray:
        """Give what is expected of each person, as chains x people x coefficients."""
        flat = effects @ self.design.reshape(-1, self.design.shape[2]).T
        return flat.reshape(len(effects), self.n_people, self.size)

    def precisions(self, population: Population) -> np.ndarray:
        """Give the inverse of each group's covariance, as chains x groups x size x size."""
        sd = population.spreads[:, self.spread_of]
        inverse = np.linalg.inv(population.correlations)
        return inverse[:, None] / (sd[..., :, None] * sd[..., None, :])

    def draw_people(self, population: Population, rng: np.random.Generator) -> np.ndarray:
        """Draw everyone from the population, whatever their choices were."""
        means = self.means(population.effects)
        root = np.linalg.cholesky(population.correlations)
        correlated = rng.standard_normal(means.shape) @ root.mT
        return means + population.spreads[:, self.spread_of_person] * correlated

    def log_kernel(self, population: Population, people: np.ndarray, who: np.ndarray) -> np.ndarray:
        """Give the log density of ... x chains x `who` x coefficients, without its normaliser."""
        residuals = people - self.means(population.effects)[:, who]
        standard = residuals / population.spreads[:, self.spread_of_person[who]]
        return -(standard @ np.linalg.inv(population.correlations) * standard).sum(axis=-1) / 2

    def log_effect_prior(self, effects: np.ndarray) -> np.ndarray:
        """Give the log prior density of each effect, up to a constant."""
        return -(((effects - self.effect_mean) / self.effect_sd) ** 2) / 2

    def log_correlation_prior(self, correlations: np.ndarray) -> np.ndarray:
        """Give that of each chain's matrix: Barnard, McCulloch & Meng (2000), Eq 8."""
        log_determinant = np.linalg.slogdet(correlations).logabsdet
        inverse_diagonal = np.linalg.inv(correlations).diagonal(axis1=1, axis2=2)
        log_product = np.log(inverse_diagonal).sum(axis=1)
        df = self.degrees_of_freedom
        return -(df + self.size + 1) / 2 * log_determinant - df / 2 * log_product


def log_spread_prior(spreads: np.ndarray) -> np.ndarray:
    """Give the log prior density of each spread, up to a constant."""
    return -((spreads / SPREAD_SCALE) ** 2) / 2
