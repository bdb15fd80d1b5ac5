"""The tasks and behavioural measures of Lai & Gershman (2024), with that paper's conventions."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr

from pcutils.complexity import from_counts
from pcutils.theory.optimal import reward_at
from pcutils.theory.softmax import describe

CONDITIONS = ("Q1", "Q2")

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
    q = states[["q1", "q2", "q3"]].median().to_numpy()
    return q, shown / shown.sum()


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
    counts = np.zeros((blocks.ngroups, 3, 4))  # blocks x states x (three actions and a miss)
    action = trials["action"].fillna(4).to_numpy(int)
    np.add.at(counts, (blocks.ngroup(), trials["state"] - 1, action - 1), 1)
    chosen = counts[..., :3]
    policy = chosen / chosen.sum(axis=2, keepdims=True)
    shown = counts.sum(axis=2)
    p_state = shown / shown.sum(axis=1, keepdims=True)
    entropy = entr(policy).sum(axis=2)  # in nats, for each block and state

    measures = blocks[["reward", "rt"]].mean()
    measures["complexity"] = from_counts(counts if estimator == "hutter" else chosen, estimator)
    measures["stochasticity"] = (p_state * entropy).sum(axis=1) / np.log(2)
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

    # For each trial and action, count the states of the trial's block in which that is correct.
    first_showing = states.cumcount() == 0
    is_correct = pd.DataFrame({a: first_showing & (correct == a) for a in (1, 2, 3)})
    n_correct = is_correct.groupby([trials[column] for column in block]).transform("sum")
    n_states = n_correct.sum(axis=1)
    has_common = 2 * n_correct.max(axis=1) >= n_states

    # With two states, the sum of both correct actions, less this state's, is the other state's.
    sum_of_correct = n_correct @ n_correct.columns
    common = n_correct.idxmax(axis=1).mask(n_states == 2, sum_of_correct - correct)
    other = 6 - common - correct  # The three actions add up to 6.

    action = trials["action"].fillna(0).astype(int)  # A miss is none of the three.
    errors = trials.assign(common=action == common, other=action == other)
    errors = errors[has_common & (common != correct)]
    by_state = errors.groupby([*block, "state"])[["common", "other"]].mean()
    rates = by_state.groupby(block).mean()
    rates["bias"] = rates["common"] - rates["other"]
    return rates.reset_index()


def fast_responders(trials: pd.DataFrame) -> pd.Index:
    """Give the participants who answered within `FAST_MS` on most of their trials."""
    share = (trials["rt"] <= FAST_MS).groupby(trials["participant"]).mean()
    return share.index[share > 0.5]


def select(all_trials: pd.DataFrame, **choices: str) -> pd.DataFrame:
    """Apply an analysis's exclusions.

    Parameters
    ----------
    all_trials
        The trials of `pcutils.load_tasks`. A fast responder is judged on all three tasks.
    **choices
        Any of ``duplicates``, ``fast_responders`` and ``misses``. Each is ``"dropped"``, or else
        as in the paper: ``"kept"`` or ``"as published"``.
    """
    exclusions = {
        "duplicates": all_trials["duplicate"],
        "fast_responders": all_trials["participant"].isin(fast_responders(all_trials)),
        "misses": all_trials["missed"],
    }
    keep = pd.Series(True, all_trials.index)
    for name, choice in choices.items():
        if name not in exclusions:
            raise ValueError(f"The exclusions are {', '.join(exclusions)}, not {name!r}.")
        if choice not in ("kept", "as published", "dropped"):
            raise ValueError(f"{name} must be 'kept', 'as published' or 'dropped', not {choice!r}.")
        if choice == "dropped":
            keep &= ~exclusions[name]
    return all_trials[keep]


def policy_measures(
    policies: Mapping[str, Iterable[NDArray[np.float64]]],
    design: Mapping[str, tuple[NDArray[np.float64], NDArray[np.float64]]],
) -> pd.DataFrame:
    """Give the exact measures of known policies, in the columns and units of `block_measures`.

    Parameters
    ----------
    policies
        For each condition, each agent's probabilities of the actions (columns) in the states.
    design
        For each condition, its reward table and state probabilities, as from `task_of`.
    """
    rows = {}
    for condition, agents in policies.items():
        for agent, policy in enumerate(agents):
            q, p_state = design[condition]
            choices = dict(zip(CHOICES, policy.ravel(), strict=True))
            rows[condition, agent] = describe(policy, q, p_state) | choices
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["condition", "participant"])
