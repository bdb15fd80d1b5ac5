"""Simulate participants from fitted models, and fit them again. Needs the two earlier fit jobs."""

import pandas as pd

from pcutils import load_tasks, simulate
from pcutils.data import results
from pcutils.data.lai2024_fits import load_stored_fits
from pcutils.papers import lai2024_models as paper
from pcutils.papers.lai2024_models.published import as_published, generative

from ..files import save
from ._fits import fit, fit_as_published

WINNER = "capacity_value"
PER_MODEL = 30


def main() -> None:
    """Write ``recovery_parameters.csv`` and ``recovery_models.csv``."""
    trials = load_tasks()
    schedule = paper.with_blocks(trials)
    stored, default = load_stored_fits(), results.load("fits.csv").query("variant == 'default'")

    simulated = simulate(generative(WINNER), as_published(trials, True), stored, rt=True)
    published = fit_as_published("recovery", simulated, paper.PUBLISHED.values())
    simulated = simulate(paper.DEFAULT[WINNER], schedule, default, rt=True)
    refitted = fit("recovery-default", simulated, [paper.DEFAULT[WINNER]], "rt")
    pairs = [_pairs("published", stored, published), _pairs("default", default, refitted)]

    scores = [published.assign(variant="published", generator=WINNER)]
    distinct = trials.query("not duplicate")["participant"].drop_duplicates()
    few = schedule[schedule["participant"].isin(distinct.sample(PER_MODEL, random_state=0))]
    for variant, models, fits, rt in [
        ("default", paper.DEFAULT, default, "rt"),
        ("choices", paper.CHOICES, results.load("fits_choices.csv"), None),
    ]:
        for seed, (name, model) in enumerate(models.items(), start=1):
            simulated = simulate(model, few, fits, rt=rt is not None, seed=seed)
            again = fit(f"confusion-{variant}-{name}", simulated, models.values(), rt)
            scores.append(again.assign(variant=variant, generator=name))

    columns = ["variant", "generator", "participant", "model", "bic"]
    save("recovery_parameters.csv", pd.concat(pairs), "%.6g")
    save("recovery_models.csv", pd.concat(scores)[columns], "%.3f")


def _pairs(variant: str, true: pd.DataFrame, recovered: pd.DataFrame) -> pd.DataFrame:
    """Set each generating value of the winning model beside its estimate."""
    true, recovered = (f[f["model"] == WINNER].set_index("participant") for f in (true, recovered))
    names = recovered.loc[:, "at_bound":].columns[1:].intersection(true.dropna(axis=1).columns)
    both = pd.DataFrame({"true": true[names].stack(), "recovered": recovered[names].stack()})
    return both.rename_axis(["participant", "parameter"]).reset_index().assign(variant=variant)
