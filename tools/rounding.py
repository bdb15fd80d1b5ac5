"""Keep a chapter's stored outputs where a rerun differs from them only by rounding error.

Processors differ in the last bits of their arithmetic, and an optimiser magnifies that. Prose and
tables show too few digits for it to matter, but the scorecard's values and the figures show more.

Storing fewer digits would not be enough, since a value can lie on the boundary between two
roundings. One p value is 0.019987500 on one processor and 0.019987499 on another, which differ
when rounded to five digits.
"""

import base64
import gzip
import io
import math
import re
from typing import Any

import numpy as np
from nbformat import NotebookNode
from PIL import Image

from . import notebook

#: Scorecard values that agree to this share of their size are the same. With and without vector
#: instructions, the deadline chapter's mixed models differ by up to 4e-8, and their p values,
#: which magnify an error in t, by up to 7e-7.
RELATIVE_TOLERANCE = 1e-5
#: A value that should be zero has no stable digit, so any two this close are the same.
ZERO_TOLERANCE = 1e-12
#: An SVG's coordinates are in points, with two decimals or more. The second may move by one.
SVG_TOLERANCE = 0.015

_NUMBER = r"-?\d+(?:\.\d+)?"
#: The end of an id that Matplotlib makes by hashing a shape, with all the digits of its corners.
_HASH_IN_ID = r'[0-9a-f]{10}(?=[")])'


def keep_stored(fresh: NotebookNode, stored: NotebookNode) -> None:
    """Put back into `fresh`, a run of the notebook `stored`, whatever has not really changed."""
    for cell, stored_cell in zip(fresh.cells, stored.cells, strict=True):
        # A cell that was edited may have more outputs than before, or fewer.
        pairs = zip(cell.get("outputs", []), stored_cell.get("outputs", []), strict=False)
        for output, stored_output in pairs:
            _keep_values(output, stored_output)
            _keep_figure(output, stored_output)
    fresh.metadata.executed = notebook.stamp(fresh)


def _keep_values(output: NotebookNode, stored: NotebookNode) -> None:
    """Put back the stored digits of each scorecard row whose result is the same."""
    rows = output.get("metadata", {}).get("scorecard", [])
    stored_rows = stored.get("metadata", {}).get("scorecard", [])
    by_quantity = {row["quantity"]: row for row in stored_rows}
    for row in rows:
        stored_row = by_quantity.get(row["quantity"])
        if stored_row and _same_result(row, stored_row):
            row["reproduced"] = stored_row["reproduced"]


def _same_result(row: dict[str, Any], stored: dict[str, Any]) -> bool:
    """Tell whether two rows have one verdict, and values that differ only by rounding error."""
    if row["verdict"] != stored["verdict"] or row["verdict"] == "not checkable":
        return False
    # Only the printed value can tell rounding error from a real 1e-17, such as a p value.
    should_be_zero = re.fullmatch(r"-?[0.]+", row["published"])
    return math.isclose(
        float(row["reproduced"]),
        float(stored["reproduced"]),
        rel_tol=RELATIVE_TOLERANCE,
        abs_tol=ZERO_TOLERANCE if should_be_zero else 0,
    )


def _keep_figure(output: NotebookNode, stored: NotebookNode) -> None:
    """Put back a figure's stored SVG and PNG, if the SVG draws the same and the PNG is as large.

    The SVG decides, since one pixel's shade can change the whole palette of the PNG.
    """
    if "svgz" not in output.get("metadata", {}) or "svgz" not in stored.get("metadata", {}):
        return
    same_size = _png_size(output) == _png_size(stored)
    if same_size and _same_drawing(output.metadata["svgz"], stored.metadata["svgz"]):
        output.metadata["svgz"] = stored.metadata["svgz"]
        output.data["image/png"] = stored.data["image/png"]


def _png_size(output: NotebookNode) -> tuple[int, int]:
    png = base64.b64decode(output.data["image/png"])
    return Image.open(io.BytesIO(png)).size


def _same_drawing(packed: str, stored_packed: str) -> bool:
    """Tell whether two SVGs differ only in their ids and in the last digits of their numbers."""
    markup, numbers = _read_svg(packed)
    stored_markup, stored_numbers = _read_svg(stored_packed)
    if markup != stored_markup:
        return False
    return np.allclose(numbers, stored_numbers, rtol=0, atol=SVG_TOLERANCE)


def _read_svg(packed: str) -> tuple[list[str], list[float]]:
    """Unpack an SVG that `book.figure` stored, and give its markup and its numbers apart."""
    svg = gzip.decompress(base64.b64decode(packed)).decode()
    svg = re.sub(_HASH_IN_ID, "", svg)
    numbers = [float(number) for number in re.findall(_NUMBER, svg)]
    return re.split(_NUMBER, svg), numbers
