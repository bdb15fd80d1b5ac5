"""Tests of fixed effects whose covariance is itself an estimate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from pcutils.mixed.likelihood import Array
from pcutils.stats import t_table


@dataclass(frozen=True)
class Estimates:
    """The fixed effects, and how well they and their covariance are known."""

    beta: Array
    covariance: Array  # as if the variances of the model were known
    inflation: Array  # what estimating those variances adds to it
    errors: Array | None  # see Likelihood.errors; None asks for the residual degrees of freedom
    residual_df: int

    def t_tests(self, contrasts: Array, index: pd.Index) -> pd.DataFrame:
        """Test each row's combination of the fixed effects."""
        se = np.sqrt((contrasts @ (self.covariance + self.inflation) * contrasts).sum(axis=1))
        df = np.array([self._freedom(row[None])[0] for row in contrasts])
        return t_table(contrasts @ self.beta, se, df, index)

    def f_tests(self, hypotheses: dict[str, Array]) -> pd.DataFrame:
        """Test, for each hypothesis, that all its combinations of the fixed effects are zero."""
        rows = []
        for contrasts in hypotheses.values():
            q, estimate = len(contrasts), contrasts @ self.beta
            covariance = contrasts @ (self.covariance + self.inflation) @ contrasts.T
            f = estimate @ np.linalg.solve(covariance, estimate) / q
            df, correction = self._freedom(contrasts)
            rows.append((f, q, df, correction, stats.f.sf(correction * f, q, correction * df)))
        columns = ["F", "df1", "df2", "correction", "p"]
        return pd.DataFrame(rows, pd.Index(hypotheses, name="term"), columns)

    def _freedom(self, contrasts: Array) -> tuple[float, float]:
        """Return the degrees of freedom of a set of combinations, and the correction to its F."""
        if self.errors is None:
            return float(self.residual_df), 1.0
        q = len(contrasts)
        # Independent combinations of variance 1, so that nothing depends on how they were coded.
        root = np.linalg.cholesky(contrasts @ self.covariance @ contrasts.T)
        unit = np.linalg.solve(root, contrasts)
        errors = unit @ self.errors @ unit.T
        in_size, in_all = np.square(errors.trace(0, 1, 2)).sum(), np.square(errors).sum()
        # Satterthwaite's 2 / var(log variance), with that variance averaged over all combinations.
        df = np.clip(2 * q * (q + 2) / (in_size + 2 * in_all), 1, self.residual_df)
        # 1 if only the size of their covariance is uncertain; (df - q + 1) / df if all of it is.
        return df, 1 - (q * in_all - in_size) / (q * (q + 2))
