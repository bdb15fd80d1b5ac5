"""Compare models by how well their population fits predict blocks that were left out."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from scipy.special import logsumexp
from tqdm import tqdm

from pcutils.models.model import Model
from pcutils.models.population.hierarchy import Hierarchy, Predictors
from pcutils.models.population.sampling import MAX_ITERATIONS, sample
from pcutils.models.resolving import resolve_all
from pcutils.trials.checked import RewardRange, Trials
from pcutils.trials.labels import spelling
from pcutils.trials.learning import learning_trials
from pcutils.trials.runs import per_run
from pcutils.trials.sessions import Session


class HeldOut(NamedTuple):
    """What `compare_populations` returns. Scores are log predictive densities, in nats.

    Attributes
    ----------
    ranking : DataFrame
        Indexed by model, best first: ``held_out`` (a participant's mean score over all their
        blocks), ``delta`` (how far that lies below the best model's) with its paired standard error
        ``delta_se``, ``converged`` (in every fold; if not, those are empty) and ``shortfall`` (why
        not).
    participants : DataFrame
        A row per ``model``, ``fold`` and ``participant`` with a block in it: ``n_trials`` (left
        out) and ``held_out``.
    """

    ranking: pd.DataFrame
    participants: pd.DataFrame


def compare_populations(
    trials: pd.DataFrame | Trials,
    models: str | Model | Sequence[str | Model],
    predictors: Predictors = None,
    seed: int = 0,
    *,
    folds: int | Hashable = 3,
    reward_range: RewardRange = None,
    max_iterations: int = MAX_ITERATIONS,
    n_jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> HeldOut:
    """Leave out each fold of blocks in turn, fit each model's population to the rest, and predict.

    A participant's score is the log of their left-out blocks' likelihood, averaged over posterior
    draws. The scale of rewards and the actions are those of the whole table.

    Parameters
    ----------
    trials, predictors, seed, reward_range, max_iterations, progress, **reading
        As in `fit_population`. A dict of formulas may name parameters that only some models have.
    models : str, Model or a list of them
    folds : int or str
        The number of folds, into which blocks are dealt in turn. Or a column, such as the task,
        that is constant within a block: each of its values is a fold.
    n_jobs : int, optional
        The number of joblib workers, among which the fits are shared; -1 uses all. By default
        the fits take turns, each on all cores.

    Returns
    -------
    HeldOut

    Examples
    --------
    >>> import pcutils
    >>> task = [[[0.8, 0.2], [0.2, 0.8]]] * 4
    >>> trials = pcutils.simulate("rl_sticky", task, {"stickiness": 1}, n_participants=6)
    >>> pcutils.compare_populations(trials, ["rl", "rl_sticky"], folds=2).ranking.index[0]
    'rl_sticky'
    """
    checked = learning_trials(trials, reward_range=reward_range, **reading)
    chosen = resolve_all(models, checked.rt is not None)
    formulas = _predictors_of_each(chosen, predictors)
    for model in chosen:  # Refuse a bad formula or learner now, and not after the other fits.
        sessions = Hierarchy(checked, model, formulas[model.name]).sessions
    labels = _folds(checked, sessions, folds)
    names = pd.unique(np.concatenate(labels))
    if len(names) < 2:
        raise ValueError(f"folds={folds!r} puts every block in one fold, and leaves none to fit.")

    n_threads = cpu_count() if n_jobs is None else 1
    settings = {"seed": seed, "max_iterations": max_iterations, "n_threads": n_threads}
    jobs = [
        delayed(_predict)(checked, model, formulas[model.name], labels, fold, settings)
        for model in chosen
        for fold in names
    ]
    results = Parallel(n_jobs, return_as="generator")(jobs)
    bar = tqdm(results, "Fitting", len(jobs), leave=False, disable=None if progress else True)
    scores = pd.concat(bar, ignore_index=True)

    ranking = _ranking(scores)
    for name, shortfall in ranking.loc[~ranking["converged"], "shortfall"].items():
        warnings.warn(
            f"{name} has no score, because it did not converge {shortfall}. Raise max_iterations, "
            "or fix or narrow the parameters that trade off, with Model.but.",
            stacklevel=2,
        )
    return HeldOut(ranking, scores.drop(columns="shortfall"))


def _predictors_of_each(models: list[Model], predictors: Predictors) -> dict[str, Predictors]:
    """Give each model the formulas of its own parameters, and any that no model has, to refuse."""
    if not isinstance(predictors, Mapping):
        return {model.name: predictors for model in models}
    known = {name for model in models for name in model.free}
    formulas: dict[str, Predictors] = {}
    for model in models:
        of_others = known - set(model.free)
        formulas[model.name] = {n: text for n, text in predictors.items() if n not in of_others}
    return formulas


def _folds(trials: Trials, sessions: list[Session], folds: int | Hashable) -> list[np.ndarray]:
    """Give the fold of each of each participant's blocks."""
    if isinstance(folds, int | np.integer):
        if folds < 2:
            raise ValueError(f"folds must be 2 or more, or a column, not {folds}.")
        # Each person starts at another fold, so that no fold holds everyone's first block.
        return [(i + np.arange(len(s.blocks))) % folds + 1 for i, s in enumerate(sessions)]
    by_run = np.array([spelling(label) for label in per_run(trials, folds)], object)
    return [by_run[session.runs] for session in sessions]


def _predict(
    trials: Trials,
    model: Model,
    predictors: Predictors,
    labels: list[np.ndarray],
    fold: Hashable,
    settings: dict[str, Any],
) -> pd.DataFrame:
    """Fit the blocks outside a fold, and score each person's blocks in it."""
    hierarchy = Hierarchy(trials, model, predictors)  # Compiled learners don't travel to workers.
    in_fold = [own == fold for own in labels]
    outcome = sample(hierarchy.only([~own for own in in_fold]), **settings)

    left_out = hierarchy.only(in_fold)
    people = np.concatenate(outcome.run.draws.people)
    rows = []
    for i in np.flatnonzero([own.any() for own in in_fold]):
        score = np.nan
        if not outcome.shortfall:
            log_likelihood = left_out.scorer(np.array([i]))(people[:, [i]])
            score = logsumexp(log_likelihood, b=1 / len(people))
        session = hierarchy.sessions[i]
        n_trials = session.lengths[in_fold[i]].sum()
        rows.append((model.name, fold, session.participant, n_trials, score))
    scores = pd.DataFrame(rows, columns=["model", "fold", "participant", "n_trials", "held_out"])
    why_not = f"without fold {fold} ({outcome.shortfall})"
    return scores.assign(shortfall=why_not if outcome.shortfall else "")


def _ranking(scores: pd.DataFrame) -> pd.DataFrame:
    shortfall = scores.groupby("model")["shortfall"].max()  # Any text is greater than none.
    totals = scores.groupby(["participant", "model"], sort=False)["held_out"].sum().unstack()
    totals[shortfall.index[shortfall != ""]] = np.nan
    totals = totals[totals.mean().sort_values(ascending=False, kind="stable").index]
    delta = totals.rsub(totals.iloc[:, 0], axis=0)
    ranking = {"held_out": totals.mean(), "delta": delta.mean(), "delta_se": delta.sem()}
    return pd.DataFrame(ranking).assign(converged=shortfall == "", shortfall=shortfall)
