"""Differentiable alignment on a matrix of costs that the user computed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Array
from ._call import Options, matrices
from ._checks import names_in_wrt
from ._docs import documented
from ._gradients import spoil_matrices
from ._loss import as_matrix_loss, loss_values, matrix_gradients
from ._results import MatrixValueAndGrad


@documented
def align(
    cost_matrix: ArrayLike,
    gamma: float = 1.0,
    *,
    lengths: ArrayLike | None = None,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Soft-DTW on given costs: the soft minimum, over paths from the first cell to the last, of the sum of costs.

    A path takes the steps (1, 0), (0, 1) and (1, 1).

    Parameters
    ----------
    $cost_matrix
    $gamma
    $matrix_lengths
    $divide_by
    $band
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
    """
    with matrices(cost_matrix, lengths, Options(None, None, dtype, device, n_jobs, check_finite)) as (call, caller):
        loss = as_matrix_loss(call.dtype, gamma, divide_by, sakoe_chiba_radius, itakura_max_slope)
        return caller.per_pair(loss_values(call, loss))


@documented
def align_value_and_grad(
    cost_matrix: ArrayLike,
    gamma: float = 1.0,
    *,
    wrt: Sequence[str] = (),
    lengths: ArrayLike | None = None,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> MatrixValueAndGrad:
    """`align` and its gradient in the costs, which is the probability that a path visits each cell.

    With ``gamma=0`` it marks the best path. A tie goes to the step (1, 0), then to (0, 1).

    Parameters
    ----------
    $cost_matrix
    $gamma
    wrt : sequence of str, default=()
        The parameters to differentiate in as well. There is one: "gamma".
    $matrix_lengths
    $divide_by
    $band
    $memory_budget
    $where
    $matrix_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad : array shaped like ``cost_matrix``
    parameter_grads : dict
        For each name in ``wrt``, the gradient of each value.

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
    names = names_in_wrt(wrt, "gamma")
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with matrices(cost_matrix, lengths, options) as (call, caller):
        loss = as_matrix_loss(call.dtype, gamma, divide_by, sakoe_chiba_radius, itakura_max_slope)
        values, grad, _, sums = matrix_gradients(call, loss, caller.x.shape[1:], bool(names))
        if not call.checks:
            spoil_matrices(grad, values)
        by_name = {name: caller.per_pair(call.engine.xp.where(np.isnan(values), np.nan, sums[:, 0])) for name in names}
        return MatrixValueAndGrad(caller.per_pair(values), caller.per_pair(grad), by_name)
