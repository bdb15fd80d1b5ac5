"""Let a model play the sessions that people played."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pcutils.checks.payoffs import payoffs
from pcutils.models.fitting.individuals import fit
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import values_for
from pcutils.models.simulation import draw_noise, play
from pcutils.trials.checked import Trials
from pcutils.trials.coding import unpack
from pcutils.trials.learning import as_fitted, learning_trials
from pcutils.trials.sessions import Session, to_sessions


def read(trials: pd.DataFrame | Trials, fits: Any, reading: dict[str, Any]) -> Trials:
    """Check trials as they were for `fits`, with response times only if those were fitted."""
    tables = [getattr(own, "parameters", own) for own in _listed(fits)]
    tables = [table for table in tables if isinstance(table, pd.DataFrame)]
    if tables:
        reading = as_fitted(trials, tables[0], reading)
    if any("response" in table and table["response"].eq("choice").any() for table in tables):
        reading = reading | {"rt": None}
    return learning_trials(trials, **reading)


def _listed(fits: Any) -> list[Any]:
    return list(fits) if isinstance(fits, list | tuple) else [fits]


def parameter_tables(fits: Any, model: Model, n: int, seed: int) -> list[Any]:
    """Give a model's table of fits, or `n` draws from its population fit. `fits` may be a list."""
    for own in (listed := _listed(fits)):
        population = not isinstance(own, pd.DataFrame | pd.Series | Mapping)
        if population and not hasattr(own, "sample"):
            raise TypeError(f"Give what fit or fit_population returns, not {own!r}.")
        if population and not own.converged:
            raise ValueError("The population fit did not converge, so it has no estimates.")
        table = own.parameters if population else own
        if own is listed[-1] or {model.name, model.full_name} & set(table.get("model", ())):
            break
    return own.sample(n, seed) if population else [own]


def own_fits(trials: Trials, models: Sequence[Model], **settings: Any) -> pd.DataFrame:
    """Fit each participant, once it is known that their task can be simulated."""
    Replay(trials, models, None)
    return fit(trials, models, options=(), **settings)  # The trials have theirs already.


class Replay:
    """The sessions of one table, and the rewards that other choices would have brought.

    Arrays by trial run through the sessions in turn. `order` gives their places in `trials`.
    """

    def __init__(self, trials: Trials, models: Sequence[Model], fits: Any) -> None:
        saved = values_for(models[0], {} if fits is None else fits)
        self.sessions = sessions = to_sessions(trials, models, saved)
        place = np.zeros(len(trials.table), np.intp)
        place[trials.rows] = np.arange(len(trials.rows))
        self.order = place[np.concatenate([session.rows for session in sessions])]
        self.stops = np.cumsum([len(session.rows) for session in sessions])[:-1]
        shape = len(self.order), max(session.keys.shape[1] for session in sessions)
        keys = np.full(shape, np.iinfo(np.intp).max)
        available = np.zeros(shape, bool)
        for session, rows in zip(sessions, np.split(self.order, self.stops), strict=True):
            unlabelled = len(trials.action.texts) - 1 + (session.keys < 0).cumsum(axis=1)
            own = session.per_trial(np.where(session.keys < 0, unlabelled, session.keys))
            keys[rows, : own.shape[1]], available[rows, : own.shape[1]] = own, session.available
        self.keys = keys  # trials x actions: the code of each among the labels, or beyond them
        self.draw, self.source = payoffs(trials, keys, available)
        self._scales = [_scale(session) for session in sessions]

    def run(
        self, likelihoods: list[Likelihood], xs: list[np.ndarray], rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Yield each session's actions, rewards, scaled rewards and response times."""
        pays = np.split(self.draw(rng)[self.order], self.stops)
        for likelihood, x, own, (low, span) in zip(
            likelihoods, xs, pays, self._scales, strict=True
        ):
            session = likelihood.session
            scaled = (own[:, : session.keys.shape[1]] - low) / span
            action, reward, time = play(likelihood, x, scaled, draw_noise(session, rng))
            yield action, own[np.arange(len(own)), action], reward, time + 0 * session.rt


def _scale(session: Session) -> tuple[float, np.ndarray]:
    low, high = session.coding["reward_low"], session.coding["reward_high"]
    return low, session.per_trial(unpack(high, session.settings["block"]))[:, None] - low
