"""What each move of the population sampler earns: run for the same CPU time without it."""

import time
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

from pcutils import load_collins2014, load_tasks
from pcutils.models.fitting import resolve
from pcutils.models.population import gibbs, sampler
from pcutils.models.population.convergence import diagnose
from pcutils.models.population.hierarchy import Hierarchy
from pcutils.models.population.sampling import watch
from pcutils.models.reading import learning_trials
from pcutils.papers.lai2024_models import CHOICES, with_blocks
from tests.calibration._learners import people, two_sessions

SEEDS = (0, 1)


def unchanged(structure, population, *rest):
    return population


def nobody(structure, *rest):
    return np.zeros(structure.n_people, bool)


#: How to take each move out of a `Sampler`.
WITHOUT = {
    "nothing": lambda chains: nullcontext(),
    "Gibbs": lambda chains: patch.object(sampler, "update_population", unchanged),
    "Gibbs, for spreads alone": lambda chains: patch.object(gibbs, "update_spreads", unchanged),
    "Jump": lambda chains: patch.object(sampler.Jump, "__call__"),
    "Carry, for effects": lambda chains: nullcontext(chains.carries.pop("effects")),
    "Carry, for correlations": lambda chains: nullcontext(chains.carries.pop("correlations")),
    "Redraw": lambda chains: patch.object(sampler, "redraw", lambda *arguments: None),
    "Holding and Borrow": lambda chains: patch.object(sampler, "better_held", nobody),
}


def problems():
    """Yield each problem's name, its hierarchy, and the CPU seconds that it gets."""
    rng = np.random.default_rng(0)
    truth = people(rng, "rl", 20, 1)
    some_of_lai = with_blocks(load_tasks().query("participant <= 40 and task == 1"))
    third = load_collins2014().query("participant % 3 == 1")
    for name, trials, model, formula, seconds in [
        ("simulated drug study", two_sessions(rng, truth, truth, 3), "rl", "~ group * dose", 2),
        ("a third of Collins 2014", third, "rlwm_free", None, 6),
        ("40 people of Lai 2024", some_of_lai, CHOICES["rlwm"], None, 6),
    ]:
        yield name, Hierarchy(learning_trials(trials), resolve(model, False), formula), seconds


def least_ess_per_second(hierarchy, move, seconds, seed):
    chains = sampler.Sampler(hierarchy.structure, hierarchy.scorer, seed)
    start = time.process_time()
    with WITHOUT[move](chains), np.errstate(all="ignore"):
        for run in chains.rounds(limit=10**9):
            spent = time.process_time() - start
            if spent > seconds:
                watched = watch(hierarchy, run.draws).values()
                return min(diagnose(own).ess.min() for own in watched) / spent


def main():
    rates = {}
    for name, hierarchy, seconds in problems():
        for move in WITHOUT:
            each = [least_ess_per_second(hierarchy, move, seconds, seed) for seed in SEEDS]
            rates[move, name] = np.mean(each)
    table = pd.Series(rates).unstack(sort=False).rename_axis("without")
    print("The least effective sample size per CPU second, as a share of that with every move")
    print((table / table.loc["nothing"]).round(2).to_string())


if __name__ == "__main__":
    main()
