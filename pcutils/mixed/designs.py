"""Build design matrices with patsy, and find what keeps one from being estimated.

In patsy's words, the formula ``y ~ arm * x`` has the *factors* ``arm`` and ``x``, whether they hold
categories or numbers. Its *terms* are the intercept, ``arm``, ``x`` and ``arm:x``. A *design* is a
DataFrame with one or more columns for each term, and its ``design_info`` says which are whose.
"""

from itertools import chain, product

import numpy as np
import pandas as pd
import patsy

#: How patsy is called: a formula may use NumPy, but none of the caller's variables.
PATSY_OPTIONS = {
    "eval_env": patsy.EvalEnvironment([{"np": np}]),
    "NA_action": "raise",
    "return_type": "dataframe",
}
#: A column is redundant if the earlier ones leave no more than this share of it, a rounding error.
REDUNDANT_BELOW = 1e-12


def centred_design(info: patsy.DesignInfo, table: pd.DataFrame) -> pd.DataFrame:
    """Recode a design so that each term is an average over the levels of the other factors.

    Those are the terms that type III tests are about. The codings in `info` are changed in place.
    """
    for subterm in chain.from_iterable(info.term_codings.values()):
        for coding in subterm.contrast_matrices.values():
            n_levels, n_columns = coding.matrix.shape
            if n_columns < n_levels:  # A coding with a column for every level has no baseline.
                coding.matrix = coding.matrix - coding.matrix.mean(axis=0)
    return patsy.dmatrix(info, table, **PATSY_OPTIONS)


def factor_values(factor_info: patsy.FactorInfo, table: pd.DataFrame) -> np.ndarray:
    """Return a factor's value in each row, before it is coded."""
    values = factor_info.factor.eval(factor_info.state, table)
    if hasattr(values, "contrast"):  # C() wraps the values together with their coding.
        values = values.data
    return np.asarray(values)


def redundant_columns(design: pd.DataFrame) -> np.ndarray:
    """Tell which columns are combinations of those before them."""
    # In a QR decomposition, R's diagonal is the length of what the earlier columns leave of each.
    r = np.linalg.qr(design.to_numpy(), mode="r")
    left_over = np.abs(np.diag(r))
    lengths = np.linalg.norm(r, axis=0)[: len(left_over)]
    return left_over <= REDUNDANT_BELOW * lengths


def check_values(design: pd.DataFrame) -> None:
    """Refuse a design that has a categorical factor with one level, or an infinite value."""
    for factor, factor_info in design.design_info.factor_infos.items():
        if factor_info.type == "categorical" and len(factor_info.categories) < 2:
            raise ValueError(f"{factor.code!r} has the same value in every complete row.")
    infinite = design.columns[np.isinf(design).any()]
    if len(infinite) > 0:
        raise ValueError(f"{infinite[0]!r} has infinite values.")


def check_estimable(design: pd.DataFrame, table: pd.DataFrame, kind: str) -> None:
    """Refuse a design with a redundant column, and name what the data lack.

    `kind` is "fixed" or "random", for the message.
    """
    n_rows, n_effects = design.shape
    if not 0 < n_effects < n_rows:
        raise ValueError(f"Cannot fit {n_effects} {kind} effects to {n_rows} rows.")
    redundant = redundant_columns(design)
    if not redundant.any():
        return

    # Which column is redundant depends on the coding, so look for the cause in its term's cells.
    info = design.design_info
    column = redundant.argmax()
    term = next(term for term, span in info.term_slices.items() if column < span.stop)
    cause = _faulty_cell(term, info, table)
    if cause:
        raise ValueError(
            f"The {kind} effect {term.name()!r} cannot be estimated: {cause}. "
            "Leave out that term, or merge or drop levels."
        )
    raise ValueError(
        f"The {kind} effect {design.columns[column]!r} is constant or a combination of the other "
        "terms, so it cannot be estimated."
    )


def _faulty_cell(term: patsy.Term, info: patsy.DesignInfo, table: pd.DataFrame) -> str | None:
    """Describe the term's first cell that has no rows, or in which a numeric factor is constant.

    A cell is a combination of one level from each of the term's categorical factors.
    """
    values = {}
    levels = {}
    numeric = []
    for factor in term.factors:
        factor_info = info.factor_infos[factor]
        values[factor.code] = factor_values(factor_info, table)
        if factor_info.type == "categorical":
            levels[factor.code] = factor_info.categories
        else:
            numeric.append(factor.code)
    if not levels:
        return None

    for cell in product(*levels.values()):
        in_cell = np.ones(len(table), bool)
        for name, level in zip(levels, cell, strict=True):
            in_cell &= values[name] == level
        where = f"{' × '.join(levels)} = {' × '.join(map(str, cell))}"
        if not in_cell.any():
            return f"there is no complete row where {where}"
        for name in numeric:
            if np.unique(values[name][in_cell]).size < 2:
                return f"{name!r} has one value where {where}"
    return None
