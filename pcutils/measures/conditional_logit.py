"""Fit a conditional logistic regression (McFadden, 1974), with a jackknife over units.

Each row x holds an alternative's terms less those of the action taken. So with weights w, the
action taken has probability 1 / (1 + sum of exp(x w) over the rows of that choice).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from pcutils.measures.alternatives import Choices
from pcutils.trials.labels import Codes, Floats

#: Each weight has a normal prior, so weak that it matters only to a term that predicts perfectly.
PRIOR_VARIANCE = 100
#: Log odds are capped here, so that their exponential can't overflow.
MOST_LOG_ODDS = 500
#: The longest first step of the search, in log odds.
FIRST_STEP = 4


class Weights(NamedTuple):
    """The weight of every term, in log odds, with its jackknife."""

    estimate: Floats  # (terms,)
    shifts: Floats  # (units, terms): how the estimate changes if that unit is left out

    def times(self, factor: NDArray) -> "Weights":
        """Multiply each term's weight by its own factor."""
        return Weights(self.estimate * factor, self.shifts * factor)

    def se(self, term: int) -> float:
        """Give the jackknife's standard error of one weight."""
        n_units = len(self.shifts)
        squares = np.sum(self.shifts[:, term] ** 2)
        return np.sqrt(squares) * np.sqrt(1 - 1 / n_units)


class Derivatives(NamedTuple):
    """Minus the log-likelihood, and each unit's share of its derivatives in the free weights."""

    loss: float
    gradient: Floats  # (units, free terms)
    curvature: Floats  # (units, free terms, all terms)


class _Block(NamedTuple):
    """A block's rows, grouped into choices. The rows of one choice are consecutive."""

    unit: int
    x: NDArray[np.float32]  # (rows, terms)
    trial: Codes  # each choice's trial within its run, from 1
    first_row: Codes  # of each choice
    choice: Codes  # of each row


class ConditionalLogit:
    """The regression of some blocks of choices. `unit` numbers each block's unit, from 0."""

    def __init__(self, blocks: list[Choices], unit: Codes) -> None:
        self.n_units = unit.max() + 1
        self.n_terms = blocks[0].x.shape[1]
        self.blocks = []
        for block, own_unit in zip(blocks, unit, strict=True):
            trial, first_row, choice = np.unique(
                block.trial + 1, return_index=True, return_inverse=True
            )
            self.blocks.append(_Block(own_unit, block.x, trial, first_row, choice))

    def derivatives(self, weights: Floats, free: Codes, half_counted: int = 0) -> Derivatives:
        """Score the weights of all terms. `free` and `half_counted` are as in `fit`.

        A choice's gradient is the mean of x under the model's probabilities, and its curvature is
        the covariance of x. The action taken has x = 0, and so adds to neither sum.
        """
        loss = 0.0
        gradient = np.zeros((self.n_units, self.n_terms))
        curvature = np.zeros((self.n_units, self.n_terms, self.n_terms))
        for block in self.blocks:
            counts_for = block.trial / (block.trial + half_counted)
            odds = np.exp((block.x @ weights).clip(max=MOST_LOG_ODDS))
            total_odds = 1 + np.add.reduceat(odds, block.first_row)
            loss += counts_for @ np.log(total_odds)

            probability = odds / total_odds[block.choice]
            weighted_x = block.x.T * probability
            mean_x = np.add.reduceat(weighted_x, block.first_row, axis=1)  # (terms, choices)
            gradient[block.unit] += mean_x @ counts_for
            second_moment = (weighted_x * counts_for[block.choice]) @ block.x
            curvature[block.unit] += second_moment - (mean_x * counts_for) @ mean_x.T
        return Derivatives(loss, gradient[:, free], curvature[:, free])

    def fit(self, free: Codes, fixed: Weights | None = None, half_counted: int = 0) -> Weights:
        """Find the most probable weights of the columns listed in `free`.

        The other weights are zero, or are held at `fixed`, which must be zero in the free columns.
        Trial t counts for t / (t + `half_counted`) of a trial, so by default all count in full.
        """
        if fixed is None:
            fixed = Weights(np.zeros(self.n_terms), np.zeros((self.n_units, self.n_terms)))
        to_all_terms = np.eye(self.n_terms)[free]  # puts free weights in their places among all
        prior_curvature = to_all_terms / PRIOR_VARIANCE

        @cache  # SciPy asks for the gradient and the Hessian at one point in separate calls.
        def at(*free_weights: float) -> Derivatives:
            weights = fixed.estimate + free_weights @ to_all_terms
            return self.derivatives(weights, free, half_counted)

        def loss_and_gradient(free_weights: Floats) -> tuple[float, Floats]:
            loss, gradient, _ = at(*free_weights)
            penalty = float(free_weights @ free_weights) / (2 * PRIOR_VARIANCE)
            return loss + penalty, gradient.sum(axis=0) + free_weights / PRIOR_VARIANCE

        def hessian(free_weights: Floats) -> Floats:
            curvature = at(*free_weights).curvature.sum(axis=0) + prior_curvature
            return curvature[:, free]

        found = optimize.minimize(
            loss_and_gradient,
            np.zeros(len(free)),
            jac=True,
            hess=hessian,
            method="trust-exact",
            options={"initial_trust_radius": FIRST_STEP},
        )

        # In place of a refit without each unit, take one Newton step. The whole gradient is zero,
        # so that of the other units is minus this one's, plus what the fixed weights' shift adds.
        _, gradient, curvature = at(*found.x)
        curvature_of_others = curvature.sum(axis=0) - curvature + prior_curvature
        from_fixed = np.sum(curvature_of_others * fixed.shifts[:, None], axis=2)
        downhill = gradient - from_fixed
        steps = np.linalg.solve(curvature_of_others[:, :, free], downhill[..., None]).squeeze(-1)
        return Weights(fixed.estimate + found.x @ to_all_terms, fixed.shifts + steps @ to_all_terms)
