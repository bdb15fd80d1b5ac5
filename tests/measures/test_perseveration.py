import numpy as np
import pandas as pd
import pytest
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from pcutils import frequency_bias, policy_complexity, policy_cost
from tests.calibration.bias import LOGITS, NOISY, SHARED, WEIGHT, play

BY = ["participant", "block"]


def learners(seed=0, **settings):
    return play(np.random.default_rng(seed), **settings)


def test_mean_cost_is_the_plugin_complexity_and_misses_have_none():
    trials = learners(people=3)
    trials.loc[::7, "action"] = -1
    trials.index = trials.index[::-1]
    cost = policy_cost(trials, by="participant", missed=-1, unit="nats")
    assert cost.isna().equals(trials["action"] == -1)
    for _, own in trials.query("action != -1").groupby("participant"):
        expected = policy_complexity(own["state"], own["action"], "plugin", "nats")
        assert cost[own.index].mean() == pytest.approx(expected)


def by_hand(trials):
    """Give each error's choice between the two wrong keys, and their differences in each term."""
    rows, frequency = [], SHARED.mean(axis=0)
    for who, own in trials.groupby("participant"):
        counts, (last, fast, slow) = np.zeros((5, 3)), np.zeros((3, 3))
        for t, (s, a) in enumerate(zip(own["state"], own["action"], strict=True), 1):
            if not SHARED[s, a]:
                here, (one, other) = counts[s], np.flatnonzero(SHARED[s] == 0)
                uses = [0.75**here, np.log1p(counts.sum(axis=0))]  # An error's learnt value is 0.
                x = np.array([frequency, last, fast, slow, *uses, np.eye(3)[1]])
                rows.append([who, t, a == one, *(x[:, one] - x[:, other])])
            counts[s, a] += 1
            last, fast, slow = np.eye(3)[a], 0.5 * fast + last, 0.75 * slow + last
    return np.array(rows)


def logits(rows, flat=None):
    """Give the two weights, what the controls took from frequency, and how they were flattened."""
    who, t, y, x = rows[:, 0].astype(int), rows[:, 1], rows[:, 2], rows[:, 3:]
    first = GLM(y, x, Binomial()).fit().params
    controls = x[:, 1:5] @ first[1:5]
    if flat is None:
        p = GLM(y, x[:, [0, -1]], Binomial(), controls).fit().fittedvalues
        pairs = np.where(x[:, [-1]] == 1, [0, 1, -1], np.where(x[:, [-1]], [1, -1, 0], [1, 0, -1]))
        own = [pairs.T * (who == i) for i in set(who)]
        scatter = sum(np.sum((k @ (y - p)) ** 2) - np.sum(k**2 * p * (1 - p)) for k in own)
        variance = scatter / (1 + sum(np.sum((k * p * (1 - p) @ pairs) ** 2) for k in own))
        flat = (1 + (16 * 3**0.5 / (15 * np.pi)) ** 2 * 2 * variance) ** -0.5
    second, plain = (
        GLM(y, x[:, :1], Binomial(), share * controls, var_weights=t / (t + 30)).fit().params[0]
        for share in (flat, 0)
    )
    return np.array([second, first[1]]), plain - second, flat


def test_estimates_and_errors_match_logits_refitted_without_each_participant():
    trials = learners(people=40, own=1, sticky=0.5, decay=0.5, marginal=0.5)
    rows = by_hand(trials)
    expected, correction, flat = logits(rows)
    shifts = np.array([logits(rows[rows[:, 0] != who], flat)[0] for who in range(40)]) - expected
    se = np.sqrt(39 * np.mean(shifts**2, 0) + [(0.15 * correction) ** 2, 0])
    result = frequency_bias(trials, by=BY, q=SHARED)
    assert flat < 0.95 and result["estimate"].tolist() == pytest.approx(expected, abs=0.005)
    assert result["se"].tolist() == pytest.approx(se, rel=0.03)
    assert result.attrs["n_choices"] == len(rows) and result["df"].tolist() == [39, 39]


def test_values_learnt_from_random_rewards_leave_no_bias():
    q = 0.2 + 0.6 * np.eye(3)
    trials = learners(q=q, p_state=[0.6, 0.3, 0.1], people=2_000, sticky=1, decay=0.5)
    assert abs(frequency_bias(trials, by=BY, q=q).estimate["frequency"]) < 0.12


@pytest.mark.parametrize(
    "settings, truth",
    [
        ({"logits": LOGITS}, [WEIGHT, 0]),
        ({"own": 1}, [0, 0]),
        ({"sticky": 1, "decay": 0.5, "start": 0.5}, [0, 1]),
        ({"shared": 1, "rotate": True}, [0, 0]),
    ],
)
def test_a_large_sample_gives_the_true_weights(settings, truth):
    result = frequency_bias(learners(people=600, **settings), by=BY)
    assert np.all(np.abs(result["estimate"] - truth) < 3 * result["se"])
    assert np.all(result["se"] < [0.3, 0.05])


def test_a_shared_favourite_is_noted_only_where_it_cannot_be_told_apart():
    same = frequency_bias(learners(shared=1), by=BY)
    assert same.low["frequency"] > 0 and "everyone shares" in same.attrs["notes"][0]
    assert frequency_bias(learners(shared=1, rotate=True), by=BY).attrs["notes"] == []


def test_a_state_that_is_shown_more_often_makes_its_action_frequent():
    logits = 1.5 * np.eye(3) + np.log([0.6, 0.2, 0.2])
    trials = learners(q=np.eye(3), p_state=[0.6, 0.2, 0.2], logits=logits, n=1_000)
    result = frequency_bias(trials, by=BY).loc["frequency"]
    assert abs(result["estimate"] - np.log(3) / 0.4) < 3 * result["se"] < 1.2


def test_participants_are_the_units_wherever_they_stand_in_by():
    trials = learners(people=8, blocks=2)
    result = frequency_bias(trials, by=BY[::-1])
    assert result["df"].tolist() == [7, 7]
    interleaved = trials.iloc[np.argsort(np.arange(len(trials)) % 90, kind="stable")]
    pd.testing.assert_frame_equal(frequency_bias(interleaved, by=BY), result, atol=1e-4)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"q": np.eye(3)}, "best equally often"),
        ({"q": np.eye(3), "own": 2, "people": 60}, "best equally often"),  # some never solve it
        ({"people": 1, "n": 600, "logits": SHARED}, "takes two participants"),
        ({"people": 1, "blocks": 8}, "takes two participants"),
    ],
)
def test_frequency_is_left_empty_with_the_cause(settings, cause):
    result = frequency_bias(learners(**settings), by=BY, n_actions=3)
    assert result.loc["frequency"].isna().all() and cause in result.attrs["notes"][0]
    assert result.loc["repetition"].notna().all()


@pytest.mark.parametrize(
    "q, message",
    [
        (NOISY, "needs the reward table"),
        (np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1]]), "needs the reward table"),
        (np.eye(2), "alternative that pays the same"),
    ],
)
def test_designs_that_cannot_show_a_bias_are_refused(q, message):
    with pytest.raises(ValueError, match=message):
        frequency_bias(learners(q=q), by=BY)


def test_rewards_are_needed():
    with pytest.raises(ValueError, match="column of rewards"):
        frequency_bias(learners(), reward=None, by=BY)
