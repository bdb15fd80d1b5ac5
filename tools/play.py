"""What the page "Take the task yourself" is given: its task, frontier and participants."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import pcutils
from pcutils import book
from pcutils.data import results
from pcutils.plotting.display import markdown_table

if TYPE_CHECKING:  # `make reproduce` reads this module, and doesn't install Sphinx.
    from sphinx.application import Sphinx

PAGE = "book/play"
#: In ``book/_static/play``. Each script may use those before it.
SCRIPTS = ("task", "runner", "measures", "words", "drawing", "page")

#: Task 3 of Lai & Gershman (2024): the probability of reward, as states x actions.
REWARDS = np.array([[1, 0.5, 0], [1, 0.5, 0], [0.5, 0, 1]])
#: The page's name for each condition of Task 3.
CONDITIONS = {"Q1": "relaxed", "Q2": "hurried"}
DEADLINES_MS = {"relaxed": 2000, "hurried": 1000}
#: Task 3 has 90 trials in a block. With 60, a play takes about three minutes.
N_TRIALS = 60
#: With so many points, straight lines between them are within a pixel of the frontier.
FRONTIER_POINTS = 100


def add_files(app: "Sphinx", page: str, *_: Any) -> None:
    """Load the task's settings, scripts and stylesheet, on its page alone."""
    if page != PAGE:
        return
    # The settings are written into the page, since one opened from a disk can't fetch a file.
    app.add_js_file(None, body=f"const PLAY = {json.dumps(settings())};")
    for script in SCRIPTS:
        app.add_js_file(f"play/{script}.js", loading_method="defer")
    app.add_css_file("play/play.css")


def settings() -> dict[str, Any]:
    """Give all that the page's scripts know of the task, the theory and the participants."""
    colours = {name: book.COLOURS[condition] for condition, name in CONDITIONS.items()}
    colours["frontier"] = book.COLOURS["frontier"]
    colours["guide"] = book.COLOURS["guide"]
    return {
        "rewards": REWARDS.tolist(),
        "deadlines": DEADLINES_MS,
        "nTrials": N_TRIALS,
        "colours": colours,
        "frontier": _frontier(),
        "contours": _contours(),
        "participants": _participants(),
    }


def substitutions() -> dict[str, str]:
    """Give the computed parts of the page's prose, in Markdown."""
    people = _participants()
    rewards = pd.DataFrame(REWARDS, ["S1", "S2", "S3"], ["A1", "A2", "A3"])
    return {
        "play_trials": str(N_TRIALS),
        "play_people": f"{people['n_people']:.0f}",
        "play_fast": f"{people['n_fast']:.0f}",
        "play_rewards": markdown_table(rewards.rename_axis("Probability of reward"), digits=1),
        "play_relaxed": f"{people['complexity_relaxed']:.2f}",
        "play_hurried": f"{people['complexity_hurried']:.2f}",
    }


def _frontier() -> list[list[float]]:
    """Give points of the frontier, from zero bits to the most that three states allow."""
    most_bits = np.log2(len(REWARDS))
    # Squaring crowds the points near zero, where the frontier bends most.
    bits = most_bits * np.linspace(0, 1, FRONTIER_POINTS) ** 2
    reward = pcutils.reward_at(REWARDS, bits)
    return np.column_stack([bits, reward]).round(5).tolist()


def _contours() -> list[dict[str, Any]]:
    """Give each stored outline, with its condition and the share of people that it encloses."""
    outlines = results.load("play/contours.csv").groupby(["condition", "share"])
    contours = []
    for (condition, share), outline in outlines:
        points = outline[["complexity", "reward"]].to_numpy().tolist()
        contours.append({"condition": condition, "share": share, "points": points})
    return contours


def _participants() -> dict[str, float]:
    """Give the stored summaries of the participants, by name."""
    table = results.load("play/participants.csv", index_col="quantity")
    return table["value"].to_dict()
