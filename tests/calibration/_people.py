"""Simulated people who keep to one policy."""

import numpy as np
import pandas as pd


def matching(n_states, n_actions, right, wrong):
    """Make a table in which each state has one right action."""
    return wrong + (right - wrong) * np.eye(n_actions)[np.arange(n_states) % n_actions]


def accurate(accuracy, n_states=3, n_actions=3):
    return matching(n_states, n_actions, accuracy, (1 - accuracy) / (n_actions - 1))


def optimal(q, beta):
    """Give the optimal policy of a task that treats all its actions alike."""
    return np.exp(beta * q) / np.exp(beta * q).sum(axis=1, keepdims=True)


def block(rng, policy, n, q=None, balanced=False, sticky=0, run=1, **labels):
    """Play `n` trials, `run` of a state at a time. The last action repeats with chance `sticky`."""
    n_states, n_actions = policy.shape
    q = matching(n_states, n_actions, 1, 0) if q is None else q
    state = rng.permutation(n) % n_states if balanced else rng.integers(n_states, size=n)
    state = state[np.arange(n) // run]
    action = (rng.random((n, 1)) > policy.cumsum(axis=1)[state, :-1]).sum(axis=1)
    action = action[np.maximum.accumulate(np.arange(n) * (rng.random(n) >= sticky))]
    columns = {"state": state, "action": action, "reward": 1.0 * (rng.random(n) < q[state, action])}
    return columns | {name: np.full(n, label) for name, label in labels.items()}


def table(blocks):
    blocks = list(blocks)
    return pd.DataFrame({name: np.concatenate([b[name] for b in blocks]) for name in blocks[0]})
