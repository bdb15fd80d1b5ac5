"""Tidy trials from the seven set-size experiments that Anne Collins has made public."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy.io import loadmat

from pcutils.data.lai2024 import load_set_size
from pcutils.data.records import MISS, number_and_mark_misses
from pcutils.data.sources import expect, read


class Study(NamedTuple):
    """A study's file and its size.

    Some files have a column of codes, for a person's `group` or for a block's `condition`. The
    field of that name then gives each code's label.
    """

    file: str
    n_participants: int
    n_trials: int
    group: dict[int, str] | None = None
    condition: dict[int, str] | None = None


#: The place of the column of codes, counting from 0.
_CODES_COLUMN = 14
_AGES = {1: "child", 2: "teenager", 3: "participant pool", 4: "over 25"}

#: The studies, by the stem of their file in Collins' repository.
STUDIES = {
    "Expe1": Study("collins_wmh/Expe1.mat", 79, 53_573),
    "Expe2": Study("collins2014/Expe2.mat", 85, 46_676, group={0: "control", 1: "patient"}),
    "Expe3": Study("lai2024/collinsfrank18.mat", 40, 30_403),
    "Expe5": Study("collins_wmh/Expe5.mat", 26, 19_656),
    "Expe12": Study("collins_wmh/Expe12.mat", 300, 140_124, group=_AGES),
    "Expe14": Study("collins_wmh/Expe14.mat", 35, 30_540, condition={0: "noisy", 1: "reliable"}),
    "Expe16": Study("collins_wmh/Expe16.mat", 30, 27_090, condition={0: "loss", 1: "gain"}),
}
#: The labels in a study that has no groups, or no conditions.
_DEFAULT_LABELS = {"group": "all", "condition": "standard"}
_COLUMNS = ["study", "participant", "group", "block", "condition", "set_size", "trial", "state"]
_COLUMNS += ["correct_action", "action", "missed", "reward", "rt"]


def load_seven_experiments(studies: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Load seven set-size experiments of one design: 348,062 trials from 595 people.

    In each block, people learn which of three keys is correct for each of 1 to 6 new pictures.

    Parameters
    ----------
    studies
        Some of ``Expe1``, ``Expe2``, ``Expe3``, ``Expe5``, ``Expe12``, ``Expe14`` and ``Expe16``;
        by default all. Only their files are read. ``Expe2`` has the trials of `load_collins2014`,
        and ``Expe3`` those of `load_set_size`.

    Returns
    -------
    pandas.DataFrame
        One row per trial, in the order played:

        - ``study``, and ``participant``, which runs from 1 to 595 through all seven;
        - ``group``: "control" or "patient" in ``Expe2``; "child", "teenager", "participant pool"
          or "over 25" in ``Expe12``; otherwise "all";
        - ``block``, and its ``condition``: "reliable" or "noisy" in ``Expe14``, whose rewards are
          probabilistic; "gain" or "loss" in ``Expe16``; otherwise "standard";
        - ``set_size``, ``trial`` (from 1 in each block), ``state``, ``correct_action``,
          ``action`` (1 to 3) and ``missed``;
        - ``reward`` (0 or 1, but -1 or 0 in a loss block) and ``rt`` (ms).

        A miss has no action, reward or RT. The file of ``Expe12`` leaves its misses out, and that
        of ``Expe3`` has no RT for 157 answered trials.
    """
    if studies is None:
        studies = STUDIES
    names = [studies] if isinstance(studies, str) else list(studies)
    if not names or set(names) - set(STUDIES):
        raise ValueError(f"studies must name some of {', '.join(STUDIES)}, not {names}.")

    tables = []
    n_earlier = 0  # Studies that are left out count too, so a person always has the same number.
    for name, study in STUDIES.items():
        if name in names:
            own = _load(name)
            tables.append(own.assign(study=name, participant=own["participant"] + n_earlier))
        n_earlier += study.n_participants
    trials = pd.concat(tables, ignore_index=True)
    for column, label in _DEFAULT_LABELS.items():
        trials[column] = trials[column].fillna(label) if column in trials else label
    return trials[_COLUMNS]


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
    return _load("Expe2")


def _load(name: str) -> pd.DataFrame:
    """Load one study, with its participants numbered from 1."""
    if name == "Expe3":  # Its file comes from Lai & Gershman, who laid it out in their own way.
        return load_set_size()
    study = STUDIES[name]
    return read(study.file, partial(_parse, study))


def _parse(study: Study, path: Path) -> pd.DataFrame:
    content = loadmat(path, variable_names=["columns", "expe_data"], simplify_cells=True)
    raw = pd.DataFrame(content["expe_data"], columns=list(content["columns"]), dtype=float)
    expect("trials", len(raw), study.n_trials)
    expect("participants", raw["subno"].nunique(), study.n_participants)

    our_names = {"block": "block", "ns": "set_size", "corAseq": "correct_action"}
    trials = raw[list(our_names)].astype(int).rename(columns=our_names)
    order_of_appearance, _ = pd.factorize(raw["subno"])
    trials["participant"] = order_of_appearance + 1  # in place of the study's own identifiers
    trials["state"] = raw["stimseq"]
    trials["action"] = raw["choice"].replace(4, MISS)  # Expe5 scores six presses coded 4 as misses.
    for name, labels in {"group": study.group, "condition": study.condition}.items():
        if labels:
            trials[name] = raw.iloc[:, _CODES_COLUMN].map(labels)
            expect(f"trials of no known {name}", trials[name].isna().sum(), 0)
    trials = number_and_mark_misses(trials, ["participant", "block"])
    trials["reward"] = raw["rew"].mask(trials["missed"])
    trials["rt"] = 1000 * raw["rt"].mask(trials["missed"])
    return trials[[column for column in _COLUMNS if column in trials]]
