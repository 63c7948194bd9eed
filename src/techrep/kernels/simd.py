"""Vector operations for Numba kernels, on short runs of flat arrays, float32 unless stated.

Numba unrolls a loop this short and leaves it scalar, which is several times slower. These state the vectors outright,
and the compiler maps them to whatever the processor has. None checks bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("fast",)
_LN2 = float(np.log(2))
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))


def aligned(values: np.ndarray, kind: type = np.float32) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector straddles two."""
    room: np.ndarray = np.empty(values.size + LANES, kind)
    copy = room[-room.ctypes.data // room.itemsize % LANES :][: values.size].reshape(values.shape)
    copy[...] = values
    return copy


@intrinsic
def on_stack(_: Any, length: Any) -> Any:
    """Room on the stack for a constant number of 32-bit values. The compiler knows that nothing else points there."""
    if not isinstance(length, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(_VECTOR, length.literal_value // LANES))
        return builder.bitcast(room, cgutils.voidptr_t)

    return types.voidptr(length), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Any = _VECTOR) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(first, [offset]), vector.as_pointer())


def _in_every_lane(builder: Any, value: Any) -> Any:
    first_lane = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def lanes_up_to(_: Any, values: Any, at: Any, limit: Any) -> Any:
    """One bit for each of values[at:][:LANES], set where it is not above the limit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(_address(context, builder, signature.args[0], *arguments[0:2]), align=4)
        below = builder.fcmp_ordered("<=", vector, _in_every_lane(builder, arguments[2]))
        return builder.zext(builder.bitcast(below, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(values, types.intp, types.float32), generate


@intrinsic
def insert_in_order(_: Any, keys: Any, at: Any, key: Any) -> Any:
    """Insert a key into the rising int64 keys[at:][:LANES], and return the largest, for which there is no room."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def least(first: Any, second: Any) -> Any:
            return builder.select(builder.icmp_signed("<", first, second), first, second)

        def most(first: Any, second: Any) -> Any:
            return builder.select(builder.icmp_signed("<", first, second), second, first)

        key = arguments[2]
        address = _address(
            context, builder, signature.args[0], arguments[0], arguments[1], ir.VectorType(key.type, LANES)
        )
        held, new = builder.load(address, align=8), _in_every_lane(builder, key)
        before = builder.shuffle_vector(held, new, ir.VectorType(ir.IntType(32), LANES)([LANES, *range(LANES - 1)]))
        builder.store(least(held, most(before, new)), address, align=8)
        return most(builder.extract_element(held, ir.IntType(32)(LANES - 1)), key)

    return types.int64(keys, types.intp, types.int64), generate


@intrinsic
def add_scaled(_: Any, target: Any, target_at: Any, source: Any, source_at: Any, factor: Any) -> Any:
    """target[target_at:][:LANES] += factor * source[source_at:][:LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into = _address(context, builder, signature.args[0], *arguments[0:2])
        added = builder.load(_address(context, builder, signature.args[2], *arguments[2:4]), align=4)
        factors = _in_every_lane(builder, arguments[4])
        total = builder.fadd(builder.load(into, align=4), builder.fmul(factors, added, flags=_FAST), flags=_FAST)
        builder.store(total, into, align=4)

    return types.void(target, types.intp, source, types.intp, types.float32), generate


@intrinsic
def store_keeping_least(_: Any, target: Any, target_at: Any, least: Any, source: Any, at: Any) -> Any:
    """Copy source[at:][:LANES] to target[target_at:], and lower least[at:][:LANES] to it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lowest, given = (_address(context, builder, signature.args[at], arguments[at], arguments[4]) for at in (2, 3))
        old, new = builder.load(lowest, align=4), builder.load(given, align=4)
        builder.store(new, _address(context, builder, signature.args[0], *arguments[0:2]), align=4)
        builder.store(builder.select(builder.fcmp_ordered("<", new, old), new, old), lowest, align=4)

    return types.void(target, types.intp, least, source, types.intp), generate


@intrinsic
def prefetch(_: Any, values: Any, at: Any) -> Any:
    """Start to load the cache line of values[at], of any type, which may lie past their end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args[0], arguments[0], arguments[1], ir.IntType(8))
        # For reading, into every level of cache, as data.
        hints = [ir.IntType(32)(hint) for hint in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *hints)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *hints])

    return types.void(values, types.intp), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def dot(_: Any, left: Any, left_at: Any, right: Any, right_at: Any, length: Any) -> Any:
    """The sum of the products of left[left_at:][:length] and right[right_at:][:length].

    The length is a constant multiple of LANES.
    """
    if not isinstance(length, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts = [_address(context, builder, signature.args[at], *arguments[at : at + 2]) for at in (0, 2)]
        total = _VECTOR(None)
        for vector in range(length.literal_value // LANES):
            factors = [builder.load(builder.gep(start, [ir.IntType(32)(vector)]), align=4) for start in starts]
            total = builder.fadd(total, builder.fmul(*factors, flags=_FAST), flags=_FAST)
        width = LANES
        while width > 1:
            width //= 2
            halves = [ir.VectorType(ir.IntType(32), width)([*range(first, first + width)]) for first in (0, width)]
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float32(left, types.intp, right, types.intp, length), generate


@njit(cache=True, error_model="numpy", forceinline=True)
def exp(x: np.float32) -> np.float32:
    """e**x for x <= 0, to float32 precision, and 0 below its range. Unlike the C library's, it vectorises."""
    clipped = max(x, np.float32(-87))
    twos = np.int32(clipped * np.float32(1 / _LN2) - np.float32(0.5))
    # ln 2 in two parts, the first of which multiplies exactly.
    rest = clipped - np.float32(twos) * np.float32(355 / 512) - np.float32(twos) * np.float32(_LN2 - 355 / 512)
    series = np.float32(1)
    for order in range(7, 0, -1):
        series = np.float32(1) + series * rest * np.float32(1 / order)
    return series * np.int32((twos + 127) << 23).view(np.float32) if x >= -87 else np.float32(0)


@njit(cache=True, error_model="numpy", forceinline=True)
def log(x: np.float32) -> np.float32:
    """ln x for finite x > 0, to float32 precision, by the series of artanh."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    near_one = np.int32(bits - (twos << 23)).view(np.float32)
    ratio = (near_one - np.float32(1)) / (near_one + np.float32(1))
    series = np.float32(0)
    for order in range(9, 0, -2):
        series = np.float32(2 / order) + series * ratio * ratio
    return series * ratio + np.float32(twos) * np.float32(_LN2)


@njit(inline="always")
def damped(count: np.float32, knee: np.float32) -> np.float32:
    """Nearly the count below the knee, and its logarithm above."""
    return knee * log(np.float32(1) + count / knee)
