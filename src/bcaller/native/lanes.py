"""Sixteen 16-bit costs in one SIMD register, so that sixteen reads are aligned at once.

LLVM maps these vectors onto whatever the processor has. Integers keep results equal on all.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
INFINITE = 32767  # addition saturates here

_VECTOR = ir.VectorType(ir.IntType(16), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _generating(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: emit(builder, *arguments)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [arguments[1]])


def _load(_: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of a contiguous int16 array."""
    return _LANES(array, types.int64), lambda *call: call[1].load(_address(*call), align=2)


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(*call: Any) -> None:
        call[1].store(call[3][2], _address(*call), align=2)

    return types.void(array, types.int64, _LANES), generate


def _repeat(_: Any, value: Any) -> Any:
    def emit(builder: Any, scalar: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), scalar, cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _LANES(types.int16), _generating(emit)


def _add(_: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, *vectors: Any) -> Any:
        prototype = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR])
        name = f"llvm.sadd.sat.v{LANES}i16"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, prototype, name), vectors
        )

    return _LANES(_LANES, _LANES), _generating(emit)


def _least(_: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, one: Any, other: Any) -> Any:
        return builder.select(builder.icmp_signed("<", one, other), one, other)

    return _LANES(_LANES, _LANES), _generating(emit)


def _unless_equal(_: Any, left: Any, right: Any, cost: Any) -> Any:
    def emit(builder: Any, one: Any, other: Any, value: Any) -> Any:
        return builder.select(builder.icmp_signed("==", one, other), _VECTOR(None), value)

    return _LANES(_LANES, _LANES, _LANES), _generating(emit)


load, store, repeat = intrinsic(_load), intrinsic(_store), intrinsic(_repeat)
add, least, unless_equal = intrinsic(_add), intrinsic(_least), intrinsic(_unless_equal)
