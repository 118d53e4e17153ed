"""Smith-Waterman, Needleman-Wunsch and affine gaps as graphs, and their tracebacks."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, namespace, to_host
from ..._core.band import as_band
from ..._core.checks import flag, names_in_wrt, one_of, real_number
from ..._core.graph import Edge, Gate, Graph, Minimum, Node, Source, Weight
from ..._core.job import GivenMatrix, Measure, Network
from .nodes import any_end
from .solving import Problem, as_problem
from .steps import smoothing

_MATCH, _ROW_ALONE, _COLUMN_ALONE = 1, 2, 4  # marks
_GAP, _OPEN, _EXTEND = 1, 1, 2  # parameters
_FRESH = Edge(Source.ORIGIN, weight=Weight.ONE, mark=_MATCH)
_CORNER = Edge(Source.ORIGIN, gate=Gate.CORNER)


class SequenceOptions(NamedTuple):
    """In types that a torch operator can take."""

    temperature: float
    gaps: tuple[float, ...]  # one, or to open and to extend
    mode: str  # with one gap, "global" or a sink
    restrict_turns: bool
    penalize_turns: bool
    radius: int | None
    slope: float | None
    memory_budget: int | None


def gap_names(given: Mapping[str, Any]) -> tuple[str, ...]:
    return ("gap",) if "gap" in given else ("gap_open", "gap_extend")


def parameter_places(given: Mapping[str, Any], wrt: Any) -> dict[str, int]:
    names = ("temperature", *gap_names(given))
    return {name: names.index(name) for name in names_in_wrt(wrt, *names)}


def sequence_options(given: Mapping[str, Any]) -> SequenceOptions:
    """From a public function's arguments."""
    if "sink" in given:
        mode = one_of(given["sink"], "sink", "any", "match")
    else:
        mode = one_of(given.get("mode", "global"), "mode", "local", "global", "smurf")
    return SequenceOptions(
        given.get("temperature", 0.0),
        tuple([_read_gap(given[name], name) for name in gap_names(given)]),
        mode,
        flag(given.get("restrict_turns", False), "restrict_turns"),
        flag(given.get("penalize_turns", True), "penalize_turns"),
        given["sakoe_chiba_radius"],
        given["itakura_max_slope"],
        given["memory_budget"],
    )


def _read_gap(gap: Any, name: str) -> float:
    """An array may be learnt, and so have either sign."""
    if isinstance(gap, int | float | np.integer | np.floating) and not isinstance(gap, bool) and gap > 0:
        raise ValueError(
            f"{name} is {gap}, but it is added to the score, so a penalty is negative: pass {name}=-{gap}. "
            f"If gaps are to be rewarded, pass it as an array or a tensor: np.array({gap})."
        )
    return -math.inf if isinstance(gap, float | np.floating) and gap == -math.inf else real_number(gap, name)


def sequence_problem(options: SequenceOptions, dtype: np.dtype) -> Problem:
    """Its parameters are the temperature and the gaps."""
    temperature, minimum = smoothing(options.temperature, "temperature", Minimum.SOFT, dtype)
    graph = _graph(len(options.gaps), minimum, options.mode, options.restrict_turns, options.penalize_turns)
    # A global alignment runs over the corners of the matrix's cells, and scores a match as it leaves one.
    cost = GivenMatrix(free_tail=options.mode == "global")
    rule = Network(graph, temperature, tuple(options.gaps))
    return as_problem(Measure(rule, cost, as_band(options.radius, options.slope)))


@functools.cache
def _graph(gaps: int, minimum: Minimum, mode: str, restrict_turns: bool, penalize_turns: bool) -> Graph:
    nodes, end = _linear(mode) if gaps == 1 else _affine(mode, restrict_turns, penalize_turns)
    if mode != "global":
        nodes.append(any_end(len(nodes), end, may_be_empty=minimum is Minimum.HARD))
    return Graph(tuple(nodes), minimum, 1 + gaps, maximises=True)


def _matches(source: Source, *nodes: int) -> tuple[Edge, ...]:
    return tuple(Edge(source, node, Weight.ONE, mark=_MATCH) for node in nodes)


def _up(node: int, penalty: int) -> Edge:
    return Edge(Source.UP, node, penalty=penalty, mark=_ROW_ALONE)


def _left(node: int, penalty: int) -> Edge:
    return Edge(Source.LEFT, node, penalty=penalty, mark=_COLUMN_ALONE)


def _linear(mode: str) -> tuple[list[Node], int]:
    """With the node in which an alignment ends."""
    best, matched, gaps = 0, 1, (_up(0, _GAP), _left(0, _GAP))
    if mode == "global":
        return [Node((Edge(Source.DIAG, matched), *gaps, _CORNER), True), Node(_matches(Source.HERE, best))], matched
    local = Node((_FRESH, *_matches(Source.DIAG, best), *gaps))
    return ([local], best) if mode == "any" else ([local, Node(_matches(Source.DIAG, best))], matched)


def _affine(mode: str, restrict_turns: bool, penalize_turns: bool) -> tuple[list[Node], int]:
    across, down, turn = 0, 1, _OPEN if penalize_turns else _EXTEND
    # The node after a match, and where that takes two, the one that adds its score.
    after, scored = {"local": (2, 2), "global": (2, 3), "smurf": (3, 2)}[mode]
    nodes = [
        Node((_left(after, _OPEN), _left(across, _EXTEND), _left(down, turn))[: 3 - restrict_turns]),
        Node((_up(after, _OPEN), _up(down, _EXTEND), _up(across, turn))),
    ]
    matches = _matches(Source.HERE if mode == "global" else Source.DIAG, after, down, across)
    if mode == "global":
        return [*nodes, Node((Edge(Source.DIAG, scored), _CORNER), True), Node(matches)], scored
    if mode == "smurf":
        return [*nodes, Node(matches), Node((_FRESH, Edge(Source.HERE, scored)))], scored
    return [*nodes, Node((_FRESH, *matches))], scored


def paths_from(marks: Array, is_global: bool) -> list[np.ndarray]:
    """Each pair's columns, (L, 2), with -1 opposite a gap. Row by row, the marked cells are in the path's order."""
    cells = namespace(marks).nonzero(marks > 0)
    (pair, row, column), mark = map(to_host, cells), to_host(marks[cells]).astype(int)
    gap = np.full_like(row, -1)
    entries = np.stack([[row - is_global, gap], [gap, column - is_global], [row, column]]).transpose(2, 0, 1)
    exists = mark[:, None] & [_ROW_ALONE, _COLUMN_ALONE, _MATCH] > 0
    limits = np.searchsorted(np.repeat(pair, exists.sum(axis=1)), np.arange(1, len(marks) + 1))
    # The match that leaves a global alignment's last corner is none.
    return [path[: len(path) - is_global] for path in np.split(entries[exists], limits)[:-1]]
