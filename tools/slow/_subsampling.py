"""The simulations of Liu & Gershman (2025), and our extensions, as small seeded pieces.

Each function computes one piece of a table in ``data/results``, from the columns that label it.
"""

import inspect
import zlib
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.testing import assert_frame_equal
from scipy.special import softmax

from pcutils.data import results
from pcutils.papers.liu2025_tasks import RUNS, TASKS, experiment_table, random_table
from pcutils.theory.consideration import best_sets
from pcutils.theory.optimal import reward_at, trace
from pcutils.theory.subsampling import METHODS, PROPOSALS, average, reward_within, subsample

#: The authors' values of β.
BETAS = np.linspace(0.1, 15, 100)

#: The SDs of the errors in rewards in their S9 Fig, and its values of β.
NOISE_LEVELS = (0.2, 0.5, 1.5, 3.0)
NOISE_BETAS = np.linspace(0.1, 15, 50)

#: Enough to try every set of five from 32 actions.
MAX_SETS = 250_000

#: The kinds of new task that `family_table` draws.
FAMILIES = ("skewed", "uniform", "graded")
TASKS_PER_FAMILY = 100
FAMILY_BETAS = np.append(0.1, np.geomspace(1, 60, 19))
#: The sample sizes that are tried on the new tasks, by method.
FAMILY_SIZES = {
    "ba_distinct": (1, 3, 5, 10),
    "ba": (5,),
    "snis_iterated": (5,),
    "snis_direct": (5,),
}
#: The complexities (bits) at which the proposals are compared on the new tasks.
CAPACITIES = (0.0, 0.5, 1.0, 2.0)

#: The tables are stored to five decimals, so a recomputed value may differ by this much.
STORED_PRECISION = 1e-5


def sizes(task: str, method: str) -> tuple[int, ...]:
    """Give the authors' sample sizes for a task and method."""
    if method != "ba_distinct":
        return (1, 2, 3, 5, 7, 10, 20, 1000)
    return (1, 2, 3, 4, 5, 6, 7) if task == "experiment" else (1, 3, 5, 7, 10, 15, 20, 32)


def grid() -> list[tuple[str, str, str, int]]:
    """List every task, proposal, method and size."""
    cases = []
    for task, proposal, method in product(TASKS, PROPOSALS, METHODS):
        cases += [(task, proposal, method, size) for size in sizes(task, method)]
    return cases


def curve(task: str, proposal: str, method: str, size: int) -> pd.DataFrame:
    """Simulate one curve of their Fig 3 and S1 to S5 Figs, as `subsample` does, with its loss."""
    q = TASKS[task]()
    seed = _seed(task, proposal, size)  # The methods share their draws.
    agents = subsample(q, size, BETAS, proposal=proposal, method=method, runs=RUNS, seed=seed)
    return _label(_with_loss(q, agents), task=task, proposal=proposal, method=method, size=size)


def ceiling(task: str, size: int) -> pd.DataFrame:
    """Find the best set of a size at each beta, as `best_sets` does, with its loss."""
    q = TASKS[task]()
    best = best_sets(q, size, BETAS, max_sets=MAX_SETS).drop(columns="actions")
    return _label(_with_loss(q, best), task=task, size=size)


def noisy_frontier(
    q: NDArray[np.float64], noise: float, betas: NDArray[np.float64], runs: int, seed: int
) -> pd.DataFrame:
    """Simulate agents that optimise for noisy rewards and are paid the true ones.

    Each agent has a Gaussian error of SD `noise`, in units of reward, in each entry of `q`. States
    are equally likely. The columns are those of `subsample`, without ``missed``.
    """
    p_state = np.full(len(q), 1 / len(q))
    beliefs = np.random.default_rng(seed).normal(q, noise, (runs, *q.shape))
    points = np.empty((runs, len(betas), 2))
    for run, believed in enumerate(beliefs):
        solved = trace(believed, p_state, betas)
        with np.errstate(divide="ignore"):  # An action that is never used has a marginal of zero.
            log_marginals = np.log(solved.marginal)
        logits = betas[:, None, None] * believed + log_marginals[:, None]
        policies = softmax(logits, axis=2)  # betas x states x actions
        true_reward = (policies * q).sum(axis=2) @ p_state
        points[run] = np.column_stack([solved.complexity, true_reward])
    return average(betas, points)


def noisy_curve(noise: float, safety: bool, size: int) -> pd.DataFrame:
    """Simulate one curve of their S9 Fig: a set of the experiment's actions, with noisy rewards."""
    table = experiment_table()  # Its first action is the safety action.
    q = table[:, :size] if safety else table[:, -size:]
    agents = noisy_frontier(q, noise, NOISE_BETAS, RUNS, _seed(noise, safety, size))
    return _label(agents, noise=noise, safety=safety, size=size)


def family_table(family: str, number: int) -> NDArray[np.float64]:
    """Draw a new 16 x 32 task.

    ``"skewed"`` follows the recipe of the paper's random task. ``"uniform"`` has independent
    rewards between 0 and 1. ``"graded"`` multiplies those by a uniform quality for each action.
    """
    seed = _seed(family, number)
    if family == "skewed":
        return random_table(seed)
    rng = np.random.default_rng(seed)
    q = rng.random((16, 32))
    return q * rng.random(32) if family == "graded" else q


def advantage(family: str, number: int) -> pd.DataFrame:
    """Give the flat and the value proposals' rewards on one new task, at each capacity in bits."""
    q = family_table(family, number)
    pieces = []
    for method, its_sizes in FAMILY_SIZES.items():
        for size in its_sizes:
            rewards = pd.DataFrame({"capacity": CAPACITIES})
            seed = _seed(family, number, size)
            for proposal in ("flat", "value"):
                agents = subsample(
                    q, size, FAMILY_BETAS, proposal=proposal, method=method, runs=RUNS, seed=seed
                )
                rewards[proposal] = reward_within(agents, CAPACITIES)
            pieces.append(_label(rewards, family=family, number=number, method=method, size=size))
    return pd.concat(pieces, ignore_index=True)


def check() -> None:
    """Recompute a sample of each of the four stored tables, and stop if any has changed."""
    check_stored(results.load("subsampling.csv.gz"), curve, ["task", "method"])
    check_stored(results.load("subsampling_ceilings.csv.gz"), ceiling, ["task", "search"])
    check_stored(results.load("subsampling_noise.csv.gz"), noisy_curve, ["safety"])
    check_stored(results.load("subsampling_tasks.csv.gz"), advantage, ["family"])


def check_stored(stored: pd.DataFrame, piece: Callable[..., pd.DataFrame], by: list[str]) -> None:
    """Recompute a seeded sample of a stored table's pieces, and stop if any has changed.

    `piece` is the function of this module that made the table. The sample has one piece for each
    combination of the columns `by`, so that a change to a single task or method can't slip past.
    """
    labels = list(inspect.signature(piece).parameters)  # Its arguments are columns of the table.
    pieces = stored.groupby(labels)
    sample = stored.groupby(by).sample(random_state=0)
    for case in sample[labels].itertuples(index=False, name=None):
        old = pieces.get_group(case).reset_index(drop=True)
        new = piece(*case)
        try:
            assert_frame_equal(old, new, check_dtype=False, rtol=0, atol=STORED_PRECISION)
        except AssertionError as error:
            raise SystemExit(
                f"The stored {piece.__name__}{case} is stale. Run `make reproduce`."
            ) from error


def _with_loss(q: NDArray[np.float64], points: pd.DataFrame) -> pd.DataFrame:
    """Add each point's reward less that of the full frontier at the same complexity."""
    return points.assign(loss=points["reward"] - reward_at(q, points["complexity"]))


def _seed(*labels: object) -> int:
    """Give a seed that depends only on a piece's labels, so that it can be recomputed alone."""
    return zlib.crc32(" ".join(map(str, labels)).encode())


def _label(rows: pd.DataFrame, **labels: object) -> pd.DataFrame:
    """Put a column for each label before the other columns."""
    return rows.assign(**labels)[[*labels, *rows.columns]]
