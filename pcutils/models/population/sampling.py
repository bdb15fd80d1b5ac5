"""Run the sampler on a hierarchy until its chains converge."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from pcutils.models.population.convergence import (
    LEAST_ITERATIONS,
    POPULATION,
    STRICT,
    YOUNG,
    Diagnostics,
    Watched,
    diagnose,
    worth_diagnosing,
)
from pcutils.models.population.distribution import Draws
from pcutils.models.population.hierarchy import Hierarchy
from pcutils.models.population.link import place
from pcutils.models.population.sampler import SHORTEST_ROUND, Run, Sampler

#: Most fits take under a tenth of this. One in which people have a rare second solution needs more.
MAX_ITERATIONS = 80_000


class Outcome(NamedTuple):
    """Where the chains stopped."""

    run: Run
    diagnostics: dict[str, Diagnostics]  # by the name of the table that shows them
    shortfall: str  # why they have not converged, or empty if they have


def sample(
    hierarchy: Hierarchy,
    seed: int,
    max_iterations: int,
    n_threads: int = 1,
    progress: bool = False,
    earlier: Run | None = None,
) -> Outcome:
    """Sample until the chains converge, or `max_iterations` more have been run."""
    if not SHORTEST_ROUND <= max_iterations < np.inf:
        raise ValueError(f"max_iterations must be {SHORTEST_ROUND} or more, not {max_iterations}.")
    limit = int(max_iterations) + (earlier.n_iterations if earlier else 0)
    with (
        ThreadPoolExecutor(n_threads) as threads,
        threadpool_limits(1),  # The matrices are small, and BLAS's own threads would compete.
        np.errstate(invalid="ignore"),  # Two impossible points have a ratio of NaN.
        tqdm(desc="Sampling", leave=False, disable=None if progress else True) as bar,
    ):
        scorer = partial(hierarchy.scorer, threads=threads, n_threads=n_threads)
        sampler = Sampler(hierarchy.structure, scorer, seed, earlier)
        for run in sampler.rounds(limit, bar.update):
            _require_a_likelihood(hierarchy, sampler.state.log_likelihood)
            if LEAST_ITERATIONS <= run.n_iterations < limit:
                outcome = _if_converged(hierarchy, run)
                if outcome:
                    return outcome

    watched = watch(hierarchy, sampler.run.draws)
    diagnostics = {table: diagnose(own) for table, own in watched.items()}
    shortfalls = [own.shortfall() for own in diagnostics.values()]
    if limit < LEAST_ITERATIONS:
        shortfalls.append("too few iterations were run to tell")
    return Outcome(sampler.run, diagnostics, next(filter(None, shortfalls), ""))


def _if_converged(hierarchy: Hierarchy, run: Run) -> Outcome | None:
    standard = STRICT if run.n_iterations < YOUNG else POPULATION
    watched = watch(hierarchy, run.draws)
    if not all(worth_diagnosing(own, standard) for own in watched.values()):
        return None
    diagnostics = {}
    for table, own in watched.items():
        diagnostics[table] = diagnose(own)
        if diagnostics[table].shortfall(standard):
            return None
    return Outcome(run, diagnostics, "")


def watch(hierarchy: Hierarchy, draws: Draws) -> dict[str, Watched]:
    """Give the draws behind each row of each table of results, on the link scale."""
    members = hierarchy.members
    effects = np.concatenate([member.by_term(draws.effects) for member in members], axis=2)
    terms = [f"the population's {m.name}, {term}" for m in members for term in m.regression.terms]

    names = hierarchy.coefficient_names
    spreads = [f"the spread of {names[coefficient]}" for coefficient, _ in hierarchy.spreads]
    first, second = np.triu_indices(len(names), 1)
    pairs = [
        f"the correlation of {names[j]} and {names[k]}" for j, k in zip(first, second, strict=True)
    ]

    places = place(hierarchy.values(draws.people)[..., hierarchy.has])
    values = [f"a participant's {hierarchy.names[j]}" for j in hierarchy.has.nonzero()[1]]
    return {
        "population": Watched(terms, effects),
        "spread": Watched(spreads, draws.spreads),
        "correlations": Watched(pairs, draws.correlations[..., first, second]),
        "participants": Watched(values, places, of_people=True),
    }


def _require_a_likelihood(hierarchy: Hierarchy, log_likelihood: np.ndarray) -> None:
    impossible = np.isinf(log_likelihood).all(axis=0)
    if impossible.any():
        who = hierarchy.sessions[impossible.argmax()].participant
        raise ValueError(f"{hierarchy.model.name} gives participant {who} no likelihood.")
