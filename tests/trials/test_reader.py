"""Ordinary tables that are easy to misread, through Python and through the command."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import pcutils
from pcutils import check_trials, fit, frequency_bias, policy_cost, read_trials, summarize
from pcutils.models import evaluate, trace
from tests.learners import Q, learners

BY = ["participant", "block"]
VALUES = {"beta": 4, "alpha": 0.3}
TRIALS = learners()


def scores(trials, **options):
    return pytest.approx(evaluate(trials, "rl", VALUES, **options)["log_likelihood"].tolist())


def same_scores(trials, other=TRIALS, **options):
    return scores(trials, **options).expected == scores(other)


def advice(error, option):
    return re.search(rf"{option} .*?(?= \()", str(error.value))[0]


@pytest.mark.parametrize(
    "name", ["trial", "trial_index", "Trial Number", "TrialNum", "trials.thisN"]
)
def test_a_count_of_trials_restores_the_order(command, name):
    resorted = TRIALS.sort_values([*BY, "state", "action"]).rename(columns={"trial": name})
    assert same_scores(resorted)
    assert same_scores(command(resorted, "--by participant block --fit"))
    steps = trace(resorted, "rl", VALUES).sort_index()
    pd.testing.assert_frame_equal(steps, trace(TRIALS, "rl", VALUES))


def test_every_measure_of_order_uses_the_count():
    trials = learners([np.eye(3)[[0, 0, 0, 1, 2]]], n_people=20, n_trials=90, beta=3)
    shuffled = trials.sample(frac=1, random_state=0)
    for measure in summarize, frequency_bias:
        pd.testing.assert_frame_equal(measure(shuffled, by=BY), measure(trials, by=BY))


def test_learning_can_carry_on_across_blocks_even_if_the_rows_were_sorted(command):
    one_run = TRIALS.assign(block=1, trial=TRIALS.index)
    assert same_scores(TRIALS, one_run, block=None, pool="block")
    resorted = TRIALS.sort_values(["participant", "state"], kind="stable")
    assert len(summarize(resorted, by="participant")) == 4
    with pytest.raises(ValueError, match="'trial' goes backwards"):
        command(resorted, "--by participant --fit")
    settled = command(resorted, "--by participant --fit --order block trial")
    assert same_scores(settled, one_run)


def test_a_count_with_an_unknown_name_is_asked_about():
    resorted = TRIALS.sort_values([*BY, "state"]).rename(columns={"trial": "essai"})
    with pytest.raises(ValueError, match="'essai' goes backwards"):
        fit(resorted, "rl")
    assert same_scores(resorted, order="essai")
    items = TRIALS.groupby(BY)["trial"].transform(np.random.default_rng(0).permutation)
    assert same_scores(TRIALS.assign(item=items, n_trials=60, trial_type=TRIALS["state"]))


def test_several_rows_to_a_trial_are_asked_about_and_the_advice_works(command):
    sounds = TRIALS.assign(event="sound", action="started", reward=0)
    events = pd.concat([sounds, TRIALS.assign(event="press")]).sort_index(kind="stable")
    with pytest.raises(ValueError, match="several rows to a trial"):
        summarize(events, by=BY)
    with pytest.raises(ValueError) as error:
        command(events, "--by participant block")
    assert same_scores(command(events, f"--by participant block {advice(error, '--where')}"))


def test_people_who_take_turns_are_not_several_rows_to_a_trial():
    assert summarize(TRIALS.sort_values(["block", "trial"]))["n_trials"].item() == len(TRIALS)


@pytest.mark.parametrize("name", ["block", "Run", "deck"])
def test_remapped_blocks_are_never_pooled_unasked(command, name):
    trials = learners([Q, Q[::-1], Q[[1, 2, 0]]], n_people=6).rename(columns={"block": name})
    with pytest.raises(ValueError, match=f"differs between the levels of '{name}'"):
        summarize(trials, by="participant")
    with pytest.raises(ValueError, match=f"--pool {name}"):
        command(trials, "--by participant")
    assert len(command(trials, f"--by participant --pool {name}").runs) == 6


def test_a_learner_may_meet_a_reversal_but_not_new_states_under_old_labels():
    trials = learners([Q, Q[::-1], Q[[1, 2, 0]]], n_people=6)
    with pytest.raises(ValueError, match="levels of 'block'"):
        fit(trials, "rl", block=None)
    reversals = trials.rename(columns={"block": "reversal"}).assign(trial=trials.index)
    assert len(fit(reversals, "rl", block=None)) == 6


@pytest.mark.parametrize("seed", range(5))
def test_one_mapping_is_pooled_however_much_is_learnt(seed):
    trials = learners([Q], n_people=20, n_trials=200, seed=seed)
    assert len(summarize(trials.assign(block=trials["trial"] // 25), by="participant")) == 20


def test_a_double_press_of_one_key_is_one_press(command):
    listed = TRIALS.assign(action="['" + TRIALS["action"] + "']")
    listed.loc[::37, "action"] = TRIALS["action"].map("['{0}', '{0}']".format)
    assert same_scores(listed) and same_scores(command(listed, "--by participant block"))


@pytest.mark.parametrize("strays", [["x"], ["x"] * 4, ["x", "y", "z"], ["f,j"] * 12])
def test_stray_presses_are_asked_about_and_the_advice_works(command, strays):
    rows = 11 + 39 * np.arange(len(strays))
    trials = TRIALS.copy()
    trials.loc[rows, "action"] = strays
    for analysis in summarize, fit, policy_cost, frequency_bias:
        with pytest.raises(ValueError, match="stray or double presses"):
            analysis(trials, by=BY)
    with pytest.raises(ValueError) as error:
        command(trials, "--by participant block")
    settled = command(trials, f"--by participant block {advice(error, '--actions')}")
    assert same_scores(settled, TRIALS.drop(rows))


def test_not_responding_can_be_a_choice(command):
    trials = TRIALS.assign(action=np.where(TRIALS["action"] == "f", "space", ""))
    with pytest.raises(ValueError, match="go/no-go") as error:
        command(trials)
    result = summarize(command(trials, advice(error, "--actions")), estimator="plugin", unit="nats")
    assert result["complexity"].item() == pytest.approx(
        mutual_info_score(*trials.iloc[:, 3:5].T.values)
    )


@pytest.mark.parametrize("who", ["participant > 2", "participant == 1", "block == 2"])
@pytest.mark.parametrize("keys", [{"f": "d"}, {"f": "a", "j": "b", "k": "c"}])
def test_each_block_has_its_own_keys(command, who, keys):
    trials = TRIALS.assign(
        action=TRIALS["action"].replace(keys).where(TRIALS.eval(who), TRIALS["action"])
    )
    assert same_scores(trials) and same_scores(command(trials, "--by participant block --fit"))
    assert summarize(trials, by=BY)["n_unknown"].equals(summarize(TRIALS, by=BY)["n_unknown"])


def test_blocks_with_fewer_keys_are_found_or_asked_about():
    trials = learners([Q, Q[:2, :2]], n_people=6, beta=2)
    told = trials.assign(keys=4 - trials["block"])
    assert scores(trials).expected == scores(told, n_actions="keys")
    told["block"] = (told["block"] + told["participant"]) % 2
    with pytest.raises(ValueError, match="unclear how many were on offer"):
        fit(told, "rl")
    assert scores(trials).expected == scores(told, n_actions="keys")


@pytest.mark.parametrize(
    "pairs", [["AB", "CD", "EF"], ["AB", "BA", "CD", "DC"], ["AB", "BC", "CD"]]
)
def test_states_with_their_own_options_are_asked_about(command, pairs):
    trials = learners([np.tile([0.8, 0.2], (len(pairs), 1))], n_trials=150, beta=2)
    side = trials["action"].map({"f": 0, "j": 1})
    trials["action"] = [pairs[s][a] for s, a in zip(trials["state"], side, strict=True)]
    for attempt in lambda: fit(trials, "rl"), lambda: command(trials, "--by participant"):
        with pytest.raises(ValueError, match="its own options"):
            attempt()


@pytest.mark.parametrize("errors", [0, 0.02, 0.1])
def test_a_near_perfect_responder_has_no_options_of_its_own(errors):
    rng = np.random.default_rng(0)
    for state in rng.integers(6, size=(50, 90)):
        action = np.where(rng.random(90) < errors, rng.integers(6, size=90), state)
        trials = check_trials(pd.DataFrame({"state": state, "action": action}), reward=None)
        assert len(trials.rows) == 90


@pytest.mark.parametrize(
    "unit, codes", [(1, [999]), (1, [999, -1]), (1e3, [9999]), (1e3, [0, 6e4])]
)
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_code_is_not_a_response_time(command, unit, codes, share):
    rng = np.random.default_rng(0)
    rt, coded = (unit * rng.lognormal(-0.7, 0.3, 480).round(3), rng.random(480) < share)
    rt[coded] = np.resize(codes, coded.sum())
    trials = TRIALS.assign(rt=rt)
    for result in summarize(trials, rt="rt"), summarize(command(trials, "--rt rt")):
        assert result["rt"].item() == pytest.approx(rt[~coded].mean())


def test_signed_times_lose_their_sign_but_logs_deadlines_and_slow_trials_stay():
    rt = np.random.default_rng(0).lognormal(-0.3, 0.5, 480)
    signed = np.where(TRIALS["action"] == "f", -rt, rt)
    assert summarize(TRIALS.assign(rt=signed), rt="rt")["rt"].item() == pytest.approx(rt.mean())
    for kept in np.log(rt), rt - rt.mean(), rt.clip(max=1), np.ceil(3 * rt), np.append(rt[1:], 40):
        assert summarize(TRIALS.assign(rt=kept), rt="rt")["rt"].item() == pytest.approx(kept.mean())


def test_fit_reads_a_file_as_summarize_does(command):
    rt = np.random.default_rng(0).uniform(300, 900, 480).round()
    clean = TRIALS.assign(rt=np.where(TRIALS.index % 50 == 0, np.nan, rt))
    saved = clean.astype(object).assign(reward=clean["reward"] == 1)
    saved.loc[::100, "rt"] = -1
    saved = pd.concat([saved, pd.DataFrame({"participant": [1], "action": "space"})])
    checked = command(saved.rename(columns={"action": "Action"}), "--by participant block --rt rt")
    pd.testing.assert_series_equal(fit(checked, "rl")["bic"], fit(clean, "rl", rt="rt")["bic"])


def test_a_bandit_has_one_state(command):
    bandit = learners([Q[:1]], n_people=1).drop(columns=[*BY, "state"])
    for result in summarize(bandit, None), summarize(command(bandit)):
        row = result.iloc[0]
        assert (row.n_states, row.n_trials, row.reward) == (1, 60, bandit["reward"].mean())
    with pytest.raises(ValueError, match="--state.*'cue'"):
        command(TRIALS.rename(columns={"state": "cue"}))


def test_a_state_can_be_several_columns():
    parts = TRIALS.assign(shape=TRIALS["state"] // 2, colour=TRIALS["state"] % 2)
    assert same_scores(parts, state=["shape", "colour"])


@pytest.mark.parametrize("columns", [["state", "reward"], ["state", "action", "reward"]])
@pytest.mark.parametrize("wanted", [None, ["state"]])
def test_a_file_with_no_header_says_so(tmp_path, columns, wanted):
    TRIALS[columns].to_csv(tmp_path / "t.csv", index=False, header=False)
    with pytest.raises(ValueError, match="no header row"):
        read_trials(tmp_path / "t.csv", columns=wanted)


@pytest.mark.parametrize("place", ["own row", "first trial", "last row"])
def test_a_label_written_once_holds_for_its_trials(command, place):
    files = []
    for person, own in TRIALS.drop(columns="participant").groupby(TRIALS["participant"]):
        code = pd.DataFrame({"code": [f"P{person}"]})
        joined = {"own row": [code, own], "last row": [own, code]}.get(place)
        files.append(pd.concat(joined) if joined else own.reset_index(drop=True).join(code))
    assert same_scores(command(files, "--by code block"))
    if place != "last row":
        assert same_scores(pd.concat(files), participant="code")


def test_checked_trials_take_no_further_keywords():
    with pytest.raises(TypeError, match="checked already"):
        summarize(check_trials(TRIALS), by="participant")


def test_the_books_data_raise_no_question(real_data):
    for load, by in [
        (pcutils.load_tasks, ["participant", "task", "condition"]),
        (pcutils.load_deadline, ["participant", "deadline"]),
        (pcutils.load_set_size, BY),
        (pcutils.load_collins2014, BY),
    ]:
        trials = load()
        checked = check_trials(trials, by=by, rt="rt")
        assert checked.notes == []
        assert set(evaluate(checked, "rl", {**VALUES, **RT})["n_actions"]) == {
            trials["action"].nunique()
        }


RT = {"b1": 100, "b2": 100, "sigma": 1, "p_fast": 0.1}


def test_rows_of_one_trial_are_asked_about_however_they_are_sorted():
    events = pd.concat([TRIALS.assign(action="started"), TRIALS]).sort_index(kind="stable")
    for resorted in events[::-1], events.sort_values("state", kind="stable"):
        with pytest.raises(ValueError, match="several rows to a trial"):
            summarize(resorted, by=BY)


def test_a_count_in_the_index_or_beside_row_numbers_is_not_overlooked():
    resorted = TRIALS.sort_values([*BY, "state"], ignore_index=True)
    assert same_scores(resorted.set_index("trial"))
    with pytest.raises(ValueError, match="'TrialID' goes backwards"):
        fit(resorted.rename(columns={"trial": "TrialID"}).reset_index(), "rl")


def test_an_order_that_would_scramble_the_rows_is_refused():
    phases = TRIALS.assign(phase=np.where(TRIALS["block"] == 1, "train", "test"), name="T")
    one_run = TRIALS.assign(block=1, trial=TRIALS.index)
    assert same_scores(phases, one_run, block=None, order=["phase", "trial"])
    with pytest.raises(ValueError, match="share their values of 'trial'"):
        fit(phases, "rl", block=None, order="trial")
    with pytest.raises(ValueError, match="needs a number"):
        fit(phases, "rl", order="name")


def test_a_fit_by_block_keeps_people_apart():
    assert same_scores(TRIALS, by="block")


def test_alternating_blocks_are_not_pooled_but_errors_are_no_block():
    trials = learners([Q, Q[::-1], Q, Q[::-1]], n_people=6)
    with pytest.raises(ValueError, match="levels of 'rule'"):
        summarize(trials.assign(rule=trials.pop("block") % 2), by="participant")
    experts = learners([np.eye(3)], n_trials=400, beta=4.5)
    assert len(summarize(experts.assign(right=experts["reward"]), by="participant")) == 4


def test_one_person_on_one_odd_key_changes_nobody_else():
    trials = learners(n_people=8)
    odd = trials.assign(action=trials["action"].where(trials["participant"] < 8, "7"))
    assert scores(odd).expected[:7] == scores(trials).expected[:7]


@pytest.mark.parametrize(
    "code, sigma, signed", [(9999, 0.8, False), (999, 0.3, False), (-1, 0.3, True)]
)
def test_a_familiar_code_is_found_among_the_times_too(code, sigma, signed):
    rng = np.random.default_rng(1)
    rt, coded = rng.lognormal(6.4, sigma, 480).round(), rng.random(480) < 0.05
    coded |= rt == code
    saved = np.where(coded, code, np.where(signed & (TRIALS["action"] == "f"), -rt, rt))
    assert summarize(TRIALS.assign(rt=saved), rt="rt")["rt"].item() == pytest.approx(
        rt[~coded].mean()
    )


def test_a_fit_remembers_what_its_cells_meant():
    trials = TRIALS.assign(action=TRIALS["action"].replace("j", ""))
    fits = fit(trials, "rl", actions=["f", "k", ""])
    assert evaluate(trials, "rl", fits)["bic"].equals(fits["bic"])


@pytest.mark.parametrize("seed", range(4))
def test_simulated_trials_say_how_many_actions_they_had(seed):
    tasks = [np.linspace(0.05, 0.95, 10)[None], np.eye(2)]
    trials = pcutils.simulate("rl", tasks, {"beta": 10, "alpha": 0.5}, n_participants=3, seed=seed)
    assert set(fit(trials, "rl")["n_actions"]) == {'{"1": 10, "2": 2}'}


def test_files_whose_names_are_said_to_be_the_same_are_one_group():
    files = TRIALS.assign(source_file=np.where(TRIALS["block"] == 1, "a.csv", "A.csv"))
    assert len(check_trials(files, similar="same").runs) == 1


def test_a_file_that_was_saved_twice_is_asked_about_as_a_possible_copy(tmp_path):
    trials = pcutils.simulate("rl", [np.eye(2)], n_participants=1)
    trials.to_csv(tmp_path / "first.csv", index=False)
    trials.to_csv(tmp_path / "second.csv", index=False, sep=";")
    table = pcutils.read_trials([tmp_path / "first.csv", tmp_path / "second.csv"])
    with pytest.raises(ValueError, match="If one file is a copy of another, leave it out"):
        check_trials(table, by=["participant", "block"]).require_participant()
