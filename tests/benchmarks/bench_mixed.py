"""Time `mixed_model` against statsmodels' default fit, and compare the likelihoods they reach."""

import time
import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

from pcutils.mixed import mixed_model

DATA_SETS = 5
CALLS = {"default": {}, "ML": {"method": "ml"}, "intercept alone": {"re_formula": "1"}}


def simulate(groups, rows, rng):
    """Give data whose slopes vary between groups, and whose intercepts don't."""
    group = np.repeat(np.arange(groups), rows)
    x = rng.uniform(0.5, 2, len(group))
    y = rng.normal(1, 0.5, groups)[group] * x + rng.normal(size=len(group))
    return pd.DataFrame({"group": group, "x": x, "y": y})


def baseline(data, re_formula, reml):
    with warnings.catch_warnings(action="ignore"):  # It often fails to converge.
        return smf.mixedlm("y ~ x", data, groups="group", re_formula=re_formula).fit(reml=reml)


def restricted(fit, theirs):
    """Give statsmodels' restricted log-likelihood at our covariance, which may be singular."""
    variances, directions = np.linalg.eigh(fit.covariance / fit.residual_sd**2)
    z = theirs.model.exog_re @ directions * np.sqrt(variances.clip(0))
    model = MixedLM(theirs.model.endog, theirs.model.exog, theirs.model.groups, z)
    model.reml, model.cov_pen, model.fe_pen = True, None, None
    return model.loglike(MixedLMParams.from_components(np.zeros(2), cov_re=np.eye(len(variances))))


def main():
    rng = np.random.default_rng(0)
    for groups, rows in [(75, 3), (50, 200), (500, 20)]:
        tables = [simulate(groups, rows, rng) for _ in range(DATA_SETS)]
        for name, options in CALLS.items():
            ours = theirs = 0
            gains = []
            for data in tables:
                start = time.process_time()
                fit = mixed_model("y ~ x", data, "group", **options)
                middle = time.process_time()
                other = baseline(data, fit.re_formula, reml=fit.method == "reml")
                ours, theirs = ours + middle - start, theirs + time.process_time() - middle
                best = restricted(fit, other) if fit.method == "reml" else fit.log_likelihood
                gains.append(best - other.llf)
            print(
                f"{groups} groups of {rows} rows, {name}: {theirs / ours:.1f}x statsmodels' speed; "
                f"log-likelihood {min(gains):+z.2f} to {max(gains):+z.2f}"
            )


if __name__ == "__main__":
    main()
