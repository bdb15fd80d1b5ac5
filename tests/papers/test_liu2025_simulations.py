"""The paper's simulations: the stored tables, and agreement with the authors' own results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pcutils.data import results
from pcutils.theory.optimal import trace
from pcutils.theory.subsampling import METHODS, proposal_probabilities, score
from tools.files import RESULTS
from tools.slow import _subsampling as simulations

CASE = ["task", "proposal", "method", "size"]


@pytest.fixture(scope="module")
def curves():
    return results.load("subsampling.csv.gz")


@pytest.fixture(scope="module")
def authors(shared):
    """Means of the authors' stored simulations, at every tenth beta."""
    table = pd.read_csv(shared / "reference" / "liu2025_curves.csv")
    names = {"BAwithout": "ba_distinct", "BAwith": "ba", "SNISwith": "snis_iterated"}
    table["method"] = (table.algorithm + table.replacement).map(names)
    table = table.rename(columns={"sample_size": "size"}).dropna(subset="method")
    return table.assign(beta=table.beta.round(5))


def test_the_stored_grid_is_complete_and_below_the_frontier(curves):
    assert curves.groupby(CASE).size().to_dict() == dict.fromkeys(simulations.grid(), 100)
    assert curves.notna().all(axis=None) and curves.loss.max() <= 0


def test_no_sampler_beats_the_best_set(curves):
    best = results.load("subsampling_ceilings.csv.gz").query("search == 'exact'")
    both = curves.merge(best, on=["task", "size", "beta"], suffixes=("", "_best"))
    lead = both.reward - both.reward_best
    lead -= np.log(2) * (both.complexity - both.complexity_best) / both.beta
    assert len(both) > 20_000 and lead.max() < 1e-4


def test_the_check_passes_on_the_stored_tables_and_reads_all_four(monkeypatch):
    load, read = results.load, []
    monkeypatch.setattr(results, "load", lambda name: read.append(name) or load(name))
    simulations.check()
    assert set(read) == {path.name for path in RESULTS.glob("subsampling*")}


@pytest.mark.parametrize("method", METHODS)
def test_a_table_that_is_stale_for_one_method_is_caught(curves, method):
    stored = curves.query("task == 'experiment' and proposal == 'flat'")
    simulations.check_stored(stored, simulations.curve, ["method"])
    stale = stored.assign(reward=stored.reward + 1e-4 * (stored.method == method))
    with pytest.raises(SystemExit, match=f"'{method}'.* stale"):
        simulations.check_stored(stale, simulations.curve, ["method"])


@pytest.mark.parametrize("task", simulations.TASKS)
def test_the_recipes_give_the_authors_tables(shared, task):
    theirs = np.loadtxt(shared / "reference" / f"liu2025_q_{task}.csv", delimiter=",")
    assert_allclose(simulations.TASKS[task](), theirs, atol=1e-14)


def replayed_counts(stream, chance, size, replace):
    """Draw by inverse CDF in the authors' order: run, then beta, then draw."""
    n_actions = chance.shape[1]
    if not replace and size == n_actions:
        return np.ones((simulations.RUNS, *chance.shape))[:, ::10]
    uniform = stream.random_sample((simulations.RUNS, len(chance), size))[:, ::10]
    counts = np.zeros((*uniform.shape[:2], n_actions))
    for j in range(size):
        cdf = (chance[::10] * (replace | (counts == 0))).cumsum(axis=2)
        counts += np.eye(n_actions)[(cdf < uniform[..., [j]] * cdf[..., -1:]).sum(axis=2)]
    return counts


def early_marginal(q, beta):
    """Blahut-Arimoto as the authors stop it: after 500 steps, or once the reward settles."""
    marginal, reward = np.full(q.shape[1], 1 / q.shape[1]), 0
    for _ in range(500):
        policy = marginal * np.exp(beta * q)
        policy /= policy.sum(axis=1, keepdims=True)
        marginal, reward, last = policy.mean(axis=0), (policy * q).sum(axis=1).mean(), reward
        if abs(reward - last) < 1e-8:
            break
    return marginal


@pytest.mark.parametrize("method", ["ba_distinct", "ba", "snis_iterated"])
@pytest.mark.parametrize(
    ("task", "proposal"),
    [
        ("experiment", "flat"),
        ("experiment", "value"),
        ("experiment", "oracle"),
        ("sparse", "oracle"),
    ],
)
def test_the_authors_draws_give_the_authors_curves(authors, task, proposal, method):
    """With their random numbers and their oracle, only their stopping rule separates us.

    That rule watches the reward, so it can stop while the iterated sampler is still moving
    probability between actions that pay the same.
    """
    q, betas = simulations.TASKS[task](), simulations.BETAS
    p = np.full(len(q), 1 / len(q))
    oracle = np.array([early_marginal(q, beta) for beta in betas])
    chance = proposal_probabilities(proposal, p @ q, oracle)
    tenth, stream = betas[::10].copy(), np.random.RandomState(5489)
    for size in simulations.sizes(task, method):
        counts = replayed_counts(stream, chance, size, method != "ba_distinct")
        ours = score(q, p, tenth, counts, chance[::10], trace(q, p, tenth).marginal, method)
        theirs = authors[(authors[CASE] == [task, proposal, method, size]).all(axis=1)]
        assert_allclose(
            ours.mean(axis=0) / [np.log(2), 1],
            theirs[["complexity_mean", "reward_mean"]],
            atol=5e-3 if method == "snis_iterated" else 1e-5,
        )


def test_our_draws_agree_within_monte_carlo_error(curves, authors):
    """Every point agrees but one, which the test above reproduces with the authors' oracle.

    Stopped after 500 steps, that oracle leaves a trace of probability on actions that the exact
    one never draws. A thousand draws often find one, and its huge weight then takes over.
    """
    both = curves.merge(authors, on=[*CASE, "beta"], suffixes=("", "_theirs"))
    assert len(both) == len(authors)
    apart = pd.Series(False, both.index)
    for measure in ("complexity", "reward"):
        error = np.hypot(both[f"{measure}_sem"], both[f"{measure}_sem_theirs"])
        apart |= (both[measure] - both[f"{measure}_mean"]).abs() > 4 * error + 1e-4
    assert both.loc[apart, [*CASE, "beta"]].to_numpy().tolist() == [
        ["experiment", "oracle", "snis_iterated", 1000, 0.1]
    ]
