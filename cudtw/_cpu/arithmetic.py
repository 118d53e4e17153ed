"""Powers of two on vectors, from bit operations and a polynomial. The twin of kernels/arithmetic.cuh."""

import math

from .jit import inlined
from .vectors import Vector, by_precision, full_like, maximum, reinterpreted

# Taylor's coefficients of 2^f. On [-1/2, 1/2], 8 of them reach float32's precision and all 14 float64's.
EXP2_COEFFICIENTS = _C = tuple(math.log(2) ** power / math.factorial(power) for power in range(14))


@inlined
def integer_shift(like: Vector) -> float:
    """Adding this to a small whole number leaves that number in the low bits of the sum."""
    return by_precision(like, 2.0**23, 2.0**52)


@inlined
def power_of_two(a: Vector, b: float) -> Vector:
    """2^(a * b) for a whole product <= 0. It is 0 below the normal range, and for NaN."""
    shift = integer_shift(a)
    biased = maximum(a * b + (shift + by_precision(a, 127, 1023)), shift)
    return reinterpreted(reinterpreted(biased) << by_precision(a, 23, 52))


@inlined
def mantissa_and_exponent(value: Vector) -> tuple[Vector, Vector]:
    """A positive value as mantissa * 2^exponent, with the mantissa in [1, 2)."""
    bits, shift = reinterpreted(value), full_like(value, integer_shift(value))
    mantissa = (bits & by_precision(value, 2**23 - 1, 2**52 - 1)) | reinterpreted(full_like(value, 1.0))
    biased = (bits >> by_precision(value, 23, 52)) | reinterpreted(shift)
    return reinterpreted(mantissa), reinterpreted(biased) - (shift + by_precision(value, 127, 1023))


@inlined
def exp2_near_zero(f: Vector) -> Vector:
    tail = _C[7] + f * (_C[8] + f * (_C[9] + f * (_C[10] + f * (_C[11] + f * (_C[12] + f * _C[13])))))
    tail = by_precision(f, full_like(f, _C[7]), tail)
    return 1.0 + f * (_C[1] + f * (_C[2] + f * (_C[3] + f * (_C[4] + f * (_C[5] + f * (_C[6] + f * tail))))))


@inlined
def negligible(like: Vector) -> float:
    """Far below rounding beside 1, yet a product of two is still normal: subnormals can be a hundred times slower."""
    return by_precision(like, 2.0**-56, 2.0**-480)
