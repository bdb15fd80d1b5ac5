"""The set-size experiment of Collins, Brown, Gold, Waltz & Frank (2014)."""

from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from pcutils.data.records import number_and_mark_misses
from pcutils.data.sources import expect, read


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
    labels = raw[["block", "ns", "corAseq"]].astype(int)
    trials = labels.set_axis(["block", "set_size", "correct_action"], axis=1).assign(
        participant=pd.factorize(raw["subno"])[0] + 1,  # in place of the study's own codes
        group=raw["condition (HC=0,SZ=1)"].map({0: "control", 1: "patient"}),
        state=raw["stimseq"],
        action=raw["choice"],
    )
    trials = number_and_mark_misses(trials, ["participant", "block"])
    trials["reward"] = raw["rew"].mask(trials["missed"])
    trials["rt"] = 1000 * raw["rt"].mask(trials["missed"])
    block = ["participant", "group", "block", "set_size"]
    return trials[[*block, "trial", "state", "correct_action", "action", "missed", "reward", "rt"]]
