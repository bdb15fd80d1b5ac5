"""Score population fits on left-out blocks, for the distinct people of Lai & Gershman (2024)."""

import pandas as pd

from pcutils.papers.lai2024_models import CHOICES

from .. import checkpoint
from ..files import save
from ._fits import distinct_people, left_out_scores

MODELS = ("fixed_1beta", "rl_1beta", "rlwm", "rl_habit", "rl_sticky")


def main() -> None:
    """Write ``fits_population.csv``. A fit that has not converged has no scores."""
    trials = distinct_people()
    cases = [(trials, CHOICES[name]) for name in MODELS]
    scores = pd.concat(checkpoint.run("population", left_out_scores, cases))
    scores["converged"] = scores["held_out"].notna()
    save("fits_population.csv", scores, "%.3f")
