"""Beyond Liu & Gershman's simulations: the best set of each size, and many new tasks."""

from itertools import product

import pandas as pd

from .. import checkpoint
from ..files import save
from . import _subsampling as simulations


def main() -> None:
    """Write ``subsampling_ceilings.csv.gz`` and ``subsampling_tasks.csv.gz``."""
    n_actions = {task: make().shape[1] for task, make in simulations.TASKS.items()}
    cases = {(task, min(size, n_actions[task])) for task, _, _, size in simulations.grid()}
    ceilings = checkpoint.run("best sets", simulations.ceiling, sorted(cases))
    save("subsampling_ceilings.csv.gz", pd.concat(ceilings), "%.5f")

    new_tasks = product(simulations.FAMILIES, range(simulations.TASKS_PER_FAMILY))
    rewards = checkpoint.run("new tasks", simulations.advantage, new_tasks)
    save("subsampling_tasks.csv.gz", pd.concat(rewards), "%.5f")
