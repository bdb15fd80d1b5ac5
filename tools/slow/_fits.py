"""Fit lists of models to the tasks of Lai & Gershman (2024), resumably."""

from collections.abc import Iterable

import pandas as pd

from pcutils.models.fitting.individuals import fit_session
from pcutils.models.model import Model
from pcutils.models.resolving import resolve
from pcutils.papers.lai2024_models import COMPRESSION
from pcutils.papers.lai2024_models.published import as_published, published_bic
from pcutils.trials.learning import learning_trials
from pcutils.trials.sessions import to_sessions

from .. import checkpoint


def fit(name: str, trials: pd.DataFrame, models: Iterable[Model], rt: str | None) -> pd.DataFrame:
    """Give what `pcutils.fit` gives, keeping each participant's result on disk under `name`."""
    chosen = [resolve(model, rt is not None) for model in models]
    sessions = to_sessions(learning_trials(trials, rt=rt), chosen)
    results = checkpoint.run(name, fit_session, [(session, chosen) for session in sessions])
    return pd.DataFrame([row for rows in results for row in rows])


def fit_as_published(name: str, trials: pd.DataFrame, models: Iterable[Model]) -> pd.DataFrame:
    """Fit published models, each family to its own trials, with every trial counted in the BIC."""
    listed, tables = list(models), []
    for compression in (False, True):
        if family := [model for model in listed if (model.name in COMPRESSION) == compression]:
            label = f"{name}-{'compression' if compression else 'rivals'}"
            tables.append(fit(label, as_published(trials, compression), family, "rt"))
    return published_bic(pd.concat(tables, ignore_index=True), trials)
