"""What the signature estimators share: fitting the kernel's scales, and comparing with the series they keep."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._core.arrays import Array, to_host
from .._core.checks import flag, one_of
from .._core.job import Layout
from .._engine.call import Call
from .._input.calls import Caller, validated
from .._input.given import Given
from .._measures.signature.measure import Signature, chosen_solver, foreign_options
from .._measures.signature.scheme import Scheme
from .._measures.signature.values import auto_values, kernel_values, quickly_normalized
from ._base import KeepingEstimator

UNIT_VARIANCE_END = math.sqrt(12)  # of a channel that runs evenly from 0
_SAMPLE_SIZE = 32
_WANTED_MEDIAN = 0.05  # best on average when cross-validated on six training sets of the UCR and UEA archives
_OCTAVES = (-12.0, 20.0)  # of the scale, around the variance of the points
_BISECTIONS = 12
_SEARCH_RTOL = 1e-2


class SignatureEstimator(KeepingEstimator):
    static_kernel: str
    rbf_scale: float | str
    solver: str | None
    rtol: float
    dyadic_order: int | tuple[int, int] | None
    stencil: str | None
    degree: int | None
    depth: int | None
    order: int | None
    normalize: bool | str
    standardize: bool
    add_time: bool
    end_time: float
    lead_lag: bool
    basepoint: bool

    @contextmanager
    def _training(self, given: Given, used: np.ndarray | None = None) -> Iterator[tuple[Call, Caller]]:
        """Fits the scales, and gives the raw series that are used, against themselves."""
        is_auto = isinstance(self.rbf_scale, str) and one_of(self.rbf_scale, "rbf_scale", "auto") == "auto"
        kernel = self._kernel(1.0 if is_auto else self.rbf_scale)
        with validated(given, given, Layout.TRIANGLE, self._options(), kernel.work_per_point) as (call, caller):
            call = call.mapped(lambda batch: (batch if used is None else batch.take(used)).compacted())
            self.mean_, self.scale_ = np.zeros(call.x.channels), np.ones(call.x.channels)
            if flag(self.standardize, "standardize"):
                self.mean_, self.scale_ = _moments(call.x.points)
            self.rbf_scale_ = kernel.rbf_scale if kernel.radial else None
            if is_auto and self.rbf_scale_ is not None:
                sample = np.linspace(0, call.x.size - 1, min(call.x.size, _SAMPLE_SIZE)).round().astype(int)
                wide = call.mapped(lambda batch: batch.take(sample).compacted().astype(np.float64))
                self.rbf_scale_ = _scale_for_wanted_median(self._standardized(wide), kernel)
            yield call, caller

    def _gram_against_kept(self, given: Given) -> Array:
        repeats = self._kernel(1.0).work_per_point
        with validated(given, self._kept(), Layout.ALL_PAIRS, self._options(), repeats) as (call, caller):
            return caller.array(self._gram(call))

    def _gram(self, call: Call) -> Array:
        kernel = self._kernel(self.rbf_scale_ or 1.0)
        return kernel_values(self._standardized(call), kernel, warns=False)

    def _kernel(self, scale: float | str) -> Scheme:
        # A grid search may set the options of one solver while it tries another.
        foreign = foreign_options(chosen_solver(self.solver, self.dyadic_order, self.stencil))
        own = {name: value for name, value in vars(self).items() if name not in foreign}
        return Signature.picked(own | {"rbf_scale": scale}).scheme

    def _standardized(self, call: Call) -> Call:
        mean, scale = (call.engine.put(moment.astype(call.dtype)) for moment in (self.mean_, self.scale_))
        return call.mapped(lambda batch: batch._replace(points=(batch.points - mean) / scale))


def _moments(points: Array) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and standard deviation. A constant channel gets a deviation of 1."""
    mean, deviation = to_host(points.mean(axis=0, dtype=np.float64)), to_host(points.std(axis=0, dtype=np.float64))
    if not np.isfinite(deviation).all():
        raise OverflowError("The variance of X overflows float64. Scale the series down.")
    varies = to_host(points.min(axis=0) < points.max(axis=0))
    if (varies & (deviation**2 < np.finfo(np.float64).tiny)).any():
        raise OverflowError("The variance of a channel of X underflows float64. Scale the series up.")
    return mean, np.where(varies, deviation, 1.0)


def _scale_for_wanted_median(call: Call, kernel: Scheme) -> float:
    """Bisects for the scale at which a typical pair of paths is neither alike nor unrelated."""
    paths = kernel.paths(call)._replace(checks=False)
    spread = float(paths.x.points.var(axis=0).sum()) or 1.0
    if paths.x.size < 2:
        return spread
    rough, off_diagonal = kernel._replace(normalize=True, by_level=False), np.triu_indices(paths.x.size, 1)
    low, high = (math.log2(spread) + octaves for octaves in _OCTAVES)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        tried = rough._replace(rbf_scale=2**middle, tolerance=_SEARCH_RTOL)
        gram = auto_values(call, tried) if kernel.is_auto else quickly_normalized(paths, tried)
        kernels = to_host(gram)[off_diagonal]
        # Too small a scale makes every path unlike the others, and can overflow.
        is_large_enough = np.isfinite(kernels).all() and np.median(kernels) >= _WANTED_MEDIAN
        low, high = (low, middle) if is_large_enough else (middle, high)
    return 2**high
