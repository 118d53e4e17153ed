"""Soft-DTW as differentiable functions."""

from typing import Any

from .._api.cost import Cost
from .._api.docs import documented
from .._measures.soft_dtw import SoftDTW
from .library import Library, Tensor
from .reading import Lengths, read_collections, read_pairs, with_parameters
from .requests import all_pairs_loss, paired_loss


@documented
def soft_dtw(
    library: Library,
    x: Tensor,
    y: Tensor,
    gamma: float | Tensor = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    warp_penalty: float | Tensor = 0.0,
    free_tail: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: Any = None,
) -> Tensor:
    """`cudtw.soft_dtw` of each pair, twice differentiable in both series, and in its parameters as tensors.

    The value can be negative, and is not 0 for equal series; ``divergence=True`` gives a loss that is 0 for those.
    But that also rewards roughness, so where the target is uncertain, as in forecasting, it trains jagged outputs.
    A pair with NaN or inf in a series, or whose value overflows, gives NaN and leaves the other pairs alone.

    Parameters
    ----------
    x, y : Tensor of shape (B, n, d) and (B, m, d)
        Two batches on one device, paired in order.
    $tensor_gamma
    $loss
    $memory_budget
    $tensor_lengths
    $tensor_dtype

    Returns
    -------
    values : Tensor of shape (B,)
    """
    tensors = read_pairs(library, x, y, x_lengths, y_lengths, dtype, "cdist_soft_dtw")
    inputs, gamma, warp_penalty = with_parameters(library, tensors, gamma, warp_penalty)
    options = sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    return paired_loss(library, SoftDTW, options, memory_budget, inputs)


@documented
def cdist_soft_dtw(
    library: Library,
    X: Tensor,
    Y: Tensor | None = None,
    gamma: float | Tensor = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    warp_penalty: float | Tensor = 0.0,
    free_tail: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: Any = None,
) -> Tensor:
    """`soft_dtw` between every series of ``X`` and every series of ``Y``, such as a batch and a queue.

    Parameters
    ----------
    X : Tensor of shape (B, n, d)
    Y : Tensor of shape (Q, m, d), optional
        By default ``X`` itself.
    $tensor_gamma
    $loss
    $memory_budget
    $tensor_lengths
    $tensor_dtype

    Returns
    -------
    values : Tensor of shape (B, Q)
    """
    tensors = read_collections(library, X, Y, x_lengths, y_lengths, dtype)
    inputs, gamma, warp_penalty = with_parameters(library, tensors, gamma, warp_penalty)
    options = sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    return all_pairs_loss(library, SoftDTW, options, memory_budget, inputs)[0]
