"""How a notebook's cells appear in the built book."""

import base64
import gzip
import itertools
import re
from typing import Any

import nbformat
from docutils import nodes
from myst_nb.sphinx_ import HideCodeCellNode
from nbformat import NotebookNode
from sphinx.application import Sphinx

from pcutils.book.scorecard import anchor

from . import anchors, claims, notebook


class Unsearched(nodes.comment):
    """Content that is shown but not indexed: Sphinx's search passes over comments."""


def prepare(app: Sphinx, page: str, source: list[str]) -> None:
    """Change the copy of a notebook that Sphinx reads."""
    if not page.startswith("notebooks/"):
        return
    chapter = nbformat.reads(source[0], as_version=4)  # Sphinx passes the text in a list.
    name = page.removeprefix("notebooks/")
    mismatches = _mismatches(name, chapter)
    cells = []
    for cell in chapter.cells:
        _use_vectors(cell)
        _label_fold(cell)
        _link_conclusions(name, cell)
        cells.append(cell)
        if cell.get("execution_count") in mismatches:
            cells.append(mismatches[cell.execution_count])
    chapter.cells = cells
    source[0] = nbformat.writes(chapter)


def _use_vectors(cell: NotebookNode) -> None:
    """Unpack the SVG that `book.figure` stores beside each PNG. MyST-NB prefers it."""
    for output in cell.get("outputs", []):
        if packed := output.get("metadata", {}).get("svgz"):
            output.data["image/svg+xml"] = gzip.decompress(base64.b64decode(packed)).decode()
            output.metadata["image/svg+xml"] = output.metadata["image/png"]


def _link_conclusions(name: str, cell: NotebookNode) -> None:
    """Add to what `Scorecard.show` gives, in the chapter `name`, what only works in the book."""
    for output in cell.get("outputs", []):
        recorded = output.get("metadata", {})
        if "findings" in recorded:
            [finding] = recorded["findings"]
            output.data["text/markdown"] = claims.box(name, finding, output.data["text/markdown"])
        if "scorecard" in recorded:
            output.data["text/markdown"] += " The [scorecard](scorecard.ipynb) lists them all."


def _prompts(content: str) -> dict[str, str]:
    """Give MyST-NB's options for the label of a fold, when closed and when open."""
    return {"code_prompt_show": f"Show {content}", "code_prompt_hide": f"Hide {content}"}


def _label_fold(cell: NotebookNode) -> None:
    """Say what a fold holds: a figure by its caption, and code by its job."""
    tags = set(cell.metadata.get("tags", []))
    if "solution" in tags or not tags & {"hide-cell", "hide-input"}:
        return
    has_image = any("image/png" in output.get("data", {}) for output in cell.get("outputs", []))
    if "hide-cell" in tags and has_image:
        content = _name_figure(cell)
    elif re.search(r"book\.(figure|explorable)\(", cell.source):
        content = "the figure's code"
    elif re.search("^import ", cell.source, re.MULTILINE):
        content = "the set-up"
    else:
        content = "the drawing code"
    cell.metadata["mystnb"] = cell.metadata.get("mystnb", {}) | _prompts(content)


def _name_figure(cell: NotebookNode) -> str:
    """Name a cell's figure by what it redraws, and by the bold words that open its caption."""
    caption = next(text for text in notebook.printed(cell) if text.startswith("**"))
    credits = ", ".join(f"{author} {names}" for author, names in anchors.credits(caption))
    bold = caption.split("**")[1]
    message = re.sub("[$`<]", "", bold)  # A label can't hold markup.
    return f"{credits or 'a figure'}: {message}"


def _mismatches(name: str, chapter: NotebookNode) -> dict[int, NotebookNode]:
    """Make a fold of each section's results that don't match, by the cell that it follows."""
    rows = [row for row in notebook.rows(chapter, "scorecard") if row["verdict"] != "matches"]
    rows.sort(key=lambda row: row["cell"])
    folds = {}
    for _, group in itertools.groupby(rows, lambda row: row["section"]):
        in_section = list(group)
        last_cell = in_section[-1]["cell"]
        folds[last_cell] = _fold_of_mismatches(name, in_section)
    return folds


def _fold_of_mismatches(name: str, rows: list[dict[str, Any]]) -> NotebookNode:
    """Make a cell whose folded output explains some rows of the chapter `name`."""
    verdicts = {row["verdict"] for row in rows}
    verbs = []
    if verdicts != {"not checkable"}:
        verbs.append("don't match")
    if "not checkable" in verdicts:
        verbs.append("can't check")
    count = "a printed result" if len(rows) == 1 else f"{len(rows)} printed results"
    prompts = _prompts(f"{count} that we {' or '.join(verbs)}")

    text = "\n\n".join(_explain_mismatch(name, row) for row in rows)
    return nbformat.v4.new_code_cell(
        "pass",  # MyST-NB skips an empty cell.
        metadata={"tags": ["remove-input", "hide-output", "mismatches"], "mystnb": prompts},
        outputs=[nbformat.v4.new_output("display_data", {"text/markdown": text})],
    )


def _explain_mismatch(name: str, row: dict[str, Any]) -> str:
    """Give a paragraph of MyST Markdown on one row, under the anchor that the scorecard uses."""
    ours = f", and ours is {float(row['reproduced']):.6g}" if row["reproduced"] else ""
    text = f"({row['where']}). The paper prints {row['published']}{ours}. {row['note']}"
    quantity = row["quantity"]
    return f"({anchor(name, quantity)})=\n**{_escape(quantity)}** {_escape(text)}"


def _escape(text: str) -> str:
    """Keep Markdown from reading a product as emphasis, or a bound as a tag."""
    return re.sub(r"([*<])", r"\\\1", text)


def fold_code(app: Sphinx, doctree: nodes.document) -> None:
    """Keep folded code out of the search, and under a folded figure rather than before it."""
    for cell in list(doctree.findall(nodes.container)):
        if cell.get("hide_mode") not in ("all", "input") or "cell_input" not in cell[0]["classes"]:
            continue
        code, *outputs = cell.children
        code[:] = [Unsearched("", "", *code.children)]
        if cell["hide_mode"] == "all" and outputs and "tag_solution" not in cell["classes"]:
            show, hide = _prompts("the figure's code").values()
            cell.remove(code)
            outputs[0] += HideCodeCellNode(
                "", code, prompt_show=show, prompt_hide=hide, classes=["above-input"]
            )


def wrap_equations(app: Sphinx, doctree: nodes.document) -> None:
    r"""Split equations set side by side with ``\qquad``, so that a narrow screen can stack them."""
    for block in list(doctree.findall(nodes.math_block)):
        latex = block.astext()
        if block["ids"] or r"\begin" in latex:  # Labelled equations and environments stay whole.
            continue
        parts = latex.split(r"\qquad")
        if len(parts) > 1 and all(map(_is_balanced, parts)):
            pieces = [nodes.math_block(part, part, **block.attributes) for part in parts]
            block.replace_self(nodes.container("", *pieces, classes=["equations"]))


def _is_balanced(latex: str) -> bool:
    """Tell whether a piece of LaTeX closes every brace and bracket that it opens."""
    braces = latex.count("{") == latex.count("}")
    brackets = latex.count(r"\left") == latex.count(r"\right")
    return braces and brackets
