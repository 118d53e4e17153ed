"""How a rule takes a run of one row's cells, for the rules whose states fit into registers."""

from typing import Any, NamedTuple

from .jit import method
from .vectors import Vector, added, load, prefetch, size_of, store, width_of

_TAPE_LEAD = 2**14  # bytes. A row uses its tape in one burst, which the processor's own prefetching does not cover.
RULES: dict[type, type] = {}  # rules.py lists them
step = method(RULES, "step")
split = method(RULES, "split")
prepare_run = method(RULES, "prepare_run")
weight = method(RULES, "weight")
no_adjoint = method(RULES, "no_adjoint")
add_parameter_slopes = method(RULES, "add_parameter_slopes")


class Run(NamedTuple):
    row: int
    begin: int  # columns
    end: int
    offset: int  # of the cell to its left, in the strip's states and adjoints
    taped: int  # where its first record is


class CellByCell:
    @staticmethod
    def blank_record(rule: Any, buffers: Any, origin: Vector, wide: Vector) -> Vector:
        return step(rule, origin, origin, origin, weight(rule, buffers, 0, origin, wide))[1]

    @staticmethod
    def prepare_run(rule: Any, buffers: Any, count: int, state: Vector, wide: Vector) -> None:
        """A rule may first turn the run's costs into what its steps take, if that is much work."""

    @staticmethod
    def weight(rule: Any, buffers: Any, k: int, state: Vector, wide: Vector) -> Vector:
        return load(buffers.costs, k, wide)

    @staticmethod
    def splits_by_cost(rule: Any) -> bool:
        return False

    @staticmethod
    def seed(rule: Any, like: Vector, below: Any, column: int, lane: int, adjoint: float) -> None:
        fields = size_of(no_adjoint(rule, like)) // size_of(like)
        below[((column + 1) * fields - 1) * width_of(like) + lane] = adjoint

    @staticmethod
    def step_run(
        rule: Any, simd: Any, run: Run, order: int, left: Vector, wide: Vector, buffers: Any, tape: Any
    ) -> None:
        front, diag = buffers.front, load(buffers.front, run.offset, left)
        prepare_run(rule, buffers, run.end - run.begin, left, wide)
        store(front, run.offset, left)
        for k in range(run.end - run.begin):
            up = load(front, run.offset + k + 1, left)
            left, record = step(rule, up, left, diag, weight(rule, buffers, k >> order, left, wide))
            store(front, run.offset + k + 1, left)
            if tape is not None and len(tape) > 0:
                store(tape, run.taped + k, record)
                prefetch(tape, run.taped + k, record, _TAPE_LEAD)
            diag = up

    @staticmethod
    def split_run(
        rule: Any, simd: Any, run: Run, right: Vector, like: Vector, blank: Vector, buffers: Any, tape: Any, sinks: Any
    ) -> Vector:
        """Returns all the adjoint of the cell to its left."""
        below, derivatives, diag = buffers.below, buffers.derivatives, no_adjoint(rule, like)
        for k in range(run.end - run.begin - 1, -1, -1):
            prefetch(tape, run.taped + k, blank, -_TAPE_LEAD)
            adjoint = added(load(below, run.offset + k + 1, right), right)
            up, right, next_diag, derivative = split(rule, load(tape, run.taped + k, blank), adjoint)
            store(below, run.offset + k + 1, added(up, diag))
            store(derivatives, k, derivative)
            diag = next_diag
        leftward = added(load(below, run.offset, right), right)
        store(below, run.offset, diag)
        for k in range(run.end - run.begin if len(sinks.parameters) > 0 else 0):
            add_parameter_slopes(rule, load(tape, run.taped + k, blank), load(derivatives, k, like), sinks)
        return leftward
