"""The likelihood of a linear mixed model, and a search that reaches its maximum.

statsmodels' own search inverts the covariance of the random effects, so it often stops short
when the best covariance is singular. Here the search runs over an unconstrained square root of
that covariance, from several starts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from statsmodels.tools.numdiff import approx_fprime

Array = NDArray[np.float64]

# The largest standard deviation of a random effect, as a multiple of the residual one.
_UNBOUNDED_ABOVE = 1e7


@dataclass(frozen=True)
class Point:
    """The model at one covariance, with the fixed effects and residual variance at their best."""

    deviance: float  # minus twice the (restricted) log-likelihood, up to a constant
    gradient: Array  # of the deviance, with respect to the root
    beta: Array  # the fixed effects
    variance: float  # of the residuals
    information: Array  # X'V⁻¹X
    scores: Array  # Z'V⁻¹(y - Xβ), one row per group

    @property
    def covariance(self) -> Array:
        """The sampling covariance of the fixed effects."""
        return self.variance * np.linalg.inv(self.information)


class Likelihood:
    """The profiled likelihood as a function of L, where a group has V = I + Z L L' Z'.

    A QR decomposition reduces each group to as many rows as there are random effects, so the cost
    of an evaluation does not depend on the number of rows. With ``reml`` it is the restricted
    likelihood, which allows for the degrees of freedom that the fixed effects use up.
    """

    def __init__(self, y: Array, x: Array, z: Array, codes: NDArray[np.intp], reml: bool) -> None:
        self.n, self.k = z.shape
        self.reml, self.df = reml, self.n - reml * x.shape[1]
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
        information = products[:-1, :-1]
        weights = np.append(-np.linalg.solve(information, products[:-1, -1]), 1)
        variance = np.square(stacked @ weights).sum() / self.df
        scores = np.einsum("gij,gi->gj", z, xy @ weights)
        flat = z.reshape(-1, k)
        deviance = 2 * np.log(lower.diagonal(0, 1, 2)).sum() + self.df * np.log(variance)
        gradient = 2 * (flat.T @ (flat @ root) - scores.T @ (scores @ root) / variance)
        if self.reml:
            factor = np.linalg.cholesky(information)
            shared = (np.linalg.inv(factor) @ xy[..., :-1].mT @ z).reshape(-1, k)
            deviance += 2 * np.log(factor.diagonal()).sum()
            gradient -= 2 * shared.T @ (shared @ root)
        return Point(deviance, gradient, -weights[:-1], variance, information, scores)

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

    def maximise(self, rng: np.random.Generator, *, thorough: bool) -> Array:
        """Return the root at the best of the local optima reached from several starts.

        Random starts are added if the four fixed ones disagree, or always if ``thorough``.
        """
        k = self.k
        ends = [self.climb(sd * np.eye(k), 1e-3) for sd in (0.03, 0.3, 3, 30)]
        if thorough or np.ptp([deviance for deviance, _ in ends]) > 0.01:
            for _ in range(6 * min(k - 1, 3)):
                start = rng.normal(size=(k, k)) * 10 ** rng.uniform(-2, 1, size=k)
                ends.append(self.climb(start, 1e-3))
        deviance, root = min(ends, key=lambda end: end[0])
        for _ in range(20):
            previous, (deviance, root) = deviance, self.climb(root, 1e-8)
            if np.abs(root).max() > _UNBOUNDED_ABOVE:
                # With no rows to spare, the likelihood can level off as the residuals vanish.
                if self.at(root / 1e3).deviance - deviance < 1e-4:
                    return root / 1e3
                break
            if previous - deviance < 1e-7:
                return root
        raise ValueError(
            "The likelihood has no maximum: the random effects fit the response exactly within "
            "each group. Use fewer random effects, or analyse one row per group."
        )

    def errors(self, root: Array) -> tuple[Array, Array]:
        """Return what errors in the fitted variances do to the fixed effects and their covariance.

        Each row of either result is one standard deviation of an independent error, found from the
        curvature of the likelihood at its maximum, ``root``.
        """
        size = self.step_size(root) / np.sqrt(len(self.rows))

        def measures(step: Array) -> Array:
            point = self.at(root + size @ step.reshape(root.shape))
            return np.concatenate([size.T @ point.gradient, point.beta, point.covariance], None)

        slopes = approx_fprime(np.zeros(root.size), measures, epsilon=1e-3, centered=True)
        hessian, gradients = np.split(slopes.reshape(-1, root.size), [root.size])
        curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
        kept = curvatures > 1e-4  # Rotating the root changes nothing, so some directions are flat.
        steps = directions[:, kept] * np.sqrt(2 / curvatures[kept])
        covariance = self.at(root).covariance
        in_beta, in_covariance = np.hsplit((gradients @ steps).T, [len(covariance)])
        from_residuals = covariance * np.sqrt(2 / self.df)
        return in_beta, np.append(in_covariance, from_residuals).reshape(-1, *covariance.shape)
