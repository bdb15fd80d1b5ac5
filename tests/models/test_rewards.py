"""The scale on which learners see rewards, and saved fits that remember it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pcutils import check_fit, compare, fit, read_trials, simulate
from pcutils.models import evaluate, trace
from tests.advice import ask
from tests.learners import Q, learners

TRIALS = learners()
FORMAT_1 = Path(__file__).with_name("format1")  # simulated trials, and their fits by release 0.1.0
FORMAT_2 = Path(__file__).with_name("format2")  # the same by 0.3.0, with losses and unequal stakes


def through_csv(fits):
    return pd.read_csv(io.StringIO(fits.to_csv(index=False)))


@pytest.mark.parametrize(
    "recoded",
    [
        2 * TRIALS["reward"] - 1,
        3 * TRIALS["reward"] * (TRIALS["trial"] == 1),
        TRIALS["reward"].mask(TRIALS.index == 400, -1),
    ],
)
def test_one_persons_odd_rewards_change_nobody_elses_fit(recoded):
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


def test_blocks_with_other_stakes_share_a_scale_unless_each_is_to_have_its_own():
    trials = learners(outcomes=[(0, 1), (0, 5)], n_people=12, n_trials=150, beta=1.5)
    fits = fit(trials, ["rl", "rlwm_free", "value"], effort=0.3)
    assert set(fits["reward_high"]) == {5}
    assert compare(fits).index[0] == "rl"
    unpaid = trials.assign(reward=trials["reward"].clip(upper=1))
    assert fit(trials, "rl", reward_range="block")["bic"].equals(fit(unpaid, "rl")["bic"])


def test_people_who_earn_less_get_no_other_beta():
    points = 50 * TRIALS["reward"] + np.random.default_rng(0).uniform(0, 3, len(TRIALS))
    just_under = points.where(TRIALS["participant"] > 2, points - 3.5)
    before = fit(TRIALS.assign(reward=points), "rl")
    after = fit(TRIALS.assign(reward=just_under), "rl")
    assert after["reward_high"].nunique() == 1
    assert after["beta"].tolist() == pytest.approx(before["beta"].tolist(), rel=0.2)


def test_a_rare_large_loss_does_not_pin_beta():
    rng = np.random.default_rng(0)
    rows = []
    for person in range(12):
        value = np.zeros(3)
        for _ in range(200):
            deck = np.argmax(0.08 * value + rng.gumbel(size=3))
            net = [100 - 1200 * (rng.random() < 0.1), 50 - 50 * (rng.random() < 0.5), 20][deck]
            value[deck] += 0.05 * (net - value[deck])
            rows.append((person, deck + 1, net))
    trials = pd.DataFrame(rows, columns=["participant", "action", "reward"])
    fits = fit(trials, "rl", state=None, block=None)
    assert not fits["at_bound"].str.contains("beta").any()
    assert (fits["beta"] / fits["reward_high"]).median() == pytest.approx(0.08, rel=0.25)


def test_a_wild_cell_is_asked_about_only_if_one_person_has_it():
    trials = TRIALS.assign(reward=TRIALS["reward"].mask(TRIALS.index == 7, 99))
    with pytest.raises(ValueError, match=r"Participant '1' .* 99.*real=\['reward'\]"):
        fit(trials, "rl")
    others = fit(trials, "rl", real="reward")["bic"][1:]
    assert others.tolist() == pytest.approx(fit(TRIALS, "rl")["bic"][1:].tolist())
    jackpots = TRIALS.assign(reward=TRIALS["reward"].mask(TRIALS.index % 100 == 7, 99))
    assert not fit(jackpots, "rl")["reward_high"].gt(5).any()
    with pytest.raises(ValueError, match="reward of 99"):
        fit(trials.query("participant == 1"), "rl")


def test_people_whose_rewards_are_in_other_units_are_asked_about():
    cents = TRIALS.assign(reward=TRIALS["reward"] * np.where(TRIALS["participant"] > 2, 100, 1))
    each_own, _ = ask(fit, cents, "rl")
    assert fit(cents, "rl", **each_own[1])["bic"].equals(fit(TRIALS, "rl")["bic"])


@pytest.mark.parametrize("costs", [[-1], [-1, -2, 0]])
def test_a_rare_large_win_does_not_pin_beta(costs):
    trials = learners([0.05 + 0.25 * np.eye(3)] * 4, n_people=8, beta=8)
    cost = np.random.default_rng(0).choice(costs, len(trials))
    fits = fit(trials.assign(reward=np.where(trials["reward"], 100, cost)), "rl")
    assert not fits["at_bound"].str.contains("beta").any()
    assert (fits["beta"] / fits["reward_high"]).median() == pytest.approx(0.08, rel=0.25)


def test_one_stray_loss_does_not_move_the_start_of_rlwm():
    values = {"alpha": 0.2, "decay": 0.2, "wm_capacity": 2, "wm_weight": 0.7, "gamma": 1}
    stray = TRIALS.assign(reward=TRIALS["reward"].mask(TRIALS["trial"] == 60, -1))
    assert evaluate(stray, "rlwm", values)["bic"].equals(evaluate(TRIALS, "rlwm", values)["bic"])


@pytest.mark.parametrize("worse", [-1, -20])
def test_rlwm_treats_losses_as_it_treats_gains(worse):
    values = {"beta": 8, "alpha": 0.2, "decay": 0.2, "wm_capacity": 2, "wm_weight": 0.7, "gamma": 1}
    size = abs(worse)
    with_losses = TRIALS.assign(reward=size * (TRIALS["reward"] - (TRIALS["block"] == 2)))
    gains, losses = (evaluate(each, "rlwm_free", values) for each in (TRIALS, with_losses))
    assert losses["log_likelihood"].tolist() == pytest.approx(gains["log_likelihood"].tolist())


def test_fits_to_other_rewards_are_not_compared():
    other = TRIALS.assign(reward=1 - TRIALS["reward"])
    fits = pd.concat([fit(TRIALS, "rl"), fit(other, "rl_sticky")])
    for saved in fits, through_csv(fits):
        with pytest.raises(ValueError, match="different rewards"):
            compare(saved)
    rescaled = pd.concat([fit(TRIALS, "rl"), fit(TRIALS, "rl_sticky", reward_range=(0, 2))])
    assert len(compare(rescaled)) == 2


def test_people_with_graded_rewards_share_a_scale():
    points = TRIALS["reward"] * 60 + np.random.default_rng(0).uniform(0, 30, len(TRIALS))
    assert set(fit(TRIALS.assign(reward=points), "rl")["reward_high"]) == {100}


@pytest.mark.parametrize("options", [{}, {"reward_range": (-1, 4)}, {"reward_range": "block"}])
def test_saved_fits_score_a_subset_as_they_did_before_saving(options):
    trials = learners([Q[[2, 2, 2, 0]], Q[:2, :2]], beta=2)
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


@pytest.mark.parametrize("read", [pd.read_csv, read_trials])
def test_fits_saved_in_format_2_keep_their_scales_and_the_start_of_rlwm(read):
    trials, saved = read(FORMAT_2 / "simulated_trials.csv"), pd.read_csv(FORMAT_2 / "fits.csv")
    for model, rows in saved.groupby("model"):
        again = evaluate(trials, model, saved)
        assert again["log_likelihood"].tolist() == pytest.approx(rows["log_likelihood"].tolist())
        assert again["reward_high"].tolist() == [1, 2, 3]
    assert len(check_fit(trials, "rlwm_free", saved, n_simulations=5).table) == 4


def test_old_and_new_fits_can_share_a_table():
    trials, old = (pd.read_csv(FORMAT_2 / name) for name in ("simulated_trials.csv", "fits.csv"))
    new = fit(trials, "rlwm", effort=0.3)
    assert set(new["format"]) == {3}
    both = through_csv(pd.concat([old, new]))
    assert len(compare(both)) == 4
    for model in "rlwm_free", "rlwm":
        stored = both.loc[both["model"] == model, "log_likelihood"].tolist()
        assert evaluate(trials, model, both)["log_likelihood"].tolist() == pytest.approx(stored)


def test_fits_of_a_later_format_are_refused():
    with pytest.raises(ValueError, match="format 4"):
        evaluate(TRIALS, "rl", fit(TRIALS, "rl").assign(format=4))
