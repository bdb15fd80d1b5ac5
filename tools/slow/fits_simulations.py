"""Measure the action biases of agents with each participant's fitted parameters."""

import pandas as pd

from pcutils import load_tasks, simulate
from pcutils.data import results
from pcutils.models import Model
from pcutils.papers import lai2024_models as paper
from pcutils.papers.lai2024 import biases

from .. import checkpoint
from ..files import save

#: How many times each model plays each participant's trials.
RUNS = 10


def main() -> None:
    """Write ``fits_biases.csv``. Needs ``fits.csv``."""
    fits = results.load("fits.csv").query("variant == 'default'")
    models = [model for model in paper.DEFAULT.values() for _ in range(RUNS)]
    columns = ["participant", "task", "condition", "block", "deadline", "state", "q1", "q2", "q3"]
    schedule = paper.with_blocks(load_tasks())[columns]
    # Each piece is hashed and sent to a worker, which is quicker with categories than with text.
    schedule = schedule.astype(dict.fromkeys(["condition", "block", "deadline"], "category"))
    cases = [(model, schedule, fits, seed) for seed, model in enumerate(models)]
    runs = pd.concat(checkpoint.run("biases", _biases, cases))
    means = runs.groupby(["model", "participant"], sort=False).mean()
    save("fits_biases.csv", means.reset_index(), "%.5f")


def _biases(model: Model, schedule: pd.DataFrame, fits: pd.DataFrame, seed: int) -> pd.DataFrame:
    agents = simulate(model, schedule, fits, rt=True, seed=seed)
    return biases(agents).assign(model=model.name)
