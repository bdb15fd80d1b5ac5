"""Fit lists of models to the tasks of Lai & Gershman (2024), resumably."""

from collections.abc import Iterable

import pandas as pd

from pcutils import compare_populations, load_tasks
from pcutils.models.fitting.individuals import fit_session
from pcutils.models.model import Model
from pcutils.models.resolving import resolve
from pcutils.papers.lai2024_models import COMPRESSION, with_blocks
from pcutils.papers.lai2024_models.published import as_published, published_bic
from pcutils.trials.learning import learning_trials
from pcutils.trials.sessions import to_sessions

from .. import checkpoint


def distinct_people() -> pd.DataFrame:
    """Load the trials of the 190 distinct people, with the columns that the models read."""
    return with_blocks(load_tasks().query("not duplicate"))


def fit(name: str, trials: pd.DataFrame, models: Iterable[Model], rt: str | None) -> pd.DataFrame:
    """Give what `pcutils.fit` gives, keeping each participant's result on disk under `name`."""
    chosen = [resolve(model, rt is not None) for model in models]
    sessions = to_sessions(learning_trials(trials, rt=rt), chosen)
    results = checkpoint.run(name, fit_session, [(session, chosen) for session in sessions])
    return pd.DataFrame([row for rows in results for row in rows])


def fit_as_published(name: str, trials: pd.DataFrame, models: Iterable[Model]) -> pd.DataFrame:
    """Fit published models, each family to its own trials, with every trial counted in the BIC."""
    models = list(models)
    families = {
        "rivals": [model for model in models if model.name not in COMPRESSION],
        "compression": [model for model in models if model.name in COMPRESSION],
    }
    tables = []
    for family, members in families.items():
        if members:
            prepared = as_published(trials, compression=family == "compression")
            tables.append(fit(f"{name}-{family}", prepared, members, rt="rt"))
    return published_bic(pd.concat(tables, ignore_index=True), trials)


def left_out_scores(trials: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Fit a population to half of the blocks and score each person on the rest, both ways round."""
    found = compare_populations(trials, model, folds=2, seed=0, n_jobs=1, progress=False)
    return found.participants


def parameter_names(fits: pd.DataFrame) -> pd.Index:
    """Give the columns of parameters in what `fit` gives. They are those after ``at_bound``."""
    first = fits.columns.get_loc("at_bound") + 1
    return fits.columns[first:]
