"""Refit the models of Lai & Gershman (2024) with one thing changed at a time."""

from dataclasses import replace

import pandas as pd

from pcutils import load_tasks
from pcutils.models import LBA, REGRESSION, Model
from pcutils.papers import lai2024_models as paper

from ..files import save
from ._fits import distinct_people, fit, fit_as_published


def main() -> None:
    """Write ``fits_corrections.csv``, in which ``change`` names what was changed."""
    trials = load_tasks()
    rlwm = paper.PUBLISHED["rlwm"].but(chosen=1.0)
    standard_rl = [paper.PUBLISHED[name].but(chosen=1.0) for name in ("rl_1beta", "rl_6beta")]
    published = {
        "chosen accumulator": [rlwm, *standard_rl],
        "delta rule": [_with_delta_rule(model) for model in standard_rl],
        "no boost": [paper.PUBLISHED[name].but(boost=0.0) for name in paper.ADAPTIVE],
    }
    fits = {name: fit_as_published(name, trials, models) for name, models in published.items()}

    # Each family with the same model of response times. fits.csv has the rivals with the LBA.
    distinct = distinct_people()
    learners = [paper.DEFAULT[name] for name in ("rlwm", "rl_1beta", "fixed_1beta")]
    free_sigma = [model.but(response=REGRESSION, sigma=(0.05, 3.0)) for model in learners]
    fits["free sigma"] = fit("sigma", distinct, free_sigma, rt="rt")
    race = paper.DEFAULT["fixed_1beta"].but(response=LBA).split("gap", "deadline")
    fits["lba"] = fit("lba", distinct, [race], rt="rt")

    changes = pd.concat(fits, names=["change"]).reset_index("change")
    columns = ["change", "participant", "model", "log_likelihood", "bic", "converged", "sigma"]
    save("fits_corrections.csv", changes[columns], "%.4f")


def _with_delta_rule(model: Model) -> Model:
    """Give a published Standard RL model the update of Eq 27, keeping its ranges and priors."""
    default = paper.DEFAULT[model.name]
    return replace(model, kernel=default.kernel, learning={**default.learning, **model.learning})
