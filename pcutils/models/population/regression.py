"""How one parameter depends on the predictors, between people and within them.

On the link scale, person ``i`` has the value ``conditions[run] @ own[i]`` in a run. Their own
coefficients ``own[i]`` are their average, and their own effect of each term that varies within
people. Those are normal about ``expectation[i] @ effects``. In lme4's notation this is
``~ group * dose + (1 + dose | person)``.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy
from scipy.linalg import qr

from pcutils.models.population.columns import Columns, read_columns
from pcutils.models.population.factors import Curve, Factors
from pcutils.models.population.formulas import Formula, explained
from pcutils.trials.checked import Trials
from pcutils.trials.labels import spelling

#: A group with fewer people says too little about a spread. Such groups share one.
SMALLEST_GROUP = 5
#: The label of the one group that there is when no predictor divides people.
EVERYONE = "all"
#: A column is redundant if the ones before it leave less than this share of its length.
REDUNDANT = 1e-7


class Regression(NamedTuple):
    """One formula, evaluated on each person's runs in turn."""

    predictors: pd.DataFrame  # runs x the columns that the formula reads
    within: list[str]  # those of them that vary within people
    terms: pd.DataFrame  # runs x terms: the design matrix of the population
    bases: np.ndarray  # terms x terms: the design row of the person in whom each term is reported
    curves: list[Curve]
    conditions: pd.DataFrame  # runs x own coefficients: 1, then each term within people, in SDs
    condition_sd: np.ndarray  # the SD by which each of those was divided
    expectation: np.ndarray  # people x own coefficients x effects
    to_terms: np.ndarray  # terms x effects: the effects are those of orthonormal columns
    groups: np.ndarray  # the label of the group whose spreads each person has


def regression(trials: Trials, runs: Sequence[np.ndarray], text: str) -> Regression:
    """Evaluate a formula on the runs of each person."""
    with explained(text, trials.table.columns):
        formula = Formula(text, trials.table.columns)
        columns = read_columns(
            trials, formula.columns, runs, formula.as_groups, formula.main_effects
        )
        factors = Factors(formula, columns)
        everything = factors.matrix(formula.terms)
        within_parts = [list(filter(factors.is_within, term)) for term in formula.terms]
        within = factors.matrix(within_parts)

    sources = _sources(everything, factors)
    kept = ~_droppable(everything, sources, factors)
    terms = everything.loc[:, kept].rename(columns=factors.label)
    require_distinct_terms(terms, columns.person, "")

    # Each person counts once, however many conditions they were in.
    weight = 1 / np.bincount(columns.person)[columns.person] / len(runs)
    conditions, condition_sd = _standardised(within.loc[:, ~_redundant(within)], weight)
    conditions = conditions.rename(columns=factors.label)
    by_term = _expectation(factors, everything, conditions.to_numpy())

    # With orthonormal columns, the priors are the same whatever the predictors' units or coding.
    triangle = np.linalg.qr(terms.to_numpy() * np.sqrt(weight)[:, None]).R
    to_terms = np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None])
    expectation = by_term[:, :, kept] @ to_terms
    bases = _bases(terms, list(compress(sources, kept)), columns)

    def by_run(table: pd.DataFrame) -> pd.DataFrame:
        return table.iloc[columns.case].reset_index(drop=True)

    return Regression(
        predictors=by_run(columns.as_given),
        within=columns.within,
        terms=by_run(terms),
        bases=bases,
        curves=factors.curves,
        conditions=by_run(conditions),
        condition_sd=condition_sd,
        expectation=expectation,
        to_terms=to_terms,
        groups=_groups(factors),
    )


def require_distinct_terms(terms: pd.DataFrame, person: np.ndarray, whose: str) -> None:
    """Refuse terms that these runs can't tell apart, or that leave nothing to show a spread."""
    n_people = len(np.unique(person))
    n_between = int((terms.groupby(person).nunique().max() == 1).sum())
    if n_people <= n_between:
        raise ValueError(
            f"A population with {n_between} term(s) needs more participants{whose} than "
            f"{n_people}. pcutils.fit fits people one at a time."
        )
    redundant = _redundant(terms)
    if redundant.any():
        raise ValueError(
            f"The predictor {terms.columns[redundant][0]} is the same in all blocks{whose}, or is "
            "collinear with the other predictors. Leave it out. A dict of formulas can do so for "
            "one parameter alone."
        )


def _redundant(matrix: pd.DataFrame) -> np.ndarray:
    """Mark the columns that are combinations of earlier ones."""
    basis = np.empty((len(matrix), 0))
    redundant = []
    for column in matrix.to_numpy().T:
        rest = column - basis @ (basis.T @ column)
        redundant.append(np.linalg.norm(rest) <= REDUNDANT * np.linalg.norm(column))
        if not redundant[-1]:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return np.array(redundant)


def _sources(matrix: pd.DataFrame, factors: Factors) -> list[set[str]]:
    """Give the predictors that each column of a matrix reads."""
    sources = []
    for term, columns in matrix.design_info.term_slices.items():
        reads = [factors.formula.reads[factors.label(factor.name())] for factor in term.factors]
        sources += [set().union(*reads)] * (columns.stop - columns.start)
    return sources


def _droppable(matrix: pd.DataFrame, sources: list[set[str]], factors: Factors) -> np.ndarray:
    """Mark the columns that are redundant through no fault of the formula.

    A spline's basis may add up to the intercept. And if a predictor applies to some groups alone,
    its interaction with the group leaves a slope for each of those, and no main effect.
    """
    bends = {label for curve in factors.curves for label in curve.bends if label.endswith("]")}
    in_a_basis = [any(bend in factors.label(column) for bend in bends) for column in matrix]
    rank = np.array(in_a_basis, int)  # Of two columns that are alike, the one of higher rank goes.
    for name, partial in factors.columns.partial.items():
        with_group = np.array([{name, partial.groups} <= own for own in sources])
        if with_group.any():
            rank[[name in own for own in sources]] = 2
            rank[with_group] = 1

    order = np.argsort(rank, kind="stable")
    redundant = np.empty(len(rank), bool)
    redundant[order] = _redundant(matrix.iloc[:, order])
    return redundant & (rank > 0)


def _bases(terms: pd.DataFrame, sources: list[set[str]], columns: Columns) -> np.ndarray:
    """Report a term in the person at the intercept, unless it does not apply to that person."""
    bases = np.zeros((terms.shape[1], terms.shape[1]))
    bases[:, 0] = 1
    for name, partial in columns.partial.items():
        of_groups = np.array([own == {partial.groups} for own in sources])
        in_reference = (terms.loc[:, of_groups] == 0).all(axis=1)
        if (in_reference & partial.applies).any():
            continue
        for j in np.flatnonzero([name in own for own in sources]):
            changed = partial.applies & (terms.iloc[:, j] != 0)
            bases[j, of_groups] = terms.loc[changed, of_groups].mean()
    return bases


def _standardised(within: pd.DataFrame, weight: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Centre and scale all columns but the intercept, and give their SDs too."""
    centred = within - weight @ within
    centred["Intercept"] = 1.0
    sd = np.sqrt(weight @ centred.to_numpy() ** 2)
    return centred / sd, sd


def _expectation(factors: Factors, matrix: pd.DataFrame, conditions: np.ndarray) -> np.ndarray:
    """Give people x own coefficients x terms: what a unit of each term adds to each coefficient.

    Put each person in just enough conditions to fix their coefficients, and solve for those. It
    makes no difference whether the person was ever in them.
    """
    person = factors.columns.person
    first_cases = np.unique(person, return_index=True)[1]
    n_own = conditions.shape[1]
    if n_own == 1:
        return matrix.to_numpy()[first_cases, None]

    _, _, by_novelty = qr(conditions.T, mode="economic", pivoting=True)
    enough = by_novelty[:n_own]
    data = factors.data(first_cases.repeat(n_own), np.tile(enough, len(first_cases)))
    (imagined,) = patsy.build_design_matrices([matrix.design_info], data)
    imagined = np.asarray(imagined).reshape(len(first_cases), n_own, -1)
    expectation = np.linalg.solve(conditions[enough], imagined)

    rebuilt = np.einsum("cj,cjt->ct", conditions, expectation[person])
    if not np.allclose(rebuilt, matrix, atol=REDUNDANT * np.abs(matrix.to_numpy()).max()):
        raise ValueError(
            "Compute the formula's categories as columns of the table, and name those."
        )
    return expectation


def _groups(factors: Factors) -> np.ndarray:
    """Label each person by the categories that divide people, as in ``"patient, site 2"``."""
    first_cases = np.unique(factors.columns.person, return_index=True)[1]
    between = [name for name in factors.groupings if not factors.is_within(name)]
    if not between:
        return np.full(len(first_cases), EVERYONE, object)
    parts = []
    for factor in between:
        part = pd.Series(factors.groupings[factor]).map(spelling)
        unknown = factors.columns.as_given[factors.formula.reads[factor]].isna().any(axis=1)
        parts.append(part.mask(unknown, "")[first_cases])
    labels = pd.Series([", ".join(filter(None, own)) for own in zip(*parts, strict=True)])
    small = labels.groupby(labels).transform("size") < SMALLEST_GROUP
    shared = EVERYONE if small.all() else "; ".join(sorted(labels[small].unique()))
    return labels.mask(small, shared).to_numpy(object)
