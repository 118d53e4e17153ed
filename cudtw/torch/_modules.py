"""The losses as modules."""

import numpy as np
import torch
from torch import Tensor, nn

from .._checks import one_of
from .._docs import documented
from ._functions import soft_dtw
from ._inputs import Options, loss_of
from ._reading import Lengths, read_number, read_options


@documented
class SoftDTW(nn.Module):
    """`soft_dtw` as a loss. Call it with ``(x, y)``, and for ragged batches with ``x_lengths`` and ``y_lengths``.

    Give ``gamma`` or ``warp_penalty`` as a `torch.nn.Parameter` to learn it. Any other tensor becomes a buffer.

    Parameters
    ----------
    $tensor_gamma
    reduction : {"mean", "sum", "none"}, default="mean"
        Over the batch.
    $loss
    $memory_budget
    $tensor_dtype

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import SoftDTW
    >>> loss = SoftDTW(gamma=0.1, divergence=True)
    >>> series = torch.randn(8, 50, 2)
    >>> loss(series, series)
    tensor(0.)
    """

    gamma: float | Tensor
    warp_penalty: float | Tensor

    def __init__(
        self,
        gamma: float | Tensor = 1.0,
        *,
        reduction: str = "mean",
        divergence: bool = False,
        cost: str = "sqeuclidean",
        warp_penalty: float | Tensor = 0.0,
        free_tail: bool = False,
        divide_by: str | None = None,
        sakoe_chiba_radius: int | None = None,
        itakura_max_slope: float | None = None,
        memory_budget: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        # Plain Python values, which the compiler can trace, and a mistake shows here and not at the first step.
        numbers = []
        for name, value in (("gamma", gamma), ("warp_penalty", warp_penalty)):
            numbers.append(0.0 if isinstance(value, Tensor) else read_number(value, name))
            if isinstance(value, Tensor) and not isinstance(value, nn.Parameter):
                self.register_buffer(name, value)
            else:
                setattr(self, name, value if isinstance(value, Tensor) else numbers[-1])
        given = divergence, cost, free_tail, divide_by, sakoe_chiba_radius, itakura_max_slope, memory_budget
        options = Options._make((*numbers, *read_options(*given)))
        loss_of(options, np.dtype(np.float64))
        self.divergence, self.cost, self.free_tail = options.divergence, options.cost, options.free_tail
        self.divide_by, self.sakoe_chiba_radius, self.itakura_max_slope = (
            options.divide_by,
            options.radius,
            options.slope,
        )
        self.memory_budget, self.dtype, self.reduction = options.memory_budget, dtype, _checked_reduction(reduction)

    def forward(self, x: Tensor, y: Tensor, x_lengths: Lengths = None, y_lengths: Lengths = None) -> Tensor:
        values = soft_dtw(
            x,
            y,
            self.gamma,
            divergence=self.divergence,
            cost=self.cost,
            warp_penalty=self.warp_penalty,
            free_tail=self.free_tail,
            divide_by=self.divide_by,
            sakoe_chiba_radius=self.sakoe_chiba_radius,
            itakura_max_slope=self.itakura_max_slope,
            memory_budget=self.memory_budget,
            x_lengths=x_lengths,
            y_lengths=y_lengths,
            dtype=self.dtype,
        )
        reduction = _checked_reduction(self.reduction)
        return values if reduction == "none" else values.mean() if reduction == "mean" else values.sum()

    def extra_repr(self) -> str:
        gamma = "tensor" if isinstance(self.gamma, Tensor) else self.gamma
        return f"gamma={gamma}, cost={self.cost!r}, divergence={self.divergence}, reduction={self.reduction!r}"


def _checked_reduction(reduction: str) -> str:
    return one_of(reduction, "reduction", "mean", "sum", "none")
