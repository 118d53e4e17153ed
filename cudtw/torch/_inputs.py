"""The arguments that every operator starts with, and the call that they open."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._arrays import Array
from .._call import Call, as_budget, matrix_name
from .._job import Layout
from .._measuring import as_batch, as_matrices
from .._reading import Given
from . import _bridge
from ._bridge import as_array, as_tensor


class Inputs(NamedTuple):
    """For matrices, `x` is those and `x_lengths` their sizes."""

    x: Tensor
    y: Tensor | None
    smoothing: Tensor | None  # float64 scalars that stand in for options: gamma or rbf_scale, and warp_penalty
    penalty: Tensor | None
    x_lengths: Tensor | None
    y_lengths: Tensor | None
    options: Any  # a family's named tuple, which ends with memory_budget

    @contextmanager
    def opened(self, layout: Layout, are_costs: bool = True) -> Iterator[Call]:
        """A paired call without y is on matrices."""
        with _bridge.engine_for(self.x) as engine:
            first, x_lengths = as_array(self.x), self._lengths(self.x_lengths)
            x_name, y_name = "xy" if layout is Layout.PAIRED else "XY"
            if layout is Layout.PAIRED and self.y is None:
                x, y = as_matrices(Given(matrix_name(are_costs), first), first.dtype, x_lengths, False, are_costs)
            else:
                x = y = as_batch(Given(x_name, first), first.dtype, x_lengths, check_finite=False, finds_padding=False)
            if self.y is not None:
                given, y_lengths = Given(y_name, as_array(self.y)), self._lengths(self.y_lengths)
                y = as_batch(given, first.dtype, y_lengths, check_finite=False, finds_padding=False)
            yield Call(engine, x, y, layout, False, as_budget(self.options.memory_budget))

    @property
    def all_pairs_layout(self) -> Layout:
        return Layout.TRIANGLE if self.y is None else Layout.ALL_PAIRS

    def gradient_shapes(self, parameters: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        return self.x.shape, (self.x if self.y is None else self.y).shape, parameters

    def gradient_tensors(self, gradients: list[Array], parameters: tuple[int, ...]) -> tuple[Tensor | None, ...]:
        return tuple(
            None if gradient is None else as_tensor(gradient, shape, self.x.device)
            for gradient, shape in zip(gradients, self.gradient_shapes(parameters), strict=True)
        )

    def paired_results(
        self, values: Array, gradients: list[Array], allows_infinity: bool = False
    ) -> tuple[Tensor | None, ...]:
        """Each pair's value; 0, or NaN if the pair is spoilt; and the wanted gradients in x, y and the parameters."""
        value = as_tensor(values, (len(self.x),), self.x.device).to(self.x.dtype)
        poison = (value.clamp(max=0) if allows_infinity else value) * 0
        return value.add_(poison), poison, *self.gradient_tensors(gradients, (len(self.x), 2))

    def matrix(self, values: Array) -> Tensor:
        return as_tensor(values, values.shape, self.x.device).to(self.x.dtype).nan_to_num_(np.nan, np.nan, np.nan)

    def _lengths(self, lengths: Tensor | None) -> Array | None:
        if lengths is not None and self.x.is_cuda and not lengths.is_cuda and torch.cuda.is_current_stream_capturing():
            raise ValueError("In a CUDA graph, lengths must be tensors on the GPU: a replay cannot read the host's.")
        return None if lengths is None else as_array(lengths)


TENSORS = len(Inputs._fields) - 1
