"""Print the built book to ``_build/policy-compression.pdf``.

Chromium prints each page of the site as a chapter, in the styles of ``book/_static/print.css``,
once ``pdf.js`` has prepared it. The title page and the contents come from ``pdf.html``.
"""

import io
from pathlib import Path

import jinja2
import yaml
from playwright.sync_api import Browser, Page
from pypdf import PdfReader
from tqdm import tqdm

from . import browser
from .binding import Chapter, bind, by_part
from .files import BUILD, ROOT, write
from .gather import pages

TOOLS = Path(__file__).parent
OUTPUT = BUILD / "policy-compression.pdf"
#: Milliseconds to wait for a page. A busy machine is no reason to fail.
PATIENCE = 300_000


def print_page(page: Page) -> PdfReader:
    """Print what the browser shows."""
    printed = page.pdf(format="A4", print_background=True)
    return PdfReader(io.BytesIO(printed))


def print_chapters(page: Page, urls: list[str]) -> list[Chapter]:
    """Print some pages of the site, each numbered on from the one before."""
    prepare = (TOOLS / "pdf.js").read_text(encoding="utf-8")
    chapters = []
    first_page = 1
    for url in tqdm(urls, "Printing", unit="chapter"):
        browser.visit(page, url)
        headings = page.evaluate(prepare, {"urls": urls, "firstPage": first_page})
        printed = print_page(page)
        chapters.append(Chapter(url=url, first_page=first_page, printed=printed, **headings))
        first_page += len(printed.pages)
    return chapters


def print_front(page: Page, chapters: list[Chapter], about: dict[str, str]) -> PdfReader:
    """Print the title page and the table of contents."""
    source = (TOOLS / "pdf.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    page.goto("about:blank")  # Leave the last chapter, or links to it would count as local.
    page.set_content(template.render(parts=by_part(chapters), **about))
    return print_page(page)


def describe_book() -> dict[str, str]:
    """Give the book's title, author and version, as it asks to be cited."""
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    author = ", ".join(author["name"] for author in citation["authors"])
    return {"title": citation["title"], "author": author, "version": citation["version"]}


def print_book(chromium: Browser, site: Path, names: list[str], output: Path) -> int:
    """Print the pages `names` of a built site to one file, and give its number of pages."""
    about = describe_book()
    with browser.serve(site) as address, chromium.new_page(color_scheme="light") as page:
        page.set_default_timeout(PATIENCE)
        chapters = print_chapters(page, [f"{address}/{name}.html" for name in names])
        front = print_front(page, chapters, about)

    print("Adding the links and bookmarks.", flush=True)
    book = bind(front, chapters)
    book.add_metadata(
        {
            "/Title": about["title"],
            "/Author": about["author"],
            "/Subject": f"Version {about['version']}",
        }
    )
    content = io.BytesIO()
    book.write(content)
    write(output, content.getvalue())
    return len(book.pages)


def main() -> None:
    """Print the whole book."""
    if browser.find_chromium() is None:
        raise SystemExit(f"`make pdf` needs one of these on PATH: {', '.join(browser.NAMES)}.")
    with browser.chromium() as chromium:
        n_pages = print_book(chromium, BUILD / "html", pages(), OUTPUT)
    print(f"Wrote {OUTPUT.relative_to(ROOT)}, of {n_pages} pages.")


if __name__ == "__main__":
    main()
