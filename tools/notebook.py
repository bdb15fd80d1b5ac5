"""The committed form of a notebook, and what can be read from it."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import nbformat
from myst_parser.mdit_to_docutils.base import default_slugify
from nbformat import NotebookNode

_SOLUTION = {"code_prompt_show": "Show a solution", "code_prompt_hide": "Hide the solution"}
_ANSWER = {"code_prompt_show": "Show what it means", "code_prompt_hide": "Hide what it means"}


def read(path: Path) -> NotebookNode:
    """Read a notebook."""
    return nbformat.read(path, as_version=4)


def to_bytes(notebook: NotebookNode) -> bytes:
    """Write a notebook as JupyterLab does."""
    return (nbformat.writes(notebook) + "\n").encode()


def stamp(notebook: NotebookNode) -> dict[str, str]:
    """Hash the code with its outputs, and the prose, to tell later whether either has changed."""

    def digest(kind: str) -> str:
        cells = [(c.source, c.get("outputs")) for c in notebook.cells if c.cell_type == kind]
        return hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()[:16]

    return {kind: digest(kind) for kind in ("code", "markdown")}


def code(notebook: NotebookNode) -> str:
    """Join the code cells."""
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")


def needs_data(notebook: NotebookNode) -> bool:
    """Tell whether a chapter calls a loader of the authors' data: any ``load_*`` but a fit's."""
    return re.search(r"\bload_(?!population\b)\w+\(", code(notebook)) is not None


def printed(cell: NotebookNode) -> list[str]:
    """Give the prose, captions, tables and plain text that a cell shows."""
    outputs = cell.get("outputs", [])
    texts = (out.get("text") or out.get("data", {}).get("text/markdown") for out in outputs)
    return [text for text in texts if text]


def normalise(notebook: NotebookNode) -> None:
    """Strip from an executed notebook whatever depends on the time or place of the run."""
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
    }
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        options: dict[str, Any] = {}
        if "solution" in tags:
            tags = sorted({*tags, "hide-cell"})
            options |= _SOLUTION
        if "answer" in tags:
            tags = sorted({*tags, "remove-input", "hide-output"})
            options |= _ANSWER
        outputs: list[NotebookNode] = []
        for output in cell.get("outputs", []):
            if "alt" in output.get("metadata", {}):
                options["image"] = {"alt": output.metadata.alt}
            if outputs and output.get("name") == outputs[-1].get("name") == "stdout":
                outputs[-1].text += output.text  # Where a stream is split depends on timing.
            else:
                outputs.append(output)
        if cell.cell_type == "code":
            cell.outputs = outputs
        cell.metadata = {
            key: value for key, value in [("tags", tags), ("mystnb", options)] if value
        }
    notebook.metadata.executed = stamp(notebook)


def rows(notebook: NotebookNode, kind: str) -> list[dict[str, Any]]:
    """Give a chapter's ``"scorecard"`` rows or ``"findings"``, with their cells and sections."""
    sections, heading, found = {}, "", []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"^#+ (.+)$", cell.source, re.MULTILINE)][-1]
        elif cell.cell_type == "code":
            sections[cell.execution_count] = default_slugify(heading)
            found += [row for out in cell.outputs for row in out.get("metadata", {}).get(kind, [])]
    return [{**row, "section": sections[row["cell"]]} for row in found]


def recorded(notebook: NotebookNode, kind: str) -> list[dict[str, Any]]:
    """Give `rows` without the cells' numbers, which any edit can change."""
    return [{key: row[key] for key in row if key != "cell"} for row in rows(notebook, kind)]
