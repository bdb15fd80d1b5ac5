"""Sample a population and its people, on sixteen Markov chains at once.

Each iteration makes these moves in turn. Every one leaves the posterior unchanged.

1. `update_population` changes the population, with people held still.
2. `Jump` changes people, with the population held still.
3. `Carry` changes the effects and the spreads, and people with them.
4. `Carry` changes the correlations, and people with them.
5. `reflect` turns round one coefficient's correlations, but only in a fit that has gone on long.
6. `redraw` seeks other solutions for the people on whom the chains agree least.
7. `Borrow` tries other people's solutions on everyone, but only while someone is held.

People with two sharp solutions can stall a `Carry`. If it does stall, they are held still during it
and during `reflect`.

Proposals are fitted to the earlier draws of all chains between rounds, each longer than the last.
So that adaptation is ever rarer (Chimisov, Łatuszyński & Roberts, 2018). Only the size of each
`Carry`'s step changes within a round, by ever less (Roberts & Rosenthal, 2007).
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pcutils.models.compiler.lanes import WIDTH
from pcutils.models.population.carrying import Carrier, Carry, better_held, reflect
from pcutils.models.population.convergence import rough_r_hat
from pcutils.models.population.coordinates import Correlations, EffectsAndSpreads
from pcutils.models.population.distribution import Draws, Population, Structure
from pcutils.models.population.exploring import Borrow, redraw
from pcutils.models.population.frames import Frames
from pcutils.models.population.gibbs import update_population
from pcutils.models.population.jumping import Jump
from pcutils.models.population.metropolis import Scorer, State
from pcutils.models.population.mixtures import fit_mixtures
from pcutils.models.population.surrogates import Surrogates, fit_surrogates, n_terms

#: The compiled learner scores this many sets of parameters in the time of about two.
N_CHAINS = WIDTH
#: Chains start from effects that are spread this widely, as a share of their prior SDs.
START_SPREAD = 0.3
#: The redraws that take people from a random start to where their likelihood is high.
N_START = 20
#: The iterations in the first rounds, and in the draws from which the first proposals are fitted.
SHORTEST_ROUND = 10
#: Each round brings the number of iterations up by this factor.
GROWTH = 1.3
#: This share of all iterations so far is warm-up, and is dropped.
WARM_UP = 1 / 3
#: Draws are thinned to at most this many in each chain, which bounds the memory of a long fit.
MOST_DRAWS = 500
#: A person's mixture is fitted to this many draws from each chain.
DRAWS_FOR_MIXTURES = 50
#: A surrogate is fitted to this many points for each of its terms.
POINTS_PER_TERM = 10
#: Carrying is tried out on this many draws from each chain.
DRAWS_FOR_HOLDING = 4
#: The proposal that people borrow from is fitted to one draw of everyone, or to this many points.
POOLED_POINTS = 1_000
#: The share of people who are redrawn: those on whom the chains agree least.
DISPUTED_SHARE = 1 / 8
#: Most fits have converged by this many iterations, and so are spared the cost of reflecting.
FIRST_REFLECTION = 1_000
#: The iterations from one reflection to the next. One that is accepted crosses all the way.
REFLECTION_GAP = 4
#: A resumed run has no tuning. After this many iterations it has enough to fit its proposals again.
N_RETUNING = 50


class Run(NamedTuple):
    """The chains so far. From this a `Sampler` can go on, and tune itself afresh."""

    draws: Draws  # since warm-up
    iterations: np.ndarray  # the iteration of each draw
    n_iterations: int


class Sampler:
    """The chains, and the moves with their proposals.

    Parameters
    ----------
    structure : Structure
    scorer : Scorer
    seed : int
    run : Run, optional
        Where to go on from. By default the chains start afresh.
    """

    def __init__(
        self, structure: Structure, scorer: Scorer, seed: int, run: Run | None = None
    ) -> None:
        self.structure = structure
        self.scorer = scorer
        self.everyone = np.arange(structure.n_people)
        self.score = scorer(self.everyone)
        self.rng = np.random.default_rng([seed, run.n_iterations if run else 0])
        self.run = run or self._start()
        self.retune_at = run.n_iterations + N_RETUNING if run else None

        *population, people = (field[-1].astype(float) for field in self.run.draws)
        self.state = State(Population(*population), people, self.score(people))
        self.jump: Jump | None = None
        self.borrow: Borrow | None = None
        self.carries = {"effects": Carry(EffectsAndSpreads(structure))}
        if structure.size > 1:
            self.carries["correlations"] = Carry(Correlations(structure))

    def _start(self) -> Run:
        """Give some first draws, by the moves that need no earlier ones."""
        structure = self.structure
        rng = self.rng
        noise = rng.normal(0, START_SPREAD, (N_CHAINS, len(structure.effect_sd)))
        population = Population(
            effects=structure.effect_mean + structure.effect_sd * noise,
            spreads=np.ones((N_CHAINS, structure.spread_of.max() + 1)),
            correlations=np.tile(np.eye(structure.size), (N_CHAINS, 1, 1)),
        )
        people = structure.draw_people(population, rng)
        state = State(population, people, self.score(people))
        for _ in range(N_START):
            redraw(state, structure, self.everyone, self.score, rng)

        kept = []
        for _ in range(SHORTEST_ROUND):
            redraw(state, structure, self.everyone, self.score, rng)
            state.population = update_population(structure, state.population, state.people, rng)
            kept.append(_as_draws(state))
        return Run(_joined(kept), np.arange(-SHORTEST_ROUND, 0), 0)

    def rounds(self, limit: int, tick: Callable[[], object] = lambda: None) -> Iterator[Run]:
        """Go on until there have been `limit` iterations, and yield the run after each round."""
        while self.run.n_iterations < limit:
            draws, iterations, start = self.run
            stop = min(max(start + SHORTEST_ROUND, int(GROWTH * start)), limit)
            self.adapt(draws)

            stride = _stride(stop)
            still_kept = (iterations >= WARM_UP * stop) & (iterations % stride == 0)
            kept = [draws.take(still_kept)]
            numbers = iterations[still_kept].tolist()
            for iteration in range(start, stop):
                if iteration == self.retune_at:
                    self.adapt(draws)
                self.iterate(iteration)
                tick()
                if iteration >= WARM_UP * stop and iteration % stride == 0:
                    kept.append(_as_draws(self.state))
                    numbers.append(iteration)
            self.run = Run(_joined(kept), np.array(numbers), stop)
            yield self.run

    def iterate(self, iteration: int) -> None:
        """Make each move once."""
        assert self.jump, "adapt comes first"
        state = self.state
        rng = self.rng
        state.population = update_population(self.structure, state.population, state.people, rng)
        frames = Frames.of(self.structure, state.population, self.surrogates)
        self.jump(state, frames, rng)

        carrier = Carrier(self.structure, self.surrogates, self.score)
        for carry in self.carries.values():
            frames = carry(state, frames, carrier, rng)
        reflection_due = iteration >= FIRST_REFLECTION and iteration % REFLECTION_GAP == 0
        if reflection_due and self.structure.size > 1:
            reflect(state, frames, carrier, rng)

        redraw(state, self.structure, self.disputed, self.score_disputed, rng)
        if self.borrow:
            self.borrow(state, rng)

    def adapt(self, earlier: Draws) -> None:
        """Fit every proposal to earlier draws."""
        for carry in self.carries.values():
            carry.adapt(earlier)

        # The latest draw is always used, since a chain may just have found a new solution.
        older = self.rng.permutation(len(earlier.people) - 1)
        some = earlier.take(np.append(-1, older)[:DRAWS_FOR_MIXTURES])
        some = some._replace(people=some.people.astype(float))
        self.surrogates = self._fit_surrogates(some)
        self.jump = self._fit_jump(some)

        disagreement = rough_r_hat(earlier.people).max(axis=1)
        n_disputed = math.ceil(DISPUTED_SHARE * len(disagreement))
        self.disputed = np.argsort(disagreement, kind="stable")[-n_disputed:]
        self.score_disputed = self.scorer(self.disputed)

        # If anyone is held, the model has sharp solutions, and anyone may have a hidden one.
        self.borrow = None
        if self.surrogates.held.any():
            pooled = some.people.reshape(-1, self.structure.size)
            n_points = max(POOLED_POINTS, N_CHAINS * self.structure.n_people)
            self.borrow = Borrow(self.structure, pooled[:n_points], self.score)

    def _fit_surrogates(self, some: Draws) -> Surrogates:
        n_draws = math.ceil(POINTS_PER_TERM * n_terms(self.structure.size) / N_CHAINS)
        states = []
        for population, people in some.take(np.s_[:n_draws]).each():
            states.append(State(population, people, self.score(people)))
        points = np.concatenate([state.people for state in states]).swapaxes(0, 1)
        log_likelihood = np.concatenate([state.log_likelihood for state in states]).T
        surrogates = fit_surrogates(points, log_likelihood)

        # Holding is a last resort. Once begun, it goes on for as long as anyone needs it.
        was_holding = self.borrow is not None
        stalled = any(carry.stalled for carry in self.carries.values())
        if not (was_holding or stalled):
            return surrogates
        held = better_held(self.structure, surrogates, self.score, states[:DRAWS_FOR_HOLDING])
        return surrogates._replace(held=held)

    def _fit_jump(self, some: Draws) -> Jump:
        standard = []
        for population, people in some.each():
            frames = Frames.of(self.structure, population, self.surrogates)
            standard.append(frames.standardise(people)[0])
        mixtures = fit_mixtures(np.concatenate(standard).swapaxes(0, 1))
        tries = self.jump.tries_needed() if self.jump else np.ones_like(self.everyone)
        return Jump(mixtures, tries, self.scorer)


def _stride(n_iterations: int) -> int:
    """Give the gap between kept draws. It only ever doubles, so the earlier ones stay in step."""
    excess = (1 - WARM_UP) * n_iterations / MOST_DRAWS
    return 2 ** max(math.ceil(math.log2(excess)), 0)


def _as_draws(state: State) -> Draws:
    """Copy the state as one draw. People take most of the memory, so they get single precision."""
    effects, spreads, correlations = (field[None].copy() for field in state.population)
    return Draws(effects, spreads, correlations, state.people[None].astype(np.float32))


def _joined(parts: list[Draws]) -> Draws:
    return Draws(*map(np.concatenate, zip(*parts, strict=True)))
