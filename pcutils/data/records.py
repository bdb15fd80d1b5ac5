"""Steps that the loaders share, from MATLAB records to rows of trials."""

from typing import Any

import numpy as np
import pandas as pd

#: The action that the files of the three-key experiments give to a missed trial.
MISS = -1


def join_fields(records: list[dict[str, Any]], **fields: str) -> pd.DataFrame:
    """Join the records end to end. Each keyword names a column, and the field that fills it.

    The columns are floats, since arithmetic on the files' unsigned types would wrap round.
    """
    columns = {}
    for column, field in fields.items():
        pieces = [np.asarray(record[field], float) for record in records]
        columns[column] = np.concatenate(pieces)
    return pd.DataFrame(columns)


def number_and_mark_misses(trials: pd.DataFrame, block: list[str]) -> pd.DataFrame:
    """Number each block's trials, and mark the misses. The columns `block` identify a block."""
    if not trials["action"].isin([MISS, 1, 2, 3]).all():
        raise ValueError("it has actions other than 1, 2, 3 and -1")
    missed = trials["action"] == MISS
    trial = trials.groupby(block).cumcount() + 1
    action = trials["action"].mask(missed).astype("Int64")
    return trials.assign(trial=trial, action=action, missed=missed).astype({"state": int})
