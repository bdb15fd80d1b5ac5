"""The verdicts on the claims, as the front page's answer and figure, and as a list."""

import math
from collections.abc import Iterator
from html import escape
from typing import Any

import pandas as pd
import yaml

from pcutils.book.verdicts import STATUSES

from .files import ROOT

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
                parts += map(_markdown_item, rows.itertuples())
    return "\n\n".join(parts)


def figure(findings: pd.DataFrame) -> str:
    """Draw every claim in HTML, as a row that links to its section."""
    parts = []
    for heading, own in _by_source(findings):
        items = "".join(map(_html_item, own.itertuples()))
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


def _markdown_item(row: Any) -> str:
    """Give a row of the findings as a linked claim with its evidence."""
    item = f"- [{row.claim}](../notebooks/{row.chapter}.ipynb#{row.section}) {row.evidence}"
    if row.analyses > 1:
        item += f" ({row.supporting} of {row.analyses} analyses support it.)"
    return item


def _html_item(row: Any) -> str:
    """Give a row of the findings as a linked claim with its verdict and its effect."""
    verdict = row.status.capitalize()
    if row.analyses > 1:
        verdict += f" <small>{row.supporting:g} of {row.analyses:g}</small>"
    return (
        f'<li class="{row.status.split()[0]}">'
        f'<a href="../notebooks/{row.chapter}.html#{row.section}">'
        f'<span class="claim">{escape(row.claim)}</span> '
        f'<span class="verdict">{verdict}</span> '
        f"{_draw_interval(row)}"
        f'<span class="effect">{escape(str(row.effect))}: '
        f"<span>{_write_interval(row)}</span></span></a></li>"
    )


def _reach(row: Any) -> float:
    """Give the farthest finite distance of an estimate or its limits from zero, or 1 if none."""
    distances = [abs(value) for value in (row.low, row.estimate, row.high) if math.isfinite(value)]
    return max(distances, default=0) or 1


def _draw_interval(row: Any) -> str:
    """Draw an interval with zero in the middle, on a scale that ends where the interval does."""
    reach = _reach(row)

    def x(value: float) -> str:
        scaled = min(max(value / reach, -1), 1)  # An infinite limit is drawn at the end.
        return f"{50 + 46 * scaled:.1f}%"  # The margin leaves room for the dot.

    return (
        '<svg aria-hidden="true"><line class="zero" x1="50%" x2="50%" y2="100%"/>'
        f'<line x1="{x(row.low)}" x2="{x(row.high)}" y1="50%" y2="50%"/>'
        f'<circle cx="{x(row.estimate)}" cy="50%" r="3.5"/></svg>'
    )


def _write_interval(row: Any) -> str:
    """Write an estimate and its limits, with the decimals that give the largest two figures."""
    magnitude = math.floor(math.log10(_reach(row)))
    decimals = max(0, 1 - magnitude)
    text = f"{row.estimate:z.{decimals}f}"
    if row.low != row.high:
        text += f" [{row.low:z.{decimals}f}, {row.high:z.{decimals}f}]"
    return text.replace("-", "−")
