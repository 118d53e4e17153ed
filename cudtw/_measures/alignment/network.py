"""The rule that a graph describes. Its C++ type is built from those of kernels/rules/graph.cuh."""

import enum
from dataclasses import dataclass, replace

from ..._core.arrays import Array
from ..._core.graph import Gate, Graph, Minimum, Node, Tables
from ..._core.rule import NO_TABLES, Parameter, Rule, RuleType, Usage

_MOST_ROW_RECORD_BYTES = 256  # of a lane: the backward pass holds three rows in shared memory
_EDGE_SLOTS = 20


@dataclass(frozen=True)
class Network(Rule):
    """With tables, it takes paired batches only."""

    graph: Graph
    gamma: Parameter
    parameters: tuple[float, ...] | Array = ()
    tables: Tables = NO_TABLES

    has_wide_totals = True

    def __hash__(self) -> int:
        return hash((len(self.graph.nodes), self.graph[1:], self.gamma, self.parameters))  # all edges would take long

    @property
    def parameter_count(self) -> int:
        return self.graph.parameter_count

    @property
    def infinity_sign(self) -> int:
        return -1 if self.graph.maximises else 1

    def summing(self) -> "Network":
        return replace(self, graph=self.graph._replace(sums=True))

    def learning(self, gamma: Array, penalty: Array) -> "Network":
        parameters = self.parameters if penalty is None else penalty.reshape(-1)
        return replace(self, gamma=self.gamma if gamma is None else gamma, parameters=parameters)

    def as_type(self, usage: Usage) -> RuleType:
        graph, (name, recorded), parts = self.graph, _graph_type(self.graph), 1 + self.graph.is_dual
        totals, record_bytes = parts * len(graph.nodes), parts * recorded * usage.dtype.itemsize
        slots = parts * usage.words**2 * sum(_EDGE_SLOTS * len(node.edges) - 14 for node in graph.nodes)
        return RuleType(
            f"Network<{usage.real}, {name}>",
            8 * totals,
            record_bytes,
            2 * totals + record_bytes // 4,
            slots + 4 * totals,
            2 * totals,
            is_heavy=totals > 4 or record_bytes > 64,
            scales_seed=graph.listed_ends,
            most_columns=max(min(_MOST_ROW_RECORD_BYTES // record_bytes, 8), 1),
            counts_in_double=True,
            records_columns=_records_columns(graph),
            knows_cells=True,
            vector_registers=1,
        )


def _type(name: str, *arguments: object) -> str:
    def written(argument: object) -> str:
        if isinstance(argument, enum.Enum):
            return f"{type(argument).__name__}::{argument.name}"
        return str(argument).lower() if isinstance(argument, bool) else str(argument)

    return f"{name}<{', '.join(map(written, arguments))}>"


def _turns(node: Node) -> bool:
    return node.edges[0].gate is Gate.TURN


def _records_columns(graph: Graph) -> bool:
    """As in kernels/rules/network.cuh."""
    return sum(map(_turns, graph.nodes)) == 1 and graph.minimum is not Minimum.HARD


def _recorded(graph: Graph, node: Node) -> int:
    """Those of `Chooser`'s numbers that are taped."""
    if node.choices == 1 or graph.minimum is Minimum.HARD:
        return int(node.choices > 1)
    omits_largest = not graph.is_dual and graph.minimum is not Minimum.SMOOTH
    return graph.shares_of(node) - omits_largest - (_turns(node) and _records_columns(graph))


def _graph_type(graph: Graph) -> tuple[str, int]:
    """With the numbers in a cell's record."""
    nodes, recorded = [], 0
    for index, node in enumerate(graph.nodes):
        edges = (_type("Edge", place, *edge) for place, edge in enumerate(node.edges))
        nodes.append(_type("Node", index, recorded, node.pinned, node.passes, *edges))
        recorded += _recorded(graph, node)
    recorded = max(recorded, 1)
    kind = graph.minimum, graph.maximises, graph.parameter_count, graph.listed_ends, graph.tangent, graph.report
    return _type("Graph", *kind, graph.sums, recorded, *nodes), recorded
