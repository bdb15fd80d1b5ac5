"""Infer which keys were on offer in each run, from the keys that people used.

A table records only what was chosen, so a key that a run never used may or may not have been there.
The other runs tell. A *layout* is a set of keys that some run used, and that no run used together
with any further key. If runs used {f}, {f, j}, {d, k} and {k}, the layouts are {f, j} and {d, k}.
Each run is taken to have offered a layout that holds all the keys that it used.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcutils.trials.checked import Trials
from pcutils.trials.labels import Codes, combine

#: A set of keys, by their codes in ``Trials.action``.
Keys = frozenset[int]

#: Runs with fewer trials than this are too short to show all their keys.
SHORT_RUN = 10
#: If this share of runs keep to one key that is never seen with another, no layout shows.
MANY_LONE = 1 / 4
#: Several layouts are believed only if this share of runs used a whole one.
MOSTLY_WHOLE = 1 / 2
#: A pattern in fewer runs than this may be chance.
FEWEST_RUNS = 3
#: A design shows in this share of runs at least. In the rest, someone may have ignored a key.
NEARLY_ALL = 0.8
#: A set of keys is a usual one if this share of runs used exactly that set.
USUAL_SHARE = 1 / 5
#: Part of a layout may be a layout itself, if it is used this often beside the whole.
RIVAL_RATIO = 2 / 3


class Inferred(NamedTuple):
    """The best guess at what was on offer."""

    offered: list[Keys]  # for each run
    doubtful: Keys | None  # keys that may or may not have been all that some runs offered


def infer_offers(trials: Trials) -> Inferred:
    """Guess the keys on offer in each run."""
    people = trials.person
    used = _keys_used(trials, people)
    n_using = Counter(keys for keys in used if keys)  # how many runs used exactly each set
    layouts_with = _layouts_by_key(n_using)
    layouts = {layout for found in layouts_with.values() for layout in found}

    # Where the runs show no layouts, offer every key to all of them.
    every_key = [frozenset(layouts_with)] * len(used)
    lone = {layout for layout in layouts if len(layout) == 1}
    if _share_using(lone, n_using) >= MANY_LONE:
        return Inferred(every_key, doubtful=None)
    if len(layouts) > 1 and _share_using(layouts, n_using) < MOSTLY_WHOLE:
        return Inferred(every_key, doubtful=min(layouts, key=len))

    # One key alone is a preference, and no layout. Its run had the commonest layout too.
    commonest = max(layouts - lone, key=lambda layout: n_using[layout])
    for layout in lone:
        (key,) = layout
        layouts_with[key] = [layout | commonest]

    offered = _fitting_layouts(used, people, layouts_with)
    for runs, keys in _conditions_with_own_keys(trials, used):
        for run in runs:
            offered[run] = keys
    return Inferred(offered, doubtful=_rival_layout(used, offered, n_using))


def _keys_used(trials: Trials, people: Codes) -> list[Keys]:
    """Give the keys that each run used or, if runs are short, all that its person used."""
    runs_are_short = np.median(np.bincount(trials.run)) < SHORT_RUN
    unit_of_run = people if runs_are_short else np.arange(len(people))
    _, unit, key = combine(unit_of_run[trials.run], trials.action.codes)  # sorted by unit
    n_keys = np.bincount(unit, minlength=unit_of_run.max() + 1)
    keys_of_unit = np.split(key, n_keys.cumsum()[:-1])
    return [frozenset(keys_of_unit[each].tolist()) for each in unit_of_run]


def _layouts_by_key(n_using: Counter[Keys]) -> dict[int, list[Keys]]:
    """List the layouts that hold each key: the largest first, and of those the commonest."""
    layouts_with: dict[int, list[Keys]] = defaultdict(list)
    for keys in sorted(n_using, key=lambda keys: (len(keys), n_using[keys]), reverse=True):
        candidates = layouts_with[min(keys)]  # A layout that holds them all holds this one.
        if not any(keys <= layout for layout in candidates):
            for key in keys:
                layouts_with[key].append(keys)
    return layouts_with


def _share_using(sets: Iterable[Keys], n_using: Counter[Keys]) -> float:
    """Give the share of runs that used exactly one of some sets of keys."""
    return sum(n_using[keys] for keys in sets) / n_using.total()


def _fitting_layouts(
    used: list[Keys], people: Codes, layouts_with: dict[int, list[Keys]]
) -> list[Keys]:
    """Give each run the first layout that holds its keys, or rather one that its person used."""
    seen = set(zip(people, used, strict=True))
    offered = []
    for person, keys in zip(people, used, strict=True):
        if not keys:  # The run has nothing but misses.
            offered.append(keys)
            continue
        fitting = [layout for layout in layouts_with[min(keys)] if keys <= layout]
        familiar = [layout for layout in fitting if (person, layout) in seen]
        offered.append(familiar[0] if familiar else fitting[0])
    return offered


def _conditions_with_own_keys(trials: Trials, used: list[Keys]) -> list[tuple[Codes, Keys]]:
    """List the runs and the keys of each level of a column whose runs keep to the same keys.

    A condition with two keys, beside one with four, thus offers just its two.
    """
    found = []
    for name in trials.runs.columns.drop(trials.participant):
        for runs in trials.runs.groupby(name, observed=True).indices.values():
            used_here = [used[run] for run in runs]
            keys = Keys().union(*used_here)
            enough = max(FEWEST_RUNS, NEARLY_ALL * len(runs))
            if len(keys) > 1 and used_here.count(keys) >= enough:
                found.append((runs, keys))
    return found


def _rival_layout(used: list[Keys], offered: list[Keys], n_using: Counter[Keys]) -> Keys | None:
    """Find a part of a layout that so many runs kept to that it may have been all that they had.

    People's preferences give all sorts of parts. A design gives the same few, over and over.
    """
    enough = USUAL_SHARE * n_using.total()
    usual = [keys for keys, n_runs in n_using.items() if len(keys) > 1 and n_runs >= enough]
    if _share_using(usual, n_using) < NEARLY_ALL:
        return None
    pairs = Counter(zip(used, offered, strict=True))
    for (keys, layout), n_runs in pairs.items():
        often = n_runs >= max(FEWEST_RUNS, RIVAL_RATIO * n_using[layout])
        if often and keys in usual and keys != layout:
            return keys
    return None
