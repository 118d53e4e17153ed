"""The copy of wide paths that kernels/cuda/costs/point_tiles.cuh reads."""

from typing import Any

from ..._core.job import Job
from ..._core.rule import real_name
from .arguments import PackArguments, SweepArguments
from .costs import MOST_TILE_ROWS, PIECE_BYTES
from .launches import Recording
from .runtime import WARP


def pack(recording: Recording, job: Job, y_stride: int, arguments: SweepArguments) -> None:
    """Fills in both sides' copies."""
    pieces, kind = -(-job.x.channels * job.x.dtype.itemsize // PIECE_BYTES), job.sweep.cost.kind
    sides: Any = (arguments.x, job.x, 1), (arguments.y, job.y, y_stride)
    for side, batch, stride in sides:
        side.packed_points = -(-(batch.point_count + MOST_TILE_ROWS) // stride) * stride
        side.packed = recording.scratch(pieces * side.packed_points * PIECE_BYTES)
        own = PackArguments(side, batch.point_count, batch.channels, stride, kind.on_segments and not kind.is_static)
        recording.launch(f"pack_points<{real_name(batch.dtype)}>", -(-pieces * side.packed_points // WARP), own)
