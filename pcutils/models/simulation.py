"""Draw trials from a model."""

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pcutils.models.block import Draws
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import Fitted, Values, check_values, estimates, rows_of, values_for
from pcutils.models.resolving import resolve
from pcutils.models.responses import CHOICE, Noise
from pcutils.models.splits import split_as_fitted
from pcutils.theory.arguments import check_task
from pcutils.trials.checked import Trials
from pcutils.trials.learning import learning_trials
from pcutils.trials.names import fold
from pcutils.trials.numbers import numbers
from pcutils.trials.sessions import Session, to_sessions

#: Uniform numbers start here, so that their logarithms and normal quantiles are finite.
LEAST_UNIFORM = 1e-16
#: Answers to the questions that the reader would ask of a schedule, whose labels are exact.
_AS_WRITTEN: dict[str, Any] = {"similar": "different", "no_state": ()}


class Played(NamedTuple):
    """What a learner did on each trial of a session."""

    action: np.ndarray  # from 0, among its block's actions
    reward: np.ndarray  # on the learner's scale
    rt: np.ndarray  # ms, or NaN if the model has no response times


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
    model = resolve(model, rt)
    rng = np.random.default_rng(seed)
    if model.response.time is None and model.response.kernel is not CHOICE.kernel:
        raise ValueError(f"The {model.response.name} is not a distribution that can be drawn from.")
    parameters = {} if parameters is None else estimates(parameters)
    model = split_as_fitted(model, parameters)
    values = values_for(model, parameters)

    if isinstance(task, pd.DataFrame) and ("state" in task or "participant" in task):
        schedule = _given_schedule(task)
    else:
        people = _people(model, parameters, n_participants)
        schedule = _schedule(task, people, n_trials, p_state, rng)
    q = _reward_probabilities(schedule)
    schedule, checked = _check_schedule(schedule, q, feedback)

    action = np.zeros(len(schedule), int)
    reward = np.zeros(len(schedule))
    time = np.zeros(len(schedule))
    for session in to_sessions(checked, [model]):
        likelihood = Likelihood(model, session, "floats")
        x = _vector(likelihood, values(session.participant))
        noise = draw_noise(session, rng)
        q_column = _q_columns(session, checked)
        p_reward = np.take_along_axis(q[session.rows], q_column, axis=1)
        is_paid = rng.random((len(p_reward), 1)) < p_reward
        # The session's own reward is 1, or NaN on a trial without feedback.
        played = play(likelihood, x, is_paid * session.reward[:, None], noise)

        action[session.rows] = q_column[np.arange(len(q_column)), played.action] + 1
        reward[session.rows] = played.reward
        time[session.rows] = played.rt

    trials = schedule.assign(
        action=action,
        reward=reward if np.isnan(reward).any() else reward.astype(int),
        n_actions=np.isfinite(q).sum(axis=1),
    )
    return trials.assign(rt=time) if rt else trials


def _given_schedule(task: pd.DataFrame) -> pd.DataFrame:
    """Check a user's schedule, and drop any responses that it holds."""
    lacking = {"participant", "block", "state"} - set(map(fold, task))
    if lacking:
        raise ValueError(
            f"A schedule needs a column {min(lacking)!r}. If there is only one, fill it with 1."
        )
    return task.drop(columns=["action", "reward", "rt", "missed"], errors="ignore")


def _people(model: Model, parameters: Values, n_participants: int) -> list[Any]:
    """Say who plays a task: those in a table of parameters, or else so many numbered people."""
    if not isinstance(parameters, pd.DataFrame):
        return list(range(1, n_participants + 1))
    if "splits" in parameters:
        raise ValueError(
            "This fit's parameters change between blocks. Give a schedule with its participants, "
            "blocks and predictors in place of a task, or use check_fit with keep_trials=True."
        )
    return list(rows_of(model, parameters))


def _check_schedule(
    schedule: pd.DataFrame, q: np.ndarray, feedback: Hashable
) -> tuple[pd.DataFrame, Trials]:
    """Read a schedule as trials with placeholder responses.

    If the actions on offer change within a block, the schedule comes back with columns of options.
    """
    offered = ~np.isnan(q)
    n_offered = offered.sum(axis=1)
    blank = schedule.assign(action=1, reward=1.0, n_actions=n_offered)
    checked = learning_trials(blank, (), feedback, n_actions="n_actions", **_AS_WRITTEN)
    if checked.left_out:
        raise ValueError("Every row of a schedule needs a state.")

    n_in_block = np.asarray(checked.n_actions)[checked.run, None]
    first_actions = np.arange(q.shape[1]) < n_in_block
    if np.array_equal(offered[checked.rows], first_actions):
        return schedule, checked

    actions = np.arange(1.0, q.shape[1] + 1)
    listed = np.sort(np.where(offered, actions, np.nan))  # NaN sorts last.
    options = {f"option{i + 1}": pd.array(listed[:, i], "Int64") for i in range(n_offered.max())}
    blank = blank.assign(**options, action=options["option1"])
    checked = learning_trials(blank, list(options), feedback, **_AS_WRITTEN)
    return schedule.assign(**options), checked


def _q_columns(session: Session, checked: Trials) -> np.ndarray:
    """Give trials x the block's actions: the place of each among the columns q1, q2..., from 0."""
    if checked.options is None:
        n_trials, n_actions = session.available.shape
        return np.tile(np.arange(n_actions), (n_trials, 1))
    labels = checked.action.values.fillna(1).to_numpy(int)
    return labels[session.per_trial(session.keys)] - 1


def _vector(likelihood: Likelihood, values: Mapping[Any, Any]) -> np.ndarray:
    """Give ``x``. A row of fits must be complete, and a user's own values need not be."""
    check_values(likelihood.model, values)
    if "model" in values:
        return likelihood.vector(values)
    unknown = set(values) - {"participant", *likelihood.names, *likelihood.model.free}
    if unknown:
        raise ValueError(
            f"{likelihood.model.name} has no free parameter {unknown.pop()!r} here. "
            f"It has {likelihood.names}."
        )
    return likelihood.vector(values, complete=False)


def _schedule(
    task: Any, people: list[Any], n_trials: int, p_state: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw everyone's states, with a block for each table of the task."""
    if n_trials < 1 or not people:
        raise ValueError("n_trials and n_participants must be 1 or more.")
    is_sequence = isinstance(task, list | tuple | np.ndarray)
    several = is_sequence and len(task) > 0 and np.ndim(task[0]) == 2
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
        person = np.arange(len(state)) // n_trials
        blocks.append(pd.DataFrame(columns, index=person))
    return pd.concat(blocks).sort_index(kind="stable").reset_index(drop=True)


def _reward_probabilities(trials: pd.DataFrame) -> np.ndarray:
    """Read the columns q1, q2... as trials x actions."""
    count = sum(bool(re.fullmatch(r"q\d+", str(name))) for name in trials)
    names = [f"q{a + 1}" for a in range(max(count, 2))]
    if not set(names) <= set(trials):
        raise ValueError(
            "A task needs two actions or more; a schedule has columns q1, q2 and so on."
        )
    read = [numbers(trials[name], None, {"": np.nan}) for name in names]
    q = np.column_stack([column for column, _ in read])
    has_words = any(words for _, words in read)
    out_of_range = ((q < 0) | (q > 1)).any()
    nothing_on_offer = np.isnan(q).all(axis=1).any()
    if has_words or out_of_range or nothing_on_offer:
        raise ValueError("Each entry of the task must be a probability of reward, from 0 to 1.")
    return q


def draw_noise(session: Session, rng: np.random.Generator) -> Noise:
    """Draw the random numbers behind one run through a session."""
    shape = session.available.shape
    choice, contaminant, time = rng.uniform(LEAST_UNIFORM, 1, (3, len(session.rows)))
    start, drift = rng.uniform(LEAST_UNIFORM, 1, (2, *shape))
    return Noise(choice, contaminant, time, start, drift)


def play(likelihood: Likelihood, x: np.ndarray, pays: np.ndarray, noise: Noise) -> Played:
    """Let a learner choose for itself on a session's states.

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
    return Played(record["action"], record["reward"], time)
