"""DTW, soft-DTW, sequence alignment and signature kernels, on the GPU where there is one."""

import importlib
from typing import TYPE_CHECKING, Any

from ._alignment.boundaries import partial_matching_options, subsequence_options
from ._alignment.sequences_api import (
    affine_alignment,
    affine_alignment_path,
    affine_alignment_value_and_grad,
    needleman_wunsch,
    needleman_wunsch_path,
    needleman_wunsch_value_and_grad,
    smith_waterman,
    smith_waterman_path,
    smith_waterman_value_and_grad,
)
from ._alignment.sharp_api import sharp_dtw, sharp_dtw_value_and_grad
from ._alignment.steps_api import (
    align,
    align_series,
    align_series_alignment,
    align_series_value_and_grad,
    align_value_and_grad,
    expected_alignment,
)
from ._alignment.substitution import substitution_scores
from ._config import show_config
from ._dtw.averaging_api import dtw_barycenter
from ._dtw.paths_api import dtw_path, dtw_warp
from ._dtw.search_api import subsequence_dtw, subsequence_search
from ._dtw.values_api import cdist_dtw, dtw
from ._gak import cdist_gak, gak
from ._input.tables import series_from_table
from ._public import publish
from ._results import (
    AlignmentAndValue,
    AllPairsGrad,
    KernelAllPairsGrad,
    KernelValueAndGrad,
    MatrixValueAndGrad,
    PathAndDistance,
    PathAndValue,
    SeriesDict,
    SeriesValueAndGrad,
    SubsequenceMatch,
    SubsequenceMatches,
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
from ._silhouette import silhouette_score
from ._soft_dtw.averaging_api import soft_dtw_barycenter
from ._soft_dtw.values_api import (
    cdist_soft_dtw,
    cdist_soft_dtw_vjp,
    soft_dtw,
    soft_dtw_alignment,
    soft_dtw_value_and_grad,
)

if TYPE_CHECKING:
    from .estimators import (
        DTWDistances,
        DTWKMeans,
        DTWNeighborsClassifier,
        DTWNeighborsRegressor,
        GAKGram,
        SeriesImputer,
        SeriesResampler,
        SeriesScaler,
        SignatureGram,
        SignatureKernelSVC,
        SoftDTWKMeans,
    )

__version__ = "0.1.0"

__all__ = [
    "AlignmentAndValue",
    "AllPairsGrad",
    "CoarseGridWarning",
    "DTWDistances",
    "DTWKMeans",
    "DTWNeighborsClassifier",
    "DTWNeighborsRegressor",
    "GAKGram",
    "KernelAllPairsGrad",
    "KernelValueAndGrad",
    "MatrixValueAndGrad",
    "PathAndDistance",
    "PathAndValue",
    "SeriesDict",
    "SeriesImputer",
    "SeriesResampler",
    "SeriesScaler",
    "SeriesValueAndGrad",
    "SignatureGram",
    "SignatureKernelSVC",
    "SoftDTWKMeans",
    "SubsequenceMatch",
    "SubsequenceMatches",
    "TwoSampleResult",
    "ValueAndGrad",
    "affine_alignment",
    "affine_alignment_path",
    "affine_alignment_value_and_grad",
    "align",
    "align_series",
    "align_series_alignment",
    "align_series_value_and_grad",
    "align_value_and_grad",
    "cdist_dtw",
    "cdist_gak",
    "cdist_soft_dtw",
    "cdist_soft_dtw_vjp",
    "dtw",
    "dtw_barycenter",
    "dtw_path",
    "dtw_warp",
    "expected_alignment",
    "gak",
    "higher_order_signature_gram",
    "higher_order_signature_mmd2",
    "needleman_wunsch",
    "needleman_wunsch_path",
    "needleman_wunsch_value_and_grad",
    "partial_matching_options",
    "series_from_table",
    "sharp_dtw",
    "sharp_dtw_value_and_grad",
    "show_config",
    "signature_gram",
    "signature_gram_vjp",
    "signature_kernel",
    "signature_kernel_from_gram",
    "signature_kernel_from_gram_value_and_grad",
    "signature_kernel_value_and_grad",
    "signature_mmd2",
    "signature_score",
    "signature_two_sample_test",
    "silhouette_score",
    "smith_waterman",
    "smith_waterman_path",
    "smith_waterman_value_and_grad",
    "soft_dtw",
    "soft_dtw_alignment",
    "soft_dtw_barycenter",
    "soft_dtw_value_and_grad",
    "subsequence_dtw",
    "subsequence_options",
    "subsequence_search",
    "substitution_scores",
]
_SUBMODULES = ("distributed", "estimators", "plot", "torch")

publish(__name__)


def __getattr__(name: str) -> Any:
    # These wait for first use, because what they need is optional, or slow to import.
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in __all__:
        from . import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
