"""Check the command's input, and work out what its options leave unsaid."""

import keyword
import math
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from pcutils.trials import filters
from pcutils.trials.checked import Trials
from pcutils.trials.counts import tally
from pcutils.trials.files import read_trials
from pcutils.trials.labels import as_number
from pcutils.trials.learning import learning_trials
from pcutils.trials.names import (
    BLOCK,
    CONDITION,
    PARTICIPANT_LIKE,
    SOURCE,
    fold,
    listing,
    named,
    several,
)
from pcutils.trials.reader import check_trials
from pcutils.trials.sessions import to_sessions

#: The options that say how to open the files, which are keywords of `read_trials`.
OPENING = ("sep", "encoding", "sheet")
#: The options that say how to analyse the trials.
ANALYSIS = ("fit", "estimator", "unit", "miss_reward", "seed")
#: The options that name columns, by which `read_trials` can find a file's header.
ROLES = ("state", "action", "reward", "rt", "correct", "q", "participant", "conditions", "by")
#: States recur, so a column could hold them only if its values average this many rows each.
LEAST_ROWS_PER_STATE = 3
#: A numeric column with more values than this is a quantity, such as age, and not codes for groups.
MOST_GROUP_CODES = 5


def notebook_options(options: dict[str, Any]) -> dict[str, Any]:
    """Read and check the trials, and give the values that the notebook's template needs.

    The notebook reads the trials again, because it must run without the command. They are read
    here too so that bad input stops the command at once, with a plain message and before a kernel
    starts. The defaults that are written into the notebook also depend on them.

    Parameters
    ----------
    options : dict
        The parsed options of ``pcutils report``, apart from ``out``.

    Returns
    -------
    dict
        The paths ``files`` and ``q_file``; the keywords of `read_trials` as ``opening``, and of
        `check_trials` as ``reading``; the options in `ANALYSIS`; and the design's ``conditions``,
        ``n_conditions``, ``predictors`` and ``n_people``.
    """
    _check_options(options)
    files = [str(path.resolve()) for path in options["files"]]
    q_file = str(options["q_file"].resolve()) if options["q_file"] else None
    columns = _named_columns(options)
    opening = {name: options[name] for name in OPENING}
    opening["header"] = columns
    table = read_trials(files, **opening)

    if options["state"] is None:
        options = options | {"state": default_state(table, columns)}
    reading = _reading(options)
    reward_table = {"q": read_trials(q_file)} if q_file else {}
    trials = check_trials(table, **reading, **reward_table)
    _check_design(trials, options["fit"])
    print(f"Read {trials.design}.", flush=True)

    conditions = trials.conditions if options["conditions"] else default_conditions(trials)
    combinations = trials.by_condition.runs[conditions].drop_duplicates()
    return {
        "files": files,
        "opening": opening,
        "q_file": q_file,
        "reading": reading,
        **{name: options[name] for name in ANALYSIS},
        "conditions": conditions,
        "n_conditions": len(combinations),
        "predictors": default_predictors(trials),
        "n_people": trials.person.max() + 1,
    }


def _check_options(options: dict[str, Any]) -> None:
    """Refuse options that are wrong whatever the files hold."""
    if options["seed"] < 0:
        raise ValueError("--seed must be 0 or more.")
    if not math.isfinite(options["miss_reward"]):
        raise ValueError("--miss-reward must be a number.")
    if options["reward_range"] and not options["fit"]:
        raise ValueError("--reward-range applies only to --fit.")
    if options["q_file"] and options["q"]:
        raise ValueError("Give --q or --q-columns, not both.")


def _named_columns(options: dict[str, Any]) -> list[Hashable]:
    """List, once each, the columns that the options name."""
    columns: list[Hashable] = []
    for role in ROLES:
        columns += several(options[role])
    columns += [rule.column for rule in filters.parse(options["where"])]
    return list(dict.fromkeys(columns))


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    """Give the keywords of `check_trials`: every option that is set and has no other use."""
    other_uses = {"command", "files", "q_file", *OPENING, *ANALYSIS}
    reading = {name: value for name, value in options.items() if name not in other_uses}
    reading["rewards"] = dict(options["rewards"]) or None  # They are parsed as pairs.
    return {name: value for name, value in reading.items() if value is not None}


def _check_design(trials: Trials, fit: bool) -> None:
    """Take the first step of each analysis, only for the errors that it would raise."""
    trials.require_participant()
    if trials.participant and set(trials.participant) <= set(trials.conditions):
        raise ValueError("The participant and the condition must be different columns.")
    tally(trials.by_condition)
    if fit:
        to_sessions(learning_trials(trials, rt=None))


def default_state(table: pd.DataFrame, taken: Iterable[Hashable]) -> list[Hashable]:
    """Give the column named state, or none if no other column could hold states.

    `taken` lists the columns that have a role already. If any other could hold states, ask.
    """
    for name in table:
        if fold(name) == "state":
            return [name]

    other_roles = [*taken, SOURCE, *named(BLOCK, table), *named(PARTICIPANT_LIKE, table)]
    not_states = {fold(name) for name in other_roles}
    most_states = len(table) / LEAST_ROWS_PER_STATE
    possible = []
    for name, cells in table.items():
        recurring = 1 < cells.nunique() <= most_states
        if recurring and fold(name) not in not_states and "trial" not in fold(name):
            possible.append(name)
    if possible:
        raise ValueError(
            f"Name the column of states with --state; it may be one of {listing(possible)}. If "
            "there is only one state, give --state with no value."
        )
    return []


def default_conditions(trials: Trials) -> list[Hashable]:
    """Give the design's conditions, if they are fully crossed.

    Otherwise give one: a column named like a condition, or the last, or failing those a block.
    """
    n_levels = trials.runs[trials.conditions].nunique()
    varied = list(n_levels.index[n_levels > 1])
    if varied:
        combinations = trials.runs[varied].drop_duplicates()
        if len(combinations) == n_levels.prod():
            return varied

    named_as_conditions = named(CONDITION, trials.conditions)
    if named_as_conditions:
        return named_as_conditions[:1]
    blocks = [name for name in trials.runs if name not in [*trials.participant, SOURCE]]
    candidates = varied or trials.conditions or blocks
    return candidates[-1:]


def default_predictors(trials: Trials) -> str | None:
    """Write a formula of the design's columns that differ between people and not within them."""
    split = trials.by_condition
    identifiers = [name for name in trials.participant if name not in trials.conditions]
    terms = []
    for name, column in split.runs.drop(columns=identifiers).items():
        constant_within_people = column.groupby(split.person).nunique().max() == 1
        if constant_within_people and column.nunique() > 1 and name != SOURCE:
            terms.append(_formula_term(name, column))
    return f"~ {' + '.join(terms)}" if terms else None


def _formula_term(name: Hashable, column: pd.Series) -> str:
    """Write a column as a term of a formula, where ``Q`` quotes a name and ``C`` makes groups."""
    term = str(name)
    if not term.isidentifier() or keyword.iskeyword(term) or term in ("C", "Q"):
        term = f"Q({name!r})"
    numbers = column.map(str).map(as_number)
    is_quantity = column.nunique() > MOST_GROUP_CODES and numbers.notna().all()
    return term if is_quantity else f"C({term})"
