"""Find the table among a file's rows: its header, its data, and the titles and notes around it."""

import array
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pcutils.trials.labels import as_number
from pcutils.trials.names import find_column, fold, listing

#: A line number, and the cells that start on that line. A plain tuple is the quickest to make.
Row = tuple[int, list[str]]

#: The header is looked for among so many rows at the top.
HEADER_WITHIN = 200
#: A header may lack a name or two, but has at least this share of a usual row's filled cells.
FEWEST_NAMES = 0.75
#: A supposed header is a row of data if this share of its words recur in their columns.
RECURRING = 1 / 2
#: So many rows at a time are held with a string of their own for each cell.
_CHUNK = 5_000
#: How a row of totals may begin.
_TOTALS = ("Total", "TOTAL", "Totals", "Grand Total", "Sum", "Mean", "Average")
#: Where two files were joined, the second header may keep its byte-order mark and its quotes.
_AROUND_A_NAME = '\ufeff "'
_SEP_HINT = "If the columns are split wrongly, give the separator with --sep (sep= in Python)."


class Unaligned(list[str]):
    """Cells split at runs of spaces, where an empty cell would shift the ones after it."""


def read_table(rows: Iterator[Row], wanted: Sequence[str], only_wanted: bool) -> pd.DataFrame:
    """Make a frame of text, indexed by line, from the rows of one file.

    The `wanted` names must be in the header, and help to find it. With `only_wanted`, no other
    column is kept. ``attrs["skipped"]`` counts the skipped rows by reason.
    """
    top = list(itertools.islice(rows, HEADER_WITHIN))
    position, header = _find_header(top, wanted)
    kept = _kept_columns(header, wanted, only_wanted)

    skipped = {
        "above the header": position,
        "empty": 0,
        "repeated header": 0,
        "note or total at the end": 0,
    }
    below_header = itertools.chain(top[position + 1 :], rows)
    table = _as_frame(_data_rows(below_header, header, skipped), header, kept)
    table.attrs["skipped"] = {reason: n for reason, n in skipped.items() if n}
    return table


def n_filled(cells: list[str]) -> int:
    """Count the cells that hold more than spaces."""
    return sum(bool(cell.strip()) for cell in cells)


def row_with_names(rows: list[Row], wanted: Sequence[str]) -> int | None:
    """Return the position of the first row that has every wanted name, if any are wanted."""
    if not wanted:
        return None
    names = {fold(name) for name in wanted}
    for position, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
        if names <= {fold(cell) for cell in cells}:
            return position
    return None


def _find_header(top: list[Row], wanted: Sequence[str]) -> tuple[int, list[str]]:
    """Return the header's position among the first rows, and its names."""
    by_name = row_with_names(top, wanted)
    position = _first_full_row(top) if by_name is None else by_name
    line, cells = top[position]
    header = [cell.strip().lstrip("\ufeff") for cell in cells]  # without a byte-order mark
    if by_name is None and _is_data(header, top[position + 1 :]):
        raise ValueError(
            f"There is no header row: line {line} holds data ({listing(header)}). Add a "
            "first line that names the columns."
        )
    return position, header


def _first_full_row(rows: list[Row]) -> int:
    """Return the position of the first row that is as full as most rows: a title is emptier."""
    sizes = [n_filled(cells) for _, cells in rows]
    if not any(sizes):
        raise ValueError("The file is empty.")
    wide_sizes = [size for size in sizes if size > 1]
    usual = statistics.median_low(wide_sizes) if wide_sizes else 1
    for position, (_, cells) in enumerate(rows):
        size = sizes[position]
        if size >= usual:
            return position
        if size > 1:
            n_names = size if cells[0] else size + 1  # R and pandas leave the first column unnamed.
            if n_names >= FEWEST_NAMES * usual:
                return position
    raise AssertionError("The median is the size of some row.")


def _is_data(header: list[str], below: list[Row]) -> bool:
    """Say whether a supposed header is a row of data: numbers, and words that recur below it."""
    if _only_numbers_columns(header):
        return False
    data = []
    for _, cells in below:
        repeats_header = set(header) <= set(_bare(cells))
        if not repeats_header:
            data.append(cells)
    if not data:
        return False

    words = {i: name for i, name in enumerate(header) if name and math.isnan(as_number(name))}
    if words and len(header) == 1:
        return False
    n_recurring = 0
    for i, word in words.items():
        column = [cells[i] for cells in data if i < len(cells)]
        n_recurring += word in column
    return n_recurring >= RECURRING * len(words)


def _only_numbers_columns(header: list[str]) -> bool:
    """Say whether the names are 0, 1, 2... or 1, 2, 3..., as for a matrix."""
    names = [name for name in header if name]
    from_zero = [str(i) for i in range(len(names))]
    from_one = [str(i + 1) for i in range(len(names))]
    return names in (from_zero, from_one)


def _bare(cells: list[str]) -> list[str]:
    """Strip some cells, to compare them with the header."""
    return [cell.strip(_AROUND_A_NAME) for cell in cells]


def _kept_columns(header: list[str], wanted: Sequence[str], only_wanted: bool) -> list[int]:
    """Give the positions of the columns to keep. One with no name is never kept."""
    names = [name for name in header if name]
    try:
        found = [find_column(names, name) for name in wanted]
    except ValueError as error:
        raise ValueError(f"{error} {_SEP_HINT}") from None
    kept = found if only_wanted else names
    return [i for i, name in enumerate(header) if name in kept]


def _data_rows(rows: Iterator[Row], header: list[str], skipped: dict[str, int]) -> Iterator[Row]:
    """Yield the rows of data, each as wide as the header, and count the others in ``skipped``.

    A row that looks like a note or a total is held back. If data follow it, it was data too.
    """
    width = len(header)
    names = set(header) - {""}
    last_name = next(name for name in reversed(header) if name)
    totals = set(_TOTALS)  # Any of these that turns out to be a label is removed.
    held: list[Row] = []
    after_gap = False
    for line, cells in rows:
        text = "".join(cells)
        if not text.strip():
            skipped["empty"] += 1
            after_gap = True
            continue

        # The first test only saves time: nearly every row fails it.
        if last_name in text and names <= set(_bare(cells)):
            if _bare(cells[:width]) != header:
                raise ValueError(f"Line {line} starts another table with other columns.")
            skipped["repeated header"] += 1
            continue

        # A note has a single cell. After a gap, it may be padded with empty ones.
        n_cells = len(cells)
        if (n_cells == 1 or (after_gap and not n_filled(cells[1:]))) and width > 1:
            held.append((line, cells))
            continue

        # A row of totals leaves some cells empty. In a full row, its first word is a label.
        if cells[0] in totals:
            if "" in cells:
                held.append((line, cells))
                continue
            totals.remove(cells[0])

        if held:
            for held_line, held_cells in held:
                totals.discard(held_cells[0])
                yield held_line, _to_width(held_line, held_cells, width)
            held.clear()
        after_gap = False
        if n_cells != width:
            cells = _to_width(line, cells, width)
        yield line, cells
    skipped["note or total at the end"] = len(held)


def _to_width(line: int, cells: list[str], width: int) -> list[str]:
    """Add or drop empty cells at the end of a row, or refuse if that can't be what it needs."""
    hint = _SEP_HINT
    if len(cells) == width + 1 and cells[0] == "1":
        hint = f"If R's write.table saved it, save it again with row.names = FALSE. {hint}"
    if isinstance(cells, Unaligned):
        raise ValueError(
            f"Split at spaces, line {line} has {len(cells)} cells and the header has {width}, so "
            f"its columns cannot be told apart. Save it with tabs or commas. {hint}"
        )
    if n_filled(cells[width:]):
        raise ValueError(
            f"Line {line} has {len(cells)} cells but the header has {width}. A cell may hold an "
            f"unquoted separator, or a column may lack a name. {hint}"
        )
    padded = cells + [""] * width
    return padded[:width]


def _as_frame(rows: Iterator[Row], header: list[str], kept: list[int]) -> pd.DataFrame:
    """Gather the `kept` columns of some rows, a chunk at a time."""
    lines = array.array("q")  # 8 bytes a line, which is far less than a list takes
    chunks = []
    while True:
        flat: list[str] = []
        for line, cells in itertools.islice(rows, _CHUNK):
            lines.append(line)
            flat += cells
        if not flat:
            break
        chunk = np.array(flat, object).reshape(-1, len(header))
        chunks.append(_stripped(chunk[:, kept]))
    if not chunks:
        raise ValueError("There are no rows below the header.")
    index = pd.Index(np.array(lines), name="line")
    columns = [header[i] for i in kept]
    return pd.DataFrame(np.concatenate(chunks), index, columns, dtype=str)


def _stripped(cells: np.ndarray) -> np.ndarray:
    """Drop the spaces around each cell, but keep a single space, which may be the space bar.

    Equal cells come to share one string, which keeps a long file small in memory.
    """
    codes, texts = pd.factorize(cells.ravel())
    stripped = [text if text == " " else text.strip() for text in texts]
    return np.array(stripped, dtype=object)[codes].reshape(cells.shape)
