"""The signature kernel and its statistics as differentiable functions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._api.docs import documented
from .._core.checks import picked
from .._input.calls import require_second_sample
from .._measures.signature import statistics
from .._measures.signature.coarseness import warn_if_coarse
from .._measures.signature.kernel import NO_GRADIENT, KernelOptions
from ._inputs import Inputs
from ._operators import wanted_by
from ._reading import Lengths, read_collections, read_flag, read_matrices, read_pairs
from ._signature_operators import OPERATORS, kernel_of, read_inputs


@documented
def signature_kernel(
    x: Tensor,
    y: Tensor,
    *,
    static_kernel: str = "linear",
    rbf_scale: float | Tensor = 1.0,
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
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`cudtw.signature_kernel` of each pair, differentiable in both paths, and in ``rbf_scale`` as a tensor.

    It never waits for a GPU. So a pair with NaN or inf in a path, whose value overflows, or that float64 cannot
    compute to ``rtol``, gives NaN and leaves the other pairs alone.

    Parameters
    ----------
    x, y : Tensor of shape (B, n, d) and (B, m, d)
        Two batches on one device, paired in order.
    $tensor_signature

    Returns
    -------
    kernels : Tensor of shape (B,)

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import signature_kernel
    >>> x = torch.tensor([[[0.0], [0.5]]], requires_grad=True)
    >>> signature_kernel(x, torch.tensor([[[0.0], [1.0]]])).backward()
    >>> x.grad.flatten()
    tensor([-1.2717,  1.2717])
    """
    given = KernelOptions(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    tensors = read_pairs(x, y, x_lengths, y_lengths, dtype, "signature_gram")
    return OPERATORS.paired(_differentiable(tensors, given, memory_budget))


@documented
def signature_gram(
    X: Tensor,
    Y: Tensor | None = None,
    *,
    static_kernel: str = "linear",
    rbf_scale: float | Tensor = 1.0,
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
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`signature_kernel` between every path of ``X`` and every path of ``Y``.

    Parameters
    ----------
    X : Tensor of shape (B, n, d)
    Y : Tensor of shape (Q, m, d), optional
        By default ``X`` itself, which takes half the work and gives an exactly symmetric matrix.
    $tensor_signature

    Returns
    -------
    gram : Tensor of shape (B, Q)

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import signature_gram
    >>> scale = torch.tensor(2.0, requires_grad=True)
    >>> signature_gram(torch.randn(4, 10, 3) / 10, static_kernel="rbf", rbf_scale=scale).trace().backward()
    >>> bool(scale.grad < 0)
    True
    """
    given = KernelOptions(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return _gram(_differentiable(read_collections(X, Y, x_lengths, y_lengths, dtype), given, memory_budget), given)


@documented
def signature_kernel_from_gram(
    static_gram: Tensor,
    *,
    solver: str | None = None,
    rtol: float = 1e-4,
    dyadic_order: int | tuple[int, int] | None = None,
    stencil: str | None = None,
    degree: int | None = None,
    depth: int | None = None,
    order: int | None = None,
    lengths: Tensor | list[tuple[int, int]] | None = None,
    memory_budget: int | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`cudtw.signature_kernel_from_gram`, differentiable in the static kernel's values, and so in how you made them.

    Parameters
    ----------
    $static_gram
    $solver
    $matrix_lengths
    $memory_budget
    $tensor_dtype

    Returns
    -------
    kernel : scalar Tensor, or one of shape (B,) for a batch

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import signature_kernel_from_gram
    >>> x, y, encoder = torch.randn(8, 20, 3) / 10, torch.randn(8, 30, 3) / 10, torch.nn.Linear(3, 5)
    >>> signature_kernel_from_gram(encoder(x) @ encoder(y).mT).mean().backward()
    >>> encoder.weight.grad.shape
    torch.Size([5, 3])
    """
    given = KernelOptions("linear", 1.0, solver, rtol, dyadic_order, stencil, degree, depth, order)
    tensors = read_matrices(static_gram, "static_gram", lengths, dtype)
    values = OPERATORS.paired(_differentiable(tensors, given, memory_budget))
    return values[0] if static_gram.ndim == 2 else values


@documented
def signature_mmd2(
    X: Tensor,
    Y: Tensor,
    *,
    unbiased: bool = True,
    static_kernel: str = "linear",
    rbf_scale: float | Tensor = 1.0,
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
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`cudtw.signature_mmd2` as a loss between a generated sample and a real one.

    Parameters
    ----------
    X, Y : Tensor of shape (B, n, d) and (Q, m, d)
    $unbiased
    $tensor_statistic_signature

    Returns
    -------
    mmd2 : scalar Tensor

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import signature_mmd2
    >>> volatility, noise = torch.tensor(0.05, requires_grad=True), torch.randn(2, 64, 20, 1).cumsum(2)
    >>> signature_mmd2(volatility * noise[0], 0.2 * noise[1], lead_lag=True).backward()
    >>> bool(volatility.grad < 0)
    True
    """
    given = KernelOptions(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return mmd2(X, Y, x_lengths, y_lengths, dtype, given, memory_budget, read_flag(unbiased, "unbiased"))


@documented
def signature_score(
    X: Tensor,
    Y: Tensor,
    *,
    static_kernel: str = "linear",
    rbf_scale: float | Tensor = 1.0,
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
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`cudtw.signature_score` of the generated sample ``X`` for each real path of ``Y``.

    Its mean has the gradient in ``X`` of the unbiased `signature_mmd2`, without comparing ``Y`` with itself.

    Parameters
    ----------
    X, Y : Tensor of shape (B, n, d) and (Q, m, d)
    $tensor_statistic_signature

    Returns
    -------
    scores : Tensor of shape (Q,)

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import signature_score
    >>> signature_score(torch.zeros(4, 10, 2), torch.zeros(3, 12, 2))
    tensor([-1., -1., -1.])
    """
    given = KernelOptions(
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return scores(X, Y, x_lengths, y_lengths, dtype, given, memory_budget)


@documented
def check_signature_grid(
    X: Tensor,
    Y: Tensor | None = None,
    *,
    static_kernel: str = "linear",
    rbf_scale: float | Tensor = 1.0,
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
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: torch.dtype | None = None,
) -> int | tuple[int, int] | None:
    """Warn, as `cudtw.signature_gram` would, if the scheme that you name is too coarse for these paths.

    It waits for the GPU, but solves 16 pairs at most, so it is cheap enough for every few training steps. It covers
    any two of the paths. The default solver checks every pair itself, and needs no such call.

    Parameters
    ----------
    X : Tensor of shape (B, n, d)
    Y : Tensor of shape (Q, m, d), optional
    $tensor_signature

    Returns
    -------
    dyadic_order : int, pair of int, or None
        After a `cudtw.CoarseGridWarning`, the order that this scheme would need, even past the limit; or else the one
        given. Check again with it: cancellation is looked for only on a grid that is fine enough for its increments.
        None for the default solver.

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import check_signature_grid
    >>> check_signature_grid(torch.tensor([[[0.0], [2.0]]]), dyadic_order=2)
    2
    """
    given = picked(KernelOptions, locals())
    inputs = read_inputs(read_collections(X, Y, x_lengths, y_lengths, dtype), given, memory_budget)
    with torch.no_grad(), np.errstate(all="ignore"), inputs.opened(inputs.all_pairs_layout) as call:
        kernel = kernel_of(inputs, may_wait=True)
        return None if kernel.is_auto else warn_if_coarse(kernel.paths(call), kernel, any_two=True)


def mmd2(
    X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: KernelOptions, budget: Any, unbiased: bool
) -> Tensor:
    across = _samples(X, Y, x_lengths, y_lengths, dtype, given, budget)
    statistics.require_samples(X.shape[0], Y.shape[0], unbiased)
    cross = _gram(across, given)  # first, so that a bad length is reported under its own name
    within_x, within_y = _gram(_within(across, 0), given), _gram(_within(across, 1), given)
    return _rounded(statistics.mmd2(torch, (within_x, within_y, cross), unbiased), across)


def scores(X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: KernelOptions, budget: Any) -> Tensor:
    across = _samples(X, Y, x_lengths, y_lengths, dtype, given, budget)
    statistics.require_sample("X", X.shape[0], unbiased=True)
    within, cross = _gram(_within(across, 0), given), _gram(across, given)
    return _rounded(statistics.scores(torch, within, cross), across)


def _gram(inputs: Inputs, given: KernelOptions) -> Tensor:
    return OPERATORS.all_pairs(inputs, has_memo=given.chosen_solver == "auto")


def _samples(X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: KernelOptions, budget: Any) -> Inputs:
    require_second_sample(Y)
    tensors = read_collections(X, Y, x_lengths, y_lengths, dtype)
    return _differentiable(tensors, given.with_time_for(X.shape[2]), budget, is_statistic=True)


def _within(across: Inputs, side: int) -> Inputs:
    sample: Any = across.y if side else across.x
    lengths = across.y_lengths if side else across.x_lengths
    return Inputs(sample, None, across.smoothing, None, None, lengths, None, across.options)


def _rounded(statistic: Tensor, across: Inputs) -> Tensor:
    """In the paths' type, and NaN if it overflows that."""
    rounded = statistic.to(across.x.dtype)
    return rounded + rounded.detach() * 0 if across.options.keeps_signal else rounded


def _differentiable(
    tensors: tuple[Any, ...], given: KernelOptions, memory_budget: Any, is_statistic: bool = False
) -> Inputs:
    inputs = read_inputs(tensors, given, memory_budget, is_statistic)
    if inputs.options.solver == "truncated" and any(wanted_by(inputs)):
        raise ValueError(f"{NO_GRADIENT}, or call this under torch.no_grad().")
    return inputs
