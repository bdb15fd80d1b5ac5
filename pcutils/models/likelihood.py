"""One model bound to one participant's trials: its free parameters and its likelihood."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.special import betaln

from pcutils.jit import cached
from pcutils.models.compiler.kernel import N_TABLES, RECORDS
from pcutils.models.compiler.lanes import WIDTH, zeros
from pcutils.models.model import Model
from pcutils.models.sessions import Session


def settings_of(models: Iterable[Model]) -> set[str]:
    """Return the columns of the trial table that the parameters of ``models`` refer to."""
    fields = (f for m in models for p in m.parameters.values() for f in (p.low, p.high, p.by))
    return {field for field in fields if isinstance(field, str)}


@cached()
def _spread(x: np.ndarray, source: np.ndarray, values: np.ndarray) -> None:
    """Copy each row of ``x`` to one lane of every block; spare lanes repeat the last row."""
    for b in range(source.shape[0]):
        for slot in range(source.shape[1]):
            if source[b, slot] >= 0:
                for lane in range(WIDTH):
                    values[b, slot, lane] = x[min(lane, len(x) - 1), source[b, slot]]


@cached()
def _total(per_trial: np.ndarray, out: np.ndarray) -> None:
    total = np.zeros(WIDTH)
    for t in range(len(per_trial)):
        for lane in range(WIDTH):
            total[lane] += per_trial[t, lane]
    for lane in range(len(out)):
        out[lane] = total[lane] if math.isfinite(total[lane]) else -math.inf


@cached()
def _log_prior(x: np.ndarray, priors: np.ndarray) -> np.ndarray:
    total = np.zeros(len(x))
    for i in range(len(x)):
        for column, a, b, scale in priors:
            value = x[i, int(column)]
            total[i] += math.log(value ** (a - 1) * (1 - value) ** (b - 1)) - scale
    return total


@cached()
def _from_unit(u: np.ndarray, low: np.ndarray, high: np.ndarray, skew: np.ndarray) -> np.ndarray:
    x = np.empty_like(u)
    for j in range(u.shape[1]):
        whole = math.exp(skew[j]) - 1
        for i in range(len(u)):
            share = (math.exp(skew[j] * u[i, j]) - 1) / whole if skew[j] else u[i, j]
            x[i, j] = min(low[j] + share * (high[j] - low[j]), high[j])
    return x


class Likelihood:
    """The likelihood of one session under one model.

    Attributes
    ----------
    names : list of str
        The free parameters, in the order of the columns of ``x``.
    low, high : ndarray
        Their bounds.
    n_scales : int
        The number of maps from the unit cube to search by: two if any ``skew`` is a pair.
    """

    def __init__(self, model: Model, session: Session, all_states: bool = False) -> None:
        self.model, self.session = model, session
        n_blocks, n_trials = len(session.blocks), session.codes.shape[1]
        self._fixed = np.zeros((n_blocks, len(model.parameters)))
        self._source = np.full(self._fixed.shape, -1)
        self.names: list[str] = []
        self._parents, ranges, priors = [], [], []
        for slot, (name, p) in enumerate(model.parameters.items()):
            low, high = (
                np.full(
                    n_blocks, session.settings[bound] if isinstance(bound, str) else bound, float
                )
                for bound in (p.low, p.high)
            )
            self._fixed[:, slot] = low
            if not p.free:
                continue
            if not (np.isfinite([low, high]).all() and (low < high).all()):
                raise ValueError(f"The bounds of {name} must be finite, the lower one first.")
            levels = session.settings[p.by] if p.by else np.zeros(n_blocks)
            for level in sorted(set(levels), key=str):
                here = levels == level
                self._source[here, slot] = len(self.names)
                if p.prior:
                    priors.append((len(self.names), *p.prior, betaln(*p.prior)))
                self.names.append(f"{name}_{level}" if p.by else name)
                self._parents.append(name)
                ranges.append((low[here].max(), high[here].min(), *np.broadcast_to(p.skew, 2)))
        self.low, self.high, *self._skews = np.array(ranges, dtype=float).reshape(-1, 4).T.copy()
        self.n_scales = 1 if np.array_equal(*self._skews) else 2
        self._priors = np.array(priors, dtype=float).reshape(-1, 4)

        needs = set(model.response.needs) - ({"cost"} if model.own_cost else set())
        n_states, n_actions = session.blocks[:, 2:].max(axis=0)
        self._played, self._records = zeros(n_trials, n_actions), zeros(len(RECORDS), n_trials)
        self._records[RECORDS.index("beta")] = np.nan
        self._arrays = (
            *(session.blocks, session.codes, session.outcomes, all_states or bool(needs)),
            *(self._played, self._records, zeros(N_TABLES, n_states, n_actions)),
            np.zeros(1, dtype=np.int64),
        )
        self._stages = []
        split = len(model.kernel.names)
        for kernel, part in (
            (model.kernel, np.s_[:, :split]),
            (model.response.kernel, np.s_[:, split:]),
        ):
            values = zeros(*self._fixed[part].shape)
            values[:] = self._fixed[part][..., None]
            self._stages.append((kernel, self._source[part].copy(), values))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each row of ``x``, in nats."""
        out = np.empty(len(x))
        for start in range(0, len(x), WIDTH):
            self._run(x[start : start + WIDTH], self._stages)
            _total(self._records[-1], out[start : start + WIDTH])
        return out

    def _run(self, x: np.ndarray, stages: list[Any]) -> None:
        for kernel, source, values in stages:
            _spread(x, source, values)
            kernel.run(*self._arrays, values)

    def log_posterior(self, x: np.ndarray) -> np.ndarray:
        """Return the log-likelihood plus the log prior of each row of ``x``."""
        return self(x) + _log_prior(x, self._priors) if len(self._priors) else self(x)

    def record(self, x: np.ndarray, score: bool = True) -> dict[str, np.ndarray]:
        """Run one set of parameters, and return the policy and each of ``RECORDS`` by trial."""
        self._run(x[None], self._stages if score else self._stages[:1])
        records = dict(zip(RECORDS, self._records[..., 0].copy(), strict=True))
        return records | {"policy": self._played[..., 0].copy()}

    def by_block(self, x: np.ndarray) -> np.ndarray:
        """Return the value of every parameter, fixed ones too, as blocks x parameters."""
        return np.where(self._source >= 0, np.append(x, np.nan)[self._source], self._fixed)

    def embed(self, by_block: np.ndarray) -> np.ndarray:
        """Return the ``x`` at which this model acts as a nested model with these values."""
        x = self.typical()
        taken = (self._source >= 0) & ~np.isnan(by_block)
        x[self._source[taken]] = by_block[taken]
        return x

    def typical(self) -> np.ndarray:
        """Return a typical value of each free parameter."""
        middle = self.from_unit(np.full((1, len(self.names)), 0.5))[0]
        given = np.array([self.model.parameters[name].typical for name in self._parents], float)
        return np.where(np.isnan(given), middle, given).clip(self.low, self.high)

    def vector(self, values: Mapping[Any, Any], complete: bool = True) -> np.ndarray:
        """Return ``x`` from values by name. A split parameter falls back on its shared name."""
        x = self.typical()
        for i, names in enumerate(zip(self.names, self._parents, strict=True)):
            found = [values[n] for n in names if n in values and not math.isnan(values[n])]
            if found:
                x[i] = found[0]
            elif complete:
                raise ValueError(f"{self.model.name} needs a value for {names[0]}.")
            if not self.low[i] - 1e-6 <= x[i] <= self.high[i] + 1e-6:
                raise ValueError(
                    f"{names[0]} = {x[i]:g} is outside its range, {self.low[i]:g} to "
                    f"{self.high[i]:g}. Model.but changes a range."
                )
        return x

    def from_unit(self, u: np.ndarray, scale: int = 0) -> np.ndarray:
        """Map rows of the unit cube, in which the search runs, to parameters."""
        return _from_unit(u, self.low, self.high, self._skews[scale])

    def to_unit(self, x: np.ndarray, scale: int = 0) -> np.ndarray:
        """Invert :meth:`from_unit`."""
        share, skew = (x - self.low) / (self.high - self.low), self._skews[scale]
        warped = np.log1p(share * np.expm1(skew))
        return np.divide(warped, skew, out=share, where=skew != 0).clip(0, 1)
