"""Each of torch's private interfaces that cudtw uses. They spare a small loss the dispatcher, and half of its time."""

import torch
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

# Whether something, such as a tracer, must see every operator.
has_dispatch_mode = is_in_torch_dispatch_mode
# Whether this runs inside one of torch.func's transforms.
is_transformed = torch._C._are_functorch_transforms_active


def may_have_tangents() -> bool:
    """Whether this runs inside forward-mode differentiation."""
    return torch.autograd.forward_ad._current_level >= 0


def current_stream(gpu: int) -> int:
    """As in torch's own compiled code. The public function builds an object."""
    return torch._C._cuda_getCurrentRawStream(gpu)
