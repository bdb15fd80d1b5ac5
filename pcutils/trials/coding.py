"""How a table of fits records the way that trials were coded, and how older tables are read.

Format 1 recorded no coding: the whole table's lowest and highest reward counted as 0 and 1.
Format 2 added each participant's reward scale and number of actions.
Format 3 says its format, adds a checksum of the rewards, and starts RLWM between a run's outcomes.
"""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials

FORMAT = 3
#: Stands for a column that no table has: the worth of a guess in each block, from its rewards.
RESTING_VALUE = "<resting value>"
#: This share of a run's highest rewards, and of its lowest, don't count as its usual outcomes.
STRAY = 0.1


def format_of(fit: Mapping[Any, Any]) -> int:
    """Give the format of one row of fits. Parameters that the user wrote count as today's."""
    if pd.isna(fit.get("checksum")):
        return FORMAT
    if pd.isna(fit.get("format")):
        return 2 if pd.notna(fit.get("reward_high")) else 1
    if fit["format"] > FORMAT:
        raise ValueError(f"These fits have format {fit['format']:g}. Upgrade pcutils to read them.")
    return int(fit["format"])


def migrated(fit: Mapping[Any, Any], trials: Trials) -> Mapping[Any, Any]:
    """Give a saved fit with its ``format`` stated, and with the coding that format 1 implied."""
    version = format_of(fit)
    if version > 1:
        return {**fit, "format": version}
    assert trials.reward is not None
    # With its coding written out, a fit of format 1 is one of format 2.
    coding: dict[str, Any] = {"format": 2, "n_actions": len(trials.action.texts)}
    low = np.nanmin(trials.reward)
    high = np.nanmax(trials.reward)
    if low < high:
        coding |= {"reward_low": low, "reward_high": high}
    return coding


def resting_value(rewards: np.ndarray, n_actions: int, version: int) -> float:
    """Give what a guess is worth in a run, if one action brings the better of its outcomes.

    RLWM's tables start here. With rewards of 0 and 1 it is 1 / actions, as in Collins & Frank
    (2012), and with -1 and 0 it is one less. Before format 3 it was always 1 / actions.
    """
    rewards = np.sort(rewards[~np.isnan(rewards)])
    if version < 3 or not rewards.any():
        return 1 / n_actions
    n_stray = int(STRAY * len(rewards))
    worse = rewards[n_stray]
    better = rewards[-1 - n_stray]
    if worse == better:  # Then the other outcome is the rare one, as for someone who seldom errs.
        worse = rewards[0]
        better = rewards[-1]
    # A guess is never expected to gain or lose more than the unit of the reward scale.
    worse = np.clip(worse, -1, 0)
    better = np.clip(better, 0, 1)
    return worse + (better - worse) / n_actions


def checksum(*columns: np.ndarray) -> int:
    """Identify some columns of numbers, so that `compare` can tell fits to other trials apart."""
    return zlib.crc32(np.array(columns, dtype="<f4").tobytes())


def pack(values: np.ndarray, blocks: np.ndarray) -> Any:
    """Write a value for each block in one cell: a number if they are equal, and otherwise JSON."""
    if not np.ptp(values):
        return values[0].item()
    by_block = dict(zip(blocks.tolist(), values.tolist(), strict=True))
    return json.dumps(by_block)


def unpack(cell: Any, blocks: np.ndarray) -> np.ndarray:
    """Undo `pack`. A block that the cell does not mention gets NaN."""
    value = np.nan if pd.isna(cell) else json.loads(str(cell))
    if isinstance(value, dict):
        return np.array([value.get(block, np.nan) for block in blocks], float)
    return np.array([value] * len(blocks), float)
