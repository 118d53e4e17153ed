"""The signature kernel and its statistics as differentiable functions."""

from typing import Any

from .._api.docs import documented
from .._autodiff.inputs import Inputs
from .._autodiff.operation import Arrays
from .._core.arrays import is_tracer
from .._core.checks import flag
from .._input.arrays import is_gpu_array
from .._input.calls import Options, all_pairs, require_second_sample
from .._measures.signature import statistics
from .._measures.signature.coarseness import warn_if_coarse
from .._measures.signature.measure import GivenSignature, Signature, SignatureStatistic, is_auto, with_time_for
from .library import Library, Tensor
from .reading import (
    Lengths,
    is_one_matrix,
    read_collections,
    read_matrices,
    read_pairs,
    read_parameter,
    with_parameters,
)
from .requests import all_pairs_loss, checked_budget, paired_loss


@documented
def signature_kernel(
    library: Library,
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
    dtype: Any = None,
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
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    tensors = read_pairs(library, x, y, x_lengths, y_lengths, dtype, "signature_gram")
    return paired_loss(library, Signature, *_differentiable(library, tensors, given, memory_budget))


@documented
def signature_gram(
    library: Library,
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
    dtype: Any = None,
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
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return _gram(
        library, Signature, read_collections(library, X, Y, x_lengths, y_lengths, dtype), given, memory_budget
    )[0]


@documented
def signature_kernel_from_gram(
    library: Library,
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
    dtype: Any = None,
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
    """
    given = "linear", 1.0, solver, rtol, dyadic_order, stencil, degree, depth, order
    tensors = read_matrices(library, static_gram, "static_gram", lengths, dtype)
    values = paired_loss(library, GivenSignature, *_differentiable(library, tensors, given, memory_budget))
    return values[0] if is_one_matrix(static_gram) else values


@documented
def signature_mmd2(
    library: Library,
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
    dtype: Any = None,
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
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return mmd2(library, X, Y, x_lengths, y_lengths, dtype, given, memory_budget, flag(unbiased, "unbiased"))


@documented
def signature_score(
    library: Library,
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
    dtype: Any = None,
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
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    return scores(library, X, Y, x_lengths, y_lengths, dtype, given, memory_budget)


@documented
def check_signature_grid(
    library: Library,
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
    dtype: Any = None,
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
    """
    given = (
        static_kernel, rbf_scale, solver, rtol, dyadic_order, stencil, degree, depth, order, normalize, add_time,
        end_time, lead_lag, basepoint,
    )  # fmt: skip
    checked_budget(memory_budget)
    X, Y, x_lengths, y_lengths = read_collections(library, X, Y, x_lengths, y_lengths, dtype)
    learnt, scale = read_parameter(library, rbf_scale, "rbf_scale", X)
    X, Y, learnt = (None if each is None else library.detached(each) for each in (X, Y, learnt))
    if any(map(is_tracer, (X, Y, learnt))):
        raise TypeError("check_signature_grid reads the paths, so call it outside jit and vmap.")
    if (scheme := Signature.of(static_kernel, scale if learnt is None else learnt.item(), *given[2:]).scheme).is_auto:
        return None
    # With lengths, NaN is not taken for padding.
    lengths = [
        None if each is None else [each.shape[1]] * len(each) if own is None else own
        for each, own in ((X, x_lengths), (Y, y_lengths))
    ]
    options = Options(lengths[0], lengths[1], None, "cuda" if is_gpu_array(X) else "cpu", None, False)
    with all_pairs(X, Y, options) as (call, _):
        return warn_if_coarse(scheme.paths(call), scheme, any_two=True)


def mmd2(
    library: Library,
    X: Any,
    Y: Any,
    x_lengths: Any,
    y_lengths: Any,
    dtype: Any,
    given: tuple[Any, ...],
    budget: Any,
    unbiased: bool,
) -> Tensor:
    gram, (X, Y, x_lengths, y_lengths) = _samples(library, X, Y, x_lengths, y_lengths, dtype, given, budget)
    statistics.require_samples(X.shape[0], Y.shape[0], unbiased)
    cross = gram(X, Y, x_lengths, y_lengths)  # first, so that a bad length is reported under its own name
    grams, _ = _centred(library, [gram(X, None, x_lengths, None), gram(Y, None, y_lengths, None), cross], unbiased)
    return _rounded(library, statistics.mmd2(library.xp, grams, unbiased, library.widest()), X, cross[0])


def scores(
    library: Library, X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: tuple[Any, ...], budget: Any
) -> Tensor:
    gram, (X, Y, x_lengths, y_lengths) = _samples(library, X, Y, x_lengths, y_lengths, dtype, given, budget)
    statistics.require_sample("X", X.shape[0], unbiased=True)
    (within, cross), centre = _centred(
        library, [gram(X, None, x_lengths, None), gram(X, Y, x_lengths, y_lengths)], True
    )
    values = statistics.scores(library.xp, within, cross, library.widest())
    return _rounded(library, values if centre is None else values - centre, X, cross)


def _gram(
    library: Library, kind: type[Signature], tensors: tuple[Any, ...], given: tuple[Any, ...], budget: Any
) -> Arrays:
    """The outputs of `AllPairs`."""
    has_memo, arguments = is_auto(given), _differentiable(library, tensors, given, budget)
    return all_pairs_loss(library, kind, *arguments, has_memo, has_memo and kind is SignatureStatistic)


def _samples(
    library: Library, X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any, given: tuple[Any, ...], budget: Any
) -> Any:
    """What gives a statistic's Gram matrices from some of the tensors, and those."""
    require_second_sample(Y)
    tensors = read_collections(library, X, Y, x_lengths, y_lengths, dtype)
    timed = with_time_for(tensors[0].shape[2], given)
    return lambda *own: _gram(library, SignatureStatistic, own, timed, budget), tensors


def _centred(library: Library, grams: list[Arrays], unbiased: bool) -> tuple[list[Tensor], Tensor]:
    """A statistic's means nearly cancel. So without float64, the kernels come less a typical one, and with it."""
    if library.widest().itemsize == 8:
        return [gram for gram, *_ in grams], None
    centre = statistics.mean_within(library.xp, library.detached(grams[0][0]), unbiased, library.widest())
    return [gram - centre + (0 if rest is None else rest) for gram, _, rest in grams], centre


def _rounded(library: Library, statistic: Tensor, paths: Tensor, gram: Tensor) -> Tensor:
    """In the paths' type, and NaN if it overflows that."""
    rounded = library.cast(statistic, paths.dtype)
    return rounded if gram.dtype == paths.dtype else rounded + library.detached(rounded) * 0


def _differentiable(
    library: Library, tensors: tuple[Any, ...], given: tuple[Any, ...], budget: Any
) -> tuple[tuple[Any, ...], Any, Inputs]:
    inputs, scale, _ = with_parameters(library, tensors, given[1], name="rbf_scale")
    return (given[0], scale, *given[2:]), budget, inputs
