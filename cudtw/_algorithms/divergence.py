"""``f(x, y) - (f(x, x) + f(y, y)) / 2``, whose terms nearly cancel for series that are alike, or small beside gamma."""

import math
from functools import partial

import numpy as np

from .._core.arrays import FLOAT64, Array, to_host
from .._core.batch import Batch
from .._core.job import Layout, Sweep
from .._engine.call import Call, selected

_WANTED_ERROR = 1e-3  # relative
_FLOAT32 = np.dtype(np.float32)


def less_self_values(cross: Array, of_x: Array, of_y: Array) -> Array:
    """On the logarithms of a kernel, it is that kernel's normalisation."""
    return cross - (of_x + of_y) / 2


def divergences(call: Call, sweep: Sweep, cross: Array, of_x: Array, of_y: Array) -> Array:
    """`cross` may be overwritten. Except in training, the pairs that float32 leaves too few digits are swept again."""
    xp, rounding = call.engine.xp, partial(_rounding, call, sweep, call.dtype)

    def not_below_zero(cross: Array, of_x: Array, of_y: Array) -> Array:
        values = cross - (own := (of_x + of_y) / 2)
        return xp.where(values > rounding(own, -1), xp.maximum(values, 0), values)

    if call.is_training or call.dtype != _FLOAT32 or cross.size == 0:
        return call.combined(not_below_zero, cross, of_x, of_y)
    values = cross - (own := ((of_x if call.layout is Layout.PAIRED else of_x[:, None]) + of_y) / 2)
    is_lost = abs(values) < rounding(own, 1 / _WANTED_ERROR)
    if call.layout is Layout.TRIANGLE:
        xp.fill_diagonal(is_lost, False)
    wide = _in_float64(call, sweep, is_lost)
    return values if wide is None else xp.where(is_lost, wide.astype(values.dtype), values)


def resolution(call: Call, sweep: Sweep, series: Batch) -> float:
    """The median divergence of these series, in units of the least that float32 resolves."""
    cross, own, _ = call.square(series)._replace(checks=False).with_self_values(sweep)
    rows, columns = np.tril_indices(series.size, -1)
    own = (to_host(own)[rows] + to_host(own)[columns]) / 2
    least = _rounding(call.square(series), sweep, _FLOAT32, own.astype(_FLOAT32), 1 / _WANTED_ERROR)
    return float(np.median(abs(to_host(cross)[rows, columns] - own) / least))


def _rounding(call: Call, sweep: Sweep, dtype: np.dtype, own: Array, factor: float) -> Array:
    """`factor` times a bound on a divergence's error, from the mean of its self terms. In trials it is twice enough.

    A sum over paths rounds by a share of gamma at each step, and a total that is held in float32 by a share of itself.
    """
    steps, rule = call.x.longest + call.y.longest, sweep.rule
    smoothing = 0.0 if rule.has_wide_totals else rule.gamma
    factor *= float(np.finfo(dtype).eps) * (1 if own.dtype == FLOAT64 else 1 + math.sqrt(steps) / 4)
    return abs(own) * (2 * factor) + smoothing * (steps * factor)


def _in_float64(call: Call, sweep: Sweep, mask: Array) -> Array | None:
    """The divergences of these pairs, among any values for the others. None if the mask is known to be empty."""
    select = partial(selected, may_wait=call.checks or call.engine.gpu is None)
    if (selection := select(mask)) is None:
        return None
    wide, terms = call.widened()._replace(checks=False), []
    for side, batch in enumerate((wide.x, wide.y)):
        if call.layout is not Layout.PAIRED:
            own = mask.any(axis=1 - side)
        else:
            own = mask if batch.size == len(mask) else mask.any(keepdims=True)
        terms.append(wide.with_itself(batch)._replace(selection=select(own)).values(sweep))
    cross, (of_x, of_y) = wide._replace(selection=selection).values(sweep), terms
    return divergences(wide, sweep, cross, of_x, of_y)
