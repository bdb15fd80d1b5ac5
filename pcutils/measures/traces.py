"""Fading traces of earlier actions, by which a regression allows for stickiness."""

from typing import NamedTuple

from numpy.typing import NDArray

from pcutils.trials.labels import Floats


class Trace(NamedTuple):
    """An action enters the trace `delay` trials after it is taken, and then fades.

    That is, trace[t] = decay * trace[t - 1] + gain * taken[t - delay]. With a delay of 1 and a
    decay of 0, the trace marks the last action.
    """

    delay: int
    decay: float

    def of(self, taken: NDArray, axis: int, gain: float = 1.0) -> Floats:
        """Give the trace of each action on each trial. Trials run along `axis` of `taken`."""
        from scipy.signal import lfilter  # slow to import, and not needed for point estimates

        return lfilter([0] * self.delay + [gain], [1, -self.decay], taken, axis=axis)
