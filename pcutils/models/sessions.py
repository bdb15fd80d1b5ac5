"""Check a table of trials, and turn each participant's rows into the arrays that models run on."""

import zlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pcutils.trials.checked import misses
from pcutils.trials.labels import Labels
from pcutils.trials.names import listing

Columns = str | Sequence[str] | None


@dataclass(frozen=True)
class Session:
    """One participant's answered trials, block by block.

    Attributes
    ----------
    participant : hashable
    blocks : ndarray
        One row per block: first trial, one past the last, number of states, number of actions.
    codes : ndarray
        Two rows: each trial's state and action, from 0.
    outcomes : ndarray
        Two rows: each trial's reward, from 0 to 1, and response time in ms (NaN if unknown).
    rows : ndarray
        Each trial's position in the table.
    settings : dict
        For ``"block"`` and each column that a model reads, its value in each block.
    coding : dict
        The ``reward_range``, ``n_actions``, ``missed`` and ``similar`` that applied.
    """

    participant: Hashable
    blocks: np.ndarray
    codes: np.ndarray
    outcomes: np.ndarray
    rows: np.ndarray
    settings: dict[str, np.ndarray]
    coding: dict[str, Any]

    @property
    def checksum(self) -> int:
        """A number that identifies the choices and response times, whatever their labels."""
        order = np.argsort(self.rows)
        scored = [pd.factorize(self.codes[1, order])[0], np.nan_to_num(self.outcomes[1, order])]
        return zlib.crc32(np.array(scored, dtype="<f4").tobytes())


def _column(trials: pd.DataFrame, name: str, role: str) -> pd.Series:
    if name not in trials.columns:
        hint = f" Pass {role}=None if there is only one." * (role in ("participant", "block"))
        raise ValueError(
            f"There is no {role} column {name!r}. The columns are {list(trials.columns)}.{hint}"
        )
    if isinstance(trials[name], pd.DataFrame):
        raise ValueError(f"More than one column is named {name!r}.")
    return trials[name].reset_index(drop=True)


def _refuse(bad: Any, trials: pd.DataFrame, problem: str) -> None:
    if np.any(bad):
        index = trials.index[np.argmax(bad)]
        raise ValueError(f"{problem} in {np.sum(bad)} row(s), first at index {index}.")


def _groups(
    trials: pd.DataFrame, columns: Columns, role: str, similar: str | None
) -> tuple[np.ndarray, list[Any]]:
    """Return each row's group number and each group's label; several columns join with '_'."""
    if columns is None or len(columns) == 0:
        return np.zeros(len(trials), dtype=int), [1]
    names = [columns] if isinstance(columns, str) else list(columns)
    table = pd.DataFrame({name: _column(trials, name, role) for name in names})
    coded = [Labels.of(table[name]).settled(similar) for name in table]
    empty = np.any([labels.rows(labels.spelled([""])) for labels in coded], axis=0)
    _refuse(empty, trials, f"The {role} is missing")
    codes = table.groupby([labels.codes for labels in coded], sort=False).ngroup().to_numpy()
    first = np.unique(codes, return_index=True)[1]
    keys = list(table.iloc[first].itertuples(index=False, name=None))
    joined = [key[0] if len(names) == 1 else "_".join(map(str, key)) for key in keys]
    return codes, joined if len(set(joined)) == len(joined) else keys


def _numbers(trials: pd.DataFrame, name: str, role: str, answered: np.ndarray) -> np.ndarray:
    column = _column(trials, name, role)
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    bad = answered & column.notna().to_numpy() & ~np.isfinite(values)
    _refuse(bad, trials, f"The {role} ({name!r}) is not a finite number")
    return values


def _check_keys(keys: Labels, blocks: np.ndarray) -> None:
    """Refuse two sets of keys that never meet in a block. One key alone is just a preference."""
    used = coo_array((np.ones(len(blocks)), (blocks, keys.codes)))
    sets = connected_components(used.T @ used)[1]
    several = np.flatnonzero(np.bincount(sets) > 1)
    if len(several) > 1:
        one, other = (listing(np.array(keys.texts)[sets == i].tolist()) for i in several[:2])
        raise ValueError(
            f"The actions {one} never occur in the same block as {other}, so participants or "
            "blocks seem to have had different keys. Say how many were on offer in n_actions."
        )


def _check_order(trials: pd.DataFrame, blocks: np.ndarray) -> None:
    """Refuse a block whose trial numbers are out of order. Numbers that repeat imply no order."""
    for name in (name for name in trials.columns if str(name).casefold() == "trial"):
        number = pd.to_numeric(_column(trials, name, "trial"), errors="coerce").astype(float)
        own = number.groupby(blocks)
        _refuse(
            (own.diff() < 0) & (own.transform("nunique") == own.transform("count")),
            trials,
            f"Rows must be in the order played. Sort them by {name!r}, or drop that column if it "
            "is not the order: it goes backwards",
        )


def _check_scale(reward: np.ndarray, people: np.ndarray) -> None:
    """Refuse to scale by rewards that span over ten times what most participants' rewards do."""
    own = pd.Series(reward).groupby(people)
    spans = own.quantile(0.99, "lower") - own.quantile(0.01, "higher")
    usual = spans[spans > 0].quantile(0.5, "lower")
    if np.ptp(reward) > 10 * usual:
        raise ValueError(
            f"Rewards run from {reward.min():g} to {reward.max():g}, but a typical participant's "
            f"span only {usual:g}, so the extremes would set everyone's scale. Correct them or, if "
            "they are real, give reward_range."
        )


def _rewards(
    trials: pd.DataFrame,
    name: str,
    answered: np.ndarray,
    people: np.ndarray,
    limits: tuple[float, float] | None,
) -> tuple[np.ndarray, tuple[float, float] | None]:
    reward = _numbers(trials, name, "reward", answered)
    _refuse(answered & np.isnan(reward), trials, "There is an action but no reward")
    low, high = limits or (reward[answered].min(), reward[answered].max())
    if limits is None:
        if low == high:
            return (reward > 0).astype(float), None
        _check_scale(reward[answered], people[answered])
    if not low < high:
        raise ValueError(f"reward_range must be (lowest, highest), not {limits}.")
    _refuse(answered & ((reward < low) | (reward > high)), trials, "Reward is outside reward_range")
    return (reward - low) / (high - low), (float(low), float(high))


def _times(trials: pd.DataFrame, name: str | None, answered: np.ndarray) -> np.ndarray:
    if name is None:
        return np.full(len(trials), np.nan)
    rt = _numbers(trials, name, "response time", answered)
    _refuse(answered & (rt < 0), trials, "The response time is negative")
    rt = np.where(answered & (rt > 0), rt, np.nan)
    if np.isnan(rt).all():
        raise ValueError(f"The column {name!r} holds no response time above zero.")
    return rt


def _per_block(values: np.ndarray, blocks: list[np.ndarray], name: str) -> np.ndarray:
    if any(
        pd.isna(values[rows]).any() or (values[rows] != values[rows[0]]).any() for rows in blocks
    ):
        raise ValueError(f"The column {name!r} must have one value in each block.")
    return values[[rows[0] for rows in blocks]]


def _split(rows: np.ndarray, codes: np.ndarray) -> list[np.ndarray]:
    """Split ``rows`` by their code, in order of first appearance."""
    local = pd.factorize(codes[rows])[0]
    return np.split(rows[np.argsort(local, kind="stable")], np.bincount(local).cumsum()[:-1])


def read_sessions(
    trials: pd.DataFrame,
    settings: Iterable[str] = (),
    *,
    state: Columns = "state",
    action: str = "action",
    reward: str = "reward",
    participant: Columns = "participant",
    block: Columns = "block",
    rt: str | None = None,
    missed: Any = None,
    similar: str | None = None,
    n_actions: int | str | None = None,
    reward_range: tuple[float, float] | None = None,
) -> list[Session]:
    """Return one session per participant. The keywords are those of :func:`pcutils.fit`.

    ``settings`` names the further columns that models read, each constant within a block.
    """
    if not isinstance(trials, pd.DataFrame) or trials.empty:
        raise ValueError("trials must be a DataFrame with one row per trial.")
    if similar not in (None, "same", "different"):
        raise ValueError(f"similar must be 'same' or 'different', not {similar!r}.")
    people, names = _groups(trials, participant, "participant", similar)
    block_codes, block_names = _groups(trials, block, "block", similar)
    own_block = pd.factorize(people * len(block_names) + block_codes)[0]
    _check_order(trials, own_block)
    states = _groups(trials, state, "state", similar)[0]
    keys = Labels.of(_column(trials, action, "action"), keys=True)
    missed = list(missed) if pd.api.types.is_list_like(missed) else missed
    answered = ~misses(keys, missed, trials.columns)
    if not answered.any():
        raise ValueError(f"No trial has an action in the column {action!r}.")
    keys = keys.take(answered).settled(similar)
    actions = np.full(len(trials), -1)
    actions[answered] = keys.codes
    rewards, reward_range = _rewards(trials, reward, answered, people, reward_range)
    outcomes = np.stack([rewards, _times(trials, rt, answered)])
    n_labels = len(keys.texts)
    if n_actions is None:
        _check_keys(keys, own_block[answered])
        n_actions = n_labels
    if isinstance(n_actions, str):
        offered = _numbers(trials, n_actions, "n_actions", answered)
    else:
        offered = np.full(len(trials), n_actions)
    if not offered.max() >= 2:
        raise ValueError("A model of choice needs two actions or more. Say how many in n_actions.")
    columns = {n: _column(trials, n, "setting").to_numpy() for n in set(settings) - {"block"}}
    coding = dict(reward_range=reward_range, n_actions=n_actions, missed=missed, similar=similar)

    sessions = []
    for own in _split(np.arange(len(trials)), people):
        name = names[people[own[0]]]
        blocks = [rows for rows in _split(own, block_codes) if answered[rows].any()]
        if not blocks or (rt is not None and np.isnan(outcomes[1, own]).all()):
            raise ValueError(f"Participant {name} has no trial to score. Leave them out.")
        if rt is not None and np.nanpercentile(outcomes[1, own], 95) < 20:
            raise ValueError(
                f"Participant {name}'s response times in {rt!r} look like seconds. Give them in ms."
            )
        layout, codes, stop = [], [], 0
        for rows, count in zip(blocks, _per_block(offered, blocks, str(n_actions)), strict=True):
            shown, kept = pd.factorize(states[rows])[0], answered[rows]
            chosen = actions[rows[kept]]
            if count < n_labels:
                chosen = np.unique(chosen, return_inverse=True)[1]
            if count != int(count) or chosen.max() >= count:
                raise ValueError(
                    f"Participant {name} used {len(set(chosen))} actions in block "
                    f"{block_names[block_codes[rows[0]]]}, but n_actions is {count:g}."
                )
            layout.append((stop, stop := stop + len(chosen), shown.max() + 1, count))
            codes.append([shown[kept], chosen])
        used = np.concatenate([rows[answered[rows]] for rows in blocks])
        values = {key: _per_block(column, blocks, key) for key, column in columns.items()}
        values["block"] = np.array([str(block_names[block_codes[rows[0]]]) for rows in blocks])
        sessions.append(
            Session(
                name,
                np.array(layout, dtype=np.int64),
                np.concatenate(codes, axis=1, dtype=np.int64),
                np.ascontiguousarray(outcomes[:, used]),
                used,
                values,
                coding,
            )
        )
    return sessions
