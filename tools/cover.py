"""The picture on the front page and in the README."""

import io

import numpy as np
from matplotlib.figure import Figure

import pcutils
from pcutils import book


def draw() -> bytes:
    """Draw a frontier and three of its policies, as a PNG."""
    book.setup()
    q = np.array([[1, 0, 0], [1, 0, 0], [0, 0, 1]])
    green = book.COLOURS["compression"]
    betas = {"Habit": 0, "Compromise": 1.6, "Full attention": np.inf}
    fig = Figure(figsize=(8, 4.2))
    axes = fig.subplot_mosaic([list(betas), ["curve"] * 3], height_ratios=[1, 1.5])
    plane, curve = axes["curve"], pcutils.frontier(q)
    plane.plot(curve["complexity"], curve["reward"], color=book.COLOURS["frontier"])
    plane.fill_between(curve["complexity"], 0.6, curve["reward"], color="#EEEEEE")
    plane.text(0.62, 0.75, "Possible, but not the best", ha="center")
    plane.set(xlabel="Policy complexity (bits)", ylabel="Reward per trial", ylim=(0.6, 1.08))
    for name, beta in betas.items():
        best = pcutils.optimal_policy(q, beta)
        book.state_action_grid(axes[name], best.policy, name, green)
        point = (best.complexity, best.reward)
        plane.plot(*point, "o", color=green, markersize=9)
        plane.annotate(name, point, (0, 12), textcoords="offset points", ha="center")
    image = io.BytesIO()
    fig.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return image.getvalue()
