"""DTW, soft-DTW and signature kernels, on the GPU where there is one."""

from typing import TYPE_CHECKING, Any

from ._barycenter import soft_dtw_barycenter
from ._dtw import cdist_dtw, dtw
from ._gak import cdist_gak, gak
from ._signature import signature_gram, signature_kernel
from ._soft_dtw import (
    AlignmentAndValue,
    ValueAndGrad,
    cdist_soft_dtw,
    soft_dtw,
    soft_dtw_alignment,
    soft_dtw_value_and_grad,
)

if TYPE_CHECKING:
    from .estimators import SignatureGram, SignatureKernelSVC, SoftDTWKMeans

__version__ = "0.1.0"

__all__ = [
    "AlignmentAndValue",
    "SignatureGram",
    "SignatureKernelSVC",
    "SoftDTWKMeans",
    "ValueAndGrad",
    "cdist_dtw",
    "cdist_gak",
    "cdist_soft_dtw",
    "dtw",
    "gak",
    "signature_gram",
    "signature_kernel",
    "soft_dtw",
    "soft_dtw_alignment",
    "soft_dtw_barycenter",
    "soft_dtw_value_and_grad",
]


def __getattr__(name: str) -> Any:
    # Only the estimators get here. They wait for first use because scikit-learn is slow to import.
    if name in __all__:
        from . import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
