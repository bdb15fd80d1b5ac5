"""Turn each participant's checked trials into the arrays that models run on."""

import json
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.actions import on_offer
from pcutils.trials.checked import Trials
from pcutils.trials.groups import per_group
from pcutils.trials.names import BLOCK, named
from pcutils.trials.reader import as_trials

RewardRange = tuple[float, float] | str | None
_RANGE_HINT = "--reward-range 0 {0:g} (reward_range=(0, {0:g}) in Python)"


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
        # A learner's policy may change, as at a reversal. Only a new block wipes what it knows.
        others = trials.columns.drop(named(BLOCK, trials)).drop_duplicates(keep=False)
        pool = reading.get("pool", ())
        reading["pool"] = [*others, *([pool] if isinstance(pool, str) else pool)]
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
        raise ValueError("There is an action but no reward on some trials. A learner needs each.")
    shown, n_labels = trials.shown, len(trials.action.texts)
    offered, question = on_offer(trials)
    columns = {name: per_group(trials, name) for name in set(settings) - {"block"}}
    people = _joined(trials.groups[trials.participant])
    labels = np.array([str(x) for x in _joined(trials.groups.drop(columns=trials.participant))])
    trials_of = pd.Series(shown.group).groupby(shown.group).indices
    place, appear = shown.answered.cumsum() - 1, pd.unique(shown.group)
    rt = np.full(len(trials.rows), np.nan) if trials.rt is None else trials.rt
    rt = np.where(rt > 0, rt, np.nan)

    sessions = []
    for _, own in pd.Series(appear).groupby(trials.person[appear], sort=False):
        name, groups = people[own.iloc[0]], [g for g in own if shown.answered[trials_of[g]].any()]
        blocks = [place[trials_of[g]][shown.answered[trials_of[g]]] for g in groups]
        used = np.concatenate(blocks or [np.empty(0, int)])
        if not blocks or (trials.rt is not None and np.isnan(rt[used]).all()):
            raise ValueError(f"Participant {name} has no trial to score. Leave them out.")
        if trials.rt is not None and np.nanpercentile(rt[used], 95) < 20:
            raise ValueError(f"Participant {name}'s response times look like seconds. Give ms.")

        earlier, names = _coding(saved(name), trials), labels[groups]
        if trials.n_actions is not None:
            counts = trials.n_actions[groups]
        elif np.isnan(counts := _unpack(earlier.get("n_actions"), names)).any():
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
        low, high = _scale(name, paid, reward_range, earlier, names)
        scaled = [(r - low) / (top - low) for r, top in zip(paid, high, strict=True)]
        played = np.sort(used)
        # It identifies the choices and response times, whatever their labels.
        chosen = np.concatenate(codes, axis=1, dtype=np.int64)
        scored = [pd.factorize(chosen[1, np.argsort(used)])[0], np.nan_to_num(rt[played])]
        coding = {
            "checksum": zlib.crc32(np.array(scored, dtype="<f4").tobytes()),
            "reward_low": low,
            "reward_high": _pack(high, names),
            "n_actions": _pack(counts.astype(int), names),
        }
        values = {key: column[groups] for key, column in columns.items()} | {"block": names}
        outcomes, layouts = np.stack([np.concatenate(scaled), rt[used]]), np.array(layout, np.int64)
        sessions.append(Session(name, layouts, chosen, outcomes, trials.rows[used], values, coding))
    return sessions


def _joined(labels: pd.DataFrame) -> list[Any]:
    """Give each row one label. Several columns join with '_', unless two rows would then match."""
    if labels.shape[1] < 2:
        return labels.iloc[:, 0].tolist() if labels.shape[1] else [1] * len(labels)
    keys = list(labels.itertuples(index=False, name=None))
    joined = ["_".join(map(str, key)) for key in keys]
    return joined if len(set(joined)) == len(set(keys)) else keys


def _coding(fit: Mapping[Any, Any], trials: Trials) -> Mapping[Any, Any]:
    """Give a saved fit in today's format. In format 1, the whole table set everyone's coding."""
    if "checksum" not in fit or pd.notna(fit.get("reward_high")) or trials.reward is None:
        return fit
    limits = {"reward_low": trials.reward.min(), "reward_high": trials.reward.max()}
    return {"n_actions": len(trials.action.texts)} | (limits if np.ptp(trials.reward) else {})


def _pack(values: np.ndarray, blocks: np.ndarray) -> Any:
    """Write a value for each block in one cell: a number if they are equal, and otherwise JSON."""
    by_block = dict(zip(blocks.tolist(), values.tolist(), strict=True))
    return json.dumps(by_block) if np.ptp(values) else values[0].item()


def _unpack(cell: Any, blocks: np.ndarray) -> np.ndarray:
    value = np.nan if pd.isna(cell) else json.loads(str(cell))
    return np.array([value.get(b) if isinstance(value, dict) else value for b in blocks], float)


def _scale(
    name: Hashable,
    paid: list[np.ndarray],
    given: RewardRange,
    earlier: Mapping[Any, Any],
    blocks: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Return the reward that counts as 0 for a participant, and what counts as 1 in each block."""
    rewards = np.concatenate(paid)
    if given is not None and str(given) != "block":
        if np.shape(given) != (2,) or not given[0] < given[1]:  # type: ignore[operator]
            raise ValueError(f"reward_range must be (lowest, highest) or 'block', not {given!r}.")
        low, high = map(float, given)
        if rewards.max() > high or rewards.min() < (low or -high):
            raise ValueError(f"Participant {name} has a reward outside reward_range.")
        return low, np.full(len(paid), high)
    own = np.array([_unit(block) for block in paid])
    if given is None and pd.notna(earlier.get("reward_high")):
        tops = _unpack(earlier["reward_high"], blocks)
        return float(earlier["reward_low"]), np.where(np.isnan(tops), own, tops)
    if given:
        return 0.0, own

    sizes, top = np.abs(rewards[rewards != 0]), _unit(rewards)
    for sign in (1, -1):
        stakes = [s for r in paid if np.ptp(r) and len(s := sign * r[sign * r > 0])]
        if stakes and 2 * (small := min(map(np.max, stakes))) <= (
            large := max(map(np.min, stakes))
        ):
            raise ValueError(
                f"Participant {name} played for {sign * small:g} in one block and {sign * large:g} "
                f"in another. If larger stakes count for more, say {_RANGE_HINT.format(top)}. To "
                "give each block its own scale, say --reward-range block (reward_range='block')."
            )
    if len(sizes) and sizes.max() > 4 * (usual := np.quantile(sizes, 0.95, method="lower")):
        raise ValueError(
            f"Participant {name} has a reward of size {sizes.max():g}, far beyond their usual "
            f"{usual:g}. Correct it or, if it is real, say {_RANGE_HINT.format(top)}."
        )
    return 0.0, np.full(len(paid), top)


def _unit(rewards: np.ndarray) -> float:
    """Give the largest gain or loss. For graded rewards, a round number that others will share."""
    top = float(np.abs(rewards).max()) or 1.0
    if len(np.unique(rewards)) <= 10:
        return top
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(top))
    return float(steps[np.searchsorted(steps, top)])
