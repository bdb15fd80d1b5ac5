"""Lay out a report's results as one page. The template escapes all text, so none becomes markup."""

import base64
import io
import os
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from IPython.display import Image, display
from matplotlib.figure import Figure

from pcutils.checks.fit import FitCheck
from pcutils.models import compare
from pcutils.models.population.result import PopulationFit
from pcutils.plotting import style
from pcutils.plotting.display import DPI, PIXELS_PER_INCH, say
from pcutils.report import conclusions, figures, outputs
from pcutils.stats import format_p
from pcutils.trials.checked import Trials
from pcutils.trials.labels import Labels
from pcutils.trials.names import listing

#: An analysis's table, or the error that says why the design doesn't allow that analysis.
Result: TypeAlias = pd.DataFrame | ValueError

_FIGURE_SETTINGS: Any = {
    "text.parse_math": False,  # A dollar sign in a user's label is not mathematics.
    "pdf.fonttype": 42,  # Embed TrueType fonts, so that a PDF's text can be edited.
    "svg.hashsalt": "report",  # An SVG's ids are otherwise random, and differ between runs.
}
#: A number this small is shown as 0.000, since it is a zero with rounding error.
_ROUNDING = 1e-9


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

    Parameters
    ----------
    folder : str or path
        Where to write them. A file there that you have edited is kept under another name.
    trials : Trials
        As `check_trials` returns.
    summary, means, fits : DataFrame
        The results of `summarize`, `condition_means` and `fit`. The last two may be None.
    tests, curve, bias : DataFrame or ValueError
        The results of `compare_conditions`, `learning_curve` and `frequency_bias`, or the error
        that says why there is none.
    check, population : optional
        The results of `check_fit` and `fit_population`, or likewise an error.

    Returns
    -------
    dict of str to Figure
        The figures, by the names of their files.
    """
    if isinstance(tests, pd.DataFrame) and tests["p"].isna().all():
        means = None
        tests = ValueError(tests["note"].iloc[0])
    results = {
        "tests": tests,
        "curve": curve,
        "bias": bias,
        "check": check,
        "population": population,
    }
    reasons = {name: str(why) for name, why in results.items() if isinstance(why, ValueError)}

    # Each result adds files to `files`, and variables for the template page.html to `variables`.
    files = {"summary.csv": outputs.inert_csv(summary)}
    variables: dict[str, Any] = {
        **results,
        "reasons": reasons,
        "trials": trials,
        "summary": summary,
        "answered": summary[summary["n_trials"] > 0],
        "n_answering": len(set(trials.person[trials.run])),
        "ranking": None,
        "estimates": None,
        "version": version("pcutils"),
    }

    style.setup()
    with plt.rc_context(_FIGURE_SETTINGS):
        drawable_curve = None if isinstance(curve, ValueError) else curve
        drawn = figures.draw(trials.by_condition, summary, means, drawable_curve)
        if isinstance(check, FitCheck):
            drawn["check"] = check.figure
            files["check.csv"] = outputs.inert_csv(check.table)
            variables["verdict"] = conclusions.fit_verdict(check.table)
        files |= _export(drawn)
    variables["images"] = {name: base64.b64encode(files[f"{name}.svg"]).decode() for name in drawn}

    if means is not None:
        variables |= _about_conditions(trials, means)
    if fits is not None:
        files["fits.csv"] = outputs.inert_csv(fits)
        variables |= _about_fits(fits)
    if isinstance(population, PopulationFit) and population.converged:
        model = population.parameters["model"].iloc[0]
        estimates = population.population.copy()
        estimates.insert(0, "model", model)
        files["population.csv"] = outputs.inert_csv(estimates)
        variables |= _about_population(trials, estimates, model)

    files["report.html"] = _render(variables).encode()
    outputs.save(Path(folder), files)
    return drawn


def _export(drawn: dict[str, Figure]) -> dict[str, bytes]:
    """Give the content of each figure's files. In a notebook, also show the figure."""
    files = {}
    for name, fig in drawn.items():
        for kind in ("svg", "pdf"):
            files[f"{name}.{kind}"] = outputs.vector(fig, kind)
        if get_ipython():
            _show(fig, name)
    return files


def _show(fig: Figure, name: str) -> None:
    """Show a figure as a PNG, since JupyterLab hides the SVGs of an untrusted notebook."""
    png = io.BytesIO()
    fig.savefig(png, format="png", dpi=DPI)
    width = round(fig.get_figwidth() * PIXELS_PER_INCH)
    alt = f"The report's figure of {name}."
    display(Image(png.getvalue(), width=width, metadata={"alt": alt}))  # IPython 7 has no `alt`.
    say(f"`{name}.pdf`")


def _about_conditions(trials: Trials, means: pd.DataFrame) -> dict[str, Any]:
    """Give each factor's means over the levels of the others, and the order of its levels."""
    factors = means.attrs["conditions"]
    cells = means.groupby(level=factors).mean()
    margins = {}
    order = {}
    for name in factors:
        margins[str(name)] = cells.groupby(level=name).mean()
        order[str(name)] = Labels.of(trials.by_condition.runs[name]).texts
    return {"margins": margins, "order": order}


def _about_fits(fits: pd.DataFrame) -> dict[str, Any]:
    """Give the models' ranking, the sentences about it, and each model's median parameters."""
    ranking = compare(fits)
    by_model = _identified(fits).groupby(fits["model"], sort=False)
    medians = by_model.median().T.rename_axis(index="parameter", columns=None)
    return {
        "ranking": ranking.astype({"n_parameters": int}).reset_index(),
        "scale": conclusions.scale(fits),
        "winner": conclusions.winner(ranking, fits),
        "medians": medians.reset_index(),
    }


def _about_population(trials: Trials, estimates: pd.DataFrame, model: str) -> dict[str, Any]:
    """Give the population's estimates with their terms in words, and the baseline's levels."""
    terms = estimates["term"].map(_term_in_words)
    # Each level of a predictor has a term, except the one that the others are compared with.
    baseline = []
    for name, column in trials.by_condition.runs.items():
        is_predictor = terms.str.startswith(f"{name}: ").any()
        if is_predictor:
            for level in Labels.of(column).texts:
                if f"{name}: {level}" not in set(terms):
                    baseline.append(f"{name} {level}")
    return {"pooled": model, "estimates": estimates.assign(term=terms), "baseline": baseline}


def _render(variables: dict[str, Any]) -> str:
    """Fill in the template page.html."""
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
    return templates.get_template("page.html").render(variables)


def _identified(fits: pd.DataFrame) -> pd.DataFrame:
    """Give the columns of parameters, without the values that are marked as arbitrary."""
    parameters = fits.loc[:, "at_bound":].drop(columns="at_bound")  # They follow that column.
    if "not_identified" not in fits:
        return parameters
    arbitrary = fits["not_identified"].fillna("").str.get_dummies(" ").astype(bool)
    return parameters.mask(arbitrary.reindex(columns=parameters.columns, fill_value=False))


def _term_in_words(term: str) -> str:
    """Write a formula's ``C(Q('my group'))[T.patient]`` as ``my group: patient``."""
    # Q('my group') becomes my group.
    term = re.sub(r"\bQ\((['\"])(.*?)\1\)", r"\2", term)
    # C(group)[T.patient] and group[T.patient] become group: patient.
    term = re.sub(r"(?s)^(?:C\((.*)\)|(.*))\[T\.(.*)\]$", r"\1\2: \3", term)
    # group: 2.0 becomes group: 2.
    term = re.sub(r"(: -?\d+)\.0$", r"\1", term)
    return "baseline" if term == "Intercept" else term


def _number(value: float) -> str:
    """Write three decimals, or two significant digits of a smaller number."""
    return f"{value:.2g}" if _ROUNDING < abs(value) < 0.01 else f"{value:z.3f}"


def _bare_p(p: float) -> str:
    """Write a p value for a cell of a table, without "p =" before it."""
    return format_p(p).strip("p= ")


def _grid(frame: pd.DataFrame) -> str:
    """Write a table as escaped HTML, without its index or any column that is empty."""
    filled = frame.notna() & frame.ne("")
    shown = frame.loc[:, filled.any()]
    formatters: dict[Any, Any] = {}
    for name in shown.select_dtypes(float):
        if name in ("df", "df1", "df2", "n_best"):
            formatters[name] = "{:.1f}".format
        elif name in ("p", "p_shuffle"):
            formatters[name] = _bare_p
    return shown.to_html(
        index=False, border=0, na_rep="", float_format=_number, formatters=formatters
    )
