"""What each move of the population sampler earns: run for the same CPU time without it."""

import time
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from pcutils.models.population import gibbs, sampler
from pcutils.models.population.convergence import diagnose
from pcutils.models.population.hierarchy import Hierarchy
from pcutils.models.population.sampling import watch
from pcutils.models.resolving import resolve
from pcutils.trials.learning import learning_trials
from tests.calibration._learners import people, two_sessions

SEEDS = (0, 1, 2)
SECONDS = 2


def unchanged(structure, population, *rest):
    return population


#: How to take each move out of a `Sampler`.
WITHOUT = {
    "nothing": lambda chains: nullcontext(),
    "Gibbs": lambda chains: patch.object(sampler, "update_population", unchanged),
    "Gibbs, for spreads alone": lambda chains: patch.object(gibbs, "update_spreads", unchanged),
    "Jump": lambda chains: patch.object(sampler.Jump, "__call__"),
    "Carry, for effects": lambda chains: nullcontext(chains.carries.pop("effects")),
    "Carry, for correlations": lambda chains: nullcontext(chains.carries.pop("correlations")),
    "Redraw": lambda chains: patch.object(sampler, "redraw", lambda *arguments: None),
}


def least_ess_per_second(hierarchy, move, seed):
    chains = sampler.Sampler(hierarchy.structure, hierarchy.scorer, seed)
    start = time.process_time()
    with WITHOUT[move](chains), np.errstate(all="ignore"):
        for run in chains.rounds(limit=10**9):
            spent = time.process_time() - start
            if spent > SECONDS:
                watched = watch(hierarchy, run.draws).values()
                return min(diagnose(own).ess.min() for own in watched) / spent


def main():
    rng = np.random.default_rng(0)
    truth = people(rng, "rl", 20, 1)
    trials = learning_trials(two_sessions(rng, truth, truth, 3))
    hierarchy = Hierarchy(trials, resolve("rl", timed=False), "~ group * dose")
    rates = {}
    for move in WITHOUT:
        rates[move] = np.mean([least_ess_per_second(hierarchy, move, seed) for seed in SEEDS])
    print("The least effective sample size per CPU second, as a share of that with every move")
    for move, rate in rates.items():
        print(f"  without {move}: {rate / rates['nothing']:.2f}")


if __name__ == "__main__":
    main()
