"""The tasks and behavioural measures of Lai & Gershman (2024), with that paper's conventions."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr

from pcutils.complexity import from_counts
from pcutils.theory.optimal import beta_at, optimal_policy
from pcutils.theory.softmax import describe, softmax_beta_at, softmax_policy

CONDITIONS = ("Q1", "Q2")
RULES = ("Compression", "Softmax")

#: The columns that hold a policy: ``S2_A1`` is the probability of action 1 in state 2.
CHOICES = [f"S{state}_A{action}" for state in (1, 2, 3) for action in (1, 2, 3)]

#: A response this fast (ms) can hardly depend on the stimulus. It is the paper's non-decision time.
FAST_MS = 150


def task_of(
    trials: pd.DataFrame, condition: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Read a condition's reward table and state probabilities off the trials of one task.

    The table is the median over trials, since one participant had another table in Task 1.
    """
    states = trials[trials["condition"] == condition].groupby("state")
    shown = states.size().to_numpy()
    return states[["q1", "q2", "q3"]].median().to_numpy(), shown / shown.sum()


def block_measures(trials: pd.DataFrame, estimator: str) -> pd.DataFrame:
    """Summarise each block of one task.

    Parameters
    ----------
    trials
        One task's rows of `pcutils.load_tasks`.
    estimator
        ``"hutter"`` is the paper's: a prior of 0.1, with a miss counted as a fourth action. Any
        other estimator leaves misses out.

    Returns
    -------
    pandas.DataFrame
        Indexed by condition and participant. ``complexity`` and ``stochasticity`` are in bits.
        ``reward`` and ``rt`` (ms) include missed trials; the proportions in `CHOICES` do not.
    """
    if trials["task"].nunique() != 1:
        raise ValueError("Pass the trials of one task.")
    blocks = trials.groupby(["condition", "participant"])
    counts = np.zeros((blocks.ngroups, 3, 4))
    action = trials["action"].fillna(4).to_numpy(int)
    np.add.at(counts, (blocks.ngroup(), trials["state"] - 1, action - 1), 1)
    chosen = counts[..., :3]
    policy = chosen / chosen.sum(axis=2, keepdims=True)
    p_state = counts.sum(axis=2) / counts.sum(axis=(1, 2))[:, None]
    measures = blocks[["reward", "rt"]].mean()
    measures["complexity"] = from_counts(counts if estimator == "hutter" else chosen, estimator)
    measures["stochasticity"] = (p_state * entr(policy).sum(axis=2)).sum(axis=1) / np.log(2)
    measures[CHOICES] = policy.reshape(-1, 9)
    return measures


def fast_responders(trials: pd.DataFrame) -> pd.Index:
    """Give the participants who answered within `FAST_MS` on most of their trials."""
    share = (trials["rt"] <= FAST_MS).groupby(trials["participant"]).mean()
    return share.index[share > 0.5]


def variants(all_trials: pd.DataFrame, task: int) -> dict[str, pd.DataFrame]:
    """Give one task's `block_measures` by the paper's method, and with one change at a time."""
    trials = all_trials[all_trials["task"] == task]
    fast = trials["participant"].isin(fast_responders(all_trials))
    return {
        "Paper's sample": block_measures(trials, "hutter"),
        "No duplicates": block_measures(trials[~trials["duplicate"]], "hutter"),
        "No fast responders": block_measures(trials[~fast], "hutter"),
        "Corrected estimator": block_measures(trials, "jackknife"),
    }


def matched_betas(trials: pd.DataFrame, condition: str, complexity: pd.Series) -> pd.DataFrame:
    """Find, under each rule, the beta that gives each participant's complexity (bits)."""
    q, p_state = task_of(trials, condition)
    betas = {
        "Compression": beta_at(q, complexity, p_state),
        "Softmax": [softmax_beta_at(q, bits, p_state) for bits in complexity],
    }
    return pd.DataFrame(betas, index=complexity.index)


def predict(trials: pd.DataFrame, rule: str, betas: Iterable[pd.Series]) -> pd.DataFrame:
    """Give the exact measures of agents who know the reward table, laid out as `block_measures`.

    Parameters
    ----------
    trials
        One task's trials, from which only the design is read.
    rule
        One of `RULES`.
    betas
        Each participant's beta in Q1, and each participant's beta in Q2.
    """
    if rule not in RULES:
        raise ValueError(f"rule must be one of {RULES}, not {rule!r}.")
    rows = {}
    for condition, values in zip(CONDITIONS, betas, strict=True):
        q, p_state = task_of(trials, condition)
        for participant, beta in values.items():
            if rule == "Softmax":
                policy = softmax_policy(q, beta)
            else:
                policy = optimal_policy(q, beta, p_state).policy
            choices = dict(zip(CHOICES, policy.ravel(), strict=True))
            rows[condition, participant] = describe(policy, q, p_state) | choices
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["condition", "participant"])
