"""The kernel's values, raw or normalised."""

from collections.abc import Callable

import numpy as np

from ..._core.arrays import FLOAT64, Array, fill_by_blocks, namespace
from ..._core.job import Layout
from ..._engine.call import Call
from ..._engine.protocol import PathSizes
from .coarseness import USE_AUTO, prepared_warning
from .ladder import Ladder, Solution, refusal
from .rules import GIVEN_INCREMENTS, Truncated
from .scheme import Scheme

_BLOCK_VALUES = 2**23
_LADDER_PAIRS = 2**22  # at a time, since each takes about a hundred bytes
_LEVEL_ROUNDING = 2.0**-46  # and it grows about fourfold with each level


def kernel_values(call: Call, kernel: Scheme, warns: bool = True, matrix: str = "", has_diagonal: bool = True) -> Array:
    """In the call's type, or in float64. Each path against each other gives an exactly symmetric matrix.

    `matrix` names it in an error, if a function has several. Without `has_diagonal`, a triangle's may hold anything.
    """
    values = auto_values(call, kernel, has_diagonal) if kernel.is_auto else _fixed_values(call, kernel, warns)
    if call.checks:
        require_finite(call, kernel, values, matrix)
    return values


def values_and_memo(call: Call, kernel: Scheme) -> tuple[Array, Array]:
    """Of all pairs by the solver "auto", unchecked. With the memo, their gradient need not solve them again."""
    solutions = (ladder := Ladder(call, kernel)).solutions()
    return _solved_values(kernel, solutions), ladder.memo_of(solutions)


def auto_values(call: Call, kernel: Scheme, has_diagonal: bool = True) -> Array:
    """NaN where the tolerance is out of reach."""
    xp, is_triangle = call.engine.xp, call.layout is Layout.TRIANGLE
    if call.layout is not Layout.PAIRED and call.x.size * call.y.size > _LADDER_PAIRS:

        def block(rows: slice, columns: slice) -> Array:
            x, is_square = call.x.take(rows), is_triangle and rows == columns
            part = call.square(x) if is_square else call._replace(x=x, y=call.y.take(columns), layout=Layout.ALL_PAIRS)
            return auto_values(part, kernel, has_diagonal)

        matrix = xp.empty((call.x.size, call.y.size), FLOAT64 if kernel.keeps_signal else call.dtype)
        return fill_by_blocks(matrix, block, _LADDER_PAIRS, is_triangle)
    skipped = xp.eye(call.x.size, dtype=bool) if is_triangle and not has_diagonal else None
    values = _solved_values(kernel, Ladder(call, kernel).solutions(skipped))
    return values if skipped is None else xp.where(skipped, 0, values)


def _solved_values(kernel: Scheme, solutions: list[Solution]) -> Array:
    values = [each.values for each in solutions]
    return rescaled_ratio(*with_own_values(*values)) if kernel.normalize else values[0]


def _fixed_values(call: Call, kernel: Scheme, warns: bool) -> Array:
    paths = kernel.paths(call)
    unchecked = paths._replace(checks=False)
    warn = prepared_warning(paths, kernel) if paths.checks and warns else None
    if not kernel.normalize:
        values = unchecked.values(kernel.sweep(paths.dtype))
    else:
        # The quick way needs a look at its result.
        values = quickly_normalized(unchecked, kernel) if paths.checks and not kernel.by_level else None
        if values is None or not paths.are_finite(values):
            values = _safely_normalized(unchecked, kernel)
    if paths.layout is Layout.TRIANGLE and kernel.orders[0] != kernel.orders[1]:
        values = symmetrised(values)
    if warn is not None:
        warn()
    return values


def symmetrised(square: Array) -> Array:
    return square / 2 + square.T / 2


def quickly_normalized(paths: Call, kernel: Scheme) -> Array:
    """Not finite wherever a raw kernel is not."""
    return paths.combined(_ratio, *paths.with_self_values(kernel.sweep(paths.dtype), FLOAT64))


def _safely_normalized(paths: Call, kernel: Scheme) -> Array:
    if isinstance(kernel.rule, Truncated):
        paths = paths.mapped(lambda batch: batch.astype(FLOAT64))
    sweep = kernel.sweep(paths.dtype, rescaled=True)
    if not kernel.by_level:
        return paths.combined(normalizer(kernel), *paths.with_self_values(sweep, FLOAT64))
    of_x, of_y = own_levels(paths, kernel, *(paths.with_itself(batch).values(sweep) for batch in (paths.x, paths.y)))
    if paths.layout is Layout.PAIRED:
        return mean_ratio(paths.values(sweep), of_x, of_y)
    mirrored = paths.layout is Layout.TRIANGLE and sweep.is_symmetric

    def block(rows: slice, columns: slice) -> Array:
        layout = Layout.TRIANGLE if mirrored and rows == columns else Layout.ALL_PAIRS
        levels = paths._replace(x=paths.x.take(rows), y=paths.y.take(columns), layout=layout).values(sweep)
        return mean_ratio(levels, of_x[rows, None], of_y[columns])

    result = paths.engine.xp.empty((paths.x.size, paths.y.size))
    return fill_by_blocks(result, block, _BLOCK_VALUES // of_x.shape[1], mirrored)


def own_levels(paths: Call, kernel: Scheme, of_x: Array, of_y: Array) -> tuple[Array, Array]:
    """Those of the paths with themselves, without noise."""
    reaches = kernel.feature_squares(PathSizes(*paths.engine.path_sizes(paths.x, paths.y)).reach, FLOAT64)
    return without_noise(of_x, reaches[: len(of_x)]), without_noise(of_y, reaches[len(of_x) :])


def normalizer(kernel: Scheme) -> Callable[[Array, Array, Array], Array]:
    """Of what the rescaled measure gives for (x, y), (x, x) and (y, y)."""
    if isinstance(kernel.rule, Truncated):
        return mean_ratio if kernel.by_level else _ratio
    return rescaled_ratio


def _ratio(cross: Array, of_x: Array, of_y: Array) -> Array:
    norms = np.sqrt(of_x) * np.sqrt(of_y)
    # An overflowed norm must not pass for a kernel of 0.
    return namespace(cross).where(np.isinf(norms), np.nan, cross / norms)


def mean_ratio(cross: Array, of_x: Array, of_y: Array) -> Array:
    """A level at which a path's signature vanishes counts as 0."""
    vanishes = ((of_x <= 0) | (of_y <= 0)) & np.isfinite(cross)
    return namespace(cross).where(vanishes, 0, _ratio(cross, of_x, of_y)).mean(axis=-1)


def without_noise(levels: Array, reaches: Array | float = 0.0) -> Array:
    """Each path's levels with itself, with 0 for one that is only the rounding of terms that cancel.

    Those are about as large as the levels of a straight line: to the path's farthest point, whose squared distance
    is in `reaches`, or long enough to match its largest level.
    """
    xp = namespace(levels)
    level = xp.arange(1, levels.shape[1]).astype(FLOAT64)
    squared_factorials = xp.cumprod(level) ** 2
    size = xp.maximum(((abs(levels[:, 1:]) * squared_factorials) ** (1 / level)).max(axis=1), reaches)
    noise = _LEVEL_ROUNDING * 4 ** xp.minimum(level, 12) * size[:, None] ** level / squared_factorials
    return xp.concatenate([levels[:, :1], xp.where(levels[:, 1:] < noise, 0, levels[:, 1:])], axis=1)


def with_own_values(cross: Array, *own: Array) -> tuple[Array, Array, Array]:
    """The pairs' values, and those of x and of y with themselves, ready to broadcast. A triangle brings its own."""
    of_x, of_y = own or (cross.diagonal(),) * 2
    return cross, of_x if cross.ndim == 1 else of_x[:, None], of_y


def rescaled_ratio(cross: Array, of_x: Array, of_y: Array, slope: bool = False) -> Array:
    """sinh(cross) / sqrt(sinh(of_x) sinh(of_y)), or its derivative in `cross`, though each factor may overflow."""
    size = abs(cross)
    top = 1 + np.exp(-2 * size) if slope else np.copysign(np.expm1(-2 * size), cross)
    return np.exp(size - (of_x + of_y) / 2) * top / (np.sqrt(-np.expm1(-2 * of_x)) * np.sqrt(-np.expm1(-2 * of_y)))


def require_finite(call: Call, kernel: Scheme, values: Array, matrix: str = "") -> None:
    if call.are_finite(values := values.astype(call.dtype, copy=False)):
        return
    finite = np.isfinite(values)
    pair = np.unravel_index(int(finite.argmin()), finite.shape)
    where = f"{call.place_of(pair)}{matrix and ' of '}{matrix}"
    if kernel.is_auto and np.isnan(float(values[pair])):
        raise refusal(kernel, where)
    if kernel.normalize and not isinstance(kernel.rule, Truncated):
        paths, sweep = kernel.paths(call)._replace(checks=False), kernel.sweep(call.dtype, rescaled=True)
        require_positive(*(paths.with_itself(batch).values(sweep, FLOAT64) for batch in (paths.x, paths.y)))
    is_given = kernel.cost is GIVEN_INCREMENTS
    remedies = [f"Scale the {'static kernel' if is_given else 'paths'} down"]
    remedies += ["pass normalize=True"] * (not (kernel.normalize or is_given))
    remedies += ['pass dtype="float64"'] * (call.dtype != FLOAT64)
    raise OverflowError(f"The signature kernel at {where} overflows {call.dtype}. {', or '.join(remedies)}.")


def require_positive(of_x: Array, of_y: Array) -> None:
    if (of_x <= 0).any() or (of_y <= 0).any():
        raise FloatingPointError(
            "A path's kernel with itself is not positive, so it cannot be normalised: the grid is too "
            f"coarse for its increments. {USE_AUTO}"
        )
