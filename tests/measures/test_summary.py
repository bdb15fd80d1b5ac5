import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, fisher_exact
from sklearn.metrics import mutual_info_score

from pcutils import optimal_policy, policy_complexity, summarize
from pcutils.complexity import from_counts
from pcutils.measures.shuffle import shuffle_test
from pcutils.measures.uncertainty import complexity_interval


def play(policy, q, n, groups, seed=0):
    rng = np.random.default_rng(seed)
    state = rng.integers(len(q), size=n * groups)
    action = (rng.random((len(state), 1)) > np.cumsum(policy, axis=1)[state]).sum(axis=1)
    reward = 1.0 * (rng.random(len(state)) < q[state, action])
    who = np.arange(len(state)) // n
    return pd.DataFrame({"who": who, "state": state, "action": action, "reward": reward})


def from_cells(*cells):
    """Make trials from (state, action, reward, count)."""
    rows = [cell[:3] for cell in cells for _ in range(cell[3])]
    return pd.DataFrame(rows, columns=["state", "action", "reward"])


def skilled(n_states, n_actions, skill):
    return skill * np.eye(n_actions)[np.arange(n_states) % n_actions] + (1 - skill) / n_actions


def test_measures_agree_with_independent_ones_in_groups_of_every_shape():
    trials = play(skilled(5, 4, 0.7), np.full((5, 4), 0.5), 14, 60).sample(frac=1, random_state=0)
    trials = trials.assign(half=trials["who"] % 2, state=trials["state"] + 10 * trials["who"])
    trials["rt"] = np.arange(len(trials))
    options = {"by": ["half", "who"], "rt": "rt", "shuffles": 0}
    plain = summarize(trials, estimator="plugin", unit="nats", **options).set_index("who")
    corrected = summarize(trials, **options).set_index("who")
    assert len(plain.groupby(["n_states", "n_actions"])) > 2
    for who, group in trials.groupby("who"):
        row, states, actions = plain.loc[who], group["state"], group["action"]
        assert row.complexity == pytest.approx(mutual_info_score(states, actions), abs=1e-12)
        assert row.complexity + row.stochasticity == pytest.approx(entropy(actions.value_counts()))
        assert (row.reward, row.rt) == pytest.approx(group[["reward", "rt"]].mean().tolist())
        assert (row.half, row.n_actions) == (who % 2, actions.nunique())
        assert corrected.complexity[who] == pytest.approx(policy_complexity(states, actions))


def test_a_group_of_misses_keeps_its_row():
    trials = from_cells(("x", "f", 1, 3), ("y", None, 0, 2)).assign(who=list("bbbaa"))
    result = summarize(trials, by="who")
    assert result[["who", "n_trials", "n_missed"]].values.tolist() == [["a", 0, 2], ["b", 3, 0]]
    assert result["complexity"].isna().tolist() == [True, False]


def test_a_grouping_column_never_hides_a_measure():
    result = summarize(from_cells(("x", "f", 1, 3)).assign(n_states=6), by="n_states")
    assert result.loc[0, ["n_states_group", "n_states"]].tolist() == [6, 1]


def test_a_groups_result_depends_on_neither_row_order_nor_other_groups():
    trials = play(skilled(3, 3, 0.2), np.eye(3), 60, 4)
    together = summarize(trials, by="who")
    alone = summarize(trials.query("who == 2")[::-1], by="who")
    pd.testing.assert_series_equal(together.iloc[2], alone.iloc[0], check_names=False)


def test_the_gap_is_exact_for_a_known_table():
    # Both states err on a fifth of trials: that policy is optimal, and swapping keys is its worst.
    best = from_cells((0, 0, 1, 40), (0, 1, 0, 10), (1, 1, 1, 40), (1, 0, 0, 10))
    worst = best.assign(action=1 - best["action"], reward=1 - best["reward"])
    for trials, gap in (best, 0), (worst, 0.6):
        trials = trials.assign(answer=trials["state"])
        for given in {}, {"q": np.eye(2)}, {"correct": "answer"}:
            row = summarize(trials, estimator="plugin", **given).iloc[0]
            assert (row.frontier_reward, row.gap) == pytest.approx((0.8, gap), abs=1e-6)
            assert row.q_source == ("supplied" if given else "estimated")


def test_a_supplied_table_is_matched_by_label_and_by_group():
    trials = from_cells(("x", "f", 0, 3), ("y", "f", 0, 1))
    q = pd.DataFrame({"j": [4, 0], "f": [0, 0], "never": [0, 2]}, ["y", "x"])
    assert summarize(trials, q=q)["frontier_reward"][0] == pytest.approx(1.5)
    both = pd.concat([trials.assign(block=1), trials.assign(block=2)])
    tables = pd.concat({1: q, 2: 10 * q}, names=["block", "state"])
    for form in tables, tables.reset_index().astype(str):
        assert summarize(both, by="block", q=form)["gap"].tolist() == pytest.approx([1.5, 15])


@pytest.mark.parametrize("shift", [0, -5, 5])
def test_an_untried_action_is_unknown_not_worth_zero(shift):
    trials = from_cells(("x", "f", 1, 30), ("y", "f", 0, 30), ("y", "j", 0, 1))
    row = summarize(trials.assign(reward=trials["reward"] + shift)).iloc[0]
    assert (row.n_unknown, row.gap_min) == (1, pytest.approx(0, abs=1e-9))

    keys = pd.concat([trials.assign(who=1), from_cells(("x", "k", 1, 5)).assign(who=2)])
    row = summarize(keys.assign(reward=keys["reward"] + shift), by="who").iloc[0]
    assert row.n_unknown == 3 and np.isnan(row.gap)
    assert (row.gap_min, row.gap_max) == pytest.approx((0, 31 / 61), abs=1e-9)


@pytest.mark.parametrize("n", [12, 90, 1_000])
def test_optimal_agents_are_rarely_flagged_but_a_wrong_table_is(n):
    q = 0.2 + 0.6 * np.eye(3)
    trials = play(optimal_policy(q, 5).policy, q, n, 300)
    result = summarize(trials, by="who", q=q, shuffles=0)
    assert result["above_frontier"].mean() <= 0.025 and (result["gap"] < 0).mean() > 0.3
    if n > 12:
        assert summarize(trials, by="who", q=q / 2, shuffles=0)["above_frontier"].mean() > 0.95


def test_reward_per_trial_counts_misses_and_ignores_their_cells():
    trials = from_cells(("x", "f", 1, 54), ("x", "j", 0, 6), ("y", None, -1, 40), ("z", None, 7, 1))
    trials["who"] = trials["state"] == "z"
    result = summarize(trials, by="who")
    assert (result["reward"][0], *result["reward_per_trial"]) == pytest.approx((0.9, 0.54, 0))
    penalised = summarize(trials, by="who", miss_reward=-1)
    assert penalised["reward_per_trial"].tolist() == pytest.approx([0.14, -1])


def test_stochasticity_follows_the_estimator():
    counts = np.array([[9, 2, 0], [1, 6, 3]])
    trials = from_cells(*((s, a, 1, n) for (s, a), n in np.ndenumerate(counts)))

    def plain(table):
        return entropy(table, axis=(-2, -1), base=2) - entropy(table.sum(-1), axis=-1, base=2)

    left_out = [plain(counts - (np.arange(6) == i).reshape(2, 3)) for i in np.flatnonzero(counts)]
    posterior = np.random.default_rng(0).dirichlet(counts.ravel() + 0.1, 100_000).reshape(-1, 2, 3)
    for estimator, expected, error in (
        ("plugin", plain(counts), 1e-12),
        ("jackknife", 21 * plain(counts) - 20 * np.average(left_out, 0, counts[counts > 0]), 1e-12),
        ("hutter", plain(posterior).mean(), 0.003),
    ):
        found = summarize(trials, estimator=estimator)["stochasticity"][0]
        assert found == pytest.approx(expected, abs=error)


def test_random_rewards_are_pooled_only_over_groups_that_share_a_task():
    q = 0.2 + 0.6 * np.eye(3)
    trials = play(optimal_policy(q, 3).policy, q, 90, 60).assign(version=lambda t: t["who"] % 2)
    trials["action"] = (trials["action"] + trials["version"]) % 3
    known = summarize(trials, by=["who", "version"], shuffles=0)
    assert set(known["q_source"]) == {"pooled"} and set(known["gap_note"]) == {""}
    assert known["gap"].mean(skipna=False) == pytest.approx(0, abs=0.01)
    hidden = summarize(trials, by="who", shuffles=0)
    assert set(hidden["q_source"]) == {"estimated"}
    assert hidden[["frontier_reward", "gap", "gap_min", "gap_max"]].isna().all(axis=None)
    assert hidden["gap_note"].str.contains("too random").all()


@pytest.mark.parametrize("n", [90, 900])
def test_an_estimated_gap_follows_the_scale_of_reward_and_not_the_unit_of_complexity(n):
    trials = play(skilled(3, 3, 0.5), 0.2 + 0.6 * np.eye(3), n, 1_800 // n)
    plain = summarize(trials, by="who", shuffles=0)["gap"]
    scaled = trials.assign(reward=50 * trials["reward"] - 200)
    assert plain.notna().all()
    np.testing.assert_allclose(summarize(scaled, by="who", unit="nats")["gap"], 50 * plain, 0, 1e-5)


def test_runs_of_a_state_widen_the_interval_however_groups_are_interleaved():
    trials = play(skilled(3, 3, 0.5), np.eye(3), 60, 2)
    thrice = trials.loc[trials.index.repeat(3)].reset_index(drop=True)
    turns = thrice.iloc[np.argsort(thrice.index % 180, kind="stable")]
    once, runs, mixed, scattered = (
        summarize(t, by="who", shuffles=0).eval("complexity_high - complexity_low")
        for t in (trials, thrice, turns, thrice.sample(frac=1, random_state=0))
    )
    assert runs.equals(mixed) and (runs > 0.9 * once).all() and (scattered < 0.7 * once).all()


DESIGNS = [(2, 2, 40), (3, 3, 30), (3, 3, 90), (6, 3, 60), (6, 6, 60), (32, 4, 512), (3, 3, 1_002)]


@pytest.mark.parametrize("n_states, n_actions, n", DESIGNS)
def test_coverage_of_the_interval(n_states, n_actions, n):
    rng = np.random.default_rng(0)
    for skill, balanced in itertools.product([0, 0.15, 0.4, 0.6, 0.8, 0.9, 0.97, 1], [0, 1]):
        policy = skilled(n_states, n_actions, skill)
        visits = rng.multinomial(n, np.full(n_states, 1 / n_states), 2_000)
        counts = rng.multinomial(visits * 0 + n // n_states if balanced else visits, policy)
        low, high = complexity_interval(counts)
        truth = from_counts(policy, "plugin")
        assert np.mean((low <= truth + 1e-9) & (truth <= high + 1e-9)) >= 0.93
        if 0.4 <= skill <= 0.8:  # Width alone must not buy the coverage.
            assert np.mean(high - low) < 1.35 * 2 * 1.96 * from_counts(counts).std()


def test_false_positives_of_the_shuffle_test_with_a_favourite_key():
    trials = play(np.tile([0.6, 0.3, 0.1], (4, 1)), np.ones((4, 3)), 80, 8_000)
    p = summarize(trials, reward=None, by="who", shuffles=199)["p_shuffle"]
    assert (p <= 0.05).mean() == pytest.approx(0.05, abs=0.01)  # four standard errors


def test_the_shuffle_test_matches_an_exact_one():
    counts = np.array([[8, 2], [3, 7]])
    assert shuffle_test(counts, 40_000, 0) == pytest.approx(fisher_exact(counts).pvalue, abs=0.005)
    assert shuffle_test(30 * np.eye(3, dtype=int), 999, 0) == 0.001


@pytest.mark.parametrize(
    "change, options, message",
    [
        ({"state": np.linspace(0, 1, 2_000)}, {}, "own state"),
        ({"action": np.linspace(0, 1, 2_000)}, {}, "own action"),
        ({"state": np.arange(2_000) % 200, "action": np.arange(2_000) % 51}, {}, "200 states x 51"),
        ({}, {"q": np.eye(2)}, "shape"),
        ({}, {"q": pd.DataFrame(np.eye(3), index=[1, 2, 3])}, "no row for '0'"),
        ({}, {"q": pd.DataFrame(np.eye(3), columns=[1, 2, 3])}, "no column for the action '0'"),
        ({"action": ["up", "down"] * 1_000}, {"q": np.ones((3, 2))}, "as a DataFrame"),
        ({}, {"q": {0: [1, 0, 0]}}, "as a DataFrame"),
        ({}, {"correct": "who"}, "does not determine the reward"),
        ({}, {"unit": "bytes"}, "unit"),
        ({}, {"miss_reward": np.nan}, "miss_reward"),
        ({}, {"shuffles": -1}, "shuffles"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(ValueError, match=message):
        summarize(play(skilled(3, 3, 0.5), np.eye(3), 2_000, 1).assign(**change), **options)
