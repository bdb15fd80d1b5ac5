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
        task = {"q": None, "correct": trials.q.correct if trials.q else None}
        if "rt" in reading and reading["rt"] is None:
            trials = replace(trials, rt=None)
        checked = as_trials(trials, **reading)
    elif isinstance(trials, pd.DataFrame):
        names = option_columns(trials, options, reading.get("action", "action"))
        task = {"q": reading.get("q"), "correct": reading.get("correct")}
        checked = _from_table(trials, bool(names), feedback is not None, reading)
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
        checked = replace(checked, q=supplied_table(checked, **task) or checked.q)
    return checked


def _from_table(
    table: pd.DataFrame, has_options: bool, has_feedback: bool, reading: dict[str, Any]
) -> Trials:
    reading = dict(reading)
    if reading.get("by") is None:
        reading = {"participant": "participant", "block": "block"} | reading
    elif "participant" in table and not named(PARTICIPANT_LIKE, several(reading["by"])):
        reading = {"participant": "participant"} | reading
    if has_options:
        reading["n_actions"] = len(table)  # The options settle every question about actions.
        reading["q"] = reading["correct"] = None
    if has_feedback:
        reading["rewards"] = {"": np.nan} | dict(reading.get("rewards") or {})
        reading["correct"] = None
    return as_trials(table, **reading, learning=True)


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
    designs = pd.Series(fits.get("design") if "checksum" in fits else None).unique()
    if len(designs) == 1 and pd.notna(designs[0]):
        reading = json.loads(designs[0]) | reading
    if isinstance(trials, pd.DataFrame):
        reading = getattr(fits, "attrs", {}).get("reading", {}) | reading
    return reading
