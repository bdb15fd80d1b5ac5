"""How one parameter depends on the predictors, between people and within them.

On the link scale, person ``i`` has the value ``conditions[run] @ own[i]`` in a run. Their own
coefficients ``own[i]`` are their average, and their own effect of each term that varies within
people. Those are normal about ``expectation[i] @ effects``. In lme4's notation this is
``~ group * dose + (1 + dose | person)``.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy
from scipy.linalg import qr

from pcutils.models.population.columns import read_columns
from pcutils.models.population.formulas import Factors, Formula, explained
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

    formula: str
    predictors: pd.DataFrame  # runs x the columns that the formula reads
    within: list[str]  # those of them that vary within people
    terms: pd.DataFrame  # runs x terms: the design matrix of the population
    conditions: pd.DataFrame  # runs x own coefficients: 1, then each term within people, in SDs
    condition_sd: np.ndarray  # the SD by which each of those was divided
    expectation: np.ndarray  # people x own coefficients x effects
    to_terms: np.ndarray  # terms x effects: the effects are those of orthonormal columns
    groups: np.ndarray  # the label of the group whose spreads each person has


def regression(trials: Trials, runs: Sequence[np.ndarray], text: str) -> Regression:
    """Evaluate a formula on the runs of each person."""
    with explained(text, trials.table.columns):
        formula = Formula(text, trials.table.columns)
        columns = read_columns(trials, formula.columns, runs, formula.as_groups)
        factors = Factors(formula, columns)
        everything = factors.matrix(formula.terms)
        within_parts = [list(filter(factors.is_within, term)) for term in formula.terms]
        within = factors.matrix(within_parts)

    # Each person counts once, however many runs they have.
    weight = 1 / np.bincount(columns.person)[columns.person] / len(runs)
    conditions, condition_sd = _standardised(within.loc[:, ~_redundant(within)], weight)
    kept = ~_droppable(everything, factors)
    terms = everything.loc[:, kept].rename(columns=factors.label)
    require_distinct_terms(terms, columns.person, "")

    # With orthonormal columns, the priors are the same whatever the predictors' units or coding.
    triangle = np.linalg.qr(terms.to_numpy() * np.sqrt(weight)[:, None]).R
    to_terms = np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None])
    by_term = _expectation(factors, everything, conditions.to_numpy())
    return Regression(
        formula=text,
        predictors=columns.as_given,
        within=columns.within,
        terms=terms,
        conditions=conditions.rename(columns=factors.label),
        condition_sd=condition_sd,
        expectation=by_term[:, :, kept] @ to_terms,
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
            "collinear with the other predictors. Leave it out."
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


def _droppable(matrix: pd.DataFrame, factors: Factors) -> np.ndarray:
    """Mark the columns that are redundant through no fault of the formula.

    A spline's basis may add up to the intercept. And a predictor that varies in one group alone
    has no interaction with the group.
    """
    reads = factors.formula.reads
    excused = np.zeros(matrix.shape[1], bool)
    for term, columns in matrix.design_info.term_slices.items():
        names = [factor.name() for factor in term.factors]
        is_basis = any(
            factors.numeric[name].shape[1] > 1 for name in factors.numeric.keys() & names
        )
        in_one_group = any(set(reads[name]) & set(factors.columns.one_group) for name in names)
        excused[columns] = is_basis or (in_one_group and len(names) > 1)

    # Take the excused columns last, so that it is they that count as redundant.
    order = np.argsort(excused, kind="stable")
    redundant = np.empty_like(excused)
    redundant[order] = _redundant(matrix.iloc[:, order])
    return redundant & excused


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
    first_runs = np.unique(person, return_index=True)[1]
    n_own = conditions.shape[1]
    if n_own == 1:
        return matrix.to_numpy()[first_runs, None]

    _, _, by_novelty = qr(conditions.T, mode="economic", pivoting=True)
    enough = by_novelty[:n_own]
    data = factors.data(first_runs.repeat(n_own), np.tile(enough, len(first_runs)))
    (imagined,) = patsy.build_design_matrices([matrix.design_info], data)
    imagined = np.asarray(imagined).reshape(len(first_runs), n_own, -1)
    return np.linalg.solve(conditions[enough], imagined)


def _groups(factors: Factors) -> np.ndarray:
    """Label each person by the categories that divide people, as in ``"patient, site 2"``."""
    first_runs = np.unique(factors.columns.person, return_index=True)[1]
    between = [name for name in factors.groupings if not factors.is_within(name)]
    if not between:
        return np.full(len(first_runs), EVERYONE, object)
    levels = zip(*(factors.groupings[name][first_runs] for name in between), strict=True)
    labels = pd.Series([", ".join(map(spelling, own)) for own in levels])
    small = labels.groupby(labels).transform("size") < SMALLEST_GROUP
    shared = EVERYONE if small.all() else "; ".join(sorted(labels[small].unique()))
    return labels.mask(small, shared).to_numpy(object)
