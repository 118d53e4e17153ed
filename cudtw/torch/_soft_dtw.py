"""Soft-DTW as differentiable functions."""

import torch
from torch import Tensor

from .._api.cost import Cost
from .._api.docs import documented
from .._measures.soft_dtw import SoftDTW
from ._losses import all_pairs_loss, paired_loss
from ._reading import Lengths, read_collections, read_pairs, with_parameters


@documented
def soft_dtw(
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
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`cudtw.soft_dtw` of each pair, twice differentiable in both series, and in its parameters as tensors.

    The value can be negative, and is not 0 for equal series; ``divergence=True`` gives a loss that is 0 for those.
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

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import soft_dtw
    >>> x = torch.tensor([[[0.0], [0.0], [3.0]]], requires_grad=True)
    >>> soft_dtw(x, torch.tensor([[[0.0], [5.0]]]), gamma=0.1).sum().backward()
    >>> x.grad.flatten().round().int().tolist()
    [0, 0, -4]
    """
    tensors = read_pairs(x, y, x_lengths, y_lengths, dtype, "cdist_soft_dtw")
    inputs, gamma, warp_penalty = with_parameters(tensors, gamma, warp_penalty)
    options = sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    return paired_loss(SoftDTW, options, memory_budget, inputs)


@documented
def cdist_soft_dtw(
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
    dtype: torch.dtype | None = None,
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

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import cdist_soft_dtw
    >>> batch, queue = torch.randn(4, 10, 3, requires_grad=True), torch.randn(16, 12, 3)
    >>> logits = -cdist_soft_dtw(batch, queue, gamma=0.1, cost="cosine", divergence=True)
    >>> torch.nn.functional.cross_entropy(logits, torch.arange(4)).backward()
    >>> logits.shape, batch.grad.shape
    (torch.Size([4, 16]), torch.Size([4, 10, 3]))
    """
    tensors = read_collections(X, Y, x_lengths, y_lengths, dtype)
    inputs, gamma, warp_penalty = with_parameters(tensors, gamma, warp_penalty)
    options = sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by, warp_penalty, free_tail
    return all_pairs_loss(SoftDTW, options, memory_budget, inputs)
