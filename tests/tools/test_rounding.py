"""A rerun on another processor makes no diff, and a real change does."""

import matplotlib.pyplot as plt
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from pcutils.plotting import display
from tools import notebook
from tools.rounding import keep_stored


def chapter(*outputs):
    content = new_notebook(cells=[new_code_cell(id="only", outputs=list(outputs))])
    notebook.normalise(content)
    return content


def scorecard(published, reproduced, verdict="matches"):
    row = {"quantity": "x", "published": published, "reproduced": reproduced, "verdict": verdict}
    return new_output("display_data", {"text/markdown": ""}, metadata={"scorecard": [row]})


def assert_outcome(old, new, kept):
    stored = chapter(old)
    fresh = chapter(new)
    as_run = notebook.to_bytes(fresh)
    assert as_run != notebook.to_bytes(stored)
    keep_stored(fresh, stored)
    assert notebook.to_bytes(fresh) == (notebook.to_bytes(stored) if kept else as_run)


@pytest.mark.parametrize(
    ("published", "old", "new", "kept"),
    [
        ("<1e-69", "1.864211e-70", "1.864213e-70", True),
        ("0.0200", "0.01998750", "0.01998749", True),
        ("0.00", "1.110223e-16", "-5.551115e-17", True),
        ("0.762", "0.7615450", "0.7615650", False),
        ("<0.001", "1.864211e-70", "1.864211e-30", False),
        ("0.00", "1.110223e-16", "0.001000000", False),
    ],
)
def test_a_value_is_kept_only_if_it_moves_by_rounding_error(published, old, new, kept):
    assert_outcome(scorecard(published, old), scorecard(published, new), kept)


def test_a_value_is_never_kept_under_another_verdict():
    new = scorecard("<0.001", "0.001000001", "differs")
    assert_outcome(scorecard("<0.001", "0.0009999999"), new, kept=False)
    assert_outcome(scorecard("1", "", "not checkable"), scorecard("1", "1.0"), kept=False)


def test_a_chapters_first_outputs_are_stored():
    fresh = chapter(scorecard("1", "", "not checkable"))
    as_run = notebook.to_bytes(fresh)
    keep_stored(fresh, chapter())
    assert notebook.to_bytes(fresh) == as_run


@pytest.fixture
def figure(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda data, **options: shown.append((data, options)))

    def draw(shift=0.0, gid="line"):
        fig = plt.figure(figsize=(2, 2))
        fig.add_axes((0, 0, 1, 1))  # This frame fixes the size of the cropped image.
        ax = fig.add_axes((0.213 + shift, 0.213, 0.7, 0.7))
        ax.plot([0, 1, 2], [0, 1, 0.3], "o-", gid=gid)
        shown.clear()
        display.figure(fig, "**A line.**", "A line.")
        data, options = shown[0]
        return new_output("display_data", data, metadata=options["metadata"])

    return draw


def test_a_figure_is_kept_only_if_it_moves_by_rounding_error(figure):
    assert_outcome(figure(), figure(shift=1e-10), kept=True)
    assert_outcome(figure(), figure(shift=0.01), kept=False)
    assert_outcome(figure(), figure(gid="renamed"), kept=False)


def test_a_png_is_kept_unless_its_size_changes(figure, monkeypatch):
    old, shaded = figure(), figure()
    shaded.data["image/png"] = figure(shift=0.01).data["image/png"]
    assert_outcome(old, shaded, kept=True)
    monkeypatch.setattr(display, "DPI", 2 * display.DPI)
    assert_outcome(old, figure(), kept=False)
