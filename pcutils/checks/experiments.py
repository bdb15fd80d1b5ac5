"""The outcomes of a whole experiment, real or simulated, and their form in the user's own table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcutils.checks.replay import Replay
from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.parameters import check_values, values_for
from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats


class Outcomes(NamedTuple):
    """What happened on each answered trial, in the order of a `Replay`: person by person."""

    action: Codes  # its number within the block
    reward: Floats  # in the table's units
    rt: Floats  # in ms, or NaN


def observed_outcomes(trials: Trials, replay: Replay) -> Outcomes:
    """Give what the people themselves did."""
    return Outcomes(
        action=np.concatenate([session.action for session in replay.sessions]),
        reward=np.asarray(trials.reward)[replay.order],
        rt=np.concatenate([session.rt for session in replay.sessions]),
    )


def simulated_outcomes(
    replay: Replay, model: Model, tables: list[Any], n_simulations: int, seed: int
) -> Iterator[Outcomes]:
    """Yield what a model does in each simulation of the experiment.

    `tables` holds everyone's parameters: one table for all simulations, or one for each.
    """
    rng = np.random.default_rng(seed)
    likelihoods = [Likelihood(model, session, "floats") for session in replay.sessions]
    for i in range(n_simulations):
        if i < len(tables):
            vectors = parameter_vectors(model, tables[i], likelihoods)
        by_session = replay.run(likelihoods, vectors, rng)
        actions, rewards, _, times = zip(*by_session, strict=True)
        yield Outcomes(np.concatenate(actions), np.concatenate(rewards), np.concatenate(times))


def parameter_vectors(model: Model, table: Any, likelihoods: list[Likelihood]) -> list[Floats]:
    """Look up each likelihood's participant in a table of parameters, and give their vectors.

    In place of a table, a dict gives everyone the same values.
    """
    values_of = values_for(model, table)
    check_values(model, values_of(likelihoods[0].session.participant))
    vectors = []
    for likelihood in likelihoods:
        values = values_of(likelihood.session.participant)
        vectors.append(likelihood.vector(values))
    return vectors


class Played:
    """The answered rows of a table, person by person, into which outcomes can be put."""

    def __init__(self, trials: Trials, replay: Replay) -> None:
        self.trials = trials
        self.replay = replay
        self.person = trials.person[trials.run[replay.order]]

    def table(self, outcomes: Outcomes) -> pd.DataFrame:
        """Give the rows with these outcomes in place of their own."""
        trials = self.trials
        order = self.replay.order
        table = trials.table.iloc[trials.rows[order]].reset_index(drop=True)
        table[trials.action.name] = self._labels(self.replay.keys[order, outcomes.action])
        table[trials.reward_name] = outcomes.reward
        if trials.rt is not None:
            table[trials.rt_name] = outcomes.rt
        return table

    def labelled(self, outcomes: Outcomes, **labels: Any) -> pd.DataFrame:
        """Give `table` with some labels first. A column of the user's keeps its own name."""
        table = self.table(outcomes)
        for position, (name, label) in enumerate(labels.items()):
            table.insert(position, f"simulated_{name}" if name in table else name, label)
        return table

    def _labels(self, keys: Codes) -> pd.Index:
        """Spell actions as the table does. One that nobody chose has no label there."""
        labels = self.trials.action.values
        n_unlabelled = keys.max() + 1 - len(labels)
        if n_unlabelled > 0:
            unlabelled = [f"unlabelled {number + 1}" for number in range(n_unlabelled)]
            labels = pd.Index([*labels, *unlabelled])
        return labels[keys]
