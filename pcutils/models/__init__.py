"""Learning models: simulate them, fit them to trials, and compare the fits."""

from pcutils.models.block import (
    normalise,
    observe,
    offered,
    restrict,
    row,
    softmax,
    state_action_table,
    states,
)
from pcutils.models.compiler.lanes import where
from pcutils.models.evaluation import evaluate, trace
from pcutils.models.fitting.comparison import compare, protected_exceedance
from pcutils.models.fitting.individuals import fit
from pcutils.models.learners import MODELS, learner
from pcutils.models.model import BETA, RATE, Model, Parameter
from pcutils.models.population.fitting import fit_population
from pcutils.models.population.held_out import HeldOut, compare_populations
from pcutils.models.population.result import PopulationFit, load_population
from pcutils.models.responses import CHOICE, LBA, REGRESSION
from pcutils.models.simulation import simulate

table = state_action_table  # its short name

__all__ = [
    "BETA",
    "CHOICE",
    "LBA",
    "MODELS",
    "RATE",
    "REGRESSION",
    "HeldOut",
    "Model",
    "Parameter",
    "PopulationFit",
    "compare",
    "compare_populations",
    "evaluate",
    "fit",
    "fit_population",
    "learner",
    "load_population",
    "normalise",
    "observe",
    "offered",
    "protected_exceedance",
    "restrict",
    "row",
    "simulate",
    "softmax",
    "state_action_table",
    "states",
    "table",
    "trace",
    "where",
]
