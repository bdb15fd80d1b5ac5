"""Steps that the loaders share, from MATLAB records to rows of trials."""

from typing import Any

import numpy as np
import pandas as pd


def join_fields(records: list[dict[str, Any]], **fields: str) -> pd.DataFrame:
    """Join the records' fields as floats, since unsigned types in the files would wrap round."""
    return pd.DataFrame(
        {
            column: np.concatenate([np.asarray(record[field], float) for record in records])
            for column, field in fields.items()
        }
    )


def number_and_mark_misses(trials: pd.DataFrame, block: list[str]) -> pd.DataFrame:
    """Number each block's trials and mark the misses, which the files code as action -1."""
    if not trials["action"].isin([-1, 1, 2, 3]).all():
        raise ValueError("it has actions other than 1, 2, 3 and -1")
    missed = trials["action"] == -1
    return trials.assign(
        trial=trials.groupby(block).cumcount() + 1,
        state=trials["state"].astype(int),
        action=trials["action"].mask(missed).astype("Int64"),
        missed=missed,
    )
