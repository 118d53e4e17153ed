"""Long series that may have gaps, and are read a chunk at a time, so that they may be larger than memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import FLOAT64, Array, fits_float32, namespace, to_host
from .._core.batch import Batch
from .._core.checks import one_of
from .._engine.protocol import Engine, Extents
from .batches import stated_lengths
from .devices import home_engine
from .given import Given

_CHUNK_VALUES = 2**22


class Recording(NamedTuple):
    name: str
    array: Array  # (points, channels), where and as it was given, without its padding
    omits_gaps: bool

    def own_dtype(self) -> np.dtype:
        return np.dtype(np.float32) if fits_float32([self.array.dtype]) else FLOAT64

    def load(self, engine: Engine, chunk: slice, dtype: np.dtype, window: int) -> tuple[Array, Array]:
        """As (channels, points), with 0 in the gaps. Then marks for the windows that touch one, if any does."""
        xp, part = engine.xp, self.array[chunk]
        if namespace(part) is np:
            part = np.ascontiguousarray(part, dtype)
        points = xp.ascontiguousarray(engine.put(part).T, dtype)
        if to_host(engine.validate_series(points.reshape(-1, 1), Extents(points.size))[1]).item() > 0:
            return points, None
        is_gap = ~xp.isfinite(points).all(axis=0)
        is_wrong = is_gap & xp.isfinite(engine.put(self.array[chunk])).all(axis=1) if self.omits_gaps else is_gap
        if is_wrong.any():
            remedy = 'Fill short gaps, as by cudtw.SeriesImputer, and skip long ones with nan_policy="omit".'
            raise ValueError(
                f"{self.name} contains NaN or inf (as {dtype}) at point {(chunk.start or 0) + int(is_wrong.argmax())}. "
                + ('Pass dtype="float64".' if self.omits_gaps else remedy)
            )
        before = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(is_gap)])
        return xp.where(is_gap, dtype.type(0), points), before[window:] > before[:-window]

    def pieces(self) -> np.ndarray:
        """The first point and the stop of each run between gaps, as rows."""
        xp, edge = namespace(self.array), namespace(self.array).zeros(1, bool)
        is_known = xp.concatenate([edge, xp.isfinite(self.array).all(axis=1), edge])
        return to_host(xp.flatnonzero(is_known[1:] != is_known[:-1])).reshape(-1, 2)

    def batches(self, engine: Engine, dtype: np.dtype) -> Iterator[Batch]:
        """All its points."""
        for first in range(0, len(self.array), step := max(_CHUNK_VALUES // self.array.shape[1], 1)):
            yield Batch.full(self.load(engine, slice(first, first + step), dtype, 1)[0][:, :, None])


def omits_gaps(nan_policy: Any) -> bool:
    return one_of(nan_policy, "nan_policy", "raise", "omit") == "omit"


def recordings(given: Given, lengths: Any, omits: bool) -> list[Recording]:
    found = []
    with home_engine(given.gpu).activated():
        stated = None if lengths is None else stated_lengths(given, lengths)
        for index, series in enumerate(given.arrays if given.is_list or given.is_single else given.data):
            array, name = series if series.ndim == 2 else series[:, None], given.series_name(index)
            length = stated[index] if stated is not None else len(array) if omits else _without_padding(array)
            if length == 0:
                raise ValueError(f"{name} is empty: it is all NaN padding.")
            found.append(Recording(name, array[:length], omits))
    return found


def with_zeros_in_gaps(given: Given) -> Given:
    with home_engine(given.gpu).activated():
        arrays = [namespace(each).where(np.isfinite(each), each, each.dtype.type(0)) for each in given.arrays]
    return Given(given.name, arrays if given.is_list else arrays[0], given.is_single)


def _without_padding(array: Array) -> int:
    """Its length. It is searched from its end, in growing steps."""
    stop, step = len(array), 1
    while stop > 0:
        first = max(stop - step, 0)
        if len(known := np.flatnonzero(~np.isnan(to_host(array[first:stop])).all(axis=1))) > 0:
            return first + int(known[-1]) + 1
        stop, step = first, min(64 * step, max(_CHUNK_VALUES // array.shape[1], 1))
    return 0
