"""The higher-order kernel: a signature kernel on the conditional mean embeddings of two samples' prefixes.

All of it is in float64, since the regularised solves magnify the rounding of the first kernel.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import FLOAT64, Array, fill_by_blocks, namespace
from ..._core.batch import Batch
from ..._core.checks import flag, one_of, positive_number, real_number
from ..._core.job import Layout
from ..._core.rule import Output
from ..._engine.call import Call, require_memory
from ..._engine.protocol import Transform
from . import statistics
from .coarseness import advise, warn_if_coarse
from .ladder import Ladder, refusal
from .measure import Signature
from .rules import Goursat
from .scheme import Scheme, as_orders, increments_of
from .values import normalizer, require_positive, symmetrised, without_noise

_PREFIX_COPIES = 5  # of the prefix kernels of a sample, at most, while it is embedded
_BLOCK_COPIES = 4  # of a block of the outer static kernel
_MOST_BLOCK_BYTES = 2**28
_LEAST_REGULARIZATION = 1e-10  # beside the first kernel: with less, the rounding of like paths takes over
_INNER_AIM = 1e-3  # times the regularization, by which the solves divide the first kernel's error


class OuterOptions(NamedTuple):
    """As the caller gave them."""

    regularization: Any = 1e-3
    centered: Any = False
    time_step: Any = 0.0
    outer_static_kernel: Any = "rbf"
    outer_rbf_scale: Any = 1.0
    outer_dyadic_order: Any = None

    def checked(self, first: Signature) -> "HigherOrder":
        scale, inner = positive_number(self.outer_rbf_scale, "outer_rbf_scale"), first.scheme
        outer = inner.on_matrices()._replace(
            orders=as_orders(self.outer_dyadic_order, "outer_dyadic_order"), transform=Transform()
        )
        if inner.is_auto and self.outer_dyadic_order is not None:
            if first.solver is not None:
                raise ValueError("outer_dyadic_order is an option of solver='finite_difference', but solver is 'auto'.")
            outer = outer._replace(rule=Goursat())
        regularization = positive_number(self.regularization, "regularization")
        return HigherOrder(
            inner._replace(normalize=False, by_level=False, aim=_INNER_AIM * min(regularization, 1)),
            outer,
            regularization,
            flag(self.centered, "centered"),
            real_number(self.time_step, "time_step", least=0),
            scale if one_of(self.outer_static_kernel, "outer_static_kernel", "linear", "rbf") == "rbf" else None,
        )


class HigherOrder(NamedTuple):
    inner: Scheme
    outer: Scheme
    regularization: float
    centered: bool
    time_step: float
    outer_scale: float | None  # None for the linear outer static kernel


class Embedding(NamedTuple):
    """Each path's prefixes as weighted sums of the whole paths of its sample."""

    weights: Array  # (path, point, whole path)
    gram: Array  # of the whole paths
    squares: Array  # (path, point): the squared norm of that sum
    times: Array  # (point,)


class Computation:
    """The steps of one call, which end with `finish`."""

    def __init__(self, call: Call, kernel: HigherOrder, pools: bool = False) -> None:
        self.kernel, self.xp = kernel, call.engine.xp
        self.paths = kernel.inner.paths(call.mapped(lambda batch: batch.astype(FLOAT64)))._replace(checks=False)
        self._checks, self._dtype, self._outer_increment = call.checks, call.dtype, self.xp.zeros(())
        x, y, self._is_solved = self.paths.x, self.paths.y, True
        longest = max(x.longest, y.longest)
        kernel.inner.require_reachable(call.dtype)
        kernel.inner.require_length(longest, longest)
        kernel.outer.require_length(longest, longest, "outer_dyadic_order")
        if pools:
            held = (_PREFIX_COPIES * (x.size**2 + y.size**2) + (x.size + y.size) ** 2) * longest
        else:
            held = (
                _PREFIX_COPIES * (x.size**2 * x.longest + (y is not x) * y.size**2 * y.longest)
                + x.size * y.size * x.longest
            )
        needed = FLOAT64.itemsize * (held + _BLOCK_COPIES * longest**2)
        require_memory("The higher-order kernel of these samples", needed, call.budget)
        spare = min((call.budget - FLOAT64.itemsize * held) // _BLOCK_COPIES, _MOST_BLOCK_BYTES)
        self._block_pairs = max(spare // (FLOAT64.itemsize * longest**2), 1)

    def prefix_kernels(self, batch: Batch) -> Array:
        """(path, path, point). A path that ends early rests at its last point."""
        prefixes = self._solved(self.paths.square(batch.resting()), self.kernel.inner, Output.PREFIXES)
        return self._finite(prefixes, "first")

    def cross_kernels(self) -> Array:
        return self._finite(self._solved(self.paths, self.kernel.inner), "first")

    def embedded(self, batch: Batch, prefixes: Array | None = None) -> Embedding:
        xp, prefixes = self.xp, self.prefix_kernels(batch) if prefixes is None else prefixes
        prefixes = self._centered(xp.ascontiguousarray(prefixes.transpose(2, 0, 1)))
        try:
            weights = xp.linalg.solve(prefixes + self.kernel.regularization * xp.eye(batch.size), prefixes)
        except np.linalg.LinAlgError:
            weights = prefixes * np.nan  # as on a GPU
        if self._checks:
            registers = prefixes.max() * _LEAST_REGULARIZATION < self.kernel.regularization
            self._is_solved = self._is_solved & registers & xp.isfinite(weights).all()
        weights, gram = xp.ascontiguousarray(weights.transpose(2, 0, 1)), prefixes[-1].copy()
        times = self.kernel.time_step * xp.minimum(xp.arange(len(prefixes)), batch.lengths.max() - 1)
        return Embedding(weights, gram, (_times(weights, gram) * weights).sum(axis=2), times)

    def gram(self, x: Embedding, y: Embedding | None = None, cross: Array | None = None) -> Array:
        """`cross` is the first kernel between the two samples. Without y, x is compared with itself."""
        outer, is_square = self.kernel.outer, y is None
        y, left = y or x, _times(x.weights, x.gram if cross is None else self._centered(cross))
        if outer.normalize:
            of_x = self._own_kernels(x)
            of_y = of_x if is_square else self._own_kernels(y)
            if self._checks and not outer.by_level:
                require_positive(of_x, of_y)

        def block(rows: slice, columns: slice) -> Array:
            first, second = left[rows], y.weights[columns]
            products = first.reshape(-1, first.shape[2]) @ second.reshape(-1, first.shape[2]).T
            products = products.reshape(*first.shape[:2], *second.shape[:2]).transpose(0, 2, 1, 3).copy()
            values = self._outer_kernels(products, x.squares[rows, None], y.squares[columns], x.times, y.times)
            return normalizer(outer)(values, of_x[rows, None], of_y[columns]) if outer.normalize else values

        mirrored = is_square and all(first == second for first, second in (outer.orders, self.kernel.inner.orders))
        gram = fill_by_blocks(self.xp.empty((len(left), len(y.weights))), block, self._block_pairs, mirrored)
        self._require_accurate(gram, "outer")
        return symmetrised(gram) if is_square else gram

    def mmd2(self, x: Embedding, y: Embedding, cross: Array, unbiased: bool) -> tuple[Array, Array]:
        """And the largest kernel in it."""
        grams = self.gram(x), self.gram(y), self.gram(x, y, cross)
        return statistics.mmd2(self.xp, grams, unbiased), abs(grams[2]).max()

    def finish(self, result: Array) -> Array:
        if self._checks:
            warn_if_coarse(self.paths, self.kernel.inner, any_two=True)
            self._require_regular()
            advise(
                self.kernel.outer,
                float(self._outer_increment),
                self.paths.x.longest,
                self.paths.y.longest,
                "outer grid",
            )
        return self._finite(result, "outer", self._dtype)

    def _own_kernels(self, sample: Embedding) -> Array:
        parts = []
        for first in range(0, len(sample.weights), self._block_pairs):
            weights, squares = (each[first : first + self._block_pairs] for each in (sample.weights, sample.squares))
            products = _times(weights, sample.gram) @ weights.transpose(0, 2, 1)
            parts.append(self._outer_kernels(products, squares, squares, sample.times, sample.times))
        kernels = self.xp.concatenate(parts)
        return without_noise(kernels) if self.kernel.outer.by_level else kernels

    def _outer_kernels(self, static: Array, of_x: Array, of_y: Array, x_times: Array, y_times: Array) -> Array:
        """From the inner products of embeddings, (..., point, point), which it overwrites, and their squared norms."""
        xp, scale, (n, m) = self.xp, self.kernel.outer_scale, static.shape[-2:]
        if scale is None:
            static += x_times[:, None] * y_times
        else:
            static *= 2
            for term in (of_x[..., :, None], of_y[..., None, :], (x_times[:, None] - y_times) ** 2):
                static -= term
            static /= scale
            xp.exp(static, out=static)
        if self._checks and min(n, m) > 1 and not self.kernel.outer.is_auto:
            self._outer_increment = xp.fmax(self._outer_increment, abs(increments_of(static)).max())
        rows = Batch.stacked(static.reshape(-1, n, m))
        columns = Batch.of(rows.points, rows.starts, xp.full(rows.size, m, np.int64), np.full(rows.size, m))
        values = self._solved(self.paths._replace(x=rows, y=columns, layout=Layout.PAIRED), self.kernel.outer)
        return values.reshape(*static.shape[:-2], *values.shape[1:])

    def _solved(self, paths: Call, kernel: Scheme, output: Output | None = None) -> Array:
        """Of transformed paths. For a normalised kernel, what its `normalizer` takes."""
        if kernel.is_auto:
            ladder = Ladder(
                paths._replace(checks=self._checks), kernel._replace(transform=Transform()), output or Output.VALUE
            )
            return ladder.solve().values
        sweep = kernel.sweep(FLOAT64, rescaled=kernel.normalize)
        return paths.values(sweep._replace(output=output or sweep.output))

    def _require_regular(self) -> None:
        if not self._is_solved:
            raise ValueError(
                f"regularization={self.kernel.regularization:g} is too small beside the kernels of these paths. "
                "Raise it, or scale the paths down."
            )

    def _require_accurate(self, values: Array, which: str) -> None:
        kernel = self.kernel.outer if which == "outer" else self.kernel.inner
        if self._checks and kernel.is_auto and (is_refused := np.isnan(values)).any():
            self._require_regular()
            pair = np.unravel_index(int(is_refused.argmax()), is_refused.shape)[:2]
            raise refusal(kernel, f"{[int(index) for index in pair]} of the {which} grid")

    def _centered(self, grams: Array) -> Array:
        if not self.kernel.centered:
            return grams
        grams = grams - grams.mean(axis=-1, keepdims=True)
        grams -= grams.mean(axis=-2, keepdims=True)
        return grams

    def _finite(self, values: Array, which: str, dtype: np.dtype = FLOAT64) -> Array:
        self._require_accurate(values, which)
        if self._checks and not np.isfinite(values.astype(dtype, copy=False)).all():
            could_normalize = which == "outer" and not self.kernel.outer.normalize
            remedy = "Scale the paths down" + (", or pass normalize=True." if could_normalize else ".")
            raise OverflowError(f"The {which} signature kernel overflows {dtype}. {remedy}")
        return values


def permuted_mmd2(call: Call, kernel: HigherOrder, splits: Iterable[np.ndarray], unbiased: bool) -> tuple[Array, Array]:
    """The statistic of each split of the pooled paths, and the largest kernel of the first."""
    work, put, results = Computation(call, kernel, pools=True), call.engine.put, []
    pooled = work.paths.x.joined(work.paths.y)
    prefixes = work.prefix_kernels(pooled)
    for marks in (row for block in splits for row in block):
        members = np.flatnonzero(marks), np.flatnonzero(~marks)
        batches, places = [pooled.take(own) for own in members], [put(own) for own in members]
        x, y = (
            work.embedded(batch, prefixes[own[:, None], own, : batch.longest])
            for batch, own in zip(batches, places, strict=True)
        )
        results.append(work.mmd2(x, y, prefixes[places[0][:, None], places[1], -1], unbiased))
    values, largest = (work.xp.stack(column) for column in zip(*results, strict=True))
    return work.finish(values), largest[0]


def _times(weights: Array, gram: Array) -> Array:
    """As one matrix product."""
    return namespace(weights).dot(weights.reshape(-1, len(gram)), gram).reshape(*weights.shape[:2], gram.shape[1])
