"""Summarise Task 3's participants, measured as the page "Take the task yourself" measures a reader.

Only means, shares and smoothed outlines are stored, and no one person's values.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.path import Path
from numpy.typing import NDArray
from scipy.stats import gaussian_kde

import pcutils
from pcutils.papers import lai2024

from ..files import save
from ..play import CONDITIONS, N_TRIALS

#: The shares of people that a condition's outlines are to enclose.
SHARES = (0.5, 0.8)
#: The density is found on this grid, which reaches well beyond any outline.
GRID_BITS = np.linspace(-0.6, 2.0, 131)
GRID_REWARD = np.linspace(0.0, 1.2, 121)
#: An outline is stored to so many decimals, which is finer than a pixel.
DECIMALS = 3


def main() -> None:
    """Write ``play/contours.csv`` and ``play/participants.csv``."""
    for name, table in tables().items():
        save(name, table, "%.4g")


def tables() -> dict[str, pd.DataFrame]:
    """Compute both tables from the authors' data, under the names of their files."""
    all_trials = lai2024.select(pcutils.load_tasks(), duplicates="dropped")
    trials = all_trials.query(f"task == 3 and trial <= {N_TRIALS}")
    trials = trials.assign(condition=trials["condition"].map(CONDITIONS))

    summary = pcutils.summarize(trials, by=["participant", "condition"], shuffles=0, frontier=False)
    blocks = summary.set_index(["condition", "participant"]).sort_index()
    quantities = _quantities(trials, blocks)
    quantities["n_fast"] = len(lai2024.fast_responders(all_trials))
    participants = pd.DataFrame(quantities.items(), columns=["quantity", "value"])
    return {"play/contours.csv": _contours(blocks), "play/participants.csv": participants}


def change_in_complexity(relaxed: pd.DataFrame, hurried: pd.DataFrame) -> pd.DataFrame:
    """Give each person's change under hurry, in bits, with its 95% limits ``low`` and ``high``.

    Both tables are rows of `pcutils.summarize`, indexed by person. The limits combine the two
    blocks' own, by the method of variance estimates recovery (Zou & Donner, 2008). The page does
    the same for a reader, in ``measures.js``.
    """
    relaxed_below = relaxed["complexity"] - relaxed["complexity_low"]
    relaxed_above = relaxed["complexity_high"] - relaxed["complexity"]
    hurried_below = hurried["complexity"] - hurried["complexity_low"]
    hurried_above = hurried["complexity_high"] - hurried["complexity"]
    change = hurried["complexity"] - relaxed["complexity"]
    low = change - np.hypot(hurried_below, relaxed_above)
    high = change + np.hypot(hurried_above, relaxed_below)
    return pd.DataFrame({"change": change, "low": low, "high": high})


def _quantities(trials: pd.DataFrame, blocks: pd.DataFrame) -> dict[str, float]:
    """Give the means and shares that the page quotes."""
    changes = change_in_complexity(blocks.loc["relaxed"], blocks.loc["hurried"])
    as_printed = changes.round(2)  # The page judges a change by the limits that it prints.
    quantities = {
        "n_people": len(changes),
        "change": changes["change"].mean(),
        "share_clear_fall": (as_printed["high"] < 0).mean(),
        "share_clear_rise": (as_printed["low"] > 0).mean(),
    }
    for condition, own in trials.groupby("condition"):
        quantities[f"complexity_{condition}"] = blocks.loc[condition, "complexity"].mean()

        came_first = own.query("block_order == 1")["participant"].unique()
        quantities[f"change_{condition}_first"] = changes.loc[came_first, "change"].mean()

        in_s3 = own.query("state == 3 and not missed")
        share_of_a1 = (in_s3["action"] == 1).groupby(in_s3["participant"]).mean()
        quantities[f"a1_in_s3_{condition}"] = share_of_a1.mean()
    return quantities


def _contours(blocks: pd.DataFrame) -> pd.DataFrame:
    """Give the points of each outline, with the share of people who are in fact inside it."""
    contours = []
    for condition, own in blocks.groupby("condition"):
        people = own[["complexity", "reward"]].to_numpy(float)
        for wanted in SHARES:
            outline = _outline(people, wanted)
            share = Path(outline).contains_points(people).mean()
            contour = pd.DataFrame(outline, columns=["complexity", "reward"])
            contours.append(contour.assign(condition=condition, share=share))
    return pd.concat(contours, ignore_index=True)


def _outline(people: NDArray, share: float) -> NDArray:
    """Outline the densest region that holds a share of the people, after Hyndman (1996)."""
    density = gaussian_kde(people.T)
    level = np.quantile(density(people.T), 1 - share)
    bits, reward = np.meshgrid(GRID_BITS, GRID_REWARD)
    heights = density([bits.ravel(), reward.ravel()]).reshape(bits.shape)
    loops = Figure().subplots().contour(bits, reward, heights, [level]).allsegs[0]
    if len(loops) != 1:
        raise ValueError("The outline has an island, which could show where one person lies.")
    return loops[0].round(DECIMALS)
