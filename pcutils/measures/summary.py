"""Summarise a table of trials: one row of measures for each participant, block or condition."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from pcutils.complexity import from_counts
from pcutils.measures.uncertainty import Z95, complexity_interval, shuffle_test
from pcutils.theory.optimal import reward_at
from pcutils.trials.checked import Trials, clean
from pcutils.trials.counts import Batch, mean_by, tally
from pcutils.trials.reward_tables import Task, supplied_q, tasks
from pcutils.units import nats_per


def summarize(
    trials: pd.DataFrame,
    state: Hashable = "state",
    action: Hashable = "action",
    reward: Hashable | None = "reward",
    by: str | Sequence[Hashable] | None = None,
    missed: Any = None,
    *,
    rt: Hashable | None = None,
    q: Any = None,
    correct: Hashable | None = None,
    where: str | Sequence[str] = (),
    no_state: Any = None,
    rewards: Mapping[Any, float] | None = None,
    decimal: str | None = None,
    similar: str | None = None,
    estimator: str = "jackknife",
    unit: str = "bits",
    shuffles: int = 999,
    frontier: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """Measure the policy of each group of trials, and its distance from the frontier.

    Parameters
    ----------
    trials : pandas.DataFrame
        One row per trial, as numbers or as the text that `read_trials` gives.
    state, action, reward : column names
        States and actions can have any labels. A row with no state is not a trial, and a trial
        with no action is a miss. With ``reward=None`` there is no reward or frontier.
    by : column name or list of them, optional
        What makes a group. Include the block if a state's label is reused with a new meaning.
    missed : value or list of values, optional
        The actions that mark a miss. It must be given if an action looks like such a mark
        (``-1``, ``None``, ``-``); ``()`` says that every label is a real choice.
    rt : column name, optional
        Response times, in any unit. An empty one, or a code such as -1, is left out of the mean.
    q : pandas.DataFrame or array, optional
        Expected rewards, with a row per state and a column per action. A DataFrame is matched by
        label, and may have some of the `by` columns, to give groups different tables. An array
        needs numbers for labels, and follows their rising order. By default each group's table is
        estimated from its own trials.
    correct : column name, optional
        Each trial's correct action. It replaces `q` when the reward depends only on being correct.
    where : str or list of str, optional
        Filters that a row must pass, such as ``"phase == learning"`` or ``"trial > 10"``.
    no_state : value or list of values, optional
        States that mark a row as no trial; ``()`` says that ``NA`` and the like are real states.
    rewards : mapping, optional
        What each text reward is worth, as in ``{"correct": 1, "wrong": 0}``. The key ``""``
        stands for an empty cell, and NaN for a reward that is unknown.
    decimal : {".", ","}, optional
        The decimal mark, needed only when a number such as ``1,250`` is ambiguous.
    similar : {"same", "different"}, optional
        What to make of labels such as ``f`` and ``F``; needed only when there are some.
    estimator : {"jackknife", "plugin", "hutter"}
        How ``complexity`` is estimated. The interval is always around the bias-corrected default.
    unit : {"bits", "nats"}
        The unit of complexity and stochasticity.
    shuffles : int
        The number of shuffles in the test against chance; 0 skips it.
    frontier : bool
        Whether to solve each group's frontier.
    seed : int
        Seeds the shuffles.

    Returns
    -------
    pandas.DataFrame
        One row per group: the `by` columns; ``n_trials`` (answered), ``n_missed``, ``n_states``
        and ``n_actions``; ``complexity``, its 95% interval from ``complexity_low`` to
        ``complexity_high``, and ``p_shuffle``; ``stochasticity``, H(A|S); mean ``reward`` and
        ``rt``, in the table's units; ``q_source``; ``frontier_reward`` and ``gap``, the reward
        forgone at that complexity; and ``above_frontier``. When ``n_unknown`` cells of Q are
        unknown, ``gap_min`` and ``gap_max`` bound the gap, which is NaN unless they agree.
        ``attrs["left_out"]`` counts the rows that were not trials, by reason.

    Examples
    --------
    >>> trials = pd.DataFrame({"state": list("xyxy"), "action": ["f", "j", "f", ""], "reward": 1})
    >>> summarize(trials)[["n_trials", "n_missed", "reward"]]
       n_trials  n_missed  reward
    0         3         1     1.0
    """
    if not isinstance(shuffles, int | np.integer) or shuffles < 0:
        raise ValueError(f"shuffles must be a whole number, 0 or more, not {shuffles!r}.")
    used = clean(
        *(trials, state, action, reward, by, missed, rt),
        where=where,
        no_state=no_state,
        rewards=rewards,
        decimal=decimal,
        similar=similar,
    )
    supplied = supplied_q(trials, used, q, correct)
    batches = tally(used)
    parts = [_policies(batch, estimator, unit) for batch in batches]
    result = pd.concat(parts).reindex(used.groups.index)
    sizes = ["n_trials", "n_states", "n_actions"]
    result[sizes] = result[sizes].fillna(0).astype(int)
    result.insert(1, "n_missed", used.n_missed)
    if shuffles:
        tables = [pair for b in batches for pair in zip(b.groups, b.counts, strict=True)]
        p = {group: shuffle_test(counts, shuffles, seed) for group, counts in _progress(tables)}
        result.insert(result.columns.get_loc("stochasticity"), "p_shuffle", pd.Series(p))
    for name, values in ("reward", used.reward), ("rt", used.rt):
        if values is not None:
            result[name] = mean_by(used.group, values, result["n_trials"].to_numpy())
    if frontier and used.reward is not None:
        result["q_source"] = "supplied" if supplied else "estimated"
        result = result.join(_gaps(result, used, tasks(used, batches, supplied), unit))

    labels = used.groups.rename(columns=lambda name: f"{name}_group" if name in result else name)
    result = pd.concat([labels, result], axis=1)
    result.attrs = {"left_out": used.left_out, "unit": unit, "estimator": estimator}
    return result


def _progress(items: list[Any]) -> Iterable[Any]:
    """Show a bar on a terminal, once the work has taken a few seconds."""
    from tqdm import tqdm

    return tqdm(items, "Shuffling", unit="group", delay=3, disable=None, leave=False)


def _policies(batch: Batch, estimator: str, unit: str) -> pd.DataFrame:
    counts = batch.counts
    visits, n = counts.sum(axis=2, keepdims=True), counts.sum(axis=(1, 2))
    low, high = complexity_interval(counts, unit)
    columns = {
        "n_trials": n,
        "n_states": counts.shape[1],
        "n_actions": counts.shape[2],
        "complexity": from_counts(counts, estimator, unit),
        "complexity_low": low,
        "complexity_high": high,
        "stochasticity": (visits * entr(counts / visits)).sum(axis=(1, 2)) / n / nats_per(unit),
    }
    return pd.DataFrame(columns, batch.groups)


def _gaps(result: pd.DataFrame, trials: Trials, known: Iterable[Task], unit: str) -> pd.DataFrame:
    """Compare each group with its frontier, under the worst and the best guess at unknown Q."""
    complexity, most, reward = result[["complexity", "complexity_high", "reward"]].to_numpy().T
    error, tolerance = _reward_error(trials, reward)
    least = reward - Z95 * error
    low, high = np.full((2, len(result)), np.nan)
    n_unknown, above = np.zeros(len(result), int), np.zeros(len(result), bool)
    for task in known:
        g, p = task.group, task.p_state
        low[g] = high[g] = reward_at(task.q_low, complexity[g], p, unit=unit)
        if task.n_unknown:
            n_unknown[g], high[g] = (
                task.n_unknown,
                reward_at(task.q_high, complexity[g], p, unit=unit),
            )
        if least[g] > high[g]:
            above[g] = least[g] > reward_at(task.q_high, most[g], p, unit=unit) + tolerance
    height = np.where(high - low <= tolerance, low, np.nan)
    columns = {"n_unknown": n_unknown, "frontier_reward": height, "gap": height - reward}
    columns |= {"gap_min": low - reward, "gap_max": high - reward, "above_frontier": above}
    return pd.DataFrame(columns)


def _reward_error(trials: Trials, means: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the standard error of each mean reward, and a negligible difference in reward.

    Two imaginary best and two worst trials keep a short lucky run from seeming exact.
    """
    assert trials.reward is not None
    group, reward = trials.group, trials.reward
    if (unknown := np.isnan(reward)).any():
        group, reward = group[~unknown], reward[~unknown]
    worst, best = reward.min(), reward.max()
    squares = np.bincount(group, (reward - means[group]) ** 2, len(means))
    squares += 2 * (best - means) ** 2 + 2 * (worst - means) ** 2
    n = np.bincount(group, minlength=len(means)).clip(1)
    return np.sqrt(squares) / n, 1e-7 * (best - worst) + 1e-12 * max(-worst, best)
