"""Read a lab's trial files into a table of text.

Each file takes three steps. `formats` unpacks it, `rows` splits it into rows of cells, and `tables`
finds the header and the data among those.
"""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from pcutils.trials import formats
from pcutils.trials.names import SOURCE, STACKED, fold
from pcutils.trials.rows import decode, is_workbook, sheet_rows, text_rows
from pcutils.trials.tables import read_table


def read_trials(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    columns: Sequence[str] | None = None,
    header: Sequence[str] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a table of trials from one file or several, keeping every cell as text.

    Nothing is converted, so ``007``, ``NA`` and ``-1`` stay as they were typed until
    :func:`~pcutils.check_trials` is told what they mean. Titles above the header, empty rows,
    repeats of the header and notes or totals below the table are skipped.

    Parameters
    ----------
    path : path, or list of paths
        A table separated by commas, tabs, semicolons, bars or spaces, a workbook, or a Parquet,
        Feather, SPSS or Stata file. It may be compressed as ``.gz``, ``.bz2``, ``.xz`` or ``.zip``.
        Several are stacked, with the file's name in a column ``source_file``.
    columns : sequence of str, optional
        Read only these columns. They also identify the header row and the sheet.
    header : sequence of str, optional
        Names that identify the header row and the sheet, when every column is read.
    sep : str, optional
        The separator, where it is detected wrongly: one character, ``"tab"``, or ``"space"``
        for any run of spaces.
    encoding : str, optional
        Needed only for text that is neither Unicode nor Windows Western, such as ``"shift_jis"``.
    sheet : str, optional
        Needed only when several sheets of a workbook hold a table.

    Returns
    -------
    pandas.DataFrame
        Text without surrounding spaces, indexed by line in the file. An empty cell is ``""``, and
        a cell of one space, which may be the space bar, stays ``" "``.
        ``attrs["skipped"]`` counts the skipped rows by reason.
    """
    given = [path] if isinstance(path, str | os.PathLike) else path
    files = [Path(file).resolve() for file in given]
    if not files:
        raise ValueError("There are no files to read.")
    wanted = [name for name in columns or header or () if name != SOURCE]  # That one is added.
    folder = os.path.commonpath([file.parent for file in files])

    frames = {}
    name_of_digest: dict[bytes, str] = {}
    for file in files:
        name = file.relative_to(folder).as_posix()
        with _naming_errors(name):
            content, suffix = formats.unpack(file)

        digest = hashlib.sha256(content).digest()
        if digest in name_of_digest:
            twin = name_of_digest[digest]
            raise ValueError(f"{name} is the same as {twin}: its trials would count twice.")
        name_of_digest[digest] = name

        with _naming_errors(name):
            if suffix in formats.TABLES:
                rows = text_rows(formats.as_csv(content, formats.TABLES[suffix]), sep=",")
            elif is_workbook(content):
                rows = sheet_rows(content, sheet, wanted)
            else:
                rows = text_rows(decode(content, encoding), sep)
            frames[name] = read_table(rows, wanted, only_wanted=bool(columns))
    if len(frames) > 1:
        return _stacked(frames)
    [table] = frames.values()
    return table


@contextlib.contextmanager
def _naming_errors(file_name: str) -> Iterator[None]:
    """Say which of the files an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{file_name}: {error}") from None


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join files, matching their columns in any letter case."""
    first_spelling: dict[str, str] = {}
    skipped: Counter[str] = Counter()
    for file, frame in frames.items():
        skipped.update(frame.attrs["skipped"])

        # A file that has both "rt" and "RT" keeps them as they are.
        n_spellings = Counter(fold(name) for name in frame)
        new_names = {}
        for name in frame:
            if n_spellings[fold(name)] == 1:
                new_names[name] = first_spelling.setdefault(fold(name), name)

        frame = frame.loc[:, ~frame.columns.duplicated()]  # pandas can't stack a repeated name.
        frames[file] = frame.rename(columns=new_names).assign(**{SOURCE: file})
    stacked = pd.concat(frames, names=STACKED).fillna("")
    stacked.attrs["skipped"] = dict(skipped)
    return stacked
