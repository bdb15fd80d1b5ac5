"""The figures of `check_fit` and `recover`."""

import io
import math
import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple

from pcutils.plotting.labels import series
from pcutils.plotting.style import COLOURS

_STYLE: Any = {"text.parse_math": False, "axes.spines.right": False, "axes.spines.top": False}
_STYLE |= dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "legend.fontsize"], 9)
_STYLE |= {"xtick.labelsize": 8, "ytick.labelsize": 8, "legend.frameon": False}
_COLOURS = [COLOURS[name] for name in ("first", "second", "third", "rival", "compression", "Q2")]
#: The models' points share this much of a condition's row, and leave the rest as a gap.
_MODELS_HEIGHT = 0.6
_RELATED = "\nr = {correlation:z.2f}, by rank {rank_correlation:z.2f}"
_PEOPLE: Any = {"color": "black", "linestyle": "", "marker": "o", "markersize": 3.5, "zorder": 3}


class _Shown(Figure):
    """A figure that pyplot doesn't know of, so that a notebook shows it once, when asked."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def _panels(fig: Any, count: int, most: int, **shared: Any) -> list[Axes]:
    rows = math.ceil(count / most)
    axes = list(fig.subplots(rows, math.ceil(count / rows), squeeze=False, **shared).ravel())
    for ax in axes[count:]:
        ax.remove()
    return axes[:count]


@mpl.rc_context(_STYLE)
def fit_check(table: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """Draw a learning curve for each condition, above a panel for each measure."""
    factors, models = table.attrs["conditions"], list(table["model"].unique())
    both = pd.concat([table, curves], ignore_index=True)
    cells = [(name, both[rows]) for name, rows, _ in series(both, factors)]
    learning = [(name, own.dropna(subset="trial")) for name, own in cells]
    learning = [(name, own) for name, own in learning if len(own)]
    labels = {"reward": "Mean reward", "complexity": f"Complexity ({table.attrs['unit']})"}
    labels |= {"action_bias": "Action bias", "repetition": "Repetition", "rt": "Mean RT (ms)"}
    measures = list(table["measure"].unique())
    above = 2.0 * math.ceil(len(learning) / 5)
    below = 0.7 + len(cells) * (0.2 + 0.07 * len(models))
    fig = _Shown((8, 0.4 + above + below), layout="constrained")
    parts: Any = fig.subfigures(2, height_ratios=[above, below])
    panels = _panels(parts[0], len(learning), 5, sharey=True)
    strips = _panels(parts[1], len(measures), 5, sharey=True)
    for k, model in enumerate(models):
        colour, marker = _COLOURS[k % 6], "sD^v<>"[k % 6]
        style: Any = {"color": colour, "marker": marker, "markersize": 3}
        for ax, (name, own) in zip(panels, learning, strict=True):
            own = own[own["model"] == model]
            ax.fill_between(own["trial"], own["low"], own["high"], color=colour, alpha=0.25, lw=0)
            ax.plot(own["trial"], own["simulated"], linewidth=1, **style | {"markersize": 2})
            ax.plot(own["trial"], own["data"], **_PEOPLE)
            ax.set(xlabel="Trial", title=textwrap.fill(name, 90 // min(len(panels), 5)))
            ax.set_ylabel(labels["reward"] if ax.get_subplotspec().is_first_col() else "")  # type: ignore[union-attr]
        from_middle = k - (len(models) - 1) / 2
        dodge = from_middle * _MODELS_HEIGHT / len(models)
        for y, (_, own) in enumerate(cells):
            own = own[own["trial"].isna()]
            at = y + dodge
            for row in own[own["model"] == model].to_dict("records"):
                ax = strips[measures.index(row["measure"])]
                ax.plot([row["low"], row["high"]], [at, at], color=colour)
                face = "white" if row["outside"] else colour
                ax.plot(row["simulated"], at, markerfacecolor=face, **style | {"markersize": 5})
                ax.plot([row["data"]] * 2, [y - 0.35, y + 0.35], color="black", linewidth=1.2)
    for ax, measure in zip(strips, measures, strict=True):
        ax.set(xlabel=labels.get(measure, measure), ylim=(len(cells) - 0.5, -0.5))
        ax.locator_params(axis="x", nbins=4)
        ax.margins(x=0.1)
    strips[0].set_yticks(range(len(cells)), [textwrap.shorten(n, 40) for n, _ in cells])
    line = mpl.lines.Line2D
    data: Any = line([], [], **_PEOPLE), line([], [], **_PEOPLE | {"marker": "|", "markersize": 10})
    keys = [line([], [], color=_COLOURS[k % 6], marker="sD^v<>"[k % 6]) for k in range(len(models))]
    hollow = line(
        [], [], color=COLOURS["people"], marker="s", markerfacecolor="white", linestyle=""
    )
    names = ["Data", *(f"{model}, simulated" for model in models), "Data outside the 95% range"]
    apart = {tuple: HandlerTuple(None)}
    fig.legend([data, *keys, hollow], names, loc="outside upper center", ncols=4, handler_map=apart)
    return fig


@mpl.rc_context(_STYLE)
def recovery(table: pd.DataFrame, pairs: pd.DataFrame, confusion: pd.DataFrame) -> Figure:
    """Draw recovered against true values for each parameter, and then the confusion matrix."""
    models, several = list(confusion.index), len(confusion) > 1
    above, below = 2.1 * math.ceil(len(table) / 4), 1.1 + 0.35 * len(models)
    width = 8 if several else min(8, 2.4 * len(table))
    fig = _Shown((width, above + below * several), layout="constrained")
    parts: Any = fig.subfigures(2, height_ratios=[above, below]) if several else [fig]
    panels = _panels(parts[0], len(table), 4) if len(table) else []
    for ax, row in zip(panels, table.to_dict("records"), strict=True):
        own = pairs[(pairs["model"] == row["model"]) & (pairs["parameter"] == row["parameter"])]
        ends = own[["true", "recovered"]].to_numpy()
        ax.plot(*[[ends.min(), ends.max()]] * 2, color=COLOURS["guide"], linewidth=0.8)
        colour = _COLOURS[models.index(row["model"]) % 6]
        ax.scatter(own["true"], own["recovered"], 9, colour, alpha=0.6, linewidth=0)
        related = "" if np.isnan(row["correlation"]) else _RELATED.format(**row)
        ax.set(
            xlabel="True", ylabel="Recovered", title=f"{row['model']}: {row['parameter']}{related}"
        )
    if several:
        side = max(4 - len(models) / 2, 0.01)
        ax = parts[1].add_subplot(parts[1].add_gridspec(1, 3, width_ratios=[side, 4, side])[1])
        ax.pcolormesh(confusion, cmap="Blues", vmin=0, vmax=1)
        for (y, x), share in np.ndenumerate(confusion):
            ink = "white" if share > 0.6 else "black"
            ax.text(x + 0.5, y + 0.5, f"{share:.0%}", ha="center", va="center", color=ink)
        ax.set_xticks(np.arange(len(models)) + 0.5, models, rotation=30 * (len(models) > 3))
        ax.set_yticks(np.arange(len(models)) + 0.5, models)
        ax.set(xlabel="Best fit by BIC", ylabel="Simulated", ylim=(len(models), 0))
    return fig
