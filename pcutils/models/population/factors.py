"""Evaluate a formula's factors, so that coefficients say what happens at each number's mean."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from pcutils.models.population.columns import Columns, is_indicator, is_quantity
from pcutils.models.population.formulas import Formula

#: A curve's slope is measured over this share of its predictor's SD, on each side of the mean.
SLOPE_STEP = 1e-4
#: A column is too flat at the mean to hold the slope, if it rises by fewer SDs per SD than this.
FLAT = 0.1
#: Less than this share of a column's range is rounding error.
ROUNDING = 1e-10
_FUNCTIONS = patsy.EvalEnvironment([{"np": np}])


class Curve(NamedTuple):
    """The columns of a design matrix that are all functions of one predictor, by their labels."""

    slope: str
    bends: list[str]


class Factors:
    """The factors of a formula, evaluated on cases.

    A numeric factor is measured from its value at the mean of its predictors. Where several
    columns are functions of one predictor, one keeps the slope there, and the rest only bend.

    Attributes
    ----------
    numeric : dict of str to ndarray
        Cases x columns, for each factor that is a quantity.
    groupings : dict of str to ndarray
        The label of each case, for each of the other factors.
    curves : list of Curve
    """

    def __init__(self, formula: Formula, columns: Columns) -> None:
        self.formula = formula
        self.columns = columns
        self.numeric: dict[str, np.ndarray] = {}
        self.groupings: dict[str, np.ndarray] = {}
        self.curves: list[Curve] = []
        self._renamed: dict[str, str] = {}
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
            ((subterm,),) = matrix.design_info.term_codings.values()
            rows_of_levels = subterm.contrast_matrices[about.factor].matrix
            level = (values[:, None] == rows_of_levels).all(axis=2).argmax(axis=1)
            self.groupings[factor] = np.array(about.categories, object)[level]
        elif values.shape[1] == 1 and is_indicator(values).all():
            self.groupings[factor] = values[:, 0].astype(int)
        else:
            self._codings[factor] = matrix.design_info
            self.numeric[factor] = values
            centred = values - self._at_the_mean(factor)
            # A group that stands at the mean must have a zero, and not its rounding error.
            centred[np.abs(centred) < ROUNDING * np.ptp(values, axis=0)] = 0
            self.numeric[factor] = centred

    def _at_the_mean(self, factor: str, **steps: float) -> np.ndarray:
        """Give a factor's columns with each number at its mean, or a step from it."""
        cases = self.columns.values[self.formula.reads[factor]]
        point = {}
        for name in self.formula.reads[factor]:
            if is_quantity(cases[name]):
                point[name] = [self.columns.mean(name) + steps.get(name, 0)]
            else:
                point[name] = cases[name].sort_values().iloc[:1].array

        # The factor may use a column's own statistics, as in age / age.std(). So the point joins
        # the cases, and a straight line undoes the shift and rescaling that this causes.
        extended = pd.concat([cases, pd.DataFrame(point)], ignore_index=True)
        (matrix,) = patsy.build_design_matrices([self._codings[factor]], extended)
        at_point = []
        for with_point, without in zip(np.asarray(matrix).T, self.numeric[factor].T, strict=True):
            from_point = with_point[:-1] - with_point[-1]
            line = np.column_stack([np.ones_like(from_point), from_point])
            at_point.append(np.linalg.lstsq(line, without)[0][0])
        return np.array(at_point)

    def _separate_slope_from_bends(self, name: str) -> None:
        """Recombine the functions of one predictor, without changing what they can fit together."""
        factors = [factor for factor in self.numeric if self.formula.reads[factor] == [name]]
        widths = [self.numeric[factor].shape[1] for factor in factors]
        if sum(widths) < 2:
            return

        sd = self.columns.values[name].std()
        above = np.concatenate([self._at_the_mean(f, **{name: SLOPE_STEP * sd}) for f in factors])
        below = np.concatenate([self._at_the_mean(f, **{name: -SLOPE_STEP * sd}) for f in factors])
        slopes = (above - below) / (2 * SLOPE_STEP * sd)
        matrix = np.hstack([self.numeric[factor] for factor in factors])
        owners = np.repeat(factors, widths).tolist()
        labels = [label for factor in factors for label in self._codings[factor].column_names]

        # The slope goes to the predictor itself, or else to the first column that is steep enough.
        steep = np.flatnonzero(np.abs(slopes) * sd > FLAT * matrix.std(axis=0))
        plain = [j for j in steep if owners[j] in (name, f"Q({name!r})", f'Q("{name}")')]
        if not len(steep):
            return
        carrier = (plain or steep)[0]
        line = matrix[:, carrier] / slopes[carrier]
        separated = matrix - np.outer(line, slopes)
        separated[:, carrier] = matrix[:, carrier]
        if owners.count(owners[carrier]) > 1:  # A spline's column has no units, so it gets these.
            separated[:, carrier] = line
            self._renamed[labels[carrier]] = name

        self.numeric |= zip(factors, np.hsplit(separated, np.cumsum(widths)[:-1]), strict=True)
        slope = self.label(labels.pop(carrier))
        self.curves.append(Curve(slope, labels))

    def is_within(self, factor: str) -> bool:
        """Say whether a factor reads a column that varies within people."""
        return not set(self.formula.reads[factor]).isdisjoint(self.columns.within)

    def data(self, between: np.ndarray, within: np.ndarray) -> dict[str, Any]:
        """Give patsy rows that join the person of one case to the condition of another."""
        varying = self.columns.within
        data: dict[str, Any] = {}
        for name, values in self.columns.values.items():
            cases = within if name in varying else between
            data[str(name)] = values.iloc[cases].reset_index(drop=True)
        for factor, matrix in self.numeric.items():
            rows = matrix[within if self.is_within(factor) else between]
            data[_key(factor)] = rows if rows.shape[1] > 1 else rows[:, 0]
        return data

    def matrix(self, terms: list[list[str]]) -> pd.DataFrame:
        """Give cases x the columns of some terms, with patsy's ``design_info``."""
        cases = np.arange(len(self.columns.person))
        if not any(terms):  # patsy counts the rows by its factors.
            return patsy.dmatrix("1", pd.DataFrame(index=cases), return_type="dataframe")
        described = patsy.ModelDesc([], [patsy.Term(map(self._factor, term)) for term in terms])
        return patsy.dmatrix(described, self.data(cases, cases), _FUNCTIONS, "raise", "dataframe")

    def _factor(self, factor: str) -> Any:
        if factor in self.numeric:
            return patsy.LookupFactor(_key(factor))
        return patsy.EvalFactor(factor)

    def label(self, column: str) -> str:
        """Name a factor, or a column of a matrix, as the user will see it."""
        column = column.replace(_key(""), "")
        for basis_column, name in self._renamed.items():
            column = column.replace(basis_column, name)
        return column


def _key(factor: str) -> str:
    """Name a centred factor apart from its column, which ``I(age > 20)`` needs as it was given."""
    return f"<centred>{factor}"
