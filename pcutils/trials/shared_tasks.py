"""Estimate Q where rewards are random, from all the runs that are shown to share a task.

A *cell* is one action in one state of one run. A *pool* is a set of runs that might share a task.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Mask, combine, factorize, renumber

#: Rewards that differ by less than this share of the largest differ only by rounding.
ROUNDING = 1e-9
#: A run that repeats its choices fewer times than this may have had no surprise by chance.
FEW_REPEATS = 20
#: Runs don't share a task if their rewards differ at this p value.
ALPHA = 0.01
#: A pattern is clear if, rearranged, it would raise the test's statistic by this many of its SDs.
CLEAR_SDS = 2
#: In estimating the variance of one Q's rewards, that of its whole task counts as so many trials.
BORROWED_TRIALS = 2


class Entries(NamedTuple):
    """Some entries of the table Q. All three are NaN for an action that was never taken."""

    q: Floats
    n_trials: np.ndarray  # on which it rests
    error: Floats  # its standard error


@dataclass(frozen=True)
class Estimates:
    """What is known of each run's task."""

    random: Mask  # by run: whether one action in one state pays different amounts
    pooled: Mask  # by run: whether it shares its task with another
    windfall: Floats  # by run: its mean reward, less what Q expects of its choices
    task: Codes  # by run: the number of its task

    # Most of tasks x states x actions would be empty, so only the entries with trials are kept.
    shape: tuple[int, int, int]
    places: Codes  # their flat indices into that shape, in rising order
    entries: Entries

    def lookup(self, run: Codes | int, state: Codes, action: Codes) -> Entries:
        """Give the entries for some runs, states and actions, which are broadcast together.

        An action's code may be beyond the labels, for one that nobody took.
        """
        wanted = np.ravel_multi_index((self.task[run], state, action), self.shape, mode="clip")
        nearest = np.searchsorted(self.places, wanted).clip(max=len(self.places) - 1)
        found = self.places[nearest] == wanted
        return Entries(*[np.where(found, values[nearest], np.nan) for values in self.entries])


class _Cells(NamedTuple):
    """The rewards of each cell that has any."""

    run: Codes
    state: Codes
    action: Codes
    n: Codes  # its number of rewards
    mean: Floats
    squares: Floats  # the sum of squares about that mean


class _Variation(NamedTuple):
    """A line of an analysis of variance, with an entry for each run or for each pool."""

    squares: np.ndarray  # the sum of squares
    freedom: np.ndarray  # its degrees of freedom

    def minus(self, other: "_Variation") -> "_Variation":
        return _Variation(self.squares - other.squares, self.freedom - other.freedom)

    @property
    def testable(self) -> Mask:
        """Whether there is any freedom. It is a whole number, but summed from fractions."""
        return self.freedom > 0.5


def estimate_q(trials: Trials) -> Estimates:
    """Pool all runs, or else those alike in one or two `by` columns, if they share a task."""
    assert trials.reward is not None
    n_runs = len(trials.runs)
    cells = _cells(trials)
    noise = _within_cells(cells, cells.run, n_runs)
    random = _random_runs(noise, largest_reward=np.nanmax(np.abs(trials.reward)))
    task = _find_tasks(trials, cells, random)

    # An entry of Q gathers one state and action over all the runs of a task. The shape has one
    # more action, always empty, to which `lookup` sends any code beyond the labels.
    shape = (task.max() + 1, len(trials.state.texts), len(trials.action.texts) + 1)
    place_of_cell = np.ravel_multi_index((task[cells.run], cells.state, cells.action), shape)
    places, entry = np.unique(place_of_cell, return_inverse=True)
    n_trials = np.bincount(entry, cells.n)
    q = np.bincount(entry, cells.n * cells.mean) / n_trials
    luck = cells.mean - q[entry]

    # An entry with few trials borrows its variance from the rest of its task.
    squares = np.bincount(entry, cells.squares + cells.n * luck**2)
    task_of_entry, _, _ = np.unravel_index(places, shape)
    usual_variance = _variance_by_task(noise, random, task)[task_of_entry]
    variance = (squares + BORROWED_TRIALS * usual_variance) / (n_trials - 1 + BORROWED_TRIALS)

    total_luck = np.bincount(cells.run, cells.n * luck, n_runs)
    run_length = np.bincount(cells.run, cells.n, n_runs)
    return Estimates(
        random=random,
        pooled=np.bincount(task)[task] > 1,
        windfall=total_luck / run_length.clip(1),
        task=task,
        shape=shape,
        places=places,
        entries=Entries(q, n_trials, error=np.sqrt(variance / n_trials)),
    )


def _cells(trials: Trials) -> _Cells:
    """Sum up the known rewards by cell."""
    assert trials.reward is not None
    reward = trials.reward
    cell, run, state, action = trials.cells
    kept = np.arange(len(run))
    known = np.isfinite(reward)
    if not known.all():
        reward = reward[known]
        cell, kept = renumber(cell[known], len(run))
    n = np.bincount(cell)
    mean = np.bincount(cell, reward) / n
    squares = np.bincount(cell, (reward - mean[cell]) ** 2).astype(float)
    return _Cells(run[kept], state[kept], action[kept], n, mean, squares)


def _within_cells(cells: _Cells, group: Codes, n_groups: int) -> _Variation:
    """Give the variation of rewards within cells, for groups of cells such as runs or pools."""
    return _Variation(
        squares=np.bincount(group, cells.squares, n_groups),
        freedom=np.bincount(group, cells.n - 1, n_groups),
    )


def _random_runs(noise: _Variation, largest_reward: float) -> Mask:
    """Say which runs have random rewards. If most do, so does one that is too short to show it."""
    random = noise.squares > noise.freedom * (ROUNDING * largest_reward) ** 2
    if random.mean() > 1 / 2:
        random |= noise.freedom < FEW_REPEATS
    return random


def _variance_by_task(noise: _Variation, random: Mask, task: Codes) -> Floats:
    """Give the variance of each task's rewards. That of the whole table counts as one trial."""
    overall = noise.squares.sum() / max(noise.freedom[random].sum(), 1)
    squares = np.bincount(task, noise.squares)
    freedom = np.bincount(task, noise.freedom)
    return (squares + overall) / (freedom + 1)


def _find_tasks(trials: Trials, cells: _Cells, random: Mask) -> Codes:
    """Number each run's task. Runs with random rewards join the first pool that passes the test."""
    n_runs = len(trials.runs)
    columns = [factorize(trials.runs[name])[0] for name in trials.runs]
    pairs = [combine(first, second)[0] for first, second in combinations(columns, 2)]
    all_together = np.zeros(n_runs, np.intp)
    poolings = sorted([all_together, *columns, *pairs], key=np.max)  # the fewest pools first

    task = np.arange(n_runs)  # Each run starts with a task of its own.
    waiting = random.copy()
    for pool in poolings:
        if not waiting.any():
            break
        joins = waiting & _share_a_task(cells, pool, columns)[pool]
        first_unused = task.max() + 1
        task[joins] = first_unused + pool[joins]
        waiting &= ~joins
    return task


def _share_a_task(cells: _Cells, pool: Codes, columns: list[Codes]) -> Mask:
    """Say which pools of runs share a task, by analyses of variance of their rewards.

    Q must differ neither between the runs nor with any column. Its pattern must also be so clear
    that the test would have noticed if each run had it in another arrangement. `pool`, and each of
    `columns`, has a code for every run.
    """
    n_pools = pool.max() + 1
    pool_of_cell = pool[cells.run]

    def left_by(part: Codes) -> _Variation:
        """Give the variation between cells that is left if each part has one mean reward."""
        part_mean = np.bincount(part, cells.n * cells.mean) / np.bincount(part, cells.n)
        squares = cells.n * (cells.mean - part_mean[part]) ** 2
        freedom = 1 - 1 / np.bincount(part)[part]  # A part's cells add up to their number less 1.
        return _Variation(
            squares=np.bincount(pool_of_cell, squares, n_pools),
            freedom=np.bincount(pool_of_cell, freedom, n_pools),
        )

    by_state, _, _ = combine(pool_of_cell, cells.state)
    by_action, _, _ = combine(by_state, cells.action)  # the entries of each pool's Q
    noise = _within_cells(cells, pool_of_cell, n_pools)
    between_runs = left_by(by_action)
    between_actions = left_by(by_state).minus(between_runs)

    shared = _is_clear(between_actions, between_runs, noise) & _is_chance(between_runs, noise)
    for column in columns:
        by_level, _, _ = combine(by_action, column[cells.run])
        between_levels = between_runs.minus(left_by(by_level))
        shared &= _is_chance(between_levels, noise)
    return shared


def _is_chance(effect: _Variation, noise: _Variation) -> Mask:
    """Say in which pools an F test finds no effect, or there is none to test."""
    with np.errstate(all="ignore"):  # A pool without noise or freedom gives NaN.
        variance = noise.squares / noise.freedom
        f = effect.squares / effect.freedom / variance
        p = fdtrc(effect.freedom, noise.freedom, f)
    return ~effect.testable | (p > ALPHA)


def _is_clear(between_actions: _Variation, between_runs: _Variation, noise: _Variation) -> Mask:
    """Say in which pools the actions differ by more than a test between runs could miss.

    In units of the noise's variance, a sum of squares that is due to chance is chi-squared. Its
    mean is its freedom, and its variance is twice that.
    """
    with np.errstate(all="ignore"):  # A pool without noise or freedom gives NaN.
        variance = noise.squares / noise.freedom
        beyond_chance = between_actions.squares / variance - between_actions.freedom
        sd_by_chance = np.sqrt(2 * between_runs.freedom)
    return between_runs.testable & (beyond_chance > CLEAR_SDS * sd_by_chance)
