"""Differentiable losses for PyTorch. Series are always (batch, time, channels)."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError('cudtw.torch needs PyTorch: pip install ".[torch]" from the checkout of cudtw.') from error

from ._modules import SignatureMMD, SignatureScore, SoftDTW
from ._signature import (
    check_signature_grid,
    signature_gram,
    signature_kernel,
    signature_kernel_from_gram,
    signature_mmd2,
    signature_score,
)
from ._soft_dtw import align, cdist_soft_dtw, soft_dtw

__all__ = [
    "SignatureMMD",
    "SignatureScore",
    "SoftDTW",
    "align",
    "cdist_soft_dtw",
    "check_signature_grid",
    "signature_gram",
    "signature_kernel",
    "signature_kernel_from_gram",
    "signature_mmd2",
    "signature_score",
    "soft_dtw",
]
