"""The one form that all series take once they are inside."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, namespace, running_starts, to_host

_TYPICAL_LENGTHS = 16
_FEW_SERIES = 4096  # whose lengths are compared sooner as bytes


class LengthSummary(NamedTuple):
    """What planning asks about a batch, worked out once."""

    shortest: int
    longest: int
    total: int
    typical: tuple[int, ...]  # evenly spread over the sorted lengths

    @classmethod
    def of(cls, bounds: np.ndarray, exact: bool) -> "LengthSummary":
        ordered = np.sort(bounds) if len(bounds) > 0 else np.ones(1, int)
        typical = tuple(ordered[:: -max(len(ordered) // _TYPICAL_LENGTHS, 1)].tolist())
        shortest, longest = int(ordered[0]), typical[0]
        if shortest == longest:
            return cls(shortest if exact else 1, longest, longest * len(bounds), (longest,))
        return cls(shortest if exact else 1, longest, int(ordered.sum()), typical)


class BatchShape(NamedTuple):
    """Stands for a batch while a job is planned."""

    size: int
    point_count: int
    channels: int
    dtype: np.dtype
    summary: LengthSummary

    @property
    def longest(self) -> int:
        return self.summary.longest


class Batch(NamedTuple):
    """Series as runs of one table of points, so that ragged data needs no padding and a selection no copy."""

    points: Array  # (N, d), contiguous; rows that belong to no series may hold anything
    listed_starts: Array | None  # (B,) int64, or None if each series has the same room
    listed_lengths: Array | None  # (B,) int64, not positive for a series that cannot be used; None if all are full
    bounds: np.ndarray  # (B,) on the host, for planning: no length is greater
    exact: bool  # whether the bounds are the lengths; finding out on a GPU takes a synchronisation
    summary: LengthSummary

    @classmethod
    def of(cls, points: Array, starts: Array, lengths: Array, bounds: np.ndarray, exact: bool = True) -> "Batch":
        if exact and (count := len(bounds)) <= _FEW_SERIES and bounds.tobytes() == bounds[:1].tobytes() * count != b"":
            return cls(points, starts, lengths, bounds, True, _equal_lengths(count, int(bounds[0]))[2])
        return cls(points, starts, lengths, bounds, exact, LengthSummary.of(bounds, exact))

    @classmethod
    def packed(cls, points: Array, lengths: np.ndarray) -> "Batch":
        """Series of these lengths, laid end to end in `points`."""
        xp = namespace(points)
        local_lengths = xp.full(len(lengths), lengths[0], np.int64) if _are_equal(lengths) else xp.asarray(lengths)
        return cls.of(points, local_starts(points, lengths), local_lengths, lengths)

    @classmethod
    def stacked(cls, array: Array) -> "Batch":
        """The series of a (B, T, d) array."""
        count, length, channels = array.shape
        points = namespace(array).ascontiguousarray(array).reshape(count * length, channels)
        return cls.packed(points, np.full(count, length, np.int64))

    @classmethod
    def of_widths(
        cls, rows: "Batch", widths: Array | None, bounds: np.ndarray | None = None, exact: bool = True
    ) -> "Batch":
        """The second batch of a job on matrices, which gives only their widths. By default they are full."""
        if bounds is None:
            return cls(rows.points, rows.listed_starts, widths, *_equal_lengths(rows.size, rows.channels))
        return cls.of(rows.points, rows.listed_starts, widths, bounds, exact)

    @classmethod
    def full(cls, array: Array) -> "Batch":
        """As `stacked`, but with no launch and no array besides, until something asks for the starts or the lengths."""
        count, length, channels = array.shape
        points = namespace(array).ascontiguousarray(array).reshape(count * length, channels)
        return cls(points, None, None, *_equal_lengths(count, length))

    @property
    def starts(self) -> Array:
        if self.listed_starts is None:
            return namespace(self.points).arange(0, len(self.points), self.room or 1, dtype=np.int64)
        return self.listed_starts

    @property
    def lengths(self) -> Array:
        if self.listed_lengths is None:
            return namespace(self.points).full(self.size, self.longest, np.int64)
        return self.listed_lengths

    @property
    def room(self) -> int:
        """The rows of each series, with its padding, or 0 if the starts are listed."""
        return len(self.points) // max(self.size, 1) if self.listed_starts is None else 0

    @property
    def size(self) -> int:
        return len(self.bounds)

    @property
    def channels(self) -> int:
        return self.points.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.points.dtype

    @property
    def longest(self) -> int:
        return self.summary.longest

    @property
    def shortest(self) -> int:
        return self.summary.shortest

    def without_arrays(self) -> Any:
        rows, channels = self.points.shape
        return BatchShape(len(self.bounds), rows, channels, self.points.dtype, self.summary)

    def with_lengths(self, lengths: Array) -> "Batch":
        """None of them may be over its bound."""
        return self._replace(listed_lengths=lengths)

    def known_lengths(self) -> np.ndarray:
        return self.bounds if self.exact else to_host(self.lengths)

    def take(self, index: np.ndarray | slice) -> "Batch":
        if isinstance(index, slice) and index.indices(self.size) == (0, self.size, 1):
            return self
        local = index if isinstance(index, slice) else namespace(self.points).asarray(index)
        return Batch.of(self.points, self.starts[local], self.lengths[local], self.bounds[index], self.exact)

    def astype(self, dtype: np.dtype | type) -> "Batch":
        return self._replace(points=self.points.astype(dtype, copy=False))

    def moved(self, move: Callable[[Array], Array]) -> "Batch":
        points, starts, lengths = (None if array is None else move(array) for array in self[:3])
        return Batch(points, starts, lengths, self.bounds, self.exact, self.summary)

    def compacted(self) -> "Batch":
        """The same series with no other points between them. Needs exact bounds."""
        series, position = number_points(self.points, self.bounds)
        return Batch.packed(self.points[self.starts[series] + position], self.bounds)

    def by_channel(self) -> "Batch":
        """Each channel of each series in turn, as a series of its own."""
        xp, (rows, channels) = namespace(self.points), self.points.shape
        points, starts = xp.ascontiguousarray(self.points.T), self.starts[:, None] + rows * xp.arange(channels)
        lengths, bounds = self.lengths.repeat(channels), self.bounds.repeat(channels)
        return Batch.of(points.reshape(-1, 1), starts.ravel(), lengths, bounds, self.exact)

    def resting(self) -> "Batch":
        """Every series made as long as the longest, by repeating its last point."""
        xp = namespace(self.points)
        position = xp.minimum(xp.arange(self.longest), xp.maximum(self.lengths - 1, 0)[:, None])
        batch = Batch.stacked(self.points[self.starts[:, None] + position])
        return batch.with_lengths(xp.where(self.lengths > 0, batch.lengths, 0))

    def joined(self, *others: "Batch") -> "Batch":
        xp, parts = namespace(self.points), (self, *others)
        starts = lengths = None
        if not all(part.room == self.room > 0 for part in parts):
            firsts = itertools.accumulate((len(part.points) for part in parts), initial=0)
            starts = xp.concatenate([part.starts + first for part, first in zip(parts, firsts, strict=False)])
        if starts is not None or any(part.listed_lengths is not None for part in parts):
            lengths = xp.concatenate([part.lengths for part in parts])
        points, bounds = (
            xp.concatenate([part.points for part in parts]),
            np.concatenate([part.bounds for part in parts]),
        )
        return Batch.of(points, starts, lengths, bounds, all(part.exact for part in parts))

    def repeated(self, count: int) -> "Batch":
        """So many copies of a batch of one, each with points of its own."""
        xp, rows = namespace(self.points), len(self.points)
        starts, lengths = self.starts + rows * xp.arange(count), xp.tile(self.lengths, count)
        return Batch.of(xp.tile(self.points, (count, 1)), starts, lengths, self.bounds.repeat(count), self.exact)

    def resampled(self, length: int) -> Array:
        """Every series stretched to one length by linear interpolation, as a (B, length, d) array."""
        xp = namespace(self.points)
        last = xp.maximum(self.lengths - 1, 0)[:, None]
        position = xp.arange(length) * last / max(length - 1, 1)
        before = position.astype(np.int64)
        share = (position - before).astype(self.dtype)[:, :, None]
        first = self.points[self.starts[:, None] + before]
        second = self.points[self.starts[:, None] + xp.minimum(before + 1, last)]
        return first + share * (second - first)


@functools.lru_cache(maxsize=256)
def _equal_lengths(count: int, length: int) -> tuple[np.ndarray, bool, LengthSummary]:
    return np.broadcast_to(np.int64(length), count), True, LengthSummary(length, length, count * length, (length,))


def _are_equal(sizes: np.ndarray) -> bool:
    return len(sizes) > 0 and sizes.min() == sizes.max() > 0


def local_starts(like: Array, sizes: np.ndarray) -> Array:
    """Of runs of these sizes laid end to end, on the device of `like`."""
    xp = namespace(like)
    # Equal ones need no copy from the host, which a CUDA graph could not repeat.
    if _are_equal(sizes):
        return xp.arange(0, int(sizes.sum()), int(sizes[0]), dtype=np.int64)
    return xp.asarray(running_starts(sizes)[:-1])


def number_points(like: Array, sizes: np.ndarray) -> tuple[Array, Array]:
    """For runs of these sizes laid end to end: each point's run, and its position there, on the device of `like`."""
    xp = namespace(like)
    point, starts = xp.arange(int(sizes.sum())), local_starts(like, sizes)
    series = xp.searchsorted(starts, point, side="right") - 1
    return series, point - starts[series]
