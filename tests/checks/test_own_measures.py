"""`check_fit` with a user's own measure, and its simulated trials."""

import numpy as np
import pytest

from pcutils import check_fit
from tests.learners import learners

TRUE = {"beta": 5.0, "alpha": 0.3}
TRIALS = learners(n_people=4).rename(columns={"action": "key", "reward": "points"})
READING = {"action": "key", "reward": "points", "n_simulations": 6}


def mean_points(trials):
    return trials["points"].mean()


def test_an_own_measure_is_averaged_as_the_built_in_ones_are():
    trials = TRIALS.iloc[17:].sample(frac=1, random_state=0)
    check = check_fit(
        trials, "rl", TRUE, conditions="block", measures={"own": mean_points}, **READING
    )
    own, built_in = (check.table[check.table["measure"] == name] for name in ("own", "reward"))
    columns = ["data", "simulated", "low", "high"]
    np.testing.assert_allclose(own[columns], built_in[columns])
    assert check.figure.axes[-1].get_xlabel() == "own"
    assert check.trials is None


def test_the_simulated_trials_are_those_behind_the_table():
    check = check_fit(TRIALS, "rl", TRUE, keep_trials=True, **READING)
    assert list(check.trials) == ["model", "simulation", *TRIALS]
    assert set(check.trials["key"]) == set(TRIALS["key"])
    first = check.trials.query("simulation == 1")
    assert first["state"].tolist() == TRIALS["state"].tolist()
    assert first["key"].tolist() != TRIALS["key"].tolist()
    simulated = check.table.set_index("measure")["simulated"]
    assert check.trials["points"].mean() == pytest.approx(simulated["reward"])
    keys = check.trials.groupby(["simulation", "participant", "block"])["key"]
    repeats = keys.apply(lambda own: (own == own.shift()).iloc[1:].mean())
    assert repeats.mean() == pytest.approx(simulated["repetition"])


def test_a_person_without_a_value_is_left_out():
    def of_the_first(trials):
        return mean_points(trials) if trials["participant"].iloc[0] == 1 else np.nan

    table = check_fit(TRIALS, "rl", TRUE, measures={"first": of_the_first}, **READING).table
    assert table["data"].iloc[-1] == pytest.approx(mean_points(TRIALS.query("participant == 1")))


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        (mean_points, "dict from names to functions"),
        ({"none": lambda trials: np.nan}, "'none' is NaN for every participant"),
        ({"reward": mean_points}, "another name"),
        ({"all": lambda trials: trials["points"]}, "'all' must give one number"),
    ],
)
def test_bad_measures_are_refused(measures, message):
    with pytest.raises((TypeError, ValueError), match=message):
        check_fit(TRIALS, "rl", TRUE, measures=measures, **READING)
