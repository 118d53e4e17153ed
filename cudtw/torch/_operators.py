"""The operators that torch's dispatcher, autograd and compiler see.

A paired loss computes its gradients in the forward call, so no tape outlives that call and the way back is one
product. All pairs would need a gradient for each pair, so they sweep again once their weights are known.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from .._gradients import Wanted
from . import _direct, _running
from ._inputs import FLAT, TENSORS, Inputs

_INPUTS = (
    "Tensor x, Tensor? y, Tensor? gamma_tensor, Tensor? penalty_tensor, Tensor? x_lengths, Tensor? y_lengths, "
    "float gamma, float warp_penalty, bool divergence, str cost, bool free_tail, str? divide_by, SymInt? radius, "
    "float? slope, SymInt? memory_budget"
)
_WANTED = "bool wants_x, bool wants_y, bool wants_parameters"
_DIFFERENTIABLE = 4
_PLAIN = frozenset({Tensor, torch.nn.Parameter, type(None)})


def _operator(name: str, more: str, results: int) -> Any:
    schema = f"({_INPUTS}{more}) -> ({', '.join(['Tensor'] * results)})"
    return torch.library.custom_op(f"cudtw::{name}", mutates_args=(), schema=schema)


def _refuse_second_derivative(*_: Any) -> Any:
    raise RuntimeError("cudtw.torch has no second derivatives: its gradients cannot be differentiated again.")


@torch.library.custom_op("cudtw::first_order", mutates_args=())
def _first_order(upstream: Tensor) -> Tensor:
    """A compiled backward pass is traced without grad, and older versions of torch then run it for create_graph too."""
    if torch.is_grad_enabled():
        _refuse_second_derivative()
    return upstream.clone()


_first_order.register_fake(torch.empty_like)


def _guarded(upstream: Any) -> Any:
    return upstream if upstream is None or torch.is_grad_enabled() else _first_order(upstream)


def _filled(results: tuple[Tensor | None, ...], like: Tensor) -> tuple[Tensor, ...]:
    """An operator cannot return None, so a gradient that is not wanted is empty."""
    return tuple(like.new_empty(0) if result is None else result for result in results)


def _fake_gradients(arguments: tuple[Any, ...], parameters: tuple[int, ...]) -> tuple[Tensor, ...]:
    x, shapes = arguments[0], _running.gradient_shapes(Inputs.of(arguments), parameters)
    kinds = zip(shapes, (x.dtype, x.dtype, torch.float64), arguments[-len(Wanted._fields) :], strict=True)
    return _filled(tuple(x.new_empty(shape, dtype=dtype) if wants else None for shape, dtype, wants in kinds), x)


@_operator("paired", f", {_WANTED}", 5)
def _paired(*arguments: Any) -> tuple[Tensor, ...]:
    return _filled(_running.paired(Inputs.of(arguments), Wanted(*arguments[FLAT:])), arguments[0])


@_paired.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    x, count = arguments[0], arguments[0].shape[0]
    return x.new_empty(count), x.new_empty(count), *_fake_gradients(arguments, (count, 2))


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
    # Under vmap, or in an exported program, the caller could not see which gradients would be needed.
    x, y, gamma, penalty = ctx.needs_input_grad[:_DIFFERENTIABLE]
    if any(needed and not stored for needed, stored in zip((x, y, gamma or penalty), inputs[FLAT:], strict=True)):
        with torch.no_grad():
            output = _paired(*inputs[:FLAT], x, y, gamma or penalty)
    ctx.save_for_backward(*output[1:], *inputs[:_DIFFERENTIABLE])


def _weighted(ctx: Any, upstream: Tensor | None) -> list[Tensor | None]:
    """The gradients in the differentiable inputs."""
    results: list[Tensor | None] = [None] * _DIFFERENTIABLE
    if upstream is None:
        return results
    poison, in_x, in_y, in_parameters, *inputs = ctx.saved_tensors
    # The stored gradients of a spoilt pair are finite. They become NaN unless the caller has left that pair out.
    weights = torch.where(torch.logical_and(poison, upstream), poison, upstream)
    for place, gradient in enumerate((in_x, in_y, in_parameters, in_parameters)):
        if ctx.needs_input_grad[place]:
            if torch.is_grad_enabled():
                gradient = _Constant.apply(gradient, *inputs)
            results[place] = (
                gradient * weights.view(-1, 1, 1) if place < 2 else (gradient[:, place - 2] * weights).sum()
            )
    return results


def _paired_backward(ctx: Any, upstream: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    return *_weighted(ctx, _guarded(upstream)), *[None] * (FLAT + len(Wanted._fields) - _DIFFERENTIABLE)


_paired.register_autograd(_paired_backward, setup_context=_save_paired)


class _Paired(torch.autograd.Function):
    """The same without the dispatcher, which takes longer over this many arguments than a small batch does."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Any, gamma: Any, penalty: Any, run: Callable[[], Any]) -> Any:
        value, *kept = run()
        ctx.save_for_backward(*kept, x, y, gamma, penalty)
        return value

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return *_weighted(ctx, upstream[0]), None


def paired(inputs: Inputs) -> Any:
    """Each pair's value. Without y, x is a batch of cost matrices."""
    tensors: tuple[Any, ...] = inputs[:_DIFFERENTIABLE]
    x, y, gamma, penalty = [torch.is_grad_enabled() and each is not None and each.requires_grad for each in tensors]
    wanted = Wanted(x, y, gamma or penalty)
    if _is_watched(inputs[:TENSORS]) or inputs.x.is_meta:
        return _paired(*inputs[:TENSORS], *inputs.options, *wanted)[0]
    return _Paired.apply(*tensors, partial(_running.paired, inputs, wanted))


def repeated(x: Any, y: Any, x_lengths: Any, y_lengths: Any, options: tuple[Any, ...]) -> Tensor | None:
    """`paired` on arguments that have not been read, if a recording shows that they need no reading."""
    if _is_watched((x, y, x_lengths, y_lengths)) or x is None or y is None:
        return None
    enabled = torch.is_grad_enabled()
    tensors = x, y, x_lengths, y_lengths, enabled and x.requires_grad, enabled and y.requires_grad
    recording = _direct.find(*tensors, options)
    return None if recording is None else _Paired.apply(x, y, None, None, partial(_direct.run, recording, *tensors))


def _is_watched(tensors: tuple[Any, ...]) -> bool:
    """Whether a compiler, a tracer, a transform or a subclass must see the operator."""
    return (
        torch.compiler.is_compiling()
        or not _PLAIN.issuperset(map(type, tensors))
        or torch.jit.is_tracing()
        or is_in_torch_dispatch_mode()
        or torch._C._are_functorch_transforms_active()
    )


# Without y, x is compared with itself.
@_operator("all_pairs", "", 1)
def all_pairs(*arguments: Any) -> Tensor:
    return _running.all_pairs(Inputs.of(arguments))


@all_pairs.register_fake
def _(x: Tensor, y: Tensor | None, *_: Any) -> Tensor:
    return x.new_empty((x.shape[0], (x if y is None else y).shape[0]))


@_operator("all_pairs_vjp", f", Tensor cotangent, {_WANTED}", 3)
def all_pairs_vjp(*arguments: Any) -> tuple[Tensor, ...]:
    results = _running.all_pairs_vjp(Inputs.of(arguments), arguments[FLAT], Wanted(*arguments[FLAT + 1 :]))
    return _filled(results, arguments[0])


@all_pairs_vjp.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    return _fake_gradients(arguments, (2,))


def _save_all_pairs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:TENSORS])
    ctx.options = inputs[TENSORS:]


def _all_pairs_backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
    inputs, (needs_x, needs_y, needs_gamma, needs_penalty) = ctx.saved_tensors, ctx.needs_input_grad[:_DIFFERENTIABLE]
    is_square = inputs[1] is None
    wanted = Wanted(needs_x, needs_x if is_square else needs_y, needs_gamma or needs_penalty)
    in_x, in_y, in_parameters = all_pairs_vjp(*inputs, *ctx.options, _guarded(cotangent), *wanted)
    return (
        (in_x + in_y if is_square else in_x) if needs_x else None,
        in_y if needs_y else None,
        in_parameters[0] if needs_gamma else None,
        in_parameters[1] if needs_penalty else None,
        *[None] * (FLAT - _DIFFERENTIABLE),
    )


all_pairs.register_autograd(_all_pairs_backward, setup_context=_save_all_pairs)
all_pairs_vjp.register_autograd(_refuse_second_derivative)
