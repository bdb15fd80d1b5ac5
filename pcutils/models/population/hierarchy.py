"""One model bound to many participants: what each person has, and how it reaches the learner.

A person's *coefficients* give their *values* on the link scale, and the link maps those into the
parameters' ranges. Without a predictor within people, there is one of each for each parameter.

The population's *effects* say what is expected of each person's coefficients. A *spread* is the SD
of one coefficient about that, among the people of one group. Of a parameter's formula, the *terms*
each have an effect, and the *conditions* each have a coefficient: they are the intercept, and the
terms that vary within people.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from copy import copy
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import structured_to_unstructured
from scipy.linalg import block_diag

from pcutils.models.likelihood import Likelihood
from pcutils.models.model import Model
from pcutils.models.population.distribution import Structure
from pcutils.models.population.link import Link, normal_prior
from pcutils.models.population.metropolis import Score
from pcutils.models.population.regression import Regression, regression, require_distinct_terms
from pcutils.models.population.scoring import Scoring
from pcutils.models.splits import with_splits
from pcutils.trials.checked import Trials
from pcutils.trials.coding import checksum
from pcutils.trials.sessions import Session, to_sessions

Predictors: TypeAlias = str | Mapping[str, str | None] | None

#: The prior SD of a population's mean on the link scale. It covers the whole of a range.
MEAN_SD = 2.0
#: The prior SD of an effect on the link scale, per SD of its predictor.
EFFECT_SD = 1.0
#: Time grows with the cube of the number of coefficients that a person has.
MOST_COEFFICIENTS = 50
NO_PREDICTORS = "~ 1"
FINGERPRINT_DIGITS = 4


class Member(NamedTuple):
    """One parameter of the population. Each level of a split parameter is one."""

    name: str
    parent: str  # its name in the model
    regression: Regression
    runs: np.ndarray  # a mask of the runs in which it applies
    link: Link  # into its average range
    coefficients: slice  # its place among a person's coefficients
    effects: slice  # its place among the population's effects

    def by_term(self, effects: np.ndarray) -> np.ndarray:
        """Turn ... x the population's effects into ... x the coefficients of this one's terms."""
        return effects[..., self.effects] @ self.regression.to_terms.T


class Hierarchy:
    """A model, with the sessions and the predictors of a population.

    Attributes
    ----------
    members : list of Member
    names : list of str
        The values that anyone has, such as ``beta_drug`` and ``beta_placebo``.
    has : ndarray
        People x names: whether the person has that value.
    to_values : ndarray
        People x coefficients x names: how each coefficient adds to each value on the link scale.
    link : Link
        From people x names on the link scale into each person's own ranges.
    splits : dict of str to list of str
        The columns by which predictors within people split the model's parameters.
    spreads : list of tuple
        The coefficient and the group's label of each spread.
    """

    def __init__(self, trials: Trials, model: Model, predictors: Predictors) -> None:
        self.model = model
        self.sessions = to_sessions(trials, [model])
        runs = [session.runs for session in self.sessions]
        self.person = np.repeat(np.arange(len(runs)), [len(own) for own in runs])

        self.formulas = formulas_of(model, predictors)
        by_formula = {text: regression(trials, runs, text) for text in set(self.formulas.values())}
        regressions = {name: by_formula[text] for name, text in self.formulas.items()}
        self.splits = _splits(model, regressions, self.sessions)
        split_model = with_splits(model, self.splits)
        if self.splits:
            self.sessions = to_sessions(trials, [split_model])
        self.likelihoods = [Likelihood(split_model, session) for session in self.sessions]

        self.members = self._members(regressions)
        self._lay_out_values(split_model)
        self.structure = self._structure()
        self.scoring = Scoring(self.likelihoods, self.names)
        for likelihood in self.likelihoods:  # A user's learner is vetted on its first score.
            likelihood.scores(np.empty((0, len(likelihood.names))))

    def _value_names(self, model: Model, parent: str) -> np.ndarray:
        """Name the value that a parameter takes in every run."""
        by = model.parameters[parent].split_by
        return np.concatenate([session.value_names(parent, by) for session in self.sessions])

    def _members(self, regressions: dict[str, Regression]) -> list[Member]:
        """List the parameters, and give each its run of the coefficients and of the effects."""
        members = []
        n_coefficients = n_effects = 0
        for parent, own in regressions.items():
            names = self._value_names(self.model, parent)
            for name in np.unique(names).tolist():
                runs = names == name
                require_distinct_terms(own.terms[runs], self.person[runs], f" with {name}")
                coefficients = slice(n_coefficients, n_coefficients + own.conditions.shape[1])
                effects = slice(n_effects, n_effects + own.terms.shape[1])
                link = self._average_link(parent, runs)
                members.append(Member(name, parent, own, runs, link, coefficients, effects))
                n_coefficients = coefficients.stop
                n_effects = effects.stop
        if n_coefficients > MOST_COEFFICIENTS:
            raise ValueError(
                f"Each person would have {n_coefficients} coefficients, and the limit is "
                f"{MOST_COEFFICIENTS}. Split fewer parameters, or give fewer of them a predictor "
                "that varies within people."
            )
        return members

    def _average_link(self, parent: str, runs: np.ndarray) -> Link:
        """Give the link into the average person's range. Bounds from a column can differ by run."""
        slot = list(self.model.parameters).index(parent)
        # `source` says which of a person's free parameters this one is, in each of their blocks.
        low = np.concatenate([own.low[own.source[:, slot]] for own in self.likelihoods])
        high = np.concatenate([own.high[own.source[:, slot]] for own in self.likelihoods])
        bounds = pd.DataFrame({"low": low, "high": high})[runs]
        average = bounds.groupby(self.person[runs]).mean().mean()
        skew = np.ravel(self.model.parameters[parent].skew)[0]  # Of a pair, the first applies.
        return Link(average["low"], average["high"], skew)

    def _lay_out_values(self, split_model: Model) -> None:
        """Set `names`, `has`, `to_values` and `link`."""
        by_run = [self._value_names(split_model, member.parent) for member in self.members]
        self.names: list[str] = []
        skews = []
        for member, names in zip(self.members, by_run, strict=True):
            own = np.unique(names[member.runs]).tolist()
            self.names += own
            skews += [member.link.skew] * len(own)

        shape = len(self.sessions), len(self.names)
        self.to_values = np.zeros((shape[0], self.members[-1].coefficients.stop, shape[1]))
        for member, names in zip(self.members, by_run, strict=True):
            value = pd.Index(self.names).get_indexer(names[member.runs])
            conditions = member.regression.conditions[member.runs]
            self.to_values[self.person[member.runs], member.coefficients, value] = conditions

        low = np.full(shape, np.nan)
        high = np.full(shape, np.nan)
        for i, likelihood in enumerate(self.likelihoods):
            value = [self.names.index(name) for name in likelihood.names]
            low[i, value] = likelihood.low
            high[i, value] = likelihood.high
        self.has = ~np.isnan(low)
        self.link = Link(low, high, np.array(skews))

    def _structure(self) -> Structure:
        """Stack the members' regressions, and set `spreads`."""
        # The design is people x coefficients x effects. No parameter has another's effects.
        expectations = [member.regression.expectation for member in self.members]
        design = np.array([block_diag(*own) for own in zip(*expectations, strict=True)])

        effect_mean = np.zeros(design.shape[2])
        effect_sd = np.full(design.shape[2], EFFECT_SD)
        is_intercept = np.zeros(design.shape[2], bool)
        for member in self.members:
            is_intercept[member.effects.start] = True
            shapes = self.model.parameters[member.parent].prior
            mean, sd = normal_prior(member.link, shapes) if shapes else (0, MEAN_SD)
            effect_mean[member.effects.start] = mean
            effect_sd[member.effects.start] = sd

        # Each parameter's formula may divide people into other groups. Number all the spreads.
        self.spreads: list[tuple[int, str]] = []
        spread_of_person = np.empty(design.shape[:2], int)
        for member in self.members:
            labels, label_of_person = np.unique(member.regression.groups, return_inverse=True)
            for coefficient in range(member.coefficients.start, member.coefficients.stop):
                spread_of_person[:, coefficient] = len(self.spreads) + label_of_person
                self.spreads += [(coefficient, label) for label in labels]
        # For the sampler, a group is the people who share all their spreads.
        spread_of, group = np.unique(spread_of_person, axis=0, return_inverse=True)
        return Structure(design, group.ravel(), spread_of, effect_mean, effect_sd, is_intercept)

    @property
    def coding(self) -> pd.DataFrame:
        """The columns of a table of fits that say who was fitted, and how."""
        rows = [
            {"participant": session.participant, "model": self.model.name, **session.coding}
            for session in self.sessions
        ]
        table = pd.DataFrame(rows)
        return table.assign(splits=json.dumps(self.splits)) if self.splits else table

    @property
    def coefficient_names(self) -> list[str]:
        """A person's coefficients, such as ``beta`` and their own effect ``beta:dose``."""
        return [
            member.name if term == "Intercept" else f"{member.name}:{term}"
            for member in self.members
            for term in member.regression.conditions
        ]

    @property
    def fingerprint(self) -> int:
        """A checksum that tells this posterior from that of other trials, models or predictors."""
        session = self.scoring.session
        structure = self.structure
        numbers = [structured_to_unstructured(session.blocks), session.state, session.action]
        numbers += [session.reward, session.rt, session.options]
        numbers += [*session.columns.values(), self.scoring.source, self.scoring.fixed, *self.link]
        numbers += [structure.design, structure.group, structure.effect_mean, structure.effect_sd]
        numbers += [self.to_values]
        # Rounded, because the last digits of a decomposition differ between machines.
        rounded = np.concatenate([np.ravel(each) for each in numbers]).round(FINGERPRINT_DIGITS)
        names = " ".join([self.model.name, self.model.response.name, *self.coefficient_names])
        return zlib.crc32(names.encode(), checksum(np.nan_to_num(rounded + 0.0, nan=np.inf)))

    def only(self, blocks: Sequence[np.ndarray]) -> "Hierarchy":
        """Return a copy that scores only a mask of each person's blocks."""
        part = copy(self)
        kept = [own.only(mask) for own, mask in zip(self.likelihoods, blocks, strict=True)]
        part.scoring = Scoring(kept, self.names)
        return part

    def values(self, people: np.ndarray) -> np.ndarray:
        """Turn ... x people x coefficients into ... x people x names, on the link scale."""
        return _values(people, self.to_values)

    def scorer(self, who: np.ndarray, threads: Executor | None = None, n_threads: int = 1) -> Score:
        """Return the function from sets x `who` x coefficients to log-likelihoods."""
        score = self.scoring.of(who, threads, n_threads)
        link = Link(self.link.low[who], self.link.high[who], self.link.skew)
        to_values = self.to_values[who]
        return lambda people: score(link(_values(people, to_values)))


def _values(people: np.ndarray, to_values: np.ndarray) -> np.ndarray:
    by_person = people.reshape(-1, *people.shape[-2:]).swapaxes(0, 1) @ to_values
    return by_person.swapaxes(0, 1).reshape(*people.shape[:-1], -1)


def formulas_of(model: Model, predictors: Predictors) -> dict[str, str]:
    """Give the formula of each of a model's free parameters."""
    free = model.free
    if not free:
        raise ValueError(f"{model.name} has no free parameter to fit.")
    given = predictors if isinstance(predictors, Mapping) else dict.fromkeys(free, predictors)
    for name, formula in given.items():
        if not isinstance(formula, str | None):
            raise TypeError(
                "predictors must be a formula, such as '~ group', or a dict with one for each "
                f"parameter, not {predictors!r}."
            )
        if name not in free:
            raise ValueError(f"{model.name} has no free parameter {name!r}. It has {free}.")
    return {name: given.get(name) or NO_PREDICTORS for name in free}


def _splits(
    model: Model, regressions: dict[str, Regression], sessions: list[Session]
) -> dict[str, list[str]]:
    """Say by which columns each parameter must be split, to follow its predictors."""
    n_block_labels = len(np.unique(np.concatenate([own.settings["block"] for own in sessions])))
    splits = {}
    for name, own in regressions.items():
        if own.within:
            # A column names the values unless it has gaps, or more values than there are blocks.
            conditions = own.predictors[own.within].drop_duplicates()
            can_name = len(conditions) <= n_block_labels and conditions.notna().all(axis=None)
            columns = own.within if can_name else ["block"]
            splits[name] = list(dict.fromkeys([*model.parameters[name].split_by, *columns]))
    return splits
