"""Soft-DTW: its value, gradient and expected alignment."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.gradients import Wanted
from .._algorithms.losses import loss_alignments
from .._algorithms.paired import paired_values, value_and_grad
from .._algorithms.pairwise.matrix import all_pairs_matrix
from .._core.arrays import Array, Series
from .._core.results import AlignmentAndValue, AllPairsGrad, ValueAndGrad
from .._input.calls import Options, all_pairs, paired
from .._input.per_series import read_beside
from .._input.replays import recordable
from .._measures.soft_dtw import SoftDTW
from .cost import Cost
from .docs import documented


@recordable
@documented
def soft_dtw(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    warp_penalty: float = 0.0,
    free_tail: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Soft-DTW: ``-gamma * log(sum over paths of exp(-cost of the path / gamma))`` (Cuturi and Blondel, 2017).

    The value can be negative, and is not 0 for equal series: every path adds to the sum, so it lies below the
    cheapest path's cost by up to ``gamma * log(number of paths)``. No root is taken. For something that behaves
    like a squared distance, use ``divergence=True`` (Blondel, Mensch and Vert, 2021).

    Parameters
    ----------
    $pair
    $gamma
    $loss
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) if either argument is a batch

    Examples
    --------
    >>> from cudtw import soft_dtw
    >>> round(float(soft_dtw([0, 0], [0, 0])), 4)  # three paths of cost 0
    -1.0986
    >>> float(soft_dtw([0, 0], [0, 0], divergence=True))
    0.0
    """
    measure = SoftDTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    )
    return paired_values(measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite))


@recordable
@documented
def cdist_soft_dtw(
    X: Series,
    Y: Series | None = None,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    warp_penalty: float = 0.0,
    free_tail: bool = False,
    divide_by: str | None = None,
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
    """`soft_dtw` between every series of ``X`` and every series of ``Y``.

    Parameters
    ----------
    $collection
    $second_collection
    $gamma
    $loss
    $out
    $progress
    $options

    Returns
    -------
    values : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import cdist_soft_dtw
    >>> cdist_soft_dtw([[1, 3, 0, 2], [0, 1, 2, 3, 1]], divergence=True).round(3)
    array([[0.   , 4.033],
           [4.033, 0.   ]])
    """
    measure = SoftDTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    )
    return all_pairs_matrix(
        measure, X, Y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite), out, progress
    )


@recordable
@documented
def soft_dtw_value_and_grad(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    warp_penalty: float = 0.0,
    free_tail: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> ValueAndGrad:
    """`soft_dtw` and its gradients: for the default cost, ``grad_x[i] = 2 * sum_j alignment[i, j] * (x[i] - y[j])``.

    Parameters
    ----------
    $pair
    $gamma
    $loss
    $memory_budget
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) if either argument is a batch
    grad_x, grad_y : arrays, or lists of arrays, shaped like ``x`` and ``y``
        Zero on padding. One series against a batch gets the gradient of the sum of the values.

    Examples
    --------
    >>> from cudtw import soft_dtw_value_and_grad
    >>> soft_dtw_value_and_grad([0, 0, 3], [0, 5], gamma=0).grad_x
    array([ 0.,  0., -4.])
    """
    measure = SoftDTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    )
    return value_and_grad(
        measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    )


@recordable
@documented
def soft_dtw_alignment(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    warp_penalty: float = 0.0,
    free_tail: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> AlignmentAndValue:
    """The expected alignment of `soft_dtw`: its derivative in the cost of matching ``x[i]`` with ``y[j]``.

    That is the probability that a path visits cell ``(i, j)``. With ``gamma=0`` it marks the best path, and ties
    go to the diagonal. ``divergence`` and ``divide_by`` change the value only.

    Parameters
    ----------
    $pair
    $gamma
    $loss
    $memory_budget
    $options

    Returns
    -------
    alignment : array of shape (n, m), or (B, n, m) if either argument is a batch
        Zero beyond each pair's own lengths.
    value : scalar, or array of shape (B,)

    Examples
    --------
    >>> from cudtw import soft_dtw_alignment
    >>> soft_dtw_alignment([0, 0], [0, 0]).alignment.round(3)
    array([[1.   , 0.333],
           [0.333, 1.   ]])
    """
    measure = SoftDTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    )
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    with paired(x, y, options, measure.gradient_work) as (call, caller):
        alignment, values = loss_alignments(call, measure.loss(call), (caller.x.shape[1], caller.y.shape[1]))
        return AlignmentAndValue(caller.per_pair(alignment), caller.per_pair(values))


@documented
def cdist_soft_dtw_vjp(
    X: Series,
    Y: Series | None,
    cotangent: ArrayLike,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    warp_penalty: float = 0.0,
    free_tail: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> AllPairsGrad:
    """The gradients of ``sum(cotangent * cdist_soft_dtw(X, Y))``, without one for each pair in memory.

    Parameters
    ----------
    $collection
    Y : array-like, list of series, or None
        The series to compare with, in the same forms. None means ``X`` itself.
    cotangent : array-like of shape (len(X), len(Y))
        The weight of each pair: the gradient of your objective in the matrix of values.
    $gamma
    $loss
    $memory_budget
    $options

    Returns
    -------
    grad_X, grad_Y : arrays, or lists of arrays, shaped like ``X`` and ``Y``
        Zero on padding. With ``Y=None``, ``grad_X`` is the whole gradient and ``grad_Y`` is None.

    Examples
    --------
    >>> from cudtw import cdist_soft_dtw_vjp
    >>> cdist_soft_dtw_vjp([[0, 0, 3]], [[0, 5], [0, 1]], [[1, 0.5]], gamma=0).grad_X
    array([[ 0.,  0., -2.]])
    """
    measure = SoftDTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    )
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    with all_pairs(X, Y, options, measure.gradient_work) as (call, caller):
        result = measure.vjp(call, call.cotangent(read_beside(caller.x, cotangent, "cotangent")), Wanted())
        return AllPairsGrad(*caller.gradients(result.x, result.y))
