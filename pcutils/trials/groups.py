"""Sort trials into groups, and ask when a group holds more than one policy."""

from collections.abc import Hashable
from shlex import quote

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import NOTHING, Codes, Floats, Labels, combine, factorize
from pcutils.trials.names import (
    BLOCK,
    CONDITION,
    OUTCOME,
    PARTICIPANT,
    SOURCE,
    STACKED,
    find_column,
    first_of,
    named,
)

_SCREENED = 2_000  # trials that show whether a column is worth reading whole


def find_groups(
    table: pd.DataFrame, by: list[Hashable], rows: Codes, similar: str | None, notes: list[str]
) -> tuple[Codes, pd.DataFrame]:
    """Return each row's group, and the labels of the groups in sorted order."""
    group, groups = np.zeros(len(rows), np.intp), pd.DataFrame(index=range(1))
    for name in by:
        labels = _filled_down(table[name], rows, notes).take(rows).settled(similar)
        if (empty := labels.rows(labels.spelled([""]))).any():
            way_out = f", or leave them out with --where \"{name} != ''\" (where= in Python)"
            raise ValueError(
                f"Column {name!r} is empty on some trials (first at "
                f"{first_of(table.index, rows[empty])}), so their group is unknown. Fill it in"
                f"{way_out * bool(empty.mean() < 0.8)}."
            )
        group, outer, inner = combine(group, labels.codes)
        groups = groups.iloc[outer].reset_index(drop=True)
        groups[name] = labels.values[inner]
    # Files are usually people, so trials from different files are never pooled.
    ungrouped = SOURCE in table and SOURCE not in by
    if ungrouped and len(combine(group, factorize(table[SOURCE])[0][rows])[1]) > len(groups):
        return find_groups(table, [SOURCE, *by], rows, similar, [])
    return group, groups


def _filled_down(column: pd.Series, rows: Codes, notes: list[str]) -> Labels:
    """Read a column's labels. One written once, above its trials, holds for all of them."""
    labels = Labels.of(column)
    filled = ~labels.rows(labels.spelled({"", *NOTHING}))
    if not 0 < 5 * filled.sum() <= len(rows) or (filled[rows[1:]] & filled[rows[:-1]]).any():
        return labels
    stacked = column.index.names == STACKED
    files = column.index.get_level_values("file") if stacked else np.zeros(len(column))
    own = pd.Series(labels.codes).where(filled).groupby(np.asarray(files))
    codes = own.ffill().fillna(own.transform("first").where(own.transform("nunique") == 1))
    if codes.iloc[rows].isna().any():
        return labels
    notes.append(f"Each label in {column.name!r} was carried down to the empty cells below it.")
    return labels.recoded(codes.fillna(codes.min()).to_numpy(np.intp))


def per_group(trials: Trials, name: Hashable) -> np.ndarray:
    """Give each group's value of a column that is constant within groups."""
    values = trials.table[find_column(trials.table, name)].to_numpy()[trials.rows]
    some = np.zeros(len(trials.groups), np.intp)
    some[trials.group] = np.arange(len(values))
    if pd.isna(values).any() or (values != values[some][trials.group]).any():
        raise ValueError(f"The column {name!r} must have one value in each block.")
    return values[some]


def check_pooling(trials: Trials, exempt: list[Hashable]) -> None:
    """Ask about a column of blocks that is left out of the groups, if the policy changes with it.

    Such a column is named like a block, a condition or a participant, or runs in long stretches.
    """
    exempt = exempt + named(OUTCOME, trials.table)
    columns = [(name, column) for name, column in trials.table.items() if name not in exempt]
    if not columns:
        return
    by_group = np.argsort(trials.group, kind="stable")
    rows, group = trials.rows[by_group], trials.group[by_group]
    for name, column in sorted(columns, key=lambda pair: not named(BLOCK, pair[:1])):
        by_name = any(named(pattern, [name]) for pattern in (BLOCK, CONDITION, PARTICIPANT))
        sample = factorize(column.iloc[rows[:_SCREENED]])[0]
        if not by_name and np.count_nonzero(np.diff(sample)) > len(sample) / 10:
            continue
        block, owners, _ = combine(group, factorize(column.iloc[rows])[0])
        stretches = np.diff(np.flatnonzero(np.r_[True, np.diff(block), True]))
        if np.diff(owners).all() or not (by_name or np.quantile(stretches, 0.2) >= 8):
            continue
        if _policy_differs(
            group, block, trials.state.codes[by_group], trials.action.codes[by_group]
        ):
            raise ValueError(
                f"The policy differs between the levels of {name!r}, which is not among the "
                "groups, and pooling different policies hides complexity. Add it to --by (by= or "
                f"block= in Python). To pool them, as when learning carries on across a reversal, "
                f"say --pool {quote(str(name))} "
                f"(pool=[{name!r}])."
            )


def _policy_differs(group: Codes, block: Codes, state: Codes, action: Codes) -> bool:
    """Say whether states lead to plainly other actions in one block than in another.

    Two trials agree more often if they share a state. Unlike complexity, that excess has no
    small-sample bias. If one policy only grows sharper or noisier, the excess across two blocks is
    the geometric mean of the excess within each. If states are remapped, it is less.
    """
    owner = np.zeros(block.max() + 1, np.intp)
    owner[block] = group

    def pairs(unit: Codes) -> Floats:
        """Count each unit's pairs of trials: all, with one state, with one action, with both."""
        cue = combine(unit, state)[0]
        kinds = (unit, cue, combine(unit, action)[0], combine(cue, action)[0])
        return np.array([np.bincount(unit, np.bincount(c)[c] - 1) / 2 for c in kinds])

    def excess(every: Floats, shared: Floats, alike: Floats, both: Floats) -> Floats:
        chance = np.full(len(every), 1 / (action.max() + 1))  # if there is only one state
        np.divide(alike - both, every - shared, out=chance, where=every > shared)
        return both / shared.clip(1) - chance

    def total(values: Floats) -> np.ndarray:
        return np.bincount(owner, values, group.max() + 1)

    inside = pairs(block)
    within = np.array([total(counts) for counts in inside])
    across = pairs(group) - within
    if not (usable := (within[1] > 0) & (across[1] > 0)).any():
        return False
    size = np.bincount(block) * (inside[1] > 0)
    strength = size * np.sqrt(excess(*inside).clip(0))
    expected = (total(strength) ** 2 - total(strength**2)) / (
        total(size) ** 2 - total(size**2)
    ).clip(1)
    weight = usable * total(size) / (usable @ total(size))
    error = np.sqrt(weight**2 @ (1 / within[1].clip(1) + 1 / across[1].clip(1))) / 2
    lost = weight @ (expected - excess(*across))
    return bool(lost > max(0.05, 4 * error, weight @ excess(*within) / 3))
