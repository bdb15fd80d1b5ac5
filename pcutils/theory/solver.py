"""The compiled solver behind every optimal policy, frontier and simulation.

The optimal policy is ``m(a) exp(beta Q(s, a)) / z(s)``, where the marginal ``m`` maximises the
concave function ``sum_s p(s) log z(s)``. Blahut-Arimoto climbs it by multiplying ``m(a)`` by
``c(a) = sum_s p(s) exp(beta Q(s, a)) / z(s)``. This module takes Newton steps instead, and stops
on the same certificate: no policy beats the current one by more than ``log max_a c(a)`` nats.

Nothing here checks its input. Rewards are C-ordered with **one row per action** (callers name them
``by_action``), every state has positive probability, and complexity is in nats. `optimal.py` is the
public face.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pcutils.jit import cached

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TOLERANCE = 1e-12  # on every c(a) - 1
MAX_STEPS = 5000
RIDGE = 1e-12  # keeps the Newton system solvable when actions outnumber states
MAX_SHRINK = 0.6  # a step that shrinks no z(s) by more than this share is sure to climb
SMALL_BETA = 0.5  # of beta times the spread of rewards; see _expand
ROUNDING = float(np.finfo(np.float64).eps)

compiled = cached(nogil=True, error_model="numpy")


@cached(fastmath={"reassoc", "contract"})
def _dot(left: Floats, i: int, right: Floats, j: int, length: int) -> float:
    """Multiply the first entries of two rows, without the cost of slicing them out."""
    total = 0.0
    for k in range(length):
        total += left[i, k] * right[j, k]
    return total


@compiled
def _append(factor: Floats, free: Integers, size: int, basis: Floats, action: int) -> None:
    """Extend the Cholesky factor of the free actions' Hessian by one action."""
    width = basis.shape[1]
    free[size] = action
    for i in range(size):
        entry = _dot(basis, action, basis, free[i], width) - _dot(factor, size, factor, i, i)
        factor[size, i] = entry / factor[i, i]
    diagonal = _dot(basis, action, basis, action, width)
    pivot = max(diagonal - _dot(factor, size, factor, size, size), 0.0)
    factor[size, size] = math.sqrt(pivot + RIDGE * diagonal)


@compiled
def _remove(factor: Floats, free: Integers, size: int, position: int) -> None:
    """Take one action out of the Cholesky factor, by Givens rotations."""
    for i in range(position, size - 1):
        free[i] = free[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for j in range(position, size - 1):
        length = math.hypot(factor[j, j], factor[j, j + 1])
        cos, sin = factor[j, j] / length, factor[j, j + 1] / length
        for i in range(j, size - 1):
            left, right = factor[i, j], factor[i, j + 1]
            factor[i, j], factor[i, j + 1] = cos * left + sin * right, cos * right - sin * left


@compiled
def _newton_target(basis: Floats, gradient: Floats, target: Floats) -> None:
    """Move `target` by the d that maximises ``gradient.d - |d.basis|^2 / 2``, keeping it >= 0.

    This is an active-set method: step on the free actions, fix one that reaches zero, free the
    fixed one that most wants to grow, and repeat.
    """
    n_actions, width = basis.shape
    room = min(n_actions, np.count_nonzero(target) + width + 1)
    factor, free = np.empty((room, room)), np.empty(room, np.int64)
    step, moved = np.empty((1, room)), np.zeros((1, width))
    size = 0
    for a in range(n_actions):
        if target[a] > 0:
            _append(factor, free, size, basis, a)
            size += 1

    for _ in range(4 * room):
        for i in range(size):
            slope = gradient[free[i]] - _dot(basis, free[i], moved, 0, width)
            step[0, i] = (slope - _dot(factor, i, step, 0, i)) / factor[i, i]
        length, blocked = 1.0, -1
        for i in range(size - 1, -1, -1):
            step[0, i] /= factor[i, i]
            for j in range(i):
                step[0, j] -= factor[i, j] * step[0, i]
            if target[free[i]] + length * step[0, i] < 0:
                length, blocked = -target[free[i]] / step[0, i], i
        for i in range(size):
            change = length * step[0, i]
            target[free[i]] = max(target[free[i]] + change, 0.0)
            for s in range(width):
                moved[0, s] += change * basis[free[i], s]

        if blocked >= 0:
            target[free[blocked]] = 0.0
            _remove(factor, free, size, blocked)
            size -= 1
            continue
        entering, steepest = -1, TOLERANCE / 2
        for a in range(n_actions):
            if target[a] == 0:
                slope = gradient[a] - _dot(basis, a, moved, 0, width)
                if slope > steepest:
                    entering, steepest = a, slope
        for i in range(size):
            if free[i] == entering:
                return
        if entering < 0 or size == room:
            return
        _append(factor, free, size, basis, entering)
        size += 1


@compiled
def _mix(kernel: Floats, weights: Floats, out: Floats) -> None:
    """Write ``weights @ kernel`` to `out`, skipping the many zero weights."""
    for s in range(len(out)):
        out[s] = 0.0
    for a in range(len(weights)):
        if weights[a] != 0:
            for s in range(len(out)):
                out[s] += weights[a] * kernel[a, s]


@compiled
def _climb(kernel: Floats, linear: Floats, scale: float, p: Floats, marginal: Floats) -> float:
    """Take Newton steps on `marginal` until it is optimal, and return the largest slope left.

    With ``scale == 0``, `kernel` is ``exp(beta Q)``. Otherwise the problem comes from `_expand`.
    """
    n_actions, n_states = kernel.shape
    basis = np.empty((n_actions, n_states + 1))
    gradient, target = np.empty(n_actions), np.empty(n_actions)
    mixed, aimed = np.empty(n_states), np.empty(n_states)
    weight, pull = np.empty(n_states), np.empty((1, n_states))
    for _ in range(MAX_STEPS):
        _mix(kernel, marginal, mixed)
        for s in range(n_states):
            z = 1 + scale * mixed[s] if scale else mixed[s]
            weight[s] = math.sqrt(p[s]) / z
            pull[0, s] = p[s] / z * (-mixed[s] if scale else 1.0)
        average = 0.0
        for a in range(n_actions):
            gradient[a] = linear[a] + _dot(kernel, a, pull, 0, n_states)
            average += marginal[a] * gradient[a]
        if not math.isfinite(average):
            break
        worst = 0.0
        for a in range(n_actions):
            gradient[a] -= average
            worst = max(worst, abs(gradient[a]) if marginal[a] > 0 else gradient[a])
        if worst <= TOLERANCE:
            return worst

        for a in range(n_actions):
            target[a] = marginal[a]
            for s in range(n_states):
                basis[a, s] = (kernel[a, s] - mixed[s]) * weight[s]
            basis[a, n_states] = 1.0  # charges for a change in total mass
        _newton_target(basis, gradient, target)
        total = target.sum()
        shrink = 0.0
        if not scale:
            _mix(kernel, target, aimed)
            for s in range(n_states):
                shrink = max(shrink, 1 - aimed[s] / total / mixed[s])
        length = MAX_SHRINK / max(shrink, MAX_SHRINK)
        for a in range(n_actions):
            marginal[a] = (1 - length) * marginal[a] + length * target[a] / total
    raise RuntimeError("The solver could not certify an optimal policy for this task and beta.")


@compiled
def _expand(
    kernel: Floats, beta: float, spread: float, magnitude: float, p: Floats, linear: Floats
) -> float:
    """Restate a problem with small beta so that it keeps its precision, down to beta = 0.

    `kernel` comes in as Q less each state's best reward. With ``scale = beta * spread``, it leaves
    as ``(exp(beta Q) - 1) / scale``. The objective is divided by ``scale ** 2``, the order at
    which actions with equal mean reward differ, and its part that is linear in the marginal is
    summed by series into `linear`. Means that differ only by rounding count as equal.
    """
    n_actions, n_states = kernel.shape
    scale = max(beta * spread, 1e-10)
    for a in range(n_actions):
        for s in range(n_states):
            linear[a] += p[s] * kernel[a, s]
    best = linear.max()
    for a in range(n_actions):
        behind = best - linear[a]
        tied = behind <= ROUNDING * (2 * magnitude + n_states * spread) and beta * behind < 1e-13
        # An action that is 100 behind is never used, so the cap changes nothing.
        linear[a] = 0.0 if tied else -min(behind / spread / (beta * spread), 100.0)
        for s in range(n_states):
            x, series = kernel[a, s] / spread, 1.0
            for order in range(15, 2, -1):
                series = 1 + series * (scale * x) * (1 / order)
            curved = x * x * series / 2
            linear[a] += p[s] * curved
            kernel[a, s] = x + scale * curved
    return scale


@compiled
def solve(q: Floats, beta: float, p: Floats, marginal: Floats) -> float:
    """Overwrite `marginal` with the optimal one, and return the duality gap in nats.

    `marginal` is the starting point: the answer to a nearby problem, or zeros.
    """
    n_actions, n_states = q.shape
    kernel, linear = np.empty((n_actions, n_states)), np.zeros(n_actions)
    best = np.zeros(n_states, np.int64)
    spread = magnitude = 0.0
    for s in range(n_states):
        for a in range(n_actions):
            if q[a, s] > q[best[s], s]:
                best[s] = a
        magnitude = max(magnitude, abs(q[best[s], s]))
        for a in range(n_actions):
            kernel[a, s] = q[a, s] - q[best[s], s]
            spread = max(spread, -kernel[a, s])

    scale = 0.0
    usable = marginal.sum() > 0
    if spread > 0 and beta * spread < SMALL_BETA:
        scale = _expand(kernel, beta, spread, magnitude, p, linear)
    else:
        for s in range(n_states):
            z = 0.0
            for a in range(n_actions):
                kernel[a, s] = math.exp(beta * kernel[a, s]) if kernel[a, s] < 0 else 1.0
                z += marginal[a] * kernel[a, s]
            usable = usable and z > p[s] / 4  # at the optimum, z(s) >= p(s)
    if not usable:
        for s in range(n_states):
            marginal[best[s]] += p[s]
    total = marginal.sum()
    for a in range(n_actions):
        marginal[a] /= total
    slope = _climb(kernel, linear, scale, p, marginal)
    return math.log1p(slope * scale**2 if scale else slope)


@compiled
def evaluate(
    q: Floats, beta: float, p: Floats, weights: Floats, policy: Floats
) -> tuple[float, float]:
    """Fill `policy` in proportion to ``weights * exp(beta q)``; return its complexity and reward.

    States may have zero probability here.
    """
    n_actions, n_states = q.shape
    total = weights.sum()
    complexity = reward = 0.0
    for s in range(n_states):
        top, z = -math.inf, 0.0
        for a in range(n_actions):
            if weights[a] > 0:
                top = max(top, q[a, s])
        for a in range(n_actions):
            policy[a, s] = weights[a]
            if weights[a] > 0 and q[a, s] < top:
                policy[a, s] *= math.exp(beta * (q[a, s] - top))
            z += policy[a, s]
        regret = 0.0
        for a in range(n_actions):
            if policy[a, s] > 0:
                policy[a, s] /= z
                regret += policy[a, s] * (top - q[a, s])
        reward += p[s] * (top - regret)
        complexity -= p[s] * (math.log(z / total) + (beta * regret if regret else 0.0))
    # So far this is the divergence from `weights`, which need not be the policy's own marginal.
    for a in range(n_actions):
        used = 0.0
        for s in range(n_states):
            used += p[s] * policy[a, s]
        if used > 0:
            complexity -= used * math.log(used * total / weights[a])
    return (complexity if complexity > 8 * ROUNDING else 0.0), reward


@compiled
def sweep(q: Floats, betas: Floats, p: Floats) -> tuple[Floats, Floats]:
    """Solve each beta from the answer to the last.

    Returns a row of complexity, reward and gap for each beta, and a row of marginals.
    """
    points, marginals = np.empty((len(betas), 3)), np.empty((len(betas), len(q)))
    marginal, policy = np.zeros(len(q)), np.empty_like(q)
    for i in range(len(betas)):
        points[i, 2] = solve(q, betas[i], p, marginal)
        points[i, 0], points[i, 1] = evaluate(q, betas[i], p, marginal, policy)
        for a in range(len(q)):
            marginals[i, a] = marginal[a]
    return points, marginals


@compiled
def sweep_samples(q: Floats, betas: Floats, p: Floats, weights: Floats, iterate: bool) -> Floats:
    """Return the complexity and reward of many weighted sets of actions, at every beta.

    `weights` has shape (samples, betas, actions), or (samples, 1, actions) if beta does not change
    them. The policy is proportional to ``weights * exp(beta q)``, and if `iterate` also to its own
    marginal. Weights of 0 and 1 thus give the optimal policy on a set; others need beta > 0.
    """
    n_actions, n_states = q.shape
    points = np.empty((len(weights), len(betas), 2))
    set_q, policy = np.empty_like(q), np.empty_like(q)
    members, start = np.empty(n_actions, np.int64), np.empty(n_actions)
    marginal, mass = np.empty(n_actions), np.empty(n_actions)
    for run in range(len(weights)):
        marginal[:] = 0.0
        for i, beta in enumerate(betas):
            weight = weights[run, min(i, weights.shape[1] - 1)]
            size = 0
            for a in range(n_actions):
                if weight[a] > 0:
                    members[size], start[size] = a, marginal[a] if iterate else 1.0
                    bonus = math.log(weight[a]) / beta if iterate and weight[a] != 1 else 0.0
                    for s in range(n_states):
                        set_q[size, s] = q[a, s] + bonus
                    size += 1
            if iterate:
                solve(set_q[:size], beta, p, start[:size])
            marginal[:] = 0.0
            used = 0
            for j in range(size):
                if start[j] > 0:
                    a = members[j]
                    marginal[a], mass[used] = start[j], start[j] * weight[a]
                    for s in range(n_states):
                        set_q[used, s] = q[a, s]
                    used += 1
            point = evaluate(set_q[:used], beta, p, mass[:used], policy[:used])
            points[run, i, 0], points[run, i, 1] = point
    return points


@compiled
def locate(q: Floats, p: Floats, complexity: float, low: float, high: float) -> tuple[float, float]:
    """Return the beta and the reward at which the frontier reaches `complexity`, by bisection.

    The frontier must reach it by beta = `high`. Where the frontier is straight, complexity jumps
    at a single beta, so the reward is read from the chord across the final bracket.
    """
    marginal, policy = np.zeros(len(q)), np.empty_like(q)
    solve(q, high, p, marginal)
    right, top = evaluate(q, high, p, marginal, policy)
    solve(q, 0.0, p, marginal)
    left, bottom = evaluate(q, 0.0, p, marginal, policy)
    while high > low * (1 + 1e-11):
        beta = math.sqrt(low) * math.sqrt(high)
        solve(q, beta, p, marginal)
        reached, reward = evaluate(q, beta, p, marginal, policy)
        if reached < complexity:
            low, left, bottom = beta, reached, reward
        else:
            high, right, top = beta, reached, reward
    return high, bottom + (top - bottom) * (complexity - left) / (right - left)


@compiled
def representatives(q: Floats) -> Integers:
    """Give each action the index of its first exact copy, or -1 if another action dominates it."""
    n_actions, n_states = q.shape
    first = np.arange(n_actions)
    for a in range(n_actions):
        for rival in range(n_actions):
            s, better = 0, False
            while s < n_states and q[rival, s] >= q[a, s]:
                better = better or q[rival, s] > q[a, s]
                s += 1
            if s == n_states:
                first[a] = -1 if better else min(first[a], rival)
                if better:
                    break
    return first
