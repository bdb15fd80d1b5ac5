"""Fit a model to all participants at once, as a sample from a population."""

import warnings
from typing import Any

import pandas as pd
from joblib import cpu_count, effective_n_jobs

from pcutils.models.model import Model
from pcutils.models.population.hierarchy import Hierarchy, Predictors
from pcutils.models.population.methods import methods
from pcutils.models.population.result import ADVICE, PopulationFit
from pcutils.models.population.sampler import Run
from pcutils.models.population.sampling import MAX_ITERATIONS, sample
from pcutils.models.population.summary import Summary
from pcutils.models.resolving import resolve_all
from pcutils.trials.checked import RewardRange, Trials
from pcutils.trials.learning import learning_trials, remembered


def fit_population(
    trials: pd.DataFrame | Trials,
    model: str | Model,
    predictors: Predictors = None,
    seed: int = 0,
    *,
    reward_range: RewardRange = None,
    max_iterations: int = MAX_ITERATIONS,
    resume: PopulationFit | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> PopulationFit:
    """Fit a learning model hierarchically, with intervals for the population and for each person.

    On a link scale, people's parameters are jointly normal about means that depend on the
    predictors. Sixteen Markov chains run until they converge.

    Parameters
    ----------
    trials, reward_range, **reading
        As in `fit`.
    model : str or Model
    predictors : str or dict, optional
        A patsy formula such as ``"~ group * dose"`` for every parameter, or a dict that gives some
        parameters a formula each. A column may vary between people, or between one person's blocks:
        then each person has their own effect of it. Write ``C(site)`` for groups coded as numbers.
    seed : int
    max_iterations : int
        If the chains have not converged after this many, there is a warning and the estimates are
        empty. Convergence takes at least 100.
    resume : PopulationFit, optional
        An earlier fit of the same trials, model and predictors, whose chains are continued.
    n_jobs : int, optional
        The number of cores; by default all. The draws are the same for any number.
    progress : bool
        Show progress on a terminal.

    Returns
    -------
    PopulationFit

    Examples
    --------
    >>> import pcutils
    >>> task = [[[0.8, 0.2], [0.2, 0.8]]] * 4
    >>> trials = pcutils.simulate("rl", task, {"beta": 4}, n_participants=12)
    >>> beta = pcutils.fit_population(trials, "rl").population.iloc[0]
    >>> bool(beta["low"] < 4 < beta["high"])
    True
    """
    if not isinstance(model, str | Model):
        raise TypeError("fit_population takes one model. compare_populations takes several.")
    checked = learning_trials(trials, reward_range=reward_range, **reading)
    (chosen,) = resolve_all(model, checked.rt is not None)
    hierarchy = Hierarchy(checked, chosen, predictors)
    earlier = None if resume is None else _run_to_resume(resume, hierarchy)
    n_threads = cpu_count() if n_jobs is None else effective_n_jobs(n_jobs)
    outcome = sample(hierarchy, seed, max_iterations, n_threads, progress, earlier)

    seeds = [*(resume._seeds if resume else []), seed]
    summary = Summary(hierarchy, outcome)
    people = hierarchy.coding
    people.attrs["reading"] = remembered(reading)
    if outcome.shortfall:
        warnings.warn(
            f"The fit of {chosen.name} did not converge in {outcome.run.n_iterations} iterations "
            f"({outcome.shortfall}), so its estimates are empty. {ADVICE}",
            stacklevel=2,
        )
    return PopulationFit(
        **summary.tables(),
        shortfall=outcome.shortfall,
        methods=methods(hierarchy, outcome, seeds),
        _people=people,
        _posterior=summary.posterior(),
        _run=outcome.run,
        _seeds=seeds,
        _fingerprint=hierarchy.fingerprint,
    )


def _run_to_resume(fit: PopulationFit, hierarchy: Hierarchy) -> Run:
    if not isinstance(fit, PopulationFit):
        raise TypeError("resume takes what fit_population or load_population returned.")
    if fit._fingerprint != hierarchy.fingerprint:
        raise ValueError(
            "The fit to resume was of other trials, another model or other predictors. Give the "
            "same ones as before, or leave out resume to start afresh."
        )
    return fit._run
