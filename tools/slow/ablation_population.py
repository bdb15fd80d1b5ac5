"""Fit the two costs, and their rivals, to the population of Lai & Gershman (2024)."""

import pandas as pd

from pcutils import compare_populations, fit_population, load_tasks
from pcutils.models import Model
from pcutils.papers.lai2024_models import with_blocks

from .. import checkpoint
from ..files import save
from .ablation import models

SCORED = ("information", "delta", "rl_habit", "no_cost", "no_marginal", "entropy", "wm_habit")


def main() -> None:
    """Write ``ablation_population.csv`` (left-out scores) and ``ablation_draws.csv``."""
    trials = with_blocks(load_tasks().query("not duplicate"))
    named = {model.name: model for model in models("lai2024")}
    pair = [(trials, named[name]) for name in ("information", "entropy")]
    save("ablation_draws.csv", pd.concat(checkpoint.run("ablation-draws", _draw, pair)), "%.6g")
    rivals = [(trials, named[name]) for name in SCORED]
    scores = pd.concat(checkpoint.run("ablation-left-out", _score, rivals))
    save("ablation_population.csv", scores, "%.3f")


def _draw(trials: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Give one posterior draw of everyone's parameters. An unconverged fit raises."""
    fit = fit_population(trials, model, seed=0, n_jobs=1, progress=False)
    return fit.sample(1, seed=0)[0][["participant", "model", *fit.spread["parameter"]]]


def _score(trials: pd.DataFrame, model: Model) -> pd.DataFrame:
    found = compare_populations(trials, model, folds=2, n_jobs=1, progress=False)
    return found.participants
