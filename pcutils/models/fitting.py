"""Fit models to each participant's trials, and score or trace them at given parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from pcutils.models.learners import MODELS
from pcutils.models.likelihood import Likelihood, settings_of
from pcutils.models.model import Model
from pcutils.models.responses import CHOICE, REGRESSION
from pcutils.models.search import AGREEMENT, maximise
from pcutils.models.sessions import Columns, Session, read_sessions

DEFAULT_MODELS = ("rl", "rl_sticky", "rlwm_free", "fixed", "capacity", "value")
Values: TypeAlias = Mapping[str, float] | pd.Series | pd.DataFrame


def resolve(model: str | Model, timed: bool) -> Model:
    """Return the model of that name, scoring choices alone unless ``timed``."""
    if not isinstance(model, Model):
        if model not in MODELS:
            raise ValueError(f"There is no model {model!r}. The models are {list(MODELS)}.")
        model = MODELS[model]
    return model if timed else model.but(response=CHOICE)


def fit(
    trials: pd.DataFrame,
    models: str | Model | Sequence[str | Model] | None = None,
    *,
    state: Columns = "state",
    action: str = "action",
    reward: str = "reward",
    participant: Columns = "participant",
    block: Columns = "block",
    rt: str | None = None,
    missed: Any = None,
    similar: str | None = None,
    n_actions: int | str | None = None,
    reward_range: tuple[float, float] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit learning models to each participant by maximum likelihood.

    A model never fits worse than a built-in or listed model that is nested in it.

    Parameters
    ----------
    trials : DataFrame
        One row per trial, in the order played, which is checked against any column ``trial``.
        Labels may be numbers or text.
    models : str, Model or a list of them, optional
        Names are keys of ``pcutils.models.MODELS``. By default ``rl``, ``rl_sticky``,
        ``rlwm_free``, ``fixed``, ``capacity`` and ``value``.
    state, action, reward : str
        Column names. A block's set size is the number of states that occur in it.
    participant, block : str, list of str or None
        The columns that identify each, or None if there is only one. Learning starts afresh in
        each block.
    rt : str, optional
        A column of response times in ms, to be scored with the choices. A trial whose time is
        zero or missing is learnt from but not scored. All built-in models share one model
        of response times. By default, choices alone are scored.
    missed : value or list, optional
        Actions that mean no response, besides empty ones. Such a trial is skipped. If an action
        looks like a miss, as -1 or "None" does, give it here, or give ``()`` if it is a choice.
    similar : {"same", "different"}, optional
        Whether labels such as "j" and "J" mean one thing. Needed only if there are any.
    n_actions : int or str, optional
        The number of actions on offer, or a column that gives it for each block. By default, the
        number of different actions in the table. Give it if keys differ between participants.
    reward_range : (float, float), optional
        The rewards that count as 0 and 1. By default, the lowest and highest in the table,
        unless they span over ten times what a typical participant's rewards do.
    effort : float
        Multiplies the number of independent searches, which is 3 to 8.
    seed : int
        Seeds the search. Results do not depend on ``n_jobs`` or on the joblib backend.
    n_jobs : int, optional
        The number of joblib workers; -1 uses all.
    progress : bool
        Show a progress bar on a terminal.

    Returns
    -------
    DataFrame
        One row per ``participant`` and ``model``, with ``response`` (the response model),
        ``checksum`` (of the choices and times scored, for `compare`),
        ``n_trials`` (scored), ``n_parameters``, ``log_likelihood`` and ``log_posterior`` (nats;
        equal unless a parameter has a prior), ``bic``, ``converged`` (two independent searches
        reached this maximum, to within 0.1), ``at_bound`` (the names of parameters on a bound)
        and the parameters. ``capacity`` is in nats; ``b1`` is in ms per nat and ``b2`` per bit.

    Examples
    --------
    >>> import pcutils
    >>> trials = pcutils.simulate("rl", [[[0.8, 0.2], [0.2, 0.8]]] * 20, {"beta": 4})
    >>> round(pcutils.fit(trials, "rl")["beta"].item())
    4
    """
    listed = DEFAULT_MODELS if models is None else models
    listed = [listed] if isinstance(listed, str | Model) else listed
    chosen = [resolve(model, rt is not None) for model in listed]
    for model in listed:
        if rt is None and isinstance(model, Model) and model.response not in (CHOICE, REGRESSION):
            raise ValueError(
                f"{model.name} has its own model of response times. Name their column in rt, or "
                "score choices alone with .but(response=pcutils.models.CHOICE)."
            )
    names = [model.name for model in chosen]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"Give one model or more, each with its own name, not {names}.")
    if not 0 < effort < math.inf:
        raise ValueError(f"effort must be a positive number, not {effort}.")
    sessions = read_sessions(
        trials,
        settings_of(chosen),
        state=state,
        action=action,
        reward=reward,
        participant=participant,
        block=block,
        rt=rt,
        missed=missed,
        similar=similar,
        n_actions=n_actions,
        reward_range=reward_range,
    )
    jobs = (delayed(fit_session)(session, chosen, effort, seed) for session in sessions)
    results = Parallel(n_jobs, return_as="generator")(jobs)
    bar = tqdm(results, "Fitting", len(sessions), leave=False, disable=None if progress else True)
    fits = pd.DataFrame([row for rows in bar for row in rows])
    fits.insert(3, "checksum", np.repeat([session.checksum for session in sessions], len(chosen)))
    fits.attrs["coding"] = sessions[0].coding
    return fits


def fit_session(
    session: Session, models: Sequence[Model], effort: float = 1.0, seed: int = 0
) -> list[dict[str, Any]]:
    """Fit each model to one session, nested models first, and return the rows of :func:`fit`."""
    pool = list(models)
    for response in (model.response for model in models):
        for built_in in MODELS.values():
            candidate = built_in.but(response=response)
            if not any(candidate.within(other) and other.within(candidate) for other in pool):
                pool.append(candidate)
    solved: dict[int, tuple[Likelihood, np.ndarray, bool]] = {}

    def solve(model: Model) -> tuple[Likelihood, np.ndarray, bool]:
        if id(model) not in solved:
            simpler = [solve(m) for m in pool if m.within(model) and not model.within(m)]
            likelihood = Likelihood(model, session)
            starts = [likelihood.embed(other.by_block(x)) for other, x, _ in simpler]
            solved[id(model)] = (likelihood, *_best(likelihood, starts, effort, seed))
        return solved[id(model)]

    # The optimiser's last digit depends on the number of BLAS threads, which joblib varies.
    with threadpool_limits(1):
        return [_row(*solve(model)) for model in models]


def _best(
    likelihood: Likelihood, starts: list[np.ndarray], effort: float, seed: int
) -> tuple[np.ndarray, bool]:
    if not likelihood.names:
        return np.empty(0), True
    nested = np.reshape(starts, (-1, len(likelihood.names)))
    found = [
        _search(likelihood, scale, nested, effort, seed) for scale in range(likelihood.n_scales)
    ]
    # The nested fits compete unchanged, since a trip through the unit cube rounds them.
    candidates = np.vstack([*(x for x, _ in found), nested])
    values = likelihood.log_posterior(candidates)
    searched = values[: len(found)]
    tied = np.sum(searched > searched.max() - AGREEMENT)
    return candidates[values.argmax()], bool(tied > 1 or found[searched.argmax()][1])


def _search(
    likelihood: Likelihood, scale: int, starts: np.ndarray, effort: float, seed: int
) -> tuple[np.ndarray, bool]:
    point, converged = maximise(
        lambda u: likelihood.log_posterior(likelihood.from_unit(u, scale)),
        likelihood.to_unit(starts, scale),
        np.random.default_rng(seed),
        effort,
    )
    return likelihood.from_unit(point[None], scale)[0], converged


def _scores(likelihood: Likelihood, x: np.ndarray) -> dict[str, Any]:
    model, session = likelihood.model, likelihood.session
    log_likelihood = likelihood(x[None]).item()
    if not math.isfinite(log_likelihood):
        raise ValueError(f"{model.name} gives participant {session.participant} no likelihood.")
    if not np.allclose(likelihood.record(x, score=False)["policy"].sum(axis=1), 1):
        raise ValueError(f"The policy of {model.name} does not sum to one on every trial.")
    timed = model.response.kernel is not CHOICE.kernel
    n_trials = int(np.isfinite(session.outcomes[int(timed)]).sum())
    return {
        "participant": session.participant,
        "model": model.name,
        "response": model.response.name,
        "n_trials": n_trials,
        "n_parameters": len(x),
        "log_likelihood": log_likelihood,
        "log_posterior": likelihood.log_posterior(x[None]).item(),
        "bic": len(x) * math.log(n_trials) - 2 * log_likelihood,
    }


def _row(likelihood: Likelihood, x: np.ndarray, converged: bool) -> dict[str, Any]:
    on_bound = np.abs(likelihood.to_unit(x) - 0.5) > 0.5 - 1e-4
    return {
        **_scores(likelihood, x),
        "converged": converged,
        "at_bound": " ".join(np.array(likelihood.names)[on_bound]),
        **dict(zip(likelihood.names, x, strict=True)),
    }


def _check_fitted(model: Model, fitted: list[Any]) -> None:
    if model.name not in fitted:
        raise ValueError(
            f"parameters holds fits of {fitted}, not of {model.name!r}. To borrow another model's "
            f"values, select its rows and set their 'model' to {model.name!r}."
        )


def check_values(model: Model, values: Mapping[Any, Any]) -> None:
    """Refuse a row of another model's fits, or a value that ``model`` would ignore."""
    if "model" in values:  # A row of fits, which has every parameter and much else.
        return _check_fitted(model, [values["model"]])
    free = [name for name, p in model.parameters.items() if p.free]
    split = tuple(f"{name}_" for name in free if model.parameters[name].by)
    for name in values:
        if name not in ("participant", *free) and not str(name).startswith(split):
            raise ValueError(f"{model.name} has no free parameter {name!r}. It has {free}.")


def values_by_participant(model: Model, parameters: pd.DataFrame) -> dict[Any, dict[Any, Any]]:
    """Return each participant's row of a table of parameters, such as a table of fits."""
    if "model" in parameters:
        _check_fitted(model, list(parameters["model"].unique()))
        parameters = parameters[parameters["model"] == model.name]
    people = parameters.get("participant", pd.Series(range(1, len(parameters) + 1)))
    if parameters.empty or people.duplicated().any():
        raise ValueError(f"parameters must have one row per participant for {model.name}.")
    return dict(zip(people, parameters.to_dict("records"), strict=True))


def _at(
    trials: pd.DataFrame, model: str | Model, parameters: Values, columns: dict[str, Any]
) -> Iterator[tuple[Likelihood, np.ndarray]]:
    whole = resolve(model, timed=True)  # Its RT parameters may be given even if they go unused.
    model = resolve(model, columns.get("rt") is not None)
    own = values_by_participant(model, parameters) if isinstance(parameters, pd.DataFrame) else None
    columns = getattr(parameters, "attrs", {}).get("coding", {}) | columns
    for session in read_sessions(trials, settings_of([model]), **columns):
        if own is not None and session.participant not in own:
            raise ValueError(f"parameters has no row for participant {session.participant}.")
        likelihood = Likelihood(model, session)
        values = dict(parameters) if own is None else own[session.participant]
        check_values(whole, values)
        yield likelihood, likelihood.vector(values)


def evaluate(
    trials: pd.DataFrame, model: str | Model, parameters: Values, **columns: Any
) -> pd.DataFrame:
    """Score trials at given parameters, for instance trials that were left out of the fit.

    Parameters
    ----------
    trials : DataFrame
    model : str or Model
    parameters : dict or DataFrame
        One value per parameter, or a table with a row per participant, such as `fit` returns.
        Another model's fits, and names that the model lacks, are refused.
    **columns
        The keywords of `fit` that describe the table, from ``state`` to ``reward_range``. A table
        that comes straight from `fit` remembers ``missed``, ``similar``, ``n_actions`` and
        ``reward_range``.

    Returns
    -------
    DataFrame
        One row per participant, with the columns of `fit` up to ``bic``; likelihoods are in nats.
    """
    pairs = _at(trials, model, parameters, columns)
    return pd.DataFrame(_scores(at, x) | {"checksum": at.session.checksum} for at, x in pairs)


def trace(
    trials: pd.DataFrame, model: str | Model, parameters: Values, **columns: Any
) -> pd.DataFrame:
    """Follow a learner through trials. The arguments are those of `evaluate`.

    Returns
    -------
    DataFrame
        With the index of ``trials``, and empty on a miss: ``beta``, ``cost`` (nats),
        ``log_likelihood`` (nats), ``p_chosen``, and the policy in the state shown as ``p1``,
        ``p2``... in the sorted order of the actions' labels.
    """
    pieces = []
    for scored, x in _at(trials, model, parameters, columns):
        session = scored.session
        record = Likelihood(scored.model, session, all_states=True).record(x)
        policy = record["policy"]
        piece = {name: record[name] for name in ("beta", "cost", "log_likelihood")}
        piece["p_chosen"] = policy[np.arange(len(policy)), session.codes[1]]
        piece |= {f"p{a + 1}": policy[:, a] for a in range(policy.shape[1])}
        pieces.append(pd.DataFrame(piece, index=session.rows))
    return pd.concat(pieces).reindex(range(len(trials))).set_axis(trials.index)
