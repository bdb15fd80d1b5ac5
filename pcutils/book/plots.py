"""Kinds of figure that several chapters draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from pcutils.book.verdicts import RESULT
from pcutils.plotting.style import COLOURS

_VARIANTS = [("frontier", "o"), ("first", "s"), ("second", "^"), ("third", "D"), ("people", "v")]


def forest(effects: Mapping[str, Mapping[str, Any]], xlabel: str, ax: Axes | None = None) -> Figure:
    """Draw each effect with its interval, under up to five variants of the analysis.

    Parameters
    ----------
    effects
        ``effects[variant][effect]`` has the attributes ``estimate``, ``low`` and ``high``. The
        published variant comes first. A variant may lack the effects to which it doesn't apply.
    xlabel
        What the estimates are, with their unit.
    ax
        Where to draw. By default, on a new figure with a legend above it.
    """
    names = list(dict.fromkeys(name for results in effects.values() for name in results))
    own_figure = ax is None
    if ax is None:
        _, ax = plt.subplots(figsize=(8, 1.1 + (0.15 + 0.11 * len(effects)) * len(names)))
    offsets = 0.7 * (np.arange(len(effects)) - (len(effects) - 1) / 2) / len(effects)
    styles = zip(effects.items(), offsets, _VARIANTS[: len(effects)], strict=True)
    for (variant, results), offset, (colour, marker) in styles:
        rows = np.array([names.index(name) for name in results]) + offset
        estimate, low, high = np.array([(r.estimate, r.low, r.high) for r in results.values()]).T
        ax.hlines(rows, low, high, color=COLOURS[colour])
        ax.plot(estimate, rows, marker, color=COLOURS[colour], label=variant, markersize=4.5)
    ax.axvline(0, color=COLOURS["guide"], zorder=0)
    ax.set(xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))
    ax.set_yticks(range(len(names)), names)
    fig = ax.get_figure(root=True)
    assert fig is not None
    if own_figure:
        fig.legend(loc="outside upper center", ncols=min(len(effects), 4), columnspacing=1)
    return fig


def specification_curve(rows: pd.DataFrame, effects: Sequence[str] | None = None) -> Figure:
    """Draw effects under every analysis of a `multiverse`, above the choices that each made.

    The analyses are sorted by the first effect. The primary one is shaded, and a hollow point
    means an interval that includes zero. By default all the effects are drawn.
    """
    names = list(effects or rows["effect"].unique())
    order = rows[rows["effect"] == names[0]].sort_values("estimate", kind="stable")
    made = order.drop(columns=list(RESULT)).astype(str)
    levels = [(choice, str(value)) for choice in made for value in rows[choice].unique()]
    heights = [0.85] * len(names) + [0.17 * len(levels) + 0.1]
    size = (8, sum(heights) + 0.25 * len(heights) + 0.2)
    fig, axes = plt.subplots(len(heights), sharex=True, figsize=size, height_ratios=heights)
    x = np.arange(len(order))
    for ax, name in zip(axes, names, strict=False):
        own = rows[rows["effect"] == name].set_index("analysis").loc[order["analysis"]]
        faces = np.where(own["low"] * own["high"] > 0, COLOURS["first"], "white")
        ax.vlines(x, own["low"], own["high"], color=COLOURS["first"], linewidth=1)
        ax.scatter(x, own["estimate"], 16, faces, edgecolors=COLOURS["first"], zorder=3)
        ax.axhline(0, color=COLOURS["guide"], zorder=1)
        ax.set_title(name, loc="left", pad=2)
    for y, (choice, value) in enumerate(levels):
        colour = COLOURS["people" if made.columns.get_loc(choice) % 2 else "third"]
        used = x[made[choice] == value]
        axes[-1].plot(used, np.full(len(used), y), "s", color=colour, markersize=4)
    labels = [f"{choice.replace('_', ' ')}: {value}" for choice, value in levels]
    axes[-1].set_yticks(range(len(levels)), labels)
    axes[-1].set(ylim=(len(levels) - 0.4, -0.6), xticks=[], xlabel="Analyses (primary shaded)")
    primary = order["analysis"].to_numpy().argmin()
    for ax in axes:
        ax.axvspan(primary - 0.45, primary + 0.45, color=COLOURS["second"], alpha=0.25, lw=0)
    return fig


def state_action_grid(ax: Axes, values: ArrayLike, title: str, colour: str) -> None:
    """Draw a reward table or a policy, whose values lie from 0 to 1, as a labelled grid."""
    grid = np.asarray(values, dtype=float)
    sns.heatmap(
        grid.round(2),
        annot=True,
        fmt="g",
        cmap=sns.light_palette(colour, as_cmap=True),
        vmin=0,
        vmax=1,
        cbar=False,
        linewidths=1,
        xticklabels=[f"A{action + 1}" for action in range(grid.shape[1])],
        yticklabels=[f"S{state + 1}" for state in range(grid.shape[0])],
        ax=ax,
    )
    ax.set(title=title, xlabel="Action", ylabel="State")
    ax.tick_params(length=0, rotation=0)
