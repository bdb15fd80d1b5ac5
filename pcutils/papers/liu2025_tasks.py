"""The three reward tables of Liu & Gershman (2025), built from their recipes.

Rows are states, which are equally likely, and columns are actions.
"""

import numpy as np
from numpy.typing import NDArray

#: The column of the safety action in `experiment_table`.
SAFETY = 0
#: The number of agents behind each point of their simulations.
RUNS = 200


def experiment_table() -> NDArray[np.float64]:
    """Return the 6 x 7 rewards of the deadline experiment (their Fig 4B).

    The first action is safe and always pays 0.2. Each of the others pays 1 in its own state and
    -0.18 elsewhere.
    """
    safe = np.full(6, 0.2)
    risky = np.where(np.eye(6, dtype=bool), 1.0, -0.18)
    return np.column_stack([safe, risky])


def random_table(seed: int = 1) -> NDArray[np.float64]:
    """Return 16 x 32 skewed random rewards, in which every action spans 0 to 1.

    Seed 1 gives the table of their Fig 3A. Other seeds give other tasks of the same kind.
    """
    return _skewed_table(0.5, seed)


def sparse_table() -> NDArray[np.float64]:
    """Return the 16 x 32 rewards of their S2 Fig, where only three actions pay more than 0.1."""
    q = 0.1 * _skewed_table(0.1, seed=1)
    q[:10, 0] = 1.0
    q[10:14, 1] = 1.0
    q[14:, 2] = 1.0
    return q


TASKS = {"random": random_table, "sparse": sparse_table, "experiment": experiment_table}


def _skewed_table(mean: float, seed: int) -> NDArray[np.float64]:
    """Draw exp(5x), with x exponential of the given `mean`, and rescale each action to 0 to 1."""
    # The legacy generator, filled column by column, gives the same numbers as MATLAB's.
    uniform = np.random.RandomState(seed).random_sample((32, 16)).T
    q = np.exp(-5 * mean * np.log(uniform))
    return np.ascontiguousarray((q - q.min(axis=0)) / np.ptp(q, axis=0))
