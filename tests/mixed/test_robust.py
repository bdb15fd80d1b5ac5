"""The tests that `mixed_model` gives when a term is left without a random slope."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from statsmodels.stats.anova import AnovaRM

from pcutils.mixed import mixed_model

pytestmark = pytest.mark.filterwarnings("error")


def cells(seed=0, people=12, levels=(18,), repeats=3, keep=1.0):
    """Simulate factors with no effect on average, though each person's cell means differ."""
    rng = np.random.default_rng(seed)
    shape = (people, *levels)
    who, *factors, _ = np.indices((*shape, repeats)).reshape(len(shape) + 1, -1)
    own = rng.normal(0, 0.5, shape)[who, *factors]
    y = rng.normal(size=people)[who] + own + rng.normal(size=len(who))
    data = pd.DataFrame(dict(zip("abc", factors, strict=False))).assign(who=who, y=y)
    return data[rng.random(len(y)) < keep]


def test_an_interaction_without_a_slope_is_not_found_where_there_is_none():
    found = 0
    for seed in range(20):
        data = cells(seed, people=20, levels=(3, 6), repeats=8)
        fit = mixed_model("y ~ C(a) * C(b)", data, "who")
        assert fit.without_slope == ["C(a):C(b)"]
        found += fit.anova.loc["C(a):C(b)", "p"] < 0.05
    assert found <= 3  # A test at the 5% level gives more in under 2% of such samples.


@pytest.mark.parametrize(
    ("levels", "repeats"), [((3, 6), 8), ((3, 6), 1), ((20,), 2), ((4, 4, 4), 2)]
)
def test_a_balanced_design_gets_the_repeated_measures_anova(levels, repeats):
    data = cells(levels=levels, repeats=repeats)
    factors = list("abc"[: len(levels)])
    fit = mixed_model("y ~ " + " * ".join(f"C({name})" for name in factors), data, "who")
    ours = fit.anova.rename(lambda term: term.replace("C(", "").replace(")", ""))
    theirs = AnovaRM(data, "y", "who", factors, aggregate_func="mean").fit().anova_table
    assert fit.robust
    np.testing.assert_allclose(ours["F"], theirs.loc[ours.index, "F Value"], rtol=1e-6)
    np.testing.assert_allclose(ours["df2"] / ours["df1"], 11, rtol=1e-6)


def test_the_degrees_of_freedom_are_greenhouse_and_geissers():
    data = cells(levels=(3, 6))
    means = data.pivot_table("y", "who", ["a", "b"]).to_numpy()
    interaction = means @ np.kron(linalg.helmert(3), linalg.helmert(6)).T
    variances = np.linalg.eigvalsh(np.cov(interaction.T))
    epsilon = variances.sum() ** 2 / (10 * np.sum(variances**2))
    row = mixed_model("y ~ C(a) * C(b)", data, "who").anova.loc["C(a):C(b)"]
    assert (row.df1, row.df2) == pytest.approx((10 * epsilon, 110 * epsilon))
    assert row.p == pytest.approx(stats.f.sf(row.F, 10 * epsilon, 110 * epsilon))


@pytest.mark.parametrize("people", [2, 12])
def test_a_balanced_factor_gets_paired_t_tests(people):
    data = cells(people=people)
    means = data.pivot_table("y", "who", "a").to_numpy()
    paired = stats.ttest_rel(means[:, 1:], means[:, :1])
    ours = mixed_model("y ~ C(a)", data, "who").coefficients[1:]
    np.testing.assert_allclose(ours["p"], paired.pvalue, rtol=1e-6)
    np.testing.assert_allclose(ours["low"], paired.confidence_interval().low, rtol=1e-6)


def test_a_difference_between_arms_gets_welchs_statistic():
    data = cells().assign(arm=lambda d: d.who < 4)
    means = data.groupby("who")["y"].mean().to_numpy()
    welch = stats.ttest_ind(means[:4], means[4:], equal_var=False)
    fit = mixed_model("y ~ arm * C(a)", data, "who")
    assert fit.anova.loc["arm", "F"] == pytest.approx(welch.statistic**2)


def test_unequal_cells_agree_with_the_formulas_in_full_matrices():
    data = cells(people=6, keep=0.6)
    fit = mixed_model("y ~ C(a)", data, "who")
    x = np.column_stack([np.ones(len(data)), np.eye(18)[data.a, 1:]])
    same = np.equal.outer(data.who.to_numpy(), data.who.to_numpy())
    v = same * fit.covariance.iloc[0, 0] + fit.residual_sd**2 * np.eye(len(x))
    weights = np.linalg.inv(linalg.sqrtm(v))
    estimator = np.linalg.pinv(weights @ x)
    to_residuals = np.eye(len(x)) - weights @ x @ estimator

    # Each row turns the weighted response into one person's influence on the last coefficient.
    influences = []
    for who in range(6):
        own = data.who.to_numpy() == who
        adjustment = np.linalg.inv(linalg.sqrtm(to_residuals[own][:, own]))
        influences.append(estimator[-1, own] @ adjustment @ to_residuals[own])
    influences = np.array(influences)
    eigenvalues = np.linalg.eigvalsh(influences @ influences.T)

    last = fit.coefficients.iloc[-1]
    assert last.se == pytest.approx(np.linalg.norm(influences @ weights @ data.y))
    assert last.df == pytest.approx(eigenvalues.sum() ** 2 / np.sum(eigenvalues**2))


def test_f_tests_do_not_depend_on_the_coding_or_the_units():
    data = cells(keep=0.7)
    plain = mixed_model("y ~ C(a)", data, "who").anova
    for coding, unit in product(["Treatment(5)", "Sum"], [1e-9, 1e9]):
        recoded = mixed_model(f"y ~ C(a, {coding})", data.assign(y=data.y * unit), "who").anova
        np.testing.assert_allclose(recoded, plain, rtol=1e-6)


def test_a_level_that_one_person_has_is_not_tested():
    data = cells(levels=(19,)).query("a < 18 or who == 0")
    fit = mixed_model("y ~ C(a)", data, "who")
    without = mixed_model("y ~ C(a)", data.query("a < 18"), "who")
    assert fit.coefficients["p"].isna().tolist() == [False] * 18 + [True]
    assert "rests on one group" in repr(fit)
    np.testing.assert_allclose(fit.anova, without.anova, rtol=1e-6)


def test_an_arm_of_one_person_is_not_tested():
    data = cells().assign(arm=lambda d: d.who == 0)
    anova = mixed_model("y ~ arm + C(a)", data, "who").anova
    assert anova["p"].isna().to_dict() == {"arm": True, "C(a)": False}


def test_levels_at_ceiling_in_everyone_are_not_compared():
    data = cells().assign(y=lambda d: (d.y > 0) | (d.a < 2))
    fit = mixed_model("y ~ C(a)", data, "who")
    assert fit.coefficients["p"].isna().tolist() == [True] * 2 + [False] * 16
    assert fit.anova["p"].notna().all()


def test_residual_degrees_of_freedom_keep_the_models_own_errors():
    fit = mixed_model("y ~ C(a)", cells(), "who", df="residual")
    named = mixed_model("y ~ C(a)", cells(), "who", "1", df="residual")
    assert not fit.robust and "same in every group" in repr(fit)
    pd.testing.assert_frame_equal(fit.coefficients, named.coefficients)
