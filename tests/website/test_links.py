"""A link or a search lands on its answer."""

import re
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from pcutils.data import results

pytestmark = pytest.mark.xdist_group("site")
BACK_WITHIN_THE_PAGE = """() => new Promise(resolve => {
    addEventListener('hashchange', () => resolve());
    history.back();
})"""


def target(soups, page, link):
    url = urlsplit(link["href"])
    return soups[(page.parent / url.path).resolve()].find(id=url.fragment)


def assert_shows_target(page, selector):
    """Check that, once the page has settled, a part lies wholly between the header and the foot."""
    page.evaluate("typeset")
    expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    header = page.locator(".bd-header-article").bounding_box()
    assert page.locator(selector).bounding_box()["y"] >= header["y"] + header["height"]


def test_each_entry_of_the_index_has_its_own_figure_or_table(html, soups):
    page = html / "book" / "figures.html"
    places = {"lai": [], "liu": []}
    for row in soups[page].select("article tbody tr"):
        for link in row.select("a"):
            anchor = target(soups, page, link)
            if "Fig" in row.td.text:
                place = anchor if anchor.name == "div" else anchor.parent
                assert len(place.select("img")) == 1, link["href"]
            else:
                place = anchor.find_next("table")
            if anchor["id"] not in ("lai-fig-2a", "liu-fig-5i"):  # Drawn with 1C, and with S6A.
                places[anchor["id"][:3]].append(id(place))
    assert all(len(set(own)) == len(own) > 0 for own in places.values())


@pytest.mark.parametrize("phone", [False, True])
def test_the_index_opens_a_folded_figure_and_shows_it(visit, phone):
    page = visit("book/figures", phone=phone)
    page.locator("a[href$='#liu-fig-3b']").click()
    expect(page.locator("#liu-fig-3b img")).to_be_in_viewport(ratio=0.9)
    other = page.locator("#liu-s4-fig")
    expect(other.locator("summary").first).to_contain_text("Show Liu S4 Fig")
    expect(other.locator("img")).to_be_hidden()
    page.evaluate("location.hash = 'liu-s4-fig'")
    expect(other.locator("img")).to_be_in_viewport(ratio=0.9)


def test_each_result_that_is_no_match_leads_to_both_numbers_and_a_reason(html, soups):
    page = html / "notebooks" / "scorecard.html"
    rows = [row.select("td") for row in soups[page].select(".tag_scorecard-table tbody tr")]
    apart = [cells for cells in rows if cells[3].text != "matches"]
    assert len(apart) == (results.load("scorecard.csv")["verdict"] != "matches").sum() > 0
    for quantity, printed, ours, *_, note in apart:
        text = target(soups, page, quantity.a).text
        assert re.sub(r"Judged within ±[\d.]+", "", note.text).strip(), quantity.text
        assert all(cell.text in text for cell in (quantity, printed, ours, note))


def test_the_scorecard_opens_the_reason_and_shows_it(visit):
    page = visit("notebooks/scorecard", phone=True)
    page.locator("tr", has_text="Liu 2025").get_by_role("link", name="mean payout").click()
    expect(page.locator("p:target")).to_be_in_viewport(ratio=1)
    expect(page.locator("p:target")).to_contain_text("The paper prints 7.43")


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Fig 5C", ["Lai Fig 5C", "Liu Fig 5C"]),
        ("Lai 5C", ["Lai Fig 5C"]),
        ("Liu & Gershman (2025), 5c", ["Liu Fig 5C"]),
        ("Lai et al. 5C", ["Lai Fig 5C"]),
        ("5C", ["Lai Fig 5C", "Liu Fig 5C"]),
        ("liu s4", ["Liu S4 Fig"]),
        ("Fig 4B", ["Lai Fig 4B", "Liu Fig 4B"]),
        ("liu figure 3b", ["Liu Fig 3B"]),
        ("Lai Fig. S3", ["Lai S3 Fig"]),
        ("Table 2", ["Lai Table 2"]),
    ],
)
def test_a_search_for_a_figure_finds_it_first(visit, query, first):
    links = visit("search", f"?q={quote(query)}").locator("ul.search > li > a")
    for place, name in enumerate(first):
        expect(links.nth(place)).to_contain_text(name)


@pytest.mark.parametrize(("query", "title"), [("Task 3", "Task 3:"), ("set size", "Set size:")])
def test_a_search_for_a_chapter_finds_it_first(visit, query, title):
    links = visit("search", f"?q={quote(query)}").locator("ul.search > li > a")
    expect(links.first).to_contain_text(title)


@pytest.mark.parametrize("query", ["Lai Task 1", "Lai 2024", "Lai"])
def test_a_search_for_something_else_names_no_figure(visit, query):
    page = visit("search", f"?q={query}")
    expect(page.locator("ul.search > li").first).to_be_visible()
    assert page.evaluate("query => figuresNamed(query)", query) == []


def test_a_search_leads_to_the_figure_and_leaves_out_folded_code(visit):
    page = visit("search", "?q=Lai Fig 6B")
    excerpt = page.locator("ul.search .context").first
    expect(excerpt).to_contain_text("Redraws Lai & Gershman")
    assert "book.figure" not in excerpt.inner_text() and '"""' not in excerpt.inner_text()
    page.locator("ul.search a").first.click()
    expect(page.locator("#lai-fig-6b img")).to_be_in_viewport(ratio=0.9)
    visit("search", "?q=jackknife")
    expect(page.locator("#search-results")).to_contain_text("Measuring complexity")
    visit("search", "?q=sharey")
    expect(page.locator("#search-results")).to_contain_text("did not match")


def test_the_front_page_leads_from_anywhere_on_a_card_or_a_claim(visit):
    findings = results.load("findings.csv")
    page = visit("book/index")
    expect(page.locator(".explorable input")).to_be_in_viewport()
    expect(page.locator("#what-we-found ol > li")).to_have_count(5)
    expect(page.locator(".claims li")).to_have_count(len(findings))
    page.locator(".sd-card", has_text="Check the papers").click(position={"x": 8, "y": 8})
    page.wait_for_url("**/scorecard.html")
    first = findings.iloc[0]
    visit("book/index").locator(".claims svg").first.click()
    box = page.locator(".claim-box:target")
    expect(box).to_contain_text(first["claim"])
    box.get_by_role("link", name="See the analysis").click()
    expect(page.get_by_role("heading", name=first["heading"])).to_be_in_viewport()


def test_each_claim_leads_to_a_box_of_its_own_with_the_same_mark_and_numbers(html, soups):
    front = html / "book" / "index.html"
    rows = soups[front].select(".claims a")
    assert len({row["href"] for row in rows}) == len(results.load("findings.csv"))
    for row in rows:
        box = target(soups, front, row)
        assert "claim-box" in box["class"]
        assert box.svg == row.svg
        assert box.select_one(".effect") == row.select_one(".effect")
        assert "See the analysis" in box.text

    listed = soups[html / "book" / "findings.html"].select("article li a")
    assert {link["href"] for link in listed} == {row["href"] for row in rows}


@pytest.mark.parametrize("chapter", results.load("findings.csv")["chapter"].unique())
def test_on_a_phone_a_claims_link_shows_that_claim_and_highlights_it(visit, chapter):
    page = visit("book/index", phone=True)
    links = page.locator(f".claims a[href*='/{chapter}.html']")
    *others, _ = links.evaluate_all("links => links.map(link => link.hash)")
    links.last.click()
    page.wait_for_url(f"**/{chapter}.html#*")
    assert_shows_target(page, ".claim-box:target")
    for address in others:
        page.evaluate("address => location.hash = address", address)
        assert_shows_target(page, f".claim-box{address}:target")

    outlines = page.locator(".claim-box").evaluate_all(
        "boxes => boxes.map(box => getComputedStyle(box).outlineStyle)"
    )
    assert outlines.count("solid") == 1


@pytest.mark.parametrize("phone", [False, True])
def test_a_link_does_not_overshoot_its_figure(visit, phone):
    page = visit("book/figures", phone=phone)
    page.locator("a[href$='#lai-fig-8e']").click()
    page.wait_for_url("**/individual_differences.html#*")
    assert_shows_target(page, "#lai-fig-8e img")
    # Smooth scrolling overshoots only sometimes, depending on the order in which a page loads.
    expect(page.locator("html")).to_have_css("scroll-behavior", "auto")


def test_back_returns_to_where_the_reader_was_and_not_to_the_anchor_before(visit):
    page = visit("notebooks/task1", "#lai-fig-3")
    page.reload()  # Until then, Chromium itself goes back to the anchor, on any site.
    page.evaluate("typeset")
    link = page.get_by_role("link", name="See the analysis").first
    link.click()
    expect(link).not_to_be_in_viewport()
    page.evaluate(BACK_WITHIN_THE_PAGE)
    expect(link).to_be_in_viewport()


@pytest.mark.parametrize("task", [1, 2, 3])
def test_a_task_links_its_frontier_to_the_explorable_one(visit, task):
    page = visit(f"notebooks/task{task}")
    page.locator("article a[href$='#try-it-for-yourself']").first.click()
    expect(page.locator("#try-it-for-yourself .explorable input").first).to_be_in_viewport()
