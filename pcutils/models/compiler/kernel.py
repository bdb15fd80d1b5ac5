"""Compile a function of one block, and run it over all the blocks of one participant.

A learner and a response model are both such functions, ``f(block, *parameters)``. The learner
records its policy on each trial, and the response model turns that record into a likelihood.
"""

import hashlib
import importlib
import inspect
import math
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numba import carray, njit
from numba.np.unsafe.ndarray import to_fixed_tuple

from pcutils.jit import cached
from pcutils.models.compiler.lanes import pointer

_helper: Any = partial(njit, error_model="numpy", no_cpython_wrapper=True)
#: Compiles a helper that learners or response models call.
inline = _helper(forceinline=True)

N_TABLES = 16
#: The rows of a run's record, each with one entry per trial.
RECORDS = ("beta", "cost", "prior_entropy", "log_likelihood")


class Block(NamedTuple):
    """What a learner sees of one block. States and actions count from 0; misses are left out."""

    n_trials: int
    n_states: int
    n_actions: int
    state: Any
    action: Any
    reward: Any
    rt: Any  # ms; NaN where unknown
    policy: Any  # [state, action]: the learner writes its current policy here
    played: Any  # [trial, action]: the policy in the state shown
    beta: Any
    cost: Any  # nats
    prior_entropy: Any  # bits
    log_likelihood: Any
    all_states: bool  # whether the response model needs the policy in states not shown
    tables: Any
    tables_used: Any


@inline
def state_action_table(block: Block, value: Any) -> Any:
    """Return a new states x actions table filled with ``value``."""
    if block.tables_used[0] == N_TABLES:
        raise ValueError("A learner can have at most 15 tables and rows.")
    new = block.tables[block.tables_used[0]]
    block.tables_used[0] += 1
    for s in range(block.n_states):
        for a in range(block.n_actions):
            new[s, a] = value
    return new


@inline
def row(block: Block, value: Any) -> Any:
    """Return a new row with one entry per action, filled with ``value``."""
    return state_action_table(block, value)[0]


@inline
def states(block: Block, t: int) -> range:
    """Return the states whose policy is needed on trial ``t``."""
    if block.all_states:
        return range(0, block.n_states)
    return range(block.state[t], block.state[t] + 1)


@inline
def softmax(values: Any, beta: Any, out: Any) -> None:
    """Write ``exp(beta * values)``, normalised, to ``out``. ``beta`` must not be negative."""
    top = values[0]
    for a in range(1, len(values)):
        top = max(top, values[a])
    for a in range(len(values)):
        out[a] = math.exp(beta * (values[a] - top))
    normalise(out)


@inline
def normalise(weights: Any) -> None:
    """Scale ``weights`` in place to sum to one."""
    total = weights[0]
    for a in range(1, len(weights)):
        total += weights[a]
    scale = 1 / total
    for a in range(len(weights)):
        weights[a] *= scale


@inline
def observe(block: Block, t: int) -> tuple[int, int, float]:
    """Record the policy on trial ``t``, and return the trial's state, action and reward."""
    s, chosen = block.state[t], block.action[t]
    for a in range(block.n_actions):
        block.played[t, a] = block.policy[s, a]
    if block.all_states:
        block.prior_entropy[t] = 0.0
        for a in range(block.n_actions):
            average = block.policy[0, a]  # Eq 36
            for other in range(1, block.n_states):
                average += block.policy[other, a]
            average *= 1 / block.n_states
            block.prior_entropy[t] -= average * math.log(average) * (1 / math.log(2))  # Eq 37
            if a == chosen:
                block.cost[t] = math.log(block.policy[s, a] / average)
    return s, chosen, block.reward[t]


# Each kernel compiles its own copy of _run, in which these two names are bound.
_function: Any = None
_N_PARAMETERS = 0


def _run(
    blocks: np.ndarray,
    codes: np.ndarray,
    outcomes: np.ndarray,
    all_states: bool,
    played: np.ndarray,
    records: np.ndarray,
    scratch: np.ndarray,
    used: np.ndarray,
    values: np.ndarray,
) -> None:
    record = carray(pointer(records), records.shape[:2])
    parameters = carray(pointer(values), values.shape[:2])
    for b in range(len(blocks)):
        start, stop, n_states, n_actions = blocks[b, 0], blocks[b, 1], blocks[b, 2], blocks[b, 3]
        tables = carray(pointer(scratch), (N_TABLES, n_states, n_actions))
        used[0] = 1
        block = Block(
            stop - start,
            n_states,
            n_actions,
            codes[0][start:stop],
            codes[1][start:stop],
            outcomes[0][start:stop],
            outcomes[1][start:stop],
            tables[0],
            carray(pointer(played), played.shape[:2])[start:stop],
            record[0][start:stop],
            record[1][start:stop],
            record[2][start:stop],
            record[3][start:stop],
            all_states,
            tables,
            used,
        )
        _function(block, *to_fixed_tuple(parameters[b], _N_PARAMETERS))  # type: ignore[call-arg]


_MODELS = Path(__file__).parents[1]
_SOURCES = [_MODELS / name for name in ("compiler/lanes.py", "responses.py")]
_BUILT_IN: dict[tuple[str, str], "Kernel"] = {}


def _built_in(module: str, name: str) -> "Kernel":
    importlib.import_module(module)
    return _BUILT_IN[module, name]


class Kernel:
    """A compiled ``function(block, *parameters)``, with ``run``, which loops over the blocks.

    The library's own kernels are cached on disk. Anyone else's are compiled once in each process,
    with every index checked.
    """

    def __init__(self, function: Any) -> None:
        self.names = tuple(inspect.signature(function).parameters)[1:]
        self.key = (function.__module__, function.__name__)
        self.built_in = function.__module__.startswith("pcutils.")
        self.function = (inline if self.built_in else _helper(boundscheck=True))(function)
        bound = {"_function": self.function, "_N_PARAMETERS": len(self.names)}
        run = FunctionType(_run.__code__, globals() | bound)
        run.__qualname__ = function.__name__
        if self.built_in:
            _BUILT_IN[self.key] = self
            # numba's cache watches this file alone, so the name vouches for the other sources.
            sources = [*_SOURCES, Path(inspect.getfile(function))]
            digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
            run.__qualname__ += f"_{digest.hexdigest()[:12]}"
        self.run = (cached if self.built_in else njit)(error_model="numpy", nogil=True)(run)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (_built_in, self.key) if self.built_in else super().__reduce_ex__(protocol)
