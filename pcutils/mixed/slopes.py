"""Choose the random slopes of a mixed model, when the user names none.

Every term that varies within groups should have a slope (Barr, Levy, Scheepers & Tily, 2013). So
each is tried in turn, main effects first, and kept if the data can support it. `designs` explains
patsy's words: factor, term and design.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy

from pcutils.mixed.designs import PATSY_OPTIONS, factor_values, redundant_columns

#: The most random effects that are chosen. The search has the square of this many parameters.
MOST_EFFECTS = 16
#: In a group's rank, a singular value below this share of the largest is rounding error.
RANK_TOLERANCE = 1e-8


class Slopes(NamedTuple):
    """The random effects that were chosen."""

    design: pd.DataFrame
    without_slope: list[str]  # terms that vary within groups, where the data allow no slope


def add_slopes(
    intercept: pd.DataFrame, fixed: pd.DataFrame, table: pd.DataFrame, groups: str
) -> Slopes:
    """Add the slopes that the data allow to the random design `intercept`.

    `fixed` is the fixed design, `table` holds the data, and `groups` names one of its columns.
    """
    members = list(table.groupby(groups, observed=True).indices.values())  # the rows of each group
    column_terms = _terms_within_groups(fixed.design_info, table, groups)
    candidates = [term for term in dict.fromkeys(column_terms) if term != patsy.INTERCEPT]
    candidates.sort(key=lambda term: len(term.factors))

    random = intercept
    ranks = np.ones(len(members))
    without_slope = []
    for term in candidates:
        terms = [*random.design_info.terms, term]
        wider = patsy.dmatrix(patsy.ModelDesc([], terms), table, **PATSY_OPTIONS)
        if wider.shape[1] > MOST_EFFECTS or redundant_columns(wider).any():
            without_slope.append(term.name())
            continue

        wider_ranks = _rank_in_each_group(wider, members)
        n_showing_slope = np.count_nonzero(wider_ranks > ranks)  # A variance takes two groups.
        if n_showing_slope >= 2 and not _could_fit_exactly(wider, wider_ranks, column_terms):
            random = wider
            ranks = wider_ranks
        else:
            without_slope.append(term.name())
    return Slopes(random, without_slope)


def _terms_within_groups(
    info: patsy.DesignInfo, table: pd.DataFrame, groups: str
) -> list[patsy.Term]:
    """Give the term of each column of the fixed design, as a single group sees it.

    A group sees only the factors that vary within it. If each group is in one arm, then it sees
    ``arm:time`` as ``time``, and ``arm`` as the intercept.
    """
    varying = set()
    for factor, factor_info in info.factor_infos.items():
        values = pd.DataFrame(factor_values(factor_info, table))  # A spline has several columns.
        n_values = values.groupby(table[groups], observed=True).nunique()
        varies_in_group = (n_values > 1).any(axis=1)
        if varies_in_group.sum() >= 2:
            varying.add(factor)

    column_terms = []
    for term, span in info.term_slices.items():
        seen = patsy.Term([factor for factor in term.factors if factor in varying])
        n_columns = span.stop - span.start
        column_terms += [seen] * n_columns
    return column_terms


def _rank_in_each_group(random: pd.DataFrame, members: list[np.ndarray]) -> np.ndarray:
    """Count the random effects that each group's own rows can tell apart."""
    basis = np.linalg.qr(random.to_numpy()).Q  # free of the columns' units
    return np.array([np.linalg.matrix_rank(basis[rows], rtol=RANK_TOLERANCE) for rows in members])


def _could_fit_exactly(
    random: pd.DataFrame, ranks: np.ndarray, column_terms: list[patsy.Term]
) -> bool:
    """Tell whether a model with this random design is in danger of fitting the response exactly.

    Its likelihood would then have no maximum. `ranks` has the design's rank in each group, and
    `column_terms` comes from `_terms_within_groups`.
    """
    n_rows, n_effects = random.shape
    n_groups = len(ranks)
    random_terms = random.design_info.terms

    # Each group's random effects can fit as many rows as its rank. The other rows are spare, but
    # each fixed effect that has no slope can fit one of those too.
    spare_rows = n_rows - ranks.sum()
    n_fixed_without_slope = sum(term not in random_terms for term in column_terms)
    if 0 < spare_rows <= n_fixed_without_slope:
        return True
    if spare_rows >= n_groups:
        return False

    # With few rows to spare, the covariance of the random effects must come from the groups that
    # show every effect. There must be a group for each, beyond those that fixed effects use up.
    n_complete_groups = np.count_nonzero(ranks == n_effects)
    n_fixed_between_groups = column_terms.count(patsy.INTERCEPT)
    spare_groups = n_complete_groups - n_fixed_between_groups - n_fixed_without_slope
    return bool(spare_groups < n_effects)
