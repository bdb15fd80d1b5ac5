"""Search for the task that best tells the information cost from an entropy bonus."""

import itertools
import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcutils import recover
from pcutils.data import results
from pcutils.papers.ablation import MODELS
from pcutils.papers.ablation_tasks import schedule

from .. import checkpoint
from ..files import save


class Round(NamedTuple):
    """How many tasks a round of the search tries, and how many people it simulates in each."""

    n_tasks: int
    n_people: int


PAIR = ["information", "entropy"]
#: A state's chances of reward. In each, some action always pays.
ROWS = [row for row in itertools.product((0, 0.5, 1), repeat=3) if max(row) == 1]
#: The relative frequencies of the three states.
FREQUENCIES = [[1, 1, 1], [3, 1, 1], [8, 1, 1], [18, 1, 1], [6, 3, 1]]
#: Blocks, and phases in each.
LAYOUTS = [(1, 1), (2, 1), (6, 1), (1, 6), (1, 12), (2, 3), (2, 6), (2, 12), (4, 3), (6, 2), (4, 6)]
ROUNDS = [Round(48, 40), Round(8, 120), Round(3, 190)]
#: The columns that describe a task. The first two hold JSON.
DESIGN = ["rewards", "frequencies", "n_blocks", "n_phases"]


def candidates(count: int) -> pd.DataFrame:
    """Draw different tasks. Half have one right key for each state, as most experiments do."""
    rng = np.random.default_rng(0)
    tasks: list[tuple[str, str, int, int]] = []
    while len(tasks) < count:
        rewards = rng.choice(ROWS, 3)
        if len(tasks) % 2:
            right_keys = rng.integers(3, size=3)
            wrong_pays = rng.choice([0, 0, 0.5])
            if len(set(right_keys)) == 1:  # The state would not matter.
                continue
            rewards = np.eye(3)[right_keys].clip(min=wrong_pays)
        frequencies = FREQUENCIES[rng.integers(len(FREQUENCIES))]
        n_blocks, n_phases = LAYOUTS[rng.integers(len(LAYOUTS))]
        if n_phases > 1 and len(set(frequencies)) == 1:  # The phases would all be alike.
            continue
        task = (json.dumps(rewards.tolist()), json.dumps(frequencies), n_blocks, n_phases)
        if task not in tasks:
            tasks.append(task)
    return pd.DataFrame(tasks, columns=DESIGN).rename_axis("task")


def lay_out(task: Any, people: list[int], seed: int) -> pd.DataFrame:
    """Give the schedule of a row of `candidates`."""
    rewards = json.loads(task["rewards"])
    frequencies = json.loads(task["frequencies"])
    return schedule(rewards, frequencies, task["n_blocks"], task["n_phases"], people, seed)


def fitted(names: list[str]) -> pd.DataFrame:
    """Give people's own parameters in the tasks of Lai & Gershman."""
    fits = results.load("ablation.csv")
    own = fits[(fits["study"] == "lai2024") & fits["model"].isin(names)]
    return own.drop(columns="study").dropna(axis=1, how="all")


def separation(task: Any, parameters: pd.DataFrame, seed: int) -> dict[str, float]:
    """Simulate each model, refit both, and give the true one's lead in BIC over the lead's SD."""
    design = lay_out(task, list(parameters["participant"].unique()), seed)
    models = [MODELS[name] for name in PAIR]
    recovery = recover(design, models, parameters, effort=0.25, seed=seed, n_jobs=1, progress=False)
    bic = recovery.fits.pivot(index=["simulated", "participant"], columns="model", values="bic")
    separations = {}
    for true, rival in itertools.permutations(PAIR):
        own = bic.loc[true]
        lead = own[rival] - own[true]
        separations[true] = lead.mean() / lead.std()
    return separations


def main() -> None:
    """Write ``ablation_search.csv``. Tasks go on to the next round by their weaker direction."""
    fits = fitted(PAIR)
    people = np.random.default_rng(0).permutation(fits["participant"].unique())
    tasks = candidates(ROUNDS[0].n_tasks)
    tables = []
    for number, (n_tasks, n_people) in enumerate(ROUNDS, start=1):
        tasks = tasks[DESIGN].head(n_tasks)
        parameters = fits[fits["participant"].isin(people[:n_people])]
        pieces = [(task, parameters, number) for task in tasks.to_dict("records")]
        separations = checkpoint.run(f"ablation-search-{number}", separation, pieces)
        scores = pd.DataFrame(separations, index=tasks.index)
        best_first = scores.min(axis=1).sort_values(ascending=False).index
        tasks = tasks.join(scores).loc[best_first]
        tables.append(tasks.assign(round=number).reset_index())
    save("ablation_search.csv", pd.concat(tables), "%.3f")
