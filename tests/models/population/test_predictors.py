"""What the predictors of a population fit mean, on simulated learners."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pcutils
from pcutils import fit_population
from pcutils.models import CHOICE, MODELS, evaluate, trace
from pcutils.models.population.hierarchy import Hierarchy
from pcutils.models.population.summary import _effects_in_own_units
from pcutils.trials.learning import learning_trials
from tests.calibration._learners import covered, people, play, two_sessions

RL = MODELS["rl"].but(response=CHOICE)
AGES = np.linspace(10, 40, 16)


@pytest.fixture(scope="module")
def trials():
    """Sixteen people in two groups play two blocks under each dose. The drug doubles beta."""
    rng = np.random.default_rng(2)
    truth = people(rng, "rl", 16, 1)
    trials = two_sessions(rng, truth | {"beta": truth["beta"] / 2}, truth, 2)
    trials["age"] = AGES[trials["participant"]]
    trials["symptoms"] = (trials["participant"] ** 2).where(trials["group"] == "b")
    return trials.assign(load=trials["block"] % 2 * (1 + trials["participant"]))


@pytest.fixture(scope="module")
def paired(trials):
    return fit_population(trials, "rl", {"beta": "~ dose"})


def regression_of(trials, formula):
    return Hierarchy(learning_trials(trials), RL, formula).members[0].regression


def test_a_predictor_within_people_pairs_each_with_themselves(paired):
    rows = paired.population.set_index(["parameter", "term"]).T
    assert list(rows) == [
        ("beta", "Intercept"),
        ("beta", "dose[T.with drug]"),
        ("alpha", "Intercept"),
    ]
    effect = rows["beta", "dose[T.with drug]"]
    assert covered(effect, 2.5) and effect["low"] > 1
    assert paired.spread["term"].tolist() == ["Intercept", "dose[T.with drug]", "Intercept"]
    assert paired.correlations["second"].tolist() == ["beta:dose[T.with drug]", "alpha", "alpha"]
    names = ["beta_placebo", "beta_with drug", "alpha"]
    assert paired.participants["parameter"].tolist() == names * 16


def test_the_expected_values_agree_with_the_terms(paired):
    placebo, drug, alpha = paired.expected["estimate"]
    intercept, effect, same_alpha = paired.population["estimate"]
    assert paired.expected["dose"].tolist()[:2] == ["placebo", "with drug"]
    assert [placebo, alpha] == pytest.approx([intercept, same_alpha])
    assert drug == pytest.approx(intercept + effect, rel=0.03)


def test_each_block_is_played_with_its_own_value(trials, paired, tmp_path):
    paired.parameters.to_csv(tmp_path / "fits.csv", index=False)
    for fits in (paired, pd.read_csv(tmp_path / "fits.csv")):
        beta = trace(trials, "rl", fits)["beta"].groupby([trials["dose"], trials["participant"]])
        np.testing.assert_allclose(beta.first()["with drug"], paired.parameters["beta_with drug"])
    check = pcutils.check_fit(trials, "rl", paired, conditions="dose", n_simulations=20).table
    placebo, drug = check.query("measure == 'reward'")["simulated"]
    assert drug > placebo + 0.05
    assert len(pcutils.simulate("rl", trials.assign(q1=0.2, q2=0.8), paired)) == len(trials)


@pytest.mark.parametrize(
    "formula",
    [
        "~ group * dose",
        "~ age * dose + load",
        "~ dose + group:dose",
        "~ C(block) * group",
        "~ I(age * load)",
        "~ bs(age, df=3) + np.log(1 + load)",
    ],
)
def test_people_and_their_conditions_add_up_to_the_design(trials, formula):
    """Also for someone who missed a session."""
    trials = trials.query("participant > 0 or dose == 'placebo'")
    hierarchy = Hierarchy(learning_trials(trials), RL.but(alpha=0.3), formula)
    (member,) = hierarchy.members
    effects = np.random.default_rng(0).normal(size=(1, member.effects.stop))
    values = hierarchy.link(hierarchy.values(hierarchy.structure.means(effects)))[0]
    wide = hierarchy.coding.assign(**dict(zip(hierarchy.names, values.T, strict=True)))

    played = trace(trials, RL.but(alpha=0.3), wide)["beta"]
    by_block = played.groupby([trials["participant"], trials["block"]]).first()
    by_design = member.link(member.regression.terms.to_numpy() @ member.by_term(effects)[0])
    np.testing.assert_allclose(by_block, by_design)
    scores = hierarchy.scorer(np.arange(16))(hierarchy.structure.means(effects))[0]
    np.testing.assert_allclose(scores, evaluate(trials, RL.but(alpha=0.3), wide)["log_likelihood"])


@pytest.mark.parametrize(
    "formula",
    [
        "~ age + I(age**2)",
        "~ I(age**2) + age",
        "~ age + I((age - 3)**2) + I(age**3)",
        "~ bs(age, df=4)",
        "~ group * bs(age, df=3)",
    ],
)
def test_a_curve_is_reported_by_its_value_and_slope_at_the_mean(trials, formula):
    own = regression_of(trials, formula)
    centred = own.predictors["age"] - AGES.mean()
    weights = np.linalg.lstsq(own.terms, 6 + 0.2 * centred - 0.015 * centred**2)[0]
    found = pd.Series(weights, own.terms.columns)
    assert found[["Intercept", "age"]].tolist() == pytest.approx([6, 0.2], abs=1e-6)
    assert found.get("I(age ** 2)", -0.015) == pytest.approx(-0.015)


def test_a_basis_that_holds_the_intercept_loses_a_column(trials):
    assert regression_of(trials, "~ cr(age, df=4)").terms.shape[1] == 4


@pytest.mark.parametrize("lacking", [np.nan, "NA", -999, 0])
@pytest.mark.parametrize(
    "formula", ["~ group + symptoms", "~ group * symptoms", "~ group / symptoms"]
)
def test_a_predictor_that_one_group_lacks_acts_within_the_other(trials, formula, lacking):
    own = regression_of(
        trials.assign(symptoms=trials["symptoms"].map(lambda x: x if x > 0 else lacking)), formula
    )
    symptoms = own.predictors["symptoms"].where(own.predictors["group"] == "b")
    assert own.terms.shape[1] == 3
    np.testing.assert_allclose(own.terms.iloc[:, 2], (symptoms - symptoms.mean()).fillna(0))


def reported(trials, formula, beta):
    """Give the rows that a population with this beta in each block would have."""
    (member,) = Hierarchy(learning_trials(trials), RL.but(alpha=0.3), formula).members
    grid = np.linspace(-6, 6, 2001)
    linked = np.interp(beta(member.regression.predictors), member.link(grid), grid)
    effects = np.linalg.lstsq(member.regression.terms, linked)[0]
    return pd.Series(
        _effects_in_own_units(member, effects[None, None])[0, 0], member.regression.terms.columns
    )


@pytest.mark.parametrize("controls", ["a", "z"])
@pytest.mark.parametrize("formula", ["~ group + symptoms", "~ group * symptoms"])
def test_the_slope_is_that_of_the_group_that_has_the_predictor(trials, formula, controls):
    def beta(cases):
        return (2 + 0.004 * (cases["symptoms"] - cases["symptoms"].mean())).fillna(7)

    rows = reported(trials.replace({"group": {"a": controls}}), formula, beta)
    assert rows.iloc[2] == pytest.approx(0.004, rel=0.05)


def test_each_group_that_has_a_predictor_gets_its_own_slope(trials):
    trials = trials.assign(group=trials["group"].mask(trials["participant"] % 4 == 3, "c"))
    terms = regression_of(trials, "~ group * symptoms").terms
    assert list(terms)[3:] == ["group[T.b]:symptoms", "group[T.c]:symptoms"]


@pytest.mark.parametrize(("slope", "bend"), [(0.2, 0), (0, -0.015), (0.1, -0.005)])
def test_a_bend_is_in_the_parameters_own_units(trials, slope, bend):
    def beta(cases):
        return 6 + slope * (cases["age"] - 25) + bend * (cases["age"] - 25) ** 2

    rows = reported(trials, "~ age + I(age**2)", beta)
    assert rows["I(age ** 2)"] == pytest.approx(bend, abs=0.0012)
    assert rows["age"] == pytest.approx(slope, abs=0.025)


@pytest.mark.parametrize(
    ("formula", "unit"),
    [
        ("~ I((age - age.mean()) / age.std())", AGES.std(ddof=1)),
        ("~ I(age / age.max())", 40),
        ("~ age + I(age > 20)", 1),
    ],
)
def test_a_formula_may_use_a_columns_own_statistics(trials, formula, unit):
    own = regression_of(trials, formula)
    np.testing.assert_allclose(own.terms.iloc[:, -1] * unit, own.predictors["age"] - 25, atol=1e-9)


def test_controls_need_no_level_of_a_condition_within_patients(trials):
    trials = trials.assign(dose=trials["dose"].where(trials["group"] == "b"))
    hierarchy = Hierarchy(learning_trials(trials), RL, {"beta": "~ group + dose"})
    assert hierarchy.splits == {"beta": ["block"]}
    assert hierarchy.members[0].regression.bases[2].tolist() == [1, 1, 0]


def test_spellings_of_one_level_name_one_value(trials):
    shouted = trials["dose"].mask(trials["participant"] < 3, trials["dose"].str.upper())
    checked = learning_trials(trials.assign(dose=shouted), similar="same")
    for model, formula in [(RL, {"beta": "~ dose"}), (RL.split("beta", "dose"), None)]:
        assert Hierarchy(checked, model, formula).names == [
            "beta_placebo",
            "beta_with drug",
            "alpha",
        ]


def test_groups_have_their_own_spreads_unless_they_are_small(trials):
    site = np.array(list("xxxxxxxxxxyyyzzz"))[trials["participant"]]
    trials = trials.assign(site=site)
    assert set(regression_of(trials, "~ group * dose + age").groups) == {"a", "b"}
    assert set(regression_of(trials, "~ C(group, Sum)").groups) == {"a", "b"}
    assert set(regression_of(trials, "~ site").groups) == {"x", "y; z"}
    assert set(regression_of(trials, "~ age + dose").groups) == {"all"}


def test_unequal_spreads_and_a_correlation_are_recovered():
    rng = np.random.default_rng(0)
    score = rng.standard_normal(30)
    beta = np.exp(1.4 + score * np.where(np.arange(30) % 2, 0.6, 0.1))
    alpha = 0.25 * np.exp(-0.5 * score + rng.normal(0, 0.1, 30))
    fit = fit_population(
        play(rng, {"beta": beta, "alpha": alpha}, 6, 60), "rl", {"beta": "~ group"}
    )
    narrow, wide, _ = fit.spread.to_dict("records")
    true_sd = stats.lognorm(0.6, scale=np.exp(1.4)).std()
    assert narrow["high"] < wide["low"] < true_sd < wide["high"]
    assert fit.correlations["high"].item() < -0.5


def test_predictors_follow_the_order_of_participants(trials):
    shuffled = trials.sort_values(["group", "participant"], kind="stable").astype(str)
    terms = regression_of(shuffled, "~ C(group) + np.log(age)").terms
    blocks = shuffled.drop_duplicates(["participant", "block"])
    logs = np.log(blocks["age"].astype(float) / AGES.mean())
    np.testing.assert_allclose(terms.iloc[:, 1:], np.c_[blocks["group"] == "b", logs], atol=1e-12)


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        ({}, "~ state", "changes during a block"),
        ({}, "~ dose + (1 | participant)", "Leave the part with"),
        ({"age": lambda t: t["age"] + (t.index < 60)}, "~ age", "within only 1 of 16 participants"),
        ({}, "~ height", "height.*The columns are"),
        ({}, "beta ~ group", "nothing before its ~"),
        ({}, "~ 0 + group", "keeps its intercept"),
        ({}, {"gamma": "~ group"}, "no free parameter 'gamma'"),
        ({}, "~ symptoms", "'symptoms' is empty.*add the column of groups"),
        (
            {"age": lambda t: t["age"].where(t["participant"] > 0)},
            "~ age + group",
            "'age' is empty",
        ),
        (
            {"age": lambda t: t["age"].astype(str).where(t["participant"] > 0, "?")},
            "~ age",
            "mixes",
        ),
        ({"months": lambda t: 12 * t["age"]}, "~ age + months", "months.*collinear"),
        ({"site": "a"}, "~ site", "differ between blocks"),
        ({"dose": 0.3}, "~ dose", "differ between blocks"),
        ({}, "~ np.log(load)", "must be finite"),
        ({}, "~ C(load) * dose", "68 coefficients, and the limit is 50"),
        ({"participant": 1, "block": lambda t: t.index // 60}, None, "more participants than 1"),
    ],
)
def test_bad_predictors_are_refused(trials, change, formula, message):
    with pytest.raises(ValueError, match=message):
        fit_population(trials.assign(**change), "rl", formula)


def test_a_parameter_is_not_both_split_and_predicted_by_one_column(trials):
    with pytest.raises(ValueError, match="same in all blocks with beta_placebo"):
        fit_population(trials, RL.split("beta", "dose"), "~ dose")


def test_a_formula_finds_its_columns_in_any_letter_case(trials):
    formula = "~ C(group, Treatment) * dose + np.log(age)"
    shouted = trials.assign(treatment=1).rename(columns=str.upper)
    expected = regression_of(trials, formula).terms
    pd.testing.assert_frame_equal(regression_of(shouted, formula).terms, expected)
