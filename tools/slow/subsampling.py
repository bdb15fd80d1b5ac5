"""Liu & Gershman's simulations at full size: sampled actions, then noisy rewards."""

import pandas as pd

from .. import checkpoint
from ..files import save
from . import _subsampling as simulations


def main() -> None:
    """Write ``subsampling.csv.gz`` and ``subsampling_noise.csv.gz``."""
    curves = checkpoint.run("subsampling", simulations.curve, simulations.grid())
    save("subsampling.csv.gz", pd.concat(curves), "%.5f")

    cases = []
    for noise in simulations.NOISE_LEVELS:
        # A set with the safety action can have all seven actions, and one without it six.
        cases += [(noise, True, size) for size in range(1, 8)]
        cases += [(noise, False, size) for size in range(1, 7)]
    curves = checkpoint.run("noisy rewards", simulations.noisy_curve, cases)
    save("subsampling_noise.csv.gz", pd.concat(curves), "%.5f")
