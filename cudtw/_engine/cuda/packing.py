"""The copy of wide paths that kernels/costs/point_tiles.cuh reads."""

from collections.abc import Callable

from ..._core.job import Job, LinearIncrements
from .arguments import PackArguments, SweepArguments
from .costs import MOST_TILE_ROWS, PIECE_BYTES, real_name
from .runtime import WARP, Launcher


def pack(
    device: Launcher, job: Job, y_stride: int, arguments: SweepArguments, allocate: Callable[[int], int | None]
) -> None:
    """Fills in both sides' copies. `allocate` gives the address of so many bytes."""
    pieces = -(-job.x.channels * job.x.dtype.itemsize // PIECE_BYTES)
    as_steps = isinstance(job.measure.cost, LinearIncrements)
    for side, batch, stride in ((arguments.x, job.x, 1), (arguments.y, job.y, y_stride)):
        side.packed_points = -(-(len(batch.points) + MOST_TILE_ROWS) // stride) * stride
        side.packed = allocate(pieces * side.packed_points * PIECE_BYTES)
        own = PackArguments(side, len(batch.points), batch.channels, stride, as_steps)
        device.launch(f"pack_points<{real_name(batch.dtype)}>", -(-pieces * side.packed_points // WARP), own)
