"""The built book, in a real browser."""

import os
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from pcutils.data import results
from tools import browser, build, gather, notebook
from tools.files import NOTEBOOKS, ROOT

pytestmark = pytest.mark.xdist_group("site")
each_page = pytest.mark.parametrize("name", gather.pages())
each_explorable = pytest.mark.parametrize(
    "name",
    [
        name
        for name in gather.chapters()
        if "explorable(" in notebook.code(notebook.read(NOTEBOOKS / f"{name}.ipynb"))
    ],
)
PATIENCE = 120_000  # Milliseconds. A busy machine must not fail a test.
expect.set_options(timeout=PATIENCE)

# Folds fade in and themes blend. Contrast is to be measured on the colours that they end at.
STILL = "*, ::before, ::after { animation: none !important; transition: none !important }"

# Plotly fits a responsive figure to its box a moment after drawing it, so that is waited for too.
SIZES = """async root => {
    const plots = [...root.querySelectorAll('.js-plotly-plot')];
    const sizes = () => plots.flatMap(plot => [plot, plot.querySelector('.main-svg')])
        .map(part => part.getBoundingClientRect())
        .map(box => [Math.round(box.width), Math.round(box.height)]);
    const drawn = sizes();
    await Promise.all(plots.map(plot => Plotly.Plots.resize(plot)));
    return [...drawn, ...sizes()];
}"""


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    output = tmp_path_factory.mktemp("site")
    build.render(stored=["task2"], output=output)
    return output / "_build" / "html"


@pytest.fixture(scope="module")
def chromium():
    if browser.find_chromium() is None:
        stop = pytest.fail if os.environ.get("PCUTILS_REQUIRE_BROWSER") else pytest.skip
        stop("Chromium is not on PATH")
    with browser.chromium() as running:
        yield running


@pytest.fixture
def visit(chromium, html):
    """Open pages, and fail afterwards on any console error, failed request or outside request."""
    problems = []
    with browser.serve(html) as address, chromium.new_context() as context:

        def refuse(route):
            problems.append(f"outside request: {route.request.url}")
            route.abort()

        context.route(lambda url: not url.startswith(address), refuse)
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("console", lambda m: m.type == "error" and problems.append(m.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("response", lambda r: r.status >= 400 and problems.append(r.url))

        def open_page(name):
            browser.visit(page, f"{address}/{name}.html")
            return page

        yield open_page
    assert problems == []


@pytest.fixture(scope="module")
def soups(html):
    pages = [path for path in html.rglob("*.html") if "_static" not in path.parts]
    return {path: BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser") for path in pages}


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


@pytest.mark.parametrize("name", gather.chapters())
def test_the_notebook_downloads(html, soups, name):
    page = html / "notebooks" / f"{name}.html"
    link = soups[page].select_one("a.btn-download-source-button")["href"]
    assert (page.parent / link).read_bytes() == (ROOT / "notebooks" / f"{name}.ipynb").read_bytes()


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


@each_explorable
def test_every_control_changes_its_figure(visit, name):
    figure = visit(f"notebooks/{name}").locator(".explorable").first
    expect(figure.locator(".main-svg").first).to_be_visible()
    drawn = "root => JSON.stringify([...root.querySelectorAll('.js-plotly-plot')].map(p => p.data))"
    controls = figure.locator(".controls select, .controls input").all()
    assert controls
    for control in controls:
        before = figure.evaluate(drawn)
        for key in ("Home", "End"):
            if figure.evaluate(drawn) == before:
                control.press(key)
        assert figure.evaluate(drawn) != before


@each_explorable
def test_a_figure_keeps_its_size_as_its_controls_and_the_window_move(visit, name):
    page = visit(f"notebooks/{name}")
    expect(page.locator(".explorable .main-svg").first).to_be_visible()
    for figure in page.locator(".explorable").all():
        first = figure.evaluate(SIZES)
        assert min(height for _, height in first) >= 300
        for control in figure.locator(".controls select, .controls input").all():
            for key in ("Home", "End", "ArrowUp", "ArrowDown", "ArrowDown", "Home") * 2:
                control.press(key)
                assert figure.evaluate(SIZES) == first
        for width in (375, 700, 375, page.viewport_size["width"]):
            page.set_viewport_size({"width": width, "height": 700})
            figure.evaluate(SIZES)
            assert [size[1] for size in figure.evaluate(SIZES)] == [size[1] for size in first]


def test_hovering_names_a_participant(visit):
    figure = visit("notebooks/individual_differences").locator(".explorable")
    figure.locator(".scatterlayer .point").first.hover(force=True)
    expect(figure.locator(".hovertext")).to_contain_text("Participant")


def test_the_scorecard_filters_and_leads_to_the_section(visit):
    wanted = results.load("scorecard.csv").query("paper == 'lai2024' and verdict == 'last digit'")
    page = visit("notebooks/scorecard")
    page.get_by_role("combobox", name="Paper").select_option("Lai 2024")
    page.get_by_role("combobox", name="Verdict").select_option("last digit")
    rows = page.locator(".tag_scorecard-table tbody tr:visible")
    expect(rows).to_have_count(len(wanted))
    rows.first.get_by_role("link").click()
    first = wanted.iloc[0]
    page.wait_for_url(f"**/{first['chapter']}.html#{first['section']}")


def test_search_finds_a_chapter(visit):
    page = visit("search")
    page.goto(f"{page.url}?q=jackknife")
    expect(page.locator("#search-results")).to_contain_text("Measuring complexity")


def test_the_contents_open_on_a_phone(visit):
    page = visit("book/index")
    page.set_viewport_size({"width": 375, "height": 700})
    page.locator(".primary-toggle:visible").first.click()
    expect(page.get_by_role("link", name="Measuring complexity")).to_be_in_viewport()
