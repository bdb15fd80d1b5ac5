"""Draw trials from a model."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.models.evaluation import Values, check_values, rows_of, values_for
from pcutils.models.fitting import resolve
from pcutils.models.likelihood import Likelihood, settings_of
from pcutils.models.model import Model
from pcutils.models.responses import Noise
from pcutils.models.sessions import learning_trials, to_sessions
from pcutils.theory.checks import check_task


def simulate(
    model: str | Model,
    task: ArrayLike | pd.DataFrame,
    parameters: Values | None = None,
    *,
    n_trials: int = 90,
    n_participants: int = 1,
    p_state: ArrayLike | None = None,
    rt: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate learners on a task. The draws come from the likelihood that `fit` maximises.

    Parameters
    ----------
    model : str or Model
        A name is a key of ``pcutils.models.MODELS``.
    task : array, list of arrays or DataFrame
        A states x actions table of the probability of a reward of 1, or a list of tables, one per
        block. Or a schedule with one row per trial and the columns ``participant``, ``block``,
        ``state`` and ``q1``, ``q2``..., each action's probability of reward on that trial.
    parameters : dict or DataFrame, optional
        Values by name, where any left out take typical values. Or a table with one row per
        participant, such as `fit` returns for this model.
    n_trials, n_participants : int
        Trials per block, and participants. A schedule or a table of parameters sets its own.
    p_state : array, optional
        The probability of each state, in every block. States are equally likely by default.
    rt : bool
        Draw response times too. A model with the LBA then chooses by its race.
    seed : int

    Returns
    -------
    DataFrame
        The schedule, with ``action`` (from 1), ``reward`` (0 or 1), ``n_actions`` and, if asked
        for, ``rt`` (ms).

    Examples
    --------
    >>> import pcutils
    >>> trials = pcutils.simulate("capacity", [[1, 0], [0, 1]], {"capacity": 0.3}, n_participants=5)
    >>> len(trials)
    450
    """
    model, rng = resolve(model, rt), np.random.default_rng(seed)
    if model.response.choose is None:
        raise ValueError(f"The {model.response.name} is not a distribution that can be drawn from.")
    own = rows_of(model, parameters) if isinstance(parameters, pd.DataFrame) else None
    values = values_for(model, {} if parameters is None else parameters)
    if isinstance(task, pd.DataFrame) and "state" in task:
        trials = task.drop(columns=["action", "reward", "rt", "missed"], errors="ignore")
    else:
        people = list(own or range(1, n_participants + 1))
        trials = _schedule(task, people, n_trials, p_state, rng)
    q = _reward_probabilities(trials)
    offered = (~np.isnan(q)).sum(axis=1)
    blank = trials.assign(action=0, reward=0, n_actions=offered)
    drawn = np.zeros((3, len(trials)))
    checked = learning_trials(blank, n_actions="n_actions", similar="different", no_state=())
    if checked.left_out:
        raise ValueError("Every row of a schedule needs a state.")
    for session in to_sessions(checked, settings_of([model])):
        likelihood = Likelihood(model, session)
        x = _vector(likelihood, values(session.participant))
        drawn[:, session.rows] = _play(likelihood, x, q[session.rows], rng)
    trials = trials.assign(action=drawn[0].astype(int) + 1, reward=drawn[1].astype(int))
    trials["n_actions"] = offered
    return trials.assign(rt=drawn[2]) if rt else trials


def _vector(likelihood: Likelihood, values: Mapping[Any, Any]) -> np.ndarray:
    check_values(likelihood.model, values)
    if "model" in values:
        return likelihood.vector(values)
    free = [name for name, p in likelihood.model.parameters.items() if p.free]
    if unknown := set(values) - {"participant", *likelihood.names, *free}:
        raise ValueError(
            f"{likelihood.model.name} has no free parameter {unknown.pop()!r} here. "
            f"It has {likelihood.names}."
        )
    return likelihood.vector(values, complete=False)


def _schedule(
    task: Any, people: list[Any], n_trials: int, p_state: Any, rng: np.random.Generator
) -> pd.DataFrame:
    if n_trials < 1 or not people:
        raise ValueError("n_trials and n_participants must be 1 or more.")
    several = isinstance(task, list | tuple | np.ndarray) and len(task) and np.ndim(task[0]) == 2
    blocks = []
    for number, table in enumerate(task if several else [task], start=1):
        q, p = check_task(table, p_state)
        state = rng.choice(len(q), len(people) * n_trials, p=p)
        columns = {
            "participant": pd.Series(people).repeat(n_trials).to_numpy(),
            "block": number,
            "trial": np.tile(np.arange(1, n_trials + 1), len(people)),
            "state": state + 1,
            **{f"q{a + 1}": q[state, a] for a in range(q.shape[1])},
        }
        blocks.append(pd.DataFrame(columns, index=np.arange(len(state)) // n_trials))
    return pd.concat(blocks).sort_index(kind="stable").reset_index(drop=True)


def _reward_probabilities(trials: pd.DataFrame) -> np.ndarray:
    count = sum(bool(re.fullmatch(r"q\d+", str(name))) for name in trials)
    names = [f"q{a + 1}" for a in range(max(count, 2))]
    if not set(names) <= set(trials):
        raise ValueError(
            "A task needs two actions or more; a schedule has columns q1, q2 and so on."
        )
    q = trials[names].to_numpy(dtype=float)
    absent = np.isnan(q)
    if ((q < 0) | (q > 1)).any() or absent[:, 0].any() or (absent[:, :-1] > absent[:, 1:]).any():
        raise ValueError("Each entry of the task must be a probability of reward, from 0 to 1.")
    return q


def _play(
    likelihood: Likelihood, x: np.ndarray, q: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the action, reward and response time of each trial of one session.

    The noise is drawn first. The learner then runs on provisional actions, which are replaced by
    the ones that its policies choose, until none changes. A policy depends on earlier trials only,
    so each pass settles at least one more trial in every block, and the result is exactly that of
    choosing trial by trial.
    """
    session, response = likelihood.session, likelihood.model.response
    assert response.choose is not None
    n, trial = len(q), np.arange(len(q))
    n_actions = session.blocks[:, 3].max()
    noise = Noise(*rng.uniform(1e-16, 1, (3, n)), *rng.uniform(1e-16, 1, (2, n, n_actions)))
    pays = rng.random((n, 1)) < q
    values = likelihood.by_block(x).repeat(session.blocks[:, 1] - session.blocks[:, 0], axis=0)
    given = dict(zip(likelihood.model.parameters, values.T, strict=True))
    given["available"] = ~np.isnan(q[:, :n_actions])
    for _ in range(n + 1):
        session.outcomes[0] = pays[trial, session.codes[1]]
        record = given | likelihood.record(x, score=False)
        if not np.isfinite(record["policy"]).all():
            raise ValueError(f"The policy of {likelihood.model.name} is not finite.")
        action = response.choose(record, noise)
        if (action == session.codes[1]).all():
            time = response.time(record, noise) if response.time else np.full(n, np.nan)
            return np.stack([action, session.outcomes[0], time])
        session.codes[1] = action
    raise ValueError(f"The policy of {likelihood.model.name} depends on trials still to come.")
