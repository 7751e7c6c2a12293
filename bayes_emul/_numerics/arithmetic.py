"""Vector arithmetic whose rounding does not depend on what the compiler makes of it.

numba optimises a function again inside each caller, and which copy runs depends on what was
compiled or loaded first. With `fastmath` the copies round differently, so a seed would not give
the same draws in a fresh install, a second process and a worker. Here the order of sums is fixed.
"""

from typing import Any

from numba import types

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.compiling import in_place, intrinsic
from bayes_emul._numerics.numba_internals import cgutils, ir

_LANES = 8
_DOUBLE = ir.DoubleType()
_VECTOR = ir.VectorType(_DOUBLE, _LANES)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = "llvm.fmuladd." + ("f64" if a.type == _DOUBLE else f"v{_LANES}f64")
    kind = ir.FunctionType(a.type, [a.type] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])


@intrinsic
def multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has one. For compiled code only."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _multiply_add(builder, *arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def dots(context: Any, left: Any, rights: Any, size: Any) -> Any:
    """`dot` of `left` with each of a tuple of `rights`, in one pass. For compiled code only."""
    if any((a.dtype, a.ndim, a.layout) != (types.float64, 1, "C") for a in (left, *rights)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = (arguments[0], *cgutils.unpack_tuple(builder, arguments[1]))
        pointers = [
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip((left, *rights), values, strict=True)
        ]
        count = arguments[2]
        whole = builder.and_(count, count.type(-_LANES))
        lanes = _sum_products(builder, pointers, count.type(0), whole, _VECTOR)
        tails = _sum_products(builder, pointers, whole, count, _DOUBLE)
        sums = [builder.fadd(_fold(builder, a), b) for a, b in zip(lanes, tails, strict=True)]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float64, len(rights))(left, rights, types.intp), generate


def _sum_products(builder: Any, pointers: list[Any], start: Any, stop: Any, kind: Any) -> list[Any]:
    """Emit a loop that sums the first array times each other one, a `kind` at a time."""
    totals = [cgutils.alloca_once_value(builder, ir.Constant(kind, None)) for _ in pointers[1:]]
    step = start.type(getattr(kind, "count", 1))
    with cgutils.for_range_slice(builder, start, stop, step) as (index, _):
        first, *others = (
            builder.load(builder.bitcast(builder.gep(data, [index]), kind.as_pointer()), align=8)
            for data in pointers
        )
        for other, total in zip(others, totals, strict=True):
            builder.store(_multiply_add(builder, first, other, builder.load(total)), total)
    return [builder.load(total) for total in totals]


def _fold(builder: Any, vector: Any) -> Any:
    """Emit the pairwise sum of a vector's lanes."""
    parts = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(_LANES)]
    while half := len(parts) // 2:
        parts = [builder.fadd(a, b) for a, b in zip(parts[:half], parts[half:], strict=True)]
    return parts[0]


@in_place
def dot(left: Floats, right: Floats, size: int) -> float:
    """The inner product of the first `size` entries of two contiguous vectors."""
    return float(dots(left, (right,), size)[0])
