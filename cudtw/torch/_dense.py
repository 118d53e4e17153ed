"""Second derivatives in two series, by way of their whole matrix of costs."""

import math
from typing import Any

import torch
from torch import Tensor

from .._algorithms.gradients import Wanted
from .._measures.costs import LEAST_LOG
from ._autograd import Results
from ._inputs import Inputs

_PADDING = 0.5  # within every cost's domain


def _costs(cost: str, x: Tensor, y: Tensor) -> Tensor:
    """The costs, from float64 points. Only "l1" and "euclidean" hold a number for each channel."""
    if cost == "bce":
        logs = (part.clamp(min=math.exp(LEAST_LOG)).log() for part in (x, 1 - x))
        return -(torch.cat(list(logs), dim=2) @ torch.cat([y, 1 - y], dim=2).mT)
    if cost == "neg_dot":
        return -(x @ y.mT)
    if cost == "cosine":
        x, y = (side * _power(side.square().sum(2, keepdim=True), -0.5) for side in (x, y))
        return 1 - x @ y.mT
    if cost in ("l1", "euclidean"):
        apart = x[:, :, None] - y[:, None]
        return apart.abs().sum(3) if cost == "l1" else _power(apart.square().sum(3), 0.5)
    x, y = x - x[:, :1].detach(), y - x[:, :1].detach()  # an offset would cost digits
    squares = x.square().sum(2)[:, :, None] + y.square().sum(2)[:, None] - 2 * x @ y.mT
    return squares if cost == "sqeuclidean" else squares / 2


def _power(squares: Tensor, exponent: float) -> Tensor:
    """At 0 it is 0, and so are its derivatives."""
    return squares.where(squares > 0, 1).pow(exponent) * (squares > 0)


def _lengths(series: Tensor, lengths: Tensor | None, device: torch.device) -> Tensor:
    if lengths is None:
        return torch.full(series.shape[:1], series.shape[1], device=device)
    return lengths.to(device, non_blocking=device.type == "cuda")


def curvature(on_costs: Any, inputs: Inputs, tangents: Results, wanted: Wanted) -> Results:
    """As `Networks.curvature`, from that of the same problem on matrices."""
    assert inputs.y is not None
    series, dtype = (inputs.x, inputs.y), inputs.x.dtype
    lengths = inputs.x_lengths, inputs.y_lengths
    home = inputs.x.device if any(each is not None and each.is_cuda for each in lengths) else torch.device("cpu")
    sizes = torch.stack([_lengths(*side, home) for side in zip(series, lengths, strict=True)], dim=1)
    points = [side.detach().double().requires_grad_() for side in series]
    with torch.enable_grad(), torch.autocast(inputs.x.device.type, enabled=False):
        inside = [
            (torch.arange(side.shape[1], device=side.device) < _lengths(side, own, side.device)[:, None])[:, :, None]
            for side, own in zip(series, lengths, strict=True)
        ]
        # An invalid pair's tangents are NaN or 0, and its results must be the same.
        clean = (side.where(mask & side.isfinite(), _PADDING) for side, mask in zip(points, inside, strict=True))
        costs = _costs(inputs.options.cost, *clean)
        matrices = inputs._replace(x=costs.detach().to(dtype), y=None, x_lengths=sizes, y_lengths=None)
        with torch.no_grad():
            in_costs = on_costs.run(matrices, Wanted(y=False))[2].double().requires_grad_()
        first = torch.autograd.grad(costs, points, in_costs, create_graph=True)
        along: Any = sum(
            (gradient * (0 if tangent is None else tangent)).sum()
            for gradient, tangent in zip(first, tangents, strict=False)
        )
        moved, *bent = torch.autograd.grad(along, [in_costs, *points], retain_graph=True, materialize_grads=True)
    in_matrices = moved.to(dtype), None, *tangents[2:]
    curved, _, *rest = on_costs.curvature(matrices, in_matrices, wanted._replace(x=True, y=False))
    pulled = torch.autograd.grad(costs, points, curved.double())
    return *((a + b).to(dtype) for a, b in zip(pulled, bent, strict=True)), *rest
