"""Sampled and best sets of actions, against enumeration and plain iteration."""

from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas import DataFrame
from scipy.special import rel_entr

from pcutils import frontier, optimal_policy, reward_at
from pcutils.papers.liu2025_tasks import experiment_table, random_table, sparse_table
from pcutils.theory.consideration import best_sets
from pcutils.theory.subsampling import METHODS, PROPOSALS, draw, reward_within, score, subsample
from tools.slow._subsampling import noisy_frontier

Q = np.random.default_rng(3).random((4, 6)) ** 3
P = np.array([0.4, 0.3, 0.2, 0.1])
BETAS = np.array([0.5, 4.0, 12.0])
OPTIMAL = np.array([optimal_policy(Q, beta, P).marginal for beta in BETAS])
CHANCE = np.array([[0.3, 0.25, 0.2, 0.1, 0.1, 0.05]])


def measure(weights, beta):
    policy = weights * np.exp(beta * Q)
    policy /= policy.sum(axis=1, keepdims=True)
    return policy, [P @ rel_entr(policy, P @ policy + 1e-300).sum(1), P @ (policy * Q).sum(1)]


@pytest.mark.parametrize("method", ["ba", "snis_iterated"])
def test_fixed_points_match_plain_iteration(method):
    counts = draw(CHANCE, 5, 4, True, np.random.default_rng(0))
    ours = score(Q, P, BETAS, counts, CHANCE, OPTIMAL, method)
    for run, i in np.ndindex(ours.shape[:2]):
        weights = counts[run, 0] > 0 if method == "ba" else counts[run, 0] / CHANCE[0]
        marginal = CHANCE[0]
        for _ in range(3000):
            policy, point = measure(weights * marginal, BETAS[i])
            marginal = P @ policy
        assert_allclose(ours[run, i], point, atol=1e-5)


def test_the_direct_sampler_is_equation_3_with_a_rule_for_zero_over_zero():
    counts = draw(CHANCE, 3, 30, True, np.random.default_rng(0))
    direct = score(Q, P, BETAS, counts, CHANCE, OPTIMAL, "snis_direct")
    missed = (counts * OPTIMAL).sum(axis=2) == 0
    assert 0 < missed.mean() < 1
    for run, i in np.ndindex(missed.shape):
        target = 1 if missed[run, i] else OPTIMAL[i]
        expected = measure(counts[run, 0] * target / CHANCE[0], BETAS[i])[1]
        assert_allclose(direct[run, i], expected, atol=1e-12)


@pytest.mark.parametrize("proposal", PROPOSALS)
@pytest.mark.parametrize("method", METHODS[1:])
def test_converges_to_the_optimal_policy(proposal, method):
    q, columns = random_table(), ["complexity", "reward"]
    best = frontier(q, betas=BETAS)[columns]
    errors = [
        (subsample(q, n, BETAS, proposal=proposal, method=method, runs=20)[columns] - best)
        .abs()
        .max(axis=None)
        for n in (10, 10**4, 10**9)
    ]
    assert errors[0] > 0.1 and errors[1] < errors[0] and errors[2] < 1e-3


def test_draws_without_replacement_follow_successive_sampling():
    chance, included = CHANCE[0], np.zeros(6)
    for first, second in permutations(range(6), 2):
        included[[first, second]] += chance[first] * chance[second] / (1 - chance[first])
    counts = draw(CHANCE, 2, 100_000, False, np.random.default_rng(0))
    assert (counts.sum(axis=2) == 2).all()
    assert_allclose(counts.mean(axis=0)[0], included, atol=4 * 0.5 / np.sqrt(100_000))


def test_an_oracle_that_runs_out_of_actions_is_optimal():
    agents = subsample(sparse_table(), 7, BETAS, proposal="oracle")
    assert_allclose(agents.reward, reward_at(sparse_table(), agents.complexity), rtol=0, atol=1e-10)


def test_one_action_earns_its_mean_reward():
    value = P @ Q
    agents = subsample(Q, 1, BETAS, P, runs=20_000)
    assert (agents.complexity == 0).all()
    assert (abs(agents.reward - value @ value / value.sum()) < 4 * agents.reward_sem).all()
    assert agents.missed[0] == pytest.approx(1 - value.max() / value.sum(), abs=0.015)


def test_an_impossible_state_changes_nothing():
    padded = subsample(np.vstack([Q, np.full(6, 9.0)]), 3, BETAS, [*P, 0])
    assert_allclose(padded, subsample(Q, 3, BETAS, P), atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_action_whose_rewards_cancel_is_never_drawn_by_value(sign):
    q = np.column_stack([sign * np.array([0.1, 0.2, -0.3]), np.full(3, 0.05)])
    assert subsample(q, 2, [50]).reward[0] == pytest.approx(0.05)


def test_a_seed_fixes_the_result():
    assert subsample(Q, 2, BETAS, seed=1).equals(subsample(Q, 2, BETAS, seed=1))
    assert not subsample(Q, 2, BETAS, seed=1).equals(subsample(Q, 2, BETAS, seed=2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 0}, "size must be a whole number"),
        ({"size": 2.5}, "size must be a whole number"),
        ({"size": 7}, "7 distinct actions from 6"),
        ({"runs": 0}, "runs must be"),
        ({"betas": [0, 1]}, "above zero"),
        ({"proposal": "best"}, "flat, value, oracle"),
        ({"method": "snis"}, "snis_iterated"),
        ({"q": Q - 1}, "none may be negative"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        subsample(**{"q": Q, "size": 2, "betas": BETAS} | changes)


def test_noise_is_paid_on_the_true_rewards():
    q = experiment_table()
    exact = noisy_frontier(q, 0, BETAS, runs=2, seed=0)
    assert_allclose(exact[["beta", "complexity", "reward"]], frontier(q, betas=BETAS), atol=1e-12)
    swamped = noisy_frontier(q, 1000, np.array([5.0]), runs=500, seed=0).iloc[0]
    assert abs(swamped.reward - q.mean()) < 4 * swamped.reward_sem


@pytest.mark.parametrize("size", [1, 2, 3, 6, 9])
def test_the_best_set_beats_every_other(size):
    best = best_sets(Q, size, BETAS, P)
    assert (best.search == "exact").all()
    for row in best.itertuples():
        rivals = [
            optimal_policy(Q[:, s], row.beta, P) for s in combinations(range(6), min(size, 6))
        ]
        winner = max(rivals, key=lambda r: row.beta * r.reward - np.log(2) * r.complexity)
        assert (row.complexity, row.reward) == pytest.approx((winner.complexity, winner.reward))
        assert len(row.actions) <= size
        assert optimal_policy(Q[:, row.actions], row.beta, P).reward == pytest.approx(row.reward)


def test_a_greedy_set_is_labelled_and_can_be_beaten():
    q = [[0.6, 1, 0, 0], [0.6, 0, 1, 0], [0.6, 1, 0, 1.1]]
    greedy, exact = (best_sets(q, 2, [50], [0.4, 0.5, 0.1], max_sets=n).iloc[0] for n in (1, 6))
    assert (greedy.search, exact.search) == ("greedy", "exact")
    assert 0 in greedy.actions and exact.actions == (1, 2) and greedy.reward < exact.reward


def test_reward_within_interpolates_and_is_flat_past_the_ends():
    curve = DataFrame({"complexity": [1, 0.2, 2], "reward": [0.6, 0.2, 0.5]})
    assert_allclose(reward_within(curve, [0, 0.6, 3]), [0.2, 0.4, 0.6])
