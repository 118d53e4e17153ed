"""The kernel's values on transformed paths, raw or normalised."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._arrays import FLOAT64, Array, fill_by_blocks, namespace
from .._call import Call
from .._checks import picked
from .._engine import PathSizes
from .._job import GivenIncrements, Layout, Truncated
from .._tiles.tiling import Pairwise, Symmetry
from .coarseness import prepared_warning
from .kernel import KernelOptions, SignatureKernel

_BLOCK_VALUES = 2**23
_LEVEL_ROUNDING = 2.0**-46  # and it grows about fourfold with each level


def kernel_values(paths: Call, kernel: SignatureKernel, warns: bool = True) -> Array:
    """In the call's type, or in float64. Each path against each other gives an exactly symmetric matrix."""
    unchecked, warn = paths._replace(checks=False), prepared_warning(paths, kernel) if paths.checks and warns else None
    if not kernel.normalize:
        values = unchecked.values(kernel.measure(paths.dtype))
    else:
        # The quick way needs a look at its result.
        values = quickly_normalized(unchecked, kernel) if paths.checks and not kernel.by_level else None
        if values is None or not paths.are_finite(values):
            values = _safely_normalized(unchecked, kernel)
    if paths.layout is Layout.TRIANGLE and kernel.orders[0] != kernel.orders[1]:
        values = symmetrised(values)
    if warn is not None:
        warn()
    if paths.checks:
        require_finite(paths, kernel, values)
    return values


def describe_gram(arguments: Mapping[str, Any], dtype: np.dtype) -> Pairwise:
    kernel = picked(KernelOptions, arguments).checked()
    symmetry = Symmetry.MIRRORED if kernel.orders[0] == kernel.orders[1] else Symmetry.AVERAGED
    opening = kernel.sole_measure(dtype)
    return Pairwise(
        lambda call: kernel_values(kernel.paths(call), kernel), symmetry, repeats=kernel.work_per_point, opening=opening
    )


def symmetrised(square: Array) -> Array:
    return square / 2 + square.T / 2


def quickly_normalized(paths: Call, kernel: SignatureKernel) -> Array:
    """Not finite wherever a raw kernel is not."""
    return paths.against_self_values(kernel.measure(paths.dtype), _ratio, FLOAT64)


def _safely_normalized(paths: Call, kernel: SignatureKernel) -> Array:
    if isinstance(kernel.rule, Truncated):
        paths = paths.mapped(lambda batch: batch.astype(FLOAT64))
    measure = kernel.measure(paths.dtype, rescaled=True)
    if not kernel.by_level:
        return paths.against_self_values(measure, normalizer(kernel), FLOAT64)
    of_x, of_y = (paths.with_itself(batch).values(measure) for batch in (paths.x, paths.y))
    reaches = kernel.feature_squares(PathSizes(*paths.engine.path_sizes(paths.x, paths.y)).reach, FLOAT64)
    of_x, of_y = without_noise(of_x, reaches[: len(of_x)]), without_noise(of_y, reaches[len(of_x) :])
    if paths.layout is Layout.PAIRED:
        return _mean_ratio(paths.values(measure), of_x, of_y)
    mirrored = paths.layout is Layout.TRIANGLE and measure.is_symmetric

    def block(rows: slice, columns: slice) -> Array:
        layout = Layout.TRIANGLE if mirrored and rows == columns else Layout.ALL_PAIRS
        levels = paths._replace(x=paths.x.take(rows), y=paths.y.take(columns), layout=layout).values(measure)
        return _mean_ratio(levels, of_x[rows, None], of_y[columns])

    result = paths.engine.xp.empty((paths.x.size, paths.y.size))
    return fill_by_blocks(result, block, _BLOCK_VALUES // of_x.shape[1], mirrored)


def normalizer(kernel: SignatureKernel) -> Callable[[Array, Array, Array], Array]:
    """Of what the rescaled measure gives for (x, y), (x, x) and (y, y)."""
    if isinstance(kernel.rule, Truncated):
        return _mean_ratio if kernel.by_level else _ratio
    return rescaled_ratio


def _ratio(cross: Array, of_x: Array, of_y: Array) -> Array:
    norms = np.sqrt(of_x) * np.sqrt(of_y)
    # An overflowed norm must not pass for a kernel of 0.
    return namespace(cross).where(np.isinf(norms), np.nan, cross / norms)


def _mean_ratio(cross: Array, of_x: Array, of_y: Array) -> Array:
    """A level at which a path's signature vanishes counts as 0."""
    vanishes = ((of_x <= 0) | (of_y <= 0)) & np.isfinite(cross)
    return namespace(cross).where(vanishes, 0, _ratio(cross, of_x, of_y)).mean(axis=-1)


def without_noise(levels: Array, reaches: Array | float = 0.0) -> Array:
    """Each path's levels with itself, with 0 for one that is only the rounding of terms that cancel.

    Those are about as large as the levels of a straight line: to the path's farthest point, whose squared distance
    is in `reaches`, or long enough to match its largest level.
    """
    xp = namespace(levels)
    level = xp.arange(1.0, levels.shape[1])
    squared_factorials = xp.cumprod(level) ** 2
    size = xp.maximum(((abs(levels[:, 1:]) * squared_factorials) ** (1 / level)).max(axis=1), reaches)
    noise = _LEVEL_ROUNDING * 4 ** xp.minimum(level, 12) * size[:, None] ** level / squared_factorials
    return xp.concatenate([levels[:, :1], xp.where(levels[:, 1:] < noise, 0, levels[:, 1:])], axis=1)


def rescaled_ratio(cross: Array, of_x: Array, of_y: Array, slope: bool = False) -> Array:
    """sinh(cross) / sqrt(sinh(of_x) sinh(of_y)), or its derivative in `cross`, though each factor may overflow."""
    size = abs(cross)
    top = 1 + np.exp(-2 * size) if slope else np.copysign(np.expm1(-2 * size), cross)
    return np.exp(size - (of_x + of_y) / 2) * top / (np.sqrt(-np.expm1(-2 * of_x)) * np.sqrt(-np.expm1(-2 * of_y)))


def require_finite(paths: Call, kernel: SignatureKernel, values: Array) -> None:
    if paths.are_finite(values := values.astype(paths.dtype, copy=False)):
        return
    finite = np.isfinite(values)
    if kernel.normalize and not isinstance(kernel.rule, Truncated):
        unchecked, measure = paths._replace(checks=False), kernel.measure(paths.dtype, rescaled=True)
        require_positive(*(unchecked.with_itself(batch).values(measure, FLOAT64) for batch in (paths.x, paths.y)))
    is_given = kernel.cost is GivenIncrements
    remedies = [f"Scale the {'static kernel' if is_given else 'paths'} down"]
    remedies += ["pass normalize=True"] * (not (kernel.normalize or is_given))
    remedies += ['pass dtype="float64"'] * (paths.dtype != FLOAT64)
    where = paths.place_of(np.unravel_index(int(finite.argmin()), finite.shape))
    raise OverflowError(f"The signature kernel at {where} overflows {paths.dtype}. {', or '.join(remedies)}.")


def require_positive(of_x: Array, of_y: Array, name: str = "dyadic_order") -> None:
    if (of_x <= 0).any() or (of_y <= 0).any():
        raise FloatingPointError(
            "A path's kernel with itself is not positive, so it cannot be normalised: the grid is too "
            f"coarse for its increments. Raise {name}, or scale the paths down."
        )
