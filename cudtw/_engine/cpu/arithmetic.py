"""Powers of two on vectors, from bit operations and a polynomial. The twin of kernels/arithmetic.cuh."""

from .jit import inlined
from .vectors import Vector, by_precision, full_like, maximum, polynomial, reinterpreted

# The polynomials with the least relative error from 2^f on [-1/2, 1/2]: 2e-9 and 2e-16. Both are positive everywhere.
_SINGLE = 1.0, 0.69314720290, 0.24022647912, 0.05550332365, 0.00961843720, 0.00133989201, 0.00015353518
EXP2_COEFFICIENTS = (
    1.0, 0.6931471805599492, 0.240226506959091, 0.05550410866448152, 0.009618129107983191, 0.0013333558225853061,
    0.00015403529994294454, 1.5252659393691732e-05, 1.3215653512611131e-06, 1.0208330134223607e-07,
    7.038203532521407e-09,
)  # fmt: skip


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
    return polynomial(f, by_precision(f, _SINGLE, EXP2_COEFFICIENTS))


@inlined
def negligible(like: Vector) -> float:
    """Far below rounding beside 1, yet a product of two is still normal: subnormals can be a hundred times slower."""
    return by_precision(like, 2.0**-56, 2.0**-480)
