"""What each move of the population sampler earns: run for the same CPU time without it."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from pcutils import load_tasks
from pcutils.models.population import gibbs, sampler
from pcutils.models.population.convergence import Watched, diagnose
from pcutils.models.population.hierarchy import Hierarchy
from pcutils.models.population.link import place
from pcutils.models.resolving import resolve
from pcutils.papers.lai2024_models import CHOICES, with_blocks
from pcutils.trials.learning import learning_trials
from tests.calibration._learners import people, play, two_sessions
from tests.models.population.test_sampler import nearly_one_and_unmeasured, structure_of

SEEDS = (0, 1, 2)
#: A person's posterior counts as narrower if an SD is smaller by this factor.
NARROWER = 1.5


def unchanged(structure, population, *rest):
    return population


def nobody(structure, *rest):
    return np.zeros(structure.n_people, bool)


#: How to take each move out of a `Sampler`.
WITHOUT = {
    "nothing": lambda chains: nullcontext(),
    "Gibbs": lambda chains: patch.object(sampler, "update_population", unchanged),
    "Gibbs, for spreads alone": lambda chains: patch.object(gibbs, "update_spreads", unchanged),
    "Jump": lambda chains: patch.object(sampler.Jump, "__call__", lambda *arguments: None),
    "Carry, for effects": lambda chains: nullcontext(chains.carries.pop("effects")),
    "Carry, for correlations": lambda chains: nullcontext(chains.carries.pop("correlations")),
    "Reflect": lambda chains: patch.object(sampler, "reflect", lambda *arguments: None),
    "Redraw": lambda chains: patch.object(sampler, "redraw", lambda *arguments: None),
    "Borrow": lambda chains: patch.object(sampler.Borrow, "__call__", lambda *arguments: None),
    "holding, and so Borrow": lambda chains: patch.object(sampler, "better_held", nobody),
}


def of_trials(trials, model, predictors=None):
    hierarchy = Hierarchy(learning_trials(trials), resolve(model, timed=False), predictors)
    return hierarchy.structure, hierarchy.scorer


def drug_study():
    rng = np.random.default_rng(0)
    truth = people(rng, "rl", 20, 1)
    return of_trials(two_sessions(rng, truth, truth, 3), "rl", "~ group * dose")


def four_groups():
    rng = np.random.default_rng(0)
    trials = play(rng, people(rng, "rl", 40, 1), 10, 60)
    trials["group"] = np.array(list("abcd"))[trials["participant"] % 4]
    return of_trials(trials, "rl", "~ group")


def unmeasured_third():
    return structure_of(60, size=3), lambda who: lambda z: nearly_one_and_unmeasured(z, who)


def rlwm_on_real_trials():
    trials = with_blocks(load_tasks().query("not duplicate"))
    return of_trials(trials, CHOICES["rlwm"])


class Problem(NamedTuple):
    label: str
    make: Callable  # gives the structure and the scorer
    seconds: float  # A run ends with the first round after this much CPU time.
    moves: list[str]


EVERYDAY = ["Gibbs", "Gibbs, for spreads alone", "Jump", "Carry, for effects"]
EVERYDAY += ["Carry, for correlations", "Redraw"]
PROBLEMS = [
    Problem("A simulated drug study of 20 people", drug_study, 2, EVERYDAY),
    Problem("Four simulated groups of 10, well measured", four_groups, 2, EVERYDAY),
    Problem("Two parameters that are nearly one, and a third", unmeasured_third, 5, ["Reflect"]),
    Problem(
        "RLWM on the tasks of Lai & Gershman (2024)",
        rlwm_on_real_trials,
        60,
        ["Redraw", "Borrow", "holding, and so Borrow"],
    ),
]


def least_ess(draws):
    effects, spreads, correlations, everyone = draws
    pairs = correlations[..., *np.triu_indices(correlations.shape[-1], 1)]
    places = place(everyone).reshape(*everyone.shape[:2], -1)
    watched = np.concatenate([effects, spreads, pairs, places], axis=2)
    return diagnose(Watched(range(watched.shape[2]), watched)).ess.min()


def least_ess_per_second(structure, scorer, seconds, move, seed):
    chains = sampler.Sampler(structure, scorer, seed)
    start = time.process_time()
    with WITHOUT[move](chains), np.errstate(all="ignore"):
        for run in chains.rounds(limit=10**9):
            spent = time.process_time() - start
            if spent > seconds:
                return least_ess(run.draws) / spent


def posterior_sds(structure, scorer, move):
    chains = sampler.Sampler(structure, scorer, seed=1)
    with WITHOUT[move](chains), np.errstate(all="ignore"):
        *_, run = chains.rounds(limit=700)
    return place(run.draws.people).std(axis=(0, 1))


def missed_solutions():
    """Chains that miss one of a person's solutions give them too narrow a posterior."""
    made = rlwm_on_real_trials()
    with_every_move = posterior_sds(*made, "nothing")
    for move in ("Borrow", "Redraw"):
        ratio = with_every_move / posterior_sds(*made, move)
        n_narrower = (ratio > NARROWER).any(axis=1).sum()
        n_wider = (1 / ratio > NARROWER).any(axis=1).sum()
        print(f"Without {move}, {n_narrower} people have narrower posteriors, and {n_wider} wider")


def main():
    missed_solutions()
    print("The least effective sample size per CPU second, as a share of that with every move")
    for problem in PROBLEMS:
        print(problem.label)
        made = problem.make()
        least_ess_per_second(*made, 0, "nothing", 0)  # loads compiled code
        rates = {}
        for move in ["nothing", *problem.moves]:
            own = [least_ess_per_second(*made, problem.seconds, move, seed) for seed in SEEDS]
            rates[move] = np.mean(own)
            by_seed = np.round(np.divide(own, rates["nothing"]), 2)
            print(f"  without {move}: {rates[move] / rates['nothing']:.2f} {by_seed}", flush=True)


if __name__ == "__main__":
    main()
