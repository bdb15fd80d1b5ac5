"""Store a population fit as NetCDF, in ArviZ's layout.

The group ``posterior`` has the named draws, and ``unconstrained_posterior`` the sampler's own. The
file's attributes are ``pcutils_format``, the tables and the rest as JSON in ``pcutils_fit``, and a
CRC-32 of that JSON in ``pcutils_checksum``. Each array has HDF5's own checksum.
"""

import json
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd

from pcutils.models.population.distribution import Draws
from pcutils.models.population.sampler import Run
from pcutils.staging import staging_folder
from pcutils.trials.labels import spelling

FORMAT = 1
ENGINE: Final = "h5netcdf"
TABLES = ("population", "expected", "spread", "correlations", "participants", "_people")
PLAIN_FIELDS = ("shortfall", "methods", "_seeds", "_fingerprint")
#: The dimensions of each of the sampler's arrays, after the chain and the draw.
DIMENSIONS = {
    "effects": ["effect"],
    "spreads": ["spread"],
    "correlations": ["coefficient", "other_coefficient"],
    "people": ["person", "coefficient"],
}


def write(path: str | PathLike[str], fit: Mapping[str, Any]) -> None:
    """Write the fields of a `PopulationFit`."""
    from xarray import Dataset, DataTree

    run = fit["_run"]
    record = {name: fit[name] for name in PLAIN_FIELDS}
    record["tables"] = {name: _from_table(fit[name]) for name in TABLES}
    record["n_iterations"] = run.n_iterations
    text = json.dumps(record, default=_plain)
    attributes = {
        "pcutils_format": FORMAT,
        "pcutils_fit": text,
        "pcutils_checksum": zlib.crc32(text.encode()),
    }

    own = Dataset(coords={"iteration": ("draw", run.iterations)})
    for name, draws in run.draws._asdict().items():
        own[name] = (["chain", "draw", *DIMENSIONS[name]], draws.swapaxes(0, 1))
    groups = {"/posterior": fit["_posterior"], "/unconstrained_posterior": own}
    tree = DataTree.from_dict({"/": Dataset(attrs=attributes), **groups})
    checked = {key: {name: {"fletcher32": True} for name in data} for key, data in groups.items()}

    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} in which to save the fit.")
    with staging_folder(path.parent) as folder:
        draft = folder / "fit.nc"
        tree.to_netcdf(draft, engine=ENGINE, encoding=checked)
        draft.replace(path)


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """Give the fields of a `PopulationFit`."""
    from xarray import open_datatree

    damaged = f"{path} is damaged, or is not a file that PopulationFit.save wrote."
    with open(path, "rb") as file:  # A missing file gets Python's own error.
        try:
            with open_datatree(file, engine=ENGINE) as lazy:
                tree = lazy.load()
        except Exception as error:  # HDF5 raises many kinds, by where the damage lies.
            raise ValueError(damaged) from error

    stored_format = tree.attrs.get("pcutils_format", 0)
    if stored_format > FORMAT:
        raise ValueError(f"{path} has format {stored_format}. Upgrade pcutils to read it.")
    text = tree.attrs.get("pcutils_fit", "")
    intact = zlib.crc32(text.encode(errors="replace")) == tree.attrs.get("pcutils_checksum")
    if not intact or not {"posterior", "unconstrained_posterior"} <= set(tree.children):
        raise ValueError(damaged)

    record = json.loads(text)
    fit = {name: record[name] for name in PLAIN_FIELDS}
    fit |= {name: _to_table(record["tables"][name]) for name in TABLES}
    own = tree["unconstrained_posterior"]
    draws = Draws(*(own[name].to_numpy().swapaxes(0, 1) for name in Draws._fields))
    fit["_run"] = Run(draws, own["iteration"].to_numpy(), record["n_iterations"])
    fit["_posterior"] = tree["posterior"].to_dataset().drop_encoding()
    return fit


def _from_table(table: pd.DataFrame) -> dict[str, Any]:
    """Give a table for `json`, which keeps every digit of a number where pandas' own does not."""
    return {"columns": table.to_dict("list"), "attrs": _with_text_keys(table.attrs)}


def _with_text_keys(value: Any) -> Any:
    """Spell the keys of nested dicts, such as the cells that ``rewards=`` gives a meaning."""
    if not isinstance(value, Mapping):
        return value
    return {spelling(key): _with_text_keys(inner) for key, inner in value.items()}


def _to_table(stored: Mapping[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(stored["columns"])
    if "participant" in table:  # A label that is made of several columns was a tuple.
        labels = stored["columns"]["participant"]
        table["participant"] = [tuple(own) if isinstance(own, list) else own for own in labels]
    table.attrs = stored["attrs"]
    return table


def _plain(value: Any) -> Any:
    """Give JSON a form of a value that it does not know."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, set | frozenset | range) else str(value)
