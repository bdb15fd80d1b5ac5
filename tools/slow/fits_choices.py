"""Fit choices alone for the distinct participants, and predict each task from the other two."""

import numpy as np
import pandas as pd

from pcutils import load_tasks
from pcutils.models import MODELS, trace
from pcutils.papers.lai2024_models import ADAPTIVE, CHOICES, with_blocks

from ..files import save
from ._fits import fit

#: For predicting a task that was left out: no parameter belongs to one task.
TIED = {name: model for name, model in CHOICES.items() if "6beta" not in name} | {
    name: MODELS[name] for name in ADAPTIVE
}
#: In that prediction, every model may also allow for this share of random choices.
LAPSE = 0.01


def main() -> None:
    """Write ``fits_choices.csv`` and ``fits_held_out.csv``."""
    trials = with_blocks(load_tasks().query("not duplicate"))
    save("fits_choices.csv", fit("choices", trials, CHOICES.values(), None))
    scores = []
    for task, left_out in trials.groupby("task"):
        fits = fit(f"without-task-{task}", trials[trials["task"] != task], TIED.values(), None)
        for name, model in TIED.items():
            steps = trace(left_out, model, fits)
            per_trial = {
                "n_trials": steps["p_chosen"].notna(),
                "log_likelihood": steps["log_likelihood"],
                "with_lapse": np.log((1 - LAPSE) * steps["p_chosen"] + LAPSE / 3),
            }
            totals = pd.DataFrame(per_trial).groupby(left_out["participant"]).sum()
            scores.append(totals.reset_index().assign(model=name, task=task))
    columns = ["participant", "model", "task", *per_trial]
    save("fits_held_out.csv", pd.concat(scores)[columns], "%.4f")
