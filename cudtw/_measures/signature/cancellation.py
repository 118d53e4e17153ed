"""Finds the pairs whose kernel may grow inside the grid and then cancel, and measures a fixed scheme's error there.

A pair's swing `g` is such that errors are magnified by about `I0(g)**2`. For a path that goes out and back, with
itself, it is the path's length.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import FLOAT64, to_host
from ..._core.batch import Batch
from ..._core.job import Layout
from ..._engine.call import Call
from ..._engine.protocol import PathSizes
from .ladder import Ladder
from .rules import GIVEN_INCREMENTS, Truncated
from .scheme import Scheme, increments_of

LARGEST_ERROR = 0.1  # relative to max(1, kernel)
_HARMLESS_SWING = 4  # which magnifies about a hundredfold
_FEWEST_SUSPECTS, _MOST_SUSPECTS, _PAIRS_FOR_A_SUSPECT = 4, 16, 64
_NUDGE = 1 + 2.0**-30  # makes all else round differently, so that float64 shows its own errors
_BLOCK_MATRICES = 2**12
_PIECES = 16  # on each side of a given matrix: a rough path's single steps add up to far more than it swings


class Pairs(NamedTuple):
    paths: Call
    in_x: np.ndarray
    in_y: np.ndarray
    swings: np.ndarray
    is_pooled: bool = False  # then both count through the paths of x, and then those of y


class Errors(NamedTuple):
    """Relative to max(1, kernel)."""

    of_rounding: float = 0.0
    of_grid: float = 0.0
    is_beyond_float64: bool = False


def swinging_paths(paths: Call, kernel: Scheme, sizes: PathSizes, any_two: bool) -> Pairs | None:
    # A radial kernel's feature space has no long chords, but along a path it grows about as these would.
    unit = math.sqrt(kernel.radial.stretch / (2 * float(kernel.rbf_scale))) if kernel.radial else 1
    if not unit * sizes.detour.max(initial=0) > _HARMLESS_SWING:
        return None
    detours, chords = unit * sizes.detour, unit * sizes.chord
    in_x, in_y, first_y = np.arange(paths.x.size), np.arange(paths.y.size), paths.x.size
    if any_two:
        paths, first_y = paths._replace(layout=Layout.ALL_PAIRS), 0
        in_x = in_y = np.arange(paths.x.size + paths.y.size * (paths.y is not paths.x))
    # A normalised kernel is about as right as those of its paths with themselves.
    if paths.layout is Layout.PAIRED or kernel.normalize:
        in_x, in_y = np.broadcast_arrays(in_x, in_y)
    else:
        sides = (_extremes(detours[own], chords[own]) for own in (in_x, first_y + in_y))
        in_x, in_y = (each.ravel() for each in np.meshgrid(*sides))
        if any_two or paths.x is paths.y:
            in_x, in_y = in_x[in_x <= in_y], in_y[in_x <= in_y]
    of_y = first_y + in_y
    swings = np.sqrt(np.fmax(detours[in_x] * detours[of_y] - chords[in_x] * chords[of_y], 0))
    return Pairs(paths, in_x, in_y, swings, any_two and paths.y is not paths.x)


def swinging_matrices(matrices: Call) -> Pairs:
    rows, columns, xp = matrices.x, matrices.y, matrices.engine.xp
    pieces, sums = min(max(rows.longest, columns.longest), _PIECES), xp.empty(rows.size)
    for first in range(0, rows.size, _BLOCK_MATRICES):
        block = slice(first, first + _BLOCK_MATRICES)
        down, across = ((each.lengths[block, None] - 1) * xp.arange(pieces + 1) // pieces for each in (rows, columns))
        corners = rows.points[(rows.starts[block, None] + down)[:, :, None], across[:, None, :]]
        sums[block] = abs(increments_of(corners)).sum(axis=(1, 2))
    index = np.arange(rows.size)
    return Pairs(matrices, index, index, np.sqrt(to_host(sums)))


def suspects_among(pairs: Pairs | None, kernel: Scheme, increment: float) -> Pairs | None:
    """Those that swing most, if they may be off. This needs no GPU."""
    if pairs is None:
        return None
    paths, sizes = pairs.paths, (pairs.paths.x.size, pairs.paths.y.size)
    count = (
        len(pairs.swings) if paths.layout is Layout.PAIRED else sum(sizes) ** 2 if pairs.is_pooled else math.prod(sizes)
    )
    count = max(count // _PAIRS_FOR_A_SUSPECT, _FEWEST_SUSPECTS)
    worst = [pair for pair in _largest(pairs.swings)[:count] if _may_be_off(pairs, pair, kernel, increment)]
    return pairs._replace(in_x=pairs.in_x[worst], in_y=pairs.in_y[worst], swings=pairs.swings[worst]) if worst else None


def measured_errors(pairs: Pairs | None, kernel: Scheme) -> Errors:
    """Against the solver "auto". Small errors count as none."""
    if pairs is None:
        return Errors()
    x, y = (pairs.paths.x.joined(pairs.paths.y),) * 2 if pairs.is_pooled else (pairs.paths.x, pairs.paths.y)
    x, y = x.take(pairs.in_x), y.take(pairs.in_y)
    suspects = pairs.paths._replace(x=x, y=y, layout=Layout.PAIRED, checks=False)
    x = _nudged(x)
    y = y._replace(points=x.points, listed_starts=x.starts) if kernel.cost is GIVEN_INCREMENTS else _nudged(y)
    wide = suspects._replace(x=x, y=y)

    given = _logarithms(suspects, kernel)
    if isinstance(kernel.rule, Truncated):  # which is what its grid defines
        error = _error(given, _logarithms(wide, kernel), kernel.normalize)
        return Errors(error if error > LARGEST_ERROR else 0)
    exact = to_host(Ladder(wide._replace(checks=True), kernel.as_reference(), is_hard=True).solve().values)
    if (np.isnan(exact) & np.isfinite(given)).any():
        return Errors(is_beyond_float64=True)
    if _error(given, exact, kernel.normalize) <= LARGEST_ERROR:
        return Errors()
    unrounded = _logarithms(wide, kernel)
    return Errors(_error(given, unrounded, kernel.normalize), _error(unrounded, exact, kernel.normalize))


def _largest(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:_MOST_SUSPECTS]


def _extremes(detours: np.ndarray, chords: np.ndarray) -> np.ndarray:
    """It takes one path that comes back, and one that is long."""
    return np.union1d(_largest(detours - chords), _largest(detours))


def _nudged(batch: Batch) -> Batch:
    """A copy in float64 of these series alone."""
    lengths = batch.known_lengths()
    own = Batch.of(batch.points, batch.starts, batch.lengths, lengths).compacted().astype(FLOAT64)
    own.points[...] *= _NUDGE
    return own


def _may_be_off(pairs: Pairs, pair: int, kernel: Scheme, increment: float) -> bool:
    if not pairs.swings[pair] > _HARMLESS_SWING:
        return False
    swing, error = min(pairs.swings[pair], 1e6), float(np.finfo(pairs.paths.dtype).eps)
    if isinstance(kernel.rule, Truncated):
        level = min(int(swing), kernel.rule.depth)
    else:
        level = int(swing)
        error += (increment / kernel.cells_per_point) ** (kernel.convergence / 2)
    # The largest level of the kernel of a line of that length.
    return math.log(error / LARGEST_ERROR) + 2 * (level * math.log(swing) - math.lgamma(level + 1)) > 0


def _logarithms(pairs: Call, kernel: Scheme) -> np.ndarray:
    """The inverse hyperbolic sine of each raw kernel."""
    values = to_host(pairs.values(kernel.sweep(pairs.dtype, rescaled=kernel.normalize), FLOAT64))
    return values if kernel.normalize and not isinstance(kernel.rule, Truncated) else np.arcsinh(values)


def _error(logarithms: np.ndarray, exact: np.ndarray, is_normalized: bool) -> float:
    """Overflow has an error of its own, and counts as none."""
    gaps = abs(logarithms - exact)
    # A kernel that is too small by a factor needs few orders more, and normalising removes most of that factor.
    is_short = (abs(logarithms) > 1) & (exact / logarithms > 1)
    errors = np.where(is_short, 0 if is_normalized else gaps, np.expm1(np.minimum(gaps, 200)))
    return float(errors[np.isfinite(gaps)].max(initial=0))
