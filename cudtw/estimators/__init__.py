"""scikit-learn estimators."""

from .._core.public import publish
from ._kernel_kmeans import KernelKMeans
from ._kmeans import DTWKMeans, SoftDTWKMeans
from ._kmedoids import DTWKMedoids
from ._matrices import DTWDistances, GAKGram
from ._neighbors import DTWNeighborsClassifier, DTWNeighborsRegressor
from ._preparing import SeriesImputer, SeriesResampler, SeriesScaler
from ._searching import DTWNeighbors
from ._sequences import SequenceGram
from ._signature import SignatureGram, SignatureKernelSVC
from ._signature_features import SignatureFeatures

__all__ = [
    "DTWDistances",
    "DTWKMeans",
    "DTWKMedoids",
    "DTWNeighbors",
    "DTWNeighborsClassifier",
    "DTWNeighborsRegressor",
    "GAKGram",
    "KernelKMeans",
    "SequenceGram",
    "SeriesImputer",
    "SeriesResampler",
    "SeriesScaler",
    "SignatureFeatures",
    "SignatureGram",
    "SignatureKernelSVC",
    "SoftDTWKMeans",
]

publish(__name__)
