"""Flat arrays for Numba that are an address and a length, and the heap that owns those that a sweep makes.

Numba's own have seven fields and a count of references, which made most of a sweep's code and of its time to compile.
An index is never negative, and is not checked.
"""

import ctypes
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Span: TypeAlias = Any  # how compiled code annotates a value of SpanType

LINE_BYTES = 64  # no vector straddles a line of the cache
_MOST_ALLOCATIONS = 64  # at one time
_raw_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


class SpanType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"span({dtype})")


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, kind: SpanType) -> None:
        super().__init__(manager, kind, [("data", types.CPointer(kind.dtype)), ("size", types.intp)])


def _span(context: Any, builder: Any, kind: SpanType, data: Any, size: Any) -> Any:
    blank = ir.Constant(context.get_value_type(kind), ir.Undefined)
    return builder.insert_value(builder.insert_value(blank, builder.bitcast(data, blank.type.elements[0]), 0), size, 1)


def first_byte(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Of a span or a contiguous array."""
    if isinstance(kind, SpanType):
        return builder.bitcast(builder.extract_value(value, 0), cgutils.voidptr_t)
    return builder.bitcast(context.make_array(kind)(context, builder, value).data, cgutils.voidptr_t)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.extract_value(args[0], 0), [index], inbounds=True)


type_callable(len)(lambda _: lambda span: types.intp if isinstance(span, SpanType) else None)
type_callable(operator.getitem)(lambda _: lambda span, index: span.dtype if isinstance(span, SpanType) else None)
type_callable(operator.setitem)(lambda _: lambda span, index, item: types.none if isinstance(span, SpanType) else None)
lower_builtin(len, SpanType)(lambda _, builder, __, args: builder.extract_value(args[0], 1))


@lower_builtin(operator.getitem, SpanType, types.Integer)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.unpack_value(builder, signature.return_type, _address(context, builder, signature, args))


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    dtype = signature.args[0].dtype
    item = context.cast(builder, args[2], signature.args[2], dtype)
    context.pack_value(builder, dtype, item, _address(context, builder, signature, args))
    return context.get_dummy_value()


@intrinsic
def part(_: Any, span: Any, first: Any, count: Any) -> Any:
    """So many items, or those that are left."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = builder.sub(builder.extract_value(args[0], 1), args[1])
        size = builder.select(builder.icmp_signed("<", left, args[2]), left, args[2])
        return _span(context, builder, span, _address(context, builder, signature, args), size)

    return span(span, types.intp, types.intp), emit


@intrinsic
def as_doubles(_: Any, span: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = builder.udiv(builder.extract_value(args[0], 1), cgutils.intp_t(64 // span.dtype.bitwidth))
        return _span(context, builder, signature.return_type, builder.extract_value(args[0], 0), size)

    return SpanType(types.float64)(span), emit


def _borrowed_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_borrowed_type, kind)), getattr(kind, "instance_class", None))
    return SpanType(kind.dtype) if isinstance(kind, types.Array) and (kind.ndim, kind.layout) == (1, "C") else kind


def _borrow(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(builder, _borrowed_type(kind), [_borrow(context, builder, *item) for item in items])
    if _borrowed_type(kind) == kind:
        return value
    array = context.make_array(kind)(context, builder, value)
    return _span(context, builder, _borrowed_type(kind), array.data, array.nitems)


@intrinsic
def borrowed(_: Any, value: Any) -> Any:
    """With a span for each flat array, in tuples too. They must be the caller's, so that they outlive it."""
    return _borrowed_type(value)(value), lambda context, builder, _, args: _borrow(context, builder, value, args[0])


@contextmanager
def new_heap() -> Iterator[np.ndarray]:
    """A count, and then so many addresses. Whatever is still there at the end is freed."""
    heap = np.zeros(1 + _MOST_ALLOCATIONS, np.intp)
    try:
        yield heap
    finally:
        for address in heap[1 : 1 + heap[0]].tolist():
            _raw_free(address)


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Python's raw allocator needs no GIL, and tracemalloc sees it."""
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _allocator(is_zeroed: bool) -> Any:
    def allocate(_: Any, heap: Any, count: Any, like: Any) -> Any:
        """`like` is a number of the items' type, or a span of them."""
        kind = like if isinstance(like, SpanType) else SpanType(types.unliteral(like))

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            number, slots = cgutils.intp_t, builder.extract_value(args[0], 0)
            size = builder.add(builder.mul(args[1], number(kind.dtype.bitwidth // 8)), number(LINE_BYTES))
            name, operands = ("PyMem_RawCalloc", (size, number(1))) if is_zeroed else ("PyMem_RawMalloc", (size,))
            raw = _call(builder, name, cgutils.voidptr_t, *operands)
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, raw)):
                context.call_conv.return_user_exc(builder, MemoryError, ("There is no memory for the CPU's sweep.",))
            address, held = builder.ptrtoint(raw, number), builder.add(builder.load(slots), number(1))
            builder.store(held, slots)
            builder.store(address, builder.gep(slots, [held]))
            skipped = builder.and_(builder.neg(address), number(LINE_BYTES - 1))
            return _span(context, builder, kind, builder.gep(raw, [skipped]), args[1])

        return kind(heap, types.intp, like), emit

    return intrinsic(allocate)


empty, zeros = _allocator(False), _allocator(True)


@intrinsic
def release(_: Any, heap: Any, kept: Any) -> Any:
    """Frees all but the first allocations. `heap[0]` counts them."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        slots, one = builder.extract_value(args[0], 0), cgutils.intp_t(1)
        with cgutils.for_range(builder, builder.load(slots), start=args[1]) as loop:
            address = builder.load(builder.gep(slots, [builder.add(loop.index, one)]))
            _call(builder, "PyMem_RawFree", ir.VoidType(), builder.inttoptr(address, cgutils.voidptr_t))
        builder.store(args[1], slots)
        return context.get_dummy_value()

    return types.none(heap, types.intp), emit
