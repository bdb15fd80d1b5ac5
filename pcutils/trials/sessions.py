"""Turn each participant's checked trials into the arrays that models run on.

A *session* is all of one person's answered trials, and its *blocks* are that person's runs. Each
block numbers its own states and actions from 0, so that a learner's tables are no larger than it
needs.

A table of fits records how its trials were *coded*: the scale of rewards, the numbers of actions,
and the version of its own format. Given such a fit, trials are coded as they were then. A value
that differs by block is packed into one cell. `pcutils.trials.coding` has the details.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.coding import RESTING_VALUE, checksum, migrated, pack, resting_value, unpack
from pcutils.trials.labels import Codes, Floats, Mask, positions
from pcutils.trials.offers import Offer, on_offer
from pcutils.trials.options import NO_OPTION, trial_numbers
from pcutils.trials.restarts import require_learning_runs
from pcutils.trials.runs import per_run
from pcutils.trials.scale import largest_by_run, reward_scale

#: Response times are in ms. If nineteen in twenty are under this, they must be in seconds.
QUICKEST = 20
#: A block: its first trial, one past its last, and how many states and actions it has.
BLOCK = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "n_states", "n_actions")], align=True
)
#: In ``Session.keys``, marks an action that the table has no label for, or an unused place.
NO_LABEL = -1


class Learner(Protocol):
    """What a model asks of the trials, beyond states, actions, rewards and times."""

    @property
    def columns(self) -> Iterable[str]:
        """The columns that it reads on each trial."""

    @property
    def settings(self) -> Iterable[str]:
        """The columns that it reads once for each block."""


@dataclass(frozen=True)
class Session:
    """One participant's answered trials, block by block."""

    participant: Hashable
    blocks: np.ndarray  # a record of type BLOCK for each
    state: np.ndarray  # each trial's state, from 0
    action: np.ndarray  # its action, from 0
    reward: np.ndarray  # its reward on the learner's scale, or NaN without feedback
    rt: np.ndarray  # its response time in ms, or NaN
    rows: np.ndarray  # its position in the table
    runs: np.ndarray  # each block's number among the runs of the checked trials
    options: np.ndarray  # trials x actions: which were on offer; no rows if all always were
    keys: np.ndarray  # blocks x actions: the code of each in the checked trials, or NO_LABEL
    columns: dict[str, np.ndarray]  # by trial: each column that a learner reads
    all_labels: np.ndarray | None  # the states numbered as in the whole table, if that differs
    settings: dict[str, np.ndarray]  # by block: "block", RESTING_VALUE, and parameters' columns
    coding: dict[str, Any]  # the columns that a table of fits carries

    @property
    def lengths(self) -> np.ndarray:
        """The number of trials in each block."""
        return self.blocks["stop"] - self.blocks["start"]

    @property
    def available(self) -> np.ndarray:
        """Trials x actions: which were on offer."""
        if len(self.options):
            return self.options
        n_actions = self.per_trial(self.blocks["n_actions"])
        return np.arange(n_actions.max()) < n_actions[:, None]

    def value_names(self, parameter: str, by: Sequence[str]) -> np.ndarray:
        """Name the value that a parameter takes in each block, if it is split by some columns."""
        names = [parameter] * len(self.blocks)
        for column in by:
            levels = self.settings[column]
            names = [f"{name}_{level!s}" for name, level in zip(names, levels, strict=True)]
        return np.array(names)

    def per_trial(self, by_block: np.ndarray) -> np.ndarray:
        """Repeat each block's row for each of its trials."""
        return by_block.repeat(self.lengths, axis=0)


def to_sessions(
    trials: Trials,
    models: Iterable[Learner] = (),
    saved: Callable[[Hashable], Mapping[Any, Any]] = lambda participant: {},
) -> list[Session]:
    """Return one session per participant, in order of first appearance.

    They hold the further columns that `models` read. `saved` gives a participant's earlier fit,
    whose reward scale and number of actions then apply.
    """
    require_learning_runs(trials)
    reader = _Reader(trials, list(models))
    names = _joined(trials.runs[trials.participant])
    runs = pd.Series(pd.unique(trials.shown.run))  # in order of first appearance
    sessions = []
    for _, own_runs in runs.groupby(trials.person[runs], sort=False):
        name = names[own_runs.iloc[0]]
        earlier = migrated(saved(name), trials)
        sessions.append(reader.session(name, own_runs.tolist(), earlier))
    return sessions


class _Block(NamedTuple):
    """One run of a session, by its codes in the checked trials."""

    trials: Codes  # its answered trials
    states: Codes  # the states that it showed, in rising order
    actions: Codes  # those of its actions that have a label, in rising order
    n_actions: int  # on offer, with a label or not


class _Reader:
    """Holds what all the sessions of one table share, and builds each in turn.

    In its methods, `name` is a participant and `runs` are their runs. `used` are the positions of
    their answered trials, block by block. `earlier` is their saved fit, or just its ``format``.
    """

    def __init__(self, trials: Trials, models: list[Learner]) -> None:
        if trials.reward is None:
            raise ValueError("A learner needs rewards. Name their column.")
        self.trials = trials
        self.reward = trials.reward
        rt = np.full(len(trials.rows), np.nan) if trials.rt is None else trials.rt
        self.rt = np.where(rt > 0, rt, np.nan)
        self.settings = _settings_by_run(trials, models)
        columns = [name for model in models for name in model.columns]
        self.columns = {name: trial_numbers(trials, name) for name in columns}

        # A state counts even if all its trials were missed, so these go by the trials shown.
        shown = trials.shown
        n_runs = len(trials.runs)
        self.answered = positions(trials.run, n_runs)
        self.state = shown.state.codes[shown.answered]
        self.states = [np.unique(shown.state.codes[own]) for own in positions(shown.run, n_runs)]
        # If some run has every state, then runs share their states, and don't each bring new ones.
        self.shared_labels = max(map(len, self.states)) == len(shown.state.texts)

    def session(self, name: Hashable, runs: list[int], earlier: Mapping[Any, Any]) -> Session:
        """Build one participant's session."""
        runs = [run for run in runs if len(self.answered[run])]
        used = _end_to_end([self.answered[run] for run in runs])
        self._check_scorable(name, used)

        blocks = self._blocks(name, runs, earlier)
        layout = _layout(blocks)
        state = _end_to_end([self._states_within(block) for block in blocks])
        action = _end_to_end([self._actions_within(block) for block in blocks])

        low, high = self._scale(runs, earlier)
        settings = {key: column[runs] for key, column in self.settings.items()}
        reward, settings[RESTING_VALUE] = self._rewards(blocks, low, high, earlier["format"])

        coding = {
            "format": earlier["format"],
            **self._checksums(used, action),
            "reward_low": low,
            "reward_high": pack(high, settings["block"]),
            "n_actions": pack(layout["n_actions"], settings["block"]),
        }
        if self.trials.learner_keywords:
            coding["design"] = json.dumps(self.trials.learner_keywords, default=str)

        return Session(
            participant=name,
            blocks=layout,
            state=state,
            action=action,
            reward=reward,
            rt=self.rt[used],
            rows=self.trials.rows[used],
            runs=np.array(runs),
            options=self._options(blocks),
            keys=_keys(blocks),
            columns={key: column[used] for key, column in self.columns.items()},
            all_labels=self._all_labels(used, state),
            settings=settings,
            coding=coding,
        )

    def _check_scorable(self, name: Hashable, used: Codes) -> None:
        """Refuse a participant whose trials no model could be fitted to."""
        timed = self.trials.rt is not None
        if not len(used) or (timed and np.isnan(self.rt[used]).all()):
            raise ValueError(f"Participant {name} has no trial to score. Leave them out.")
        if timed and np.nanpercentile(self.rt[used], 95) < QUICKEST:
            raise ValueError(f"Participant {name}'s response times look like seconds. Give ms.")
        if np.isnan(self.reward[used]).all():
            raise ValueError(f"Participant {name} had no feedback to learn from. Leave them out.")

    def _blocks(self, name: Hashable, runs: list[int], earlier: Mapping[Any, Any]) -> list[_Block]:
        """Find the trials, states and actions of each run."""
        options = self.trials.options
        if options is None:
            counts = self._count_actions(runs, earlier)
            actions = [self._labelled(name, run, n) for run, n in zip(runs, counts, strict=True)]
        else:
            actions = [np.setdiff1d(options[self.answered[run]], NO_OPTION) for run in runs]
            counts = np.array([len(own) for own in actions])
        return [
            _Block(self.answered[run], self.states[run], own, int(count))
            for run, own, count in zip(runs, actions, counts, strict=True)
        ]

    def _count_actions(self, runs: list[int], earlier: Mapping[Any, Any]) -> Floats:
        """Give each run's number of actions: as given, as saved, or as the choices show."""
        counts = unpack(earlier.get("n_actions"), self.settings["block"][runs])
        if self.trials.n_actions is not None:
            counts = self.trials.n_actions[runs]
        elif np.isnan(counts).any():
            if self._offer.question:
                raise ValueError(self._offer.question)
            n_offered = [len(self._offer.keys[run]) for run in runs]
            counts = np.where(np.isnan(counts), n_offered, counts)
        if counts.max() < 2:
            raise ValueError("A model of choice needs two actions or more. Give n_actions.")
        return counts

    def _labelled(self, name: Hashable, run: int, n_actions: float) -> Codes:
        """Give the codes of a run's actions, as far as `n_actions` has room for them.

        They are all the table's, or else those that seem to have been on offer, or else those used.
        """
        action = self.trials.action
        if len(action.texts) <= n_actions:
            return np.arange(len(action.texts))
        offered = self._offer.keys[run]
        if len(offered) <= n_actions:
            return np.array(sorted(offered))
        taken = np.unique(action.codes[self.answered[run]])
        if len(taken) <= n_actions:
            return taken
        raise ValueError(f"Participant {name} used more actions than the fit's {n_actions:g}.")

    def _states_within(self, block: _Block) -> Codes:
        """Give each trial's state, numbered from 0 within its block."""
        return np.searchsorted(block.states, self.state[block.trials])

    def _actions_within(self, block: _Block) -> Codes:
        """Give each trial's action, numbered from 0 within its block."""
        return np.searchsorted(block.actions, self.trials.action.codes[block.trials])

    def _all_labels(self, used: Codes, state: Codes) -> np.ndarray | None:
        """Give the states as the whole table numbers them, if that means something and differs."""
        labels = self.state[used].astype(np.int64)
        differs = (labels != state).any()
        return labels if self.shared_labels and differs else None

    def _options(self, blocks: list[_Block]) -> Mask:
        """Say which actions each trial offered. If the table lists no options, give no rows."""
        most_actions = max(block.n_actions for block in blocks)
        if self.trials.options is None:
            return np.zeros((0, most_actions), bool)
        parts = []
        for block in blocks:
            options = self.trials.options[block.trials]
            is_action = options[:, :, None] == block.actions  # trials x options x actions
            offered = np.zeros((len(options), most_actions), bool)
            offered[:, : block.n_actions] = is_action.any(axis=1)
            parts.append(offered)
        return np.concatenate(parts)

    def _rewards(
        self, blocks: list[_Block], low: float, high: Floats, version: int
    ) -> tuple[Floats, Floats]:
        """Give each trial's reward on the learner's scale, and each block's resting value.

        That is the worth of a guess, at which some learners start. Its rule depends on the
        `version` of the format of fits.
        """
        rewards = []
        resting_values = []
        for block, block_high in zip(blocks, high, strict=True):
            scaled = (self.reward[block.trials] - low) / (block_high - low)
            rewards.append(scaled)
            resting_values.append(resting_value(scaled, block.n_actions, version))
        return np.concatenate(rewards), np.array(resting_values)

    def _checksums(self, used: Codes, action: Codes) -> dict[str, int]:
        """Identify a session's responses and rewards, however they are cut into blocks."""
        as_checked = np.argsort(used)
        in_order = used[as_checked]
        choices, _ = pd.factorize(action[as_checked])  # Numbered as they come, whatever the labels.
        times = np.nan_to_num(self.rt[in_order])
        # Adding zero makes -0 into 0. Infinity can stand for no feedback, as no reward is infinite.
        rewards = np.nan_to_num(self.reward[in_order] + 0.0, nan=np.inf)
        return {"checksum": checksum(choices, times), "reward_checksum": checksum(rewards)}

    def _scale(self, runs: list[int], earlier: Mapping[Any, Any]) -> tuple[float, np.ndarray]:
        """Give the reward that counts as 0, and as 1 in each run: as given, as saved, or usual."""
        if self.trials.reward_range is not None or pd.isna(earlier.get("reward_high")):
            low, high = self._table_scale
            return low, high[runs]
        high = unpack(earlier["reward_high"], self.settings["block"][runs])
        if np.isnan(high).any():  # The fit scaled each block by itself, and this one is new.
            high = np.where(np.isnan(high), self._largest[runs], high)
        return float(earlier["reward_low"]), high

    # These are found only if a session needs them. A saved fit may settle what they would ask.

    @cached_property
    def _offer(self) -> Offer:
        return on_offer(self.trials)

    @cached_property
    def _table_scale(self) -> tuple[float, np.ndarray]:
        return reward_scale(self.trials)

    @cached_property
    def _largest(self) -> np.ndarray:
        return largest_by_run(self.trials)


def _settings_by_run(trials: Trials, models: list[Learner]) -> dict[str, np.ndarray]:
    """Give each run's label, as "block", and its value in each column that a parameter reads."""
    wanted = {name for model in models for name in model.settings}
    columns = wanted - {"block", RESTING_VALUE}
    settings = {name: per_run(trials, name) for name in columns}
    labels = _joined(trials.runs.drop(columns=trials.participant))
    settings["block"] = np.array([str(label) for label in labels])
    return settings


def _end_to_end(parts: list[Codes]) -> np.ndarray:
    """Join the blocks' arrays, as the 64-bit integers that compiled learners take."""
    return np.concatenate(parts, dtype=np.int64) if parts else np.empty(0, np.int64)


def _layout(blocks: list[_Block]) -> np.ndarray:
    """Give a record of type `BLOCK` for each block."""
    records = []
    start = 0
    for block in blocks:
        stop = start + len(block.trials)
        records.append((start, stop, len(block.states), block.n_actions))
        start = stop
    return np.array(records, BLOCK)


def _keys(blocks: list[_Block]) -> Codes:
    """Give the codes of the actions, as blocks x actions."""
    most_actions = max(block.n_actions for block in blocks)
    keys = np.full((len(blocks), most_actions), NO_LABEL)
    for row, block in enumerate(blocks):
        keys[row, : len(block.actions)] = block.actions
    return keys


def _joined(labels: pd.DataFrame) -> list[Any]:
    """Give each row one label. Several columns join with '_', unless two rows would then match."""
    n_rows, n_columns = labels.shape
    if n_columns == 0:
        return [1] * n_rows
    if n_columns == 1:
        return labels.iloc[:, 0].tolist()
    rows = list(labels.itertuples(index=False, name=None))
    joined = ["_".join(map(str, row)) for row in rows]
    return joined if len(set(joined)) == len(set(rows)) else rows
