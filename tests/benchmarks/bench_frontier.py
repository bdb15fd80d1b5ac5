"""The frontier against plain Blahut-Arimoto and `dit`, and at ten times the size."""

import time
import tracemalloc
from itertools import count

import numpy as np
from dit.rate_distortion.blahut_arimoto import _blahut_arimoto

from pcutils import frontier, optimal_policy
from pcutils.papers.liu2025_tasks import random_table
from tools.slow._subsampling import BETAS

GAP = 1e-9


def seconds(function, repeats=1):
    """Give the CPU time of one call, and its result."""
    start = time.process_time()
    for _ in range(repeats):
        result = function()
    return (time.process_time() - start) / repeats, result


def peak_megabytes(function):
    tracemalloc.start()  # It sees NumPy's and numba's arrays too.
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def numpy_point(q, beta, certified):
    """Run Blahut-Arimoto from a flat marginal, to the gap or else until the reward settles.

    Returns the reward, the gap and the number of steps.
    """
    p, marginal = np.full(len(q), 1 / len(q)), np.full(q.shape[1], 1 / q.shape[1])
    kernel = np.exp(beta * (q - q.max(axis=1, keepdims=True)))
    paid, reward = kernel * q, np.inf
    for step in count():
        weight = p / (kernel @ marginal)
        growth = weight @ kernel
        if certified:
            done = growth.max() <= 1 + GAP
        else:
            reward, last = weight @ paid @ marginal, reward
            done = abs(reward - last) < 1e-8
        if done:
            return weight @ paid @ marginal, np.log(growth.max()), step
        marginal = marginal * growth + 1e-200  # keeps clear of slow subnormal numbers


def dit_point(q, beta, resume):
    """Run dit's iteration to its own stop and, if `resume`, on until the gap is met.

    Returns the reward, the gap and the seconds spent inside dit.
    """
    p, policy = np.full(len(q), 1 / len(q)), np.full(q.shape, 1 / len(q))
    kernel, distortion, spent = np.exp(beta * q), 2 - q, 0.0
    while True:
        start = time.process_time()
        _, joint = _blahut_arimoto(p, beta / np.log(2), policy, lambda *_: distortion, 10**6)
        spent += time.process_time() - start
        policy = joint / p[:, None]
        gap = np.log(((p / (kernel @ joint.sum(axis=0))) @ kernel).max())
        if gap <= GAP or not resume:
            return (joint * q).sum(), gap, spent


def main():
    q = random_table()
    frontier(q, betas=BETAS)
    ours, curve = seconds(lambda: frontier(q, betas=BETAS[::5]), 200)
    print(f"Frontier, 16 x 32, 20 betas: {1e3 * ours:.2f} ms")
    for certified in (True, False):
        theirs, found = seconds(lambda c=certified: [numpy_point(q, b, c) for b in BETAS[::5]])
        rewards, gaps, steps = np.transpose(found)
        error = np.abs(rewards - curve.reward).max()
        assert not certified or error < 1e-5
        name = "to the same gap" if certified else "stopped when the reward settles"
        print(
            f"  {theirs / ours:,.0f}x NumPy Blahut-Arimoto {name} ({theirs:.2f} s, gap up to "
            f"{gaps.max():.0e}, rewards within {error:.0e}; median {np.median(steps):,.0f} steps, "
            f"most {steps.max():,.0f}, total {steps.sum():,.0f})"
        )

    square, betas = q[:, :16], BETAS[5::10]  # dit takes only square tables
    ours, curve = seconds(lambda: frontier(square, betas=betas), 200)
    print(f"Frontier, 16 x 16, 10 betas: {1e3 * ours:.2f} ms")
    for resume in (True, False):
        rewards, gaps, spent = np.transpose([dit_point(square, beta, resume) for beta in betas])
        theirs = spent.sum()
        assert not resume or np.allclose(rewards, curve.reward, atol=1e-5)
        name = "resumed to the same gap" if resume else "at its own stop"
        print(f"  {theirs / ours:,.0f}x dit {name} ({theirs:.3f} s, gap up to {gaps.max():.0e})")

    print("Ten times the states and actions (uniform random rewards, 100 betas):")
    costs = []
    for shape in [(16, 32), (160, 320)]:
        table = np.random.default_rng(0).random(shape)
        assert optimal_policy(table, BETAS[-1]).gap <= GAP

        def run(table=table):
            return frontier(table, betas=BETAS)

        costs.append((1e3 * seconds(run, 20)[0], peak_megabytes(run)))
        print(f"  {shape[0]} x {shape[1]}: {costs[-1][0]:.1f} ms, {costs[-1][1]:.2f} MB")
    print("  time grows {:.0f}x and memory {:.0f}x".format(*np.divide(costs[1], costs[0])))


if __name__ == "__main__":
    main()
