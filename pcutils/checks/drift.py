"""Tell whether what an action pays drifts or reverses within a run.

If rewards are steady, the mean of all that an action has paid so far is the best guess at its next
reward. If they drift, the latest rewards say more than that. So we regress each reward's *surprise*
(its distance from the mean so far) on its *recency* (the latest rewards' distance from that mean).
"""

import numpy as np

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats
from pcutils.trials.reward_tables import rises_with

#: Drift shows only once an action has had this many rewards.
FEWEST_REWARDS = 4
#: For quick drift, "recent" rewards are this many.
QUICK_SPAN = 2
#: For slow drift, they are the later half of all, up to this many.
SLOW_SPAN = 8
#: Rewards drift if recent ones deserve this much more weight than the rest.
LEAST_DRIFT = 0.08
#: With no controls it takes this much. Steady rewards among 30 actions gave up to 0.4.
STARK_DRIFT = 0.6
#: Differences are rounded to so many decimals, so that rounding error shows no trend.
DECIMALS = 9


def rewards_drift(trials: Trials) -> bool:
    """Say whether an action's latest rewards predict its next one better than all of them do."""
    reward, n_earlier = _rewards_by_cell(trials)
    tested = np.flatnonzero(n_earlier >= FEWEST_REWARDS)
    if not len(tested):
        return False
    n_earlier = n_earlier[tested]
    sum_before = np.r_[0, reward.cumsum()]

    def mean_of_last(span: Codes | int) -> Floats:
        """Give the mean of the `span` rewards before each one that is tested."""
        return (sum_before[tested] - sum_before[tested - span]) / span

    mean_so_far = mean_of_last(n_earlier)
    surprise = reward[tested] - mean_so_far
    controls = _controls(mean_so_far / (reward.std() or 1), n_earlier)
    controlled_surprise = _residuals(surprise, controls)

    for span in QUICK_SPAN, np.minimum(n_earlier // 2, SLOW_SPAN):
        recency = (mean_of_last(span) - mean_so_far).round(DECIMALS)
        # Surprise must rise with recency significantly, and by more than the slope given.
        # In a small table, the controls can absorb even a plain reversal. So try without them too.
        if rises_with(recency, surprise, STARK_DRIFT):
            return True
        if rises_with(_residuals(recency, controls), controlled_surprise, LEAST_DRIFT):
            return True
    return False


def _rewards_by_cell(trials: Trials) -> tuple[Floats, Codes]:
    """Give the known rewards, less their mean, and how many came before each in its cell.

    A cell is one action in one state of one run. Its rewards are put together, in the order played.
    """
    assert trials.reward is not None
    seen = ~np.isnan(trials.reward)
    cell, *_ = trials.cells
    cell = cell[seen]
    order = np.argsort(cell, kind="stable")
    cell = cell[order]
    reward = trials.reward[seen][order]
    first_of_cell = np.searchsorted(cell, cell)
    return reward - reward.mean(), np.arange(len(cell)) - first_of_cell


def _controls(mean_so_far: Floats, n_earlier: Codes) -> Floats:
    """Give the regressors that account for people's choosing, with a row for each reward.

    People keep to an action that began well, so its mean so far overstates it, and more so after
    few trials. Unless that is regressed out, steady rewards seem to drift back to the average.
    """
    cubic = np.vander(mean_so_far, 4)  # The effect is curved if one action is far the best.
    return np.hstack([cubic, cubic / n_earlier[:, None]])


def _residuals(values: Floats, controls: Floats) -> Floats:
    """Give what is left of some values after a regression on the controls."""
    coefficients, *_ = np.linalg.lstsq(controls, values, rcond=None)
    return (values - controls @ coefficients).round(DECIMALS)
