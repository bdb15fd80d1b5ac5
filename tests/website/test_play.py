"""The task that a reader plays: its trials, its numbers, its words and its saved files."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tools.files import ROOT
from tools.play import DEADLINES_MS, N_TRIALS, PAGE, REWARDS
from tools.slow.play import change_in_complexity

from . import players
from .conftest import PATIENCE, PHONE
from .players import CONDITIONS, Player, summarize
from .test_pages import STILL

pytestmark = pytest.mark.xdist_group("site")
#: For each kind of player, phrases that their results must have, and phrases that they must not.
PHRASES = {
    players.typical: (["bits wide", "took A1 in"], ["only one action", "Every answer"]),
    players.perfect: (
        ["equally complex", "The change is 0.00 bits", "Every answer in the hurried block"],
        ["above the frontier"],
    ),
    players.one_action: (
        ["equally complex", "took only one action", "above the frontier", "20 of 20"],
        ["Every answer", "below zero", "Misses can"],
    ),
    players.gives_up_when_hurried: (["was simpler in the hurried"], ["could be chance"]),
    players.wakes_up_when_hurried: (["was more complex in the hurried"], ["was simpler"]),
    players.never_answers_s3: (["too few answers", "never answered the"], ["The change is"]),
    players.too_slow_when_hurried: (
        ["too few answers", "In the hurried block, you missed every trial"],
        ["The change is", "In the relaxed block, you"],
    ),
}


@pytest.fixture
def phone(chromium, html):
    """The page on a touch screen, opened from the disk. It may ask for nothing but files."""
    problems = []
    with chromium.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda r: r.url.startswith("file:") or problems.append(r.url))
        page.goto((html / f"{PAGE}.html").as_uri())
        yield page
    assert problems == []


def printed(value):
    return f"{value:z.2f}".replace("-", "−")


def table_on(page):
    """Give the page's measures of each condition, as text."""
    cells = page.locator("#play-numbers td").all_inner_texts()
    return {"relaxed": cells[0::2], "hurried": cells[1::2]}


def as_on_the_page(row):
    counts = [str(row["n_trials"]), str(row["n_missed"])]
    if row["n_trials"] == 0:
        return [*counts, "–", "–", "–", "–"]
    interval = f"{printed(row['complexity_low'])} to {printed(row['complexity_high'])}"
    rt = str(int(row["rt"] + 0.5))
    return [*counts, printed(row["reward"]), printed(row["complexity"]), interval, rt]


def check_table(shown, summary):
    """Compare the page's table with one person's rows of a summary."""
    for _, row in summary.iterrows():
        assert shown[row["condition"]] == as_on_the_page(row)


def check_file(path, player):
    """The file must hold what the player saw and did, under the task's rules."""
    saved = pd.read_csv(path, dtype=str, keep_default_na=False)
    log = pd.DataFrame(player.log)
    assert saved[["shape", "key", "rt"]].equals(log[["shape", "key", "rt"]])
    assert (saved["reward"] == "1").equals(log["feedback"] == "+1 point")
    assert (saved["action"] == "miss").equals(log["feedback"] == "Too slow!")
    assert saved.groupby(["block", "state", "shape"]).size().tolist() == [N_TRIALS // 3] * 6
    assert saved["shape"].nunique() == 6
    assert set(saved["order"]) == {f"{saved['condition'][0]}-first"}
    assert set(saved["participant"]) == {path.stem}

    answered = saved[saved["action"] != "miss"]
    chance = REWARDS[answered["state"].astype(int) - 1, answered["action"].astype(int) - 1]
    certain = chance != 0.5
    assert (answered["reward"].astype(int) == chance)[certain].all()


def check_policies(page, trials):
    answered = trials.query("action != 'miss'")
    for table, condition in zip(page.locator(".play-policy").all(), CONDITIONS, strict=True):
        for state, own in answered[answered["condition"] == condition].groupby("state"):
            cells = table.locator("tr").nth(state).locator("td").all_inner_texts()
            shares = [100 * (own["action"] == action).mean() for action in "123"]
            assert [int(cell[:-1]) for cell in cells] == pytest.approx(shares, abs=0.501)


def check_results(page, path):
    trials = pd.read_csv(path, dtype={"action": str})
    summary = summarize(trials)
    check_table(table_on(page), summary.reset_index())
    check_policies(page, trials)
    assert page.locator(".play-point").count() == (summary["n_trials"] > 0).sum()

    words = page.inner_text("#play-results")
    assert "NaN" not in page.inner_html("#play-results") and "undefined" not in words
    if "The change is" in words:
        change = change_in_complexity(summary.loc["relaxed"], summary.loc["hurried"]).iloc[0]
        estimate, low, high = map(printed, change)
        sentence = f"{estimate} bits, with a 95% interval from {low} to {high}."
        assert sentence in words.replace("+", "")
    return words


def test_a_player_at_the_keyboard_gets_the_librarys_numbers(visit, tmp_path):
    page = visit(PAGE)
    player = Player(page, seed=1)
    player.play(players.typical)
    path = player.save(tmp_path)
    check_file(path, player)
    check_results(page, path)


@pytest.mark.parametrize("rule", PHRASES)
def test_each_kind_of_player_gets_the_librarys_numbers_and_true_words(visit, tmp_path, rule):
    page = visit(PAGE)
    player = Player(page)
    player.fill_in(rule)
    words = check_results(page, player.save(tmp_path))
    present, absent = PHRASES[rule]
    assert [phrase for phrase in present if phrase not in words] == []
    assert [phrase for phrase in absent if phrase in words] == []
    expect(page.locator("#play-simulated-label")).to_be_hidden()


def test_a_player_who_misses_every_trial_is_told_so(visit):
    page = visit(PAGE)
    Player(page).fill_in(players.asleep)
    assert page.inner_text("#play-findings").count("missed every trial") == 2
    assert table_on(page)["hurried"] == ["0", str(N_TRIALS), "–", "–", "–", "–"]
    expect(page.locator(".play-point")).to_have_count(0)


def test_a_player_on_a_phone_gets_the_librarys_numbers_with_no_server(phone, tmp_path):
    player = Player(phone, touch=True)
    player.play(players.typical)
    expect(phone.locator("#play-headline")).to_be_in_viewport(ratio=1)
    path = player.save(tmp_path)
    check_file(path, player)
    check_results(phone, path)
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_on_a_phone_the_whole_task_is_in_sight_and_nothing_moves(phone):
    parts = phone.locator(".play-bar, .play-card, .play-feedback, .play-keys button")
    player = Player(phone, touch=True)
    player.choose("Play")
    places = [part.bounding_box() for part in parts.all()]
    for place in places:
        assert 0 <= place["x"] <= PHONE["width"] - place["width"]
        assert 0 <= place["y"] <= PHONE["height"] - place["height"]
    for step in (player.start, lambda: player.choose("K"), player.next_trial):
        step()
        assert [part.bounding_box() for part in parts.all()] == places
    assert player.n_done() == 1
    for part in parts.all():
        expect(part).to_have_css("touch-action", "manipulation")


def test_on_a_small_phone_held_sideways_the_instructions_need_no_scrolling(phone):
    phone.set_viewport_size({"width": 667, "height": 300})
    Player(phone, touch=True).choose("Play")
    message = phone.locator(".play-message")
    assert message.evaluate("box => box.scrollHeight - box.clientHeight") == 0


def test_only_a_fresh_plain_press_during_a_trial_is_an_answer(visit):
    page = visit(PAGE)
    page.evaluate("heard = []; addEventListener('keydown', event => heard.push(event.key))")
    player = Player(page)
    page.click("#play-start")
    page.keyboard.press("j")  # during the instructions
    player.choose("Start")
    page.keyboard.down("k")  # before the state appears
    page.clock.run_for(players.LEAD_IN_MS)
    page.keyboard.down("k")  # still held, so it repeats
    page.keyboard.up("k")
    for key in ("Control+j", "Alt+l", "Meta+j", "x", "ArrowRight", "ArrowLeft", "/"):
        page.keyboard.press(key)
    assert player.n_done() == 0

    page.keyboard.press("Shift+L")
    page.keyboard.press("j")  # during the feedback
    assert player.n_done() == 1
    player.next_trial()
    page.keyboard.press("2")
    player.next_trial()
    player.choose("J")  # Enter on its button
    block = player.blocks()[0]
    assert [block["actionOfKey"].index(trial["action"]) for trial in block["trials"]] == [2, 1, 0]

    player.choose("Stop")
    expect(page.locator("#play-resume")).to_be_focused()
    page.keyboard.press("j")
    page.keyboard.press("/")
    assert page.evaluate("heard") == ["j", "/"]  # The page has its keys back, and had none before.


@pytest.mark.parametrize("first", CONDITIONS)
def test_a_teachers_link_sets_the_first_block_whose_deadline_is_exact(visit, first):
    page = visit(PAGE)
    page.get_by_role("link", name=f"the {first} block first").click()
    page.wait_for_url(f"**/play.html?first={first}")
    player = Player(page)
    player.choose("Play")
    expect(page.locator(".play-title")).to_contain_text(first)
    player.start()
    page.clock.run_for(DEADLINES_MS[first] - 1)
    assert player.n_done() == 0
    page.clock.run_for(1)
    expect(page.locator(".play-feedback")).to_have_text("Too slow!")


@pytest.mark.parametrize(
    "leave",
    [
        "document.dispatchEvent(new Event('visibilitychange'))",
        "window.dispatchEvent(new Event('blur'))",
    ],
)
def test_leaving_the_tab_pauses_the_task_and_costs_no_trial(visit, leave):
    page = visit(PAGE)
    player = Player(page)
    player.choose("Play")
    player.start()
    page.keyboard.press("j")
    player.next_trial()
    interrupted = player.blocks()[0]["toCome"][0]
    page.evaluate(leave)
    page.clock.run_for(60_000)
    expect(page.locator(".play-title")).to_have_text("Paused")
    expect(page.locator(".play-state")).to_be_hidden()
    player.start("Carry on")
    page.keyboard.press("j")
    assert player.n_done() == 2
    assert player.blocks()[0]["toCome"][-1] == interrupted


def test_trials_outlast_a_stop_and_a_reload_and_are_discarded_only_by_consent(visit):
    page = visit(PAGE)
    player = Player(page)
    player.choose("Play")
    player.start()
    page.keyboard.press("j")
    page.keyboard.press("Escape")
    expect(page.locator("#play-resume")).to_be_focused()
    page.clock.run_for(60_000)
    page.reload()
    expect(page.locator("#play-status")).to_have_text("You stopped after 1 trial.")
    expect(page.locator("#play-results")).to_be_hidden()

    page.once("dialog", lambda question: question.dismiss())
    player.choose("Start afresh")
    assert player.n_done() == 1
    page.once("dialog", lambda question: question.accept())
    player.choose("Start afresh")
    assert player.n_done() == 0


def test_a_page_that_back_restores_keeps_the_trials_played_since(visit):
    page = visit(PAGE)
    player = Player(page)
    player.choose("Play")
    # Playwright turns off the cache that Back uses. So store a later play, and send Back's event.
    answers = [[[0, 500]] * 3, []]
    page.evaluate(players.FILL_IN, answers)
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
    assert page.inner_text("#play-status") == "You stopped after 3 trials."
    expect(page.locator("#play-dialog")).to_be_hidden()
    player.choose("Skip to a simulated player's results")
    assert player.n_done() == 3


def test_playing_again_asks_first_unless_the_trials_were_saved(visit, tmp_path):
    page = visit(PAGE)
    player = Player(page)
    player.fill_in(players.perfect)
    questions = []
    page.on("dialog", lambda question: (questions.append(question.message), question.dismiss()))
    player.choose("Play again")
    assert set(pd.read_csv(player.save(tmp_path))["seen_answer"]) == {"no"}
    player.choose("Play again")
    assert questions == [f"Discard your {2 * N_TRIALS} unsaved trials?"]
    assert player.n_done() == 0
    assert page.evaluate(players.STORED_PLAY)["seenAnswer"]


def test_the_answer_is_hidden_until_asked_for_and_a_simulation_says_what_it_is(visit):
    page = visit(PAGE)
    assert "common action" not in page.inner_text("article.bd-article")
    page.get_by_role("button", name="simulated player").click()
    expect(page.get_by_text("Simulated, not a person.")).to_be_in_viewport()
    expect(page.get_by_text("What paid.", exact=True)).to_be_visible()
    expect(page.locator("#play-save")).to_be_disabled()
    assert "your" not in page.inner_text("#play-results").lower()
    before = table_on(page)
    page.get_by_role("button", name="Simulate another").click()
    assert table_on(page) != before


def test_the_page_reads_in_print_and_without_javascript(visit, chromium, html):
    page = visit(PAGE)
    page.emulate_media(media="print")
    expect(page.get_by_text("Simulated, not a person.")).to_be_visible()
    expect(page.locator(".play-plane")).to_be_visible()
    expect(page.locator(".play-button:visible")).to_have_count(0)

    with chromium.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((html / f"{PAGE}.html").as_uri())
        text = page.inner_text("article.bd-article")
        assert "needs JavaScript" in text and "What paid." in text
        assert "The two policies" not in text and "will appear here" not in text
        expect(page.locator(".play-button:visible")).to_have_count(0)


def test_every_screen_is_accessible(visit):
    page = visit(PAGE, phone=True)
    page.add_style_tag(content=STILL)
    # Axe needs a running clock. So the task's own waits are held, and ended by calling `proceed`.
    page.evaluate("""() => {
        const real = setTimeout;
        const isTasks = () => new Error().stack.includes('runner.js');
        window.setTimeout = (then, ms) => isTasks() ? void (window.proceed = then) : real(then, ms);
    }""")

    def check(where):
        for theme in ("light", "dark"):
            page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
            options = {"resultTypes": ["violations"], "preload": False}
            found = Axe().run(page, where, options).response["violations"]
            assert [(theme, v["id"], v["nodes"][0]["html"][:200]) for v in found] == []

    page.click("#play-start")
    check("#play-dialog")
    page.click(".play-go")
    for phase in ("choice", "feedback"):
        page.evaluate("proceed()")
        expect(page.locator("#play-dialog")).to_have_attribute("data-phase", phase)
        check("#play-dialog")
    page.click(".play-stop")
    page.click("#play-simulate")
    check("article.bd-article")


def run_report(command, folder):
    """Run a command as a reader's shell would, and give its summary and the report's text."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    report = BeautifulSoup((folder / "results/report.html").read_text("utf-8"), "html.parser")
    return pd.read_csv(folder / "results/summary.csv"), " ".join(report.text.split())


def test_the_pages_command_reports_on_one_file_and_on_a_class(visit, tmp_path):
    page = visit(PAGE)
    command = page.inner_text("#save-your-trials pre").strip()
    shown = {}
    # The first never takes A2, so that file alone can't show how many actions there are.
    rules = [players.perfect, players.typical, players.typical, players.gives_up_when_hurried]
    for number, rule in enumerate(rules):
        page.evaluate("sessionStorage.clear()")
        visit(PAGE, f"?first={CONDITIONS[number % 2]}")
        player = Player(page, seed=number)
        player.fill_in(rule)
        shown[player.save(tmp_path).stem] = table_on(page)
        if number == 0:
            alone, _ = run_report(command, tmp_path)
            check_table(table_on(page), alone)
            assert alone["gap"].tolist() == pytest.approx([0, 0], abs=1e-6)

    summary, report = run_report(command, tmp_path)
    assert "4 people, with 2 runs each of 60 trials, and 2 conditions within people" in report
    assert "Compared within participants: 'condition'" in report
    assert "unclear" not in report
    assert set(summary["q_source"]) == {"supplied"}
    assert not summary["above_frontier"].any()
    for participant, rows in summary.groupby("participant"):
        check_table(shown[participant], rows)

    by_order, filtered = page.locator("#with-a-class code").all_inner_texts()
    _, report = run_report(f"{command} {by_order} {filtered}", tmp_path)
    assert "Compared between participants: 'order'" in report
