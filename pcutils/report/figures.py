"""The report's figures. Users' labels are drawn as plain text, never as mathematics."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pcutils.book import COLOURS
from pcutils.report.conditions import MAX_CONDITIONS, label_column
from pcutils.theory.optimal import frontier
from pcutils.trials.labels import Labels
from pcutils.trials.reward_tables import Task

_MOST_CURVES = 30  # in one panel


def frontiers(summary: pd.DataFrame, tasks: dict[int, Task], condition: str | None) -> Figure:
    """Draw the groups against their frontiers, in one panel for each condition."""
    panels = {"": summary.loc[sorted(tasks)]}
    if condition is not None:
        labels = Labels.of(panels[""][label_column(summary, condition)])
        if len(labels.texts) <= MAX_CONDITIONS:
            panels = {
                f"{condition} = {value}"[:40]: panels[""][labels.codes == i]
                for i, value in enumerate(labels.values)
            }
    width = len(panels) if len(panels) < 4 else 2 if len(panels) == 4 else 3
    height = math.ceil(len(panels) / width)
    size = (min(8, 5 * width), 0.8 + 2.5 * height)
    fig, axes = plt.subplots(height, width, figsize=size, sharex=True, sharey=True, squeeze=False)
    right = summary["complexity"].max()
    for ax, (title, groups) in zip(axes.flat, panels.items(), strict=False):
        shown = groups.index[:: math.ceil(len(groups) / _MOST_CURVES)]
        for task in map(tasks.__getitem__, shown):
            curve = frontier(task.q_low, task.p_state)
            x, y = curve["complexity"].to_numpy(), curve["reward"].to_numpy()
            ax.plot(
                np.append(x, max(right, x[-1])),
                np.append(y, y[-1]),
                ":" if task.n_unknown else "-",
                color=COLOURS["frontier"],
                alpha=max(0.25, 1 / len(shown)),
                linewidth=1,
            )
        for flagged, marker, colour in (False, "o", "first"), (True, "^", "second"):
            rows = groups[groups["above_frontier"] == flagged]
            style = {"color": COLOURS[colour], "markersize": 4, "alpha": 0.7}
            ax.plot(rows["complexity"], rows["reward"], marker, **style)
        ax.set_title(title, parse_math=False)
        ax.tick_params(labelbottom=True)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    fig.supxlabel("Policy complexity (bits)", fontsize="medium")
    fig.supylabel("Reward per trial", fontsize="medium")
    return fig


def intervals(summary: pd.DataFrame) -> Figure:
    """Draw every group's complexity and its interval, in rising order."""
    ranked = summary.dropna(subset="complexity").sort_values("complexity", ignore_index=True)
    rank = ranked.index + 1
    fig, ax = plt.subplots(figsize=(8, 2.8))
    ax.vlines(rank, ranked["complexity_low"], ranked["complexity_high"], color=COLOURS["guide"])
    clear = ranked["p_shuffle"] <= 0.05
    for rows, fill, label in (clear, "full", "Above chance"), (~clear, "none", "Not above chance"):
        x, y = rank[rows], ranked["complexity"][rows]
        ax.plot(x, y, "o", color=COLOURS["first"], fillstyle=fill, markersize=4, label=label)
    ax.axhline(0, color=COLOURS["frontier"], linewidth=0.6)
    ax.set(xlabel="Group, ranked by complexity", ylabel="Policy complexity (bits)")
    ax.set_xlim(0, len(ranked) + 1)
    ax.locator_params(axis="x", integer=True)
    fig.legend(loc="outside upper center", ncols=2)
    return fig
