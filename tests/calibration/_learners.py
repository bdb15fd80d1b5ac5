"""Populations of learners, written from the equations, and a way to fit them."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from pcutils import fit_population

CHANCES = 0.2 + 0.6 * np.eye(3)
#: The median, and the SD of the logarithm of beta or of the log odds of a rate.
POPULATIONS = {
    "rl": {"beta": (5, 0.4), "alpha": (0.25, 0.7)},
    "fixed": {
        "beta": (2, 0.25),
        "alpha_theta": (0.08, 0.5),
        "alpha_v": (0.2, 0.7),
        "alpha_p": (0.03, 0.7),
    },
}


def people(rng, model, n, effect):
    """Draw each parameter. In odd-numbered people, beta is `effect` times as large."""
    drawn = {}
    for name, (median, sd) in POPULATIONS[model].items():
        noise = rng.normal(0, sd, n)
        drawn[name] = median * np.exp(noise) if name == "beta" else expit(logit(median) + noise)
    drawn["beta"] = (drawn["beta"] * effect ** (np.arange(n) % 2)).clip(0.1, 30)
    return drawn


def play(rng, p, n_blocks, n_trials):
    """Run the delta rule, or the actor-critic, through blocks with three states and actions."""
    n = len(p["beta"])
    who, each = np.arange(n).repeat(n_blocks), np.arange(n * n_blocks)
    p = {name: values[who] for name, values in p.items()}
    q, value = np.zeros((len(who), 3, 3)), np.zeros((len(who), 3))
    marginal, played = np.full((len(who), 3), 1 / 3), []
    for _ in range(n_trials):
        s = rng.choice(3, len(who), p=[0.5, 0.25, 0.25])
        policy = softmax(p["beta"][:, None] * q[each, s] + np.log(marginal), axis=1)
        a = (rng.random((len(who), 1)) > policy.cumsum(axis=1)[:, :2]).sum(axis=1)
        r = (rng.random(len(who)) < CHANCES[s, a]).astype(int)
        played.append([who, each % n_blocks, s, a, r])
        if "alpha" in p:
            q[each, s, a] += p["alpha"] * (r - q[each, s, a])
            continue
        delta = p["beta"] * r - np.log(policy[each, a] / marginal[each, a]) - value[each, s]
        value[each, s] += p["alpha_v"] * delta
        q[each, s] += (p["alpha_theta"] * delta * p["beta"])[:, None] * (np.eye(3)[a] - policy)
        marginal += p["alpha_p"][:, None] * (policy - marginal)
    rows = np.transpose(played, (2, 0, 1)).reshape(-1, 5)
    trials = pd.DataFrame(rows, columns=["participant", "block", "state", "action", "reward"])
    return trials.assign(group=np.where(trials["participant"] % 2, "b", "a"))


def two_sessions(rng, placebo, drug, n_blocks):
    """Let the same people play under each dose, with the parameters given for it."""
    first = play(rng, placebo, n_blocks, 60).assign(dose="placebo")
    second = play(rng, drug, n_blocks, 60).assign(dose="with drug")
    return pd.concat([first, second.assign(block=second["block"] + n_blocks)], ignore_index=True)


def fitted(trials, model, predictors):
    """Fit with default settings. One that does not converge is counted, and needs no warning."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return fit_population(trials, model, predictors, n_jobs=1, progress=False, n_actions=3)


def covered(intervals, truth):
    """Give the share of intervals that hold the truth, or NaN if they are empty."""
    holds = (intervals["low"] <= truth) & (truth <= intervals["high"])
    return np.nan if np.any(pd.isna(intervals["low"])) else np.mean(holds)
