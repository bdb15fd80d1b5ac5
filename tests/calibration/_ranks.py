"""Simulation-based calibration of `fit_population` (Talts et al., 2018).

Draw a population from the priors, and choices from its people. If the sampler is right, each true
value is as likely to have any rank among the posterior's draws as any other.
"""

import numpy as np
from scipy import stats
from scipy.special import expit

from tests.calibration import Experiment
from tests.calibration._learners import fitted, two_sessions

N_PEOPLE = 12
#: The lower bound, the upper bound and the skew of beta and of alpha.
LOW, HIGH, SKEW = np.array([[0.1, 0], [30, 1], [4, 5]])
#: The four cells of group by dose, each coded -1 and 1, against 1, group, dose and their product.
CELLS = np.array([[1, g, d, g * d] for g in (-1, 1) for d in (-1, 1)])


def natural(z):
    return LOW + (HIGH - LOW) * np.expm1(SKEW * expit(z)) / np.expm1(SKEW)


def from_the_priors(rng):
    """Give the true value of each variable of the posterior, in its own order."""
    effects = rng.normal(0, [[2], [1], [1], [1]], (4, 2))
    spreads = np.abs(rng.standard_normal((4, 2)))  # beta, its effect, alpha, its effect x groups
    covariance = stats.invwishart(5, np.eye(4)).rvs(random_state=rng)
    correlations = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    group = np.arange(N_PEOPLE) % 2
    own = rng.multivariate_normal(np.zeros(4), correlations, N_PEOPLE) * spreads.T[group]
    means = (CELLS @ effects).reshape(2, 2, 2)  # group x dose x parameter
    people = means[group] + own[:, None, ::2] + np.array([[-1], [1]]) * own[:, None, 1::2]

    as_reported = np.linalg.solve(
        np.array([[1, g, d, g * d] for g in (0, 1) for d in (0, 1)]), CELLS
    )
    return {
        "link_population": (as_reported @ effects).T,
        "link_spread": (spreads * [[1], [2], [1], [2]]).ravel(),  # From -1 to 1 is two units.
        "correlations": correlations[np.triu_indices(4, 1)],
        "participants": natural(people).swapaxes(1, 2).reshape(N_PEOPLE, 4),
    }


def experiment(rng):
    truth = from_the_priors(rng)
    values = truth["participants"]
    doses = [{"beta": values[:, dose], "alpha": values[:, 2 + dose]} for dose in (0, 1)]
    found = fitted(two_sessions(rng, *doses, 1), "rl", "~ group * dose")

    outcomes = {}
    ranks = []
    for name, true in truth.items():
        rank = (found._posterior[name].to_numpy() < true).mean(axis=(0, 1)).ravel()
        label = {"link_population": "effects", "link_spread": "spreads"}.get(name, name)
        outcomes[label, "coverage"] = np.mean(np.abs(rank - 0.5) < 0.475)
        ranks.append(rank)
    outcomes["rank, less 0.5", "mean error"] = np.mean([rank.mean() for rank in ranks]) - 0.5
    in_the_middle = np.mean([np.mean(np.abs(rank - 0.5) < 0.25) for rank in ranks])
    outcomes["share of ranks in the middle half, less 0.5", "mean error"] = in_the_middle - 0.5
    return outcomes if found.converged else dict.fromkeys(outcomes, np.nan)


RANKS = Experiment(
    "Simulation-based calibration: `~ group * dose` in 12 people from the priors (120 runs)",
    experiment,
    quick=1,
    runs=120,
    seed=1608920432,
)
