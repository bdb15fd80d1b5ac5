"""Lay out a report's results as one page. The template escapes all text, so none becomes markup."""

import base64
import os
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from matplotlib.figure import Figure

from pcutils.checks.fit import FitCheck
from pcutils.models import compare
from pcutils.models.population.result import PopulationFit
from pcutils.plotting import display, style
from pcutils.report import conclusions, figures, outputs
from pcutils.stats import format_p
from pcutils.trials.checked import Trials
from pcutils.trials.labels import Labels
from pcutils.trials.names import listing

Result: TypeAlias = pd.DataFrame | ValueError


def write(
    folder: str | os.PathLike[str],
    trials: Trials,
    summary: pd.DataFrame,
    means: pd.DataFrame | None,
    tests: Result,
    curve: Result,
    bias: Result,
    fits: pd.DataFrame | None,
    check: FitCheck | ValueError | None = None,
    population: PopulationFit | ValueError | None = None,
) -> dict[str, Figure]:
    """Write ``report.html``, ``summary.csv``, each figure as SVG and PDF, and the models' tables.

    The results are those of `summarize`, `condition_means`, `compare_conditions`, `learning_curve`,
    `frequency_bias`, `fit`, `check_fit` and `fit_population`, or the error that says why there is
    none. Returns the figures.
    """
    if isinstance(tests, pd.DataFrame) and tests["p"].isna().all():
        means, tests = None, ValueError(tests["note"].iloc[0])
    results: dict[str, Any] = {"tests": tests, "curve": curve, "bias": bias, "check": check}
    results["population"] = population
    reasons = {name: str(r) for name, r in results.items() if isinstance(r, ValueError)}
    split = trials.by_condition
    style.setup()
    files = {"summary.csv": outputs.inert_csv(summary)}
    with plt.rc_context({"text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "report"}):
        drawn = figures.draw(split, summary, means, None if "curve" in reasons else curve)
        if isinstance(check, FitCheck):
            drawn["check"], files["check.csv"] = check.figure, outputs.inert_csv(check.table)
            results["verdict"] = conclusions.fit_verdict(check.table)
        for name, fig in drawn.items():
            files |= {f"{name}.{kind}": outputs.vector(fig, kind) for kind in ("svg", "pdf")}
            if get_ipython():
                display.figure(fig, f"`{name}.pdf`", f"The report's figure of {name}.")
    if means is not None:  # Each factor's means, over the levels of the others.
        factors = means.attrs["conditions"]
        cells = means.groupby(level=factors).mean()
        results["margins"] = {str(name): cells.groupby(level=name).mean() for name in factors}
        results["order"] = {str(name): Labels.of(split.runs[name]).texts for name in factors}
    if fits is not None:
        files["fits.csv"] = outputs.inert_csv(fits)
        parameters = _identified(fits).groupby(fits["model"], sort=False)
        ranking = compare(fits)
        results["ranking"] = ranking.astype({"n_parameters": int}).reset_index()
        results["scale"] = conclusions.scale(fits)
        results["winner"] = conclusions.winner(ranking, fits)
        results["medians"] = (
            parameters.median().T.rename_axis("parameter").rename_axis(columns=None).reset_index()
        )
    if isinstance(population, PopulationFit) and population.converged:
        results["pooled"] = model = population.parameters["model"].iloc[0]
        table = population.population
        files["population.csv"] = outputs.inert_csv(table.assign(model=model)[["model", *table]])
        results["estimates"] = table.assign(term=(terms := table["term"].map(_term)))
        results["baseline"] = [
            f"{name} {level}"
            for name, column in split.runs.items()
            if terms.str.startswith(f"{name}: ").any()
            for level in Labels.of(column).texts
            if f"{name}: {level}" not in set(terms)
        ]

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "f": format,
        "n": _number,
        "p": format_p,
        "listing": listing,
        "grid": _grid,
    }
    answered = summary[summary["n_trials"] > 0]
    images = {name: base64.b64encode(files[f"{name}.svg"]).decode() for name in drawn}
    absent_unless_fitted = {"ranking": None, "estimates": None}
    page = templates.get_template("page.html").render(
        absent_unless_fitted | results,
        trials=trials,
        summary=summary,
        answered=answered,
        reasons=reasons,
        images=images,
        version=version("pcutils"),
    )
    outputs.save(Path(folder), files | {"report.html": page.encode()})
    return drawn


def _identified(fits: pd.DataFrame) -> pd.DataFrame:
    """Give the columns of parameters, without the values that are marked as arbitrary."""
    parameters = fits.loc[:, "at_bound":].iloc[:, 1:]
    if "not_identified" not in fits:
        return parameters
    arbitrary = fits["not_identified"].fillna("").str.get_dummies(" ").astype(bool)
    return parameters.mask(arbitrary.reindex(columns=parameters.columns, fill_value=False))


def _term(term: str) -> str:
    """Write a formula's ``C(Q('my group'))[T.patient]`` as ``my group: patient``."""
    term = re.sub(r"\bQ\((['\"])(.*?)\1\)", r"\2", term)
    term = re.sub(r"(?s)^(?:C\((.*)\)|(.*))\[T\.(.*)\]$", r"\1\2: \3", term)
    return "baseline" if term == "Intercept" else re.sub(r"(: -?\d+)\.0$", r"\1", term)


def _number(value: float) -> str:
    """Write three decimals, or two significant digits of a smaller number."""
    return f"{value:.2g}" if 1e-9 < abs(value) < 0.01 else f"{value:z.3f}"


def _grid(frame: pd.DataFrame) -> str:
    """Write a table as escaped HTML, without its index or any column that is empty."""
    formats: dict[Any, Any] = dict.fromkeys(["df", "df1", "df2", "n_best"], "{:.1f}".format)
    formats |= dict.fromkeys(["p", "p_shuffle"], lambda p: format_p(p).strip("p= "))
    shown = frame.loc[:, (frame.notna() & frame.ne("")).any()]
    numbers = {name: f for name, f in formats.items() if name in shown.select_dtypes(float)}
    return shown.to_html(index=False, border=0, na_rep="", float_format=_number, formatters=numbers)
