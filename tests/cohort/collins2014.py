"""A simulated cohort in the layout of Collins et al.'s (2014) file."""

from pathlib import Path

import numpy as np
from scipy.io import savemat

COLUMNS = [
    "subno",
    "block",
    "ns",
    "time",
    "stimseq",
    "imageseq",
    "folderseq",
    "iterseq",
    "corAseq",
    "choice",
    "key",
    "cor",
    "rew",
    "rt",
    "condition (HC=0,SZ=1)",
    "pcor",
    "delay",
]

# Each block's correct actions, as the number of states that each action suits.
BLOCKS = [(1, 1, 0)] * 4 + [(1, 1, 1), (2, 1, 0), (2, 2, 0), (2, 1, 1), (3, 1, 1), (2, 2, 1)]
BLOCKS += [(3, 2, 0), (3, 2, 1), (2, 2, 2)]


def write(folder):
    rng = np.random.default_rng(2014)
    shares = np.array([BLOCKS[i] for _ in range(85) for i in rng.permutation(13)])
    lengths = 10 * shares.sum(axis=1)
    lengths += rng.multinomial(46_676 - lengths.sum(), lengths / lengths.sum())
    blocks = []
    for i, (share, n) in enumerate(zip(shares, lengths, strict=True)):
        time, size = np.arange(n), share.sum()
        state = rng.permutation(time % size)
        correct = np.repeat(rng.permutation(3) + 1, share)[state]
        action = np.where(rng.random(n) < time / (time + 2 * size), correct, rng.integers(1, 4, n))
        block = dict.fromkeys(COLUMNS, 0)
        block |= {"subno": 1000 + i // 13, "block": i % 13 + 1, "ns": size, "time": time + 1}
        block |= {"stimseq": state + 1, "corAseq": correct, "choice": action}
        block |= {"rew": action == correct, "rt": 0.5 + 0.05 * size + rng.integers(0, 3, n) / 10}
        block["condition (HC=0,SZ=1)"] = i // 13 >= 36
        blocks.append(np.column_stack(np.broadcast_arrays(*block.values())))
    data = np.concatenate(blocks)
    data[rng.choice(len(data), 181, replace=False), 9:14] = -1
    target = Path(folder) / "collins2014"
    target.mkdir(parents=True, exist_ok=True)
    content = {"columns": np.array(COLUMNS, dtype=object), "expe_data": data}
    savemat(target / "Expe2.mat", content, do_compression=True)
