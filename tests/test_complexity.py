"""The estimators, against closed forms, independent code and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import entr
from sklearn.metrics import mutual_info_score

from pcutils import policy_complexity
from pcutils.complexity import ESTIMATORS, from_counts


def test_units():
    trials = [0, 0, 1], [0, 1, 1]
    assert policy_complexity(*trials, "plugin") == pytest.approx(0.251629, abs=1e-6)
    assert policy_complexity(*trials, "plugin", "nats") == pytest.approx(0.174416, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_plugin_and_jackknife_agree_with_scikit_learn(seed):
    states, actions = np.random.default_rng(seed).integers([[4], [5]], size=(2, 40))
    whole = mutual_info_score(states, actions)
    left_out = [mutual_info_score(np.delete(states, i), np.delete(actions, i)) for i in range(40)]
    assert policy_complexity(states, actions, "plugin", "nats") == pytest.approx(whole)
    expected = 40 * whole - 39 * np.mean(left_out)
    assert policy_complexity(states, actions, unit="nats") == pytest.approx(expected)


def test_hutter_is_the_posterior_mean():
    counts = np.array([[5, 0, 1], [2, 3, 0]])
    joint = np.random.default_rng(0).dirichlet(counts.ravel() + 0.1, 200_000).reshape(-1, 2, 3)
    draws = entr(joint.sum(1)).sum(1) + entr(joint.sum(2)).sum(1) - entr(joint).sum((1, 2))
    assert from_counts(counts, "hutter", "nats") == pytest.approx(draws.mean(), abs=2e-3)


@pytest.mark.parametrize(
    ("joint", "n_trials", "truth"),
    [
        (np.ones((3, 3)), 90, 0),
        (np.ones((6, 6)), 60, 0),
        (np.eye(6), 60, np.log2(6)),
        (np.ones((6, 7)), 96, 0),
        (np.ones((32, 4)), 500, 0),
    ],
)
def test_the_default_is_nearly_unbiased(joint, n_trials, truth):
    tables = np.random.default_rng(0).multinomial(n_trials, joint.ravel() / joint.sum(), 3000)
    assert abs(from_counts(tables.reshape(-1, *joint.shape)).mean() - truth) < 0.05


def test_the_default_can_be_negative_but_not_above_what_the_table_can_hold():
    assert policy_complexity([0, 0, 1, 1] * 5, [0, 1, 0, 1] * 5) < 0
    assert from_counts(5 * np.eye(6)) == pytest.approx(np.log2(6))
    assert policy_complexity([0, 1, 2] * 5, ["left"] * 15) == 0


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_labels_and_empty_rows_change_nothing(estimator):
    states, actions = np.random.default_rng(0).integers(3, size=(2, 50))
    expected = policy_complexity(states, actions, estimator)
    named = pd.Categorical.from_codes(states, ["x", "y", "z", "never shown"])
    assert policy_complexity(named, actions * -1.5, estimator) == pytest.approx(expected)
    padded = np.pad(pd.crosstab(states, actions), 2)
    assert from_counts(padded, estimator) == pytest.approx(expected)
    assert np.isnan(from_counts(np.zeros((2, 2)), estimator))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1]), "2 states but 1 actions"),
        (([], []), "empty"),
        (([1, 2], [1, None]), "actions has 1 missing"),
        ((np.eye(2), [1, 2]), "one-dimensional"),
        (([1], [1], "bayes"), "estimator must be"),
        (([1], [1], "plugin", "bytes"), "unit must be"),
        ((range(60), [0, 1, 2] * 20), "occurs only once"),
        ((range(5000), range(5000)), "over the limit"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        policy_complexity(*arguments)
