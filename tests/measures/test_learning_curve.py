import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

from pcutils import learning_curve, summarize
from tests.learners import Q, learners

BY = ["participant", "block"]


def test_each_window_agrees_with_an_independent_calculation():
    trials = learners([Q, Q[:2]], n_people=2).assign(rt=np.arange(240.0))
    trials.loc[::7, "action"], trials.loc[::5, "rt"] = "", np.nan
    options = {"window": 20, "step": 10, "estimator": "plugin", "unit": "nats"}
    curve = learning_curve(trials.sample(frac=1, random_state=0), by=BY, rt="rt", **options)
    assert curve["trial"].tolist() == [20, 30, 40, 50, 60] * 4
    for row in curve.itertuples():
        own = trials.query(
            "participant == @row.participant and block == @row.block and action != ''"
        )
        own = own[own["trial"].between(row.trial - 19, row.trial)]
        expected = [
            len(own),
            mutual_info_score(own["state"], own["action"]),
            *own[["reward", "rt"]].mean(),
        ]
        assert [row.n_trials, row.complexity, row.reward, row.rt] == pytest.approx(expected)


def test_it_rises_for_learners_and_stays_at_zero_for_guessers():
    def means(beta):
        curve = learning_curve(learners([np.eye(3)], n_people=300, beta=beta), by="participant")
        return curve.groupby("trial")["complexity"].mean()

    assert means(5).iloc[-1] > means(5).iloc[0] + 0.5
    assert means(0).abs().max() < 0.1


def test_a_short_group_is_one_window():
    trials = learners()
    curve = learning_curve(trials, by=BY, window=500)
    pd.testing.assert_frame_equal(
        curve[[*BY, "complexity"]], summarize(trials, by=BY)[[*BY, "complexity"]]
    )


@pytest.mark.parametrize("option", ["window", "step"])
def test_a_bad_size_is_named(option):
    with pytest.raises(ValueError, match=option):
        learning_curve(learners(), **{option: 0})
