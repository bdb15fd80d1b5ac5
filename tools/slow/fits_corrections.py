"""Refit the models of Lai & Gershman (2024) with one thing changed at a time."""

import pandas as pd

from pcutils import load_tasks
from pcutils.models import LBA, REGRESSION
from pcutils.papers import lai2024_models as paper

from .. import checkpoint
from ._fits import fit, fit_as_published


def main() -> None:
    """Write ``fits_corrections.csv``, in which ``change`` names what was changed."""
    trials = load_tasks()
    distinct = paper.with_blocks(trials.query("not duplicate"))
    rivals = ("rlwm", "rl_1beta", "rl_6beta")
    published = {
        "chosen accumulator": [paper.corrected(name, delta_rule=False) for name in rivals],
        "delta rule": [paper.corrected(name, delta_rule=True) for name in rivals[1:]],
        "no boost": [paper.PUBLISHED[name].but(boost=0.0) for name in paper.ADAPTIVE],
    }
    fits = {name: fit_as_published(name, trials, models) for name, models in published.items()}

    boosted = [paper.boosted(paper.CHOICES[name]) for name in ("fixed_1beta", *paper.ADAPTIVE)]
    with_boost = distinct.assign(boost=paper.BOOST * (distinct["deadline"] == "1s"))
    fits["choices with boost"] = fit("boost", with_boost, boosted, None)

    # Each family with the same model of response times. fits.csv has the rivals with the LBA.
    learners = [paper.DEFAULT[name] for name in ("rlwm", "rl_1beta", "fixed_1beta")]
    free_sigma = [model.but(response=REGRESSION, sigma=(0.05, 3.0)) for model in learners]
    fits["free sigma"] = fit("sigma", distinct, free_sigma, "rt")
    race = learners[-1].but(response=LBA).split("gap", "deadline")
    fits["lba"] = fit("lba", distinct, [race], "rt")

    table = pd.concat(fits, names=["change"]).reset_index("change")
    columns = ["change", "participant", "model", "log_likelihood", "bic", "converged", "sigma"]
    checkpoint.save("fits_corrections.csv", table[columns], "%.4f")
