"""The compiled solver behind every optimal policy, frontier and simulation.

The optimal policy is ``m(a) exp(beta Q(s, a)) / z(s)``, where the marginal ``m`` maximises the
concave function ``sum_s p(s) log z(s)``. Blahut-Arimoto climbs it by multiplying ``m(a)`` by
``c(a) = sum_s p(s) exp(beta Q(s, a)) / z(s)``. This module takes Newton steps instead, and stops
on the same certificate: no policy beats the current one by more than ``log max_a c(a)`` nats
(Blahut, 1972).

The file runs from the parts to the whole: one Newton step, the optimal marginal at one beta, and
then the functions that Python calls. All use loops, as `pcutils.jit.deferred` requires.

Nothing here checks its input. Rewards are C-ordered with **one row per action** (callers name them
``by_action``), every state has positive probability, and complexity is in nats. `optimal.py` is the
public face.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcutils.jit import deferred, inner

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

#: A marginal is optimal when no action's slope, ordinarily c(a) - 1, is above this, and no used
#: action's is below minus this.
TOLERANCE = 1e-12
#: Far more Newton steps than any sound problem takes.
MAX_STEPS = 5000
#: Keeps the Newton system solvable when actions outnumber states.
RIDGE = 1e-12
#: The active-set method stops after this many changes for each action that it has room for.
CHANGES_PER_ACTION = 4
#: A step that shrinks no z(s) by more than this share is sure to climb.
MAX_SHRINK = 0.6
#: Where beta times the spread of rewards is below this, the problem is restated by `_expand`.
SMALL_BETA = 0.5
#: The scale that `_expand` gives is at least this, since a scale of zero means no expansion.
LEAST_SCALE = 1e-10
#: The last power in its series for exp. Below SMALL_BETA the rest is lost in rounding.
SERIES_ORDER = 15
#: An action that is this far behind in `_expand`'s units is never used, so more changes nothing.
HOPELESS = 100.0
#: Two actions count as tied only if that changes the objective by less than this, in nats.
HARMLESS_TIE = 1e-13
#: A start is used if every z(s) is above this share of p(s). At the optimum, z(s) >= p(s).
USABLE_SHARE = 0.25
#: Bisection narrows beta to this relative width, which takes about this many solutions.
BETA_TOLERANCE = 1e-11
N_BISECTIONS = 45
#: About how long this module takes to compile.
COMPILE_SECONDS = 3.0
ROUNDING = float(np.finfo(np.float64).eps)
#: A complexity below this is rounding error, and is given as zero.
LEAST_COMPLEXITY = 8 * ROUNDING


@inner
def _sum(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@inner
def _dot(left: Floats, i: int, right: Floats, j: int, length: int) -> float:
    """Return ``left[i, :length] @ right[j, :length]``, without the cost of slicing.

    Four running sums let the processor overlap its additions, in an order that never varies.
    """
    first = second = third = fourth = 0.0
    n_fours = max(length, 0) // 4  # `max` tells the compiler that no index is negative.
    for four in range(n_fours):
        k = 4 * four
        first += left[i, k] * right[j, k]
        second += left[i, k + 1] * right[j, k + 1]
        third += left[i, k + 2] * right[j, k + 2]
        fourth += left[i, k + 3] * right[j, k + 3]
    for k in range(4 * n_fours, length):
        first += left[i, k] * right[j, k]
    return (first + third) + (second + fourth)


# One Newton step. An action is *free* if its probability may change, and otherwise is fixed at 0.
# The Hessian is ``-basis @ basis.T``. The first `n_free` entries of `free` list the free actions,
# and `factor` holds the lower Cholesky factor of their part of ``basis @ basis.T``.


@inner
def _free_action(factor: Floats, free: Integers, n_free: int, basis: Floats, action: int) -> None:
    """Add an action to the free ones, and a row to their factor."""
    width = basis.shape[1]
    free[n_free] = action
    for i in range(n_free):
        product = _dot(basis, action, basis, free[i], width)
        explained = _dot(factor, n_free, factor, i, i)
        factor[n_free, i] = (product - explained) / factor[i, i]
    diagonal = _dot(basis, action, basis, action, width)
    pivot = max(diagonal - _dot(factor, n_free, factor, n_free, n_free), 0.0)
    factor[n_free, n_free] = math.sqrt(pivot + RIDGE * diagonal)


@inner
def _fix_action(factor: Floats, free: Integers, n_free: int, position: int) -> None:
    """Take one action out of the free ones, and make their factor triangular again."""
    for i in range(position, n_free - 1):
        free[i] = free[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    # Each row that moved up has one entry above the diagonal. A Givens rotation removes it.
    for j in range(position, n_free - 1):
        on = factor[j, j]
        above = factor[j, j + 1]
        length = math.sqrt(on * on + above * above)
        cos = on / length
        sin = above / length
        for i in range(j, n_free - 1):
            left = factor[i, j]
            right = factor[i, j + 1]
            factor[i, j] = cos * left + sin * right
            factor[i, j + 1] = cos * right - sin * left


@inner
def _newton_target(basis: Floats, gradient: Floats, target: Floats) -> None:
    """Move `target` by the d that maximises ``gradient @ d - |d @ basis|^2 / 2``, keeping it >= 0.

    This is an active-set method (Lawson & Hanson, 1974): step on the free actions, fix one that
    reaches zero, free the fixed one that most wants to grow, and repeat.
    """
    n_actions, width = basis.shape
    n_used = 0
    for a in range(n_actions):
        n_used += target[a] > 0
    # No more than `width` rows of the basis are independent, so few more actions can be of use.
    room = min(n_actions, n_used + width + 1)
    factor = np.empty((room, room))
    free = np.empty(room, np.int64)
    step = np.empty((1, room))  # Vectors are single rows, for `_dot`.
    moved = np.zeros((1, width))  # d @ basis, so far

    n_free = 0
    for a in range(n_actions):
        if target[a] > 0:
            _free_action(factor, free, n_free, basis, a)
            n_free += 1

    for _ in range(CHANGES_PER_ACTION * room):
        # Solve for the free actions' step, by forward and then back substitution.
        for i in range(n_free):
            slope = gradient[free[i]] - _dot(basis, free[i], moved, 0, width)
            step[0, i] = (slope - _dot(factor, i, step, 0, i)) / factor[i, i]
        for i in range(n_free - 1, -1, -1):
            step[0, i] /= factor[i, i]
            for j in range(i):
                step[0, j] -= factor[i, j] * step[0, i]

        # Take as much of it as keeps every probability from going below zero.
        length = 1.0
        is_blocked = False
        blocker = 0
        for i in range(n_free - 1, -1, -1):
            if target[free[i]] + length * step[0, i] < 0:
                length = -target[free[i]] / step[0, i]
                is_blocked = True
                blocker = i
        for i in range(n_free):
            change = length * step[0, i]
            target[free[i]] = max(target[free[i]] + change, 0.0)
            for s in range(width):
                moved[0, s] += change * basis[free[i], s]
        if is_blocked:
            target[free[blocker]] = 0.0
            _fix_action(factor, free, n_free, blocker)
            n_free -= 1
            continue

        # Find the unused action that most wants to grow.
        entering = 0
        steepest = -math.inf
        for a in range(n_actions):
            if target[a] == 0:
                slope = gradient[a] - _dot(basis, a, moved, 0, width)
                if slope > steepest:
                    entering = a
                    steepest = slope
        if steepest <= TOLERANCE / 2 or n_free == room:
            return
        for i in range(n_free):
            if free[i] == entering:  # It is free already, so its slope is rounding error.
                return
        _free_action(factor, free, n_free, basis, entering)
        n_free += 1


# The optimal marginal at one beta.


@inner
def _mix(kernel: Floats, weights: Floats, out: Floats) -> None:
    """Write ``weights @ kernel`` to `out`, skipping the many zero weights."""
    for s in range(len(out)):
        out[s] = 0.0
    for a in range(len(weights)):
        if weights[a] != 0:
            for s in range(len(out)):
                out[s] += weights[a] * kernel[a, s]


@inner
def _climb(kernel: Floats, linear: Floats, scale: float, p: Floats, marginal: Floats) -> float:
    """Take Newton steps on `marginal` until it is optimal, and return the largest slope left.

    Ordinarily `kernel` is ``exp(beta Q)``, and `linear` and `scale` are zero. For a small beta, all
    three come from `_expand`.
    """
    is_expanded = scale > 0
    n_actions, n_states = kernel.shape
    basis = np.empty((n_actions, n_states + 1))
    gradient = np.empty(n_actions)
    target = np.empty(n_actions)
    mixed = np.empty(n_states)  # marginal @ kernel, which is ordinarily z
    at_target = np.empty(n_states)  # target @ kernel
    by_mixed = np.empty((1, n_states))  # the objective's derivative by each entry of `mixed`
    root_curvature = np.empty(n_states)  # the root of minus its second derivative

    for _ in range(MAX_STEPS):
        _mix(kernel, marginal, mixed)
        for s in range(n_states):
            z = 1 + scale * mixed[s] if is_expanded else mixed[s]
            root_curvature[s] = math.sqrt(p[s]) / z
            by_mixed[0, s] = p[s] / z
            if is_expanded:
                by_mixed[0, s] *= -mixed[s]

        # The marginal sums to one, so only an action's slope above the average counts.
        average = 0.0
        for a in range(n_actions):
            gradient[a] = linear[a] + _dot(kernel, a, by_mixed, 0, n_states)
            average += marginal[a] * gradient[a]
        if not math.isfinite(average):
            break
        worst = 0.0
        for a in range(n_actions):
            gradient[a] -= average
            can_shrink = marginal[a] > 0
            worst = max(worst, abs(gradient[a]) if can_shrink else gradient[a])
        if worst <= TOLERANCE:
            return worst

        for a in range(n_actions):
            target[a] = marginal[a]
            for s in range(n_states):
                basis[a, s] = (kernel[a, s] - mixed[s]) * root_curvature[s]
            basis[a, n_states] = 1.0  # charges for a change in total mass
        _newton_target(basis, gradient, target)
        total = _sum(target)

        # The logarithm is far from quadratic where z(s) nears zero, so stop short of that.
        shrink = MAX_SHRINK
        if not is_expanded:
            _mix(kernel, target, at_target)
            for s in range(n_states):
                shrink = max(shrink, 1 - at_target[s] / total / mixed[s])
        length = MAX_SHRINK / shrink
        for a in range(n_actions):
            marginal[a] = (1 - length) * marginal[a] + length * target[a] / total
    raise RuntimeError("The solver could not certify an optimal policy for this task and beta.")


@inner
def _expand(
    kernel: Floats, beta: float, spread: float, magnitude: float, p: Floats, linear: Floats
) -> float:
    """Restate a problem with small beta so that it keeps its precision, down to beta = 0.

    `kernel` comes in as Q less each state's best reward. With ``scale = beta * spread``, which is
    returned, it leaves as ``(exp(beta Q) - 1) / scale``. Then ``z = 1 + scale * mixed``, where
    ``mixed = marginal @ kernel``. Actions with equal mean reward differ at the order of
    ``scale ** 2``. Divided by that, the objective is, up to a constant,

        marginal @ linear + sum_s p(s) (log z(s) - scale * mixed(s)) / scale ** 2,

    and the derivative of the sum by mixed(s) is ``-p(s) mixed(s) / z(s)``. `linear` is summed here
    by series. Means that differ only by rounding count as equal; `magnitude`, the size of the best
    rewards, says how much that is.
    """
    n_actions, n_states = kernel.shape
    scale = max(beta * spread, LEAST_SCALE)
    best_mean = -math.inf
    for a in range(n_actions):
        for s in range(n_states):
            linear[a] += p[s] * kernel[a, s]
        best_mean = max(best_mean, linear[a])

    rounding_error = ROUNDING * (2 * magnitude + n_states * spread)
    for a in range(n_actions):
        behind = best_mean - linear[a]
        if behind <= rounding_error and beta * behind < HARMLESS_TIE:
            linear[a] = 0.0
        else:  # At beta = 0 the ratio is infinite, and the action is hopeless.
            linear[a] = -min(behind / spread / (beta * spread), HOPELESS)
        for s in range(n_states):
            # exp(scale x) = 1 + scale x + scale^2 curved, by Horner's rule.
            x = kernel[a, s] / spread
            series = 1.0
            for order in range(SERIES_ORDER, 2, -1):
                series = 1 + series * (scale * x) * (1 / order)
            curved = x * x * series / 2
            linear[a] += p[s] * curved
            kernel[a, s] = x + scale * curved
    return scale


@inner
def solve(q: Floats, beta: float, p: Floats, marginal: Floats) -> float:
    """Overwrite `marginal` with the optimal one, and return the duality gap in nats.

    `marginal` is the starting point: the answer to a nearby problem, or zeros.
    """
    # Measuring rewards from each state's best changes no policy, and keeps exp from overflowing.
    n_actions, n_states = q.shape
    kernel = np.empty((n_actions, n_states))
    best = np.empty(n_states, np.int64)
    spread = 0.0
    magnitude = 0.0
    for s in range(n_states):
        best[s] = 0
        for a in range(n_actions):
            if q[a, s] > q[best[s], s]:
                best[s] = a
        top = q[best[s], s]
        magnitude = max(magnitude, abs(top))
        for a in range(n_actions):
            kernel[a, s] = q[a, s] - top
            spread = max(spread, -kernel[a, s])

    linear = np.zeros(n_actions)
    scale = 0.0
    start_is_usable = _sum(marginal) > 0
    if spread > 0 and beta * spread < SMALL_BETA:
        scale = _expand(kernel, beta, spread, magnitude, p, linear)
    else:
        for s in range(n_states):
            z = 0.0
            for a in range(n_actions):
                # An infinite beta times zero would be NaN.
                kernel[a, s] = math.exp(beta * kernel[a, s]) if kernel[a, s] < 0 else 1.0
                z += marginal[a] * kernel[a, s]
            if not z > USABLE_SHARE * p[s]:
                start_is_usable = False
    if not start_is_usable:  # Add the marginal of the greedy policy.
        for s in range(n_states):
            marginal[best[s]] += p[s]
    total = _sum(marginal)
    for a in range(n_actions):
        marginal[a] /= total

    slope = _climb(kernel, linear, scale, p, marginal)
    if scale > 0:
        slope *= scale * scale
    return math.log1p(slope)


class Point(NamedTuple):
    """A policy's place in the plane of the frontier."""

    complexity: float
    reward: float


@inner
def _evaluate(q: Floats, beta: float, p: Floats, weights: Floats, policy: Floats) -> Point:
    """Fill `policy` in proportion to ``weights * exp(beta q)``, and say where it lies.

    States may have zero probability here.
    """
    n_actions, n_states = q.shape
    total = _sum(weights)
    complexity = 0.0
    reward = 0.0
    for s in range(n_states):
        top = -math.inf
        for a in range(n_actions):
            if weights[a] > 0:
                top = max(top, q[a, s])
        z = 0.0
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
        regret_in_nats = beta * regret if regret > 0 else 0.0  # beta may be infinite
        complexity -= p[s] * (math.log(z / total) + regret_in_nats)

    # So far this is the divergence from `weights`, which need not be the policy's own marginal.
    for a in range(n_actions):
        used = 0.0
        for s in range(n_states):
            used += p[s] * policy[a, s]
        if used > 0:
            complexity -= used * math.log(used * total / weights[a])
    return Point(complexity if complexity > LEAST_COMPLEXITY else 0.0, reward)


# What Python calls.


class Sweep(NamedTuple):
    """The optimal policy at each of several betas, which are the first axis of each field."""

    complexity: Floats
    reward: Floats
    gap: Floats
    marginal: Floats


@deferred(COMPILE_SECONDS, size=lambda q, betas, p: q.size * len(betas))
def sweep(q: Floats, betas: Floats, p: Floats) -> Sweep:
    """Solve each beta from the answer to the last."""
    n = len(betas)
    found = Sweep(np.empty(n), np.empty(n), np.empty(n), np.empty((n, len(q))))
    marginal = np.zeros(len(q))
    policy = np.empty(q.shape)
    for i in range(n):
        found.gap[i] = solve(q, betas[i], p, marginal)
        found.complexity[i], found.reward[i] = _evaluate(q, betas[i], p, marginal, policy)
        for a in range(len(q)):
            found.marginal[i, a] = marginal[a]
    return found


@deferred(COMPILE_SECONDS, size=lambda q, *_: q.size)
def policy_of(q: Floats, beta: float, p: Floats, marginal: Floats) -> Floats:
    """Return the policy that goes with a marginal, as actions x states."""
    policy = np.empty(q.shape)
    _evaluate(q, beta, p, marginal, policy)
    return policy


@deferred(COMPILE_SECONDS, size=lambda q, betas, p, weights, _: q.size * len(betas) * len(weights))
def sweep_samples(q: Floats, betas: Floats, p: Floats, weights: Floats, iterate: bool) -> Floats:
    """Return samples x betas x (complexity, reward), for many weighted sets of actions.

    `weights` has shape (samples, betas, actions), or (samples, 1, actions) if beta does not change
    them. The policy is proportional to ``weights * exp(beta q)``, and if `iterate` also to its own
    marginal. Weights of 0 and 1 thus give the optimal policy on a set; others need beta > 0.
    """
    n_actions, n_states = q.shape
    points = np.empty((len(weights), len(betas), 2))
    marginal = np.empty(n_actions)
    # These have a row for each action of one set, at their start.
    members = np.empty(n_actions, np.int64)
    set_q = np.empty(q.shape)
    set_marginal = np.empty(n_actions)
    set_weights = np.empty(n_actions)
    policy = np.empty(q.shape)

    for sample in range(len(weights)):
        marginal[:] = 0.0
        for i in range(len(betas)):
            beta = betas[i]
            weight = weights[sample, min(i, weights.shape[1] - 1)]
            n_members = 0
            for a in range(n_actions):
                if weight[a] > 0:
                    members[n_members] = a
                    set_marginal[n_members] = marginal[a] if iterate else 1.0
                    n_members += 1

            if iterate:
                for j in range(n_members):
                    a = members[j]
                    # A weight w acts as a bonus of log(w) / beta on the action's rewards.
                    bonus = math.log(weight[a]) / beta if weight[a] != 1 else 0.0
                    for s in range(n_states):
                        set_q[j, s] = q[a, s] + bonus
                solve(set_q[:n_members], beta, p, set_marginal[:n_members])

            # Score the actions that are in use, by their true rewards.
            marginal[:] = 0.0
            n_used = 0
            for j in range(n_members):
                if set_marginal[j] > 0:
                    a = members[j]
                    marginal[a] = set_marginal[j]
                    set_weights[n_used] = set_marginal[j] * weight[a]
                    for s in range(n_states):
                        set_q[n_used, s] = q[a, s]
                    n_used += 1
            point = _evaluate(set_q[:n_used], beta, p, set_weights[:n_used], policy[:n_used])
            points[sample, i, 0] = point.complexity
            points[sample, i, 1] = point.reward
    return points


@inner
def _point_at(q: Floats, beta: float, p: Floats, marginal: Floats, policy: Floats) -> Point:
    solve(q, beta, p, marginal)
    return _evaluate(q, beta, p, marginal, policy)


@deferred(COMPILE_SECONDS, size=lambda q, *_: q.size * N_BISECTIONS)
def locate(q: Floats, p: Floats, complexity: float, low: float, high: float) -> tuple[float, float]:
    """Return the beta and the reward at which the frontier reaches `complexity`, by bisection.

    The frontier must reach it by beta = `high`. Where the frontier is straight, complexity jumps
    at a single beta, so the reward is read from the chord across the final bracket.
    """
    marginal = np.zeros(len(q))
    policy = np.empty(q.shape)
    above = _point_at(q, high, p, marginal, policy)
    below = _point_at(q, 0.0, p, marginal, policy)
    while high > low * (1 + BETA_TOLERANCE):
        beta = math.sqrt(low) * math.sqrt(high)
        point = _point_at(q, beta, p, marginal, policy)
        if point.complexity < complexity:
            low = beta
            below = point
        else:
            high = beta
            above = point
    rise = above.reward - below.reward
    run = above.complexity - below.complexity
    return high, below.reward + rise * (complexity - below.complexity) / run


@deferred(COMPILE_SECONDS, size=lambda q: q.size * len(q))
def representatives(q: Floats) -> Integers:
    """Give each action the index of its first exact copy, or -1 if another action dominates it."""
    n_actions, n_states = q.shape
    first = np.empty(n_actions, np.int64)
    for a in range(n_actions):
        first[a] = a
        for rival in range(n_actions):
            never_worse = True
            ever_better = False
            for s in range(n_states):
                if q[rival, s] < q[a, s]:
                    never_worse = False
                    break
                ever_better |= q[rival, s] > q[a, s]
            if never_worse and ever_better:
                first[a] = -1
                break
            if never_worse:
                first[a] = min(first[a], rival)
    return first
