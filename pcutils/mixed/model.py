"""Fit a linear mixed model, and report it in the units of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg

from pcutils.mixed.formulas import matrices
from pcutils.mixed.inference import Estimates
from pcutils.mixed.likelihood import Array, Likelihood
from pcutils.mixed.robust import Sandwich
from pcutils.trials.names import several

# The smallest standard deviation of a random effect, as a multiple of the residual one.
_SINGULAR_BELOW = 1e-4
# The share of an estimate's variance that a singular fit may overlook, as lmerTest does.
_WIDEN_ABOVE = 0.2


@dataclass(frozen=True, repr=False, eq=False)
class MixedModel:
    """A linear mixed model, fitted.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        The fixed effects, indexed by term: ``estimate`` and ``se`` (in units of the response per
        unit of the term), ``t``, ``df``, the two-sided ``p``, and the 95% interval from ``low``
        to ``high``.
    anova : pandas.DataFrame
        An F test of each term as a whole: ``F``, ``df1``, ``df2``, ``correction`` and ``p``. The
        tests are of type III: a term is averaged over the levels of the factors that it interacts
        with, and taken where the numbers that it interacts with are zero. A factor with random
        slopes has a whole covariance estimated, which makes F too large in a small sample. So
        ``p`` is that of ``correction * F`` on ``df1`` and ``correction * df2`` degrees of freedom,
        which in a balanced design is Hotelling's exact test. It is empty if there are too few
        groups to test so many levels. If the tests are ``robust``, ``correction`` is 1, and
        ``df1`` and ``df2`` have Greenhouse and Geisser's correction.
    log_likelihood : float
        The maximum of the log-likelihood, in nats. It is never the restricted one, so it can be
        compared between models with different fixed effects and the same ``re_formula``.
    method : str
        ``"reml"`` or ``"ml"``: how everything but the log-likelihood was estimated.
    re_formula : str
        The random effects that were fitted.
    without_slope : list of str
        Terms that vary within groups, but for which the data allowed no random slope by default.
    robust : bool
        Whether the standard errors and tests come from the differences between groups, by the
        sandwich (cluster-robust) estimator, and not from the fitted variances. They do if a term
        is ``without_slope``, unless ``df="residual"``, so that its effect may still differ
        between groups. In a balanced design they are paired t tests and the repeated-measures
        ANOVA of the cell means. A t test is empty if it rests on a level that only one group has,
        or if the groups do not differ at all; an F test leaves such a level out.
    singular : bool
        Whether some combination of the random effects has no variance at the maximum. The fit is
        valid, but the data do not support every random effect that was asked for.
    widened : bool
        Whether the standard errors allow for the estimates' dependence on the fitted variances,
        which lmerTest's leave out. Under REML they do if groups have one row for each level and
        some rows are missing, or if the fit is singular and the allowance adds over a fifth to
        the variance of some combination of the fixed effects.
    random_effects : pandas.DataFrame
        Each group's predicted departure from the fixed effects (its BLUP), one row per group.
    covariance : pandas.DataFrame
        The fitted covariance of the random effects.
    residual_sd : float
        The residual standard deviation, in units of the response. If each group has only one row
        for each level of its random effects, the residuals can't be told from them. It is then
        NaN, and ``covariance`` and ``random_effects`` include the residuals.
    n_rows, n_dropped, n_groups : int
        Rows used, rows dropped for a missing value, and groups.
    """

    coefficients: pd.DataFrame
    anova: pd.DataFrame
    log_likelihood: float
    method: str
    re_formula: str
    without_slope: list[str]
    robust: bool
    singular: bool
    widened: bool
    random_effects: pd.DataFrame
    covariance: pd.DataFrame
    residual_sd: float
    n_rows: int
    n_dropped: int
    n_groups: int

    def __repr__(self) -> str:
        lines = [
            f"Mixed model of {self.n_rows} rows in {self.n_groups} groups "
            f"({self.n_dropped} rows dropped), by {self.method.upper()}; "
            f"maximum log-likelihood {self.log_likelihood:.3f}",
            f"Random effects: {self.re_formula}{' (singular)' if self.singular else ''}",
        ]
        without_slope = ", ".join(self.without_slope)
        if self.robust:
            lines.append(f"Tests are cluster-robust, as there is no slope for: {without_slope}")
        elif without_slope:
            lines.append(f"Tested as if the same in every group: {without_slope}")
        if self.widened:
            lines.append("Standard errors are widened for the uncertainty of the variances.")
        if np.isnan(self.residual_sd):
            lines.append("With one row for each level, the random effects include the residuals.")
        empty_t_test = self.coefficients["p"].isna().any()
        empty_f_test = self.anova["p"].isna().any()
        if self.robust and (empty_t_test or empty_f_test):
            lines.append("A test is empty where it rests on one group, or no two groups differ.")
        elif empty_f_test:
            lines.append("An F test is empty where there are too few groups for so many levels.")
        tables = [self.coefficients, *([self.anova] if (self.anova["df1"] > 1).any() else [])]
        return "\n".join(lines + [t.to_string(float_format="{:.4g}".format) for t in tables])


def mixed_model(
    formula: str,
    data: pd.DataFrame,
    groups: str,
    re_formula: str | None = None,
    *,
    method: Literal["reml", "ml"] = "reml",
    df: Literal["satterthwaite", "residual"] = "satterthwaite",
    real: str | Sequence[str] = (),
    seed: int = 0,
) -> MixedModel:
    """Fit a linear mixed model, and test its fixed effects.

    ``mixed_model("y ~ x", data, "participant")`` is the model that R's lmerTest writes as
    ``lmer(y ~ x + (x | participant), data)``, if ``x`` varies within participants.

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
        covariance; ``"1"`` is an intercept alone. By default, each term that varies within groups
        gets a slope, main effects first, up to 16 random effects in all. A term is passed over if
        the random effects could then fit the response exactly, for want of rows or of groups.
        If any term is left without a slope, the tests are cluster-robust: see ``robust`` in
        :class:`~pcutils.mixed.MixedModel`. A ``re_formula`` that you give is taken on trust.
    method : {"reml", "ml"}
        Restricted or plain maximum likelihood. The standard errors of ``"ml"`` run small with
        fewer than about 20 groups.
    df : {"satterthwaite", "residual"}
        The degrees of freedom of the tests. Satterthwaite's allow for rows of one group being
        alike. ``"residual"`` is rows minus fixed effects, as in Liu & Gershman (2025); its p
        values are too small when there are few groups with many rows each, and they are
        never cluster-robust.
    real : str or list of str, optional
        Columns in which a code for "unknown", such as ``NA`` or ``-999``, is a real value. In any
        other column that the model needs, such a code is an error.
    seed : int
        Seeds the starting points of the search.

    Returns
    -------
    MixedModel
        The coefficients, the F tests, the random effects that were fitted, and more.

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
    if method not in ("reml", "ml"):
        raise ValueError(f"method must be 'reml' or 'ml', not {method!r}.")
    response, labels, fixed, centred, random, without_slope = matrices(
        formula, re_formula, data, groups, several(real)
    )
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

    rng = np.random.default_rng(seed)
    likelihood = Likelihood(y, x, z, codes, reml=False)
    root = likelihood.maximise(rng, thorough=method == "ml")
    deviance = likelihood.at(root).deviance + n * np.log(2 * np.pi * np.e * spread**2)
    if method == "reml":
        likelihood = Likelihood(y, x, z, codes, reml=True)
        root = likelihood.maximise(rng, thorough=False)
    best = likelihood.at(root)

    # With one row for each level, only the sum of a random effect and its residual can be known.
    relative, levels = root @ root.T, z[~random.duplicated()]
    saturated = len(levels) == len(root) and not random.assign(_=codes).duplicated().any()
    if saturated:
        relative = relative + np.linalg.inv(levels.T @ levels)
    singular = bool(np.linalg.eigvalsh(relative).min() < _SINGULAR_BELOW**2)

    inflation, errors, widened = np.zeros((p, p)), None, False
    robust = bool(without_slope) and df == "satterthwaite"
    if df == "satterthwaite" and not robust:
        shifts, errors = likelihood.errors(root)
        allowance = 2 * shifts.T @ shifts  # Kenward and Roger's; zero in a balanced design.
        share = linalg.eigvalsh(allowance, best.covariance).max()
        needed = share > 1e-6 if saturated else singular and share > _WIDEN_ABOVE
        widened = method == "reml" and bool(needed)
        inflation = widened * allowance
    beta = least_squares / spread + best.beta
    estimates: Estimates | Sandwich
    if robust:
        # The fitted variances say nothing of how a term without a slope differs between groups.
        estimates = Sandwich(beta, y - x @ best.beta, x, z @ root, codes)
    else:
        estimates = Estimates(beta, best.covariance, inflation, errors, n - p)
    averages = np.linalg.inv(x.T @ centred.to_numpy() / n)
    terms = centred.design_info.term_slices.items()
    from_z = spread * from_z
    hypotheses = {term.name(): averages[span] for term, span in terms if term.factors}
    effects = random.columns
    group_names = pd.Index(list(names), name=groups)
    random_effects = pd.DataFrame(best.scores @ relative @ from_z.T, group_names, effects)
    covariance = pd.DataFrame(best.variance * from_z @ relative @ from_z.T, effects, effects)
    coefficients = estimates.t_tests(spread * from_x, fixed.columns.rename("term"))
    random_terms = " + ".join(random.design_info.term_names).replace("Intercept", "1")
    residual_sd = np.nan if saturated else float(spread * np.sqrt(best.variance))
    return MixedModel(
        coefficients=coefficients,
        anova=estimates.f_tests(hypotheses),
        log_likelihood=float(-deviance / 2),
        method=method,
        re_formula=random_terms,
        without_slope=without_slope,
        robust=robust,
        singular=singular,
        widened=widened,
        random_effects=random_effects,
        covariance=covariance,
        residual_sd=residual_sd,
        n_rows=n,
        n_dropped=len(data) - n,
        n_groups=len(names),
    )


def _whiten(design: pd.DataFrame) -> tuple[Array, Array]:
    """Return orthogonal columns of mean square 1, and the map from their coefficients back."""
    n, k = design.shape
    q, r = np.linalg.qr(design.to_numpy())
    return q * np.sqrt(n), linalg.solve_triangular(r, np.eye(k)) * np.sqrt(n)
