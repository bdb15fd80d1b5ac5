import csv

import numpy as np
import pandas as pd
import pytest

from pcutils import check_trials, read_trials, summarize
from pcutils.trials.counts import count_repeats


def table(state="x y x y", action="f j f j", reward="1 0 1 1", **more):
    """Make a table of text from words, with _ for an empty cell."""
    columns = {"state": state, "action": action, "reward": reward} | more
    return pd.DataFrame({name: text.split() for name, text in columns.items()}).replace("_", "")


def used(trials, **options):
    return check_trials(trials, "state", "action", "reward", **options)


def test_no_state_is_no_trial_no_action_is_a_miss_and_no_rt_is_neither():
    trials = table("_ x y x n/a y", "f _ j f f j", "_ _ 1 0 1 1", rt="9 _ _ 300 9 500")
    result = summarize(trials, rt="rt")
    assert result.loc[0, ["n_trials", "n_missed", "rt"]].tolist() == [3, 1, 400]
    assert result.attrs["left_out"] == {"no state": 2}


@pytest.mark.parametrize("marker", ["-1", "-1.0", "None", "-", "NA", "null", "TIMEOUT", "[]"])
def test_a_marker_among_the_actions_is_asked_about(marker):
    trials = table(action=f"f {marker} f j")
    with pytest.raises(ValueError, match="--missed"):
        used(trials)
    assert used(trials, missed=marker).n_missed.tolist() == [1]
    assert used(trials, missed=()).n_missed.tolist() == [0]


@pytest.mark.parametrize("dtype", [int, float, "Int64", "category", str])
@pytest.mark.parametrize("missed", [-1, "-1", [-1.0]])
def test_a_marker_matches_whatever_the_type(dtype, missed):
    trials = table().assign(action=pd.Series([1, -1, 2, -1]).astype(dtype))
    assert used(trials, missed=missed).n_missed.tolist() == [2]


@pytest.mark.parametrize("missed", [-9, "nothing"])
def test_a_value_that_matches_nothing_does_not_make_a_marker_a_choice(missed):
    assert used(table(), missed=missed).n_missed.tolist() == [0]
    with pytest.raises(ValueError, match="--missed -1"):
        used(table(action="f -1 f j"), missed=missed)


def test_plain_words_for_a_miss_join_the_listed_ones():
    assert used(table(action="-1 None Timeout NA"), missed="None").n_missed.tolist() == [3]


@pytest.mark.parametrize("quoting", [None, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_the_space_bar_is_not_taken_for_a_miss(tmp_path, quoting):
    trials = table(reward="1 1 0 1").assign(action=["f", " ", "", " "], answer=["f", " "] * 2)
    if quoting is not None:
        trials.to_csv(tmp_path / "t.csv", index=False, quoting=quoting)
        trials = read_trials(tmp_path / "t.csv")
    with pytest.raises(ValueError, match="space bar"):
        used(trials)
    assert used(trials, missed="").n_missed.tolist() == [3]
    row = summarize(trials, missed=(), correct="answer").iloc[0]
    assert (row.n_missed, row.n_actions, row.reward) == (1, 2, 1)


def test_withheld_responses_are_not_taken_for_misses():
    trials = table("go stop " * 10, "b _ " * 10, "1 1 " * 10)
    with pytest.raises(ValueError, match="go/no-go"):
        used(trials)
    assert used(trials, missed="").n_missed.tolist() == [10]


def test_a_marker_on_a_row_that_is_no_trial_raises_no_question():
    assert used(table("x y x null", "f j f -1", "1 0 1 null")).left_out == {"no state": 1}


def test_a_word_for_nothing_on_an_answered_trial_is_asked_about():
    trials = table("NA y NA y")
    with pytest.raises(ValueError, match="--no-state NA"):
        used(trials)
    assert used(trials, no_state=()).state.texts == ["NA", "y"]
    assert used(trials, no_state="NA").state.texts == ["y"]


@pytest.mark.parametrize("twin", ["F", "f.", "ｆ"])
def test_nearly_equal_labels_are_asked_about(twin):
    trials = table(action=f"f j {twin} f")
    with pytest.raises(ValueError, match="nearly the same.*--similar"):
        used(trials)
    merged = used(trials, similar="same").action
    assert (merged.texts, merged.codes.tolist()) == (["f", "j"], [0, 1, 0, 0])
    assert len(used(trials, similar="different").action.texts) == 3


def test_an_accent_is_one_letter_however_it_is_stored():
    assert used(table("é e\u0301 é é")).state.texts == ["é"]


@pytest.mark.parametrize("states", [[0.3, 0.1 + 0.2], ["0.5", "0.50"], ["1", "1.000e+00"]])
def test_two_spellings_of_a_decimal_are_asked_about(states):
    trials = table().assign(state=states * 2)
    with pytest.raises(ValueError, match="--similar"):
        used(trials)
    assert len(used(trials, similar="same").state.texts) == 1


def test_zero_has_no_sign():
    assert used(table("-0.0 0.0 -0 0")).state.texts == ["0"]


def test_labels_are_text_but_1_is_1_point_0():
    states = used(table("1 1.0 01 1.10 1.1", "f " * 5, "1 " * 5), similar="different").state
    assert states.texts == ["01", "1", "1.1", "1.10"]


@pytest.mark.parametrize(
    "cells, options, expected",
    [
        ("1 0.5 -2 1e2", {}, [1, 0.5, -2, 100]),
        ("1 0,5 −2 1,250", {}, [1, 0.5, -2, 1.25]),
        ("1,250.5 1,000 3 .5", {}, [1250.5, 1000, 3, 0.5]),
        ("1.250,5 1.000 3 4", {}, [1250.5, 1000, 3, 4]),
        ("1,250 1 2 3", {"decimal": ","}, [1.25, 1, 2, 3]),
        ("1,250 1 2 3", {"decimal": "."}, [1250, 1, 2, 3]),
        ("true FALSE True 0", {}, [1, 0, 1, 0]),
        ("Correct wrong correct 2", {"rewards": {"correct": 1, "wrong": -1}}, [1, -1, 1, 2]),
        ("win null win 0", {"rewards": {"win": 1, "null": 0}}, [1, 0, 1, 0]),
        ("1 _ NA 1", {"rewards": {"": 0}}, [1, 0, 0, 1]),
    ],
)
def test_rewards(cells, options, expected):
    assert used(table(reward=cells), **options).reward.tolist() == expected


def test_an_unknown_reward_is_left_out_of_the_mean_only():
    result = summarize(table(reward="1 _ 0 0.5"), rewards={"": np.nan})
    assert result.loc[0, ["n_trials", "reward"]].tolist() == [4, 0.5]


def test_response_times_as_psychopy_and_matlab_write_them():
    rt = used(table(rt="[0.5] None -1 0.7"), rt="rt").rt
    np.testing.assert_array_equal(rt, [0.5, np.nan, np.nan, 0.7])


def test_log_response_times_keep_their_negative_values():
    assert used(table(rt="-0.1 -0.2 -0.3 -0.4"), rt="rt").rt.mean() == pytest.approx(-0.25)


@pytest.mark.parametrize(
    "where, kept",
    [
        ("phase == test", 2),
        ("PHASE='Test'", 2),
        ("phase = test|warm", 3),
        ("phase != ''", 3),
        ("n != 2.000", 3),
        ("n > 2 and phase == test", 1),
        (["n >= 2", "n < 10"], 2),
    ],
)
def test_filters(where, kept):
    result = used(table(phase="warm test test _", n="1 2 3 10"), where=where)
    assert (len(result.run), sum(result.left_out.values())) == (kept, 4 - kept)


@pytest.mark.parametrize(
    "trials, options, message",
    [
        (table(), {"by": "who"}, "No column 'who'. The columns are 'state', 'action', 'reward'"),
        (table(), {"by": "state"}, "different columns"),
        (table(who="a _ b b"), {"by": "who"}, "'who' is empty on 1 row.*first at row 1"),
        (table(late="0 1 0 0"), {"missed": "late"}, "not a column"),
        (table(), {"missed": [False, True, False, False]}, "not a column or a flag"),
        (table().head(0), {}, "No usable trials"),
        (table("_ _ _ _"), {}, "No usable trials.*no state: 4"),
        (table(action="_ _ _ _"), {}, "No usable trials.*misses"),
        (table(reward="hit 1 1 1"), {}, "'hit'.*--rewards"),
        (table(reward="1 _ 1 1"), {}, "row 1.*empty=0"),
        (table().assign(reward=np.inf), {}, "inf"),
        (table(reward="1,250 1 1 1"), {}, "'1,250'.*--decimal"),
        (table(reward="0,5 0.5 1 1"), {}, "mixes decimal"),
        (table(rt="fast 1 1 1"), {"rt": "rt"}, "'fast'"),
        (table(), {"where": "state != z"}, "'z', that is not in the column"),
        (table(), {"where": "state is x"}, "Cannot read the filter"),
        (table(), {"where": "reward > high"}, "not a number"),
    ],
)
def test_refusals_name_the_cause(trials, options, message):
    with pytest.raises(ValueError, match=message):
        used(trials, **options)


def test_a_run_of_misses_does_not_hide_a_repeat_in_a_run_that_resumes():
    trials = table("x " * 7, "f f j j f f _", "1 " * 7, who="a a b b a a c")
    assert count_repeats(used(trials, by="who")).tolist() == [[3, 1, 0], [3, 1, 0]]


def test_the_table_is_not_changed():
    trials = table(action="f _ f j").assign(reward=[1.0, np.nan, 0, 1], who=[1, 1, 2, 2])
    before = trials.copy()
    summarize(trials, by="who")
    pd.testing.assert_frame_equal(trials, before)


FIELD_OPTIONS = {
    "collins2014_3subjects.csv": {"missed": -1},
    "lak2020_mice.csv": {"missed": ()},
    "jspsych6_minus1_misses.csv": {"missed": -1},
    "eprime_pst.tsv": {"rewards": {"correct": 1, "wrong": 0}, "n_actions": 6},
    "psychopy_none_misses.csv": {"missed": "None", "where": "phase == learning"},
    "bids_events.tsv": {"missed": "-", "where": "StimulusNum != 0"},
}


@pytest.mark.parametrize("name", FIELD_OPTIONS)
def test_files_from_other_labs(shared, name):
    expected = pd.read_csv(shared / "field" / "expected.csv", index_col="file").loc[name]
    trials, columns = read_trials(shared / "field" / name), expected[["state", "action", "reward"]]
    by = None if pd.isna(expected["groups"]) else expected["groups"].split(";")
    grouped = summarize(trials, *columns, by, **FIELD_OPTIONS[name])
    assert grouped["n_trials"].sum() == expected["n_trials"]
    result = summarize(trials, *columns, estimator="plugin", pool=trials, **FIELD_OPTIONS[name])
    ours = result.iloc[0].rename({"complexity": "mi_bits", "reward": "mean_reward"})
    ours["n_non_trial_rows"] = sum(result.attrs["left_out"].values())
    for quantity in expected["n_trials":"mean_reward"].index:
        assert ours[quantity] == pytest.approx(expected[quantity], abs=1e-6), quantity


def test_another_labs_pairs_of_symbols_are_asked_about(shared):
    trials = read_trials(shared / "field" / "eprime_pst.tsv")
    with pytest.raises(ValueError, match="its own options"):
        summarize(trials, "stimulus_pair", "response", None)
