"""The set-size experiment of Collins, Brown, Gold, Waltz & Frank (2014)."""

from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from pcutils.data.sources import expect, read

_LABELS = {
    "block": "block",
    "ns": "set_size",
    "stimseq": "state",
    "corAseq": "correct_action",
    "choice": "action",
}


def load_collins2014() -> pd.DataFrame:
    """Load the experiment of Collins et al. (2014): 46,676 trials from 85 people.

    Returns
    -------
    pandas.DataFrame
        One row per trial, in the order played: ``participant`` (1 to 85), ``group`` ("control" or
        "patient", with schizophrenia), ``block``, ``set_size`` (2 to 6), ``trial`` (from 1 in each
        block), ``state``, ``correct_action``, ``action`` (1 to 3), ``missed``, ``reward`` (0 or 1)
        and ``rt`` (ms). A miss has no action, reward or RT. Each block reuses the state numbers
        for new pictures.
    """
    return read("collins2014/Expe2.mat", _parse)


def _parse(path: Path) -> pd.DataFrame:
    content = loadmat(path, variable_names=["columns", "expe_data"], simplify_cells=True)
    raw = pd.DataFrame(content["expe_data"], columns=list(content["columns"]), dtype=float)
    expect("trials", len(raw), 46_676)
    expect("participants", raw["subno"].nunique(), 85)
    if not raw["choice"].isin([-1, 1, 2, 3]).all():
        raise ValueError("it has actions other than 1, 2, 3 and -1")
    labels = raw[list(_LABELS)].astype(int).rename(columns=_LABELS)
    participant = pd.factorize(raw["subno"])[0] + 1  # in place of the study's own codes
    missed = labels["action"] == -1
    trials = labels.assign(
        participant=participant,
        group=raw["condition (HC=0,SZ=1)"].map({0: "control", 1: "patient"}),
        trial=labels.groupby([participant, "block"]).cumcount() + 1,
        action=labels["action"].mask(missed).astype("Int64"),
        missed=missed,
        reward=raw["rew"].mask(missed),
        rt=1000 * raw["rt"].mask(missed),
    )
    block = ["participant", "group", "block", "set_size"]
    return trials[[*block, "trial", "state", "correct_action", "action", "missed", "reward", "rt"]]
