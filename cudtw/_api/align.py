"""General differentiable DTW, on a matrix of costs or on two series."""

from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array, Series
from .._core.results import AlignmentAndValue, MatrixValueAndGrad, SeriesValueAndGrad
from .._input.calls import Options
from .._input.replays import recordable
from .._measures.alignment.boundaries import Cells
from .._measures.alignment.calls import with_steps
from .._measures.alignment.steps import DEFAULT_STEPS
from .cost import Cost
from .docs import documented


@recordable
@documented
def align(
    cost_matrix: ArrayLike,
    gamma: float = 1.0,
    *,
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ArrayLike | None = None,
    step_penalties: ArrayLike | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Differentiable DTW on given costs, with your own steps, weights, boundaries and minimum.

    ``D[i, j]`` is the minimum, over the steps ``(a, b)``, of ``D[i - a, j - b] + weight * C[i, j] + penalty``, and at
    a start also of its weight times ``C[i, j]``. The value is the minimum over the ends. The defaults are soft-DTW.

    Parameters
    ----------
    $cost_matrix
    $gamma
    $alignment
    $matrix_lengths
    $where
    $matrix_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import align
    >>> float(align([[1, 5], [-2, 1]], gamma=0))
    0.0
    >>> float(align([[1, 5], [-2, 1]], gamma=0, steps=[(1, 1)], step_weights=[2]))
    3.0
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_steps(cost_matrix, None, lengths, given, (), options) as call:
        return call.values()


@recordable
@documented
def align_value_and_grad(
    cost_matrix: ArrayLike,
    gamma: float = 1.0,
    *,
    wrt: Sequence[str] = (),
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ArrayLike | None = None,
    step_penalties: ArrayLike | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> MatrixValueAndGrad:
    """`align` and its gradient in the costs. With the default weights, that is the `expected_alignment`.

    Parameters
    ----------
    $cost_matrix
    $gamma
    $step_wrt
    $alignment
    $matrix_lengths
    $where
    $matrix_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad : array shaped like ``cost_matrix``
    $parameter_grads

    Examples
    --------
    >>> from cudtw import align_value_and_grad
    >>> result = align_value_and_grad([[0, 0], [0, 0]], wrt=["gamma"])
    >>> result.grad.round(3)
    array([[1.   , 0.333],
           [0.333, 1.   ]])
    >>> round(float(result.parameter_grads["gamma"]), 4)  # -log(3)
    -1.0986
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_steps(cost_matrix, None, lengths, given, wrt, options) as call:
        return call.matrix_gradients()


@recordable
@documented
def expected_alignment(
    cost_matrix: ArrayLike,
    gamma: float = 1.0,
    *,
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ArrayLike | None = None,
    step_penalties: ArrayLike | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> AlignmentAndValue:
    """The probability that a path of `align` visits each cell, whatever its weights.

    With a hard minimum it marks the best path. With "smoothmin" it can be negative.
    ``divide_by`` changes the value only.

    Parameters
    ----------
    $cost_matrix
    $gamma
    $alignment
    $matrix_lengths
    $where
    $matrix_checks

    Returns
    -------
    alignment : array of shape (n, m), or (B, n, m) for a batch
        Zero beyond each pair's own lengths.
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import expected_alignment
    >>> expected_alignment([[0, 0], [0, 0], [0, 0]], steps=[(1, 1), (2, 1)]).alignment
    array([[1., 0.],
           [0., 0.],
           [0., 1.]])
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_steps(cost_matrix, None, lengths, given, (), options) as call:
        return call.alignments()


@recordable
@documented
def align_series(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    cost: str | Cost = "sqeuclidean",
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ArrayLike | None = None,
    step_penalties: ArrayLike | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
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
) -> Array:
    """`align` on the costs between the points of two series, which are computed as they are needed.

    Parameters
    ----------
    $pair
    $gamma
    $cost
    $alignment
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import align_series
    >>> float(align_series([0, 7, 3], [0, 5], gamma=0, steps=[(1, 1), (2, 1), (1, 2)]))
    4.0
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by, cost
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    with with_steps(x, y, None, given, (), options) as call:
        return call.values()


@recordable
@documented
def align_series_value_and_grad(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    wrt: Sequence[str] = (),
    cost: str | Cost = "sqeuclidean",
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ArrayLike | None = None,
    step_penalties: ArrayLike | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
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
) -> SeriesValueAndGrad:
    """`align_series` and its gradients.

    Parameters
    ----------
    $pair
    $gamma
    $step_wrt
    $cost
    $alignment
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad_x, grad_y : arrays, or lists of arrays, shaped like ``x`` and ``y``
        Zero on padding. One series against a batch gets the gradient of the sum of the values.
    $parameter_grads

    Examples
    --------
    >>> from cudtw import align_series_value_and_grad
    >>> align_series_value_and_grad([0, 7, 3], [0, 5], gamma=0, steps=[(1, 1), (2, 1), (1, 2)]).grad_x
    array([ 0.,  0., -4.])
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by, cost
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    with with_steps(x, y, None, given, wrt, options) as call:
        return call.series_gradients()


@recordable
@documented
def align_series_alignment(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    cost: str | Cost = "sqeuclidean",
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ArrayLike | None = None,
    step_penalties: ArrayLike | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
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
    """The `expected_alignment` of `align_series`.

    Parameters
    ----------
    $pair
    $gamma
    $cost
    $alignment
    $options

    Returns
    -------
    alignment : array of shape (n, m), or (B, n, m) for a batch
        Zero beyond each pair's own lengths.
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import align_series_alignment, subsequence_options
    >>> align_series_alignment([1, 2], [9, 1, 2, 9], gamma=0, **subsequence_options()).alignment
    array([[0., 1., 0., 0.],
           [0., 0., 1., 0.]])
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by, cost
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    with with_steps(x, y, None, given, (), options) as call:
        return call.alignments()
