"""The report's files, which never replace anything that the user has changed or added."""

import base64
import contextlib
import csv
import hashlib
import io
import itertools
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from pcutils.staging import staging_folder

FIGURES = ("conditions", "complexity", "gap", "learning", "check")
#: Every file that a report can hold, apart from its notebook.
NAMES = (
    "report.html",
    "summary.csv",
    "fits.csv",
    "check.csv",
    "population.csv",
    *(f"{name}.svg" for name in FIGURES),
    *(f"{name}.pdf" for name in FIGURES),
)
#: The files that only ``--fit`` writes.
FITTED = ("fits.csv", "check.csv", "check.svg", "check.pdf", "population.csv")
#: Holds the checksum of each file as it was written, so that any later change to it shows.
RECORD = ".pcutils-report.json"

_MAKER = "pcutils report"
#: Version 0.3 and earlier left no record. Their folders are known by this title.
_TITLE = b"Policy compression report"


def save(folder: Path, files: dict[str, bytes]) -> None:
    """Write all the files, or leave the folder as it was.

    A file that is as a report left it is replaced. Any other file that is in the way is renamed,
    as ``summary.csv`` to ``summary-kept.csv``, and its new name is printed.

    Parameters
    ----------
    folder : Path
        The report's folder, which is made if need be.
    files : dict of str to bytes
        The content of each file, by name.
    """
    check_replaceable(folder, files)
    folder.mkdir(parents=True, exist_ok=True)
    record = read_record(folder)

    kept = {}
    for name, content in files.items():
        if _holds_users_work(folder / name, content, record):
            kept[name] = _name_to_keep(folder / name)

    checksums = {name: _checksum(content) for name, content in files.items()}
    # Files that this run doesn't write stay on record, for a later run that does.
    new_record = json.dumps(record | checksums, indent=2, sort_keys=True)
    _put_in_place(folder, files | {RECORD: new_record.encode()}, kept)

    for name, path in kept.items():
        reason = "had been edited" if name in record else "may have held your own work"
        print(f"{name} {reason}, so it is kept as {path}")


def check_replaceable(folder: Path, names: Iterable[str]) -> None:
    """Refuse to take the name of a file in a folder that holds no report.

    Such a file is another program's, which may look for it under that name.

    Parameters
    ----------
    folder : Path
        The folder for the report.
    names : iterable of str
        The files that the report would write.
    """
    if _holds_report(folder):
        return
    for name in names:
        path = folder / name
        if os.path.lexists(path):
            raise ValueError(f"{path} is not as a report left it. Move it, or use another folder.")


def read_record(folder: Path) -> dict[str, str]:
    """Give the checksum of each file that a report wrote.

    Parameters
    ----------
    folder : Path
        The report's folder.

    Returns
    -------
    dict of str to str
        Checksums by file name. If the record is lost or damaged there are none, so that every
        file counts as the user's.
    """
    try:
        return dict(json.loads(_content(folder / RECORD)))
    except (ValueError, TypeError):
        return {}


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _holds_report(folder: Path) -> bool:
    if (folder / RECORD).exists():
        return True
    return any(_TITLE in _content(folder / name) for name in ("report.html", "report.ipynb"))


def _holds_users_work(path: Path, new_content: bytes, record: dict[str, str]) -> bool:
    """Say whether replacing a file could lose something of the user's. When in doubt, it could."""
    if path.is_symlink() or path.is_dir():
        return True
    if not path.exists():
        return False
    content = path.read_bytes()
    if content == new_content:
        return False
    if path.name in record:
        return _checksum(content) != record[path.name]
    if path.suffix == ".svg":
        # With no record, the page serves as one: it holds a copy of each SVG as it was written.
        copy = b"base64," + base64.b64encode(content) + b'"'
        return copy not in _content(path.with_name("report.html"))
    return True


def _name_to_keep(path: Path) -> Path:
    """Give the first of summary-kept.csv, summary-kept-2.csv... that is free."""
    candidate = path.with_stem(f"{path.stem}-kept")
    numbers = itertools.count(2)
    while os.path.lexists(candidate):
        candidate = path.with_stem(f"{path.stem}-kept-{next(numbers)}")
    return candidate


def _put_in_place(folder: Path, files: dict[str, bytes], kept: dict[str, Path]) -> None:
    """Swap the new files for the old, and swap them back if that fails or is interrupted."""
    with staging_folder(folder) as staging:
        # Write everything first, so that a full disk stops us before anything has moved.
        for name, content in files.items():
            (staging / name).write_bytes(content)

        # A move can still fail: Windows refuses to move a table that is open in Excel.
        with contextlib.ExitStack() as undo:
            for name in files:
                target = folder / name
                if os.path.lexists(target):
                    aside = kept.get(name, staging / f"earlier-{name}")
                    _move(target, aside, undo)
                _move(staging / name, target, undo)
            undo.pop_all()  # All are in place, so there is nothing to undo.


def _move(source: Path, target: Path, undo: contextlib.ExitStack) -> None:
    """Move a file to a free name, and add the way back to `undo`."""

    def move_back() -> None:
        if not os.path.lexists(source):
            target.rename(source)

    # The way back is noted first, since Ctrl-C can come between any two statements.
    undo.callback(move_back)
    source.rename(target)


def vector(fig: Any, kind: str) -> bytes:
    """Give a figure as ``"svg"`` or ``"pdf"``, with no date in it, so that reruns are identical."""
    date_field = "Date" if kind == "svg" else "CreationDate"
    content = io.BytesIO()
    fig.savefig(content, format=kind, dpi=300, metadata={"Creator": _MAKER, date_field: None})
    return content.getvalue()


def inert_csv(frame: pd.DataFrame) -> bytes:
    """Give a table as CSV, with an apostrophe before any label that would run as a formula."""
    safe = frame.rename(columns=_inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_inert)
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    # Excel needs a byte-order mark to read anything beyond ASCII.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _inert(label: Any) -> Any:
    """Put an apostrophe before a label that a spreadsheet would take for a formula."""
    if not isinstance(label, str):
        return label
    starts_as_formula = re.match(r"\s*[=+\-@]", label)
    is_negative_number = re.fullmatch(r"-\d+(\.\d+)?", label)
    return f"'{label}" if starts_as_formula and not is_negative_number else label
