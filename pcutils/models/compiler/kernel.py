"""Compile a learner with a response model, and run them over all the blocks of one participant.

Both are functions ``f(block, *parameters)``. The learner records its policy on each trial, and the
response model turns that record into a likelihood. One definition compiles for plain floats and,
where it can, for lanes.
"""

import functools
import hashlib
import importlib
import inspect
import math
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numba import carray, njit
from numba.np.unsafe.ndarray import to_fixed_tuple

from pcutils.jit import cached
from pcutils.models.block import N_TABLES, OPTIONS, Block, Draws, inline
from pcutils.models.compiler.callees import in_python, with_checked_callees
from pcutils.models.compiler.lanes import WIDTH, address, pointer

#: How far from one a policy may sum. It allows for single precision, and is worth at most 0.01 nats
#: in a thousand trials.
SUM_TOLERANCE = 1e-5
#: A probability that is computed as one minus the others can round to just below zero.
LOWEST_PROBABILITY = -1e-12

_BUILT_IN: dict[tuple[str, str], "Kernel"] = {}


def _is_built_in(function: Any) -> bool:
    return function.__module__.startswith("pcutils.")


class Kernel:
    """A ``function(block, *parameters)`` for numba to compile.

    The library's own kernels are cached on disk. Anyone else's are compiled once in each process,
    with every index checked, also in the jitted functions that they call.
    """

    def __init__(self, function: Any) -> None:
        function = getattr(function, "py_func", function)
        self.names = tuple(inspect.signature(function).parameters)[1:]
        self.key = (function.__module__, function.__name__)
        self.built_in = _is_built_in(function)
        options: Any = OPTIONS | {"no_cpython_wrapper": True, "boundscheck": not self.built_in}
        self.function = njit(**options)(function)
        if self.built_in:
            _BUILT_IN[self.key] = self

    def checked(self) -> Any:
        """Return the function to run. Callees may be defined after it, so they are found now."""
        return self.function if self.built_in else with_checked_callees(self.function)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (_built_in, self.key) if self.built_in else super().__reduce_ex__(protocol)


def _built_in(module: str, name: str) -> Kernel:
    importlib.import_module(module)
    return _BUILT_IN[module, name]


class Inputs(NamedTuple):
    """The first arguments of a runner: the trials, and where each block's parameters come from."""

    blocks: np.ndarray
    codes: np.ndarray
    outcomes: np.ndarray  # rows: reward, time, then the learner's own columns
    options: np.ndarray
    source: np.ndarray  # blocks x parameters: the column of x, or -1
    fixed: np.ndarray  # blocks x parameters: the value, where it is not in x
    lapses: bool
    all_states: bool


@inline
def _part(draws: Any, start: int, stop: int) -> Any:
    if draws is None:
        return None
    return Draws(draws.pays[start:stop], draws.choice[start:stop], draws.race[start:stop])


@inline
def _count_faults(block: Block) -> Any:
    """Count the ways in which the policies played are not probability distributions."""
    faults = 0.0
    for t in range(block.n_trials):
        total = 0.0
        for a in range(block.n_actions):
            total += block.played[t, a]
            faults += block.played[t, a] < LOWEST_PROBABILITY
        faults += 1 - (abs(total - 1) <= SUM_TOLERANCE)  # Written so that NaN counts too.
    return faults


# Each runner has its own copy of _run, in which these names are bound.
_learn: Any = None
_respond: Any = None
_pointer: Any = None
_WIDTH = _N_LEARNING = _N_RESPONDING = 0
_CHECKS_POLICY = False


def _run(
    blocks: np.ndarray,
    codes: np.ndarray,
    outcomes: np.ndarray,
    options: np.ndarray,
    source: np.ndarray,
    fixed: np.ndarray,
    lapses: bool,
    all_states: bool,
    by_action: np.ndarray,
    records: np.ndarray,
    scratch: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    tracing: bool,
    draws: Any,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each block's log-likelihood under each row of ``x`` to ``out``, and last their sum.

    Unless ``tracing``, all blocks share the start of the records, which then stay in the cache.
    A score is NaN if a user's learner played a policy that is no distribution, and only then.
    """
    rows = carray(_pointer(by_action), by_action.shape[:3])
    record = carray(_pointer(records), records.shape[:2])
    given = carray(_pointer(values), values.shape[:1])
    # Views that own nothing spare a learner the counting of references.
    codes, outcomes = carray(address(codes), codes.shape), carray(address(outcomes), outcomes.shape)
    options, counts = carray(address(options), options.shape), carray(address(counts), 2)
    for head in range(0, len(x), _WIDTH):
        for b in range(len(blocks)):
            for slot in range(len(given)):
                column, constant = source[b, slot], fixed[b, slot]
                if b and column == source[b - 1, slot] and constant == fixed[b - 1, slot]:
                    continue
                for lane in range(_WIDTH):  # Spare lanes repeat the last row.
                    i = min(head + lane, len(x) - 1)
                    values[slot, lane] = x[i, column] if column >= 0 else constant
            start, stop, n_states, n_actions = blocks[b]
            own = slice(start, stop) if tracing else slice(0, stop - start)
            tables = carray(_pointer(scratch), (N_TABLES, n_states, n_actions))
            for s in range(n_states):
                tables[0, s, 0] = math.nan  # A policy that is never written must show.
            counts[0], counts[1] = 1, 0
            block = Block(
                n_trials=stop - start,
                n_states=n_states,
                n_actions=n_actions,
                state=codes[0][start:stop],
                action=codes[1][start:stop],
                reward=outcomes[0][start:stop],
                rt=outcomes[1][start:stop],
                columns=outcomes[2:, start:stop],
                options=options[start:stop],
                policy=tables[0],
                played=rows[0][own],
                values=rows[1][own],
                beta=record[0][own],
                cost=record[1][own],
                value=record[2][own],
                prediction_error=record[3][own],
                prior_entropy=record[4][own],
                log_likelihood=record[5][own],
                lapse=given[-1],
                lapses=lapses,
                all_states=all_states,
                tracing=tracing,
                draws=_part(draws, start, stop),
                tables=tables,
                counts=counts,
            )
            _learn(block, *_first(given, _N_LEARNING))
            if counts[1] != block.n_trials:
                raise ValueError("A learner must call observe once on each trial, in order.")
            _respond(block, *_first(given[_N_LEARNING:], _N_RESPONDING))
            total = block.log_likelihood[0]
            for t in range(1, block.n_trials):
                total += block.log_likelihood[t]
            tables[0, 0, 0] = total
            for lane in range(min(_WIDTH, len(x) - head)):
                score = scratch[0, lane] if math.isfinite(scratch[0, lane]) else -math.inf
                out[b, head + lane] = score
                out[-1, head + lane] = score + (out[-1, head + lane] if b else 0.0)
            if _CHECKS_POLICY:
                tables[0, 0, 0] = _count_faults(block)  # Its lanes can then be read from scratch.
                for lane in range(min(_WIDTH, len(x) - head)):
                    if scratch[0, lane] > 0:
                        out[b, head + lane] = out[-1, head + lane] = math.nan


_first: Any = to_fixed_tuple
_MODELS = Path(__file__).parents[1]


@functools.lru_cache(256)
def runner(learn: Any, respond: Any, engine: str) -> Any:
    """Return `_run` for two kernels' functions. `engine` is "lanes", "floats" or "python"."""
    functions = (learn.py_func, respond.py_func)
    bound = {"_WIDTH": WIDTH if engine == "lanes" else 1, "_learn": learn, "_respond": respond}
    bound["_pointer"] = pointer if engine == "lanes" else address
    bound["_N_LEARNING"], bound["_N_RESPONDING"] = (f.__code__.co_argcount - 1 for f in functions)
    bound["_CHECKS_POLICY"] = not _is_built_in(learn.py_func)
    if engine == "python":
        bound["_learn"] = in_python(learn)
        bound["_respond"] = in_python(respond)
        bound["_first"] = lambda x, n: x[:n]
        bound["_pointer"] = bound["address"] = np.asarray
        bound["carray"] = lambda memory, shape: np.ndarray(shape, memory.dtype, memory)
    run = FunctionType(_run.__code__, globals() | bound)
    if engine == "python":
        return run
    if not all(map(_is_built_in, functions)):
        return njit(error_model="numpy", nogil=True)(run)
    # numba's cache watches this file alone, so the name vouches for the other sources.
    sources = [_MODELS / name for name in ("block.py", "compiler/lanes.py", "responses.py")]
    sources += [Path(inspect.getfile(f)) for f in functions]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    run.__qualname__ = "_".join([*(f.__name__ for f in functions), engine, digest[:12]])
    return cached(error_model="numpy", nogil=True)(run)
