"""From formulas and a table to the matrices of a mixed model.

`designs` explains patsy's words: factor, term and design.
"""

import ast
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd
import patsy

from pcutils.mixed.designs import PATSY_OPTIONS, centred_design, check_estimable, check_values
from pcutils.mixed.slopes import add_slopes
from pcutils.trials.labels import Labels
from pcutils.trials.names import looked_up
from pcutils.trials.unknowns import unknown_labels, unknown_numbers

_HINT = 'In a formula, write a name with a dot or a space as Q("key.rt").'
#: Text with no more distinct numbers than this, such as "0" and "1", is taken for categories.
MOST_NUMERIC_CATEGORIES = 2


class Matrices(NamedTuple):
    """A model's numbers, for the rows that have every value it needs."""

    response: pd.Series
    groups: pd.Series
    fixed: pd.DataFrame
    centred: pd.DataFrame  # the fixed design, with factors coded as departures from their mean
    random: pd.DataFrame
    without_slope: list[str]  # terms that vary within groups, where the data allow no slope


def matrices(
    formula: str, re_formula: str | None, data: pd.DataFrame, groups: str, real: list[str]
) -> Matrices:
    """Build a model's matrices; with no ``re_formula``, choose the random slopes.

    The arguments are those of `mixed_model`.
    """
    if not (isinstance(data, pd.DataFrame) and isinstance(groups, str)):
        raise TypeError("data must be a DataFrame, and groups the name of one of its columns.")
    try:
        fixed_part = patsy.ModelDesc.from_formula(formula)
        random_part = patsy.ModelDesc.from_formula(re_formula or "1")
        left_side = _factor_codes(fixed_part.lhs_termlist)
        if len(left_side) != 1:
            raise ValueError(f"{formula!r} needs one response: write it as 'y ~ x'.")
        predictors = _factor_codes(fixed_part.rhs_termlist + random_part.rhs_termlist)
        table = _model_table(data, left_side[0], predictors, groups, real)
        response, fixed = patsy.dmatrices(formula, table, **PATSY_OPTIONS)
        random = patsy.dmatrix(random_part, table, **PATSY_OPTIONS)
    except SyntaxError as error:
        raise ValueError(f"Cannot read {error.text!r} in the model. {_HINT}") from error
    except patsy.PatsyError as error:
        raise ValueError(f"Cannot build the model {formula!r}: {error}") from error

    if list(response.columns) != left_side:  # patsy gives a text response a column for each level.
        raise ValueError(f"The response in {formula!r} must be one column of numbers.")
    for design in (response, fixed, random):
        check_values(design)
    check_estimable(fixed, table, "fixed")
    check_estimable(random, table, "random")

    without_slope: list[str] = []
    if not re_formula:
        random, without_slope = add_slopes(random, fixed, table, groups)
    centred = centred_design(fixed.design_info, table)
    return Matrices(response.iloc[:, 0], table[groups], fixed, centred, random, without_slope)


def _factor_codes(terms: list[patsy.Term]) -> list[str]:
    """Return the text of each factor in some terms, such as ``"x"`` or ``"C(block)"``."""
    return [factor.code for term in terms for factor in term.factors]


def _model_table(
    data: pd.DataFrame, response: str, predictors: list[str], groups: str, real: list[str]
) -> pd.DataFrame:
    """Return the complete rows of the columns that a model needs, in types that patsy reads.

    `response` and each of the `predictors` is the text of a factor.
    """
    factors = {response, *predictors}
    # In C(arm, Sum), the name Sum is patsy's. But such a name means a column if the data have one,
    # or if it is a whole factor, as in y ~ scale.
    built_in = {"np", *patsy.builtins.__all__} - set(data.columns) - factors
    needed = (_columns_named(factors) - built_in) | {groups}
    used = _complete_rows(data, needed)

    categorical = [code for code in factors if code.startswith("C(")]
    label_columns = _columns_named(categorical) | {groups}
    for name in used.columns.difference(real):
        _require_known(used[name], real, labels=name in label_columns)
    columns = {name: _for_patsy(used[name], labels=name in label_columns) for name in used}
    table = pd.DataFrame(columns)

    # A response of True and False counts as 1 and 0, where patsy would make it two categories.
    true_or_false = set(table.select_dtypes(bool).columns)
    for name in _columns_named([response]) & true_or_false:
        table[name] = table[name].astype(float)
    return table


def _columns_named(factors: Iterable[str]) -> set[str]:
    """Return the names that a formula's factors look up in the data."""
    names: set[str] = set()
    for code in factors:
        tree = ast.parse(code, mode="eval").body
        if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr):
            raise ValueError("Give random effects by `groups` and `re_formula`, not by (x | g).")
        names.update(looked_up(tree))
    return names


def _complete_rows(data: pd.DataFrame, names: set[str]) -> pd.DataFrame:
    """Return the named columns, without the rows in which one is missing or blank."""
    unknown = sorted(names - set(data.columns))
    if unknown:
        raise ValueError(f"No column {unknown[0]!r}. The columns are {list(data.columns)}. {_HINT}")
    used = data.loc[:, data.columns.isin(names)]
    if used.columns.has_duplicates:
        repeated = used.columns[used.columns.duplicated()]
        raise ValueError(f"Two columns are named {repeated[0]!r}.")
    missing = used.isna() | used.isin([""])
    used = used[~missing.any(axis=1)].reset_index(drop=True)
    if used.empty:
        raise ValueError(f"No row has a value in every one of {list(used.columns)}.")
    return used


def _require_known(column: pd.Series, real: list[str], *, labels: bool) -> None:
    """Ask about a code for "unknown", such as NA or -999, which would be fitted as a value.

    `labels` says that the column holds names of groups or categories, even if they are numbers.
    """
    codes: list[int] | list[str]
    if pd.api.types.is_numeric_dtype(column) and not labels:
        codes = unknown_numbers(column.to_numpy(float))
    else:
        codes = unknown_labels(Labels.of(column))
    if codes:
        raise ValueError(
            f"Column {column.name!r} holds {codes[0]}. If that means unknown, replace it with NaN, "
            f"and its rows are dropped. If it is a real value, say real={[*real, column.name]}."
        )


def _for_patsy(column: pd.Series, *, labels: bool) -> pd.Series:
    """Convert a complete column to plain booleans, numbers or categories, which patsy reads.

    `labels` says that the column holds names of groups or categories, even if they are numbers.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    column = column.infer_objects()
    if pd.api.types.is_bool_dtype(column):
        return column.astype(bool)
    if labels and pd.api.types.is_integer_dtype(column):
        return column.astype(int)  # As floats, two long identifiers could become the same.
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)  # Integers would overflow unnoticed in I(x ** 2).

    text = column.astype(str).astype("category")
    holds_times = column.dtype.kind in "mM"  # NumPy's codes for durations and dates
    if not labels and (holds_times or _mostly_numbers(text.cat.categories)):
        raise ValueError(
            f"{column.name!r} holds times, or numbers stored as text. Convert it to numbers, or "
            f"write C({column.name}) to treat each value as a category."
        )
    return text


def _mostly_numbers(categories: pd.Index) -> bool:
    """Tell whether the distinct texts of a column look like measurements."""
    n_numbers = pd.to_numeric(categories, errors="coerce").notna().sum()
    return n_numbers > MOST_NUMERIC_CATEGORIES and n_numbers > len(categories) / 2
