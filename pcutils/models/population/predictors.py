"""Turn a formula over what differs between participants into a design matrix."""

import re
from typing import Any

import numpy as np
import pandas as pd
import patsy

from pcutils.trials.checked import Trials
from pcutils.trials.names import listing
from pcutils.trials.people import per_person


def is_indicator(values: Any) -> Any:
    """Say which columns hold nothing but 0 and 1."""
    return np.isin(values, (0, 1)).all(axis=0)


class _Centred(patsy.EvalFactor):
    """A factor that is measured from its mean, if it is a quantity."""

    def eval(self, memorize_state: Any, data: Any) -> Any:
        value = super().eval(memorize_state, data)
        quantity = getattr(getattr(value, "dtype", None), "kind", "") in ("i", "f")
        return value - value.mean(axis=0) if quantity and not is_indicator(value).all() else value


def design_matrix(trials: Trials, formula: str | None) -> pd.DataFrame:
    """Return a row per participant, in order of first appearance, and a column per term."""
    if not isinstance(formula, str | None):
        raise TypeError(f"predictors must be a formula, such as '~ group', not {formula!r}.")

    class Columns(dict[str, pd.Series]):
        def __missing__(self, name: str) -> pd.Series:
            if name not in trials.table:
                raise KeyError(name)
            return per_person(trials, name)

    try:
        parsed = patsy.ModelDesc.from_formula(formula or "1")
        if parsed.lhs_termlist or patsy.INTERCEPT not in parsed.rhs_termlist:
            raise ValueError(
                "predictors apply to every parameter and keep their intercept. Write them as in "
                f"'~ group + age', not {formula!r}."
            )
        if len(parsed.rhs_termlist) == 1:
            return pd.DataFrame({"Intercept": np.ones(trials.person.max() + 1)})
        terms = [patsy.Term([_Centred(f.code) for f in t.factors]) for t in parsed.rhs_termlist]
        names = patsy.EvalEnvironment([{"np": np}])
        design = patsy.dmatrix(patsy.ModelDesc([], terms), Columns(), names, "raise", "dataframe")
    except patsy.PatsyError as error:
        if isinstance(error.__cause__, ValueError):
            raise error.__cause__ from None
        reason = re.sub(r"^Error evaluating factor: \w+: ", "", error.message)
        raise ValueError(
            f"Can't read the predictors {formula!r}: {reason}. The columns are "
            f"{listing(trials.table, 300)}."
        ) from None
    for term, columns in design.design_info.term_name_slices.items():
        if columns.start == columns.stop or not np.isfinite(design.iloc[:, columns]).all(axis=None):
            raise ValueError(f"The predictor {term} must be finite, and differ between people.")
    return design


def check_rank(design: pd.DataFrame, whose: str) -> None:
    """Refuse terms that these participants can't tell apart."""
    if len(design) <= design.shape[1]:
        raise ValueError(
            f"A population with {design.shape[1]} term(s) needs more participants{whose} than "
            f"{len(design)}. pcutils.fit fits people one at a time."
        )
    scaled = design.to_numpy() / np.abs(design.to_numpy()).max(axis=0).clip(1e-300)
    if (redundant := np.abs(np.linalg.qr(scaled).R.diagonal()) < 1e-8).any():
        raise ValueError(
            f"The predictor {design.columns[redundant][0]} is the same for all participants"
            f"{whose}, or is collinear with the other predictors. Leave it out."
        )
