"""What a graph's operators do on real tensors: values, gradients, expected alignments and second derivatives."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._algorithms.gradients import Wanted
from .._core.arrays import Array
from .._core.job import GivenMatrix, Layout, Measure
from .._engine.call import Call
from .._input.batches import COSTS, MatrixKind
from .._measures.alignment.solving import Problem, gradients_of, marks_of, values_of, with_cell_weights
from . import _dense, _direct
from ._autograd import Gradients, Paired, Results, in_inputs, refusal
from ._bridge import as_array, as_tensor, is_transformed
from ._inputs import DIFFERENTIABLE, Inputs, by_pair
from ._operators import Operators, wanted_by
from ._reading import refuse_in_graph

Describe = Callable[[Inputs, np.dtype], Problem]


class Networks:
    """`describe` gives the problem, with any numbers where the inputs have tensors."""

    def __init__(self, describe: Describe, kind: MatrixKind = COSTS) -> None:
        self._describe, self._kind = describe, kind

    def run(self, inputs: Inputs, wanted: Wanted, **tangents: Tensor | None) -> Results:
        """As `Inputs.paired_results`, and with tangents, of the derivative along them."""
        with self._opened(inputs) as (call, problem):
            if tangents:
                tables = {name: as_array(tensor) for name, tensor in tangents.items() if tensor is not None}
                problem = problem.with_tangents(inputs.grid_shape, **tables)
            if any(wanted):
                (values, *gradients), in_cells = gradients_of(call, problem, inputs.grid_shape, wanted)
            else:
                values, gradients, in_cells = values_of(call, problem), [None] * 3, None
            return self._results(inputs, call, problem, values, [*gradients, in_cells])

    def marks(self, inputs: Inputs) -> Tensor:
        with self._opened(inputs) as (call, problem):
            marks, values = marks_of(call, problem, inputs.grid_shape)
            poison: Any = self._results(inputs, call, problem, values, [None] * 3)[1]
            return as_tensor(marks, marks.shape, inputs.x.device).add_(by_pair(poison, marks.ndim))

    def curvature(self, inputs: Inputs, tangents: Results, wanted: Wanted) -> Results:
        """The Hessian of each pair's value times its tangents, which are shaped like its gradients."""
        if inputs.y is not None:
            return _dense.curvature(self._on_costs(), inputs, tangents, wanted)
        in_x, _, in_parameters, in_cells = tangents
        if in_parameters is not None and inputs.penalty is None:
            count = self._describe(inputs, np.dtype(np.float64)).rule.graph.parameter_count
            in_parameters = torch.nn.functional.pad(in_parameters, (0, count - 1))
        tables = {"cost_tangents": in_x, "tangents": in_parameters, "weight_tangents": in_cells}
        return self.along(inputs, wanted, **tables)

    def along(self, inputs: Inputs, wanted: Wanted, **tangents: Tensor | None) -> Results:
        """The gradients of the derivative along the tangents. An invalid pair gets NaN, unless its tangents are 0."""
        results: Any = self.run(inputs, wanted, **tangents)
        is_used = sum(tangent.flatten(1).any(1) for tangent in tangents.values() if tangent is not None) > 0
        poison = results[1].where(is_used, 0)
        return tuple(None if each is None else each.add_(by_pair(poison, each.ndim)) for each in results[2:])

    def _results(self, inputs: Inputs, call: Call, problem: Problem, values: Array, gradients: list[Array]) -> Results:
        call.engine.mark_overflows(call.job(problem.loss.measure), values)
        return inputs.paired_results(values, gradients, self._kind.infinity_sign)

    def _on_costs(self) -> "Networks":
        def describe(inputs: Inputs, dtype: np.dtype) -> Problem:
            problem = self._describe(inputs, dtype)
            return problem.with_measure(cost=GivenMatrix(free_tail=problem.loss.measure.cost.free_tail), features=None)

        return Networks(describe)

    @contextmanager
    def _opened(self, inputs: Inputs) -> Iterator[tuple[Call, Problem]]:
        with inputs.opened(Layout.PAIRED, self._kind) as call:
            problem = self._describe(inputs, call.dtype)
            if inputs.x.is_cuda and (problem.starts or problem.ends):
                refuse_in_graph("starts and ends cannot be listed")
            if inputs.smoothing is not None:
                problem = problem.with_rule(gamma=as_array(inputs.smoothing))
            if inputs.penalty is not None:
                problem = problem.with_rule(parameters=as_array(inputs.penalty).reshape(-1))
            yield (call, problem) if inputs.cells is None else with_cell_weights(call, problem, as_array(inputs.cells))


class NetworkFamily(Operators):
    def __init__(self, family: str, options: Any, problem: Callable[..., Problem], kind: MatrixKind) -> None:
        """`problem` takes the options, the type, whether the job is on matrices, and whether cells have weights."""
        self._problem = cached = functools.lru_cache(maxsize=64)(problem)
        self._networks = Networks(
            lambda given, dtype: cached(given.options, dtype, given.y is None, given.cells is not None), kind
        )
        super().__init__(family, options, self._run, curvature=self._networks.curvature)

    def _run(self, inputs: Inputs, wanted: Wanted) -> Results:
        tensors: tuple[Any, ...] = inputs.x, inputs.y, inputs.x_lengths, inputs.y_lengths
        sizes = inputs.x_lengths
        if inputs.y is None and sizes is not None and sizes.is_cuda and sizes.shape[1:] == (2,):
            tensors = inputs.x, None, *sizes.T.contiguous().unbind()
        elif inputs.y is None and sizes is not None:
            return self._networks.run(inputs, wanted)
        if inputs.cells is None and (replay := _direct.find(self._one_sweep, tensors, wanted, inputs.options)):
            parameters = None if inputs.penalty is None else inputs.penalty.contiguous()
            return _direct.run(replay, tensors, wanted, inputs.smoothing, parameters)
        return self._networks.run(inputs, wanted)

    def _one_sweep(self, dtype: np.dtype, on_matrices: bool, *options: Any) -> Measure | None:
        (measure, _, divide_by, _), starts, ends = self._problem(self._options(*options), dtype, on_matrices, False)
        return None if divide_by or measure.features or starts or ends else measure

    @torch.compiler.disable
    def expected_alignment(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """With the values."""
        _require_real_tensors(inputs)
        rest = self._networks, inputs[DIFFERENTIABLE:]
        return _Alignment.apply(*inputs[:DIFFERENTIABLE], *rest), self.paired(inputs)

    @torch.compiler.disable
    def value_and_grad(self, inputs: Inputs, in_parameters: bool) -> tuple[Tensor, Tensor, Any]:
        """On matrices: the values, and their gradients in those and in the parameters. All are differentiable."""
        _require_real_tensors(inputs)
        wanted = wanted_by(inputs)
        wanted = wanted._replace(x=True, parameters=in_parameters or wanted.parameters)
        results: Any = self._run(inputs, wanted)
        tensors, second = inputs[:DIFFERENTIABLE], self.second_order(inputs[DIFFERENTIABLE:])
        values = Paired.apply(*tensors, lambda: results, second, "none")
        grad, _, parameters, _ = Gradients.apply(second, *results[2:], *tensors)
        poison = results[1]
        return values, grad + by_pair(poison, 3), parameters if parameters is None else parameters + by_pair(poison, 2)


def _require_real_tensors(inputs: Inputs) -> None:
    if inputs.x.is_meta or is_transformed():
        raise NotImplementedError(
            "Alignments and match probabilities take neither meta tensors nor torch.func's transforms. "
            "In place of vmap, pass one batch."
        )


class _Alignment(torch.autograd.Function):
    """The probability of a visit is the derivative in a term that each visit adds."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, ctx.networks, ctx.rest = arguments
        ctx.save_for_backward(*tensors)
        return ctx.networks.marks(Inputs(*tensors, *ctx.rest))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        inputs = Inputs(*ctx.saved_tensors, *ctx.rest)
        undivided = inputs._replace(options=inputs.options._replace(divide_by=None))
        along = partial(ctx.networks.along, undivided, Inputs.wanted(ctx.needs_input_grad))
        with torch.no_grad():
            gradients = along(offsets=upstream[0])
        tie = refusal(*upstream, *inputs[:DIFFERENTIABLE])
        gradients = [each if each is None or tie is None else each + tie for each in gradients]
        return *in_inputs(gradients, inputs, ctx.needs_input_grad), None, None
