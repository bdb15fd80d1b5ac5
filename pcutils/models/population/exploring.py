"""Look for solutions that a person's own draws have not shown, with the population held still."""

import numpy as np

from pcutils.models.population.distribution import Structure
from pcutils.models.population.metropolis import Score, State, accepted
from pcutils.models.population.mixtures import fit_mixtures

#: The chance that `redraw` takes just one coefficient. All at once are seldom accepted.
REDRAW_ONE = 0.5
#: Everyone's draws together have many more clusters than any one person's.
N_POOLED_COMPONENTS = 16


class Borrow:
    """An independence sampler (Tierney, 1994) whose proposal q is fitted to everyone's draws.

    One person's rare second solution is often many other people's first. With the weight
    w(z) = likelihood(z) population(z) / q(z), the acceptance ratio is w(z') / w(z).

    `pooled` is points x coefficients, from all people.
    """

    def __init__(self, structure: Structure, pooled: np.ndarray, score: Score) -> None:
        self.structure = structure
        self.mixture = fit_mixtures(pooled[None], N_POOLED_COMPONENTS)
        self.score = score

    def __call__(self, state: State, rng: np.random.Generator) -> None:
        """Make one step for everyone."""
        old = state.people
        n_chains, n_people, size = old.shape
        everyone = np.arange(n_people)
        new = self.mixture.draw(n_chains * n_people, rng).reshape(old.shape)

        both = np.stack([old, new])
        log_q = self.mixture.log_density(both.reshape(-1, 1, size)).reshape(2, n_chains, n_people)
        _offer(state, self.structure, everyone, both, log_q, self.score, rng)


def redraw(
    state: State, structure: Structure, who: np.ndarray, score: Score, rng: np.random.Generator
) -> None:
    """Propose a few of some people's coefficients afresh, each from its spread in the population.

    This needs no earlier draws, and so also starts the chains. With q for the product of those
    normal densities, the acceptance ratio is that of `Borrow`.
    """
    old = state.people[:, who]
    means = structure.means(state.population.effects)[:, who]
    sd = state.population.spreads[:, structure.spread_of_person[who]]

    n_redrawn = rng.geometric(REDRAW_ONE, (*old.shape[:2], 1))
    rank = rng.random(old.shape).argsort(axis=2)
    new = np.where(rank < n_redrawn, rng.normal(means, sd), old)

    both = np.stack([old, new])
    log_q = -(((both - means) / sd) ** 2).sum(axis=3) / 2
    _offer(state, structure, who, both, log_q, score, rng)


def _offer(
    state: State,
    structure: Structure,
    who: np.ndarray,
    both: np.ndarray,
    log_q: np.ndarray,
    score: Score,
    rng: np.random.Generator,
) -> None:
    """Accept or refuse some people's proposals. `both` and `log_q` hold the old, then the new."""
    _, new = both
    old_weight, new_weight = structure.log_kernel(state.population, both, who) - log_q
    log_likelihood = score(new)
    log_ratio = new_weight - old_weight + log_likelihood - state.log_likelihood[:, who]
    chain, row = np.nonzero(accepted(log_ratio, rng))
    state.people[chain, who[row]] = new[chain, row]
    state.log_likelihood[chain, who[row]] = log_likelihood[chain, row]
