"""Summarise a table of trials: one row of measures for each participant, block or condition."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pcutils.complexity import from_counts, stochasticity
from pcutils.measures.gaps import gaps
from pcutils.measures.shuffle import shuffle_p
from pcutils.measures.uncertainty import complexity_interval, design_effect
from pcutils.trials.checked import Trials
from pcutils.trials.counts import Batch, count_repeats, mean_by, tally
from pcutils.trials.labels import Codes
from pcutils.trials.reader import Columns, as_trials
from pcutils.trials.tasks import run_tasks


def summarize(
    trials: pd.DataFrame | Trials,
    state: Columns = "state",
    action: Hashable = "action",
    reward: Hashable = "reward",
    by: Columns = None,
    missed: Any = None,
    *,
    estimator: str = "jackknife",
    unit: str = "bits",
    miss_reward: float = 0,
    shuffles: int = 999,
    frontier: bool = True,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """Measure the policy of each run of trials, and its distance from the frontier.

    Parameters
    ----------
    trials, state, action, reward, by, missed, **reading
        As in `check_trials`. With ``reward=None`` there is no reward or frontier. Without `q` or
        `correct`, the reward table is estimated from each run's own trials, or if rewards are
        random from all the runs that are shown to share it.
    estimator : {"jackknife", "plugin", "hutter"}
        How ``complexity`` and ``stochasticity`` are estimated. The interval is always around the
        bias-corrected default.
    unit : {"bits", "nats"}
        The unit of complexity and stochasticity.
    miss_reward : float
        What a miss earns in ``reward_per_trial``. Its own cell is not read, as it is often a code.
    shuffles : int
        The number of shuffles in the test against chance; 0 skips it.
    frontier : bool
        Whether to solve each run's frontier.
    seed : int
        Seeds the shuffles, and the correction of a frontier estimated from random rewards.

    Returns
    -------
    pandas.DataFrame
        One row per run and condition: their labels; ``n_trials`` (answered), ``n_missed``,
        ``n_states`` and ``n_actions``; ``complexity``, its 95% interval from ``complexity_low`` to
        ``complexity_high``, and ``p_shuffle``; ``stochasticity``, H(A|S); mean ``reward`` of
        answered trials, ``reward_per_trial`` with misses counted, and ``rt``, in the table's units;
        ``q_source``; ``frontier_reward`` and ``gap``, the reward forgone at that complexity; and
        ``above_frontier``. When ``n_unknown`` cells of Q are unknown, ``gap_min`` and ``gap_max``
        bound the gap, which is NaN unless they agree. ``gap_note`` says why a gap is NaN.
        ``attrs["left_out"]`` counts the rows that were not trials, by reason.

    Examples
    --------
    >>> import pandas as pd
    >>> import pcutils
    >>> trials = pd.DataFrame({"state": list("xyxy"), "action": ["f", "j", "f", ""], "reward": 1})
    >>> pcutils.summarize(trials)[["n_trials", "n_missed", "reward"]]
       n_trials  n_missed  reward
    0         3         1     1.0
    """
    if not isinstance(shuffles, int | np.integer) or shuffles < 0:
        raise ValueError(f"shuffles must be a whole number, 0 or more, not {shuffles!r}.")
    if not isinstance(miss_reward, Real) or not np.isfinite(float(miss_reward)):
        raise ValueError(f"miss_reward must be a number, not {miss_reward!r}.")
    used = as_trials(
        trials, state=state, action=action, reward=reward, by=by, missed=missed, **reading
    ).by_condition
    batches = tally(used)
    stays, repeats = count_repeats(used)
    parts = [_policies(batch, stays, repeats, estimator, unit) for batch in batches]
    result = pd.concat(parts).reindex(used.runs.index)  # A run of misses gets an empty row.
    sizes = ["n_trials", "n_states", "n_actions"]
    result[sizes] = result[sizes].fillna(0).astype(int)
    n_trials = result["n_trials"].to_numpy()
    n_missed = used.n_missed
    result.insert(1, "n_missed", n_missed)
    if shuffles:
        p = shuffle_p(used, batches, shuffles, seed)
        result.insert(result.columns.get_loc("stochasticity"), "p_shuffle", p)
    if used.reward is not None:
        mean_reward = mean_by(used.run, used.reward, n_trials)
        result["reward"] = mean_reward
        earned = np.where(n_trials > 0, mean_reward, 0)
        change_from_misses = (miss_reward - earned) * n_missed / (n_trials + n_missed)
        result["reward_per_trial"] = earned + change_from_misses
    if used.rt is not None:
        result["rt"] = mean_by(used.run, used.rt, n_trials)
    if frontier and used.reward is not None:
        result = result.join(gaps(result, used, run_tasks(used, batches), unit, seed))

    result = used.labelled(result)
    result.attrs = {"left_out": used.left_out, "unit": unit, "estimator": estimator}
    return result


def _policies(
    batch: Batch, stays: Codes, repeats: Codes, estimator: str, unit: str
) -> pd.DataFrame:
    """Measure the policies of one batch. `stays` and `repeats` are those of all the runs."""
    counts = batch.counts
    inflation = design_effect(counts, stays[batch.runs], repeats[batch.runs])
    low, high = complexity_interval(counts, unit, inflation)
    columns = {
        "n_trials": counts.sum(axis=(1, 2)),
        "n_states": counts.shape[1],
        "n_actions": counts.shape[2],
        "complexity": from_counts(counts, estimator, unit),
        "complexity_low": low,
        "complexity_high": high,
        "stochasticity": stochasticity(counts, estimator, unit),
    }
    return pd.DataFrame(columns, batch.runs)
