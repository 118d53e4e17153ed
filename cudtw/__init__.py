"""DTW, soft-DTW and signature kernels, on the GPU where there is one."""

import importlib
from typing import TYPE_CHECKING, Any

from ._align import align, align_value_and_grad
from ._barycenter import soft_dtw_barycenter
from ._dtw import cdist_dtw, dtw
from ._gak import cdist_gak, gak
from ._results import (
    AlignmentAndValue,
    AllPairsGrad,
    KernelGramGrad,
    KernelValueAndGrad,
    MatrixValueAndGrad,
    TwoSampleResult,
    ValueAndGrad,
)
from ._signature.coarseness import CoarseGridWarning
from ._signature.gradients_api import (
    signature_gram_vjp,
    signature_kernel_from_gram_value_and_grad,
    signature_kernel_value_and_grad,
)
from ._signature.higher_order_api import higher_order_signature_gram, higher_order_signature_mmd2
from ._signature.statistics_api import signature_mmd2, signature_score, signature_two_sample_test
from ._signature.values_api import signature_gram, signature_kernel, signature_kernel_from_gram
from ._soft_dtw import cdist_soft_dtw, cdist_soft_dtw_vjp, soft_dtw, soft_dtw_alignment, soft_dtw_value_and_grad

if TYPE_CHECKING:
    from .estimators import SignatureGram, SignatureKernelSVC, SoftDTWKMeans

__version__ = "0.1.0"

__all__ = [
    "AlignmentAndValue",
    "AllPairsGrad",
    "CoarseGridWarning",
    "KernelGramGrad",
    "KernelValueAndGrad",
    "MatrixValueAndGrad",
    "SignatureGram",
    "SignatureKernelSVC",
    "SoftDTWKMeans",
    "TwoSampleResult",
    "ValueAndGrad",
    "align",
    "align_value_and_grad",
    "cdist_dtw",
    "cdist_gak",
    "cdist_soft_dtw",
    "cdist_soft_dtw_vjp",
    "dtw",
    "gak",
    "higher_order_signature_gram",
    "higher_order_signature_mmd2",
    "signature_gram",
    "signature_gram_vjp",
    "signature_kernel",
    "signature_kernel_from_gram",
    "signature_kernel_from_gram_value_and_grad",
    "signature_kernel_value_and_grad",
    "signature_mmd2",
    "signature_score",
    "signature_two_sample_test",
    "soft_dtw",
    "soft_dtw_alignment",
    "soft_dtw_barycenter",
    "soft_dtw_value_and_grad",
]


def __getattr__(name: str) -> Any:
    # These wait for first use, because torch and scikit-learn are slow to import.
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    if name in __all__:
        from . import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
