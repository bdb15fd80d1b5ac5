"""Decide which responses are misses or slips, and which actions were on offer."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from shlex import quote
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import NOTHING, SPACE, Codes, Floats, Labels, Mask, combine
from pcutils.trials.names import find_column, listing, option, several
from pcutils.trials.numbers import numbers

_TOO_LATE = ("missed", "timeout", "too slow", "no response", "no_response", "noresponse", "noresp")
# Each of these stands for a miss in some labs' files, and for a real choice in others.
MISS_MARKERS = (
    *(-1, -9, -99, -999, -9999, 99, 999, 9999, "-", "--", ".", "?", "[]"),
    *("none", "miss", "missing", "nr", *_TOO_LATE),
)
#: A repeated press is a slip if it is rarer than this share of the single presses of its key.
OCCASIONAL = 1 / 4
#: Errors must land on a state's one other key this often, beyond the first, to be no accident.
FEWEST_REPEATS = 10
#: About as many as a keyboard has.
MOST_KEYS = 100
_SLIP_HINT = "If some presses were slips, list the real keys in --actions, or empty those cells."
_COUNT_HINT = "with --n-actions (n_actions= in Python)"


def single_presses(keys: Labels, notes: list[str]) -> Labels:
    """Count an occasional label that repeats another, as ``f,f`` does ``f``, as that label."""
    presses, counts = _presses(keys), np.bincount(keys.codes)
    single = {pressed[0]: i for i, pressed in enumerate(presses) if len(pressed) == 1}
    meant = np.arange(len(counts))
    for i, pressed in enumerate(presses):
        if len(pressed) > 1 and len(set(pressed)) == 1:
            once = single[pressed[0]]
            if counts[i] < OCCASIONAL * counts[once]:
                meant[i] = once
    if not (n := counts[meant != np.arange(len(counts))].sum()):
        return keys
    notes.append(f"In {keys.name!r}, {n:,} repeated presses of one key were counted as one press.")
    return keys.recoded(meant[keys.codes])


def _presses(keys: Labels) -> list[list[str]]:
    """Split each label into the other labels that it lists. Any other has no parts."""
    words = [re.findall(r"[^][(){}\s,;|'\"]+", text) for text in keys.texts]
    single = {parts[0] for parts in words if len(parts) == 1}
    return [parts if single.issuperset(parts) else [] for parts in words]


def misses(keys: Labels, missed: Any, choices: Any, columns: pd.Index, doubt_zero: bool) -> Mask:
    """Say which trials are misses, from the labels listed as misses or as real choices."""
    if choices is None:
        marked = _marked(keys, missed, columns, doubt_zero)
    else:
        choices = [SPACE if choice == " " else choice for choice in several(choices)]
        marked = ~keys.among(choices) | keys.among(several(missed))
        absent = [choice for choice in choices if not keys.among([choice]).any()]
        if absent and keys.rows(marked & ~keys.spelled([""])).mean() > 0.1:
            raise ValueError(f"No action is {absent[0]!r}. They are {listing(keys.texts)}.")
    if marked.all():
        n = len(keys.codes)
        raise ValueError(f"No usable trials: all {n:,} are misses in column {keys.name!r}.")
    return keys.rows(marked)


def _marked(actions: Labels, missed: Any, columns: pd.Index, doubt_zero: bool) -> Mask:
    """Say which labels mark a miss, and ask when one might be a miss or a choice."""
    listed = several(missed)
    blanks_settled = any(isinstance(value, str) and not value.strip() for value in listed)
    marked = actions.among([*listed, SPACE] if blanks_settled else listed)
    if listed:
        marked |= actions.spelled(NOTHING) | actions.among(_TOO_LATE)
    if missed is None or (listed and not marked.any()):  # Values that match nothing settle nothing.
        if any(isinstance(v, bool) or (isinstance(v, str) and v in columns) for v in listed):
            raise ValueError(
                "--missed (missed= in Python) takes the actions that mark a miss, such as -1, not "
                "a column or a flag. To drop flagged trials, use --where (where=)."
            )
        markers = [*MISS_MARKERS, 0] if doubt_zero else MISS_MARKERS
        suspects = np.flatnonzero(actions.among(markers) | actions.spelled(NOTHING))
        if found := [actions.texts[i] for i in suspects]:
            why = " (0 is never seen to pay)" if doubt_zero else ""
            if_miss = "If it is a miss, say" if len(found) == 1 else "List just the misses, as in"
            raise ValueError(
                f"The actions in column {actions.name!r} include {listing(found)}{why}, which can "
                f"mean a missed trial or a real choice. {if_miss} {option('missed', found)}. If "
                "there are no such misses, give --missed with no value (missed=())."
            )
    if missed is None and SPACE in actions.texts:
        raise ValueError(
            f"Some actions in column {actions.name!r} are a single space. If that is the space "
            "bar, give --missed with no value (missed=() in Python). If it is a miss, say "
            '--missed "" (missed="").'
        )
    empty = actions.spelled([""])
    if np.sum(~marked & ~empty) == 1 and not blanks_settled and actions.rows(empty).sum() >= 10:
        key = actions.texts[np.argmax(~marked & ~empty)]
        raise ValueError(
            f"Column {actions.name!r} has one action, and is empty on many trials. If not "
            f'responding is a choice, as in a go/no-go task, say --actions {quote(key)} "" '
            f"(actions={[key, '']} in Python). If those are misses, say --missed \"\" (missed='')."
        )
    return marked | empty


def zero_may_be_a_miss(keys: Labels, reward: Floats | None) -> bool:
    """Say whether a key 0 looks like the 0 that much software writes for no response.

    It does if it always brings one poor outcome, or none, while other keys do better.
    """
    if reward is None:
        return not keys.among([1]).any()  # Keys that are numbered from 0 would include 1.
    known = ~np.isnan(reward)
    own = np.unique(reward[keys.rows(keys.among([0])) & known])
    if len(own) != 1:
        return len(own) == 0 and bool(known.any())
    worst, best = reward[known].min(), reward[known].max()
    return bool(own[0] <= max(worst, 0) and best > worst)


def zero_is_spare(
    keys: Labels, table: pd.DataFrame, rows: Codes, n_actions: int | str | None
) -> bool:
    """Say whether there is a key 0, and the task would still be a choice without it."""
    n_keys = np.sum(~keys.spelled([""]))
    # With one other key, 0 must be the alternative. With very many, the actions are quantities.
    if not 3 <= n_keys <= MOST_KEYS or not keys.among([0]).any():
        return False
    counted = n_actions is not None or "n_actions" in table
    return not (counted and (_stated_counts(table, rows, n_actions) >= n_keys).any())


def check_strays(trials: Trials, missed: Any) -> None:
    """Ask about a label too rare to be sure that it was on offer, or that lists several keys."""
    keys, n = trials.action, len(trials.run)
    counts = np.bincount(keys.codes)
    rare = counts <= n * min(0.02 if len(trials.runs) > 1 else 0.005, 0.08 / len(counts))
    lists = np.array([len(pressed) > 1 for pressed in _presses(keys)]) & (counts <= n / 10)
    allowed = 0 if trials.n_actions is None else trials.n_actions.max()
    if allowed >= len(counts) or not (rare | lists).any():
        return
    pair, run, key = combine(trials.run, keys.codes)
    uses, people = np.bincount(pair), trials.person
    rare[key[(uses > 2) & (uses > np.bincount(trials.run)[run] / 10)]] = False  # someone's own
    triers = np.bincount(combine(people[run], key)[2])
    rare &= (counts <= 10) | (triers < max(5, 0.9 * (people.max() + 1)))  # Everyone tried it.
    # Beside just one common key, a rare one is the alternative, not a slip.
    rare &= np.bincount(key, np.bincount(run, ~rare[key])[run] > 1) > 0
    if missed is not None and not several(missed):  # The user has said that these are choices.
        rare &= ~keys.among([*MISS_MARKERS, *NOTHING, SPACE])
    stray, texts = rare | lists, np.array(keys.texts, object)
    if stray.any() and counts[stray].sum() <= n / 4:
        real = texts[~stray][:30].tolist()
        raise ValueError(
            f"Column {keys.name!r} has {listing(texts[stray])} on only {counts[stray].sum():,} of "
            f"{n:,} trials, as stray or double presses would. To count them as misses, list the "
            f"real choices: --actions {' '.join(map(quote, real))} (actions={real} in Python). "
            "To keep them as choices, list them too."
        )


def check_options(trials: Trials) -> None:
    """Ask if each state seems to have its own several actions."""
    cell, runs, states, keys = trials.cells
    situations, run, _ = combine(runs, states)
    key, owner, _ = combine(run[situations], keys)
    n_used = np.bincount(owner, minlength=len(trials.runs))
    if trials.n_actions is not None and (n_used <= trials.n_actions).all():
        return

    def total(values: Any, runs: Codes = run) -> Any:
        return np.bincount(runs, values, len(trials.runs))

    width, reach = np.bincount(situations), np.bincount(key)
    private = (width > 1) & (np.bincount(situations, reach[key] > 1) == 0)
    # Among four keys or more, errors that always land on one key in each state are no accident.
    second = pd.Series(np.bincount(cell)).groupby(situations).min().to_numpy() * (width == 2)
    everywhere = total(reach == total(None)[owner], owner) > 0
    two_keys_at_most = total(width > 2) == 0
    repeated_errors = total((second - 1).clip(0))
    paired = (n_used > 3) & two_keys_at_most & (repeated_errors >= FEWEST_REPEATS)
    own = ((total(private) > 1) | (paired & ~everywhere)) & (
        n_used <= 0.7 * total(None, trials.run)
    )
    if own.sum() > np.sum(total(width > 1) > 1) / 2:
        raise ValueError(
            f"Each state seems to offer its own options in column {trials.action.name!r}, so the "
            "action reveals the state whatever the policy. Use a column that codes the choice "
            "alike in every state, such as the key or side pressed. If all the actions were on "
            f"offer in every state, give their number {_COUNT_HINT}."
        )


def with_count(trials: Trials, n_actions: int | str | None) -> Trials:
    """Record the number of actions on offer: as given, or from a column ``n_actions``."""
    if n_actions is None and ("n_actions" not in trials.table or len(trials.action.texts) < 2):
        return trials
    stated = _stated_counts(trials.table, trials.shown.rows, n_actions)
    counts = pd.Series(stated).groupby(trials.shown.run).max().to_numpy()
    if not ((counts >= 1) & (counts % 1 == 0)).all():
        raise ValueError("n_actions must be a whole number, or a column that holds one.")
    return replace(trials, n_actions=counts)


def _stated_counts(table: pd.DataFrame, rows: Codes, n_actions: int | str | None) -> Floats:
    """Give the number of actions that the user, or a column, states for each of some rows."""
    if n_actions is None or isinstance(n_actions, str):
        column = table[find_column(table, n_actions or "n_actions")]
        return numbers(column.iloc[rows], None, {})[0]
    return np.full(len(rows), float(n_actions))


def settle_count(trials: Trials, strict: bool) -> Trials:
    """Refuse a run that used more actions than were on offer, or unless `strict` allow them."""
    if trials.n_actions is None:
        return trials
    n_used = np.bincount(combine(trials.run, trials.action.codes)[1], None, len(trials.runs))
    if strict and n_used[run := np.argmax(n_used - trials.n_actions)] > trials.n_actions[run]:
        raise ValueError(
            f"The run {trials.runs.iloc[run].to_dict()} used {n_used[run]} actions, but n_actions "
            f"is {trials.n_actions[run]:g}. {_SLIP_HINT}"
        )
    return replace(trials, n_actions=np.maximum(trials.n_actions, n_used))


def on_offer(trials: Trials) -> tuple[list[frozenset[int]], str | None]:
    """Give the actions on offer in each run, and a question if the table leaves them in doubt.

    A run is offered the keys that it used, and any that another run used along with them.
    """
    people = trials.person
    # Very short blocks can't show all their keys, so a participant's blocks then count as one.
    unit = people if np.median(np.bincount(trials.run)) < 10 else np.arange(len(people))
    _, owner, key = combine(unit[trials.run], trials.action.codes)
    parts = np.split(key, np.searchsorted(owner, np.arange(1, unit.max() + 1)))
    used = [frozenset(parts[i].tolist()) for i in unit]
    counts, holding = Counter(filter(None, used)), defaultdict[int, list[frozenset[int]]](list)
    for keys in sorted(counts, key=lambda keys: (-len(keys), -counts[keys])):
        if not any(keys <= layout for layout in holding[min(keys)]):
            for each in keys:
                holding[each].append(keys)
    layouts = {layout for found in holding.values() for layout in found}
    everything = [frozenset(holding)] * len(used)
    # One key alone is a preference, and shows no layout. Its run has the usual keys too.
    lone = {keys for keys in layouts if len(keys) == 1}
    if 4 * sum(counts[keys] for keys in lone) >= counts.total():
        return everything, None
    for keys in lone:
        holding[min(keys)] = [keys | max(layouts - lone, key=counts.__getitem__)]

    def question(keys: frozenset[int]) -> str:
        return (
            f"Some blocks use only the actions {listing(trials.action.texts[i] for i in keys)}, "
            "and others use different keys, so it is unclear how many were on offer. Give that "
            f"number, or a column that holds it, {_COUNT_HINT}. {_SLIP_HINT}"
        )

    if len(layouts) > 1 and sum(counts[layout] for layout in layouts) < counts.total() / 2:
        return everything, question(min(layouts, key=len))
    seen, offered = set(zip(people, used, strict=True)), []
    for person, keys in zip(people, used, strict=True):
        fitting = [layout for layout in holding[min(keys)] if keys <= layout] if keys else [keys]
        offered.append(max(fitting, key=lambda layout: (person, layout) in seen))
    for name in trials.runs.columns.drop(trials.participant):  # A condition with fewer keys.
        for members in trials.runs.groupby(name, observed=True).indices.values():
            keys = frozenset[int]().union(*(used[run] for run in members))
            if len(keys) > 1 and sum(used[run] == keys for run in members) >= max(
                3, 0.8 * len(members)
            ):
                for run in members:
                    offered[run] = keys
    # People's preferences give all sorts of subsets. A design gives the same few, over and over.
    usual = [keys for keys, n in counts.items() if len(keys) > 1 and n >= counts.total() / 5]
    if sum(counts[keys] for keys in usual) >= 0.8 * counts.total():
        for (keys, layout), n in Counter(zip(used, offered, strict=True)).items():
            if keys in usual and keys != layout and n >= max(3, counts[layout] * 2 / 3):
                return offered, question(keys)
    return offered, None
