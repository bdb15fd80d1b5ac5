"""The free parameters that a model has on one session: their names, ranges and priors.

Throughout, ``x`` holds a value of each free parameter, or a row of them for each of several sets.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln

from pcutils.jit import cached, deferred
from pcutils.models.model import Model, Parameter
from pcutils.trials.sessions import Session

#: A value may lie this far outside its range, as one on a bound does after a trip through CSV.
BOUND_TOLERANCE = 1e-6
#: A beta prior on one column of x. It has the shapes a and b, and spans the interval low to high.
PRIOR = np.dtype(
    [("column", np.int64), *((name, float) for name in ("a", "b", "low", "high", "log_scale"))],
    align=True,
)


class _Free(NamedTuple):
    """One free parameter."""

    name: str
    parent: str
    low: float
    high: float


class Layout:
    """Numbers the free parameters, and says which of them each block uses.

    Attributes
    ----------
    names : list of str
        The free parameters, in the order of the columns of ``x``.
    parents : list of str
        Their names in the model, which a split parameter's values share.
    source : ndarray
        Blocks x the model's parameters: the column of ``x`` that each takes, or -1 if it is fixed.
    fixed : ndarray
        Blocks x the model's parameters: the value of each that is fixed.
    low, high : ndarray
        The bounds of the free parameters.
    priors : ndarray
        A record of type `PRIOR` for each free parameter that has one.
    n_scales : int
        The number of maps from the unit cube to search by: two if any ``skew`` is a pair.
    """

    def __init__(self, model: Model, session: Session) -> None:
        self.model = model
        self.session = session
        self.fixed = np.zeros((len(session.blocks), len(model.parameters)))
        self.source = np.full(self.fixed.shape, -1)

        free: list[_Free] = []
        for slot, (parent, parameter) in enumerate(model.parameters.items()):
            low = _bound_by_block(parameter.low, session)
            self.fixed[:, slot] = low
            if not parameter.free:
                continue
            high = _bound_by_block(parameter.high, session)
            if not (np.isfinite([low, high]).all() and (low < high).all()):
                raise ValueError(f"The bounds of {parent} must be finite, the lower one first.")
            name_by_block = session.value_names(parent, parameter.split_by)
            for name in np.unique(name_by_block).tolist():
                blocks = name_by_block == name
                self.source[blocks, slot] = len(free)
                free.append(_Free(name, parent, low[blocks].max(), high[blocks].min()))

        self.names = [each.name for each in free]
        self.parents = [each.parent for each in free]
        self.low = np.array([each.low for each in free])
        self.high = np.array([each.high for each in free])

        by_name = model.parameters
        parameters = [by_name[parent] for parent in self.parents]
        self.priors = _priors(parameters, free)
        self._skews = np.empty((2, len(free)))  # a row for each scale
        for column, parameter in enumerate(parameters):
            self._skews[:, column] = parameter.skew
        self.n_scales = 1 if np.array_equal(*self._skews) else 2

    def log_priors(self, x: np.ndarray) -> np.ndarray:
        """Return log densities: a row for each of `priors`, and a column for each row of `x`."""
        return _log_priors(x, self.priors)

    def by_block(self, x: np.ndarray) -> np.ndarray:
        """Return the value of every parameter, fixed ones too, as blocks x parameters."""
        return np.where(self.source >= 0, np.append(x, np.nan)[self.source], self.fixed)

    def embed(self, by_block: np.ndarray) -> np.ndarray:
        """Return the ``x`` at which this model acts as a nested model with these values."""
        x = self.typical()
        taken = (self.source >= 0) & ~np.isnan(by_block)
        x[self.source[taken]] = by_block[taken]
        return x

    def typical(self) -> np.ndarray:
        """Return a typical value of each free parameter."""
        middle = self.from_unit(np.full((1, len(self.names)), 0.5))[0]
        given = np.array([self.model.parameters[name].typical for name in self.parents], float)
        return np.where(np.isnan(given), middle, given).clip(self.low, self.high)

    def vector(self, values: Mapping[Any, Any], complete: bool = True) -> np.ndarray:
        """Return ``x`` from values by name. Unless `complete`, any left out are typical."""
        x = self.typical()
        for i, (name, parent) in enumerate(zip(self.names, self.parents, strict=True)):
            value = _number(values, name)
            if pd.isna(value):  # A split parameter falls back on its shared name.
                value = _number(values, parent)
            if pd.notna(value):
                x[i] = value
            elif complete:
                raise ValueError(f"{self.model.name} needs a value for {name}.")
            if not self.low[i] - BOUND_TOLERANCE <= x[i] <= self.high[i] + BOUND_TOLERANCE:
                raise ValueError(
                    f"{name} = {x[i]:g} is outside its range, {self.low[i]:g} to "
                    f"{self.high[i]:g}. Model.but changes a range."
                )
        return x

    def from_unit(self, u: np.ndarray, scale: int = 0) -> np.ndarray:
        """Map rows of the unit cube, in which the search runs, to parameters."""
        return _from_unit(u, self.low, self.high, self._skews[scale])

    def to_unit(self, x: np.ndarray, scale: int = 0) -> np.ndarray:
        """Invert :meth:`from_unit`."""
        skew = self._skews[scale]
        share = (x - self.low) / (self.high - self.low)
        warped = np.log1p(share * np.expm1(skew))
        return np.divide(warped, skew, out=share, where=skew != 0).clip(0, 1)


def _bound_by_block(bound: float | str, session: Session) -> np.ndarray:
    """Give a bound for each block. Text names the column that holds it."""
    value = session.settings[bound] if isinstance(bound, str) else bound
    return np.full(len(session.blocks), value, float)


def _number(values: Mapping[Any, Any], name: str) -> float:
    """Look a number up, and give NaN if there is none."""
    return pd.to_numeric(values[name], errors="coerce") if name in values else math.nan


def _priors(parameters: list[Parameter], free: list[_Free]) -> np.ndarray:
    rows = []
    for column, (parameter, own) in enumerate(zip(parameters, free, strict=True)):
        if parameter.prior:
            a, b, *span = parameter.prior
            low, high = span or (own.low, own.high)
            log_scale = betaln(a, b) + math.log(high - low)
            rows.append((column, a, b, low, high, log_scale))
    return np.array(rows, PRIOR)


@cached()
def _log_priors(x: np.ndarray, priors: np.ndarray) -> np.ndarray:
    terms = np.empty((len(priors), len(x)))
    for k, prior in enumerate(priors):
        # A tight prior's kernel would underflow, so take a root of it, and undo that in the log.
        root = max(prior.a - 1, prior.b - 1, 1.0)
        low_power = (prior.a - 1) / root
        high_power = (prior.b - 1) / root
        for i in range(len(x)):
            share = (x[i, prior.column] - prior.low) / (prior.high - prior.low)
            root_of_kernel = share**low_power * (1 - share) ** high_power
            terms[k, i] = root * math.log(root_of_kernel) - prior.log_scale
    return terms


@deferred(compile_seconds=0.2, size=lambda u, *_: u.size)
def _from_unit(u: np.ndarray, low: np.ndarray, high: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Go a share (exp(skew u) - 1) / (exp(skew) - 1) of the way through each range."""
    x = np.empty(u.shape)
    for j in range(u.shape[1]):
        whole = math.exp(skew[j]) - 1
        for i in range(len(u)):
            share = u[i, j]
            if skew[j] != 0:
                share = (math.exp(skew[j] * share) - 1) / whole
            value = low[j] + share * (high[j] - low[j])
            x[i, j] = min(value, high[j])  # Rounding must not take it out of range.
    return x
