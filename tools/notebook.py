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
        cells = [cell for cell in notebook.cells if cell.cell_type == kind]
        contents = [(cell.source, cell.get("outputs")) for cell in cells]
        text = json.dumps(contents, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    return {kind: digest(kind) for kind in ("code", "markdown")}


def code(notebook: NotebookNode) -> str:
    """Join the code cells."""
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")


def needs_data(notebook: NotebookNode) -> bool:
    """Tell whether a chapter loads the authors' data.

    Every ``load_*`` function does, except `load_population`, which reads a stored fit.
    """
    return re.search(r"\bload_(?!population\b)\w+\(", code(notebook)) is not None


def samples(notebook: NotebookNode) -> bool:
    """Tell whether a chapter runs Markov chains, whose draws differ between processors."""
    return re.search(r"\b(fit_population|compare_populations)\(", code(notebook)) is not None


def is_as_executed(notebook: NotebookNode) -> bool:
    """Tell whether the code and the outputs are those of the notebook's last run."""
    when_executed = notebook.metadata.get("executed", {})
    return when_executed.get("code") == stamp(notebook)["code"]


def printed(cell: NotebookNode) -> list[str]:
    """Give the prose, captions, tables and plain text that a cell shows."""
    texts = []
    for output in cell.get("outputs", []):
        markdown = output.get("data", {}).get("text/markdown")
        text = output.get("text") or markdown
        if text:
            texts.append(text)
    return texts


def normalise(notebook: NotebookNode) -> None:
    """Strip from an executed notebook whatever depends on the time or place of the run."""
    sampled_with = notebook.metadata.get("sampled_with")
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
    }
    if sampled_with and samples(notebook):
        notebook.metadata.sampled_with = sampled_with
    for cell in notebook.cells:
        cell.metadata = _cell_metadata(cell)
        if cell.cell_type == "code":
            cell.outputs = _join_streams(cell.get("outputs", []))
    notebook.metadata.executed = stamp(notebook)


def _cell_metadata(cell: NotebookNode) -> dict[str, Any]:
    """Give the only metadata that a cell keeps: its tags, and its options for MyST-NB."""
    tags = cell.metadata.get("tags", [])
    options: dict[str, Any] = {}
    if "solution" in tags:
        tags = sorted({*tags, "hide-cell"})
        options |= _SOLUTION
    if "answer" in tags:
        tags = sorted({*tags, "remove-input", "hide-output"})
        options |= _ANSWER
    for output in cell.get("outputs", []):
        if "alt" in output.get("metadata", {}):
            options["image"] = {"alt": output.metadata.alt}
    metadata = {"tags": tags, "mystnb": options}
    return {key: value for key, value in metadata.items() if value}


def _join_streams(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Join neighbouring pieces of printed text, since where they are split depends on timing."""
    joined: list[NotebookNode] = []
    for output in outputs:
        if joined and output.get("name") == joined[-1].get("name") == "stdout":
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def rows(notebook: NotebookNode, kind: str) -> list[dict[str, Any]]:
    """Give a chapter's ``"scorecard"`` rows or ``"findings"``, with their cells and sections.

    A row's ``cell`` is the execution count of the cell that recorded it.
    """
    sections = _sections(notebook)
    found = []
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            found += output.get("metadata", {}).get(kind, [])
    return [{**row, "section": sections[row["cell"]]} for row in found]


def _sections(notebook: NotebookNode) -> dict[int, str]:
    """Give the anchor of the last heading before each code cell, by the cell's execution count."""
    sections = {}
    heading = ""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            headings = re.findall(r"^#+ (.+)$", cell.source, re.MULTILINE)
            if headings:
                heading = headings[-1]
        elif cell.cell_type == "code":
            sections[cell.execution_count] = default_slugify(heading)
    return sections


def recorded(notebook: NotebookNode, kind: str) -> list[dict[str, Any]]:
    """Give `rows` without the cells' numbers, which any edit can change."""
    found = rows(notebook, kind)
    for row in found:
        del row["cell"]
    return found
