"""A graph as a type of kernels/rules/graph.cuh."""

import enum

from ..._core.graph import Gate, Graph, Minimum, Node


def _type(name: str, *arguments: object) -> str:
    def written(argument: object) -> str:
        if isinstance(argument, enum.Enum):
            return f"{type(argument).__name__}::{argument.name}"
        return str(argument).lower() if isinstance(argument, bool) else str(argument)

    return f"{name}<{', '.join(map(written, arguments))}>"


def _turns(node: Node) -> bool:
    return node.edges[0].gate is Gate.TURN


def records_columns(graph: Graph) -> bool:
    """As in kernels/rules/network.cuh."""
    return sum(map(_turns, graph.nodes)) == 1 and graph.minimum is not Minimum.HARD


def _recorded(graph: Graph, node: Node) -> int:
    """Those of `Chooser`'s numbers that are taped."""
    if node.choices == 1 or graph.minimum is Minimum.HARD:
        return int(node.choices > 1)
    omits_largest = not graph.is_dual and graph.minimum is not Minimum.SMOOTH
    return graph.shares_of(node) - omits_largest - (_turns(node) and records_columns(graph))


def graph_type(graph: Graph) -> tuple[str, int]:
    """With the numbers in a cell's record."""
    nodes, recorded = [], 0
    for index, node in enumerate(graph.nodes):
        edges = (_type("Edge", place, *edge) for place, edge in enumerate(node.edges))
        nodes.append(_type("Node", index, recorded, node.pinned, node.passes, *edges))
        recorded += _recorded(graph, node)
    recorded = max(recorded, 1)
    kind = graph.minimum, graph.maximises, graph.parameter_count, graph.listed_ends, graph.tangent, graph.report
    return _type("Graph", *kind, graph.sums, recorded, *nodes), recorded
