"""Unchecked access to raw bytes, for kernels. The caller has checked every length."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _loader(kind: Any) -> Any:
    """Read a little-endian integer at any byte offset of an array. Results are 64 bits wide."""

    def load(_: Any, data: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(data)(context, builder, arguments[0])
            start = builder.bitcast(array.data, cgutils.voidptr_t)
            pointer = builder.gep(start, [arguments[1]])
            pointer = builder.bitcast(pointer, context.get_value_type(kind).as_pointer())
            value = builder.load(pointer, align=1)
            return context.cast(builder, value, kind, signature.return_type)

        return (kind if kind == types.uint64 else types.int64)(data, types.int64), generate

    load.__name__ = f"load_{kind}"
    return intrinsic(load)


load_uint8 = _loader(types.uint8)
load_uint16 = _loader(types.uint16)
load_int32 = _loader(types.int32)
load_uint32 = _loader(types.uint32)
load_int64 = _loader(types.int64)
load_uint64 = _loader(types.uint64)


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, data: Any, offset: Any, value: Any) -> Any:
    """Write a number at any byte offset of an array, as wide as its type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(data)(context, builder, arguments[0])
        pointer = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [arguments[1]])
        pointer = builder.bitcast(pointer, arguments[2].type.as_pointer())
        builder.store(arguments[2], pointer, align=1)

    return types.void(data, types.int64, value), generate


@intrinsic  # type: ignore[untyped-decorator]
def set_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def move_bytes(_: Any, target_address: Any, source_address: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (builder.inttoptr(each, cgutils.voidptr_t) for each in arguments[:2])
        cgutils.raw_memmove(builder, target, source, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def call_c(_: Any, function_address: Any, words: Any) -> Any:
    """Call a C function that returns an int. `words` is a tuple of its pointers and integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[1])
        prototype = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * len(values))
        return builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), values)

    return types.int32(types.int64, types.UniTuple(types.int64, len(words))), generate
