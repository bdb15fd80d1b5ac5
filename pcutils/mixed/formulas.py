"""From formulas and a table to the matrices of a mixed model."""

import ast
from collections.abc import Iterable
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy

from pcutils.trials.labels import Labels
from pcutils.trials.names import looked_up
from pcutils.trials.unknowns import unknown_labels, unknown_numbers

_HINT = 'In a formula, write a name with a dot or a space as Q("key.rt").'
_OPTIONS = (patsy.EvalEnvironment([{"np": np}]), "raise", "dataframe")
# The search has the square of this many parameters.
_MOST_EFFECTS = 16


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
    """Build a model's matrices; with no ``re_formula``, choose the random slopes."""
    if not (isinstance(data, pd.DataFrame) and isinstance(groups, str)):
        raise TypeError("data must be a DataFrame, and groups the name of one of its columns.")
    try:
        model, effects = map(patsy.ModelDesc.from_formula, (formula, re_formula or "1"))
        outcome = [factor.code for term in model.lhs_termlist for factor in term.factors]
        if len(outcome) != 1:
            raise ValueError(f"{formula!r} needs one response: write it as 'y ~ x'.")
        terms = model.rhs_termlist + effects.rhs_termlist
        factors = {*outcome, *(factor.code for term in terms for factor in term.factors)}
        provided = {"np", *patsy.builtins.__all__} - {*data.columns} - factors
        used = _complete_rows(data, _columns_named(factors) - provided | {groups})
        labels = _columns_named(code for code in factors if code.startswith("C(")) | {groups}
        for name in used.columns.difference(real):
            _require_known(used[name], real, labels=name in labels)
        table = pd.DataFrame({name: _plain(used[name], labels=name in labels) for name in used})
        for name in _columns_named(outcome) & {*table.select_dtypes(bool)}:
            table[name] = table[name].astype(float)
        response, fixed = patsy.dmatrices(formula, table, *_OPTIONS)
        random = patsy.dmatrix(effects, table, *_OPTIONS)
    except SyntaxError as error:
        raise ValueError(f"Cannot read {error.text!r} in the model. {_HINT}") from error
    except patsy.PatsyError as error:
        raise ValueError(f"Cannot build the model {formula!r}: {error}") from error
    if list(response.columns) != outcome:
        raise ValueError(f"The response in {formula!r} must be one column of numbers.")
    for design in (response, fixed, random):
        for factor, found in design.design_info.factor_infos.items():
            if found.type == "categorical" and len(found.categories) < 2:
                raise ValueError(f"{factor.code!r} has the same value in every complete row.")
        if infinite := list(design.columns[np.isinf(design).any()]):
            raise ValueError(f"{infinite[0]!r} has infinite values.")
    _check_estimable(fixed, table, "fixed")
    _check_estimable(random, table, "random")
    without_slope: list[str] = []
    if not re_formula:
        random, without_slope = _add_slopes(random, fixed, table, groups)
    centred = _centred(fixed.design_info, table)
    return Matrices(response.iloc[:, 0], table[groups], fixed, centred, random, without_slope)


def _add_slopes(
    random: pd.DataFrame, fixed: pd.DataFrame, table: pd.DataFrame, groups: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return the random design with the slopes that the data allow, and the terms left without."""
    info, members = fixed.design_info, list(table.groupby(groups).indices.values())
    within = set()
    for factor, found in info.factor_infos.items():
        varies = pd.DataFrame(_values(found, table)).groupby(table[groups]).nunique() > 1
        if varies.any(axis=1).sum() > 1:
            within.add(factor)
    # Each column's term, as one group sees it: within an arm, the effect of arm:time is of time.
    parts = [
        patsy.Term([factor for factor in term.factors if factor in within])
        for term, span in info.term_slices.items()
        for _ in range(span.start, span.stop)
    ]
    ranks, without_slope = np.ones(len(members)), []
    for term in sorted(dict.fromkeys(p for p in parts if p.factors), key=lambda p: len(p.factors)):
        terms = [*random.design_info.terms, term]
        wider = patsy.dmatrix(patsy.ModelDesc([], terms), table, *_OPTIONS)
        k = wider.shape[1]
        if k <= _MOST_EFFECTS and not _redundant(wider).any():
            basis = np.linalg.qr(wider.to_numpy()).Q
            new = np.array([np.linalg.matrix_rank(basis[rows], rtol=1e-8) for rows in members])
            spare, others = len(table) - new.sum(), sum(part not in terms for part in parts)
            # The response must not be fitted exactly. That takes rows to spare, or else enough
            # groups that show every slope; and the other effects would use up a few spare rows.
            complete = (new == k).sum() - parts.count(patsy.INTERCEPT) - others
            enough = (spare >= len(members) or complete >= k) and not 0 < spare <= others
            if enough and (new > ranks).sum() > 1:
                random, ranks = wider, new
                continue
        without_slope.append(term.name())
    return random, without_slope


def _centred(info: patsy.DesignInfo, table: pd.DataFrame) -> pd.DataFrame:
    """Recode a design so that each term is an average over the levels of the other factors."""
    for part in chain(*info.term_codings.values()):
        for coding in part.contrast_matrices.values():
            if len(coding.matrix) > len(coding.column_suffixes):
                coding.matrix = coding.matrix - coding.matrix.mean(axis=0)
    return patsy.dmatrix(info, table, *_OPTIONS)


def _values(found: patsy.FactorInfo, table: pd.DataFrame) -> np.ndarray:
    """Return a factor's value in each row, before it is coded."""
    values = found.factor.eval(found.state, table)
    return np.asarray(values.data if hasattr(values, "contrast") else values)  # C() wraps them.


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
    if unknown := sorted(names - {*data.columns}):
        raise ValueError(f"No column {unknown[0]!r}. The columns are {list(data.columns)}. {_HINT}")
    used = data.loc[:, data.columns.isin(names)]
    if used.columns.has_duplicates:
        raise ValueError(f"Two columns are named {used.columns[used.columns.duplicated()][0]!r}.")
    used = used[~(used.isna() | used.isin([""])).any(axis=1)].reset_index(drop=True)
    if used.empty:
        raise ValueError(f"No row has a value in every one of {list(used.columns)}.")
    return used


def _require_known(column: pd.Series, real: list[str], *, labels: bool) -> None:
    """Ask about a code for "unknown", such as NA or -999, which would be fitted as a value."""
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


def _plain(column: pd.Series, *, labels: bool) -> pd.Series:
    """Convert a complete column to a type that patsy reads; `labels` says that it holds those."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    column = column.infer_objects()
    if column.dtype.kind == "b":
        return column.astype(bool)
    if pd.api.types.is_numeric_dtype(column):
        # Whole numbers would overflow unnoticed in a term such as I(x ** 2).
        return column.astype(int if labels and column.dtype.kind in "iu" else float)
    text = column.astype(str).astype("category")
    numbers = pd.to_numeric(text.cat.categories, errors="coerce").notna()
    if not labels and (column.dtype.kind in "mM" or numbers.sum() > max(2, len(numbers) / 2)):
        raise ValueError(
            f"{column.name!r} holds times, or numbers stored as text. Convert it to numbers, or "
            f"write C({column.name}) to treat each value as a category."
        )
    return text


def _redundant(design: pd.DataFrame) -> np.ndarray:
    """Tell which columns are combinations of those before them."""
    r = np.linalg.qr(design.to_numpy(), mode="r")
    return np.abs(np.diag(r)) <= 1e-12 * np.linalg.norm(r, axis=0)[: len(r)]


def _check_estimable(design: pd.DataFrame, table: pd.DataFrame, kind: str) -> None:
    """Refuse a design with a redundant column, and name what the data lack."""
    n, k = design.shape
    if not 0 < k < n:
        raise ValueError(f"Cannot fit {k} {kind} effects to {n} rows.")
    redundant = _redundant(design)
    if not redundant.any():
        return
    # Which column is redundant depends on the coding, so look for the cause in its term's cells.
    info, first = design.design_info, redundant.argmax()
    term = next(term for term, span in info.term_slices.items() if first < span.stop)
    factors = [info.factor_infos[factor] for factor in term.factors]
    levels = {f.factor.code: f.categories for f in factors if f.type == "categorical"}
    values = {f.factor.code: _values(f, table) for f in factors}
    for cell in product(*levels.values()) if levels else ():
        rows = np.all([values[name] == at for name, at in zip(levels, cell, strict=True)], axis=0)
        where = f"{' × '.join(levels)} = {' × '.join(map(str, cell))}"
        flat = [
            name for name in values if name not in levels and len({*values[name][rows].flat}) < 2
        ]
        if flat or not rows.any():
            cause = f"{flat[0]!r} has one value" if rows.any() else "there is no complete row"
            raise ValueError(
                f"The {kind} effect {term.name()!r} cannot be estimated: {cause} where {where}. "
                "Leave out that term, or merge or drop levels."
            )
    raise ValueError(
        f"The {kind} effect {design.columns[first]!r} is constant or a combination of the other "
        "terms, so it cannot be estimated."
    )
