"""Update people with the population held still. Given it, each person is sampled separately."""

import numpy as np

from pcutils.jit import cached
from pcutils.models.population.frames import Frames
from pcutils.models.population.metropolis import Scorer, State
from pcutils.models.population.mixtures import Mixtures

#: A person gets enough tries to jump about once in this many iterations, in every chain.
ITERATIONS_PER_JUMP = 4
#: No one gets more tries than this in an iteration.
MOST_TRIES = 16


class Jump:
    """The independence sampler (Tierney, 1994), in each person's frame.

    New standard coordinates e' come from the person's mixture q, wherever they were before. With
    the weight w(e) = likelihood(e) population(e) / q(e), the acceptance ratio is w(e') / w(e).

    No proposal depends on the one before, so a person who is hard to move gets several tries, and
    all are scored at once.
    """

    def __init__(self, mixtures: Mixtures, tries: np.ndarray, scorer: Scorer) -> None:
        self.mixtures = mixtures
        self.tries = tries
        self.who = np.arange(len(tries)).repeat(tries)
        self.proposals = mixtures.take(self.who)
        self.score = scorer(self.who)
        self.n_iterations = 0
        self.n_jumps = np.zeros((1, len(tries)))

    def __call__(self, state: State, frames: Frames, rng: np.random.Generator) -> None:
        """Make every try."""
        old, log_population = frames.standardise(state.people)
        old_weight = state.log_likelihood + log_population - self.mixtures.log_density(old)

        new = self.proposals.draw(len(old), rng)
        people, log_population = frames.unstandardise(new, self.who)
        log_likelihood = self.score(people)
        new_weight = log_likelihood + log_population - self.proposals.log_density(new)

        log_uniform = -rng.standard_exponential(new_weight.shape)
        weights = np.ascontiguousarray(old_weight), np.ascontiguousarray(new_weight)
        last_taken, n_jumps = _try_in_turn(*weights, self.who, log_uniform)
        chain, person = np.nonzero(n_jumps)
        state.people[chain, person] = people[chain, last_taken[chain, person]]
        state.log_likelihood[chain, person] = log_likelihood[chain, last_taken[chain, person]]
        self.n_iterations += 1
        self.n_jumps = self.n_jumps + n_jumps

    def tries_needed(self) -> np.ndarray:
        """Give each person's tries for the next round. One stuck chain is enough to raise them."""
        tries_per_jump = (self.n_iterations * self.tries + 1) / (self.n_jumps + 1)
        tries = np.ceil(tries_per_jump.mean(axis=0) / ITERATIONS_PER_JUMP)
        return tries.clip(1, MOST_TRIES).astype(int)


@cached()
def _try_in_turn(
    log_weight: np.ndarray, proposed: np.ndarray, who: np.ndarray, log_uniform: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the last proposal that each chain accepted for each person, and how many it accepted."""
    last_taken = np.zeros(log_weight.shape, np.int64)
    n_jumps = np.zeros(log_weight.shape, np.int64)
    for chain in range(len(log_weight)):
        for row, person in enumerate(who):
            if proposed[chain, row] - log_weight[chain, person] > log_uniform[chain, row]:
                log_weight[chain, person] = proposed[chain, row]
                last_taken[chain, person] = row
                n_jumps[chain, person] += 1
    return last_taken, n_jumps
