"""Simulate a design with known models and parameters, and see whether fitting finds them again."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import delayed
from matplotlib.figure import Figure
from scipy.special import expit, logit
from tqdm import tqdm

from pcutils.checks import figures
from pcutils.checks.experiments import parameter_vectors
from pcutils.checks.replay import Replay, own_fits, parameter_tables, read
from pcutils.models.fitting.individuals import fit_session, workers
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import rows_of
from pcutils.models.resolving import resolve_all
from pcutils.models.simulation import simulate
from pcutils.models.splits import split_as_fitted
from pcutils.theory.arguments import check_count
from pcutils.trials.checked import RewardRange, Trials
from pcutils.trials.names import fold
from pcutils.trials.reader import as_trials
from pcutils.trials.sessions import Session

#: The number of people who are simulated on a task, unless the user says otherwise.
N_PARTICIPANTS = 40
#: The SD of the default true values, in logits of each parameter's place within its range.
SPREAD = 0.7
#: Those values centre on a place within these limits, since a bound's logit is infinite.
CENTRE_LIMITS = (0.05, 0.95)
#: Values are rounded to this many decimals, so that numerical noise gives no correlation or ranks.
DECIMALS = 6
#: Models whose BICs are this close have tied, and share the win.
BIC_TIE = 1e-6


@dataclass(frozen=True, repr=False)
class Recovery:
    """The result of `recover`.

    Attributes
    ----------
    table : DataFrame
        A row for each ``model`` and ``parameter``: the ``correlation`` (Pearson's) and
        ``rank_correlation`` of true and recovered values; the mean ``bias`` and the ``rmse``, in
        the parameter's units; and the share of estimates that are ``at_bound``.
    parameters : DataFrame
        The ``true`` and ``recovered`` value for each simulated participant.
    confusion : DataFrame
        For each ``simulated`` model, the share of participants whom each model fits best by BIC.
    fits : DataFrame
        Every fit, with the model that was ``simulated`` and the ``repeat``.
    """

    table: pd.DataFrame
    parameters: pd.DataFrame
    confusion: pd.DataFrame
    fits: pd.DataFrame

    @cached_property
    def figure(self) -> Figure:
        """Recovered against true values, and the confusion matrix of two models or more."""
        return figures.recovery(self.table, self.parameters, self.confusion)

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string(index=False)}\n\n{self.confusion.round(2)}"


class _Simulated(NamedTuple):
    """One simulated participant."""

    likelihood: Likelihood  # has the model that was simulated, and the names of its parameters
    true_values: np.ndarray  # of those parameters
    repeat: int  # from 1
    session: Session  # with the simulated actions, rewards and response times


class _Estimate(NamedTuple):
    """A row of `Recovery.parameters`."""

    model: str
    participant: Hashable
    repeat: int
    parameter: str
    true: float
    recovered: float
    at_bound: bool


class _Accuracy(NamedTuple):
    """A row of `Recovery.table`."""

    model: Hashable
    parameter: Hashable
    correlation: Any
    rank_correlation: Any
    bias: float
    rmse: float
    at_bound: float


def recover(
    design: Any,
    models: str | Model | Sequence[str | Model],
    parameters: Any = None,
    *,
    n_repeats: int = 1,
    reward_range: RewardRange = None,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> Recovery:
    """Simulate each model on a design, and fit every model to each simulated participant.

    Parameters
    ----------
    design : DataFrame, array or list of arrays
        Your trials, whose rewards are found as in `check_fit`. Or a task or schedule, as in
        `simulate`.
    models : str, Model or a list of them
    parameters : DataFrame, population fit, a list of them, or dict, optional
        The true values. By default they are your participants' own fits or, for a task, a spread
        around typical values. A dict gives some by name, as a number or a range ``(low, high)``,
        and spreads the rest.
    n_repeats : int
        The number of times that each participant is simulated.
    reward_range, effort, seed, n_jobs, progress
        As in `fit`.
    **reading
        For trials, the keywords of `fit`. For a task, those of `simulate`; ``n_participants`` is
        40, or one for each row of a table of parameters.

    Returns
    -------
    Recovery
        With ``.table``, ``.parameters``, ``.confusion``, ``.fits`` and ``.figure``.

    Examples
    --------
    >>> import pcutils
    >>> result = pcutils.recover([[[0.8, 0.2], [0.2, 0.8]]] * 6, "rl", {"beta": (1, 8)})
    >>> result.table.set_index("parameter").loc["beta", "rank_correlation"].item() > 0.8
    True
    """
    check_count(n_repeats, "n_repeats")
    is_task = _is_task(design, reading)
    if is_task:
        chosen = resolve_all(models, bool(reading.get("rt")))
    else:
        trials = read(design, parameters, reading | {"reward_range": reward_range})
        chosen = resolve_all(models, trials.rt is not None)
        if parameters is None:
            parameters = own_fits(
                trials, chosen, effort=effort, seed=seed, n_jobs=n_jobs, progress=progress
            )

    # The true values are either drawn from ranges, or looked up in each model's tables.
    ranges: Mapping[str, Any] = {}
    tables: dict[str, list[Any]] = {}
    if isinstance(parameters, Mapping):
        ranges = parameters
    elif parameters is not None:
        for model in chosen:
            tables[model.name] = parameter_tables(parameters, model, n_repeats, seed)
        chosen = [split_as_fitted(model, tables[model.name][0]) for model in chosen]

    if is_task:
        first = chosen[0]
        people = list(rows_of(first, tables[first.name][0])) if tables else None
        guesses = _random_trials(design, people, seed, reading)
        trials = as_trials(guesses, reward_range=reward_range or (0, 1))

    simulated = []
    for number, model in enumerate(chosen):
        own_tables = tables.get(model.name, [])
        # Fits to these very trials record a scale of rewards, which the simulation must keep.
        earlier_fits = own_tables[0] if own_tables and not is_task else None
        replay = Replay(trials, [model, *chosen], earlier_fits)
        rng = np.random.default_rng([seed, number])
        simulated += _simulate(model, replay, own_tables, ranges, n_repeats, rng)
    _check_recoverable(simulated, chosen, ranges)

    # Every model is fitted to every model's simulations.
    size_of_job = len(trials.rows) * len(chosen) ** 2 * n_repeats * effort
    parallel = workers(n_jobs, size_of_job)
    jobs = (delayed(fit_session)(person.session, chosen, effort, seed) for person in simulated)
    results = tqdm(
        parallel(jobs),
        desc="Recovering",
        total=len(simulated),
        leave=False,
        disable=None if progress else True,  # With None, the bar shows only on a terminal.
    )
    return _gather(simulated, list(results), chosen)


def _is_task(design: Any, reading: dict[str, Any]) -> bool:
    """Say whether a design is a task or a schedule, and not trials that people have played."""
    if not isinstance(design, pd.DataFrame):
        return not isinstance(design, Trials)
    keywords_and_columns = {*reading, *map(fold, design)}
    if "action" in keywords_and_columns:
        return False
    if "state" in keywords_and_columns and "q1" not in keywords_and_columns:
        raise ValueError(
            "For trials, name the column of actions with action=. A schedule needs the columns "
            "q1, q2 and so on."
        )
    return True


def _random_trials(
    task: Any, people: list[Any] | None, seed: int, settings: dict[str, Any]
) -> Trials:
    """Give the trials of people who choose at random, so that a task can be replayed as data are.

    `people` names the participants, if a table of parameters does. `settings` are for `simulate`.
    """
    settings = {"n_participants": N_PARTICIPANTS} | settings
    (learner,) = resolve_all("rl", True)  # with response times, in case they are wanted
    guesser = learner.but(alpha=0.0)
    participants = None if people is None else pd.DataFrame({"participant": people})
    table = simulate(guesser, task, participants, seed=seed, **settings)
    reading = {
        "feedback": settings.get("feedback"),
        "rt": "rt" if settings.get("rt") else None,
        # The labels are the task's own, so there is nothing to ask about them.
        "similar": "different",
        "no_state": (),
    }
    return read(table, None, reading)


def _simulate(
    model: Model,
    replay: Replay,
    tables: list[Any],
    ranges: Mapping[str, Any],
    n_repeats: int,
    rng: np.random.Generator,
) -> list[_Simulated]:
    """Let one model play each participant's session `n_repeats` times.

    The repeats take their true values from `tables` in turn. With no tables, the values are drawn.
    """
    likelihoods = [Likelihood(model, session, "floats") for session in replay.sessions]
    simulated = []
    for repeat in range(n_repeats):
        if tables:
            vectors = parameter_vectors(model, tables[repeat % len(tables)], likelihoods)
        else:
            vectors = [_draw_values(likelihood, ranges, rng) for likelihood in likelihoods]
        by_session = replay.run(likelihoods, vectors, rng)
        for likelihood, true_values, outcomes in zip(likelihoods, vectors, by_session, strict=True):
            action, _, scaled_reward, rt = outcomes
            session = replace(likelihood.session, action=action, reward=scaled_reward, rt=rt)
            simulated.append(_Simulated(likelihood, true_values, repeat + 1, session))
    return simulated


def _draw_values(
    likelihood: Likelihood, ranges: Mapping[str, Any], rng: np.random.Generator
) -> np.ndarray:
    """Draw one person's parameters: uniformly in given ranges, or else around typical values."""
    # The spread is on the scale that fitting searches, where each parameter runs from 0 to 1.
    centre = likelihood.to_unit(likelihood.typical()).clip(*CENTRE_LIMITS)
    place = expit(rng.normal(logit(centre), SPREAD))
    values = likelihood.from_unit(place[None])[0]

    # A range may be for one level of a split parameter, or for all of them by their parent's name.
    for i, (name, parent) in enumerate(zip(likelihood.names, likelihood.parents, strict=True)):
        given = ranges.get(name, ranges.get(parent))
        if given is None:
            continue
        if np.shape(given) not in ((), (2,)):
            raise ValueError(f"Give {name} as a number or as (low, high), not {given!r}.")
        ends = np.broadcast_to(given, 2)
        for end in ends:
            likelihood.vector({name: end}, complete=False)  # This refuses a value out of bounds.
        low, high = sorted(ends)
        values[i] = rng.uniform(low, high)
    return values


def _check_recoverable(
    simulated: list[_Simulated], models: Sequence[Model], ranges: Mapping[str, Any]
) -> None:
    """Refuse a lone model with no free parameter, or a range for a parameter that no model has."""
    free: set[str] = set()
    for person in simulated:
        free.update(person.likelihood.names, person.likelihood.parents)
    if not free and len(models) == 1:
        raise ValueError(f"{models[0].name} has no free parameter, so there is nothing to recover.")
    for name in ranges:
        if name not in free:
            raise ValueError(f"No model has a free parameter {name!r}. They have {sorted(free)}.")


def _gather(
    simulated: list[_Simulated], results: list[list[dict[str, Any]]], models: Sequence[Model]
) -> Recovery:
    """Make the tables. For each simulated participant, `results` has a fit of each model."""
    fit_rows = []
    estimates = []
    for person, own_rows in zip(simulated, results, strict=True):
        true_model = person.likelihood.model
        for row in own_rows:
            fit_rows.append({"simulated": true_model.name, "repeat": person.repeat} | row)
        estimates += _estimates(person, own_rows[models.index(true_model)])

    fits = pd.DataFrame(fit_rows)
    parameters = pd.DataFrame(estimates, columns=list(_Estimate._fields))
    return Recovery(_accuracy(parameters), parameters, _confusion(fits), fits)


def _estimates(person: _Simulated, fit: dict[str, Any]) -> list[_Estimate]:
    """Set each of a simulated participant's true values beside the true model's fit."""
    likelihood = person.likelihood
    model = likelihood.model
    estimates = []
    for name, parent, true in zip(
        likelihood.names, likelihood.parents, person.true_values, strict=True
    ):
        # A parameter with a value in each block is judged on all of its values together.
        by_block = model.parameters[parent].by == "block"
        estimate = _Estimate(
            model=model.name,
            participant=person.session.participant,
            repeat=person.repeat,
            parameter=parent if by_block else name,
            true=true,
            recovered=fit[name],
            at_bound=f" {name} " in f" {fit['at_bound']} ",  # It has names, separated by spaces.
        )
        estimates.append(estimate)
    return estimates


def _accuracy(parameters: pd.DataFrame) -> pd.DataFrame:
    """Say how closely the recovered values of each parameter follow the true ones."""
    rows = []
    for (model, parameter), estimates in parameters.groupby(["model", "parameter"], sort=False):
        error = estimates["recovered"] - estimates["true"]
        rounded = estimates[["true", "recovered"]].round(DECIMALS)
        row = _Accuracy(
            model=model,
            parameter=parameter,
            correlation=rounded.corr("pearson").iloc[0, 1],
            rank_correlation=rounded.corr("spearman").iloc[0, 1],
            bias=error.mean(),
            rmse=(error**2).mean() ** 0.5,
            at_bound=estimates["at_bound"].mean(),
        )
        rows.append(row)
    return pd.DataFrame(rows, columns=list(_Accuracy._fields))


def _confusion(fits: pd.DataFrame) -> pd.DataFrame:
    """Give, for each simulated model, the share of participants whom each model fits best."""
    models = fits["model"].unique()
    # Each simulated participant has a row for each model, always in the same order.
    bic = fits["bic"].to_numpy().reshape(-1, len(models))
    true_model = fits["simulated"].to_numpy()[:: len(models)]
    best = bic <= bic.min(axis=1, keepdims=True) + BIC_TIE
    share_of_win = pd.DataFrame(best / best.sum(axis=1, keepdims=True), columns=models)
    confusion = share_of_win.groupby(true_model, sort=False).mean()
    return confusion.rename_axis(index="simulated", columns="best")
