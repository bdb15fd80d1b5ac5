"""The tasks and behavioural measures of Lai & Gershman (2024), with that paper's conventions."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr

from pcutils.complexity import from_counts
from pcutils.theory.optimal import beta_at, optimal_policy, reward_at
from pcutils.theory.softmax import describe, softmax_beta_at, softmax_policy

CONDITIONS = ("Q1", "Q2")
RULES = ("Compression", "Softmax")

#: The columns that hold a policy: ``S2_A1`` is the probability of action 1 in state 2.
CHOICES = [f"S{state}_A{action}" for state in (1, 2, 3) for action in (1, 2, 3)]

#: The bias in Tasks 1 and 2, in terms of `CHOICES`: how much more often A1 is chosen than the
#: action that pays the same in Q2, averaged over S2 and S3.
BIAS = {1: "(S2_A1 - S2_A3 + S3_A1 - S3_A2) / 2", 2: "(S2_A1 - S2_A2 + S3_A1 - S3_A3) / 2"}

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


def shortfall(trials: pd.DataFrame, measures: pd.DataFrame, condition: str) -> pd.Series:
    """Give how far each participant's reward per trial lies below the frontier."""
    q, p_state = task_of(trials, condition)
    points = measures.loc[condition]
    return reward_at(q, points["complexity"], p_state) - points["reward"]


def biases(trials: pd.DataFrame) -> pd.DataFrame:
    """Give each participant's bias of Figs 4C, 5C and 7C, as a difference in proportions."""
    one, two, three = (block_measures(own, "plugin") for _, own in trials.groupby("task"))
    columns = {
        "task1": one.loc["Q2"].eval(BIAS[1]),
        "task2": two.loc["Q2"].eval(BIAS[2]),
        "task3": three.loc["Q2", "S3_A1"] - three.loc["Q1", "S3_A1"],
    }
    return pd.DataFrame(columns)


def set_size_biases(trials: pd.DataFrame) -> pd.DataFrame:
    """Measure the bias of Fig 6 in each block that has a common action.

    That is an action which is correct in at least half of the states, but not in all; a tie goes
    to the lower one. With two states, each state's common action is the other's correct one.

    Parameters
    ----------
    trials
        Rows of `pcutils.load_set_size` or `pcutils.load_collins2014`. Any misses count as trials.

    Returns
    -------
    pandas.DataFrame
        One row per ``set_size``, ``participant`` and ``block``: the proportions of the ``common``
        action and of the ``other`` wrong one, averaged over the states in which the common action
        is wrong, and their difference, ``bias``.
    """
    block = ["set_size", "participant", "block"]
    states = trials.groupby([*block, "state"])
    correct = states["correct_action"].transform("first")
    # For each action, the number of states in the trial's block for which it is correct.
    suits = pd.DataFrame({a: (correct == a) & (states.cumcount() == 0) for a in (1, 2, 3)})
    suits = suits.groupby([trials[column] for column in block]).transform("sum")
    n_states = suits.sum(axis=1)
    common = suits.idxmax(axis=1).mask(n_states == 2, suits @ suits.columns - correct)
    other = 6 - common - correct  # The three actions add up to 6.
    action = trials["action"].fillna(0).astype(int)
    errors = trials.assign(common=action == common, other=action == other)
    errors = errors[(2 * suits.max(axis=1) >= n_states) & (common != correct)]
    rates = errors.groupby([*block, "state"])[["common", "other"]].mean().groupby(block).mean()
    return rates.assign(bias=rates["common"] - rates["other"]).reset_index()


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
        One task's trials, from which only the rewards and the states' frequencies are read.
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
