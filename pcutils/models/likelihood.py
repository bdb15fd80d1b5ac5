"""Run one model on one participant's trials: for its likelihood, or trial by trial."""

from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pcutils.models.block import Draws
from pcutils.models.compiler.mistakes import explain
from pcutils.models.compiler.runner import RECORDS, Inputs, Memory, runner
from pcutils.models.layout import Layout
from pcutils.models.model import Model, constant
from pcutils.models.responses import CHOICE
from pcutils.models.vetting import (
    describe,
    improper_trials,
    refuse_policy,
    refuse_writing,
    vet,
    vet_ranges,
)
from pcutils.trials.sessions import Session

#: Draws without rows, so that one compiled runner serves to score on floats and to simulate.
_NO_DRAWS = Draws(pays=np.empty((0, 0)), choice=np.empty(0), race=np.empty((0, 0, 0)))
#: The runners that numba could not compile for lanes.
_FLOATS_ONLY: set[Any] = set()


class Likelihood(Layout):
    """The likelihood of one session under one model. `Layout` describes its parameters, ``x``.

    Attributes
    ----------
    engine : str
        ``"lanes"`` if the learner compiles for them, and otherwise ``"floats"``.
    """

    def __init__(self, model: Model, session: Session, engine: str | None = None) -> None:
        super().__init__(model, session)
        self._learn = model.kernel.checked()
        self._ranges_vetted = False
        self.engine = engine or self._fastest_engine()
        if not model.kernel.built_in:
            self.session = vet(self)

    def _inputs(self, session: Session, tracing: bool = False, all_states: bool = False) -> Inputs:
        """Copy the trials, since a simulation writes to them and a user's learner might."""
        columns = np.empty((len(self.model.columns), len(session.state)))
        for row, name in enumerate(self.model.columns):
            columns[row] = session.columns[name]
        return Inputs(
            blocks=session.blocks,
            state=session.state.copy(),
            action=session.action.copy(),
            reward=session.reward.copy(),
            rt=session.rt.copy(),
            columns=columns,
            options=session.options.copy(),
            source=self.source,
            fixed=self.fixed,
            lapses=self.model.lapse != constant(0.0),
            all_states=all_states or self.model.needs_all_states,
            tracing=tracing,
            n_tables=np.zeros(1, np.int64),
            n_observed=np.zeros(1, np.int64),
        )

    def _bind(self, engine: str, inputs: Inputs, memory: Memory, draws: Draws | None) -> Any:
        """Give a runner that lacks only ``x`` and ``out``."""
        # A simulation's likelihood isn't used, so it takes the cheapest response model.
        response = self.model.response if draws is None else CHOICE
        run = runner(self._learn, response.kernel.function, engine)
        if engine != "lanes":
            draws = draws or _NO_DRAWS
        return partial(run, inputs, memory, draws)

    def _scorer(self, engine: str) -> Any:
        inputs = self._inputs(self.session)
        return self._bind(engine, inputs, Memory.of(inputs, engine), draws=None)

    @cached_property
    def _score(self) -> Any:
        return self._scorer(self.engine)

    def _fastest_engine(self) -> str:
        """Find out whether the learner compiles for lanes, by scoring no sets on them."""
        run = runner(self._learn, self.model.response.kernel.function, "lanes")
        is_known = self.model.kernel.built_in or run.signatures or run in _FLOATS_ONLY
        if not is_known:
            nothing = np.empty((0, 0))
            try:
                self._scorer("lanes")(nothing, nothing)
            except Exception:  # If the fault is the learner's own, floats will report it.
                _FLOATS_ONLY.add(run)
        return "floats" if run in _FLOATS_ONLY else "lanes"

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

    def log_posterior(self, x: np.ndarray) -> np.ndarray:
        """Return the log-likelihood plus any log prior of each row of ``x``."""
        if not len(self.priors):
            return self(x)
        return self(x) + self.log_priors(x).sum(axis=0)

    def record(
        self,
        x: np.ndarray,
        session: Session | None = None,
        draws: Draws | None = None,
        all_states: bool = False,
    ) -> dict[str, np.ndarray]:
        """Run one set of parameters, and return the policy, the values and `RECORDS` by trial.

        With ``draws``, the learner chooses: ``action``, ``reward`` and ``race_time`` are then its
        own. A user's learner is refused if its policy is no distribution.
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
        x = np.array(x, float, ndmin=2)
        fresh_inputs = partial(self._inputs, session or self.session, True, all_states)

        def run_on(engine: str) -> tuple[Inputs, Memory]:
            inputs = fresh_inputs()
            memory = Memory.of(inputs, engine)
            scores = np.empty((len(self.source) + 1, 1))
            self._bind(engine, inputs, memory, draws)(x, scores)
            return inputs, memory

        try:
            inputs, memory = run_on(self.engine if draws is None else "floats")
        except Exception as error:
            if self.model.kernel.built_in:
                raise
            in_python = partial(run_on, "python")
            raise explain(self._learn, error, in_python, describe(self, x[0])) from None
        if draws is None and not self.model.kernel.built_in:
            refuse_writing(self.model, before=fresh_inputs(), after=inputs)
        return _first_lane(inputs, memory)

    def only(self, blocks: np.ndarray) -> "Likelihood":
        """Return a copy that scores only a mask of the blocks, with the same free parameters."""
        session = replace(self.session, blocks=self.session.blocks[blocks])
        return self.on_blocks(session, self.source[blocks], self.fixed[blocks])

    def on_blocks(self, session: Session, source: np.ndarray, fixed: np.ndarray) -> "Likelihood":
        """Return a copy that scores other blocks, with their own `source` and `fixed`."""
        other = copy(self)
        vars(other).pop("_score", None)  # It is bound to the old blocks.
        other.session = session
        other.source = source
        other.fixed = fixed
        return other


def _first_lane(inputs: Inputs, memory: Memory) -> dict[str, np.ndarray]:
    """Copy out what a traced run has left."""
    record = {"policy": memory.played, "values": memory.values}
    record |= zip(RECORDS, memory.records, strict=True)
    record = {name: lanes[..., 0].copy() for name, lanes in record.items()}
    return record | {"action": inputs.action, "reward": inputs.reward, "race_time": inputs.rt}
