"""The models as the authors fitted them, told as changes to the default variant."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pcutils.complexity import from_counts
from pcutils.models.block import Block, observe, softmax, state_action_table, states
from pcutils.models.compiler.kernel import Kernel
from pcutils.models.compiler.lanes import some, where
from pcutils.models.evaluation import evaluate
from pcutils.models.model import Model, Parameter, Response, constant
from pcutils.models.responses import LBA, REGRESSION, accumulator, rt_residual
from pcutils.papers.lai2024_models.default import ADAPTIVE, COMPRESSION, DEFAULT, with_blocks

#: The compression models skip a response faster than this (ms), as they do a miss.
MIN_RT = 5.0
#: The floor of the LBA's density (per ms).
MIN_DENSITY = 1e-5
#: The floor of the probability of a choice, in the compression models.
MIN_POLICY = math.exp(-10)
#: The running estimate of complexity starts at the complexity of so many of a block's first trials.
EARLY_TRIALS = 10
#: The upper bound on capacity under the 2 s deadline (nats).
MAX_CAPACITY = 3.0
#: Added to the learning rate of the marginal under the 1 s deadline.
BOOST = 0.1


def _additive_rl(block: Block, beta: Any, alpha: Any) -> None:
    """Add a share of each reward to its action's value, in place of the delta rule."""
    q = state_action_table(block, 0.0)
    for t in range(block.n_trials):
        for s in states(block, t):
            softmax(q[s], beta, block.policy[s])
        s, a, r = observe(block, t)
        q[s, a] += alpha * r


def _log_rt_regression(block: Block, b1: Any, b2: Any, t0: Any, skipped: Any) -> None:
    """Score the density of log RT, with σ = 1 and its constant counted for skipped trials too."""
    normaliser = 0.5 * math.log(2 * math.pi)
    for t in range(block.n_trials):
        z = rt_residual(block, t, b1, b2, t0)
        choice = math.log(max(block.played[t, block.action[t]], MIN_POLICY))
        block.log_likelihood[t] = choice - 0.5 * z * z - normaliser
    block.log_likelihood[0] -= skipped * normaliser


def _untruncated_lba(
    block: Block, start_range: Any, gap: Any, eta: Any, drift_sd: Any, t0: Any, chosen: Any
) -> None:
    """Score accumulator 1 as the winner (unless ``chosen``), at any RT, even one before t0."""
    for t in range(block.n_trials):
        winner = block.action[t] if some(chosen) else 0
        time = block.rt[t] - t0
        speed = eta / block.prior_entropy[t]
        joint = 1.0  # the density of the winner finishing while all the others are unfinished
        for a in range(block.n_actions):
            drift = speed * block.played[t, a]
            density, unfinished = accumulator(time, drift, start_range, gap, drift_sd)
            joint *= density if a == winner else unfinished
        block.log_likelihood[t] = math.log(where(joint > MIN_DENSITY, joint, MIN_DENSITY))


_ADDITIVE = Kernel(_additive_rl)
_SLOPE = Parameter(1.0, 500.0, skew=2.0)
_DISTANCE = Parameter(1.0, 500.0, skew=4.0)
_LOG_RT = Response(
    "published regression",
    Kernel(_log_rt_regression),
    {"b1": _SLOPE, "b2": _SLOPE, "t0": constant(150.0), "skipped": constant("skipped")},
    needs=REGRESSION.needs,
)
_FIRST_WINS = Response(
    "published lba",
    Kernel(_untruncated_lba),
    {
        "start_range": _DISTANCE,
        "gap": replace(_DISTANCE, by="deadline"),
        "eta": Parameter(0.0, 3.0, skew=3.0),
        "drift_sd": constant(0.1),
        "t0": constant(150.0),
        "chosen": constant(0.0),
    },
    needs=LBA.needs,
)
_RATES = ("alpha", "alpha_theta", "alpha_v", "alpha_p", "alpha_beta", "decay", "wm_weight", "gamma")


def _published_rate(default: Parameter) -> Parameter:
    """Give a rate the authors' bounds, and their Beta(2, 2) prior on the interval from 0 to 1."""
    # The skew only steers our search, and is no part of the authors' model.
    skew = default.skew if isinstance(default.skew, tuple) else min(default.skew, 4.0)
    return Parameter(0.01, 0.99, skew=skew, prior=(2, 2, 0, 1))


def _published_model(model: Model) -> Model:
    """Turn a default model into the one that the authors fitted.

    Where a parameter or a bound is set to a string, that names a column from `as_published`.
    """
    changes: dict[str, Any] = {}
    for name, parameter in model.learning.items():
        if name in _RATES and parameter.free:
            changes[name] = _published_rate(parameter)
    if model.name == "rlwm":
        return model.but(response=_FIRST_WINS, wm_capacity=(0.0, 5.0), start=0.0, **changes)

    changes["beta"] = (1.0, 10.0 if model.name in ADAPTIVE else 30.0)
    if model.name not in COMPRESSION:  # Standard RL
        model = model.but(response=_FIRST_WINS, **changes)
        learning = {name: model.learning[name] for name in _ADDITIVE.names}
        return replace(model, kernel=_ADDITIVE, learning=learning)

    if model.learning["capacity"].free:
        changes["capacity"] = ("capacity_low", "capacity_high")
    if model.name in ADAPTIVE:
        changes["boost"] = "boost"
    return model.but(response=_LOG_RT, xi="xi", rho="rho", min_policy=MIN_POLICY, **changes)


#: Table 1 as the authors fitted it. Each reads the trials that `as_published` gives.
PUBLISHED = {name: _published_model(model) for name, model in DEFAULT.items()}


def generative(name: str) -> Model:
    """Return a published compression model in a form that `pcutils.simulate` can draw from."""
    return PUBLISHED[name].but(response=REGRESSION, sigma=1.0, p_fast=0.0)


def as_published(trials: pd.DataFrame, compression: bool) -> pd.DataFrame:
    """Prepare trials for the published compression models, or for their published rivals.

    For the compression models, a skipped trial loses its action. These columns are added, each
    with one value for a block:

    - ``skipped``, the number of skipped trials;
    - ``xi`` (nats) and ``rho``, where the running estimates of complexity and reward start;
    - ``capacity_low`` and ``capacity_high`` (nats), the bounds on capacity;
    - ``boost``, which is added to the learning rate of the marginal.
    """
    trials = with_blocks(trials)
    if not compression:
        # The rivals score even an RT of 0, so make it positive.
        return trials.assign(rt=trials["rt"].clip(lower=np.finfo(float).tiny))

    blocks = trials.groupby(["participant", "block"], sort=False)
    block_number = blocks.ngroup().to_numpy()

    skip = trials["action"].isna() | (trials["rt"] < MIN_RT)
    n_skipped = skip.groupby(block_number).transform("sum")

    early = (blocks.cumcount() < EARLY_TRIALS).to_numpy()
    early_complexity = _hutter(trials[early], block_number[early])
    reward_tables = trials.groupby([block_number, trials["state"]])[["q1", "q2", "q3"]].first()
    mean_in_state = reward_tables.mean(axis=1)
    mean_reward = mean_in_state.groupby(level=0).mean().to_numpy()

    # Capacity lies above a person's highest complexity, but below it under the 1 s deadline.
    complexity = pd.Series(_hutter(trials, block_number)[block_number], trials.index)
    highest = complexity.groupby(trials["participant"]).transform("max")
    hurried = trials["deadline"] == "1s"

    return trials.assign(
        action=trials["action"].mask(skip),
        skipped=n_skipped,
        xi=early_complexity[block_number],
        rho=mean_reward[block_number],
        capacity_low=highest.mask(hurried, 0.0),
        capacity_high=highest.where(hurried, MAX_CAPACITY),
        boost=BOOST * hurried,
    )


def published_bic(fits: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Recompute the BIC of fits as the authors did, with skipped trials counted."""
    n_trials = fits["participant"].map(trials["participant"].value_counts())
    bic = fits["n_parameters"] * np.log(n_trials) - 2 * fits["log_likelihood"]
    return fits.assign(n_trials=n_trials, bic=bic)


def evaluate_published(trials: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """Score each published model in ``fits`` at the parameters given there, as `evaluate` does."""
    prepared = {compression: as_published(trials, compression) for compression in (False, True)}
    scores = [
        evaluate(prepared[name in COMPRESSION], PUBLISHED[name], own, rt="rt")
        for name, own in fits.groupby("model", sort=False)
    ]
    return published_bic(pd.concat(scores, ignore_index=True), trials)


def _hutter(trials: pd.DataFrame, block_number: np.ndarray) -> np.ndarray:
    """Return the paper's estimate of complexity in each numbered block, in nats."""
    # Blocks x states x actions. Both count from 1, which leaves action 0 for a miss.
    counts = np.zeros((block_number.max() + 1, 4, 4))
    action = trials["action"].fillna(0).astype(int)
    np.add.at(counts, (block_number, trials["state"], action), 1)
    return np.asarray(from_counts(counts, "hutter", "nats"))
