"""The computed parts of the prose pages, as MyST substitutions."""

import pandas as pd

from pcutils.book.scorecard import tally
from pcutils.data import results
from pcutils.plotting.display import markdown_table

from . import claims, cover, repository

TOPICS = {
    "interval": "The interval of complexity",
    "shuffle": "The shuffle test",
    "gap": "The gap",
    "conditions": "Conditions",
    "bias": "The bias towards frequent actions",
    "mixed": "Mixed models",
    "population": "Population fits",
    "designs": "Population fits of other designs",
}


def substitutions() -> dict[str, str]:
    """Summarise the gathered scorecard and conclusions in Markdown."""
    verdicts = results.load("scorecard.csv", dtype=str)["verdict"]
    findings = results.load("findings.csv")
    return {
        "slider": _raw(cover.slider()),
        "answer": claims.answer(findings),
        "numbers": f"Of the {len(verdicts)} printed results that we cover, {tally(verdicts)}.",
        "claims": _raw(claims.figure(findings)),
        "findings": claims.listing(findings),
        "install": repository.install(),
        "calibration": _calibration(),
    }


def _raw(html: str) -> str:
    return f"```{{raw}} html\n{html}\n```"


def _calibration() -> str:
    """Tabulate what `make calibrate` stored, with a row for each statistic in each experiment."""
    parts = []
    for topic, heading in TOPICS.items():
        rows = results.load(f"calibration/{topic}.csv")
        rows["value"] = [_figure(*row) for row in rows[["kind", "mean", "count", "runs"]].values]
        cells = rows.set_index(["experiment", "statistic", "kind"])["value"]
        wide = cells.unstack().reindex(cells.index.droplevel("kind").unique()).reset_index()
        wide["experiment"] = wide["experiment"].mask(wide["experiment"].duplicated(), "")
        wide["statistic"] = wide["statistic"].str.removeprefix("frequency_bias: ")
        wide["experiment"] = wide["experiment"].str.removeprefix("Mixed model: ")
        parts += [pd.DataFrame({"experiment": [f"__{heading}__"]}), wide]
    columns = ["experiment", "statistic", "false positives", "coverage", "power", "mean error"]
    return markdown_table(pd.concat(parts)[columns].rename(columns=str.capitalize))


def _figure(kind: str, mean: float, count: int, runs: int) -> str:
    if not count:
        return "empty"
    return format(mean, "+z.3f" if kind == "mean error" else ".1%") + f" (of {count})" * (
        count < runs
    )
