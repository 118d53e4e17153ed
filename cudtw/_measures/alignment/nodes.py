"""Parts that graphs share: the nodes of long steps, and of an end in any cell."""

from ..._core.graph import Edge, Gate, Node, Source, Weight

_SOURCES = {(1, 0): Source.UP, (0, 1): Source.LEFT, (1, 1): Source.DIAG}


def path_nodes(edges: dict[tuple[int, int], Edge], start: Gate = Gate.CORNER, pinned: bool = False) -> tuple[Node, ...]:
    """The last has each edge come from its step away. The others relay totals, so that a sweep sees only neighbours."""
    relayed: list[tuple[int, int]] = []

    def hop(step: tuple[int, int]) -> tuple[Source, tuple[int, int]]:
        rows, columns = min(step[0], 1), min(step[1], 1)
        return _SOURCES[rows, columns], (step[0] - rows, step[1] - columns)

    def relay(step: tuple[int, int]) -> None:
        if (rest := hop(step)[1]) != (0, 0) and rest not in relayed:
            relay(rest)
            relayed.append(rest)

    def routed(step: tuple[int, int], edge: Edge) -> Edge:
        source, rest = hop(step)
        return edge._replace(source=source, node=[*relayed, (0, 0)].index(rest))

    for step in edges:
        relay(step)
    relays = (Node((routed(step, Edge(Source.HERE)),), passes=True) for step in relayed)
    first = Edge(Source.ORIGIN, 0, Weight.LISTED if start is Gate.LISTED else Weight.ONE, gate=start)
    own = tuple(edge._replace(mark=1) for edge in (*map(routed, edges, edges.values()), first))
    # Nothing leads into the first cell, and pinning spares every other one a candidate.
    return *relays, Node(own, pinned or start is Gate.CORNER)


def any_end(own: int, end: int, may_be_empty: bool = False) -> Node:
    """The minimum of node `end` over all cells so far: down each column, and then along the band's lower edge."""
    edges = Edge(Source.LEFT, own, gate=Gate.TURN), Edge(Source.UP, own), Edge(Source.HERE, end)
    return Node((Edge(Source.ORIGIN),) * may_be_empty + edges, passes=True)
