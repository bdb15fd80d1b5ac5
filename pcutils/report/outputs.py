"""Write the report's files: a table that is safe in a spreadsheet, and a self-contained page."""

import csv
import html
import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import mistune
import pandas as pd
from nbformat import NotebookNode

#: The report's files, each with text that only it would hold near its start.
SIGNATURES = {"summary.csv": b'"n_trials","n_missed"', "report.html": b"Policy compression report"}


def check_replaceable(path: Path, kind: str) -> None:
    """Refuse to overwrite anything but a report's own file of that kind."""
    if path.exists() and not (path.is_file() and SIGNATURES[kind] in path.read_bytes()[:5_000]):
        raise ValueError(f"{path} is not as a report left it. Move it, or use another folder.")


def write_summary(summary: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a summary as CSV, with an apostrophe before any label that would run as a formula."""
    check_replaceable(Path(path), "summary.csv")
    safe = summary.rename(columns=_inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_inert)
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    # Excel needs a byte-order mark to read anything beyond ASCII.
    Path(path).write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _inert(label: Any) -> Any:
    formula = isinstance(label, str) and re.match(r"\s*[=+\-@]", label)
    return f"'{label}" if formula and not re.fullmatch(r"-\d+(\.\d+)?", label) else label


def page(notebook: NotebookNode) -> str:
    """Lay out an executed notebook's prose and results, without its code, as one HTML page."""
    markdown = mistune.create_markdown(escape=True)
    parts = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and "remove-cell" not in cell.metadata.get("tags", []):
            parts.append(markdown(cell.source))
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            if "image/png" in data:
                alt, width = html.escape(data["text/plain"]), output.metadata["image/png"]["width"]
                source = f"data:image/png;base64,{data['image/png']}"
                parts.append(f'<img alt="{alt}" width="{width}" src="{source}">')
            elif "text/markdown" in data:
                parts.append(f'<div class="caption">{markdown(data["text/markdown"])}</div>')
            elif "text/html" in data:
                parts.append(data["text/html"])
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    return template.replace("<!-- body -->", "\n".join(map(str, parts)))
