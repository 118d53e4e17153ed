"""Arithmetic on float64 symbols, and on duals of them. The twin of kernels/dual.cuh."""

import functools
import math
from typing import Any, TypeAlias

from llvmlite import ir

from .arithmetic import EXP2_COEFFICIENTS
from .unrolling import Symbol

Number: TypeAlias = Any  # a Symbol, a Dual or a float
_FRACTION_BITS, _BIAS = 52, 1023


class Dual:
    """A number with its derivative along one direction."""

    def __init__(self, value: Number, tangent: Number) -> None:
        self.value, self.tangent = value, tangent

    def __neg__(self) -> "Dual":
        return Dual(-self.value, -self.tangent)

    def __add__(self, other: Number) -> "Dual":
        return Dual(self.value + plain(other), self.tangent + tangent_of(other))

    def __sub__(self, other: Number) -> "Dual":
        return self + -other

    def __mul__(self, other: Number) -> "Dual":
        tangent = self.tangent * plain(other)
        return Dual(self.value * plain(other), tangent + self.value * other.tangent if type(other) is Dual else tangent)

    __radd__, __rmul__ = __add__, __mul__


def plain(number: Number) -> Number:
    return number.value if isinstance(number, Dual) else number


def tangent_of(number: Number) -> Number:
    return number.tangent if isinstance(number, Dual) else 0.0


def less(a: Number, b: Number) -> Symbol:
    return plain(a) < plain(b)


def choose(mask: Symbol, a: Number, b: Number) -> Number:
    if isinstance(a, Dual) or isinstance(b, Dual):
        return Dual(mask.where(plain(a), plain(b)), mask.where(tangent_of(a), tangent_of(b)))
    return mask.where(a, b)


def reciprocal(number: Number) -> Number:
    inverse = 1.0 / plain(number)
    return Dual(inverse, -number.tangent * inverse * inverse) if isinstance(number, Dual) else inverse


def exponential(number: Number) -> Number:
    """Of a number from -700 to 0, or of NaN."""
    if isinstance(number, Dual):
        return Dual(power := exponential(number.value), power * number.tangent)
    builder, bits = number.builder, number * (1 / math.log(2))
    shifted = bits + (shift := 2.0**_FRACTION_BITS + _BIAS)
    power = builder.shl(_as_bits(shifted), _integers(number, _FRACTION_BITS))
    return _polynomial(EXP2_COEFFICIENTS, bits - (shifted - shift)) * _as_symbol(power, number)


def logarithm(number: Number) -> Number:
    """Of a number from 1 to 32, or of NaN."""
    if isinstance(number, Dual):
        return Dual(logarithm(number.value), number.tangent * reciprocal(number.value))
    whole: Number = 0.0
    for power in (4, 2, 1):
        is_large = number > 2.0 ** (power - 0.5)
        number, whole = is_large.where(number * 2.0**-power, number), whole + is_large.where(power, 0.0)
    ratio = (number - 1.0) * reciprocal(number + 1.0)
    return whole * math.log(2) + ratio * _polynomial([2 / (2 * k + 1) for k in range(11)], ratio * ratio)


def _polynomial(coefficients: Any, x: Symbol) -> Symbol:
    return functools.reduce(lambda total, coefficient: x * total + coefficient, reversed(coefficients))


def _integers(like: Symbol, value: int) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(64), like.value.type.count), value)


def _as_bits(symbol: Symbol) -> Any:
    return symbol.builder.bitcast(symbol.value, _integers(symbol, 0).type)


def _as_symbol(bits: Any, like: Symbol) -> Symbol:
    return Symbol(like.builder, like.builder.bitcast(bits, like.value.type))
