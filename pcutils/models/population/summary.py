"""Turn the sampler's draws into what a reader wants: named quantities in their own units."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss

from pcutils.models.population.columns import is_indicator
from pcutils.models.population.distribution import Draws
from pcutils.models.population.hierarchy import Hierarchy, Member
from pcutils.models.population.link import Link
from pcutils.models.population.regression import EVERYONE
from pcutils.models.population.sampling import Outcome

if TYPE_CHECKING:
    from xarray import Dataset

#: The posterior quantile in each column of an interval.
ENDS = {"estimate": 0.5, "low": 0.025, "high": 0.975}
#: The points of the Gauss-Hermite rule by which a spread is put in its own units.
N_NODES = 21
#: The link's slope is measured over this much of the link scale.
SLOPE_STEP = 1e-4
#: A curve is followed through at most this many values of its predictor.
MOST_POINTS = 100


class Summary:
    """The tables and the named draws of a fit. `PopulationFit` says what each holds."""

    def __init__(self, hierarchy: Hierarchy, outcome: Outcome) -> None:
        self.hierarchy = hierarchy
        self.outcome = outcome
        draws = outcome.run.draws
        self.link_effects = [member.by_term(draws.effects) for member in hierarchy.members]
        pairs = zip(hierarchy.members, self.link_effects, strict=True)
        self.effects = [_effects_in_own_units(member, own) for member, own in pairs]
        self.spread_rows, self.spreads, self.link_spreads = _spreads(hierarchy, draws)

        first, second = np.triu_indices(hierarchy.structure.size, 1)
        names = np.array(hierarchy.coefficient_names)
        self.pairs = pd.DataFrame({"first": names[first], "second": names[second]})
        self.correlations = draws.correlations[..., first, second]
        self.people = hierarchy.link(hierarchy.values(draws.people))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give each table by its name."""
        hierarchy = self.hierarchy
        terms = [(m.name, term) for m in hierarchy.members for term in m.regression.terms]
        term_rows = pd.DataFrame(terms, columns=["parameter", "term"])
        effects = np.concatenate(self.effects, axis=2)
        link_effects = np.concatenate(self.link_effects, axis=2)

        person, value = hierarchy.has.nonzero()
        people_rows = hierarchy.coding[["participant"]].iloc[person].reset_index(drop=True)
        people_rows["parameter"] = np.array(hierarchy.names)[value]

        tables = {
            "population": self._table(term_rows, effects, link_effects),
            "spread": self._table(self.spread_rows, self.spreads, self.link_spreads),
            "correlations": self._table(self.pairs, self.correlations),
            "participants": self._table(people_rows, self.people[..., hierarchy.has]),
        }
        tables["correlations"].loc[~self._have_both(), list(ENDS)] = np.nan
        for name, diagnostics in self.outcome.diagnostics.items():
            tables[name] = tables[name].assign(r_hat=diagnostics.r_hat, ess=diagnostics.ess)
        return tables | {"expected": self._expected()}

    def _have_both(self) -> np.ndarray:
        """Say which pairs anyone has both of. The correlation of any other is only its prior."""
        has = np.count_nonzero(self.hierarchy.to_values, axis=2) > 0
        return (has.T @ has)[np.triu_indices(has.shape[1], 1)]

    def _table(
        self, rows: pd.DataFrame, draws: np.ndarray, on_link_scale: np.ndarray | None = None
    ) -> pd.DataFrame:
        table = rows.join(self._intervals(draws))
        if on_link_scale is None:
            return table
        return table.join(self._intervals(on_link_scale).add_prefix("link_"))

    def _intervals(self, draws: np.ndarray) -> pd.DataFrame:
        """Give a row for each of draws x chains x quantities. It is empty without convergence."""
        if self.outcome.shortfall or not draws.size:
            return pd.DataFrame(np.nan, range(draws.shape[2]), list(ENDS))
        by_quantity = np.concatenate(draws).T.copy()
        ends = np.quantile(by_quantity, list(ENDS.values()), axis=1)
        return pd.DataFrame(ends.T, columns=list(ENDS))

    def _expected(self) -> pd.DataFrame:
        """Give the median person at each combination of predictors that occurs."""
        parts = []
        taken = ["parameter", *ENDS]
        for member, effects in zip(self.hierarchy.members, self.link_effects, strict=True):
            predictors = member.regression.predictors[member.runs]
            predictors = predictors.rename(columns={name: f"{name}_group" for name in taken})
            rows = predictors.assign(parameter=member.name).drop_duplicates()
            rows = rows.sort_values(list(rows))
            rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), object))
            terms = member.regression.terms.loc[rows.index].to_numpy()
            ends = pd.concat([self._intervals(effects @ row[:, None]) for row in terms])
            parts.append(rows.reset_index(drop=True).join(member.link(ends.reset_index(drop=True))))
        table = pd.concat(parts, ignore_index=True).infer_objects()
        return table[["parameter", *table.columns.drop(taken), *ENDS]]

    def posterior(self) -> "Dataset":
        """Give the draws in ArviZ's layout."""
        from xarray import Dataset

        hierarchy = self.hierarchy
        parameters = [member.name for member in hierarchy.members]
        terms = list(dict.fromkeys(t for m in hierarchy.members for t in m.regression.terms))
        spreads = [_spread_name(*row) for row in self.spread_rows.itertuples(index=False)]
        labels = {
            "parameter": parameters,
            "term": terms,
            "coefficient": spreads,
            "value": hierarchy.names,
            "pair": list(self.pairs["first"] + ", " + self.pairs["second"]),
            "participant": _as_coordinate(hierarchy.coding["participant"]),
        }
        # Where there is one spread, or one value, for each parameter, it shares that dimension.
        spread = "parameter" if spreads == parameters else "coefficient"
        value = "parameter" if hierarchy.names == parameters else "value"
        variables = {
            "population": (["parameter", "term"], self._by_term(self.effects, terms)),
            "link_population": (["parameter", "term"], self._by_term(self.link_effects, terms)),
            "spread": ([spread], self.spreads),
            "link_spread": ([spread], self.link_spreads),
            "correlations": (["pair"], self.correlations),
            "participants": (["participant", value], self.people),
        }
        posterior = Dataset()
        for name, (dimensions, draws) in variables.items():
            if draws.size:  # One parameter has no correlations.
                posterior[name] = (["chain", "draw", *dimensions], draws.swapaxes(0, 1))
        every = {name: labels.get(str(name), np.arange(n)) for name, n in posterior.sizes.items()}
        return posterior.assign_coords(every)

    def _by_term(self, effects: list[np.ndarray], terms: list[str]) -> np.ndarray:
        """Give draws x chains x parameters x terms. A term that a formula leaves out is zero."""
        table = np.zeros((*effects[0].shape[:2], len(effects), len(terms)))
        for j, member in enumerate(self.hierarchy.members):
            own_terms = [terms.index(term) for term in member.regression.terms]
            table[:, :, j, own_terms] = effects[j]
        return table


def _effects_in_own_units(member: Member, effects: np.ndarray) -> np.ndarray:
    """Give the person at the intercept, and then what each term alone changes in that person.

    `effects` and the result are draws x chains x terms, on the link scale and in own units.
    """
    terms = member.regression.terms
    # A group's term is its step from 0 to 1. A number's is its slope over one SD about the mean.
    span = np.where(is_indicator(terms), 1, terms.std())
    start = np.where(is_indicator(terms), 0, -span / 2)
    # The link is not straight, so a change depends on where it starts. Each row of `bases` is
    # the person in whom one term is reported: the intercept's, unless only another group has it.
    base = effects @ member.regression.bases.T
    below = member.link(base + effects * start)
    above = member.link(base + effects * (start + span))
    changes = (above - below) / span
    changes[..., 0] = member.link(effects[..., 0])

    # A curve is one predictor's straight term, its slope, with its other terms, such as its square,
    # which are its bends. The link adds a bend of its own. So follow the curve in own units, take
    # away the tangent at the mean, and fit the bends to what is left by least squares.
    for curve in member.regression.curves:
        if curve.slope in terms:
            slope = terms.columns.get_loc(curve.slope)
            bends = np.flatnonzero(terms.columns.isin(curve.bends))
            points = np.unique(terms.iloc[:, [slope, *bends]], axis=0)
            points = points[:: math.ceil(len(points) / MOST_POINTS)]
            middle = base[..., [slope]]
            in_own_units = member.link(middle + effects[..., [slope, *bends]] @ points.T)
            tangent = member.link(middle) + changes[..., [slope]] * points[:, 0]
            changes[..., bends] = (in_own_units - tangent) @ np.linalg.pinv(points[:, 1:]).T
    return changes


def _spreads(hierarchy: Hierarchy, draws: Draws) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Give the labels of the spreads, and their draws in own units and on the link scale.

    A spread is the SD, between the people of one group, of one coefficient: their average value
    of a parameter, or their own effect of a term that varies within people.
    """
    # Each coefficient's parameter, and its place among that parameter's. The average comes first.
    owners = [(m, j) for m in hierarchy.members for j in range(len(m.regression.condition_sd))]
    rows = []
    in_own_units = []
    on_link_scale = []
    for spread, (coefficient, group) in enumerate(hierarchy.spreads):
        member, place = owners[coefficient]
        rows.append((member.name, member.regression.conditions.columns[place], group))
        # The sampler's effects are per SD of their term, and the table's are per unit.
        sd = draws.spreads[..., spread] / member.regression.condition_sd[place]
        on_link_scale.append(sd)

        in_group = member.regression.groups == group
        design = hierarchy.structure.design[in_group, member.coefficients.start]
        middle = draws.effects @ design.mean(axis=0)  # the group's average person
        if place == 0:
            in_own_units.append(_sd_through(member.link, middle, sd))
        else:  # An effect is a small change, which the link multiplies by its slope.
            slope = (member.link(middle + SLOPE_STEP) - member.link(middle)) / SLOPE_STEP
            in_own_units.append(slope * sd)
    labels = pd.DataFrame(rows, columns=["parameter", "term", "group"])
    return labels, np.stack(in_own_units, axis=2), np.stack(on_link_scale, axis=2)


def _sd_through(link: Link, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Give the SD, in own units, of people who are normal on the link scale."""
    nodes, weights = hermegauss(N_NODES)
    weights /= weights.sum()
    people = link(mean[..., None] + sd[..., None] * nodes)
    deviations = people - (people @ weights)[..., None]
    return np.sqrt(deviations**2 @ weights)


def _spread_name(parameter: str, term: str, group: str) -> str:
    name = parameter if term == "Intercept" else f"{parameter}:{term}"
    return name if group == EVERYONE else f"{name} in {group}"


def _as_coordinate(labels: pd.Series) -> Any:
    """NetCDF stores numbers or text, but no mixture of them."""
    return labels.to_numpy() if labels.dtype.kind in "iuf" else [str(label) for label in labels]
