"""The published variant against the authors' stored fits, and our stored fits against the code."""

import numpy as np
import pandas as pd
import pytest

from pcutils import compare, fit, load_tasks, simulate
from pcutils.data import results
from pcutils.data.lai2024_fits import load_stored_fits
from pcutils.data.sources import is_simulated, local_folder
from pcutils.papers import lai2024_models as paper

MODELS = list(paper.DEFAULT)
NESTS = [("rl_1beta", "rl_6beta"), ("fixed_1beta", "fixed_6beta")]


@pytest.fixture(scope="module")
def trials():
    if local_folder() is None or is_simulated():
        pytest.skip("needs the authors' data in PCUTILS_DATA")
    return load_tasks()


@pytest.fixture(scope="module")
def stored(trials):
    return load_stored_fits()


@pytest.fixture(scope="module")
def at_stored(trials, stored):
    return paper.evaluate_published(trials, stored)


@pytest.fixture(scope="module")
def fits():
    return dict(list(results.load("fits.csv").groupby("variant")))


def wide(fits, column="log_posterior"):
    return fits.pivot(index="participant", columns="model", values=column)


@pytest.mark.parametrize("column", ["log_likelihood", "log_posterior", "bic"])
def test_published_variant_gives_the_stored_scores(stored, at_stored, column):
    error = (wide(at_stored, column) - wide(stored, column)).abs()
    same = (error < (2e-6 if column == "bic" else 1e-6)).sum()
    assert same.drop("fixed_1beta").min() >= 196
    assert same["fixed_1beta"] == 95


def test_pxp_is_the_stored_one(stored):
    expected = stored.groupby("model")["pxp"].first()
    np.testing.assert_allclose(compare(stored)["pxp"][expected.index], expected, atol=0.002)


def test_our_fits_reach_the_authors(at_stored, fits):
    reached = (wide(fits["published"]) > wide(at_stored) - 0.1).mean()
    assert reached.drop("capacity_value").min() >= 0.9
    assert reached["capacity_value"] >= 0.75


def test_stored_fits_are_scored_as_the_code_scores_them(trials, fits):
    again = paper.evaluate_published(trials, fits["published"])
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
    for table, people, nests in [
        (fits["published"], 200, NESTS),
        (fits["default"], 200, NESTS + adaptive),
        (results.load("fits_choices.csv"), 190, NESTS + adaptive + rivals),
    ]:
        scores = wide(table)  # What the fit maximises: the likelihood, times any prior.
        assert len(scores) == people and scores.notna().all(axis=None)
        assert all((scores[larger] >= scores[simple]).all() for simple, larger in nests)


def test_published_preparation_on_a_small_table():
    block = pd.DataFrame({"state": [1, 2] * 6, "action": [1, 2] * 5 + [1, None], "rt": 300.0})
    block.loc[10, "rt"] = 4
    block = block.assign(participant=1, task=3, q1=1.0, q2=0.5, q3=0.0)
    both = pd.concat([block.assign(condition=c) for c in ("Q1", "Q2")], ignore_index=True)
    first = paper.as_published(both, compression=True).groupby("condition").first()
    assert list(first["skipped"]) == [2, 2]
    assert list(first["boost"]) == [0, 0.1]
    assert list(first["rho"]) == [0.5, 0.5]
    assert first.loc["Q1", "capacity_low"] == first.loc["Q2", "capacity_high"] > 0
    assert paper.as_published(both, compression=False)["action"].count() == 22


def test_stored_fits_load_under_the_names_that_the_models_use(simulated_data):
    stored = load_stored_fits().query("participant <= 2")
    scores = paper.evaluate_published(load_tasks().query("participant <= 2"), stored)
    named = stored.iloc[:, 6:].notna().sum(axis=1)
    assert list(scores["n_parameters"]) == list(named)
    assert np.isfinite(scores["bic"]).all()


def test_stored_confusion_matrix_is_what_the_code_gives(trials):
    stored = results.load("recovery_models.csv").query("variant == 'choices'")
    stored = stored.query("generator == 'rl_1beta' and model == 'rl_1beta'")
    schedule = paper.design(trials[trials["participant"].isin(stored["participant"])])
    model = paper.CHOICES["rl_1beta"]
    agents = simulate(model, schedule, results.load("fits_choices.csv"), seed=2)
    np.testing.assert_allclose(fit(agents, model)["bic"], stored["bic"], atol=0.01)
