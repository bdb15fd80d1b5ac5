"""Tasks that might tell the information cost from an entropy bonus."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

#: As many trials as a participant of Lai & Gershman (2024) played.
N_TRIALS = 600


def schedule(
    rewards: ArrayLike,
    frequencies: ArrayLike,
    n_blocks: int,
    n_phases: int,
    participants: Sequence[int],
    seed: int = 0,
) -> pd.DataFrame:
    """Lay out 600 trials for each participant, as a schedule for `pcutils.simulate`.

    Parameters
    ----------
    rewards
        States x actions: the probability of reward. It is the same throughout.
    frequencies
        The states' relative frequencies in the first phase of a block.
    n_blocks
        Each block has new pictures, so learning starts afresh.
    n_phases
        The number of equal parts of a block. In each new one, every state passes its frequency on
        to the next state, which shifts the marginal.
    participants, seed
        Each participant's states are drawn independently.
    """
    if min(n_blocks, n_phases) < 1 or N_TRIALS % (n_blocks * n_phases):
        raise ValueError(f"{n_blocks} blocks of {n_phases} phases don't divide {N_TRIALS} trials.")
    q = np.asarray(rewards, float)
    n_states, n_actions = q.shape
    weights = np.asarray(frequencies, float)
    block_length = N_TRIALS // n_blocks
    phase_length = block_length // n_phases

    levels = [participants, range(1, n_blocks + 1), range(1, block_length + 1)]
    index = pd.MultiIndex.from_product(levels, names=["participant", "block", "trial"])
    trials = index.to_frame(index=False)

    # Draw every state as in the first phase, and then move it on by one for each later phase.
    rng = np.random.default_rng(seed)
    drawn = rng.choice(n_states, len(trials), p=weights / weights.sum())
    phase = (trials["trial"].to_numpy() - 1) // phase_length
    state = (drawn + phase) % n_states
    trials["state"] = state + 1
    for action in range(n_actions):
        trials[f"q{action + 1}"] = q[state, action]
    return trials
