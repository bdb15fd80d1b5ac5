"""The likelihood of a linear mixed model, and a search that reaches its maximum.

statsmodels' own search inverts the covariance of the random effects, so it often stops short
when the best covariance is singular. Here the search runs over an unconstrained square root of
that covariance, from several starts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize
from statsmodels.tools.numdiff import approx_fprime

Array = NDArray[np.float64]

# The largest standard deviation of a random effect, as a multiple of the residual one.
_UNBOUNDED_ABOVE = 1e7


@dataclass(frozen=True)
class Point:
    """The model at one covariance, with the fixed effects and residual variance at their best."""

    deviance: float  # minus twice the log-likelihood, up to a constant
    gradient: Array  # of the deviance, with respect to the root
    beta: Array  # the fixed effects
    variance: float  # of the residuals
    information: Array  # X'V⁻¹X
    scores: Array  # Z'V⁻¹(y - Xβ), one row per group

    def variances(self, contrasts: Array) -> Array:
        """Return the sampling variance of each row's combination of the fixed effects."""
        return self.variance * (contrasts.T * np.linalg.solve(self.information, contrasts.T)).sum(0)


class Likelihood:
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

    def at(self, root: Array) -> Point:
        """Evaluate the model where L is ``root``."""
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
        return Point(
            deviance=2 * np.log(lower.diagonal(0, 1, 2)).sum() + self.n * np.log(variance),
            gradient=2 * (z.T @ (z @ root) - scores.T @ (scores @ root) / variance),
            beta=-weights[:-1],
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
