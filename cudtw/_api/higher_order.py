"""The higher-order signature kernel."""

from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array, Series
from .._core.checks import flag
from .._core.job import Layout
from .._input.calls import Options, all_pairs, two_samples
from .._measures.signature.higher_order import Computation, OuterOptions
from .._measures.signature.measure import Signature
from .._measures.signature.statistics import require_samples
from .docs import documented


@documented
def higher_order_signature_gram(
    X: Series,
    Y: Series | None = None,
    *,
    regularization: float = 1e-3,
    centered: bool = False,
    time_step: float = 0.0,
    outer_static_kernel: str = "rbf",
    outer_rbf_scale: float = 1.0,
    outer_dyadic_order: int | tuple[int, int] | None = None,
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
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """The signature kernel of the paths' conditional mean embeddings (Salvi et al., 2021).

    A first signature kernel turns each prefix of a path into an estimate of the law of the whole path, given that
    prefix. A second, outer one compares those sequences of laws. So it sees when information arrives, and each entry
    depends on the whole of both samples. A path that ends before others of its sample rests at its last point.
    The work is done in float64.

    Parameters
    ----------
    $collection
    $second_paths
    $higher_order
    $signature
    $memory_budget
    $options

    Returns
    -------
    gram : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import higher_order_signature_gram
    >>> X = [[0, 0.1, 0.5], [0, -0.1, -0.5], [0, 0.1, -0.5]]
    >>> higher_order_signature_gram(X, normalize=True).diagonal().round(6)
    array([1., 1., 1.])
    """
    inner = Signature.of(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    outer = OuterOptions(regularization, centered, time_step, outer_static_kernel, outer_rbf_scale, outer_dyadic_order)
    higher, options = (
        outer.checked(inner),
        Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget),
    )
    with all_pairs(X, Y, options, 4 * higher.inner.work_per_point) as (call, caller):
        require_samples(call.x.size, call.y.size, False)
        work = Computation(call, higher)
        x = work.embedded(work.paths.x)
        if call.layout is Layout.TRIANGLE:
            return caller.array(work.finish(work.gram(x)))
        return caller.array(work.finish(work.gram(x, work.embedded(work.paths.y), work.cross_kernels())))


@documented
def higher_order_signature_mmd2(
    X: Series,
    Y: Series,
    *,
    unbiased: bool = True,
    regularization: float = 1e-3,
    centered: bool = False,
    time_step: float = 0.0,
    outer_static_kernel: str = "rbf",
    outer_rbf_scale: float = 1.0,
    outer_dyadic_order: int | tuple[int, int] | None = None,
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
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`signature_mmd2` with the kernel of `higher_order_signature_gram`.

    Parameters
    ----------
    $samples
    $unbiased
    $higher_order
    $signature
    $memory_budget
    $options

    Returns
    -------
    mmd2 : scalar

    Examples
    --------
    >>> from cudtw import higher_order_signature_mmd2
    >>> early = [[0, 0.01, 0.5], [0, -0.01, -0.5]] * 4  # the first step tells how it will end
    >>> late = [[0, 0, 0.5], [0, 0, -0.5]] * 4
    >>> bool(higher_order_signature_mmd2(early, late, unbiased=False, regularization=1e-6, time_step=0.5) > 0.01)
    True
    """
    inner = Signature.of(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    outer = OuterOptions(regularization, centered, time_step, outer_static_kernel, outer_rbf_scale, outer_dyadic_order)
    higher, options = (
        outer.checked(inner),
        Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget),
    )
    with two_samples(X, Y, options, 6 * higher.inner.work_per_point) as (call, caller):
        require_samples(call.x.size, call.y.size, unbiased := flag(unbiased, "unbiased"))
        work = Computation(call, higher)
        value, _ = work.mmd2(work.embedded(work.paths.x), work.embedded(work.paths.y), work.cross_kernels(), unbiased)
        return caller.scalar(work.finish(value))
