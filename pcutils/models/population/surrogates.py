"""A cheap stand-in for each person's log-likelihood, from which their frame is made.

It is quadratic in the *places* of the coefficients in their ranges, and not on the link scale. So
it levels off towards a bound as the likelihood does, and it follows the curved ridge along which
one parameter makes up for another.
"""

from typing import NamedTuple

import numpy as np

from pcutils.models.population.link import place

#: A point that is this many nats below the best is hopeless, and how much more doesn't matter.
HOPELESS = 100
#: A ridge penalty, which keeps the fit defined when a chain has repeated its points.
PENALTY = 1e-3
#: Keeps an SD above zero.
TINY = 1e-9


class Surrogates(NamedTuple):
    """At the places p, a person's log-likelihood is about ``pull @ p - p @ curvature @ p / 2``.

    Over the points that were fitted, p is about ``offset + slope * coefficients``.
    """

    curvature: np.ndarray  # people x coefficients x coefficients
    pull: np.ndarray  # people x coefficients, as are the next two
    offset: np.ndarray
    slope: np.ndarray
    held: np.ndarray  # people: those whom it describes so badly that their frame stays still


def n_terms(size: int) -> int:
    """Count the terms of a quadratic in so many coefficients."""
    return (size + 1) * (size + 2) // 2


def fit_surrogates(points: np.ndarray, log_likelihood: np.ndarray) -> Surrogates:
    """Fit people x points x coefficients by least squares, and keep the concave part."""
    places = place(points)
    middle = places.mean(axis=1)
    scale = places.std(axis=1) + TINY
    standard = (places - middle[:, None]) / scale[:, None]
    gradient, hessian = _quadratic(standard, log_likelihood)

    values, vectors = np.linalg.eigh(-hessian)
    vectors /= scale[..., None]
    curvature = (vectors * values.clip(min=0)[:, None]) @ vectors.mT
    pull = gradient / scale + (curvature @ middle[..., None])[..., 0]

    slope = scale / (points.std(axis=1) + TINY)
    offset = middle - slope * points.mean(axis=1)
    fitted = map(np.ascontiguousarray, (curvature, pull, offset, slope))
    return Surrogates._make([*fitted, np.zeros(len(points), bool)])


def _quadratic(x: np.ndarray, log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the gradient and the Hessian, at zero, of each person's best quadratic."""
    n_people, n_points, size = x.shape
    rows, columns = np.tril_indices(size)
    ones = np.ones((n_people, n_points, 1))
    terms = np.concatenate([ones, x, x[..., rows] * x[..., columns]], axis=2)

    finite = np.nan_to_num(log_likelihood)
    y = np.maximum(finite - finite.max(axis=1, keepdims=True), -HOPELESS)
    normal_matrix = terms.mT @ terms + PENALTY * np.eye(n_terms(size))
    weights = np.linalg.solve(normal_matrix, terms.mT @ y[..., None])[..., 0]

    triangle = np.zeros((n_people, size, size))
    triangle[:, rows, columns] = weights[:, 1 + size :]
    return weights[:, 1 : 1 + size], triangle + triangle.mT
