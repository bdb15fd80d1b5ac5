"""How far each group lies below its frontier."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pcutils.measures.uncertainty import Z95
from pcutils.theory.optimal import reward_at
from pcutils.trials.checked import Trials
from pcutils.trials.reward_tables import Task


def gaps(result: pd.DataFrame, trials: Trials, known: Iterable[Task], unit: str) -> pd.DataFrame:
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
