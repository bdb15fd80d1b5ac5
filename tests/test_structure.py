"""Imports run one way, the manual is complete, and the wheel carries what the chapters read."""

import ast
import re
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

import pcutils
from tools import notebook
from tools.execute import execute
from tools.files import NOTEBOOKS, ROOT

#: A part may import those on its own line and above. The toolkit works on anyone's data.
TOOLKIT = [
    ["units", "jit", "staging"],
    ["theory", "mixed", "complexity", "stats", "trials"],
    ["measures", "models"],
    ["plotting"],
    ["checks"],
    ["report"],
    ["cli", "__main__"],
]
BOOK = [["data"], ["papers"], ["book"]]
LAYERS = {part: number for number, parts in enumerate(TOOLKIT + BOOK) for part in parts}
DRAWING = {"plotting", "checks", "report", "book"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "pcutils").rglob("*.py")
}


def imports(path):
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
            yield from (name if name in MODULES else base for name in names)


def part(module):
    return module.split(".")[1]


GRAPH = {module: set(imports(path)) for module, path in MODULES.items() if module != "pcutils"}


def own_imports(module):
    return {name for name in GRAPH[module] if name in GRAPH}


def test_no_imports_form_a_cycle():
    assert set(TopologicalSorter(GRAPH).static_order()) >= set(GRAPH)  # raises on a cycle


def test_imports_run_one_way_so_the_toolkit_never_needs_the_books_tier():
    for module in GRAPH:
        later = [name for name in own_imports(module) if LAYERS[part(name)] > LAYERS[part(module)]]
        assert later == [], module


def test_only_the_parts_that_draw_import_a_plotting_library():
    for module, used in GRAPH.items():
        packages = {name.split(".")[0] for name in used}
        assert not packages & {"tools", "tests"}, module
        if part(module) not in DRAWING:
            assert not packages & {"matplotlib", "seaborn", "plotly"}, module


def test_a_model_does_not_depend_on_how_it_is_fitted():
    ways = ("pcutils.models.fitting", "pcutils.models.population")
    for module in GRAPH:
        if module.startswith("pcutils.models.") and not module.startswith(ways):
            assert not [name for name in own_imports(module) if name.startswith(ways)], module


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r":: pcutils\.(\w+)$", (ROOT / "book/api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(n for n in pcutils.__all__ if f"pcutils.{n}" not in MODULES)


@pytest.mark.parametrize(
    ("heading", "figures", "supplements", "others"),
    [
        ("Lai", 9, 5, ["Table 1", "Table 2", "Table 3"]),
        ("Liu", 5, 9, ["S1 Appendix"]),
    ],
)
def test_every_figure_and_table_has_its_place(heading, figures, supplements, others):
    sections = (ROOT / "book/figures.md").read_text("utf-8").split("\n## ")
    section = next(text for text in sections if text.startswith(heading))
    linked = re.findall(r"^\| ([^|]+) \|.*\]\(\.\./notebooks/\w+\.ipynb#", section, re.M)
    items = [f"Fig {n + 1}" for n in range(figures)] + [f"S{n + 1} Fig" for n in range(supplements)]
    assert sorted(linked) == sorted(items + others)


def test_a_chapter_runs_from_the_wheel(tmp_path, monkeypatch):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
        packed = {name.partition("_tables/")[2] for name in wheel.namelist()}
    tables = {path.relative_to(ROOT / "data").as_posix() for path in ROOT.glob("data/*/*.csv*")}
    assert tables <= packed
    assert (tmp_path / "installed/pcutils/data/registry.txt").is_file()

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    chapter = notebook.read(NOTEBOOKS / "scorecard.ipynb")
    next(c for c in chapter.cells if c.cell_type == "code").source += "\nprint(results.TABLES)"
    (tmp_path / "downloaded.ipynb").write_bytes(notebook.to_bytes(chapter))
    assert "installed/pcutils/_tables" in str(execute(tmp_path / "downloaded.ipynb").cells)
