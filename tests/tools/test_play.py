"""What the playable task takes from Task 3: its design, and summaries of its participants."""

import numpy as np
import pandas as pd
import pytest

import pcutils
from pcutils.data import results
from pcutils.papers import lai2024
from tools import play
from tools.slow import play as job


def test_the_stored_summaries_are_those_of_the_real_data(real_data):
    for name, table in job.tables().items():
        pd.testing.assert_frame_equal(results.load(name), table, rtol=1e-3, atol=1.1e-3)


def test_the_task_has_the_real_rewards_and_deadlines(real_data):
    trials = pcutils.load_tasks().query("task == 3")
    for condition, name in play.CONDITIONS.items():
        rewards, _ = lai2024.task_of(trials, condition)
        np.testing.assert_array_equal(rewards, play.REWARDS)
        misses = trials.query("missed and condition == @condition")
        assert misses["rt"].median() == pytest.approx(play.DEADLINES_MS[name], rel=0.01)


def test_each_condition_has_contours_that_enclose_about_the_shares_wanted():
    contours = pd.DataFrame(play.settings()["contours"])
    for name in play.CONDITIONS.values():
        shares = contours.loc[contours["condition"] == name, "share"]
        assert shares.tolist() == pytest.approx(job.SHARES, abs=0.02)


def test_an_outline_that_would_single_out_a_few_people_is_refused():
    rng = np.random.default_rng(0)
    crowd = rng.normal([0.1, 0.6], 0.05, (50, 2))
    far_away = rng.normal([1.4, 0.9], 0.001, (8, 2))
    with pytest.raises(ValueError, match="island"):
        job._outline(np.vstack([crowd, far_away]), 0.95)
