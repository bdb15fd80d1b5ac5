"""The models by the paper's equations, with what those need to be a likelihood."""

import numpy as np
import pandas as pd

from pcutils.models.learners import MODELS
from pcutils.models.model import Model
from pcutils.models.responses import LBA, REGRESSION

#: The name of each model in figures: Table 1, then our three further rivals.
LABELS = {
    "rlwm": "RLWM",
    "rl_1beta": "Standard RL 1β",
    "rl_6beta": "Standard RL 6β",
    "fixed_1beta": "Fixed 1β",
    "fixed_6beta": "Fixed 6β",
    "capacity": "Capacity",
    "value": "Value",
    "capacity_value": "Capacity-Value",
    "rl_sticky": "RL with stickiness",
    "rlwm_free": "RLWM with free β",
    "rl_habit": "RL with habit",
}
#: The compression models whose β changes as they learn.
ADAPTIVE = ("capacity", "value", "capacity_value")
COMPRESSION = ("fixed_1beta", "fixed_6beta", *ADAPTIVE)


def _by_name(*models: Model) -> dict[str, Model]:
    return {model.name: model for model in models}


def _with_rt(model: Model) -> Model:
    """Give a learner the model of response times that the paper pairs it with."""
    if model.name in COMPRESSION:
        return model.but(response=REGRESSION, sigma=0.9)  # The paper fixes σ at this value.
    return model.but(response=LBA).split("gap", "deadline")


_LEARNERS = _by_name(
    MODELS["rlwm"],
    MODELS["rl"].but("rl_1beta"),
    MODELS["rl_per_block"].but("rl_6beta"),
    MODELS["fixed"].but("fixed_1beta"),
    MODELS["fixed_per_block"].but("fixed_6beta"),
    MODELS["capacity"].split("capacity", "deadline"),
    MODELS["value"].split("aspiration", "deadline"),
    MODELS["capacity_value"].split("capacity", "deadline"),
)

#: Table 1. In Task 3 Q2, capacity, aspiration or the race's bound has a value of its own.
DEFAULT = {name: _with_rt(model) for name, model in _LEARNERS.items()}


#: For choices alone: Table 1 and three stronger rivals. With three states in every block, RLWM's
#: capacity only rescales its weight, so it is fixed and BIC does not charge for it.
CHOICES = _LEARNERS | _by_name(
    MODELS["rlwm"].but(wm_capacity=3.0),
    MODELS["rl_sticky"],
    MODELS["rlwm_free"].but(wm_capacity=3.0),
    MODELS["rl_habit"],
)


def with_blocks(trials: pd.DataFrame) -> pd.DataFrame:
    """Add the columns that the models read: ``block`` (as ``"3_Q2"``) and ``deadline``."""
    block = trials["task"].astype(str) + "_" + trials["condition"].astype(str)
    return trials.assign(block=block, deadline=np.where(block == "3_Q2", "1s", "2s"))
