"""The figures of `check_fit` and `recover`. Sizes are in inches."""

import io
import math
import textwrap
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D

from pcutils.plotting.labels import groups
from pcutils.plotting.style import COLOURS

_STYLE: Any = {
    "text.parse_math": False,  # A dollar sign in a user's label is not mathematics.
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "axes.labelsize": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
}
_WIDTH = 8
#: The most panels in a row, in the figures of `check_fit` and of `recover`.
_CHECK_COLUMNS = 5
_RECOVERY_COLUMNS = 4
#: The titles of a row of learning curves are wrapped so that this many letters span the figure.
_TITLE_LETTERS = 90
#: The models' points share this much of a condition's row, and leave the rest as a gap.
_MODELS_HEIGHT = 0.6
#: In the confusion matrix, a cell with more than this share is too dark for black text.
_DARK_SHARE = 0.6

_MODEL_COLOURS = ("first", "second", "third", "rival", "compression", "Q2")
_MODEL_MARKERS = "sD^v<>"
_DATA_STYLE: Any = {
    "color": "black",
    "linestyle": "",
    "marker": "o",
    "markersize": 3.5,
    "zorder": 3,
}
_MEAN_REWARD = "Mean reward"


class _Shown(Figure):
    """A figure that pyplot doesn't know of, so that a notebook shows it once, when asked."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


class _Condition(NamedTuple):
    """One condition's rows of the tables of a `FitCheck`."""

    name: str
    table: pd.DataFrame
    curves: pd.DataFrame


@mpl.rc_context(_STYLE)
def fit_check(table: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """Draw a learning curve for each condition, above a panel for each measure.

    The arguments are the attributes of a `FitCheck` that have those names.
    """
    models = list(table["model"].unique())
    measures = list(table["measure"].unique())
    conditions = _split_by_condition(table, curves)
    with_curves = [condition for condition in conditions if len(condition.curves)]

    curves_height = 2.0 * math.ceil(len(with_curves) / _CHECK_COLUMNS)
    condition_height = 0.2 + 0.07 * len(models)
    measures_height = 0.7 + len(conditions) * condition_height
    fig = _Shown((_WIDTH, 0.4 + curves_height + measures_height), layout="constrained")
    top, bottom = _top_and_bottom(fig, curves_height, measures_height)

    panels = _panels(top, len(with_curves), _CHECK_COLUMNS, sharey=True)
    letters_per_title = _TITLE_LETTERS // min(len(panels), _CHECK_COLUMNS)
    for ax, condition in zip(panels, with_curves, strict=True):
        _learning_curves(ax, condition.curves, models)
        ax.set(xlabel="Trial", title=textwrap.fill(condition.name, letters_per_title))
        place: Any = ax.get_subplotspec()
        ax.set_ylabel(_MEAN_REWARD if place.is_first_col() else "")

    axis_labels = {
        "reward": _MEAN_REWARD,
        "complexity": f"Complexity ({table.attrs['unit']})",
        "action_bias": "Action bias",
        "repetition": "Repetition",
        "rt": "Mean RT (ms)",
    }
    panels = _panels(bottom, len(measures), _CHECK_COLUMNS, sharey=True)
    for ax, measure in zip(panels, measures, strict=True):
        _ranges(ax, measure, conditions, models)
        ax.set_xlabel(axis_labels.get(measure, measure))  # A user's measure goes by its own name.
        ax.set_ylim(len(conditions) - 0.5, -0.5)
        ax.locator_params(axis="x", nbins=4)
        ax.margins(x=0.1)
    names = [textwrap.shorten(condition.name, 40) for condition in conditions]
    panels[0].set_yticks(range(len(conditions)), names)

    _add_legend(fig, models)
    return fig


def _split_by_condition(table: pd.DataFrame, curves: pd.DataFrame) -> list[_Condition]:
    """Split both tables at once, so that they agree on the conditions' names and order."""
    both = pd.concat([table, curves], ignore_index=True)
    of_curves = both["trial"].notna()
    conditions = []
    for name, rows, _ in groups(both, table.attrs["conditions"]):
        conditions.append(_Condition(name, both[rows & ~of_curves], both[rows & of_curves]))
    return conditions


def _learning_curves(ax: Axes, curves: pd.DataFrame, models: list[str]) -> None:
    """Draw one condition's rewards over each model's simulated mean and 95% range."""
    for k, model in enumerate(models):
        curve = curves[curves["model"] == model]
        trial = curve["trial"]
        style = _model_style(k)
        ax.fill_between(trial, curve["low"], curve["high"], color=style["color"], alpha=0.25, lw=0)
        ax.plot(trial, curve["simulated"], linewidth=1, markersize=2, **style)
        ax.plot(trial, curve["data"], **_DATA_STYLE)


def _ranges(ax: Axes, measure: str, conditions: list[_Condition], models: list[str]) -> None:
    """Draw one measure, with a row for each condition: the models' ranges, and the data's mark."""
    for k, model in enumerate(models):
        style = _model_style(k)
        from_middle = k - (len(models) - 1) / 2
        dodge = from_middle * _MODELS_HEIGHT / len(models)
        for y, condition in enumerate(conditions):
            table = condition.table
            wanted = (table["model"] == model) & (table["measure"] == measure)
            for row in table[wanted].to_dict("records"):  # There is one row, or none.
                model_y = y + dodge
                face = "white" if row["outside"] else style["color"]
                ax.plot([row["low"], row["high"]], [model_y, model_y], color=style["color"])
                ax.plot(row["simulated"], model_y, markerfacecolor=face, markersize=5, **style)
                ax.plot([row["data"]] * 2, [y - 0.35, y + 0.35], color="black", linewidth=1.2)


def _add_legend(fig: Figure, models: list[str]) -> None:
    """Put the legend of `fit_check` above the figure."""
    data_dot = Line2D([], [], **_DATA_STYLE)
    data_mark = Line2D([], [], **(_DATA_STYLE | {"marker": "|", "markersize": 10}))
    handles: list[Any] = [(data_dot, data_mark)]
    names = ["Data"]
    for k, model in enumerate(models):
        handles.append(Line2D([], [], **_model_style(k)))
        names.append(f"{model}, simulated")
    handles.append(
        Line2D([], [], color=COLOURS["people"], marker="s", markerfacecolor="white", linestyle="")
    )
    names.append("Data outside the 95% range")
    side_by_side = {tuple: HandlerTuple(None)}  # for the data's two markers
    fig.legend(handles, names, loc="outside upper center", ncols=4, handler_map=side_by_side)


@mpl.rc_context(_STYLE)
def recovery(table: pd.DataFrame, parameters: pd.DataFrame, confusion: pd.DataFrame) -> Figure:
    """Draw recovered against true values for each parameter, and then the confusion matrix.

    The arguments are the attributes of a `Recovery` that have those names.
    """
    models = list(confusion.index)
    scatters_height = 2.1 * math.ceil(len(table) / _RECOVERY_COLUMNS)
    if len(models) == 1:  # There is nothing to confuse it with.
        width = min(_WIDTH, 2.4 * len(table))
        fig = _Shown((width, scatters_height), layout="constrained")
        _scatters(fig, table, parameters, models)
        return fig

    matrix_height = 1.1 + 0.35 * len(models)
    if table.empty:  # Models can be compared even if none has a free parameter.
        fig = _Shown((_WIDTH, matrix_height), layout="constrained")
        _confusion_matrix(fig, confusion)
        return fig

    fig = _Shown((_WIDTH, scatters_height + matrix_height), layout="constrained")
    top, bottom = _top_and_bottom(fig, scatters_height, matrix_height)
    _scatters(top, table, parameters, models)
    _confusion_matrix(bottom, confusion)
    return fig


def _scatters(fig: Any, table: pd.DataFrame, parameters: pd.DataFrame, models: list[str]) -> None:
    """Draw a panel of recovered against true values for each row of `table`."""
    panels = _panels(fig, len(table), _RECOVERY_COLUMNS)
    for ax, row in zip(panels, table.to_dict("records"), strict=True):
        of_model = parameters[parameters["model"] == row["model"]]
        pairs = of_model[of_model["parameter"] == row["parameter"]]
        values = pairs[["true", "recovered"]].to_numpy()
        diagonal = [values.min(), values.max()]
        ax.plot(diagonal, diagonal, color=COLOURS["guide"], linewidth=0.8)
        colour = _model_style(models.index(row["model"]))["color"]
        ax.scatter(pairs["true"], pairs["recovered"], s=9, c=colour, alpha=0.6, linewidth=0)

        title = f"{row['model']}: {row['parameter']}"
        if not np.isnan(row["correlation"]):
            title += f"\nr = {row['correlation']:z.2f}, by rank {row['rank_correlation']:z.2f}"
        ax.set(xlabel="True", ylabel="Recovered", title=title)


def _confusion_matrix(fig: Any, confusion: pd.DataFrame) -> None:
    """Draw the share of each model's simulated participants whom each model fits best."""
    models = list(confusion.index)
    # The matrix is between two empty margins, which narrow as there are more models.
    margin = max(4 - len(models) / 2, 0.01)
    columns = fig.add_gridspec(1, 3, width_ratios=[margin, 4, margin])
    ax = fig.add_subplot(columns[1])
    ax.pcolormesh(confusion, cmap="Blues", vmin=0, vmax=1)
    for (y, x), share in np.ndenumerate(confusion):
        ink = "white" if share > _DARK_SHARE else "black"
        ax.text(x + 0.5, y + 0.5, f"{share:.0%}", ha="center", va="center", color=ink)

    centres = np.arange(len(models)) + 0.5
    ax.set_xticks(centres, models, rotation=30 if len(models) > 3 else 0)
    ax.set_yticks(centres, models)
    ax.set(xlabel="Best fit by BIC", ylabel="Simulated", ylim=(len(models), 0))


def _model_style(k: int) -> dict[str, Any]:
    """Give the colour and the marker of the `k`th model."""
    colour = _MODEL_COLOURS[k % len(_MODEL_COLOURS)]
    return {"color": COLOURS[colour], "marker": _MODEL_MARKERS[k % len(_MODEL_MARKERS)]}


def _top_and_bottom(fig: Figure, top_height: float, bottom_height: float) -> Any:
    """Divide a figure into two subfigures, one above the other."""
    return fig.subfigures(2, height_ratios=[top_height, bottom_height])


def _panels(fig: Any, count: int, most_columns: int, sharey: bool = False) -> list[Axes]:
    """Make `count` panels in a figure or a subfigure, in as few rows as will hold them."""
    n_rows = math.ceil(count / most_columns)
    n_columns = math.ceil(count / n_rows)
    panels = list(fig.subplots(n_rows, n_columns, squeeze=False, sharey=sharey).ravel())
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]
