"""The figure that opens the book: a slider on the front page, and a picture for print."""

import io

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from matplotlib.figure import Figure

import pcutils
from pcutils import book
from pcutils.book.explore import to_html

#: The rewards, as states x actions. Two of the states share their best action.
Q = np.array([[1, 0, 0], [1, 0, 0], [0, 0, 1]])
GREEN = book.COLOURS["compression"]


def draw() -> bytes:
    """Draw a frontier and three of its policies, as a PNG."""
    book.setup()
    betas = {"Habit": 0, "Compromise": 1.6, "Full attention": np.inf}
    fig = Figure(figsize=(8, 4.2))
    axes = fig.subplot_mosaic([list(betas), ["curve"] * 3], height_ratios=[1, 1.5])
    plane = axes["curve"]
    curve = pcutils.frontier(Q)
    plane.plot(curve["complexity"], curve["reward"], color=book.COLOURS["frontier"])
    plane.fill_between(curve["complexity"], 0.6, curve["reward"], color="#EEEEEE")
    plane.text(0.62, 0.75, "Possible, but not the best", ha="center")
    plane.set(xlabel="Policy complexity (bits)", ylabel="Reward per trial", ylim=(0.6, 1.08))
    for name, beta in betas.items():
        best = pcutils.optimal_policy(Q, beta)
        book.state_action_grid(axes[name], best.policy, name, GREEN)
        point = (best.complexity, best.reward)
        plane.plot(*point, "o", color=GREEN, markersize=9)
        plane.annotate(name, point, xytext=(0, 12), textcoords="offset points", ha="center")
    image = io.BytesIO()
    fig.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return image.getvalue()


def slider() -> str:
    """Give the HTML of the same policy and frontier, with a slider for beta."""
    curve = pcutils.frontier(Q)

    def view(beta: float) -> tuple[list[go.Figure], str]:
        best = pcutils.optimal_policy(Q, beta)
        panels = [_policy_panel(best.policy), _frontier_panel(curve, best.complexity, best.reward)]
        text = f"This policy uses {best.complexity:.2f} bits, and earns {best.reward:.2f} a trial."
        return panels, text

    betas = [0.0, *np.geomspace(0.7, 8, 30).round(2).tolist()]
    label = "Drag β"
    return to_html(view, controls={label: betas}, sliders=[label], start={label: betas[11]})


def _policy_panel(policy: np.ndarray) -> go.Figure:
    """Draw a policy as a grid of states and actions."""
    grid = go.Heatmap(z=policy.round(2), x=["A1", "A2", "A3"], y=["S1", "S2", "S3"])
    grid.update(zmin=0, zmax=1, colorscale=["white", GREEN], showscale=False, xgap=2, ygap=2)
    grid.update(texttemplate="%{z:.2f}", textfont_color="black", hoverinfo="skip")
    panel = go.Figure(grid)
    panel.update_layout(
        title_text="The policy",
        xaxis_title="Action",
        yaxis={"title": "State", "autorange": "reversed"},
        height=260,
    )
    return panel


def _frontier_panel(curve: pd.DataFrame, complexity: float, reward: float) -> go.Figure:
    """Draw the frontier, with a dot for one policy."""
    panel = go.Figure()
    line = {"color": book.COLOURS["frontier"], "width": 1.5}
    panel.add_scatter(x=curve["complexity"], y=curve["reward"], mode="lines", line=line)
    panel.add_scatter(x=[complexity], y=[reward], marker={"color": GREEN, "size": 14})
    panel.update_layout(
        title_text="The trade-off",
        xaxis={"title": "Policy complexity (bits)", "range": [-0.05, 1]},
        yaxis={"title": "Reward per trial", "range": [0.62, 1.04]},
        showlegend=False,
        hovermode=False,
        height=260,
    )
    return panel
