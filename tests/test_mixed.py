import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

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


def test_no_group_variance_is_singular_and_equals_least_squares():
    data = pd.DataFrame(
        {"g": list("aaabbbcccddd"), "x": [0] * 6 + [1] * 6, "y": [*map(int, "123312456645")]}
    )
    fit, ols = mixed_model("y ~ x", data, "g"), smf.ols("y ~ x", data).fit()
    assert fit.singular
    assert fit.coefficients["estimate"].tolist() == pytest.approx([2, 3])
    assert fit.log_likelihood == pytest.approx(ols.llf)
    assert "singular" in repr(fit)


def test_a_balanced_design_has_its_closed_form():
    data = cohort(groups=12, rows=(6, 7))
    means = data.groupby("who")["y"].mean()
    fit = mixed_model("y ~ 1", data, "who")
    row = fit.coefficients.loc["Intercept"]
    assert row.estimate == pytest.approx(means.mean())
    assert row.se == pytest.approx(means.std(ddof=0) / np.sqrt(12))
    assert row.df == pytest.approx(12, rel=1e-3)
    assert row.p == pytest.approx(2 * stats.t.sf(row.estimate / row.se, 12), rel=1e-2)
    assert (row.low, row.high) == pytest.approx(stats.t.interval(0.95, row.df, *row.iloc[:2]))
    assert fit.residual_sd**2 == pytest.approx(data.groupby("who")["y"].var().mean())
    assert mixed_model("y ~ 1", data, "who", df="residual").coefficients["df"].item() == 71


def test_a_regular_optimum_agrees_with_statsmodels_own_search():
    data = cohort()
    fit = mixed_model("y ~ x + w", data, "who", "~x")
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
    fit = mixed_model("y ~ x + w", data, "who", "~x + w")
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
    assert fit.coefficients["df"].tolist() == pytest.approx([20, 20], rel=0.02)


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
    fit = mixed_model("y ~ x + w", data, "who", "~x")
    # With the covariance absorbed in the design, statsmodels can invert even a singular one.
    variances, directions = np.linalg.eigh(fit.covariance / fit.residual_sd**2)
    x = np.column_stack([np.ones(len(data)), data.x, data.w])
    model = MixedLM(data.y, x, data.who, x[:, :2] @ directions * np.sqrt(variances.clip(0)))
    model.reml, model.cov_pen, model.fe_pen = False, None, None
    beta, _ = model.get_fe_params(np.eye(2), np.empty(0))
    params = MixedLMParams.from_components(beta, cov_re=np.eye(2))
    np.testing.assert_allclose(fit.coefficients["estimate"], beta, rtol=1e-9)
    assert fit.log_likelihood == pytest.approx(model.loglike(params, profile_fe=False), rel=1e-10)
