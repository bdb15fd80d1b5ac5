"""Measure the evidence that actions follow the state, beyond what earlier actions explain.

The shuffle test needs this when states come in stretches or cycles. There, someone who only
repeats their last key can seem to follow the state.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from pcutils.measures.traces import Trace
from pcutils.trials.labels import Codes, Floats

#: The last three actions, and two fading traces of all earlier ones.
HISTORY = (
    Trace(delay=1, decay=0),
    Trace(delay=2, decay=0),
    Trace(delay=3, decay=0),
    Trace(delay=1, decay=0.7),
    Trace(delay=1, decay=0.93),
)
#: No action's log odds fall further than this below the likeliest's, so none has probability 0.
LEAST_LOG_ODDS = -50
#: The search for the weights stops at this tolerance.
TOLERANCE = 1e-6
#: So many rounds of scaling bring the policy to the counts.
N_SCALINGS = 20
#: Guards against dividing by the expected count of a cell that is empty.
TINY = 1e-99


class _HistoryFit(NamedTuple):
    """A softmax of the earlier actions, which doesn't know the state."""

    policy: Floats  # actions x trials
    loss: float  # minus its log-likelihood, plus the penalty on its weights, in nats


def evidence_beyond_history(state: Codes, action: Codes, counts: Codes) -> float:
    """Give the log-likelihood, in nats, that states add to a softmax of the earlier actions.

    `state` and `action` are one run's trials in order, and `counts` is their table.
    """
    history = _fit_history(action, counts.sum(axis=0))
    with_states = _add_states(history.policy, state, counts)
    trial = np.arange(len(action))
    gain_from_adding = np.log(with_states[action, trial] / history.policy[action, trial]).sum()

    # History predicts a perfect follower of a cycle, and leaves states nothing to add. But states
    # alone predict as well, without the penalty on history's weights.
    policy_by_state = counts / counts.sum(axis=1, keepdims=True)
    gain_from_replacing = history.loss + xlogy(counts, policy_by_state).sum()
    gain = max(gain_from_adding, gain_from_replacing)

    # With few stretches of one state, chance gains more than in a shuffle.
    n_stretches = np.count_nonzero(np.diff(state)) + 1
    return float(gain * n_stretches / (n_stretches + 1))


def _fit_history(action: Codes, uses: Codes) -> _HistoryFit:
    """Fit a liking for each action, and a weight for each trace. `uses` counts each action."""
    from scipy import optimize  # slow to import, and not needed for point estimates

    n_actions = len(uses)
    n_trials = len(action)
    trial = np.arange(n_trials)
    taken = np.arange(n_actions)[:, None] == action
    centred = taken - uses[:, None] / n_trials
    # This gain gives every trace the same variance, so that one prior suits all their weights.
    traces = np.stack([trace.of(centred, 1, gain=(1 - trace.decay**2) ** 0.5) for trace in HISTORY])
    traces = traces.reshape(len(HISTORY), n_actions * n_trials)

    def policy(parameters: Floats) -> Floats:
        liking = parameters[:n_actions]
        weights = parameters[n_actions:]
        logits = liking[:, None] + (weights @ traces).reshape(n_actions, n_trials)
        odds = np.exp((logits - logits.max(axis=0)).clip(LEAST_LOG_ODDS))
        return odds / odds.sum(axis=0)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        weights = parameters[n_actions:]
        probability = policy(parameters)
        penalty = weights @ weights / 2  # from a normal prior with an SD of 1
        loss = penalty - np.log(probability[action, trial]).sum()
        error = np.subtract(probability, taken, out=probability)
        return loss, np.append(error.sum(axis=1), traces @ error.ravel() + weights)

    start = np.append(np.log(uses), np.zeros(len(HISTORY)))
    found = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=TOLERANCE)
    return _HistoryFit(policy(found.x), found.fun)


def _add_states(policy: Floats, state: Codes, counts: Codes) -> Floats:
    """Scale each action's odds in each state, until the policy expects the observed counts.

    This is iterative proportional fitting (Deming & Stephan, 1940). `policy` is actions x trials.
    """
    n_states, n_actions = counts.shape
    cell = np.arange(n_actions)[:, None] * n_states + state  # its place in `observed`
    observed = counts.T.ravel()
    for _ in range(N_SCALINGS):
        expected = np.bincount(cell.ravel(), policy.ravel())
        scaling = observed / expected.clip(TINY)
        policy = policy * scaling[cell]
        policy /= policy.sum(axis=0)
    return policy
