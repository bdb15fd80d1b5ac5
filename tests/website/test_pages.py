"""Every page is whole, accessible and legible on a phone, and can be taken away to run."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe

from tools import downloads, gather, notebook, repository

pytestmark = pytest.mark.xdist_group("site")
each_page = pytest.mark.parametrize("name", gather.pages())
each_chapter = pytest.mark.parametrize("name", gather.chapters())
# Folds fade in and themes blend. Contrast is to be measured on the colours that they end at.
STILL = "*, ::before, ::after { animation: none !important; transition: none !important }"

# Tables and equations that are cut off with no cue, and words that a table's cell breaks.
ILLEGIBLE = r"""() => {
    const cut = [...document.querySelectorAll('article :is(table, div.math > mjx-container)')]
        .filter(part => part.getBoundingClientRect().right > innerWidth)
        .filter(part => !part.parentElement.previousElementSibling?.matches(
            '.scroll-cue:not([hidden])'
        ));
    const broken = [], range = new Range();
    for (const cell of document.querySelectorAll('article :is(td, th)')) {
        const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
        for (let text; (text = texts.nextNode());) {
            for (const word of text.data.matchAll(/[a-z]{4,}|[\d.]{4,}/gi)) {
                range.setStart(text, word.index);
                range.setEnd(text, word.index + word[0].length);
                if (range.getClientRects().length > 1) broken.push(word[0]);
            }
        }
    }
    return [...cut.map(part => part.textContent.slice(0, 60)), ...broken];
}"""
FRAMES = "async () => { for (const _ of Array(4)) await new Promise(requestAnimationFrame) }"


def test_no_link_or_image_is_broken(html, soups):
    ids = {path: {tag["id"] for tag in soup.select("[id]")} for path, soup in soups.items()}
    broken = []
    for path, soup in soups.items():
        for tag in soup.select("a[href], img[src]"):
            url = urlsplit(tag.get("href") or tag.get("src"))
            if not url.scheme:
                target = (path.parent / unquote(url.path)).resolve() if url.path else path
                if not target.exists() or (
                    url.fragment and unquote(url.fragment) not in ids[target]
                ):
                    broken.append((path.name, url.geturl()))
    assert broken == []


def test_only_a_chapter_that_was_not_executed_says_so(soups):
    marked = [
        path.stem for path, soup in soups.items() if "was not executed in this build" in soup.text
    ]
    assert marked == ["task2"]


@each_chapter
def test_a_chapter_offers_its_download_colab_and_binder(html, soups, name, monkeypatch):
    page = html / "notebooks" / f"{name}.html"
    ours, colab, binder, _ = (link["href"] for link in soups[page].select(".run-links a"))
    assert soups[page].select_one(".btn-download-source-button")["href"] == ours
    [only_copy] = html.rglob(f"{name}.ipynb")
    assert (page.parent / ours).resolve() == only_copy
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/book")
    assert only_copy.read_bytes() == notebook.to_bytes(downloads.generate(name))

    path = f"notebooks/{name}.ipynb"
    assert colab.endswith(f".google.com/github/owner/book/blob/generated-notebooks/{path}")
    assert binder.endswith(f"/v2/gh/owner/book/generated-notebooks?urlpath=lab/tree/{path}")


def test_every_link_from_a_download_finds_its_page_and_anchor(html, soups, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/book")
    places = set()
    for path, soup in soups.items():
        page = f"{repository.site_url()}/{path.relative_to(html).as_posix()}"
        places |= {page, *(f"{page}#{tag['id']}" for tag in soup.select("[id]"))}
    links = set()
    for path in html.rglob("*.ipynb"):
        links.update(re.findall(rf"\(({repository.site_url()}.*?)\)", path.read_text("utf-8")))
    links = {link for link in links if "{" not in link}  # The scorecard's code has a template.
    assert links and links - places == set()


@each_chapter
def test_a_download_words_its_citations_as_the_page_does(html, soups, name):
    on_page = soups[html / "notebooks" / f"{name}.html"].select(".bibtex-citation")
    cells = notebook.read(html / "_sources" / "notebooks" / f"{name}.ipynb").cells
    texts = [cell.source for cell in cells]
    words = re.sub(r"\[([^\[\]]*)\]\(http.*?\)", r"\1", " ".join(texts))
    assert [citation.text for citation in on_page if citation.text not in words] == []


def test_both_download_links_save_the_file_from_a_host_that_serves_it_as_text(html, visit):
    page = visit("notebooks/set_size")
    content = (html / "_sources" / "notebooks" / "set_size.ipynb").read_bytes()
    page.route("**/*.ipynb", lambda route: route.fulfill(body=content, content_type="text/plain"))
    for link in (".run-links a[download]", ".btn-download-source-button"):
        page.get_by_label("Download this page").hover()
        with page.expect_download() as saved:
            page.locator(link).click()
        assert saved.value.suggested_filename == "set_size.ipynb"
        assert saved.value.path().read_bytes() == content


def test_the_repository_is_named_only_when_it_is_known(html, soups, monkeypatch):
    front = soups[html / "book" / "index.html"]
    assert "pcutils[lab] @ https://github.com/owner/book/archive/main.zip" in front.text
    assert "Run it on Colab" in front.select_one("#run-it-yourself").text
    assert front.select_one("a.btn-source-repository-button")["href"].endswith("/owner/book")
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    assert repository.theme_options() == {}
    assert repository.run_online() == ""
    assert "http" not in repository.install() + repository.run_links("notebooks/task1")


def test_every_figure_is_a_vector(soups):
    images = [image["src"] for soup in soups.values() for image in soup.select(".cell_output img")]
    assert images and all(source.endswith(".svg") for source in images)


@each_page
def test_the_page_renders_and_is_accessible(visit, name):
    page = visit(name)
    page.add_style_tag(content=STILL)
    page.evaluate("document.querySelectorAll('article details').forEach(fold => fold.open = true)")
    assert page.locator("article .math:not(:has(mjx-container)), mjx-merror").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for theme in ("light", "dark"):
        page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        assert page.evaluate("document.getAnimations().length") == 0
        options = {"resultTypes": ["violations"], "preload": False}
        if theme == "dark":
            options["runOnly"] = ["color-contrast"]
        found = Axe().run(page, "article.bd-article", options).response["violations"]
        serious = [v for v in found if v["impact"] in ("serious", "critical")]
        assert [(theme, v["id"], v["nodes"][0]["html"][:200]) for v in serious] == []

    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")
    page.evaluate(FRAMES)
    assert page.evaluate(ILLEGIBLE) == []
    assert page.locator("article .scroll-cue:not([hidden]) + div.math").all_text_contents() == []
