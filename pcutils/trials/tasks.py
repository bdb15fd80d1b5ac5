"""Find each run's task: how often its states come, and the reward table Q."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcutils.trials.checked import RewardTable, Trials
from pcutils.trials.counts import Batch
from pcutils.trials.labels import Codes, Floats, Mask, combine, positions
from pcutils.trials.offers import on_offer
from pcutils.trials.shared_tasks import estimate_q

#: A best action that lasts changes so many standard errors less often than one drawn each trial.
LASTING_Z = 3
#: It must also change less often by this share, or mild streaks in a large table would count.
LASTING_SHARE = 1 / 2


class Evidence(NamedTuple):
    """What an estimate of Q rests on, as states x actions. Both are 0 where Q is unknown."""

    n_trials: Floats
    error: Floats  # the standard error


@dataclass(frozen=True)
class Task:
    """One run's task. Where Q is unknown, it lies between the worst and best reward seen."""

    run: int
    counts: Codes  # its trials, by state and by the actions that it took
    q_low: Floats  # states x actions, with the worst reward where Q is unknown
    q_high: Floats  # the same with the best
    n_unknown: int  # how many pairs of a state and an action have no known Q
    source: str  # "supplied", "estimated" from its own trials, or "pooled" with other runs'
    evidence: Evidence | None = None  # if Q is estimated from random rewards
    windfall: float = 0.0  # its mean reward, less what a pooled Q expects of its choices
    reverses: bool = False  # No one table describes it.

    @property
    def p_state(self) -> Floats:
        """Each state's share of the trials."""
        return self.counts.sum(axis=1) / self.counts.sum()


def run_tasks(trials: Trials, batches: list[Batch]) -> Iterator[Task]:
    """Yield the task of every run that has an answered trial."""
    return _supplied(trials, batches) if trials.q else _estimated(trials, batches)


class _Extremes(NamedTuple):
    """The worst and the best reward in the whole table."""

    worst: float
    best: float

    @classmethod
    def of(cls, trials: Trials) -> "_Extremes":
        assert trials.reward is not None
        return cls(np.nanmin(trials.reward), np.nanmax(trials.reward))

    def bounds(self, q: Floats) -> tuple[Floats, Floats]:
        """Fill a table's unknown cells with the worst reward, and with the best."""
        unknown = np.isnan(q)
        if not unknown.any():
            return q, q
        low = np.where(unknown, np.nanmin(q, initial=self.worst), q)
        high = np.where(unknown, np.nanmax(q, initial=self.best), q)
        return low, high


def _supplied(trials: Trials, batches: list[Batch]) -> Iterator[Task]:
    """Yield each run's task from the user's reward table, averaged over the run's trials."""
    assert trials.q is not None
    extremes = _Extremes.of(trials)
    trials_of_run = positions(trials.run, len(trials.runs))
    reverses = _reversing_runs(trials)
    for batch in batches:
        for run, states, counts in zip(batch.runs, batch.states, batch.counts, strict=True):
            own = trials_of_run[run]
            if reverses[run] and len(states) == 1:
                q = _by_rank(trials.q, own)
            else:
                state_in_run = np.searchsorted(states, trials.state.codes[own])
                q = trials.q.by_state(own, state_in_run)
            q_low, q_high = extremes.bounds(q)
            n_unknown = int(np.isnan(q).sum())
            # A user who pools blocks has asked for the frontier of their average.
            no_table = bool(reverses[run]) and len(states) > 1 and not trials.pool
            yield Task(run, counts, q_low, q_high, n_unknown, "supplied", reverses=no_table)


def _by_rank(table: RewardTable, trials: Codes) -> Floats:
    """Give one row of Q for some trials: what the worst action pays on average, up to the best.

    This suits a lone state that reverses. In each phase the best policy is to take its best action,
    whichever that is.
    """
    ranked = np.sort(table.values[table.kind[trials]], axis=1)
    return ranked.mean(axis=0, keepdims=True)


def _estimated(trials: Trials, batches: list[Batch]) -> Iterator[Task]:
    """Yield each run's task, with Q estimated from the rewards that were earned."""
    extremes = _Extremes.of(trials)
    estimates = estimate_q(trials)
    offered = on_offer(trials).keys
    beyond_labels = len(trials.action.texts)
    for batch in batches:
        runs = zip(batch.runs, batch.states, batch.actions, batch.counts, strict=True)
        for run, states, actions, counts in runs:
            keys = offered[run]
            n_offered = len(keys) if trials.n_actions is None else int(trials.n_actions[run])
            if estimates.pooled[run] and len(keys) <= n_offered:
                actions = np.array(sorted(keys))  # Other runs show what its untaken actions pay.

            # One more column stands for all the actions on offer that it never took.
            n_untaken = n_offered - len(actions)
            columns = np.append(actions, beyond_labels) if n_untaken else actions
            found = estimates.lookup(run, states[:, None], columns)
            unknown = np.isnan(found.q[:, : len(actions)])
            n_unknown = int(unknown.sum()) + n_untaken * len(states)
            q_low, q_high = extremes.bounds(found.q)
            evidence = None
            if estimates.random[run]:
                evidence = Evidence(*np.nan_to_num([found.n_trials, found.error]))
            yield Task(
                run=run,
                counts=counts,
                q_low=q_low,
                q_high=q_high,
                n_unknown=n_unknown,
                source="pooled" if estimates.pooled[run] else "estimated",
                evidence=evidence,
                windfall=estimates.windfall[run],
            )


def _reversing_runs(trials: Trials) -> Mask:
    """Say in which runs a state's best action holds for a while, and then changes.

    A best action that is drawn afresh on each trial can't be followed, so it is no reversal. The
    two are told apart for the whole table, by the runs test of Wald & Wolfowitz (1940).
    """
    assert trials.q is not None
    reverses = np.zeros(len(trials.runs), bool)
    if not trials.q.by_trial or trials.order.scrambled:
        return reverses
    best_of_kind = np.nan_to_num(trials.q.values, nan=-np.inf).argmax(axis=1)
    best = best_of_kind[trials.q.kind]

    # Follow each state of each run through its trials, and mark where its best action changes.
    situation, _, _ = combine(trials.run, trials.state.codes)
    order = np.argsort(situation, kind="stable")
    same_situation = np.diff(situation[order]) == 0
    changes = same_situation & (np.diff(best[order]) != 0)

    by_chance = _changes_by_chance(situation, best)
    shortfall = by_chance - changes.sum()
    largest_sd = np.sqrt(by_chance)  # The variance of the count is at most its mean.
    if shortfall > max(LASTING_Z * largest_sd, LASTING_SHARE * by_chance):
        after_change = order[1:][changes]
        reverses[trials.run[after_change]] = True
    return reverses


def _changes_by_chance(situation: Codes, best: Codes) -> float:
    """Give the expected number of changes of best action, if each situation's trials were shuffled.

    Among n trials, of which action a is the best on n_a, that is n - sum(n_a ** 2) / n.
    """
    pair, situation_of_pair, _ = combine(situation, best)
    n_best = np.bincount(pair)
    n_trials = np.bincount(situation)
    sum_of_squares = np.bincount(situation_of_pair, n_best**2)
    return np.sum(n_trials - sum_of_squares / n_trials)
