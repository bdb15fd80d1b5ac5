"""The solver against closed forms, an independently computed duality gap, and `dit`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import entr, logsumexp, rel_entr

from pcutils import frontier, optimal_policy
from pcutils.papers.liu2025_tasks import experiment_table, random_table
from pcutils.theory import solver
from pcutils.theory.optimal import beta_at, reward_at


def information(policy, p):
    joint = p[:, None] * policy
    return (p[p > 0] @ rel_entr(policy, joint.sum(axis=0) + 1e-300)[p > 0]).sum()


def duality_gap(q, beta, p, best):
    """Blahut's upper bound on any policy's objective, less what the returned policy achieves."""
    achieved = -information(best.policy, p)
    x, policy, p = beta * (q - q.max(axis=1, keepdims=True))[p > 0], best.policy[p > 0], p[p > 0]
    achieved += p @ (policy * x).sum(axis=1)
    with np.errstate(divide="ignore"):
        log_z = logsumexp(x + np.log(best.marginal), axis=1)
    return p @ log_z + logsumexp(x + (np.log(p) - log_z)[:, None], axis=0).max() - achieved


def awkward_task(seed):
    rng = np.random.default_rng(seed)
    states, actions = shape = rng.integers(1, rng.choice([5, 12, 40]), 2)
    q = [
        rng.random(shape),
        rng.integers(0, 2, shape).astype(float),
        rng.integers(0, 4, shape) / 10,
        -((np.linspace(0, 1, states)[:, None] - np.linspace(0, 1, actions)) ** 2),
        rng.standard_cauchy(shape),
        rng.random((states, 3))[:, rng.integers(0, 3, actions)]
        + 10.0 ** rng.integers(-15, -3) * rng.random(shape),
    ][seed % 6]
    p = [
        np.ones(states),
        rng.random(states),
        np.append(1, rng.random(states - 1) * (rng.random(states - 1) < 0.6)),
        np.exp(-200 * rng.random(states)),
    ][rng.integers(4)]
    return q * rng.choice([1, 1, 1e-6, 1e6]) + rng.choice([0, 0, 1e6]), p / p.sum(), rng


@pytest.mark.parametrize("first", range(0, 240, 40))
def test_every_answer_is_certified(first):
    for seed in range(first, first + 40):
        q, p, rng = awkward_task(seed)
        betas = [0, 1e4, *10 ** rng.uniform(-12, 4, 2), *10 ** rng.uniform(-1, 3, 3)]
        curve = frontier(q, p, betas, unit="nats")
        for beta, complexity in zip(betas, curve.complexity, strict=True):
            best = optimal_policy(q, beta, p, unit="nats")
            assert 0 <= best.gap <= 1e-9
            assert duality_gap(q, beta, p, best) <= 1e-9, (seed, beta)
            assert_allclose(best.policy.sum(axis=1), 1)
            assert_allclose(p @ best.policy, best.marginal, atol=1e-11)
            assert best.complexity == pytest.approx(information(best.policy, p), abs=1e-10)
            assert best.reward == pytest.approx(p @ (best.policy * q).sum(axis=1), rel=1e-9)
            assert complexity == pytest.approx(best.complexity, abs=1e-5), (seed, beta)


@pytest.mark.parametrize("n", [2, 3, 6, 50])
@pytest.mark.parametrize("beta", [0, 1e-12, 1e-6, 0.1, 0.49, 0.51, 3, 30])
def test_symmetric_task_is_softmax(n, beta):
    best = optimal_policy(np.eye(n), beta, unit="nats")
    hit = np.exp(beta) / (np.exp(beta) + n - 1)
    assert_allclose(best.marginal, 1 / n, atol=1e-10)
    assert best.reward == pytest.approx(hit, abs=1e-12)
    entropy = entr(hit) + (n - 1) * entr((1 - hit) / (n - 1))
    assert best.complexity == pytest.approx(np.log(n) - entropy, abs=1e-12)


@pytest.mark.parametrize("error", [0.24999, 0.2, 0.1, 1e-3])
def test_shannons_curve_for_a_biased_coin(error):
    def entropy(x):
        return (entr(x) + entr(1 - x)) / np.log(2)

    complexity, beta, p = entropy(0.25) - entropy(error), np.log(1 / error - 1), [0.75, 0.25]
    assert optimal_policy(np.eye(2), beta, p).complexity == pytest.approx(complexity, abs=1e-10)
    assert reward_at(np.eye(2), complexity, p) == pytest.approx(1 - error, abs=1e-11)
    assert beta_at(np.eye(2), complexity, p) == pytest.approx(beta, rel=1e-8)


def test_does_not_stop_early_near_a_boundary():
    best = optimal_policy(np.eye(2), 0.1, [0.75, 0.25])
    assert (best.complexity, best.reward) == (0, 0.75)


@pytest.mark.parametrize("beta", [1000, 1e4, np.inf])
def test_large_beta_and_an_impossible_state(beta):
    best = optimal_policy(np.eye(3), beta, [0.5, 0.5, 0])
    assert (best.complexity, best.reward) == pytest.approx((1, 1))
    assert_allclose(best.policy, [[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0]])


@pytest.mark.parametrize("beta", [0, 1e-300, 1e-9])
def test_tiny_beta_picks_the_best_action_however_narrowly(beta):
    assert optimal_policy([[1, 0], [0, 1 + 1e-7]], beta).marginal.tolist() == [0, 1]


@pytest.mark.parametrize("beta", [0, 1e-14, 1e-8])
@pytest.mark.parametrize("offset", [0, 0.1, 1e6 + 0.1])
def test_actions_tied_on_mean_reward_mix_as_in_the_limit(beta, offset):
    # Near zero the mixture maximises the variance of reward within states, so the sure action
    # goes unused, and with three states sum(m) = 1 gives m = (1/2, 1/2) for the other two.
    q = np.array([[0.3, 0.1, 0.2], [0.1, 0.2, 0.2], [0.2, 0.3, 0.2]]) + offset
    assert_allclose(optimal_policy(q, beta).marginal, [0.5, 0.5, 0], atol=1e-7)


def test_an_unequal_limit_matches_small_beta():
    q = [[3, 0, 0], [0, 2, 1], [0, 1, 0], [0, 0, 2]]
    # Maximising the variance by hand: squared distances 14, 14 and 6 give these weights.
    assert_allclose(optimal_policy(q, 0).marginal, np.array([11, 7, 7]) / 25, atol=1e-9)
    assert_allclose(optimal_policy(q, 1e-4).marginal, np.array([11, 7, 7]) / 25, atol=1e-4)


@pytest.mark.parametrize("beta", [0, 2, 1e4])
def test_identical_actions_share_equally(beta):
    best = optimal_policy([[1, 0, 1, 1], [0, 1, 0, 0]], beta)
    assert_allclose(best.marginal, [1 / 6, 1 / 2, 1 / 6, 1 / 6])
    assert best.complexity == pytest.approx(optimal_policy(np.eye(2), beta).complexity)


@pytest.mark.parametrize(
    "q", [[[2.0]], [[1, 2, 0]], [[1], [3]], [[2, 2], [2, 2]], [[2, 1], [2, 2]]]
)
def test_a_frontier_that_is_one_point(q):
    curve = frontier(q)
    assert (curve.complexity == 0).all() and (curve.reward == 2).all()
    assert reward_at(q, [0, 1]).tolist() == [2, 2]
    assert beta_at(q, [0, 1]).tolist() == [0, np.inf]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (1, -1e6)])
def test_default_betas_span_the_curve_evenly(scale, offset):
    q = random_table()
    curve = frontier(q * scale + offset)
    reward = (curve.reward - offset) / scale
    assert curve.beta[0] == 0 and (np.diff(curve.beta) > 0).all()
    assert (curve.complexity[0], reward[0]) == pytest.approx((0, q.mean(axis=0).max()))
    assert reward.iloc[-1] == pytest.approx(q.max(axis=1).mean())
    assert curve.complexity.iloc[-1] == pytest.approx(optimal_policy(q, np.inf).complexity)
    assert np.diff(curve.complexity).max() < 0.03 * curve.complexity.max()


def test_betas_keep_their_order():
    curve = frontier(np.eye(2), betas=[5, 0, 2, 5])
    assert curve.beta.tolist() == [5, 0, 2, 5]
    assert_allclose(curve.reward, 1 / (1 + np.exp(-curve.beta)))


def test_the_slope_is_one_over_beta_in_nats():
    curve = frontier(random_table(), betas=[4 - 1e-4, 4 + 1e-4], unit="nats").diff().iloc[1]
    assert curve.reward / curve.complexity == pytest.approx(1 / 4, rel=1e-6)


def test_a_straight_stretch_of_the_frontier():
    # At one beta the safe action is exactly as good as softmax over the other six.
    q = experiment_table()
    beta = brentq(lambda b: np.exp(b * q[0, 1:]).mean() - np.exp(0.2 * b), 0.1, 10, xtol=1e-14)
    limits = np.array([0.01, 0.1, 0.2])
    assert_allclose(reward_at(q, limits, unit="nats"), 0.2 + limits / beta, atol=1e-11)
    assert_allclose(beta_at(q, limits, unit="nats"), beta, rtol=1e-9)


def test_reward_at_keeps_the_shape_and_handles_the_ends():
    assert_allclose(reward_at(np.eye(2), [[-0.1, 0], [7, np.nan]]), [[0.5, 0.5], [1, np.nan]])
    assert isinstance(reward_at(np.eye(2), 0.5), float)
    assert reward_at(np.eye(2), []).shape == (0,)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_dit(seed):
    from dit.rate_distortion.blahut_arimoto import blahut_arimoto

    rng = np.random.default_rng(seed)
    q, p, beta = rng.random((4, 4)) + np.eye(4), rng.dirichlet([5] * 4), 4.0
    theirs, _ = blahut_arimoto(p, beta / np.log(2), lambda *_: 2 - q, 10_000, restarts=1)
    ours = optimal_policy(q, beta, p)
    # dit stops once the reward settles, so it is close, and never better.
    assert (ours.complexity, ours.reward) == pytest.approx(
        (theirs.rate, 2 - theirs.distortion), abs=5e-3
    )
    lead = beta * (ours.reward - 2 + theirs.distortion) - np.log(2) * (
        ours.complexity - theirs.rate
    )
    assert -1e-12 < lead < 1e-3


def test_labelled_state_probabilities_are_matched_by_label():
    q = pd.DataFrame(np.eye(2), index=["rare", "common"])
    assert optimal_policy(q, 0, pd.Series({"common": 0.9, "rare": 0.1})).marginal[1] == 1


def test_counted_states_are_not_taken_in_order_of_frequency():
    shares = pd.Series([2, 2, 2, 1, 1, 0]).value_counts(normalize=True)
    assert optimal_policy(np.eye(3), 0, shares).marginal.tolist() == [0, 0, 1]
    from_one = shares.rename(lambda state: state + 1)
    assert optimal_policy(np.eye(3), 0, from_one.sort_index()).marginal.tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match=r"labelled \[3, 2, 1\]"):
        optimal_policy(np.eye(3), 0, from_one)


def test_a_misspelt_state_is_refused_and_unlabelled_states_go_by_position():
    q = pd.DataFrame(np.eye(2), index=["rare", "common"])
    assert optimal_policy(q, 0, pd.Series([0.1, 0.9])).marginal[1] == 1
    with pytest.raises(ValueError, match="same labels"):
        optimal_policy(q, 0, pd.Series({"common": 0.9, "Rare": 0.1}))


@pytest.mark.parametrize("scale", [1, 1024])
def test_rounding_error_does_not_lengthen_the_frontier(scale):
    q = scale * np.array([[0.1 + 0.2, 0.3, 0], [0.3, 0.1 + 0.2, 0], [0, 0, 1]])
    top = frontier(q.round(9)).complexity.max()
    assert frontier(q).complexity.max() == pytest.approx(top)
    assert beta_at(q, top + 0.01) == np.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, np.nan]], 1), r"q\[0, 1\] is nan"),
        (([[1, np.inf]], 1), r"q\[0, 1\] is inf"),
        (([1, 2], 1), "row for each state"),
        (([[]], 1), "row for each state"),
        (([[1, 2], [3]], 1), "equal length"),
        (([["a"]], 1), "only numbers"),
        ((np.eye(2), -1), "zero or more"),
        ((np.eye(2), np.nan), "zero or more"),
        ((np.eye(2), [1, 2]), "one number"),
        ((np.eye(2), 1, [1.5, -0.5]), "negative probability"),
        ((np.eye(2), 1, [np.nan, 1]), "NaN"),
        ((np.eye(2), 1, [0.2, 0.3, 0.5]), "each of the 2 states"),
        ((np.eye(2), 1, [30, 10]), "sum to 1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        optimal_policy(*arguments)


def test_the_solver_raises_rather_than_return_an_uncertified_answer():
    with pytest.raises(RuntimeError, match="could not certify"):
        solver.solve(np.eye(2), 1.0, np.array([np.nan, 0.5]), np.zeros(2))
