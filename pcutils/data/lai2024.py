"""Tidy trials from the two data sets of Lai & Gershman (2024)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat

from pcutils.data.records import join_fields, number_and_mark_misses
from pcutils.data.sources import expect, read

#: The records in the file of Tasks 1 to 3, including those that repeat another.
N_RECORDS = 200
N_TASKS = 3


def load_tasks() -> pd.DataFrame:
    """Load Tasks 1 to 3 of Lai & Gershman (2024): 120,000 trials from 200 records.

    Returns
    -------
    pandas.DataFrame
        One row per trial, with each task's blocks in the order played:

        - ``participant`` (1 to 200, the record's place in the file), ``task`` (1 to 3),
          ``condition`` (``"Q1"`` or ``"Q2"``) and ``trial`` (from 1 in each block);
        - ``state`` and ``action`` (1 to 3; no action on a miss), and ``missed``;
        - ``reward`` (0 or 1) and ``rt`` (ms); a miss has reward 0 and an RT near the deadline;
        - ``q1``, ``q2`` and ``q3``, each action's probability of reward in that trial's state;
        - ``duplicate``, true where the record is an exact copy of an earlier one;
        - ``key_mapping`` (1 to 3), which says how the block's actions were assigned to keys. It is
          the file's ``reward_matrix_idx``; an action means the same under every mapping;
        - ``block_order``, 1 for the block of a task that was played first and 2 for the other.
    """
    return read("lai2024/data_final.mat", _parse_tasks)


def load_set_size() -> pd.DataFrame:
    """Load the set-size experiment of Collins & Frank (2018): 30,403 trials from 40 people.

    Returns
    -------
    pandas.DataFrame
        One row per trial: ``participant`` (1 to 40), ``block``, ``set_size`` (1 to 6), ``trial``
        (from 1 in each block), ``state``, ``correct_action``, ``action`` (1 to 3), ``missed``,
        ``reward`` (0 or 1) and ``rt`` (ms). A miss has no action, reward or RT.
    """
    return read("lai2024/collinsfrank18.mat", _parse_set_size)


def join_tasks(tasks: list[dict[str, Any]]) -> pd.DataFrame:
    """Check and join the records of tasks, which list one participant's three and then the next's.

    The authors' data and their simulations are both laid out so.
    """
    expect("tasks", len(tasks), N_RECORDS * N_TASKS)
    trials = join_fields(tasks, condition="cond", state="s", action="a", reward="r", rt="rt")
    expect("trials", len(trials), 120_000)
    lengths = [len(task["s"]) for task in tasks]
    place = np.repeat(np.arange(len(tasks)), lengths)  # of each trial's task in the list
    trials["participant"] = place // N_TASKS + 1
    trials["task"] = place % N_TASKS + 1
    trials["condition"] = trials["condition"].map({1: "Q1", 2: "Q2"})
    return trials


def _records(path: Path, count: int) -> list[dict[str, Any]]:
    """Read a file's records, one for each participant, and check that there are `count`."""
    records = loadmat(path, variable_names=["data"], simplify_cells=True)["data"]
    expect("participants", len(records), count)
    return records


def _parse_tasks(path: Path) -> pd.DataFrame:
    tasks = [task for record in _records(path, N_RECORDS) for task in record["exp"]]
    trials = join_tasks(tasks)
    trials["key_mapping"] = join_fields(tasks, index="reward_matrix_idx")["index"].astype(int)
    if not trials["key_mapping"].isin([1, 2, 3]).all():
        raise ValueError("it has key mappings other than 1, 2 and 3")
    trials["block_order"] = np.concatenate([_block_order(task) for task in tasks])
    trials[["q1", "q2", "q3"]] = np.concatenate([_reward_probabilities(task) for task in tasks])
    trials["duplicate"] = _is_duplicate(trials)
    block = ["participant", "task", "condition"]
    rest = ["trial", "state", "action", "missed", "reward", "rt", "q1", "q2", "q3", "duplicate"]
    return number_and_mark_misses(trials, block)[[*block, *rest, "key_mapping", "block_order"]]


def _block_order(task: dict[str, Any]) -> np.ndarray:
    """Give 1 for each trial of the condition that was played first, and 2 for the others."""
    condition = task["cond"]
    return np.where(condition == condition[0], 1, 2)


def _reward_probabilities(task: dict[str, Any]) -> np.ndarray:
    """Give trials x actions: each action's probability of reward in the state that was shown."""
    tables = task["Q"]  # states x actions x trials
    state = task["s"].astype(int) - 1
    trial = np.arange(len(state))
    return tables[state, :, trial]


def _is_duplicate(trials: pd.DataFrame) -> pd.Series:
    """Mark the trials of each participant whose record is an exact copy of an earlier one."""
    records = trials.groupby("participant")[["state", "action", "reward", "rt"]]
    as_bytes = records.apply(lambda record: record.to_numpy().tobytes())
    return trials["participant"].map(as_bytes.duplicated())


def _parse_set_size(path: Path) -> pd.DataFrame:
    records = _records(path, 40)
    labels = join_fields(records, block="learningblock", set_size="ns", correct_action="corchoice")
    responses = join_fields(records, state="state", action="action", reward="reward", rt="rt")
    trials = labels.astype(int).join(responses)
    expect("trials", len(trials), 30_403)
    lengths = [len(record["state"]) for record in records]
    trials["participant"] = np.repeat(np.arange(len(records)) + 1, lengths)
    block = ["participant", "block"]
    rest = ["set_size", "trial", "state", "correct_action", "action", "missed", "reward", "rt"]
    return number_and_mark_misses(trials, block)[block + rest]
