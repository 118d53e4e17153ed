"""Differentiable losses for PyTorch. Series are always (batch, time, channels)."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError('cudtw.torch needs PyTorch: pip install ".[torch]" from the checkout of cudtw.') from error

from ._functions import align, cdist_soft_dtw, soft_dtw
from ._modules import SoftDTW

__all__ = ["SoftDTW", "align", "cdist_soft_dtw", "soft_dtw"]
