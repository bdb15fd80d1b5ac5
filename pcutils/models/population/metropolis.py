"""What every move of the sampler shares: the state of the chains, and the rule for accepting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pcutils.models.population.distribution import Population

#: From chains x people x coefficients to log-likelihoods, as chains x people.
Score: TypeAlias = Callable[[np.ndarray], np.ndarray]
#: From the numbers of some people, who may recur, to the `Score` of those people.
Scorer: TypeAlias = Callable[[np.ndarray], Score]

#: The degrees of freedom of the t distributions from which moves are proposed. A proposal needs
#: heavier tails than its target, or a chain that strays into them sticks there.
PROPOSAL_DF = 8


@dataclass
class State:
    """Where the chains are. A move changes it in place."""

    population: Population
    people: np.ndarray  # chains x people x coefficients
    log_likelihood: np.ndarray  # chains x people


def accepted(log_ratio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Accept each proposal with probability min(1, ratio). A ratio that is NaN is refused."""
    return log_ratio > -rng.standard_exponential(log_ratio.shape)
