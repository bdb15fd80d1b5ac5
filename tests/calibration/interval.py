"""The interval of one block's complexity, for responders from random to perfect."""

from functools import partial

import numpy as np
from scipy.stats import entropy

from pcutils import summarize
from tests.calibration import Experiment
from tests.calibration._people import block, matching, table


def responder(n_states, n_actions, skill):
    """It knows the right key on a share of trials, and otherwise guesses."""
    return matching(n_states, n_actions, skill, 0) + (1 - skill) / n_actions


def bits(policy):
    return entropy(policy.mean(axis=0), base=2) - entropy(policy, base=2, axis=1).mean()


def limits(blocks, n_actions):
    result = summarize(table(blocks), by="who", shuffles=0, frontier=False, n_actions=n_actions)
    return result[["complexity_low", "complexity_high"]].to_numpy().T


def covers(blocks, policies):
    (low, high), true = limits(blocks, policies[0].shape[1]), np.array(list(map(bits, policies)))
    return (low <= true + 1e-9) & (true <= high + 1e-9)


def design(rng, n_states, n_actions, n):
    """A responder of any skill, and the kind that is hardest to cover in a sparse table."""
    policies = [responder(n_states, n_actions, skill) for skill in (rng.random(), 0.8)]
    balanced = rng.random() < 0.5, True
    blocks = (block(rng, policies[i], n, balanced=balanced[i], who=i) for i in range(2))
    covered = covers(blocks, policies)
    return {("any skill", "coverage"): covered[0], ("80% skill, balanced", "coverage"): covered[1]}


def sticky(rng, size, n, run):
    """Half of the actions repeat the last one. Each state lasts for `run` trials."""
    blocks, policies = [], []
    # The chance that the action was last chosen afresh within the present run of one state.
    fresh = np.mean(1 - 0.5 ** np.arange(1, run + 1))
    for who, skill in enumerate((0, 0.8)):
        policy = responder(size, size, skill)
        blocks.append(block(rng, policy, n, sticky=0.5, run=run, who=who))
        policies.append(fresh * policy + (1 - fresh) / size)
    covered = covers(blocks, policies)
    return {("no skill", "coverage"): covered[0], ("80% skill", "coverage"): covered[1]}


def above_zero(rng):
    low, _ = limits([block(rng, responder(3, 3, 0.55), 90, who=0)], 3)
    return {("interval excludes zero", "power"): low[0] > 0}


DESIGNS = (2, 2, 40), (3, 3, 30), (3, 3, 90), (3, 3, 1002), (6, 3, 60), (6, 6, 60), (32, 4, 512)
EXPERIMENTS = [
    Experiment(f"{s} x {a}, {n:,} trials", partial(design, n_states=s, n_actions=a, n=n))
    for s, a, n in DESIGNS
] + [
    Experiment("A sticky key, 6 x 6, 60 trials", partial(sticky, size=6, n=60, run=1)),
    Experiment(
        "A sticky key, states in runs of 3, 3 x 3, 90 trials", partial(sticky, size=3, n=90, run=3)
    ),
    Experiment("70% correct, 3 x 3, 90 trials", above_zero),
]
