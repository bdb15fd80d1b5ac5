"""The project's own tables: what the papers print, and what we computed."""

from pathlib import Path
from typing import Any

import pandas as pd

_PACKAGE = Path(__file__).parents[1]

#: ``data/`` in a checkout; a wheel carries a copy inside the package.
TABLES = _PACKAGE / "_tables" if (_PACKAGE / "_tables").is_dir() else _PACKAGE.parent / "data"


def load(name: str, **options: Any) -> pd.DataFrame:
    """Read a table of stored results.

    Parameters
    ----------
    name
        A CSV file in ``data/results``, such as ``"fits.csv"``.
    **options
        Passed to `pandas.read_csv`.
    """
    path = TABLES / "results" / name
    if not path.exists():
        raise FileNotFoundError(f"data/results/{name} is missing. `make reproduce` recomputes it.")
    return pd.read_csv(path, **options)


def published(chapter: str) -> pd.DataFrame:
    """Read the printed results that a chapter checks, as text spelled as in the paper."""
    return pd.read_csv(TABLES / "published" / f"{chapter}.csv", dtype=str, keep_default_na=False)
