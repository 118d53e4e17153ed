"""The arguments that every operator starts with, and the call that they open."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._algorithms.gradients import Wanted
from .._core.arrays import Array
from .._core.job import Layout
from .._engine.call import Call, as_budget
from .._input.batches import COSTS, MatrixKind, as_batch, as_matrices
from .._input.given import Given
from . import _bridge
from ._bridge import as_array, as_tensor
from ._reading import refuse_in_graph


class Inputs(NamedTuple):
    """For matrices, `x` is those and `x_lengths` their sizes."""

    x: Tensor
    y: Tensor | None
    smoothing: Tensor | None  # a float64 scalar that stands in for gamma, the temperature or rbf_scale
    penalty: Tensor | None  # likewise for warp_penalty, or a vector for all of a graph's other parameters
    cells: Tensor | None  # the weights of each cell's steps
    x_lengths: Tensor | None
    y_lengths: Tensor | None
    options: Any  # a family's named tuple, with memory_budget if it opens a call

    @contextmanager
    def opened(self, layout: Layout, kind: MatrixKind = COSTS) -> Iterator[Call]:
        """A paired call without y is on matrices."""
        with _bridge.engine_for(self.x) as engine:
            first, x_lengths = as_array(self.x), self._lengths(self.x_lengths)
            x_name, y_name = "xy" if layout is Layout.PAIRED else "XY"
            if layout is Layout.PAIRED and self.y is None:
                x, y = as_matrices(Given(kind.name, first, of_matrices=True), first.dtype, x_lengths, False, kind)
            else:
                x = y = as_batch(Given(x_name, first), first.dtype, x_lengths, check_finite=False, finds_padding=False)
            if self.y is not None:
                given, y_lengths = Given(y_name, as_array(self.y)), self._lengths(self.y_lengths)
                y = as_batch(given, first.dtype, y_lengths, check_finite=False, finds_padding=False)
            yield Call(engine, x, y, layout, False, as_budget(self.options.memory_budget))

    @property
    def all_pairs_layout(self) -> Layout:
        return Layout.TRIANGLE if self.y is None else Layout.ALL_PAIRS

    @property
    def matrix_dtype(self) -> torch.dtype:
        """A statistic takes small differences of its entries."""
        return torch.float64 if getattr(self.options, "keeps_signal", False) else self.x.dtype

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return self.x.shape[1], self.x.shape[2] if self.y is None else self.y.shape[1]

    @property
    def paired_parameters(self) -> tuple[int, int]:
        """The shape of the gradient in them."""
        return self.x.shape[0], 1 + (0 if self.penalty is None else self.penalty.numel())

    @staticmethod
    def wanted(needs: Sequence[bool]) -> Wanted:
        """From which of the differentiable inputs need a gradient."""
        return Wanted(needs[0], needs[1], needs[2] or needs[3], needs[4])

    def gradient_shapes(self, parameters: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        x, y, cells = self.x.shape, self.y, self.cells
        return x, x if y is None else y.shape, parameters, () if cells is None else cells.shape

    def gradient_tensors(self, gradients: list[Array], parameters: tuple[int, ...]) -> tuple[Tensor | None, ...]:
        """That in the cells may be left out."""
        in_x, in_y, in_parameters, in_cells = (*gradients, None)[:GRADIENTS]
        in_parameters = None if in_parameters is None else in_parameters[..., : parameters[-1]]
        return tuple(
            None if gradient is None else as_tensor(gradient, shape, self.x.device)
            for gradient, shape in zip(
                (in_x, in_y, in_parameters, in_cells), self.gradient_shapes(parameters), strict=True
            )
        )

    def paired_results(
        self, values: Array, gradients: list[Array], infinity_sign: int = 0
    ) -> tuple[Tensor | None, ...]:
        """Each pair's value; 0, or NaN if the pair is invalid; and the gradients that are `Wanted`.

        An infinity of this sign is a result, unless the cast to the inputs' type made it: there is no path.
        """
        given = as_tensor(values, (len(self.x),), self.x.device)
        value = given.to(self.x.dtype)
        poison = value * 0
        if infinity_sign:
            poison.masked_fill_(given == infinity_sign * np.inf, 0)
        return value.add_(poison), poison, *self.gradient_tensors(gradients, self.paired_parameters)

    def matrix(self, values: Array) -> Tensor:
        return only_nan(as_tensor(values, values.shape, self.x.device).to(self.matrix_dtype))

    def _lengths(self, lengths: Tensor | None) -> Array | None:
        if lengths is not None and self.x.is_cuda and not lengths.is_cuda:
            refuse_in_graph()
        return None if lengths is None else as_array(lengths)


TENSORS = len(Inputs._fields) - 1
DIFFERENTIABLE = Inputs._fields.index("x_lengths")
GRADIENTS = len(Wanted._fields)  # gamma's and the penalty's are one array


def only_nan(values: Tensor) -> Tensor:
    """In place, NaN for either infinity."""
    return values.nan_to_num_(np.nan, np.nan, np.nan)


def by_pair(numbers: Tensor, dimensions: int) -> Tensor:
    return numbers.view(*(-1, 1, 1, 1)[:dimensions])
