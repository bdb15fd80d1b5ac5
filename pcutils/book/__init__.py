"""What the chapters use to show their results: prose, figures, tables and scorecard rows."""

from .display import figure, say, table
from .explore import explorable
from .plots import forest, state_action_grid
from .scorecard import Scorecard, across, robustness
from .style import COLOURS, setup, shades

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
