"""Turn each participant's checked trials into the arrays that models run on."""

import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pcutils.models.coding import RewardRange, migrated, pack, reward_scale, sizes_of, unpack
from pcutils.trials.actions import on_offer
from pcutils.trials.checked import Trials
from pcutils.trials.groups import per_group
from pcutils.trials.labels import positions
from pcutils.trials.names import BLOCK, PARTICIPANT, named, several
from pcutils.trials.reader import as_trials


@dataclass(frozen=True)
class Session:
    """One participant's answered trials, block by block."""

    participant: Hashable
    blocks: np.ndarray  # a row each: first trial, one past the last, numbers of states and actions
    codes: np.ndarray  # two rows: each trial's state and action, from 0
    outcomes: np.ndarray  # two rows: its scaled reward, and its time in ms (NaN if unknown)
    rows: np.ndarray  # its position in the table
    settings: dict[str, np.ndarray]  # by block: "block", and each column that a model reads
    coding: dict[str, Any]  # the columns that a table of fits carries


def learning_trials(trials: pd.DataFrame | Trials, **reading: Any) -> Trials:
    """Check trials with the defaults of `fit`: columns ``participant`` and ``block``."""
    if isinstance(trials, pd.DataFrame):
        if reading.get("by") is None:
            reading = {"participant": "participant", "block": "block"} | reading
        elif "participant" in trials and not named(PARTICIPANT, several(reading["by"])):
            reading = {"participant": "participant"} | reading
        # A learner's policy may change, as at a reversal. Only a new block wipes what it knows.
        others = trials.columns.drop(named(BLOCK, trials)).drop_duplicates(keep=False)
        reading["pool"] = [*others, *several(reading.get("pool"))]
    elif "rt" in reading and reading["rt"] is None:
        trials = replace(trials, rt=None)
    return as_trials(trials, **reading)


def to_sessions(
    trials: Trials,
    settings: Iterable[str] = (),
    reward_range: RewardRange = None,
    saved: Callable[[Hashable], Mapping[Any, Any]] = lambda participant: {},
) -> list[Session]:
    """Return one session per participant, in order of first appearance.

    `settings` names further columns that models read. `saved` gives a participant's earlier fit,
    whose reward scale and number of actions then apply.
    """
    trials.require_order()
    if trials.reward is None or np.isnan(trials.reward).any():
        raise ValueError(
            "A learner needs the reward of every answered trial. Give empty cells a number, as in "
            "--rewards empty=0, or leave those trials out with --where."
        )
    shown, n_labels = trials.shown, len(trials.action.texts)
    offered, question = on_offer(trials)
    columns = {name: per_group(trials, name) for name in set(settings) - {"block"}}
    people = _joined(trials.groups[trials.participant])
    labels = np.array([str(x) for x in _joined(trials.groups.drop(columns=trials.participant))])
    trials_of = positions(shown.group, len(trials.groups))
    place, appear = shown.answered.cumsum() - 1, pd.unique(shown.group)
    rt = np.full(len(trials.rows), np.nan) if trials.rt is None else trials.rt
    rt, everyone = np.where(rt > 0, rt, np.nan), sizes_of(trials)

    sessions = []
    for _, own in pd.Series(appear).groupby(trials.person[appear], sort=False):
        name, groups = people[own.iloc[0]], [g for g in own if shown.answered[trials_of[g]].any()]
        blocks = [place[trials_of[g]][shown.answered[trials_of[g]]] for g in groups]
        used = np.concatenate(blocks or [np.empty(0, int)])
        if not blocks or (trials.rt is not None and np.isnan(rt[used]).all()):
            raise ValueError(f"Participant {name} has no trial to score. Leave them out.")
        if trials.rt is not None and np.nanpercentile(rt[used], 95) < 20:
            raise ValueError(f"Participant {name}'s response times look like seconds. Give ms.")

        earlier, names = migrated(saved(name), trials), labels[groups]
        if trials.n_actions is not None:
            counts = trials.n_actions[groups]
        elif np.isnan(counts := unpack(earlier.get("n_actions"), names)).any():
            if question:
                raise ValueError(question)
            counts = np.where(np.isnan(counts), [len(offered[g]) for g in groups], counts)
        if not counts.max() >= 2:
            raise ValueError("A model of choice needs two actions or more. Give n_actions.")
        layout, codes, stop = [], [], 0
        for g, block, count in zip(groups, blocks, counts, strict=True):
            states = pd.factorize(shown.state.codes[trials_of[g]])[0]
            chosen = trials.action.codes[block]
            if count < n_labels:
                keys = sorted(offered[g]) if len(offered[g]) <= count else np.unique(chosen)
                chosen = np.searchsorted(keys, chosen)
            if chosen.max() >= count:
                raise ValueError(f"Participant {name} used more actions than the fit's {count:g}.")
            layout.append((stop, stop := stop + len(block), states.max() + 1, count))
            codes.append([states[shown.answered[trials_of[g]]], chosen])

        paid = [trials.reward[block] for block in blocks]
        low, high = reward_scale(name, paid, reward_range, earlier, names, everyone)
        scaled = [(r - low) / (top - low) for r, top in zip(paid, high, strict=True)]
        coded, played = np.concatenate(codes, axis=1, dtype=np.int64), np.argsort(used)
        # The checksum identifies the choices and response times, whatever their labels.
        scored = [pd.factorize(coded[1, played])[0], np.nan_to_num(rt[used[played]])]
        coding = {
            "checksum": zlib.crc32(np.array(scored, dtype="<f4").tobytes()),
            "reward_low": low,
            "reward_high": pack(high, names),
            "n_actions": pack(counts.astype(int), names),
        }
        values = {key: column[groups] for key, column in columns.items()} | {"block": names}
        outcomes, layouts = np.stack([np.concatenate(scaled), rt[used]]), np.array(layout, np.int64)
        sessions.append(Session(name, layouts, coded, outcomes, trials.rows[used], values, coding))
    return sessions


def _joined(labels: pd.DataFrame) -> list[Any]:
    """Give each row one label. Several columns join with '_', unless two rows would then match."""
    if labels.shape[1] < 2:
        return labels.iloc[:, 0].tolist() if labels.shape[1] else [1] * len(labels)
    keys = list(labels.itertuples(index=False, name=None))
    joined = ["_".join(map(str, key)) for key in keys]
    return joined if len(set(joined)) == len(set(keys)) else keys
