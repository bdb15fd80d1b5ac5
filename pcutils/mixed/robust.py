"""Tests of fixed effects that hold even if the model lacks some of the random effects.

A term without a random slope may still differ between groups, and the model's own standard errors
are then far too small. Groups are independent all the same. So the sandwich, or cluster-robust,
estimator measures the error of an estimate by how much the groups disagree about it.

Three corrections suit it to few groups:

- Kauermann & Carroll (2001) remove its bias, by allowing for each group's leverage.
- Bell & McCaffrey (2002) give it Satterthwaite's degrees of freedom.
- Greenhouse & Geisser (1959) allow for levels that vary unequally or together, in an F test.

In a balanced design the results are paired t tests and the repeated-measures ANOVA of cell means.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, stats

from pcutils.mixed.inference import FTest
from pcutils.mixed.likelihood import Array
from pcutils.stats import t_table

#: A share of a whole that is smaller than this is rounding error.
_NEGLIGIBLE = 1e-8


class Sandwich:
    """The fixed effects, with errors that are measured from the differences between groups.

    The fit is a weighted regression. Attributes other than ``beta`` are in its own coordinates,
    in which the model gives the estimates an identity covariance, up to the residual variance.

    Parameters
    ----------
    beta : ndarray, shape (p,)
        The fitted fixed effects.
    residuals : ndarray, shape (rows,)
        The response minus the fixed effects' prediction.
    x : ndarray, shape (rows, p)
        The fixed design, with orthogonal columns of equal length.
    loadings : ndarray, shape (rows, random effects)
        Z Λ, where the model gives a group's rows the covariance σ² V, with V = I + Z Λ Λ' Z'.
    codes : ndarray, shape (rows,)
        The number of each row's group, from 0.
    """

    def __init__(
        self, beta: Array, residuals: Array, x: Array, loadings: Array, codes: NDArray[np.intp]
    ) -> None:
        members = pd.Series(codes).groupby(codes).indices.values()
        weighted = _decorrelate(np.column_stack([x, residuals]), loadings, members)
        basis, triangle = np.linalg.qr(weighted[:, :-1])
        errors = weighted[:, -1]
        self.beta = beta
        self.to_basis = np.linalg.inv(triangle)
        self.residual_variance = np.mean(errors**2)

        # H: each group's share of the information, (groups, p, p). They add up to the identity.
        information = np.array([basis[rows].T @ basis[rows] for rows in members])
        scores = np.array([errors[rows] @ basis[rows] for rows in members])
        leverages, directions = np.linalg.eigh(information)

        # What one group alone determines, such as a level that no other has, leaves no residual.
        alone = leverages > 1 - _NEGLIGIBLE
        self.unreplicated = directions.mT[alone]  # (such directions, p)

        # A group draws the fit towards itself, which shrinks its score. A = (I - H)^-½ undoes that.
        stretch = np.zeros_like(leverages)
        stretch[~alone] = 1 / np.sqrt(1 - leverages[~alone])
        adjustment = (directions * stretch[:, None, :]) @ directions.mT
        self.influences = np.einsum("gij,gj->gi", adjustment, scores)  # (groups, p)

        # Under the model, an influence has the covariance H, and two have -(A H)(A H)'.
        self.information = information
        self.couplings = adjustment @ information

    def t_tests(self, contrasts: Array, index: pd.Index) -> pd.DataFrame:
        """Test against zero each row of `contrasts` (tests, p), which weighs the fixed effects."""
        se = np.full(len(contrasts), np.nan)
        df = np.full(len(contrasts), np.nan)
        for i, contrast in enumerate(contrasts):
            if len(self._replicated(contrast[None])) == 0:
                continue
            weights = contrast[None] @ self.to_basis
            se[i] = np.sqrt(self._covariance(weights).item())
            df[i] = self._freedom(weights)
        return t_table(contrasts @ self.beta, se, df, index)

    def f_test(self, contrasts: Array) -> FTest:
        """Test that all rows of `contrasts` (q, p) are zero.

        This is the ANOVA-type statistic (Brunner, Dette & Munk, 1997).
        """
        contrasts = self._replicated(contrasts)
        if len(contrasts) == 0:
            return FTest(F=np.nan, df1=np.nan, df2=np.nan, correction=np.nan, p=np.nan)
        weights = contrasts @ self.to_basis
        covariance = self._covariance(weights)

        # Wald's statistic would invert the covariance, which takes more groups than levels.
        f = np.sum((contrasts @ self.beta) ** 2) / covariance.trace()

        # Greenhouse-Geisser: from 1, if the combinations vary as one, up to their number.
        # Huynh and Feldt's less cautious estimate gives over 7% false positives with few groups.
        df1 = covariance.trace() ** 2 / np.sum(covariance**2)
        df2 = df1 * self._freedom(weights)
        correction = 1.0  # The degrees of freedom are already corrected.
        return FTest(f, df1, df2, correction, stats.f.sf(f, df1, df2))

    def _replicated(self, contrasts: Array) -> Array:
        """Return the combinations of ``contrasts`` that do not rest on a single group.

        They are orthonormal, so a sum of their squares does not depend on how levels were coded.
        """
        weights, _ = np.linalg.qr((contrasts @ self.to_basis).T)  # (p, q)
        # The SVD sorts the combinations by their overlap with what one group alone determines.
        _, overlaps, combinations = np.linalg.svd(self.unreplicated @ weights)
        n_lost = np.count_nonzero(overlaps**2 > _NEGLIGIBLE)
        kept = weights @ combinations[n_lost:].T
        # Go back from the regression's coordinates to weights on the fixed effects.
        kept_contrasts = linalg.solve_triangular(self.to_basis, kept, trans="T")
        orthonormal, _ = np.linalg.qr(kept_contrasts)
        return orthonormal.T

    def _covariance(self, weights: Array) -> Array:
        """Return the sandwich covariance of some combinations, or NaN if no group differs.

        `weights` (q, p) are contrasts in the regression's coordinates: ``contrasts @ to_basis``.
        """
        influences = self.influences @ weights.T
        covariance = influences.T @ influences
        # Where everyone is at ceiling, a test would divide one rounding error by another.
        by_model = self.residual_variance * np.sum(weights**2)
        if covariance.trace() < _NEGLIGIBLE**2 * by_model:
            return np.full_like(covariance, np.nan)
        return covariance

    def _freedom(self, weights: Array) -> float:
        """Return Satterthwaite's degrees of freedom for each of some combinations.

        They come from the covariance that the model expects between the influences of each pair
        of groups. In a balanced design they are one less than the number of groups.
        """
        total = weights @ weights.T
        within_groups = np.sum((weights @ self.information @ weights.T) ** 2)

        # Sum over all pairs of groups without listing them, then take out each group with itself.
        couplings = weights @ self.couplings
        stacked = np.concatenate(couplings)
        all_pairs = np.sum((stacked.T @ stacked) ** 2)
        between_groups = all_pairs - np.sum((couplings @ couplings.mT) ** 2)
        return float(np.sum(total**2) / (within_groups + between_groups))


def _decorrelate(columns: Array, loadings: Array, members: Iterable[NDArray[np.intp]]) -> Array:
    """Multiply each group's rows by V^-½, so that under the model they are independent."""
    weighted = np.empty_like(columns)
    for rows in members:
        # V is the identity except in a few directions, so it is never built.
        directions, sds, _ = np.linalg.svd(loadings[rows], full_matrices=False)
        removed = 1 - 1 / np.sqrt(1 + sds**2)
        along = directions.T @ columns[rows]
        weighted[rows] = columns[rows] - (directions * removed) @ along
    return weighted
