"""Score population fits on left-out blocks, for the distinct people of Lai & Gershman (2024)."""

import pandas as pd

from pcutils import compare_populations, load_tasks
from pcutils.papers.lai2024_models import CHOICES, with_blocks

from .. import checkpoint
from ..files import save

MODELS = ("fixed_1beta", "rl_1beta", "rlwm", "rl_habit", "rl_sticky")


def main() -> None:
    """Write ``fits_population.csv``. A fit that has not converged has no scores."""
    trials = with_blocks(load_tasks().query("not duplicate"))
    scores = pd.concat(checkpoint.run("population", _score, [(trials, name) for name in MODELS]))
    save("fits_population.csv", scores.assign(converged=scores["held_out"].notna()), "%.3f")


def _score(trials: pd.DataFrame, name: str) -> pd.DataFrame:
    found = compare_populations(trials, CHOICES[name], folds=2, seed=0, n_jobs=1, progress=False)
    return found.participants
