"""Move the population, and carry everyone along with it.

Where people are poorly measured, the population and its people pin each other down, and updating
them in turn takes tiny steps. That is so in a funnel, where a spread is near zero, and on a
plateau, where a population is against a bound. Here each person keeps their standard coordinates
while their frame moves. This is a partially non-centred update (Papaspiliopoulos, Roberts & Sköld,
2007): well-measured people hardly move, and the rest follow the population.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from pcutils.models.population.coordinates import Correlations, EffectsAndSpreads
from pcutils.models.population.distribution import Draws, Population, Structure
from pcutils.models.population.frames import Frames
from pcutils.models.population.metropolis import PROPOSAL_DF, Score, State, accepted
from pcutils.models.population.surrogates import Surrogates

#: The best rate for a random walk in many dimensions (Roberts, Gelman & Gilks, 1997).
TARGET_ACCEPTANCE = 0.234
#: How strongly the step answers an error in the acceptance rate, at first.
ADAPTATION_GAIN = 3.0
#: A step this large is a fresh draw along even the directions that need it least.
LARGEST_STEP = 100.0
#: The SD of the log of a random factor on the step, since no one step suits all of a posterior.
JITTER = 0.3
#: A direction's slowness is judged over this share of the earlier draws. It must be shorter than
#: the memory of chains that have nearly converged, or no direction would look slow.
LAG = 0.01
#: A direction counts as having at least this autocorrelation, so that each gets some step.
LEAST_AUTOCORRELATION = 0.05
#: A step is about so many posterior SDs. Below this, hundreds are needed to cross the posterior.
STALLED_STEP = 0.15
#: To try carrying, each chain's population moves this share of the way to another chain's.
NUDGE = 0.1
#: A change of more nats than this is hopeless, and how much more doesn't matter.
HOPELESS = 10
#: A person is held still only if that spares them more than this mean square change, in nats. Less
#: is not worth it, since one held person is enough to block the way into a funnel.
WORTH_HOLDING = 0.3


def _carried(
    people: np.ndarray, old: Frames, new: Frames, sign: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move everyone to new frames. Give them, and their log density before and after."""
    standard, before = old.standardise(people)
    everyone = np.arange(people.shape[1])
    moved, after = new.unstandardise(sign * standard, everyone)
    return moved, before, after


class Carrier(NamedTuple):
    """What it takes to carry people from one population to another."""

    structure: Structure
    surrogates: Surrogates
    score: Score

    def offer(
        self,
        state: State,
        frames: Frames,
        population: Population,
        log_ratio: np.ndarray,
        rng: np.random.Generator,
        sign: np.ndarray | float = 1.0,
    ) -> tuple[np.ndarray, Frames]:
        """Accept or refuse each chain's new population, with its people carried along.

        `log_ratio` holds the terms of the acceptance ratio that don't involve people. `sign`
        multiplies their standard coordinates. Returns a mask of the chains that moved, and the
        frames of the population that results.
        """
        new_frames = Frames.of(self.structure, population, self.surrogates)
        people, old_density, new_density = _carried(state.people, frames, new_frames, sign)
        log_likelihood = self.score(people)
        log_ratio = log_ratio + (log_likelihood + new_density).sum(axis=1)
        log_ratio -= (state.log_likelihood + old_density).sum(axis=1)

        taken = accepted(log_ratio, rng)
        for kept, proposed in zip(state.population, population, strict=True):
            kept[taken] = proposed[taken]
        state.people[taken] = people[taken]
        state.log_likelihood[taken] = log_likelihood[taken]
        return taken, frames.replaced(taken, new_frames)


class Carry:
    """A Crank-Nicolson step (Cotter et al., 2013) in some coordinates x of the population.

    The step would leave unchanged a t distribution q that is fitted to earlier draws (Nishihara,
    Murray & Adams, 2014). A small step is a random walk, and the largest is a fresh draw from q.
    With the people's standard coordinates e held, the acceptance ratio is w(x') / w(x), where

        w(x) = prior(x) / q(x) * product over people of likelihood(e, x) population(e | x).

    That last density is in standard coordinates, so it includes the volume of the person's frame.
    """

    def __init__(self, coordinates: EffectsAndSpreads | Correlations) -> None:
        self.coordinates = coordinates
        self.structure = coordinates.structure
        self.step = 1.0
        self.uses = 0

    @property
    def stalled(self) -> bool:
        """Whether only tiny steps are being accepted."""
        return self.step < STALLED_STEP

    def adapt(self, earlier: Draws) -> None:
        """Fit q, and take the largest steps along the directions that have been slowest.

        Those are found by time-lagged independent component analysis (Molgedey & Schuster, 1994).
        """
        self.coordinates.adapt(earlier)
        x = self.coordinates.of(earlier.population)
        self.centre = x.mean(axis=(0, 1))
        lag = math.ceil(LAG * len(x))
        covariance = _second_moment(x - self.centre)
        change = _second_moment(x[lag:] - x[:-lag]) / 2
        relative_change, self.to_directions = eigh(change, covariance)
        self.from_directions = self.to_directions.T @ covariance

        autocorrelation = np.maximum(1 - relative_change, LEAST_AUTOCORRELATION)
        slowness = (1 + autocorrelation) / (1 - autocorrelation)  # as for an AR(1) process
        self.share_of_step = np.sqrt(slowness / slowness.max())

    def __call__(
        self, state: State, frames: Frames, carrier: Carrier, rng: np.random.Generator
    ) -> Frames:
        """Make one step, and return the frames of the population that results."""
        old = self.coordinates.of(state.population)
        new, log_ratio = self._propose(old, rng)
        allowed = self.coordinates.allowed(new)
        new[~allowed] = old[~allowed]
        population = self.coordinates.put(new, state.population)
        log_ratio += self.coordinates.log_prior(new, population)
        log_ratio -= self.coordinates.log_prior(old, state.population)

        log_ratio[~allowed] = -np.inf
        taken, frames = carrier.offer(state, frames, population, log_ratio, rng)
        self._tune(taken.mean())
        return frames

    def _propose(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Give new coordinates, and log q(old) - log q(new)."""
        old = (x - self.centre) @ self.to_directions
        n_chains, n_directions = old.shape
        step = self.step * rng.lognormal(0, JITTER, (n_chains, 1))
        angle = np.minimum(step * self.share_of_step, math.pi / 2)

        # A t distribution is a normal one whose variance is random. Draw that, given `old`.
        df = PROPOSAL_DF + n_directions
        old_distance = PROPOSAL_DF + (old**2).sum(axis=1)
        sd = np.sqrt(old_distance / rng.chisquare(df, n_chains))
        new = np.cos(angle) * old + np.sin(angle) * rng.normal(0, sd[:, None], old.shape)

        new_distance = PROPOSAL_DF + (new**2).sum(axis=1)
        log_ratio = df / 2 * np.log(new_distance / old_distance)
        return self.centre + new @ self.from_directions, log_ratio

    def _tune(self, acceptance: float) -> None:
        """Steer towards the target acceptance rate, ever more gently (Robbins & Monro, 1951)."""
        self.uses += 1
        error = acceptance - TARGET_ACCEPTANCE
        gain = ADAPTATION_GAIN / math.sqrt(self.uses)
        self.step = min(self.step * math.exp(gain * error), LARGEST_STEP)


def reflect(state: State, frames: Frames, carrier: Carrier, rng: np.random.Generator) -> None:
    """Mirror one coefficient: turn round its correlations, and carried people's coordinate.

    When two coefficients correlate strongly, the prior draws a poorly measured third towards a
    correlation of either -1 or 1 with them. Small steps seldom cross between the two.

    The mirror is its own inverse and leaves the prior unchanged, so the acceptance ratio
    (Tierney, 1998) is that of `Carry` with prior(x) / q(x) left out.
    """
    n_chains, _, size = state.people.shape
    mirrored = rng.integers(size, size=(n_chains, 1))
    sign = np.where(np.arange(size) == mirrored, -1.0, 1.0)
    correlations = state.population.correlations * sign[:, :, None] * sign[:, None, :]
    population = state.population._replace(correlations=correlations)

    sign_of_person = np.where(carrier.surrogates.held[:, None], 1.0, sign[:, None])
    carrier.offer(state, frames, population, np.zeros(n_chains), rng, sign_of_person)


def better_held(
    structure: Structure, surrogates: Surrogates, score: Score, states: list[State]
) -> np.ndarray:
    """Mark the people whose term in w changes less if they are held still than if carried.

    Someone with two sharp solutions is thrown off both when their frame moves. A few such people
    would bring every `Carry` to a halt.
    """
    all_held = surrogates._replace(held=np.ones(structure.n_people, bool))
    if_carried = np.zeros(structure.n_people)
    if_held = np.zeros(structure.n_people)
    for state in states:
        people, change = _nudge(structure, surrogates, state)
        if_carried += _mean_square(change + (score(people) - state.log_likelihood))
        _, change = _nudge(structure, all_held, state)  # Held people keep their likelihood.
        if_held += _mean_square(change)
    return if_carried / len(states) > if_held / len(states) + WORTH_HOLDING


def _nudge(
    structure: Structure, surrogates: Surrogates, state: State
) -> tuple[np.ndarray, np.ndarray]:
    """Move each population a little. Give its people, and the change in their log density."""
    nudged = Population(*(x + NUDGE * (np.roll(x, 1, axis=0) - x) for x in state.population))
    old_frames = Frames.of(structure, state.population, surrogates)
    new_frames = Frames.of(structure, nudged, surrogates)
    people, before, after = _carried(state.people, old_frames, new_frames)
    return people, after - before


def _mean_square(change: np.ndarray) -> np.ndarray:
    """Average chains x people over the chains."""
    return np.fmin(change**2, HOPELESS**2).mean(axis=0)


def _second_moment(x: np.ndarray) -> np.ndarray:
    """Give the mean outer product of draws x chains x coordinates, shrunk towards its diagonal."""
    rows = np.concatenate(x)
    moment = rows.T @ rows / len(rows)
    shrinkage = len(moment) / (len(moment) + len(rows))  # Many coordinates need many draws.
    return (1 - shrinkage) * moment + shrinkage * np.diag(moment.diagonal())
