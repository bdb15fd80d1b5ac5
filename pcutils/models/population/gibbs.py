"""Update the population with people held still. No likelihood is needed, so this is cheap.

These moves are enough where people are well measured. Where they are not, see `carrying`.
"""

import numpy as np

from pcutils.models.population.distribution import Population, Structure, log_spread_prior
from pcutils.models.population.metropolis import PROPOSAL_DF, accepted


def update_population(
    structure: Structure, population: Population, people: np.ndarray, rng: np.random.Generator
) -> Population:
    """Update the effects, then the correlations, then the spreads."""
    effects = draw_effects(structure, population, people, rng)
    population = population._replace(effects=effects)
    residuals = people - structure.means(effects)
    population = update_correlations(structure, population, residuals, rng)
    return update_spreads(structure, population, residuals, rng)


def draw_effects(
    structure: Structure, population: Population, people: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw the effects from their normal conditional: a Gibbs step, which is always accepted.

    This is generalised least squares with a normal prior (Lindley & Smith, 1972).
    """
    between = structure.precisions(population)
    precision = np.tensordot(between, structure.design_products, axes=3)
    precision += np.diag(structure.effect_sd**-2)

    weighted = np.einsum("cnjk,cnk->cnj", between[:, structure.group], people)
    evidence = np.tensordot(weighted, structure.design, axes=2)
    evidence += structure.effect_mean / structure.effect_sd**2

    # Noise with covariance `precision` comes out of the solve with covariance `1 / precision`.
    noise = np.linalg.cholesky(precision) @ rng.standard_normal((*evidence.shape, 1))
    return np.linalg.solve(precision, evidence[..., None] + noise)[..., 0]


def update_correlations(
    structure: Structure, population: Population, residuals: np.ndarray, rng: np.random.Generator
) -> Population:
    """Update the correlations by parameter expansion (Liu & Wu, 1999; Liu & Daniels, 2006).

    Working scales turn the correlation matrix into a covariance matrix whose prior is inverse
    Wishart. A new one is proposed from the conjugate posterior. That rescales each coefficient's
    spreads by some factor f, so the acceptance ratio is the product, over the spreads, of

        f * prior(f * spread) / prior(spread).
    """
    inverse_diagonal = np.linalg.inv(population.correlations).diagonal(axis1=1, axis2=2)
    chi_square = rng.chisquare(structure.degrees_of_freedom, inverse_diagonal.shape)
    working_sd = np.sqrt(inverse_diagonal / chi_square)  # Barnard et al. (2000), Section 2.2

    sd = population.spreads[:, structure.spread_of_person]
    scaled = residuals / sd * working_sd[:, None]
    scatter = np.eye(structure.size) + scaled.mT @ scaled
    covariance = _inverse_wishart(structure.degrees_of_freedom + structure.n_people, scatter, rng)
    new_sd = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    correlations = covariance / (new_sd[:, :, None] * new_sd[:, None, :])

    factor = (new_sd / working_sd)[:, structure.coefficient_of_spread]
    spreads = factor * population.spreads
    log_ratio = np.log(factor) + log_spread_prior(spreads) - log_spread_prior(population.spreads)
    taken = accepted(log_ratio.sum(axis=1), rng)
    return Population(
        population.effects,
        np.where(taken[:, None], spreads, population.spreads),
        np.where(taken[:, None, None], correlations, population.correlations),
    )


def _inverse_wishart(df: int, scatter: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a matrix for each chain by Bartlett's decomposition. SciPy takes only one scale."""
    n_chains, size, _ = scatter.shape
    diagonal = np.arange(size)
    bartlett = rng.standard_normal(scatter.shape) * np.tri(size, k=-1)
    bartlett[:, diagonal, diagonal] = np.sqrt(rng.chisquare(df - diagonal, (n_chains, size)))
    root = np.linalg.solve(bartlett, np.linalg.cholesky(scatter).mT)
    return root.mT @ root


def update_spreads(
    structure: Structure, population: Population, residuals: np.ndarray, rng: np.random.Generator
) -> Population:
    """Update each coefficient's spreads in turn, by an independence sampler (Tierney, 1994).

    With t = 1 / spread, the log density of a group's n people is n log t - a t^2 / 2 - b t. The log
    of t is proposed from a Student distribution q about the peak of that, and accepted with ratio

        density(t') prior(1 / t') t q(log t) / (density(t) prior(1 / t) t' q(log t')).
    """
    spreads = population.spreads.copy()
    inverse = np.linalg.inv(population.correlations)
    spread_of_person = structure.spread_of_person
    standard = residuals / spreads[:, spread_of_person]
    for k, (of_k, sharing) in enumerate(structure.spreads_by_coefficient):
        # Each person's term in the normal density's exponent, split into k's part and the rest.
        diagonal = inverse[:, k, k, None]
        from_others = (standard @ inverse[:, k, :, None])[..., 0] - diagonal * standard[..., k]
        n = sharing.sum(axis=0)
        a = diagonal * (residuals[..., k] ** 2 @ sharing)
        b = (residuals[..., k] * from_others) @ sharing

        spreads[:, of_k] = 1 / _step_in_t(1 / spreads[:, of_k], n, a, b, rng)
        standard[..., k] = residuals[..., k] / spreads[:, spread_of_person[:, k]]
    return population._replace(spreads=spreads)


def _step_in_t(
    old: np.ndarray, n: np.ndarray, a: np.ndarray, b: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Make the step that `update_spreads` describes."""
    peak = (np.sqrt(b**2 + 4 * a * n) - b) / (2 * a)  # where the derivative of the density is zero
    width = (n + a * peak**2) ** -0.5  # from its curvature in log t
    new = peak * np.exp(width * rng.standard_t(PROPOSAL_DF, a.shape))

    t = np.stack([old, new])
    # The power of t is one less than n, because the prior is on the spread and the step in log t.
    log_density = (n - 1) * np.log(t) - a * t**2 / 2 - b * t
    log_target = log_density + log_spread_prior(1 / t)
    from_peak = np.log(t / peak) / width
    log_proposal = -(PROPOSAL_DF + 1) / 2 * np.log1p(from_peak**2 / PROPOSAL_DF)
    old_weight, new_weight = log_target - log_proposal
    return np.where(accepted(new_weight - old_weight, rng), new, old)
