"""Anchors for the papers' figures and tables, read from the captions that name them."""

import re
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

# The grammar of a credit, from its smallest part to the whole.
#: "B", "B to D", "A and C", or nothing.
_PANELS = r"(?:[A-I](?:(?: to |[-–]| and |, )[A-I])*\b)?"
#: "2B to D" or "S6". It captures the number and the panels.
_ITEM = rf"(S?\d+)({_PANELS})"
#: "1C and 2A".
_ITEMS = rf"S?\d+{_PANELS}(?:(?:, | and )S?\d+{_PANELS})*"
#: "Figs 1C and 2A", "Table 2", "S6A Fig" or "S1 Appendix".
_NAME = rf"(?:(?:Figs?|Tables?) {_ITEMS}(?: Figs?)?|{_ITEMS} (?:Figs?|Appendix))"
#: "Liu & Gershman (2025), Fig 5I and S6A Fig". It captures the first author and the names.
_SOURCE = rf"(Lai|Liu) & Gershman \(\d+\), ({_NAME}(?:(?:, | and ){_NAME})*)"
#: "Redraws" or "After", and then one source or two.
_CREDIT = rf"\b(?:[Rr]edraws?|[Aa]fter) {_SOURCE}(?:,? and {_SOURCE})?"


def credits(text: str) -> list[tuple[str, str]]:
    """Find what a caption says that it redraws or is after, as ``("Lai", "Fig 2B to D")``."""
    one_line = " ".join(text.split())
    sources = []
    for credit in re.finditer(_CREDIT, one_line):
        sources += re.findall(_SOURCE, credit.group())
    return sources


def names(text: str) -> list[str]:
    """List each panel that a caption credits, as ``"Lai Fig 2B"`` or ``"Liu S6A Fig"``."""
    listed = []
    for author, credit in credits(text):
        for name in re.findall(_NAME, credit):
            listed += [f"{author} {panel}" for panel in _panels(name)]
    return listed


def _panels(name: str) -> list[str]:
    """Spell out ``"Figs 1C and 2A"`` as ``["Fig 1C", "Fig 2A"]``."""
    kind = re.findall("Fig|Table|Appendix", name)[0]
    spelled = []
    for number, panels in re.findall(_ITEM, name):
        for letter in _letters(panels):
            if number.startswith("S"):  # The journal puts a supplement's number first.
                spelled.append(f"{number}{letter} {kind}")
            else:
                spelled.append(f"{kind} {number}{letter}")
    return spelled


def _letters(panels: str) -> list[str]:
    """Spell out ``"B to D"``. A whole figure has one panel, with no letter."""
    letters: list[str] = []
    for first, last in re.findall("([A-I])(?:(?: to |[-–])([A-I]))?", panels):
        codes = range(ord(first), ord(last or first) + 1)
        letters += map(chr, codes)
    return letters or [""]


def add(app: Sphinx, doctree: nodes.document) -> None:
    """Anchor the first figure or paragraph to credit each name, and let other pages link to it."""
    figures = _figures_by_caption(doctree)
    anchors = {}
    for paragraph in doctree.findall(nodes.paragraph):
        target = figures.get(id(paragraph), paragraph)
        for name in names(paragraph.astext()):
            if name not in anchors:
                target["ids"].append(nodes.make_id(name))
                anchors[name] = target["ids"][0]
    metadata = app.env.metadata[app.env.docname]
    metadata["figures"] = anchors

    # MyST follows a link to PAGE#ANCHOR only if it is listed here, as headings are.
    slugs = metadata.setdefault("myst_slugs", {})
    for anchor in [*map(nodes.make_id, anchors), *doctree.ids]:
        slugs.setdefault(anchor, (None, anchor, anchor))


def _figures_by_caption(doctree: nodes.document) -> dict[int, nodes.Element]:
    """Give each cell that shows an image, by the `id` of each paragraph in it."""
    figures: dict[int, nodes.Element] = {}
    for cell in doctree.findall(nodes.container):
        if "cell" in cell["classes"] and cell.next_node(nodes.image) is not None:
            for caption in cell.findall(nodes.paragraph):
                figures[id(caption)] = cell
    return figures


def catalogue(app: Sphinx) -> list[dict[str, Any]]:
    """List every anchored name with its page, for the search."""
    entries = []
    for page, metadata in sorted(app.env.metadata.items()):
        if not page.startswith("notebooks/"):
            continue
        for name, anchor in metadata.get("figures", {}).items():
            title = app.env.titles[page].astext()
            entries.append({"name": name, "page": page, "anchor": anchor, "title": title})
    return entries
