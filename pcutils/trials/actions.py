"""Decide which responses are misses or slips.

A *key* is any label in the column of actions, whether or not it is a real choice. To *ask* is to
raise a ValueError that says how the user can settle a doubt.
"""

import re
from shlex import quote
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import NOTHING, SPACE, Codes, Floats, Labels, Mask, combine
from pcutils.trials.names import find_column, listing, option, several
from pcutils.trials.numbers import numbers

SLIP_HINT = "If some presses were slips, list the real keys in --actions, or empty those cells."


# Repeated presses

#: A repeated press is a slip if it is rarer than this share of the single presses of its key.
OCCASIONAL = 1 / 4
#: One key in a list of them: anything but brackets, spaces, separators and quotes.
_LISTED_KEY = re.compile(r"[^][(){}\s,;|'\"]+")


def single_presses(keys: Labels, notes: list[str]) -> Labels:
    """Count an occasional label that repeats another, as ``f,f`` does ``f``, as that label."""
    presses = _presses(keys)
    counts = np.bincount(keys.codes)
    single = {pressed[0]: code for code, pressed in enumerate(presses) if len(pressed) == 1}
    meant = np.arange(len(counts))  # the code that each label counts as
    n_repeated = 0
    for code, pressed in enumerate(presses):
        if len(pressed) > 1 and len(set(pressed)) == 1:
            once = single[pressed[0]]
            if counts[code] < OCCASIONAL * counts[once]:
                meant[code] = once
                n_repeated += counts[code]
    if not n_repeated:
        return keys
    notes.append(
        f"In {keys.name!r}, {n_repeated:,} repeated presses of one key were counted as one press."
    )
    return keys.recoded(meant[keys.codes])


def _presses(keys: Labels) -> list[list[str]]:
    """Split each label into the keys that it lists, as ``['f', 'j']`` does ``f`` and ``j``.

    A label such as ``too slow``, whose words don't all occur alone, is no list and has no parts.
    """
    words = [_LISTED_KEY.findall(text) for text in keys.texts]
    single = {parts[0] for parts in words if len(parts) == 1}
    return [parts if single.issuperset(parts) else [] for parts in words]


# Misses

#: Once the user has named any miss, these count as misses too.
_TOO_LATE = ("missed", "timeout", "too slow", "no response", "no_response", "noresponse", "noresp")
#: Each of these stands for a miss in some labs' files, and for a real choice in others. So the
#: user is asked.
MISS_MARKERS = (
    *(-1, -9, -99, -999, -9999, 99, 999, 9999, "-", "--", ".", "?", "[]"),
    *("none", "miss", "missing", "nr", *_TOO_LATE),
)
#: A listed choice that never occurs may be misspelt, if over this share of trials has other keys.
MANY_UNLISTED = 0.1
#: Beside a single key, this many empty cells may be the choice not to respond.
MANY_EMPTY = 10
#: About as many as a keyboard has.
MOST_KEYS = 100


def misses(keys: Labels, missed: Any, choices: Any, columns: pd.Index, doubt_zero: bool) -> Mask:
    """Say which trials are misses, from the labels listed as misses or as real choices.

    `missed` and `choices` are the user's ``missed=`` and ``actions=``, and `columns` are the
    table's. With `doubt_zero`, a key 0 is asked about as -1 would be.
    """
    if choices is None:
        is_miss = _marked_as_missed(keys, missed, columns, doubt_zero)
    else:
        is_miss = _not_a_choice(keys, missed, choices)
    if is_miss.all():
        n_trials = len(keys.codes)
        raise ValueError(f"No usable trials: all {n_trials:,} are misses in column {keys.name!r}.")
    return keys.rows(is_miss)


def _not_a_choice(keys: Labels, missed: Any, choices: Any) -> Mask:
    """Say which labels mark a miss, when the user has listed the real choices."""
    choices = [SPACE if choice == " " else choice for choice in several(choices)]
    is_miss = ~keys.among(choices) | keys.among(several(missed))
    absent = [choice for choice in choices if not keys.among([choice]).any()]
    unlisted = is_miss & ~keys.spelled([""])
    if absent and keys.rows(unlisted).mean() > MANY_UNLISTED:
        raise ValueError(f"No action is {absent[0]!r}. They are {listing(keys.texts)}.")
    return is_miss


def _marked_as_missed(keys: Labels, missed: Any, columns: pd.Index, doubt_zero: bool) -> Mask:
    """Say which labels mark a miss, and ask when one might be a miss or a choice.

    `missed` is None if the user has said nothing, and empty if they said that no label is a miss.
    """
    listed = several(missed)
    blank_is_listed = any(isinstance(value, str) and not value.strip() for value in listed)
    marked = keys.among([*listed, SPACE] if blank_is_listed else listed)
    if listed:  # The table has misses, so the plainest words for one need no listing.
        marked |= keys.spelled(NOTHING) | keys.among(_TOO_LATE)

    if missed is None:
        _ask_about_markers(keys, doubt_zero)
        _ask_about_space(keys)
    elif listed and not marked.any():  # Values that match nothing settle nothing.
        _refuse_flags(listed, columns)
        _ask_about_markers(keys, doubt_zero)

    is_miss = marked | keys.spelled([""])
    if not blank_is_listed:
        _ask_about_no_go(keys, is_miss)
    return is_miss


def _refuse_flags(listed: list[Any], columns: pd.Index) -> None:
    """Refuse a ``missed=`` that is true, false or the name of a column."""
    for value in listed:
        names_column = isinstance(value, str) and value in columns
        if names_column or isinstance(value, bool):
            raise ValueError(
                "--missed (missed= in Python) takes the actions that mark a miss, such as -1, not "
                "a column or a flag. To drop flagged trials, use --where (where=)."
            )


def _ask_about_markers(keys: Labels, doubt_zero: bool) -> None:
    """Ask about any label, such as -1 or NA, that often stands for a miss."""
    markers = [*MISS_MARKERS, 0] if doubt_zero else MISS_MARKERS
    suspect = keys.among(markers) | keys.spelled(NOTHING)
    found = [keys.texts[code] for code in np.flatnonzero(suspect)]
    if found:
        why = " (0 is never seen to pay)" if doubt_zero else ""
        if_miss = "If it is a miss, say" if len(found) == 1 else "List just the misses, as in"
        raise ValueError(
            f"The actions in column {keys.name!r} include {listing(found)}{why}, which can "
            f"mean a missed trial or a real choice. {if_miss} {option('missed', found)}. If "
            "there are no such misses, give --missed with no value (missed=())."
        )


def _ask_about_space(keys: Labels) -> None:
    """Ask whether a cell that holds one space is the space bar, or is empty."""
    if SPACE in keys.texts:
        raise ValueError(
            f"Some actions in column {keys.name!r} are a single space. If that is the space "
            "bar, give --missed with no value (missed=() in Python). If it is a miss, say "
            '--missed "" (missed="").'
        )


def _ask_about_no_go(keys: Labels, is_miss: Mask) -> None:
    """Ask whether empty cells are choices, if there would otherwise be only one action."""
    real = np.flatnonzero(~is_miss)
    if len(real) != 1:
        return
    n_empty = keys.rows(keys.spelled([""])).sum()
    if n_empty >= MANY_EMPTY:
        key = keys.texts[real[0]]
        raise ValueError(
            f"Column {keys.name!r} has one action, and is empty on many trials. If not "
            f'responding is a choice, as in a go/no-go task, say --actions {quote(key)} "" '
            f"(actions={[key, '']} in Python). If those are misses, say --missed \"\" (missed='')."
        )


def zero_may_be_a_miss(keys: Labels, reward: Floats | None) -> bool:
    """Say whether a key 0 looks like the 0 that much software writes for no response.

    It does if it always brings one poor outcome, or none, while other keys do better.
    """
    if reward is None:
        return not keys.among([1]).any()  # Keys that are numbered from 0 would include 1.
    known = ~np.isnan(reward)
    if not known.any():
        return False
    pressed_zero = keys.rows(keys.among([0]))
    outcomes = np.unique(reward[pressed_zero & known])
    if len(outcomes) == 0:
        return True
    if len(outcomes) > 1:
        return False
    worst = reward[known].min()
    best = reward[known].max()
    is_poor = outcomes[0] <= max(worst, 0)  # It is the worst outcome, or is no gain.
    return bool(is_poor and best > worst)


def zero_is_spare(
    keys: Labels, table: pd.DataFrame, rows: Codes, n_actions: int | str | None
) -> bool:
    """Say whether there is a key 0, and the task would still be a choice without it."""
    n_keys = np.sum(~keys.spelled([""]))
    # With one other key, 0 must be the alternative. With very many, the actions are quantities.
    if not 3 <= n_keys <= MOST_KEYS or not keys.among([0]).any():
        return False
    if n_actions is None and "n_actions" not in table:
        return True
    counts_every_key = stated_counts(table, rows, n_actions) >= n_keys
    return not counts_every_key.any()


def stated_counts(table: pd.DataFrame, rows: Codes, n_actions: int | str | None) -> Floats:
    """Give the number of actions that the user, or a column, states for each of some rows."""
    if n_actions is None or isinstance(n_actions, str):
        column = table[find_column(table, n_actions or "n_actions")]
        counts, _ = numbers(column.iloc[rows], decimal=None, meanings={})
        return counts
    return np.full(len(rows), float(n_actions))


# Stray presses

#: A key is rare if it has at most this share of the trials.
RARE = 0.02
#: One run has no others to show that a key is real, so it must be rarer still to be asked about.
RARE_IN_ONE_RUN = 0.005
#: Among many keys each is rare, so it must also have at most this part of an even share.
RARE_AMONG_MANY = 0.08
#: A label with more than this share of a run's trials, or of the table's, is meant.
DELIBERATE = 0.1
#: So few presses may be slips, however large a share of a short run they are.
FEW_IN_RUN = 2
#: So few presses may be slips, however many people made them.
FEW_IN_TABLE = 10
#: A key was on offer if this share of people tried it, and they number `FEWEST_TRIERS` or more.
NEARLY_EVERYONE = 0.9
FEWEST_TRIERS = 5
#: If odd labels together have more than this share of the trials, they are part of the task.
MOST_STRAYS = 1 / 4
#: The advice lists no more real choices than this.
MOST_LISTED = 30


def check_strays(trials: Trials, missed: Any) -> None:
    """Ask about a label too rare to be sure that it was on offer, or that lists several keys."""
    keys = trials.action
    n_trials = len(trials.run)
    counts = np.bincount(keys.codes)
    if trials.n_actions is not None and trials.n_actions.max() >= len(counts):
        return

    rare = _rare_keys(trials, counts)
    if missed is not None and not several(missed):  # The user has said that these are choices.
        rare &= ~keys.among([*MISS_MARKERS, *NOTHING, SPACE])
    n_presses = np.array([len(pressed) for pressed in _presses(keys)])
    double = (n_presses > 1) & (counts <= DELIBERATE * n_trials)
    stray = rare | double

    n_stray = counts[stray].sum()
    if stray.any() and n_stray <= MOST_STRAYS * n_trials:
        texts = np.array(keys.texts, object)
        real = texts[~stray][:MOST_LISTED].tolist()
        raise ValueError(
            f"Column {keys.name!r} has {listing(texts[stray])} on only {n_stray:,} of "
            f"{n_trials:,} trials, as stray or double presses would. To count them as misses, list "
            f"the real choices: --actions {' '.join(map(quote, real))} (actions={real} in Python). "
            "To keep them as choices, list them too."
        )


def _rare_keys(trials: Trials, counts: Codes) -> Mask:
    """Say which keys are rare, with no sign that they were on offer. `counts` has their trials."""
    share = RARE if len(trials.runs) > 1 else RARE_IN_ONE_RUN
    share = min(share, RARE_AMONG_MANY / len(counts))
    rare = counts <= len(trials.run) * share
    if not rare.any():
        return rare

    # A key that one run relies on is that person's own.
    pair, run, key = combine(trials.run, trials.action.codes)  # each run with each key that it used
    uses = np.bincount(pair)
    run_length = np.bincount(trials.run)[run]
    relied_on = (uses > FEW_IN_RUN) & (uses > DELIBERATE * run_length)
    rare[key[relied_on]] = False

    # A key that nearly everyone tried is a poor option.
    people = trials.person
    _, _, tried = combine(people[run], key)
    n_people = people.max() + 1
    everyone_tried = np.bincount(tried) >= max(FEWEST_TRIERS, NEARLY_EVERYONE * n_people)
    rare[everyone_tried & (counts > FEW_IN_TABLE)] = False

    # Beside just one common key, a rare one is the alternative.
    n_common = np.bincount(run, weights=~rare[key])
    had_choice_without = np.bincount(key, weights=n_common[run] > 1) > 0
    return rare & had_choice_without
