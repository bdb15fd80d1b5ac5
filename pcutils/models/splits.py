"""Split a model's parameters as the predictors of a population fit did."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pcutils.models.model import Model


def with_splits(model: Model, splits: Mapping[str, Sequence[str]]) -> Model:
    """Return the model with some parameters split, each by its own columns."""
    for name, columns in splits.items():
        if name in model.parameters:  # Those of response times are absent if choices are scored.
            model = model.split(name, tuple(columns))
    return model


def split_as_fitted(model: Model, fits: Any) -> Model:
    """Return the model with the splits that a table of fits records in its column ``splits``."""
    if not isinstance(fits, pd.DataFrame) or not {"model", "splits"} <= set(fits):
        return model
    recorded = fits.loc[fits["model"].isin([model.name, model.full_name]), "splits"].dropna()
    return with_splits(model, json.loads(recorded.iloc[0])) if len(recorded) else model
