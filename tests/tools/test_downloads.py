"""A downloaded chapter reads well outside the site, and runs as its source does."""

import ast
import re
import subprocess
import symtable
import sys
from functools import cache
from importlib.metadata import version
from unittest.mock import Mock, call

import nbformat
import pytest
import yaml
from IPython.core.inputtransformer2 import TransformerManager
from markdown_it.renderer import RendererHTML
from myst_parser.config.main import MdParserConfig
from myst_parser.parsers.mdit import create_md_parser
from nbformat import v4

from tools import downloads, gather, notebook, plain_markdown, repository
from tools.execute import execute
from tools.files import NOTEBOOKS, ROOT

each_chapter = pytest.mark.parametrize("name", gather.chapters())
SITE = "https://owner.github.io/book"

CONFIG = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))
EXTENSIONS = set(CONFIG["parse"]["myst_enable_extensions"])
MYST = create_md_parser(MdParserConfig(enable_extensions=EXTENSIONS), RendererHTML)
#: The parser's tokens for what every editor shows. An image is not one: it would need a file.
PLAIN = {
    *("inline", "text", "softbreak", "hardbreak", "em", "strong", "link", "code_inline"),
    *("paragraph", "heading", "blockquote", "bullet_list", "ordered_list", "list_item", "hr"),
    *("table", "thead", "tbody", "tr", "th", "td"),
    *("fence", "math_inline", "math_block", "html_inline", "html_block"),
}
#: What the parser would miss: in HTML, in mathematics, or in a piece of a string.
RAW = re.compile(r"\{[\w:]+\}+`|\]\((?!https?:)|(?:href|src)=.(?!https?:)|\\(?:label|eqref)\b")


@pytest.fixture(autouse=True)
def unpublished(monkeypatch):
    for variable in ("GITHUB_REPOSITORY", "GITHUB_SHA", repository.SITE_URL):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def published(unpublished, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/book")


@cache
def source(name):
    return notebook.read(NOTEBOOKS / f"{name}.ipynb")


def tags(cell):
    return set(cell.metadata.get("tags", []))


def faults(markdown):
    """List what a plain editor would show raw, and the links that it could not follow."""
    found = RAW.findall(markdown)
    for block in MYST.parse(markdown):
        for token in [block, *(block.children or [])]:
            kind = re.sub("_(open|close)$", "", token.type)
            is_directive = kind == "fence" and token.info.startswith("{")
            is_relative = not token.attrs.get("href", "http").startswith("http")
            if kind not in PLAIN or is_directive or is_relative:
                found.append(f"{kind}: {token.content}")
    return found


def parse(code):
    return ast.parse(TransformerManager().transform_cell(code))  # which understands %pip


def strings(tree):
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    return [node for node in constants if isinstance(node.value, str)]


def shown(chapter):
    """Give the Markdown of a notebook's cells and outputs."""
    texts = [cell.source for cell in chapter.cells if cell.cell_type == "markdown"]
    for cell in chapter.cells:
        texts += [out.get("data", {}).get("text/markdown", "") for out in cell.get("outputs", [])]
    return texts


@pytest.mark.parametrize(
    "myst",
    [
        "{eq}`rule`",
        "{ref}`a section <name>`",
        "{cite:ps}`lai2024`",
        "```{note}\nMind.\n```",
        ":::{note}\nMind.\n:::",
        "$$\nx\n$$ (rule)",
        "\\begin{align}\nx\n\\end{align}",
        "Term\n: Meaning",
        "{{ install }}",
        "% A comment",
        "Mind.[^1]\n\n[^1]: A note.",
        "![A cover](../book/cover.png)",
        "[A table](../data/results/fits.csv)",
        "[Task 1][one]\n\n[one]: task1.ipynb",
        "<project:task1.ipynb>",
    ],
)
def test_myst_that_is_not_rewritten_is_noticed(myst):
    assert faults(plain_markdown.rewrite(myst, "task2"))


@each_chapter
@pytest.mark.parametrize("known", ["published", "unpublished"])
def test_nothing_shows_raw_and_no_link_is_relative(name, known, request):
    request.getfixturevalue(known)
    download = downloads.generate(name)
    nbformat.validate(download)
    assert [fault for text in shown(download) for fault in faults(text)] == []
    in_code = [node.value for node in strings(parse(notebook.code(download)))]
    assert [text for text in in_code if RAW.search(text)] == []


def test_the_library_shows_no_myst_that_a_rerun_would_bring_back():
    for path in ROOT.glob("pcutils/book/*.py"):
        texts = [node.value for node in strings(ast.parse(path.read_text(encoding="utf-8")))]
        assert [text for text in texts if RAW.search(text)] == [], path.name


@pytest.mark.parametrize(
    ("myst", "linked", "unlinked"),
    [
        ("[a\nb](task1.ipynb#c)", f"[a\nb]({SITE}/notebooks/task1.html#c)", "a\nb"),
        ("[a](../book/models.md)", f"[a]({SITE}/book/models.html)", "a"),
        ("[a](#c)", f"[a]({SITE}/notebooks/task2.html#c)", "a"),
        ("[{a}]({b.c}.ipynb#{d})", f"[{{a}}]({SITE}/notebooks/{{b.c}}.html#{{d}})", "{a}"),
        ("{term}`it <hick's\nlaw>`", f"[it]({SITE}/book/glossary.html#term-Hick-s-law)", "it"),
        ("(name)=\n## A heading", "## A heading", "## A heading"),
        ("fits[name]()", "fits[name]()", "fits[name]()"),
    ],
)
def test_a_link_goes_to_the_site_or_keeps_its_words(myst, linked, unlinked, monkeypatch):
    assert plain_markdown.rewrite(myst, "task2") == unlinked
    monkeypatch.setenv(repository.SITE_URL, f"{SITE}/")
    assert plain_markdown.rewrite(myst, "task2") == linked


def test_a_citation_links_to_the_work():
    doi = "https://doi.org/10.1016/S0304-3932%2803%2900029-1"
    assert plain_markdown.rewrite("{cite:t}`sims2003`", "task2") == f"Sims [[2003]({doi})]"


@pytest.mark.parametrize(
    ("name", "url"),
    [("Owner/Book", "https://owner.github.io/Book"), ("Me/me.github.io", "https://me.github.io")],
)
def test_the_address_of_the_site_follows_from_the_repository(name, url, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", name)
    assert repository.site_url() == url


def without_prose(code, original):
    """Give the syntax of some code, less each string that is MyST in the `original` code."""
    tree = parse(code)
    for node, was in zip(strings(tree), strings(parse(original)), strict=True):
        if RAW.search(was.value):
            node.value = ""
    return ast.dump(tree)


@each_chapter
def test_each_cell_keeps_its_code_and_is_hidden_as_on_the_site(name, published):
    download = downloads.generate(name)
    cells = [cell for cell in download.cells if cell.id not in ("opening", "install")]
    for cell, was in zip(cells, source(name).cells, strict=True):
        if tags(was) & {"solution", "answer"}:
            assert cell.cell_type == "markdown"
            assert re.fullmatch("(?s)<details>.*</details>", cell.source)
            assert (was.source in cell.source) == ("solution" in tags(was))
        elif was.cell_type == "code":
            is_hidden = any(tag.startswith(("hide-", "remove-")) for tag in tags(was))
            collapsed = {"jupyter": {"source_hidden": True}, "cellView": "form"}
            assert cell.metadata == (collapsed if is_hidden else {})
            assert len(cell.outputs) == len(was.outputs)
            if "scorecard-table" not in tags(was):  # Its link is in pieces. A test runs it.
                expected = without_prose(was.source, was.source)
                assert without_prose(cell.source, was.source) == expected
    assert not re.search(r'"(svgz|executed|findings)":|<script', nbformat.writes(download))


def test_a_solution_may_show_a_figure_or_end_in_a_value(tmp_path, monkeypatch):
    outputs = [
        v4.new_output("display_data", {"image/png": "", "text/plain": "<Figure>"}),
        v4.new_output("execute_result", {"text/plain": "0.53"}),
    ]
    solution = v4.new_code_cell("answer", metadata={"tags": ["solution"]}, outputs=outputs)
    chapter = v4.new_notebook(cells=[v4.new_markdown_cell("# Mine"), solution])
    notebook.normalise(chapter)
    (tmp_path / "mine.ipynb").write_bytes(notebook.to_bytes(chapter))
    monkeypatch.setattr(downloads, "NOTEBOOKS", tmp_path)

    fold = downloads.generate("mine").cells[-1].source
    assert "<summary>Click to show a solution</summary>" in fold
    assert "A figure." in fold
    assert "```text\n0.53\n```" in fold


def names_read(scope):
    """Give the global names that a scope, or one within it, reads."""
    names = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return names.union(*map(names_read, scope.get_children()))


@each_chapter
def test_no_cell_needs_a_solution_to_have_run(name):
    from_solutions = set()
    for cell in source(name).cells:
        if cell.cell_type != "code" or "answer" in tags(cell):
            continue
        scope = symtable.symtable(cell.source, name, "exec")
        assigned = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_local()}
        from_solutions -= assigned
        assert not names_read(scope) & from_solutions, cell.source
        if "solution" in tags(cell):
            from_solutions |= assigned


@pytest.mark.parametrize("name", ["measuring_complexity", "scorecard"])
def test_it_runs_from_an_empty_folder_and_shows_the_same_text(name, published, tmp_path):
    download = downloads.generate(name)
    path = tmp_path / f"{name}.ipynb"
    path.write_bytes(notebook.to_bytes(download))
    fresh = execute(path)
    assert shown(fresh) == shown(download)
    [install] = [cell for cell in fresh.cells if cell.id == "install"]
    assert install.outputs == []


@pytest.mark.parametrize("is_there", [True, False])
def test_the_install_cell_calls_pip_only_if_it_must(is_there, published, monkeypatch):
    monkeypatch.setenv("GITHUB_SHA", "abc123")
    cells = downloads.generate("scorecard").cells
    first = next(cell for cell in cells if cell.cell_type == "code")
    shell = Mock()
    with monkeypatch.context() as patch:
        if not is_there:
            patch.setitem(sys.modules, "pcutils", None)  # Python's mark of a missing module.
        exec(compile(parse(first.source), "cell", "exec"), {"get_ipython": lambda: shell})
    pip = call("pip", "install --quiet https://github.com/owner/book/archive/abc123.zip")
    assert shell.run_line_magic.call_args_list == ([] if is_there else [pip])


def test_without_a_repository_it_installs_nothing():
    assert "pip" not in notebook.code(downloads.generate("scorecard"))


@pytest.mark.parametrize("known", ["published", "unpublished"])
def test_it_says_which_version_it_needs_and_how_to_get_it(known, request):
    request.getfixturevalue(known)
    opening = downloads.generate("scorecard").cells[0].source
    assert f"version {version('pcutils')} or later" in opening
    assert "“Run it yourself”" in opening


def test_the_workflow_replaces_the_branch_that_the_links_open(tmp_path):
    workflow = yaml.safe_load((ROOT / ".github/workflows/book.yml").read_text(encoding="utf-8"))
    publish = workflow["jobs"]["publish-notebooks"]["steps"][-1]["run"]

    def shell(script, folder="."):
        command = ["bash", "-ec", script]
        return subprocess.check_output(command, cwd=tmp_path / folder, text=True)

    shell("""
        git init --quiet --initial-branch main source && cd source
        mkdir .binder .github notebooks
        echo source | tee .binder/postBuild .github/book.yml notebooks/task1.ipynb
        git add . && git -c user.name=Author -c user.email= commit --quiet --message Source
        git clone --quiet --bare . ../remote
    """)
    for run in ("first", "second"):
        shell(f"git clone --quiet --depth 1 file://$PWD/remote {run}")
        shell(f"echo {run} > notebooks/task1.ipynb\n{publish}", run)
        branch = repository.DOWNLOADS_BRANCH
        files = shell(f"git ls-tree -r --name-only {branch}", "remote")
        assert files.split() == [".binder/postBuild", "notebooks/task1.ipynb"]
        assert shell(f"git show {branch}:notebooks/task1.ipynb", "remote") == f"{run}\n"
    assert shell("git show main:notebooks/task1.ipynb", "remote") == "source\n"
