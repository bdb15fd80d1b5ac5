"""Explorable figures: every view is computed here, so the published page needs no kernel."""

import html
import itertools
import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jinja2
import numpy as np
import plotly.graph_objects as go
from IPython.display import display
from plotly.offline import get_plotlyjs

from pcutils.book.scorecard import OWN_RUN

_NOTE = "This figure is interactive in the built book."
#: In pixels: room for one row of panels, until the frame's page has measured itself.
_FRAME_HEIGHT = 500


def explorable(
    draw: Callable[..., tuple[Sequence[go.Figure], str]],
    controls: Mapping[str, Sequence[Any]],
    *,
    sliders: Collection[str] = (),
    start: Mapping[str, Any] | None = None,
) -> None:
    """Show Plotly panels that change with the reader's choices.

    ``explore.js`` draws them, in the built book and in a running notebook. Put a static figure of
    the same thing nearby, for print.

    Parameters
    ----------
    draw
        Takes one value per control, and gives the panels and a plain sentence about them. The
        panels' layouts are taken from the first view, so fix the ranges of their axes.
    controls
        The values that each control offers, by its label.
    sliders
        The labels of the controls to show as sliders; the rest are menus.
    start
        The first value of each control, where that is not the first listed.
    """
    figure = to_html(draw, controls, sliders, start)
    # The book's own run is stored, and its pages share one copy of Plotly's megabytes of script.
    if not os.environ.get(OWN_RUN):
        figure = _in_frame(figure)
    display({"text/html": figure, "text/plain": _NOTE}, raw=True)


def to_html(
    draw: Callable[..., tuple[Sequence[go.Figure], str]],
    controls: Mapping[str, Sequence[Any]],
    sliders: Collection[str],
    start: Mapping[str, Any] | None,
) -> str:
    """Compute every view of an `explorable` figure, and give the HTML that holds them."""
    drawn = [draw(*values) for values in itertools.product(*controls.values())]

    # Many views share a trace. So each trace is stored once, and a view lists traces by number.
    numbers: dict[str, int] = {}  # by the trace's JSON

    def number_of(trace: Any) -> int:
        return numbers.setdefault(_json(trace.to_plotly_json()), len(numbers))

    views = []
    for panels, text in drawn:
        numbered = [list(map(number_of, panel.data)) for panel in panels]
        views.append({"panels": numbered, "text": text})

    first_panels, _ = drawn[0]
    content = {
        "controls": _describe_controls(controls, sliders, start or {}),
        "layouts": [panel.layout.to_plotly_json() | {"template": None} for panel in first_panels],
        "views": views,
        "traces": [json.loads(trace) for trace in numbers],
    }
    data = _json(content).replace("<", "\\u003c")  # No text can then close the script's tag.
    script = f'<script type="application/json">{data}</script>'
    return f'<div class="explorable"><p>{_NOTE}</p>{script}</div>'


def _in_frame(figure: str) -> str:
    """Put a figure's HTML in a frame with the scripts that draw it.

    It then needs no network, and no extension or renderer of JupyterLab's or Colab's.
    """
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""))
    page = templates.get_template("explore.html").render(figure=figure, plotly=get_plotlyjs())
    look = f'width="100%" height="{_FRAME_HEIGHT}" style="border: 0" title="An explorable figure"'
    # In a notebook that it doesn't trust, JupyterLab drops the frame and shows the words inside.
    return f'<iframe {look} srcdoc="{html.escape(page)}">Run this cell to see the figure.</iframe>'


def _describe_controls(
    controls: Mapping[str, Sequence[Any]], sliders: Collection[str], start: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Give what ``explore.js`` needs to draw each control."""
    described = []
    for label, values in controls.items():
        shown = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values]
        first = list(values).index(start.get(label, values[0]))
        control = {"label": label, "values": shown, "slider": label in sliders, "start": first}
        described.append(control)
    return described


def _json(content: Any) -> str:
    """Write compact JSON, with numbers to five significant digits and NaN as a gap."""
    text = json.dumps(content, default=lambda array: np.asarray(array).tolist())
    # The writer has no hook for numbers, but the reader has. So read the text back to round them.
    rounded = json.loads(
        text, parse_float=lambda x: float(f"{float(x):.5g}"), parse_constant=lambda _: None
    )
    return json.dumps(rounded, separators=(",", ":"), sort_keys=True)
