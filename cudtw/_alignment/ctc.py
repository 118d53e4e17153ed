"""Connectionist temporal classification as an alignment of frames with a target that has blanks around its labels.

The grid has a free row before the frames and one after, so that paths run from corner to corner.
"""

import numpy as np

from .._arrays import Array
from .._batch import Batch
from .._call import Call
from .._gradients import alignments
from .._graph import Edge, Gate, Graph, Minimum, Source, Tables, Weight
from .._job import Engine, GivenMatrix, Labelling, Layout, Measure, Network
from .steps import path_nodes

_STEP = Edge(Source.HERE, weight=Weight.ONE)
_GRAPH = Graph(path_nodes({(1, 0): _STEP, (1, 1): _STEP, (1, 2): _STEP._replace(gate=Gate.COLUMN)}), Minimum.SOFT, 1)


def ctc(
    engine: Engine, labelling: Labelling, bounds: tuple[np.ndarray, np.ndarray], gradient: bool, budget: int
) -> tuple[Array, Array | None]:
    """Each pair's loss, and its gradient as (pairs, frames, classes). `bounds` are on the frames and the labels."""
    grid = engine.label_costs(labelling)
    count, rows, columns = grid.costs.shape
    points = grid.costs.reshape(count * rows, columns)
    x = Batch.of(points, grid.sizes[0], grid.sizes[1], bounds[0] + 2, exact=False)
    y = Batch.of(points, grid.sizes[0], grid.sizes[2], 2 * bounds[1] + 1, exact=False)
    tables = Tables(shape=(rows, columns, 0), open_columns=grid.open_columns)
    call, measure = (
        Call(engine, x, y, Layout.PAIRED, False, budget),
        Measure(Network(_GRAPH, 1.0, (), tables), GivenMatrix()),
    )
    if not gradient:
        return call.values(measure), None
    values, visits, _ = alignments(call, measure, (rows, columns))
    return values, engine.sum_by_label(labelling, grid._replace(costs=visits))
