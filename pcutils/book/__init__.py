"""What the chapters use to show their results: prose, figures, tables and scorecard rows."""

from .display import figure, say, table
from .explore import explorable
from .plots import forest
from .scorecard import Scorecard
from .style import COLOURS, setup, shades

__all__ = [
    "COLOURS",
    "Scorecard",
    "explorable",
    "figure",
    "forest",
    "say",
    "setup",
    "shades",
    "table",
]
