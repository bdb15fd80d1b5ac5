"""Tidy trials from the deadline experiment of Liu & Gershman (2025)."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.io import loadmat

from pcutils.data.records import join_fields
from pcutils.data.sources import expect, read

#: The participants in the file, before any is excluded.
_N_RECRUITED = 101
#: The paper excludes a participant who misses this many test trials, or more.
_MISS_LIMIT = 20


def load_deadline(
    *, phase: Literal["test", "training", "both"] = "test", include_excluded: bool = False
) -> pd.DataFrame:
    """Load the deadline experiment of Liu & Gershman (2025).

    The default is what the paper analyses: the 21,600 test trials of 75 participants.

    Parameters
    ----------
    phase
        ``"test"`` (three blocks of 96 trials), ``"training"`` (four blocks of 60) or ``"both"``.
    include_excluded
        Whether to keep all 101 participants. By default the paper's rule leaves out the 26 who
        missed 20 or more test trials.

    Returns
    -------
    pandas.DataFrame
        One row per trial, in the order played:

        - ``participant`` (1 to 101, the record's place in the file), ``phase``, ``block`` (1 to 4
          in training, 5 to 7 in the test), ``deadline`` (ms) and ``trial`` (from 1 in each block);
        - ``state`` (1 to 6), ``action`` (0 is the safety action, 1 to 6 are each best in the state
          of that number; no action on a miss) and ``missed``;
        - ``reward`` (1, 0.2 or -0.18; -1 on a miss) and ``rt`` (ms; none on a miss);
        - the participant's ``bonus`` (dollars), and whether the paper's rule ``excluded`` them.
    """
    if phase not in ("test", "training", "both"):
        raise ValueError(f"phase must be 'test', 'training' or 'both', not {phase!r}.")
    trials = read("liu2025/data_exp1_noexclusion.mat", _parse)
    test_misses = trials["missed"] & (trials["phase"] == "test")
    n_missed = test_misses.groupby(trials["participant"]).transform("sum")
    trials["excluded"] = n_missed >= _MISS_LIMIT
    if phase != "both":
        trials = trials[trials["phase"] == phase]
    if not include_excluded:
        trials = trials[~trials["excluded"]]
    return trials.reset_index(drop=True)


def _parse(path: Path) -> pd.DataFrame:
    content = loadmat(path, variable_names=["datas"], simplify_cells=True)["datas"]
    training = _phase(content["train"], "training", n_trials=240)
    test = _phase(content["test"], "test", n_trials=288)
    trials = pd.concat([training, test], ignore_index=True)
    trials = trials.sort_values("participant", kind="stable")  # Each keeps the order of play.
    if not trials["action"].dropna().isin(range(7)).all():
        raise ValueError("it has actions other than 0 to 6")
    bonuses = np.array([float(record["bonus"]) for record in content["test"]])

    trials = trials.astype({"block": int, "deadline": int, "state": int, "action": "Int64"})
    trials["trial"] = trials.groupby(["participant", "block"]).cumcount() + 1
    trials["missed"] = trials["action"].isna()
    trials["rt"] = trials["rt"].mask(trials["missed"])
    trials["bonus"] = bonuses[trials["participant"] - 1]
    block = ["participant", "phase", "block", "deadline"]
    return trials[[*block, "trial", "state", "action", "missed", "reward", "rt", "bonus"]]


def _phase(records: list[dict[str, Any]], phase: str, n_trials: int) -> pd.DataFrame:
    """Check and join one phase's records, each of which has one participant's `n_trials`."""
    expect("participants", len(records), _N_RECRUITED)
    for record in records:
        expect(f"{phase} trials for one participant", len(record["s"]), n_trials)
    trials = join_fields(
        records, block="block", deadline="cond", state="s", action="a", reward="r", rt="rt"
    )
    participants = np.arange(_N_RECRUITED) + 1
    return trials.assign(participant=participants.repeat(n_trials), phase=phase)
