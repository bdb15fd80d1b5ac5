"""Every chapter runs, and its committed form is the one that was run."""

import re

import pytest

from pcutils.data.sources import is_simulated
from tools import gather, notebook
from tools.execute import execute
from tools.files import NOTEBOOKS, ROOT

each_chapter = pytest.mark.parametrize("name", gather.chapters())


def committed(name):
    return notebook.read(NOTEBOOKS / f"{name}.ipynb")


@each_chapter
def test_it_runs_and_no_value_drifts(name, any_data):
    fresh, before = execute(NOTEBOOKS / f"{name}.ipynb"), committed(name)
    rows, stored = notebook.recorded(fresh, "scorecard"), notebook.recorded(before, "scorecard")
    assert [row["quantity"] for row in rows] == [row["quantity"] for row in stored]
    if is_simulated() and notebook.needs_data(before):
        return
    for row, old in zip(rows, stored, strict=True):
        assert row["verdict"] == old["verdict"], row["quantity"]
        if old["reproduced"]:
            expected = pytest.approx(float(old["reproduced"]), rel=1e-4, abs=1e-12)
            assert float(row["reproduced"]) == expected, row["quantity"]
    assert notebook.recorded(fresh, "findings") == notebook.recorded(before, "findings")


@each_chapter
def test_it_was_rerun_after_its_last_edit(name):
    chapter = committed(name)
    assert chapter.metadata.get("executed") == notebook.stamp(chapter), "run `make book`"
    counts = [c.execution_count for c in chapter.cells if c.cell_type == "code" and c.source]
    assert counts == list(range(1, len(counts) + 1)), "run `make book`"


@each_chapter
def test_its_outputs_are_fit_to_print(name):
    for cell in committed(name).cells:
        outputs = cell.get("outputs", [])
        figures = [i for i, out in enumerate(outputs) if "image/png" in out.get("data", {})]
        assert len(figures) <= 1, "one figure to a cell"
        for i in figures:
            assert len(outputs[i].metadata.get("alt", "")) > 20, "show figures with book.figure"
            assert outputs[i + 1].data["text/markdown"].startswith("**"), "say what to see"
        for output in outputs:
            text = output.get("text", "") + output.get("data", {}).get("text/markdown", "")
            assert output.output_type in ("display_data", "stream"), "use book.say or book.table"
            assert not re.search(r"/(home|Users|tmp|root)/|at 0x|\bnan\b", text)
            assert str(ROOT) not in text


@pytest.mark.parametrize("name", [name for name in gather.chapters() if name != "scorecard"])
def test_it_has_aims_and_solved_exercises(name):
    cells = committed(name).cells
    assert "**You will learn**" in cells[0].source
    solutions = [cell for cell in cells if "solution" in cell.metadata.get("tags", [])]
    assert 2 <= len(solutions) <= 3
    assert all(cell.outputs for cell in solutions)


def test_the_notebooks_are_small():
    assert sum(path.stat().st_size for path in NOTEBOOKS.glob("*.ipynb")) < 15e6


def test_the_scorecard_page_shows_the_gathered_rows():
    fresh = execute(NOTEBOOKS / "scorecard.ipynb")
    assert [c.get("outputs") for c in fresh.cells] == [
        c.get("outputs") for c in committed("scorecard").cells
    ], "run `make book`"
