"""A claim's effect, drawn and written the same way on the front page and in its chapter."""

import math
from collections.abc import Mapping
from html import escape

#: A row of ``findings.csv``, with every value as text.
Finding = Mapping[str, str]

#: How far the scale reaches from zero, in per cent of the mark's width. The rest is for the dot.
HALF_WIDTH = 46


def draw(finding: Finding) -> str:
    """Give the SVG of an effect's interval, over the shaded range that the claim puts it in.

    Zero is in the middle, and the scale ends at the farthest limit of the interval or the range.
    """
    names = ["estimate", "low", "high", "claimed_from", "claimed_to"]
    values = {name: float(finding[name]) for name in names}
    distances = [abs(value) for value in values.values() if math.isfinite(value)]
    reach = max(distances, default=0) or 1
    x = {name: _position(value, reach) for name, value in values.items()}

    shapes = []
    if _is_claimed(finding):
        width = x["claimed_to"] - x["claimed_from"]
        shapes.append(f'<rect x="{x["claimed_from"]:.1f}%" width="{width:.1f}%" height="100%"/>')
    shapes.append('<line class="zero" x1="50%" x2="50%" y2="100%"/>')
    shapes.append(f'<line x1="{x["low"]:.1f}%" x2="{x["high"]:.1f}%" y1="50%" y2="50%"/>')
    shapes.append(f'<circle cx="{x["estimate"]:.1f}%" cy="50%" r="3.5"/>')
    return f'<svg class="effect-mark" aria-hidden="true">{"".join(shapes)}</svg>'


def _position(value: float, reach: float) -> float:
    """Give a value's place across the mark, in per cent. An infinite one lies at the edge."""
    if math.isinf(value):
        return 100 if value > 0 else 0
    return 50 + HALF_WIDTH * value / reach


def write(finding: Finding) -> str:
    """Give the HTML that names an effect, its estimate and interval, and what the claim needs."""
    numbers = finding["estimate"]
    if finding["low"] != finding["high"]:
        numbers += f" [{finding['low']}, {finding['high']}]"
    return (
        f'<span class="effect">{escape(finding["effect"])}: '
        f'<span class="numbers">{_with_minus(numbers)}</span>. '
        f"{_what_is_claimed(finding)}</span>"
    )


def _is_claimed(finding: Finding) -> bool:
    """Tell whether the claim limits this effect at all. One may be shown only as context."""
    return (finding["claimed_from"], finding["claimed_to"]) != ("-inf", "inf")


def _what_is_claimed(finding: Finding) -> str:
    """Say in words what the shading shows."""
    if not _is_claimed(finding):
        return "The verdict rests on another effect."
    lower = _with_minus(finding["claimed_from"])
    upper = _with_minus(finding["claimed_to"])
    if finding["claimed_to"] == "inf":
        claimed = f"above {lower}"
    elif finding["claimed_from"] == "-inf":
        claimed = f"below {upper}"
    else:
        claimed = f"{lower} to {upper}"
    return f'<span class="claimed">Claimed: {claimed}.</span>'


def _with_minus(numbers: str) -> str:
    """Replace hyphens by minus signs, at which a line doesn't break."""
    return numbers.replace("-", "−")
