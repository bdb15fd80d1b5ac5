"""Score trials, or follow a learner through them, at given parameters."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import Fitted, check_values, estimates, values_for
from pcutils.models.resolving import resolve
from pcutils.models.responses import CHOICE
from pcutils.models.splits import split_as_fitted
from pcutils.models.vetting import vet_at
from pcutils.trials.checked import Trials
from pcutils.trials.learning import as_fitted, learning_trials
from pcutils.trials.sessions import to_sessions


def scores(likelihood: Likelihood, x: np.ndarray) -> dict[str, Any]:
    """Return the columns of `fit` that score one set of parameters."""
    model = likelihood.model
    session = likelihood.session
    vet_at(likelihood, x)
    log_likelihood = likelihood(x[None]).item()
    if not math.isfinite(log_likelihood):
        raise ValueError(f"{model.name} gives participant {session.participant} no likelihood.")
    timed = model.response.kernel is not CHOICE.kernel
    n_trials = int(np.isfinite(session.rt).sum()) if timed else len(session.rows)
    return {
        "participant": session.participant,
        "model": model.name,
        "response": model.response.name,
        "n_trials": n_trials,
        "n_parameters": len(x),
        "log_likelihood": log_likelihood,
        "log_posterior": likelihood.log_posterior(x[None]).item(),
        "bic": len(x) * math.log(n_trials) - 2 * log_likelihood,
    }


def _at_parameters(
    trials: pd.DataFrame | Trials, model: str | Model, parameters: Any, reading: dict[str, Any]
) -> Iterator[tuple[Likelihood, np.ndarray]]:
    """Yield each participant's likelihood and ``x``, with trials read as they were in the fit."""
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
        own = values(session.participant)
        check_values(whole, own)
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
    pairs = _at_parameters(trials, model, parameters, reading)
    return pd.DataFrame(scores(own, x) | own.session.coding for own, x in pairs)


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
    for likelihood, x in _at_parameters(trials, model, parameters, reading):
        session = likelihood.session
        record = likelihood.record(x, all_states=True)
        policy = record["policy"]
        if np.isnan(record["prior_entropy"]).any():  # The learner wrote only the state shown.
            record["cost"][:] = np.nan
        piece = {name: record[name] for name in ("beta", "cost", "log_likelihood")}
        piece["p_chosen"] = policy[np.arange(len(policy)), session.action]
        piece |= {f"p{a + 1}": column for a, column in enumerate(policy.T)}
        piece |= {name: record[name] for name in ("value", "prediction_error")}
        piece |= {f"value{a + 1}": column for a, column in enumerate(record["values"].T)}
        pieces.append(pd.DataFrame(piece, index=session.rows))
    index = (trials.table if isinstance(trials, Trials) else trials).index
    return pd.concat(pieces).reindex(range(len(index))).set_axis(index)
