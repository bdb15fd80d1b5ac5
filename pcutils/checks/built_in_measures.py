"""The measures by which `check_fit` always compares people with a model.

A cell is one combination of the conditions' levels. A block is the part of a run that is in one
cell, which is usually the whole run. Arrays by trial are in the order of a `Replay`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pcutils.checks.experiments import Outcomes
from pcutils.checks.replay import Replay
from pcutils.complexity import from_counts
from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Mask, combine

#: A learning curve has this many bins, or somewhat fewer if its length doesn't divide evenly.
MOST_BINS = 10
#: Keeps a trial that is exactly on a bin's edge from being rounded down into the bin before.
ROUNDING = 1e-9


class Measured(NamedTuple):
    """Each measure's mean over people in each cell.

    To add a measure, give it a field here and a value in `BuiltInMeasures.__call__`. It also needs
    words in `pcutils.report.conclusions.MISFITS`.
    """

    reward: Floats  # in the table's units
    complexity: Floats
    action_bias: Floats  # the share of a block's commonest action, less an even share
    repetition: Floats  # the share of choices that repeat the last one
    rt: Floats  # in ms


BUILT_IN_MEASURES = Measured._fields


class BuiltInMeasures:
    """Measures one experiment, real or simulated: by block, then by person, then by cell.

    An experiment is simulated hundreds of times, so all that depends on its design alone is worked
    out once, here. `cell` gives each trial's cell. `estimator` and `unit` are for complexity.

    Attributes
    ----------
    rows : DataFrame
        What each value of a call is: its ``cell``, its ``measure`` and, for a point of a learning
        curve, its ``trial``.
    """

    def __init__(
        self, trials: Trials, replay: Replay, cell: Codes, estimator: str, unit: str
    ) -> None:
        self.estimator = estimator
        self.unit = unit
        sessions = replay.sessions
        state = np.concatenate([session.state for session in sessions])
        has_reward = np.concatenate([~np.isnan(session.reward) for session in sessions])
        has_rt = np.concatenate([~np.isnan(session.rt) for session in sessions])
        n_actions = np.concatenate(
            [session.per_trial(session.blocks["n_actions"]) for session in sessions]
        )
        run = trials.run[replay.order]
        person = trials.person[run]
        has_previous = np.r_[False, run[1:] == run[:-1]]

        block, _, cell_of_block = combine(run, cell)
        _, first_trial = np.unique(block, return_index=True)
        person_of_block = person[first_trial]
        self.n_actions = n_actions[first_trial]  # by block

        # Choices are counted in a flattened array of blocks x states x actions. A trial's place in
        # it is its offset plus its action.
        n_blocks = len(first_trial)
        n_states = state.max() + 1
        most_actions = self.n_actions.max()
        self.counts_shape = (n_blocks, n_states, most_actions)
        self.offset = (block * n_states + state) * most_actions

        has_complexity = np.full(n_blocks, n_states > 1)
        self.mean_reward = _Mean(cell, person, has_reward)
        self.mean_complexity = _Mean(cell_of_block, person_of_block, has_complexity)
        self.mean_action_bias = _Mean(cell_of_block, person_of_block, np.ones(n_blocks, bool))
        self.mean_repetition = _Mean(cell, person, has_previous)
        self.mean_rt = _Mean(cell, person, has_rt)

        trial = _trial_in_run(trials)[replay.order]
        curves = _lay_out_curves(trial, block, cell_of_block, has_reward)
        self.mean_curves = _Mean(curves.point, person, curves.included)

        cells = range(cell.max() + 1)
        rows = [pd.DataFrame({"cell": cells, "measure": name}) for name in BUILT_IN_MEASURES]
        self.rows = pd.concat([*rows, curves.rows])

    def __call__(self, outcomes: Outcomes) -> Floats:
        """Give a value for each of `rows`, or NaN where there is nothing to measure."""
        action = outcomes.action
        counts = np.bincount(self.offset + action, minlength=np.prod(self.counts_shape))
        counts = counts.reshape(self.counts_shape)
        complexity = from_counts(counts, self.estimator, self.unit)
        times_chosen = counts.sum(axis=1)  # blocks x actions
        commonest_share = times_chosen.max(axis=1) / times_chosen.sum(axis=1)
        repeats = np.r_[False, action[1:] == action[:-1]]

        measured = Measured(
            reward=self.mean_reward(outcomes.reward),
            complexity=self.mean_complexity(complexity),
            action_bias=self.mean_action_bias(commonest_share - 1 / self.n_actions),
            repetition=self.mean_repetition(repeats),
            rt=self.mean_rt(outcomes.rt),
        )
        return np.concatenate([*measured, self.mean_curves(outcomes.reward)])


class _Curves(NamedTuple):
    """How trials make up the points of the learning curves. A point is one bin of one cell."""

    point: Codes  # each trial's
    included: Mask  # whether each trial counts towards its point
    rows: pd.DataFrame  # each point's cell, measure and mean trial


def _trial_in_run(trials: Trials) -> Codes:
    """Number each answered trial within its run, from 0. Misses take up numbers too."""
    run = pd.Series(trials.shown.run)
    number = run.groupby(run).cumcount().to_numpy()
    return number[trials.shown.answered]


def _lay_out_curves(trial: Codes, block: Codes, cell_of_block: Codes, has_reward: Mask) -> _Curves:
    """Cut each cell's trials into equal bins, as far as its median block goes."""
    last_of_block = pd.Series(trial).groupby(block).max()
    length = last_of_block.groupby(cell_of_block).median().to_numpy() + 1  # by cell
    bin_width = np.ceil(length / MOST_BINS)
    n_bins = np.ceil(length / bin_width)
    bins_per_trial = n_bins / length

    cell = cell_of_block[block]
    bin_number = (trial * bins_per_trial[cell] + ROUNDING).astype(int)
    point, cell_of_point, _ = combine(cell, bin_number)
    included = has_reward & (trial < length[cell])

    counted_from_one = pd.Series(trial + 1.0).where(included)
    middle = counted_from_one.groupby(point).mean().round(1)
    rows = pd.DataFrame({"cell": cell_of_point, "measure": "reward", "trial": middle})
    return _Curves(point, included, rows)


class _Mean:
    """Averages values within each person and then over people, in each group.

    `group`, `person` and `included` have an element for each value. A group in which no value is
    included gets NaN.
    """

    def __init__(self, group: Codes, person: Codes, included: Mask) -> None:
        self.included = np.flatnonzero(included)
        self.group = group[self.included]
        self.n_groups = group.max() + 1

        # Each person's weights in a group sum to 1, so one weighted mean does both averages.
        n_people = person.max() + 1
        group_and_person = self.group * n_people + person[self.included]
        _, pair, n_values = np.unique(group_and_person, return_inverse=True, return_counts=True)
        self.weight = 1 / n_values[pair]
        total_weight = np.bincount(self.group, self.weight, self.n_groups)
        self.total_weight = np.where(total_weight > 0, total_weight, np.nan)

    def __call__(self, values: np.ndarray) -> Floats:
        weighted = self.weight * values[self.included]
        return np.bincount(self.group, weighted, self.n_groups) / self.total_weight
