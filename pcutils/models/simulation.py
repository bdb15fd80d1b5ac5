"""Draw trials from a model."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.models.block import Draws
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import Fitted, check_values, estimates, rows_of, values_for
from pcutils.models.resolving import resolve
from pcutils.models.responses import CHOICE, Noise
from pcutils.models.splits import split_as_fitted
from pcutils.theory.arguments import check_task
from pcutils.trials.learning import learning_trials
from pcutils.trials.names import fold
from pcutils.trials.numbers import numbers
from pcutils.trials.sessions import Session, to_sessions


def simulate(
    model: str | Model,
    task: ArrayLike | pd.DataFrame,
    parameters: Fitted | None = None,
    *,
    n_trials: int = 90,
    n_participants: int = 1,
    p_state: ArrayLike | None = None,
    rt: bool = False,
    feedback: Hashable = None,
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
        ``state`` and ``q1``, ``q2``..., each action's probability of reward on that trial, which
        is empty if the action is not on offer.
    parameters : dict, DataFrame or PopulationFit, optional
        Values by name, where any left out take typical values. Or a table with one row per
        participant, such as `fit` returns for this model.
    n_trials, n_participants : int
        Trials per block, and participants. A schedule or a table of parameters sets its own.
    p_state : array, optional
        The probability of each state, in every block. States are equally likely by default.
    rt : bool
        Draw response times too. A model with the LBA then chooses by its race.
    feedback : column name, optional
        A column of the schedule that is false on trials without feedback. Their reward is empty.
    seed : int

    Returns
    -------
    DataFrame
        The schedule, with ``action`` (from 1), ``reward`` (0 or 1), ``n_actions`` and, if asked
        for, ``rt`` (ms). If the actions on offer change within a block, ``option1``,
        ``option2``... list them, and `fit` reads those columns.

    Examples
    --------
    >>> import pcutils
    >>> trials = pcutils.simulate("capacity", [[1, 0], [0, 1]], {"capacity": 0.3}, n_participants=5)
    >>> len(trials)
    450
    """
    model, rng = resolve(model, rt), np.random.default_rng(seed)
    if model.response.time is None and model.response.kernel is not CHOICE.kernel:
        raise ValueError(f"The {model.response.name} is not a distribution that can be drawn from.")
    parameters = {} if parameters is None else estimates(parameters)
    model = split_as_fitted(model, parameters)
    own = rows_of(model, parameters) if isinstance(parameters, pd.DataFrame) else None
    values = values_for(model, parameters)
    if isinstance(task, pd.DataFrame) and ("state" in task or "participant" in task):
        if lacking := {"participant", "block", "state"} - set(map(fold, task)):
            raise ValueError(
                f"A schedule needs a column {min(lacking)!r}. If there is only one, fill it with 1."
            )
        trials = task.drop(columns=["action", "reward", "rt", "missed"], errors="ignore")
    elif isinstance(parameters, pd.DataFrame) and "splits" in parameters:
        raise ValueError(
            "This fit's parameters change between blocks. Give a schedule with its participants, "
            "blocks and predictors in place of a task, or use check_fit with keep_trials=True."
        )
    else:
        people = list(own or range(1, n_participants + 1))
        trials = _schedule(task, people, n_trials, p_state, rng)
    q = _reward_probabilities(trials)
    offered = ~np.isnan(q)
    counts = offered.sum(axis=1)
    reading: dict[str, Any] = {"similar": "different", "no_state": ()}
    blank = trials.assign(action=1, reward=1.0, n_actions=counts)
    checked = learning_trials(blank, (), feedback, n_actions="n_actions", **reading)
    if checked.left_out:
        raise ValueError("Every row of a schedule needs a state.")
    widest = np.asarray(checked.n_actions)[checked.run, None]
    if varying := (offered[checked.rows] != (np.arange(q.shape[1]) < widest)).any():
        listed = np.sort(np.where(offered, np.arange(1.0, q.shape[1] + 1), np.nan))
        options = {f"option{i + 1}": pd.array(listed[:, i], "Int64") for i in range(counts.max())}
        trials, blank = trials.assign(**options), blank.assign(**options, action=options["option1"])
        checked = learning_trials(blank, list(options), feedback, **reading)
    drawn = np.zeros((3, len(trials)))
    for session in to_sessions(checked, [model]):
        likelihood = Likelihood(model, session, "floats")
        x = _vector(likelihood, values(session.participant))
        keys = np.indices(session.available.shape)[1]
        if varying:
            keys = (
                checked.action.values.fillna(1).to_numpy(int)[session.per_trial(session.keys)] - 1
            )
        noise = draw_noise(session, rng)
        pays = rng.random((len(keys), 1)) < np.take_along_axis(q[session.rows], keys, axis=1)
        action, reward, time = play(likelihood, x, pays * session.reward[:, None], noise)
        drawn[:, session.rows] = keys[np.arange(len(keys)), action] + 1, reward, time
    reward = drawn[1] if np.isnan(drawn[1]).any() else drawn[1].astype(int)
    trials = trials.assign(action=drawn[0].astype(int), reward=reward, n_actions=counts)
    return trials.assign(rt=drawn[2]) if rt else trials


def _vector(likelihood: Likelihood, values: Mapping[Any, Any]) -> np.ndarray:
    check_values(likelihood.model, values)
    if "model" in values:
        return likelihood.vector(values)
    if unknown := set(values) - {"participant", *likelihood.names, *likelihood.model.free}:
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
    columns, words = zip(*(numbers(trials[n], None, {"": np.nan}) for n in names), strict=True)
    q = np.column_stack(columns)
    if any(words) or ((q < 0) | (q > 1)).any() or np.isnan(q).all(axis=1).any():
        raise ValueError("Each entry of the task must be a probability of reward, from 0 to 1.")
    return q


def draw_noise(session: Session, rng: np.random.Generator) -> Noise:
    """Draw the random numbers behind one run through a session."""
    n, n_actions = session.available.shape
    return Noise(*rng.uniform(1e-16, 1, (3, n)), *rng.uniform(1e-16, 1, (2, n, n_actions)))


def play(
    likelihood: Likelihood, x: np.ndarray, pays: np.ndarray, noise: Noise
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Let a learner choose for itself on a session's states, and give its actions, rewards and RTs.

    `pays` is trials x actions: the scaled reward that each would bring, or NaN without feedback.
    """
    model = likelihood.model
    session = likelihood.session
    values = session.per_trial(likelihood.by_block(x))
    given = dict(zip(model.parameters, values.T, strict=True))
    race = model.response.race(given, noise) if model.response.race else np.empty((0, 0, 0))
    draws = Draws(np.ascontiguousarray(pays, float), noise.choice, race)
    record = given | likelihood.record(x, session, draws)
    if not np.isfinite(record["policy"]).all():
        raise ValueError(f"The policy of {model.name} is not finite.")
    time = model.response.time(record, noise) if model.response.time else np.full(len(pays), np.nan)
    return record["action"], record["reward"], time
