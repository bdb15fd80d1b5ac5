"""Codes for "unknown" are asked about wherever an analysis would use them, and the advice works."""

import numpy as np
import pandas as pd
import pytest

from pcutils import check_trials, compare_conditions, fit, fit_population, mixed_model, summarize
from pcutils.models import MODELS
from tests.advice import ask
from tests.learners import Q, learners

BY = ["participant", "block"]
TRIALS = learners(n_people=8)
FIRST = TRIALS["participant"] == 1
NUMBERED = TRIALS.assign(action=TRIALS["action"].map({"f": 1, "j": 2, "k": 3}))


@pytest.mark.parametrize("code", ["NA", "null", "-999", "", None])
def test_an_unknown_group_is_no_third_group(command, code):
    group = pd.Series(np.where(TRIALS["participant"] % 2, "a", "b"), dtype=object)
    trials = TRIALS.assign(group=group.mask(FIRST, code))
    design = {"by": BY, "conditions": "group"}
    expected = compare_conditions(trials[~FIRST], **design)

    leave_out, real = ask(compare_conditions, trials, **design)
    pd.testing.assert_frame_equal(compare_conditions(trials, **design, **leave_out[1]), expected)
    assert compare_conditions(trials, **design, **real[1])["kind"].eq("contrast").sum() == 3 * 4

    given = "--by participant block --condition group"
    leave_out, real = ask(command, trials, given)
    checked = command(trials, f"{given} {leave_out[0]}")
    assert "7 people in 2 groups" in checked.design
    assert sum(checked.left_out.values()) == FIRST.sum()
    assert "8 people in 3 groups" in command(trials, f"{given} {real[0]}").design
    assert len(summarize(trials, by=BY)) == 16  # It doesn't use the group.


def test_a_second_filter_keeps_the_first():
    second = TRIALS["participant"] == 2
    trials = TRIALS.assign(sex=np.where(FIRST, "NA", "f"), hand=np.where(second, "NA", "left"))
    reading = {"by": BY, "conditions": ["sex", "hand"]}
    for _ in range(2):
        reading |= ask(check_trials, trials, **reading)[0][1]
    assert check_trials(trials, **reading).design.startswith("6 people")


def test_trials_that_people_learnt_from_are_not_filtered_out():
    trials = TRIALS.assign(probe=np.where(TRIALS["trial"] % 5, "NA", "easy"))
    [(_, real)] = ask(fit, trials, "rl", conditions="probe")
    assert fit(trials, "rl", conditions="probe", **real)["bic"].equals(fit(TRIALS, "rl")["bic"])


def test_one_question_names_every_action_that_may_be_a_miss():
    sides = learners([Q[:2, :2]])
    late = sides.index % 9 == 0
    action = sides["action"].map({"f": -1, "j": 1}).mask(late, 0)
    with pytest.raises(ValueError, match="include '-1', '0'"):
        summarize(sides.assign(action=action, reward=sides["reward"].mask(late, 0)))


@pytest.mark.parametrize("code", [-999, 999])
def test_an_unknown_age_is_no_predictor(code):
    trials = TRIALS.assign(age=(20 + 3 * TRIALS["participant"]).mask(FIRST, code))
    leave_out, _ = ask(fit_population, trials, "rl", "~ age")
    settled = fit_population(trials, "rl", "~ age", **leave_out[1])
    assert settled.population.equals(fit_population(trials[~FIRST], "rl", "~ age").population)


@pytest.mark.parametrize("column", ["participant", "block", "state"])
def test_a_code_is_no_label(column):
    trials = TRIALS.assign(**{column: TRIALS[column].mask(FIRST, -999)})
    leave_out, _ = ask(summarize, trials, by=BY)
    found = summarize(trials, by=BY, **leave_out[1])
    assert found["complexity"].equals(summarize(TRIALS[~FIRST], by=BY)["complexity"])


def test_a_code_neither_passes_a_filter_nor_splits_a_parameter():
    trials = TRIALS.assign(age=(20 + TRIALS["participant"]).mask(FIRST, -999))
    leave_out, _ = ask(check_trials, trials, by=BY, where="age < 25")
    young = check_trials(trials, by=BY, **leave_out[1])
    assert set(young.runs["participant"]) == {2, 3, 4}
    with pytest.raises(ValueError, match="'age' is '-999'"):
        fit(trials, MODELS["rl"].split("beta", "age"))


@pytest.mark.parametrize("code", [-999, 999])
def test_an_unknown_reward_is_no_amount(command, code):
    coded = TRIALS.index % 40 == 0
    trials = TRIALS.assign(reward=TRIALS["reward"].mask(coded, code))
    unknown, real = ask(summarize, trials)
    expected = pytest.approx(TRIALS["reward"][~coded].mean())
    assert summarize(trials, **unknown[1])["reward"].item() == expected
    assert summarize(command(trials, unknown[0]))["reward"].item() == expected
    assert summarize(trials, **real[1])["reward"].item() == pytest.approx(trials["reward"].mean())


def test_an_ordinary_value_is_not_taken_for_a_code():
    losses = np.random.default_rng(0).integers(-120, 120, len(TRIALS))
    assert -99 in losses
    assert len(check_trials(TRIALS.assign(reward=losses)).rows) == len(TRIALS)
    assert len(check_trials(TRIALS.assign(block=TRIALS["block"] - 2), by=BY).runs) == 16


@pytest.mark.parametrize("paid", [0, np.nan])
def test_a_key_0_that_never_pays_is_asked_about(command, paid):
    late = NUMBERED.index % 9 == 0
    trials = NUMBERED.assign(
        action=NUMBERED["action"].mask(late, 0), reward=NUMBERED["reward"].mask(late, paid)
    )
    miss, choice = ask(summarize, trials, by=BY)
    found = summarize(trials, by=BY, **miss[1])
    assert found["n_missed"].sum() == late.sum()
    assert found["gap"].equals(summarize(NUMBERED[~late], by=BY)["gap"])
    assert command(trials, miss[0]).n_missed.sum() == late.sum()
    assert len(check_trials(trials, rewards={"": 0}, **choice[1]).action.texts) == 4


def test_a_key_0_that_is_plainly_a_choice_needs_no_question():
    from_zero = NUMBERED.assign(action=NUMBERED["action"] - 1)
    assert len(check_trials(from_zero).action.texts) == 3
    assert len(check_trials(from_zero, reward=None).action.texts) == 3
    never_best = learners([np.array([[0, 1, 0], [0, 0, 1]])], beta=2)
    never_best["action"] = never_best["action"].map("fjk".index)
    assert len(check_trials(never_best, n_actions=3).action.texts) == 3


def test_one_time_of_zero_is_no_time():
    rt = np.random.default_rng(0).lognormal(6.4, 0.3, 60).round()
    rt[7] = 0
    found = summarize(learners([Q], n_people=1).assign(rt=rt), rt="rt")
    assert found["rt"].item() == pytest.approx(rt[rt > 0].mean())


@pytest.mark.parametrize("column, code", [("age", -999), ("hand", "NA"), ("y", -99)])
def test_a_mixed_model_asks_too(column, code):
    rng = np.random.default_rng(0)
    who = np.arange(12).repeat(5)
    data = pd.DataFrame({"who": who, "age": 20 + who, "hand": np.where(who % 2, "left", "right")})
    data["y"] = rng.normal(size=60)
    coded = data.assign(**{column: data[column].mask(who == 0, code)})
    with pytest.raises(ValueError, match=f"'{column}' holds {code}"):
        mixed_model("y ~ age + hand", coded, "who")
    assert mixed_model("y ~ age + hand", coded, "who", real=column).n_rows == 60
    assert mixed_model("y ~ age + hand", coded.replace(code, np.nan), "who").n_rows == 55
