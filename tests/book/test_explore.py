"""An explorable figure brings its own scripts to a reader's notebook, but not to the book's."""

import plotly.graph_objects as go
import pytest
from bs4 import BeautifulSoup
from plotly.offline import get_plotlyjs

from pcutils.book import explore
from pcutils.book.scorecard import OWN_RUN

CONTROLS = {"Height": [1, 2]}


def draw(height):
    return [go.Figure(go.Bar(y=[height]))], f'The bar is "{height}" & no more.'


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(explore, "display", lambda data, raw: outputs.append(data["text/html"]))
    return outputs


def test_the_books_run_stores_only_the_views(shown, monkeypatch):
    monkeypatch.setenv(OWN_RUN, "1")
    explore.explorable(draw, CONTROLS)
    assert shown == [explore.to_html(draw, CONTROLS, sliders=(), start=None)]


def test_a_readers_run_has_the_same_views_and_needs_no_network(shown, monkeypatch):
    monkeypatch.delenv(OWN_RUN, raising=False)
    explore.explorable(draw, CONTROLS)
    [output] = shown
    page = BeautifulSoup(output, "html.parser").iframe["srcdoc"]
    assert explore.to_html(draw, CONTROLS, sliders=(), start=None) in page
    assert get_plotlyjs() in page
    assert BeautifulSoup(page, "html.parser").select("[src], [href]") == []
