"""The figures and tables that the chapters on Tasks 1 to 3 have in common."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcutils.book.plots import state_action_grid
from pcutils.papers.lai2024 import CONDITIONS, task_of
from pcutils.plotting.style import COLOURS
from pcutils.stats import TTest
from pcutils.theory.optimal import frontier, optimal_policy

#: Each measure's column, and its axis label.
MEASURES = {
    "complexity": "Policy complexity (bits)",
    "reward": "Reward per trial",
    "stochasticity": "Stochasticity (bits)",
    "rt": "Response time (ms)",
}

#: ``contrasts[condition][label]`` is an expression in the choice proportions: ``S2_A1 - S2_A3``.
Contrasts = Mapping[str, Mapping[str, str]]


def draw_task(trials: pd.DataFrame) -> Figure:
    """Draw each condition's reward table, and the marginal of the best policy."""
    fig, axes = plt.subplots(1, 3, figsize=(8, 2.4), width_ratios=[1.1, 1.1, 1])
    marginals = []
    for ax, condition in zip(axes, CONDITIONS, strict=False):
        q, p_state = task_of(trials, condition)
        state_action_grid(ax, q, f"{condition}: probability of reward", COLOURS[condition])
        ax.set_yticklabels([f"S{s} ({p:.0%})" for s, p in enumerate(p_state, start=1)])
        ax.set_ylabel("State (share of trials)")
        marginal = optimal_policy(q, np.inf, p_state).marginal
        marginals += [(condition, f"A{a}", p) for a, p in enumerate(marginal, start=1)]
    rows = pd.DataFrame(marginals, columns=["Condition", "Action", "Marginal probability P(a)"])
    _bars(axes[2], rows, "Action", "Marginal probability P(a)", "Condition", legend=True)
    axes[2].set(ylim=(0, 1.02), title="Simplest policy with full reward")
    return fig


def draw_frontiers(trials: pd.DataFrame, measures: pd.DataFrame) -> Figure:
    """Draw each participant against the frontier, in each condition."""
    fig, axes = plt.subplots(1, 2, figsize=(8, 3.2), sharex=True, sharey=True)
    for ax, condition in zip(axes, CONDITIONS, strict=True):
        q, p_state = task_of(trials, condition)
        curve = frontier(q, p_state)
        top = curve.iloc[-1]
        flat = top["complexity"] < 1e-9
        ax.plot(
            curve["complexity"],
            curve["reward"],
            "o" if flat else "-",
            color=COLOURS["frontier"],
            label="Frontier",
        )
        ceiling = [top["complexity"], np.log2(len(q))]
        if np.ptp(ceiling) > 0.01:
            ax.plot(ceiling, [top["reward"]] * 2, "--", color=COLOURS["frontier"], label="Ceiling")
        points = measures.loc[condition]
        sns.scatterplot(
            points,
            x="complexity",
            y="reward",
            color=COLOURS[condition],
            alpha=0.6,
            ax=ax,
        )
        ax.set(xlabel=MEASURES["complexity"], ylabel=MEASURES["reward"], title=condition)
        ax.legend(loc="center right")
    return fig


def draw_measures(sources: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw the four measures by condition, for people and for each set of predictions."""
    rows = pd.concat(sources, names=["source"]).reset_index()
    fig, axes = plt.subplots(2, 2, figsize=(8, 4.6))
    for ax, (column, label) in zip(axes.flat, MEASURES.items(), strict=True):
        _bars(ax, rows.dropna(subset=column), "source", column, "condition", column == "rt")
        ax.set(xlabel="", ylabel=label)
    axes[1, 1].set_xlim(axes[0, 0].get_xlim())
    sns.move_legend(axes[1, 1], "center", title="Condition")
    return fig


def draw_contrasts(
    sources: Mapping[str, pd.DataFrame], contrasts: Contrasts, ylabel: str
) -> Figure:
    """Draw contrasts of the choice proportions by condition, with one panel for each source."""
    fig, axes = plt.subplots(1, len(sources), figsize=(8, 2.9), sharey=True)
    for ax, (source, measures) in zip(axes, sources.items(), strict=True):
        values = {
            (condition, label.replace(": ", "\n")): measures.loc[condition].eval(expression)
            for condition in CONDITIONS
            for label, expression in contrasts[condition].items()
        }
        rows = pd.concat(values, names=["condition", "contrast"]).rename("value").reset_index()
        _bars(ax, rows, "contrast", "value", "condition", legend=ax is axes[0])
        ax.axhline(0, color=COLOURS["guide"], linewidth=0.8)
        ax.set(title=source, xlabel="State and action", ylabel=ylabel)
    sns.move_legend(axes[0], "upper left", title=None, ncols=2)
    return fig


def draw_choices(measures: pd.DataFrame) -> Figure:
    """Draw people's mean policy in each condition."""
    fig, axes = plt.subplots(1, 2, figsize=(8, 2.6), sharey=True)
    colours = [COLOURS[name] for name in ("first", "second", "third")]
    for ax, condition in zip(axes, CONDITIONS, strict=True):
        rows = measures.loc[condition].filter(like="_A").melt()
        rows[["State", "Action"]] = rows["variable"].str.split("_", expand=True)
        _bars(ax, rows, "State", "value", "Action", ax is axes[1], colours)
        ax.set(title=condition, ylabel="Proportion of choices")
    sns.move_legend(axes[1], "center left", bbox_to_anchor=(1, 0.5))
    return fig


def tabulate(tests: Mapping[Any, TTest]) -> pd.DataFrame:
    """Lay out t tests by name, each with its mean difference and the interval of its d."""
    rows = [(t.mean, str(t), f"{t.low:z.2f} to {t.high:z.2f}") for t in tests.values()]
    names = pd.Index([MEASURES.get(name, name) for name in tests])
    return pd.DataFrame(rows, names, ["Difference", "Test", "95% interval of d"])


def _bars(
    ax: Axes, rows: pd.DataFrame, x: str, y: str, hue: str, legend: bool, palette: Any = COLOURS
) -> None:
    """Draw means with their standard errors."""
    sns.barplot(
        rows, x=x, y=y, hue=hue, palette=palette, saturation=1, errorbar="se", legend=legend, ax=ax
    )
