"""The copy of wide paths that kernels/costs/point_tiles.cuh reads."""

from .._arrays import Array, namespace
from .catalogue import MOST_TILE_ROWS

_PIECE_BYTES = 16


def packed(points: Array, as_steps: bool, stride: int) -> Array:
    """(piece, point, channel), where the points 0, stride, 2 * stride, ... come first, then 1, stride + 1, ..."""
    xp, (count, channels), piece = namespace(points), points.shape, _PIECE_BYTES // points.dtype.itemsize
    runs, pieces = -(-(count + MOST_TILE_ROWS) // stride), -(-channels // piece)
    table = xp.zeros((runs * stride, pieces * piece), points.dtype)
    if as_steps:
        xp.subtract(points[1:], points[:-1], out=table[: count - 1, :channels])
    else:
        table[:count, :channels] = points
    ordered = table.reshape(runs, stride, pieces, piece).transpose(2, 1, 0, 3)
    return xp.ascontiguousarray(ordered).reshape(pieces, runs * stride, piece)
