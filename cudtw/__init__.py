"""DTW, soft-DTW, sequence alignment and signature kernels, on the GPU where there is one."""

import importlib
from typing import TYPE_CHECKING, Any

from ._api.align import (
    align,
    align_series,
    align_series_alignment,
    align_series_value_and_grad,
    align_value_and_grad,
    expected_alignment,
)
from ._api.barycenters import dtw_barycenter, soft_dtw_barycenter
from ._api.config import show_config
from ._api.cost import Cost
from ._api.dtw import cdist_dtw, dtw
from ._api.forced import forced_align
from ._api.gak import cdist_gak, gak
from ._api.higher_order import higher_order_signature_gram, higher_order_signature_mmd2
from ._api.letters import cdist_sequences, sequence_path, sequence_score
from ._api.metrics import accumulated_cost, alignment_path, cdist, distance
from ._api.paths import dtw_path, dtw_warp
from ._api.profile import discords, matrix_profile, motifs
from ._api.search import subsequence_dtw, subsequence_search
from ._api.sequences import (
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
from ._api.sharp_dtw import sharp_dtw, sharp_dtw_value_and_grad
from ._api.signature import signature_gram, signature_kernel, signature_kernel_from_gram, signature_kernel_grid
from ._api.signature_gradients import (
    signature_gram_vjp,
    signature_kernel_from_gram_value_and_grad,
    signature_kernel_value_and_grad,
)
from ._api.signature_statistics import signature_mmd2, signature_score, signature_two_sample_test
from ._api.silhouette import silhouette_score
from ._api.soft_dtw import cdist_soft_dtw, cdist_soft_dtw_vjp, soft_dtw, soft_dtw_alignment, soft_dtw_value_and_grad
from ._api.substitution import substitution_scores
from ._core.public import publish
from ._core.results import (
    AlignmentAndValue,
    AllPairsGrad,
    DilateResult,
    KernelAllPairsGrad,
    KernelValueAndGrad,
    LabelsAndScores,
    MatrixProfile,
    MatrixValueAndGrad,
    PathAndDistance,
    PathAndValue,
    ProfileWindows,
    SeriesDict,
    SeriesValueAndGrad,
    SubsequenceMatch,
    SubsequenceMatches,
    TwoSampleResult,
    ValueAndGrad,
)
from ._input.tables import series_from_table
from ._measures.alignment.boundaries import partial_matching_options, subsequence_options
from ._measures.signature.coarseness import CoarseGridWarning

if TYPE_CHECKING:
    from .estimators import (
        DTWDistances,
        DTWKMeans,
        DTWKMedoids,
        DTWNeighbors,
        DTWNeighborsClassifier,
        DTWNeighborsRegressor,
        GAKGram,
        KernelKMeans,
        SequenceGram,
        SeriesImputer,
        SeriesResampler,
        SeriesScaler,
        SignatureFeatures,
        SignatureGram,
        SignatureKernelSVC,
        SoftDTWKMeans,
    )

__version__ = "0.2.0"

__all__ = [
    "AlignmentAndValue",
    "AllPairsGrad",
    "CoarseGridWarning",
    "Cost",
    "DTWDistances",
    "DTWKMeans",
    "DTWKMedoids",
    "DTWNeighbors",
    "DTWNeighborsClassifier",
    "DTWNeighborsRegressor",
    "DilateResult",
    "GAKGram",
    "KernelAllPairsGrad",
    "KernelKMeans",
    "KernelValueAndGrad",
    "LabelsAndScores",
    "MatrixProfile",
    "MatrixValueAndGrad",
    "PathAndDistance",
    "PathAndValue",
    "ProfileWindows",
    "SequenceGram",
    "SeriesDict",
    "SeriesImputer",
    "SeriesResampler",
    "SeriesScaler",
    "SeriesValueAndGrad",
    "SignatureFeatures",
    "SignatureGram",
    "SignatureKernelSVC",
    "SoftDTWKMeans",
    "SubsequenceMatch",
    "SubsequenceMatches",
    "TwoSampleResult",
    "ValueAndGrad",
    "accumulated_cost",
    "affine_alignment",
    "affine_alignment_path",
    "affine_alignment_value_and_grad",
    "align",
    "align_series",
    "align_series_alignment",
    "align_series_value_and_grad",
    "align_value_and_grad",
    "alignment_path",
    "cdist",
    "cdist_dtw",
    "cdist_gak",
    "cdist_sequences",
    "cdist_soft_dtw",
    "cdist_soft_dtw_vjp",
    "discords",
    "distance",
    "dtw",
    "dtw_barycenter",
    "dtw_path",
    "dtw_warp",
    "expected_alignment",
    "forced_align",
    "gak",
    "higher_order_signature_gram",
    "higher_order_signature_mmd2",
    "matrix_profile",
    "motifs",
    "needleman_wunsch",
    "needleman_wunsch_path",
    "needleman_wunsch_value_and_grad",
    "partial_matching_options",
    "sequence_path",
    "sequence_score",
    "series_from_table",
    "sharp_dtw",
    "sharp_dtw_value_and_grad",
    "show_config",
    "signature_gram",
    "signature_gram_vjp",
    "signature_kernel",
    "signature_kernel_from_gram",
    "signature_kernel_from_gram_value_and_grad",
    "signature_kernel_grid",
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
_SUBMODULES = ("distributed", "estimators", "jax", "plot", "torch")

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
