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
        With a pair, half of the searches use each.
    by : str or tuple of str, optional
        A column of the trial table, or ``"block"``. The parameter takes one value per level or,
        with several columns, per combination of levels.
    prior : tuple of float, optional
        The two shapes of a beta prior over the range, or those and the two ends of a wider
        interval for it to span. Without one, the fit is by maximum likelihood.
    """

    low: float | str
    high: float | str
    typical: float | None = None
    skew: float | tuple[float, float] = 0.0
    by: str | tuple[str, ...] | None = None
    prior: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.prior and (len(self.prior) not in (2, 4) or min(self.prior[:2]) < 1):
            raise ValueError(
                f"A prior is the two shapes of a beta distribution, not {self.prior}. Each must be "
                "1 or more, or the posterior would be infinite on a bound."
            )

    @property
    def used(self) -> bool:
        """Whether the parameter has any effect in this model."""
        return isinstance(self.low, str) or not math.isnan(self.low)

    @property
    def free(self) -> bool:
        """Whether the parameter is fitted."""
        return self.used and self.low != self.high

    @property
    def split_by(self) -> tuple[str, ...]:
        """The columns by which the parameter is split."""
        return (self.by,) if isinstance(self.by, str) else self.by or ()

    def within(self, other: "Parameter") -> bool:
        """Return whether ``other`` can take every value that this parameter can."""
        if not self.used:
            return True
        if self.by not in (None, other.by) or self.prior != other.prior:
            return False
        same_range = (self.low, self.high) == (other.low, other.high)
        prior_spans_range = self.prior is not None and len(self.prior) == 2
        if prior_spans_range and not same_range:
            return False
        if isinstance(self.low, str) or isinstance(self.high, str):
            return same_range
        if isinstance(other.low, str) or isinstance(other.high, str):
            return False
        return other.low <= self.low and self.high <= other.high


def constant(value: float | str) -> Parameter:
    """Return a parameter that is fixed at ``value``, or read from the column of that name."""
    return Parameter(value, value)


#: A parameter that has no effect in this model.
UNUSED = constant(math.nan)
#: A learning rate, per trial.
RATE = Parameter(0.0, 1.0, typical=0.1, skew=5.0)
#: An inverse temperature, per unit of reward.
BETA = Parameter(0.1, 30.0, typical=3.0, skew=4.0)
#: The share of choices that are made at random.
LAPSE = Parameter(0.0, 1.0, typical=0.05, skew=4.0)


@dataclass(frozen=True)
class Response:
    """How a policy becomes a choice and, perhaps, a response time.

    Attributes
    ----------
    name : str
    kernel : Kernel
        Writes each trial's log-likelihood.
    parameters : mapping of str to Parameter
    time : callable, optional
        Draws each trial's response time in ms, from a run's record and noise.
    race : callable, optional
        Gives ``Draws.race`` from the parameters and noise. Without it, actions follow the policy.
    needs : tuple of str
        The records that it reads besides the policy: ``"cost"``, ``"prior_entropy"`` or both.
    """

    name: str
    kernel: Kernel
    parameters: Mapping[str, Parameter]
    time: Callable[..., np.ndarray] | None = None
    race: Callable[..., np.ndarray] | None = None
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
    columns : tuple of str
        The columns of the trial table that the learner reads as ``block.columns``.
    lapse : Parameter
        The share of choices that are made at random among the options.
    """

    name: str
    kernel: Kernel
    learning: Mapping[str, Parameter]
    response: Response
    own_cost: bool = False
    columns: tuple[str, ...] = ()
    lapse: Parameter = constant(0.0)

    def __post_init__(self) -> None:
        if set(self.learning) != set(self.kernel.names):
            raise ValueError(
                f"The learner {self.name!r} takes the parameters {list(self.kernel.names)}, "
                f"but ranges were given for {list(self.learning)}."
            )
        shared = set(self.learning) & set(self.response.parameters)
        if shared:
            raise ValueError(f"The response model already has a parameter {shared.pop()!r}.")

    def __repr__(self) -> str:
        return f"<Model {self.name} with {self.response.name}: {', '.join(self.free)}>"

    @property
    def parameters(self) -> dict[str, Parameter]:
        """All parameters, in the order in which the two kernels take them, and last the lapse."""
        both = {**self.learning, **self.response.parameters}
        ordered = {name: both[name] for name in self.kernel.names + self.response.kernel.names}
        name = "_lapse" if "lapse" in ordered else "lapse"  # A user's learner may have its own.
        return ordered | {name: self.lapse}

    @property
    def free(self) -> list[str]:
        """The names of the parameters that are fitted."""
        return [name for name, parameter in self.parameters.items() if parameter.free]

    @property
    def settings(self) -> set[str]:
        """The columns that give a parameter its bounds or its level in each block."""
        fields = (field for p in self.parameters.values() for field in (p.low, p.high, *p.split_by))
        return {field for field in fields if isinstance(field, str)}

    @property
    def needs_all_states(self) -> bool:
        """Whether the response model needs the policy in the states that are not shown."""
        supplied = {"cost"} if self.own_cost else set()
        return not supplied.issuperset(self.response.needs)

    @property
    def full_name(self) -> str:
        """The name with every split, by which `fit` tells a model from its unsplit namesake."""
        split = {name: p.split_by for name, p in self.parameters.items() if p.by}
        splits = ["_".join([name, "by", *columns]) for name, columns in split.items()]
        return "_".join([self.name, *splits])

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
        learning = dict(self.learning)
        responding = dict(response.parameters)
        rest = {"lapse": self.lapse}
        for key, new in parameters.items():
            old = self._look_up(key, rest | learning | responding)
            if isinstance(new, tuple):
                new = Parameter(*new, skew=old.skew, by=old.by, prior=old.prior)
            elif not isinstance(new, Parameter):
                new = constant(new)
            owner = next(part for part in (learning, responding, rest) if key in part)
            owner[key] = new
        return replace(
            self,
            name=name or self.name,
            learning=learning,
            response=replace(response, parameters=responding),
            lapse=rest["lapse"],
        )

    def with_lapse(self) -> "Model":
        """Return a copy, named ``NAME_lapse``, with a fitted share of random choices, ``lapse``."""
        return self.but(f"{self.name}_lapse", lapse=LAPSE)

    def split(self, parameter: str, by: str | tuple[str, ...], name: str | None = None) -> "Model":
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
        if self.columns != other.columns:
            return False
        pairs = zip(self.parameters.values(), other.parameters.values(), strict=True)
        return all(a.within(b) for a, b in pairs)

    def _look_up(self, key: str, parameters: Mapping[str, Parameter]) -> Parameter:
        if key not in parameters:
            raise ValueError(f"{self.name} has no parameter {key!r}. It has {list(parameters)}.")
        return parameters[key]
