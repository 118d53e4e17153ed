"""Compiles one cell of a graph, forward and backward. The twin of kernels/rules/network.cuh.

The sweep calls the result through its address, so a new graph takes a fraction of a second, and no new sweep.
All that it reads and writes are float64 vectors. In a desk, their places are these; a dual takes two.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._core.graph import MOST_PARAMETERS, MOST_STEPS, Edge, Gate, Graph, Report, Source, Tangent, Weight
from .duals import Dual, Number, choose, less, plain, reciprocal, tangent_of
from .minimums import least
from .unrolling import Symbol

COST, END_TOTAL, END_SEED = 0, 2, 4
OFFSET, START_WEIGHT, END_WEIGHT, DERIVATIVE = 6, 7, 8, 9
GATES = 10  # 1 where open, by `Gate`
WEIGHTS = GATES + len(Gate)
REPORTS = WEIGHTS + 2 * MOST_STEPS
PARAMETERS = REPORTS + MOST_STEPS
SUMS = PARAMETERS + 2 * MOST_PARAMETERS
CARRIED = (
    SUMS + MOST_PARAMETERS
)  # out: the state on the diagonal; back: the adjoint from the right, then the diagonal's
_NEGLIGIBLE_ADJOINT = 1e-150


class _Vectors:
    """Memory, as a list of symbols."""

    def __init__(self, builder: Any, address: Any, lanes: int, is_dual: bool) -> None:
        self._builder, self._kind, self.parts = builder, ir.VectorType(ir.DoubleType(), lanes), 1 + is_dual
        self._first = builder.inttoptr(address, self._kind.as_pointer())

    def __getitem__(self, at: int) -> Symbol:
        return Symbol(self._builder, self._builder.load(self._pointer(at), align=8))

    def __setitem__(self, at: int, number: Number) -> None:
        value = number.value if isinstance(number, Symbol) else ir.Constant(self._kind, float(number))
        self._builder.store(value, self._pointer(at), align=8)

    def number(self, at: int) -> Number:
        return self[at] if self.parts == 1 else Dual(self[at], self[at + 1])

    def numbers(self, first: int, count: int) -> list[Number]:
        return [self.number(first + self.parts * place) for place in range(count)]

    def put(self, first: int, numbers: list[Number]) -> None:
        parts = [part for number in numbers for part in (plain(number), tangent_of(number))[: self.parts]]
        for at, part in enumerate(parts, first):
            self[at] = part

    def _pointer(self, at: int) -> Any:
        return self._builder.gep(self._first, [ir.Constant(ir.IntType(64), at)])


class _Cell:
    """What the desk says of it."""

    def __init__(self, graph: Graph, desk: _Vectors) -> None:
        self._graph, self._desk = graph, desk
        self.is_closed = desk[COST].equals(math.inf)
        cost = choose(self.is_closed, 0.0, desk[COST])
        if graph.is_dual:
            tangent = cost if graph.tangent in (Tangent.COST, Tangent.MEAN_COST) else desk[COST + 1]
            cost = Dual(cost * 0.0 if graph.tangent is Tangent.MEAN_COST else cost, tangent)
        self.cost = self.oriented(cost)

    def oriented(self, number: Number) -> Number:
        return -number if self._graph.maximises else number

    def outcome(self, number: Number) -> Number:
        return tangent_of(number) if self._graph.is_dual else number

    def parameter(self, place: int) -> Number:
        return self.oriented(self._desk.number(PARAMETERS + 2 * place))

    def is_open(self, edge: Edge) -> Symbol:
        return self._desk[GATES + edge.gate].equals(1.0)

    def weighted(self, edge: Edge, number: Number) -> Number:
        if edge.weight is Weight.PARAMETER:
            return number * self.parameter(edge.slot)
        if edge.weight is Weight.CELL:
            return number * self._desk.number(WEIGHTS + 2 * edge.slot)
        if edge.weight is Weight.LISTED:
            return number * self._desk[START_WEIGHT]
        return number if edge.weight is Weight.ONE else 0.0


def _step(graph: Graph, front: _Vectors, desk: _Vectors, record: _Vectors) -> None:
    count, cell, gamma = len(graph.nodes), _Cell(graph, desk), desk.number(PARAMETERS)
    up, nowhere, zero = front.numbers(count * front.parts, count), math.inf, desk[OFFSET].constant(0.0)
    here: list[Number] = []
    recorded: list[Number] = []
    sources = up, front.numbers(0, count), desk.numbers(CARRIED, count), here, [zero]
    for node in graph.nodes:
        candidates = []
        for place, edge in enumerate(node.edges):
            total = sources[edge.source][edge.node] + cell.weighted(edge, cell.cost)
            total = total + cell.parameter(edge.penalty) if edge.penalty else total
            is_plain = edge.gate is Gate.ALWAYS or place == node.choices
            candidates.append(total if is_plain else choose(cell.is_open(edge), total, nowhere))
        total, shares, in_gamma = least(graph.minimum, candidates[: node.choices], gamma, reciprocal(gamma))
        recorded += [*shares, in_gamma][: graph.shares_of(node)]
        if node.pinned:
            pin = node.edges[-1]
            total = candidates[-1] if pin.gate is Gate.ALWAYS else choose(cell.is_open(pin), candidates[-1], total)
        if not node.passes:
            total = total + Dual(0.0, desk[OFFSET]) if graph.tangent is Tangent.GIVEN else total
            total = choose(cell.is_closed, nowhere, total)
        here.append(total)
    if graph.listed_ends:
        desk.put(END_TOTAL, [here[-1] + cell.cost * desk[END_WEIGHT]])
    record.put(0, recorded)
    desk.put(CARRIED, up)
    front.put(count * front.parts, here)


def _split(graph: Graph, below: _Vectors, desk: _Vectors, record: _Vectors) -> None:
    count, cell = len(graph.nodes), _Cell(graph, desk)
    here = [a + b for a, b in zip(below.numbers(0, count), desk.numbers(CARRIED, count), strict=True)]
    diagonals = CARRIED + count * desk.parts
    sources: list[list[Number]] = [desk.numbers(diagonals, count), [0.0] * count, [0.0] * count, here, [0.0]]
    recorded = record.numbers(0, graph.share_count)
    in_cost: Number = 0.0
    marks: Number = 0.0
    if graph.listed_ends:
        here[-1], in_cost = here[-1] + desk.number(END_SEED), desk.number(END_SEED) * desk[END_WEIGHT]

    def add_to_sum(place: int, term: Number) -> None:
        if graph.sums:
            desk[SUMS + place] += cell.outcome(term)

    for index, node in reversed(list(enumerate(graph.nodes))):
        own = [recorded.pop() for _ in range(graph.shares_of(node))][::-1] or [1.0]
        adjoint = choose(less(plain(here[index]) * plain(here[index]), _NEGLIGIBLE_ADJOINT**2), 0.0, here[index])
        pinned = []
        if node.pinned:
            is_open = cell.is_open(node.edges[-1])
            pinned, adjoint = [choose(is_open, adjoint, 0.0)], choose(is_open, 0.0, adjoint)
        if len(own) > node.choices:
            add_to_sum(0, cell.oriented(adjoint * own[-1]))
        for edge, part in zip(node.edges, [adjoint * share for share in own[: node.choices]] + pinned, strict=True):
            sources[edge.source][edge.node] += part
            in_cost, marks = in_cost + cell.weighted(edge, part), marks + part * edge.mark
            if edge.penalty:
                add_to_sum(edge.penalty, part)
            if edge.weight is Weight.PARAMETER:
                add_to_sum(edge.slot, part * cell.cost)
            if edge.weight is Weight.CELL and graph.report is Report.WEIGHTS:
                desk[REPORTS + edge.slot] = cell.outcome(part * cell.cost)
    if graph.report is Report.MARKS:
        desk[REPORTS] = cell.outcome(marks)
    through = {Tangent.MEAN_COST: plain(in_cost), Tangent.COST: plain(in_cost) + tangent_of(in_cost)}
    desk[DERIVATIVE] = through.get(graph.tangent, cell.outcome(in_cost))
    below.put(0, sources[Source.UP])
    desk.put(CARRIED, sources[Source.LEFT] + sources[Source.DIAG])


def _compile(write: Callable[..., None], graph: Graph, lanes: int) -> Any:
    signature = types.void(types.intp, types.intp, types.intp)

    @intrinsic
    def body(_: Any, row: Any, desk: Any, record: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, addresses: Any) -> Any:
            write(graph, *(_Vectors(builder, address, lanes, graph.is_dual) for address in addresses))
            return context.get_dummy_value()

        return signature, emit

    return numba.cfunc(signature)(lambda row, desk, record: body(row, desk, record))


# Never evicted: a sweep may be running the code.
@functools.cache
def compiled(graph: Graph, lanes: int, has_backward: bool) -> Any:
    """Out, it takes the addresses of the states to the left and above, of the desk and of a record, and the cell's
    state replaces the one above. Back, the first is that of the adjoint from below, which the adjoint upward replaces.
    """
    return _compile(_split if has_backward else _step, graph, lanes)
