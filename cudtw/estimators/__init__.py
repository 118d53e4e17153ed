"""scikit-learn estimators."""

from .._core.public import publish
from ._kmeans import DTWKMeans, SoftDTWKMeans
from ._matrices import DTWDistances, GAKGram
from ._neighbors import DTWNeighborsClassifier, DTWNeighborsRegressor
from ._preparing import SeriesImputer, SeriesResampler, SeriesScaler
from ._signature import SignatureGram, SignatureKernelSVC

__all__ = [
    "DTWDistances",
    "DTWKMeans",
    "DTWNeighborsClassifier",
    "DTWNeighborsRegressor",
    "GAKGram",
    "SeriesImputer",
    "SeriesResampler",
    "SeriesScaler",
    "SignatureGram",
    "SignatureKernelSVC",
    "SoftDTWKMeans",
]

publish(__name__)
