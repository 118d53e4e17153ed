"""The fourth-order cell. The twin of kernels/rules/legendre.cuh and estimated.cuh.

A state is the corner, the rise and bend of the lower edge, and those of the right one. An adjoint has the corner last.
"""

from .jit import inlined
from .vectors import Vector, by_precision, full_like, magnitude, maximum, rounded_product

LARGEST, UNIT = 2.0**64, 2.0**-10


@inlined
def _of_own_rise(z: Vector) -> Vector:
    return z * (z * (1 / 144) + 1 / 12)


@inlined
def step(up: Vector, left: Vector, diag: Vector, z: Vector) -> tuple[Vector, Vector]:
    u, f, g = diag[0], up[1], left[3]
    rises, ninth = f + g, z * (1 / 9)
    first = (rises * 0.5 + u) - (up[2] + left[4])
    second = ninth * u + (rises * (-1 / 6) + first)
    curved = rounded_product(z * 0.25, second)
    mean, sixth, own = first + curved, z * (1 / 6), _of_own_rise(z)
    lower = z * mean + f, own * f + (sixth * curved + up[2])
    right = z * mean + g, own * g + (sixth * curved + left[4])

    slope, of_own = rounded_product(z, ninth * (u * 0.25) + rounded_product(second, 0.5)), z * (1 / 72) + 1 / 12
    in_both = rounded_product(slope, 1 / 6)
    return (u + (z * mean + rises), *lower, *right), (z, first + slope, of_own * f + in_both, of_own * g + in_both)


@inlined
def split(record: Vector, adjoint: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    (f, f_bend, g, g_bend, corner), z = adjoint, record[0]
    gains, own, zero = (f + g) + corner, _of_own_rise(z), full_like(z, 0.0)
    second = rounded_product(z * 0.25 * z, (f_bend + g_bend) * (1 / 6) + gains)
    first = z * gains + second
    rises = second * (-1 / 6) + (first * 0.5 + corner)
    return (
        (f + (own * f_bend + rises), f_bend - first, zero, zero, zero),
        (zero, zero, g + (own * g_bend + rises), g_bend - first, zero),
        (zero, zero, zero, zero, corner + (z * (1 / 9) * second + first)),
        gains * record[1] + (f_bend * record[2] + rounded_product(g_bend, record[3])),
    )


@inlined
def estimating_step(up: Vector, left: Vector, diag: Vector, z: Vector) -> Vector:
    """The state goes on with the probe, its rise and its peak."""
    size, step_size = maximum(magnitude(diag[0]), 1.0), magnitude(z)
    rises = step_size * size + maximum(magnitude(up[1]), magnitude(left[3]))
    pace, rounding = rises / size, by_precision(z, 2.0**-27 / UNIT, 2.0**-56 / UNIT)
    share = (step_size * 6.0 + rounded_product(pace, pace)) * (pace * step_size) + rounding
    rise = z * diag[5] + (rises * share + left[6])
    probe = up[5] + rise
    return (*step(up, left, diag, z)[0], probe, rise, maximum(maximum(up[7], magnitude(probe)), left[7]))
