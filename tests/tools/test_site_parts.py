"""What the site reads from captions and verdicts, without building it."""

import base64
import gzip
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pytest

from pcutils.book.scorecard import reason
from pcutils.plotting import display
from tools import anchors


@pytest.mark.parametrize(
    ("caption", "names"),
    [
        ("Redraws Lai & Gershman (2024), Fig 9. A dot is a person.", "Lai Fig 9"),
        (
            "Redraws Lai & Gershman (2024), Fig 2B to D, in nats.",
            "Lai Fig 2B|Lai Fig 2C|Lai Fig 2D",
        ),
        ("Rows redraw Liu & Gershman (2025), S6E-F Fig.", "Liu S6E Fig|Liu S6F Fig"),
        ("Redraws Liu & Gershman (2025), Fig 5I and S6A Fig.", "Liu Fig 5I|Liu S6A Fig"),
        (
            "After Lai & Gershman (2024), Figs 1C and 2A, and Liu & Gershman\n(2025), Fig 1C.",
            "Lai Fig 1C|Lai Fig 2A|Liu Fig 1C",
        ),
        ("After Lai & Gershman (2024), Tables 2 and 3.", "Lai Table 2|Lai Table 3"),
        ("It is after Liu & Gershman (2025), S1 Appendix.", "Liu S1 Appendix"),
        ("Two panels redraw part of Liu & Gershman (2025), Fig 3B.", ""),
    ],
)
def test_a_caption_names_the_panels_that_it_redraws(caption, names):
    assert "|".join(anchors.names(caption)) == names


@pytest.mark.parametrize(
    ("published", "ours", "words"),
    [
        ("4.350", 4.350645, "cut short"),
        ("-26.3", -26.36, "cut short"),
        ("0.144", 0.14347, "rounded twice, first to 0.1435."),
        ("0.144", 0.1432, "No note explains"),
        ("<0.001", 0.02, "No note explains"),
    ],
)
def test_a_slip_in_rounding_is_named_only_if_it_gives_the_printed_value(published, ours, words):
    assert words in reason(published, ours)


def test_a_figure_stores_a_light_svg_with_the_layout_of_its_png(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda data, **options: shown.append((data, options)))
    with plt.rc_context({"figure.constrained_layout.use": True}):
        fig, ax = plt.subplots(layout="none")
        ax.vlines(range(50), 0, 1, color="#123456")
        placed = ax.get_position().bounds
        display.figure(fig, "**Bars.**", "Fifty bars.")
    assert ax.get_position().bounds == placed
    data, options = shown[0]
    assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")
    svg = ElementTree.fromstring(gzip.decompress(base64.b64decode(options["metadata"]["svgz"])))
    [bars] = [part for part in svg.iter() if "#123456" in part.get("style", "")]
    assert bars.get("d").count("M") == 50
