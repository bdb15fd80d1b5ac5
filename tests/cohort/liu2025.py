"""A simulated cohort in the layout of Liu & Gershman's (2025) two files."""

from pathlib import Path

import numpy as np
from scipy.io import savemat

from pcutils.papers.liu2025_tasks import experiment_table


def _phase(rng, deadlines, first_block, length, skill, misses):
    blocks = []
    for deadline in deadlines:
        states = rng.permutation(np.arange(length) % 6 + 1)
        known = rng.permutation(6)[: rng.binomial(6, min(0.95, skill * deadline / 1000))] + 1
        fallback = rng.integers(0, rng.integers(4, 8), length) if skill < 0.2 else 0
        actions = np.where(np.isin(states, known), states, fallback)
        actions = np.where(rng.random(length) < 0.02, rng.integers(0, 7, length), actions)
        blocks.append([states, actions, 200 + 40 * len(known) + 10 * rng.integers(-5, 6, length)])
    states, actions, rt = np.concatenate(blocks, axis=1)
    missed = rng.permutation(len(states)) < misses
    deadline = np.repeat(deadlines, length).astype(np.uint16)
    return {
        "cond": deadline,
        "s": states.astype(np.uint8),
        "a": np.where(missed, np.nan, actions) if misses else actions.astype(np.uint8),
        "r": np.where(missed, -1, experiment_table()[states - 1, actions]),
        "rt": np.where(missed, deadline, rt).astype(np.uint16),
        "block": (first_block + np.arange(len(states)) // length).astype(np.uint8),
    }


def _structs(records):
    fields = [(name, object) for name in records[0]]
    return np.array([tuple(record.values()) for record in records], dtype=fields)


def write(folder):
    rng = np.random.default_rng(2025)
    # The paper's rule keeps 75 and excludes 26, with some on each side of its limit.
    misses = rng.permutation(np.r_[np.arange(75) % 20, 20 + np.arange(26)])
    train, test = [], []
    for count, skill in zip(misses, rng.uniform(0.05, 1, 101), strict=True):
        train.append(_phase(rng, [2000, 2000, 1000, 500], 1, 60, skill, misses=25))
        test.append(_phase(rng, rng.permutation([500, 1000, 2000]), 5, 96, skill, count))
        test[-1]["bonus"] = 1 + skill
    target = Path(folder) / "liu2025"
    target.mkdir(parents=True, exist_ok=True)
    for name, kept in [("data_exp1_noexclusion", slice(None)), ("data_exp1", misses < 20)]:
        content = {"train": _structs(train)[kept], "test": _structs(test)[kept]}
        savemat(target / f"{name}.mat", {"datas": content}, do_compression=True)
