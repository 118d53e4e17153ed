"""From a measure, its options and the tensors that have been read, to a loss."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .._algorithms.measure import Measure
from .._api.cost import Cost
from .._autodiff.inputs import DIFFERENTIABLE, Inputs, wanted_for
from .._autodiff.operation import Request
from .._core.arrays import FLOAT64
from .._core.checks import one_of, plain
from .._engine.call import as_budget
from ._operators import apply, needs_of

_LEARNABLE = "gamma", "warp_penalty", "rbf_scale", "step_weights", "step_penalties"


def checked_reduction(reduction: str) -> str:
    return one_of(reduction, "reduction", "mean", "sum", "none")


def checked_budget(memory_budget: Any) -> int | None:
    return None if memory_budget is None else as_budget(memory_budget)


def reduced(values: Tensor, reduction: str) -> Tensor:
    return values if checked_reduction(reduction) == "none" else values.mean() if reduction == "mean" else values.sum()


def request_for(
    operation: str, kind: type[Measure], options: tuple[Any, ...], memory_budget: Any, inputs: Inputs
) -> Request:
    """The measure checks the options when the operation runs."""
    wanted = wanted_for(needs_of(inputs[:DIFFERENTIABLE]))
    return Request(operation, kind.name, plain(options), checked_budget(memory_budget), wanted)


def paired_loss(kind: type[Measure], options: tuple[Any, ...], memory_budget: Any, inputs: Inputs) -> Tensor:
    return apply(request_for("paired", kind, options, memory_budget, inputs), *inputs)[0]


def all_pairs_loss(
    kind: type[Measure],
    options: tuple[Any, ...],
    memory_budget: Any,
    inputs: Inputs,
    has_memo: bool = False,
    is_wide: bool = False,
) -> Tensor:
    request = request_for("all_pairs", kind, options, memory_budget, inputs)
    return apply(Request(*request[:4], (False,) * 4, is_wide, has_memo and any(request.wanted)), *inputs)[0]


def hold(module: nn.Module, options: Mapping[str, Any]) -> None:
    """Keeps each as a parameter, a buffer or a plain value."""
    for name, value in options.items():
        if not _is_learnt(name, value):
            setattr(module, name, value if isinstance(value, Cost) else plain(value))
        elif isinstance(value, nn.Parameter):
            module.register_parameter(name, value)
        else:
            module.register_buffer(name, value)


def require_valid(kind: type[Measure], options: Mapping[str, Any]) -> None:
    """So that a module's mistake shows when it is made, and not at the first step."""
    if not torch.compiler.is_compiling():
        kind(**{name: value for name, value in options.items() if not _is_learnt(name, value)}).sweep(FLOAT64)


def _is_learnt(name: str, value: Any) -> bool:
    return name in _LEARNABLE and isinstance(value, Tensor)
