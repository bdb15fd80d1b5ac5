"""`frequency_bias`, on learners with and without a bias towards frequent actions."""

import numpy as np
import pandas as pd

from pcutils import frequency_bias
from tests.calibration import Experiment

SHARED = np.eye(3)[[0, 0, 0, 1, 2]]  # one action is right in most states
NOISY = 0.2 + 0.6 * SHARED


def play(rng, q=SHARED, people=20, blocks=1, n=90, rotate=False, p_state=None, **agent):
    """Simulate softmax learners who differ in beta, or else agents with fixed `logits`.

    `own` is the SD of each person's liking for each key, and `shared` everyone's liking for the
    first. `sticky` fades by `decay` on each trial. `marginal` weights the log of a learnt P(a).
    With `rotate`, the frequent action changes from one group to the next.
    """
    usual = {"own": 0, "shared": 0, "sticky": 0, "decay": 0, "marginal": 0, "start": 0}
    agent, group, keys = usual | agent, np.arange(people * blocks), np.eye(q.shape[1])
    turn = (np.arange(len(keys)) - rotate * group[:, None]) % len(keys)
    pays = q[:, turn].swapaxes(0, 1)
    liking = agent["own"] * rng.normal(size=(people, len(keys))) + agent["shared"] * keys[0]
    liking, beta = liking[group // blocks], rng.lognormal(1.2, 0.4, (people, 1))[group // blocks]
    value, trace = np.full(pays.shape, float(agent["start"])), np.zeros(liking.shape)
    marginal = trace + 1 / len(keys)
    states, luck = rng.choice(len(q), (n, len(group)), p=p_state), rng.random((n, len(group)))
    actions, noise = np.zeros_like(states), liking + rng.gumbel(size=(n, *liking.shape))
    for t, state in enumerate(states):
        drive = agent["logits"][state] if "logits" in agent else beta * value[group, state]
        drive = drive + agent["sticky"] * trace + agent["marginal"] * np.log(marginal)
        actions[t] = action = (drive + noise[t]).argmax(axis=1)
        cell = group, state, action
        value[cell] += 0.2 * ((luck[t] < pays[cell]) - value[cell])
        trace = agent["decay"] * trace + keys[action]
        marginal += 0.05 * (keys[action] - marginal)
    columns = {"participant": group // blocks, "block": group % blocks, "state": states}
    columns |= {"action": actions, "reward": 1 * (luck < pays[group, states, actions])}
    return pd.DataFrame({k: np.broadcast_to(x, states.shape).T.ravel() for k, x in columns.items()})


def optimal(q, beta):
    """Give the logits of the optimal compressed policy, by Blahut and Arimoto's iteration."""
    marginal = np.ones(q.shape[1])
    for _ in range(2_000):
        odds = marginal * np.exp(beta * q)
        marginal = (odds / odds.sum(axis=1, keepdims=True)).mean(axis=0)
    return beta * q + np.log(marginal)


def experiment(description, frequency=None, repetition=None, **settings):
    """Each term's truth is 0 (false positives), a number (coverage), or "positive" (power)."""

    q = settings.get("q")  # It is needed only if rewards are random.

    def run(rng):
        trials = play(rng, **settings)
        try:
            result = frequency_bias(trials, by=["participant", "block"], q=q, n_actions=3)
        except ValueError as error:  # One or two people may make too few errors.
            assert "alternative that pays the same" in str(error)
            result = pd.DataFrame(np.nan, ["frequency", "repetition"], ["p", "low", "high"])
        outcomes = {}
        for term, truth in {"frequency": frequency, "repetition": repetition}.items():
            row, name = result.loc[term], f"frequency_bias: {term}"
            empty = 0 * row["p"]
            if truth == 0:
                outcomes[name, "false positives"] = empty + (row["p"] < 0.05)
            elif truth == "positive":
                outcomes[name, "power"] = empty + (row["low"] > 0)
            elif truth is not None:
                outcomes[name, "coverage"] = empty + (row["low"] <= truth <= row["high"])
        return outcomes

    return Experiment(description, run, quick=8)


LOGITS = optimal(SHARED, beta=2)
WEIGHT = (LOGITS[3, 0] - LOGITS[3, 2]) / (3 / 5 - 1 / 5)  # log P(a) against the share of states

EXPERIMENTS = [
    experiment("20 learners, each with a favourite key (SD 0.5)", 0, 0, own=0.5),
    experiment("20 learners, each with a favourite key (SD 1)", 0, 0, own=1),
    experiment("20 learners whose stickiness halves on each trial", 0, 1, sticky=1, decay=0.5),
    experiment(
        "20 learners whose stickiness fades by a fifth; random rewards",
        frequency=0,
        repetition=0.5,
        q=NOISY,
        sticky=0.5,
        decay=0.8,
    ),
    experiment(
        "60 sticky learners with favourite keys; uneven states, random rewards",
        frequency=0,
        q=0.2 + 0.6 * np.eye(3),
        p_state=[0.6, 0.3, 0.1],
        people=60,
        own=0.5,
        sticky=1,
        decay=0.5,
    ),
    experiment("20 learners who share a favourite key; keys rotated", 0, shared=1, rotate=True),
    experiment("2 learners, each with a favourite key (SD 1)", 0, 0, people=2, own=1),
    experiment(
        "6 learners with favourite keys and fading stickiness",
        frequency=0,
        repetition=1,
        people=6,
        own=0.5,
        sticky=1,
        decay=0.5,
    ),
    experiment(
        "1 learner with a favourite key; 6 blocks, keys rotated",
        frequency=0,
        repetition=0,
        people=1,
        blocks=6,
        rotate=True,
        own=1,
    ),
    experiment("20 optimal compressed policies, 90 trials each", "positive", 0, logits=LOGITS),
    experiment("6 optimal compressed policies, 300 trials", WEIGHT, people=6, n=300, logits=LOGITS),
    experiment(
        "30 learners who weight actions by a learnt marginal, 180 trials",
        "positive",
        people=30,
        n=180,
        marginal=1,
    ),
    experiment("10 learners with a sticky key", None, "positive", people=10, sticky=1),
]
