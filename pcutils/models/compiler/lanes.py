"""A number type for numba that holds one value for each of 16 parameter sets.

Learning is sequential, so a likelihood cannot be vectorised over trials. It can be vectorised over
parameter sets. ``Lanes`` is an LLVM vector, on which arithmetic, ``abs``, ``min``, ``max``,
``math.exp`` and ``math.log`` act elementwise. Code that is written for one number therefore scores
16 candidates in one pass of the processor's vector instructions. Code that branches on a ``Lanes``,
or hands one to NumPy, does not compile for them, and runs on plain floats instead.

A function whose first argument is ``b`` computes nothing. It writes instructions with that LLVM
builder, and its other arguments are vectors in the code being written.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray
from numba.core import cgutils, types
from numba.core.errors import TypingError
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_jitable,
    register_model,
    type_callable,
)
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

#: Two AVX-512 registers of doubles. With two, one's instructions overlap the other's.
WIDTH = 16
#: The logarithm of anything smaller is that of this, so that it is never infinite.
LEAST_LOGGED = 1e-305
#: The exponential saturates here, short of overflow at 709.
LARGEST_EXPONENT = 700
#: A double has this many bits of fraction. Above them is its exponent, plus a bias.
FRACTION_BITS = 52
EXPONENT_BIAS = 1023
#: The terms of each series that bring it to double precision over the range where it is used.
N_EXP_TERMS = 14
N_LOG_TERMS = 11
MILLS_DEGREE = 20

_intrinsic: Any = intrinsic  # Its type hint keeps the first argument, which callers don't pass.
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_STORED = ir.LiteralStructType([_FLOATS], packed=True)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_SCALARS = (types.Float, types.Integer, types.Boolean)


class Lanes(types.Type):
    """The numba type of ``WIDTH`` floats. A plain number converts to it by repetition."""

    def __init__(self) -> None:
        super().__init__("Lanes")

    def can_convert_from(self, typingctx: Any, other: Any) -> Any:
        """Accept a plain number wherever lanes are expected."""
        return Conversion.safe if isinstance(other, _SCALARS) else None

    def unify(self, typingctx: Any, other: Any) -> Any:
        """Let a variable start as a plain number and become lanes."""
        return self if isinstance(other, _SCALARS) else None


lanes = Lanes()


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)

    # In an array, lanes are a packed structure, so that any address will do, even numba's own.
    def get_data_type(self) -> Any:
        return _STORED

    def as_data(self, builder: Any, value: Any) -> Any:
        return builder.insert_value(_STORED(ir.Undefined), value, 0)

    def from_data(self, builder: Any, value: Any) -> Any:
        return builder.extract_value(value, 0)


def _repeat(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Convert a plain number to lanes: put it in the first, and copy that to all."""
    first = ir.IntType(32)(0)
    number = context.cast(builder, value, source, types.float64)
    vector = builder.insert_element(_FLOATS(None), number, first)
    all_first = ir.VectorType(first.type, WIDTH)(None)
    return builder.shuffle_vector(vector, vector, all_first)


for _scalar in _SCALARS:
    lower_cast(_scalar, Lanes)(_repeat)


def _define(functions: Sequence[Any], arity: int, emit: Callable[..., Any]) -> None:
    """Make ``functions`` compile to ``emit(builder, *vectors)`` when an argument is lanes."""

    def signature_for(*kinds: Any) -> Any:
        all_numbers = all(isinstance(kind, (Lanes, *_SCALARS)) for kind in kinds)
        if not (all_numbers and lanes in kinds):
            return None  # numba's own definition applies.
        return lanes(*[lanes] * arity)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *arguments)

    # numba reads the number of arguments from the function that gives the signature.
    typers: dict[int, Any] = {
        1: lambda x: signature_for(x),
        2: lambda x, y: signature_for(x, y),
        3: lambda x, y, z: signature_for(x, y, z),
    }
    for function in functions:
        type_callable(function)(lambda context: typers[arity])
        lower_builtin(function, *[Lanes] * arity)(lower)


def _floats(value: float) -> Any:
    return _FLOATS([float(value)] * WIDTH)


def _bits(value: int) -> Any:
    return _BITS([value] * WIDTH)


def _llvm(b: Any, name: str, *args: Any) -> Any:
    """Call one of LLVM's own functions. ``fmuladd(x, y, z)`` is ``x * y + z``."""
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(args))
    function = cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return b.call(function, args)


def _max(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered("<", x, y), y, x)


def _min(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered(">", x, y), y, x)


def _polynomial(b: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """Sum by Estrin's (1960) scheme, whose steps overlap in the processor; lowest power first."""
    constant, *terms = map(_floats, coefficients)
    power = x
    while len(terms) > 1:
        pairs = itertools.zip_longest(terms[::2], terms[1::2])
        terms = [lo if hi is None else _llvm(b, "fmuladd", hi, power, lo) for lo, hi in pairs]
        power = b.fmul(power, power)
    return _llvm(b, "fmuladd", terms[0], x, constant)


# log(2) in two parts, the first of which multiplies an exponent without rounding.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10


def _exp(b: Any, x: Any) -> Any:
    """Use exp(x) = 2^k exp(r), where x = k log(2) + r and |r| < 0.35 (Cody & Waite, 1980)."""
    x = _max(b, x, _floats(-LARGEST_EXPONENT))
    x = _min(b, x, _floats(LARGEST_EXPONENT))

    # Adding so large a number rounds to an integer, and leaves k plus the bias in the lowest bits.
    rounder = _floats(1.5 * 2**FRACTION_BITS + EXPONENT_BIAS)
    shifted = _llvm(b, "fmuladd", x, _floats(1 / math.log(2)), rounder)
    k = b.fsub(shifted, rounder)
    r = _llvm(b, "fmuladd", k, _floats(-_LN2_HIGH), x)
    r = _llvm(b, "fmuladd", k, _floats(-_LN2_LOW), r)

    in_exponent = b.shl(b.bitcast(shifted, _BITS), _bits(FRACTION_BITS))
    two_to_the_k = b.bitcast(in_exponent, _FLOATS)
    taylor = [1 / math.factorial(n) for n in range(N_EXP_TERMS)]
    return b.fmul(_polynomial(b, r, taylor), two_to_the_k)


def _log(b: Any, x: Any) -> Any:
    """Use log(x) = k log(2) + 2 artanh(s), where x = 2^k m and s = (m - 1) / (m + 1)."""
    # Choose k so that m lies between the roots of 1/2 and 2.
    bits = b.bitcast(_max(b, x, _floats(LEAST_LOGGED)), _BITS)
    lowest_m = b.bitcast(_floats(math.sqrt(0.5)), _BITS)
    exponent = b.ashr(b.sub(bits, lowest_m), _bits(FRACTION_BITS))
    m_bits = b.sub(bits, b.shl(exponent, _bits(FRACTION_BITS)))
    m = b.bitcast(m_bits, _FLOATS)

    s = b.fdiv(b.fsub(m, _floats(1)), b.fadd(m, _floats(1)))
    taylor = [2 / (2 * n + 1) for n in range(N_LOG_TERMS)]
    series = _polynomial(b, b.fmul(s, s), taylor)
    k = b.sitofp(exponent, _FLOATS)
    small = _llvm(b, "fmuladd", s, series, b.fmul(k, _floats(_LN2_LOW)))
    result = _llvm(b, "fmuladd", k, _floats(_LN2_HIGH), small)
    is_finite = b.fcmp_ordered("<", x, _floats(math.inf))
    return b.select(is_finite, result, x)  # Infinity and NaN are their own logarithms.


def log(x: Any) -> Any:
    """Return the logarithm, which saturates on floats as it does on lanes."""
    return math.log(LEAST_LOGGED if x < LEAST_LOGGED else x)


def mills(z: Any) -> Any:
    """Return the upper tail of the standard normal beyond ``z >= 0``, over its density at ``z``."""
    return math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))


def _flattened_mills(u: Any) -> Any:
    """Give (z + 5) mills(z), which is nearly a polynomial in u = (z - 5) / (z + 5)."""
    z = 5 * (1 + u) / (1 - u)
    return 10 / (1 - u) * mills(z)


_SERIES = Chebyshev.interpolate(_flattened_mills, MILLS_DEGREE)  # u runs from -1 to 1
_MILLS = _SERIES.convert(kind=Polynomial).coef.astype(float)


def _mills(b: Any, z: Any) -> Any:
    inverse = b.fdiv(_floats(1), b.fadd(z, _floats(5)))
    u = _llvm(b, "fmuladd", inverse, _floats(-10), _floats(1))
    return b.fmul(_polynomial(b, u, _MILLS.tolist()), inverse)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Return ``yes`` if ``condition`` holds and otherwise ``no``: an ``if`` that suits lanes."""
    return yes if condition else no


def some(condition: Any) -> bool:
    """Return whether ``condition`` holds in any lane."""
    return bool(condition)


def _mills_of_float(z: Any) -> float:
    total = 0.0
    for coefficient in _MILLS[::-1]:
        total = total * (z - 5) / (z + 5) + coefficient
    return total / (z + 5)


def _on_floats(function: Any, plain: Any) -> None:
    """Make ``function`` compile to ``plain`` when no argument is lanes."""
    overload(function, strict=False)(lambda *kinds: None if lanes in kinds else plain)


for _function in (log, where, some):
    _on_floats(_function, _function)
_on_floats(mills, _mills_of_float)


def _comparison(symbol: str) -> Callable[..., Any]:
    """Lanes have no booleans, so a comparison gives 1 or 0 in each."""
    return lambda b, x, y: b.select(b.fcmp_ordered(symbol, x, y), _floats(1), _floats(0))


_define([operator.add, operator.iadd], 2, ir.IRBuilder.fadd)
_define([operator.sub, operator.isub], 2, ir.IRBuilder.fsub)
_define([operator.mul, operator.imul], 2, ir.IRBuilder.fmul)
_define([operator.truediv, operator.itruediv], 2, ir.IRBuilder.fdiv)
_define([operator.neg], 1, ir.IRBuilder.fneg)
_define([operator.lt], 2, _comparison("<"))
_define([operator.le], 2, _comparison("<="))
_define([operator.gt], 2, _comparison(">"))
_define([operator.ge], 2, _comparison(">="))
_define([operator.eq], 2, _comparison("=="))
_define([operator.ne], 2, _comparison("!="))
_define([operator.pow], 2, lambda b, x, y: _llvm(b, "pow", x, y))
_define([abs], 1, lambda b, x: _llvm(b, "fabs", x))
_define([math.sqrt], 1, lambda b, x: _llvm(b, "sqrt", x))
_define([max], 2, _max)
_define([min], 2, _min)
_define([math.exp], 1, _exp)
_define([math.log, log], 1, _log)
_define([mills], 1, _mills)
_define([where], 3, lambda b, c, x, y: b.select(b.fcmp_ordered("!=", c, _floats(0)), x, y))


@overload(bool)
def _refuse_branch(x: Any) -> None:
    if x == lanes:
        raise TypingError("Lanes cannot branch.")


@_intrinsic
def _any_lane(typingctx: Any, x: Any) -> Any:
    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        mask = b.bitcast(b.fcmp_ordered("!=", args[0], _floats(0)), ir.IntType(WIDTH))
        return b.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(lanes), emit


@overload(some, strict=False)
def _some_lane(condition: Any) -> Any:
    if condition == lanes:
        return lambda condition: _any_lane(condition)
    return None


@_intrinsic
def _pointer(typingctx: Any, array: Any) -> Any:
    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, b, args[0]).data
        return b.bitcast(data, context.get_value_type(signature.return_type))

    return types.CPointer(lanes)(array), emit


@register_jitable(forceinline=True, no_cfunc_wrapper=True)
def as_lanes(array: np.ndarray) -> Any:
    """In compiled code, see the last axis of a C-ordered array of floats as one number."""
    return carray(_pointer(array), array.shape[:-1])


def zeros(*shape: int, width: int = WIDTH) -> np.ndarray:
    """Return zeros of shape ``(*shape, width)``, aligned in memory as vector instructions like."""
    size = math.prod(shape) * width
    raw = np.zeros(size + WIDTH)
    start = -(raw.ctypes.data // raw.itemsize) % WIDTH
    return raw[start : start + size].reshape(*shape, width)
