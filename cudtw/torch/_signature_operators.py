"""The signature kernel's options in the types of its operators, and what those do on real tensors."""

import functools
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from .._algorithms.gradients import Wanted
from .._core.checks import picked
from .._core.job import Layout, Measure
from .._input.batches import STATIC_GRAMS
from .._measures.signature.gradients import kernel_gradients, static_gram_gradients
from .._measures.signature.kernel import KernelOptions, SignatureKernel
from .._measures.signature.values import kernel_values, values_and_memo
from . import _direct
from ._autograd import Results
from ._bridge import as_array, as_tensor
from ._inputs import Inputs
from ._operators import Operators
from ._reading import read_flag, read_integer, read_number, read_parameter, read_text


class Options(NamedTuple):
    static_kernel: str
    rbf_scale: float
    solver: str | None
    rtol: float
    row_order: int | None
    column_order: int | None
    stencil: str | None
    degree: int | None
    depth: int | None
    order: int | None
    normalize: bool
    normalize_by: str | None
    add_time: bool
    end_time: float
    lead_lag: bool
    basepoint: bool
    keeps_signal: bool  # whether a matrix is for a statistic of the solver "auto", and so in float64
    memory_budget: int | None


def read_options(given: KernelOptions, memory_budget: Any, is_statistic: bool = False) -> Options:
    """Their values are checked when an operator runs."""
    orders = given.dyadic_order.tolist() if isinstance(given.dyadic_order, np.ndarray) else given.dyadic_order
    orders = orders if isinstance(orders, (list, tuple)) else (orders, orders)
    if len(orders) != 2 or (given.dyadic_order is not None and (orders[0] is None or orders[1] is None)):
        raise ValueError(f"dyadic_order must be one whole number, or one for each path, not {given.dyadic_order!r}.")
    row_order, column_order = [read_integer(order, "dyadic_order") for order in orders]
    is_named = isinstance(given.normalize, str)
    return Options(
        read_text(given.static_kernel, "static_kernel"),
        1.0 if isinstance(given.rbf_scale, Tensor) else read_number(given.rbf_scale, "rbf_scale"),
        None if given.solver is None else read_text(given.solver, "solver"),
        read_number(given.rtol, "rtol"),
        row_order,
        column_order,
        None if given.stencil is None else read_text(given.stencil, "stencil"),
        read_integer(given.degree, "degree"),
        read_integer(given.depth, "depth"),
        read_integer(given.order, "order"),
        is_named or read_flag(given.normalize, "normalize"),
        given.normalize if is_named else None,
        read_flag(given.add_time, "add_time"),
        read_number(given.end_time, "end_time"),
        read_flag(given.lead_lag, "lead_lag"),
        read_flag(given.basepoint, "basepoint"),
        is_statistic and given.chosen_solver == "auto",
        read_integer(memory_budget, "memory_budget"),
    )


def read_inputs(
    tensors: tuple[Any, ...], given: KernelOptions, memory_budget: Any, is_statistic: bool = False
) -> Inputs:
    x, y, x_lengths, y_lengths = tensors
    scale, _ = read_parameter(given.rbf_scale, "rbf_scale", x)
    return Inputs(x, y, scale, None, None, x_lengths, y_lengths, read_options(given, memory_budget, is_statistic))


def as_given(options: Options) -> KernelOptions:
    first, second = options.row_order, options.column_order
    return picked(KernelOptions, options._asdict())._replace(
        dyadic_order=first if first == second else (first, second),
        normalize=options.normalize if options.normalize_by is None else options.normalize_by,
    )


@functools.lru_cache(maxsize=64)
def checked(options: Options) -> SignatureKernel:
    return as_given(options).checked(options.keeps_signal)


def kernel_of(inputs: Inputs, may_wait: bool = False) -> SignatureKernel:
    if inputs.smoothing is None:
        return checked(inputs.options)
    if inputs.x.is_cuda and not may_wait:
        return checked(inputs.options)._replace(rbf_scale=as_array(inputs.smoothing))
    return checked(inputs.options._replace(rbf_scale=float(inputs.smoothing)))


def _paired(inputs: Inputs, wanted: Wanted) -> tuple[Tensor | None, ...]:
    with inputs.opened(Layout.PAIRED, STATIC_GRAMS) as call:
        kernel = kernel_of(inputs).on_matrices() if inputs.y is None else kernel_of(inputs)
        if not any(wanted):
            values, gradients = kernel_values(call, kernel), [None] * 3
        elif inputs.y is None:
            values, *gradients = static_gram_gradients(call, kernel)
        else:
            values, *gradients = kernel_gradients(call, kernel, None, wanted)
        results: Any = inputs.paired_results(values, gradients)
    value, poison, *tensors = results
    # A gradient can overflow before its value does. That spoils the pair, and what is stored must stay finite.
    for gradient in (each for each in tensors if each is not None):
        overflow = (gradient * 0).flatten(1).sum(1)
        value, poison = value.add_(overflow), poison.add_(overflow)
        gradient.nan_to_num_(0, 0, 0)
    return value, poison, *tensors


def _one_sweep(dtype: np.dtype, _: bool, *options: Any) -> Measure | None:
    kernel = checked(Options(*options))
    return kernel.opening(dtype) if kernel.orders[0] == kernel.orders[1] and not kernel.is_auto else None


def _all_pairs(inputs: Inputs, memoizes: bool) -> Results:
    if (matrix := _direct.all_pairs(_one_sweep, inputs)) is not None:
        return matrix, None
    with inputs.opened(inputs.all_pairs_layout) as call:
        if not memoizes:
            return inputs.matrix(kernel_values(call, kernel_of(inputs))), None
        values, memo = values_and_memo(call, kernel_of(inputs))
        return inputs.matrix(values), as_tensor(memo, memo.shape, inputs.x.device)


def _all_pairs_vjp(inputs: Inputs, cotangent: Tensor, memo: Tensor | None, wanted: Wanted) -> Results:
    with inputs.opened(inputs.all_pairs_layout) as call:
        solved = None if memo is None else as_array(memo)
        _, *gradients = kernel_gradients(call, kernel_of(inputs), as_array(cotangent), wanted, solved)
        return inputs.gradient_tensors(gradients, (2,))


OPERATORS = Operators("signature", Options, _paired, (_all_pairs, _all_pairs_vjp))
