"""A Sphinx extension for what is particular to this book's pages."""

import json
import os
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

from . import anchors, cells, downloads, gather, notebook, plain_markdown, play, repository
from .files import write
from .front import substitutions

#: The environment variable by which the build names the chapters that it could not execute.
STORED = "PCUTILS_STORED_CHAPTERS"


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.add_config_value("stored_chapters", os.environ.get(STORED, "").split(), "env")
    app.connect("config-inited", _configure, priority=100)
    # Nothing is written on entering or leaving this node, so only its children are shown.
    app.add_node(cells.Unsearched, html=(lambda *_: None, lambda *_: None))
    app.connect("source-read", cells.prepare)
    app.connect("doctree-read", cells.fold_code)
    app.connect("doctree-read", cells.wrap_equations)
    app.connect("doctree-read", anchors.add)
    app.connect("doctree-read", _anchor_slugs)
    app.connect("doctree-read", _mark_stored)
    app.connect("doctree-read", _add_run_links)
    app.connect("html-page-context", _add_scripts)
    app.connect("html-page-context", play.add_files)
    app.connect("html-page-context", _fix_citation_roles)
    app.connect("build-finished", _copy_plotly)
    app.connect("build-finished", _write_downloads)
    return {"parallel_read_safe": True}


def _configure(app: Sphinx, config: Config) -> None:
    """Add the settings that ``_config.yml`` can't hold, because they are computed."""
    config.bibtex_bibfiles = plain_markdown.bibliography_files()
    config.myst_substitutions = substitutions()
    config.html_theme_options |= repository.theme_options()


def _anchor_slugs(app: Sphinx, doctree: nodes.document) -> None:
    """Anchor each heading under the name that the chapters' links use, for their downloads.

    A link to "The paper's tests" says ``#the-papers-tests``, which is MyST's slug. Sphinx's own
    anchor is ``#the-paper-s-tests``, and MyST translates only the links within the site.
    """
    for section in doctree.findall(nodes.section):
        slug = section.get("slug")
        if slug and slug not in doctree.ids:
            section["ids"].append(slug)


def _mark_stored(app: Sphinx, doctree: nodes.document) -> None:
    """Say, under a chapter's title, when its outputs are not from this build."""
    if app.env.docname in [f"notebooks/{name}" for name in app.config.stored_chapters]:
        text = (
            "The authors' data could not be reached, so this page was not executed in this build. "
            "It shows stored outputs from an earlier run on the real data."
        )
        _put_under_title(doctree, nodes.warning("", nodes.paragraph(text=text)))


def _add_run_links(app: Sphinx, doctree: nodes.document) -> None:
    """Offer, under a chapter's title, the ways to run it."""
    if app.env.docname.startswith("notebooks/"):
        links = nodes.raw("", repository.run_links(app.env.docname), format="html")
        _put_under_title(doctree, cells.Unsearched("", "", links))


def _put_under_title(doctree: nodes.document, node: nodes.Node) -> None:
    top_section = next(doctree.findall(nodes.section))
    top_section.insert(1, node)  # Its first child is the title.


def _add_scripts(app: Sphinx, page: str, _: str, context: dict[str, Any], doctree: Any) -> None:
    """Load each script only on the pages that use it, since Plotly is large."""
    app.add_js_file("book.js", loading_method="defer")
    if page == "search":
        app.add_js_file(None, body=f"const FIGURES = {json.dumps(anchors.catalogue(app))};")
        app.add_js_file("search.js", loading_method="defer")
    if 'class="explorable"' in context.get("body", ""):
        app.add_js_file("plotly.min.js", loading_method="defer")
        app.add_js_file("explore.js", loading_method="defer")
    if "tag_scorecard-table" in context.get("body", ""):
        app.add_js_file("scorecard.js", loading_method="defer")


def _fix_citation_roles(app: Sphinx, page: str, _: str, context: dict[str, Any], tree: Any) -> None:
    """Replace a deprecated role of docutils, with which screen readers find an empty list."""
    if "body" in context:
        context["body"] = context["body"].replace('role="doc-biblioentry"', 'role="listitem"')


def _copy_plotly(app: Sphinx, error: Exception | None) -> None:
    """Serve Plotly from the installed package, so that no page makes an outside request."""
    if error is None:
        script = files("plotly") / "package_data" / "plotly.min.js"
        shutil.copyfile(str(script), Path(app.outdir) / "_static" / "plotly.min.js")


def _write_downloads(app: Sphinx, error: Exception | None) -> None:
    """Replace Sphinx's copy of each chapter's source, which both download buttons give."""
    if error is None:
        for name in gather.chapters():
            path = Path(app.outdir) / "_sources" / "notebooks" / f"{name}.ipynb"
            write(path, notebook.to_bytes(downloads.generate(name)))
