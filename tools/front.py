"""The computed parts of the prose pages, as MyST substitutions."""

import pandas as pd

from pcutils.book.display import markdown_table
from pcutils.book.scorecard import PAPERS, STATUSES, tally
from pcutils.data import results

from .files import RESULTS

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
        "calibration": _calibration(),
    }


def _calibration() -> str:
    """Tabulate what `make calibrate` stored, with a row for each statistic in each experiment."""
    rows = pd.concat(map(pd.read_csv, sorted((RESULTS / "calibration").glob("*.csv"))))
    rows["value"] = [
        "empty"
        if not row.count
        else f"{row.mean:+z.3f}"
        if row.kind == "mean error"
        else f"{row.mean:.1%}"
        for row in rows.itertuples()
    ]
    partly = rows["count"].between(1, rows["runs"] - 1)
    rows.loc[partly, "value"] += rows.loc[partly, "count"].map(" (of {})".format)
    cells = rows.groupby(["experiment", "statistic", "kind"], sort=False)["value"].first()
    wide = cells.unstack().reindex(cells.index.droplevel("kind").unique())
    wide = wide[["false positives", "coverage", "power", "mean error"]].reset_index()
    wide["experiment"] = wide["experiment"].mask(wide["experiment"].duplicated(), "")
    return markdown_table(wide.rename(columns=str.capitalize))
