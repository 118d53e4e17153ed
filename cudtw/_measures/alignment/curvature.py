"""Second derivatives of a graph. Those in two series go by way of their whole matrix of costs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..._algorithms.gradients import Gradients, Wanted
from ..._core.arrays import FLOAT64, Array, namespace
from ..._core.batch import Batch
from ..._core.cost import CostKind
from ..._engine.call import Call
from ..costs import EUCLIDEAN, GIVEN_MATRIX, HALF_SQUARED_EUCLIDEAN, MANHATTAN, NEGATIVE_DOT, SQUARED_EUCLIDEAN
from ..formula.dense import DenseFormula
from .solving import Problem, gradients_of

_PADDING = 0.5  # within every cost's domain


class _Quadratic:
    """Costs of the form `squares * (|a|^2 + |b|^2) / 2 - product * <a, b>`, for all pairs of points."""

    def __init__(self, squares: float, product: float, x: Array, y: Array) -> None:
        centre = x[:, :1] * (squares > 0)  # an offset would cost digits
        self._squares, self._product, self._points = squares, product, (x - centre, y - centre)
        self.costs = self.along(*self._points) / 2

    def along(self, in_x: Array, in_y: Array) -> Array:
        x, y = self._points
        own = (x * in_x).sum(axis=2)[:, :, None] + (y * in_y).sum(axis=2)[:, None]
        return self._squares * own - self._product * (in_x @ y.swapaxes(1, 2) + x @ in_y.swapaxes(1, 2))

    def pull_back(self, weights: Array) -> tuple[Array, Array]:
        return self.curvature(weights, *self._points)

    def curvature(self, weights: Array, in_x: Array, in_y: Array) -> tuple[Array, Array]:
        """The derivative of `pull_back` along tangents of the points."""
        of_x, of_y = (
            self._squares * each.sum(axis=2, keepdims=True) * own - self._product * (each @ other)
            for each, own, other in ((weights, in_x, in_y), (weights.swapaxes(1, 2), in_y, in_x))
        )
        return of_x, of_y


class _Norm:
    """Likewise for a norm of the difference. This holds a number for each channel of each cell."""

    def __init__(self, is_euclidean: bool, x: Array, y: Array) -> None:
        xp, apart = namespace(x), x[:, :, None] - y[:, None]
        self.costs = np.sqrt((apart * apart).sum(axis=3)) if is_euclidean else abs(apart).sum(axis=3)
        self._bending = xp.where(self.costs > 0, is_euclidean / self.costs, 0)[..., None]
        self._slopes = apart * self._bending if is_euclidean else np.sign(apart)

    def along(self, in_x: Array, in_y: Array) -> Array:
        return (self._slopes * (in_x[:, :, None] - in_y[:, None])).sum(axis=3)

    def pull_back(self, weights: Array, slopes: Array = None) -> tuple[Array, Array]:
        terms = weights[..., None] * (self._slopes if slopes is None else slopes)
        return terms.sum(axis=2), -terms.sum(axis=1)

    def curvature(self, weights: Array, in_x: Array, in_y: Array) -> tuple[Array, Array]:
        across = in_x[:, :, None] - in_y[:, None] - self._slopes * self.along(in_x, in_y)[..., None]
        return self.pull_back(weights, across * self._bending)


_DENSE: dict[CostKind, Callable[[Array, Array], _Quadratic | _Norm]] = {
    SQUARED_EUCLIDEAN: partial(_Quadratic, 2, 2),
    HALF_SQUARED_EUCLIDEAN: partial(_Quadratic, 1, 1),
    NEGATIVE_DOT: partial(_Quadratic, 0, 1),
    EUCLIDEAN: partial(_Norm, True),
    MANHATTAN: partial(_Norm, False),
}


def curvature_of(call: Call, problem: Problem, tangents: Gradients, wanted: Wanted) -> Gradients:
    """As `Measure.curvature`. For series it gives both sides', as (pairs, rows, channels)."""
    xp, sweep = call.engine.xp, problem.loss.sweep
    if not sweep.cost.kind.is_matrix:
        return _in_series(call, problem, tangents, wanted)
    in_parameters = None
    if tangents.parameters is not None:
        in_parameters = xp.zeros((call.x.size, sweep.rule.parameter_count))
        in_parameters[:, : tangents.parameters.shape[1]] = tangents.parameters
    tables = {"cost_tangents": tangents.x, "tangents": in_parameters, "weight_tangents": tangents.cells}
    return gradients_of(call, problem.with_tangents(call.matrix_shape, **tables), wanted)


def _in_series(call: Call, problem: Problem, tangents: Gradients, wanted: Wanted) -> Gradients:
    xp, sweep, sides = call.engine.xp, problem.loss.sweep, (call.x, call.y)
    job, features = call.job(sweep), sweep.features

    def mapped(method: str, *arrays: Sequence[Array]) -> list[Array]:
        """A method of the features, for both sides."""
        results = []
        for side, own in enumerate(zip(*arrays, strict=True)):
            tables = (each.reshape(-1, each.shape[2]) for each in own)
            results.append(
                getattr(features, method)(call.engine.run_routine, side, *tables).reshape(*own[0].shape[:2], -1)
            )
        return results

    points, moves = [], []
    for batch, tangent in zip(sides, (tangents.x, tangents.y), strict=True):
        given = batch.points.reshape(batch.size, batch.room, -1).astype(FLOAT64)
        inside = (xp.arange(batch.room) < batch.lengths[:, None])[:, :, None]
        points.append(xp.where(inside, given, _PADDING))
        moves.append(xp.zeros_like(given) if tangent is None else xp.where(inside, tangent.astype(FLOAT64), 0))
    # A pair outside the cost's domain has no visits, and must get 0 from them.
    points = [
        xp.where((own.lengths > 0)[:, None, None], each, _PADDING)
        for own, each in zip((job.x, job.y), points, strict=True)
    ]
    formula = sweep.cost.kind.formula
    kind = _DENSE[sweep.cost.kind] if formula is None else partial(DenseFormula, formula, sweep.cost.parameters)
    dense = kind(*(mapped("of", points) if features else points))
    feature_moves = mapped("push_forward", points, moves) if features else moves

    rows = Batch.full(dense.costs.astype(call.dtype))
    rows = Batch.of(rows.points, None, job.x.lengths, job.x.bounds, job.x.exact)
    matrices = call._replace(x=rows, y=Batch.of_widths(rows, job.y.lengths, job.y.bounds, job.y.exact))
    on_costs = problem.with_sweep(cost=sweep.cost._replace(kind=GIVEN_MATRIX), features=None)
    visits = gradients_of(matrices, on_costs, Wanted(y=False)).x.astype(FLOAT64)
    moved = tangents._replace(x=dense.along(*feature_moves).astype(call.dtype), y=None)
    result = curvature_of(matrices, on_costs, moved, wanted._replace(x=True, y=False))

    terms = zip(dense.pull_back(result.x.astype(FLOAT64)), dense.curvature(visits, *feature_moves), strict=True)
    totals = [pulled + bent for pulled, bent in terms]
    if features:
        bends = mapped("curvature", points, dense.pull_back(visits), moves)
        totals = [pulled + bent for pulled, bent in zip(mapped("pull_back", points, totals), bends, strict=True)]
    return result._replace(x=totals[0].astype(call.dtype), y=totals[1].astype(call.dtype))
