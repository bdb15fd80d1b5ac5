"""Parse a formula of predictors, and find the columns that it reads."""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import patsy
import patsy.builtins

from pcutils.trials.names import fold, listing, looked_up

#: What a formula can name besides columns, as in ``C(dose, Treatment)``.
_NOT_COLUMNS = {"np", *patsy.builtins.__all__}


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
        if re.search(r"(?<!\w)\([^()]*\|", text):
            raise ValueError(
                f"Leave the part with | out of {text!r}. Each person has their own parameters, and "
                "their own effect of any predictor that varies within people."
            )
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
    def main_effects(self) -> list[str]:
        """The columns that have a term of their own."""
        alone = [self.reads[term[0]] for term in self.terms if len(term) == 1]
        return [names[0] for names in alone if len(names) == 1]

    @property
    def as_groups(self) -> list[str]:
        """The columns that are wrapped in ``C()``, whose numbers are therefore labels."""
        wrapped = [names for factor, names in self.reads.items() if re.match(r"C\(", factor)]
        return [name for names in wrapped for name in names]


def _columns_in(factor: str, available: Collection[Any]) -> list[str]:
    try:
        tree = ast.parse(factor)
    except SyntaxError:
        raise patsy.PatsyError(f"write a name with spaces as Q({factor!r})") from None
    in_any_case = set(map(fold, available))
    columns = []
    for name in map(str, looked_up(tree)):
        matches_loosely = fold(name) in in_any_case and name not in _NOT_COLUMNS
        if name in available or matches_loosely:
            columns.append(name)
    return columns
