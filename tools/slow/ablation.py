"""Fit the pieces of the actor-critic, and its rivals, to each person's choices in eight studies."""

import pandas as pd

from pcutils import load_seven_experiments, load_tasks
from pcutils.data import results
from pcutils.models import Model, evaluate, fit
from pcutils.models.fitting.search import AGREEMENT
from pcutils.papers.ablation import MODELS
from pcutils.papers.lai2024_models import with_blocks

from ..files import save
from . import _fits

SCORES = ["log_likelihood", "n_trials", "n_parameters", "bic", "converged"]
ADVICE = "Run `make reproduce`."


def studies() -> dict[str, pd.DataFrame]:
    """Give each study's trials, with 0 for the worse outcome and 1 for the better."""
    seven = load_seven_experiments().assign(n_actions=3)
    seven["reward"] += seven["condition"] == "loss"
    lai2024 = with_blocks(load_tasks().query("not duplicate"))
    return {"lai2024": lai2024} | {str(name): own for name, own in seven.groupby("study")}


def models(study: str) -> list[Model]:
    """List the models. With three states in every block, capacity would only rescale a weight."""
    return [
        model.but(wm_capacity=3.0) if study == "lai2024" and "wm_habit" in name else model
        for name, model in MODELS.items()
    ]


def tidy(study: str, fits: pd.DataFrame) -> pd.DataFrame:
    """Give a study's rows of the stored table."""
    parameters = fits.columns[fits.columns.get_loc("at_bound") :][1:]
    return fits.assign(study=study)[["study", "participant", "model", *SCORES, *parameters]]


def main() -> None:
    """Write ``ablation.csv``."""
    tables = [
        tidy(study, _fits.fit(f"ablation-{study}", trials, models(study), None))
        for study, trials in studies().items()
    ]
    save("ablation.csv", pd.concat(tables), "%.6g")


def check() -> None:
    """Recompute one participant of each study, and stop if the stored rows are stale.

    Every stored likelihood must follow from its parameters. A search can end elsewhere on another
    processor, so a few of the refits may differ.
    """
    stored, everyone, moved = results.load("ablation.csv"), studies(), []
    sample = stored.groupby("study").sample(random_state=0)
    for study, participant in zip(sample["study"], sample["participant"], strict=True):
        trials = everyone[study][everyone[study]["participant"] == participant]
        own = stored[(stored["study"] == study) & (stored["participant"] == participant)]
        old = own.set_index("model")["log_likelihood"]
        for model in models(study):
            row = own[own["model"] == model.name].drop(columns="study").dropna(axis=1)
            again = evaluate(trials, model, row)["log_likelihood"].item()
            if abs(again - old[model.name]) > AGREEMENT:
                raise SystemExit(f"The stored {model.name} fit of {study} is stale. {ADVICE}")
        new = fit(trials, models(study), progress=False).set_index("model")["log_likelihood"]
        moved += list((new - old).abs() > AGREEMENT)
    if sum(moved) > 0.1 * len(moved):
        raise SystemExit(f"{sum(moved)} of {len(moved)} refits differ from ablation.csv. {ADVICE}")
