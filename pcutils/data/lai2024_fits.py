"""The model fits and simulations that Lai & Gershman (2024) stored with their data."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat

from pcutils.data.lai2024 import N_RECORDS, join_tasks
from pcutils.data.sources import expect, read

#: How the name of each model's file of recovery fits ends.
_RECOVERED = {
    "rlwm": "rlwm",
    "rl_1beta": "nocost",
    "rl_6beta": "nc_multibeta",
    "fixed_1beta": "fixed",
    "fixed_6beta": "f_multibeta",
    "capacity": "capacity",
    "value": "value",
    "capacity_value": "cv",
}
#: The stored models, in the order of the paper's Table 1.
STORED_MODELS = tuple(_RECOVERED)

#: How the name of each model's file of simulations ends. Only five were simulated.
_SIMULATED = {
    "capacity_value": "cv",
    "value": "v",
    "capacity": "c",
    "rlwm": "rlwm",
    "rl_1beta": "nc",
}

#: Our name for each stored parameter; `_2s` and `_1s` give the deadline under which it applies.
_NAMES = {
    "beta0": "beta",
    **{f"beta{task}{c}": f"beta_{task}_Q{c}" for task in (1, 2, 3) for c in (1, 2)},
    "lrate_theta": "alpha_theta",
    "lrate_V": "alpha_v",
    "lrate_p": "alpha_p",
    "lrate_beta": "alpha_beta",
    "C": "capacity_2s",
    "compress": "capacity_1s",
    "V": "aspiration",
    "A": "start_range",
    "b_A": "gap_2s",
    "b2_A": "gap_1s",
    "phi": "decay",
    "rho": "wm_weight",
}
#: The stored names that mean something else in one model.
_EXCEPTIONS = {
    "rlwm": {"lrate_theta": "alpha", "C": "wm_capacity"},
    "rl_1beta": {"lrate_theta": "alpha"},
    "rl_6beta": {"lrate_theta": "alpha"},
    "value": {"V": "aspiration_2s", "compress": "aspiration_1s"},
}


def load_stored_fits() -> pd.DataFrame:
    """Load the authors' fits of eight models to 200 records.

    Returns
    -------
    pandas.DataFrame
        One row per ``participant`` and ``model``, with ``log_likelihood`` and ``log_posterior``
        (nats), ``bic``, the model's stored ``pxp``, and the parameters under the names that
        `pcutils.fit` gives them.
    """
    return read("lai2024/models_FINAL.mat", _parse_fits)


def load_stored_recovery() -> pd.DataFrame:
    """Load the authors' fits of eight models to 200 simulated Capacity-Value agents.

    Returns
    -------
    pandas.DataFrame
        As `load_stored_fits`, without ``pxp``. An agent's true parameters are that function's
        Capacity-Value fit of the same ``participant``.
    """
    fits = [
        read(f"lai2024/pr_cv_{ending}.mat", partial(_parse_recovery, model))
        for model, ending in _RECOVERED.items()
    ]
    return pd.concat(fits, ignore_index=True)


def load_stored_simulations() -> pd.DataFrame:
    """Load the authors' simulations of the five models in their S2 to S4 Figs.

    Each model has 200 agents, who see the states of the ``participant`` of the same number.

    Returns
    -------
    pandas.DataFrame
        One row per simulated trial: ``model``, and ``participant``, ``task``, ``condition``,
        ``trial``, ``state``, ``action``, ``reward`` and ``rt`` (ms) as in `pcutils.load_tasks`.
    """
    runs = [
        read(f"lai2024/simdata_{ending}.mat", partial(_parse_simulation, model))
        for model, ending in _SIMULATED.items()
    ]
    return pd.concat(runs, ignore_index=True)


def _parse_fits(path: Path) -> pd.DataFrame:
    file = loadmat(path, variable_names=["results", "bms_results"], simplify_cells=True)
    expect("models", len(file["results"]), len(STORED_MODELS))
    stored = zip(STORED_MODELS, file["results"], file["bms_results"]["pxp"], strict=True)
    tables = [_table(model, fit, pxp=pxp) for model, fit, pxp in stored]
    return pd.concat(tables, ignore_index=True)


def _parse_recovery(model: str, path: Path) -> pd.DataFrame:
    file = loadmat(path, variable_names=["results"], simplify_cells=True)
    return _table(model, file["results"])


def _table(model: str, fit: dict[str, Any], **more_scores: float) -> pd.DataFrame:
    """Lay out one model's fits, with a row for each participant."""
    estimates = fit["x"]  # participants x parameters
    expect("participants", len(estimates), N_RECORDS)
    our_names = _NAMES | _EXCEPTIONS.get(model, {})
    their_names = [parameter["name"] for parameter in fit["param"]]
    parameters = pd.DataFrame(estimates, columns=their_names).rename(columns=our_names)
    scores = {
        "participant": np.arange(N_RECORDS) + 1,
        "model": model,
        "log_likelihood": fit["loglik"],
        "log_posterior": fit["logpost"],
        "bic": fit["bic"],
    }
    return pd.DataFrame(scores | more_scores).join(parameters)


def _parse_simulation(model: str, path: Path) -> pd.DataFrame:
    name = f"simdata_{_SIMULATED[model]}"
    agents = loadmat(path, variable_names=[name], simplify_cells=True)[name]
    tasks = [task for agent in agents for task in agent["exp"]]
    trials = join_tasks(tasks).astype({"state": int, "action": int})
    block = ["participant", "task", "condition"]
    trials["model"] = model
    trials["trial"] = trials.groupby(block).cumcount() + 1
    return trials[["model", *block, "trial", "state", "action", "reward", "rt"]]
