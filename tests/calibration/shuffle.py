"""The shuffle test, on one responder who ignores the state or follows it, in many orders."""

import numpy as np
import pandas as pd

from pcutils import summarize
from tests.calibration import Experiment

N, KEYS = 120, np.eye(3)


def runs(length):
    return lambda rng: np.repeat(rng.integers(3, size=N), length)[:N]


def random_runs(mean):
    return lambda rng: np.cumsum((rng.random(N) < 1 / mean) * rng.integers(1, 3, size=N)) % 3


def cycle(length):
    return lambda rng: np.arange(N) // length % 3


def balanced(length):
    """Show each state for `length` trials, in a new order each time round."""
    return lambda rng: np.repeat([rng.permutation(3) for _ in range(N // 3 // length)], length)


def respond(rng, states, sticky=0.0, decay=0.0, drift=0.0, skill=0.0):
    """Choose by softmax. Likings for the keys have SD `drift`, and change over about 20 trials."""
    trace, liking, actions = np.zeros(3), rng.normal(size=3), []
    noise = skill * KEYS[states] + rng.gumbel(size=(len(states), 3))
    for drive, change in zip(noise, rng.normal(size=noise.shape), strict=True):
        liking = 0.95 * liking + (1 - 0.95**2) ** 0.5 * change
        actions.append((drive + sticky * trace + drift * liking).argmax())
        trace = decay * trace + KEYS[actions[-1]]
    return np.array(actions)


def experiment(description, order, sort=False, **responder):
    def run(rng):
        states = order(rng)
        actions = respond(rng, states, **responder)
        trials = pd.DataFrame({"trial": np.arange(N), "state": states, "action": actions})
        if sort:
            trials = trials.sort_values("state", kind="stable").drop(columns="trial")
        p = summarize(trials, reward=None, n_actions=3)["p_shuffle"].item()
        return {("shuffle test", "power" if "skill" in responder else "false positives"): p <= 0.05}

    return Experiment(description, run)


EXPERIMENTS = [
    experiment("Sticky key; states at random", runs(1), sticky=1.5),
    experiment("Sticky key; states in runs of 3", runs(3), sticky=1.5),
    experiment("Very sticky key; states in runs of 3", runs(3), sticky=3),
    experiment("Sticky key; states in a cycle of runs of 3", cycle(3), sticky=1.5),
    experiment("Sticky key; states in random runs, 4 on average", random_runs(4), sticky=1.5),
    experiment("Sticky key; states in six runs of 20", balanced(20), sticky=1.5),
    experiment("Fading stickiness; states in runs of 10", runs(10), sticky=1, decay=0.7),
    experiment("Drifting favourite key; states in runs of 3", runs(3), drift=1),
    experiment("Drifting favourite key; states in runs of 10", runs(10), drift=1),
    experiment("Alternating keys; states in a fixed cycle", cycle(1), sticky=-2),
    experiment("Alternating keys; states balanced in every 3 trials", balanced(1), sticky=-2),
    experiment("53% correct of 3 keys; states at random", runs(1), skill=0.8),
    experiment("53% correct of 3 keys; states in a cycle of runs of 3", cycle(3), skill=0.8),
    experiment("53% correct of 3 keys; states in a fixed cycle", cycle(1), skill=0.8),
    experiment("53% correct of 3 keys; states in six runs of 20", balanced(20), skill=0.8),
    experiment("53% correct of 3 keys; table sorted by state", runs(1), sort=True, skill=0.8),
]
