"""The computed parts of the prose pages, as MyST substitutions."""

import re

import pandas as pd

from pcutils.book.scorecard import tally
from pcutils.data import results
from pcutils.plotting.display import markdown_table

from . import claims, cover, play, repository

#: The heading of each table in ``data/results/calibration``.
TOPICS = {
    "interval": "The interval of complexity",
    "shuffle": "The shuffle test",
    "gap": "The shortfall",
    "conditions": "Conditions",
    "bias": "The bias towards frequent actions",
    "mixed": "Mixed models",
    "population": "Population fits",
    "designs": "Population fits of other designs",
}


def substitutions() -> dict[str, str]:
    """Summarise the gathered scorecard and conclusions in Markdown."""
    verdicts = results.load("scorecard.csv", dtype=str)["verdict"]
    findings = results.load("findings.csv", dtype=str)
    return {
        "slider": _raw(cover.slider()),
        "answer": claims.answer(findings),
        "numbers": f"Of the {len(verdicts)} printed results that we cover, {tally(verdicts)}.",
        "claims": _raw(claims.figure(findings)),
        "findings": claims.listing(findings),
        "run_online": repository.run_online(),
        "install": repository.install(),
        "calibration": _calibration(),
        **play.substitutions(),
    }


def _raw(html: str) -> str:
    """Wrap HTML so that MyST passes it through."""
    return f"```{{raw}} html\n{html}\n```"


def _calibration() -> str:
    """Tabulate what `make calibrate` stored, with a row for each statistic in each experiment."""
    parts = []
    for topic, heading in TOPICS.items():
        parts.append(pd.DataFrame({"experiment": [f"__{heading}__"]}))
        parts.append(_calibration_rows(topic))
    columns = ["experiment", "statistic", "false positives", "coverage", "power", "mean error"]
    table = pd.concat(parts)[columns]
    text = markdown_table(table.rename(columns=str.capitalize))
    # Markdown prints a backslash within code as it stands, so formulas must lose their escapes.
    return re.sub("`[^`]*`", lambda code: code.group().replace("\\", ""), text)


def _calibration_rows(topic: str) -> pd.DataFrame:
    """Lay out one topic's results, with a column for each kind of result, such as coverage."""
    rows = results.load(f"calibration/{topic}.csv")
    numbers = rows[["kind", "mean", "count", "runs"]].to_numpy()
    rows["value"] = [_calibration_cell(*row) for row in numbers]
    cells = rows.set_index(["experiment", "statistic", "kind"])["value"]
    stored_order = cells.index.droplevel("kind").unique()
    wide = cells.unstack("kind").reindex(stored_order).reset_index()

    repeated = wide["experiment"].duplicated()  # An experiment is named only on its first row.
    wide["experiment"] = wide["experiment"].mask(repeated, "").str.removeprefix("Mixed model: ")
    wide["statistic"] = wide["statistic"].str.removeprefix("frequency_bias: ")
    wide["statistic"] = wide["statistic"].str.replace("gap", "shortfall")  # its name in the prose
    return wide


def _calibration_cell(kind: str, mean: float, count: int, runs: int) -> str:
    """Write the mean over the `count` runs that gave a result, saying so if some gave none."""
    if not count:
        return "empty"
    text = f"{mean:+z.3f}" if kind == "mean error" else f"{mean:.1%}"
    if count < runs:
        text += f" (of {count})"
    return text
