"""`fit_population` on designs beyond two like groups: within people, unequal, correlated, curved.

Everyone is a delta-rule learner. Unless it says otherwise, log beta has mean 1.2 and SD 0.5.
"""

from functools import partial

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from pcutils import fit
from pcutils.models import MODELS
from tests.calibration import RUNS, Experiment
from tests.calibration._learners import covered, fitted, play, two_sessions

LOG_BETA, LOG_BETA_SD = 1.2, 0.5
ALPHA, LOGIT_ALPHA_SD = 0.25, 0.7
DRUG = "dose[T.with drug]"


def learners(of_beta, of_alpha):
    """Give parameters from each person's standard scores."""
    beta = np.exp(LOG_BETA + LOG_BETA_SD * of_beta)
    return {"beta": beta, "alpha": expit(logit(ALPHA) + LOGIT_ALPHA_SD * of_alpha)}


def correlated(rng, n, correlation):
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n).T


def rows_of(found):
    return found.population.set_index(["parameter", "term"]).T


def above_zero(low):
    return np.nan if np.isnan(low) else low > 0


def no_differences(rows, term):
    return {
        (f"difference in {name}", "false positives"): 1 - covered(rows[name, term], 0)
        for name in ("beta", "alpha")
    }


def drug_without_effect(rng):
    people = learners(*rng.standard_normal((2, 20)))
    rows = rows_of(fitted(two_sessions(rng, people, people, 2), "rl", {"beta": "~ dose"}))
    return {
        ("difference in beta", "false positives"): 1 - covered(rows["beta", DRUG], 0),
        ("the median beta", "coverage"): covered(rows["beta", "Intercept"], np.exp(LOG_BETA)),
    }


def drug_with_effect(rng, factor=1.2):
    people = learners(*rng.standard_normal((2, 20)))
    trials = two_sessions(rng, people, people | {"beta": factor * people["beta"]}, 7)
    effect = rows_of(fitted(trials, "rl", "~ dose"))["beta", DRUG]

    split = fitted(trials, MODELS["rl"].split("beta", "dose"), None)
    levels = split._posterior["link_population"]
    difference = levels.sel(parameter="beta_with drug") - levels.sel(parameter="beta_placebo")
    split_low = np.quantile(difference, 0.025) if split.converged else np.nan

    placebo, drug = (
        np.log(fit(own, "rl", n_jobs=1, progress=False, n_actions=3)["beta"])
        for _, own in trials.groupby("dose")
    )
    paired = stats.ttest_rel(drug, placebo)
    return {
        ("difference in beta", "coverage"): covered(effect, (factor - 1) * np.exp(LOG_BETA)),
        ("difference in beta", "power"): above_zero(effect["low"]),
        ("the same, from the draws of a split beta", "power"): above_zero(split_low),
        ("paired t test of log beta from `fit`", "power"): paired.confidence_interval().low > 0,
    }


def retest(rng, reliability=0.7):
    of_alpha = rng.standard_normal(30)
    sessions = [learners(of_beta, of_alpha) for of_beta in correlated(rng, 30, reliability)]
    found = fitted(two_sessions(rng, *sessions, 2), MODELS["rl"].split("beta", "dose"), None)
    row = found.correlations.iloc[0]
    return {
        ("reliability", "coverage"): covered(row, reliability),
        ("reliability", "power"): above_zero(row["low"]),
    }


def unequal_groups(rng):
    in_small_group = np.arange(50) < 10
    beta = rng.lognormal(1.4, np.where(in_small_group, 0.6, 0.15))
    trials = play(rng, learners(*rng.standard_normal((2, 50))) | {"beta": beta}, 2, 60)
    trials["group"] = np.where(in_small_group[trials["participant"]], "b", "a")
    return no_differences(rows_of(fitted(trials, "rl", "~ group")), "group[T.b]")


def correlated_parameters(rng):
    correlation = rng.choice([-0.8, 0.8])
    trials = play(rng, learners(*correlated(rng, 20, correlation)), 2, 60)
    found = fitted(trials, "rl", "~ group")
    outcomes = no_differences(rows_of(found), "group[T.b]")
    return outcomes | {("the correlation", "coverage"): covered(found.correlations, correlation)}


def curved_with_age(rng, formula):
    age = np.linspace(10, 40, 36)
    beta = (6 - 0.015 * (age - 25) ** 2) * rng.lognormal(0, 0.2, 36)
    trials = play(rng, learners(*rng.standard_normal((2, 36))) | {"beta": beta}, 2, 60)
    rows = rows_of(fitted(trials.assign(age=age[trials["participant"]]), "rl", formula))
    return {
        ("beta at the mean age", "coverage"): covered(rows["beta", "Intercept"], 6),
        ("its slope there", "false positives"): 1 - covered(rows["beta", "age"], 0),
    }


def symptoms_of_patients(rng, per_point=0.1):
    is_patient = np.arange(32) % 2 == 1
    symptoms = np.full(32, np.nan)
    symptoms[is_patient] = np.linspace(10, 26, 16)
    people = learners(*rng.standard_normal((2, 32)))
    people["beta"] *= np.exp(per_point * np.nan_to_num(symptoms - 18))
    people["beta"][~is_patient] *= 2  # So the slope would be another one among controls.
    trials = play(rng, people, 2, 60)
    trials["symptoms"] = symptoms[trials["participant"]]
    slope = rows_of(fitted(trials, "rl", "~ group + symptoms"))["beta", "symptoms"]
    return {
        ("slope of beta", "coverage"): covered(slope, per_point * np.exp(LOG_BETA)),
        ("slope of beta", "power"): above_zero(slope["low"]),
    }


def experiment(description, run, runs, seed):
    """Fix the seed apart from the description, so that more runs extend the earlier ones."""
    label = description if runs == RUNS else f"{description} ({runs} runs)"
    return Experiment(label, run, quick=2, runs=runs, seed=seed)


EXPERIMENTS = [
    experiment(
        "20 people, with and without a drug that leaves beta alone",
        drug_without_effect,
        runs=1000,
        seed=1811005782,
    ),
    experiment(
        "20 people, with and without a drug that adds 20% to beta",
        drug_with_effect,
        runs=50,
        seed=2646624626,
    ),
    experiment(
        "30 people, tested twice, with beta split by session", retest, runs=100, seed=2960069780
    ),
    experiment(
        "Groups of 10 and 40, in which log beta has SD 0.6 and 0.15",
        unequal_groups,
        runs=1000,
        seed=426718234,
    ),
    experiment(
        "Two groups of 10; beta and alpha correlate at 0.8 or -0.8",
        correlated_parameters,
        runs=1000,
        seed=454909476,
    ),
    experiment(
        "36 people whose beta peaks at the mean age, fitted by a parabola",
        partial(curved_with_age, formula="~ age + I(age**2)"),
        runs=1000,
        seed=4223405027,
    ),
    experiment(
        "36 people whose beta peaks at the mean age, fitted by a spline",
        partial(curved_with_age, formula="~ bs(age, df=4)"),
        runs=200,
        seed=2657767096,
    ),
    experiment(
        "16 controls, and 16 patients with a symptom score",
        symptoms_of_patients,
        runs=200,
        seed=1441270578,
    ),
]
