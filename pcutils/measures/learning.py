"""Follow a policy through a block, in a sliding window."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from pcutils.complexity import from_counts
from pcutils.theory.arguments import check_count
from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.labels import positions
from pcutils.trials.reader import Columns, as_trials
from pcutils.trials.restarts import require_order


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
    >>> trials = pd.DataFrame({"state": list("xyxyxyxy"), "action": list("fffffjfj")})
    >>> learning_curve(trials, reward=None, window=4, step=4, estimator="plugin")
       trial  n_trials  complexity
    0      4         4         0.0
    1      8         4         1.0
    """
    for name, size in ("window", window), ("step", step):
        if size is not None:
            check_count(size, name)
    used = as_trials(
        trials, state=state, action=action, reward=reward, by=by, missed=missed, **reading
    ).by_condition
    require_order(used)
    shown, batches = used.shown, tally(used)
    least = max(8, np.median(np.bincount(shown.run)) / 20)
    per_state = 2 * max(batch.counts.shape[2] for batch in batches)
    n_states = np.concatenate([[b.counts.shape[1]] * len(b.runs) for b in batches])
    if step is None:
        step = max(int(window or max(least, per_state * np.median(n_states))) // 4, 1)
    members, place = positions(shown.run, len(used.runs)), shown.answered.cumsum() - 1
    given = {name: x for name, x in (("reward", used.reward), ("rt", used.rt)) if x is not None}
    pieces = []
    for batch in batches:
        shape, size = batch.counts.shape[1:], batch.counts[0].size
        # A multiple of the step, so that all runs' windows end on the same trials.
        length = window or step * int(np.ceil(max(least, per_state * shape[0]) / step))
        for run, states, actions in zip(batch.runs, batch.states, batch.actions, strict=True):
            own, answered = place[members[run]], shown.answered[members[run]]
            cell = np.searchsorted(states, used.state.codes[own]) * shape[1]
            cell += np.searchsorted(actions, used.action.codes[own])
            every = sliding_window_view(np.arange(len(own)), min(length, len(own)))[::step]
            for rows in np.array_split(every, 1 + len(every) * (length + size) // 1_000_000):
                key = (np.arange(len(rows))[:, None] * size + cell[rows])[answered[rows]]
                counts = np.bincount(key, minlength=len(rows) * size).reshape(-1, *shape)
                piece = {"run": np.full(len(rows), run), "trial": rows[:, -1] + 1}
                piece["n_trials"] = counts.sum(axis=(1, 2))
                piece["complexity"] = from_counts(counts, estimator, unit)
                for name, values in given.items():
                    known = answered[rows] & ~np.isnan(x := values[own[rows]])
                    piece[name] = x.sum(1, where=known) / np.where(
                        known.any(1), known.sum(1), np.nan
                    )
                pieces.append(piece)
    curve = pd.DataFrame({name: np.concatenate([p[name] for p in pieces]) for name in pieces[0]})
    curve = curve.sort_values("run", kind="stable", ignore_index=True)
    return used.labelled(curve.drop(columns="run"), curve["run"])
