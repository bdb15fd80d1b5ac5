"""One look, and one colour-blind-safe palette, for every figure."""

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.colors import to_hex

#: Each colour keeps its meaning across chapters. Most are from Okabe and Ito's palette.
COLOURS = {
    "Q1": "#0072B2",  # a control condition
    "Q2": "#D55E00",  # a manipulated condition
    "compression": "#009E73",  # the theory and its learning models
    "rival": "#CC79A7",  # softmax and the other models with no cost of complexity
    "frontier": "#000000",
    "people": "#555555",
    "guide": "#AAAAAA",  # zero lines, chance levels and background
    # Other unordered sets (actions, estimators, proposals), always with a legend:
    "first": "#332288",
    "second": "#E69F00",
    "third": "#56B4E9",
}


def shades(count: int) -> list[str]:
    """Give `count` colours, dark to light, for an ordered quantity such as beta or set size."""
    positions = np.linspace(0, 0.8, count)  # The lightest end is hard to see on white.
    return [to_hex(colour) for colour in plt.get_cmap("cividis")(positions)]


def setup() -> None:
    """Apply the book's figure style."""
    sns.set_theme(
        context="paper",
        style="ticks",
        font="DejaVu Sans",
        palette=[COLOURS[name] for name in ("first", "second", "third", "people")],
    )
    plt.rcParams.update(
        {
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.constrained_layout.use": True,
            "figure.figsize": (8, 3),
            "legend.frameon": False,
        }
    )
