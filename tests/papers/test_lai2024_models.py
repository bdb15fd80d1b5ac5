"""The published variant against the authors' stored fits, and our stored fits against the code."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pcutils import compare, fit, load_tasks, simulate
from pcutils.data import results
from pcutils.data.lai2024_fits import load_stored_fits
from pcutils.models import trace
from pcutils.papers import lai2024_models as paper
from pcutils.papers.lai2024_models.published import as_published, evaluate_published
from tools.slow import fits_population

MODELS = list(paper.DEFAULT)
NESTS = [("rl_1beta", "rl_6beta"), ("fixed_1beta", "fixed_6beta")]


@pytest.fixture
def trials(real_data):
    return load_tasks()


@pytest.fixture
def stored(real_data):
    return load_stored_fits()


@pytest.fixture
def at_stored(trials, stored):
    return evaluate_published(trials, stored)


@pytest.fixture(scope="module")
def fits():
    return dict(list(results.load("fits.csv").groupby("variant")))


def wide(fits, column="log_posterior"):
    return fits.pivot(index="participant", columns="model", values=column)


def test_published_variant_gives_the_stored_scores(stored, at_stored):
    for column, tolerance in {"log_likelihood": 1e-6, "log_posterior": 1e-6, "bic": 2e-6}.items():
        same = ((wide(at_stored, column) - wide(stored, column)).abs() < tolerance).sum()
        assert same.drop("fixed_1beta").min() >= 196, column
        assert same["fixed_1beta"] == 95, column


def test_pxp_is_the_stored_one(stored):
    expected = stored.groupby("model")["pxp"].first()
    np.testing.assert_allclose(compare(stored)["pxp"][expected.index], expected, atol=0.002)


def test_our_fits_reach_the_authors(at_stored, fits):
    reached = (wide(fits["published"]) > wide(at_stored) - 0.1).mean()
    assert reached.drop("capacity_value").min() >= 0.9
    assert reached["capacity_value"] >= 0.75


def test_stored_fits_are_scored_as_the_code_scores_them(trials, fits):
    again = evaluate_published(trials, fits["published"])
    # A chaotic fit can depend on the last digit of the processor's arithmetic.
    assert ((wide(again) - wide(fits["published"])).abs() < 1e-6).mean().min() > 0.8


def test_parameter_counts_are_those_of_tables_2_and_3(fits):
    published = fits["published"].groupby("model")["n_parameters"].first()[MODELS]
    assert list(published) == [9, 6, 11, 6, 11, 9, 9, 10]
    assert (wide(fits["default"], "n_parameters") == published.sort_index() + 1).all(axis=None)


def test_fits_are_complete_and_no_model_is_worse_than_one_nested_in_it(fits):
    assert set(fits) == {"published", "default"}
    adaptive = [("fixed_1beta", name) for name in paper.ADAPTIVE]
    rivals = [("rl_1beta", "rl_sticky"), ("rlwm", "rlwm_free")]
    for rows, people, nests in [
        (fits["published"], 200, NESTS),
        (fits["default"], 200, NESTS + adaptive),
        (results.load("fits_choices.csv"), 190, NESTS + adaptive + rivals),
    ]:
        scores = wide(rows)  # What the fit maximises: the likelihood, times any prior.
        assert len(scores) == people and scores.notna().all(axis=None)
        assert all((scores[larger] >= scores[simple]).all() for simple, larger in nests)


def test_fixed_is_nested_in_each_adaptive_model_and_they_are_not_in_each_other():
    models = [paper.CHOICES[name] for name in ("fixed_1beta", *paper.ADAPTIVE)]
    nested = [(a.name, b.name) for a, b in permutations(models, 2) if a.within(b)]
    assert nested == [("fixed_1beta", name) for name in paper.ADAPTIVE]


def test_published_preparation_on_a_small_table():
    block = pd.DataFrame({"state": [1, 2] * 6, "action": [1, 2] * 5 + [1, None], "rt": 300.0})
    block.loc[10, "rt"] = 4
    block = block.assign(participant=1, task=3, q1=1.0, q2=0.5, q3=0.0)
    both = pd.concat([block.assign(condition=c) for c in ("Q1", "Q2")], ignore_index=True)
    first = as_published(both, compression=True).groupby("condition").first()
    assert list(first["skipped"]) == [2, 2]
    assert list(first["boost"]) == [0, 0.1]
    assert list(first["rho"]) == [0.5, 0.5]
    assert first.loc["Q1", "capacity_low"] == first.loc["Q2", "capacity_high"] > 0
    assert as_published(both, compression=False)["action"].count() == 22


def test_stored_fits_load_under_the_names_that_the_models_use(simulated_data):
    stored = load_stored_fits().query("participant <= 2")
    scores = evaluate_published(load_tasks().query("participant <= 2"), stored)
    named = stored.iloc[:, 6:].notna().sum(axis=1)
    assert list(scores["n_parameters"]) == list(named)
    assert np.isfinite(scores["bic"]).all()


@pytest.mark.parametrize("name", ["rl_1beta", "rl_habit"])
def test_stored_confusion_matrix_is_what_the_code_gives(trials, name):
    stored = results.load("recovery_models.csv").query("variant == 'choices'")
    stored = stored.query("generator == @name and model == @name")
    schedule = paper.with_blocks(trials[trials["participant"].isin(stored["participant"])])
    model, seed = paper.CHOICES[name], list(paper.CHOICES).index(name) + 1
    agents = simulate(model, schedule, results.load("fits_choices.csv"), seed=seed)
    np.testing.assert_allclose(fit(agents, model)["bic"], stored["bic"], atol=0.01)


def test_stored_scores_on_choices_cover_every_model():
    confusion = results.load("recovery_models.csv").query("variant == 'choices'")
    counts = pd.crosstab(confusion["generator"], confusion["model"])
    assert set(counts.index) == set(counts.columns) == set(paper.CHOICES)
    assert (counts == 30).all(axis=None)
    assert set(results.load("fits_choices.csv")["model"]) == set(paper.CHOICES)


def test_habit_follows_its_equations():
    three = pd.DataFrame({"participant": 1, "block": 1, "state": [1, 2, 1], "action": [1, 2, 1]})
    values = {"beta": 2.0, "alpha": 0.5, "pull": 3.0, "alpha_habit": 0.2}
    steps = trace(three.assign(reward=[1, 0, 1]), "rl_habit", values)
    # The habits are (0.2, 0) after one trial and (0.16, 0.2) after two; Q(1, 1) is 0.5.
    np.testing.assert_allclose(steps["p1"], expit([0, 3 * 0.2, 2 * 0.5 + 3 * (0.16 - 0.2)]))


def test_stored_habit_fits_are_what_the_code_gives(trials):
    one = paper.with_blocks(trials.query("participant == 1"))
    own = "participant == 1 and model == 'rl_habit'"
    bic = results.load("fits_choices.csv").query(own)["bic"].item()
    assert fit(one, "rl_habit")["bic"].item() == pytest.approx(bic, abs=0.01)


def test_stored_left_out_scores_converged_and_cover_every_choice_once():
    scores = results.load("fits_population.csv")
    assert scores["converged"].all() and (scores["held_out"] < 0).all()
    scored = scores.pivot_table("n_trials", "participant", "model", "sum")
    assert set(scored) == set(fits_population.MODELS)
    assert (scored == wide(results.load("fits_choices.csv"), "n_trials")[scored.columns]).all(
        axis=None
    )
