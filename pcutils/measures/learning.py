"""Follow a policy through a block, in a sliding window."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from pcutils.complexity import from_counts
from pcutils.theory.arguments import check_count
from pcutils.trials.checked import Trials
from pcutils.trials.counts import Batch, tally
from pcutils.trials.labels import Codes, Floats, Mask, positions
from pcutils.trials.reader import Columns, as_trials
from pcutils.trials.restarts import require_order

#: A default window has so many trials for each pair of a state and an action.
TRIALS_PER_CELL = 2
#: It is never shorter than this, however small the task.
SHORTEST_WINDOW = 8
#: And a typical run is at most so many windows long, so that long runs get smoother curves.
WINDOWS_PER_RUN = 20
#: By default, so many steps make a typical window.
STEPS_PER_WINDOW = 4
#: Windows are measured about so many trials and cells at a time, to limit memory.
AT_ONCE = 1_000_000


class _Run(NamedTuple):
    """One run's trials in the order played, with its misses. Only `answered` is valid on a miss."""

    answered: Mask
    cell: Codes  # each trial's place in the run's table of counts, once that is flattened
    shape: tuple[int, ...]  # of that table: states, actions
    averaged: dict[str, Floats]  # each trial's reward and response time, if there are any


def learning_curve(
    trials: pd.DataFrame | Trials,
    state: Columns = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    by: Columns = None,
    missed: Any = None,
    *,
    window: int | None = None,
    step: int | None = None,
    estimator: str = "jackknife",
    unit: str = "bits",
    **reading: Any,
) -> pd.DataFrame:
    """Measure complexity and reward against trial, in each run.

    Parameters
    ----------
    trials, state, action, reward, by, missed, **reading
        As in `check_trials`.
    window, step : int, optional
        The trials in a window, misses included, and between one window and the next. By default a
        run's window has two trials for each pair of a state and an action, and at least a
        twentieth of a typical run; the step is a quarter of a typical window. Trials after the
        last whole window are not used, but a run shorter than a window is one. Short windows
        follow learning closely, and overstate complexity more.
    estimator, unit
        As in `summarize`.

    Returns
    -------
    pandas.DataFrame
        One row per run, condition and window: their columns, ``trial`` (the window's last, from 1),
        ``n_trials`` (answered), ``complexity`` in `unit`, and mean ``reward`` and ``rt``.

    Examples
    --------
    >>> import pandas as pd
    >>> import pcutils
    >>> trials = pd.DataFrame({"state": list("xyxyxyxy"), "action": list("fffffjfj")})
    >>> pcutils.learning_curve(trials, reward=None, window=4, step=4, estimator="plugin")
       trial  n_trials  complexity
    0      4         4         0.0
    1      8         4         1.0
    """
    if window is not None:
        check_count(window, "window")
    if step is not None:
        check_count(step, "step")
    used = as_trials(
        trials, state=state, action=action, reward=reward, by=by, missed=missed, **reading
    ).by_condition
    require_order(used)
    batches = tally(used)

    typical_run = np.median(np.bincount(used.shown.run))
    shortest = max(SHORTEST_WINDOW, typical_run / WINDOWS_PER_RUN)
    most_actions = max(batch.actions.shape[1] for batch in batches)

    def default_window(n_states: float) -> float:
        return max(shortest, TRIALS_PER_CELL * most_actions * n_states)

    if step is None:
        set_sizes = [len(states) for batch in batches for states in batch.states]
        typical_window = window or default_window(float(np.median(set_sizes)))
        step = max(int(typical_window) // STEPS_PER_WINDOW, 1)

    pieces = []
    for number, run in _runs(used, batches):
        n_states, n_actions = run.shape
        # A multiple of the step, so that all runs' windows end on the same trials.
        length = window or step * math.ceil(default_window(n_states) / step)
        n_trials = len(run.answered)
        windows = sliding_window_view(np.arange(n_trials), min(length, n_trials))[::step]
        size = len(windows) * (length + n_states * n_actions)
        for some in np.array_split(windows, 1 + size // AT_ONCE):
            piece = _measure(run, some, estimator, unit)
            piece["run"] = np.full(len(some), number)
            pieces.append(piece)

    columns = {}
    for name in pieces[0]:
        columns[name] = np.concatenate([piece[name] for piece in pieces])
    curve = pd.DataFrame(columns).sort_values("run", kind="stable", ignore_index=True)
    return used.labelled(curve.drop(columns="run"), curve["run"])


def _runs(trials: Trials, batches: list[Batch]) -> Iterator[tuple[int, _Run]]:
    """Yield the number and the trials of each run that has an answered one."""
    shown = trials.shown
    members = positions(shown.run, len(trials.runs))
    # Each shown trial's place among the answered ones. A miss borrows that of an earlier trial.
    place = shown.answered.cumsum() - 1
    columns = {"reward": trials.reward, "rt": trials.rt}
    given = {name: column for name, column in columns.items() if column is not None}
    for batch in batches:
        for number, states, actions in zip(batch.runs, batch.states, batch.actions, strict=True):
            own = place[members[number]]
            cell = np.searchsorted(states, trials.state.codes[own]) * len(actions)
            cell += np.searchsorted(actions, trials.action.codes[own])
            averaged = {name: column[own] for name, column in given.items()}
            answered = shown.answered[members[number]]
            yield number, _Run(answered, cell, (len(states), len(actions)), averaged)


def _measure(run: _Run, windows: Codes, estimator: str, unit: str) -> dict[str, np.ndarray]:
    """Give the curve's columns for some windows. Each row of `windows` lists one's trials."""
    n_windows = len(windows)
    n_cells = math.prod(run.shape)
    answered = run.answered[windows]
    offsets = n_cells * np.arange(n_windows)[:, None]  # so that one `bincount` does all windows
    cells = (offsets + run.cell[windows])[answered]
    counts = np.bincount(cells, minlength=n_windows * n_cells).reshape(n_windows, *run.shape)
    columns = {
        "trial": windows[:, -1] + 1,
        "n_trials": counts.sum(axis=(1, 2)),
        "complexity": from_counts(counts, estimator, unit),
    }
    for name, by_trial in run.averaged.items():
        values = by_trial[windows]
        known = answered & ~np.isnan(values)
        n_known = known.sum(axis=1)
        columns[name] = values.sum(axis=1, where=known) / np.where(n_known > 0, n_known, np.nan)
    return columns
