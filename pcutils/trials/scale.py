"""The scale on which learners see rewards: by default, one for the whole table."""

from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import RewardRange, Trials
from pcutils.trials.labels import Floats
from pcutils.trials.names import listing, option

#: The share of gains and losses that are no larger than the unit. The largest is not the unit,
#: since one rare loss would then make the usual differences too small for any beta in its range.
USUAL = 0.75
#: Nor may rare wins dwarf the unit, or they would call for a beta below its range. So the SD of
#: the rewards is at most this many units.
WIDEST_SD = 4
#: Rewards with more values than this are graded, and get a round unit that studies can share.
MOST_AMOUNTS = 10
#: One person's reward is suspect if it is so many times the largest that anyone else had.
FAR_BEYOND = 4
#: With one person there is less to go on, so one trial must be so many times any other.
FAR_BEYOND_ALONE = 10
#: If some people's every reward is so many times the others', no range of beta would suit both.
OTHER_UNITS = 20


def checked_range(given: Any) -> RewardRange:
    """Give ``reward_range`` as two floats, "block" or None."""
    if given is None or (isinstance(given, str) and given == "block"):
        return given
    if np.shape(given) == (2,):
        low, high = map(float, given)
        if -np.inf < low < high < np.inf:
            return low, high
    raise ValueError(f"reward_range must be (lowest, highest) or 'block', not {given!r}.")


def reward_scale(trials: Trials) -> tuple[float, Floats]:
    """Give the reward that counts as 0, and the one that counts as 1 in each run."""
    assert trials.reward is not None
    if trials.reward_range is None:
        if trials.reward_name not in trials.reading.real:
            _check_lone_rewards(trials)
            _check_units(trials)
        unit = _usual_size(trials.reward[~np.isnan(trials.reward)])
        return 0.0, np.full(len(trials.runs), unit)
    if isinstance(trials.reward_range, str):
        return 0.0, largest_by_run(trials)

    low, high = trials.reward_range
    least = -high if low == 0 else low  # A range that starts at 0 allows losses as large as gains.
    outside = (trials.reward < least) | (trials.reward > high)
    if outside.any():
        raise ValueError(
            f"Participant {_name(trials, trials.run[outside][0])} has a reward outside "
            f"reward_range: {trials.reward[outside][0]:g}."
        )
    return low, np.full(len(trials.runs), high)


def _usual_size(rewards: Floats) -> float:
    """Give the size of a large but ordinary gain or loss."""
    amounts = pd.unique(rewards)
    if len(amounts) <= 2:  # Then there is only one difference to learn from.
        return float(np.abs(amounts).max()) or 1.0
    size = np.quantile(np.abs(rewards[rewards != 0]), USUAL, method="lower")
    if rewards.std() > WIDEST_SD * size:
        return _rounded_up(rewards.std() / WIDEST_SD)
    return _rounded_if_graded(size, rewards)


def largest_by_run(trials: Trials) -> Floats:
    """Give each run's largest gain or loss, or 1 if it had none."""

    def largest(rewards: pd.Series) -> float:
        return _rounded_if_graded(rewards.abs().max() or 1.0, rewards.to_numpy())

    known = pd.Series(trials.reward, trials.run).dropna()
    sizes = known.groupby(level=0).agg(largest)
    return sizes.reindex(range(len(trials.runs)), fill_value=1.0).to_numpy()


def _rounded_if_graded(size: float, rewards: Floats) -> float:
    """Round a size up if rewards take many values. A few fixed amounts are kept exact."""
    return float(size) if len(pd.unique(rewards)) <= MOST_AMOUNTS else _rounded_up(size)


def _rounded_up(size: float) -> float:
    """Round a size up to 1, 2 or 5 times a power of ten."""
    round_sizes = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(size))
    return float(round_sizes[np.searchsorted(round_sizes, size)])


def _check_lone_rewards(trials: Trials) -> None:
    """Ask if one person has rewards far beyond everyone else's, as a mistyped 99 would be."""
    assert trials.reward is not None
    sizes = np.nan_to_num(np.abs(trials.reward))
    trial = sizes.argmax()
    person = trials.person[trials.run]
    others = sizes[person != person[trial]]
    far = FAR_BEYOND
    if not len(others):
        others = np.delete(sizes, trial)
        far = FAR_BEYOND_ALONE
    next_largest = others.max(initial=0)
    if next_largest > 0 and sizes[trial] > far * next_largest:
        real = option("real", [*trials.reading.real, trials.reward_name])
        raise ValueError(
            f"Participant {_name(trials, trials.run[trial])} has a reward of "
            f"{trials.reward[trial]:g}, far beyond the others, which reach {next_largest:g}. "
            f"Correct it or, if it is real, say {real}."
        )


def _check_units(trials: Trials) -> None:
    """Ask if some people's rewards seem to be in other units, as cents among dollars are."""
    sizes = pd.Series(trials.reward, trials.person[trials.run]).abs()
    people = sizes[sizes > 0].groupby(level=0).agg(["min", "max"]).sort_values("max")
    # Cut the people in two at each place, and compare the rewards on either side.
    largest_below = people["max"].to_numpy()[:-1]
    smallest_from_here_on = people["min"][::-1].cummin()[::-1]
    smallest_above = smallest_from_here_on.to_numpy()[1:]
    apart = np.flatnonzero(smallest_above > OTHER_UNITS * largest_below)
    if len(apart):
        cut = apart[0]
        real = option("real", [*trials.reading.real, trials.reward_name])
        raise ValueError(
            f"{cut + 1:,} participant(s) never gain or lose more than {largest_below[cut]:g}, and "
            f"the rest never less than {smallest_above[cut]:g}. If their units differ, convert "
            "them, or say --reward-range block (reward_range='block' in Python). If the amounts "
            f"are real, say {real}."
        )


def _name(trials: Trials, run: int) -> str:
    """Name the person who played a run."""
    return listing(trials.runs[trials.participant].iloc[run]) or "1"
