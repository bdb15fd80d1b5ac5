"""Gather a report's trials from one or more files, and work out who and what was compared."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pcutils.trials.files import read_trials
from pcutils.trials.names import find_column, find_participant

#: With several files, this added column names each trial's file.
SOURCE = "source_file"

_CONDITION = re.compile(r"(?i)(?<!se)cond|group|treat")
_REPEAT = re.compile(r"(?i)block|sess|^ses$|^(run|day|round)")


def read_files(files: Sequence[str], columns: Sequence[str] | None, **options: Any) -> pd.DataFrame:
    """Read some columns of each file with `read_trials`, and stack them."""
    paths = [Path(file).resolve() for file in files]
    if len(paths) == 1:
        return read_trials(paths[0], columns=columns, **options)
    columns = columns and [name for name in columns if name != SOURCE]
    root = os.path.commonpath([path.parent for path in paths])
    tables, skipped, seen = {}, Counter[str](), dict[bytes, str]()
    for path in paths:
        table = read_trials(path, columns=columns, **options)
        skipped.update(table.attrs["skipped"])
        name = path.relative_to(root).as_posix()
        if (digest := hashlib.sha256(path.read_bytes()).digest()) in seen:
            raise ValueError(f"{name} is the same as {seen[digest]}: its trials would count twice.")
        seen[digest] = name
        tables[name] = pd.DataFrame({c: table[find_column(table, c)] for c in columns or table})
        tables[name][SOURCE] = name
    stacked = pd.concat(tables, names=["file", "line"])
    stacked.attrs["skipped"] = dict(skipped)
    return stacked


def read_q(file: str | None, state: str) -> pd.DataFrame | None:
    """Read a reward table: a column named as the state's, and one named for each action."""
    if file is None:
        return None
    table = read_trials(file)
    try:
        find_column(table, state)
    except ValueError as error:
        raise ValueError(f"{Path(file).name} needs a column of states. {error}") from None
    return table


def assign_roles(
    trials: pd.DataFrame, by: Sequence[str], participant: str | None, condition: str | None
) -> dict[str, Any]:
    """Settle the grouping columns, and which of them are the participant and the condition."""

    def resolve(name: str | None) -> Hashable:
        return None if name is None else find_column(trials, name)

    person, contrast = resolve(participant), resolve(condition)
    if person is not None and person == contrast:
        raise ValueError("The participant and the condition must be different columns.")
    groups = [n for n in dict.fromkeys([person, *map(resolve, by), contrast]) if n is not None]

    def free() -> list[Hashable]:
        return [name for name in groups if name not in (person, contrast)]

    contrast = contrast or next((name for name in free() if _CONDITION.search(str(name))), None)
    person = person or find_participant(free())
    # Files are usually people, so trials from different files are never pooled.
    if trials.index.nlevels > 1 and SOURCE not in groups:
        labelled = trials.loc[trials[groups].ne("").all(axis=1), [*groups, SOURCE]]
        if not groups or labelled.drop_duplicates().duplicated(groups).any():
            groups.insert(0, SOURCE)
    # Blocks and sessions are never people, and are conditions only if nothing else could be.
    person = person or next((name for name in free() if not _REPEAT.search(str(name))), None)
    rest = [name for name in free() if name != SOURCE]
    rest.sort(key=lambda name: not _REPEAT.search(str(name)))
    return {"by": groups, "participant": person, "condition": contrast or (rest or [None])[-1]}
