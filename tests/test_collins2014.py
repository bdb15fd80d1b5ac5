import pytest
from scipy.io import loadmat, savemat

from pcutils import load_collins2014
from pcutils.data.sources import DataError
from tests.cohort import collins2014


@pytest.fixture
def path(tmp_path, monkeypatch):
    collins2014.write(tmp_path)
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
