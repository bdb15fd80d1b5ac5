import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from pcutils import summarize
from pcutils.measures.shuffle import shuffle_test
from tests.calibration.shuffle import cycle, respond, runs


def p_value(state, action, **options):
    trials = pd.DataFrame({"trial": np.arange(len(state)), "state": state, "action": action})
    return summarize(trials, reward=None, **options)["p_shuffle"].item()


def test_states_in_random_order_get_the_plain_shuffle():
    rng, same = np.random.default_rng(0), []
    for _ in range(40):
        state = runs(1)(rng)
        action = respond(rng, state, sticky=1, skill=0.3)
        plain = shuffle_test(pd.crosstab(state, action).to_numpy(), 999, 0)
        assert (p := p_value(state, action)) >= plain
        same.append(p == plain)
    assert np.mean(same) > 0.7


@pytest.mark.parametrize("by", [["state", "action"], ["action", "state"]])
def test_a_table_written_out_from_counts_matches_fishers_test(by):
    counts = np.array([[16, 4], [9, 11]])
    state, action = np.unravel_index(np.repeat(np.arange(4), counts.ravel()), counts.shape)
    trials = pd.DataFrame({"state": state, "action": action}).sort_values(by)
    p = summarize(trials, reward=None, shuffles=40_000)["p_shuffle"].item()
    assert p == pytest.approx(fisher_exact(counts).pvalue, abs=0.004)


@pytest.mark.parametrize("length", [1, 2, 3, 10, 20, 40])
@pytest.mark.parametrize("skill", [3, 30])
def test_a_good_or_perfect_follower_of_a_cycle_is_found(length, skill):
    state = cycle(length)(None)
    assert p_value(state, respond(np.random.default_rng(length), state, skill=skill)) <= 0.02


def test_one_change_of_key_is_no_evidence_unless_it_comes_with_the_state():
    state, trial = np.repeat([0, 1, 0, 1], 25), np.arange(100)
    action = 1 * (trial >= 85)
    assert fisher_exact(pd.crosstab(state, action)).pvalue < 0.001
    assert p_value(state, action) > 0.05
    assert p_value(state, state) < 0.01


def test_stickiness_shows_in_long_runs_even_without_a_trial_column():
    rng, state = np.random.default_rng(1), cycle(40)(None)
    actions = np.concatenate([respond(rng, state, sticky=1.5) for _ in range(100)])
    trials = pd.DataFrame({"who": np.repeat(range(100), 120), "state": np.tile(state, 100)})
    p = summarize(trials.assign(action=actions), reward=None, by="who", shuffles=99)["p_shuffle"]
    assert (p <= 0.05).mean() <= 0.1  # 5%, plus 2.3 SE. Plain shuffles give about half.


def test_a_group_does_not_depend_on_the_others_or_on_being_interleaved():
    rng = np.random.default_rng(2)
    states = [order(rng) for order in (runs(3), runs(1), cycle(1))]
    actions = [respond(rng, state, sticky=1, skill=0.3) for state in states]
    columns = {"who": np.tile(range(3), 120), "trial": np.repeat(range(120), 3)}
    columns |= {"state": np.ravel(states, "F"), "action": np.ravel(actions, "F")}
    together = summarize(pd.DataFrame(columns), reward=None, by="who")["p_shuffle"]
    assert together.tolist() == list(map(p_value, states, actions))


@pytest.mark.parametrize("state, action", [("x", "f"), ("xy", "fj"), ("xxxyyy" * 9, "f" * 54)])
def test_tiny_groups_and_a_single_key_give_no_evidence(state, action):
    assert p_value(list(state), list(action)) == 1
