"""A Sphinx extension for what is particular to this book's pages."""

import os
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

from .files import ROOT
from .front import substitutions

#: The environment variable by which the build names the chapters that it could not execute.
STORED = "PCUTILS_STORED_CHAPTERS"


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension."""
    app.add_config_value("stored_chapters", os.environ.get(STORED, "").split(), "env")
    app.connect("config-inited", _configure, priority=100)
    app.connect("doctree-read", _mark_stored)
    app.connect("html-page-context", _add_scripts)
    app.connect("html-page-context", _fix_citation_roles)
    app.connect("build-finished", _copy_plotly)
    return {"parallel_read_safe": True}


def _configure(app: Sphinx, config: Config) -> None:
    config.bibtex_bibfiles = sorted(map(str, (ROOT / "book" / "references").glob("*.bib")))
    config.myst_substitutions = substitutions()


def _mark_stored(app: Sphinx, doctree: nodes.document) -> None:
    """Say, under a chapter's title, when its outputs are not from this build."""
    if app.env.docname in [f"notebooks/{name}" for name in app.config.stored_chapters]:
        text = (
            "The authors' data could not be reached, so this page was not executed in this build. "
            "It shows stored outputs from an earlier run on the real data."
        )
        next(doctree.findall(nodes.section)).insert(
            1, nodes.warning("", nodes.paragraph(text=text))
        )


def _add_scripts(app: Sphinx, page: str, _: str, context: dict[str, Any], doctree: Any) -> None:
    """Load each script only on the pages that use it, since Plotly is large."""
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
    if error is None:
        script = files("plotly") / "package_data" / "plotly.min.js"
        shutil.copyfile(str(script), Path(app.outdir) / "_static" / "plotly.min.js")
