"""Turn a formula into terms whose coefficients say what happens at the mean of each number."""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import patsy

from pcutils.models.population.columns import Columns, is_indicator, is_quantity
from pcutils.trials.names import listing

#: A curve's slope is measured over this share of its predictor's SD, on each side of the mean.
SLOPE_STEP = 1e-4
_FUNCTIONS = patsy.EvalEnvironment([{"np": np}])


@contextmanager
def explained(formula: str, available: Collection[Any]) -> Iterator[None]:
    """Say in the user's terms why patsy could not read a formula."""
    try:
        yield
    except patsy.PatsyError as error:
        reason = re.sub(r"^Error evaluating factor: \w+: ", "", error.message)
        raise ValueError(
            f"Can't read the predictors {formula!r}: {reason}. The columns are "
            f"{listing(available, 300)}."
        ) from None


class Formula:
    """A parsed formula. As in patsy, a term is a product of factors, each a Python expression.

    Attributes
    ----------
    terms : list of list of str
        The factors of each term. The intercept has none.
    reads : dict of str to list of str
        The columns that each factor reads.
    """

    def __init__(self, text: str, available: Collection[Any]) -> None:
        parsed = patsy.ModelDesc.from_formula(text)
        if parsed.lhs_termlist or patsy.INTERCEPT not in parsed.rhs_termlist:
            raise ValueError(
                "A formula has nothing before its ~, and keeps its intercept. Write '~ group + "
                f"age' or, for one parameter, {{'beta': '~ group'}}, not {text!r}."
            )
        self.terms = [[factor.code for factor in term.factors] for term in parsed.rhs_termlist]
        factors = [factor for term in self.terms for factor in term]
        self.reads = {factor: _columns_in(factor, available) for factor in factors}

    @property
    def columns(self) -> list[str]:
        """Every column that the formula reads."""
        return list(dict.fromkeys(name for names in self.reads.values() for name in names))

    @property
    def as_groups(self) -> list[str]:
        """The columns that are wrapped in ``C()``, whose numbers are therefore labels."""
        wrapped = [names for factor, names in self.reads.items() if re.match(r"C\(", factor)]
        return [name for names in wrapped for name in names]


def _columns_in(factor: str, available: Collection[Any]) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(factor)))
    except SyntaxError:
        raise patsy.PatsyError(f"write a name with spaces as Q({factor!r})") from None
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions]
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Q":
            names += [str(text.value) for text in node.args if isinstance(text, ast.Constant)]
    return [name for name in dict.fromkeys(names) if name in available]


class Factors:
    """The factors of a formula, evaluated on runs.

    A numeric factor is measured from its value at the mean of its predictors. Where several
    columns are curves of one predictor, the first keeps the slope there, and the rest only bend.

    Attributes
    ----------
    numeric : dict of str to ndarray
        Runs x columns, for each factor that is a quantity.
    groupings : dict of str to ndarray
        The label of each run, for each of the other factors.
    slopes : dict of str to str
        The predictor whose slope each of these columns has come to hold.
    """

    def __init__(self, formula: Formula, columns: Columns) -> None:
        self.formula = formula
        self.columns = columns
        self.numeric: dict[str, np.ndarray] = {}
        self.groupings: dict[str, np.ndarray] = {}
        self.slopes: dict[str, str] = {}
        self._codings: dict[str, patsy.DesignInfo] = {}
        for factor in formula.reads:
            self._evaluate(factor)
        for name in formula.columns:
            if is_quantity(columns.values[name]):
                self._separate_slope_from_bends(name)

    def _evaluate(self, factor: str) -> None:
        alone = patsy.ModelDesc([], [patsy.Term([patsy.EvalFactor(factor)])])
        with np.errstate(all="ignore"):
            matrix = patsy.dmatrix(alone, self.columns.values, _FUNCTIONS, "raise")
        values = np.asarray(matrix)
        if not np.isfinite(values).all() or (values == values[0]).all():
            raise ValueError(f"The predictor {factor} must be finite, and differ between blocks.")

        (about,) = matrix.design_info.factor_infos.values()
        if about.type == "categorical":
            self.groupings[factor] = np.array(about.categories, object)[values.argmax(axis=1)]
        elif values.shape[1] == 1 and is_indicator(values).all():
            self.groupings[factor] = values[:, 0].astype(int)
        else:
            self._codings[factor] = matrix.design_info
            self.numeric[factor] = values - self._at_the_mean(factor)

    def _at_the_mean(self, factor: str, **steps: float) -> np.ndarray:
        """Evaluate a factor with each number at its mean, or a step from it."""
        point = {}
        for name in self.formula.reads[factor]:
            values = self.columns.values[name]
            if is_quantity(values):
                point[name] = [self.columns.mean(name) + steps.get(name, 0)]
            else:
                point[name] = values.sort_values().iloc[:1].array
        (matrix,) = patsy.build_design_matrices([self._codings[factor]], pd.DataFrame(point))
        return np.asarray(matrix)[0]

    def _separate_slope_from_bends(self, name: str) -> None:
        """Recombine the curves of one predictor, without changing what they can fit together."""
        curves = [factor for factor in self.numeric if self.formula.reads[factor] == [name]]
        places = [(factor, j) for factor in curves for j in range(self.numeric[factor].shape[1])]
        if len(places) < 2:
            return

        step = SLOPE_STEP * self.columns.values[name].std()
        slopes = {}
        for factor in curves:
            above = self._at_the_mean(factor, **{name: step})
            below = self._at_the_mean(factor, **{name: -step})
            slopes[factor] = (above - below) / (2 * step)

        # The predictor itself carries the slope if it is there, and otherwise the steepest curve.
        plain = [place for place in places if place[0] in (name, f"Q({name!r})", f'Q("{name}")')]
        carrier, j = max(plain or places, key=lambda place: abs(slopes[place[0]][place[1]]))
        line = self.numeric[carrier][:, j] / slopes[carrier][j]
        for factor in curves:
            self.numeric[factor] -= np.outer(line, slopes[factor])
        self.numeric[carrier][:, j] = line
        if not plain:
            is_basis = self.numeric[carrier].shape[1] > 1
            self.slopes[f"{carrier}[{j}]" if is_basis else carrier] = name

    def is_within(self, factor: str) -> bool:
        """Say whether a factor reads a column that varies within people."""
        return not set(self.formula.reads[factor]).isdisjoint(self.columns.within)

    def data(self, between: np.ndarray, within: np.ndarray) -> dict[str, Any]:
        """Give patsy rows that join the person of one run to the condition of another."""
        varying = self.columns.within
        data: dict[str, Any] = {}
        for name, values in self.columns.values.items():
            runs = within if name in varying else between
            data[str(name)] = values.iloc[runs].reset_index(drop=True)
        for factor, matrix in self.numeric.items():
            rows = matrix[within if self.is_within(factor) else between]
            data[factor] = rows if rows.shape[1] > 1 else rows[:, 0]
        return data

    def matrix(self, terms: list[list[str]]) -> pd.DataFrame:
        """Give runs x the columns of some terms, with patsy's ``design_info``."""
        runs = np.arange(len(self.columns.person))
        if not any(terms):  # patsy counts the rows by its factors.
            return patsy.dmatrix("1", pd.DataFrame(index=runs), return_type="dataframe")
        described = patsy.ModelDesc([], [patsy.Term(map(self._factor, term)) for term in terms])
        return patsy.dmatrix(described, self.data(runs, runs), _FUNCTIONS, "raise", "dataframe")

    def _factor(self, factor: str) -> Any:
        return patsy.LookupFactor(factor) if factor in self.numeric else patsy.EvalFactor(factor)

    def label(self, column: str) -> str:
        """Name a column of a matrix as the user will see it."""
        for curve, name in self.slopes.items():
            column = column.replace(curve, name)
        return column
