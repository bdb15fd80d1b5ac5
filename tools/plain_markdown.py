"""Rewrite the chapters' MyST as Markdown that any notebook editor shows.

Only what the chapters use is rewritten. A test parses the result, and fails on any other MyST.
"""

import posixpath
import re
from functools import cache
from urllib.parse import quote

from pybtex.database import Entry, parse_file
from sphinxcontrib.bibtex.style.referencing.author_year import AuthorYearReferenceStyle

from . import repository
from .files import ROOT

#: "[words](task1.ipynb#verdicts)". The page or the anchor may be missing.
#: Either may be a field of an f-string, since the pattern is also applied to code.
_LINK = re.compile(
    r"\[(?P<words>[^\[\]]+)\]"
    r"\((?!\))(?:(?P<page>[\w./{}-]+)\.(?:ipynb|md))?(?P<anchor>#[\w{}-]+)?\)"
)
#: "{term}`policy`", or "{term}`policies <policy>`".
_TERM = re.compile(r"\{term\}`(?P<words>[^`<]+?)(?:\s*<(?P<term>[^`>]+)>)?`")
#: "{cite:t}`lai2024`", or "{cite:p}`hick1952,hyman1953`".
_CITATION = re.compile(r"\{cite:(?P<style>[pt])\}`(?P<keys>[\w,\s]+)`")
#: "(name)=" on a line of its own, which names the next heading.
_TARGET = re.compile(r"^\([\w-]+\)=\n", re.MULTILINE)


def bibliography_files() -> list[str]:
    """List the files that hold the book's references."""
    return sorted(map(str, ROOT.glob("book/references/*.bib")))


def rewrite(text: str, chapter: str) -> str:
    """Resolve the links and roles in a chapter's Markdown, or in the strings of its code."""
    text = _TARGET.sub("", text)
    text = _LINK.sub(lambda link: _resolve_link(link, chapter), text)
    text = _TERM.sub(_resolve_term, text)
    return _CITATION.sub(_resolve_citation, text)


def _link(words: str, url: str | None) -> str:
    """Link some words, or give them alone if there is no address."""
    return f"[{words}]({url})" if url else words


def _resolve_link(link: re.Match[str], chapter: str) -> str:
    """Point a link at the site, even within a chapter: each editor names headings its own way."""
    page = posixpath.normpath(f"notebooks/{link['page'] or chapter}")
    return _link(link["words"], repository.page_url(page, link["anchor"] or ""))


def _resolve_term(role: re.Match[str]) -> str:
    """Link a term to the glossary."""
    term = " ".join((role["term"] or role["words"]).split())
    # Sphinx makes the anchor from the glossary's own capitals, with hyphens for punctuation.
    anchor = re.sub(r"\W+", "-", _glossary_lines()[term.lower()])
    return _link(role["words"], repository.page_url("book/glossary", f"#term-{anchor}"))


@cache
def _glossary_lines() -> dict[str, str]:
    """Give the glossary's lines by their lower case. Each term has a line to itself."""
    glossary = (ROOT / "book" / "glossary.md").read_text(encoding="utf-8")
    return {line.lower(): line for line in glossary.splitlines()}


def _resolve_citation(role: re.Match[str]) -> str:
    """Word a citation as the site does: "Hyman [1953]", or "[Hick, 1952, Hyman, 1953]"."""
    entries = [_bibliography()[key.strip()] for key in role["keys"].split(",")]
    entries.sort(key=lambda entry: (_authors(entry), entry.fields["year"]))
    parts = []
    for entry in entries:
        year = entry.fields["year"]
        if role["style"] == "t":
            parts.append(f"{_authors(entry)} [{_link(year, _url(entry))}]")
        else:
            parts.append(_link(f"{_authors(entry)}, {year}", _url(entry)))
    joined = ", ".join(parts)
    return joined if role["style"] == "t" else f"[{joined}]"


@cache
def _bibliography() -> dict[str, Entry]:
    """Give the book's references by key."""
    entries: dict[str, Entry] = {}
    for path in bibliography_files():
        entries.update(parse_file(path).entries)
    return entries


def _authors(entry: Entry) -> str:
    """Name a work's authors, by the template that the site's citations use."""
    style = AuthorYearReferenceStyle()
    template = style.person.names("author", full=False)
    return str(template.format_data({"entry": entry, "style": style}))


def _url(entry: Entry) -> str | None:
    """Give a work's own address, or else that of the site's bibliography."""
    if "doi" in entry.fields:
        return f"https://doi.org/{quote(entry.fields['doi'])}"  # A DOI can hold brackets.
    return entry.fields.get("url") or repository.page_url("book/references", "#bibliography")
