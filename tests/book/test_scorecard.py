"""Verdicts, and the scorecard's agreement with what is printed and what the chapters hold."""

import pandas as pd
import pytest

from pcutils.book import Scorecard
from pcutils.book.scorecard import OWN_RUN, tally, verdict
from pcutils.data import results
from tools import front, gather
from tools.files import ROOT


def stored(kind):
    return results.load(f"{kind}.csv", dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("published", "ours", "tolerance", "expected"),
    [
        ("0.250", 0.2504, None, "matches"),
        ("0.250", 0.2506, None, "last digit"),
        ("0.250", 0.2516, None, "differs"),
        ("0.25", 0.2516, None, "matches"),
        ("-4.853", 4.853, None, "differs"),
        ("<0.001", 0.00099, None, "matches"),
        ("<1e-10", 1.7e-10, None, "differs"),
        (">0.5", 0.6, None, "matches"),
        ("2.5e-6", 2.58e-6, None, "last digit"),
        ("200", 199, None, "differs"),
        ("0.595", 0.55, 0.05, "matches"),
        ("0.595", 0.54, 0.05, "differs"),
    ],
)
def test_verdict(published, ours, tolerance, expected):
    assert verdict(published, ours, tolerance) == expected


def test_a_count_of_one_is_singular():
    assert tally(pd.Series(["differs"])) == "1 differs"
    assert tally(pd.Series(["matches", "differs", "matches"])) == "2 match and 1 differs"


def test_a_chapter_cannot_skip_or_invent_a_result():
    with pytest.raises(ValueError, match="has no recorded value"):
        Scorecard("task3").show()
    with pytest.raises(KeyError, match="not in this chapter"):
        Scorecard("task3").record("made up", 1)


def run_task3(monkeypatch, edited):
    """Record the book's own values, but for those in `edited`, and give what is shown."""
    shown = []
    monkeypatch.setattr("pcutils.book.scorecard.display", lambda text, **_: shown.append(text.data))
    card = Scorecard("task3")
    for row in stored("scorecard").query("chapter == 'task3' and reproduced != ''").itertuples():
        value = edited.get(row.quantity, float(row.reproduced))
        card.record(row.quantity, value, note="The paper's slip.")
    card.show()
    return "\n\n".join(shown)


def test_a_readers_edit_is_not_blamed_on_the_paper(monkeypatch):
    monkeypatch.delenv(OWN_RUN, raising=False)
    assert "edit" not in run_task3(monkeypatch, {})

    text = run_task3(monkeypatch, {"Task 3 reward Q1-Q2: t": 99.0})
    assert "an edit has changed 1 of the results that don't match" in text
    (row,) = [line for line in text.splitlines() if "| 99 |" in line]
    assert "The book's own value is" in row
    assert "slip" not in row


def test_an_edit_towards_the_printed_value_is_not_said_to_move_away(monkeypatch):
    monkeypatch.delenv(OWN_RUN, raising=False)
    shown = []
    monkeypatch.setattr("pcutils.book.scorecard.display", lambda text, **_: shown.append(text.data))
    card = Scorecard("set_size")
    for row in stored("scorecard").query("chapter == 'set_size'").itertuples():
        card.record(row.quantity, float(row.reproduced))
    card.record("set size 3, P(A1) vs P(A2): p", 0.002)  # The paper has <0.001, and the book 0.08.
    card.show()
    assert "This run is not the book's own" in shown[0]
    assert "away" not in shown[0]


def test_the_build_records_a_new_value_with_its_note(monkeypatch):
    monkeypatch.setenv(OWN_RUN, "1")
    text = run_task3(monkeypatch, {"Task 3 reward Q1-Q2: t": 99.0})
    assert "| 99 | The paper's slip. |" in text


def test_every_printed_result_has_its_row_and_its_verdict():
    files = sorted((ROOT / "data" / "published").glob("*.csv"))
    printed = pd.concat(results.published(path.stem).assign(chapter=path.stem) for path in files)
    keys = ["chapter", "paper", "where", "quantity", "published"]
    rows = printed.merge(stored("scorecard"), "outer", keys, indicator=True, validate="1:1")
    assert rows.loc[rows["_merge"] != "both", "quantity"].tolist() == [], "run `make book`"
    for row in rows.itertuples():
        if row.unchecked:
            assert (row.verdict, row.note) == ("not checkable", row.unchecked)
        else:
            tolerance = float(row.tolerance) if row.tolerance else None
            assert row.verdict == verdict(row.published, float(row.reproduced), tolerance)


@pytest.mark.parametrize("kind", gather.COLUMNS)
def test_the_gathered_tables_are_what_the_notebooks_hold(kind):
    assert stored(kind).to_dict("records") == gather.collect(kind).to_dict("records")


def test_lai2024_agrees_with_the_independent_recomputation(shared):
    path = shared / "reference" / "lai2024_published.csv"
    theirs = pd.read_csv(path, dtype={"published": str})
    rows = theirs.merge(stored("scorecard"), on=["quantity", "published"], validate="1:1")
    assert len(rows) == len(theirs)
    assert list(rows["reproduced"].astype(float)) == pytest.approx(
        list(rows["recomputed"]), rel=2e-6, abs=0
    )
    assert (rows["verdict"] == "matches").equals(rows["agrees"] == "yes")


def test_the_readme_repeats_the_current_count():
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    assert front.substitutions()["numbers"] in readme
