"""`compare_conditions`, against SciPy and statsmodels. tests/calibration has its error rates."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.oneway import anova_oneway

from pcutils import check_trials, compare_conditions, load_collins2014, summarize
from pcutils.measures.conditions import condition_means
from tests.calibration._people import accurate, block, table
from tests.learners import learners


def experiment(cells, n=45, seed=0, **play):
    """Give everyone a block in each of their cells, each block at its own accuracy."""
    rng = np.random.default_rng(seed)
    return table(
        block(rng, accurate(rng.uniform(0.5, 0.9)), n, **play, **labels) for labels in cells
    )


def within(people, levels, **options):
    return experiment(({"who": w, "c": c} for w in range(people) for c in levels), **options)


def compare(trials, conditions="c", **options):
    result = compare_conditions(trials, participant="who", conditions=conditions, **options)
    return result.set_index(["measure", "term"])


def wide(trials, measure="reward", **options):
    summary = summarize(trials, by=["who", "c"], shuffles=0, **options)
    return summary.pivot(index="who", columns="c", values=measure)


def agrees(row, test, family=1):
    low, high = test.confidence_interval(1 - 0.05 / family)
    expected = [(low + high) / 2, low, high, min(test.pvalue * family, 1), test.df]
    return row[["difference", "low", "high", "p", "df2"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("measure", ["complexity", "stochasticity", "reward", "gap"])
def test_two_levels_within_people_give_the_paired_test_of_those_with_both(measure):
    trials = within(12, "ab").query("who > 1 or c == 'a'")
    options = {"q": np.eye(3), "estimator": "hutter", "unit": "nats"}
    result, values = compare(trials, **options).loc[measure], wide(trials, measure, **options)[2:]
    assert agrees(result.loc["c: b - a"], stats.ttest_rel(values["b"], values["a"]))
    assert result["kind"].tolist() == ["main effect", "contrast"]
    assert result["p"].iloc[0] == pytest.approx(result["p"].iloc[1]) and set(result["n"]) == {10}


def test_between_people_it_is_welchs_test_and_many_blocks_are_not_many_people():
    trials = experiment({"who": w, "c": w > 8, "block": b} for w in range(14) for b in range(3))
    result, values = compare(trials, by="block"), wide(trials, pool="block")
    test = stats.ttest_ind(values[True].dropna(), values[False].dropna(), equal_var=False)
    assert agrees(result.loc["reward", "c: True - False"], test)
    assert (result.attrs["between"], result.attrs["within"]) == (["c"], [])


def test_several_levels_give_greenhouse_geisser_and_bonferroni():
    trials = within(9, [2, 4, 10, 12])
    result, values = compare(trials).loc["reward"], wide(trials)
    f = (
        AnovaRM(values.stack().reset_index(name="y"), "y", "who", ["c"])
        .fit()
        .anova_table.iloc[0, 0]
    )
    roots = np.linalg.eigvalsh(values.sub(values.mean(axis=1), axis=0).cov())
    df = roots.sum() ** 2 / np.sum(roots**2)
    expected = [f, df, 8 * df, stats.f.sf(f, df, 8 * df)]
    assert result.loc["c", ["F", "df1", "df2", "p"]].tolist() == pytest.approx(expected)
    assert agrees(result.loc["c: 10 - 4"], stats.ttest_rel(values[10], values[4]), family=6)


def test_several_equal_groups_give_brown_and_forsythes_test():
    trials = experiment({"who": w, "c": w % 3} for w in range(21))
    expected = anova_oneway([x.dropna() for _, x in wide(trials).items()], use_var="bf")
    row = compare(trials).loc["reward", "c"]
    assert (row["F"], row["p"]) == pytest.approx((expected.statistic, expected.pvalue))


def test_a_mixed_design_reduces_to_welch_tests_of_sums_and_differences():
    trials = within(15, "ab").assign(g=lambda t: np.where(t["who"] < 5, "x", "y"))
    result, values = compare(trials, ["g", "c"]).loc["reward"], wide(trials)
    assert result.index.tolist() == ["g", "c", "g:c", "g: y - x", "c: b - a"]
    mean, change = values.mean(axis=1), values["b"] - values["a"]
    assert agrees(result.loc["g: y - x"], stats.ttest_ind(mean[5:], mean[:5], equal_var=False))
    expected = [
        stats.ttest_ind(change[5:], s * change[:5], equal_var=False).pvalue for s in (1, -1)
    ]
    assert result["p"][["g:c", "c"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("estimator", ["jackknife", "plugin", "hutter"])
@pytest.mark.parametrize("balanced, accuracy", [(False, 0.6), (False, 1), (True, 1)])
def test_trial_counts_make_no_difference(estimator, balanced, accuracy):
    rng = np.random.default_rng(0)
    trials = table(
        block(rng, accurate(accuracy), (18, 150)[c], balanced=balanced, who=who, c=c)
        for who, c in np.ndindex(150, 2)
    )
    options = {"estimator": estimator, "q": np.eye(3)}
    for rows in trials, trials.sort_values(["state", "action"]):
        result = compare(rows, **options).xs("c: 1 - 0", level="term")
        assert not (result["p"] < 0.003).any() and (result["difference"].abs() < 0.07).all()
    if estimator == "plugin" and not balanced:  # Otherwise there would be one.
        assert stats.ttest_rel(*wide(trials, "complexity", **options).T.to_numpy()).pvalue < 1e-6


def test_neither_a_small_set_size_nor_one_short_block_thins_the_others():
    rng = np.random.default_rng(0)
    trials = table(
        block(rng, accurate(0.7, c), 12 * c if who or c == 2 else 9, balanced=True, who=who, c=c)
        for who in range(10)
        for c in (2, 6)
    )
    means = condition_means(trials, by="who", conditions="c")
    assert (means.attrs["trials_per_state"], means.attrs["too_short"]) == (12, 1)
    expected = wide(trials, "complexity")
    expected.loc[0, 6] = np.nan
    np.testing.assert_allclose(means["complexity"].unstack(), expected)
    np.testing.assert_allclose(means["reward"].unstack(), wide(trials))


def test_thinning_keeps_late_trials_and_is_seeded():
    rng = np.random.default_rng(0)
    trials = table(
        block(rng, accurate(accuracy), (30, 150)[c], who=who, c=c)
        for who, c in np.ndindex(40, 2)
        for accuracy in (1 / 3, 1)
    )
    means = condition_means(trials, by="who", conditions="c")
    whole = wide(trials, "complexity")[1]
    assert means["complexity"][:, 1].mean() == pytest.approx(whole.mean(), abs=0.03)
    checked = check_trials(trials, by=["who", "c"])
    pd.testing.assert_frame_equal(condition_means(checked, conditions="c"), means)


def test_misses_add_a_measure():
    trials = within(6, "ab").astype({"action": float})
    assert "reward_per_trial" not in compare(trials).index
    trials.loc[(trials["c"] == "b") & (trials.index % 3 == 0), "action"] = np.nan
    values = wide(trials)
    result = compare(trials, miss_reward=-3).loc["reward_per_trial", "c: b - a"]
    assert result["difference"] == pytest.approx((values["b"] * 2 / 3 - 1 - values["a"]).mean())


def test_an_empty_row_says_why():
    trials = within(8, "abc", n=15).query("c != 'c' or who == 0").assign(rt=0.5)
    result = compare(trials, rt="rt")
    assert (result["p"].isna() == (result["note"] != "")).all()
    assert "Fewer than two" in result["note"]["reward", "c"]
    assert "doesn't vary" in result["note"]["rt", "c: b - a"]
    assert "unknown rewards" in result["note"]["gap", "c: b - a"]
    assert result["n"]["reward", "c: b - a"] == 8


@pytest.mark.parametrize(
    "options, message",
    [
        ({"conditions": "c"}, "participant"),
        ({"conditions": "who", "participant": "who"}, "also be a condition"),
        ({"conditions": ["c", "lab"], "by": "who"}, "'lab' has only one"),
        ({"conditions": [], "by": "who"}, "needs a condition"),
        ({"conditions": "absent", "by": "who"}, "absent"),
        ({"conditions": "age", "by": "who"}, "bins"),
    ],
)
def test_refusals(options, message):
    trials = within(40, "ab").assign(lab=1, age=lambda t: t["who"] + 20)
    with pytest.raises(ValueError, match=message):
        compare_conditions(trials, **options)


def test_patients_are_less_complex_in_collins_2014(real_data):
    design = {"by": ["participant", "block"], "conditions": ["group", "set_size"]}
    known, blind = (
        compare_conditions(load_collins2014(), **design, **given).set_index(["measure", "term"])
        for given in ({"correct": "correct_action"}, {})
    )
    assert (known.attrs["between"], known.attrs["within"]) == (["group"], ["set_size"])
    assert known["high"]["complexity", "group: patient - control"] < 0
    assert known["low"]["gap", "group: patient - control"] > 0
    assert blind["p"]["gap"].isna().all() and blind.loc["complexity"].equals(
        known.loc["complexity"]
    )


def test_the_order_of_the_grouping_columns_does_not_matter():
    trials = learners([np.eye(3)] * 2, n_people=8).query("block == 1 or trial <= 35")
    one, other = (
        compare_conditions(
            trials, by=by, conditions="block", q=pd.DataFrame(np.eye(3), columns=list("fjk"))
        )
        for by in (["participant", "block"], ["block", "participant"])
    )
    pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize("levels", [["short", "long"], [100, 500]])
def test_a_condition_named_like_a_measure_is_not_compared_as_one(levels):
    trials = within(5, levels).rename(columns={"c": "gap"})
    means = condition_means(trials, reward=None, participant="who", conditions="gap")
    assert means.columns.tolist() == ["complexity", "stochasticity"]
