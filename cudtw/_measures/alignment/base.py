"""A measure that a graph describes, on paired series or on matrices."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._algorithms.gradients import Gradients, Wanted
from ..._algorithms.losses import Loss
from ..._algorithms.measure import Kind
from ..._core.arrays import Array
from ..._core.cost import CostSource
from ..._core.graph import Gate, Graph, Minimum, Source
from ..._core.job import Sweep
from ..._core.rule import gamma_range
from ..._engine.call import Call
from ..costs import GIVEN_MATRIX
from ..families import Banded, smoothing
from .curvature import curvature_of
from .network import Network
from .solving import Problem, gradients_of, marks_of, values_of


@dataclass(frozen=True)
class Alignment(Banded):
    kind, no_path = Kind.ALIGNMENT, math.inf

    def network(self, dtype: np.dtype) -> Network:
        raise NotImplementedError

    def describe(self, dtype: np.dtype) -> Sweep:
        rule, band = self.network(dtype), self.band
        return Sweep(
            rule, CostSource(GIVEN_MATRIX), band._replace(margin=_margin(rule.graph)) if band.limits_cells else band
        )

    def problem(self, call: Call) -> tuple[Call, Problem]:
        return call, Problem(self.loss(call))

    def totals(self, call: Call) -> Array:
        return self._solved(call, lambda call, problem: Gradients(values_of(call, problem))).values

    def gradients(self, call: Call, wanted: Wanted) -> Gradients:
        return self._solved(call, partial(gradients_of, wanted=wanted))

    def curvature(self, call: Call, tangents: Gradients, wanted: Wanted) -> Gradients:
        return self._solved(call, partial(curvature_of, tangents=tangents, wanted=wanted))

    def marks(self, call: Call, shape: tuple[int, ...]) -> Gradients:
        """As `x`: the sum of each cell's marks, which by default is the probability of a visit."""
        return self._solved(call, lambda call, problem: Gradients(*marks_of(call, problem, shape)[::-1]))

    def marks_vjp(self, call: Call, cotangent: Array, wanted: Wanted) -> Gradients:
        """The probability of a visit is the derivative in a term that each visit adds."""

        def solve(call: Call, problem: Problem) -> Gradients:
            undivided = problem._replace(loss=Loss(problem.loss.sweep))
            return gradients_of(call, undivided.with_tangents(cotangent.shape[1:], offsets=cotangent), wanted)

        return self._solved(call, solve)

    @property
    def work(self) -> int:
        return 8

    def _solved(self, call: Call, solve: Callable[[Call, Problem], Gradients]) -> Gradients:
        call, problem = self.problem(call)
        result = solve(call, problem)
        if call.is_training:
            call.engine.mark_overflows(call.job(problem.loss.sweep), result.values)
        return result


def smoothed(gamma: float, name: str, minimum: Minimum, dtype: np.dtype) -> tuple[float, Minimum]:
    gamma = smoothing(gamma, name, dtype)
    return gamma or gamma_range(dtype)[0], minimum if gamma else Minimum.HARD


def _margin(graph: Graph) -> int:
    """The most cells that a total passes through on its way, any of which can lie outside a band."""
    hops: list[int] = []
    for node in graph.nodes:
        edge, is_relay = node.edges[0], node.passes and len(node.edges) == 1
        hops.append(1 + (hops[edge.node] if edge.node < len(hops) else 0) if is_relay else 0)
    return int(max(*hops, any(edge.gate is Gate.TURN and edge.source is Source.LEFT for edge in graph.edges)))
