"""General DTW as differentiable functions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._api.cost import Cost
from .._api.docs import documented
from .._core.results import AlignmentAndValue
from .._measures.alignment.boundaries import Cells
from .._measures.alignment.steps import DEFAULT_STEPS
from ._graph_inputs import ByStep, with_steps
from ._reading import Lengths, Sizes, read_matrices, read_pairs


@documented
def align(
    cost_matrix: Tensor,
    gamma: float | Tensor = 1.0,
    *,
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ByStep | None = None,
    step_penalties: ByStep | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    lengths: Sizes = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`cudtw.align`, twice differentiable in the costs, and in ``gamma``, the weights and the penalties as tensors.

    A matrix that holds NaN or -inf, or whose value overflows, gives NaN and leaves the others alone.

    Parameters
    ----------
    $cost_matrix
    $tensor_gamma
    $alignment
    $matrix_lengths
    $tensor_dtype

    Returns
    -------
    value : scalar Tensor, or one of shape (B,) for a batch

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import align
    >>> costs = torch.zeros(2, 2, requires_grad=True)
    >>> align(costs).backward()
    >>> costs.grad
    tensor([[1.0000, 0.3333],
            [0.3333, 1.0000]])
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by, "sqeuclidean"
    tensors = read_matrices(cost_matrix, "cost_matrix", lengths, dtype)
    return with_steps(tensors, given, memory_budget, cost_matrix.ndim == 2)


@documented
def expected_alignment(
    cost_matrix: Tensor,
    gamma: float | Tensor = 1.0,
    *,
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ByStep | None = None,
    step_penalties: ByStep | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    lengths: Sizes = None,
    dtype: torch.dtype | None = None,
) -> AlignmentAndValue:
    """`cudtw.expected_alignment`. Both results are differentiable, in all that `align` is.

    Parameters
    ----------
    $cost_matrix
    $tensor_gamma
    $alignment
    $matrix_lengths
    $tensor_dtype

    Returns
    -------
    alignment : Tensor shaped like ``cost_matrix``
    value : scalar Tensor, or one of shape (B,) for a batch

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import expected_alignment
    >>> costs = torch.zeros(2, 2, requires_grad=True)
    >>> expected_alignment(costs).alignment[0, 1].backward()
    >>> costs.grad[0, 1], costs.grad[1, 0]
    (tensor(-0.2222), tensor(0.1111))
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by, "sqeuclidean"
    tensors = read_matrices(cost_matrix, "cost_matrix", lengths, dtype)
    return with_steps(tensors, given, memory_budget, cost_matrix.ndim == 2, visits=True)


@documented
def align_series(
    x: Tensor,
    y: Tensor,
    gamma: float | Tensor = 1.0,
    *,
    cost: str | Cost = "sqeuclidean",
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ByStep | None = None,
    step_penalties: ByStep | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`cudtw.align_series` of each pair, twice differentiable in both series and in all that `align` is.

    Parameters
    ----------
    x, y : Tensor of shape (B, n, d) and (B, m, d)
        Two batches on one device, paired in order.
    $tensor_gamma
    $cost
    $alignment
    $tensor_lengths
    $tensor_dtype

    Returns
    -------
    values : Tensor of shape (B,)

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import align_series
    >>> x = torch.tensor([[[0.0], [7.0], [3.0]]], requires_grad=True)
    >>> align_series(x, torch.tensor([[[0.0], [5.0]]]), steps=[(1, 1), (2, 1), (1, 2)]).sum().backward()
    >>> x.grad.flatten().tolist()
    [0.0, 0.0, -4.0]
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by, cost
    return with_steps(read_pairs(x, y, x_lengths, y_lengths, dtype), given, memory_budget, False)


@documented
def align_series_alignment(
    x: Tensor,
    y: Tensor,
    gamma: float | Tensor = 1.0,
    *,
    cost: str | Cost = "sqeuclidean",
    minimum: str = "softmin",
    steps: Sequence[Sequence[int]] = DEFAULT_STEPS,
    step_weights: ByStep | None = None,
    step_penalties: ByStep | None = None,
    starts: Cells = None,
    ends: Cells = None,
    pin_starts: bool = False,
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    dtype: torch.dtype | None = None,
) -> AlignmentAndValue:
    """The `expected_alignment` of `align_series`. Both results are differentiable.

    Parameters
    ----------
    x, y : Tensor of shape (B, n, d) and (B, m, d)
        Two batches on one device, paired in order.
    $tensor_gamma
    $cost
    $alignment
    $tensor_lengths
    $tensor_dtype

    Returns
    -------
    alignment : Tensor of shape (B, n, m)
    value : Tensor of shape (B,)

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import align_series_alignment
    >>> x, y = torch.randn(4, 10, 2, requires_grad=True), torch.randn(4, 12, 2)
    >>> (align_series_alignment(x, y).alignment @ y).shape  # y, warped onto x
    torch.Size([4, 10, 2])
    """
    band, rules = (sakoe_chiba_radius, itakura_max_slope), (gamma, minimum, steps, step_weights, step_penalties)
    given = *band, *rules, starts, ends, pin_starts, divide_by, cost
    return with_steps(read_pairs(x, y, x_lengths, y_lengths, dtype), given, memory_budget, False, visits=True)
