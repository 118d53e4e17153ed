"""The signature kernel's gradients."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.gradients import Wanted, mark_nan_matrices, of_arguments
from .._core.arrays import Series
from .._core.checks import names_in_wrt
from .._core.results import KernelAllPairsGrad, KernelValueAndGrad, MatrixValueAndGrad
from .._input.batches import STATIC_GRAMS
from .._input.calls import Options, all_pairs, matrices, paired
from .._input.per_series import read_beside
from .._measures.signature.coarseness import CHECKING_WORK
from .._measures.signature.measure import GivenSignature, Signature
from .docs import documented


@documented
def signature_kernel_value_and_grad(
    x: Series,
    y: Series,
    *,
    wrt: Sequence[str] = (),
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
) -> KernelValueAndGrad:
    """`signature_kernel` and its gradients, which are the exact derivatives of the value that it returns.

    Parameters
    ----------
    $pair
    wrt : sequence of str, default=()
        The parameters to differentiate in as well. There is one: "rbf_scale".
    $signature
    $memory_budget
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) if either argument is a batch
    grad_x, grad_y : shaped like ``x`` and ``y``
        One path against a batch gets the sum over its pairs. The result's attribute ``parameter_grads`` has,
        for each name in ``wrt``, the gradient of each value.

    Examples
    --------
    >>> from cudtw import signature_kernel_value_and_grad
    >>> value, grad_x, grad_y = signature_kernel_value_and_grad([0, 0.5], [0, 1])
    >>> round(float(value), 3), grad_x.round(3).tolist()
    (1.566, [-1.272, 1.272])
    """
    measure = Signature.of(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    names = names_in_wrt(wrt, "rbf_scale")
    with paired(x, y, options, measure.gradient_work, point_work=CHECKING_WORK) as (given, caller):
        call = given.with_copies()
        found = measure.gradients(call, Wanted(parameters=bool(names)))
        invalid, parameters = ~np.isfinite(found.values), found.parameters
        result = KernelValueAndGrad(caller.per_pair(found.values), *of_arguments(call, caller, found, invalid))
        where = call.engine.xp.where
        result.parameter_grads = {name: caller.per_pair(where(invalid, np.nan, parameters[:, 0])) for name in names}
        return result


@documented
def signature_gram_vjp(
    X: Series,
    Y: Series | None,
    cotangent: ArrayLike,
    *,
    wrt: Sequence[str] = (),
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
) -> KernelAllPairsGrad:
    """The gradients of ``sum(cotangent * signature_gram(X, Y))``, without one for each pair in memory.

    Parameters
    ----------
    $collection
    Y : array-like, list of series, or None
        The paths to compare with. None is ``X`` itself, which then gets the gradient in both its places.
    cotangent : array-like of shape (len(X), len(Y))
        The weight of each pair.
    wrt : sequence of str, default=()
        The parameters to differentiate in as well. There is one: "rbf_scale".
    $signature
    $memory_budget
    $options

    Returns
    -------
    grad_X, grad_Y : shaped like ``X`` and ``Y``
        ``grad_Y`` is None if ``Y`` is. The result's attribute ``parameter_grads`` has the gradient for each name
        in ``wrt``.

    Examples
    --------
    >>> from cudtw import signature_gram_vjp
    >>> signature_gram_vjp([[0, 0.5]], [[0, 1], [0, -1]], [[1, 2]]).grad_X.round(3)
    array([[ 0.268, -0.268]])
    """
    measure = Signature.of(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    names = names_in_wrt(wrt, "rbf_scale")
    with all_pairs(X, Y, options, measure.gradient_work) as (call, caller):
        weights = read_beside(caller.x, cotangent, "cotangent")
        _, in_x, in_y, parameters, _ = measure.vjp(call, call.cotangent(weights), Wanted(parameters=bool(names)))
        result = KernelAllPairsGrad(*caller.gradients(in_x, in_y))
        result.parameter_grads = {name: caller.array(parameters)[0] for name in names}
        return result


@documented
def signature_kernel_from_gram_value_and_grad(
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
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> MatrixValueAndGrad:
    """`signature_kernel_from_gram` and its exact gradient in the static kernel's values.

    Parameters
    ----------
    $static_gram
    $solver
    $matrix_lengths
    $memory_budget
    $where
    $check_finite

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad : array shaped like ``static_gram``
    parameter_grads : dict
        Empty: there are no parameters.

    Examples
    --------
    >>> from cudtw import signature_kernel_from_gram_value_and_grad
    >>> signature_kernel_from_gram_value_and_grad([[0, 0], [0, 0.5]]).grad.round(3)
    array([[ 1.272, -1.272],
           [-1.272,  1.272]])
    """
    measure = GivenSignature.of("linear", 1.0, solver, rtol, dyadic_order, stencil, degree, depth, order)
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with matrices(static_gram, lengths, options, STATIC_GRAMS, measure.gradient_work) as (call, caller):
        values, grad, *_ = measure.gradients(call, Wanted(y=False))
        if not call.checks:
            mark_nan_matrices(grad, values * 0)
        return MatrixValueAndGrad(caller.per_pair(values), caller.per_pair(grad.reshape(caller.x.shape)), {})
