"""The verdicts on the claims, as the front page's answer and figure, a list, and boxes."""

from collections.abc import Iterator
from html import escape

import pandas as pd
import yaml
from myst_parser.mdit_to_docutils.base import default_slugify

from pcutils.book.scorecard import anchor, describe_evidence
from pcutils.book.verdicts import STATUSES

from . import marks
from .files import ROOT
from .marks import Finding

SOURCES = {
    "lai2024": "Claims of Lai & Gershman (2024)",
    "liu2025": "Claims of Liu & Gershman (2025)",
    "beyond": "Beyond the papers: our own questions",
}


def answer(findings: pd.DataFrame) -> str:
    """List the sentences of ``book/answer.yml``, checking the verdicts that each rests on."""
    sentences = yaml.safe_load((ROOT / "book" / "answer.yml").read_text(encoding="utf-8"))
    verdicts = dict(zip(findings["claim"], findings["status"], strict=True))
    for sentence in sentences:
        for claim, status in sentence["rests on"].items():
            if verdicts.get(claim) != status:
                raise ValueError(
                    f"Rewrite book/answer.yml: it needs the verdict {status!r} on {claim!r}, "
                    f"but the chapters give {verdicts.get(claim, 'no such claim')!r}."
                )
    return "\n".join(f"1. {sentence['says']}" for sentence in sentences)


def listing(findings: pd.DataFrame) -> str:
    """List every claim in Markdown, by source and verdict, with its evidence."""
    parts = []
    for heading, own in _by_source(findings):
        parts.append(f"## {heading}")
        for status in STATUSES:
            rows = own[own["status"] == status]
            if len(rows):
                parts.append(f"```{{rubric}} {status.capitalize()}\n```")
                parts += map(_markdown_item, rows.to_dict("records"))
    return "\n\n".join(parts)


def figure(findings: pd.DataFrame) -> str:
    """Draw every claim in HTML, as a row that links to its box."""
    parts = []
    for heading, own in _by_source(findings):
        items = "".join(map(_html_item, own.to_dict("records")))
        parts.append(f'<h3>{escape(heading)}</h3><ul class="claims">{items}</ul>')
    return "\n".join(parts)


def _by_source(findings: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Give the heading and the findings of each source that has any."""
    if unknown := set(findings["paper"]) - set(SOURCES):
        raise ValueError(f"A claim's paper is one of {list(SOURCES)}, not {sorted(unknown)}.")
    for source, heading in SOURCES.items():
        own = findings[findings["paper"] == source]
        if len(own):
            yield heading, own


def _markdown_item(finding: Finding) -> str:
    """Give a finding as a linked claim with its evidence."""
    address = f"../notebooks/{finding['chapter']}.ipynb#{_anchor(finding)}"
    return f"- [{finding['claim']}]({address}) {describe_evidence(finding)}"


def _html_item(finding: Finding) -> str:
    """Give a finding as a linked claim with its verdict and its effect."""
    verdict = finding["status"].capitalize()
    if finding["analyses"] != "1":
        verdict += f" <small>{finding['supporting']} of {finding['analyses']}</small>"
    return (
        f'<li class="{_colour_class(finding)}">'
        f'<a href="../notebooks/{finding["chapter"]}.html#{_anchor(finding)}">'
        f'<span class="claim">{escape(finding["claim"])}</span> '
        f'<span class="verdict">{verdict}</span> '
        f"{marks.draw(finding)}{marks.write(finding)}</a></li>"
    )


def box(chapter: str, finding: Finding, paragraph: str) -> str:
    """Give the MyST of the box in which a chapter shows a claim, and to which links to it lead.

    `paragraph` is what the notebook itself shows: the claim, its verdict and its evidence.
    """
    links = ["[How verdicts are reached](../book/verdicts.md)"]
    if heading := finding["heading"]:
        address = f"{chapter}.ipynb#{default_slugify(heading)}"
        links.insert(0, f"[See the analysis: {heading}]({address})")
    lines = [
        f":::{{div}} claim-box {_colour_class(finding)}",
        f":name: {_anchor(finding)}",
        paragraph,
        "",
        f'<div class="measured">{marks.write(finding)}{marks.draw(finding)}</div>',
        "",
        " · ".join(links),
        ":::",
    ]
    return "\n".join(lines)


def _anchor(finding: Finding) -> str:
    """Name a claim's box after its words, so that the address outlasts any reordering."""
    return anchor("claim", finding["claim"])


def _colour_class(finding: Finding) -> str:
    """Give the first word of the verdict, by which ``book.css`` colours it."""
    return finding["status"].split()[0]
