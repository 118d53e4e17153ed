"""The signature kernel."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Array, Series
from ._batch import MAX_LENGTH
from ._call import Call, Options, all_pairs, paired
from ._checks import flag, one_of, positive_number, whole_number
from ._docs import documented
from ._job import Goursat, LinearIncrements, Measure, RbfIncrements
from ._transforms import as_transform

MAX_DYADIC_ORDER = 12


@documented
def signature_kernel(
    x: Series,
    y: Series,
    *,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str = "finite_difference",
    dyadic_order: int = 0,
    stencil: str = "second",
    normalize: bool = False,
    add_time: bool = False,
    end_time: float = 1.0,
    lead_lag: bool = False,
    basepoint: bool = False,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """The inner product of the signatures of two piecewise-linear paths (Salvi et al., 2021).

    It is the far corner of the solution of ``d^2 K / ds dt = <x'(s), y'(t)> K`` with ``K = 1`` on both axes.
    The solver is accurate while the inner products of the paths' steps, divided by ``4**dyadic_order``, are well
    below 1. A bare one-channel path shows the linear kernel only its end points, so add time to it.

    Parameters
    ----------
    $pair
    $signature
    $options

    Returns
    -------
    kernel : scalar, or array of shape (B,) if either argument is a batch

    Examples
    --------
    >>> from cudtw import signature_kernel
    >>> round(float(signature_kernel([0, 1], [0, 1], dyadic_order=6)), 4)  # the Bessel function I0(2)
    2.2796
    """
    kernel = as_signature_kernel(static_kernel, rbf_scale, solver, dyadic_order, stencil, normalize)
    transform = as_transform(lead_lag, add_time, end_time, basepoint)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)
    with paired(x, y, options, kernel.cells_per_point) as (call, caller):
        return caller.per_pair(kernel.values(call.mapped(transform.apply)))


@documented
def signature_gram(
    X: Series,
    Y: Series | None = None,
    *,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str = "finite_difference",
    dyadic_order: int = 0,
    stencil: str = "second",
    normalize: bool = False,
    add_time: bool = False,
    end_time: float = 1.0,
    lead_lag: bool = False,
    basepoint: bool = False,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`signature_kernel` between every path of ``X`` and every path of ``Y``.

    Parameters
    ----------
    $collection
    Y : array-like or list of series, optional
        The paths to compare with, in the same forms. By default ``X`` itself; then only one triangle is computed,
        and the result is exactly symmetric.
    $signature
    $options

    Returns
    -------
    gram : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import signature_gram
    >>> signature_gram([[0, 0.5, 1], [0, 0]], normalize=True).round(2)
    array([[1.  , 0.66],
           [0.66, 1.  ]])
    """
    kernel = as_signature_kernel(static_kernel, rbf_scale, solver, dyadic_order, stencil, normalize)
    transform = as_transform(lead_lag, add_time, end_time, basepoint)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)
    with all_pairs(X, Y, options, kernel.cells_per_point) as (call, caller):
        return caller.array(kernel.values(call.mapped(transform.apply)))


class SignatureKernel(NamedTuple):
    rbf_scale: float | None  # None for the linear static kernel
    dyadic_order: int
    normalize: bool

    @property
    def cells_per_point(self) -> int:
        return 4**self.dyadic_order

    def values(self, call: Call) -> Array:
        """The kernel on paths that are already transformed."""
        longest = max(call.x.longest, call.y.longest)
        if (longest - 1) << self.dyadic_order > MAX_LENGTH:
            raise ValueError(
                f"dyadic_order={self.dyadic_order} refines a path of {longest:,} points past the limit "
                f"of {MAX_LENGTH:,} steps."
            )
        if not self.normalize:
            return call.values(self._measure(call.dtype))
        if call.dtype == np.float32 and call.checks:
            # The raw kernels can leave float32 while their ratio is about 1.
            try:
                return self._normalized(call)
            except OverflowError:
                call = call.mapped(lambda batch: batch.astype(np.float64))
        return self._normalized(call)

    def _measure(self, dtype: np.dtype) -> Measure:
        gain = 1 / (6 * self.cells_per_point)
        if self.rbf_scale is None:
            return Measure(Goursat(), LinearIncrements(gain, dyadic_order=self.dyadic_order))
        scale = min(math.log2(math.e) / self.rbf_scale, float(np.finfo(dtype).max))
        return Measure(Goursat(), RbfIncrements(gain, scale, self.dyadic_order))

    def _normalized(self, call: Call) -> Array:
        xp = call.engine.xp

        def normalize(cross: Array, of_x: Array, of_y: Array) -> Array:
            if call.checks and ((of_x <= 0).any() or (of_y <= 0).any()):
                raise FloatingPointError(
                    "A path's kernel with itself is not positive, so it cannot be normalised: the grid is too "
                    "coarse for its increments. Raise dyadic_order, or scale the paths down."
                )
            norms = xp.sqrt(of_x) * xp.sqrt(of_y)
            # An overflowed norm must not pass for a kernel of 0.
            return xp.where(xp.isinf(norms), np.nan, cross / norms)

        return call.against_self_values(self._measure(call.dtype), normalize, np.dtype(np.float64))


def as_signature_kernel(
    static_kernel: str, rbf_scale: float | str, solver: str, dyadic_order: int, stencil: str, normalize: bool
) -> SignatureKernel:
    one_of(solver, "solver", "finite_difference")
    one_of(stencil, "stencil", "second")
    scale = positive_number(rbf_scale, "rbf_scale")
    return SignatureKernel(
        scale if one_of(static_kernel, "static_kernel", "linear", "rbf") == "rbf" else None,
        whole_number(dyadic_order, "dyadic_order", least=0, most=MAX_DYADIC_ORDER),
        flag(normalize, "normalize"),
    )
