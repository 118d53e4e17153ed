"""An all-pairs job as tiles that any process can compute, and a fingerprint that tells it from other jobs."""

import hashlib
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._algorithms.pairwise.blocks import Blocks, Describe, Pairwise
from .._algorithms.pairwise.matrix import filled
from .._api.dtw import cdist_dtw
from .._api.gak import cdist_gak, describe_gak
from .._api.signature import signature_gram
from .._api.soft_dtw import cdist_soft_dtw
from .._core.arrays import to_host
from .._core.checks import picked
from .._input.batches import as_batch
from .._input.calls import Options
from .._input.given import Given
from .._input.series import read_collection
from .._measures.dtw import describe_dtw
from .._measures.signature.coarseness import warning_sparingly
from .._measures.signature.kernel import KernelOptions
from .._measures.signature.values import describe_gram
from .._measures.soft_dtw import describe_soft_dtw

_MEASURES: dict[Callable[..., Any], Describe] = {
    cdist_dtw: describe_dtw,
    cdist_soft_dtw: describe_soft_dtw,
    cdist_gak: describe_gak,
    signature_gram: describe_gram,
}
_NOT_OPTIONS = ("X", "Y", "out", "progress")
_NOT_IN_FINGERPRINT = ("x_lengths", "y_lengths", "dtype", "device", "n_jobs", "check_finite")
_TILE_WORK = 2**36  # seconds on a core, and enough to keep a GPU busy
_TILE_SIZES, _FEWEST_CHUNKS, _SMALL_TILE = (16, 4096), 8, 64


class Chunk(NamedTuple):
    """Some series of one argument."""

    name: str
    first: int
    series: Any
    lengths: np.ndarray | None

    def given(self) -> Given:
        return Given(self.name, read_collection(self.series, self.name).data, first=self.first)


class Recipe(NamedTuple):
    """All of a job but its series."""

    measure: Callable[..., Any]
    arguments: dict[str, Any]
    may_be_tiny: bool = True  # the series as a whole. If so, each tile looks at its own.

    @classmethod
    def of(cls, measure: Any, options: Mapping[str, Any]) -> "Recipe":
        function = next((each for each in _MEASURES if measure is each or measure == each.__name__), None)
        if function is None:
            raise ValueError(
                f"measure must be one of {', '.join(each.__name__ for each in _MEASURES)}, whose entries each depend "
                f"on two series alone, not {getattr(measure, '__name__', measure)!r}."
            )
        defaults = _defaults(function)
        for name in options.keys() - defaults.keys():
            raise TypeError(f"{name} is not an option of {function.__name__} on a cluster.")
        # Dask's own threads fill a worker's cores.
        return cls(function, {**defaults, "n_jobs": 1, **options})

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.arguments["dtype"])

    @property
    def pairwise(self) -> Pairwise:
        return _MEASURES[self.measure](self.arguments, self.dtype)

    def tile_size(self, x_shape: tuple[int, ...], y_shape: tuple[int, ...]) -> int:
        side = math.sqrt(_TILE_WORK / (x_shape[1] * y_shape[1] * x_shape[2] * self.pairwise.repeats))
        shared = max(-(-max(x_shape[0], y_shape[0]) // _FEWEST_CHUNKS), _SMALL_TILE)
        return min(int(np.clip(side, *_TILE_SIZES)), shared)

    def tile(self, x: Chunk, y: Chunk | None = None) -> np.ndarray:
        """Without `y`, a tile on the diagonal."""
        given, pairwise = x.given(), self.pairwise
        if y is not None and y.name == x.name:
            pairwise = pairwise._replace(values=pairwise.off_diagonal)
        options = picked(Options, self.arguments)._replace(x_lengths=x.lengths, y_lengths=y and y.lengths)
        blocks = Blocks(given, given if y is None else y.given(), options, lambda dtype: pairwise)
        if not self.may_be_tiny:
            blocks.is_tiny = bool
        with warning_sparingly():
            return to_host(filled(blocks))

    def digest(self, chunk: Chunk) -> bytes:
        """Of the series' points and lengths, whatever form and padding they came in."""
        batch = as_batch(chunk.given(), self.dtype, chunk.lengths, self.arguments["check_finite"])
        points = to_host(batch.compacted().points).astype(self.dtype.newbyteorder("<"))
        return hashlib.sha256(np.array([batch.channels, *batch.bounds], "<i8").tobytes() + points.tobytes()).digest()

    def fingerprint(self, x_digests: list[bytes], y_digests: list[bytes] | None = None) -> dict[str, Any]:
        options = recorded_options(self.measure.__name__, self.arguments)
        X, Y = (None if each is None else hashlib.sha256(b"".join(each)).hexdigest() for each in (x_digests, y_digests))
        return {"measure": self.measure.__name__, "options": options, "dtype": self.dtype.name, "X": X, "Y": Y}


def recorded_options(measure: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Every option, so that a default that changes later cannot change what a store means."""
    if measure == signature_gram.__name__:
        arguments = {**arguments, **picked(KernelOptions, arguments).spelt_out()._asdict()}
    return {name: np.asarray(value).tolist() for name, value in arguments.items() if name not in _NOT_IN_FINGERPRINT}


def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: parameter.default for name, parameter in parameters.items() if name not in _NOT_OPTIONS}
