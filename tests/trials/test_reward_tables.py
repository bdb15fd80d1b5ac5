"""Tasks given by their correct actions, or by columns of expected rewards."""

import numpy as np
import pandas as pd
import pytest

from pcutils import check_fit, check_trials, summarize
from tests.learners import Q, learners

BY = ["participant", "block"]
KEYS = np.array(list("fjk"))


def with_answers(trials):
    return trials.assign(answer=KEYS[trials["state"]])


def reversals(n_states=1, period=30, n_people=12, n_trials=120, seed=0):
    """Delta-rule learners, for whom the better of two keys changes every `period` trials."""
    rng, rows = np.random.default_rng(seed), []
    for person in range(n_people):
        value = np.zeros((n_states, 2))
        for trial in range(n_trials):
            state = rng.integers(n_states)
            best = (state + trial // period) % 2
            action = np.argmax(5 * value[state] + rng.gumbel(size=2))
            reward = int(rng.random() < (0.8 if action == best else 0.2))
            value[state, action] += 0.4 * (reward - value[state, action])
            rows.append((person, trial, trial // period, state, KEYS[action], reward, KEYS[best]))
    columns = ["participant", "trial", "phase", "state", "action", "reward", "answer"]
    return pd.DataFrame(rows, columns=columns)


def test_right_and_wrong_pay_their_means_over_everyone():
    trials = with_answers(learners(n_people=12))
    wrong, right = trials.groupby(trials["action"] == trials["answer"])["reward"].mean()
    q = pd.DataFrame(wrong + (right - wrong) * np.eye(3), columns=KEYS)
    found, expected = summarize(trials, by=BY, correct="answer"), summarize(trials, by=BY, q=q)
    assert found["gap"].tolist() == pytest.approx(expected["gap"].tolist())


@pytest.mark.parametrize("differs", ["block", "state"])
def test_chances_that_differ_are_not_pooled(differs):
    hard = 0.4 + 0.2 * np.eye(3)
    tables = [Q, hard] if differs == "block" else [np.vstack([Q[:2], hard[2:]])] * 2
    trials = with_answers(learners(tables, n_people=30))
    table = check_trials(trials, by=BY, correct="answer").q
    true = np.array(tables)[trials["block"] - 1, trials["state"]]
    assert table.values[table.kind] == pytest.approx(true, abs=0.07)


def test_gain_and_loss_blocks_have_their_exact_amounts():
    trials = with_answers(learners([np.eye(3)] * 2, outcomes=[(0, 0.1), (-1, 0)]))
    table = check_trials(trials, by=BY, correct="answer").q
    assert set(table.values.ravel()) == {-1, 0, 0.1}


def test_a_column_that_does_not_describe_the_task_is_refused():
    graded = with_answers(learners([np.array([[0.9, 0.6, 0.1]])], n_people=20, beta=2))
    with pytest.raises(ValueError, match="also depend on which action"):
        summarize(graded, by=BY, correct="answer")
    trials = learners(n_people=12)
    with pytest.raises(ValueError, match="pay no more than others"):
        summarize(trials.assign(answer=KEYS[trials["state"] - 1]), by=BY, correct="answer")
    accuracy = trials.assign(action=trials["action"].map("?fjk".index), right=trials["reward"])
    with pytest.raises(ValueError, match="does not determine the reward"):
        summarize(accuracy, by=BY, correct="right")


def test_simulations_follow_reversals():
    trials = reversals().drop(columns="phase")
    check = check_fit(trials, "rl", block=None, correct="answer", n_simulations=50)
    reward = check.table.set_index("measure").loc["reward"]
    assert reward["simulated"] == pytest.approx(reward["data"], abs=0.03)
    assert reward["simulated"] > 0.6  # One table for the whole run would pay everyone 0.5.


def test_the_gap_of_a_reversal_is_what_the_wrong_choices_cost():
    trials = reversals().drop(columns="phase")
    found = summarize(trials, by="participant", correct="answer")
    right = trials.loc[trials["action"] == trials["answer"], "reward"].mean()
    assert found["gap"].tolist() == pytest.approx((right - found["reward"]).tolist())
    assert not found["above_frontier"].any()


def test_a_correct_action_that_cannot_be_followed_is_no_reversal():
    rng = np.random.default_rng(0)
    action, answer = rng.choice(["f", "j"], (2, 400), p=[0.7, 0.3])
    trials = pd.DataFrame({"action": action, "answer": answer, "reward": action == answer})
    found = summarize(trials, None, correct="answer")
    assert found["frontier_reward"].item() == pytest.approx(np.mean(answer == "f"))


def test_several_states_that_reverse_have_a_gap_in_each_phase():
    trials = reversals(n_states=2, period=60)
    whole = summarize(trials.drop(columns="phase"), by="participant", correct="answer")
    assert whole["gap"].isna().all() and whole["gap_note"].str.contains("phases").all()
    by_phase = summarize(trials, by="participant", correct="answer", conditions="phase")
    assert by_phase["gap"].mean() == pytest.approx(0, abs=0.03)


def test_columns_of_means_are_a_reward_table(command):
    rng = np.random.default_rng(0)
    means = rng.normal(0, 10, (40, 2)).repeat(10, axis=0)
    action = rng.integers(2, size=400)
    trials = pd.DataFrame(means, columns=["left", "right"]).assign(
        block=np.arange(400) // 10,
        action=action + 1,
        reward=rng.normal(means[np.arange(400), action]),
    )
    forgone = (means.max(axis=1) - trials["reward"]).groupby(trials["block"]).mean().tolist()
    found = summarize(trials, None, by="block", q=["left", "right"])
    assert found["gap"].tolist() == pytest.approx(forgone)
    checked = command(trials, "--state --by block --q-columns left right")
    assert summarize(checked)["gap"].tolist() == pytest.approx(forgone)
    with pytest.raises(ValueError, match="in the order of the actions '1', '2'"):
        summarize(trials, None, by="block", q=["right", "left"])


@pytest.mark.parametrize("keys", [["f", "j", "k"], [0, 1, 2]])
@pytest.mark.parametrize("untaken", [0, 1])
def test_the_column_of_an_action_that_nobody_took_keeps_its_place(command, keys, untaken):
    state = np.tile([each for each in range(3) if each != untaken], 50)
    pays = np.eye(3)[state]  # Each state has its own best action, which is always taken.
    trials = pd.DataFrame(pays, columns=["first", "second", "third"])
    trials = trials.assign(state=state, action=np.array(keys)[state], reward=1)
    columns = "--q-columns first second third"

    in_any_order = " ".join(map(str, reversed(keys)))
    checked = command(trials, f"{columns} --actions {in_any_order}")
    assert summarize(checked, estimator="plugin")["gap"].item() == pytest.approx(0, abs=1e-6)
    with pytest.raises(ValueError, match="list them all in --actions"):
        command(trials, columns)
