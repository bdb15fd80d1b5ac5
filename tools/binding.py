"""Join chapters that were printed one by one into a PDF with links and bookmarks."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast
from urllib.parse import unquote, urldefrag

from pypdf import PdfReader, PdfWriter
from pypdf.constants import PageLabelStyle
from pypdf.generic import Destination, Fit, IndirectObject, NameObject

#: The top margin of ``print.css``, 20 mm, in points. Chromium records anchors too high by this.
TOP_MARGIN = 20 / 25.4 * 72


class Place(NamedTuple):
    """A page's printed number, and a height in points above its foot."""

    page: int
    height: float


@dataclass
class Chapter:
    """One page of the site, as printed. `sections` holds each section's anchor and title."""

    url: str
    part: str
    title: str
    sections: list[tuple[str, str]]
    first_page: int
    printed: PdfReader

    @cached_property
    def _anchors(self) -> dict[str, Destination]:
        """Give Chromium's named destinations by anchor. It writes each name as ``/anchor``."""
        named = self.printed.named_destinations
        return {unquote(name.removeprefix("/")): found for name, found in named.items()}

    def place(self, anchor: str = "") -> Place:
        """Find an anchor. One that isn't printed leads to the start of the chapter."""
        if anchor not in self._anchors:
            return Place(self.first_page, self.printed.pages[0].mediabox.top)
        found = self._anchors[anchor]
        pages_before = cast(int, self.printed.get_destination_page_number(found))
        height = cast(float, found.top) - TOP_MARGIN
        return Place(self.first_page + pages_before, height)


def by_part(chapters: list[Chapter]) -> list[tuple[str, list[Chapter]]]:
    """Group chapters under the names of their parts. The front page's part has no name."""
    groups = itertools.groupby(chapters, lambda chapter: chapter.part)
    return [(part, list(group)) for part, group in groups]


def bind(front: PdfReader, chapters: list[Chapter]) -> PdfWriter:
    """Join the title page and contents, `front`, to the chapters."""
    book = _Book(front, chapters)
    book.label_pages()
    book.redirect_links()
    book.add_bookmarks()
    return book.pdf


class _Book:
    """A PDF whose pages are numbered from the first chapter on."""

    def __init__(self, front: PdfReader, chapters: list[Chapter]) -> None:
        self.chapters = chapters
        self.n_front = len(front.pages)
        self.pdf = PdfWriter()
        for printed in [front, *(chapter.printed for chapter in chapters)]:
            for page in printed.pages:
                self.pdf.add_page(page)

    def label_pages(self) -> None:
        """Have a viewer show the numbers that are printed on the pages."""
        last = len(self.pdf.pages) - 1
        self.pdf.set_page_label(0, self.n_front - 1, PageLabelStyle.LOWERCASE_ROMAN)
        self.pdf.set_page_label(self.n_front, last, PageLabelStyle.DECIMAL)

    def redirect_links(self) -> None:
        """Turn each link to a page of the site into a jump within the PDF."""
        by_url = {chapter.url: chapter for chapter in self.chapters}
        for page in self.pdf.pages:
            for annotation in page.annotations or []:
                link = annotation.get_object()
                address, anchor = urldefrag(link["/A"]["/URI"])
                url = address.partition("?")[0]  # pdf.js adds a query.
                if url in by_url:
                    place = by_url[url].place(unquote(anchor))
                    del link["/A"]
                    link[NameObject("/Dest")] = self._destination(place).dest_array

    def add_bookmarks(self) -> None:
        """Bookmark the contents, and each part, chapter and section."""
        self.pdf.add_outline_item(title="Contents", page_number=1)  # after the title page
        for part, chapters in by_part(self.chapters):
            in_part = self._bookmark(part, chapters[0].place()) if part else None
            for chapter in chapters:
                in_chapter = self._bookmark(chapter.title, chapter.place(), in_part, is_open=False)
                for anchor, title in chapter.sections:
                    self._bookmark(title, chapter.place(anchor), in_chapter)
        self.pdf.page_mode = "/UseOutlines"

    def _bookmark(
        self, title: str, place: Place, parent: IndirectObject | None = None, is_open: bool = True
    ) -> IndirectObject:
        return self.pdf.add_outline_item(
            title=title,
            page_number=self._page(place),
            parent=parent,
            fit=Fit.xyz(top=place.height),
            is_open=is_open,
        )

    def _destination(self, place: Place) -> Destination:
        return Destination("", self._page(place), Fit.xyz(top=place.height))

    def _page(self, place: Place) -> IndirectObject:
        page = self.pdf.pages[self.n_front + place.page - 1]
        return cast(IndirectObject, page.indirect_reference)
