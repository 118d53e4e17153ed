"""Rules whose state has a size that the user chooses, written as plain Python on lists of vectors.

Such a function runs once, while the sweep is compiled, and each operation that it does becomes one instruction.
So its loops are unrolled, which Numba cannot do for tuples.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .vectors import FUSABLE, VectorType, llvm_function


class Symbol:
    """A vector that is being compiled."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def __neg__(self) -> "Symbol":
        return Symbol(self.builder, self.builder.fneg(self.value))

    def __abs__(self) -> "Symbol":
        return self._called("fabs")

    def with_sign_of(self, other: "Symbol") -> "Symbol":
        return self._called("copysign", other)

    def with_sign_of_low_bit(self) -> "Symbol":
        words = ir.VectorType(ir.IntType(64), self.value.type.count)
        shifted = self.builder.shl(self.builder.bitcast(self.value, words), ir.Constant(words, [55] * words.count))
        return self.with_sign_of(Symbol(self.builder, self.builder.bitcast(shifted, self.value.type)))

    def __add__(self, other: Any) -> "Symbol":
        return self._with(self.builder.fadd, other)

    def __sub__(self, other: Any) -> "Symbol":
        return self + -other

    def __mul__(self, other: Any) -> "Symbol":
        return self._with(self.builder.fmul, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rtruediv__(self, other: float) -> "Symbol":
        return self.constant(other)._with(self.builder.fdiv, self)

    def __lt__(self, other: "Symbol | float") -> "Symbol":
        return self._compared("<", other)

    def __gt__(self, other: "Symbol | float") -> "Symbol":
        return self._compared(">", other)

    def equals(self, other: "Symbol | float") -> "Symbol":
        return self._compared("==", other)

    def is_nan(self) -> "Symbol":
        return Symbol(self.builder, self.builder.fcmp_unordered("uno", self.value, self.value))

    def __or__(self, other: "Symbol") -> "Symbol":
        return Symbol(self.builder, self.builder.or_(self.value, other.value))

    def where(self, a: "Symbol | float", b: "Symbol | float") -> "Symbol":
        """Of a mask, between float64 vectors."""
        like = Symbol(self.builder, ir.Constant(ir.VectorType(ir.DoubleType(), self.value.type.count), None))
        return Symbol(self.builder, self.builder.select(self.value, like.constant(a).value, like.constant(b).value))

    def constant(self, number: "Symbol | float") -> "Symbol":
        if isinstance(number, Symbol):
            return number
        return Symbol(self.builder, ir.Constant(self.value.type, [float(number)] * self.value.type.count))

    def _called(self, name: str, *others: "Symbol") -> "Symbol":
        """Of float64 vectors."""
        kind, operands = VectorType(types.float64, self.value.type.count), [each.value for each in (self, *others)]
        return Symbol(self.builder, llvm_function(self.builder, name, kind, *operands))

    def _compared(self, relation: str, other: "Symbol | float") -> "Symbol":
        return Symbol(self.builder, self.builder.fcmp_ordered(relation, self.value, self.constant(other).value))

    def _with(self, operation: Callable[..., Any], other: Any) -> "Symbol":
        if not isinstance(other, Symbol | float | int):
            return NotImplemented
        return Symbol(self.builder, operation(self.value, self.constant(other).value, flags=FUSABLE))


def unrolled(function: Callable[..., list[Symbol]]) -> Any:
    """Compiled code calls the result with one tuple of the arguments, and gets an item like the first.

    `function` sees an item as a list, a vector as a symbol, and a tuple of numbers as its length.
    """

    def symbolic(builder: Any, value: Any, kind: Any) -> Any:
        if isinstance(kind, VectorType):
            return Symbol(builder, value)
        if isinstance(kind.dtype, types.Number):
            return len(kind)
        return [Symbol(builder, field) for field in cgutils.unpack_tuple(builder, value)]

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, args[0]), arguments, strict=True)
            result = function(*(symbolic(builder, value, kind) for value, kind in given))
            return context.make_tuple(builder, arguments[0], [symbol.value for symbol in result])

        return arguments[0](arguments), emit

    return call
