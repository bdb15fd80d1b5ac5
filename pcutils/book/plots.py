"""Kinds of figure that several chapters draw."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from pcutils.book.style import COLOURS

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
