"""Learners that users write: what works, and what is refused."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from pcutils import fit, simulate
from pcutils.models import (
    BETA,
    MODELS,
    RATE,
    Parameter,
    evaluate,
    learner,
    observe,
    softmax,
    states,
    table,
    trace,
)
from tests.learners import learners

TRIALS = learners(n_people=2)


@learner(beta=BETA, alpha=RATE)
def ordinary(block, beta, alpha):
    q = np.zeros((block.n_states, block.n_actions))
    for t in range(block.n_trials):
        s = block.state[t]
        weights = np.exp(beta * (q[s] - q[s].max()))
        block.policy[s] = weights / weights.sum()
        s, a, r = observe(block, t)
        q[s] *= 1 - alpha / 10
        if r > q[s, a] or alpha == 1:
            q[s, a] += math.tanh(alpha) * (r - q[s, a])


def test_ordinary_numba_python_works():
    expected = []
    for _, block in TRIALS.groupby(["participant", "block"]):
        q = np.zeros((3, 3))
        for s, key, r in block[["state", "action", "reward"]].to_numpy():
            a = "fjk".index(key)
            expected.append(special.softmax(3 * q[s])[a])
            q[s] *= 0.96
            q[s, a] += np.tanh(0.4) * max(r - q[s, a], 0)
    steps = trace(TRIALS, ordinary, {"beta": 3, "alpha": 0.4})
    np.testing.assert_allclose(steps["p_chosen"], expected)
    assert steps["cost"].isna().all()  # It needs the states that this learner doesn't write.
    drawn = simulate(ordinary, [np.eye(3)] * 30, {"beta": 3, "alpha": 0.4})
    assert fit(drawn, ordinary)["beta"].item() == pytest.approx(3, rel=0.2)
    with pytest.raises(ValueError, match="for every s in states"):
        simulate(ordinary, np.eye(3), rt=True)


@learner(beta=BETA)
def knows_the_task(block, beta):
    q = table(block, 0.0)
    for s in range(block.n_states):
        q[s, s] = 1.0
    for t in range(block.n_trials):
        for s in states(block, t):
            softmax(q[s].copy(), beta, block.policy[s])
        observe(block, t)


@pytest.mark.parametrize("n_trials", [90, 3], ids=["every state", "blocks that lack a state"])
def test_states_and_actions_keep_the_sorted_order_of_their_labels(n_trials):
    task = [np.eye(3)] * (360 // n_trials)
    trials = simulate(knows_the_task, task, {"beta": 3}, n_trials=n_trials, n_participants=4)
    earned = trials.groupby("participant")["reward"].mean()
    assert list(earned) == pytest.approx([np.exp(3) / (np.exp(3) + 2)] * 4, abs=0.05)
    odds = 2 * earned / (1 - earned)
    assert list(fit(trials, knows_the_task)["beta"]) == pytest.approx(np.log(odds), abs=0.01)


def test_a_prior_spans_the_range():
    model = MODELS["rl"].but(beta=Parameter(0.1, 30, prior=(2, 5)))
    fits = fit(TRIALS, model)
    assert fits["beta"].between(2, 10).all()
    prior = stats.beta.logpdf(fits["beta"], 2, 5, loc=0.1, scale=29.9)
    np.testing.assert_allclose(fits["log_posterior"] - fits["log_likelihood"], prior)
    with pytest.raises(ValueError, match="infinite on a bound"):
        Parameter(0, 1, prior=(0.5, 2))


def test_a_model_and_its_split_are_fitted_together():
    split = MODELS["rl"].split("alpha", "block")
    fits = fit(TRIALS, ["rl", split])
    assert list(fits["model"].unique()) == ["rl", "rl_alpha_by_block"]
    assert list(evaluate(TRIALS, split, fits)["bic"]) == list(fits["bic"][1::2])
    assert list(evaluate(TRIALS, "rl", fits)["bic"]) == list(fits["bic"][::2])


def peeks(block, beta):
    q = table(block, 0.0)
    for t in range(block.n_trials):
        if block.reward[t] > 0:
            q[block.state[t], block.action[t]] += 0.1
        softmax(q[block.state[t]], beta, block.policy[block.state[t]])
        observe(block, t)


def observes_first(block, beta):
    q = table(block, 0.0)
    for t in range(block.n_trials):
        s, a, r = observe(block, t)
        softmax(q[s], beta, block.policy[s])


def observes_twice(block, beta):
    for t in range(block.n_trials):
        observe(block, t)
        observe(block, t)


def misspells(block, beta):
    for t in range(block.n_trial):
        observe(block, t)


def overruns(block, beta):
    block.policy[0, block.n_actions] = beta


def unsupported(block, beta):
    for t in range(block.n_trials):
        block.policy[:] = special.softmax(np.zeros(block.n_actions))
        observe(block, t)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (peeks, "sees a trial before it chooses"),
        (observes_first, "does not sum to one.*before you call observe"),
        (observes_twice, r"line \d+ of .*\n +observe\(block, t\)\n.*once on each trial"),
        (misspells, r"line \d+ of .*\n +for t in range\(block.n_trial\):\nAttributeError"),
        (overruns, r"line \d+ of .*\n +block.policy\[0, block.n_actions\] = beta\nIndexError"),
        (unsupported, r"line \d+ of .*\n.*special.softmax.*\nnumba can't compile this.*softmax"),
    ],
)
def test_a_mistake_gets_a_short_message(function, message):
    with pytest.raises(ValueError, match=message) as caught:
        fit(TRIALS, learner(beta=BETA)(function))
    assert len(str(caught.value).splitlines()) <= 3


def test_the_ranges_must_match_the_function():
    with pytest.raises(ValueError, match="takes the parameters"):
        learner(alpha=RATE)(peeks)
    with pytest.raises(TypeError, match="Parameter"):
        learner(beta=(0, 1))


@learner(columns=["cue"], beta=BETA, lapse=RATE)
def follows_a_cue(block, beta, lapse):
    for t in range(block.n_trials):
        p = lapse / 2 + (1 - lapse) / (1 + math.exp(-beta * block.columns[0, t]))
        for s in states(block, t):
            block.policy[s, 0], block.policy[s, 1] = 1 - p, p
        observe(block, t)


def test_a_learner_reads_a_column_and_may_have_its_own_lapse():
    cue = np.random.default_rng(0).normal(size=3000)
    schedule = pd.DataFrame({"participant": 1, "block": 1, "state": 1, "q1": 0.5, "q2": 0.5}, cue)
    schedule = schedule.reset_index(names="cue")
    trials = simulate(follows_a_cue, schedule, {"beta": 2, "lapse": 0.2})
    trials.loc[5, "action"] = np.nan
    p = trace(trials, follows_a_cue, {"beta": 2, "lapse": 0.2})["p2"]
    np.testing.assert_allclose(p.drop(5), np.delete(0.1 + 0.8 * special.expit(2 * cue), 5))
    assert fit(trials, follows_a_cue)["beta"].item() == pytest.approx(2, abs=0.5)
    with pytest.raises(ValueError, match="'cue' must hold a number.*'left'"):
        fit(trials.assign(cue="left"), follows_a_cue)
