"""Differentiable losses for PyTorch. Series are always (batch, time, channels)."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError('cudtw.torch needs PyTorch: pip install ".[torch]" from the checkout of cudtw.') from error

from .._core.public import publish
from ._align import align, align_series, align_series_alignment, expected_alignment
from ._align_module import Align
from ._ctc import ctc_loss
from ._modules import SignatureMMD, SignatureScore, SoftDTW
from ._sequences import (
    affine_alignment,
    affine_alignment_value_and_grad,
    needleman_wunsch,
    needleman_wunsch_value_and_grad,
    smith_waterman,
    smith_waterman_value_and_grad,
)
from ._sharp import DilateResult, dilate_loss, sharp_dtw
from ._signature import (
    check_signature_grid,
    signature_gram,
    signature_kernel,
    signature_kernel_from_gram,
    signature_mmd2,
    signature_score,
)
from ._soft_dtw import cdist_soft_dtw, soft_dtw

__all__ = [
    "Align",
    "DilateResult",
    "SignatureMMD",
    "SignatureScore",
    "SoftDTW",
    "affine_alignment",
    "affine_alignment_value_and_grad",
    "align",
    "align_series",
    "align_series_alignment",
    "cdist_soft_dtw",
    "check_signature_grid",
    "ctc_loss",
    "dilate_loss",
    "expected_alignment",
    "needleman_wunsch",
    "needleman_wunsch_value_and_grad",
    "sharp_dtw",
    "signature_gram",
    "signature_kernel",
    "signature_kernel_from_gram",
    "signature_mmd2",
    "signature_score",
    "smith_waterman",
    "smith_waterman_value_and_grad",
    "soft_dtw",
]

publish(__name__)
