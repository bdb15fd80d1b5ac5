"""The subsampling simulations against a NumPy loop on a subsample, and at ten times the size."""

import time
import tracemalloc

import numpy as np

from pcutils.theory.optimal import trace
from pcutils.theory.subsampling import draw, proposal_probabilities, score, subsample
from tools.slow._subsampling import BETAS, RUNS, TASKS, grid

PAPER_METHODS = ("ba_distinct", "ba", "snis_iterated")
CURVES, PROBLEMS_PER_CURVE = 60, 20


def numpy_reward(q, beta, weights, certified):
    """Iterate to a gap of 1e-9 if `certified`, or else until the reward changes by under 1e-8."""
    q, weights = q[:, weights > 0], weights[weights > 0]
    kernel, p = np.exp(beta * q) * weights, np.full(len(q), 1 / len(q))
    marginal, reward = np.full(len(weights), 1 / len(weights)), np.inf
    if certified:
        while (growth := (p / (kernel @ marginal)) @ kernel).max() > 1 + 1e-9:
            marginal = marginal * growth + 1e-200  # keeps clear of slow subnormal numbers
        return (p / (kernel @ marginal)) @ (kernel * q) @ marginal
    for _ in range(50_000):
        policy = kernel * marginal
        policy /= policy.sum(axis=1, keepdims=True)
        marginal, reward, last = p @ policy, p @ (policy * q).sum(axis=1), reward
        if abs(reward - last) < 1e-8:
            break
    return reward


def compare(task, proposal, method, size, rng):
    """Give the seconds per problem of our whole curve and of both loops, and the loops' errors."""
    q = TASKS[task]()
    start = time.process_time()
    subsample(q, size, BETAS, proposal=proposal, method=method, runs=RUNS)
    costs, errors = [(time.process_time() - start) / (RUNS * len(BETAS))], []

    p = np.full(len(q), 1 / len(q))
    optimal = trace(q, p, BETAS).marginal
    chance = proposal_probabilities(proposal, p @ q, optimal)
    counts = draw(chance, size, PROBLEMS_PER_CURVE, method != "ba_distinct", rng)
    weights = counts / np.maximum(chance, 1e-300) if method == "snis_iterated" else np.sign(counts)
    picks = list(enumerate(rng.integers(len(BETAS), size=PROBLEMS_PER_CURVE)))
    ours = score(q, p, BETAS, counts, chance, optimal, method)
    for certified in (True, False):
        start = time.process_time()
        theirs = [
            numpy_reward(q, BETAS[i], weights[run, i % len(chance)], certified) for run, i in picks
        ]
        costs.append((time.process_time() - start) / PROBLEMS_PER_CURVE)
        errors.append(np.abs(np.subtract(theirs, [ours[run, i, 1] for run, i in picks])).max())
    return costs, errors


def main():
    subsample(np.eye(2), 1, [1.0])
    rng = np.random.default_rng(0)
    cases = [case for case in grid() if case[2] in PAPER_METHODS]
    chosen = rng.choice(len(cases), CURVES, replace=False)
    costs, errors = zip(*(compare(*cases[i], rng) for i in chosen), strict=True)
    ours, *loops = np.mean(costs, axis=0)
    total = len(cases) * RUNS * len(BETAS)
    print(f"Simulations: {1e6 * ours:.1f} us a problem, or {ours * total:.0f} s for all {total:,}")
    names = ["to the same gap", "stopped when the reward settles"]
    for name, theirs, error in zip(names, loops, np.max(errors, axis=0), strict=True):
        print(
            f"  {theirs / ours:,.0f}x the NumPy loop {name} "
            f"({1e3 * theirs:.1f} ms a problem, rewards within {error:.0e} of ours)"
        )

    print("Ten times the states and actions (uniform random rewards, sets of 10, one curve):")
    costs = []
    for shape in [(16, 32), (160, 320)]:
        q, start = np.random.default_rng(0).random(shape), time.process_time()
        subsample(q, 10, BETAS)
        elapsed = time.process_time() - start
        tracemalloc.start()  # It sees NumPy's and numba's arrays too.
        subsample(q, 10, BETAS)
        costs.append((elapsed, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
        print(f"  {shape[0]} x {shape[1]}: {costs[-1][0]:.2f} s, {costs[-1][1]:.0f} MB")
    print("  time grows {:.0f}x and memory {:.0f}x".format(*np.divide(costs[1], costs[0])))


if __name__ == "__main__":
    main()
