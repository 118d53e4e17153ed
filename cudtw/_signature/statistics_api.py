"""Statistics on the signature kernel of two samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._arrays import FLOAT64, Array, Series
from .._call import Call
from .._checks import flag, picked, whole_number
from .._docs import documented
from .._opening import Options, two_samples
from .._results import TwoSampleResult
from . import statistics
from .coarseness import warn_if_coarse
from .higher_order import OuterOptions, permuted_mmd2
from .kernel import KernelOptions
from .values import kernel_values


@documented
def signature_mmd2(
    X: Series,
    Y: Series,
    *,
    unbiased: bool = True,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str = "finite_difference",
    dyadic_order: int | tuple[int, int] = 0,
    stencil: str = "second",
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
    """The squared maximum mean discrepancy: ``mean k(X, X) + mean k(Y, Y) - 2 mean k(X, Y)``.

    Parameters
    ----------
    $samples
    $unbiased
    $signature
    $options

    Returns
    -------
    mmd2 : scalar

    Examples
    --------
    >>> from cudtw import signature_mmd2
    >>> rising, falling = [[0, 0.5], [0, 0.6]], [[0, -0.5], [0, -0.6]]
    >>> round(float(signature_mmd2(rising, falling)), 2)
    1.2
    """
    kernel, options = picked(KernelOptions, locals()).checked(), picked(Options, locals())
    with two_samples(X, Y, options, 2 * kernel.work_per_point) as (call, caller):
        statistics.require_samples(call.x.size, call.y.size, unbiased := flag(unbiased, "unbiased"))
        paths = kernel.paths(call)
        if call.checks:
            warn_if_coarse(paths, kernel, any_two=True)
        grams = [kernel_values(each, kernel, warns=False) for each in (*map(paths.square, (paths.x, paths.y)), paths)]
        return caller.scalar(_fitting(call, statistics.mmd2(call.engine.xp, grams, unbiased)))


@documented
def signature_score(
    X: Series,
    Y: Series,
    *,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str = "finite_difference",
    dyadic_order: int | tuple[int, int] = 0,
    stencil: str = "second",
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
    """The kernel score of the sample ``X`` for each path ``y`` of ``Y``: ``mean k(X, X) - 2 mean k(X, y)``.

    The first mean leaves out each path's kernel with itself. Lower is better, and the expected score is least when
    ``X`` has the distribution of ``y`` (Issa et al., 2023).

    Parameters
    ----------
    $samples
    $signature
    $options

    Returns
    -------
    scores : array of shape (len(Y),)

    Examples
    --------
    >>> from cudtw import signature_score
    >>> signature_score([[0, 0.5], [0, 0.6]], [[0, 0.55], [0, -0.55]]).round(2)
    array([-1.33, -0.12])
    """
    kernel, options = picked(KernelOptions, locals()).checked(), picked(Options, locals())
    with two_samples(X, Y, options, 2 * kernel.work_per_point) as (call, caller):
        statistics.require_sample("X", call.x.size, unbiased=True)
        paths = kernel.paths(call)
        if call.checks:
            warn_if_coarse(paths._replace(y=paths.x.joined(paths.y)), kernel)
        grams = (kernel_values(each, kernel, warns=False) for each in (paths.square(paths.x), paths))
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
    outer_dyadic_order: int | tuple[int, int] = 0,
    static_kernel: str = "linear",
    rbf_scale: float = 1.0,
    solver: str = "finite_difference",
    dyadic_order: int | tuple[int, int] = 0,
    stencil: str = "second",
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
    $signature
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
    kernel, options = picked(KernelOptions, locals()).checked(), picked(Options, locals())
    outer, random = picked(OuterOptions, locals()), _generator(random_state)
    higher, count = outer.checked(kernel), whole_number(n_permutations, "n_permutations", least=1)
    if not flag(higher_order, "higher_order") and higher != OuterOptions().checked(kernel):
        raise ValueError(f"{', '.join(outer._fields)} are options of the higher-order kernel: pass higher_order=True.")
    with two_samples(X, Y, options, kernel.work_per_point * (count if higher_order else 2)) as (call, _):
        statistics.require_samples(call.x.size, call.y.size, unbiased := flag(unbiased, "unbiased"))
        splits = statistics.splits((call.x.size, call.y.size), count, random)
        if higher_order:
            values, largest = permuted_mmd2(call, higher, splits, unbiased)
        else:
            paths = kernel.paths(call)
            gram = kernel_values(paths.square(paths.x.joined(paths.y)), kernel).astype(FLOAT64, copy=False)
            of_splits = statistics.mmd2_of_splits(gram, (call.x.size, call.y.size), unbiased)
            values, largest = call.engine.xp.concatenate([of_splits(marks) for marks in splits]), abs(gram).max()
        return TwoSampleResult(float(values[0]), statistics.p_value(values, float(largest)))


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
