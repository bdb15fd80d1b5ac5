"""The actor-critic of Lai & Gershman (2024) with one piece changed at a time, and its rivals.

Every learner expects 0 for a block's worse outcome and 1 for its better one, so add 1 to the
rewards of a block that pays -1 or 0. Values then start at the worse outcome, as the published
critic's do. Only working memory and its habit start higher, at the reward of a guess.
"""

import math
from typing import Any

from pcutils.models.block import (
    Block,
    inline,
    observe,
    row,
    softmax,
    state_action_table,
    states,
)
from pcutils.models.compiler.lanes import log, where
from pcutils.models.learners import MODELS as BUILT_IN
from pcutils.models.learners import lean, learner
from pcutils.models.model import BETA, RATE, UNUSED, Model, Parameter, constant

_FIXED: Any = BUILT_IN["fixed"].learning
_STICKINESS = BUILT_IN["rl_sticky"].learning["stickiness"]


@inline
def _follow(marginal: Any, policy: Any, alpha_p: Any) -> None:
    for a in range(len(marginal)):
        marginal[a] = max(marginal[a] + alpha_p * (policy[a] - marginal[a]), 1e-300)


@learner(
    **{name: _FIXED[name] for name in ("beta", "alpha_theta", "alpha_v", "alpha_p")},
    charge=constant(1.0),
    against_marginal=constant(1.0),
    stickiness=constant(0.0),
)
def information(
    block: Block,
    beta: Any,
    alpha_theta: Any,
    alpha_v: Any,
    alpha_p: Any,
    charge: Any,
    against_marginal: Any,
    stickiness: Any,
) -> None:
    """Learn as ``fixed`` does, with two switches on the cost in the prediction error.

    ``charge`` multiplies the cost. It is measured against the learnt marginal if
    ``against_marginal`` is 1, and otherwise against a uniform policy. ``stickiness`` is a bonus for
    repeating the last action.
    """
    theta, value = state_action_table(block, 0.0), state_action_table(block, 0.0)
    marginal, prior, bonus = row(block, 1 / block.n_actions), row(block, 1.0), math.exp(stickiness)
    for t in range(block.n_trials):
        for s in states(block, t):
            lean(theta[s], beta, prior, block.policy[s])
        s, chosen, r = observe(block, t, theta)
        policy = block.policy[s]
        reference = where(against_marginal > 0, marginal[chosen], 1 / block.n_actions)
        delta = beta * r - charge * log(max(policy[chosen], 1e-300) / reference) - value[s, 0]
        _follow(marginal, policy, alpha_p)
        for a in range(block.n_actions):
            prior[a] = marginal[a]
        prior[chosen] *= bonus
        if not math.isnan(r):
            value[s, 0] += alpha_v * delta
            for a in range(block.n_actions):
                theta[s, a] += alpha_theta * delta * beta * ((a == chosen) - policy[a])


@learner(beta=BETA, alpha=RATE, alpha_p=_FIXED["alpha_p"])
def delta_marginal(block: Block, beta: Any, alpha: Any, alpha_p: Any) -> None:
    """Keep the actor-critic's policy and marginal, but learn action values by the delta rule."""
    q, marginal = state_action_table(block, 0.0), row(block, 1 / block.n_actions)
    for t in range(block.n_trials):
        for s in states(block, t):
            lean(q[s], beta, marginal, block.policy[s])
        s, a, r = observe(block, t, q)
        _follow(marginal, block.policy[s], alpha_p)
        if not math.isnan(r):
            q[s, a] += alpha * (r - q[s, a])


@learner(beta=BETA, alpha=RATE, leak=Parameter(0.0, 1.0, typical=0.1, skew=3.0))
def confusion(block: Block, beta: Any, alpha: Any, leak: Any) -> None:
    """Learn by the delta rule, and credit each outcome to the other states at ``leak`` the rate."""
    q = state_action_table(block, 0.0)
    for t in range(block.n_trials):
        for s in states(block, t):
            softmax(q[s], beta, block.policy[s])
        shown, a, r = observe(block, t, q)
        if not math.isnan(r):
            for s in range(block.n_states):
                q[s, a] += (alpha if s == shown else alpha * leak) * (r - q[s, a])


_CRITICS = (
    information,
    information.but("entropy", against_marginal=0.0),
    information.but("no_cost", charge=0.0),
    # A marginal that stays uniform makes the two costs one, so this is nested in both.
    information.but("no_marginal", alpha_p=0.0, against_marginal=UNUSED),
)
_PLAIN = (
    *_CRITICS,
    BUILT_IN["fixed_weighted"],
    delta_marginal,
    delta_marginal.but("delta", alpha_p=0.0),
    BUILT_IN["rl_habit"],
    confusion,
    BUILT_IN["wm_habit"],
)
#: Each model by name: as it stands, with a fitted lapse rate and, for four, with stickiness.
MODELS: dict[str, Model] = {
    model.name: model
    for model in (
        *_PLAIN,
        *(model.with_lapse() for model in _PLAIN),
        *(model.but(f"{model.name}_sticky", stickiness=_STICKINESS) for model in _CRITICS),
    )
}
