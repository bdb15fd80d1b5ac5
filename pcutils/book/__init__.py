"""What the chapters use to show their results: prose, figures, tables and scorecard rows."""

from pcutils.book.display import figure, say, table
from pcutils.book.explore import explorable
from pcutils.book.plots import forest, state_action_grid
from pcutils.book.scorecard import Scorecard, across, robustness
from pcutils.book.style import COLOURS, setup, shades

__all__ = [
    "COLOURS",
    "Scorecard",
    "across",
    "explorable",
    "figure",
    "forest",
    "robustness",
    "say",
    "setup",
    "shades",
    "state_action_grid",
    "table",
]
