"""Find the fitted parameters about which a participant's trials say nothing."""

import numpy as np

from pcutils.models.likelihood import Likelihood

#: A log-likelihood that varies by less than this, in nats, is flat: no value of the parameter is
#: even 1% likelier than another.
FLAT = 0.01
#: The values tried across each range, ends included. With the fitted one, they fill the 16 lanes.
N_LEVELS = 15


def not_identified(likelihood: Likelihood, x: np.ndarray) -> list[str]:
    """Name the parameters that could take any value in their range, and fit as well as at ``x``.

    Each is varied with the others held at ``x``. That slice never lies above the profile
    likelihood, so a flat slice through the maximum means a flat profile. The converse fails: two
    parameters that only trade off against each other are not named. Priors play no part.
    """
    levels = np.linspace(0, 1, N_LEVELS)
    unit_grid = np.tile(levels[:, None], len(x))
    grid = likelihood.from_unit(unit_grid)

    # A row for each parameter: the log-likelihood of its blocks at x, and then at each level.
    slices = np.zeros((len(x), 1 + N_LEVELS))
    for column_by_block in likelihood.source.T:
        # The values of a split parameter share no block, so they can all be varied at once.
        blocks = np.flatnonzero(column_by_block >= 0)
        if not len(blocks):
            continue
        columns = column_by_block[blocks]
        points = np.tile(x, (1 + N_LEVELS, 1))
        points[1:, columns] = grid[:, columns]
        block_scores = likelihood.scores(points)[blocks]
        np.add.at(slices, columns, block_scores)

    is_flat = np.ptp(slices, axis=1) < FLAT
    return [likelihood.names[column] for column in np.flatnonzero(is_flat)]
