"""The measures and models that Liu & Gershman (2025) use for their deadline experiment."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcutils.complexity import from_counts
from pcutils.mixed import mixed_model
from pcutils.papers.liu2025_tasks import SAFETY, experiment_table

#: The count that the paper's estimator adds to each cell.
PRIOR = 0.01

#: A participant who earns this much per trial or less, in any block, is in the low-reward cluster.
LOW_REWARD = 0.15

#: The paper's ten mixed models, each with the terms that it reports.
MODELS = {
    "complexity ~ deadline": ["deadline"],
    "reward ~ deadline": ["deadline"],
    "p_safety ~ deadline": ["deadline"],
    "rt ~ deadline": ["deadline"],
    "n_actions ~ deadline": ["deadline"],
    "rt ~ complexity": ["complexity"],
    "rt ~ n_actions": ["n_actions"],
    "rt ~ complexity * n_actions": ["complexity", "n_actions"],
    "reward ~ complexity * n_actions": ["complexity", "complexity:n_actions"],
    "loss ~ complexity * n_actions": ["complexity", "complexity:n_actions"],
}


def count_tables(trials: pd.DataFrame) -> NDArray[np.int64]:
    """Count the answered trials of each block by state and action.

    Parameters
    ----------
    trials
        Test trials from `load_deadline`.

    Returns
    -------
    numpy.ndarray
        Of shape ``(blocks, 6, 7)``, with the blocks in the order of `measure_blocks`.
    """
    if (trials["phase"] != "test").any():
        raise ValueError("These measures are for test trials only: use load_deadline().")
    answered = trials[~trials["missed"]]
    block = answered.groupby(["participant", "deadline"]).ngroup()
    counts = np.zeros((block.nunique(), *experiment_table().shape), dtype=np.int64)
    np.add.at(counts, (block, answered["state"] - 1, answered["action"].astype(int)), 1)
    return counts


def measure_blocks(
    trials: pd.DataFrame, *, estimator: str = "hutter", threshold: int = 1
) -> pd.DataFrame:
    """Measure each participant at each deadline as the paper does, leaving out missed trials.

    Parameters
    ----------
    trials
        Test trials from `load_deadline`.
    estimator
        The estimator of complexity, as in `policy_complexity`.
    threshold
        How many times an action must be chosen in a block to count towards ``n_actions``.

    Returns
    -------
    pandas.DataFrame
        One row per block with any response: ``participant``, ``deadline`` (s), ``reward`` (per
        trial), ``rt`` (s), ``complexity`` (bits), ``n_actions``, ``p_safety`` (the share of safety
        choices, averaged over states), ``loss`` (reward minus the frontier at that complexity, so
        negative below it) and ``low_reward`` (whether the participant is in that cluster).
    """
    counts = count_tables(trials)
    answered = trials[~trials["missed"]].groupby(["participant", "deadline"], as_index=False)
    blocks = answered[["reward", "rt"]].mean()
    blocks[["deadline", "rt"]] = blocks[["deadline", "rt"]] / 1000
    complexity = from_counts(counts, estimator, prior=PRIOR)
    visits = counts.sum(axis=2)
    return blocks.assign(
        complexity=complexity,
        n_actions=(counts.sum(axis=1) >= threshold).sum(axis=1),
        p_safety=np.nanmean(counts[..., SAFETY] / np.where(visits > 0, visits, np.nan), axis=1),
        loss=blocks["reward"] - np.interp(complexity, *_paper_frontier()),
        low_reward=blocks.groupby("participant")["reward"].transform("min") <= LOW_REWARD,
    )


def fit_models(blocks: pd.DataFrame, formulas: Iterable[str] = tuple(MODELS)) -> pd.DataFrame:
    """Fit the paper's mixed models as it does.

    Every term also varies by participant, and the t tests have the residual degrees of freedom.

    Parameters
    ----------
    blocks
        A table from `measure_blocks`.
    formulas
        Keys of `MODELS`; all ten by default.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``model`` and ``term``: the coefficients of `mixed_model`, ``blup_sd`` (the
        sample SD of the participants' predicted effects, which the paper prints as the
        random-effects SD), whether the paper ``reported`` the term, and the model's
        ``log_likelihood`` and ``singular``.
    """
    tables = {}
    for formula in formulas:
        fit = mixed_model(formula, blocks, "participant", formula.split("~")[1], df="residual")
        tables[formula] = fit.coefficients.assign(
            blup_sd=fit.random_effects.std(),
            reported=fit.coefficients.index.isin(MODELS[formula]),
            log_likelihood=fit.log_likelihood,
            singular=fit.singular,
        )
    return pd.concat(tables, names=["model"])


@cache
def _paper_frontier() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give the complexities (bits) and rewards between which the paper interpolates its frontier.

    Its grid of betas and its stopping rule put the curve up to 0.0003 below the exact one, which
    is enough to move the fourth digit of the model of reward loss.
    """
    q = experiment_table()
    points = [(0.0, q.mean(axis=0).max())]
    for beta in np.linspace(0.1, 15, 300):
        marginal, reward = np.ones(q.shape[1]), -np.inf
        for _ in range(500):
            joint = marginal * np.exp(beta * q)
            joint /= len(q) * joint.sum(axis=1, keepdims=True)
            marginal, previous, reward = joint.sum(axis=0), reward, (joint * q).sum()
            if abs(reward - previous) < 1e-8:
                break
        points.append((float(from_counts(joint, "plugin")), reward))
    complexity, height = np.array(sorted(points)).T
    return complexity, height
