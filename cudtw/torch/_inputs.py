"""The arguments that every operator starts with, and the loss that they describe."""

import functools
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from .._loss import Loss, as_loss, as_matrix_loss


class Options(NamedTuple):
    gamma: float
    warp_penalty: float
    divergence: bool
    cost: str
    free_tail: bool
    divide_by: str | None
    radius: int | None
    slope: float | None
    memory_budget: int | None


class Inputs(NamedTuple):
    """For cost matrices, `x` is those and `x_lengths` their sizes."""

    x: Tensor
    y: Tensor | None
    gamma: Tensor | None  # float64 scalars that stand in for the options
    warp_penalty: Tensor | None
    x_lengths: Tensor | None
    y_lengths: Tensor | None
    options: Options

    @classmethod
    def of(cls, arguments: tuple[Any, ...]) -> "Inputs":
        """From the start of an operator's flat arguments."""
        return cls._make((*arguments[:TENSORS], Options._make(arguments[TENSORS:FLAT])))


TENSORS = len(Inputs._fields) - 1
FLAT = TENSORS + len(Options._fields)


@functools.lru_cache(maxsize=64)
def loss_of(options: Options, dtype: np.dtype, is_matrix: bool = False) -> Loss:
    if is_matrix:
        return as_matrix_loss(dtype, options.gamma, options.divide_by, options.radius, options.slope)
    return as_loss(dtype, *options[:-1])
