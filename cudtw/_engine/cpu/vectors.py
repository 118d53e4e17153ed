"""A SIMD vector type for Numba, with one lane for each pair.

Rules are written as if for one pair and are vectorised by construction: nothing is left to the auto-vectoriser.
LLVM splits a vector over as many registers as the processor needs. A scalar operand takes the vector's type.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .spans import LINE_BYTES, first_byte

Vector: TypeAlias = Any  # how compiled code annotates a value of VectorType, or a tuple of them


class VectorType(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"vector({element} x {width})")

    def of(self, element: Any) -> "VectorType":
        return VectorType(element, self.width)

    @property
    def size(self) -> int:
        return self.width * self.element.bitwidth // 8


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), kind.width))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, kind: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(kind), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.element), cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(cgutils.int32_t, kind.width), None))


def _common_type(*operands: Any) -> VectorType | None:
    kinds = {operand for operand in operands if not isinstance(operand, types.Number)}
    kind = kinds.pop() if len(kinds) == 1 else None
    return kind if isinstance(kind, VectorType) else None


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any], gives_mask: bool = False) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        def result(a: Any, b: Any) -> VectorType | None:
            kind = _common_type(a, b)
            return kind.of(types.boolean) if kind and gives_mask else kind

        return result

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        kind = _common_type(*signature.args)
        assert kind is not None
        a, b = (_as_vector(context, builder, *pair, kind) for pair in zip(operands, signature.args, strict=True))
        return emit(builder, a, b)

    for operand_types in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(function, *operand_types)(lower)


def minimum(a: Vector, b: Vector) -> Vector:
    """The lesser one, or `b` if either is NaN, as the processor's instruction has it."""


def maximum(a: Vector, b: Vector) -> Vector:
    """The greater one, or `b` if either is NaN."""


def rounded_product(a: Vector, b: Vector) -> Vector:
    """Never fused into a following sum, so its bits do not depend on how a loop is unrolled."""


FUSABLE = ("contract",)  # and nothing more: the rules rely on the order of their sums
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=FUSABLE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=FUSABLE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=FUSABLE))
_define(rounded_product, lambda builder, a, b: builder.fmul(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), gives_mask=True)
_define(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), gives_mask=True)
_define(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), gives_mask=True)
_define(operator.and_, lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, lambda builder, a, b: builder.or_(a, b))
_define(operator.xor, lambda builder, a, b: builder.xor(a, b))
_define(operator.lshift, lambda builder, a, b: builder.shl(a, b))
_define(operator.rshift, lambda builder, a, b: builder.lshr(a, b))
_define(minimum, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def zero_vector(_: Any, lanes: Any) -> Any:
    """A vector with the type and length of a tuple, which is how Python asks for one."""
    kind = VectorType(lanes.dtype, lanes.count)
    return kind(lanes), lambda context, *_: ir.Constant(context.get_value_type(kind), None)


@intrinsic
def full_like(_: Any, like: Any, value: Any) -> Any:
    return like(like, value), lambda context, builder, _, args: _as_vector(context, builder, args[1], value, like)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    kind = _common_type(a, b)
    assert kind is not None

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        chosen, other = _as_vector(context, builder, args[1], a, kind), _as_vector(context, builder, args[2], b, kind)
        return builder.select(args[0], chosen, other)

    return kind(mask, a, b), emit


def llvm_function(builder: Any, name: str, kind: VectorType, *operands: Any) -> Any:
    signature = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    name = f"llvm.{name}.v{kind.width}f{kind.element.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, args: llvm_function(builder, "sqrt", vector, *args)


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, args: llvm_function(builder, "fabs", vector, *args)


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction even where the product is used twice."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = (_as_vector(context, builder, *pair, a) for pair in zip(args, signature.args, strict=True))
        return llvm_function(builder, "fmuladd", a, *operands)

    return a(a, b, c), emit


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """They are a tuple of numbers, from the lowest power up."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        numbers = cgutils.unpack_tuple(builder, args[1])
        terms = [_as_vector(context, builder, number, coefficients.dtype, x) for number in reversed(numbers)]
        return functools.reduce(lambda total, term: llvm_function(builder, "fmuladd", x, total, args[0], term), terms)

    return x(x, coefficients), emit


@intrinsic
def width_of(_: Any, vector: Any) -> Any:
    return types.intp(vector), lambda *_: cgutils.intp_t(vector.width)


@intrinsic
def lane_of(_: Any, vector: Any, lane: Any) -> Any:
    return vector.element(vector, lane), lambda _, builder, __, args: builder.extract_element(*args)


def _conversion(source: VectorType, target: VectorType, reinterpret: bool = False) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if source == target:
            return args[0]
        resize = builder.fpext if source.size < target.size else builder.fptrunc
        return (builder.bitcast if reinterpret else resize)(args[0], context.get_value_type(target))

    return emit


@intrinsic
def converted(_: Any, vector: Any, like: Any) -> Any:
    return like(vector, like), _conversion(vector, like)


@intrinsic
def as_double(_: Any, vector: Any) -> Any:
    return vector.of(types.float64)(vector), _conversion(vector, vector.of(types.float64))


@intrinsic
def reinterpreted(_: Any, vector: Any) -> Any:
    """Floats as their bits, or bits as floats."""
    family = "uint" if isinstance(vector.element, types.Float) else "float"
    kind = vector.of(getattr(types, f"{family}{vector.element.bitwidth}"))
    return kind(vector), _conversion(vector, kind, reinterpret=True)


@intrinsic
def packed(_: Any, first: Any, second: Any) -> Any:
    """The bits of two masks, one mask after the other, as a vector of bytes."""
    kind = VectorType(types.uint8, -(-first.width // 4))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        whole = ir.IntType(8 * kind.width)
        low, high = (builder.zext(builder.bitcast(mask, ir.IntType(first.width)), whole) for mask in args)
        return builder.bitcast(builder.or_(low, builder.shl(high, whole(first.width))), context.get_value_type(kind))

    return kind(first, second), emit


@intrinsic
def by_precision(_: Any, like: Any, single: Any, double: Any) -> Any:
    """`single` for a vector of 32-bit lanes, else `double`."""
    chosen = 1 if like.element.bitwidth == 32 else 2
    return (like, single, double)[chosen](like, single, double), lambda _, __, ___, args: args[chosen]


# An item is a vector or a tuple of vectors. Any span or contiguous array can hold items, whatever its own dtype.
# One whose size is known only at run time is a block, (address, bytes): loading points at it, and storing copies it.
_BLOCK = types.UniTuple(types.intp, 2)


def _fields(item: Any) -> list[VectorType]:
    return [item] if isinstance(item, VectorType) else list(item)


def _size(item: Any) -> int:
    return sum(field.size for field in _fields(item))


@intrinsic
def added(_: Any, a: Any, b: Any) -> Any:
    """Two items of one type, field by field."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if isinstance(a, VectorType):
            return builder.fadd(*args, flags=FUSABLE)
        fields = zip(*(cgutils.unpack_tuple(builder, item) for item in args), strict=True)
        return context.make_tuple(builder, a, [builder.fadd(*pair, flags=FUSABLE) for pair in fields])

    return a(a, b), emit


@intrinsic
def full_item(_: Any, like: Any, values: Any) -> Any:
    """A tuple of vectors, from one of numbers."""
    kind = types.UniTuple(like, len(values))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        numbers = cgutils.unpack_tuple(builder, args[1])
        return context.make_tuple(builder, kind, [_as_vector(context, builder, n, values.dtype, like) for n in numbers])

    return kind(like, values), emit


def _pointers(context: Any, builder: Any, signature: Any, args: Any) -> Iterator[Any]:
    array, index, item = signature.args
    data = first_byte(context, builder, array, args[0])
    offset = builder.mul(context.cast(builder, args[1], index, types.intp), cgutils.intp_t(_size(item)))
    for field in _fields(item):
        yield builder.bitcast(builder.gep(data, [offset], inbounds=True), context.get_value_type(field).as_pointer())
        offset = builder.add(offset, cgutils.intp_t(field.size))


def _block_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, index, _ = signature.args
    data = builder.ptrtoint(first_byte(context, builder, array, args[0]), cgutils.intp_t)
    offset = builder.mul(context.cast(builder, args[1], index, types.intp), builder.extract_value(args[2], 1))
    return builder.insert_value(args[2], builder.add(data, offset), 0)


def _copy_block(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    blocks = _block_at(context, builder, signature, args), args[2]
    target, source = (builder.inttoptr(builder.extract_value(block, 0), cgutils.voidptr_t) for block in blocks)
    cgutils.raw_memcpy(builder, target, source, builder.extract_value(args[2], 1), 1)
    return context.get_dummy_value()


@intrinsic
def number_in(_: Any, block: Any, index: Any) -> Any:
    """One of a block's float64 numbers."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.inttoptr(builder.extract_value(args[0], 0), ir.DoubleType().as_pointer())
        return builder.load(builder.gep(first, [args[1]]))

    return types.float64(block, types.intp), emit


@intrinsic
def call_at(_: Any, function: Any, first: Any, second: Any, third: Any) -> Any:
    """Calls the C function at an address with three more."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.intp_t] * 3)
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])
        return context.get_dummy_value()

    return types.none(*[types.intp] * 4), emit


@intrinsic
def size_of(_: Any, item: Any) -> Any:
    if item == _BLOCK:
        return types.intp(item), lambda _, builder, __, args: builder.extract_value(args[0], 1)
    return types.intp(item), lambda *_: cgutils.intp_t(_size(item))


@intrinsic
def load(_: Any, array: Any, index: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = [builder.load(pointer, align=4) for pointer in _pointers(context, builder, signature, args)]
        return fields[0] if isinstance(like, VectorType) else context.make_tuple(builder, like, fields)

    return like(array, index, like), _block_at if like == _BLOCK else emit


@intrinsic
def store(_: Any, array: Any, index: Any, item: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = [args[2]] if isinstance(item, VectorType) else cgutils.unpack_tuple(builder, args[2])
        for field, pointer in zip(fields, _pointers(context, builder, signature, args), strict=True):
            builder.store(field, pointer, align=1)
        return context.get_dummy_value()

    return types.none(array, index, item), _copy_block if item == _BLOCK else emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any, item: Any, distance: Any) -> Any:
    """Asks the second-level cache for an item's worth of bytes, so many bytes from that item. They need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offset = builder.add(builder.mul(args[1], cgutils.intp_t(_size(item))), args[3])
        first, word = builder.gep(first_byte(context, builder, array, args[0]), [offset]), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, _size(item), LINE_BYTES):
            builder.call(function, [builder.gep(first, [cgutils.intp_t(line)]), word(0), word(2), word(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp, item, types.intp), emit
