"""What a population fit holds."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pcutils.models.parameters import Estimated
from pcutils.models.population import storage
from pcutils.models.population.sampler import Run

if TYPE_CHECKING:
    from xarray import Dataset

ADVICE = (
    "Give the fit back to fit_population as resume= to go on from here. If R-hat stays high, the "
    "data support separate solutions: fix or narrow the parameters that trade off, with Model.but."
)


@dataclass(frozen=True, repr=False, eq=False)
class PopulationFit(Estimated):
    """What `fit_population` returns.

    Each ``estimate`` is a posterior median in the parameter's own units, and ``low`` to ``high`` is
    its central 95% interval. All three are empty unless the fit converged. ``r_hat`` and ``ess``
    are ArviZ's R-hat and effective sample size.

    Attributes
    ----------
    population : DataFrame
        A row per ``parameter`` and ``term``. ``"Intercept"`` is the median person, at the reference
        level of each category and the mean of each number. Any other term is a difference from
        that person: for a level, or per unit of a number. ``link_estimate``, ``link_low`` and
        ``link_high`` are the regression's coefficients on the link scale.
    expected : DataFrame
        The median person for each ``parameter`` and each combination of predictors in the data.
    spread : DataFrame
        The SD between people, with the columns of `population`, for each ``parameter``, ``term``
        and ``group``. The term ``"Intercept"`` is the parameter itself, averaged over conditions.
        Any other is each person's own effect of a predictor that varies within people.
    correlations : DataFrame
        How people's parameters and own effects correlate on the link scale: a row per pair,
        ``first`` and ``second``. For the levels of a split parameter, this is their reliability.
        It is empty if nobody has both.
    participants : DataFrame
        A row per ``participant`` and ``parameter``. With a predictor within people, there is one
        for each condition, such as ``beta_drug``.
    shortfall : str
        Which standard of convergence the fit missed, in words. It is empty if it met them.
    methods : str
        A paragraph on the model, priors, sampler, diagnostics and versions.
    """

    population: pd.DataFrame
    expected: pd.DataFrame
    spread: pd.DataFrame
    correlations: pd.DataFrame
    participants: pd.DataFrame
    shortfall: str
    methods: str
    _people: pd.DataFrame  # the columns of a table of fits that say who and how
    _posterior: "Dataset"
    _run: Run
    _seeds: list[int]  # one for the start, and one for each time that it was resumed
    _fingerprint: int  # of the trials, the model and the predictors

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        table = self.population.drop(columns=["link_estimate", "link_low", "link_high"])
        title = f"{self._people['model'].iloc[0]}, {len(self._people)} participants, {state}"
        return f"{title}\n{table.round({'ess': 0}).to_string(index=False, float_format='%.4g')}"

    @property
    def converged(self) -> bool:
        """Whether every R-hat is under 1.05, with an ESS of 400, or of 100 for a person."""
        return not self.shortfall

    @property
    def n_iterations(self) -> int:
        """The number of iterations that each chain has run, warm-up included."""
        return self._run.n_iterations

    @cached_property
    def draws(self) -> Any:
        """The draws, for ArviZ: an xarray DataTree or, for an ArviZ before 1.0, its InferenceData.

        The ``posterior`` has ``population``, ``spread``, ``correlations`` and ``participants`` as
        in the tables, and ``link_population`` and ``link_spread``.
        """
        from xarray import DataTree

        if find_spec("arviz") and version("arviz").startswith("0."):
            # On import, it announces its next version even to someone who only wants the arrays.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                from arviz import InferenceData

            return InferenceData(posterior=self._posterior)
        return DataTree.from_dict({"posterior": self._posterior})

    @property
    def parameters(self) -> pd.DataFrame:
        """Each participant's estimates as a row, for `simulate`, `evaluate` and `trace`."""
        return self._wide(np.median(self._pooled(), axis=0))

    def sample(self, n: int, seed: int = 0) -> list[pd.DataFrame]:
        """Return ``n`` tables like `parameters`, each one draw from the posterior."""
        draws = self._pooled()
        chosen = np.random.default_rng(seed).choice(draws, n, replace=n > len(draws))
        return [self._wide(draw) for draw in chosen]

    def save(self, path: str | PathLike[str]) -> None:
        """Store the fit in a NetCDF file, which `load_population` and ArviZ both read.

        The file names the participants, but holds none of their trials. An earlier file is
        replaced only once the new one is complete.
        """
        storage.write(path, vars(self))

    def _pooled(self) -> np.ndarray:
        if not self.converged:
            raise ValueError(f"The fit did not converge, so it has no estimates. {ADVICE}")
        return np.concatenate(self._posterior["participants"].to_numpy())

    def _wide(self, values: np.ndarray) -> pd.DataFrame:
        dimension = self._posterior["participants"].dims[-1]
        names = self._posterior[dimension].to_numpy().tolist()
        return self._people.assign(**dict(zip(names, values.T, strict=True)))


def load_population(path: str | PathLike[str]) -> PopulationFit:
    """Read back a fit that `PopulationFit.save` stored.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    PopulationFit
        With the same tables and draws. `fit_population` can resume it.
    """
    return PopulationFit(**storage.read(path))
