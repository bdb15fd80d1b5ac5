"""The link scale, on which people are normal: the log odds of a value's place in its range."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

#: The formula for a skewed range is 0 / 0 without skew, and as good as straight with this much.
LEAST_SKEW = 1e-9
#: A grid on the link scale that leaves out less than a millionth of a range.
_GRID = np.linspace(-15, 15, 3001)


def place(z: np.ndarray) -> np.ndarray:
    """Give the place in a range, from 0 to 1. This is the logistic function, computed quickly."""
    return 0.5 + 0.5 * np.tanh(z / 2)


class Link(NamedTuple):
    """Ranges, stretched by their `Parameter.skew`. Each field is a number or an array."""

    low: Any
    high: Any
    skew: Any

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """Map the link scale to the parameters' own units."""
        skew = np.where(self.skew == 0, LEAST_SKEW, self.skew)
        share = np.expm1(skew * place(z)) / np.expm1(skew)
        return self.low + (self.high - self.low) * share


def normal_prior(link: Link, prior: tuple[float, ...]) -> tuple[float, float]:
    """Give the mean and the SD, on the link scale, of a `Parameter`'s own beta prior."""
    a, b, start, end = (*prior, link.low, link.high)[:4]
    share = (link(_GRID) - start) / (end - start)
    mass = np.diff(betainc(a, b, share.clip(0, 1)))
    middles = (_GRID[1:] + _GRID[:-1]) / 2
    mean = np.average(middles, weights=mass)
    variance = np.average((middles - mean) ** 2, weights=mass)
    return mean, variance**0.5
