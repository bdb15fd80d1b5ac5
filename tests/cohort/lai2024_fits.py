"""Simulated stand-in for the authors' stored fits: the real layout, with invented values."""

import numpy as np
from scipy.io import savemat

SIX = [f"beta{task}{condition}" for task in (1, 2, 3) for condition in (1, 2)]
RACE = ["A", "b_A", "b2_A", "eta"]
FIXED = ["lrate_theta", "lrate_V", "lrate_p", "b1", "b2"]
ADAPTIVE = ["beta0", "lrate_theta", "lrate_V", "lrate_beta", "lrate_p", "compress", "b1", "b2"]
MODELS = [
    ["lrate_theta", "phi", "C", "rho", "gamma", *RACE],
    ["beta0", "lrate_theta", *RACE],
    [*SIX, "lrate_theta", *RACE],
    ["beta0", *FIXED],
    [*SIX, *FIXED],
    ["C", *ADAPTIVE],
    ["V", *ADAPTIVE],
    ["C", "V", *ADAPTIVE],
]
RANGES = {"C": (1.5, 3), "V": (0.6, 1), "compress": (0, 0), "eta": (0.5, 1)}
RANGES |= dict.fromkeys(["beta0", *SIX], (1, 4))
RANGES |= dict.fromkeys(["A", "b_A", "b2_A", "b1", "b2"], (50, 250))


def write(folder):
    rng = np.random.default_rng(0)
    results = np.empty(len(MODELS), dtype=object)
    for i, names in enumerate(MODELS):
        low, high = np.array([RANGES.get(name, (0.02, 0.2)) for name in names]).T
        log_likelihood = rng.normal(-1100 if i >= 3 else -4900, 100, 200)
        results[i] = {
            "param": np.array([(name,) for name in names], dtype=[("name", object)]),
            "x": rng.uniform(low, high, (200, len(names))),
            "loglik": log_likelihood,
            "logpost": log_likelihood - 5,
            "bic": len(names) * np.log(600) - 2 * log_likelihood,
        }
    path = folder / "lai2024" / "models_FINAL.mat"
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"results": results, "bms_results": {"pxp": np.full(8, 1 / 8)}})
