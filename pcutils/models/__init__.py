"""Learning models: simulate them, fit them to trials, and compare the fits."""

from pcutils.models.comparison import compare, protected_exceedance
from pcutils.models.fitting import evaluate, fit, trace
from pcutils.models.kernel import normalise, observe, row, softmax, states, table
from pcutils.models.lanes import where
from pcutils.models.learners import MODELS, learner
from pcutils.models.model import BETA, RATE, Model, Parameter
from pcutils.models.responses import CHOICE, LBA, REGRESSION
from pcutils.models.simulation import simulate

__all__ = [
    "BETA",
    "CHOICE",
    "LBA",
    "MODELS",
    "RATE",
    "REGRESSION",
    "Model",
    "Parameter",
    "compare",
    "evaluate",
    "fit",
    "learner",
    "normalise",
    "observe",
    "protected_exceedance",
    "row",
    "simulate",
    "softmax",
    "states",
    "table",
    "trace",
    "where",
]
