"""Statistics on the signature kernel of two samples."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import FLOAT64, Array, Series
from .._core.checks import flag, whole_number
from .._core.results import TwoSampleResult
from .._engine.call import Call
from .._input.calls import Caller, Options, two_samples
from .._measures.signature import statistics
from .._measures.signature.coarseness import warn_if_coarse
from .._measures.signature.higher_order import OuterOptions, permuted_mmd2
from .._measures.signature.measure import Signature, SignatureStatistic, with_time_for
from .._measures.signature.scheme import Scheme
from .._measures.signature.values import kernel_values
from .docs import documented


@documented
def signature_mmd2(
    X: Series,
    Y: Series,
    *,
    unbiased: bool = True,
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
    add_time: bool | None = None,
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
    """The squared maximum mean discrepancy: ``mean k(X, X) + mean k(Y, Y) - 2 mean k(X, Y)``.

    Parameters
    ----------
    $samples
    $unbiased
    $statistic_signature
    $options

    Returns
    -------
    mmd2 : scalar

    Examples
    --------
    >>> from cudtw import signature_mmd2
    >>> rising, falling = [[0, 0.5], [0, 0.6]], [[0, -0.5], [0, -0.6]]
    >>> round(float(signature_mmd2(rising, falling)), 2)
    1.92
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)
    with _samples(X, Y, given, options) as (call, caller, kernel):
        statistics.require_samples(call.x.size, call.y.size, unbiased := flag(unbiased, "unbiased"))
        if call.checks and not kernel.is_auto:
            warn_if_coarse(kernel.paths(call), kernel, any_two=True)
        matrices = {"X with itself": call.square(call.x), "Y with itself": call.square(call.y), "X with Y": call}
        grams = [kernel_values(each, kernel, False, name, not unbiased) for name, each in matrices.items()]
        return caller.scalar(_fitting(call, statistics.mmd2(call.engine.xp, grams, unbiased)))


@documented
def signature_score(
    X: Series,
    Y: Series,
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
    add_time: bool | None = None,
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
    """The kernel score of the sample ``X`` for each path ``y`` of ``Y``: ``mean k(X, X) - 2 mean k(X, y)``.

    The first mean leaves out each path's kernel with itself. Lower is better, and the expected score is least when
    ``X`` has the distribution of ``y`` (Issa et al., 2023).

    Parameters
    ----------
    $samples
    $statistic_signature
    $options

    Returns
    -------
    scores : array of shape (len(Y),)

    Examples
    --------
    >>> from cudtw import signature_score
    >>> signature_score([[0, 0.5], [0, 0.6]], [[0, 0.55], [0, -0.55]]).round(2)
    array([-2.8 , -0.87])
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)
    with _samples(X, Y, given, options) as (call, caller, kernel):
        statistics.require_sample("X", call.x.size, unbiased=True)
        if call.checks and not kernel.is_auto:
            paths = kernel.paths(call)
            warn_if_coarse(paths._replace(y=paths.x.joined(paths.y)), kernel)
        matrices = {"X with itself": call.square(call.x), "X with Y": call}
        grams = (kernel_values(each, kernel, False, name, has_diagonal=False) for name, each in matrices.items())
        return caller.array(_fitting(call, statistics.scores(call.engine.xp, *grams)))


@documented
def signature_two_sample_test(
    X: Series,
    Y: Series,
    *,
    n_permutations: int = 999,
    random_state: int | np.random.Generator | None = None,
    unbiased: bool = True,
    higher_order: bool = False,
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
    add_time: bool | None = None,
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
) -> TwoSampleResult:
    """A permutation test of whether two samples of paths come from one distribution.

    The statistic is `signature_mmd2`, and all permutations share one Gram matrix of the pooled paths.

    Parameters
    ----------
    $samples
    n_permutations : int, default=999
        The least p-value is ``1 / (n_permutations + 1)``.
    random_state : int or numpy.random.Generator, optional
        For the permutations, which are the same on every device.
    $unbiased
    higher_order : bool, default=False
        Use `higher_order_signature_mmd2`, with the next six options and ``memory_budget``. That kernel depends on
        the samples, so all but the kernels of the prefixes is computed again for each permutation.
    $higher_order
    $statistic_signature
    $memory_budget
    $options

    Returns
    -------
    statistic : float
    pvalue : float
        The share of all splits, the observed one included, whose statistic is at least as large.

    Examples
    --------
    >>> import numpy as np
    >>> from cudtw import signature_two_sample_test
    >>> X, Y = np.random.default_rng(0).normal(0, 0.1, (2, 40, 20, 2)).cumsum(axis=2)
    >>> signature_two_sample_test(X, Y, random_state=0).pvalue > 0.05
    True
    >>> signature_two_sample_test(X, Y + np.linspace(0, 1, 20)[:, None], random_state=0).pvalue
    0.001
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    outer = OuterOptions(regularization, centered, time_step, outer_static_kernel, outer_rbf_scale, outer_dyadic_order)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    untimed, random = Signature.of(*with_time_for(0, given)), _generator(random_state)
    higher, count = outer.checked(untimed), whole_number(n_permutations, "n_permutations", least=1)
    if not flag(higher_order, "higher_order") and higher != OuterOptions().checked(untimed):
        raise ValueError(f"{', '.join(outer._fields)} are options of the higher-order kernel: pass higher_order=True.")
    with _samples(X, Y, given, options, count if higher_order else 2) as (call, _, kernel):
        statistics.require_samples(*(sizes := (call.x.size, call.y.size)), unbiased := flag(unbiased, "unbiased"))
        xp, splits = call.engine.xp, statistics.splits(sizes, count, random)
        if higher_order:
            values, largest = permuted_mmd2(call, higher, splits, unbiased)
            statistic, excesses = values[0], values - values[0] + statistics.TIE_OF_SOLVES * largest
        else:
            pooled, x, y = call.square(call.x.joined(call.y)), slice(call.x.size), slice(call.x.size, None)
            gram = kernel_values(pooled, kernel, True, "X and Y pooled", not unbiased).astype(FLOAT64, copy=False)
            statistic = statistics.mmd2(xp, (gram[x, x], gram[y, y], gram[x, y]), unbiased)
            excesses = xp.concatenate(list(map(statistics.excess_of_splits(gram, sizes, unbiased), splits)))
        return TwoSampleResult(float(statistic), statistics.p_value(excesses))


@contextmanager
def _samples(
    X: Series, Y: Series, given: tuple[Any, ...], options: Options, sweeps: int = 2
) -> Iterator[tuple[Call, Caller, Scheme]]:
    with two_samples(X, Y, options, sweeps * Signature.of(*with_time_for(1, given)).work) as (call, caller):
        yield call, caller, SignatureStatistic.of(*with_time_for(call.x.channels, given)).scheme


def _fitting(call: Call, statistic: Array) -> Array:
    if call.checks and not np.isfinite(statistic.astype(call.dtype)).all():
        raise OverflowError(f"The statistic overflows {call.dtype}. Scale the paths down, or pass normalize=True.")
    return statistic


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(whole_number(random_state, "random_state", least=0))
