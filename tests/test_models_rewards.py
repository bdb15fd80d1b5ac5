"""The scale on which learners see rewards, and saved fits that remember it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pcutils import compare, fit, read_trials, simulate
from pcutils.models import evaluate, trace
from tests.learners import Q, learners

TRIALS = learners()
FORMAT_1 = Path(__file__).with_name("format1")  # simulated trials, and their fits by release 0.1.0


def through_csv(fits):
    return pd.read_csv(io.StringIO(fits.to_csv(index=False)))


@pytest.mark.parametrize(
    "recoded",
    [
        2 * TRIALS["reward"] - 1,
        100 * TRIALS["reward"],
        TRIALS["reward"].mask(TRIALS.index == 400, -1),
    ],
)
def test_one_persons_rewards_change_nobody_elses_fit(recoded):
    changed = TRIALS.assign(reward=recoded.where(TRIALS["participant"] == 4, TRIALS["reward"]))
    before, after = (fit(t, ["rl", "fixed"], effort=0.3).head(6) for t in (TRIALS, changed))
    pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_values_start_at_no_gain_or_loss():
    two = pd.DataFrame(
        {"participant": 1, "block": 1, "state": 1, "action": [1, 2], "reward": [-3, 3]}
    )
    second = trace(two, "rl", {"beta": 2, "alpha": 0.5})["p1"].iloc[1]
    assert second == pytest.approx(1 / (1 + np.exp(2 * 0.5)))


@pytest.mark.parametrize("outcomes", [[(0, 1), (-1, 0)], [(-1, 1), (-1, 1)], [(0, 1), (-0.5, 0)]])
def test_gains_and_losses_give_back_the_learner(outcomes):
    trials = learners(outcomes=outcomes, n_people=12, n_trials=150)
    fits = fit(trials, ["rl", "rlwm_free", "value"], effort=0.3)
    assert compare(fits).loc["rl", "pxp"] > 0.99
    assert fits.query("model == 'rl'")[["beta", "alpha"]].median().tolist() == pytest.approx(
        [5, 0.3], rel=0.2
    )


def test_blocks_with_other_stakes_are_asked_about():
    trials = TRIALS.assign(reward=TRIALS["reward"] * np.where(TRIALS["block"] == 2, 5, 1))
    with pytest.raises(ValueError, match="1 in one block and 5 in another"):
        fit(trials, "rl")
    assert fit(trials, "rl", reward_range="block")["bic"].equals(fit(TRIALS, "rl")["bic"])
    assert set(fit(trials, "rl", reward_range=(0, 5))["reward_high"]) == {5}


def test_a_wild_cell_is_asked_about():
    trials = TRIALS.assign(reward=TRIALS["reward"].mask(TRIALS.index == 7, 99))
    with pytest.raises(ValueError, match=r"Participant 1 .* 99.*reward_range=\(0, 99\)"):
        fit(trials, "rl")


def test_people_with_graded_rewards_share_a_scale():
    points = TRIALS["reward"] * 60 + np.random.default_rng(0).uniform(0, 30, len(TRIALS))
    assert set(fit(TRIALS.assign(reward=points), "rl")["reward_high"]) == {100}


@pytest.mark.parametrize("options", [{}, {"reward_range": (-1, 4)}, {"reward_range": "block"}])
def test_saved_fits_score_a_subset_as_they_did_before_saving(options):
    trials = learners([Q, Q[:2, :2]], beta=2)
    trials["reward"] *= np.where(trials["action"] == "k", 3, 1)
    trials["participant"] = "00" + trials["participant"].astype(str)
    fits, subset = fit(trials, "rl", **options), trials.query("action != 'k'")
    told = subset.assign(keys=4 - subset["block"])
    if options.get("reward_range") == "block":
        told["reward"] /= np.where(told["block"] == 1, 3, 1)
    scale = {None: (0, 3), "block": (0, 1)}.get(given := options.get("reward_range"), given)
    bare = fits[["participant", "beta", "alpha"]]
    expected = evaluate(told, "rl", bare, n_actions="keys", reward_range=scale)["bic"].tolist()
    for saved in fits, through_csv(fits):
        assert evaluate(subset, "rl", saved)["bic"].tolist() == pytest.approx(expected)
    assert evaluate(subset, "rl", bare)["bic"].tolist() != pytest.approx(expected)


@pytest.mark.parametrize("read", [pd.read_csv, read_trials])
def test_fits_saved_in_format_1_score_as_they_did(read):
    trials, saved = read(FORMAT_1 / "simulated_trials.csv"), pd.read_csv(FORMAT_1 / "fits.csv")
    for model, rows in saved.groupby("model"):
        again = evaluate(trials, model, saved)
        assert again["log_likelihood"].tolist() == pytest.approx(rows["log_likelihood"].tolist())
        assert again["checksum"].tolist() == rows["checksum"].tolist()
    assert len(compare(saved)) == 3
    assert len(simulate("rl", Q, saved)) == 2 * 90
