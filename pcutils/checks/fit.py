"""Put the data beside a fitted model's own simulations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

from pcutils.checks import figures
from pcutils.checks.built_in_measures import BUILT_IN_MEASURES, BuiltInMeasures
from pcutils.checks.experiments import Played, observed_outcomes, simulated_outcomes
from pcutils.checks.own_measures import Measure, OwnMeasures, check_measures
from pcutils.checks.replay import Replay, own_fits, parameter_tables, read
from pcutils.models.model import Model
from pcutils.models.resolving import resolve_all
from pcutils.models.splits import split_as_fitted
from pcutils.plotting.labels import levels
from pcutils.theory.arguments import check_count
from pcutils.trials.checked import RewardRange, Trials
from pcutils.trials.labels import Codes, Floats, subdivide
from pcutils.trials.names import find_columns, listing
from pcutils.trials.reader import Columns
from pcutils.trials.runs import with_conditions

#: Each condition has a panel of the figure. The limit also catches a column named by mistake.
MAX_CONDITIONS = 24
#: A measure that is constant may differ from its own simulations by this much.
ROUNDING = 1e-9
#: The columns of the results. The conditions' labels go after the first.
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
    measures = measures or {}
    check_measures(measures, BUILT_IN_MEASURES)
    checked = read(trials, fits, reading | {"reward_range": reward_range})
    if conditions is not None:  # These are set after reading, so that even the state may be one.
        checked = with_conditions(checked, find_columns(checked.table, conditions))
    models = resolve_all(model, checked.rt is not None)
    cell, cell_labels = _cells(checked)
    if fits is None:
        fits = own_fits(checked, models, seed=seed, n_jobs=n_jobs, progress=progress)

    comparisons = []
    kept_trials = []
    for each in models:
        tables = parameter_tables(fits, each, n_simulations, seed)
        as_fitted = split_as_fitted(each, tables[0])
        replay = Replay(checked, [as_fitted], tables[0])
        played = Played(checked, replay)
        played_cell = cell[replay.order]
        built_in = BuiltInMeasures(checked, replay, played_cell, estimator, unit)
        own = OwnMeasures(measures, played, played_cell)

        observed = observed_outcomes(checked, replay)
        data = np.concatenate([built_in(observed), own.of_data(observed)])

        experiments = tqdm(
            simulated_outcomes(replay, as_fitted, tables, n_simulations, seed),
            desc=f"Simulating {each.name}",
            total=n_simulations,
            leave=False,
            disable=None if progress else True,  # With None, the bar shows only on a terminal.
        )
        simulated = []
        for number, outcomes in enumerate(experiments, start=1):
            simulated.append(np.concatenate([built_in(outcomes), own(outcomes)]))
            if keep_trials:
                kept_trials.append(played.labelled(outcomes, model=each.name, simulation=number))

        rows = pd.concat([built_in.rows, own.rows])
        comparisons.append(rows.assign(model=each.name, **_side_by_side(data, simulated)))

    rows = _labelled(pd.concat(comparisons, ignore_index=True), cell_labels, unit)
    of_curves = rows["trial"].notna()
    table = rows[~of_curves].drop(columns="trial").reset_index(drop=True)
    curves = rows[of_curves].reset_index(drop=True)
    return FitCheck(
        table=table,
        curves=curves,
        rewards=replay.source,
        trials=pd.concat(kept_trials, ignore_index=True) if keep_trials else None,
    )


def _side_by_side(data: Floats, simulated: list[Floats]) -> dict[str, np.ndarray]:
    """Set each measure beside its simulations, leaving out any in which it has no value."""
    experiments = pd.DataFrame(simulated)
    low, high = experiments.quantile([0.025, 0.975]).to_numpy()
    outside = (data < low - ROUNDING) | (data > high + ROUNDING)
    mean = experiments.mean().to_numpy()
    return {"data": data, "simulated": mean, "low": low, "high": high, "outside": outside}


def _labelled(rows: pd.DataFrame, cell_labels: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Keep the comparisons that have data, and put each cell's labels in place of its number."""
    rows = rows.dropna(subset="data")
    clashes = {name: f"{name}_group" for name in cell_labels if name in _COLUMNS}
    labels = cell_labels.rename(columns=clashes).iloc[rows["cell"]].set_axis(rows.index)
    labelled = pd.concat([rows["model"], labels, rows[_COLUMNS[1:]]], axis=1)
    labelled.attrs = {"conditions": list(labels), "unit": unit}
    return labelled


def _cells(trials: Trials) -> tuple[Codes, pd.DataFrame]:
    """Give each trial's cell, or combination of conditions, and a row of labels for each cell."""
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
