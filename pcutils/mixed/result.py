"""What a fitted mixed model holds, and how it is printed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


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
        singular = " (singular)" if self.singular else ""
        lines = [
            f"Mixed model of {self.n_rows} rows in {self.n_groups} groups "
            f"({self.n_dropped} rows dropped), by {self.method.upper()}; "
            f"maximum log-likelihood {self.log_likelihood:.3f}",
            f"Random effects: {self.re_formula}{singular}",
            *self._notes(),
            self.coefficients.to_string(float_format="{:.4g}".format),
        ]
        if (self.anova["df1"] > 1).any():  # An F test of a single coefficient is only a t test.
            lines.append(self.anova.to_string(float_format="{:.4g}".format))
        return "\n".join(lines)

    def _notes(self) -> list[str]:
        """Give a sentence for each thing that a reader of the tables should know."""
        notes = []
        without_slope = ", ".join(self.without_slope)
        if self.robust:
            notes.append(f"Tests are cluster-robust, as there is no slope for: {without_slope}")
        elif without_slope:
            notes.append(f"Tested as if the same in every group: {without_slope}")
        if self.widened:
            notes.append("Standard errors are widened for the uncertainty of the variances.")
        if np.isnan(self.residual_sd):
            notes.append("With one row for each level, the random effects include the residuals.")
        empty_t_test = self.coefficients["p"].isna().any()
        empty_f_test = self.anova["p"].isna().any()
        if self.robust and (empty_t_test or empty_f_test):
            notes.append("A test is empty where it rests on one group, or no two groups differ.")
        elif empty_f_test:
            notes.append("An F test is empty where there are too few groups for so many levels.")
        return notes
