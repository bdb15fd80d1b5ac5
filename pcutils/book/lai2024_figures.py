"""The figures and tables that the chapters on Tasks 1 to 3 have in common."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcutils.book.display import table
from pcutils.book.plots import state_action_grid
from pcutils.book.scorecard import Scorecard
from pcutils.book.style import COLOURS
from pcutils.papers.lai2024 import CONDITIONS, task_of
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
            (condition, label): measures.loc[condition].eval(expression)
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


def report_measures(
    card: Scorecard, task: str, measures: pd.DataFrame, tests: Mapping[str, TTest]
) -> None:
    """Record the tests of Q1 minus Q2 on the four measures, and show them beside the means."""
    means = measures.groupby("condition").mean()
    rows = []
    for column, label in MEASURES.items():
        card.record_test(f"{task} {'RT' if column == 'rt' else column} Q1-Q2", tests[column])
        digits = 0 if column == "rt" else 3
        rows.append([label, *(f"{mean:.{digits}f}" for mean in means[column]), str(tests[column])])
    table(pd.DataFrame(rows, columns=["Measure", *CONDITIONS, "Test of Q1 − Q2"]))


def report_biases(
    card: Scorecard, task: str, contrasts: Contrasts, tests: Mapping[str, Sequence[TTest]]
) -> None:
    """Record the tests of each contrast in Q2, and show them beside ours of Q1."""
    for expression, test in zip(contrasts["Q2"].values(), tests["Q2"], strict=True):
        pair = re.sub(r"(S\d)_(A\d) - S\d_(A\d)", r"\1 P(\2)-P(\3)", expression)
        card.record_test(f"{task} Q2 {pair}", test)
    labels = [label.replace("\n", ": ") for label in contrasts["Q2"]]
    columns = {"Q2 (as published)": tests["Q2"], "Q1 (our addition)": tests["Q1"]}
    table(pd.DataFrame({"Contrast": labels} | {k: list(map(str, v)) for k, v in columns.items()}))


def _bars(
    ax: Axes, rows: pd.DataFrame, x: str, y: str, hue: str, legend: bool, palette: Any = COLOURS
) -> None:
    """Draw means with their standard errors."""
    sns.barplot(
        rows, x=x, y=y, hue=hue, palette=palette, saturation=1, errorbar="se", legend=legend, ax=ax
    )
