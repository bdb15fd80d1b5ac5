"""Time `mixed_model` against statsmodels' default fit, and compare the likelihoods they reach."""

import time
import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

from pcutils.mixed import mixed_model

DATA_SETS = 5


def simulate(groups, rows, rng):
    """Give data whose slopes vary between groups, and whose intercepts don't."""
    group = np.repeat(np.arange(groups), rows)
    x = rng.uniform(0.5, 2, len(group))
    y = rng.normal(1, 0.5, groups)[group] * x + rng.normal(size=len(group))
    return pd.DataFrame({"group": group, "x": x, "y": y})


def main():
    rng = np.random.default_rng(0)
    for groups, rows in [(75, 3), (50, 200), (500, 20)]:
        ours = theirs = 0
        gains = []
        for _ in range(DATA_SETS):
            data = simulate(groups, rows, rng)
            start = time.process_time()
            fit = mixed_model("y ~ x", data, "group", "~x")
            middle = time.process_time()
            with warnings.catch_warnings(action="ignore"):  # The baseline often fails to converge.
                model = smf.mixedlm("y ~ x", data, groups="group", re_formula="~x")
                baseline = model.fit(reml=False).llf
            ours, theirs = ours + middle - start, theirs + time.process_time() - middle
            gains.append(fit.log_likelihood - baseline)
        print(
            f"{groups} groups of {rows} rows: {theirs / ours:.0f}x statsmodels' speed; "
            f"log-likelihood {min(gains):+z.2f} to {max(gains):+z.2f}"
        )


if __name__ == "__main__":
    main()
