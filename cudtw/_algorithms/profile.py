"""Each window's nearest neighbour among those of a recording: the matrix profile (Yeh et al., 2016)."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.arrays import Array, Series, to_host
from .._core.batch import Batch
from .._core.checks import flag
from .._core.job import Layout
from .._core.progress import progress_bar
from .._engine.call import Call, are_tiny, as_budget
from .._input.calls import Caller, Options, opened
from .._input.given import common_dtype
from .._input.recordings import omits_gaps, recordings
from .._input.series import matched_to, read_single, require_time_before_channels
from .._input.times import require_even_times
from .measure import Measure, Symmetry
from .neighbors import Nearest
from .pairwise.blocks import Pairs
from .pruning import pair_work
from .windows import Windows

Found = tuple[np.ndarray, np.ndarray]  # distances, and where the neighbours start; +inf and -1 for none
_EXCLUSION_ZONES_IN_A_WINDOW = 4  # as in stumpy


@dataclass
class Join:
    """The windows of x against those of y, which may be x."""

    x: Windows
    y: Windows
    x_starts: np.ndarray  # of those that touch no gap
    y_starts: np.ndarray
    measure: Measure
    budget: int
    advance: Callable[[int], None]  # by pairs

    @property
    def is_symmetric(self) -> bool:
        """Then all against all take only half the pairs."""
        return self.y is self.x and self.measure.symmetry is Symmetry.MIRRORED

    def blank(self, count: int) -> Nearest:
        return Nearest(self.x.engine, self.measure, count, 1, self.x.dtype)

    def nearest(self, rows: np.ndarray, columns: np.ndarray, ceilings: np.ndarray | None = None) -> Found:
        """Among windows with these sorted starts. A distance above its ceiling may not be the least."""
        nearest = self.blank(len(rows))
        nearest.ceilings = None if ceilings is None else self.x.engine.put(ceilings)
        for _ in self.steps(nearest, rows, columns):
            pass
        return found_in(nearest, columns)

    def steps(self, nearest: Nearest, rows: np.ndarray, columns: np.ndarray) -> Iterator[None]:
        """A block at a time."""
        engine, room = self.x.engine, self.x.room(self.measure, self.budget, sides=2)
        is_half = rows is columns and self.is_symmetric
        height = min(math.isqrt(room.swept_pairs), room.windows)
        width = height if is_half else min(room.swept_pairs // max(min(height, len(rows)), 1), room.windows)
        local_rows, local_columns = engine.put(rows), engine.put(columns)
        for down in _cuts(len(rows), height):
            x = self.x.at(local_rows[down])
            for across in _cuts(down.stop if is_half else len(columns), width):
                y = x if is_half and across == down else self.y.at(local_columns[across])
                layout, origin = Layout.TRIANGLE if y is x else Layout.ALL_PAIRS, (down.start, across.start)
                call = Call(engine, x, y, layout, budget=self.budget, origin=origin, is_tiny=lambda: self._is_tiny)
                block = Pairs(down, across, call, has_mirror=is_half and y is not x)
                nearest.take(block, self._excluded(rows[down], columns[across]))
                self.advance(x.size * y.size * (1 + block.has_mirror))
                yield

    @cached_property
    def _is_tiny(self) -> bool:
        return not self.x.normalize and are_tiny(Batch.full(each.points[:, :, None]) for each in (self.x, self.y))

    def _excluded(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        """Marks the trivial matches of a window with nearly itself, if there are any."""
        zone, put = -(-self.x.length // _EXCLUSION_ZONES_IN_A_WINDOW), self.x.engine.put
        if self.y is not self.x or rows[0] - zone > columns[-1] or rows[-1] + zone < columns[0]:
            return None
        own, others = put(rows)[:, None], put(columns)
        return (own - zone <= others) & (others <= own + zone)


@contextmanager
def joined(
    x: Series,
    other: Series | None,
    window: int,
    measure: Measure,
    normalize: bool,
    nan_policy: str,
    options: Options,
    progress: bool,
    title: str,
) -> Iterator[tuple[Join, Caller]]:
    """Of a user's recordings, on an active engine."""
    require_even_times(x, "x")
    require_even_times(other, "other")
    given = [read_single(x, "x")]
    given += [] if other is None else [matched_to(read_single(other, "other"), given[0])]
    caller, length = Caller(given[0], given[-1], common_dtype(options.dtype, *given)), int(window)
    require_time_before_channels(caller.x)
    both = [recordings(each, None, omits_gaps(nan_policy))[0] for each in given]
    for each in (each for each in both if len(each.array) < length):
        raise ValueError(f"window is {length}, but {each.name} has only {len(each.array)} points.")
    work = len(both[0].array) * len(both[-1].array) * pair_work(measure, length, caller.x.shape[2])
    with opened(caller, options, work) as engine:
        windows, starts = [], []
        for each in both:
            dtype = each.own_dtype() if flag(normalize, "normalize") else caller.dtype
            points, closed = each.load(engine, slice(None), dtype, length)
            windows.append(Windows(engine, points, length, bool(normalize), caller.dtype))
            starts.append(
                np.arange(points.shape[1] - length + 1) if closed is None else np.flatnonzero(~to_host(closed))
            )
        with progress_bar(progress, title, len(starts[0]) * len(starts[-1]), "pair") as advance:
            budget = as_budget(options.memory_budget)
            yield Join(windows[0], windows[-1], starts[0], starts[-1], measure, budget, advance), caller


def found_in(nearest: Nearest, columns: np.ndarray) -> Found:
    return to_host(nearest.distances)[:, 0], np.append(columns, -1)[to_host(nearest.indices)[:, 0]]


def _cuts(count: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]
