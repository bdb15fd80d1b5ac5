"""The statistics of the task that a reader plays, on many simulated players."""

import io

import numpy as np
import pandas as pd
import pytest

import pcutils
from pcutils.theory.softmax import describe
from tools.play import PAGE, REWARDS

from .players import BEST, CONDITIONS, summarize

pytestmark = pytest.mark.xdist_group("site")
# The book's standards for a statistic, from book/calibration.md.
MOST_FALSE_POSITIVES = 0.07
LEAST_COVERAGE = 0.92
N_PLAYS = 1000

# Plays whole games without the dialog, and gives what `report` makes of each.
# `missed` is the chance of a miss, and `stay` the chance that a trial must repeat the last state.
PLAY_MANY = """({ policies, nPlays, missed, stay }) => Array.from({ length: nPlays }, (_, seed) => {
    const play = Task.newPlay(seed);
    const random = Task.generator(~seed);
    for (const block of play.blocks) {
        for (const next of [...block.toCome]) {
            if (block.trials.length > 0 && random() < stay) next.state = block.trials.at(-1).state;
            let draw = random();
            const action = policies[block.condition][next.state].findIndex(p => (draw -= p) < 0);
            Task.finishTrial(block, random() < missed ? null : action, 500);
        }
    }
    return report(play, Measures.measurePlay(play));
})"""
MEASURES = """(play, { blocks }) => ({
    csv: Task.toCsv(play),
    blocks: blocks.map(({ complexity, low, high }) => [complexity, low, high]),
})"""
CHANGE = """(play, result) => ({
    ...result.change,
    headline: Words.headline(result, Words.READER),
})"""


def policy(attention, guesses=(1 / 3, 1 / 3, 1 / 3)):
    """Take the best action with a probability of `attention`, and otherwise guess."""
    return attention * np.eye(3)[BEST] + (1 - attention) * np.array(guesses)


def play_many(page, report, relaxed, hurried, n_plays, missed=0, stay=0):
    policies = {"relaxed": relaxed.tolist(), "hurried": hurried.tolist()}
    options = {"policies": policies, "nPlays": n_plays, "missed": missed, "stay": stay}
    return page.evaluate(PLAY_MANY.replace("report(", f"({report})("), options)


def compared_plays(page, relaxed, hurried, missed=0):
    """Give the change and the headline of each play that has enough answers to compare."""
    plays = pd.DataFrame(play_many(page, CHANGE, relaxed, hurried, N_PLAYS, missed)).dropna()
    assert len(plays) > N_PLAYS / 4
    return plays


def true_complexity(chosen):
    return describe(chosen, REWARDS, np.full(3, 1 / 3))["complexity"]


@pytest.mark.parametrize(("missed", "stay"), [(0, 0), (0.9, 0), (0.1, 0.7)])
def test_complexity_and_its_interval_are_the_librarys_to_nine_decimals(visit, missed, stay):
    plays = play_many(visit(PAGE), MEASURES, policy(0.9), policy(0.2), 50, missed, stay)
    files = [pd.read_csv(io.StringIO(play["csv"]), dtype={"action": str}) for play in plays]
    summary = summarize(pd.concat(files, ignore_index=True))
    for place, condition in enumerate(CONDITIONS):
        ours = np.array([play["blocks"][place] for play in plays], float)
        library = summary.loc[condition, ["complexity", "complexity_low", "complexity_high"]]
        np.testing.assert_allclose(ours, library.to_numpy(float), rtol=0, atol=1e-9)


def test_the_frontier_is_the_librarys(visit):
    bits = np.linspace(0, np.log2(3), 37)
    heights = visit(PAGE).evaluate("bits => bits.map(Measures.frontierAt)", bits.tolist())
    assert heights == pytest.approx(pcutils.reward_at(REWARDS, bits), abs=0.001)


def test_the_order_the_keys_and_the_rewards_are_dealt_fairly(visit):
    plays = visit(PAGE).evaluate("n => [...Array(n).keys()].map(seed => Task.newPlay(seed))", 300)
    first = pd.DataFrame(play["blocks"][0] for play in plays)
    assert (first["condition"] == "relaxed").mean() == pytest.approx(0.5, abs=0.1)
    assert first["actionOfKey"].map(tuple).nunique() == 6
    assert first["shapeOfState"].map(tuple).nunique() == 12
    draws = pd.DataFrame(first["toCome"].explode().tolist())["draw"]
    assert (draws < 0.5).mean() == pytest.approx(0.5, abs=0.02)


# With 65% missed, a state has about as few answers as the page accepts.
@pytest.mark.parametrize("missed", [0, 0.65])
def test_a_player_who_does_not_change_is_seldom_told_of_a_change(visit, missed):
    page = visit(PAGE)
    habitual = policy(0.5, guesses=(1, 0, 0))
    for same in (policy(0), policy(0.5), policy(0.8), policy(0.97), habitual):
        headlines = compared_plays(page, same, same, missed)["headline"]
        told = headlines.str.contains("policy was")
        assert told.mean() <= MOST_FALSE_POSITIVES


@pytest.mark.parametrize("missed", [0, 0.65])
def test_the_interval_of_a_change_covers_the_truth(visit, missed):
    page = visit(PAGE)
    for attention in [(0.9, 0.3), (0.7, 0.5), (0.5, 0), (0.6, 0.97)]:
        relaxed, hurried = map(policy, attention)
        truth = true_complexity(hurried) - true_complexity(relaxed)
        plays = compared_plays(page, relaxed, hurried, missed)
        covered = (plays["low"] <= truth) & (truth <= plays["high"])
        assert covered.mean() >= LEAST_COVERAGE


def test_a_large_change_is_usually_found_and_never_reversed(visit):
    headlines = compared_plays(visit(PAGE), policy(0.95), policy(0.2))["headline"]
    assert headlines.str.contains("was simpler").mean() > 0.8
    assert not headlines.str.contains("more complex").any()
