"""Fit a linear mixed model, and report it in the units of the data.

There are n rows, p fixed effects, and k random effects for each group. As in Bates, Mächler, Bolker
& Walker (2015), y is the response, X the fixed design and Z the random design. The random effects
have the covariance σ² Λ Λ', where σ² is the residual variance. The code calls Λ `root`.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg

from pcutils.mixed.formulas import Matrices, matrices
from pcutils.mixed.inference import Estimates, FTest
from pcutils.mixed.likelihood import Array, Likelihood
from pcutils.mixed.result import MixedModel
from pcutils.mixed.robust import Sandwich
from pcutils.trials.names import several

#: Residuals with an SD of at most this share of the largest response are only rounding error.
EXACT_FIT_BELOW = 1e-13
#: A fit is singular if some combination of the standardised random effects has an SD below this
#: multiple of the residual SD. lme4's `isSingular` has the same tolerance.
SINGULAR_BELOW = 1e-4
#: A singular fit may overlook this share of an estimate's variance. lmerTest overlooks any share.
WIDEN_ABOVE = 0.2
#: A smaller share than this is numerical error: in a balanced design, the true share is zero.
NEGLIGIBLE_SHARE = 1e-6


class Standardised(NamedTuple):
    """A model's numbers, free of the data's units, with what it takes to restore those units.

    The model is the same in any linear coordinates. In these, one set of starting points and
    tolerances suits all data.
    """

    y: Array  # the residuals of ordinary least squares, scaled to an SD of 1, (n,)
    x: Array  # orthogonal columns of mean square 1, (n, p)
    z: Array  # likewise, (n, k)
    least_squares: Array  # the coefficients of x that were taken out of y, (p,)
    y_unit: float  # what 1 in y is, in units of the response
    to_fixed: Array  # turns coefficients of x into fixed effects in the data's units, (p, p)
    to_random: Array  # turns coefficients of z into random effects in the data's units, (k, k)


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
    >>> import pandas as pd
    >>> import pcutils
    >>> data = pd.DataFrame({"group": list("aaabbbcccddd"), "x": [0] * 6 + [1] * 6,
    ...                      "y": [1, 2, 3, 3, 1, 2, 4, 5, 6, 6, 4, 5]})
    >>> fit = pcutils.mixed_model("y ~ x", data, "group")
    >>> fit.coefficients["estimate"].round(6).tolist(), fit.singular
    ([2.0, 3.0], True)
    """
    if df not in ("satterthwaite", "residual"):
        raise ValueError(f"df must be 'satterthwaite' or 'residual', not {df!r}.")
    if method not in ("reml", "ml"):
        raise ValueError(f"method must be 'reml' or 'ml', not {method!r}.")
    design = matrices(formula, re_formula, data, groups, several(real))
    codes, group_names = _number_groups(design.groups, groups)
    standard = _standardise(design, formula)
    n, p = design.fixed.shape

    # Fit. The log-likelihood that is reported is never the restricted one, so ML always runs.
    rng = np.random.default_rng(seed)
    likelihood = Likelihood(standard.y, standard.x, standard.z, codes, reml=False)
    root = likelihood.maximise(rng, thorough=method == "ml")
    log_likelihood = _log_likelihood(likelihood.at(root).deviance, standard)
    if method == "reml":
        likelihood = Likelihood(standard.y, standard.x, standard.z, codes, reml=True)
        root = likelihood.maximise(rng, thorough=False)
    best = likelihood.at(root)

    # Find the covariance of the random effects, relative to σ².
    relative = root @ root.T
    saturated = _is_saturated(design.random, codes)
    if saturated:
        # Only the sum of a random effect and its residual can be known, so report that sum. With
        # a row of Z for each level, the residuals are like random effects of covariance (Z'Z)⁻¹.
        levels = standard.z[~design.random.duplicated()]
        relative = relative + np.linalg.inv(levels.T @ levels)
    singular = bool(np.linalg.eigvalsh(relative).min() < SINGULAR_BELOW**2)

    # Choose how to test the fixed effects.
    beta = standard.least_squares + best.beta
    estimates: Estimates | Sandwich
    if df == "residual":
        estimates = Estimates(beta, best.covariance, n - p)
    elif design.without_slope:
        # The fitted variances say nothing of how a term without a slope differs between groups.
        residuals = standard.y - standard.x @ best.beta
        estimates = Sandwich(beta, residuals, standard.x, standard.z @ root, codes)
    else:
        sensitivity = likelihood.sensitivity(root)
        inflation: Array | float = 0.0
        if method == "reml":
            inflation = _inflation(sensitivity.beta, best.covariance, saturated, singular)
        estimates = Estimates(beta, best.covariance, n - p, sensitivity.covariance, inflation)

    # Go back to the data's units. A group's predicted effects (its BLUP) are Λ Λ' Z'V⁻¹(y - Xβ).
    effect_names = design.random.columns
    random_effects = best.scores @ relative @ standard.to_random.T
    covariance = best.variance * standard.to_random @ relative @ standard.to_random.T
    residual_sd = float(standard.y_unit * np.sqrt(best.variance))
    random_terms = " + ".join(design.random.design_info.term_names)
    terms = design.fixed.columns.rename("term")
    return MixedModel(
        coefficients=estimates.t_tests(standard.to_fixed, terms),
        anova=_anova(estimates, design.centred, standard.x),
        log_likelihood=log_likelihood,
        method=method,
        re_formula=random_terms.replace("Intercept", "1"),
        without_slope=design.without_slope,
        robust=isinstance(estimates, Sandwich),
        singular=singular,
        widened=isinstance(estimates, Estimates) and estimates.widened,
        random_effects=pd.DataFrame(random_effects, group_names, effect_names),
        covariance=pd.DataFrame(covariance, effect_names, effect_names),
        residual_sd=np.nan if saturated else residual_sd,
        n_rows=n,
        n_dropped=len(data) - n,
        n_groups=len(group_names),
    )


def _number_groups(labels: pd.Series, column: str) -> tuple[NDArray[np.intp], pd.Index]:
    """Return the number of each row's group, from 0, and the groups' names in that order."""
    codes, names = pd.factorize(labels, sort=True)
    if len(names) < 2:
        raise ValueError(f"A mixed model needs at least two groups; {column!r} has one.")
    if len(names) == len(labels):
        raise ValueError(f"Every value of {column!r} has one row: use an ordinary regression.")
    return codes, pd.Index(list(names), name=column)  # The list makes categories plain labels.


def _standardise(design: Matrices, formula: str) -> Standardised:
    """Free the response and both designs of their units. `formula` is for the error message."""
    x, from_x = _orthogonalise(design.fixed)
    z, from_z = _orthogonalise(design.random)
    response = design.response.to_numpy()
    least_squares = x.T @ response / len(x)  # since x'x = n I
    residuals = response - x @ least_squares
    y_unit = residuals.std()
    if y_unit <= EXACT_FIT_BELOW * np.abs(response).max():
        raise ValueError(f"The fixed effects in {formula!r} fit the response exactly.")
    return Standardised(
        y=residuals / y_unit,
        x=x,
        z=z,
        least_squares=least_squares / y_unit,
        y_unit=y_unit,
        to_fixed=y_unit * from_x,
        to_random=y_unit * from_z,
    )


def _orthogonalise(design: pd.DataFrame) -> tuple[Array, Array]:
    """Return orthogonal columns of mean square 1 that span the design, by a QR decomposition.

    Also return the matrix that turns their coefficients into those of the design's own columns.
    """
    n_rows, n_columns = design.shape
    q, r = np.linalg.qr(design.to_numpy())
    r_inverse = linalg.solve_triangular(r, np.eye(n_columns))
    return q * np.sqrt(n_rows), r_inverse * np.sqrt(n_rows)


def _log_likelihood(deviance: float, standard: Standardised) -> float:
    """Turn the ML deviance of the standardised y into the response's log-likelihood, in nats."""
    # `Likelihood` leaves out n (1 + log 2π), and the change of unit adds n log(unit²).
    constant_per_row = np.log(2 * np.pi * np.e * standard.y_unit**2)
    full_deviance = deviance + len(standard.y) * constant_per_row
    return float(-full_deviance / 2)


def _is_saturated(random: pd.DataFrame, codes: NDArray[np.intp]) -> bool:
    """Tell whether there is a random effect for each level, and no group has a level twice.

    A level is a distinct row of the random design.
    """
    n_levels = np.count_nonzero(~random.duplicated())
    if n_levels != random.shape[1]:
        return False
    level_and_group = pd.DataFrame(np.column_stack([random, codes]))
    return not level_and_group.duplicated().any()


def _inflation(
    beta_errors: Array, covariance: Array, saturated: bool, singular: bool
) -> Array | float:
    """Return what to add to the `covariance` (p, p) of the fixed effects: usually 0.

    Errors in the fitted variances move the fixed effects, by `beta_errors` (sources, p). Kenward &
    Roger (1997) add the variance of those moves twice: once for the moves themselves, and once
    because the fitted covariance is too small by about as much. lmerTest adds nothing by default.
    We follow it, except in the two kinds of fit where that makes the standard errors too small.
    """
    allowance = 2 * beta_errors.T @ beta_errors
    # The most that this adds to the variance of any combination of the fixed effects, as a share.
    share = linalg.eigvalsh(allowance, covariance).max()
    if saturated and share > NEGLIGIBLE_SHARE:
        return allowance
    if singular and share > WIDEN_ABOVE:
        return allowance
    return 0.0


def _anova(estimates: Estimates | Sandwich, centred: pd.DataFrame, x: Array) -> pd.DataFrame:
    """Test each term but the intercept, by a type III F test.

    That tests whether the term's coefficients are all zero in the `centred` design (n, p). The
    estimates are coefficients of the standardised design `x`, which spans the same columns.
    """
    from_centred = x.T @ centred.to_numpy() / len(x)  # centred = x @ from_centred
    to_centred = np.linalg.inv(from_centred)
    tests = {}
    for term, span in centred.design_info.term_slices.items():
        if term.factors:
            tests[term.name()] = estimates.f_test(to_centred[span])
    return pd.DataFrame(list(tests.values()), pd.Index(tests, name="term"), list(FTest._fields))
