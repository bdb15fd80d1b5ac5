import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams
from statsmodels.stats.multivariate import test_mvmean as hotelling

from pcutils.mixed import mixed_model

pytestmark = pytest.mark.filterwarnings("error")


def cohort(seed=0, groups=25, rows=(4, 20), sd=(1.0, 0.7), noise=1.0):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), rng.integers(*rows, groups))
    x, w = rng.normal(size=(2, len(group)))
    effects = rng.normal(size=(groups, 2)) * sd
    y = 1 + effects[group, 0] + (0.5 + effects[group, 1]) * x + noise * rng.normal(size=len(x))
    table = pd.DataFrame({"who": [f"p{g}" for g in group], "x": x, "w": w, "y": y})
    return table.sample(frac=1, random_state=seed)


def factorial(seed=0, groups=12, repeats=4, keep=1.0, sd=0.8):
    """Simulate two arms of people, who each meet three loads and differ by `sd` in each."""
    rng = np.random.default_rng(seed)
    who, load, _ = np.indices((groups, 3, repeats)).reshape(3, -1)
    own = rng.normal(size=(groups, 1)) + sd * rng.normal(size=(groups, 3))
    y = own[who, load] + 0.4 * load * (who % 2) + rng.normal(size=len(who))
    names = {"load": np.array(["a", "b", "c"])[load], "arm": np.array(["p", "q"])[who % 2]}
    return pd.DataFrame({"who": who, "y": y} | names)[rng.random(len(y)) < keep]


def test_no_group_variance_is_singular_and_equals_least_squares():
    data = pd.DataFrame(
        {"g": list("aaabbbcccddd"), "x": [0] * 6 + [1] * 6, "y": [*map(int, "123312456645")]}
    )
    fit, ols = mixed_model("y ~ x", data, "g"), smf.ols("y ~ x", data).fit()
    assert fit.singular
    assert fit.coefficients["estimate"].tolist() == pytest.approx([2, 3])
    assert fit.log_likelihood == pytest.approx(ols.llf)
    assert "singular" in repr(fit)


@pytest.mark.parametrize(("method", "ddof"), [("ml", 0), ("reml", 1)])
def test_a_balanced_design_has_its_closed_form(method, ddof):
    data = cohort(groups=12, rows=(6, 7))
    means = data.groupby("who")["y"].mean()
    fit = mixed_model("y ~ 1", data, "who", method=method)
    row = fit.coefficients.loc["Intercept"]
    assert row.estimate == pytest.approx(means.mean())
    assert row.se == pytest.approx(means.std(ddof=ddof) / np.sqrt(12))
    assert row.df == pytest.approx(12 - ddof, rel=1e-3)
    assert row.p == pytest.approx(2 * stats.t.sf(row.estimate / row.se, 12 - ddof), rel=1e-2)
    assert (row.low, row.high) == pytest.approx(stats.t.interval(0.95, row.df, *row.iloc[:2]))
    assert fit.residual_sd**2 == pytest.approx(data.groupby("who")["y"].var().mean())
    assert mixed_model("y ~ 1", data, "who", df="residual").coefficients["df"].item() == 71


def test_a_regular_optimum_agrees_with_statsmodels_own_search():
    data = cohort()
    fit = mixed_model("y ~ x + w", data, "who", "~x", method="ml")
    theirs = smf.mixedlm("y ~ x + w", data, groups="who", re_formula="~x").fit(reml=False)
    assert not fit.singular
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-5)
    np.testing.assert_allclose(fit.coefficients["estimate"], theirs.fe_params, atol=1e-4)
    np.testing.assert_allclose(fit.covariance, theirs.cov_re, atol=2e-3)
    blups = pd.DataFrame(theirs.random_effects).T.loc[fit.random_effects.index]
    np.testing.assert_allclose(fit.random_effects, blups, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_likelihood_and_errors_equal_the_dense_normal_model(seed):
    data = cohort(seed, groups=10, rows=(1, 9), sd=(1, 0))
    fit = mixed_model("y ~ x + w", data, "who", "~x + w", method="ml")
    x = np.column_stack([np.ones(len(data)), data.x, data.w])
    same = np.equal.outer(*[data.who.to_numpy()] * 2)
    v = same * (x @ fit.covariance.to_numpy() @ x.T) + fit.residual_sd**2 * np.eye(len(x))
    dense = stats.multivariate_normal(x @ fit.coefficients["estimate"], v).logpdf(data.y)
    assert fit.log_likelihood == pytest.approx(dense)
    errors = np.sqrt(np.diag(np.linalg.inv(x.T @ np.linalg.solve(v, x))))
    np.testing.assert_allclose(fit.coefficients["se"], errors, rtol=1e-6)


@pytest.mark.parametrize(("scale", "shift", "unit"), [(1e6, 0, 1), (1e-6, 0, 1e5), (1, 1e7, 1e-6)])
def test_units_do_not_matter(scale, shift, unit):
    data = cohort()
    plain = mixed_model("y ~ x", data, "who", "~x")
    fit = mixed_model("y ~ x", data.assign(x=data.x * scale + shift, y=data.y * unit), "who", "~x")
    assert fit.log_likelihood + len(data) * np.log(unit) == pytest.approx(plain.log_likelihood)
    for column in ("t", "df"):
        expected = plain.coefficients.loc["x", column]
        assert fit.coefficients.loc["x", column] == pytest.approx(expected, rel=1e-4)
    assert not fit.singular


def test_groups_that_differ_far_more_than_the_noise():
    fit = mixed_model("y ~ x", cohort(groups=60, noise=1e-5), "who", "~x")
    assert fit.residual_sd == pytest.approx(1e-5, rel=0.1)
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx([1, 0.7], rel=0.25)


@pytest.mark.parametrize("offset", [3.0, 4.0, 4.5, 6.0])
def test_the_better_of_two_local_optima_is_found(offset):
    # Two large groups that agree favour no group variance; two outlying single rows favour a lot.
    y = np.r_[np.tile([-1.0, 1.0], 40), offset, -offset]
    data = pd.DataFrame({"g": np.repeat(range(4), [40, 40, 1, 1]), "y": y})
    same = np.equal.outer(*[data.g.to_numpy()] * 2)
    grid = []
    for ratio in np.r_[0, np.geomspace(1e-3, 100, 150)]:
        v = np.eye(82) + ratio * same
        variance = y @ np.linalg.solve(v, y) / 82
        grid.append(-0.5 * (82 * np.log(2 * np.pi * np.e * variance) + np.linalg.slogdet(v)[1]))
    assert (np.diff(np.sign(np.diff(grid))) > 0).any()
    assert mixed_model("y ~ 1", data, "g").log_likelihood == pytest.approx(max(grid), abs=1e-2)


def test_thousands_of_rows_do_not_inflate_the_degrees_of_freedom():
    fit = mixed_model("y ~ x", cohort(groups=20, rows=(400, 600)), "who", "~x")
    assert fit.coefficients["df"].tolist() == pytest.approx([19, 19], rel=0.02)


def test_missing_values_are_dropped_and_counted():
    data = cohort().reset_index(drop=True).rename(columns={"w": "a b"})
    data["kind"] = np.where(data.index % 2, "odd", "even")
    holed = data.convert_dtypes().assign(unused=np.nan)
    holed.loc[0, "kind"] = "only in a dropped row"
    for row, column in enumerate(["y", "x", "who", "kind", "a b"]):
        holed.loc[row, column] = pd.NA
    holed.index = [0] * len(holed)
    formula = "y ~ center(Q('a b')) + C(kind)"
    fit, clean = (mixed_model(formula, table, "who", "~x") for table in (holed, data[5:]))
    assert (fit.n_dropped, fit.n_rows, fit.n_groups) == (5, len(data) - 5, 25)
    pd.testing.assert_frame_equal(fit.coefficients, clean.coefficients)


def test_a_blank_label_is_missing():
    data = cohort()
    data.iloc[:3, 0] = ""
    fit = mixed_model("y ~ x", data, "who")
    assert (fit.n_dropped, fit.n_groups) == (3, 25)


def test_large_whole_numbers_neither_overflow_nor_merge_groups():
    data = cohort().assign(x=lambda d: (1e9 * d.x).astype(int) + 10**10)
    numbered = data.assign(who=data.who.str[1:].astype(int) + 2**60)
    fit, floats = (mixed_model("y ~ I(x**2)", d, "who") for d in (numbered, data.eval("x = x / 1")))
    assert fit.log_likelihood == pytest.approx(floats.log_likelihood)


@pytest.mark.parametrize("kind", [int, "Int64", str, "category"])
def test_numbers_can_be_asked_for_as_categories(kind):
    data = cohort().assign(size=lambda d: np.arange(len(d)) % 3)
    fit = mixed_model("y ~ C(size) + I((x > 0) | (w > 0))", data.astype({"size": kind}), "who")
    assert list(fit.coefficients.index[1:3]) == ["C(size)[T.1]", "C(size)[T.2]"]


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(ValueError, match="Two columns are named 'x'"):
        mixed_model("y ~ x", cohort().rename(columns={"w": "x"}), "who")


def test_a_true_or_false_response_counts_as_one_or_zero():
    data = cohort().assign(y=lambda d: d.y > 1)
    fit, numeric = (mixed_model("y ~ x", d, "who") for d in (data, data.astype({"y": float})))
    pd.testing.assert_frame_equal(fit.coefficients, numeric.coefficients)


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("y ~ nope", {}, "No column 'nope'.*'who'"),
        ("y ~ x + (x | who)", {}, "re_formula"),
        ("~ x", {}, "one response"),
        ("y + w ~ x", {}, "one response"),
        ("y ~ scale", {}, "No column 'scale'"),
        ("y ~ key.rt", {"key.rt": 1}, r'Q\("key.rt"\)'),
        ("y ~ key rt", {"key rt": 1}, "Cannot read 'key rt'.*space"),
        ("y ~ x", {"x": lambda d: d.x.round(1).astype(str)}, "'x' holds.*stored as text"),
        ("y ~ x", {"x": lambda d: pd.to_timedelta(d.x.round(), unit="s")}, "'x' holds times"),
        ("y ~ x + kind", {"kind": "a"}, "'kind' has the same value"),
        ("y ~ I(x ^ 2)", {"x": lambda d: d.x.astype(int)}, "Cannot build"),
        ("y ~ x +", {}, "Cannot build"),
        ("who ~ x", {}, "column of numbers"),
        ("y ~ x + w", {"w": lambda d: 2 * d.x}, "'w' is constant or a combination"),
        ("y ~ x", {"x": np.inf}, "infinite"),
        ("y ~ x", {"y": np.nan}, "No row"),
        ("y ~ x", {"y": 3.0}, "exactly"),
        ("y ~ x", {"who": "a"}, "two groups"),
        ("y ~ x", {"who": lambda d: range(len(d))}, "one row"),
        ("y ~ x", {"y": lambda d: d.groupby("who").y.transform("mean")}, "no maximum"),
    ],
)
def test_bad_input_names_its_cause(formula, change, message):
    with pytest.raises(ValueError, match=message):
        mixed_model(formula, cohort().assign(**change), "who")


def crossed():
    cells = [range(8), ["left", "mid", "right"], [1, 2, 3], ["am", "pm"]]
    data = pd.MultiIndex.from_product(cells, names=["who", "side", "dose", "time"]).to_frame()
    y, x = np.random.default_rng(0).normal(size=(2, len(data)))
    return data.assign(y=y, x=x).reset_index(drop=True)


@pytest.mark.parametrize("side", ["left", "mid", "right"])
@pytest.mark.parametrize("dose", [1, 3])
@pytest.mark.parametrize("terms", ["side * C(dose)", "time * side * C(dose, Sum)"])
def test_the_cell_that_is_empty_is_named(side, dose, terms):
    data = crossed().query("side != @side or dose != @dose")
    with pytest.raises(ValueError, match=rf"no complete row where side × C.* = {side} × {dose}\."):
        mixed_model(f"y ~ {terms}", data, "who")


def test_a_cell_emptied_by_missing_values_is_named_among_the_random_effects():
    data = crossed()
    data.loc[(data.side == "left") & (data.time == "am"), "y"] = np.nan
    with pytest.raises(ValueError, match="random effect 'side:time'.* = left × am"):
        mixed_model("y ~ side + time", data, "who", "~side * time")


def test_the_level_in_which_a_predictor_is_constant_is_named():
    data = crossed().assign(x=lambda d: d.x.mask(d.side == "left", 2))
    with pytest.raises(ValueError, match="'x' has one value where side = left"):
        mixed_model("y ~ side * x", data, "who")


@pytest.mark.parametrize("sd", [(1, 0.7), (1, 0), (0, 0)])
def test_statsmodels_gives_the_same_fit_at_our_covariance(sd):
    data = cohort(sd=sd)
    fit = mixed_model("y ~ x + w", data, "who", "~x", method="ml")
    # With the covariance absorbed in the design, statsmodels can invert even a singular one.
    variances, directions = np.linalg.eigh(fit.covariance / fit.residual_sd**2)
    x = np.column_stack([np.ones(len(data)), data.x, data.w])
    model = MixedLM(data.y, x, data.who, x[:, :2] @ directions * np.sqrt(variances.clip(0)))
    model.reml, model.cov_pen, model.fe_pen = False, None, None
    beta, _ = model.get_fe_params(np.eye(2), np.empty(0))
    params = MixedLMParams.from_components(beta, cov_re=np.eye(2))
    np.testing.assert_allclose(fit.coefficients["estimate"], beta, rtol=1e-9)
    assert fit.log_likelihood == pytest.approx(model.loglike(params, profile_fe=False), rel=1e-10)


# The values below are from lmerTest 3.2.1 with lme4 2.0.6, on each table saved as CSV. Every call
# also had control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10)).
@pytest.mark.parametrize(
    ("data", "formula", "re_formula", "expected", "sigma", "log_likelihood"),
    [
        # m <- lmer(y ~ x + w + (x | who), d); coef(summary(m)); sigma(m);
        # logLik(update(m, REML = FALSE))
        (
            cohort(groups=8),
            "y ~ x + w",
            "~x",
            [
                [0.56381824, 0.19034398, 6.6289248, 0.022415162],
                [0.06903934, 0.21579923, 7.3086350, 0.757978460],
                [0.11152458, 0.14617914, 67.2766789, 0.448171539],
            ],
            1.0941355,
            -112.09356,
        ),
        # m <- lmer(y ~ x + (x | who), d), which is singular
        (
            cohort(2, groups=8, sd=(1, 0)),
            "y ~ x",
            None,
            [
                [0.67436716, 0.39799110, 7.2368168, 0.13260565480],
                [0.57456353, 0.13724862, 36.7479634, 0.00016948244],
            ],
            1.1441633,
            -133.54186,
        ),
        # m <- lmer(y ~ arm * load + (load | who), d)
        (
            factorial(keep=0.8),
            "y ~ arm * load",
            None,
            [
                [0.076152186, 0.53832516, 9.6551827, 0.890413424],
                [-0.061104265, 0.76563230, 9.8620991, 0.937985485],
                [0.147444176, 0.48292467, 10.3094798, 0.766201714],
                [-0.755153032, 0.54225098, 10.1973070, 0.193350722],
                [0.442481909, 0.67698131, 9.9133587, 0.528231545],
                [2.308386373, 0.76885299, 10.3315318, 0.012838621],
            ],
            1.0283651,
            -173.95301,
        ),
    ],
)
def test_t_tests_match_lmertest(data, formula, re_formula, expected, sigma, log_likelihood):
    fit = mixed_model(formula, data, "who", re_formula)
    np.testing.assert_allclose(fit.coefficients[["estimate", "se", "df", "p"]], expected, rtol=2e-5)
    assert fit.residual_sd == pytest.approx(sigma)
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-5)


def test_f_tests_match_lmertest():
    # anova(lmer(y ~ arm * load + (1 | who), d))
    expected = [
        [1.07582248, 1, 9.4450124, 0.32545849],
        [0.29714220, 2, 35.2735904, 0.74477967],
        [0.79408355, 2, 35.2735904, 0.45990923],
    ]
    fit = mixed_model("y ~ arm * load", factorial(repeats=2, keep=0.8, sd=0), "who", "1")
    assert list(fit.anova.index) == ["arm", "load", "arm:load"]
    np.testing.assert_allclose(fit.anova[["F", "df1", "df2", "p"]], expected, rtol=1e-4)


def test_f_tests_with_slopes_match_lmertest_before_their_correction():
    # anova(lmer(y ~ arm * load + (load | who), d))
    anova = mixed_model("y ~ arm * load", factorial(1, 20, keep=0.8, sd=1.5), "who").anova
    np.testing.assert_allclose(anova["F"], [0.0616741219, 0.6822596605, 0.0087705063], rtol=1e-5)
    assert anova.loc["arm", "df2"] == pytest.approx(17.632494, rel=1e-5)
    # lmerTest's DenDF depends on the baseline: the first is with "a", and the second with "c".
    assert 17.249107 < anova.loc["load", "df2"] < 17.441077


@pytest.mark.parametrize("load", ["C(load, Treatment('c'))", "C(load, Sum)", "C(load, Poly)"])
def test_f_tests_do_not_depend_on_the_coding(load):
    data = factorial(1, 20, keep=0.8, sd=1.5)
    plain = mixed_model("y ~ arm * load", data, "who")
    recoded = mixed_model(f"y ~ C(arm, Treatment('q')) * {load}", data, "who")
    np.testing.assert_allclose(recoded.anova, plain.anova, rtol=1e-4)


@pytest.mark.parametrize("repeats", [1, 4])
def test_a_balanced_factor_gets_paired_t_tests_and_hotellings_test(repeats):
    data = factorial(repeats=repeats, sd=2)
    means = data.pivot_table("y", "who", "load")
    differences = means[["b", "c"]].sub(means["a"], axis=0)
    fit = mixed_model("y ~ load", data, "who")
    paired = stats.ttest_1samp(differences, 0).pvalue
    np.testing.assert_allclose(fit.coefficients["p"][1:], paired, rtol=1e-4)
    assert fit.anova.loc["load", "p"] == pytest.approx(hotelling(differences).pvalue, rel=1e-4)


def test_with_one_row_for_each_level_the_residuals_join_the_random_effects():
    data = factorial(repeats=1)
    own = data.groupby("who").apply(lambda rows: smf.ols("y ~ load", rows).fit().params)
    fit = mixed_model("y ~ load", data, "who")
    assert np.isnan(fit.residual_sd) and "include the residuals" in repr(fit)
    np.testing.assert_allclose(fit.covariance, own.cov(), rtol=1e-5)
    np.testing.assert_allclose(fit.random_effects, own - own.mean(), atol=1e-8)


def test_one_row_for_each_level_is_noticed_whatever_the_predictor_is_called():
    data = factorial(repeats=1).query("load != 'c'")
    fit = mixed_model("y ~ _", data.assign(_=1.0 * (data.load == "b")), "who")
    assert np.isnan(fit.residual_sd)


def test_missing_rows_widen_the_errors_only_where_they_matter():
    data = factorial(repeats=1, groups=10).drop([2, 5, 8])  # Three people lack the last load.
    wider, plain = (
        mixed_model("y ~ load", data, "who", df=df).coefficients["se"]
        for df in ("satterthwaite", "residual")
    )
    np.testing.assert_allclose(wider[:2], plain[:2], rtol=1e-6)
    assert wider.iloc[2] > 1.001 * plain.iloc[2]


def test_a_singular_fit_to_very_unequal_groups_is_widened():
    fits = []
    for seed in range(12):
        data = cohort(seed, groups=6, rows=(2, 40), sd=(1, 0.3))
        fit, plain = (
            mixed_model("y ~ x", data, "who", df=d) for d in ("satterthwaite", "residual")
        )
        ratio = (fit.coefficients["se"] / plain.coefficients["se"]).max()
        assert (ratio > 1.01 and fit.singular) if fit.widened else ratio == 1
        assert ("widened" in repr(fit)) == fit.widened
        fits.append((fit.singular, fit.widened))
    assert {*fits} == {(False, False), (True, False), (True, True)}


def test_an_f_test_of_more_levels_than_groups_is_empty():
    rng = np.random.default_rng(0)
    who, level, _ = np.indices((3, 6, 20)).reshape(3, -1)
    y = rng.normal(size=(3, 6))[who, level] + rng.normal(size=len(who))
    fit = mixed_model("y ~ C(level)", pd.DataFrame({"who": who, "level": level, "y": y}), "who")
    assert fit.anova["p"].isna().all() and "too few groups" in repr(fit)


@pytest.mark.parametrize(
    ("formula", "data", "slopes", "without"),
    [
        ("y ~ arm", factorial(), "1", []),
        ("y ~ arm * load", factorial(), "1 + load", []),
        ("y ~ arm / load", factorial(), "1 + load", []),
        ("y ~ age * x", factorial(), "1 + x", []),
        ("y ~ x + np.exp(x)", factorial(), "1 + x + np.exp(x)", []),
        ("y ~ load * x", factorial(), "1 + load + x + load:x", []),
        ("y ~ load + x", factorial(repeats=1), "1 + load", ["x"]),
        ("y ~ load", factorial(repeats=1, groups=3), "1", ["load"]),
        # Each person meets only two of the loads, but meets them often.
        ("y ~ load", factorial().query("who % 3 != load.map('abc'.index)"), "1 + load", []),
        # Within a person, this is the same predictor as x.
        ("y ~ x + I(x + age)", factorial(), "1 + x", ["I(x + age)"]),
        ("y ~ C(trial) + x", factorial(repeats=12), "1 + x", ["C(trial)"]),
    ],
)
def test_the_default_slopes(formula, data, slopes, without):
    x = np.random.default_rng(0).normal(size=len(data))
    data = data.assign(x=x, age=20 + data.who, trial=data.index % 18)
    fit = mixed_model(formula, data, "who")
    assert (fit.re_formula, fit.without_slope) == (slopes, without)
    assert fit.robust == ("cluster-robust" in repr(fit)) == bool(without)
    named = mixed_model(formula, data, "who", fit.re_formula)
    # Naming the slopes gives the same fit, but its tests are never the robust ones.
    shared = ["estimate"] if without else fit.coefficients.columns
    pd.testing.assert_frame_equal(fit.coefficients[shared], named.coefficients[shared])
    assert not named.robust


@pytest.mark.parametrize("seed", [2, 4, 8])
def test_if_the_residuals_vanish_each_groups_own_line_is_tested(seed):
    data = cohort(seed, groups=6, rows=(2, 3), sd=(1, 2), noise=0.1)
    own = [np.polyfit(rows.x, rows.y, 1)[::-1] for _, rows in data.groupby("who")]
    fit = mixed_model("y ~ x", data, "who")
    assert fit.residual_sd < 1e-3
    np.testing.assert_allclose(fit.coefficients["p"], stats.ttest_1samp(own, 0).pvalue, rtol=1e-3)


def test_an_added_effect_moves_the_interval_by_that_much():
    data = cohort()
    before, after = (mixed_model("y ~ x", d, "who") for d in (data, data.eval("y = y + 2 * x")))
    moved = (after.coefficients - before.coefficients).loc["x", ["low", "high"]]
    assert moved.tolist() == pytest.approx([2, 2], rel=1e-6)


@pytest.mark.parametrize("option", ["method", "df"])
def test_an_unknown_option_is_refused(option):
    with pytest.raises(ValueError, match=f"{option} must be"):
        mixed_model("y ~ x", cohort(), "who", **{option: "exact"})
