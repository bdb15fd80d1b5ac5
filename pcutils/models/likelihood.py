"""One model bound to one participant's trials: its free parameters and its likelihood."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaln

from pcutils.jit import cached
from pcutils.models.block import N_TABLES, RECORDS, Draws
from pcutils.models.compiler.kernel import Inputs, runner
from pcutils.models.compiler.lanes import WIDTH, zeros
from pcutils.models.compiler.mistakes import explain
from pcutils.models.model import Model, constant
from pcutils.models.responses import CHOICE
from pcutils.models.vetting import describe, improper_trials, refuse_policy, vet, vet_ranges
from pcutils.trials.sessions import Session

_NO_DRAWS = Draws(np.empty((0, 0)), np.empty(0), np.empty((0, 0, 0)))
#: The runners that numba could not compile for lanes.
_FLOATS_ONLY: set[Any] = set()


@cached()
def _log_priors(x: np.ndarray, priors: np.ndarray) -> np.ndarray:
    terms = np.empty((len(priors), len(x)))
    for k, (column, a, b, low, high, scale) in enumerate(priors):
        for i in range(len(x)):
            value = (x[i, int(column)] - low) / (high - low)
            terms[k, i] = math.log(value ** (a - 1) * (1 - value) ** (b - 1)) - scale
    return terms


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
    parents : list of str
        Their names in the model, which a split parameter's values share.
    source : ndarray
        Blocks x the model's parameters: the column of ``x`` that each takes, or -1 if it is fixed.
    fixed : ndarray
        Blocks x the model's parameters: the value of each that is fixed.
    low, high : ndarray
        The bounds of the free parameters.
    engine : str
        ``"lanes"`` if the learner compiles for them, and otherwise ``"floats"``.
    n_scales : int
        The number of maps from the unit cube to search by: two if any ``skew`` is a pair.
    """

    def __init__(self, model: Model, session: Session, engine: str | None = None) -> None:
        self.model, self.session = model, session
        self._lay_out()
        self._learn = model.kernel.checked()
        self._ranges_vetted = False
        self.engine = engine or self._fastest_engine()
        if not model.kernel.built_in:
            self.session = vet(self)

    def _lay_out(self) -> None:
        """Number the free parameters, and say which one each block uses."""
        settings, n_blocks = self.session.settings, len(self.session.blocks)
        self.fixed = np.zeros((n_blocks, len(self.model.parameters)))
        self.source = np.full(self.fixed.shape, -1)
        self.names: list[str] = []
        self.parents: list[str] = []
        ranges, priors = [], []
        for slot, (name, p) in enumerate(self.model.parameters.items()):
            low, high = (
                np.full(n_blocks, settings[bound] if isinstance(bound, str) else bound, float)
                for bound in (p.low, p.high)
            )
            self.fixed[:, slot] = low
            if not p.free:
                continue
            if not (np.isfinite([low, high]).all() and (low < high).all()):
                raise ValueError(f"The bounds of {name} must be finite, the lower one first.")
            value_names = self.session.value_names(name, p.split_by)
            for value_name in np.unique(value_names).tolist():
                here = value_names == value_name
                self.source[here, slot], bounds = (
                    len(self.names),
                    (low[here].max(), high[here].min()),
                )
                if p.prior:
                    a, b, start, end = (*p.prior, *bounds)[:4]
                    scale = betaln(a, b) + math.log(end - start)
                    priors.append((len(self.names), a, b, start, end, scale))
                self.names.append(value_name)
                self.parents.append(name)
                ranges.append((*bounds, *np.broadcast_to(p.skew, 2)))
        self.low, self.high, *self._skews = np.array(ranges, dtype=float).reshape(-1, 4).T.copy()
        self.n_scales = 1 if np.array_equal(*self._skews) else 2
        self._priors = np.array(priors, dtype=float).reshape(-1, 6)

    def _runner(self, engine: str, scoring: bool = True) -> Any:
        response = self.model.response if scoring else CHOICE
        return runner(self._learn, response.kernel.function, engine)

    def _arguments(self, engine: str, session: Session, tracing: bool, all_states: bool) -> Any:
        """Give a runner's inputs and memory, up to ``tracing``."""
        outcomes = np.vstack(
            [session.reward, session.rt, *map(session.columns.__getitem__, self.model.columns)]
        )
        inputs = Inputs(
            *(
                session.blocks.view(np.int64).reshape(-1, 4),
                np.stack([session.state, session.action]),
                outcomes,
                session.options,
                self.source,
                self.fixed,
            ),
            self.model.lapse != constant(0.0),
            all_states or self.model.needs_all_states,
        )
        n_trials = len(session.rows) if tracing else session.lengths.max()
        n_states, n_actions = session.blocks["n_states"].max(), session.blocks["n_actions"].max()
        shapes = [(2, n_trials, n_actions), (len(RECORDS), n_trials)]
        shapes += [(N_TABLES * n_states * n_actions,), (len(self.model.parameters),)]
        memory = [zeros(*shape, width=WIDTH if engine == "lanes" else 1) for shape in shapes]
        if tracing:
            memory[0][1] = memory[1][:] = np.nan
        return (*inputs, *memory, np.zeros(2, np.int64), tracing)

    def _fastest_engine(self) -> str:
        run = self._runner("lanes")
        if not (self.model.kernel.built_in or run.signatures or run in _FLOATS_ONLY):
            try:
                nothing = np.empty((0, 0))
                run(*self._arguments("lanes", self.session, False, False), None, nothing, nothing)
            except Exception:  # If the fault is the learner's own, floats will report it.
                _FLOATS_ONLY.add(run)
        return "floats" if run in _FLOATS_ONLY else "lanes"

    @cached_property
    def _score(self) -> Any:
        arguments = self._arguments(self.engine, self.session, False, False)
        draws = None if self.engine == "lanes" else _NO_DRAWS
        return partial(self._runner(self.engine), *arguments, draws)

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Return log-likelihoods in nats: a column for each row of ``x``, and a row for each block.

        The last row is their sum. A user's learner is refused if it fails at any row of ``x``, or
        elsewhere in its ranges.
        """
        if self.model.kernel.built_in:
            return self.unvetted_scores(x)

        if not self._ranges_vetted:
            self._ranges_vetted = True  # First, since vetting asks for scores.
            vet_ranges(self)
        try:
            out = self.unvetted_scores(x)
        except Exception:
            for row in x:  # Alone, the row that failed raises an error with the user's line.
                self.run(row)
            raise
        improper = np.isnan(out[-1])
        if improper.any():
            refuse_policy(self, x[improper.argmax()], lambda point: self.run(point)["policy"])
        return out

    def unvetted_scores(self, x: np.ndarray) -> np.ndarray:
        """Return what :meth:`scores` does, but with NaN where a policy is no distribution."""
        out = np.empty((len(self.source) + 1, len(x)))
        self._score(np.ascontiguousarray(x, float), out)
        return out

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each row of ``x``, in nats."""
        return self.scores(x)[-1]

    @property
    def with_prior(self) -> np.ndarray:
        """The columns of ``x`` that have a prior."""
        return self._priors[:, 0].astype(int)

    def log_priors(self, x: np.ndarray) -> np.ndarray:
        """Return log prior densities: a row for each of `with_prior`, a column for each of `x`."""
        return _log_priors(x, self._priors)

    def log_prior(self, x: np.ndarray) -> np.ndarray:
        """Return the log prior of each row of ``x``, which is 0 if no parameter has one."""
        return _log_priors(x, self._priors).sum(axis=0)

    def log_posterior(self, x: np.ndarray) -> np.ndarray:
        """Return the log-likelihood plus the log prior of each row of ``x``."""
        return self(x) + self.log_prior(x) if len(self._priors) else self(x)

    def record(
        self,
        x: np.ndarray,
        session: Session | None = None,
        draws: Draws | None = None,
        all_states: bool = False,
    ) -> dict[str, np.ndarray]:
        """Run one set of parameters, and return the policy, the values and `RECORDS` by trial.

        With ``draws``, the learner chooses: the session's actions are overwritten, and its
        ``reward`` and ``race_time`` are returned too. A user's learner is refused if its policy is
        no distribution.
        """
        run_at = partial(self.run, session=session, draws=draws, all_states=all_states)
        record = run_at(x)
        if not self.model.kernel.built_in and improper_trials(record["policy"]).any():
            refuse_policy(self, x, lambda point: run_at(point)["policy"])
        return record

    def run(
        self,
        x: np.ndarray,
        session: Session | None = None,
        draws: Draws | None = None,
        all_states: bool = False,
    ) -> dict[str, np.ndarray]:
        """Return what :meth:`record` does, whatever the policy is."""
        session, x = session or self.session, np.array(x, float, ndmin=2)

        def run_on(engine: str) -> Any:
            arguments = self._arguments(engine, session, True, all_states)
            out = np.empty((len(self.source) + 1, 1))
            drawn = None if engine == "lanes" else draws or _NO_DRAWS
            self._runner(engine, scoring=draws is None)(*arguments, drawn, x, out)
            return arguments

        try:
            arguments = run_on(self.engine if draws is None else "floats")
        except Exception as error:
            if self.model.kernel.built_in:
                raise
            in_python = partial(run_on, "python")
            raise explain(self._learn, error, in_python, describe(self, x[0])) from None
        inputs, (by_action, records, *_) = Inputs(*arguments[:8]), arguments[8:]
        names = ("policy", "values", *RECORDS, "reward", "race_time", "action")
        parts = (*by_action[..., 0], *records[..., 0], *inputs.outcomes[:2], inputs.codes[1])
        return {name: part.copy() for name, part in zip(names, parts, strict=True)}

    def only(self, blocks: np.ndarray) -> "Likelihood":
        """Return a copy that scores only a mask of the blocks, with the same free parameters."""
        session = replace(self.session, blocks=self.session.blocks[blocks])
        return self.on_blocks(session, self.source[blocks], self.fixed[blocks])

    def on_blocks(self, session: Session, source: np.ndarray, fixed: np.ndarray) -> "Likelihood":
        """Return a copy that scores other blocks, with their own `source` and `fixed`."""
        other = copy(self)
        vars(other).pop("_score", None)
        other.session = session
        other.source = source
        other.fixed = fixed
        return other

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
        """Return ``x`` from values by name. A split parameter falls back on its shared name."""
        x = self.typical()
        for i, names in enumerate(zip(self.names, self.parents, strict=True)):
            given = (
                pd.to_numeric(values[name], errors="coerce") for name in names if name in values
            )
            found = [value for value in given if pd.notna(value)]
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
