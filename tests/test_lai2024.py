"""The loaders and behavioural measures of Lai & Gershman (2024)."""

import numpy as np
import pandas as pd
import pytest

import pcutils
from pcutils.papers import lai2024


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


def test_matched_agents_have_the_complexity_asked_for_and_differ_in_bias(simulated_data):
    trials = pcutils.load_tasks().query("task == 1")
    bits = pd.Series([0.05, 0.4, 1.2])
    betas = lai2024.matched_betas(trials, "Q1", bits)
    for rule in lai2024.RULES:
        agents = lai2024.predict(trials, rule, [betas[rule]] * 2)
        assert np.allclose(agents.loc["Q1", "complexity"], bits)
        bias = agents.loc["Q2"].eval("S2_A1 - S2_A3")
        assert (bias > 0).all() if rule == "Compression" else np.allclose(bias, 0)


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
