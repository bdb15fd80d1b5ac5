"""Tests of fixed effects that trust the model's variances, but allow for their being estimates.

The t tests have Satterthwaite's (1946) degrees of freedom, as in lmerTest (Kuznetsova, Brockhoff &
Christensen, 2017). A contrast is a row of weights on the p fixed effects.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from pcutils.mixed.likelihood import Array
from pcutils.stats import t_table


class FTest(NamedTuple):
    """One row of `MixedModel.anova`."""

    F: float
    df1: float
    df2: float
    correction: float
    p: float


class Freedom(NamedTuple):
    """The denominator's degrees of freedom in a test, and the factor that corrects them and F."""

    df: float
    correction: float


@dataclass(frozen=True)
class Estimates:
    """The fixed effects, and how well they and their covariance are known."""

    beta: Array  # (p,)
    covariance: Array  # as if the variances of the model were known, (p, p)
    residual_df: int  # rows minus fixed effects
    # `Sensitivity.covariance`, (sources, p, p). Without it, every test has `residual_df`.
    covariance_errors: Array | None = None
    inflation: Array | float = 0.0  # what estimating the variances adds to the covariance

    @property
    def widened(self) -> bool:
        """Whether anything is added to the covariance."""
        return bool(np.any(self.inflation))

    def t_tests(self, contrasts: Array, index: pd.Index) -> pd.DataFrame:
        """Test each row of `contrasts` (tests, p) against zero."""
        covariance = self.covariance + self.inflation
        variances = ((contrasts @ covariance) * contrasts).sum(axis=1)
        df = np.array([self._freedom(contrast[None]).df for contrast in contrasts])
        return t_table(contrasts @ self.beta, np.sqrt(variances), df, index)

    def f_test(self, contrasts: Array) -> FTest:
        """Test that all q rows of `contrasts` (q, p) are zero, by Wald's statistic."""
        q = len(contrasts)
        estimates = contrasts @ self.beta
        covariance = contrasts @ (self.covariance + self.inflation) @ contrasts.T
        f = float(estimates @ np.linalg.solve(covariance, estimates)) / q
        df, correction = self._freedom(contrasts)
        p_value = stats.f.sf(correction * f, q, correction * df)
        return FTest(f, q, df, correction, p_value)

    def _freedom(self, contrasts: Array) -> Freedom:
        """Return the degrees of freedom of `contrasts` (q, p), and the correction to their F.

        Both rest on the sums that Kenward & Roger (1997) call A₁ and A₂, though the formulas here
        are simpler than theirs. In a balanced design they give the exact tests.
        """
        if self.covariance_errors is None:
            return Freedom(float(self.residual_df), correction=1.0)
        q = len(contrasts)

        # Recode the contrasts to be independent with variance 1, so that their coding can't matter.
        factor = np.linalg.cholesky(contrasts @ self.covariance @ contrasts.T)
        standard = np.linalg.solve(factor, contrasts)
        errors = standard @ self.covariance_errors @ standard.T  # (sources, q, q)
        a1 = np.square(errors.trace(axis1=1, axis2=2)).sum()  # error in the covariance's size
        a2 = np.square(errors).sum()  # error in all of its elements

        # Satterthwaite's df is 2 / var(log variance). Averaged over all combinations of the
        # contrasts, that variance is (A₁ + 2 A₂) / (q (q + 2)).
        df = 2 * q * (q + 2) / (a1 + 2 * a2)
        # This is 1 if only the size of the covariance is uncertain. If all of it is, then this is
        # (df - q + 1) / df, which makes the test Hotelling's.
        correction = 1 - (q * a2 - a1) / (q * (q + 2))
        return Freedom(np.clip(df, 1, self.residual_df), correction)
