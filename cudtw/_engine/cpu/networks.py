"""The rule of any graph. It lays each cell's inputs out on a desk, and calls what cells.py compiled.

States, records and adjoints are blocks, so one compiled sweep serves all graphs.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._core.graph import CellList, Gate, Report, Tangent, Weight
from ..._core.job import Sweep
from ..._core.rule import gamma_range
from . import cells
from .jit import inlined, inner
from .runs import Run
from .spans import Span, as_doubles
from .vectors import Vector, as_double, call_at, converted, full_like, load, number_in, size_of, store, width_of

_CORNER, _LISTED, _TURN, _COLUMN = (cells.GATES + gate for gate in (Gate.CORNER, Gate.LISTED, Gate.TURN, Gate.COLUMN))


class _Fields(NamedTuple):
    """Those of `Tables` are flat, and empty for None."""

    step_code: int
    split_code: int
    desk: np.ndarray  # (vector, lane)
    end_places: np.ndarray  # where each lane's present cell is among the listed ends
    blanks: np.ndarray  # a state that no path reaches, and then no adjoint
    record_bytes: int
    parts: int  # of a number
    sign: float  # of the value
    has_turns: bool
    has_skew: bool
    weighs: bool  # whether the backward pass needs the costs
    looks_up: bool  # whether any cell has inputs besides its cost
    rows: int
    columns: int
    slots: int
    report_slots: int
    starts: CellList
    ends: CellList
    weights: np.ndarray
    open_columns: np.ndarray
    tangents: np.ndarray  # (pair, parameter)
    cost_tangents: np.ndarray
    weight_tangents: np.ndarray
    offsets: np.ndarray
    end_totals: np.ndarray
    end_seeds: np.ndarray
    reports: np.ndarray


@inner
def _find(listed: CellList, i: int, j: int, n: int, m: int) -> int:
    """As in kernels/cell_lists.cuh."""
    for form in range(4 if len(listed.columns) > 0 and i < n and j < m else 0):
        row, column = len(listed.row_starts) // 2 + i - n * (form // 2), j - m * (form % 2)
        first, stop = listed.row_starts[row], listed.row_starts[row + 1]
        while first < stop:
            middle = (first + stop) // 2
            if listed.columns[middle] == column:
                return middle
            first, stop = (middle + 1, stop) if listed.columns[middle] < column else (first, middle)
    return -1


@inlined
def _entry(table: Span, at: int) -> float:
    return table[at] if 0 <= at < len(table) else 0.0


@inlined
def _place(rule: Any, simd: Any, lane: int, i: int, j: int) -> int:
    is_inside = i < min(simd.rows[lane], rule.rows) and j < min(simd.columns[lane], rule.columns)
    return (simd.x_series[lane] * rule.rows + i) * rule.columns + j if is_inside else -1


@inner
def _lay_out(rule: Any, simd: Any, i: int, j: int, ends: Span) -> None:
    """Each lane's inputs for a cell. `ends` gets where its end total goes, or -1."""
    desk, lanes = rule.desk, len(simd.rows)
    for lane in range(len(simd.x_series)):
        pair, n, m = simd.x_series[lane], simd.rows[lane], simd.columns[lane]
        if rule.has_turns:
            turn = simd.lane_limits[(2 * j - 1) * lanes + lane] if len(simd.lane_limits) > 0 and j > 0 else n - 1
            desk[_TURN, lane] = i == turn
        if len(rule.open_columns) > 0:
            desk[_COLUMN, lane] = j < m and rule.open_columns[pair * rule.columns + j]
        if rule.has_skew:
            desk[cells.COST + 1, lane] = ((i - j) / max(n, 1)) ** 2
        if len(rule.starts.columns) > 0:
            start = _find(rule.starts, i, j, n, m)
            desk[_LISTED, lane], desk[cells.START_WEIGHT, lane] = start >= 0, _entry(rule.starts.weights, start)
        if len(rule.ends.columns) > 0:
            end = _find(rule.ends, i, j, n, m)
            desk[cells.END_WEIGHT, lane] = _entry(rule.ends.weights, end)
            ends[lane] = (pair * len(rule.ends.columns) + end) * rule.parts if end >= 0 else -2
            for part in range(rule.parts):
                desk[cells.END_SEED + part, lane] = _entry(rule.end_seeds, ends[lane] + part)
        at = _place(rule, simd, lane, i, j) if i < simd.x_lengths[lane] and j < simd.y_lengths[lane] else -1
        if rule.parts > 1 and not rule.has_skew:
            desk[cells.COST + 1, lane], desk[cells.OFFSET, lane] = (
                _entry(rule.cost_tangents, at),
                _entry(rule.offsets, at),
            )
        for slot in range(rule.slots):
            desk[cells.WEIGHTS + 2 * slot, lane] = _entry(rule.weights, at * rule.slots + slot)
            desk[cells.WEIGHTS + 2 * slot + 1, lane] = _entry(rule.weight_tangents, at * rule.slots + slot)


@inner
def _start_run(rule: Any, simd: Any) -> None:
    for lane in range(len(simd.x_series) if len(rule.tangents) > 0 else 0):
        for place in range(rule.tangents.shape[1]):
            rule.desk[cells.PARAMETERS + 2 * place + 1, lane] = rule.tangents[simd.x_series[lane], place]


@inlined
def _block(array: np.ndarray, size: int) -> Any:
    return np.intp(array.ctypes.data), np.intp(size)


class Constants(_Fields):
    @staticmethod
    def unreachable(rule: Any, like: Vector, wide: Vector) -> Any:
        return _block(rule.blanks, rule.blanks.nbytes // 2)

    @staticmethod
    def border(rule: Any, like: Vector, wide: Vector, i: int, j: int) -> Any:
        return _block(rule.blanks, rule.blanks.nbytes // 2)

    @staticmethod
    def no_adjoint(rule: Any, like: Vector) -> Any:
        return load(rule.blanks, 1, _block(rule.blanks, rule.blanks.nbytes // 2))

    @staticmethod
    def blank_record(rule: Any, buffers: Any, origin: Any, wide: Vector) -> Any:
        return _block(rule.desk, rule.record_bytes)

    @staticmethod
    def splits_by_cost(rule: Any) -> bool:
        return rule.weighs

    @staticmethod
    def value(rule: Any, last: Any, lane: int) -> float:
        lanes, at = rule.desk.shape[1], size_of(last) // 8 + lane
        total = number_in(last, at - rule.parts * lanes)
        return (
            0.0
            if len(rule.ends.columns) > 0
            else rule.sign * (number_in(last, at - lanes) if abs(total) < np.inf else total)
        )

    @staticmethod
    def slope(rule: Any, last: Any, lane: int) -> float:
        return 0.0 if len(rule.ends.columns) > 0 else 1.0

    @staticmethod
    def seed(rule: Any, like: Vector, below: Any, column: int, lane: int, adjoint: float) -> None:
        adjoints = as_doubles(below)
        adjoints[(column + 1) * (rule.blanks.size // 2) - rule.parts * width_of(like) + lane] = adjoint

    @staticmethod
    def step_run(rule: Any, simd: Any, run: Run, order: int, left: Any, wide: Vector, buffers: Any, tape: Any) -> None:
        desk, front, carried, ends = rule.desk, buffers.front, rule.desk[cells.CARRIED :], rule.end_places
        record = _block(carried[len(carried) - rule.record_bytes // size_of(wide) :], rule.record_bytes)
        _start_run(rule, simd)
        store(carried, 0, load(front, run.offset, left))
        store(front, run.offset, left)
        for k in range(run.end - run.begin):
            store(desk, cells.COST, load(buffers.costs, k, wide))
            store(desk, _CORNER, full_like(wide, run.row + run.begin + k == 0))
            if rule.looks_up:
                _lay_out(rule, simd, run.row, run.begin + k, ends)
            if tape is not None and len(tape) > 0:
                record = load(tape, run.taped + k, record)
            call_at(rule.step_code, load(front, run.offset + k, left)[0], _block(desk, 0)[0], record[0])
            for lane in range(len(simd.x_series) if len(rule.end_totals) > 0 else 0):
                for part in range(rule.parts if ends[lane] >= 0 else 0):
                    rule.end_totals[ends[lane] + part] = desk[cells.END_TOTAL + part, lane]

    @staticmethod
    def split_run(
        rule: Any, simd: Any, run: Run, right: Any, like: Vector, blank: Any, buffers: Any, tape: Any, sinks: Any
    ) -> Any:
        desk, below, carried, wide = rule.desk, buffers.below, rule.desk[cells.CARRIED :], as_double(like)
        ends = rule.end_places
        _start_run(rule, simd)
        store(carried, 0, right)
        store(carried, 1, load(rule.blanks, 1, right))
        for k in range(run.end - run.begin - 1, -1, -1):
            store(desk, cells.COST, load(buffers.costs, k, wide) if rule.weighs else full_like(wide, 0.0))
            store(desk, _CORNER, full_like(wide, run.row + run.begin + k == 0))
            if rule.looks_up:
                _lay_out(rule, simd, run.row, run.begin + k, ends)
            record = load(tape, run.taped + k, blank)
            call_at(rule.split_code, load(below, run.offset + k + 1, right)[0], _block(desk, 0)[0], record[0])
            store(buffers.derivatives, k, converted(load(desk, cells.DERIVATIVE, wide), like))
            for lane in range(len(simd.x_series) if rule.report_slots > 0 else 0):
                at = _place(rule, simd, lane, run.row, run.begin + k) if sinks.weights[lane] != 0 else -1
                for slot in range(rule.report_slots if at >= 0 else 0):
                    rule.reports[at * rule.report_slots + slot] = sinks.weights[lane] * desk[cells.REPORTS + slot, lane]

        for place in range(sinks.parameters.shape[1] if len(sinks.parameters) > 0 else 0):
            for lane in range(len(sinks.places)):
                pair, weight = sinks.places[lane], sinks.weights[lane]
                if weight != 0:
                    sinks.parameters[pair, place] += weight * desk[cells.SUMS + place, lane]
            store(desk, cells.SUMS + place, full_like(wide, 0.0))
        vectors = size_of(right) // size_of(wide)
        for vector in range(vectors):
            store(carried, vector, load(carried, vector, wide) + load(below, run.offset * vectors + vector, wide))
        store(below, run.offset, load(carried, 1, right))
        return load(carried, 0, right)


def _flat(array: np.ndarray | None, dtype: Any, is_written: bool = False) -> np.ndarray:
    flat = (np.empty(0, dtype) if array is None else array).reshape(-1).view()
    flat.flags.writeable = is_written  # or Numba would compile again for what is read-only
    return flat


def constants_of(sweep: Sweep, dtype: np.dtype, lanes: int, has_backward: bool) -> Constants:
    rule: Any = sweep.rule
    graph, tables, parts = rule.graph, sweep.rule.tables, 1 + rule.graph.is_dual
    state, record, edges = parts * len(graph.nodes), parts * graph.share_count, graph.edges
    desk = np.zeros((cells.CARRIED + 2 * state + record, lanes))
    least, most = gamma_range(dtype)
    gamma = max(float(rule.gamma), least) if 0 <= float(rule.gamma) <= most else np.nan
    desk[cells.PARAMETERS :: 2][: graph.parameter_count] = np.array([gamma, *rule.parameters])[:, None]
    desk[cells.GATES + Gate.ALWAYS] = 1
    blanks = np.zeros((2, state, lanes))
    blanks[0, ::parts] = np.inf
    has_turns, has_skew = any(edge.gate is Gate.TURN for edge in edges), graph.tangent is Tangent.SKEW
    has_weights = any(edge.weight in (Weight.PARAMETER, Weight.CELL) for edge in edges)
    starts, ends = (
        CellList(*map(_flat, listed or (None,) * 3, (np.int64, np.int64, np.float64))) for listed in tables[:2]
    )
    read = tables.starts, tables.ends, tables.weights, tables.open_columns, tables.cost_tangents, tables.offsets
    return Constants(
        cells.compiled(graph, lanes, False).address,
        cells.compiled(graph, lanes, True).address if has_backward else 0,
        desk,
        np.empty(lanes, np.intp),
        blanks,
        8 * record * lanes,
        parts,
        -1.0 if graph.maximises else 1.0,
        has_turns,
        has_skew,
        has_weights and (graph.sums or graph.report is Report.WEIGHTS),
        has_turns or has_skew or any(table is not None for table in read),
        *tables.shape,
        {Report.NONE: 0, Report.WEIGHTS: tables.shape[2], Report.MARKS: 1}[graph.report],
        starts,
        ends,
        _flat(tables.weights, dtype),
        _flat(tables.open_columns, bool),
        _flat(tables.tangents, np.float64).reshape(-1, graph.parameter_count),
        _flat(tables.cost_tangents, dtype),
        _flat(tables.weight_tangents, dtype),
        _flat(tables.offsets, dtype),
        _flat(tables.end_totals, np.float64, True),
        _flat(tables.end_seeds, np.float64),
        _flat(tables.reports, dtype, True),
    )
