"""The loaders and behavioural measures of Lai & Gershman (2024)."""

import numpy as np
import pandas as pd
import pytest

import pcutils
from pcutils.data.sources import DataError
from pcutils.papers import lai2024
from tests.cohort import lai2024 as cohort


def test_tasks_are_tidy_and_carry_no_identifier(simulated_data):
    trials = pcutils.load_tasks()
    assert list(trials.select_dtypes(exclude=["number", "bool"])) == ["condition"]
    assert not trials.duplicated(["participant", "task", "condition", "trial"]).any()
    assert trials["action"].isna().equals(trials["missed"])
    assert (trials["rt"] - 150).min() < 0  # stored unsigned, where this would wrap round
    assert list(trials.query("duplicate")["participant"].unique()) == list(range(191, 201))


def test_the_real_counts(real_data):
    trials, set_size = pcutils.load_tasks(), pcutils.load_set_size()
    assert (len(trials), trials["missed"].sum(), len(set_size)) == (120_000, 748, 30_403)
    copies = trials.query("duplicate")["participant"].unique()
    assert list(copies) == [52, 60, 76, 79, 100, 103, 122, 131, 133, 135]


def test_the_real_key_mappings_and_orders(real_data):
    blocks = pcutils.load_tasks().query("trial == 1 and condition == 'Q1'").groupby("task")
    assert blocks["key_mapping"].agg(lambda each: (each == 1).sum()).tolist() == [199, 200, 71]
    assert blocks["block_order"].agg(lambda each: (each == 1).sum()).tolist() == [98, 101, 109]


def test_each_block_has_one_key_mapping_and_its_place_in_the_task(simulated_data):
    blocks = pcutils.load_tasks().groupby(["participant", "task", "condition"], sort=False)
    assert (blocks[["key_mapping", "block_order"]].nunique() == 1).all(axis=None)
    assert blocks["block_order"].first().tolist() == [1, 2] * 600
    assert blocks["key_mapping"].first().loc[2].sort_index().tolist() == [1, 2, 1, 1, 2, 2]


def test_an_unknown_key_mapping_is_refused(tmp_path, monkeypatch):
    records = cohort.task_records(np.random.default_rng(0))
    records[20]["exp"][0]["reward_matrix_idx"][0] = 4
    cohort.save(tmp_path / "lai2024" / "data_final.mat", records)
    monkeypatch.setenv("PCUTILS_DATA", str(tmp_path))
    with pytest.raises(DataError, match="key mappings other than"):
        pcutils.load_tasks()


def test_each_exclusion_drops_its_own_trials():
    trials = pd.DataFrame(
        {
            "participant": [1, 1, 2, 2, 3, 3],
            "duplicate": [False, False, True, True, False, False],
            "rt": [100, 2000, 500, 500, 100, 150],
            "missed": [False, True, False, False, False, False],
        }
    )
    kept = {"duplicates": "kept", "fast_responders": "kept", "misses": "as published"}
    assert lai2024.select(trials, **kept).equals(trials)
    for choice, gone in {"duplicates": [2, 3], "fast_responders": [4, 5], "misses": [1]}.items():
        assert lai2024.select(trials, **kept | {choice: "dropped"}).equals(trials.drop(gone))
        with pytest.raises(ValueError, match=f"{choice} must be"):
            lai2024.select(trials, **kept | {choice: "drop"})


def test_a_miss_counts_where_the_paper_counts_it():
    block = pd.DataFrame(
        {
            "state": [1, 1, 1, 2, 3],
            "action": pd.array([1, 2, None, 2, 3], dtype="Int64"),
            "reward": [1, 0, 0, 1, 1],
            "rt": [100, 200, 2000, 300, 400],
        }
    ).assign(task=1, participant=1, condition="Q1")
    row = lai2024.block_measures(block, "hutter").iloc[0]
    assert row[["reward", "rt", "stochasticity", "S1_A1"]].tolist() == pytest.approx(
        [0.6, 600, 0.6, 0.5]
    )
    with_miss = pcutils.policy_complexity(block["state"], [1, 2, 4, 2, 3], "hutter")
    assert row["complexity"] == pytest.approx(with_miss)


def test_policies_are_measured_in_their_own_condition():
    design = {"Q1": (np.eye(3), np.full(3, 1 / 3)), "Q2": (np.eye(3), np.array([0.6, 0.2, 0.2]))}
    always_a1 = np.array([[1.0, 0, 0]] * 3)
    agents = lai2024.policy_measures({"Q1": [always_a1, np.eye(3)], "Q2": [always_a1]}, design)
    assert agents["reward"].tolist() == pytest.approx([1 / 3, 1, 0.6])
    assert agents.loc["Q1", "complexity"].tolist() == pytest.approx([0, np.log2(3)])
    assert agents.loc["Q2", ["S2_A1", "S1_A2"]].to_numpy().tolist() == [[1, 0]]


def test_set_size_biases_on_blocks_worked_by_hand():
    blocks = {  # Each state's correct action, and the actions chosen in it.
        1: [(1, [1]), (1, [2]), (1, [1]), (3, [1, 1, 2, None])],  # A1 is common
        2: [(2, [3, 2]), (3, [1, 2, 2, 2])],  # each state's common action is the other's
        3: [(3, [2]), (2, [1]), (2, [1]), (3, [2, 1])],  # a tie, so A2 is common
        4: [(1, [2]), (2, [1]), (3, [1])],  # no action is common
        5: [(1, [2]), (1, [3])],  # the common action is never wrong
    }
    trials = pd.DataFrame(
        [
            (1, block, len(states), state, correct, action)
            for block, states in blocks.items()
            for state, (correct, actions) in enumerate(states)
            for action in actions
        ],
        columns=["participant", "block", "set_size", "state", "correct_action", "action"],
    )
    found = lai2024.set_size_biases(trials).set_index("block")[["common", "other", "bias"]]
    expected = {1: [0.5, 0.25, 0.25], 2: [0.625, 0.125, 0.5], 3: [0.75, 0.25, 0.5]}
    assert found.T.to_dict("list") == expected
