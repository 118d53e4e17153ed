"""The signature kernel's values."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paired import paired_values
from .._algorithms.pairwise.matrix import all_pairs_matrix
from .._core.arrays import Array, Series
from .._input.batches import STATIC_GRAMS
from .._input.calls import Options, matrices, paired
from .._input.replays import recordable
from .._measures.signature.coarseness import CHECKING_WORK, warning_sparingly
from .._measures.signature.grids import kernel_grids
from .._measures.signature.measure import GivenSignature, Signature
from .docs import documented


@recordable
@documented
def signature_kernel(
    x: Series,
    y: Series,
    *,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str | None = None,
    rtol: float = 1e-4,
    dyadic_order: int | tuple[int, int] | None = None,
    stencil: str | None = None,
    degree: int | None = None,
    depth: int | None = None,
    order: int | None = None,
    normalize: bool | str = False,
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
    A bare one-channel path shows the linear kernel only its end points, so add time to it.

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
    >>> round(float(signature_kernel([0, 1], [0, 1])), 4)  # the Bessel function I0(2)
    2.2796
    >>> float(signature_kernel([0, 1], [0, 1], solver="truncated", depth=2))  # 1 + 1 + 1 / 4
    2.25
    """
    measure = Signature.of(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)
    return paired_values(measure, x, y, options, CHECKING_WORK)


@recordable
@documented
def signature_gram(
    X: Series,
    Y: Series | None = None,
    *,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str | None = None,
    rtol: float = 1e-4,
    dyadic_order: int | tuple[int, int] | None = None,
    stencil: str | None = None,
    degree: int | None = None,
    depth: int | None = None,
    order: int | None = None,
    normalize: bool | str = False,
    add_time: bool = False,
    end_time: float = 1.0,
    lead_lag: bool = False,
    basepoint: bool = False,
    out: Array | None = None,
    progress: bool = False,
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
    $second_paths
    $signature
    $out
    $progress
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
    measure = Signature.of(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)
    with warning_sparingly():
        return all_pairs_matrix(measure, X, Y, options, out, progress)


@documented
def signature_kernel_from_gram(
    static_gram: ArrayLike,
    *,
    solver: str | None = None,
    rtol: float = 1e-4,
    dyadic_order: int | tuple[int, int] | None = None,
    stencil: str | None = None,
    degree: int | None = None,
    depth: int | None = None,
    order: int | None = None,
    lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`signature_kernel` for any static kernel, from its values on the two paths' points.

    A cell's increment is the second difference of that matrix. Transform the paths before you compute it.

    Parameters
    ----------
    $static_gram
    $solver
    $matrix_lengths
    $where
    $check_finite

    Returns
    -------
    kernel : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> import numpy as np
    >>> from cudtw import signature_kernel_from_gram
    >>> x, y = np.linspace(0, 1, 20), np.linspace(0, 2, 30)
    >>> laplacian = np.exp(-abs(x[:, None] - y))
    >>> round(float(signature_kernel_from_gram(laplacian)), 2)
    3.27
    """
    measure = GivenSignature.of("linear", 1.0, solver, rtol, dyadic_order, stencil, degree, depth, order)
    options = Options(None, None, dtype, device, n_jobs, check_finite)
    with matrices(static_gram, lengths, options, STATIC_GRAMS, measure.work) as (call, caller):
        return caller.per_pair(measure.values(call))


@documented
def signature_kernel_grid(
    x: Series,
    y: Series,
    *,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str | None = None,
    rtol: float = 1e-4,
    dyadic_order: int | tuple[int, int] | None = None,
    stencil: str | None = None,
    degree: int | None = None,
    depth: int | None = None,
    order: int | None = None,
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
    """`signature_kernel` of each prefix of ``x`` with each prefix of ``y``.

    Entry ``(i, j)`` is the kernel of ``x[: i + 1]`` and ``y[: j + 1]``, so the last is that of the whole paths.
    With the default solver, every entry is within ``rtol``. A time channel is that of the whole path, so a prefix ends
    before ``end_time``.

    Parameters
    ----------
    $pair
    $static_kernel
    $solver
    $add_time
    $transforms
    $options

    Returns
    -------
    grid : array of shape (len(x), len(y)), or (B, ...) if either argument is a batch
        It is 0 on padding.

    Examples
    --------
    >>> from cudtw import signature_kernel_grid
    >>> signature_kernel_grid([0, 1], [0, 1, 0]).round(2)  # the second path goes out and comes back
    array([[1.  , 1.  , 1.  ],
           [1.  , 2.28, 1.  ]])
    """
    measure = Signature.of(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, False, add_time, end_time,
        lead_lag, basepoint,
    )  # fmt: skip
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)
    with paired(x, y, options, measure.work, point_work=CHECKING_WORK) as (call, caller):
        return caller.per_pair(kernel_grids(call, measure.scheme, caller.x.shape[1], caller.y.shape[1]))
