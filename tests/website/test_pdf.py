"""The PDF, printed from three pages of the site."""

import re
from collections import defaultdict

import pytest
from playwright.sync_api import Error
from pypdf import PdfReader, Transformation

from tools import pdf

CHAPTER = "notebooks/measuring_complexity"
PAGES = [CHAPTER, "book/glossary", "book/references"]


@pytest.fixture(scope="module")
def book(chromium, html, tmp_path_factory):
    path = tmp_path_factory.mktemp("pdf") / "book.pdf"
    pdf.print_book(chromium, html, PAGES, path)
    return PdfReader(path)


@pytest.fixture(scope="module")
def lines(book):
    """Give the lines of each page, by the number that a viewer shows for it."""
    return dict(zip(book.page_labels, map(read, book.pages), strict=True))


def read(page):
    """Give a page's lines of text from the top down, by their height in points."""
    by_height = defaultdict(str)

    def note(text, to_page, from_text, *_):
        _, height = Transformation(to_page).apply_on(from_text[4:])
        by_height[round(height)] += text

    page.extract_text(visitor_text=note)
    downwards = sorted(by_height.items(), reverse=True)
    return {height: text.strip() for height, text in downwards if text.strip()}


def links(book):
    annotations = [annotation for page in book.pages for annotation in page.annotations or []]
    return [annotation.get_object() for annotation in annotations]


def landing(book, lines, link):
    """Give the first line in view after following a link."""
    page, _, _, top, _ = link["/Dest"]
    number = book.page_labels[book.get_page_number(page)]
    return next(text for height, text in lines[number].items() if height < top)


def test_pages_are_numbered_on_from_chapter_to_chapter(book, lines):
    assert book.page_labels[:3] == ["i", "ii", "1"]
    for number in book.page_labels[1:]:
        *_, foot = lines[number].values()
        assert foot == number


def test_the_contents_give_the_page_of_each_heading(book, lines, soups, html):
    listed = re.findall(r"^(.+) (\d+)$", book.pages[1].extract_text(), re.MULTILINE)
    headings = []
    for name in PAGES:
        headings += soups[html / f"{name}.html"].select("article :is(h1, h2)")
    assert [title for title, _ in listed] == [heading.text.rstrip("#") for heading in headings]
    for title, number in listed:
        assert title in lines[number].values()


def test_a_link_to_the_glossary_lands_on_its_term(book, lines, soups, html):
    glossary = soups[html / "book/glossary.html"]
    used = soups[html / f"{CHAPTER}.html"].select("article a[href*='#term-']")
    terms = {glossary.find(id=link["href"].split("#")[1]).text.rstrip("#") for link in used}
    assert terms

    landings = {landing(book, lines, link) for link in links(book) if "/Dest" in link}
    assert terms <= landings


def test_only_links_to_other_websites_leave_the_pdf(book):
    addresses = [link["/A"]["/URI"] for link in links(book) if "/A" in link]
    assert any(address.startswith("https://doi.org/") for address in addresses)
    assert not any("127.0.0.1" in address for address in addresses)


def test_bookmarks_lead_to_parts_chapters_and_sections(book, lines):
    contents, part, [chapter, sections], *_ = book.outline
    assert (contents.title, part.title) == ("Contents", "Theory")
    for bookmark in [contents, chapter, *sections]:
        number = book.page_labels[book.get_destination_page_number(bookmark)]
        assert bookmark.title in lines[number].values()


def test_each_solution_is_printed_under_a_label(lines, soups, html):
    solutions = soups[html / f"{CHAPTER}.html"].select(".tag_solution .cell_input")
    printed = [line for page in lines.values() for line in page.values()]
    labelled = [printed[i + 1] for i, line in enumerate(printed) if line == "Solution"]
    assert labelled == [code.pre.text.splitlines()[0] for code in solutions]
    assert labelled


def test_the_pdf_has_the_books_title(book):
    assert book.metadata.title.startswith("Policy compression")


def test_a_failed_run_leaves_the_earlier_pdf(chromium, html, tmp_path):
    path = tmp_path / "book.pdf"
    path.write_bytes(b"the earlier PDF")
    with pytest.raises(Error):
        pdf.print_book(chromium, html, ["book/verdicts", "book/missing"], path)
    assert path.read_bytes() == b"the earlier PDF"
    assert list(tmp_path.iterdir()) == [path]
