"""Population fits, against learners simulated without the library."""

import re
from importlib.metadata import version

import arviz_stats
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import pcutils
from pcutils import compare_populations, fit_population
from pcutils.models import BETA, MODELS, Parameter, evaluate
from pcutils.models.population import scoring
from pcutils.trials.learning import learning_trials
from tests.calibration._learners import people, play
from tests.models.test_learners import ordinary

RL = MODELS["rl"]
ENDS = ["estimate", "low", "high"]


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(1)
    truth = people(rng, "rl", 16, 2.5)
    trials = play(rng, truth, 4, 60)
    age = rng.integers(18, 70, 16)[trials["participant"]]
    return trials.assign(age=age, task=trials["block"] // 2), pd.DataFrame(truth)


@pytest.fixture(scope="module")
def trials(cohort):
    return cohort[0]


@pytest.fixture(scope="module")
def fitted(trials):
    return fit_population(trials, "rl", "~ group + age")


def test_terms_are_a_typical_person_and_differences_in_own_units(cohort, fitted):
    table, truth = fitted.population.set_index(["parameter", "term"]), cohort[1]
    assert fitted.converged
    assert table.loc["beta"].index.tolist() == ["Intercept", "group[T.b]", "age"]
    for term, value in {"Intercept": 5, "group[T.b]": 7.5, "age": 0}.items():
        assert table.loc[("beta", term), "low"] < value < table.loc[("beta", term), "high"]
    assert table.loc[("beta", "group[T.b]"), "low"] > 0
    spread = fitted.spread.set_index(["parameter", "group"]).loc["alpha", "a"]
    assert spread["low"] < truth["alpha"][::2].std() < spread["high"]


def test_people_are_recovered_better_than_alone(cohort, fitted):
    trials, truth = cohort
    pooled, alone = (
        ((table[truth.columns] - truth) ** 2).mean()
        for table in (fitted.parameters, pcutils.fit(trials, "rl"))
    )
    assert (pooled < alone).all()
    np.testing.assert_allclose(
        fitted.participants["estimate"], fitted.parameters[truth.columns].stack()
    )


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Passing a dict")  # ArviZ's own
def test_arviz_reads_the_draws(fitted):
    import arviz

    r_hat = arviz_stats.rhat(fitted.draws["posterior"], var_names=["link_population"])
    np.testing.assert_allclose(r_hat["link_population"].values.ravel(), fitted.population["r_hat"])
    for summary in (arviz.summary, arviz_stats.summary):
        assert len(summary(fitted.draws, var_names=["population"])) == 6
    for plot in (arviz.plot_trace, arviz.plot_forest):
        assert plot(fitted.draws, var_names=["population", "spread", "correlations"]) is not None
    plt.close("all")


def test_the_methods_paragraph_says_what_was_done(fitted):
    largest = max(table["r_hat"].max() for table in (fitted.spread, fitted.participants))
    stated = float(re.search(r"R-hat was at most ([\d.]+),", fitted.methods)[1])
    assert largest <= stated <= 1.05
    for words in (
        "model rl hierarchically to the choices of 16 participants (3,840 trials)",
        "beta and alpha followed the formula ~ group + age",
        "Groups had their own SDs",
        f"for {fitted.n_iterations:,} iterations (seed 0)",
        f"pcutils {version('pcutils')}",
    ):
        assert words in fitted.methods


def test_the_draws_are_the_same_on_any_number_of_cores(trials, monkeypatch):
    monkeypatch.setattr(scoring, "TRIALS_PER_THREAD", 100)
    with pytest.warns(UserWarning, match="did not converge"):
        one, three = (fit_population(trials, "rl", max_iterations=30, n_jobs=n) for n in (1, 3))
    assert one._posterior.identical(three._posterior)


def test_estimates_and_draws_serve_as_fits(trials, fitted):
    first, second = fitted.sample(2, seed=1)
    assert not first.equals(second) and first.equals(fitted.sample(2, seed=1)[0])
    for table in (fitted.parameters, first):
        assert evaluate(trials, "rl", table)["log_likelihood"].mean() > 240 * np.log(1 / 3)
    assert pcutils.simulate("rl", np.eye(3), first, n_trials=5)["participant"].nunique() == 16


def test_text_and_units_make_no_difference(trials):
    texts = trials.assign(age=trials["age"] * 1024 + 7).astype(str)
    with pytest.warns(UserWarning, match="did not converge"):
        years, days = (
            fit_population(table, "rl", "~ group * age", max_iterations=10)._posterior
            for table in (trials, texts)
        )
    np.testing.assert_allclose(days["participants"], years["participants"], rtol=1e-3)
    scale = np.array([1, 1, 1024, 1024])
    np.testing.assert_allclose(days["population"] * scale, years["population"], atol=1e-3)


def test_an_unconverged_fit_gives_no_estimates(trials):
    with pytest.warns(UserWarning, match="R-hat reaches .* resume="):
        fit = fit_population(trials, "rl", max_iterations=12)
    assert not fit.converged and "NOT CONVERGED" in repr(fit)
    for table in (fit.population, fit.spread, fit.correlations, fit.participants):
        assert table[ENDS].isna().all(axis=None) and table["r_hat"].notna().all()
    assert fit.expected[ENDS].isna().all(axis=None) and "did NOT converge" in fit.methods
    with pytest.raises(ValueError, match="did not converge"):
        fit.sample(1)
    with pytest.warns(
        UserWarning, match="^rl has no score, because it did not converge without fold"
    ):
        ranking = compare_populations(trials, "rl", folds=2, max_iterations=12).ranking
    assert not ranking["converged"].item() and np.isnan(ranking["held_out"].item())
    assert "R-hat reaches" in ranking["shortfall"].item()


def test_a_fit_that_stopped_short_goes_on_from_there(trials, fitted, tmp_path):
    with pytest.warns(UserWarning, match="in 60 iterations"):
        fit_population(trials, "rl", "~ group + age", max_iterations=60).save(tmp_path / "short.nc")
    short = pcutils.load_population(tmp_path / "short.nc")
    with pytest.warns(UserWarning, match="in 70 iterations"):
        longer = fit_population(trials, "rl", "~ group + age", resume=short, max_iterations=10)
    np.testing.assert_array_equal(longer._run.draws.people[-11], short._run.draws.people[-1])

    done = fit_population(trials, "rl", "~ group + age", resume=longer)
    width = fitted.population["high"] - fitted.population["low"]
    assert ((done.population["estimate"] - fitted.population["estimate"]).abs() < width / 20).all()
    for other in [
        (trials, "rl", "~ group"),
        (trials, RL.but(beta=(0.1, 20)), "~ group + age"),
        (trials.iloc[1:], "rl", "~ group + age"),
    ]:
        with pytest.raises(ValueError, match="other trials, another model or other predictors"):
            fit_population(*other, resume=short)


def test_a_parameter_that_the_data_ignore_keeps_its_own_prior(trials):
    """With beta at almost zero, alpha has no effect."""
    model = RL.but(beta=1e-9, alpha=Parameter(0, 1, skew=5, prior=(20, 10)))
    found = fit_population(trials.query("block == 0"), model).population.iloc[0]
    expected = stats.beta(20, 10).ppf([0.5, 0.025, 0.975])
    np.testing.assert_allclose(found[ENDS].astype(float), expected, atol=0.02)


def test_splits_lapses_and_bounds_from_columns(trials):
    trials = trials.query("participant > 0 or task == 0").assign(top=20 + trials["age"] / 10)
    model = RL.but(beta=Parameter(0.1, "top", skew=BETA.skew)).split("alpha", "task").with_lapse()
    fit = fit_population(trials, model)
    assert fit.spread["parameter"].tolist() == ["beta", "alpha_0", "alpha_1", "lapse"]
    assert len(fit.participants) == 16 * 4 - 1 and np.isnan(fit.parameters["alpha_1"][0])
    assert (fit._posterior["participants"][..., 0] < trials["top"].max()).all()
    assert np.isfinite(evaluate(trials, model, fit.parameters)["log_likelihood"]).all()


def test_left_out_scores_are_those_of_a_fit_to_the_other_blocks(trials):
    slow = RL.but("slow", alpha=0.01)
    ranking, scores = compare_populations(trials, [slow, "rl"], folds="task")
    assert ranking.index.tolist() == ["rl", "slow"] and ranking["converged"].all()
    totals = scores.pivot_table("held_out", "participant", "model", "sum")
    gain = totals["rl"] - totals["slow"]
    assert ranking.loc["slow", ["delta", "delta_se"]].tolist() == pytest.approx(
        [gain.mean(), gain.sem()]
    )
    assert gain.mean() > 3 * gain.sem()

    draws = fit_population(trials.query("task == 0"), "rl", seed=1).sample(60)
    left_out = learning_trials(trials.query("task == 1"))
    each = [evaluate(left_out, "rl", draw)["log_likelihood"] for draw in draws]
    found = scores.query("model == 'rl' and fold == '1'")
    assert (found["n_trials"] == 120).all()
    np.testing.assert_allclose(found["held_out"], logsumexp(each, axis=0, b=1 / 60), atol=0.7)


@pytest.mark.parametrize(("folds", "message"), [(1, "2 or more"), ("state", "one value in each")])
def test_bad_folds_are_refused(trials, folds, message):
    with pytest.raises(ValueError, match=message):
        compare_populations(trials, "rl", folds=folds)


def test_a_users_learner_on_floats_and_a_model_of_response_times():
    task, rng = [np.eye(3)] * 3, np.random.default_rng(0)
    truth = pd.DataFrame({"beta": 3 * rng.lognormal(0, 0.2, 10), "alpha": rng.beta(8, 12, 10)})
    own = fit_population(pcutils.simulate(ordinary, task, truth, n_trials=40), ordinary)
    assert own.converged
    low, high = own.population["low"], own.population["high"]
    assert ((low < [3, 0.4]) & (high > [3, 0.4]) & (high < 3 * low)).all()
    timed = RL.but(alpha=0.3, b1=200, b2=200, p_fast=0.05)
    truth = truth[["beta"]].assign(sigma=0.4 * rng.lognormal(0, 0.1, 10))
    found = fit_population(pcutils.simulate(timed, task, truth, rt=True), timed, rt="rt")
    assert list(found.population["estimate"]) == pytest.approx([3, 0.4], rel=0.15)
