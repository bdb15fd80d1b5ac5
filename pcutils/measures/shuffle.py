"""Test whether a group's actions depend on the state more than chance allows."""

import zlib

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from tqdm import tqdm

from pcutils.trials.checked import Trials
from pcutils.trials.counts import Batch


def shuffle_p(trials: Trials, batches: list[Batch], shuffles: int, seed: int) -> NDArray:
    """Give each group's p value, or NaN if it has no answered trial."""
    p = np.full(len(trials.groups), np.nan)
    tables = [pair for batch in batches for pair in zip(batch.groups, batch.counts, strict=True)]
    for group, counts in tqdm(tables, "Shuffling", delay=3, disable=None, leave=False):
        p[group] = shuffle_test(counts, shuffles, seed)
    return p


def shuffle_test(counts: NDArray, shuffles: int, seed: int) -> float:
    """Give the p value for actions being unrelated to states, from one table of counts.

    Shuffling the trials keeps the table's margins, so shuffled tables are drawn directly, at a
    cost that does not grow with the trials. The table seeds its own draws, so its p value does
    not depend on the other groups.
    """
    from scipy.stats import random_table  # slow to import, and not needed for point estimates

    if min(counts.shape) == 1:
        return 1.0
    rng = np.random.default_rng([seed, zlib.crc32(counts.astype("<i8").tobytes())])
    shuffled = random_table(counts.sum(axis=1), counts.sum(axis=0))
    # With the margins fixed, mutual information rises and falls with this sum.
    observed = xlogy(counts, counts).sum() * (1 - 1e-12)
    as_high, step = 0, max(1, 1_000_000 // counts.size)
    for done in range(0, shuffles, step):
        tables = shuffled.rvs(min(step, shuffles - done), random_state=rng)
        as_high += int(np.sum(xlogy(tables, tables).sum(axis=(1, 2)) >= observed))
    return (1 + as_high) / (1 + shuffles)
