"""Score trials, or follow a learner through them, at given parameters."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pcutils.models.fitting import resolve, scores
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.population.result import PopulationFit
from pcutils.models.reading import as_fitted, learning_trials
from pcutils.models.sessions import to_sessions
from pcutils.models.splits import split_as_fitted
from pcutils.trials.checked import Trials
from pcutils.trials.labels import as_number, spelling

Values: TypeAlias = Mapping[str, float] | pd.Series | pd.DataFrame
Fitted: TypeAlias = Values | PopulationFit


def estimates(parameters: Fitted) -> Values:
    """Give a population fit's table of estimates, and anything else as it is."""
    return parameters.parameters if isinstance(parameters, PopulationFit) else parameters


def _fitted_name(model: Model, fitted: list[Any]) -> str:
    if model.full_name in fitted:
        return model.full_name
    if model.name not in fitted:
        raise ValueError(
            f"parameters holds fits of {fitted}, not of {model.name!r}. To borrow another model's "
            f"values, select its rows and set their 'model' to {model.name!r}."
        )
    return model.name


def check_values(model: Model, values: Mapping[Any, Any]) -> None:
    """Refuse a row of another model's fits, or a value that ``model`` would ignore."""
    if "model" in values:  # A row of fits, which has every parameter and much else.
        _fitted_name(model, [values["model"]])
        return
    free = model.free
    split = tuple(f"{name}_" for name in free if model.parameters[name].by)
    for name in values:
        if name not in ("participant", *free) and not str(name).startswith(split):
            raise ValueError(f"{model.name} has no free parameter {name!r}. It has {free}.")


def rows_of(model: Model, parameters: pd.DataFrame) -> dict[Any, dict[Any, Any]]:
    """Return each participant's row of a table of parameters, such as a table of fits."""
    if "model" in parameters:
        name = _fitted_name(model, list(parameters["model"].unique()))
        parameters = parameters[parameters["model"] == name]
    people = parameters.get("participant", pd.Series(range(1, len(parameters) + 1)))
    if parameters.empty or people.duplicated().any():
        raise ValueError(f"parameters must have one row per participant for {model.name}.")
    return dict(zip(people, parameters.to_dict("records"), strict=True))


def values_for(model: Model, parameters: Values) -> Callable[[Hashable], Mapping[Any, Any]]:
    """Return the function that gives a participant's parameters."""
    if not isinstance(parameters, pd.DataFrame):
        return lambda participant: dict(parameters)
    rows = rows_of(model, parameters)
    spelled = {spelling(name): row for name, row in rows.items()}
    numbered = {name: row for name, row in rows.items() if not isinstance(name, str)}

    def find(participant: Hashable) -> Mapping[Any, Any]:
        text = spelling(participant)  # A trip through CSV turns the label 007 into 7.
        if not (row := spelled.get(text) or numbered.get(as_number(text))):
            raise ValueError(f"parameters has no row for participant {participant}.")
        return row

    return find


def _at(
    trials: pd.DataFrame | Trials, model: str | Model, parameters: Any, reading: dict[str, Any]
) -> Iterator[tuple[Likelihood, np.ndarray]]:
    parameters = estimates(parameters)
    # Its RT parameters may be given even if they go unused.
    whole = split_as_fitted(resolve(model, timed=True), parameters)
    reading = as_fitted(trials, parameters, reading)
    values = values_for(whole, parameters)
    if isinstance(trials, pd.DataFrame):
        # An action that was on offer in the fit is no stray, however rare it is in these trials.
        counts = pd.to_numeric(pd.Series(parameters.get("n_actions")), errors="coerce")
        if counts.notna().all() and counts.nunique() == 1 and "n_actions" not in trials:
            reading = {"n_actions": int(counts.iloc[0])} | reading
    checked = learning_trials(trials, **reading)
    model = resolve(whole, checked.rt is not None)
    for session in to_sessions(checked, [model], values):
        likelihood = Likelihood(model, session)
        check_values(whole, own := values(session.participant))
        yield likelihood, likelihood.vector(own)


def evaluate(
    trials: pd.DataFrame | Trials, model: str | Model, parameters: Fitted, **reading: Any
) -> pd.DataFrame:
    """Score trials at given parameters, for instance trials that were left out of the fit.

    Parameters
    ----------
    trials : DataFrame
    model : str or Model
    parameters : dict, DataFrame or PopulationFit
        One value per parameter, or a table with a row per participant, such as `fit` returns.
        Another model's fits, and names that the model lacks, are refused.
    **reading
        The keywords of `check_trials`, as in `fit`. By default a table of
        fits gives the reward scale, the number of actions, ``options`` and ``feedback``, also
        after a trip through CSV.

    Returns
    -------
    DataFrame
        One row per participant, with the columns of `fit` up to ``bic``; likelihoods are in nats.
    """
    pairs = _at(trials, model, parameters, reading)
    return pd.DataFrame(scores(at, x) | at.session.coding for at, x in pairs)


def trace(
    trials: pd.DataFrame | Trials, model: str | Model, parameters: Fitted, **reading: Any
) -> pd.DataFrame:
    """Follow a learner through trials. The arguments are those of `evaluate`.

    Returns
    -------
    DataFrame
        With the index of ``trials``, and empty on a miss: ``beta``, ``cost`` (nats),
        ``log_likelihood`` (nats), ``p_chosen``, the policy in the state shown as ``p1``, ``p2``...,
        and that state's values before the outcome as ``value1``, ``value2``... Both follow the
        sorted order of the block's actions. ``value`` is the expectation that the outcome is set
        against, and ``prediction_error`` the difference, on the learner's scale of reward. For the
        actor-critic these are the critic's V and its δ, and the values are the preferences θ. What
        a learner does not record is empty.
    """
    pieces = []
    for likelihood, x in _at(trials, model, parameters, reading):
        session, record = likelihood.session, likelihood.record(x, all_states=True)
        policy = record["policy"]
        if np.isnan(record["prior_entropy"]).any():  # The learner wrote only the state shown.
            record["cost"][:] = np.nan
        piece = {name: record[name] for name in ("beta", "cost", "log_likelihood")}
        piece["p_chosen"] = policy[np.arange(len(policy)), session.codes[1]]
        piece |= {f"p{a + 1}": column for a, column in enumerate(policy.T)}
        piece |= {name: record[name] for name in ("value", "prediction_error")}
        piece |= {f"value{a + 1}": column for a, column in enumerate(record["values"].T)}
        pieces.append(pd.DataFrame(piece, index=session.rows))
    index = (trials.table if isinstance(trials, Trials) else trials).index
    return pd.concat(pieces).reindex(range(len(index))).set_axis(index)
