"""Work out what the command's options leave unsaid: the state, and what is compared."""

from collections.abc import Hashable, Iterable

import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.names import BLOCK, CONDITION, PARTICIPANT, SOURCE, fold, listing, named


def default_state(table: pd.DataFrame, roles: Iterable[Hashable]) -> list[Hashable]:
    """Give the column named state, or none if no other column could hold states."""
    if found := [name for name in table if fold(name) == "state"]:
        return found[:1]
    known = {*map(fold, [*roles, SOURCE, *named(BLOCK, table), *named(PARTICIPANT, table)])}
    recurring = [name for name, cells in table.items() if 1 < cells.nunique() <= len(table) / 3]
    if possible := [
        name for name in recurring if fold(name) not in known and "trial" not in fold(name)
    ]:
        raise ValueError(
            f"Name the column of states with --state; it may be one of {listing(possible)}. If "
            "there is only one state, give --state with no value."
        )
    return []


def default_conditions(trials: Trials) -> list[Hashable]:
    """Give the grouping columns that are neither people nor blocks, if they are fully crossed.

    Otherwise give one: a column named like a condition, or the last, or failing those a block.
    """
    rest = [name for name in trials.groups if name not in [*trials.participant, SOURCE]]
    factors = [name for name in rest if not named(BLOCK, [name])]
    levels = trials.groups[factors].nunique()
    varied = list(levels.index[levels > 1])
    if varied and len(trials.groups[varied].drop_duplicates()) == levels.prod():
        return varied
    return named(CONDITION, rest)[:1] or (varied or factors or rest)[-1:]
