"""Values, gradients and second derivatives of any graph, on an open call of two batches of one size."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._algorithms.gradients import Gradients, Wanted
from ..._core.arrays import FLOAT64, Array, to_host
from ..._core.band import Band
from ..._core.graph import Gate, Graph, Report, Source, Tangent
from ..._core.job import GivenMatrix, Measure, Network, gamma_range
from ..._engine.call import Call
from ..._engine.protocol import Extents
from ..soft_dtw import Loss, divided, loss_alignments, loss_gradients, loss_values, matrix_gradients
from .boundaries import Boundary
from .ends import EndChoice, choose_end


class Problem(NamedTuple):
    loss: Loss  # of a `Network`
    starts: Boundary | None = None  # if they are listed
    ends: Boundary | None = None

    @property
    def rule(self) -> Network:
        assert isinstance(self.loss.measure.rule, Network)
        return self.loss.measure.rule

    def with_measure(self, **changes: Any) -> "Problem":
        return self._replace(loss=self.loss._replace(measure=self.loss.measure._replace(**changes)))

    def with_rule(self, **changes: Any) -> "Problem":
        return self.with_measure(rule=self.rule._replace(**changes))

    def with_graph(self, **changes: Any) -> "Problem":
        return self.with_rule(graph=self.rule.graph._replace(**changes))

    def with_tables(self, **changes: Any) -> "Problem":
        return self.with_rule(tables=self.rule.tables._replace(**changes))

    def with_tangents(self, shape: tuple[int, ...], **tables: Array) -> "Problem":
        """The derivative along them, where a pair's tables have this shape."""
        return self.with_graph(tangent=Tangent.GIVEN).with_tables(shape=(*shape, self.rule.tables.shape[2]), **tables)


def as_problem(measure: Measure, divide_by: str | None = None, *boundaries: Boundary | None) -> Problem:
    assert isinstance(measure.rule, Network)
    band = measure.band._replace(margin=_margin(measure.rule.graph)) if measure.band.limits_cells else Band()
    return Problem(Loss(measure._replace(band=band), divide_by=divide_by), *boundaries)


@functools.lru_cache(maxsize=256)
def _margin(graph: Graph) -> int:
    """The most cells that a total passes through on its way, any of which can lie outside a band."""
    hops: list[int] = []
    for node in graph.nodes:
        edge, is_relay = node.edges[0], node.passes and len(node.edges) == 1
        hops.append(1 + (hops[edge.node] if edge.node < len(hops) else 0) if is_relay else 0)
    return int(max(*hops, any(edge.gate is Gate.TURN and edge.source is Source.LEFT for edge in graph.edges)))


def with_cell_weights(call: Call, problem: Problem, weights: Array) -> tuple[Call, Problem]:
    """They are (pairs, rows, columns, steps), on the engine. NaN or inf in a pair's own cells makes it NaN."""
    pairs, rows, columns, steps = weights.shape
    extents = Extents(rows, call.x.lengths, widths=call.y.lengths * steps)
    _, lengths = call.engine.validate_series(weights.reshape(pairs * rows, columns * steps), extents)
    if call.checks and (invalid := to_host(lengths) <= 0).any():
        raise ValueError(f"step_weights contains NaN or inf (as {call.dtype}) for pair {invalid.argmax()}.")
    return call._replace(x=call.x._replace(lengths=lengths)), problem.with_tables(
        weights=weights, shape=weights.shape[1:]
    )


def values_of(call: Call, problem: Problem) -> Array:
    problem, choice = _with_boundaries(call, problem)
    return loss_values(call, problem.loss) if choice is None else divided(call, problem.loss, choice.values)


def gradients_of(call: Call, problem: Problem, shape: tuple[int, ...], wanted: Wanted) -> tuple[Gradients, Array]:
    """And that in the cells' own weights, if it is wanted. `shape` is that of a pair's matrix, if it has one."""
    problem, choice = _with_boundaries(call, problem)
    reports = call.engine.xp.zeros_like(problem.rule.tables.weights) if wanted.cells else None
    if wanted.cells:
        problem = problem.with_graph(report=Report.WEIGHTS).with_tables(reports=reports)
    if isinstance(problem.loss.measure.cost, GivenMatrix):
        result = matrix_gradients(call, problem.loss, shape if wanted.x else None, wanted.parameters)
    else:
        result = loss_gradients(call, problem.loss, wanted)
    if choice is not None:
        result = result._replace(values=divided(call, problem.loss, choice.values))
        if wanted.parameters:
            result.parameters[:, 0] += divided(call, problem.loss, choice.in_gamma)
    return result, reports


def marks_of(call: Call, problem: Problem, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Each cell's marks, as (pairs, *shape), and the values. `divide_by` changes the values only."""
    problem, choice = _with_boundaries(call, problem)
    marks = call.engine.xp.zeros((call.x.size, *shape), call.dtype)
    problem = problem.with_graph(report=Report.MARKS)
    problem = problem.with_tables(reports=marks, shape=(*shape, problem.rule.tables.shape[2]))
    _, values = loss_alignments(call, problem.loss, None)
    return marks, values if choice is None else divided(call, problem.loss, choice.values)


def _with_boundaries(call: Call, problem: Problem) -> tuple[Problem, EndChoice | None]:
    """Listed ends take a sweep for their totals. Their shares are then the seeds of any backward pass."""
    if problem.starts is not None:
        problem = problem.with_tables(starts=problem.starts.listed(call)[0])
    if problem.ends is None:
        return problem, None
    xp, job, (graph, gamma, _, tables) = call.engine.xp, call.job(problem.loss.measure), problem.rule
    ends, order = problem.ends.listed(call, job.pair_count)
    totals = xp.full((job.pair_count, len(order), 1 + graph.is_dual), np.inf)
    problem = problem.with_tables(ends=ends, end_totals=totals)
    invalid = call.engine.values(call.job(problem.loss.measure), FLOAT64, call.budget)
    least, most = gamma_range(call.dtype)
    gamma = gamma if isinstance(gamma, float) else xp.where((gamma >= 0) & (gamma <= most), gamma.clip(least), np.nan)
    gamma_tangent = 0.0 if tables.tangents is None else tables.tangents[:, :1]
    choice = choose_end(graph.minimum, totals, call.engine.put(order), gamma, gamma_tangent)
    choice = choice._replace(values=choice.values + invalid)
    call.require_finite(job, choice.values)
    return problem.with_tables(end_seeds=xp.ascontiguousarray(choice.seeds)), choice
