"""Decide which actions were on offer, and ask if each state seems to have its own.

A *key* is any label in the column of actions. To *ask* is to raise a ValueError that says how the
user can settle a doubt.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcutils.trials.actions import SLIP_HINT, stated_counts
from pcutils.trials.checked import Trials
from pcutils.trials.labels import Mask, combine
from pcutils.trials.layouts import Keys, infer_offers
from pcutils.trials.names import listing

_COUNT_HINT = "with --n-actions (n_actions= in Python)"


# States with options of their own

#: Errors must land on a state's one other key this often, beyond the first, to be no accident.
FEWEST_REPEATS = 10
#: With fewer keys than this, errors have too few places to go for a pattern to mean anything.
FEWEST_KEYS = 4
#: With more different keys than this for each trial, none recurs enough to belong to a state.
MOST_KEYS_PER_TRIAL = 0.7


class _KeyUse:
    """Which keys each run used in which states.

    A *situation* is one state in one run, and a *cell* is one key in one situation. A *run key* is
    one key in one run. Only those that occur are numbered.
    """

    def __init__(self, trials: Trials) -> None:
        self.n_runs = len(trials.runs)
        self.cell_of_trial, run, state, key = trials.cells
        self.situation_of_cell, self.run_of_situation, _ = combine(run, state)
        self.run_key_of_cell, self.run_of_run_key, _ = combine(run, key)
        self.keys_in_run = np.bincount(self.run_of_run_key, minlength=self.n_runs)
        self.keys_in_situation = np.bincount(self.situation_of_cell)
        self.states_of_run_key = np.bincount(self.run_key_of_cell)

    def sum_by_run(self, by_situation: np.ndarray) -> np.ndarray:
        """Add up a value over each run's states."""
        return np.bincount(self.run_of_situation, by_situation, self.n_runs)

    def has_private_keys(self) -> Mask:
        """Say which runs have several states that each use several keys, and share none."""
        is_shared = self.states_of_run_key[self.run_key_of_cell] > 1
        n_shared = np.bincount(self.situation_of_cell, weights=is_shared)
        private = (self.keys_in_situation > 1) & (n_shared == 0)
        return self.sum_by_run(private) > 1

    def has_pairs_of_keys(self) -> Mask:
        """Say in which runs each state keeps to a pair of keys, though the pairs may overlap.

        If all keys were on offer, errors would not land on the same wrong one again and again.
        """
        two_at_most = self.sum_by_run(self.keys_in_situation > 2) == 0
        presses = pd.Series(np.bincount(self.cell_of_trial))
        rarer_presses = presses.groupby(self.situation_of_cell).min().to_numpy()
        repeated_errors = np.where(self.keys_in_situation == 2, rarer_presses - 1, 0)
        no_accident = self.sum_by_run(repeated_errors) >= FEWEST_REPEATS
        return (self.keys_in_run >= FEWEST_KEYS) & two_at_most & no_accident

    def has_key_for_all_states(self) -> Mask:
        """Say which runs used one key in every state, as someone with a favourite would."""
        n_states = np.bincount(self.run_of_situation, minlength=self.n_runs)
        everywhere = self.states_of_run_key == n_states[self.run_of_run_key]
        return np.bincount(self.run_of_run_key, everywhere, self.n_runs) > 0


def check_options(trials: Trials) -> None:
    """Ask if each state seems to have its own several actions.

    That is so when the column holds the picture that was chosen, and not the key. The action then
    reveals the state, and any policy looks complex.
    """
    use = _KeyUse(trials)
    if trials.n_actions is not None and (use.keys_in_run <= trials.n_actions).all():
        return
    paired = use.has_pairs_of_keys() & ~use.has_key_for_all_states()
    n_trials = np.bincount(trials.run, minlength=use.n_runs)
    keys_recur = use.keys_in_run <= MOST_KEYS_PER_TRIAL * n_trials
    suspect = (use.has_private_keys() | paired) & keys_recur

    # Only a run that varied its choice in several states could show it. Most of those must.
    could_show = use.sum_by_run(use.keys_in_situation > 1) > 1
    if suspect.sum() > could_show.sum() / 2:
        raise ValueError(
            f"Each state seems to offer its own options in column {trials.action.name!r}, so the "
            "action reveals the state whatever the policy. Use a column that codes the choice "
            "alike in every state, such as the key or side pressed. If all the actions were on "
            f"offer in every state, give their number {_COUNT_HINT}."
        )


# The actions on offer


def with_count(trials: Trials, n_actions: int | str | None) -> Trials:
    """Record the number of actions on offer: as given, or from a column ``n_actions``."""
    column_applies = "n_actions" in trials.table and len(trials.action.texts) > 1
    if n_actions is None and not column_applies:
        return trials
    stated = stated_counts(trials.table, trials.shown.rows, n_actions)
    counts = pd.Series(stated).groupby(trials.shown.run).max().to_numpy()
    is_count = (counts >= 1) & (counts % 1 == 0)
    if not is_count.all():
        raise ValueError("n_actions must be a whole number, or a column that holds one.")
    return replace(trials, n_actions=counts)


def settle_count(trials: Trials, strict: bool) -> Trials:
    """Deal with a run that used more actions than stated: refuse it if `strict`, or count them."""
    if trials.n_actions is None:
        return trials
    _, run_of_key, _ = combine(trials.run, trials.action.codes)
    n_used = np.bincount(run_of_key, minlength=len(trials.runs))
    excess = n_used - trials.n_actions
    run = np.argmax(excess)
    if strict and excess[run] > 0:
        raise ValueError(
            f"The run {trials.runs.iloc[run].to_dict()} used {n_used[run]} actions, but n_actions "
            f"is {trials.n_actions[run]:g}. {SLIP_HINT}"
        )
    return replace(trials, n_actions=np.maximum(trials.n_actions, n_used))


class Offer(NamedTuple):
    """The actions on offer, as far as the choices show them."""

    keys: list[Keys]  # for each run
    question: str | None  # for an analysis that must know, if the table leaves it in doubt


def on_offer(trials: Trials) -> Offer:
    """Give the actions on offer in each run, and a question if the table leaves them in doubt.

    A run is offered the keys that it used, and any that another run used along with them. The
    rules are in `pcutils.trials.layouts`.
    """
    offered, doubtful = infer_offers(trials)
    if doubtful is None:
        return Offer(offered, question=None)
    labels = listing(trials.action.texts[code] for code in doubtful)
    question = (
        f"Some blocks use only the actions {labels}, and others use different keys, so it is "
        "unclear how many were on offer. Give that number, or a column that holds it, "
        f"{_COUNT_HINT}. {SLIP_HINT}"
    )
    return Offer(offered, question)
