"""The operators that torch's dispatcher, autograd and compiler see.

A paired loss computes its gradients in the forward call, so no tape outlives that call and the way back is one
product. All pairs would need a gradient for each pair, so they sweep again once their weights are known.
"""

from typing import Any

import torch
from torch import Tensor

from .._gradients import Wanted
from . import _running
from ._running import Inputs, gradient_shapes

_INPUTS = (
    "Tensor x, Tensor? y, Tensor? gamma_tensor, Tensor? penalty_tensor, Tensor? x_lengths, Tensor? y_lengths, "
    "float gamma, float warp_penalty, bool divergence, str cost, bool free_tail, str? divide_by, SymInt? radius, "
    "float? slope, SymInt? memory_budget"
)
_WANTED = "bool wants_x, bool wants_y, bool wants_parameters"
_COUNT, _DIFFERENTIABLE, _TENSORS = len(Inputs._fields), 4, 6


def _operator(name: str, more: str, results: int) -> Any:
    schema = f"({_INPUTS}{more}) -> ({', '.join(['Tensor'] * results)})"
    return torch.library.custom_op(f"cudtw::{name}", mutates_args=(), schema=schema)


def _refuse_second_derivative(*_: Any) -> Any:
    raise RuntimeError("cudtw.torch has no second derivatives: its gradients cannot be differentiated again.")


def _fake_gradients(inputs: Inputs, wanted: Wanted, parameters: tuple[int, ...]) -> tuple[Tensor, ...]:
    x, y, sums = gradient_shapes(wanted, inputs.x, inputs.y, parameters)
    dtype = torch.float64 if wanted.parameters else None
    return inputs.x.new_empty(x), inputs.x.new_empty(y), inputs.x.new_empty(sums, dtype=dtype)


# Without y, x is a batch of cost matrices.
@_operator("paired", f", {_WANTED}", 5)
def paired(*arguments: Any) -> tuple[Tensor, ...]:
    inputs = Inputs(*arguments[:_COUNT])
    return _running.paired(inputs, Wanted(*arguments[_COUNT:]), is_matrix=inputs.y is None)


@paired.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    inputs = Inputs(*arguments[:_COUNT])
    x, count = inputs.x, inputs.x.shape[0]
    return x.new_empty(count), x.new_empty(count), *_fake_gradients(inputs, Wanted(*arguments[_COUNT:]), (count, 2))


class _Constant(torch.autograd.Function):
    """Ties a stored gradient to the inputs that it depends on, so that autograd cannot take it for a constant."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *inputs: Tensor | None) -> Tensor:
        return gradient.view_as(gradient)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        _refuse_second_derivative()


def _save_paired(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output[1:], *inputs[:_DIFFERENTIABLE])


def _paired_backward(ctx: Any, upstream: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    results: list[Tensor | None] = [None] * (_COUNT + len(Wanted._fields))
    if upstream is None:
        return tuple(results)
    poison, in_x, in_y, in_parameters, *inputs = ctx.saved_tensors
    # The stored gradients of a spoilt pair are finite. They become NaN unless the caller has left that pair out.
    weights = torch.where(upstream == 0, upstream, upstream + poison)
    for place, gradient in enumerate((in_x, in_y, in_parameters, in_parameters)):
        if ctx.needs_input_grad[place]:
            if torch.is_grad_enabled():
                gradient = _Constant.apply(gradient, *inputs)
            results[place] = (
                gradient * weights.view(-1, 1, 1) if place < 2 else (gradient[:, place - 2] * weights).sum()
            )
    return tuple(results)


paired.register_autograd(_paired_backward, setup_context=_save_paired)


# Without y, x is compared with itself.
@_operator("all_pairs", "", 1)
def all_pairs(*arguments: Any) -> Tensor:
    return _running.all_pairs(Inputs(*arguments))


@all_pairs.register_fake
def _(x: Tensor, y: Tensor | None, *_: Any) -> Tensor:
    return x.new_empty((x.shape[0], (x if y is None else y).shape[0]))


@_operator("all_pairs_vjp", f", Tensor cotangent, {_WANTED}", 3)
def all_pairs_vjp(*arguments: Any) -> tuple[Tensor, ...]:
    return _running.all_pairs_vjp(Inputs(*arguments[:_COUNT]), arguments[_COUNT], Wanted(*arguments[_COUNT + 1 :]))


@all_pairs_vjp.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    return _fake_gradients(Inputs(*arguments[:_COUNT]), Wanted(*arguments[_COUNT + 1 :]), (2,))


def _save_all_pairs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:_TENSORS])
    ctx.options = inputs[_TENSORS:]


def _all_pairs_backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
    inputs, (needs_x, needs_y, needs_gamma, needs_penalty) = ctx.saved_tensors, ctx.needs_input_grad[:_DIFFERENTIABLE]
    is_square = inputs[1] is None
    wanted = Wanted(needs_x, needs_x if is_square else needs_y, needs_gamma or needs_penalty)
    in_x, in_y, in_parameters = all_pairs_vjp(*inputs, *ctx.options, cotangent, *wanted)
    return (
        (in_x + in_y if is_square else in_x) if needs_x else None,
        in_y if needs_y else None,
        in_parameters[0] if needs_gamma else None,
        in_parameters[1] if needs_penalty else None,
        *[None] * (_COUNT - _DIFFERENTIABLE),
    )


all_pairs.register_autograd(_all_pairs_backward, setup_context=_save_all_pairs)
all_pairs_vjp.register_autograd(_refuse_second_derivative)
