import shutil

import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from pcutils import load_collins2014, load_set_size, load_seven_experiments
from pcutils.data.sources import DataError


@pytest.fixture
def path(cohort_folder, tmp_path, monkeypatch):
    shutil.copytree(cohort_folder / "collins2014", tmp_path / "collins2014")
    monkeypatch.setenv("PCUTILS_DATA", str(tmp_path))
    return tmp_path / "collins2014" / "Expe2.mat"


def test_trials_are_tidy_and_lose_the_study_codes(path):
    trials = load_collins2014()
    assert trials["participant"].unique().tolist() == list(range(1, 86))
    assert trials.groupby("group")["participant"].nunique().tolist() == [36, 49]
    assert trials[["action", "reward", "rt"]].isna().eq(trials["missed"], axis=0).all(axis=None)
    assert trials["missed"].sum() == 181 and trials["rt"].min() == pytest.approx(600)
    answered = trials.dropna()
    assert (answered["reward"] == (answered["action"] == answered["correct_action"])).all()


def test_a_file_with_other_trials_is_refused(path):
    content = loadmat(path)
    savemat(path, {"columns": content["columns"], "expe_data": content["expe_data"][:-1]})
    with pytest.raises(DataError, match="46,675 trials"):
        load_collins2014()


def test_an_unknown_group_is_refused(path):
    content = loadmat(path)
    content["expe_data"][:5, 14] = 7
    savemat(path, {name: content[name] for name in ("columns", "expe_data")})
    with pytest.raises(DataError, match="5 trials of no known group"):
        load_collins2014()


def test_seven_studies_share_no_participant_and_keep_their_codes(any_data):
    trials = load_seven_experiments()
    people = trials.groupby("study", sort=False)["participant"].nunique()
    assert people.tolist() == [79, 85, 40, 26, 300, 35, 30] and len(trials) == 348_062
    assert trials["participant"].unique().tolist() == list(range(1, 596))
    assert trials.loc[trials["missed"], ["action", "reward", "rt"]].isna().all(axis=None)
    answered = trials[~trials["missed"]].drop(columns="rt")
    assert answered.notna().all(axis=None) and answered["action"].isin([1, 2, 3]).all()
    paid = answered["reward"] + (answered["condition"] == "loss")
    truthful = paid == (answered["action"] == answered["correct_action"])
    truthful = truthful.groupby(answered["condition"]).mean()
    assert (truthful[["standard", "gain", "loss"]] == 1).all()
    assert 0.7 < truthful["noisy"] < truthful["reliable"] < 0.95


def test_two_of_the_seven_are_the_other_loaders_trials(any_data):
    for name, own, before in [("Expe2", load_collins2014(), 79), ("Expe3", load_set_size(), 164)]:
        own["participant"] += before
        pd.testing.assert_frame_equal(load_seven_experiments(name)[own.columns], own)


def test_the_real_files_have_their_misses_and_age_groups(real_data):
    trials = load_seven_experiments(["Expe1", "Expe5", "Expe12", "Expe14", "Expe16"])
    assert trials.groupby("study", sort=False)["missed"].sum().tolist() == [484, 533, 0, 456, 378]
    ages = trials.groupby("group")["participant"].nunique()
    assert ages[["child", "teenager", "participant pool", "over 25"]].tolist() == [101, 89, 67, 43]


def test_only_the_studies_asked_for_need_their_files(path):
    assert len(load_seven_experiments("Expe2")) == 46_676
    with pytest.raises(DataError, match=r"collins_wmh/Expe1\.mat is not in"):
        load_seven_experiments()


@pytest.mark.parametrize("studies", ["Expe4", [], ["Expe1", 2]])
def test_an_unknown_study_is_refused(studies):
    with pytest.raises(ValueError, match="must name some of Expe1, Expe2"):
        load_seven_experiments(studies)
