"""The claims, as the front page draws and writes them."""

import re

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from pcutils import book
from pcutils.data import results
from tools import claims, marks, notebook
from tools.files import NOTEBOOKS

FINDINGS = results.load("findings.csv", dtype=str).to_dict("records")


@pytest.fixture
def record(monkeypatch):
    """Record one claim as a chapter does, and give its finding."""
    shown = []
    monkeypatch.setattr(
        "pcutils.book.scorecard.display", lambda _, metadata: shown.extend(metadata["findings"])
    )

    def conclude(effect, expected, paper="beyond", claim="Ours <3.", **options):
        card = book.Scorecard()
        rows = book.multiverse(lambda: {"d": effect})
        card.conclude(paper, claim, rows, {"d": expected}, "Evidence.", **options)
        card.show()
        return shown[-1] | {"chapter": "chapter"}

    return conclude


def parse(html):
    return BeautifulSoup(html, "html.parser")


def test_the_answer_is_refused_when_a_verdict_changes_under_it():
    findings = results.load("findings.csv", dtype=str)
    assert len(claims.answer(findings).splitlines()) == 5
    for changed in (findings.assign(status="inconclusive"), findings.assign(claim="Reworded.")):
        with pytest.raises(ValueError, match="Rewrite book/answer.yml"):
            claims.answer(changed)


def test_our_own_findings_stand_apart_and_each_row_has_its_own_scale(record):
    large = record((500, 0, 1000), +1)
    small = record((-0.01, -0.02, 0.02), +1, paper="lai2024", claim="Theirs.")
    findings = pd.DataFrame([large, small])
    theirs, ours = parse(claims.figure(findings)).select("ul")
    assert "Beyond" in ours.find_previous("h3").text and "Ours <3." in ours.text
    assert [part.circle["cx"] for part in (theirs, ours)] == ["27.0%", "73.0%"]
    papers, beyond = claims.listing(findings).split("## Beyond")
    assert "Theirs." in papers and "Ours" in beyond and "Ours" not in papers
    with pytest.raises(ValueError, match="typo"):
        claims.figure(findings.assign(paper="typo"))


@pytest.mark.parametrize(
    ("expected", "left", "width", "words"),
    [
        (+1, "50.0%", "50.0%", "Claimed: above 0."),
        (-1, "0.0%", "50.0%", "Claimed: below 0."),
        ((-0.5, 0.5), "27.0%", "46.0%", "Claimed: −0.5 to 0.5."),
        ((-2, 2), "4.0%", "92.0%", "Claimed: −2 to 2."),
        ((0.5, float("inf")), "73.0%", "27.0%", "Claimed: above 0.5."),
    ],
)
def test_a_mark_shades_what_would_support_its_claim(record, expected, left, width, words):
    finding = record((0.5, 0.25, 1), expected)
    shading = parse(marks.draw(finding)).rect
    assert (shading["x"], shading["width"]) == (left, width)
    assert words in parse(marks.write(finding)).text


def test_an_effect_that_the_claim_leaves_free_has_no_shading(record):
    finding = record((0.5, 0.25, 1), (float("-inf"), float("inf")))
    assert parse(marks.draw(finding)).rect is None
    assert "Claimed" not in marks.write(finding)


def test_a_number_is_rounded_only_once(record):
    finding = record((0.16496, -0.0001, 0.91496), +1)
    assert "d: 0.16 [0.00, 0.91]." in parse(marks.write(finding)).text


def printed_under(chapter, heading):
    """Give what a chapter's cells print between a heading and the next one."""
    texts = []
    is_inside = False
    for cell in notebook.read(NOTEBOOKS / f"{chapter}.ipynb").cells:
        if cell.cell_type == "markdown" and (found := re.findall("(?m)^#+ (.+)$", cell.source)):
            is_inside = found[-1] == heading
        elif is_inside and "card.show()" not in cell.source:
            texts += notebook.printed(cell)
    return " ".join(texts)


@pytest.mark.parametrize("finding", FINDINGS, ids=lambda finding: finding["claim"])
def test_an_estimate_has_the_sign_and_digits_of_its_chapters_own_words(finding):
    text = finding["evidence"] + " " + printed_under(finding["chapter"], finding["heading"])
    assert finding["estimate"] in re.findall(r"-?\d+(?:\.\d+)?", text)
