"""Fit the two working memory models to each of Collins' studies, and record how they converged."""

import sys
import time
from typing import Any

import pandas as pd

from pcutils import fit_population, load_seven_experiments

from .. import checkpoint
from ..files import save

MODELS = ("wm_habit", "rlwm_free")


def main() -> None:
    """Write ``population_convergence.csv``."""
    studies = [trials for _, trials in load_seven_experiments().groupby("study")]
    studies.sort(key=len, reverse=True)  # The longest fits start first.
    tasks = [(trials, model) for trials in studies for model in MODELS]
    rows = checkpoint.run("population-convergence", _converge, tasks)
    save("population_convergence.csv", pd.DataFrame(rows), "%.3f")


def _converge(trials: pd.DataFrame, model: str) -> dict[str, Any]:
    start = time.process_time()
    fit = fit_population(trials, model, n_jobs=1, progress=False)
    of_population = pd.concat([fit.population, fit.spread, fit.correlations])
    row = {
        "study": trials["study"].iloc[0],
        "model": model,
        "n_participants": trials["participant"].nunique(),
        "converged": fit.converged,
        "n_iterations": fit.n_iterations,
        "r_hat": max(of_population["r_hat"].max(), fit.participants["r_hat"].max()),
        "ess": int(of_population["ess"].min()),
    }
    print(row, f"{time.process_time() - start:.0f} CPU seconds", file=sys.stderr)
    return row
