import numpy as np
import pandas as pd
import pytest
from statsmodels.discrete.discrete_model import Logit

from pcutils import frequency_bias, policy_complexity, policy_cost

SHARED = np.eye(3)[[0, 0, 0, 1, 2]]  # one action is right in most states
NOISY = 0.2 + 0.6 * SHARED


def learners(q, rng, sticky=0.0, marginal=0.0, n_people=30, n_trials=90):
    """Simulate softmax learners who differ in beta, with either kind of perseveration."""
    people, (n_states, n_actions) = np.arange(n_people), q.shape
    value, last = np.zeros((n_people, *q.shape)), np.zeros((n_people, n_actions))
    usual, beta = last + 1 / n_actions, rng.lognormal(1.4, 0.4, (n_people, 1))
    rows = []
    for _ in range(n_trials):
        state = rng.integers(n_states, size=n_people)
        drive = beta * value[people, state] + sticky * last + marginal * np.log(usual)
        action = (drive + rng.gumbel(size=drive.shape)).argmax(axis=1)
        reward = rng.random(n_people) < q[state, action]
        value[people, state, action] += 0.2 * (reward - value[people, state, action])
        last = np.eye(n_actions)[action]
        usual += 0.05 * (last - usual)
        rows.append(np.column_stack([people, state, action, reward]))
    return pd.DataFrame(np.concatenate(rows), columns=["who", "state", "action", "reward"])


def test_mean_cost_is_the_plugin_complexity_and_misses_have_none():
    trials = learners(SHARED, np.random.default_rng(0), n_people=3)
    trials.loc[::7, "action"] = -1
    trials.index = trials.index[::-1]
    cost = policy_cost(trials, by="who", missed=-1, unit="nats")
    assert cost.isna().equals(trials["action"] == -1)
    for _, own in trials.query("action != -1").groupby("who"):
        expected = policy_complexity(own["state"], own["action"], "plugin", "nats")
        assert cost[own.index].mean() == pytest.approx(expected)


@pytest.mark.parametrize("q, given", [(SHARED, None), (NOISY, NOISY)])
def test_a_sticky_key_is_not_taken_for_a_frequency_bias(q, given):
    rng = np.random.default_rng(1)
    runs = [frequency_bias(learners(q, rng, sticky=1), by="who", q=given) for _ in range(100)]
    assert np.mean([run.p["frequency"] < 0.05 for run in runs]) <= 0.1  # 5%, plus 2.3 SE
    means = pd.concat(runs).groupby("term")["estimate"].mean()
    assert means[["frequency", "repetition"]].tolist() == pytest.approx([0, 1], abs=0.06)


def test_a_frequency_bias_is_found_and_is_not_taken_for_a_sticky_key():
    trials = learners(SHARED, np.random.default_rng(2), marginal=0.5, n_people=100)
    result = frequency_bias(trials, by="who")
    assert result.low["frequency"] > 0.15 and result.estimate["repetition"] < 0.25
    assert result.df["frequency"] == 99


def test_errors_are_clustered_on_the_participant_wherever_it_stands_in_by():
    trials = learners(SHARED, np.random.default_rng(2)).rename(columns={"who": "subject"})
    assert frequency_bias(trials.assign(day=1), by=["day", "subject"]).df["frequency"] == 29


def test_the_regression_matches_a_logit_built_trial_by_trial():
    trials = learners(SHARED, np.random.default_rng(3), 0.5, 0.3, n_people=40)
    rows = []
    for who, own in trials.groupby("who"):
        counts, last = np.zeros((5, 3)), np.zeros(3)
        for s, a in zip(own["state"], own["action"], strict=True):
            if not SHARED[s, a] and own["action"].nunique() == 3:
                here, (one, other) = counts[s], np.flatnonzero(SHARED[s] == 0)
                x = np.array(
                    [np.log(counts.sum(0) - here + 1), last, 0.5 / (here + 1), np.log1p(here)]
                )
                rows.append([who, a == one, *(x[:, one] - x[:, other])])
            counts[s, a] += 1
            last = np.eye(3)[a]
    rows = np.array(rows)
    expected = Logit(rows[:, 1], rows[:, 2:]).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": rows[:, 0]}
    )
    result = frequency_bias(trials, by="who", q=SHARED)
    assert result["estimate"][:2].tolist() == pytest.approx(expected.params[:2], rel=0.01)
    assert result["se"][:2].tolist() == pytest.approx(expected.bse[:2], rel=0.01)


@pytest.mark.parametrize(
    "q, message", [(NOISY, "needs the reward table"), (np.eye(2), "alternative that pays the same")]
)
def test_designs_that_cannot_show_a_bias_are_refused(q, message):
    with pytest.raises(ValueError, match=message):
        frequency_bias(learners(q, np.random.default_rng(0)), by="who")
