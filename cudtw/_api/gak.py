"""The global alignment kernel."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paired import paired_values
from .._algorithms.pairwise.matrix import all_pairs_matrix
from .._core.arrays import Array, Series
from .._input.calls import Options
from .._input.replays import recordable
from .._measures.gak import GAK
from .docs import documented


@recordable
@documented
def gak(
    x: Series,
    y: Series,
    sigma: float = 1.0,
    *,
    normalize: bool = True,
    log: bool = False,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """The global alignment kernel: ``K = sum over paths of the product of g / (2 - g)`` (Cuturi, 2011).

    Here ``g = exp(-|x[i] - y[j]|^2 / (2 sigma^2))``. With a band, the kernel need not be positive definite.

    Parameters
    ----------
    $pair
    $gak
    $band
    $options

    Returns
    -------
    kernel : scalar, or array of shape (B,) if either argument is a batch

    Examples
    --------
    >>> from cudtw import gak
    >>> round(float(gak([1, 2, 3], [1, 2, 2, 3], sigma=2)), 3)
    0.839
    """
    measure = GAK.of(sakoe_chiba_radius, itakura_max_slope, sigma, normalize, log)
    return paired_values(measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite))


@recordable
@documented
def cdist_gak(
    X: Series,
    Y: Series | None = None,
    sigma: float = 1.0,
    *,
    normalize: bool = True,
    log: bool = False,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    out: Array | None = None,
    progress: bool = False,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`gak` between every series of ``X`` and every series of ``Y``.

    Parameters
    ----------
    $collection
    $second_collection
    $gak
    $band
    $out
    $progress
    $options

    Returns
    -------
    kernels : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import cdist_gak
    >>> cdist_gak([[1, 2, 3], [1, 2, 2, 3]], sigma=2).round(3)
    array([[1.   , 0.839],
           [0.839, 1.   ]])
    """
    measure = GAK.of(sakoe_chiba_radius, itakura_max_slope, sigma, normalize, log)
    return all_pairs_matrix(
        measure, X, Y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite), out, progress
    )
