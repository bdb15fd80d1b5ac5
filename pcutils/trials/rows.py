"""Split a file's text, or a sheet of a workbook, into rows of cells."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import charset_normalizer
import clevercsv
import pandas as pd
import python_calamine

from pcutils.trials.names import listing
from pcutils.trials.tables import HEADER_WITHIN, Row, Unaligned, n_filled, row_with_names

#: The encodings that are detected. The user must name any other.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
#: charset_normalizer rejects text that is more chaotic than this. A table is no prose, so this is
#: far above its default.
_MOST_CHAOS = 10
#: The separators that are detected.
_SEPARATORS = [",", "\t", ";", "|", " "]
#: What the user may call them.
_SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    r"\t": "\t",
    "space": " ",
    "spaces": " ",
    "whitespace": " ",
    r"\s+": " ",
    r"\s": " ",
}
#: Detection is slow, so it sees no more than so many characters.
_LONGEST_SAMPLE = 50_000
#: jsPsych can keep a whole image in one cell. This is the most that ``csv`` allows everywhere.
_LONGEST_CELL = 2**31 - 1
_JSON_STARTS = ("[{", '{"', "[\n", "{\n")
#: The first bytes of a ZIP archive, such as an .xlsx or .ods file, and of an .xls file.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def decode(content: bytes, encoding: str | None) -> str:
    """Give a file's text, in the `encoding` that the user named, or else in one that fits."""
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff")  # a byte-order mark
        except LookupError:
            raise ValueError(f"There is no encoding {encoding!r}.") from None
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MOST_CHAOS)
    match = matches.best()
    if match is None or "\0" in str(match):
        raise ValueError(
            "This is not a text table or a workbook: it holds null bytes or others that are not "
            "text. Export it as CSV, or name its encoding with --encoding (encoding= in Python)."
        )
    return str(match)


def text_rows(text: str, sep: str | None) -> Iterator[Row]:
    """Split text at the separator `sep`, or if that is None at the one that is detected."""
    file = io.StringIO(text, newline=None)  # This reads every kind of line end as "\n".
    first_lines = itertools.islice(file, HEADER_WITHIN)
    sample = "".join(first_lines)[:_LONGEST_SAMPLE]
    file.seek(0)
    if sample.lstrip().startswith(_JSON_STARTS):
        raise ValueError("This is JSON, not a table. Save the trials as CSV.")
    dialect = _detect_dialect(sample, sep)

    lines: Iterable[str] = file
    spaced = dialect.sep == " "
    if spaced:
        lines = (line.strip().replace("\t", " ") for line in file)
    reader = csv.reader(
        lines,
        delimiter=dialect.sep,
        quoting=csv.QUOTE_NONE if dialect.bare_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=spaced or dialect.padded,
        strict=True,
    )
    csv.field_size_limit(_LONGEST_CELL)

    line = 1  # where the next row starts, since a quoted cell may span several lines
    previous_width = last_width = 0
    try:
        for cells in reader:
            yield line, Unaligned(cells) if spaced else cells
            line = reader.line_num + 1
            previous_width = last_width
            last_width = len(cells)
    except csv.Error:
        raise ValueError(f"A quotation mark on line {line} is not closed properly.") from None

    ends_short = 1 < last_width < previous_width  # A single cell would be a note.
    if ends_short and not text.endswith(("\n", "\r")):
        raise ValueError(f"The file ends in the middle of line {line - 1}. Complete or delete it.")


class _Dialect(NamedTuple):
    """How a text marks its cells."""

    sep: str
    bare_quotes: bool  # A quotation mark is part of its cell, like any other character.
    padded: bool  # A space follows most separators.


def _detect_dialect(sample: str, sep: str | None) -> _Dialect:
    """Work out the dialect from the start of a text, and from the user's separator, if any."""
    candidates = _SEPARATORS
    if sep is not None:
        sep = _SEPARATOR_NAMES.get(sep, sep)
        if len(sep) != 1:
            raise ValueError(f"The separator must be one character, 'tab' or 'space', not {sep!r}.")
        candidates = [sep]
    detected = clevercsv.Sniffer().sniff(sample, candidates)
    if sep is None:
        sep = detected.delimiter if detected and detected.delimiter else ","

    # E-Prime writes quotation marks as they are, with no escape, between tabs.
    quotes_cells = detected is not None and detected.quotechar == '"'
    bare_quotes = sep == "\t" and '"' in sample and not quotes_cells
    padded = sample.count(f"{sep} ") > sample.count(sep) / 2
    return _Dialect(sep, bare_quotes, padded)


def is_workbook(content: bytes) -> bool:
    """Say whether a file begins as a workbook does, whatever its name."""
    return content.startswith(_WORKBOOK_SIGNATURES)


def sheet_rows(content: bytes, sheet: str | None, wanted: Sequence[str]) -> Iterator[Row]:
    """Give the rows of a workbook's `sheet`, or if that is None of the one that holds the trials.

    That is the only sheet with a table, or else the only one whose table has the `wanted` names.
    """
    sheets = _read_sheets(content, sheet)
    tables = [name for name, rows in sheets.items() if _holds_table(rows)]
    with_names = [name for name in tables if row_with_names(sheets[name], wanted) is not None]
    candidates = with_names or tables
    if len(candidates) > 1:
        raise ValueError(
            f"Several sheets hold a table: {listing(candidates)}. Choose one with --sheet "
            "(sheet= in Python)."
        )
    if candidates:
        return iter(sheets[candidates[0]])
    longest = max(sheets.values(), key=len)  # It may hold a single column.
    return iter(longest)


def _read_sheets(content: bytes, sheet: str | None) -> dict[str, list[Row]]:
    """Read one sheet as text, or if `sheet` is None all of them."""
    try:
        book = pd.read_excel(
            io.BytesIO(content),
            sheet_name=None,
            header=None,
            dtype=object,
            na_filter=False,
            engine="calamine",
        )
    except python_calamine.CalamineError as error:
        raise ValueError(f"This is not a workbook that can be read ({error}).") from None
    if sheet is not None and sheet not in book:
        raise ValueError(f"No sheet {sheet!r}. The sheets are {listing(book)}.")
    names = [sheet] if sheet else list(book)
    sheets = {}
    for name in names:
        texts = book[name].map(str).to_numpy().tolist()
        sheets[name] = list(enumerate(texts, start=1))
    return sheets


def _holds_table(rows: list[Row]) -> bool:
    """Say whether at least two rows have at least two filled cells."""
    n_wide_rows = sum(n_filled(cells) >= 2 for _, cells in rows)
    return n_wide_rows >= 2
