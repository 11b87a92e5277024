"""Arithmetic that Numba can spread over the lanes of a vector register.

A call to the C library's log or exp stops a loop from being vectorised, and those two
are most of the work in IBL. These versions have no branches and no calls.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ibl_abm.core.arrays import Floats, PerRow, compiled

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LN2 = math.log(2)
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
_ROOT_HALF_32 = np.float32(math.sqrt(0.5)).view(np.int32)
_ONE = np.float64(1).view(np.uint64)
_TWO_TO_52 = np.float64(2**52).view(np.uint64)
_FRACTION_BITS = np.uint64(52)
_FRACTION = np.uint64(2**52 - 1)
# Adding this rounds a float to a whole number, which lands, biased, in its lowest bits.
_ROUNDER = 1.5 * 2**52 + 1023
_ATANH_SERIES = tuple(2 / power for power in range(1, 16, 2))
_ATANH_SERIES_32 = tuple(np.float32(term) for term in _ATANH_SERIES[:4])
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12))


@compiled
def _polynomial(x: Any, coefficients: tuple[Any, ...]) -> Any:
    """Evaluate a polynomial with 4, 8 or 12 coefficients, the constant first.

    Horner's rule would make each step wait for the last. Estrin's groups of four run side by side.
    """
    c, square = coefficients, x * x
    total = (c[-4] + c[-3] * x) + (c[-2] + c[-1] * x) * square
    for i in range(len(c) - 8, -1, -4):
        group = (c[i] + c[i + 1] * x) + (c[i + 2] + c[i + 3] * x) * square
        total = total * (square * square) + group
    return total


@compiled
def log(x: float) -> float:
    """Return ln(x) to within 1e-13, and minus infinity for 0."""
    bits = np.float64(x).view(np.uint64) + (_ONE - _ROOT_HALF)
    exponent = np.uint64((bits >> _FRACTION_BITS) | _TWO_TO_52).view(np.float64) - (2**52 + 1023)
    mantissa = np.uint64((bits & _FRACTION) + _ROOT_HALF).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    result = exponent * _LN2 + ratio * _polynomial(ratio * ratio, _ATANH_SERIES)
    return result if x > 0 else -math.inf


@compiled
def log32(x: np.float32) -> np.float32:
    """Return ln(x) in single precision, for positive x."""
    bits = np.int32(np.float32(x).view(np.int32) - _ROOT_HALF_32)
    mantissa = np.int32((bits & (2**23 - 1)) + _ROOT_HALF_32).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    exponent = np.float32(np.int32(bits >> 23))
    series: np.float32 = _polynomial(ratio * ratio, _ATANH_SERIES_32)
    return exponent * np.float32(_LN2) + ratio * series


@compiled
def exp(x: float) -> float:
    """Return e^x to 13 digits for x up to 700, and 0 below -700 and for NaN."""
    rounded = x * (1 / _LN2) + _ROUNDER
    power_of_two = np.uint64(np.float64(rounded).view(np.uint64) << _FRACTION_BITS)
    remainder = x - (rounded - _ROUNDER) * _LN2
    result = _polynomial(remainder, _EXP_SERIES) * power_of_two.view(np.float64)
    return result if x > -700 else 0.0


@intrinsic  # type: ignore[untyped-decorator]
def lanes_at(_typing: Any, source: Any, start: Any) -> Any:
    """Return `LANES` values of a flat float64 array, as a tuple that can stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(_vector_at(context, builder, signature, arguments), align=8)
        values = [builder.extract_element(vector, ir.IntType(32)(i)) for i in range(LANES)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float64, LANES)(source, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_lanes(_typing: Any, target: Any, start: Any, values: Any, times: Any) -> Any:
    """Do `target[start:start + LANES] += values * times`. Numba leaves so short a loop scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _vector_at(context, builder, signature, arguments)
        vector = factor = ir.Constant(_VECTOR, None)
        for i in range(LANES):
            value = builder.extract_value(arguments[2], i)
            vector = builder.insert_element(vector, value, ir.IntType(32)(i))
            factor = builder.insert_element(factor, arguments[3], ir.IntType(32)(i))
        vector = builder.fmul(vector, factor)
        builder.store(builder.fadd(builder.load(place, align=8), vector), place, align=8)

    return types.void(target, types.intp, values, types.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def transpose(_typing: Any, target: Any, start: Any, stride: Any, source: Any, first: Any) -> Any:
    """Copy a square of `LANES` groups of lanes, so that each lane becomes a line of the target.

    The arrays are taken as flat, and the target's lines begin `stride` apart.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind, whole = ir.VectorType(ir.DoubleType(), LANES * LANES), ir.IntType(32)
        data = context.make_array(signature.args[3])(context, builder, arguments[3]).data
        place = builder.bitcast(builder.gep(data, [arguments[4]]), kind.as_pointer())
        square, start = builder.load(place, align=8), arguments[1]
        for lane in range(LANES):
            picks = ir.Constant(ir.VectorType(whole, LANES), [*range(lane, LANES * LANES, LANES)])
            line = _vector_at(context, builder, signature, (arguments[0], start))
            builder.store(builder.shuffle_vector(square, square, picks), line, align=8)
            start = builder.add(start, arguments[2])

    return types.void(target, types.intp, types.intp, source, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, source: Any, start: Any) -> Any:
    """Have the processor fetch a place in a flat array in the background. Any place is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place, whole = _vector_at(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [place.type, whole, whole, whole])
        fetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(fetch, [place, whole(0), whole(3), whole(1)])  # to read, and to keep, as data

    return types.void(source, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def use_wide_vectors(_typing: Any) -> Any:
    """Let the calling function use 512-bit registers, which LLVM leaves idle on Intel's chips."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # llvmlite's own `add` knows only the attributes that have no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), generate


@compiled
def aligned(count: int) -> Floats:
    """Return room for some floats that begins a cache line, so that no vector straddles two."""
    spare = np.empty(count + LANES)
    first = -np.int64(spare.ctypes.data // 8) % LANES
    return spare[first : first + count]


def _vector_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def signed_power(x: PerRow, power: PerRow) -> Floats:
    """Return sign(x) * |x|^power, where the last axis of each is rows. NumPy's is far slower."""
    x, power = np.asarray(x, float), np.asarray(power, float)
    if power.ndim == 1 and x.shape[-1:] == power.shape:  # as in a fit
        return _signed_power(x.reshape(-1, len(power)), power).reshape(x.shape)
    shape = np.broadcast_shapes(x.shape, power.shape, (1,))
    # Copies of a single value keep the loop to one that is vectorised.
    x, power = (
        np.ascontiguousarray(given) if given.shape == size else np.full(size, given)
        for given, size in ((x, shape), (power, shape[-1:]))
    )
    return _signed_power(x.reshape(-1, shape[-1]), power).reshape(shape)


@compiled
def _signed_power(x: Floats, power: Floats) -> Floats:
    use_wide_vectors()
    result = np.empty(x.shape)
    for line in range(len(x)):
        given, raised = x[line], result[line]
        for i in range(len(power)):
            raised[i] = power[i] * log(abs(given[i]))
        for i in range(len(power)):
            size = exp(raised[i])
            raised[i] = size if given[i] > 0 else -size if given[i] < 0 else given[i]
    return result


@partial(compiled, fastmath={"reassoc"})
def mean(values: Floats) -> float:
    """Return the mean, added up in whichever order is fastest."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)
