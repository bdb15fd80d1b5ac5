"""Read the parts of a design that only learners use: options, feedback and further columns.

*Options* are the actions that one trial offered, with a column for each place on the screen. The
column of actions holds either the option chosen, or a *side*: the key that picks one of the places.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import RewardTable, Trials
from pcutils.trials.labels import NOTHING, Codes, Floats, Labels
from pcutils.trials.names import find_column, first_of, listing, numbered_columns, option, several
from pcutils.trials.numbers import TRUTH, numbers
from pcutils.trials.unknowns import require_known_numbers, unknown_labels

#: In ``Trials.options``, marks a place that offered nothing.
NO_OPTION = -1


def option_columns(table: pd.DataFrame, options: Any, action: Hashable) -> list[Hashable]:
    """Name the columns of options: by default ``option1``, ``option2``..., if they hold choices."""
    if options is not None:
        names = options.values() if isinstance(options, Mapping) else several(options)
        return [find_column(table, name) for name in names]
    names = numbered_columns(table, "option")
    if len(names) < 2:
        return []
    labels = _stacked(table, [find_column(table, action), *names])
    chosen, *offered = labels.codes.reshape(-1, len(table))
    chose_an_option = (chosen == offered).any(axis=0)
    return names if chose_an_option.mean() > 1 / 2 else []


def _stacked(table: pd.DataFrame, names: list[Hashable]) -> Labels:
    """Give several columns one set of labels, with the codes of one after those of another."""
    cells = pd.concat([table[name] for name in names], ignore_index=True)
    return Labels.of(cells.rename(names[0]))


def picked(options: pd.DataFrame, responses: Labels, sides: Iterable[Any]) -> np.ndarray:
    """Give the option that each response picks, or None. `sides` has a response for each column."""
    pressed = np.array([responses.rows(responses.among([side])) for side in sides])
    column = pressed.argmax(axis=0)
    cells = options.to_numpy(object)[np.arange(len(options)), column]
    cells[~pressed.any(axis=0)] = None
    return cells


def with_options(trials: Trials, names: list[Hashable], sides: Any) -> Trials:
    """Record each trial's options, from the columns `names`, and make its action the one chosen.

    `sides` lists the response that picks each column, or is None if the actions are options.
    """
    cells = trials.table.iloc[trials.rows][names]
    if sides is None:
        choices = np.array(trials.action.texts, object)[trials.action.codes]
    else:
        choices = picked(cells, trials.action, sides)
    cells = cells.assign(_chosen=choices)

    # Options and choices get one set of labels, so that their codes can be compared.
    labels = _stacked(cells, list(cells)).settled(trials.reading.similar)
    if not set(names) <= set(trials.reading.real):
        _check_codes(labels, names, trials)
    is_empty = labels.rows(labels.spelled({"", *NOTHING}))
    codes = np.where(is_empty, NO_OPTION, labels.codes).reshape(-1, len(cells))
    options = codes[:-1].T
    chosen = codes[-1]
    _check_chosen(chosen, options, trials)

    action = replace(labels, name=trials.action.name, codes=chosen)
    q = None
    if trials.q is not None and sides is None:  # What the keys pay says nothing of the options.
        q = _relabelled(trials.q, old=trials.action, new=action)
    return replace(trials, action=action, options=options, q=q, n_actions=None)


def _check_chosen(chosen: Codes, options: Codes, trials: Trials) -> None:
    """Refuse a choice that its trial did not offer. `options` has a row for each trial."""
    offered = (options == chosen[:, None]).any(axis=1)
    stray = (chosen == NO_OPTION) | ~offered
    if stray.any():
        response = trials.action.texts[trials.action.codes[stray.argmax()]]
        where = first_of(trials.table.index[trials.rows], stray)
        raise ValueError(
            f"The action {response!r} is not among its trial's options (first at {where}). If the "
            "action is a key or a side, say which column each one chooses, as in "
            "options={'f': 'left', 'j': 'right'}. If it marks a miss, list it in missed=."
        )


def _relabelled(q: RewardTable, old: Labels, new: Labels) -> RewardTable:
    """Give a reward table a column for each new label, with NaN for one that it lacks."""
    column = pd.Index(old.texts).get_indexer(new.texts)
    return q._replace(values=np.where(column >= 0, q.values[:, column], np.nan))


def _check_codes(labels: Labels, names: list[Hashable], trials: Trials) -> None:
    """Ask about an option such as -999, which may fill a place where none was offered."""
    codes = [text for text in unknown_labels(labels) if text not in NOTHING]
    if codes:
        raise ValueError(
            f"The options include {listing(codes)}. If that means no option, empty those cells. "
            f"If it is a real one, say {option('real', [*trials.reading.real, *names])}."
        )


def real_actions(trials: Trials) -> list[str]:
    """List the labels that are actions. Among options, the empty label is only an empty place."""
    if trials.options is None:
        return trials.action.texts
    return [text for text in trials.action.texts if text]


def with_feedback(trials: Trials, name: Hashable) -> Trials:
    """Blank the reward wherever a column says that no feedback was given."""
    shown = trial_numbers(trials, name)
    if trials.reward is None or not np.isin(shown, (0, 1)).all():
        raise ValueError(f"feedback must name a column of true and false, and {name!r} is not.")
    # A column that marks the wins is about the outcome, if the other trials have rewards too.
    marks_wins = np.array_equal(shown, trials.reward > 0)
    if marks_wins and (trials.reward[shown == 0] <= 0).any():
        raise ValueError(
            f"Column {name!r} says whether a trial was rewarded. feedback takes a column that says "
            "whether the outcome was shown at all."
        )
    unknown = np.isnan(trials.reward) & (shown == 1)
    if unknown.any():
        raise ValueError(
            f"A trial with feedback has no reward (first at "
            f"{first_of(trials.table.index[trials.rows], unknown)})."
        )
    return replace(trials, reward=np.where(shown == 1, trials.reward, np.nan))


def trial_numbers(trials: Trials, name: Hashable) -> Floats:
    """Give a column's number on each answered trial."""
    column = trials.table[find_column(trials.table, name)].iloc[trials.rows]
    values, unknown = numbers(column, trials.reading.decimal, TRUTH)
    if unknown:
        raise ValueError(
            f"Column {name!r} must hold a number, or true or false, on every answered trial. It "
            f"has {listing(unknown)}."
        )
    require_known_numbers(column, values, trials.reading)
    return values
