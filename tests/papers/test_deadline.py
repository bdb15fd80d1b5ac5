"""The loader, measures and models of the deadline experiment."""

import ast
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import pcutils
from pcutils.complexity import from_counts
from pcutils.data import sources
from pcutils.data.liu2025 import load_deadline
from pcutils.papers.liu2025_tasks import SAFETY, experiment_table
from pcutils.theory.optimal import reward_at

CHAPTER = Path(__file__).parents[2] / "notebooks" / "deadline.ipynb"
NAMES = {
    "Complexity": "complexity",
    "Deadline": "deadline",
    "RewardLoss": "loss",
    "Reward": "reward",
    "Psafety": "p_safety",
    "RT": "rt",
    "Na": "n_actions",
    r"\*": " * ",
    r"\(Intercept\)": "Intercept",
    r" \+ \(.*": "",
}


@pytest.fixture(scope="module")
def chapter():
    """The measures and models that the chapter defines on its page."""
    page = {"np": np, "pd": pd, "pcutils": pcutils, "from_counts": from_counts}
    page |= {"q": experiment_table(), "SAFETY": SAFETY}
    cells = nbformat.read(CHAPTER, as_version=4).cells
    for start in ("def count", "def frontier_point", "LOW_REWARD", "MODELS", "def fit_models"):
        exec(next(cell.source for cell in cells if cell.source.startswith(start)), page)
    for cell in cells:
        if cell.source.startswith(("def mixing", "def correlate", "def links")):
            exec(ast.unparse(ast.parse(cell.source).body[0]), page)
    return SimpleNamespace(**page)


def independent(shared, name):
    table = pd.read_csv(shared / "reference" / name)
    for column in {"formula", "term"} & {*table}:
        for old, new in NAMES.items():
            table[column] = table[column].str.replace(old, new, regex=True)
    return table


@pytest.mark.parametrize("source", ["simulated_data", "real_data"])
def test_the_exclusion_rule_gives_the_authors_75(source, request):
    request.getfixturevalue(source)
    path = sources.locate("liu2025/data_exp1.mat")
    theirs = loadmat(path, simplify_cells=True)["datas"]["test"]
    ours = load_deadline()
    assert ours["participant"].nunique() == 75
    for column, field in {"state": "s", "action": "a", "reward": "r", "deadline": "cond"}.items():
        expected = np.concatenate([record[field] for record in theirs])
        np.testing.assert_array_equal(ours[column].astype(float), expected)


def test_phases_and_excluded_participants_can_be_asked_for(simulated_data):
    everything = load_deadline(phase="both", include_excluded=True)
    assert len(everything) == 101 * (240 + 288)
    assert everything.groupby("participant")["excluded"].first().sum() == 26
    assert everything.set_index(["participant", "block", "trial"]).index.is_monotonic_increasing
    assert everything["rt"].isna().equals(everything["missed"])
    assert len(load_deadline(phase="training")) == 75 * 240
    with pytest.raises(ValueError, match="phase"):
        load_deadline(phase="train")


def test_the_file_of_75_is_not_taken_for_the_file_of_101(cohort_folder, tmp_path, monkeypatch):
    (tmp_path / "liu2025").mkdir()
    content = (cohort_folder / "liu2025/data_exp1.mat").read_bytes()
    (tmp_path / "liu2025/data_exp1_noexclusion.mat").write_bytes(content)
    monkeypatch.setenv("PCUTILS_DATA", str(tmp_path))
    with pytest.raises(sources.DataError, match="75 participants, not 101"):
        load_deadline()


def test_measures_of_a_block_worked_by_hand(chapter):
    trials = pd.DataFrame(
        {
            "state": [1, 1, 1, 2, 2],
            "action": pd.array([0, 0, 0, 2, None], dtype="Int64"),
            "missed": [False] * 4 + [True],
            "reward": [0.2, 0.2, 0.2, 1, -1],
            "rt": [100, 200, 300, 400, np.nan],
        }
    ).assign(participant=1, phase="test", deadline=500)
    row = chapter.measure_blocks(trials, estimator="plugin").iloc[0]
    expected = {"deadline": 0.5, "reward": 0.4, "rt": 0.25, "n_actions": 2, "p_safety": 0.5}
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert row["complexity"] == pytest.approx(2 - 0.75 * np.log2(3))
    assert chapter.measure_blocks(trials, threshold=2)["n_actions"].item() == 1


def test_the_papers_frontier_is_close_to_the_exact_one(chapter, simulated_data):
    blocks = chapter.measure_blocks(load_deadline())
    exact = blocks["reward"] - reward_at(experiment_table(), blocks["complexity"])
    np.testing.assert_allclose(blocks["loss"], exact, atol=3e-4)


@pytest.mark.parametrize("p", [0, 0.3, 1])
def test_someone_who_mixes_right_and_safe_presses_lies_on_the_line(chapter, p):
    joint = np.column_stack([np.full(6, 1 - p), p * np.eye(6)]) / 6
    reward = (joint * experiment_table()).sum()
    assert chapter.mixing(from_counts(joint, "plugin")) == pytest.approx(reward)


@pytest.mark.parametrize(("slope", "least", "most"), [(0, 0, 0.1), (0.04, 0.9, 1)])
def test_the_share_finds_a_link_only_beyond_the_ceiling(chapter, slope, least, most):
    rng, person, found = np.random.default_rng(0), np.arange(75).repeat(3), []
    for _ in range(40):
        n_actions = rng.integers(1, 6, 75)[person] + rng.integers(0, 3, 225)
        share = rng.uniform(0, 0.4, 75)[person] + rng.uniform(0, 0.1, 225) + slope * n_actions
        bits = share * np.log2(n_actions.clip(max=6))
        blocks = pd.DataFrame({"participant": person, "n_actions": n_actions, "complexity": bits})
        found.append([low > 0 for _, low, _ in chapter.links(blocks).values()])
    raw, *shares = np.mean(found, axis=0)
    assert raw == 1
    assert all(least <= rate <= most for rate in shares)


@pytest.mark.filterwarnings("error")
def test_all_ten_models_match_lme4(chapter, real_data, shared):
    lme4 = independent(shared, "liu2025_lme4.csv").set_index(["formula", "term"])
    ours = chapter.fit_models(chapter.measure_blocks(load_deadline()))
    assert len(ours) == len(lme4) and ours["singular"].all()
    ours = ours.loc[lme4.index]
    np.testing.assert_allclose(ours[["estimate", "se"]], lme4[["estimate", "se"]], rtol=5e-5)
    np.testing.assert_allclose(ours["blup_sd"], lme4["blup_sd"], rtol=1e-4)
    np.testing.assert_allclose(ours["log_likelihood"], lme4["loglik"], rtol=0, atol=1e-3)


@pytest.mark.parametrize("threshold", [1, 2, 3])
@pytest.mark.parametrize("n", [75, 62])
def test_the_appendix_matches_the_authors_stored_fits(chapter, real_data, shared, threshold, n):
    lme4 = independent(shared, "liu2025_lme4.csv")
    stored = independent(shared, "liu2025_appendix.csv").query(
        "threshold == @threshold and n == @n"
    )
    formulas = stored["model"].map(dict(zip(lme4["model"], lme4["formula"], strict=True)))
    blocks = chapter.measure_blocks(load_deadline(), threshold=threshold)
    blocks = blocks if n == 75 else blocks[~blocks["low_reward"]]
    assert blocks["participant"].nunique() == n
    ours = chapter.fit_models(blocks, formulas.unique())
    ours = ours.loc[list(zip(formulas, stored["term"], strict=True))]
    for column in ("estimate", "se", "blup_sd"):
        np.testing.assert_allclose(ours[column], stored[f"saved_{column}"], rtol=1e-4)
