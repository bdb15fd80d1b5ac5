"""The likelihood of a linear mixed model, and a search that reaches its maximum.

The symbols are those of Bates, Mächler, Bolker & Walker (2015), the paper on lme4. The model has
n rows, p fixed effects, and k random effects for each group. For the rows of one group,

    y = X β + Z Λ u + ε,    where all elements of u and ε are independent, and N(0, σ²).

So the random effects Λ u have the covariance σ² Λ Λ', and y has the covariance σ² V, where

    V = I + Z Λ Λ' Z'.

Λ (k x k) is the paper's relative covariance factor, and the code calls it `root`. Given Λ, the best
β and σ² have closed forms. Putting them in leaves the profiled deviance, a function of Λ alone.

statsmodels' own search inverts the covariance of the random effects, so it often stops short when
the best covariance is singular. Here the search runs over Λ, from several starts. Unlike lme4's,
this Λ is a full matrix with no bounds, so a singular covariance is an ordinary point.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from statsmodels.tools.numdiff import approx_fprime

Array = NDArray[np.float64]

# Every SD below is that of a random effect, as a multiple of the residual SD.

#: The likelihood can have several peaks, so searches start from small and large SDs alike.
STARTING_SDS = (0.03, 0.3, 3, 30)
#: Searches whose deviances differ by more than this have found different peaks.
SAME_PEAK = 0.01
#: The number of random starts for each random effect after the first, and the most in all.
RANDOM_STARTS_PER_EFFECT = 6
MOST_RANDOM_STARTS = 18
#: A random start's SDs lie between about these powers of ten.
RANDOM_START_EXPONENTS = (-2, 1)
#: BFGS stops at a gradient of this size: rough to compare the peaks, and fine to climb the best.
ROUGH_TOLERANCE = 1e-3
FINE_TOLERANCE = 1e-8
#: The search has converged when a restart lowers the deviance by less than this.
CONVERGED_BELOW = 1e-7
#: If the deviance is still falling after so many restarts, it is taken to have no minimum.
MOST_RESTARTS = 20
#: An SD above this means that the residuals are vanishing.
UNBOUNDED_ABOVE = 1e7
#: BFGS is turned back here, just past that limit, before rounding loses the I in V.
LARGEST_SD = 3 * UNBOUNDED_ABOVE
#: The likelihood has levelled off if dividing the SDs by RETREAT adds under LEVEL_BELOW to the
#: deviance.
RETREAT = 1e3
LEVEL_BELOW = 1e-4
#: The step of a numerical derivative, in the units of `Likelihood.step_scale`.
DERIVATIVE_STEP = 1e-3
#: In those units, a curvature of the deviance below this is numerical error in a flat direction.
FLAT_BELOW = 1e-4


@dataclass(frozen=True)
class Point:
    """The model at one Λ, with the fixed effects and residual variance at their best."""

    deviance: float  # minus twice the (restricted) log-likelihood, up to a constant
    gradient: Array  # of the deviance with respect to Λ, (k, k)
    beta: Array  # the fixed effects, (p,)
    variance: float  # σ², of the residuals
    information: Array  # X'V⁻¹X summed over groups, (p, p)
    scores: Array  # Z'V⁻¹(y - Xβ) for each group, (groups, k)

    @property
    def covariance(self) -> Array:
        """The sampling covariance of the fixed effects, (p, p)."""
        return self.variance * np.linalg.inv(self.information)


class Peak(NamedTuple):
    """Where one search ended."""

    deviance: float
    root: Array


class Sensitivity(NamedTuple):
    """What errors in the fitted variances do to the fixed effects and to their covariance.

    The errors are split into independent sources. Each row is the change that one SD of one source
    would make.
    """

    beta: Array  # (sources in Λ, p)
    covariance: Array  # (sources in Λ + 1, p, p); the last source is σ², which doesn't move β


class Likelihood:
    """The profiled likelihood of some data, as a function of Λ.

    Parameters
    ----------
    y, x, z : ndarray, shapes (n,), (n, p) and (n, k)
        The response, the fixed design and the random design.
    codes : ndarray, shape (n,)
        The number of each row's group, from 0.
    reml : bool
        Whether to use the restricted likelihood, which allows for the degrees of freedom that the
        fixed effects use up.
    """

    def __init__(self, y: Array, x: Array, z: Array, codes: NDArray[np.intp], reml: bool) -> None:
        self.n, self.k = z.shape
        self.reml = reml
        self.df = self.n - x.shape[1] if reml else self.n

        # Rotating a group's rows leaves its likelihood unchanged. So rotate [Z X y] to a triangle
        # (Pinheiro & Bates, 2000, chapter 2), and an evaluation's cost won't depend on n.
        triangles = _triangle_of_each_group(np.column_stack([z, x, y]), codes)
        self.n_groups = len(triangles)
        # Z is zero below a triangle's first k rows, so only those rows depend on Λ.
        self.group_rows = triangles[:, : self.k].copy()  # [Z X y], (groups, k, k + p + 1)
        # The other rows have V = I in every group, so they can be pooled, and rotated again.
        other_rows = np.concatenate(triangles[:, self.k :, self.k :])
        self.pooled_rows = np.linalg.qr(other_rows, mode="r")  # [X y], (p + 1, p + 1)

    def at(self, root: Array) -> Point:
        """Evaluate the model where Λ is ``root``.

        The profiled deviance of Bates et al. (2015) is, up to a constant,

            log |V| + n log σ²                            for maximum likelihood,
            log |V| + (n - p) log σ² + log |X'V⁻¹X|       for REML.

        Here V covers all groups. The paper writes |V| as |L|², and |X'V⁻¹X| as |R_X|².
        """
        k = self.k

        # Factorise each group's V as C C'. Multiplying its rows by C⁻¹ makes them independent, so
        # that a plain product of the new columns, such as x'z, is X'V⁻¹Z.
        loadings = self.group_rows[..., :k] @ root  # Z Λ, (groups, k, k)
        v_factor = np.linalg.cholesky(np.eye(k) + loadings @ loadings.mT)
        independent = _solve_lower(v_factor, self.group_rows)
        z = independent[..., :k]  # (groups, k, k)
        xy = independent[..., k:]  # (groups, k, p + 1)

        # Generalised least squares is then ordinary least squares.
        all_xy = np.concatenate([self.pooled_rows, xy.reshape(-1, xy.shape[-1])])
        products = all_xy.T @ all_xy
        information = products[:-1, :-1]
        beta = np.linalg.solve(information, products[:-1, -1])
        to_residuals = np.append(-beta, 1)  # [X y] times this is y - Xβ.
        variance = np.square(all_xy @ to_residuals).sum() / self.df  # The sum is the paper's r².
        scores = np.einsum("gij,gi->gj", z, xy @ to_residuals)

        deviance = _log_determinant(v_factor) + self.df * np.log(variance)
        # The gradient of log |V| is 2 Z'V⁻¹Z Λ, and that of r² is -2 s s' Λ for a group's score s.
        # Stacking the groups' rows sums each over the groups.
        all_z = z.reshape(-1, k)
        from_determinant = all_z.T @ (all_z @ root)
        from_residuals = scores.T @ (scores @ root) / variance
        gradient = 2 * (from_determinant - from_residuals)

        if self.reml:
            information_factor = np.linalg.cholesky(information)  # R_X'
            deviance += _log_determinant(information_factor)
            # That term's gradient is -2 B'B Λ summed over groups, where B = (R_X')⁻¹ X'V⁻¹Z.
            x = xy[..., :-1]
            b = np.linalg.inv(information_factor) @ x.mT @ z  # (groups, p, k)
            all_b = b.reshape(-1, k)
            gradient -= 2 * all_b.T @ (all_b @ root)
        return Point(deviance, gradient, beta, variance, information, scores)

    def step_scale(self, root: Array) -> Array:
        """Return a matrix S (k, k) such that ``root + S @ step`` suits steps of about 1.

        Such a step is roughly a standard error of Λ. So the deviance curves about equally in every
        direction of `step`, even if one random effect is far larger than another.
        """
        directions, sds, _ = np.linalg.svd(root)
        # One group's own estimate of an effect varies with the effect, and with the noise in the
        # mean of its rows.
        noise_variance = self.n_groups / self.n
        sd_in_one_group = np.sqrt(sds**2 + noise_variance)
        return directions * sd_in_one_group / np.sqrt(self.n_groups)

    def climb(self, start: Array, tolerance: float) -> Peak:
        """Return the local maximum of the likelihood that BFGS finds from the root ``start``."""
        scale = self.step_scale(start)

        def root_after(step: Array) -> Array:
            return start + scale @ step.reshape(start.shape)

        def deviance_and_gradient(step: Array) -> tuple[float, Array]:
            root = root_after(step)
            if np.abs(root).max() > LARGEST_SD:
                return np.inf, np.zeros_like(step)
            point = self.at(root)
            return point.deviance, (scale.T @ point.gradient).ravel()

        found = optimize.minimize(
            deviance_and_gradient, np.zeros(start.size), jac=True, method="BFGS", tol=tolerance
        )
        return Peak(found.fun, root_after(found.x))

    def maximise(self, rng: np.random.Generator, *, thorough: bool) -> Array:
        """Return the root at the best of the local maxima reached from several starts.

        Random starts are added if the fixed ones disagree, or always if ``thorough``.
        """
        k = self.k
        peaks = [self.climb(sd * np.eye(k), ROUGH_TOLERANCE) for sd in STARTING_SDS]
        disagree = np.ptp([peak.deviance for peak in peaks]) > SAME_PEAK
        if thorough or disagree:
            n_starts = min(RANDOM_STARTS_PER_EFFECT * (k - 1), MOST_RANDOM_STARTS)
            for _ in range(n_starts):
                directions = rng.normal(size=(k, k))
                sds = 10 ** rng.uniform(*RANDOM_START_EXPONENTS, size=k)
                peaks.append(self.climb(directions * sds, ROUGH_TOLERANCE))
        return self._refine(min(peaks, key=lambda peak: peak.deviance))

    def _refine(self, peak: Peak) -> Array:
        """Restart the search, with its steps scaled afresh, until it gains nothing. Return Λ."""
        for _ in range(MOST_RESTARTS):
            previous = peak
            peak = self.climb(previous.root, FINE_TOLERANCE)
            if np.abs(peak.root).max() > UNBOUNDED_ABOVE:
                # With no rows to spare, the likelihood can level off as the residuals vanish. Any
                # point on that plateau will do. But if it is still rising, it has no maximum.
                smaller_root = peak.root / RETREAT
                if self.at(smaller_root).deviance - peak.deviance < LEVEL_BELOW:
                    return smaller_root
                break
            if previous.deviance - peak.deviance < CONVERGED_BELOW:
                return peak.root
        raise ValueError(
            "The likelihood has no maximum: the random effects fit the response exactly within "
            "each group. Use fewer random effects, or analyse one row per group."
        )

    def sensitivity(self, root: Array) -> Sensitivity:
        """Find how errors in the fitted variances carry over, at the maximum ``root``.

        This is the delta method with numerical derivatives, as in lmerTest (Kuznetsova, Brockhoff
        & Christensen, 2017). The estimate of Λ has the covariance 2 H⁻¹, where H is the Hessian of
        the deviance.
        """
        scale = self.step_scale(root)
        covariance = self.at(root).covariance
        p = len(covariance)

        def quantities(step: Array) -> Array:
            point = self.at(root + scale @ step.reshape(root.shape))
            gradient = scale.T @ point.gradient
            return np.concatenate([gradient.ravel(), point.beta, point.covariance.ravel()])

        # One pass differentiates all three quantities. The gradient's derivative is H.
        no_step = np.zeros(root.size)
        derivatives = approx_fprime(no_step, quantities, epsilon=DERIVATIVE_STEP, centered=True)
        derivatives = derivatives.reshape(-1, root.size)
        hessian = derivatives[: root.size]  # (k², k²)
        jacobian = derivatives[root.size :]  # of β and then its covariance, (p + p², k²)

        # H's eigenvectors are independent sources of error. Rotating Λ leaves Λ Λ' unchanged, so
        # some of them are flat and mean nothing.
        curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
        curved = curvatures > FLAT_BELOW
        one_sd_steps = directions[:, curved] * np.sqrt(2 / curvatures[curved])
        changes = (jacobian @ one_sd_steps).T  # (sources, p + p²)
        from_root = changes[:, p:].reshape(-1, p, p)

        # The covariance is also proportional to σ², whose estimate has a relative SD of √(2 / df).
        from_variance = covariance * np.sqrt(2 / self.df)
        return Sensitivity(changes[:, :p], np.array([*from_root, from_variance]))


def _triangle_of_each_group(rows: Array, codes: NDArray[np.intp]) -> Array:
    """Return R from the QR decomposition of each group's rows, as (groups, columns, columns)."""
    n_columns = rows.shape[1]
    sizes = np.bincount(codes)
    ends = sizes.cumsum()
    rows = rows[np.argsort(codes, kind="stable")]
    triangles = np.zeros((len(sizes), n_columns, n_columns))
    for triangle, group in zip(triangles, np.split(rows, ends[:-1]), strict=True):
        # A group with fewer rows than columns leaves its last rows at zero.
        triangle[: len(group)] = np.linalg.qr(group, mode="r")
    return triangles


def _solve_lower(lower: NDArray[np.floating], right: Array) -> Array:
    """Return lower⁻¹ right, for lower triangles (groups, k, k) and matrices (groups, k, columns).

    This is forward substitution for all groups at once, where SciPy would loop over the groups.
    """
    solution = np.empty_like(right)
    for i in range(lower.shape[1]):
        coefficients = lower[:, i, None, :i]  # row i, left of the diagonal: (groups, 1, i)
        known = (coefficients @ solution[:, :i])[:, 0]
        solution[:, i] = (right[:, i] - known) / lower[:, i, i, None]
    return solution


def _log_determinant(factor: NDArray[np.floating]) -> float:
    """Return log |C C'| for a Cholesky factor C, or its sum over a stack of them."""
    return 2 * np.log(factor.diagonal(axis1=-2, axis2=-1)).sum()
