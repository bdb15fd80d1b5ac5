"""The classical tests of the papers, each with an effect size and its 95% interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import fdtrc


def format_p(p: float) -> str:
    """Write a p-value for prose, as ``p = 0.030`` or ``p < 0.001``."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


@dataclass(frozen=True)
class TTest:
    """A two-sided t test: `mean` is in the unit of the data; `low` and `high` bound Cohen's `d`."""

    mean: float
    t: float
    df: int
    p: float
    d: float
    low: float
    high: float

    @property
    def estimate(self) -> float:
        """The effect size, Cohen's d."""
        return self.d

    def __str__(self) -> str:
        return f"t({self.df}) = {self.t:.2f}, {format_p(self.p)}, d = {self.d:.2f}"


@dataclass(frozen=True)
class Correlation:
    """Pearson's `r` over `n` pairs, with its two-sided `p` and interval from `low` to `high`."""

    r: float
    n: int
    p: float
    low: float
    high: float

    @property
    def estimate(self) -> float:
        """The effect size, r."""
        return self.r

    def __str__(self) -> str:
        return f"r = {self.r:.2f}, {format_p(self.p)}"


def paired(differences: ArrayLike) -> TTest:
    """Test whether paired differences average zero; d is their mean over their SD."""
    values = np.asarray(differences, dtype=float)
    result = stats.ttest_1samp(values, 0, nan_policy="raise")
    d = values.mean() / values.std(ddof=1)
    return _t_test(values.mean(), result, d, variance=(1 + d**2 / 2) / len(values))


def two_sample(first: ArrayLike, second: ArrayLike) -> TTest:
    """Compare two groups by Student's t; d divides by the root mean of their two variances."""
    x, y = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    result = stats.ttest_ind(x, y, nan_policy="raise")
    mean = x.mean() - y.mean()
    d = mean / np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2)
    return _t_test(mean, result, d, variance=1 / len(x) + 1 / len(y) + d**2 / (2 * result.df))


def correlation(x: ArrayLike, y: ArrayLike) -> Correlation:
    """Correlate two measures; the interval is from Fisher's transformation."""
    first, second = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if np.isnan(first).any() or np.isnan(second).any():
        raise ValueError("The measures contain nan values. Drop those pairs first.")
    result = stats.pearsonr(first, second)
    low, high = map(float, result.confidence_interval())
    return Correlation(float(result.statistic), len(first), float(result.pvalue), low, high)


def t_table(estimate: Any, se: Any, df: Any, index: Any = None) -> pd.DataFrame:
    """Tabulate estimates with their two-sided t tests and 95% intervals."""
    t, margin = estimate / se, stats.t.ppf(0.975, df) * se
    columns = {"estimate": estimate, "se": se, "t": t, "df": df, "p": 2 * stats.t.sf(abs(t), df)}
    return pd.DataFrame(columns | {"low": estimate - margin, "high": estimate + margin}, index)


def welch_box(samples: list[NDArray]) -> dict[str, float]:
    """Test whether the means of independent samples sum to zero, whatever their covariances.

    Each sample has a row for each person and a column for each of some orthonormal contrasts. This
    is the ANOVA-type statistic, with Box's degrees of freedom. One sample gives the
    Greenhouse-Geisser test, and one contrast the paired or Welch test, with F the square of t.
    """
    total = np.sum([sample.mean(axis=0) for sample in samples], axis=0)
    sizes = np.array([len(sample) for sample in samples])
    parts = np.array([np.atleast_2d(np.cov(sample.T)) / len(sample) for sample in samples])
    variance = np.trace(parts.sum(axis=0))
    f = np.sum(total**2) / variance
    df1 = variance**2 / np.sum(parts.sum(axis=0) ** 2)
    df2 = variance**2 / np.sum(np.sum(parts**2, axis=(1, 2)) / (sizes - 1))
    return {"se": variance**0.5, "F": f, "df1": df1, "df2": df2, "p": fdtrc(df1, df2, f)}


def _t_test(mean: float, result: Any, d: float, variance: float) -> TTest:
    """Add the large-sample interval of d to SciPy's result."""
    margin = stats.t.ppf(0.975, result.df) * np.sqrt(variance)
    t, p = float(result.statistic), float(result.pvalue)
    return TTest(float(mean), t, int(result.df), p, float(d), float(d - margin), float(d + margin))
