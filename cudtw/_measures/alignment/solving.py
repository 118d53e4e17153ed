"""Values, gradients and second derivatives of any graph, on an open call of two batches of one size."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._algorithms.gradients import Gradients, Wanted
from ..._algorithms.losses import Loss, divided, loss_alignments, loss_gradients, loss_values
from ..._core.arrays import FLOAT64, Array, namespace, to_host
from ..._core.graph import Report, Tangent
from ..._core.rule import gamma_range
from ..._engine.call import Call
from ..._engine.protocol import Extents
from .boundaries import Boundary
from .ends import EndChoice, choose_end
from .network import Network


class Problem(NamedTuple):
    loss: Loss  # of a `Network`
    starts: Boundary | None = None  # if they are listed
    ends: Boundary | None = None

    @property
    def rule(self) -> Network:
        assert isinstance(self.loss.sweep.rule, Network)
        return self.loss.sweep.rule

    def with_sweep(self, **changes: Any) -> "Problem":
        return self._replace(loss=self.loss._replace(sweep=self.loss.sweep._replace(**changes)))

    def with_rule(self, **changes: Any) -> "Problem":
        return self.with_sweep(rule=replace(self.rule, **changes))

    def with_graph(self, **changes: Any) -> "Problem":
        return self.with_rule(graph=self.rule.graph._replace(**changes))

    def with_tables(self, **changes: Any) -> "Problem":
        return self.with_rule(tables=self.rule.tables._replace(**changes))

    def with_tangents(self, shape: tuple[int, ...], **tables: Array) -> "Problem":
        """The derivative along them, where a pair's tables have this shape."""
        tables = {name: namespace(each).ascontiguousarray(each) for name, each in tables.items() if each is not None}
        return self.with_graph(tangent=Tangent.GIVEN).with_tables(shape=(*shape, self.rule.tables.shape[2]), **tables)


def with_cell_weights(call: Call, problem: Problem, weights: Array) -> tuple[Call, Problem]:
    """They are (pairs, rows, columns, steps), on the engine. NaN or inf in a pair's own cells makes it NaN."""
    pairs, rows, columns, steps = (weights := call.engine.xp.ascontiguousarray(weights, call.dtype)).shape
    extents = Extents(rows, call.x.lengths, widths=call.y.lengths * steps)
    _, lengths = call.engine.validate_series(weights.reshape(pairs * rows, columns * steps), extents)
    if call.checks and (invalid := to_host(lengths) <= 0).any():
        raise ValueError(f"step_weights contains NaN or inf (as {call.dtype}) for pair {invalid.argmax()}.")
    return call._replace(x=call.x.with_lengths(lengths)), problem.with_tables(weights=weights, shape=weights.shape[1:])


def values_of(call: Call, problem: Problem) -> Array:
    problem, choice = _with_boundaries(call, problem)
    return loss_values(call, problem.loss) if choice is None else divided(call, problem.loss, choice.values)


def gradients_of(call: Call, problem: Problem, wanted: Wanted) -> Gradients:
    problem, choice = _with_boundaries(call, problem)
    reports = call.engine.xp.zeros_like(problem.rule.tables.weights) if wanted.cells else None
    if wanted.cells:
        problem = problem.with_graph(report=Report.WEIGHTS).with_tables(reports=reports)
    result = loss_gradients(call, problem.loss, wanted)
    if choice is not None:
        result = result._replace(values=divided(call, problem.loss, choice.values))
        if wanted.parameters:
            result.parameters[:, 0] += divided(call, problem.loss, choice.in_gamma)
    return result._replace(cells=reports)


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
    xp, job, rule = call.engine.xp, call.job(problem.loss.sweep), problem.rule
    graph, gamma, tables = rule.graph, rule.gamma, rule.tables
    ends, order = problem.ends.listed(call, job.pair_count)
    totals = xp.full((job.pair_count, len(order), 1 + graph.is_dual), np.inf)
    problem = problem.with_tables(ends=ends, end_totals=totals)
    nans = call.engine.values(call.job(problem.loss.sweep), FLOAT64, call.budget)
    least, most = gamma_range(call.dtype)
    gamma = gamma if isinstance(gamma, float) else xp.where((gamma >= 0) & (gamma <= most), gamma.clip(least), np.nan)
    gamma_tangent = 0.0 if tables.tangents is None else tables.tangents[:, :1]
    choice = choose_end(graph.minimum, totals, call.engine.put(order), gamma, gamma_tangent)
    choice = choice._replace(values=choice.values + nans)
    call.require_finite(job, choice.values)
    return problem.with_tables(end_seeds=xp.ascontiguousarray(choice.seeds)), choice
