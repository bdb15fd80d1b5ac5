"""Collect the chapters' scorecard rows and conclusions into ``data/results``."""

import pandas as pd
import yaml
from nbformat import NotebookNode

from . import notebook
from .files import NOTEBOOKS, ROOT, save

SCORECARD = ["paper", "where", "quantity", "published", "reproduced", "verdict", "note"]
CLAIM = ["paper", "claim", "status", "evidence", "supporting", "analyses"]
EFFECT = ["effect", "estimate", "low", "high", "claimed_from", "claimed_to"]
#: The two kinds of row that a chapter records, and the columns of each.
COLUMNS = {
    "scorecard": [*SCORECARD, "chapter", "section"],
    "findings": [*CLAIM, *EFFECT, "chapter", "heading"],
}


def pages() -> list[str]:
    """List the book's pages in order, as ``_toc.yml`` names them."""
    toc = yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))
    listed = [toc["root"]]
    for part in toc["parts"]:
        listed += [page["file"] for page in part["chapters"]]
    return listed


def chapters() -> list[str]:
    """List the names of the book's notebooks, in order."""
    return [page.removeprefix("notebooks/") for page in pages() if page.startswith("notebooks/")]


def collect(kind: str) -> pd.DataFrame:
    """Give every chapter's stored ``"scorecard"`` rows or ``"findings"``."""
    rows = []
    for name in chapters():
        chapter = notebook.read(NOTEBOOKS / f"{name}.ipynb")
        _refuse_outdated(name, chapter)
        rows += [row | {"chapter": name} for row in notebook.recorded(chapter, kind)]
    return pd.DataFrame(rows, columns=COLUMNS[kind])


def _refuse_outdated(name: str, chapter: NotebookNode) -> None:
    """Raise if one output holds both kinds of row. The site needs an output for each claim."""
    for cell in chapter.cells:
        for output in cell.get("outputs", []):
            if COLUMNS.keys() <= output.get("metadata", {}).keys():
                raise ValueError(
                    f"The outputs of {name}.ipynb are from pcutils 0.8 or earlier. "
                    f"Execute it again: python -m tools.execute {name}"
                )


def gather() -> None:
    """Write ``scorecard.csv`` and ``findings.csv``."""
    for kind in COLUMNS:
        save(f"{kind}.csv", collect(kind))
