"""Decide whether the chains have converged, by ArviZ's diagnostics (Vehtari et al., 2021)."""

from typing import NamedTuple

import numpy as np

#: With fewer iterations than this, the diagnostics themselves can't be trusted.
LEAST_ITERATIONS = 100


class Standard(NamedTuple):
    """R-hat must be under `r_hat`, and the effective sample size at least `ess`."""

    r_hat: float
    ess: int


POPULATION = Standard(r_hat=1.05, ess=400)
PERSON = Standard(r_hat=1.05, ess=100)
#: While a fit is young more draws are cheap, so it holds out for this in the population.
STRICT = Standard(r_hat=1.01, ess=400)
#: The number of iterations for which a fit is young.
YOUNG = 300


class Watched(NamedTuple):
    """Some quantities that must converge."""

    labels: list[str]  # such as "the spread of beta"
    draws: np.ndarray  # draws x chains x labels
    of_people: bool = False


class Diagnostics(NamedTuple):
    """R-hat and the effective sample size of each of some quantities."""

    labels: list[str]
    r_hat: np.ndarray
    ess: np.ndarray
    of_people: bool

    def shortfall(self, of_population: Standard = POPULATION) -> str:
        """Say in words how the standard was missed. That is empty if it was met."""
        standard = PERSON if self.of_people else of_population
        if not (self.r_hat < standard.r_hat).all():
            worst = self.r_hat.argmax()
            found = f"{self.r_hat[worst]:.3f} for {self.labels[worst]}"
            return f"R-hat reaches {found}, and must be under {standard.r_hat}"
        if not (self.ess >= standard.ess).all():
            worst = self.ess.argmin()
            found = f"{np.floor(self.ess[worst]):.0f} for {self.labels[worst]}"
            return f"the effective sample size is {found}, and must be at least {standard.ess}"
        return ""


def diagnose(watched: Watched) -> Diagnostics:
    """Give rank-normalised diagnostics. People's places are bounded, and so need no ranks."""
    from arviz_stats.base import array_stats  # It takes a second to import.

    if not watched.labels:
        return Diagnostics([], np.empty(0), np.empty(0), watched.of_people)
    draws = np.ascontiguousarray(watched.draws.T, float)  # labels x chains x draws
    r_hat = array_stats.rhat(draws, method="split" if watched.of_people else "rank")
    ess = array_stats.ess(draws, method="mean" if watched.of_people else "bulk")
    return Diagnostics(watched.labels, r_hat, ess, watched.of_people)


def rough_r_hat(draws: np.ndarray) -> np.ndarray:
    """Give split R-hat, without ranks, for all of draws x chains x anything at once."""
    length = len(draws) // 2
    halves = np.concatenate([draws[:length], draws[-length:]], axis=1)
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    between = halves.mean(axis=0).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):  # A person may never have moved.
        return np.sqrt((length - 1) / length + between / within)


def worth_diagnosing(watched: Watched, of_population: Standard) -> bool:
    """Screen draws, because ArviZ takes one quantity at a time and can outlast the sampling."""
    standard = PERSON if watched.of_people else of_population
    return bool((rough_r_hat(watched.draws) < standard.r_hat).all())
