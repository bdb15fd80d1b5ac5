"""Build the regression behind `frequency_bias`: each choice against its equally paid alternatives.

A row is one action that was not taken, but would have paid the same as the action that was. Its
columns are the alternative's terms less those of the action taken.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcutils.measures.traces import Trace
from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats, Mask, positions
from pcutils.trials.offers import on_offer

#: The terms that allow for stickiness and for what has been learnt from rewards.
CONTROL_TERMS = ("repetition", "fast_trace", "slow_trace", "learnt_value", "initial_value")
#: The regression's columns, in order. `choices_by_run` computes each one under its name.
TERMS = ("frequency", *CONTROL_TERMS, "usage")
FREQUENCY = TERMS.index("frequency")
REPETITION = TERMS.index("repetition")
CONTROLS = [TERMS.index(name) for name in CONTROL_TERMS]
#: After those comes a column for each key, whose weight is everyone's liking for that key.
KEYS = slice(len(TERMS), None)

#: With more actions than this, none has a column of its own.
MOST_KEYS = 20
#: The rate at which the delta rule is taken to learn an action's value.
LEARNING_RATE = 0.25
#: Two actions pay the same if they differ by no more than this share of the rewards' range.
TIE = 1e-9


class Choices(NamedTuple):
    """The regression's rows for one run, or for a stretch of it, in the order played."""

    run: int
    best_known: bool  # whether every state's best action is known
    x: NDArray[np.float32]  # rows x columns
    trial: Codes  # each row's trial within the run, from 0

    def stretches(self, n: int) -> list["Choices"]:
        """Cut the trials into `n` equal stretches, and give those that have any rows."""
        n_trials = self.trial[-1] + 1
        stretch_of_row = self.trial * n // n_trials
        stretches = []
        for stretch in set(stretch_of_row):
            inside = stretch_of_row == stretch
            stretches.append(self._replace(x=self.x[inside], trial=self.trial[inside]))
        return stretches


class _Learning(NamedTuple):
    """What a run's rewards, scaled from 0 to 1, have shown about each action in each state."""

    learnt_value: Floats  # trials x actions: the delta rule's value before the trial, from 0
    initial_value: Floats  # trials x actions: the weight that the rule has left on where it began
    n_outcomes: Floats  # states x actions: how many rewards were seen in the whole run
    earned: Floats  # states x actions: their sum


def choices_by_run(trials: Trials, uneven: bool) -> Iterator[Choices]:
    """Yield the rows of every run that has an answered trial.

    States count equally towards frequency. But if they are `uneven`, each counts by its trials.
    """
    assert trials.reward is not None
    offered, question = on_offer(trials)
    if question and trials.n_actions is None:
        raise ValueError(question)
    worst = np.nanmin(trials.reward)
    reward_range = (np.nanmax(trials.reward) - worst) or 1
    n_keys = len(trials.action.texts)
    keys = np.arange(n_keys if n_keys <= MOST_KEYS else 0)

    for run, rows in enumerate(positions(trials.run, len(trials.runs))):
        if len(rows) == 0:
            continue
        # Number the run's own states and actions from 0. `actions` has each action's key.
        _, state = np.unique(trials.state.codes[rows], return_inverse=True)
        actions = np.array(sorted(offered[run]))
        if trials.n_actions is not None and len(actions) > trials.n_actions[run]:
            actions = np.unique(trials.action.codes[rows])  # The user's count overrules the guess.
        action = np.searchsorted(actions, trials.action.codes[rows])
        taken = action[:, None] == np.arange(len(actions))
        learning = _learn(state, taken, (trials.reward[rows] - worst) / reward_range)

        # Both `q` and `best` are trials x actions, since a reversal changes which action is best.
        if trials.q is None:
            q, best = _one_right_action(learning, state)
        else:
            q = trials.q.values[trials.q.kind[rows]][:, actions] / reward_range
            highest = np.fmax.reduce(q, axis=1, keepdims=True)  # which skips unknown values
            best = (q >= highest - TIE).astype(float)
        weight_of_trial = None if uneven else 1 / np.bincount(state)[state]
        frequency = np.average(best, axis=0, weights=weight_of_trial)

        terms = {  # Each is trials x actions.
            "frequency": np.broadcast_to(frequency, taken.shape),
            "repetition": Trace(delay=1, decay=0.0).of(taken, axis=0),
            "fast_trace": Trace(delay=2, decay=0.5).of(taken, axis=0),
            "slow_trace": Trace(delay=2, decay=0.75).of(taken, axis=0),
            "learnt_value": learning.learnt_value,
            "initial_value": learning.initial_value,
            "usage": np.log1p(taken.cumsum(axis=0) - taken),
        }
        pays_the_same = np.abs(q - q[taken][:, None]) <= TIE
        trial, other = np.nonzero(pays_the_same & ~taken)
        chosen = action[trial]
        columns = [terms[name][trial, other] - terms[name][trial, chosen] for name in TERMS]
        is_other = keys[:, None] == actions[other]
        is_chosen = keys[:, None] == actions[chosen]
        columns.extend(is_other.astype(float) - is_chosen)

        best_known = not np.any((best > 0) & (best < 1))
        yield Choices(run, best_known, np.array(columns, np.float32).T, trial)


def _learn(state: Codes, taken: Mask, reward: Floats) -> _Learning:
    """Follow the delta rule through a run. `taken` is trials x actions, and a reward may be NaN."""
    n_states = state.max() + 1
    n_actions = taken.shape[1]
    learnt_value = np.empty(taken.shape)
    initial_value = np.empty(taken.shape)
    n_outcomes = np.empty((n_states, n_actions))
    earned = np.empty((n_states, n_actions))
    for this_state, visits in enumerate(positions(state, n_states)):
        outcome = reward[visits, None]
        seen = taken[visits] & ~np.isnan(outcome)
        paid = np.where(seen, outcome, 0.0)
        n_outcomes[this_state] = seen.sum(axis=0)
        earned[this_state] = paid.sum(axis=0)

        # A value changes only when its action's outcome is seen. So move each action's outcomes
        # to the top of its column, where the rule is a fading trace: row k is the value after k.
        seen_first = np.argsort(~seen, axis=0, kind="stable")
        outcomes = np.take_along_axis(paid, seen_first, axis=0)
        value_after = Trace(delay=1, decay=1 - LEARNING_RATE).of(outcomes, 0, gain=LEARNING_RATE)
        n_before = seen.cumsum(axis=0) - seen
        learnt_value[visits] = np.take_along_axis(value_after, n_before, axis=0)
        initial_value[visits] = (1 - LEARNING_RATE) ** n_before
    return _Learning(learnt_value, initial_value, n_outcomes, earned)


def _one_right_action(learning: _Learning, state: Codes) -> tuple[Floats, Floats]:
    """Do without a reward table, if one action always pays in each state and the rest never do.

    Returns Q, and the chance that an action is the best, both as trials x actions. Q is 0 for an
    error. It is NaN for an action that may be right, so that this ties with no other.
    """
    tried = learning.n_outcomes > 0
    right = tried & np.isclose(learning.earned, learning.n_outcomes)
    if not np.allclose(learning.earned[~right], 0) or right.sum(axis=1).max() > 1:
        raise ValueError(
            "States here do not simply have one right action, so the test needs the reward table "
            "to know which pay the same. Give it with --q (q= in Python), if two actions ever do."
        )
    unsolved = ~right.any(axis=1, keepdims=True)
    may_be_right = right | (unsolved & ~tried)
    q = np.where(may_be_right, np.nan, 0)
    chance_of_best = may_be_right / may_be_right.sum(axis=1, keepdims=True).clip(1)
    return q[state], chance_of_best[state]
