"""Best local scores of all pairs, for two sequences at a time, as kernels/cuda/twins.cuh takes them."""

from dataclasses import dataclass, field

import numpy as np

from ..._core.arrays import FLOAT64, Array
from ..._core.cost import CostKind, CostSource
from ..._core.graph import Tables
from ..._core.job import Job, Layout, Selection, Sweep
from ..._core.rule import NO_TABLES, Rule, RuleType, Usage
from ..._engine.call import Call

_FLOOR = 1024  # as in kernels/cuda/twins.cuh
_MOST_ROWS = 32  # of a profile in shared memory
_LEAST_CELLS = 2**29  # below these, pairing the sequences takes longer than it saves
SURE_BELOW = 2**15 - 2**7 - _FLOOR


@dataclass(frozen=True)
class BestTwins(Rule):
    """Its parameters are the scores for opening and for extending a gap."""

    parameters: tuple[float, float] = field()
    tables: Tables = NO_TABLES

    def as_type(self, usage: Usage) -> RuleType:
        return RuleType("BestTwins", 16, 0, 2, 8, knows_cells=True)


def suits(call: Call, table: np.ndarray, gaps: tuple[float, float]) -> bool:
    """For whole scores."""
    is_large = call.layout is not Layout.PAIRED and call.x.summary.total * call.y.summary.total >= _LEAST_CELLS
    fits = len(table) <= _MOST_ROWS and abs(table).max() < 2**7 and -_FLOOR <= gaps[0] <= gaps[1]
    return call.engine.has_paired_integers and is_large and call.x.exact and call.x.size > 1 and bool(fits)


def scores(call: Call, table: np.ndarray, gaps: tuple[float, float]) -> Array:
    """In float64. Those that reach `SURE_BELOW` may have overflowed."""
    engine, xp, count = call.engine, call.engine.xp, call.x.size
    order = np.argsort(-call.x.bounds, kind="stable")
    # The last of an odd number is its own twin.
    firsts, twins = (call.x.take(order[np.minimum(np.arange(0, count, 2) + side, count - 1)]) for side in (0, 1))
    notes = xp.stack([twins.starts, twins.lengths], axis=1)
    tables = Tables(shape=(len(table), table.shape[1], 0), scores=engine.put(table.astype(np.int8)), x_notes=notes)
    source = CostSource(CostKind(f"TwinLetters<{len(table)}>::Source", None, looks_up=True, lane_bytes=len(table)))
    job, ranks = (
        Job(Sweep(BestTwins(gaps, tables), source), firsts, call.y, Layout.ALL_PAIRS),
        engine.put(order.argsort()),
    )
    if call.layout is Layout.TRIANGLE:
        mask = xp.arange(0, count, 2)[:, None] <= ranks
        job = job._replace(selection=Selection(mask, firsts.size * (count + 1 - firsts.size)))
    words = engine.values(job, FLOAT64, call.budget)
    words = words if job.selection is None else xp.where(job.selection.mask, words, 0)
    found = xp.stack([words % 2**16, words // 2**16], axis=1).reshape(-1, call.y.size)[ranks]
    return found if job.selection is None else xp.maximum(found, found.T)
