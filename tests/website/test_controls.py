"""Sliders, menus, drawers and enlarged figures."""

import pytest
from playwright.sync_api import expect

from pcutils.data import results
from tools import gather, notebook
from tools.files import NOTEBOOKS

pytestmark = pytest.mark.xdist_group("site")
EXPLORABLE_CHAPTERS = [
    f"notebooks/{name}"
    for name in gather.chapters()
    if "explorable(" in notebook.code(notebook.read(NOTEBOOKS / f"{name}.ipynb"))
]
each_explorable = pytest.mark.parametrize("name", ["book/index", *EXPLORABLE_CHAPTERS])
DRAWN = "root => JSON.stringify([...root.querySelectorAll('.js-plotly-plot')].map(p => p.data))"
IS_BACK_ON_THE_PAGE = "history.state?.enlarged === undefined"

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


@each_explorable
def test_every_control_changes_its_figure(visit, name):
    figure = visit(name).locator(".explorable").first
    expect(figure.locator(".main-svg").first).to_be_visible()
    controls = figure.locator(".controls select, .controls input").all()
    assert controls
    for control in controls:
        before = figure.evaluate(DRAWN)
        for key in ("Home", "End"):
            if figure.evaluate(DRAWN) == before:
                control.press(key)
        assert figure.evaluate(DRAWN) != before


@each_explorable
def test_a_figure_keeps_its_size_as_its_controls_and_the_window_move(visit, name):
    page = visit(name)
    expect(page.locator(".explorable .main-svg").first).to_be_visible()
    for figure in page.locator(".explorable").all():
        first = figure.evaluate(SIZES)
        assert min(height for _, height in first) >= 250
        for control in figure.locator(".controls select, .controls input").all():
            for key in ("Home", "End", "ArrowUp", "ArrowDown", "ArrowDown", "Home") * 2:
                control.press(key)
                assert figure.evaluate(SIZES) == first
        for width in (375, 700, 375, page.viewport_size["width"]):
            page.set_viewport_size({"width": width, "height": 700})
            figure.evaluate(SIZES)
            assert min(height for _, height in figure.evaluate(SIZES)) >= 200
        assert figure.evaluate(SIZES) == first


def test_hovering_names_a_participant(visit):
    figure = visit("notebooks/individual_differences").locator(".explorable")
    figure.locator(".scatterlayer .point").first.hover(force=True)
    expect(figure.locator(".hovertext")).to_contain_text("Participant")


@each_explorable
def test_on_a_phone_the_controls_and_their_panels_share_one_screen(visit, name):
    figure = visit(name, phone=True).locator(".explorable").first
    expect(figure.locator(".main-svg").first).to_be_visible()
    figure.evaluate("figure => figure.scrollIntoView({ behavior: 'instant' })")
    for part in figure.locator(".controls, .js-plotly-plot").all():
        expect(part).to_be_in_viewport(ratio=0.99)


def test_after_back_a_figure_agrees_with_its_controls(visit):
    page = visit("notebooks/individual_differences")
    figure = page.locator(".explorable")
    figure.get_by_role("combobox", name="Task").select_option("3")
    visit("book/verdicts").go_back()
    page.wait_for_function(
        """() => document.querySelector('.explorable p').textContent.startsWith(
            `Task ${document.querySelector('.explorable select')?.selectedOptions[0].text},`)"""
    )


def test_the_scorecard_filters_and_keeps_its_filter_after_back(visit):
    wanted = results.load("scorecard.csv").query("paper == 'lai2024' and verdict == 'last digit'")
    page = visit("notebooks/scorecard")
    page.get_by_role("combobox", name="Paper").select_option("Lai 2024")
    page.get_by_role("combobox", name="Verdict").select_option("last digit")
    rows = page.locator(".tag_scorecard-table tbody tr:visible")
    expect(rows).to_have_count(len(wanted))
    rows.first.get_by_role("link").click()
    page.wait_for_url(f"**/{wanted['chapter'].iloc[0]}.html#*")
    page.go_back()
    expect(page.get_by_role("combobox", name="Verdict")).to_have_value("last digit")
    expect(rows).to_have_count(len(wanted))


def test_a_tap_enlarges_a_figure_and_each_way_out_closes_it(visit):
    page = visit("notebooks/set_size", phone=True)
    figure = page.locator("#lai-fig-6b img")
    dialog = page.get_by_role("dialog")
    close = dialog.get_by_role("button", name="Close")
    ways_out = [close.click, dialog.get_by_role("img").click, lambda: close.press("Escape")]
    for leave in [*ways_out, page.go_back] * 2:
        figure.click()
        assert (
            dialog.get_by_role("img").bounding_box()["width"] > 2 * figure.bounding_box()["width"]
        )
        expect(dialog.get_by_text("Scroll sideways")).to_be_visible()
        leave()
        expect(dialog).to_have_count(0)
        page.wait_for_function(IS_BACK_ON_THE_PAGE)
        expect(figure).to_be_in_viewport()


def test_an_enlarged_figure_is_one_step_of_the_history(visit):
    visit("book/verdicts")
    page = visit("notebooks/set_size")
    dialog = page.get_by_role("dialog")
    page.locator("#lai-fig-6b img").click()
    page.go_back()
    expect(dialog).to_have_count(0)
    page.go_forward()
    expect(dialog).to_be_visible()
    dialog.get_by_role("button", name="Close").click()
    page.wait_for_function(IS_BACK_ON_THE_PAGE)
    page.go_back()
    page.wait_for_url("**/verdicts.html")


def test_closing_a_figure_returns_to_it_and_not_to_the_anchor_of_the_address(visit):
    page = visit("notebooks/task1", "#lai-fig-3")
    page.evaluate("typeset")
    figure = page.locator("#lai-fig-4c button.enlarge")
    figure.press("Enter")
    page.get_by_role("dialog").press("Escape")
    page.wait_for_function(IS_BACK_ON_THE_PAGE)
    expect(figure).to_be_focused()
    expect(figure).to_be_in_viewport()


def test_dark_mode_dims_no_figure(visit):
    page = visit("notebooks/set_size")
    page.evaluate("document.documentElement.dataset.theme = 'dark'")
    page.locator("#lai-fig-6b img").click()
    for image in page.locator("dialog img, article img").all():
        expect(image).to_have_css("filter", "none")


def test_on_a_phone_the_drawers_open_and_close_after_a_choice(visit):
    page = visit("notebooks/set_size", phone=True)
    drawer = page.get_by_role("dialog")
    for heading in ("Exercises", "The data and the measure") * 2:
        page.locator(".secondary-toggle:visible").first.click()
        drawer.get_by_role("link", name=heading).click()
        expect(drawer).to_have_count(0)
        expect(page.get_by_role("heading", name=heading)).to_be_in_viewport()
    page.locator(".primary-toggle:visible").first.click()
    drawer.get_by_role("link", name="Measuring complexity").click()
    page.wait_for_url("**/measuring_complexity.html")


def test_an_exercise_folds_its_solution_and_its_meaning(visit):
    page = visit("notebooks/set_size")
    expect(page.locator(".tag_exercise pre").first).to_be_visible()
    for tag, prompt in [("solution", "Show a solution"), ("answer", "Show what it means")]:
        cell = page.locator(f".tag_{tag}").first
        expect(cell.locator(".cell_output")).to_be_hidden()
        cell.get_by_text(prompt).click()
        expect(cell.locator(".cell_output")).to_be_visible()
    assert page.locator(".tag_answer .cell_input").count() == 0
