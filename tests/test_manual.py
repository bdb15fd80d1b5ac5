"""Every example in the manual runs when it is pasted by itself, in an empty folder.

The examples are the code blocks of the manual's pages and of the README, and those in the
docstrings, which the API reference shows.
"""

import ast
import code
import doctest
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from markdown_it import MarkdownIt

from tools import notebook
from tools.files import ROOT

#: The parts of the table of contents that tell a reader how to use the library.
PARTS = ("Use it", "Manual")
#: These install or build the project, so they need a checkout and a network, and aren't examples.
SETTING_UP = ("make ", "pip ", "uv ", "conda ", "OPENBLAS_CORETYPE=")
#: What a docstring can belong to.
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)

pytestmark = [
    pytest.mark.usefixtures("any_data", "empty_folder"),
    # An example must give no warning, such as that a fit did not converge.
    pytest.mark.filterwarnings("error::UserWarning"),
    # Dask takes another port if a cluster is already running on this machine.
    pytest.mark.filterwarnings("ignore:Port .* is already in use"),
]


class Block(NamedTuple):
    place: str
    language: str
    source: str


def pages():
    yield ROOT / "README.md"
    contents = yaml.safe_load((ROOT / "_toc.yml").read_text("utf-8"))
    parts = {part["caption"]: part["chapters"] for part in contents["parts"]}
    for caption in PARTS:
        for chapter in parts[caption]:
            yield from ROOT.glob(f"{chapter['file']}.*")


def markdown_of(page):
    if page.suffix == ".md":
        return page.read_text("utf-8")
    cells = notebook.read(page).cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def blocks_in(markdown, page):
    """Find the code blocks, with those inside a directive or an included file."""
    for token in MarkdownIt().parse(markdown):
        if token.type not in ("fence", "code_block"):
            continue
        language, _, argument = token.info.partition(" ")
        if language == "{include}":
            included = page.parent / argument
            yield from blocks_in(markdown_of(included), included)
        elif language.startswith("{") and not language.startswith("{code"):
            yield from blocks_in(token.content, page)
        else:
            first_line = token.map[0] + 1
            yield Block(f"{page.name}:{first_line}", language, token.content)


def docstring_blocks():
    for path in sorted(ROOT.glob("pcutils/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            docstring = ast.get_docstring(node) if isinstance(node, DOCUMENTED) else None
            if docstring and ">>>" in docstring:
                name = getattr(node, "name", "module")
                yield Block(f"{path.name}:{name}", "pycon", docstring)


def only_sets_up(block):
    commands = block.source.replace("\\\n", "").strip().splitlines()
    return block.language == "bash" and all(line.startswith(SETTING_UP) for line in commands)


def examples():
    """Give the blocks to run. One that is on several pages is run once."""
    blocks = list(docstring_blocks())
    for page in pages():
        blocks += blocks_in(markdown_of(page), page)
    runnable = [block for block in blocks if block.language != "text" and not only_sets_up(block)]
    return list({block.source: block for block in runnable}.values())


class Interpreter(code.InteractiveConsole):
    """Python's prompt, where a blank line ends a function and no file holds the source."""

    def showtraceback(self):
        raise

    def showsyntaxerror(self, *_, **__):
        raise


def paste_into_python(block):
    """Of a script, a notebook and the prompt, the prompt accepts the least."""
    interpreter = Interpreter({"__name__": "__main__"})
    for line in [*block.source.splitlines(), ""]:
        interpreter.push(line)


def paste_into_shell(block):
    this_python_first = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": this_python_first}
    subprocess.run(["bash", "-e", "-c", block.source], env=environment, check=True)


def replay_docstring(block):
    """Check the results that a docstring shows, without the names that its module imports."""
    example = doctest.DocTestParser().get_doctest(block.source, {}, block.place, None, 0)
    assert doctest.DocTestRunner(verbose=True).run(example).failed == 0


RUNNERS = {"python": paste_into_python, "bash": paste_into_shell, "pycon": replay_docstring}


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("block", examples(), ids=lambda block: block.place)
def test_an_example_runs_by_itself_and_shows_a_result(block, capfd):
    assert block.language in RUNNERS, "Mark the block as python, bash or, if it isn't code, text."
    RUNNERS[block.language](block)
    assert capfd.readouterr().out


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("print(pcutils)", NameError),
        ("open('README.md')", FileNotFoundError),
        ("def f():\n    x = 1\n\n    return x", SyntaxError),
    ],
)
def test_an_example_that_a_reader_could_not_paste_is_found_and_fails(source, error):
    markdown = f"````{{note}}\n```python\n{source}\n```\n````"
    (block,) = blocks_in(markdown, Path("page.md"))
    with pytest.raises(error):
        paste_into_python(block)
