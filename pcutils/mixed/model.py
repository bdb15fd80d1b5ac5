"""Fit a linear mixed model, and report it in the units of the data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg

from pcutils.mixed.formulas import matrices
from pcutils.mixed.likelihood import Array, Likelihood
from pcutils.stats import t_table

# The smallest standard deviation of a random effect, as a multiple of the residual one.
_SINGULAR_BELOW = 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class MixedModel:
    """A linear mixed model fitted by maximum likelihood.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        The fixed effects, indexed by term: ``estimate`` and ``se`` (in units of the response per
        unit of the term), ``t``, ``df``, the two-sided ``p``, and the 95% interval from ``low``
        to ``high``.
    log_likelihood : float
        The maximum of the log-likelihood, in nats.
    singular : bool
        Whether some combination of the random effects has no variance at the maximum. The fit is
        valid, but the data do not support every random effect that was asked for.
    random_effects : pandas.DataFrame
        Each group's predicted departure from the fixed effects (its BLUP), one row per group.
    covariance : pandas.DataFrame
        The fitted covariance of the random effects.
    residual_sd : float
        The residual standard deviation, in units of the response.
    n_rows, n_dropped, n_groups : int
        Rows used, rows dropped for a missing value, and groups.
    """

    coefficients: pd.DataFrame
    log_likelihood: float
    singular: bool
    random_effects: pd.DataFrame
    covariance: pd.DataFrame
    residual_sd: float
    n_rows: int
    n_dropped: int
    n_groups: int

    def __repr__(self) -> str:
        return (
            f"Mixed model of {self.n_rows} rows in {self.n_groups} groups "
            f"({self.n_dropped} rows dropped), log-likelihood {self.log_likelihood:.3f}"
            f"{', singular' if self.singular else ''}\n"
            + self.coefficients.to_string(float_format="{:.4g}".format)
        )


def mixed_model(
    formula: str,
    data: pd.DataFrame,
    groups: str,
    re_formula: str | None = None,
    *,
    df: Literal["satterthwaite", "residual"] = "satterthwaite",
    seed: int = 0,
) -> MixedModel:
    """Fit a linear mixed model by maximum likelihood.

    ``mixed_model("y ~ x", data, "participant", "~x")`` is the model that R's lme4 writes as
    ``lmer(y ~ x + (x | participant), data, REML = FALSE)``. As there, the standard errors are
    those of maximum likelihood, which run small with fewer than about 20 groups.

    Parameters
    ----------
    formula : str
        The response and the fixed effects, such as ``"rt ~ complexity * condition"``. Text
        columns are categorical, and ``C(block)`` makes any column so. Write an awkward column name
        as ``Q("response time")``; NumPy is available as ``np``.
    data : pandas.DataFrame
        One row per observation. Rows with a missing or blank value in a column that the model
        needs are dropped and counted.
    groups : str
        The column that says which group, usually which participant, a row belongs to.
    re_formula : str, optional
        The effects that vary between groups, such as ``"~complexity"``, with an unrestricted
        covariance. The default is an intercept alone.
    df : {"satterthwaite", "residual"}
        The degrees of freedom of the t tests. Satterthwaite's allow for rows of one group being
        alike. ``"residual"`` is rows minus fixed effects, as in Liu & Gershman (2025); its p
        values are too small when there are few groups with many rows each.
    seed : int
        Seeds the starting points of the search.

    Returns
    -------
    MixedModel
        The coefficients, the log-likelihood, whether the fit is singular, and more.

    Examples
    --------
    >>> data = pd.DataFrame({"group": list("aaabbbcccddd"), "x": [0] * 6 + [1] * 6,
    ...                      "y": [1, 2, 3, 3, 1, 2, 4, 5, 6, 6, 4, 5]})
    >>> fit = mixed_model("y ~ x", data, "group")
    >>> fit.coefficients["estimate"].round(6).tolist(), fit.singular
    ([2.0, 3.0], True)
    """
    if df not in ("satterthwaite", "residual"):
        raise ValueError(f"df must be 'satterthwaite' or 'residual', not {df!r}.")
    response, fixed, random, labels = matrices(formula, re_formula or "1", data, groups)
    codes, names = pd.factorize(labels, sort=True)
    n, p = fixed.shape
    if len(names) < 2:
        raise ValueError(f"A mixed model needs at least two groups; {groups!r} has one.")
    if len(names) == n:
        raise ValueError(f"Every value of {groups!r} has one row: use an ordinary regression.")

    # The model is the same in any linear coordinates, so search in ones free of the data's units.
    x, from_x = _whiten(fixed)
    z, from_z = _whiten(random)
    least_squares = x.T @ response.to_numpy() / n
    y = response.to_numpy() - x @ least_squares
    spread = y.std()
    if spread <= 1e-13 * np.abs(response).max():
        raise ValueError(f"The fixed effects in {formula!r} fit the response exactly.")
    y = y / spread

    likelihood = Likelihood(y, x, z, codes)
    root = likelihood.maximise(np.random.default_rng(seed))
    best = likelihood.at(root)

    estimate = from_x @ (least_squares + spread * best.beta)
    se = spread * np.sqrt(best.variances(from_x))
    dof = np.full(p, float(n - p))
    if df == "satterthwaite":
        dof = likelihood.satterthwaite(root, from_x).clip(1, n - p)
    effects_root = spread * from_z @ root
    return MixedModel(
        coefficients=t_table(estimate, se, dof, fixed.columns.rename("term")),
        log_likelihood=float(-(best.deviance + n * np.log(2 * np.pi * np.e * spread**2)) / 2),
        singular=bool(linalg.svdvals(root).min() < _SINGULAR_BELOW),
        random_effects=pd.DataFrame(
            best.scores @ root @ effects_root.T, pd.Index(list(names), name=groups), random.columns
        ),
        covariance=pd.DataFrame(
            best.variance * effects_root @ effects_root.T, random.columns, random.columns
        ),
        residual_sd=float(spread * np.sqrt(best.variance)),
        n_rows=n,
        n_dropped=len(data) - n,
        n_groups=len(names),
    )


def _whiten(design: pd.DataFrame) -> tuple[Array, Array]:
    """Return orthogonal columns of mean square 1, and the map from their coefficients back."""
    n, k = design.shape
    q, r = np.linalg.qr(design.to_numpy())
    return q * np.sqrt(n), linalg.solve_triangular(r, np.eye(k)) * np.sqrt(n)
