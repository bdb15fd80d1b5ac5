"""Check trials as learners need them: with the defaults of `fit`, its options and its feedback."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pcutils.trials.checked import Trials
from pcutils.trials.labels import spelling
from pcutils.trials.names import PARTICIPANT_LIKE, named, several
from pcutils.trials.options import option_columns, with_feedback, with_options
from pcutils.trials.reader import as_trials
from pcutils.trials.reward_tables import supplied_table

#: The answers to questions about a table, which a table of fits keeps until it is saved.
REMEMBERED = (
    *("missed", "similar", "no_state", "rewards", "decimal", "actions"),
    *("order", "pool", "within", "real"),
)


def learning_trials(
    trials: pd.DataFrame | Trials, options: Any = None, feedback: Hashable = None, **reading: Any
) -> Trials:
    """Check trials with the defaults of `fit`, and its keywords ``options`` and ``feedback``."""
    if isinstance(trials, Trials):
        has_options = trials.options is not None
        names = [] if has_options else option_columns(trials.table, options, trials.action.name)
        q = None  # Checked trials keep their table, unless it came from correct actions.
        correct = trials.q.correct if trials.q else None
        if "rt" in reading and reading["rt"] is None:
            trials = replace(trials, rt=None)
        checked = as_trials(trials, **reading)
    elif isinstance(trials, pd.DataFrame):
        names = option_columns(trials, options, reading.get("action", "action"))
        q = reading.get("q")
        correct = reading.get("correct")
        reading = _with_usual_runs(trials, reading)
        if names:
            reading = _before_options(trials, reading)
        if feedback is not None:
            reading = _before_feedback(reading)
        checked = as_trials(trials, **reading, learning=True)
    else:
        raise TypeError("The trials must be a pandas DataFrame; read_trials(path) gives one.")

    keywords = _as_stored(options, names, feedback) | checked.learner_keywords
    checked = replace(checked, learner_keywords=keywords)
    if names:
        sides = list(options) if isinstance(options, Mapping) else None
        checked = with_options(checked, names, sides)
    if feedback is not None:
        checked = with_feedback(checked, feedback)
    if names or feedback is not None:  # Only now are the actions and their rewards known.
        table = supplied_table(checked, q, correct)
        checked = replace(checked, q=table or checked.q)
    return checked


def _with_usual_runs(table: pd.DataFrame, reading: dict[str, Any]) -> dict[str, Any]:
    """Take runs from the columns ``participant`` and ``block``, where the user names no others."""
    if reading.get("by") is None:
        return {"participant": "participant", "block": "block"} | reading
    if "participant" in table and not named(PARTICIPANT_LIKE, several(reading["by"])):
        return {"participant": "participant"} | reading
    return reading


def _before_options(table: pd.DataFrame, reading: dict[str, Any]) -> dict[str, Any]:
    """Adapt the keywords of `check_trials`, which knows nothing of options, to a table with some.

    It would ask about an action 0, a rare action, or states with actions of their own. The options
    answer all that, and it asks none of it if the stated number of actions covers those it sees. So
    a number that always does is stated, and `with_options` clears it.

    The reward table must wait too, since it is about the options, and the actions may be keys.
    """
    enough_for_any_actions = len(table)  # No table has more actions than rows.
    return reading | {"n_actions": enough_for_any_actions, "q": None, "correct": None}


def _before_feedback(reading: dict[str, Any]) -> dict[str, Any]:
    """Adapt the keywords of `check_trials` to a table in which some trials have no feedback.

    Their rewards may be empty. What correct actions pay must wait until those trials are known.
    """
    meanings = {"": np.nan} | dict(reading.get("rewards") or {})
    return reading | {"rewards": meanings, "correct": None}


def _as_stored(options: Any, names: list[Hashable], feedback: Hashable) -> dict[str, Any]:
    """Give ``options`` and ``feedback``, where given, in a form that JSON keeps."""
    keywords: dict[str, Any] = {}
    if isinstance(options, Mapping):
        keywords["options"] = {spelling(side): name for side, name in options.items()}
    elif options is not None:
        keywords["options"] = names
    if feedback is not None:
        keywords["feedback"] = feedback
    return keywords


def remembered(reading: dict[str, Any]) -> dict[str, Any]:
    """Give the keywords that a table of fits keeps in its ``attrs``, for `as_fitted`."""
    return {name: reading[name] for name in REMEMBERED if name in reading}


def as_fitted(trials: pd.DataFrame | Trials, fits: Any, reading: dict[str, Any]) -> dict[str, Any]:
    """Add to `reading` the keywords with which a table of fits read its own trials."""
    if "checksum" in fits:  # It came from a fit, so a column named "design" is not the user's own.
        designs = pd.Series(fits.get("design")).unique()
        if len(designs) == 1 and pd.notna(designs[0]):
            reading = json.loads(designs[0]) | reading
    if isinstance(trials, pd.DataFrame):  # Checked trials have had their questions answered.
        answers = getattr(fits, "attrs", {}).get("reading", {})
        reading = answers | reading
    return reading
