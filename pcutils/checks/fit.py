"""Put the data beside a fitted model's own simulations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

from pcutils.checks import figures
from pcutils.checks.own_measures import Measure, OwnMeasures, Played, check_measures
from pcutils.checks.replay import Replay, own_fits, parameter_tables, read
from pcutils.complexity import from_counts
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import check_values, values_for
from pcutils.models.resolving import resolve_all
from pcutils.models.splits import split_as_fitted
from pcutils.plotting.labels import levels
from pcutils.theory.arguments import check_count
from pcutils.trials.checked import RewardRange, Trials
from pcutils.trials.labels import Codes, Floats, combine, subdivide
from pcutils.trials.names import find_columns, listing
from pcutils.trials.reader import Columns
from pcutils.trials.runs import with_conditions

MAX_CONDITIONS = 24
#: A measure that is constant may differ from its own simulations by this much.
ROUNDING = 1e-9
BUILT_IN_MEASURES = ("reward", "complexity", "action_bias", "repetition", "rt")
_COLUMNS = ["model", "measure", "trial", "data", "simulated", "low", "high", "outside"]


@dataclass(frozen=True, repr=False)
class FitCheck:
    """The result of `check_fit`.

    Attributes
    ----------
    table : DataFrame
        A row for each ``model``, condition and ``measure``: the mean over people in the ``data``,
        its mean when ``simulated``, the range from ``low`` to ``high`` that holds 95% of the
        simulated experiments, and whether the data are ``outside`` it.
    curves : DataFrame
        The same for reward, in bins of trials. ``trial`` is the middle of a bin.
    rewards : str
        Where the simulations' rewards came from.
    trials : DataFrame or None
        With ``keep_trials``, every simulated experiment: the answered rows of the table, with their
        ``model`` and ``simulation``, and with the simulated action, reward and response time.
    """

    table: pd.DataFrame
    curves: pd.DataFrame
    rewards: str
    trials: pd.DataFrame | None = None

    @cached_property
    def figure(self) -> Figure:
        """The learning curves and each measure, with the data over the simulations."""
        return figures.fit_check(self.table, self.curves)

    def __repr__(self) -> str:
        return self.table.round(3).to_string(index=False)


def check_fit(
    trials: pd.DataFrame | Trials,
    model: str | Model | Sequence[str | Model],
    fits: Any = None,
    *,
    conditions: Columns = None,
    measures: Mapping[str, Measure] | None = None,
    keep_trials: bool = False,
    n_simulations: int = 200,
    estimator: str = "jackknife",
    unit: str = "bits",
    reward_range: RewardRange = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    **reading: Any,
) -> FitCheck:
    """Let a fitted model choose for itself on each person's states, and compare it with them.

    The measures are ``reward`` (in the table's units), ``complexity`` (in `unit`), ``action_bias``
    (the share of a block's choices that go to its commonest action, less an even share),
    ``repetition`` (the share that repeat the last action) and, if it was fitted, ``rt`` (ms).

    Parameters
    ----------
    trials, reward_range, n_jobs, progress, **reading
        As in `fit`. What other actions would have paid comes from ``q`` or ``correct``, or from
        columns ``q1``, ``q2``... of expected rewards. Failing those, it is inferred.
    model : str, Model or a list of them
    fits : DataFrame, population fit or a list of them, optional
        As `fit` or `fit_population` returns. By default each participant is fitted here.
    conditions : column name or list of them, optional
        As in `check_trials`.
    measures : dict of str to callable, optional
        Further measures, by name. Each is a function from one person's answered trials in one
        condition to a number, or to NaN if they have none. It gets rows of the table with its own
        column names, in the order played, and is averaged over people.
    keep_trials : bool
        Return the simulated trials too, as ``.trials``.
    n_simulations : int
        The number of times that the whole experiment is simulated.
    estimator, unit
        As in `summarize`.
    seed : int

    Returns
    -------
    FitCheck
        With ``.table``, ``.curves``, ``.figure`` and ``.trials``.

    Examples
    --------
    >>> import pcutils
    >>> trials = pcutils.simulate("rl_sticky", [[0.7, 0.3], [0.3, 0.7]], {"stickiness": 2})
    >>> table = pcutils.check_fit(trials, "rl").table
    >>> table.set_index("measure").loc["repetition", "outside"].item()
    True
    """
    check_count(n_simulations, "n_simulations")
    check_measures(measures or {}, BUILT_IN_MEASURES)
    checked = read(trials, fits, reading | {"reward_range": reward_range})
    if conditions is not None:  # Here even the state may be one.
        checked = with_conditions(checked, find_columns(checked.table, conditions))
    models = resolve_all(model, checked.rt is not None)
    cell, labels = _conditions(checked)
    if fits is None:
        settings = {"seed": seed, "n_jobs": n_jobs, "progress": progress}
        fits = own_fits(checked, models, **settings)
    parts, kept = [], []
    for each in models:
        tables = parameter_tables(fits, each, n_simulations, seed)
        as_fitted = split_as_fitted(each, tables[0])
        replay = Replay(checked, [as_fitted], tables[0])
        built_in = _Measures(checked, replay, cell, estimator, unit)
        played = Played(checked, replay)
        own = OwnMeasures(measures or {}, played, cell[replay.order])
        data = np.concatenate([built_in(*built_in.observed), own.of_data(*built_in.observed)])

        experiments = _experiments(replay, as_fitted, tables, n_simulations, seed)
        quiet = None if progress else True
        bar = tqdm(
            experiments, f"Simulating {each.name}", n_simulations, leave=False, disable=quiet
        )
        simulated = []
        for number, outcomes in enumerate(bar, start=1):
            simulated.append(np.concatenate([built_in(*outcomes), own(*outcomes)]))
            if keep_trials:
                kept.append(played.labelled(*outcomes, model=each.name, simulation=number))
        rows = pd.concat([built_in.rows, own.rows])
        parts.append(rows.assign(model=each.name, **_side_by_side(data, simulated)))

    rows = pd.concat(parts, ignore_index=True).dropna(subset="data")
    labels = labels.rename(columns=lambda name: f"{name}_group" if name in _COLUMNS else name)
    labels = labels.iloc[rows["cell"]].set_axis(rows.index)
    rows = pd.concat([rows["model"], labels, rows[_COLUMNS[1:]]], axis=1)
    rows.attrs = {"conditions": list(labels), "unit": unit}
    table = rows[rows["trial"].isna()].drop(columns="trial").reset_index(drop=True)
    curves = rows.dropna(subset="trial").reset_index(drop=True)
    all_trials = pd.concat(kept, ignore_index=True) if keep_trials else None
    return FitCheck(table, curves, replay.source, all_trials)


def _experiments(
    replay: Replay, model: Model, tables: list[Any], n_simulations: int, seed: int
) -> Iterator[tuple[Codes, Floats, Floats]]:
    """Yield the actions, rewards and times of each experiment, each from the next of `tables`."""
    rng = np.random.default_rng(seed)
    likelihoods = [Likelihood(model, session, "floats") for session in replay.sessions]
    for i in range(n_simulations):
        if i < len(tables):
            values = values_for(model, tables[i])
            check_values(model, values(replay.sessions[0].participant))
            xs = [own.vector(values(own.session.participant)) for own in likelihoods]
        run = zip(*replay.run(likelihoods, xs, rng), strict=True)
        action, reward, _, time = map(np.concatenate, run)
        yield action, reward, time


def _side_by_side(data: Floats, simulated: list[Floats]) -> dict[str, np.ndarray]:
    """Set each measure beside its simulations, leaving out any in which it has no value."""
    experiments = pd.DataFrame(simulated)
    low, high = experiments.quantile([0.025, 0.975]).to_numpy()
    outside = (data < low - ROUNDING) | (data > high + ROUNDING)
    mean = experiments.mean().to_numpy()
    return {"data": data, "simulated": mean, "low": low, "high": high, "outside": outside}


def _conditions(trials: Trials) -> tuple[Codes, pd.DataFrame]:
    """Give each trial's condition, and a row of labels for each."""
    split = trials.by_condition
    cell = np.zeros(len(trials.rows), np.intp)
    labels = pd.DataFrame(index=[0])
    for name in trials.conditions:
        factor = levels(split.runs[name]).take(split.run)
        cell, labels = subdivide(cell, labels, factor)
    if len(labels) > MAX_CONDITIONS:
        raise ValueError(
            f"{listing(labels)} make {len(labels):,} conditions, and the limit is "
            f"{MAX_CONDITIONS}. Name fewer with --condition (conditions= in Python)."
        )
    return cell, labels


class _Measures:
    """Measures one experiment, real or simulated: by block, then by person, then by condition."""

    def __init__(
        self, trials: Trials, replay: Replay, cell: Codes, estimator: str, unit: str
    ) -> None:
        order, sessions = replay.order, replay.sessions
        state = np.concatenate([session.state for session in sessions])
        action = np.concatenate([session.action for session in sessions])
        reward = np.concatenate([session.reward for session in sessions])
        time = np.concatenate([session.rt for session in sessions])
        self.observed = action, np.asarray(trials.reward)[order], time
        run, cell = trials.run[order], cell[order]
        self.settings = estimator, unit
        person = trials.person[run]
        self.block, _, cells = combine(run, cell)  # A condition may be part of a block.
        first = np.unique(self.block, return_index=True)[1]
        self.n_actions = np.concatenate([s.per_trial(s.blocks["n_actions"]) for s in sessions])[
            first
        ]
        self.shape = len(first), state.max() + 1, self.n_actions.max()
        self.row = (self.block * self.shape[1] + state) * self.shape[2]
        self.follows = np.r_[np.nan, np.where(np.diff(run), np.nan, 0)]

        shown = pd.Series(trials.shown.run)
        trial = shown.groupby(shown).cumcount().to_numpy()[trials.shown.answered][order]
        last = pd.Series(trial).groupby(self.block).max().groupby(cells).median().to_numpy() + 1
        bins = np.ceil(last / np.ceil(last / 10)) / last  # per trial; about ten in all
        point, owners, _ = combine(cell, (trial * bins[cell] + 1e-9).astype(int))
        drawn = np.where(trial < last[cell], reward, np.nan)
        self.means = {
            "reward": _Mean(cell, person, reward),
            "complexity": _Mean(cells, person[first], np.full(len(first), state.max() or np.nan)),
            "action_bias": _Mean(cells, person[first], first),
            "repetition": _Mean(cell, person, self.follows),
            "rt": _Mean(cell, person, time),
            "curve": _Mean(point, person, drawn),
        }
        middle = pd.Series(trial + 1.0).where(~np.isnan(drawn)).groupby(point).mean().round(1)
        each = {"cell": range(cell.max() + 1)}
        rows = [pd.DataFrame(each | {"measure": name}) for name in list(self.means)[:-1]]
        curve = pd.DataFrame({"cell": owners, "measure": "reward", "trial": middle})
        self.rows = pd.concat([*rows, curve])

    def __call__(self, action: Codes, reward: Floats, time: Floats) -> Floats:
        counts = np.bincount(self.row + action, minlength=np.prod(self.shape)).reshape(self.shape)
        chosen = counts.sum(axis=1)
        bias = chosen.max(axis=1) / chosen.sum(axis=1) - 1 / self.n_actions
        repeats = np.r_[False, action[1:] == action[:-1]]
        values = reward, from_counts(counts, *self.settings), bias, repeats, time, reward
        return np.concatenate([f(x) for f, x in zip(self.means.values(), values, strict=True)])


class _Mean:
    """Averages within each person and then over people, by cell, where `known` is not NaN."""

    def __init__(self, cell: Codes, person: Codes, known: np.ndarray) -> None:
        self.kept = np.flatnonzero(~np.isnan(known))
        self.cell, self.size = cell[self.kept], cell.max() + 1
        own = np.unique(self.cell * (person.max() + 1) + person[self.kept], return_inverse=True)[1]
        self.weight = 1 / np.bincount(own)[own]
        total = np.bincount(self.cell, self.weight, self.size)
        self.total = np.where(total > 0, total, np.nan)

    def __call__(self, values: np.ndarray) -> Floats:
        return np.bincount(self.cell, self.weight * values[self.kept], self.size) / self.total
