"""The checked table of trials and its design, which every measure and model receives."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcutils.trials.labels import Codes, Floats, Labels, Mask, combine, renumber, subdivide

#: The rewards that count as 0 and as 1, or "block". With None, the table's rewards decide.
RewardRange = tuple[float, float] | str | None


class Shown(NamedTuple):
    """Every trial, answered or not. The fields are those of `Trials`."""

    rows: Codes
    run: Codes
    state: Labels
    answered: Mask


class Cells(NamedTuple):
    """The combinations of a run, a state and an action that occur, sorted in that order."""

    of_trial: Codes  # (trials,): each answered trial's cell
    run: Codes  # (cells,)
    state: Codes  # (cells,)
    action: Codes  # (cells,)


class Order(NamedTuple):
    """What the table says about the order in which its trials were played."""

    counts: dict[Hashable, Floats]  # each count of trials, on every shown trial
    known: bool = False  # A count, or the user, vouches for the order.
    scrambled: bool = False  # A count shows that the rows were sorted, and can't undo that.
    doubt: str | None = None  # a question about a column that may or may not be a count


class Reading(NamedTuple):
    """What the user said about cells, for columns that are read later, such as predictors."""

    decimal: str | None = None  # the decimal mark
    similar: str | None = None  # whether labels such as f and F are the "same" or "different"
    real: tuple[Hashable, ...] = ()  # the columns in which NA or -999 is a real value
    where: tuple[str, ...] = ()  # the filters
    actions: tuple[Any, ...] = ()  # the real choices, if they were listed, taken or not


class RewardTable(NamedTuple):
    """The expected reward of each action on each answered trial. Trials of a kind share a row."""

    values: Floats  # kinds x actions: those of ``Trials.action``, and maybe more. NaN if unknown.
    kind: Codes  # each trial's row of ``values``
    by_trial: bool = False  # It was given for each trial, and so follows any drift or reversal.
    correct: Hashable = None  # the column of correct actions, if it came from one

    def by_state(self, trials: Codes, state: Codes) -> Floats:
        """Give Q, as states x actions: the mean row of ``values`` over each state's trials.

        `trials` are the positions of some trials, and `state` numbers their states from 0.
        """
        pair, pair_state, pair_kind = combine(state, self.kind[trials])
        share_of_state = np.bincount(pair) / np.bincount(state)[pair_state]
        q = np.zeros((state.max() + 1, self.values.shape[1]))
        np.add.at(q, pair_state, share_of_state[:, None] * self.values[pair_kind])
        return q


@dataclass(frozen=True, repr=False, eq=False)
class Trials:
    """The answered trials of a table. Runs may be interleaved, but each is in played order.

    A run is the trials over which learning carries on. A condition may change within a run, and
    the measures then report its levels apart. They use `by_condition`, in which each level of each
    run is a run of its own.
    """

    table: pd.DataFrame  # as it was given
    rows: Codes  # each trial's position in it
    run: Codes  # each trial's row of ``runs``
    state: Labels
    action: Labels
    reward: Floats | None  # NaN where it is unknown
    rt: Floats | None
    shown: Shown  # the same with the misses
    order: Order

    # The design.
    runs: pd.DataFrame  # the labels of every run, even one with nothing but misses
    run_columns: list[Hashable]  # what makes a run: `by_condition` adds to ``runs``, not to this
    participant: list[Hashable]  # the columns of ``runs`` that together name a person
    conditions: list[Hashable]  # the columns by which results are compared
    splits: list[Labels]  # the conditions that are not columns of ``runs``, on every shown trial
    pool: list[Hashable]  # the columns across whose levels a run is said to carry on
    reward_range: RewardRange
    participant_question: str | None  # for the analyses that need to know who is who

    reward_name: Hashable  # the column of rewards
    rt_name: Hashable  # the column of response times
    reading: Reading
    left_out: dict[str, int]  # rows that are not trials, by reason
    notes: list[str]  # what was settled without asking
    n_actions: Floats | None = None  # on offer in each run, if the user said
    q: RewardTable | None = None  # if the user gave one
    options: Codes | None = None  # a row for each trial: the codes of its options, or -1
    learner_keywords: dict[str, Any] = field(default_factory=dict)  # options= and feedback=

    def __repr__(self) -> str:
        return f"<{self.design}>"

    @property
    def design(self) -> str:
        """The design in one sentence, in which a misreading shows at once."""
        parts = self.by_condition
        n_levels = parts.runs[self.conditions].groupby(parts.person).nunique()
        between = [name for name in self.conditions if n_levels[name].max() == 1]
        within = [name for name in self.conditions if n_levels[name].max() > 1]

        n_people = self.person.max() + 1
        sentence = "1 person" if n_people == 1 else f"{n_people:,} people"
        n_groups = len(parts.runs[between].drop_duplicates())
        if between and n_groups > 1:
            sentence += f" in {n_groups:,} groups"

        runs = _span(np.bincount(self.person), "run")
        trials = _span(np.bincount(self.shown.run), "trial")
        each = " each" if n_people > 1 else ""
        sentence += f", with {runs}{each} of {trials}"
        if within:
            n_conditions = len(parts.runs[within].drop_duplicates())
            sentence += f", and {n_conditions:,} conditions within people"
        if self.reward is not None:
            sentence += f"; rewards from {np.nanmin(self.reward):zg} to {np.nanmax(self.reward):zg}"
        return sentence

    @cached_property
    def by_condition(self) -> "Trials":
        """The same trials, with each run split into a part for each of its conditions.

        The parts take the place of the runs, so ``runs`` gains a column for each of ``splits``.
        """
        if not self.splits:
            return self
        part = self.shown.run
        parts = self.runs
        for labels in self.splits:
            part, parts = subdivide(part, parts, labels)

        n_actions = None
        if self.n_actions is not None:
            run_of_part = np.zeros(len(parts), np.intp)
            run_of_part[part] = self.shown.run
            n_actions = self.n_actions[run_of_part]
        return replace(
            self,
            run=part[self.shown.answered],
            shown=self.shown._replace(run=part),
            runs=parts,
            splits=[],
            n_actions=n_actions,
        )

    @property
    def n_missed(self) -> Codes:
        """The number of misses in each run."""
        return np.bincount(self.shown.run[~self.shown.answered], minlength=len(self.runs))

    @property
    def person(self) -> Codes:
        """The number of each run's participant."""
        if not self.participant:
            return np.zeros(len(self.runs), np.intp)
        people = self.runs.groupby(self.participant, sort=False, observed=True, dropna=False)
        return people.ngroup().to_numpy()

    @property
    def cells(self) -> Cells:
        """The cells of the table of runs x states x actions that hold any trial."""
        n_states = len(self.state.texts)
        n_actions = len(self.action.texts)
        shape = (len(self.runs), n_states, n_actions)
        flat_index = (self.run * n_states + self.state.codes) * n_actions + self.action.codes
        of_trial, occupied = renumber(flat_index, math.prod(shape))
        run, state, action = np.unravel_index(occupied, shape)
        return Cells(of_trial, run, state, action)

    def labelled(self, measures: pd.DataFrame, run: Any = slice(None)) -> pd.DataFrame:
        """Put the labels of its run before each row of a table of measures.

        `run` gives each row's run. By default there is a row for each run, in order. A column of
        labels that has the name of a measure gets the suffix ``_group``.
        """
        clashes = {name: f"{name}_group" for name in self.runs if name in measures}
        labels = self.runs.iloc[run].rename(columns=clashes)
        return pd.concat([labels.set_axis(measures.index), measures], axis=1)

    def require_participant(self) -> None:
        """Ask, if the table leaves it in doubt who played."""
        if self.participant_question:
            raise ValueError(self.participant_question)


def _span(counts: Codes, noun: str) -> str:
    """Write some counts as "1 run", "2 runs" or "2 to 4 runs"."""
    least = counts.min()
    most = counts.max()
    number = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return f"{number} {noun}" if most == 1 else f"{number} {noun}s"
