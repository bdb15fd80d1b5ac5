"""The computed parts of the front page, as MyST substitutions."""

from pcutils.book.scorecard import PAPERS, STATUSES, tally
from pcutils.data import results

HEADINGS = ("What holds", "What weakens", "What these data don't support")


def substitutions() -> dict[str, str]:
    """Summarise the gathered scorecard and conclusions in Markdown."""
    rows = results.load("scorecard.csv", dtype=str)
    findings = results.load("findings.csv")
    parts = []
    for status, heading in zip(STATUSES, HEADINGS, strict=True):
        found = findings[findings["status"] == status]
        if len(found):
            parts.append(f"```{{rubric}} {heading}\n```")
            parts += [
                f"- [{row.claim}](../notebooks/{row.chapter}.ipynb#{row.section}) "
                f"{row.evidence} <small>({PAPERS[row.paper]})</small>"
                for row in found.itertuples()
            ]
    return {
        "numbers": f"Of the {len(rows)} results that the papers print, {tally(rows['verdict'])}.",
        "findings": "\n\n".join(parts),
    }
