"""Simulated readers, who play the page's task through its keys and buttons on a mock clock."""

import numpy as np

import pcutils
from tools.play import DEADLINES_MS, N_TRIALS, REWARDS

CONDITIONS = ["relaxed", "hurried"]
KEYS = "JKL"
# As in runner.js.
LEAD_IN_MS = 1000
BLANK_MS = 300
FEEDBACK_MS = 600
HOUR = 3600  # Seconds. The mock clock can only be stopped in its future.

BEST = REWARDS.argmax(axis=1)
STORED_PLAY = "JSON.parse(sessionStorage['policy-compression-play']).play"
# Gives the stored play its answers, a list for each block.
FILL_IN = f"""answers => {{
    const play = {STORED_PLAY};
    for (const block of play.blocks) {{
        for (const [action, rt] of answers.shift()) Task.finishTrial(block, action, rt);
    }}
    sessionStorage['policy-compression-play'] = JSON.stringify({{ play, seenAnswer: false }});
}}"""
SHAPE_ON_SHOW = "document.querySelector('[data-phase=choice] .play-state svg').ariaLabel"


def summarize(trials):
    """Give the library's measures of saved trials, by condition and participant."""
    by = ["participant", "condition"]
    summary = pcutils.summarize(trials, by=by, missed="miss", rt="rt", shuffles=0, frontier=False)
    return summary.set_index(["condition", "participant"]).sort_index()


# A rule gives the action to take in a state, or None for a miss. Both are numbered from 0.


def typical(condition, state, rng):
    if rng.random() < 0.05:
        return None
    attention = 0.8 if condition == "relaxed" else 0.5
    return BEST[state] if rng.random() < attention else rng.integers(3)


def perfect(condition, state, rng):
    return BEST[state]


def one_action(condition, state, rng):
    return 0


def gives_up_when_hurried(condition, state, rng):
    return BEST[state] if condition == "relaxed" else 2


def wakes_up_when_hurried(condition, state, rng):
    return BEST[state] if condition == "hurried" else rng.integers(3)


def never_answers_s3(condition, state, rng):
    return None if state == 2 else rng.integers(3)


def too_slow_when_hurried(condition, state, rng):
    return None if condition == "hurried" else typical(condition, state, rng)


def asleep(condition, state, rng):
    return None


class Player:
    """Someone at the page. `log` has the shape, key, time and feedback of each trial."""

    def __init__(self, page, seed=0, touch=False):
        self.page = page
        self.touch = touch
        self.rng = np.random.default_rng(seed)
        self.log = []
        page.clock.install(time=0)
        page.clock.pause_at(HOUR)
        # The page seeds each play from this source. Here it gives seed + 1, seed + 2 and so on.
        page.evaluate("seed => { crypto.getRandomValues = () => [++seed] }", seed)

    def choose(self, name):
        button = self.page.get_by_role("button", name=name, exact=True)
        if self.touch:
            button.tap()
        else:
            button.press("Enter")

    def start(self, name="Start"):
        """Leave a message, and wait for the next state."""
        self.choose(name)
        self.page.clock.run_for(LEAD_IN_MS)

    def blocks(self):
        return self.page.evaluate(STORED_PLAY)["blocks"]

    def n_done(self):
        return sum(len(block["trials"]) for block in self.blocks())

    def next_trial(self):
        self.page.clock.run_for(FEEDBACK_MS + BLANK_MS)

    def play(self, rule):
        """Play every trial through the keys or the buttons."""
        self.choose("Play")
        for block in self.blocks():
            self.start()
            buttons = [self.page.get_by_role("button", name=key, exact=True) for key in KEYS]
            self.places = [button.bounding_box() for button in buttons]
            for _ in range(N_TRIALS):
                self._play_trial(rule, block)
        self.choose("See my results")
        self.page.locator("#play-headline:focus").wait_for()

    def fill_in(self, rule):
        """Reach the results quickly, by writing the answers into the play that the tab keeps."""
        self.choose("Play")
        answers = []
        for block in self.blocks():
            states = [trial["state"] for trial in block["toCome"]]
            answers.append([self._answer(rule, block, state) for state in states])
        self.page.evaluate(FILL_IN, answers)
        self.page.reload()

    def save(self, folder):
        with self.page.expect_download() as saved:
            self.choose("Save my trials")
        path = folder / saved.value.suggested_filename
        saved.value.save_as(path)
        return path

    def _answer(self, rule, block, state):
        """Give an action and a response time, or two Nones for a miss."""
        action = rule(block["condition"], state, self.rng)
        if action is None:
            return [None, None]
        rt = self.rng.integers(200, DEADLINES_MS[block["condition"]])
        return [int(action), int(rt)]

    def _play_trial(self, rule, block):
        shape = self.page.evaluate(SHAPE_ON_SHOW)
        action, rt = self._answer(rule, block, block["shapeOfState"].index(shape))
        row = {"shape": shape, "key": "", "rt": ""}
        if action is None:
            self.page.clock.run_for(DEADLINES_MS[block["condition"]])
        else:
            key = block["actionOfKey"].index(action)
            self.page.clock.run_for(rt)
            self._press(key)
            row |= {"key": KEYS[key], "rt": str(rt)}
        row["feedback"] = self.page.evaluate("document.querySelector('.play-feedback').innerText")
        self.log.append(row)
        self.next_trial()

    def _press(self, key):
        if self.touch:
            place = self.places[key]
            self.page.touchscreen.tap(place["x"] + place["width"] / 2, place["y"] + 20)
        else:
            self.page.keyboard.press(KEYS[key].lower())
