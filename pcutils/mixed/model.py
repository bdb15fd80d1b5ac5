"""Linear mixed models that reach the maximum of the likelihood, even when it is singular.

statsmodels' own search inverts the covariance of the random effects, so it often stops short
when the best covariance is singular. Here the search runs over an unconstrained square root of
that covariance, from several starts, and statsmodels evaluates the model at the best one.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import patsy
from numpy.typing import NDArray
from scipy import linalg, optimize
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams
from statsmodels.tools.numdiff import approx_fprime

from pcutils.stats import t_table

Array = NDArray[np.float64]

# Limits on the standard deviation of a random effect, as a multiple of the residual one.
_SINGULAR_BELOW = 1e-4
_UNBOUNDED_ABOVE = 1e7

_HINT = 'In a formula, write a name with a dot or a space as Q("key.rt").'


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
    response, fixed, random, labels = _matrices(formula, re_formula or "1", data, groups)
    codes, names = pd.factorize(labels, sort=True)
    n, p = fixed.shape
    if len(names) < 2:
        raise ValueError(f"A mixed model needs at least two groups; {groups!r} has one.")
    if len(names) == n:
        raise ValueError(f"Every value of {groups!r} has one row: use an ordinary regression.")

    # The model is the same in any linear coordinates, so search in ones free of the data's units.
    x, from_x = _whiten(fixed, "fixed")
    z, from_z = _whiten(random, "random")
    least_squares = x.T @ response / n
    y = response - x @ least_squares
    spread = y.std()
    if spread <= 1e-13 * np.abs(response).max():
        raise ValueError(f"The fixed effects in {formula!r} fit the response exactly.")
    y = y / spread

    likelihood = _Likelihood(y, x, z, codes)
    root = likelihood.maximise(np.random.default_rng(seed))
    best = likelihood.at(root)
    beta, variance, log_likelihood = _evaluate(y, x, z @ root, codes)

    estimate = from_x @ (least_squares + spread * beta)
    se = spread * np.sqrt(best.variances(from_x))
    dof = np.full(p, float(n - p))
    if df == "satterthwaite":
        dof = likelihood.satterthwaite(root, from_x).clip(1, n - p)
    effects_root = spread * from_z @ root
    return MixedModel(
        coefficients=t_table(estimate, se, dof, fixed.columns.rename("term")),
        log_likelihood=float(log_likelihood - n * np.log(spread)),
        singular=bool(linalg.svdvals(root).min() < _SINGULAR_BELOW),
        random_effects=pd.DataFrame(
            best.scores @ root @ effects_root.T, pd.Index(list(names), name=groups), random.columns
        ),
        covariance=pd.DataFrame(
            variance * effects_root @ effects_root.T, random.columns, random.columns
        ),
        residual_sd=float(spread * np.sqrt(variance)),
        n_rows=n,
        n_dropped=len(data) - n,
        n_groups=len(names),
    )


def _columns_named(factors: Iterable[str]) -> set[str]:
    """Return the names that a formula's factors look up in the data."""
    names = set()
    for code in factors:
        tree = ast.parse(code, mode="eval").body
        if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr):
            raise ValueError("Give random effects by `groups` and `re_formula`, not by (x | g).")
        nodes = list(ast.walk(tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        functions = [call.func for call in calls]
        names |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
        names |= {ast.literal_eval(c.args[0]) for c in calls if ast.unparse(c.func) == "Q"}
    return names


def _complete_rows(data: pd.DataFrame, names: set[str]) -> pd.DataFrame:
    """Return the named columns, without the rows in which one is missing or blank."""
    if unknown := sorted(names - {*data.columns}):
        raise ValueError(f"No column {unknown[0]!r}. The columns are {list(data.columns)}. {_HINT}")
    used = data.loc[:, data.columns.isin(names)]
    if used.columns.has_duplicates:
        raise ValueError(f"Two columns are named {used.columns[used.columns.duplicated()][0]!r}.")
    used = used[~(used.isna() | used.isin([""])).any(axis=1)].reset_index(drop=True)
    if used.empty:
        raise ValueError(f"No row has a value in every one of {list(used.columns)}.")
    return used


def _plain(column: pd.Series, *, labels: bool) -> pd.Series:
    """Convert a complete column to a type that patsy reads; `labels` says that it holds those."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    column = column.infer_objects()
    if column.dtype.kind == "b":
        return column.astype(bool)
    if pd.api.types.is_numeric_dtype(column):
        # Whole numbers would overflow unnoticed in a term such as I(x ** 2).
        return column.astype(int if labels and column.dtype.kind in "iu" else float)
    text = column.astype(str).astype("category")
    numbers = pd.to_numeric(text.cat.categories, errors="coerce").notna()
    if not labels and (column.dtype.kind in "mM" or numbers.sum() > max(2, len(numbers) / 2)):
        raise ValueError(
            f"{column.name!r} holds times, or numbers stored as text. Convert it to numbers, or "
            f"write C({column.name}) to treat each value as a category."
        )
    return text


def _matrices(
    formula: str, re_formula: str, data: pd.DataFrame, groups: str
) -> tuple[Array, pd.DataFrame, pd.DataFrame, pd.Series]:
    """Return the response, the fixed and random designs, and the groups of the complete rows."""
    if not (isinstance(data, pd.DataFrame) and isinstance(groups, str)):
        raise TypeError("data must be a DataFrame, and groups the name of one of its columns.")
    try:
        model, effects = map(patsy.ModelDesc.from_formula, (formula, re_formula))
        outcome = [factor.code for term in model.lhs_termlist for factor in term.factors]
        if len(outcome) != 1:
            raise ValueError(f"{formula!r} needs one response: write it as 'y ~ x'.")
        terms = model.rhs_termlist + effects.rhs_termlist
        factors = {*outcome, *(factor.code for term in terms for factor in term.factors)}
        provided = {"np", *patsy.builtins.__all__} - {*data.columns} - factors
        used = _complete_rows(data, _columns_named(factors) - provided | {groups})
        labels = _columns_named(code for code in factors if code.startswith("C(")) | {groups}
        table = pd.DataFrame({name: _plain(used[name], labels=name in labels) for name in used})
        for name in _columns_named(outcome) & {*table.select_dtypes(bool)}:
            table[name] = table[name].astype(float)
        options = (patsy.EvalEnvironment([{"np": np}]), "raise", "dataframe")
        response, fixed = patsy.dmatrices(formula, table, *options)
        random = patsy.dmatrix(re_formula, table, *options)
    except SyntaxError as error:
        raise ValueError(f"Cannot read {error.text!r} in the model. {_HINT}") from error
    except patsy.PatsyError as error:
        raise ValueError(f"Cannot build the model {formula!r}: {error}") from error
    if list(response.columns) != outcome:
        raise ValueError(f"The response in {formula!r} must be one column of numbers.")
    for design in (response, fixed, random):
        for factor, found in design.design_info.factor_infos.items():
            if found.type == "categorical" and len(found.categories) < 2:
                raise ValueError(f"{factor.code!r} has the same value in every complete row.")
        if infinite := list(design.columns[np.isinf(design).any()]):
            raise ValueError(f"{infinite[0]!r} has infinite values.")
    return response.to_numpy()[:, 0], fixed, random, table[groups]


def _whiten(design: pd.DataFrame, kind: str) -> tuple[Array, Array]:
    """Return orthogonal columns of mean square 1, and the map from their coefficients back."""
    n, k = design.shape
    if not 0 < k < n:
        raise ValueError(f"Cannot fit {k} {kind} effects to {n} rows.")
    q, r = np.linalg.qr(design.to_numpy())
    redundant = np.abs(np.diag(r)) <= 1e-12 * np.linalg.norm(r, axis=0)
    if redundant.any():
        raise ValueError(
            f"The {kind} effect {design.columns[redundant][0]!r} is constant or a combination of "
            "the other terms, so it cannot be estimated."
        )
    return q * np.sqrt(n), linalg.solve_triangular(r, np.eye(k)) * np.sqrt(n)


def _evaluate(y: Array, x: Array, z: Array, codes: NDArray[np.intp]) -> tuple[Array, float, float]:
    """Return statsmodels' fixed effects, residual variance and log-likelihood.

    ``z`` has absorbed the root of the covariance. What remains is the identity, which statsmodels
    can invert even when the fit is singular.
    """
    model = MixedLM(y, x, codes, exog_re=z)
    model.reml, model.cov_pen, model.fe_pen = False, None, None
    identity, none = np.eye(z.shape[1]), np.empty(0)
    beta, _ = model.get_fe_params(identity, none)
    params = MixedLMParams.from_components(beta, cov_re=identity)
    return beta, model.get_scale(beta, identity, none), model.loglike(params, profile_fe=False)


@dataclass(frozen=True)
class _Point:
    """The model at one covariance, with the fixed effects and residual variance at their best."""

    deviance: float  # minus twice the log-likelihood, up to a constant
    gradient: Array  # of the deviance, with respect to the root
    variance: float  # of the residuals
    information: Array  # X'V⁻¹X
    scores: Array  # Z'V⁻¹(y - Xβ), one row per group

    def variances(self, contrasts: Array) -> Array:
        """Return the sampling variance of each row's combination of the fixed effects."""
        return self.variance * (contrasts.T * np.linalg.solve(self.information, contrasts.T)).sum(0)


class _Likelihood:
    """The profiled likelihood as a function of L, where a group has V = I + Z L L' Z'.

    A QR decomposition reduces each group to as many rows as there are random effects, so the cost
    of an evaluation does not depend on the number of rows.
    """

    def __init__(self, y: Array, x: Array, z: Array, codes: NDArray[np.intp]) -> None:
        self.n, self.k = z.shape
        rows = np.column_stack([z, x, y])[np.argsort(codes, kind="stable")]
        sizes = np.bincount(codes)
        reduced = np.zeros((len(sizes), rows.shape[1], rows.shape[1]))
        for target, group in zip(reduced, np.split(rows, sizes.cumsum()[:-1]), strict=True):
            target[: len(group)] = np.linalg.qr(group, mode="r")
        self.rows = reduced[:, : self.k].copy()
        rest = np.concatenate(reduced[:, self.k :, self.k :])
        self.within = np.linalg.qr(rest, mode="r")

    def at(self, root: Array) -> _Point:
        k = self.k
        loadings = self.rows[..., :k] @ root
        lower = np.linalg.cholesky(np.eye(k) + loadings @ loadings.mT)
        rows = np.empty_like(self.rows)
        for i in range(k):  # forward substitution, for all groups at once
            known = (lower[:, i, None, :i] @ rows[:, :i])[:, 0]
            rows[:, i] = (self.rows[:, i] - known) / lower[:, i, i, None]
        z, xy = rows[..., :k], rows[..., k:]
        stacked = np.concatenate([self.within, xy.reshape(-1, xy.shape[-1])])
        products = stacked.T @ stacked
        weights = np.append(-np.linalg.solve(products[:-1, :-1], products[:-1, -1]), 1)
        variance = np.square(stacked @ weights).sum() / self.n
        scores = np.einsum("gij,gi->gj", z, xy @ weights)
        z = z.reshape(-1, k)
        return _Point(
            deviance=2 * np.log(lower.diagonal(0, 1, 2)).sum() + self.n * np.log(variance),
            gradient=2 * (z.T @ (z @ root) - scores.T @ (scores @ root) / variance),
            variance=variance,
            information=products[:-1, :-1],
            scores=scores,
        )

    def step_size(self, root: Array) -> Array:
        """Return the scale of a natural step from ``root``: larger where its variance is larger."""
        directions, sds, _ = np.linalg.svd(root)
        return directions * np.sqrt(sds**2 + len(self.rows) / self.n)

    def climb(self, start: Array, tolerance: float) -> tuple[float, Array]:
        """Return the deviance and the root at the local optimum that BFGS finds from ``start``."""
        size = self.step_size(start) / np.sqrt(len(self.rows))

        def objective(step: Array) -> tuple[float, Array]:
            root = start + size @ step.reshape(start.shape)
            if np.abs(root).max() > 3 * _UNBOUNDED_ABOVE:
                return np.inf, np.zeros_like(step)
            point = self.at(root)
            return point.deviance, (size.T @ point.gradient).ravel()

        found = optimize.minimize(
            objective, np.zeros(start.size), jac=True, method="BFGS", tol=tolerance
        )
        return found.fun, start + size @ found.x.reshape(start.shape)

    def maximise(self, rng: np.random.Generator) -> Array:
        """Return the root at the best of the local optima reached from many starts."""
        k = self.k
        starts = [sd * np.eye(k) for sd in (0.03, 0.3, 3, 30)]
        for _ in range(6 * min(k - 1, 3)):
            starts.append(rng.normal(size=(k, k)) * 10 ** rng.uniform(-2, 1, size=k))
        deviance, root = min((self.climb(start, 1e-3) for start in starts), key=lambda end: end[0])
        for _ in range(20):
            previous, (deviance, root) = deviance, self.climb(root, 1e-8)
            if np.abs(root).max() > _UNBOUNDED_ABOVE:
                break
            if previous - deviance < 1e-7:
                return root
        raise ValueError(
            "The likelihood has no maximum: the random effects fit the response exactly within "
            "each group. Use fewer random effects, or analyse one row per group."
        )

    def satterthwaite(self, root: Array, contrasts: Array) -> Array:
        """Return each contrast's degrees of freedom: 2 over the variance of its log variance."""
        size = self.step_size(root) / np.sqrt(len(self.rows))

        def measures(step: Array) -> Array:
            point = self.at(root + size @ step.reshape(root.shape))
            return np.append(size.T @ point.gradient, np.log(point.variances(contrasts)))

        slopes = approx_fprime(np.zeros(root.size), measures, epsilon=1e-3, centered=True)
        hessian, gradients = np.split(slopes.reshape(-1, root.size), [root.size])
        # Rotating the root changes nothing, so the Hessian has null directions to leave out.
        covariance = 2 * linalg.pinvh((hessian + hessian.T) / 2, atol=1e-4)
        return 2 / (2 / self.n + (gradients @ covariance * gradients).sum(axis=1))
