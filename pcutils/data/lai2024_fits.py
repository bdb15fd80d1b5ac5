"""The model fits that Lai & Gershman (2024) stored with their data."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from pcutils.data.sources import expect, read

#: The stored models, in the order of the paper's Table 1.
STORED_MODELS = (
    "rlwm",
    "rl_1beta",
    "rl_6beta",
    "fixed_1beta",
    "fixed_6beta",
    "capacity",
    "value",
    "capacity_value",
)

# Our name for each stored parameter; `_2s` and `_1s` give the deadline under which it applies.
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
    return read("lai2024/models_FINAL.mat", _parse)


def _parse(path: Path) -> pd.DataFrame:
    file = loadmat(path, variable_names=["results", "bms_results"], simplify_cells=True)
    expect("models", len(file["results"]), len(STORED_MODELS))
    fits = []
    for model, fit, pxp in zip(
        STORED_MODELS, file["results"], file["bms_results"]["pxp"], strict=True
    ):
        expect("participants", len(fit["x"]), 200)
        names = _NAMES | _EXCEPTIONS.get(model, {})
        columns = [names.get(p["name"], p["name"]) for p in fit["param"]]
        scores = {
            "participant": np.arange(1, 201),
            "model": model,
            "log_likelihood": fit["loglik"],
            "log_posterior": fit["logpost"],
            "bic": fit["bic"],
            "pxp": pxp,
        }
        fits.append(pd.DataFrame(scores).join(pd.DataFrame(fit["x"], columns=columns)))
    return pd.concat(fits, ignore_index=True)
