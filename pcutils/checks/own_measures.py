"""Apply the measures that a user gives to `check_fit`."""

from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pcutils.checks.experiments import Outcomes, Played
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


class OwnMeasures:
    """Measures one experiment, real or simulated: by person, and then by cell.

    A cell is one combination of the conditions' levels, and `cell` gives that of each played trial.

    Attributes
    ----------
    rows : DataFrame
        What each value of a call is: its ``cell`` and its ``measure``.
    """

    def __init__(self, measures: Mapping[str, Measure], played: Played, cell: Codes) -> None:
        self.measures = measures
        self.played = played
        self.cell = cell
        self.n_cells = cell.max() + 1
        rows = [(each, name) for name in measures for each in range(self.n_cells)]
        self.rows = pd.DataFrame(rows, columns=["cell", "measure"]).astype({"cell": int})

    def __call__(self, outcomes: Outcomes) -> Floats:
        """Give a value for each of `rows`."""
        if not self.measures:
            return np.empty(0)
        table = self.played.table(outcomes)
        values = {}
        for cell_and_person, trials in table.groupby([self.cell, self.played.person]):
            # Each measure gets a copy, in case it changes what it is given.
            values[cell_and_person] = [self._one(name, trials.copy()) for name in self.measures]
        by_person = pd.DataFrame(values).T  # (cell, person) x measures
        by_cell = by_person.groupby(level=0).mean().reindex(range(self.n_cells))
        return by_cell.to_numpy().T.ravel()

    def of_data(self, outcomes: Outcomes) -> Floats:
        """Measure the people themselves, and refuse a measure that none of them has."""
        values = self(outcomes)
        for name, by_cell in zip(self.measures, values.reshape(-1, self.n_cells), strict=True):
            if np.isnan(by_cell).all():
                raise ValueError(f"The measure {name!r} is NaN for every participant.")
        return values

    def _one(self, name: str, trials: pd.DataFrame) -> float:
        value = self.measures[name](trials)
        if not isinstance(value, Real | np.bool_):
            raise TypeError(f"The measure {name!r} must give one number, not {type(value)}.")
        return float(value)
