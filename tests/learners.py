"""Simulated delta-rule learners, written without the library."""

import numpy as np
import pandas as pd

Q = 0.2 + 0.6 * np.eye(3)


def learners(blocks=(Q, Q), outcomes=None, n_people=4, n_trials=60, beta=5.0, seed=0):
    """Play each table of chances once. `outcomes` gives each block's worse and better reward."""
    rng, people, rows = np.random.default_rng(seed), np.arange(n_people), []
    for block, q in enumerate(blocks):
        value = np.zeros((n_people, *q.shape))
        pays = np.array(outcomes[block] if outcomes else (0, 1))
        for trial in range(n_trials):
            state = rng.integers(len(q), size=n_people)
            noise = rng.gumbel(size=(n_people, q.shape[1]))
            action = (beta * value[people, state] + noise).argmax(axis=1)
            reward = pays[(rng.random(n_people) < q[state, action]).astype(int)]
            value[people, state, action] += 0.3 * (reward - value[people, state, action])
            columns = {"participant": people + 1, "block": block + 1, "trial": trial + 1}
            columns |= {"state": state, "action": np.array(list("fjkl"))[action], "reward": reward}
            rows.append(pd.DataFrame(columns))
    return pd.concat(rows).sort_values("participant", kind="stable", ignore_index=True)
