"""The signature kernel and its statistics as differentiable functions."""

from typing import Any

import torch
from torch import Tensor

from .._api.docs import documented
from .._autodiff.inputs import Inputs
from .._core.checks import flag
from .._input.calls import Options, all_pairs, require_second_sample
from .._measures.signature import statistics
from .._measures.signature.coarseness import warn_if_coarse
from .._measures.signature.measure import GivenSignature, Signature, SignatureStatistic, is_auto, with_time_for
from .._measures.signature.scheme import NO_GRADIENT
from ._losses import all_pairs_loss, checked_budget, paired_loss
from ._operators import needs_of
from ._reading import Lengths, read_collections, read_matrices, read_pairs, read_parameter, with_parameters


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
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    tensors = read_pairs(x, y, x_lengths, y_lengths, dtype, "signature_gram")
    return paired_loss(Signature, *_differentiable(tensors, given, memory_budget))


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
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return _gram(Signature, read_collections(X, Y, x_lengths, y_lengths, dtype), given, memory_budget)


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
    given = "linear", 1.0, solver, rtol, dyadic_order, stencil, degree, depth, order
    tensors = read_matrices(static_gram, "static_gram", lengths, dtype)
    values = paired_loss(GivenSignature, *_differentiable(tensors, given, memory_budget))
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
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return mmd2(X, Y, x_lengths, y_lengths, dtype, given, memory_budget, flag(unbiased, "unbiased"))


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
    given = (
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
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    checked_budget(memory_budget)
    X, Y, x_lengths, y_lengths = read_collections(X, Y, x_lengths, y_lengths, dtype)
    learnt, scale = read_parameter(rbf_scale, "rbf_scale", X)
    if (scheme := Signature.of(static_kernel, scale if learnt is None else learnt.item(), *given[2:]).scheme).is_auto:
        return None
    # With lengths, NaN is not taken for padding.
    lengths = [
        None if each is None else [each.shape[1]] * len(each) if own is None else own
        for each, own in ((X, x_lengths), (Y, y_lengths))
    ]
    options = Options(lengths[0], lengths[1], None, str(X.device), None, False)
    with all_pairs(X.detach(), None if Y is None else Y.detach(), options) as (call, _):
        return warn_if_coarse(scheme.paths(call), scheme, any_two=True)


def mmd2(
    X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: tuple[Any, ...], budget: Any, unbiased: bool
) -> Tensor:
    gram, (X, Y, x_lengths, y_lengths) = _samples(X, Y, x_lengths, y_lengths, dtype, given, budget)
    statistics.require_samples(X.shape[0], Y.shape[0], unbiased)
    cross = gram(X, Y, x_lengths, y_lengths)  # first, so that a bad length is reported under its own name
    grams = gram(X, None, x_lengths, None), gram(Y, None, y_lengths, None), cross
    return _rounded(statistics.mmd2(torch, grams, unbiased), X, cross)


def scores(X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: tuple[Any, ...], budget: Any) -> Tensor:
    gram, (X, Y, x_lengths, y_lengths) = _samples(X, Y, x_lengths, y_lengths, dtype, given, budget)
    statistics.require_sample("X", X.shape[0], unbiased=True)
    within, cross = gram(X, None, x_lengths, None), gram(X, Y, x_lengths, y_lengths)
    return _rounded(statistics.scores(torch, within, cross), X, cross)


def _gram(kind: type[Signature], tensors: tuple[Any, ...], given: tuple[Any, ...], budget: Any) -> Tensor:
    has_memo = is_auto(given)
    return all_pairs_loss(
        kind, *_differentiable(tensors, given, budget), has_memo, has_memo and kind is SignatureStatistic
    )


def _samples(X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: tuple[Any, ...], budget: Any) -> Any:
    """What gives a statistic's Gram matrices from some of the tensors, and those."""
    require_second_sample(Y)
    tensors = read_collections(X, Y, x_lengths, y_lengths, dtype)
    timed = with_time_for(X.shape[2], given)
    return lambda *own: _gram(SignatureStatistic, own, timed, budget), tensors


def _rounded(statistic: Tensor, paths: Tensor, gram: Tensor) -> Tensor:
    """In the paths' type, and NaN if it overflows that."""
    rounded = statistic.to(paths.dtype)
    return rounded if gram.dtype == paths.dtype else rounded + rounded.detach() * 0


def _differentiable(
    tensors: tuple[Any, ...], given: tuple[Any, ...], budget: Any
) -> tuple[tuple[Any, ...], Any, Inputs]:
    inputs, scale, _ = with_parameters(tensors, given[1], name="rbf_scale")
    if isinstance(given[2], str) and given[2] == "truncated" and any(needs_of(inputs)):
        raise ValueError(f"{NO_GRADIENT}, or call this under torch.no_grad().")
    return (given[0], scale, *given[2:]), budget, inputs
