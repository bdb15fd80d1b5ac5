"""Who played, where learning restarts and how results are split: read once, or asked about."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

from pcutils import (
    check_fit,
    check_trials,
    compare_conditions,
    fit,
    frequency_bias,
    learning_curve,
    summarize,
)
from pcutils.models import evaluate
from tests.advice import ask
from tests.learners import Q, learners

BY = ["participant", "block"]
FOUR_BLOCKS = learners([Q] * 4, n_people=6, n_trials=40, beta=2)
TRIALS = learners(n_people=6)
GROUP = np.where(TRIALS["participant"] > 3, "patient", "control")


def score(trials, **reading):
    return evaluate(trials, "rl", {"beta": 4, "alpha": 0.3}, **reading)["log_likelihood"].sum()


def delta_rule(trials, runs):
    """The same log-likelihood, written without the library. Values start afresh in each run."""
    total = 0
    for _, run in trials.groupby(runs):
        value = np.zeros((3, 3))
        for state, key, reward in run[["state", "action", "reward"]].to_numpy():
            action = "fjk".index(key)
            total += log_softmax(4 * value[state])[action]
            value[state, action] += 0.3 * (reward - value[state, action])
    return pytest.approx(total)


def in_sessions(name="session"):
    """Two sessions, in each of which the blocks are numbered from 1."""
    session, block = divmod(FOUR_BLOCKS["block"] - 1, 2)
    return FOUR_BLOCKS.assign(block=block + 1, **{name: session + 1})


def numbered_within(name):
    """Six people, who are numbered from 1 in each of two groups."""
    return TRIALS.assign(participant=(TRIALS["participant"] - 1) % 3 + 1, **{name: GROUP})


def test_the_design_is_said_in_one_sentence(command, capsys):
    trials = TRIALS.assign(group=GROUP, kind=TRIALS["state"] > 0)
    command(trials, "--by participant block --condition group")
    said = "6 people in 2 groups, with 2 runs each of 60 trials; rewards from 0 to 1"
    assert capsys.readouterr().out.startswith(f"Read {said}.")
    uneven = check_trials(trials[70:], by=BY, conditions="kind", reward=None)
    said = "6 people, with 1 to 2 runs each of 50 to 60 trials, and 2 conditions within people"
    assert uneven.design == said
    assert check_trials(TRIALS[:60]).design.startswith("1 person, with 1 run of 60 trials")


@pytest.mark.parametrize("name", ["session", "visit"])
def test_blocks_that_restart_in_each_session_are_asked_about(command, name):
    trials = in_sessions(name)
    afresh, carries_on, *_ = ask(score, trials)
    assert score(trials, **afresh[1]) == delta_rule(trials, [*BY, name])
    assert score(trials, **carries_on[1]) == delta_rule(trials, BY)

    given = "--by participant block --fit"
    afresh, carries_on, *_ = ask(command, trials, given)
    assert score(command(trials, f"{given} {afresh[0]}")) == delta_rule(trials, [*BY, name])
    assert score(command(trials, f"{given} {carries_on[0]}")) == delta_rule(trials, BY)


@pytest.mark.parametrize("count", ["none", "running"])
def test_sessions_are_found_without_a_count_that_restarts(count):
    trials = in_sessions().drop(columns="trial")
    if count == "running":
        trials["trial"] = trials.index
    afresh, carries_on = ask(score, trials)
    assert score(trials, **afresh[1]) == delta_rule(trials, [*BY, "session"])
    assert score(trials, **carries_on[1]) == delta_rule(trials, BY)


def test_a_restart_stops_every_analysis_of_learning_and_no_other():
    trials = in_sessions()
    for analysis in fit, learning_curve, frequency_bias:
        with pytest.raises(ValueError, match="'trial' starts again.*'session' would explain"):
            analysis(trials, by=BY)
    assert len(summarize(trials, by=BY)) == 12


def test_the_advice_names_every_column_that_it_takes_and_no_bystander():
    trials = in_sessions()
    trials["coin"] = np.random.default_rng(0).integers(2, size=len(trials))
    trials["session_clock"] = trials.index * 1.5
    afresh = ask(score, trials, block=None)[0]
    assert afresh[1] == {"by": ["participant", "block", "session"]}


def test_a_restart_that_no_column_explains_is_settled_by_the_order():
    trials = TRIALS.drop(columns="block")
    with pytest.raises(ValueError, match="no column says why"):
        score(trials, block=None)
    as_they_are = ask(score, trials, block=None)[-1]
    assert score(trials, block=None, **as_they_are[1]) == delta_rule(trials, "participant")


def test_sorted_rows_of_merged_blocks_are_restored_by_either_advice():
    resorted = TRIALS.sort_values(["participant", "state", "action"])
    afresh, carries_on = ask(score, resorted, block=None)
    assert score(resorted, **afresh[1]) == delta_rule(TRIALS, BY)
    assert score(resorted, block=None, **carries_on[1]) == delta_rule(TRIALS, "participant")


@pytest.mark.parametrize("name", ["group", "Site", "lab_id"])
@pytest.mark.parametrize("layout", ["as played", "by trial", "no count"])
def test_people_who_share_a_number_are_asked_about(command, name, layout):
    trials = numbered_within(name)
    if layout == "by trial":
        trials = trials.sort_values([*BY, "trial"])
    if layout == "no count":
        trials = trials.drop(columns="trial")
    two_people, _ = ask(summarize, trials, by=BY)
    assert len(summarize(trials, by=BY, **two_people[1])) == 12
    assert score(trials, **two_people[1]) == delta_rule(TRIALS, BY)
    checked = command(trials, f"--by participant block --fit {two_people[0]}")
    assert checked.design.startswith("6 people in 2 groups, with 2 runs each")


@pytest.mark.parametrize("given", [{"by": [*BY, "group"]}, {"by": BY, "conditions": "group"}])
def test_a_shared_number_does_not_pair_two_people(given):
    trials = numbered_within("group")
    assert len(summarize(trials, **given)) == 12  # Nothing here depends on who is who.
    two_people, one_person = ask(compare_conditions, trials, **given)
    between = compare_conditions(trials, **given, **two_people[1])
    expected = compare_conditions(TRIALS.assign(group=GROUP), by=BY, conditions="group")
    assert between["p"].tolist() == pytest.approx(expected["p"].tolist(), nan_ok=True)
    assert compare_conditions(trials, **given, **one_person[1]).attrs["within"] == ["group"]


def test_people_who_share_a_number_under_any_name_are_found_by_the_count():
    trials = numbered_within("room")
    two_people = ask(score, trials)[-1]
    assert len(fit(trials, "rl", **two_people[1])) == 6


def test_a_group_of_stimuli_is_no_group_of_people():
    for group in TRIALS["state"] > 0, TRIALS["block"]:
        assert score(TRIALS.assign(group=group)) == delta_rule(TRIALS, BY)


def test_a_condition_splits_the_measures_and_not_the_learning(command):
    trials = TRIALS.assign(kind=np.where(TRIALS["state"] > 0, "face", "house"))
    checked = command(trials, "--by participant block --condition kind --fit")
    assert score(checked) == delta_rule(TRIALS, BY)
    assert fit(checked, "rl_sticky").equals(fit(TRIALS.astype(str), "rl_sticky"))
    pd.testing.assert_frame_equal(
        summarize(trials, by=BY, conditions="kind"), summarize(trials, by=[*BY, "kind"])
    )
    assert score(trials, by=[*BY, "kind"]) == delta_rule(trials, [*BY, "kind"])
    assert set(check_fit(checked, "rl", n_simulations=3).table["kind"]) == {"face", "house"}


@pytest.mark.parametrize("order", [None, "trial"])
def test_a_condition_in_which_the_count_restarts_has_curves_but_learners_ask(order):
    trials = TRIALS.rename(columns={"block": "task"})
    resorted = trials.sort_values(["participant", "task", "state"])
    checked = check_trials(resorted, by="participant", conditions="task", order=order)
    pd.testing.assert_frame_equal(
        learning_curve(checked), learning_curve(trials, by=["participant", "task"])
    )
    afresh = ask(score, checked)[0]
    assert score(resorted, order=order, **afresh[1]) == delta_rule(TRIALS, BY)


def test_checked_trials_keep_their_conditions_and_take_others():
    trials = TRIALS.assign(group=GROUP, late=TRIALS["trial"] > 30)
    checked = check_trials(trials, by=BY, conditions="group")
    assert compare_conditions(checked).attrs["between"] == ["group"]
    assert compare_conditions(checked, conditions="late").attrs["within"] == ["late"]


@pytest.mark.parametrize("name", ["monkey", "subj_id", "Participant Private ID", "PROLIFIC_PID"])
def test_a_whole_name_tells_the_participant(name):
    trials = TRIALS.rename(columns={"participant": name, "block": "subj_value"})
    assert check_trials(trials, by=["subj_value", name]).participant == [name]


@pytest.mark.parametrize("other", ["subj_value", "load"])
def test_a_doubtful_participant_is_asked_about(other):
    trials = TRIALS.rename(columns={"participant": "ape", "block": other})
    choices = ask(fit, trials, "rl", by=[other, "ape"])
    assert [keywords for _, keywords in choices] == [{"participant": [n]} for n in (other, "ape")]
    assert len(fit(trials, "rl", by=[other, "ape"], **choices[1][1])) == 6


def test_an_unused_column_changes_no_number():
    weak = learners(n_people=6, beta=1.5).drop(columns="trial").sort_values([*BY, "state"])
    expected = summarize(weak, by=BY)
    for unused in {"trial_type": "choice"}, {"n_trials": 60}, {"group": "all"}:
        pd.testing.assert_frame_equal(summarize(weak.assign(**unused), by=BY), expected)


@pytest.mark.parametrize("slip", ["Control", "contrl"])
def test_a_slip_in_an_unused_column_raises_no_question(slip):
    experts = learners([np.eye(3)] * 2, n_people=6)
    trials = experts.assign(group=GROUP)
    trials.loc[5, "group"] = slip
    pd.testing.assert_frame_equal(summarize(trials, by=BY), summarize(experts, by=BY))


@pytest.mark.parametrize("count", ["trial_id", "trl", "t"])
def test_a_count_that_starts_again_is_found_under_any_name(count):
    trials = in_sessions("visit").rename(columns={"trial": count})
    afresh, *_ = ask(score, trials)
    assert score(trials, **afresh[1]) == delta_rule(trials, [*BY, "visit"])


def test_files_that_share_a_number_are_asked_about_unless_they_are_sessions(command):
    sites = [own.drop(columns="site") for _, own in numbered_within("site").groupby("site")]
    two_people, one_person = ask(command, sites, "--by participant block")
    assert command(sites, f"--by participant block {two_people[0]}").design.startswith("6 people")
    assert command(sites, f"--by participant block {one_person[0]}").design.startswith("3 people")
    sessions = [own for _, own in in_sessions().groupby("session")]
    assert command(sessions, "--by participant block").design.startswith("6 people, with 4 runs")


def test_advice_never_makes_a_condition_restart_learning(command):
    trials = learners([Q, Q[::-1], Q[[1, 2, 0]]], n_people=8)
    trials["kind"] = np.random.default_rng(0).choice(["face", "house"], len(trials))
    given = "--by participant --condition kind --fit"
    apart, *_ = ask(command, trials, given)
    assert score(command(trials, f"{given} {apart[0]}")) == delta_rule(trials, BY)


def test_advice_keeps_the_earlier_answers():
    trials = numbered_within("group").assign(site=GROUP)
    answers = {}
    for _ in range(2):
        answers |= ask(check_trials, trials, by=BY, **answers)[-1][1]
    assert check_trials(trials, by=BY, **answers).design.startswith("3 people")


def test_other_conditions_replace_those_of_checked_trials():
    trials = TRIALS.assign(kind=TRIALS["state"] > 0)
    checked = check_trials(trials, by=BY, conditions="kind")
    pd.testing.assert_frame_equal(summarize(checked, conditions=[]), summarize(trials, by=BY))
    remapped = learners([Q, Q[::-1], Q[[1, 2, 0]]], n_people=8)
    with pytest.raises(ValueError, match="differs between the levels of 'block'"):
        summarize(check_trials(remapped, by="participant", conditions="block"), conditions=[])


def test_phases_named_like_a_study_are_one_person_if_the_count_runs_on():
    trials = TRIALS.assign(study=np.where(TRIALS["trial"] > 30, "test", "learn"))
    assert score(trials) == delta_rule(TRIALS, BY)
