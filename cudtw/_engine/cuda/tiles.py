"""Plans and launches the kernels that fill the store of wide series, and that take their gradient from it."""

from typing import NamedTuple

from ..._core.rule import flag_name, real_name
from .arguments import SweepArguments
from .blueprint import Plan, Store, Tiling
from .costs import MOST_SINGLE_CHANNELS
from .launches import Recording
from .outline import Outline
from .runtime import WARP

GRADIENT_RUN = 256  # as in kernels/cuda/tiled_gradient.cu
_SQUARE = _SLICE = 16  # as in kernels/cuda/tiles/tile.cuh and kernels/cuda/pieces.cuh
_NO_SKEW = 31  # as in kernels/cuda/job.cuh
_MATRIX_MARGIN = 4  # as in kernels/cuda/costs/store.cuh
_FRAME_BYTES = 16  # as in kernels/cuda/tiles/pairs.cuh
_LEAST_WIDTH = 32
_TENSOR_GENERATION = 8
_MOST_DOUBLE_SLOWNESS = 4  # at which tensor cores in float64 beat plain float32


class _Arithmetic(NamedTuple):
    name: str  # in kernels/cuda/tiles/arithmetic.cuh
    sum_bytes: int
    cycles: float  # of a scheduler, for a channel of a warp's costs
    multiplies: bool = True

    @classmethod
    def directly(cls, sum_bytes: int, is_long: bool) -> "_Arithmetic":
        return cls(f"Directly<{_name(sum_bytes)}, {flag_name(is_long)}>", sum_bytes, 0.75 * sum_bytes, False)


_HALVES, _DOUBLES = _Arithmetic("InHalves", 4, 0.8), _Arithmetic("InDoubles", 8, 1.8)


class _Shape(NamedTuple):
    side: int  # this and the next two are the arguments of a `Tile` in kernels/cuda/tiles/tile.cuh
    tall: int
    wide: int
    resident: int  # blocks that must fit on a multiprocessor, which limits their registers

    @property
    def extents(self) -> tuple[int, int]:
        return self.side * self.tall * _SQUARE, self.side * self.wide * _SQUARE

    def blocks(self, matrices: int, rows: int, columns: int) -> int:
        return matrices * -(-rows // self.extents[0]) * -(-columns // self.extents[1])

    def shared_bytes(self, sum_bytes: int, fetched: tuple[int, int]) -> int:
        """With so many bytes fetched for a slice of each row, and of each column."""
        staged = (_SQUARE + 2) * sum_bytes
        return sum(extent * (staged + own) for extent, own in zip(self.extents, fetched, strict=True))


# By the size of a sum, from the largest. All but the last are for tensor cores.
_SHAPES = {
    4: (_Shape(2, 4, 4, 2), _Shape(2, 2, 2, 3), _Shape(1, 2, 2, 12)),
    8: (_Shape(2, 2, 2, 2), _Shape(1, 2, 2, 8)),
}


def store_for(job: Outline, width: int) -> Store:
    """For strips of that width."""
    cost = job.cost
    own_width = max(width >> cost.column_order, _LEAST_WIDTH)
    height, most_rows = (max(rows >> cost.row_order, 1) for rows in (job.height(width), job.most_rows))
    skew, shift = (0, _NO_SKEW) if cost.kind.on_segments else (WARP - 1, (width // WARP).bit_length() - 1)
    span = (own_width << cost.column_order) // width
    return Store(
        own_width,
        own_width * (1 + cost.sums_wider),
        height + skew,
        most_rows,
        shift,
        cost.lead,
        cost.longest_direct,
        span,
    )


def strip_bytes(job: Outline, store: Store) -> tuple[int, int]:
    """For each stored strip: in the store itself, and in a signature's static matrix."""
    cost, has_matrix = job.cost, job.cost.is_stored and job.cost.kind.on_segments
    cells = store.height * store.width * (cost.gradients or not has_matrix)
    matrix = (store.height + 1) * (store.width + _MATRIX_MARGIN) * has_matrix
    return cells * cost.stored_bytes, matrix * cost.stored_bytes


def frame_bytes(job: Outline) -> int:
    return (_FRAME_BYTES + _in_slices(job) * job.cost.dtype.itemsize) * _is_framed(job)


def cycles(job: Outline, cells: float) -> float:
    """For the costs of so many."""
    computing = cells / WARP * _in_slices(job) * _of_costs(job).cycles / job.schedulers
    return (computing + job.memory_cycles(2 * cells * job.cost.stored_bytes)) * job.cost.is_stored


def tilings(job: Outline, store: Store, pairs: int, strips: int) -> dict[str, Tiling]:
    """By their tasks, for launches of so many pairs and stored strips."""
    cost, size, found = job.cost, job.cost.dtype.itemsize, {}
    takes_steps, types = cost.kind.on_segments and not cost.kind.is_static, f"{cost.kind.term}, {real_name(cost.dtype)}"

    def tiling(
        start: str, way: _Arithmetic, flag: bool, extents: tuple[int, int, int], fetched: tuple[int, int]
    ) -> Tiling:
        shape = _shape_for(job, way, pairs, extents)
        tile = f"Tile<{shape.side}, {shape.tall}, {shape.wide}>"
        kernel = f"{start}, {way.name}, {tile}, {job.banding}, {flag_name(flag)}, {shape.resident}>"
        return Tiling(kernel, shape.blocks(*extents), shape.side**2, shape.shared_bytes(way.sum_bytes, fetched))

    if _is_framed(job):
        found["frames"] = Tiling(f"frame_pairs<{types}>", 1)
    if cost.is_stored:
        of_matrix = 1, store.height + 1, strips * store.width + _MATRIX_MARGIN
        extents = of_matrix if cost.kind.on_segments else (strips, store.height - (WARP - 1), store.width)
        fetched = _SLICE * size * (1 + takes_steps), _SLICE * size * (1 + takes_steps)
        found["costs"] = tiling(
            f"tiled_costs<{types}, {flag_name(cost.sums_wider)}",
            _of_costs(job),
            cost.kind.on_segments,
            extents,
            fetched,
        )
    for side, points in (("x", store.most_rows), ("y", strips * store.width)) if cost.gradients else ():
        extents, fetched = (1, points, cost.channels), (_SLICE * size, (_SLICE + 4 * takes_steps) * size)
        found[side] = tiling(f"tiled_gradient<{types}", _of_gradients(job), side == "x", extents, fetched)
    return found


def launch(recording: Recording, plan: Plan, task: str, arguments: SweepArguments) -> None:
    """If the plan has that task."""
    if (tiling := plan.tilings.get(task)) is not None:
        blocks = (arguments.pair_count - arguments.first_pair) * tiling.blocks
        recording.launch(tiling.kernel, blocks, arguments, tiling.warps, tiling.shared_bytes)


def _shape_for(job: Outline, way: _Arithmetic, pairs: int, extents: tuple[int, int, int]) -> _Shape:
    """Of those that fill the GPU, the one that stages the fewest points, since that takes most of the time."""
    *large, small = _SHAPES[way.sum_bytes]
    filling = [each for each in large if way.multiplies and pairs * each.blocks(*extents) >= job.gpu.multiprocessors]
    return min([*filling, small], key=lambda shape: shape.blocks(*extents) * sum(shape.extents))


def _of_costs(job: Outline) -> _Arithmetic:
    """It depends on no length or number of series, so neither do the bits of a cost."""
    cost = job.cost
    sum_bytes = 8 if cost.channels > MOST_SINGLE_CHANNELS else cost.stored_bytes
    if _has_products(job) and (cost.is_very_wide or cost.sums_wider):
        return _DOUBLES if sum_bytes == 8 else _HALVES
    return _Arithmetic.directly(sum_bytes, cost.is_very_wide)


def _of_gradients(job: Outline) -> _Arithmetic:
    is_faster = job.cost.dtype.itemsize == 8 or job.gpu.double_slowness <= _MOST_DOUBLE_SLOWNESS
    if _has_products(job) and is_faster:
        return _DOUBLES
    return _Arithmetic.directly(job.cost.dtype.itemsize, False)


def _has_products(job: Outline) -> bool:
    return job.cost.kind.multiplies and job.gpu.generation >= _TENSOR_GENERATION


def _is_framed(job: Outline) -> bool:
    return (job.cost.is_stored and _of_costs(job).multiplies) or (job.gradients and _of_gradients(job).multiplies)


def _in_slices(job: Outline) -> int:
    return -(-job.cost.channels // _SLICE) * _SLICE


def _name(size: int) -> str:
    return "float" if size == 4 else "double"
