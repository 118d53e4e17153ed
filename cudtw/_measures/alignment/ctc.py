"""Connectionist temporal classification as an alignment of frames with a target that has blanks around its labels.

The grid has a free row before the frames and one after, so that paths run from corner to corner. On a GPU,
kernels/labels.cu does what the loops over pairs do here.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..._algorithms.gradients import alignments
from ..._core.batch import Batch
from ..._core.graph import Edge, Gate, Graph, Minimum, Source, Tables, Weight
from ..._core.job import DEFAULT_MEMORY_BUDGET, GivenMatrix, Job, Layout, Measure, Network
from ..._engine.call import Call, require_budget
from ..._engine.cuda.arguments import BatchArguments, LabelArguments
from ..._engine.cuda.costs import real_name
from ..._engine.cuda.engine import CudaEngine
from ..._engine.cuda.recording import Recording, placeholder
from ..._engine.cuda.runtime import Gpu
from ..._engine.protocol import Engine
from .nodes import path_nodes

_STEP = Edge(Source.HERE, weight=Weight.ONE)
GRAPH = Graph(path_nodes({(1, 0): _STEP, (1, 1): _STEP, (1, 2): _STEP._replace(gate=Gate.COLUMN)}), Minimum.SOFT, 1)
_ROWS_OF_A_WARP = 4  # as in kernels/labels.cu
_ALIGNED_COLUMNS = 4  # so that a lane reads and writes its part of a row at once


class Labelling(NamedTuple):
    """The shapes of a call, and its options."""

    frames: int
    pairs: int
    classes: int
    most_labels: int  # no target is longer, unless it also outnumbers its frames
    label_room: int  # no target may be longer
    total_labels: int
    blank: int
    divides: bool  # by the target's length
    zero_infinity: bool

    @property
    def grid_shape(self) -> tuple[int, int, int]:
        return self.pairs, self.frames + 2, 2 * self.most_labels + 1


def on_host(
    engine: Engine,
    labelling: Labelling,
    log_probs: np.ndarray,
    targets: list[np.ndarray],
    frames: np.ndarray,
    gradient: bool,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each pair's loss and, if wanted, its gradient as (pairs, frames, classes)."""
    pairs, rows, columns = shape = labelling.grid_shape
    costs, open_columns, extended = np.zeros(shape, log_probs.dtype), np.zeros((pairs, columns), bool), []
    for pair, target in enumerate(targets):
        fits = len(target) <= frames[pair]
        extended.append(classes := np.full(2 * len(target) * fits + 1, labelling.blank))
        classes[1::2], costs[pair, 0, 0] = target[: len(classes) // 2], 0 if fits else np.inf
        costs[pair, 1 : frames[pair] + 1, : len(classes)] = -log_probs[: frames[pair], pair][:, classes]
        open_columns[pair, 2 : len(classes)] = classes[2:] != classes[:-2]

    points, starts, widths = (
        costs.reshape(-1, columns),
        rows * np.arange(pairs),
        np.array([*map(len, extended)], np.int64),
    )
    x, y = (Batch.of(points, starts, sizes, sizes) for sizes in (frames + 2, widths))
    call = Call(engine, x, y, Layout.PAIRED, False)
    measure = Measure(
        Network(GRAPH, 1.0, (), Tables(shape=(rows, columns, 0), open_columns=open_columns)), GivenMatrix()
    )
    divisors = np.maximum([len(target) * labelling.divides for target in targets], 1)
    if gradient:
        values, visits, _ = alignments(call, measure, (rows, columns), (-1 / divisors).astype(costs.dtype))
        in_classes = np.zeros((pairs, labelling.frames, labelling.classes), costs.dtype)
        for pair, classes in enumerate(extended):
            order, own = np.argsort(classes, kind="stable"), slice(frames[pair])
            present, firsts = np.unique(classes[order], return_index=True)
            in_classes[pair, own][:, present] = np.add.reduceat(visits[pair, 1:][own, order], firsts, 1, np.float64)
    else:
        values, in_classes = call.values(measure), None
    return np.where((values == np.inf) & labelling.zero_infinity, 0, values / divisors), in_classes


@functools.lru_cache(maxsize=1024)
def recorded(gpu: Gpu, dtype: np.dtype, labelling: Labelling, gradient: bool) -> Recording:
    """After its workspace, a replay takes the first eight pointers of `LabelArguments`."""
    (pairs, rows, columns), engine, recording = labelling.grid_shape, CudaEngine(gpu), Recording(gpu)
    stride = -(-columns // _ALIGNED_COLUMNS) * _ALIGNED_COLUMNS
    x, y = (Batch.of(np.empty((0, stride), dtype), None, None, np.full(pairs, room), False) for room in (rows, columns))
    job = Job(Measure(Network(GRAPH, 1.0), GivenMatrix()), x, y)
    if gradient:
        require_budget(engine, job, DEFAULT_MEMORY_BUDGET)
    sweep = engine.prepare(job, gradient, DEFAULT_MEMORY_BUDGET, extras=gradient)

    sizes = pairs * rows * stride * dtype.itemsize, 8 * pairs, 8 * pairs, 8 * pairs * labelling.most_labels
    workspaces = map(recording.workspace, (*sizes, pairs * stride, 8 * pairs))
    own = LabelArguments(*map(placeholder, range(1, 9)), *workspaces, *labelling, stride)
    arguments, warps = sweep.arguments, pairs * -(-rows // _ROWS_OF_A_WARP)
    arguments.x = BatchArguments(own.costs, lengths=own.rows, room=rows)
    arguments.y = BatchArguments(lengths=own.columns, room=columns)
    arguments.network.open_columns, arguments.network.columns = own.open_columns, stride
    arguments.values, arguments.values_are_double = own.totals, True
    # The visits replace the costs, each after the backward pass has last needed it.
    arguments.alignment, arguments.alignment_rows, arguments.alignment_columns = own.costs, rows, stride
    recording.launch(f"label_costs<{real_name(dtype)}>", warps, own)
    recording.sweep(sweep)
    recording.launch(f"label_results<{real_name(dtype)}>", warps, own)
    return recording
