"""The backward passes of a paired loss, whose gradients were computed on the forward pass."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._algorithms.gradients import Wanted
from . import _weighing
from ._inputs import DIFFERENTIABLE, GRADIENTS, Inputs, by_pair

_SOURCES = tuple(enumerate((0, 1, 2, 2, 3)))  # each differentiable input, and the gradient that holds its own

Results = tuple[Tensor | None, ...]
Curvature = Callable[[Inputs, Results, Wanted], Results]
# What gives each pair's Hessian times tangents shaped like its gradients, and the inputs that are not differentiable.
SecondOrder = tuple[Curvature | None, tuple[Any, ...]]


def refuse(*_: Any) -> Any:
    raise RuntimeError(
        "cudtw.torch has no second derivatives of this result: its gradients cannot be differentiated again. "
        "They exist for the values of soft_dtw, align, align_series and the sequence alignments, outside torch.compile."
    )


class _Refusal(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, first: Tensor, *others: Tensor | None) -> Tensor:
        return first.new_zeros(())

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        refuse()


def refusal(*tensors: Tensor | None) -> Tensor | None:
    """A zero that ties a result to what it depends on, so that autograd cannot take it for a constant."""
    return _Refusal.apply(*tensors) if torch.is_grad_enabled() else None


class Gradients(torch.autograd.Function):
    """Makes each pair's stored gradients a function of the inputs."""

    @staticmethod
    def forward(ctx: Any, second: SecondOrder, *tensors: Tensor | None) -> Results:
        ctx.curvature, ctx.rest = second
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors[GRADIENTS:])
        return tuple(None if gradient is None else gradient.view_as(gradient) for gradient in tensors[:GRADIENTS])

    @staticmethod
    def backward(ctx: Any, *tangents: Tensor | None) -> Any:
        if all(tangent is None for tangent in tangents):
            return (None,) * (1 + GRADIENTS + DIFFERENTIABLE)
        inputs, needs = Inputs(*ctx.saved_tensors, *ctx.rest), ctx.needs_input_grad[1 + GRADIENTS :]
        curved = _Curved.apply(ctx.curvature or refuse, inputs, Inputs.wanted(needs), *tangents)
        if (tie := refusal(*inputs[:DIFFERENTIABLE])) is not None:
            curved = [None if each is None else each + tie for each in curved]
        return *[None] * (1 + GRADIENTS), *in_inputs(curved, inputs, needs)


class _Curved(torch.autograd.Function):
    """The Hessian is symmetric, so this is its own backward pass to the tangents."""

    @staticmethod
    def forward(ctx: Any, curvature: Curvature, inputs: Inputs, wanted: Wanted, *tangents: Tensor | None) -> Results:
        ctx.arguments = curvature, inputs, Wanted(*(tangent is not None for tangent in tangents))
        ctx.set_materialize_grads(False)
        results = curvature(inputs, tangents, wanted)
        return tuple(each if wants else None for each, wants in zip(results, wanted, strict=True))

    @staticmethod
    def backward(ctx: Any, *tangents: Tensor | None) -> Any:
        if all(tangent is None for tangent in tangents):
            return (None,) * (3 + GRADIENTS)
        curved = _Curved.apply(*ctx.arguments, *tangents)
        tie = refusal(*ctx.arguments[1][:DIFFERENTIABLE])
        return None, None, None, *(each if each is None or tie is None else each + tie for each in curved)


def reduced(values: Tensor, reduction: str) -> Tensor:
    return values if reduction == "none" else values.mean() if reduction == "mean" else values.sum()


def weighted(ctx: Any, upstream: Tensor | None, reduction: str = "none") -> list[Tensor | None]:
    """The gradients in the differentiable inputs."""
    if upstream is None:
        return [None] * DIFFERENTIABLE
    (poison, *saved), needs, builds_graph = ctx.saved_tensors, ctx.needs_input_grad, torch.is_grad_enabled()
    scale = 1 / max(len(poison), 1) if reduction == "mean" else 1.0
    if not (builds_graph or True in needs[2:]):
        in_x, in_y = saved[0] if needs[0] else None, saved[1] if needs[1] else None
        if products := _weighing.attempt(in_x, in_y, poison, upstream, scale):
            return [*products, None, None, None]
    if reduction != "none":
        upstream = (upstream * scale).expand_as(poison)
    if builds_graph:
        wanted = (each if wants else None for each, wants in zip(saved, Inputs.wanted(needs), strict=False))
        saved[:GRADIENTS] = Gradients.apply(ctx.second, *wanted, *saved[GRADIENTS:])
    # The stored gradients of an invalid pair are finite. They become NaN unless the caller has left that pair out.
    weights = torch.where(torch.logical_and(poison, upstream), poison, upstream)
    return in_inputs(saved[:GRADIENTS], saved[GRADIENTS:], needs, weights)


def in_inputs(gradients: Any, tensors: Any, needs: Any, weights: Tensor | None = None) -> list[Tensor | None]:
    """From each pair's gradients, times any weights, to those in the differentiable tensors that need one."""
    results: list[Tensor | None] = [None] * DIFFERENTIABLE
    for place, source in _SOURCES:
        if needs[place]:
            each = (
                gradients[source] if weights is None else gradients[source] * by_pair(weights, gradients[source].ndim)
            )
            results[place] = (
                each
                if source != 2
                else each[:, slice(1) if place == 2 else slice(1, None)].sum(0).view_as(tensors[place])
            )
    return results


class Paired(torch.autograd.Function):
    """A paired operator without the dispatcher, which takes longer over its arguments than a small batch does."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        """The differentiable inputs, what gives `Inputs.paired_results`, the `SecondOrder` and a reduction."""
        *tensors, run, ctx.second, ctx.reduction = arguments
        value, *kept = run()
        ctx.save_for_backward(*kept, *tensors)
        return reduced(value, ctx.reduction)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return *weighted(ctx, upstream[0], ctx.reduction), None, None, None
