"""Leaves out the pairs that cannot be near enough: those with too high a lower bound, and those abandoned on the way.

Any other pair is swept as usual, and so has its usual bits. A pair that ties with a cutoff is never left out.
"""

import numpy as np

from .._core.arrays import FLOAT64, Array, namespace, to_host
from .._core.batch import Batch
from .._core.job import Cutoffs, Layout, Selection
from .._engine.call import Call
from .._engine.protocol import Engine
from .bounds import Sketch, has_bounds, lower_bounds, sketch_series, sketch_work, without_envelope
from .entries import close, in_rows, least_in_stretches, smallest
from .measure import Measure, Symmetry

_ROW_CELLS = 16  # that a row takes beside its band
_LEAST_PAIR_CELLS = 512  # a smaller pair is swept as soon as it is pruned
_WITHOUT_A_BAND = 32
LARGER_BLOCKS = 4  # than usual, where bounds spare most pairs their sweep
_MOST_SKETCHING = 0.1  # as a share of all sweeps
_MOST_SELECTED = 0.9  # of the pairs, or the bounds have not helped
_RESTING_BLOCKS = 7  # that then go without them
_SMALL_PAIR = 16  # times the least. Smaller pairs start with a rest, beside which a vain try costs little
_SEEDS_FOR_A_NEIGHBOUR, _COLUMNS_FOR_A_SEED, _LEAST_COLUMNS_FOR_A_NEIGHBOUR = 16, 12, 3


def pair_work(measure: Measure, length: int, channels: int) -> int:
    """In cells times channels, roughly."""
    columns = length if measure.band.radius < 0 else min(2 * measure.band.radius + 1 + _ROW_CELLS, length)
    return length * columns * channels * measure.work


def is_worth_pruning(engine: Engine, measure: Measure, pairs: int, length: int, channels: int) -> bool:
    work = pair_work(measure, length, channels)
    least = _LEAST_PAIR_CELLS * _doubt(measure)
    return work >= least * channels and pairs * work >= engine.least_pruned_work and measure.is_prunable


def block_growth(measure: Measure) -> int:
    """Bounds are tight only within a band."""
    is_bounded = measure.is_prunable and measure.band.radius >= 0 and has_bounds(measure.sweep(FLOAT64))
    return LARGER_BLOCKS if is_bounded else 1


def rounded_up(count: int) -> int:
    """To one of four sizes in an octave, so that jobs of like sizes share a plan."""
    step = 1 << max(count.bit_length() - 3, 0)
    return -(-count // step) * step


def totals_within(call: Call, measure: Measure, cutoffs: Cutoffs, selection: Selection | None) -> Array:
    """Unchecked. A pair that is not selected is +inf, and one beyond its cutoff may be."""
    return measure.totals(call._replace(selection=selection, cutoffs=cutoffs, checks=False))


class Pruner:
    """For the blocks of one job, in which each series wants its k nearest, or without k all within its limit."""

    def __init__(self, measure: Measure, k: int | None) -> None:
        self._measure, self._k = measure, k
        self._resting: int | None = None  # blocks that are still to go without bounds
        self._sketched: tuple[Batch, Sketch] | None = None  # the latest rows, which most blocks share

    def values(self, call: Call, x_limits: Array, y_limits: Array, closed: Array) -> Array | None:
        """The distances of all pairs, with +inf for those that do not matter, or None if none does.

        The limits are the greatest distances that matter to each series. The last two may be None; `closed` marks
        pairs that never count.
        """
        if not self.pays(call):
            return close(self._measure.values(call), closed)
        cutoffs = Cutoffs(self._cutoffs(x_limits, call), None if y_limits is None else self._cutoffs(y_limits, call))
        return None if (totals := self.totals(call, cutoffs, closed)) is None else self._measure.finish(totals)

    def pays(self, call: Call) -> bool:
        pairs, length = call.x.size * call.y.size, call.y.summary.total // max(call.y.size, 1)
        has_enough_series = min(call.x.size, call.y.size) >= call.engine.least_pruned_side * _doubt(self._measure)
        return has_enough_series and is_worth_pruning(call.engine, self._measure, pairs, length, call.x.channels)

    def totals(self, call: Call, cutoffs: Cutoffs, closed: Array) -> Array | None:
        """Likewise, if it pays."""
        xp, measure, sweep = call.engine.xp, self._measure, self._measure.sweep(call.dtype)
        if self._resting is None:
            call.require_no_underflow(sweep)
            self._resting = _SMALL_PAIR * _LEAST_PAIR_CELLS // pair_work(measure, call.y.longest, 1)
        self._resting -= 1
        if self._resting >= 0 and measure.band.radius >= 0:  # where bounds fail in a band, abandoning does too
            return close(measure.totals(call), closed)
        lacks_cutoffs, known, selection = not _are_finite(cutoffs), None, None
        sketches = self._sketches(call) if self._resting < 0 else None
        if lacks_cutoffs and (seeds := self._seeds(call, sketches, closed)) is not None:
            known = close(totals_within(call, measure, cutoffs, _selection(seeds)), closed)
            cutoffs = self._lowered(call, cutoffs, known)
        if lacks_cutoffs and not _are_finite(cutoffs):
            return close(measure.totals(call), closed)  # which also explains an overflow
        wanted = None if known is None else ~seeds
        if sketches is not None:
            promising = _promising(close(lower_bounds(call.engine, *sketches, sweep), closed), cutoffs)
            wanted = promising if wanted is None else promising & wanted
        if wanted is not None and (selection := _selection(wanted)).most == 0:
            return known
        if sketches is not None and selection is not None and selection.most > _MOST_SELECTED * selection.mask.size:
            self._resting = _RESTING_BLOCKS
        totals = close(totals_within(call, measure, cutoffs, selection), closed)
        return totals if known is None else xp.minimum(totals, known, out=totals)

    def _cutoffs(self, limits: Array, call: Call) -> Array:
        return self._measure.cutoff_for(limits.astype(np.float64), call.dtype)

    def _sketches(self, call: Call) -> tuple[Sketch, Sketch] | None:
        """None unless the measure has bounds, the lengths are equal, and enough pairs share each sketch."""
        sweep, (rows, columns) = self._measure.sweep(call.dtype), (call.x.size, call.y.size)
        sketching = sketch_work(call.x.longest) * (rows + columns)
        is_even = call.x.shortest == call.x.longest == call.y.shortest == call.y.longest
        is_shared = sketching <= _MOST_SKETCHING * rows * columns * pair_work(self._measure, call.x.longest, 1)
        if not (is_even and is_shared and has_bounds(sweep)):
            return None
        job = self._measure.compared(call).job(sweep)
        if self._sketched is None or self._sketched[0] is not call.x:
            self._sketched = call.x, sketch_series(call.engine, job.x, sweep, call.budget)
        of_x = self._sketched[1]
        return of_x, of_x if job.y is job.x else sketch_series(call.engine, job.y, sweep, call.budget)

    def _seeds(self, call: Call, sketches: tuple[Sketch, Sketch] | None, closed: Array) -> Array:
        """Marks a few pairs in each row that are near without warping, or else any few. None if that would be most."""
        k, xp = self._k, call.engine.xp
        if k is None or call.y.size < _LEAST_COLUMNS_FOR_A_NEIGHBOUR * k:
            return None
        if sketches is None:
            guesses = xp.zeros((call.x.size, call.y.size), call.dtype)
        else:
            x, y = map(without_envelope, sketches)
            guesses = lower_bounds(call.engine, x, y, self._measure.sweep(call.dtype))
        count = min(max(call.y.size // _COLUMNS_FOR_A_SEED, k), _SEEDS_FOR_A_NEIGHBOUR * k)
        marks = xp.zeros(guesses.shape, bool)
        marks[xp.arange(len(marks))[:, None], least_in_stretches(close(guesses, closed), call.y.size // count)] = True
        return xp.ascontiguousarray(marks | marks.T) if call.layout is Layout.TRIANGLE else marks

    def _lowered(self, call: Call, cutoffs: Cutoffs, totals: Array) -> Cutoffs:
        """To each row's k-th least, and all that tie with it as a distance."""
        xp = call.engine.xp
        found = in_rows(totals, smallest(totals, self._k or 1)).max(axis=1)
        lowered = xp.minimum(cutoffs.x, self._cutoffs(self._measure.finish(found), call))
        return Cutoffs(lowered, lowered if call.layout is Layout.TRIANGLE else cutoffs.y)


def totals_of_nearest(call: Call, measure: Measure) -> Array:
    """As (series of y, series of x). In each row, any but the least may be +inf."""
    pruner, turned = Pruner(measure, 1), call._replace(x=call.y, y=call.x)
    if measure.symmetry is not Symmetry.MIRRORED or not pruner.pays(turned):
        return measure.totals(call).T
    return pruner.totals(turned, Cutoffs(call.engine.xp.full(call.y.size, np.inf)), None)


def _doubt(measure: Measure) -> int:
    """How many times larger a job must be to repay pruning. Without a band, cells are cheaper and bounds are loose."""
    return _WITHOUT_A_BAND if measure.band.radius < 0 else 1


def _promising(bounds: Array, cutoffs: Cutoffs) -> Array:
    """Marks the pairs whose bound is within their cutoff. Rounding that to the totals' type passes no total."""
    wanted = bounds <= cutoffs.x.astype(bounds.dtype)[:, None]
    if cutoffs.y is not None:
        wanted |= bounds <= cutoffs.y.astype(bounds.dtype)
    return wanted


def _are_finite(cutoffs: Cutoffs) -> bool:
    return all(each is None or np.isfinite(to_host(each)).all() for each in cutoffs)


def _selection(marks: Array) -> Selection:
    return Selection(marks, rounded_up(int(namespace(marks).count_nonzero(marks))))
