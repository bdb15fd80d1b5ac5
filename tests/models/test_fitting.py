"""simulate, fit and compare as a user calls them."""

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import optimize, special, stats

from pcutils import compare, fit, simulate
from pcutils.models import (
    BETA,
    CHOICE,
    LBA,
    MODELS,
    RATE,
    Parameter,
    evaluate,
    learner,
    observe,
    protected_exceedance,
    softmax,
    states,
    table,
)
from pcutils.models.fitting.climbing import Surface, climb
from pcutils.models.fitting.search import maximise
from pcutils.models.likelihood import Likelihood

Q = np.eye(3) * 0.6 + 0.2


@pytest.fixture(scope="module")
def trials():
    return simulate("fixed", [Q, Q[:2]], n_trials=60, n_participants=3, rt=True)


@pytest.mark.parametrize(
    ("name", "rt", "truth"),
    [
        ("rl_sticky", None, {"beta": 4, "alpha": 0.2, "stickiness": 0.8}),
        ("fixed", "rt", {"beta": 2, "alpha_theta": 0.1, "alpha_p": 0.05, "b1": 300, "b2": 150}),
        ("rl", "rt", {"beta": 3, "alpha": 0.2, "eta": 0.6, "gap": 80, "start_range": 150}),
    ],
)
def test_parameters_are_recovered(name, rt, truth):
    rng = np.random.default_rng(0)
    name = MODELS[name].but(response=LBA) if "gap" in truth else name
    data = simulate(name, list(rng.random((150, 4, 3))), truth, n_trials=80, rt=bool(rt))
    result = fit(data, name, rt=rt, effort=0.5).iloc[0]
    assert result["converged"]
    assert result[list(truth)].to_dict() == pytest.approx(truth, rel=0.25)
    at_truth = evaluate(data, name, result.to_dict() | truth, rt=rt)["log_likelihood"].item()
    assert 0 < 2 * (result["log_likelihood"] - at_truth) < stats.chi2.ppf(0.999, len(truth))


def test_fit_matches_a_closed_form():
    """With alpha = 1, the policy after a reward is a coin whose log odds are beta."""
    second = [1] * 30 + [2] * 10
    data = pd.DataFrame({"block": np.arange(80) // 2, "action": np.c_[[1] * 40, second].ravel()})
    data = data.assign(state=1, reward=1)
    result = fit(data, MODELS["rl"].but(alpha=1), participant=None).iloc[0]
    expected = 40 * np.log(0.5) + 30 * np.log(0.75) + 10 * np.log(0.25)
    assert result["beta"] == pytest.approx(np.log(3), abs=1e-3)
    assert result["log_likelihood"] == pytest.approx(expected)
    assert result["bic"] == pytest.approx(np.log(80) - 2 * expected)
    assert fit(data, MODELS["rl"].but(alpha=1, beta=(2, 5)), participant=None).at_bound[0] == "beta"


def test_no_model_fits_worse_than_one_nested_in_it_even_in_separate_calls(trials):
    fits = pd.concat(fit(trials, name, effort=0.1) for name in MODELS)
    scores = fits.pivot(index="participant", columns="model", values="log_likelihood")
    nests = {
        "rl": ["rl_sticky", "rl_per_block"],
        "rlwm": ["rlwm_free"],
        "fixed": ["fixed_per_block", "capacity", "value", "capacity_value"],
    }
    for simple, larger in nests.items():
        assert scores[larger].ge(scores[simple], axis=0).all(axis=None)


def test_evaluate_gives_back_the_fitted_likelihood(trials):
    fits = fit(trials, ["rl_per_block", "value"], rt="rt", effort=0.1)
    for name, rows in fits.groupby("model"):
        assert list(evaluate(trials, name, fits, rt="rt")["bic"]) == list(rows["bic"])
    again = simulate("rl_per_block", trials, fits)
    assert again["state"].equals(trials["state"])


def test_held_out_trials_keep_the_reward_scale_and_actions_of_the_fit(trials):
    graded = trials.assign(reward=trials["reward"] * np.where(trials["action"] == 1, 3, 1))
    fits, part = fit(graded, "rl"), graded.query("action > 1")
    explicit = evaluate(part, "rl", fits, reward_range=(0, 3), n_actions=3)
    pd.testing.assert_frame_equal(evaluate(part, "rl", fits), explicit)
    assert not evaluate(part, "rl", fits, reward_range=(0, 2), n_actions=2).equals(explicit)


def test_labels_reward_scale_and_interleaving_do_not_matter(trials):
    other = pd.DataFrame(
        {
            "who": "p" + trials["participant"].astype(str),
            "day": 1,
            "run": trials["block"].map({1: "z", 2: "a"}),
            "picture": trials["state"].map({1: "cat", 2: "ant", 3: "bee"}),
            "key": trials["action"].map({1: "f", 2: "j", 3: "k"}),
            "points": trials["reward"] * 150,
        }
    ).loc[trials.sort_values(["trial", "participant"], kind="stable").index]
    columns = {"state": "picture", "action": "key", "reward": "points", "participant": "who"}
    ours = fit(other, "rlwm", block=["day", "run"], **columns)
    assert list(ours["participant"]) == ["p1", "p2", "p3"]
    np.testing.assert_allclose(ours["bic"], fit(trials, "rlwm")["bic"])


def scores(trials, **options):
    return list(evaluate(trials, "rl", {"beta": 3, "alpha": 0.2}, **options)["bic"])


@pytest.mark.parametrize(("mark", "missed"), [(-1, -1), ("-1", -1), ("None", "none"), ("", None)])
def test_a_miss_never_becomes_an_action(trials, mark, missed):
    late = trials.index % 20 == 0
    coded = trials.assign(action=trials["action"].astype(object).mask(late, mark), late=late)
    assert scores(coded, missed=missed) == scores(trials[~late])
    if missed:
        with pytest.raises(ValueError, match="a missed trial or a real choice"):
            fit(coded)
        with pytest.raises(ValueError, match="not a column"):
            fit(coded, missed="late")
        assert scores(coded, missed=()) != scores(trials[~late])
        assert len(evaluate(coded, "rl", fit(coded, "rl", missed=missed, effort=0.1))) == 3


@pytest.mark.parametrize("column", ["action", "state", "block"])
def test_labels_that_differ_in_case_are_asked_about(trials, column):
    keys = trials[column].map({1: "j", 2: "k", 3: "l"})
    mixed = trials.assign(**{column: keys.mask(trials.index % 7 == 0, keys.str.upper())})
    with pytest.raises(ValueError, match="nearly the same"):
        fit(mixed)
    assert scores(mixed, similar="same") == scores(trials)


def test_ordinary_oddities_are_not_refused(trials):
    who, action = trials["participant"], trials["action"]
    for odd in (who, action.clip(upper=2).mask(who == 3, 3), action.mask(who == 1, 2)):
        assert scores(trials.assign(action=odd)) == scores(trials.assign(action=odd), n_actions=3)
    for odd in (trials["reward"] * (who > 2), trials.index == 7, trials.index != 7):
        data = trials.assign(reward=odd)
        assert scores(data) == scores(data, reward_range=(0, 1))
    uncounted = trials.drop(columns="trial")
    assert scores(trials, block=None, pool="block") == scores(uncounted, block=None)


def test_one_persons_times_in_seconds_are_refused(trials):
    unit = np.where(trials["participant"] == 2, 1000, 1)
    with pytest.raises(ValueError, match="Participant 2's .* look like seconds"):
        fit(trials.assign(rt=trials["rt"] / unit), rt="rt")


@pytest.mark.parametrize("name", ["rl", "fixed"])
def test_with_response_times_the_generating_learner_wins(name):
    assert all(model.response == own_rl.response for model in MODELS.values())
    data = simulate(name, [Q] * 3, {"sigma": 0.3}, n_participants=2, rt=True)
    fits = fit(data, ["rl", "fixed"], rt="rt", effort=0.3)
    assert compare(fits).index[0] == name
    assert list(fits.query("model == @name")["sigma"]) == pytest.approx([0.3, 0.3], abs=0.05)


def test_compare_refuses_other_trials_but_not_another_account_of_the_same_ones(trials):
    first, second = (own for _, own in trials.groupby("block"))
    with pytest.raises(ValueError, match="different trials"):
        compare(pd.concat([fit(first, "rl", effort=0.1), fit(second, "fixed", effort=0.1)]))
    no_reset = fit(
        trials, MODELS["rl"].but("no_reset", CHOICE), block=None, pool="block", effort=0.1
    )
    assert len(compare(pd.concat([no_reset, fit(trials, "rl", effort=0.1)]))) == 2


def test_values_meant_for_another_model_are_refused(trials):
    sticky = fit(trials, "rl_sticky", effort=0.1)
    for values in (sticky, sticky.iloc[0]):
        with pytest.raises(ValueError, match="fits of .*rl_sticky"):
            evaluate(trials, "rl", values)
        with pytest.raises(ValueError, match="fits of .*rl_sticky"):
            simulate("rl", Q, values)
    with pytest.raises(ValueError, match="no free parameter 'stickiness'"):
        evaluate(trials, "rl", {"beta": 4, "alpha": 0.2, "stickiness": 3})
    assert len(evaluate(trials, "rl", sticky.assign(model="rl"))) == 3


@learner(beta=BETA, alpha=RATE)
def own_rl(block, beta, alpha):
    q = table(block, 0.0)
    for t in range(block.n_trials):
        for s in states(block, t):
            softmax(q[s], beta, block.policy[s])
        s, a, r = observe(block, t)
        q[s, a] += alpha * (r - q[s, a])


def test_a_users_learner_simulates_and_fits_like_the_built_in(trials):
    pd.testing.assert_frame_equal(simulate(own_rl, Q, rt=True), simulate("rl", Q, rt=True))
    fits = fit(trials, [own_rl, "rl"]).pivot(index="participant", columns="model", values="bic")
    np.testing.assert_allclose(fits["own_rl"], fits["rl"], atol=1e-3)
    sent = cloudpickle.loads(cloudpickle.dumps(own_rl))  # As it travels to a worker.
    assert sent.kernel.function is own_rl.kernel.function


def test_results_are_identical_on_one_worker_threads_processes_and_a_dask_cluster(trials):
    def run(n_jobs):
        return fit(trials, ["capacity_value", "rl_per_block"], effort=0.3, seed=3, n_jobs=n_jobs)

    alone = run(1)
    pd.testing.assert_frame_equal(run(2), alone, check_exact=True)
    with joblib.parallel_config(backend="loky", n_jobs=2):
        pd.testing.assert_frame_equal(run(None), alone, check_exact=True)
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        pd.testing.assert_frame_equal(run(-1), alone, check_exact=True)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


def test_simulation_follows_its_seed_and_its_task():
    draw = simulate("value", Q, n_trials=3000, p_state=[0.6, 0.2, 0.2], seed=1)
    assert draw.equals(simulate("value", Q, n_trials=3000, p_state=[0.6, 0.2, 0.2], seed=1))
    assert not draw.equals(simulate("value", Q, n_trials=3000, p_state=[0.6, 0.2, 0.2], seed=2))
    assert (draw["state"] == 1).mean() == pytest.approx(0.6, abs=0.03)
    assert draw.query("state == action")["reward"].mean() == pytest.approx(0.8, abs=0.03)
    two = simulate("rl", np.eye(2), pd.DataFrame({"beta": [0.1, 20]}), n_trials=300)
    assert list(two.groupby("participant")["reward"].mean()) == pytest.approx([0.5, 1], abs=0.08)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"models": "nothing"}, "no model 'nothing'"),
        ({}, {"models": ["rl", "rl"]}, "its own name"),
        ({}, {"block": "run"}, "No column 'run'.*block=None"),
        ({}, {"n_actions": 2}, "used 3 actions"),
        ({}, {"reward_range": (0, 0.5)}, "outside reward_range"),
        ({}, {"effort": 0}, "effort"),
        ({}, {"models": MODELS["rl"].split("beta", "trial")}, "one value in each block"),
        ({}, {"models": MODELS["rl"].but(beta=(5, 1))}, "lower one first"),
        ({"reward": np.nan}, {}, "no reward on some answered"),
        ({"reward": "win"}, {}, "include text: 'win'"),
        ({"state": None}, {}, "no state: 360"),
        ({"action": None}, {}, "all 360 are misses"),
        ({"action": 1}, {}, "two actions or more"),
        ({"rt": 0.5}, {"rt": "rt"}, "look like seconds"),
        ({"state": " "}, {}, "no state: 360"),
        ({}, {"reward_range": (1, 0)}, "lowest, highest"),
        ({}, {"similar": "yes"}, "similar must be"),
        ({}, {"models": MODELS["rl"].but(response=LBA)}, "own model of response times"),
        ({}, {"models": MODELS["rl"].but(sigma=0.5)}, "own model of response times"),
        ({"rt": -1}, {"rt": "rt"}, "no trial to score"),
    ],
)
def test_fit_names_what_is_wrong(trials, change, options, message):
    with pytest.raises(ValueError, match=message):
        fit(trials.assign(**change), **options)


@pytest.mark.parametrize(
    ("task", "parameters", "message"),
    [
        (Q * 10, None, "probability of reward"),
        (Q, {"betta": 1}, "no free parameter 'betta'"),
        (Q, pd.DataFrame({"betta": [1]}), "no free parameter 'betta'"),
        (Q, {"alpha": 2}, "outside its range"),
        (Q[:, :1], None, "two actions or more"),
    ],
)
def test_simulate_names_what_is_wrong(task, parameters, message):
    with pytest.raises(ValueError, match=message):
        simulate("rl", task, parameters)


def one_term(f, size):
    return Surface(lambda u: f(u)[None], np.arange(size)[None])


def test_search_finds_a_hidden_peak_and_admits_when_searches_disagree():
    rugged = one_term(lambda u: (np.cos(40 * (u - 0.3)) - 20 * (u - 0.3) ** 2).sum(axis=1), 3)
    rng = np.random.default_rng(0)
    point, converged = maximise(rugged, np.empty((0, 3)), rng)
    assert converged
    np.testing.assert_allclose(point, 0.3, atol=1e-3)
    noise = one_term(lambda u: 1e6 * rng.normal(size=len(u)), 3)
    assert not maximise(noise, np.empty((0, 3)), rng, 0.3)[1]


def test_climbs_solve_bounded_least_squares():
    rng = np.random.default_rng(0)
    a, truth = rng.normal(size=(30, 8)) * np.geomspace(1, 30, 8), rng.uniform(-0.5, 1.5, 8)
    exact = optimize.lsq_linear(a, a @ truth, (0, 1), method="bvls")
    assert 0 < np.count_nonzero(exact.active_mask) < 8
    surface = one_term(lambda u: -0.5 * (((u - truth) @ a.T) ** 2).sum(axis=1), 8)
    points, values = climb(surface, rng.random((5, 8)))
    np.testing.assert_allclose(points[values.argmax()], exact.x, atol=2e-3)
    np.testing.assert_allclose(values, -exact.cost, atol=0.1)


def test_search_copes_where_there_is_no_likelihood():
    def cliff(u):
        return np.where(u[:, 0] > 0.2, -np.inf, -100 * ((u - 0.1) ** 2).sum(axis=1))

    point, converged = maximise(one_term(cliff, 2), np.ones((1, 2)), np.random.default_rng(0))
    assert converged
    np.testing.assert_allclose(point, 0.1, atol=1e-3)


@pytest.mark.parametrize("prior", [None, (3, 5)])
def test_a_value_for_each_block_is_what_each_block_gives_alone(prior):
    data = simulate("rl", [Q] * 40, n_trials=50)
    model = MODELS["rl"].but(alpha=0.1, beta=Parameter(0.1, 30, skew=4, prior=prior))
    joint = fit(data, model.split("beta", "block")).iloc[0]
    apart = fit(data.assign(participant=data["block"]), model)
    assert joint["log_posterior"] == pytest.approx(apart["log_posterior"].sum(), abs=0.01)
    assert list(joint[[f"beta_{b}" for b in range(1, 41)]]) == pytest.approx(apart["beta"], abs=0.1)


def test_a_gradient_takes_no_more_points_for_more_blocks(monkeypatch):
    """A point for each block's beta would make 16 times the blocks take 16 times the points."""
    scored, original = [], Likelihood.scores
    monkeypatch.setattr(Likelihood, "scores", lambda *a: scored.append(len(a[1])) or original(*a))

    def points_scored(n_blocks):
        scored.clear()
        assert fit(simulate("rl", [Q] * n_blocks, n_trials=50), "rl_per_block")["converged"].all()
        return sum(scored)

    assert points_scored(160) < 4 * points_scored(10)


def test_a_run_of_very_unlikely_choices_is_scored_in_full():
    """After one reward, each of the 39 other choices has probability exp(-beta)."""
    data = pd.DataFrame({"state": 1, "action": [1] + [2] * 39, "reward": [1] + [0] * 39})
    model = MODELS["rl"].but(alpha=1, beta=(1, 200))
    score = evaluate(data, model, {"beta": 100}, participant=None, block=None)["log_likelihood"]
    assert score.item() == pytest.approx(np.log(0.5) - 39 * 100)


def test_pxp_with_clear_wins_has_a_closed_form():
    frequency, pxp = protected_exceedance(np.eye(2)[[0] * 7 + [1] * 3] * 100)
    differ, equal = special.beta(8, 4), 0.5**10
    risk = equal / (equal + differ)
    assert frequency == pytest.approx([8 / 12, 4 / 12])
    assert pxp[0] == pytest.approx((1 - risk) * stats.beta.sf(0.5, 8, 4) + risk / 2)
    pxp = protected_exceedance(np.eye(3)[[0] * 24 + [1] * 6] * 100)[1]
    assert pxp[0] == pytest.approx(0.9996, abs=5e-5)
    assert pxp.sum() == pytest.approx(1)


def test_pxp_is_even_when_the_evidence_is():
    assert protected_exceedance(np.zeros((20, 4)) - 5000)[1] == pytest.approx([0.25] * 4)


def test_compare_ranks_by_bic_and_refuses_unlike_fits():
    fits = pd.DataFrame({"participant": [1, 2, 3] * 2, "model": list("aaabbb")})
    fits["bic"] = [14, 20, 38, 10, 20, 30]
    result = compare(fits)
    assert list(result.index) == ["b", "a"]
    assert list(result["n_best"]) == [2.5, 0.5]
    assert list(result.loc["a", ["delta_bic", "delta_bic_se"]]) == pytest.approx([4, 4 / 3**0.5])
    for bad, message in [
        (fits[1:], "every participant"),
        (pd.concat([fits, fits]), "more than one row"),
        (fits.assign(response=["choice"] * 3 + ["lba"] * 3), "choices alone"),
        (fits.assign(n_trials=[5] * 3 + [6] * 3), "different numbers of trials"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(bad)


def test_a_tight_prior_does_not_underflow():
    model = MODELS["rl"].but(alpha=Parameter(0.0, 1.0, prior=(300, 2700)))
    row = fit(simulate("rl", [[0.8, 0.2], [0.2, 0.8]]), model).iloc[0]
    assert row["alpha"] == pytest.approx(0.1, abs=0.005)
    log_prior = row["log_posterior"] - row["log_likelihood"]
    assert log_prior == pytest.approx(stats.beta(300, 2700).logpdf(row["alpha"]))
