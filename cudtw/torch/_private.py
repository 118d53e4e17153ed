"""Each of torch's private interfaces that cudtw uses. They spare a small loss the dispatcher, and half of its time."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

# Whether something, such as a tracer, must see every operator.
has_dispatch_mode = is_in_torch_dispatch_mode
# Whether this runs inside one of torch.func's transforms.
is_transformed = torch._C._are_functorch_transforms_active
# As in torch's own compiled code: a tensor on the current GPU, from its shape, strides and dtype.
empty = torch._C._dynamo.guards._empty_strided_cuda  # type: ignore[attr-defined]
# What `with torch.cuda.device` does. The first gives the GPU that was current, for the second.
enter_gpu, leave_gpu = torch.cuda._exchange_device, torch.cuda._maybe_exchange_device


def bare_apply(function: Any) -> Callable[..., Any]:
    """An autograd function's `apply`, without the part that looks for torch.func's tensors."""
    return super(torch.autograd.Function, function).apply


def may_have_tangents() -> bool:
    """Whether this runs inside forward-mode differentiation."""
    return torch.autograd.forward_ad._current_level >= 0


def current_stream(gpu: int) -> int:
    """As in torch's own compiled code. The public function builds an object."""
    return torch._C._cuda_getCurrentRawStream(gpu)
