"""Turn each participant's checked trials into the arrays that models run on."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pcutils.trials.actions import on_offer
from pcutils.trials.checked import Trials
from pcutils.trials.coding import RESTING_VALUE, checksum, migrated, pack, resting_value, unpack
from pcutils.trials.labels import positions
from pcutils.trials.options import trial_numbers
from pcutils.trials.restarts import require_learning_runs
from pcutils.trials.runs import per_run
from pcutils.trials.scale import largest_by_run, reward_scale

#: Response times are in ms. If nineteen in twenty are under this, they must be in seconds.
QUICKEST = 20
#: A block: its first trial, one past its last, and how many states and actions it has.
BLOCK = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "n_states", "n_actions")], align=True
)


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
    keys: np.ndarray  # blocks x actions: the code of each in the checked trials, or -1
    columns: dict[str, np.ndarray]  # by trial: each column that a learner reads
    all_labels: np.ndarray | None  # the states numbered as in the whole table, if that differs
    settings: dict[str, np.ndarray]  # by block: "block", and each column that a parameter reads
    coding: dict[str, Any]  # the columns that a table of fits carries

    @property
    def lengths(self) -> np.ndarray:
        """The number of trials in each block."""
        return self.blocks["stop"] - self.blocks["start"]

    @property
    def available(self) -> np.ndarray:
        """Trials x actions: which were on offer."""
        counts = self.per_trial(self.blocks["n_actions"])[:, None]
        return self.options if len(self.options) else np.arange(counts.max()) < counts

    def value_names(self, parameter: str, by: Sequence[str]) -> np.ndarray:
        """Name the value that a parameter takes in each block, if it is split by some columns."""
        levels = zip([parameter] * len(self.blocks), *map(self.settings.get, by), strict=True)
        return np.array(["_".join(map(str, level)) for level in levels])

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
    runs = pd.Series(pd.unique(trials.shown.run))
    sessions = []
    for _, own in runs.groupby(trials.person[runs], sort=False):
        name = names[own.iloc[0]]
        sessions.append(reader.session(name, own.tolist(), migrated(saved(name), trials)))
    return sessions


class _Reader:
    """What all the sessions of one table share."""

    def __init__(self, trials: Trials, models: list[Learner]) -> None:
        if trials.reward is None:
            raise ValueError("A learner needs rewards. Name their column.")
        self.trials = trials
        self.reward = trials.reward
        rt = np.full(len(trials.rows), np.nan) if trials.rt is None else trials.rt
        self.rt = np.where(rt > 0, rt, np.nan)
        self.offered, self.question = on_offer(trials) if trials.options is None else ([], None)

        settings = {name for model in models for name in model.settings}
        self.settings = {n: per_run(trials, n) for n in settings - {"block", RESTING_VALUE}}
        labels = _joined(trials.runs.drop(columns=trials.participant))
        self.settings["block"] = np.array([str(label) for label in labels])
        self.columns = {name: trial_numbers(trials, name) for m in models for name in m.columns}

        shown = trials.shown
        self.answered = positions(trials.run, len(trials.runs))
        codes = shown.state.codes
        self.states = [np.unique(codes[i]) for i in positions(shown.run, len(trials.runs))]
        self.state = codes[shown.answered]
        self.shared_labels = max(map(len, self.states)) == len(shown.state.texts)

    def session(self, name: Hashable, runs: list[int], earlier: Mapping[Any, Any]) -> Session:
        trials = self.trials
        runs = [run for run in runs if len(self.answered[run])]
        blocks = [self.answered[run] for run in runs]
        used = np.concatenate(blocks or [np.empty(0, int)])
        self._check_scorable(name, used)

        labels = self.settings["block"][runs]
        counts, known = self._actions(name, runs, unpack(earlier.get("n_actions"), labels))
        keys = np.full((len(runs), counts.max()), -1)
        options = np.zeros((0 if trials.options is None else len(used), counts.max()), bool)
        layout, codes, stop = [], [], 0
        for b, (run, block, own) in enumerate(zip(runs, blocks, known, strict=True)):
            start, stop = stop, stop + len(block)
            keys[b, : len(own)] = own
            layout.append((start, stop, len(self.states[run]), counts[b]))
            state = np.searchsorted(self.states[run], self.state[block])
            codes.append([state, np.searchsorted(own, trials.action.codes[block])])
            if trials.options is not None:
                options[start:stop, : len(own)] = (trials.options[block, :, None] == own).any(1)
        coded = np.concatenate(codes, axis=1, dtype=np.int64)

        low, high = self._scale(runs, earlier)
        scaled = [(self.reward[b] - low) / (top - low) for b, top in zip(blocks, high, strict=True)]
        settings = {key: column[runs] for key, column in self.settings.items()}
        rest = [resting_value(r, n, earlier["format"]) for r, n in zip(scaled, counts, strict=True)]
        settings[RESTING_VALUE] = np.array(rest)

        played = np.argsort(used)
        choices = pd.factorize(coded[1, played])[0]  # whatever their labels
        coding = {
            "format": earlier["format"],
            "checksum": checksum(choices, np.nan_to_num(self.rt[used[played]])),
            # Adding zero makes -0 into 0, and no reward is infinite.
            "reward_checksum": checksum(np.nan_to_num(self.reward[used[played]] + 0.0, nan=np.inf)),
            "reward_low": low,
            "reward_high": pack(high, labels),
            "n_actions": pack(counts, labels),
        }
        if trials.learner_keywords:
            coding["design"] = json.dumps(trials.learner_keywords, default=str)
        state_labels = self.state[used].astype(np.int64)
        renumbered = self.shared_labels and (state_labels != coded[0]).any()
        columns = {key: column[used] for key, column in self.columns.items()}
        return Session(
            participant=name,
            blocks=np.array(layout, BLOCK),
            state=coded[0],
            action=coded[1],
            reward=np.concatenate(scaled),
            rt=self.rt[used],
            rows=trials.rows[used],
            runs=np.array(runs),
            options=options,
            keys=keys,
            columns=columns,
            all_labels=state_labels if renumbered else None,
            settings=settings,
            coding=coding,
        )

    def _check_scorable(self, name: Hashable, used: np.ndarray) -> None:
        timed = self.trials.rt is not None
        if not len(used) or (timed and np.isnan(self.rt[used]).all()):
            raise ValueError(f"Participant {name} has no trial to score. Leave them out.")
        if timed and np.nanpercentile(self.rt[used], 95) < QUICKEST:
            raise ValueError(f"Participant {name}'s response times look like seconds. Give ms.")
        if np.isnan(self.reward[used]).all():
            raise ValueError(f"Participant {name} had no feedback to learn from. Leave them out.")

    def _scale(self, runs: list[int], earlier: Mapping[Any, Any]) -> tuple[float, np.ndarray]:
        """Give the reward that counts as 0, and as 1 in each run: as given, as saved, or usual."""
        if self.trials.reward_range is not None or pd.isna(earlier.get("reward_high")):
            low, high = self._table_scale
            return low, high[runs]
        high = unpack(earlier["reward_high"], self.settings["block"][runs])
        if np.isnan(high).any():  # The fit scaled each block by itself, and this one is new.
            high = np.where(np.isnan(high), self._largest[runs], high)
        return float(earlier["reward_low"]), high

    @cached_property
    def _table_scale(self) -> tuple[float, np.ndarray]:
        return reward_scale(self.trials)

    @cached_property
    def _largest(self) -> np.ndarray:
        return largest_by_run(self.trials)

    def _actions(
        self, name: Hashable, runs: list[int], counts: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Give each block's number of actions, and the codes of those that have a label."""
        trials, n_labels = self.trials, len(self.trials.action.texts)
        if trials.options is not None:
            keys = [np.setdiff1d(trials.options[self.answered[r]], -1) for r in runs]
            return np.array([len(own) for own in keys]), keys
        if trials.n_actions is not None:
            counts = trials.n_actions[runs]
        elif np.isnan(counts).any():
            if self.question:
                raise ValueError(self.question)
            counts = np.where(np.isnan(counts), [len(self.offered[r]) for r in runs], counts)
        if not counts.max() >= 2:
            raise ValueError("A model of choice needs two actions or more. Give n_actions.")
        keys = []
        for run, count in zip(runs, counts, strict=True):
            own = np.arange(n_labels) if count >= n_labels else np.array(sorted(self.offered[run]))
            if len(own) > count:
                own = np.unique(trials.action.codes[self.answered[run]])
            if len(own) > count:
                raise ValueError(f"Participant {name} used more actions than the fit's {count:g}.")
            keys.append(own)
        return counts.astype(int), keys


def _joined(labels: pd.DataFrame) -> list[Any]:
    """Give each row one label. Several columns join with '_', unless two rows would then match."""
    if labels.shape[1] < 2:
        return labels.iloc[:, 0].tolist() if labels.shape[1] else [1] * len(labels)
    keys = list(labels.itertuples(index=False, name=None))
    joined = ["_".join(map(str, key)) for key in keys]
    return joined if len(set(joined)) == len(set(keys)) else keys
