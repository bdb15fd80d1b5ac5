"""Simulate participants from fitted models, and fit them again. Needs the two earlier fit jobs."""

import pandas as pd

from pcutils import load_tasks, simulate
from pcutils.data import results
from pcutils.data.lai2024_fits import load_stored_fits
from pcutils.models import Model
from pcutils.papers import lai2024_models as paper
from pcutils.papers.lai2024_models.published import as_published, generative

from ..files import save
from ._fits import fit, fit_as_published, parameter_names

#: The model whose parameters are recovered, as in the paper.
WINNER = "capacity_value"
#: How many people each model simulates, for the recovery of models.
PER_MODEL = 30


def main() -> None:
    """Write ``recovery_parameters.csv`` and ``recovery_models.csv``."""
    trials = load_tasks()
    schedule = paper.with_blocks(trials)
    authors_fits = load_stored_fits()
    default_fits = results.load("fits.csv").query("variant == 'default'")
    choice_fits = results.load("fits_choices.csv")

    # Recover the winner's parameters, as published and then by default.
    published_schedule = as_published(trials, compression=True)
    simulated = simulate(generative(WINNER), published_schedule, authors_fits, rt=True)
    published_refits = fit_as_published("recovery", simulated, paper.PUBLISHED.values())
    simulated = simulate(paper.DEFAULT[WINNER], schedule, default_fits, rt=True)
    default_refits = fit("recovery-default", simulated, [paper.DEFAULT[WINNER]], rt="rt")
    pairs = [
        _pairs("published", authors_fits, published_refits),
        _pairs("default", default_fits, default_refits),
    ]

    # Recover the models. As published, only the winner generates the data.
    distinct = trials.query("not duplicate")["participant"].drop_duplicates()
    sample = distinct.sample(PER_MODEL, random_state=0)
    few = schedule[schedule["participant"].isin(sample)]
    scores = [published_refits.assign(variant="published", generator=WINNER)]
    scores += _confusion("default", paper.DEFAULT, few, default_fits, rt="rt")
    scores += _confusion("choices", paper.CHOICES, few, choice_fits, rt=None)

    columns = ["variant", "generator", "participant", "model", "bic"]
    save("recovery_parameters.csv", pd.concat(pairs), "%.6g")
    save("recovery_models.csv", pd.concat(scores)[columns], "%.3f")


def _confusion(
    variant: str,
    models: dict[str, Model],
    schedule: pd.DataFrame,
    fits: pd.DataFrame,
    rt: str | None,
) -> list[pd.DataFrame]:
    """Simulate each model with the parameters in `fits`, and fit all the models to its trials."""
    tables = []
    for seed, (name, model) in enumerate(models.items(), start=1):
        simulated = simulate(model, schedule, fits, rt=rt is not None, seed=seed)
        refits = fit(f"confusion-{variant}-{name}", simulated, models.values(), rt)
        tables.append(refits.assign(variant=variant, generator=name))
    return tables


def _pairs(variant: str, true: pd.DataFrame, recovered: pd.DataFrame) -> pd.DataFrame:
    """Set each generating value of the winning model beside its estimate."""
    true = true[true["model"] == WINNER].set_index("participant")
    recovered = recovered[recovered["model"] == WINNER].set_index("participant")
    filled = true.dropna(axis=1).columns  # The other models' parameters are empty.
    names = parameter_names(recovered).intersection(filled)
    both = pd.DataFrame({"true": true[names].stack(), "recovered": recovered[names].stack()})
    return both.rename_axis(["participant", "parameter"]).reset_index().assign(variant=variant)
