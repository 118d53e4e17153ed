"""scikit-learn estimators."""

from ._kmeans import SoftDTWKMeans
from ._signature import SignatureGram, SignatureKernelSVC

__all__ = ["SignatureGram", "SignatureKernelSVC", "SoftDTWKMeans"]
