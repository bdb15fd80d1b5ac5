"""What each action would have paid on each trial, for a learner that chooses differently.

The expected rewards Q come from the first of these that there is: the task as the user gave it, the
columns ``q1``, ``q2``... of the table, or the outcomes that people saw. Each reward is then one
of the task's two outcomes, if it has just two, or else Q plus noise like that in the data.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcutils.checks.drift import rewards_drift
from pcutils.checks.inferred_task import PER_TRIAL_HINT, infer_task
from pcutils.trials.checked import RewardTable, Trials
from pcutils.trials.labels import Codes, Floats, Mask
from pcutils.trials.reward_tables import matches, usual_columns


class Outcomes(NamedTuple):
    """The two rewards that each trial could bring, each as trials x 1."""

    worse: Floats
    better: Floats

    def between(self, fraction: Floats) -> Floats:
        """Give the amount that is some fraction of the way from the worse to the better."""
        return self.worse + (self.better - self.worse) * fraction


class Payoffs(NamedTuple):
    """A task that can be played again."""

    draw_q: Callable[[np.random.Generator], Floats]  # trials x actions; random if it is inferred
    outcomes: Outcomes | None  # if rewards are a gamble between two amounts
    noise: Floats  # otherwise, a sample of how far rewards fall from Q
    feedback: Mask  # whether each trial's reward was shown
    source: str  # where Q came from, in words

    def draw(self, rng: np.random.Generator) -> Floats:
        """Draw rewards as trials x actions, with NaN for a trial without feedback."""
        q = self.draw_q(rng)
        one_per_trial = (len(q), 1)  # Only one action is taken, so all can share a trial's luck.
        if self.outcomes is None:
            rewards = q + rng.choice(self.noise, one_per_trial)
        else:
            # Q exceeds a uniform amount between the outcomes just often enough to be their mean.
            wins = self.outcomes.between(rng.random(one_per_trial)) < q
            rewards = np.where(wins, self.outcomes.better, self.outcomes.worse)
        hidden = np.where(self.feedback, 0, np.nan)
        return rewards + hidden[:, None]


def payoffs(trials: Trials, keys: Codes, available: Mask) -> Payoffs:
    """Find what every action would have paid, or refuse if the table can't tell.

    `keys` and `available` are trials x actions. `keys` has each action's code in `trials`, or a
    higher number for one that nobody took. `available` marks those that were on offer.
    """
    assert trials.reward is not None
    feedback = ~np.isnan(trials.reward)
    needed = available & feedback[:, None]

    if trials.q is not None:
        q = _complete_q(trials.q, keys, needed)
        if q is not None:
            if not matches(trials.q, trials):
                raise ValueError(
                    "The rewards earned don't match q. Check its labels and its units."
                )
            if not trials.q.by_trial:
                _require_steady(trials)
            return _known_payoffs(trials, q, keys, needed, "the task as given")
        # Correct actions leave gaps if nobody erred, for then they don't show what an error pays.
        # That is no fault of the user's, so the other sources are tried.
        if trials.q.correct is None:
            raise ValueError(
                "The reward table must have a value for every action that is on offer."
            )

    columns = usual_columns(trials)
    q = None if columns is None else _complete_q(columns, keys, needed)
    if q is not None:
        return _known_payoffs(trials, q, keys, needed, "the columns q1, q2...")

    _require_steady(trials)
    return _inferred_payoffs(trials, keys, needed)


def _complete_q(table: RewardTable, keys: Codes, needed: Mask) -> Floats | None:
    """Give a table as trials x actions, in the order of `keys`, or None if it lacks a value."""
    n_kinds, n_columns = table.values.shape
    # A further column, of NaN, serves every key that the table doesn't have.
    padded = np.column_stack([table.values, np.full(n_kinds, np.nan)])
    q = padded[table.kind[:, None], keys.clip(max=n_columns)]
    return None if np.isnan(q[needed]).any() else q


def _require_steady(trials: Trials) -> None:
    """Refuse if rewards change within a run, so that no one table describes it."""
    if rewards_drift(trials):
        raise ValueError(
            "Rewards drift or reverse within a block, so what another action would have paid "
            f"is unknown. Add {PER_TRIAL_HINT}, or name each trial's correct action with --correct "
            "(correct= in Python)."
        )


def _known_payoffs(trials: Trials, q: Floats, keys: Codes, needed: Mask, source: str) -> Payoffs:
    """Give the payoffs of a task whose Q is known, as trials x actions."""
    assert trials.reward is not None
    feedback = ~np.isnan(trials.reward)
    chosen = keys == trials.action.codes[:, None]
    noise = (trials.reward - q[chosen])[feedback]

    outcomes = _two_outcomes(trials)
    if outcomes is not None:
        # It is no gamble if every reward is Q itself, or if no mixture of the two could give Q.
        out_of_reach = (q < outcomes.worse) | (q > outcomes.better)
        if not noise.any() or out_of_reach[needed].any():
            outcomes = None
    return Payoffs(lambda rng: q, outcomes, noise, feedback, source)


def _inferred_payoffs(trials: Trials, keys: Codes, needed: Mask) -> Payoffs:
    """Give payoffs whose Q is drawn afresh each time, from what the outcomes seen allow."""
    assert trials.reward is not None
    feedback = ~np.isnan(trials.reward)
    outcomes = _two_outcomes(trials)
    if outcomes is not None:  # Infer the chance of winning, which runs with other stakes share.
        stake = outcomes.better - outcomes.worse
        won = (trials.reward - outcomes.worse.ravel()) / stake.ravel()
        trials = replace(trials, reward=won)
    task = infer_task(trials, keys, needed, binary=outcomes is not None)

    def draw_q(rng: np.random.Generator) -> Floats:
        drawn = task.draw(rng)
        return drawn if outcomes is None else outcomes.between(drawn)

    source = f"the outcomes seen ({task.share_untried:.0%} of state-action pairs were never tried)"
    return Payoffs(draw_q, outcomes, task.noise, feedback, source)


def _two_outcomes(trials: Trials) -> Outcomes | None:
    """Give each trial's worse and better reward, if the table, a run or a state has just two."""
    reward = pd.Series(trials.reward)
    whole_table = np.zeros_like(trials.run)
    for scope in (whole_table, trials.run, trials.state.codes):
        groups = reward.groupby(scope)
        lowest = groups.transform("min").to_numpy()
        highest = groups.transform("max").to_numpy()
        in_between = (lowest < reward) & (reward < highest)
        most_have_two = np.mean(lowest < highest) > 1 / 2
        if most_have_two and not in_between.any():
            return _with_unseen_outcomes(lowest, highest)
    return None


def _with_unseen_outcomes(lowest: Floats, highest: Floats) -> Outcomes:
    """Where only one outcome was seen, take the other to be 0. If 0 was seen, take it to be 1."""
    only_one = lowest == highest
    worse = np.where(only_one & (highest > 0), 0, lowest)
    better = np.where(only_one & (highest < 0), 0, highest)
    better[only_one & (highest == 0)] = 1
    return Outcomes(worse[:, None], better[:, None])
