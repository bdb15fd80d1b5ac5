"""Show computed prose, figures and tables, the same in JupyterLab and in the book."""

import base64
import gzip
import inspect
import io
import re
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from PIL import Image

DPI = 150
PIXELS_PER_INCH = 95  # As displayed: a figure 8 inches wide fills the page.
#: Marks a statement that the numbers of this run don't bear out. The build refuses it.
MARK = "**[Does not hold here:]**"


def tied(text: str, holds: Any) -> str:
    """Return a statement, marked unless `holds`: a condition, or a list or array of conditions."""
    text = inspect.cleandoc(text)
    return text if _all(holds) else f"{MARK} {text}"


def _all(holds: Any) -> bool:
    if isinstance(holds, list | tuple):
        return all(map(_all, holds))
    if (conditions := np.asarray(holds)).dtype != bool or not conditions.size:
        raise TypeError(f"holds must be true or false, not {holds!r}.")
    return bool(conditions.all())


def say(text: str, holds: Any = True) -> None:
    """Show Markdown, usually an f-string with computed numbers, `tied` to what it asserts."""
    display(Markdown(tied(text, holds)))


def figure(fig: Figure, caption: str, alt: str, holds: Any = True) -> None:
    """Show a figure with its caption, and close it. Use one to a cell.

    Parameters
    ----------
    fig
        A Matplotlib figure, at most 8 inches wide for its text to be shown at full size.
    caption
        One paragraph of Markdown that says what to see.
    alt
        A description for readers who can't see the image.
    holds
        What the caption and the description assert, as for `tied`.
    """
    drawn, small = io.BytesIO(), io.BytesIO()
    fig.savefig(drawn, format="png", dpi=DPI, facecolor="white", bbox_inches="tight")
    vector = _packed_svg(fig)
    plt.close(fig)
    # 256 colours look the same and make the notebooks a third of the size.
    image = Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    image.save(small, format="png", optimize=True)
    alt = tied(" ".join(alt.split()), holds)
    size = {"width": round(image.width * PIXELS_PER_INCH / DPI)}
    display(
        {"image/png": base64.b64encode(small.getvalue()).decode(), "text/plain": alt},
        metadata={"image/png": size, "alt": alt, "svgz": vector},
        raw=True,
    )
    say(" ".join(caption.split()), holds)


def _packed_svg(fig: Figure) -> str:
    """Give the SVG that the built book shows, gzipped and in base 64.

    The notebook itself shows a PNG, since JupyterLab hides the SVGs of an untrusted notebook.
    """
    drawn = io.StringIO()
    fig.set_layout_engine("none")  # Keep the PNG's layout: saving turns the default engine back on.
    with plt.rc_context({"svg.hashsalt": "book", "svg.fonttype": "path"}):
        options: dict[str, Any] = {"facecolor": "white", "bbox_inches": "tight"}
        fig.savefig(drawn, format="svg", dpi=2 * DPI, metadata={"Date": None}, **options)
    # Coordinates are in points, so two decimals are plenty.
    svg = re.sub(
        r' [dxy]="[^"]*"', lambda found: re.sub(r"(\.\d\d)\d+", r"\1", found[0]), drawn.getvalue()
    )
    # Each error bar is a path of its own. Joined, thousands of them are light enough for a phone.
    alike = (
        r'<path d="[^"]*"( clip-path="[^"]*" style="fill: none;[^"]*"/>)(?:\s*<path d="[^"]*"\1)+'
    )
    svg = re.sub(alike, lambda run: re.sub(rf'"{re.escape(run[1])}\s*<path d="', "", run[0]), svg)
    return base64.b64encode(gzip.compress(svg.encode(), mtime=0)).decode()


def table(frame: pd.DataFrame | pd.Series, digits: int = 3) -> None:
    """Show a table, or a series as one row, with `digits` decimals and no row numbers."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(0).T.infer_objects()
    say(markdown_table(frame, digits))


def markdown_table(frame: pd.DataFrame, digits: int = 3) -> str:
    """Write a table as Markdown, with `digits` decimals."""
    if any(frame.index.names) or frame.index.inferred_type == "string":
        frame = frame.reset_index(names=[name or "" for name in frame.index.names])

    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        text = f"{value:z.{digits}f}" if isinstance(value, float) else str(value)
        return re.sub(r"([|*<])", r"\\\1", text)

    rules = ["--:" if pd.api.types.is_numeric_dtype(kind) else ":--" for kind in frame.dtypes]
    body = [map(cell, row) for row in frame.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [map(cell, frame.columns), rules, *body])
