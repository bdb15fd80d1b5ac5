"""Give simulated experiments the form of the user's own table, and apply their measures to it."""

from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pcutils.checks.replay import Replay
from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, Floats

#: From one person's trials in one condition to a number.
Measure: TypeAlias = Callable[[pd.DataFrame], float]


def check_measures(measures: Any, taken: Collection[str]) -> None:
    """Refuse measures that are not functions by name, or that hide a built-in one."""
    if not isinstance(measures, Mapping) or not all(map(callable, measures.values())):
        raise TypeError("measures must be a dict from names to functions, such as {'stay': stay}.")
    for name in measures:
        if name in taken:
            raise ValueError(f"There is a measure {name!r} already. Give yours another name.")


class Played:
    """The answered rows of a table, person by person, into which outcomes can be put."""

    def __init__(self, trials: Trials, replay: Replay) -> None:
        self.trials = trials
        self.replay = replay
        self.person = trials.person[trials.run[replay.order]]

    def table(self, action: Codes, reward: Floats, time: Floats) -> pd.DataFrame:
        """Give the rows with these outcomes. An action is its number within the block."""
        trials = self.trials
        order = self.replay.order
        table = trials.table.iloc[trials.rows[order]].reset_index(drop=True)
        table[trials.action.name] = self._labels(self.replay.keys[order, action])
        table[trials.reward_name] = reward
        if trials.rt is not None:
            table[trials.rt_name] = time
        return table

    def labelled(self, action: Codes, reward: Floats, time: Floats, **labels: Any) -> pd.DataFrame:
        """Give `table` with some labels first. A column of the user's keeps its own name."""
        table = self.table(action, reward, time)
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


class OwnMeasures:
    """Measures one experiment, real or simulated: by person, and then by condition."""

    def __init__(self, measures: Mapping[str, Measure], played: Played, cell: Codes) -> None:
        self.measures = measures
        self.played = played
        self.cell = cell
        self.n_cells = cell.max() + 1
        rows = [(each, name) for name in measures for each in range(self.n_cells)]
        self.rows = pd.DataFrame(rows, columns=["cell", "measure"]).astype({"cell": int})

    def __call__(self, action: Codes, reward: Floats, time: Floats) -> Floats:
        """Give a value for each of `rows`."""
        if not self.measures:
            return np.empty(0)
        table = self.played.table(action, reward, time)
        found = {}
        for key, own in table.groupby([self.cell, self.played.person]):
            found[key] = [self._one(name, own.copy()) for name in self.measures]
        means = pd.DataFrame(found).T.groupby(level=0).mean()
        return means.reindex(range(self.n_cells)).to_numpy().T.ravel()

    def of_data(self, action: Codes, reward: Floats, time: Floats) -> Floats:
        """Measure the people themselves, and refuse a measure that none of them has."""
        values = self(action, reward, time)
        for name, by_cell in zip(self.measures, values.reshape(-1, self.n_cells), strict=True):
            if np.isnan(by_cell).all():
                raise ValueError(f"The measure {name!r} is NaN for every participant.")
        return values

    def _one(self, name: str, trials: pd.DataFrame) -> float:
        value = self.measures[name](trials)
        if not isinstance(value, Real | np.bool_):
            raise TypeError(f"The measure {name!r} must give one number, not {type(value)}.")
        return float(value)
