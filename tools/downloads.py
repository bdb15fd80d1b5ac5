"""A chapter as a reader downloads it, to read and run in JupyterLab, VS Code or Colab."""

from importlib.metadata import version

from nbformat import NotebookNode, v4

from . import notebook, plain_markdown, repository
from .files import NOTEBOOKS

#: The tags of the cells whose code the site hides or leaves out.
_HIDDEN_CODE = {"hide-cell", "hide-input", "remove-cell", "remove-input"}
#: The tags of the cells that give away an exercise.
_SPOILERS = {"solution", "answer"}

_OPENING = (
    "> This is [a chapter]({chapter}.ipynb) of the book *Policy compression*."
    " It needs the library `pcutils`, version {version} or later. {getting_pcutils},"
    " see “Run it yourself” on the book's [front page](../book/index.md#run-it-yourself)."
    " Run the cells in order, including those whose code is collapsed."
)
_INSTALLED_HERE = "The first code cell installs it if it is missing. To upgrade an older one"
_INSTALLED_BY_READER = "To install or upgrade it"
_INSTALL = """\
import importlib.util

if importlib.util.find_spec("pcutils") is None:
    # This is the version that the chapter was published with.
    %pip install --quiet {url}"""
_EXPLORABLE = "*This figure is interactive. Run the notebook to see it.*"
_FIGURE_IN_FOLD = "*A figure. To see it, run the solution in a cell of your own.*"


def generate(name: str) -> NotebookNode:
    """Make the download of a chapter, such as ``"task1"``. It needs no build of the site."""
    source = notebook.read(NOTEBOOKS / f"{name}.ipynb")
    title, *body = [_convert(cell, name) for cell in source.cells]
    install = [_install_cell()] if repository.name() else []
    metadata = {key: source.metadata[key] for key in ("kernelspec", "language_info")}
    return v4.new_notebook(cells=[_opening_cell(name), title, *install, *body], metadata=metadata)


def _opening_cell(chapter: str) -> NotebookNode:
    """Say where the chapter comes from, and how to get the library."""
    getting_pcutils = _INSTALLED_HERE if repository.name() else _INSTALLED_BY_READER
    needed = version("pcutils")
    text = _OPENING.format(chapter=chapter, version=needed, getting_pcutils=getting_pcutils)
    return v4.new_markdown_cell(plain_markdown.rewrite(text, chapter), id="opening")


def _install_cell() -> NotebookNode:
    """Make a cell that installs the library, unless it is there."""
    url = repository.archive_url(repository.built_commit())
    cell = v4.new_code_cell(_INSTALL.format(url=url), id="install")
    _collapse(cell, "Install pcutils, unless it is there")
    return cell


def _convert(cell: NotebookNode, chapter: str) -> NotebookNode:
    """Give a cell's counterpart in the download, under the same id."""
    tags = set(cell.metadata.get("tags", []))
    if tags & _SPOILERS:
        return v4.new_markdown_cell(_fold(cell, chapter), id=cell.id)

    # Code is rewritten too, since its captions and sentences are shown afresh when it is run.
    source = plain_markdown.rewrite(cell.source, chapter)
    if cell.cell_type == "markdown":
        return v4.new_markdown_cell(source, id=cell.id)
    outputs = [_convert_output(output, chapter) for output in cell.outputs]
    converted = v4.new_code_cell(source, id=cell.id, outputs=outputs)
    if tags & _HIDDEN_CODE:
        _collapse(converted, _describe_code(converted))
    return converted


def _convert_output(output: NotebookNode, chapter: str) -> NotebookNode:
    """Give an output without its MyST, and without what only the site reads."""
    if output.output_type == "stream":
        return output
    data = dict(output.data)
    if 'class="explorable"' in data.get("text/html", ""):  # Stored without its scripts.
        del data["text/html"]
        data["text/markdown"] = _EXPLORABLE
    if "text/markdown" in data:
        data["text/markdown"] = plain_markdown.rewrite(data["text/markdown"], chapter)
    # Editors read the metadata that is filed under a media type, such as an image's width.
    metadata = {kind: value for kind, value in output.metadata.items() if kind in data}
    return v4.new_output("display_data", data, metadata=metadata)


def _fold(cell: NotebookNode, chapter: str) -> str:
    """Write a solution, or what it means, as a closed fold of Markdown.

    A code cell would not do: no metadata keeps its output hidden in every editor once it is run.
    """
    # JupyterLab's MyST extension draws no arrow, so only the words show that this is a fold.
    label = f"Click to {cell.metadata.mystnb.code_prompt_show.lower()}"
    parts = [f"<details>\n<summary>{label}</summary>"]
    if "solution" in cell.metadata.tags:
        parts.append(f"```python\n{cell.source}\n```")
        parts.append("In the book, this gives:")
    parts += [_as_markdown(output, chapter) for output in cell.outputs]
    parts.append("</details>")
    return "\n\n".join(parts)


def _as_markdown(output: NotebookNode, chapter: str) -> str:
    """Write an output as part of a fold."""
    data = {"text/plain": output.text} if output.output_type == "stream" else output.data
    if "text/markdown" in data:
        return plain_markdown.rewrite(data["text/markdown"], chapter)
    if "image/png" in data:
        return _FIGURE_IN_FOLD
    return f"```text\n{data['text/plain'].rstrip()}\n```"


def _describe_code(cell: NotebookNode) -> str:
    """Say what a collapsed cell is for."""
    if "book.figure(" in cell.source or "book.explorable(" in cell.source:
        return "Code for the figure below"
    if cell.outputs:
        return "Code for the text below"
    return "Code that later cells need"


def _collapse(cell: NotebookNode, label: str) -> None:
    """Hide a cell's code behind a label, and leave its output in view."""
    # JupyterLab shows the first line. Colab shows what follows "@markdown", as plain text, where
    # "@title" would make a heading of it.
    cell.source = f"# @markdown {label}\n{cell.source}"
    cell.metadata.jupyter = {"source_hidden": True}
    cell.metadata.cellView = "form"  # for Colab
