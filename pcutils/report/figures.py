"""The report's figures."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcutils.plotting.labels import levels, series, title
from pcutils.plotting.style import COLOURS
from pcutils.stats import t_table
from pcutils.trials.checked import Trials

_MARKERS, _DASHES = "os^Dv", ("-", "--", ":", "-.")
_MOST_DOTS = 5_000  # Beyond this, dots are drawn as an image within the vector file.


def draw(trials: Trials, summary: pd.DataFrame, means: Any, curve: Any) -> dict[str, Figure]:
    """Draw each figure that the results allow. `means` and `curve` may be None."""
    axes = {"complexity": f"Policy complexity ({summary.attrs['unit']})", "reward": "Mean reward"}
    axes |= {"gap": "Gap (reward per trial)", "rt": "Mean response time"}
    factors = [] if means is None else means.attrs["conditions"]
    factors = sorted(factors, key=lambda name: -trials.runs[name].nunique())
    drawn = {} if means is None else {"conditions": _conditions(means, factors, axes)}
    drawn["complexity"] = _intervals(summary, axes)
    if "gap_min" in summary and summary["gap_min"].notna().any():
        drawn["gap"] = _gaps(summary, series(trials.runs, factors[-1:]), axes)
    if curve is not None and curve["trial"].nunique() > 1:
        labels = curve.iloc[:, : trials.runs.shape[1]].set_axis(trials.runs.columns, axis=1)
        drawn["learning"] = _learning(curve, labels, factors, trials.participant, axes)
    return drawn


def _legend(fig: Figure, ax: Axes) -> Figure:
    if 1 < len(names := (entries := ax.get_legend_handles_labels())[1]) <= 16:
        fig.legend(
            *entries,
            columnspacing=1,
            loc="outside upper center",
            ncols=min(7, 120 // (max(map(len, "\n".join(names).split("\n"))) + 7)),
        )
    return fig


def _conditions(means: pd.DataFrame, factors: list[Any], axes: dict[str, str]) -> Figure:
    """Draw each participant and the mean with its 95% interval, in a panel for each measure."""
    measures = [name for name in axes if name in means and means[name].notna().any()]
    labels, height = means.index.to_frame(index=False), 1 + (len(measures) == 4)
    x, sets = levels(labels[factors[0]]), series(labels, factors[1:])
    room = max(72 * height // len(measures) // len(x.texts), 8)  # letters for a level
    ticks = [textwrap.fill(text, room, max_lines=6, placeholder="…") for text in x.texts]
    lines = max(tick.count("\n") for tick in ticks)
    fig = Figure((7.2, 0.2 + 0.1 * len(sets) + (2.5 + 0.15 * lines) * height))
    panels = fig.subplots(height, len(measures) // height, squeeze=False).ravel()
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(means))
    for ax, measure, letter in zip(panels, measures, "ABCD", strict=False):
        for i, (name, rows, colour) in enumerate(sets):
            shift, values = i - (len(sets) - 1) / 2, means[measure].to_numpy()[rows]
            dots = x.codes[rows] + (shift + 2 * jitter[rows]) * 0.6 / len(sets)
            ax.scatter(dots, values, 5, colour, alpha=0.3, linewidth=0)
            cells = pd.Series(values).groupby(x.codes[rows])
            cell = t_table(cells.mean(), cells.sem(), cells.count() - 1)
            middle, margin = cell["estimate"], cell["high"] - cell["estimate"]
            style = {"color": colour, "marker": _MARKERS[i % 5], "markersize": 4.5, "label": name}
            ax.errorbar(cell.index + shift * 0.6 / len(sets), middle, margin, **style)
        crowded = (
            len(ticks) * max(map(len, "\n".join(ticks).split("\n"))) > 80 / len(measures) * height
        )
        ax.set_xticks(range(len(ticks)), ticks, rotation=90 * crowded)
        ax.set(xlabel=title(x.name), ylabel=axes[measure], xlim=(-0.5, len(x.texts) - 0.5))
        ax.set_title(letter, loc="left", weight="bold")
    return _legend(fig, panels[0])


def _intervals(summary: pd.DataFrame, axes: dict[str, str]) -> Figure:
    """Draw every run's complexity and its interval, in rising order."""
    ranked = summary.dropna(subset="complexity").sort_values("complexity", ignore_index=True)
    rank = ranked.index + 1
    many: Any = {"rasterized": len(ranked) > _MOST_DOTS}
    ax = (fig := Figure((7.2, 2.8))).subplots()
    ax.vlines(rank, ranked["complexity_low"], ranked["complexity_high"], "#DDDDDD", **many)
    clear = ranked["p_shuffle"] <= 0.05
    for rows, style, label in (clear, "o", "Above chance"), (~clear, "x", "Not above chance"):
        ax.plot(rank[rows], ranked["complexity"][rows], style, markersize=3.5, label=label, **many)
    ax.axhline(0, color=COLOURS["frontier"], linewidth=0.6)
    ax.set(xlabel="Rank by complexity", ylabel=axes["complexity"], xlim=(0, len(rank) + 1))
    ax.locator_params(axis="x", integer=True)
    return _legend(fig, ax)


def _gaps(summary: pd.DataFrame, sets: list[Any], axes: dict[str, str]) -> Figure:
    """Draw how far each run is below its own frontier, or the range in which that lies."""
    ax = (fig := Figure((7.2, 3))).subplots()
    many: Any = {
        "rasterized": len(summary) > _MOST_DOTS,
        "alpha": 0.5 if len(summary) > 60 else 0.9,
    }
    for name, rows, colour in sets:
        own = summary[rows]
        ax.vlines(own["complexity"], own["gap_min"], own["gap_max"], colour, linewidth=0.6, **many)
        ax.plot(own["complexity"], own["gap"], "o", color=colour, markersize=3, label=name, **many)
    flagged = summary[summary["above_frontier"]]
    ax.plot(flagged["complexity"], flagged["gap_max"], "^", color="black", fillstyle="none")
    ax.axhline(0, color=COLOURS["frontier"], linewidth=0.8)
    ax.set(xlabel=axes["complexity"], ylabel=axes["gap"])
    return _legend(fig, ax)


def _learning(
    curve: pd.DataFrame, labels: pd.DataFrame, factors: list[Any], people: list[Any], axes: Any
) -> Figure:
    """Draw the mean curve of each condition, as far as nearly all of its runs go."""
    panels = (fig := Figure((7.2, 3.2))).subplots(1, 2)
    inner, outer = series(labels, factors[:1]), series(labels, factors[1:2])
    for name, _, colour in inner:
        panels[0].plot([], color=colour, label=name)
    for k, (name, kept, _) in enumerate(outer):
        panels[0].plot([], color="black", linestyle=_DASHES[k % 4], label=name)
        for _, rows, colour in inner:
            own = curve[rows & kept]
            reached = own.groupby("trial")["trial"].transform("size")
            own = own[reached >= 0.9 * reached.max()]
            keys = [own["trial"], *(labels.loc[own.index, name] for name in people)]
            for ax, measure in zip(panels, ("complexity", "reward"), strict=True):
                if measure in own:
                    mean = own[measure].groupby(keys, observed=True).mean().groupby(level=0).mean()
                    ax.plot(mean, color=colour, linestyle=_DASHES[k % 4], marker=".", markersize=3)
                ax.set(xlabel="Last trial of the window", ylabel=axes[measure])
    return _legend(fig, panels[0])
