"""`fit_population`, on two groups drawn from populations that are neither its priors nor its shape.

A run takes seconds, so there are few, and each gives a share of all its parameters or people.
"""

from functools import partial

import numpy as np
import pandas as pd

from pcutils import fit
from tests.calibration import Experiment
from tests.calibration._learners import POPULATIONS, covered, fitted, people, play
from tests.calibration._ranks import RANKS


def experiment(rng, model, n, effect):
    drawn = people(rng, model, n, effect)
    truth, trials = pd.DataFrame(drawn), play(rng, drawn, 5, 60)
    found = fitted(trials, model, "~ group")
    typical, difference = (
        rows.set_index("parameter") for _, rows in found.population.groupby("term")
    )
    medians = pd.Series({name: median for name, (median, _) in POPULATIONS[model].items()})
    pooled = found.participants.set_index(["participant", "parameter"])
    alone = fit(trials.query("participant < 4"), model, progress=False, n_actions=3)[truth.columns]
    errors = [
        ((estimates - truth) ** 2 / truth.var()).sum(axis=1).iloc[:4]
        for estimates in (pooled["estimate"].unstack(), alone)
    ]
    beta = difference.loc[["beta"]]
    outcomes = {
        ("the median person", "coverage"): covered(typical, medians),
        ("each participant", "coverage"): covered(pooled, truth.stack()),
        ("group differences", "coverage"): covered(
            difference, medians * (medians.index == "beta") * (effect - 1)
        ),
        ("group differences", "false positives"): 1 - covered(difference.drop("beta"), 0),
        ("group differences", "power"): beta["low"].item() > 0,
        ("people nearer the truth than by `fit`", "power"): (errors[0] < errors[1]).mean(),
    }
    return outcomes if found.converged else dict.fromkeys(outcomes, np.nan)


EXPERIMENTS = [
    Experiment(
        f"`{model}`, two groups of 8 people, 300 trials each ({runs} runs)",
        partial(experiment, model=model, n=16, effect=effect),
        quick=quick,
        runs=runs,
        seed=seed,
    )
    for model, effect, runs, quick, seed in [
        ("rl", 2, 100, 5, 1442279871),
        ("fixed", 1.7, 30, 1, 3304397085),
    ]
] + [RANKS]
