"""Soft-DTW's options in the types of its operators, and the loss that they describe."""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._measures.soft_dtw import Loss, as_loss
from ._reading import read_flag, read_limits, read_text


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


def read_options(
    divergence: Any, cost: Any, free_tail: Any, divide_by: Any, radius: Any, slope: Any, memory_budget: Any
) -> tuple[Any, ...]:
    """Their values are checked when an operator runs."""
    return (
        read_flag(divergence, "divergence"),
        read_text(cost, "cost"),
        read_flag(free_tail, "free_tail"),
        None if divide_by is None else read_text(divide_by, "divide_by"),
        *read_limits(radius, slope, memory_budget),
    )


@functools.lru_cache(maxsize=64)
def loss_of(options: Options, dtype: np.dtype) -> Loss:
    return as_loss(dtype, *options[:-1])
