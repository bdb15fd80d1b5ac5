"""What a model is: a learner, a response model, and the range of each parameter."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcutils.models.compiler.kernel import Kernel


@dataclass(frozen=True)
class Parameter:
    """The range of one parameter.

    Attributes
    ----------
    low, high : float or str
        The bounds. Equal bounds fix the parameter. A string names a column of the trial table that
        holds the bound for each block.
    typical : float, optional
        The value that ``simulate`` uses when given none. By default, the middle of the search.
    skew : float or pair of float
        The search is ``exp(skew)`` times finer at the low end of the range than at the high end.
        With a pair, the whole search is run once with each.
    by : str, optional
        A column of the trial table, or ``"block"``. The parameter takes one value per level.
    prior : tuple of float, optional
        The two shapes of a beta prior. Without one, the fit is by maximum likelihood.
    """

    low: float | str
    high: float | str
    typical: float | None = None
    skew: float | tuple[float, float] = 0.0
    by: str | None = None
    prior: tuple[float, float] | None = None

    @property
    def used(self) -> bool:
        """Whether the parameter has any effect in this model."""
        return isinstance(self.low, str) or not math.isnan(self.low)

    @property
    def free(self) -> bool:
        """Whether the parameter is fitted."""
        return self.used and self.low != self.high

    def within(self, other: "Parameter") -> bool:
        """Return whether ``other`` can take every value that this parameter can."""
        if not self.used:
            return True
        if self.by not in (None, other.by) or self.prior != other.prior:
            return False
        bounds: list[Any] = [other.low, self.low, self.high, other.high]
        if any(isinstance(bound, str) for bound in bounds):
            return (self.low, self.high) == (other.low, other.high)
        return bounds[0] <= bounds[1] and bounds[2] <= bounds[3]


def constant(value: float | str) -> Parameter:
    """Return a parameter that is fixed at ``value``, or read from the column of that name."""
    return Parameter(value, value)


#: A parameter that has no effect in this model.
UNUSED = constant(math.nan)
#: A learning rate, per trial.
RATE = Parameter(0.0, 1.0, typical=0.1, skew=5.0)
#: An inverse temperature, per unit of reward.
BETA = Parameter(0.1, 30.0, typical=3.0, skew=4.0)


@dataclass(frozen=True)
class Response:
    """How a policy becomes a choice and, perhaps, a response time.

    Attributes
    ----------
    name : str
    kernel : Kernel
        Writes each trial's log-likelihood.
    parameters : mapping of str to Parameter
    choose, time : callable
        Draw each trial's action, and its response time in ms, from a run's record and noise.
    needs : tuple of str
        The records that it reads besides the policy: ``"cost"``, ``"prior_entropy"`` or both.
    """

    name: str
    kernel: Kernel
    parameters: Mapping[str, Parameter]
    choose: Callable[..., np.ndarray] | None = None
    time: Callable[..., np.ndarray] | None = None
    needs: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Model:
    """A learning rule, with the response model that it uses when response times are scored.

    Attributes
    ----------
    name : str
    kernel : Kernel
        The learning rule.
    learning : mapping of str to Parameter
        The learning rule's parameters.
    response : Response
    own_cost : bool
        Whether the learner records its own policy cost. If not, the cost is measured against the
        policy averaged over states.
    """

    name: str
    kernel: Kernel
    learning: Mapping[str, Parameter]
    response: Response
    own_cost: bool = False

    def __post_init__(self) -> None:
        if set(self.learning) != set(self.kernel.names):
            raise ValueError(
                f"The learner {self.name!r} takes the parameters {list(self.kernel.names)}, "
                f"but ranges were given for {list(self.learning)}."
            )
        if shared := set(self.learning) & set(self.response.parameters):
            raise ValueError(f"The response model already has a parameter {shared.pop()!r}.")

    def __repr__(self) -> str:
        free = ", ".join(name for name, p in self.parameters.items() if p.free)
        return f"<Model {self.name} with {self.response.name}: {free}>"

    @property
    def parameters(self) -> dict[str, Parameter]:
        """All parameters, in the order in which the two kernels take them."""
        both = {**self.learning, **self.response.parameters}
        return {name: both[name] for name in self.kernel.names + self.response.kernel.names}

    def but(
        self,
        name: str | None = None,
        response: Response | None = None,
        **parameters: Parameter | tuple[float | str, float | str] | float | str,
    ) -> "Model":
        """Return a copy with another name, response model or parameter range.

        Parameters
        ----------
        name : str, optional
        response : Response, optional
        **parameters
            A number fixes a parameter, a pair ``(low, high)`` bounds it, and a ``Parameter``
            replaces it.

        Examples
        --------
        >>> from pcutils.models import MODELS
        >>> MODELS["rl"].but("slow_rl", alpha=0.05, beta=(1, 10))
        <Model slow_rl with regression: beta, b1, b2, sigma, p_fast>
        """
        response = response or self.response
        learning, responding = dict(self.learning), dict(response.parameters)
        for key, new in parameters.items():
            old = self._look_up(key, learning | responding)
            if isinstance(new, tuple):
                new = Parameter(*new, skew=old.skew, by=old.by, prior=old.prior)
            elif not isinstance(new, Parameter):
                new = constant(new)
            (learning if key in learning else responding)[key] = new
        response = replace(response, parameters=responding)
        return replace(self, name=name or self.name, learning=learning, response=response)

    def split(self, parameter: str, by: str, name: str | None = None) -> "Model":
        """Return a copy in which ``parameter`` takes one value per level of the column ``by``.

        The values are named ``PARAMETER_LEVEL``. ``by="block"`` gives one value per block.
        """
        old = self._look_up(parameter, self.parameters)
        changed: dict[str, Any] = {parameter: replace(old, by=by)}
        return self.but(name, **changed)

    def within(self, other: "Model") -> bool:
        """Return whether this model is the same as ``other``, or nested in it."""
        if (self.kernel, self.response.kernel) != (other.kernel, other.response.kernel):
            return False
        pairs = zip(self.parameters.values(), other.parameters.values(), strict=True)
        return all(a.within(b) for a, b in pairs)

    def _look_up(self, key: str, parameters: Mapping[str, Parameter]) -> Parameter:
        if key not in parameters:
            raise ValueError(f"{self.name} has no parameter {key!r}. It has {list(parameters)}.")
        return parameters[key]
