"""The sampler of populations, against posteriors that are known exactly."""

import numpy as np
import pytest
from scipy import stats

from pcutils.models.population import gibbs
from pcutils.models.population import sampler as sampler_module
from pcutils.models.population.carrying import Carrier, reflect
from pcutils.models.population.convergence import Watched, diagnose
from pcutils.models.population.coordinates import Correlations
from pcutils.models.population.distribution import Population, Structure
from pcutils.models.population.exploring import Borrow, redraw
from pcutils.models.population.frames import Frames
from pcutils.models.population.metropolis import State
from pcutils.models.population.sampler import MOST_DRAWS, N_CHAINS, Sampler

#: The 0.1% point of the Kolmogorov-Smirnov statistic, times the root of the sample size.
CRITICAL_KS = 1.95


def structure_of(n_people, size, n_groups=1):
    """Give each coefficient an intercept. The first alone has a spread for each group."""
    first = np.arange(n_groups)[:, None]
    others = np.tile(n_groups + np.arange(size - 1), (n_groups, 1))
    return Structure(
        design=np.tile(np.eye(size), (n_people, 1, 1)),
        group=np.arange(n_people) % n_groups,
        spread_of=np.hstack([first, others]),
        effect_mean=np.linspace(0, 1, size),
        effect_sd=np.linspace(2, 0.5, size),
        is_intercept=np.ones(size, bool),
    )


def run_for(n_iterations, structure, log_likelihood):
    sampler = Sampler(structure, lambda who: lambda z: log_likelihood(z, who), seed=0)
    for _ in sampler.rounds(n_iterations):
        pass
    return sampler


def assert_distributed(draws, cdf):
    n_effective = diagnose(Watched(["x"], draws[..., None])).ess.item()
    assert n_effective > 300
    assert stats.kstest(draws.ravel(), cdf).statistic < CRITICAL_KS / n_effective**0.5


def from_the_prior(structure, n, rng):
    """Draw populations, and their people, with SciPy."""
    size = structure.size
    effects = rng.normal(structure.effect_mean, structure.effect_sd, (n, size))
    spreads = stats.halfnorm.rvs(size=(n, structure.spread_of.max() + 1), random_state=rng)
    covariance = stats.invwishart(size + 1, np.eye(size)).rvs(n, random_state=rng)
    sd = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    correlations = covariance / sd[:, None] / sd[..., None]
    noise = rng.standard_normal((n, structure.n_people, size)) @ np.linalg.cholesky(correlations).mT
    people = effects[:, None] + spreads[:, structure.spread_of[structure.group]] * noise
    return Population(effects, spreads, correlations), people


def test_without_data_the_posterior_is_the_prior():
    """This is the funnel at its worst, and it tests each Jacobian."""
    structure = structure_of(n_people=12, size=3, n_groups=2)
    draws = run_for(1200, structure, lambda z, who: np.zeros(z.shape[:2])).run.draws
    for j in range(3):
        prior = stats.norm(structure.effect_mean[j], structure.effect_sd[j])
        assert_distributed(draws.effects[..., j], prior.cdf)
        assert_distributed(draws.correlations[..., j, j - 1], stats.uniform(-1, 2).cdf)
    for j in range(4):
        assert_distributed(draws.spreads[..., j], stats.halfnorm.cdf)


@pytest.mark.parametrize("move", ["correlations", "spreads", "effects", "redraw", "borrow"])
def test_a_move_leaves_the_prior_unchanged(move):
    """Geweke (2004): start from exact draws, and the result must be exact draws too."""
    rng = np.random.default_rng(0)
    n = 6000
    structure = structure_of(n_people=6, size=3, n_groups=2)
    start, people = from_the_prior(structure, n, rng)
    state = State(start, people.copy(), np.zeros((n, 6)))

    def flat(z):
        return np.zeros(z.shape[:2])

    for _ in range(6):
        population = state.population
        residuals = state.people - structure.means(population.effects)
        if move == "redraw":
            redraw(state, structure, np.arange(6), flat, rng)
        elif move == "borrow":
            Borrow(structure, people[:100, 0], flat)(state, rng)
        elif move == "effects":
            effects = gibbs.draw_effects(structure, population, state.people, rng)
            state.population = population._replace(effects=effects)
        else:
            update = getattr(gibbs, f"update_{move}")
            state.population = update(structure, population, residuals, rng)

    effects, spreads, correlations = state.population
    sd = spreads[:, structure.spread_of[1]]
    residual = (state.people[:, 1] - effects) / sd
    distance = (residual * np.linalg.solve(correlations, residual[..., None])[..., 0]).sum(axis=1)
    for values, cdf in [
        (effects[:, 0], stats.norm(0, 2).cdf),
        (spreads[:, 1], stats.halfnorm.cdf),
        (spreads[:, 2], stats.halfnorm.cdf),
        (correlations[:, 1, 2], stats.uniform(-1, 2).cdf),
        (distance, stats.chi2(3).cdf),
    ]:
        assert stats.kstest(values, cdf).statistic < CRITICAL_KS / n**0.5
    before = start._asdict().get(move, people)
    after = state.population._asdict().get(move, state.people)
    assert (before != after).mean() > 0.1


def test_the_sampler_matches_quadrature_when_people_have_two_solutions():
    """Each likelihood is a mixture of normals, so people can be integrated out exactly."""
    n = 8
    modes = np.linspace(-3, 3, n)[:, None] + np.array([0, 2.0])
    width = np.random.default_rng(0).uniform(0.2, 1.5, (n, 1))

    def log_likelihood(z, who):  # The second coefficient has no effect, and so keeps its prior.
        distance = (z[..., :1] - modes[who]) / width[who]
        return np.logaddexp.reduce(-(distance**2) / 2, axis=2)

    draws = run_for(700, structure_of(n, size=2), log_likelihood).run.draws
    mean, sd = np.meshgrid(np.linspace(-5, 6, 200), np.linspace(0.01, 5, 250))
    density = stats.norm.pdf(mean, 0, 2) * stats.norm.pdf(sd)
    for own, w in zip(modes, width, strict=True):
        density *= sum(stats.norm.pdf(mode, mean, np.hypot(sd, w)) for mode in own)
    for found, grid in ((draws.effects[..., 0], mean), (draws.spreads[..., 0], sd)):
        exact = np.average(grid, weights=density)
        spread = np.average((grid - exact) ** 2, weights=density) ** 0.5
        assert found.mean() == pytest.approx(exact, abs=0.07 * spread)
        assert found.std() == pytest.approx(spread, rel=0.05)
    assert_distributed(draws.effects[..., 1], stats.norm(1, 0.5).cdf)
    assert_distributed(draws.spreads[..., 1], stats.halfnorm.cdf)


def test_a_frame_is_undone_by_placing_and_holds_the_populations_density():
    structure = structure_of(n_people=5, size=3, n_groups=2)
    sampler = run_for(20, structure, lambda z, who: -((z - 1) ** 2).sum(axis=2))
    population, people = from_the_prior(structure, N_CHAINS, np.random.default_rng(0))
    frames = Frames.of(structure, population, sampler.surrogates)
    standard, log_density = frames.standardise(people)
    back, same_density = frames.unstandardise(standard, np.arange(5))
    np.testing.assert_allclose(back, people, atol=1e-9)
    np.testing.assert_allclose(same_density, log_density)

    chain, person = 3, 1
    steps = [frames.unstandardise(standard + step, np.arange(5))[0] - people for step in np.eye(3)]
    log_volume = np.linalg.slogdet(np.array(steps)[:, chain, person]).logabsdet
    sd = population.spreads[chain, structure.spread_of[1]]
    covariance = population.correlations[chain] * np.outer(sd, sd)
    normal = stats.multivariate_normal(population.effects[chain], covariance)
    expected = normal.logpdf(people[chain, person]) + log_volume + 1.5 * np.log(2 * np.pi)
    assert log_density[chain, person] == pytest.approx(expected)


def test_people_with_two_sharp_solutions_are_held_still_and_the_posterior_stays_exact():
    modes = np.linspace(-1, 1, 10)[:, None] + np.array([-1.5, 1.5])

    def log_likelihood(z, who):
        return np.logaddexp.reduce(-(((z - modes[who]) / 0.03) ** 2) / 2, axis=2)

    sampler = run_for(700, structure_of(10, size=1), log_likelihood)
    assert sampler.surrogates.held.any()
    resumed = Sampler(sampler.structure, sampler.scorer, seed=1, run=sampler.run)
    next(resumed.rounds(800))
    assert resumed.surrogates.held.any()  # within its first round
    mean, sd = np.meshgrid(np.linspace(-5, 5, 400), np.linspace(0.01, 5, 250))
    density = stats.norm.pdf(mean, 0, 2) * stats.norm.pdf(sd)
    for own in modes:
        density *= sum(stats.norm.pdf(mode, mean, np.hypot(sd, 0.03)) for mode in own)
    exact = np.average(sd, weights=density)
    assert sampler.run.draws.spreads.mean() == pytest.approx(exact, rel=0.05)


@pytest.fixture
def always_reflecting(monkeypatch):
    monkeypatch.setattr(sampler_module, "FIRST_REFLECTION", 0)
    monkeypatch.setattr(sampler_module, "REFLECTION_GAP", 1)


TWICE_MEASURED = np.linspace(-2, 2, 60)[:, None] + np.random.default_rng(0).normal(0, 0.03, (60, 2))


def nearly_one_and_unmeasured(z, who):
    """Two coefficients are nearly one, so the prior puts the third's correlation near -1 or 1."""
    return -(((z[..., :2] - TWICE_MEASURED[who]) / 0.01) ** 2).sum(axis=2) / 2


def test_reflecting_turns_round_an_unmeasured_coefficient_and_no_other():
    chains = run_for(100, structure_of(60, size=3), nearly_one_and_unmeasured)
    state = chains.state
    carrier = Carrier(chains.structure, chains.surrogates, chains.score)
    n_turned = np.zeros((3, 3))
    n_tries = 30
    for _ in range(n_tries):
        before = state.population.correlations.copy()
        frames = Frames.of(chains.structure, state.population, chains.surrogates)
        reflect(state, frames, carrier, chains.rng)
        np.testing.assert_array_equal(np.abs(state.population.correlations), np.abs(before))
        n_turned += (state.population.correlations != before).sum(axis=0)

    # A third of the proposals mirror the third coefficient, and nothing speaks against them.
    assert n_turned[0, 2] / (n_tries * N_CHAINS) == pytest.approx(1 / 3, abs=0.1)
    assert n_turned[0, 1] == 0


def test_reflecting_keeps_a_weakly_measured_correlation_exact(always_reflecting):
    """With normal noise, people can be integrated out, and the prior reweighted."""
    structure = structure_of(n_people=8, size=2)
    noise_sd = np.array([0.3, 1.0])
    measured = np.linspace(-2, 2, 8)[:, None] * [1, 0.8]

    def log_likelihood(z, who):
        return -(((z - measured[who]) / noise_sd) ** 2).sum(axis=2) / 2

    (effects, spreads, correlations), _ = from_the_prior(
        structure, 200_000, np.random.default_rng(0)
    )
    covariance = correlations * spreads[:, None] * spreads[..., None] + np.diag(noise_sd**2)
    residuals = measured - effects[:, None]
    distance = (residuals @ np.linalg.inv(covariance) * residuals).sum(axis=(1, 2))
    weights = np.exp(-distance / 2) / np.linalg.det(covariance) ** (len(measured) / 2)
    exact = np.average(correlations[:, 0, 1], weights=weights)

    draws = run_for(600, structure, log_likelihood).run.draws
    assert exact > 0.3
    assert draws.correlations[..., 0, 1].mean() == pytest.approx(exact, abs=0.03)


def test_partial_correlations_give_the_matrix_back():
    structure = structure_of(n_people=2, size=5)
    population, _ = from_the_prior(structure, 10, np.random.default_rng(0))
    coordinates = Correlations(structure)
    again = coordinates.put(coordinates.of(population), population)
    np.testing.assert_allclose(again.correlations, population.correlations, atol=1e-12)


def test_a_long_run_is_thinned_evenly():
    run = run_for(1600, structure_of(3, size=1), lambda z, who: -(z[..., 0] ** 2)).run
    assert MOST_DRAWS / 2 <= len(run.iterations) <= MOST_DRAWS
    assert len(set(np.diff(run.iterations))) == 1
    assert run.iterations[0] == pytest.approx(1600 / 3, abs=4)


def test_one_stuck_person_is_enough_to_fail():
    draws = np.random.default_rng(0).normal(size=(200, 16, 5))
    assert not diagnose(Watched(list("abcde"), draws, of_people=True)).shortfall()
    draws[:, 0, 3] += 3
    assert " for d, " in diagnose(Watched(list("abcde"), draws, of_people=True)).shortfall()
