"""Values and gradients of any differentiable sweep, as a divergence and divided by lengths if that is asked for."""

import itertools
from typing import NamedTuple

import numpy as np

from .._core.arrays import FLOAT64, Array
from .._core.batch import Batch
from .._core.job import Layout, Sweep
from .._engine.call import Call
from .divergence import divergences
from .divisors import divisors
from .gradients import (
    Gradients,
    Wanted,
    alignments,
    all_pairs_gradients,
    mark_nan,
    mark_nan_in_all_pairs,
    mark_nan_matrices,
    paired_gradients,
)

DIVISORS = "n", "m", "nm", "ctc"


class Loss(NamedTuple):
    """A measure as one call takes it."""

    sweep: Sweep
    divergence: bool = False
    divide_by: str | None = None


def loss_values(call: Call, loss: Loss, is_exact: bool = False) -> Array:
    """An exact divergence is slower, and in float64. Its terms nearly cancel, and it is the one that gradients give."""
    if not loss.divergence:
        return divided(call, loss, call.values(loss.sweep))
    if is_exact and call.layout is Layout.PAIRED and call.x.size == call.y.size:
        return loss_gradients(call, loss, Wanted(False, False)).values
    terms = call.with_self_values(loss.sweep, FLOAT64 if is_exact else None)
    return divided(call, loss, divergences(call, loss.sweep, *terms))


def loss_gradients(call: Call, loss: Loss, wanted: Wanted) -> Gradients:
    """Of each pair of two batches of one size."""
    weights = _weights(call, loss)
    if loss.sweep.cost.kind.is_matrix:
        shape = call.matrix_shape if wanted.x else None
        values, in_costs, in_parameters = alignments(call, loss.sweep, shape, weights, wanted.parameters)
        result = Gradients(values, in_costs, None, in_parameters)
    elif loss.divergence:
        result = _divergence(call, loss.sweep, *_three_terms(call, loss.sweep, weights, wanted))
    else:
        result = paired_gradients(call, loss.sweep, weights, wanted)
    return result._replace(values=divided(call, loss, result.values))


def loss_vjp(call: Call, loss: Loss, cotangent: Array, wanted: Wanted) -> Gradients:
    """Of the weighted sum over all pairs. Its values are the sweep's own."""
    call = call._replace(layout=Layout.ALL_PAIRS)
    weights = cotangent if loss.divide_by is None else cotangent / _divisors(call, loss.divide_by)
    result = all_pairs_gradients(call, loss.sweep, weights := weights.astype(call.dtype, copy=False), wanted)
    for side, batch in enumerate((call.x, call.y) if loss.divergence else ()):
        # A pair that adds nothing must not add its self terms either.
        total = call.engine.xp.where(np.isfinite(result.values), weights, 0).sum(axis=1 - side, dtype=np.float64)
        if any(own := _of_self_term(wanted, side)):
            term = paired_gradients(call.with_itself(batch), loss.sweep, total.astype(call.dtype), own)
            subtract_self_term(result, side, term)
    return result if call.checks else mark_nan_in_all_pairs(call, result, cotangent)


def loss_alignments(call: Call, loss: Loss, shape: tuple[int, ...] | None) -> tuple[Array, Array]:
    """The expected alignments, of this shape, and the values."""
    values, alignment, _ = alignments(call, loss.sweep, shape)
    values = _from_cross_values(call, loss, values)
    if not call.checks and alignment is not None:
        mark_nan_matrices(alignment, values)
    return alignment, values


def broadcast_gradients(call: Call, loss: Loss) -> Gradients:
    """In both sides of a paired call. One series against a batch gets the gradient of the sum."""
    if call.x.size != call.y.size:
        result = loss_vjp(call, loss, call.engine.xp.ones((call.x.size, call.y.size)), Wanted())
        return result._replace(values=_from_cross_values(call, loss, result.values.ravel()))
    result = loss_gradients(call, loss, Wanted())
    if not call.checks:
        mark_nan(call.x, result.x, np.isnan(result.values))
        mark_nan(call.y, result.y, np.isnan(result.values))
    return result


def _from_cross_values(call: Call, loss: Loss, values: Array) -> Array:
    if loss.divergence:
        of_x, of_y = (call.with_itself(each).values(loss.sweep, FLOAT64) for each in (call.x, call.y))
        values = divergences(call, loss.sweep, values, of_x, of_y)
    return divided(call, loss, values)


def subtract_self_term(result: Gradients, side: int, term: Gradients) -> None:
    """In place: half the gradients of that side's series against themselves."""
    if (gradient := (result.x, result.y)[side]) is not None:
        gradient -= (term.x + term.y) / 2
    if (parameters := result.parameters) is not None:
        parameters -= (term.parameters if parameters.ndim == 2 else term.parameters.sum(axis=0)) / 2


def _of_self_term(wanted: Wanted, side: int) -> Wanted:
    return Wanted(wanted[side], wanted[side], wanted.parameters)


def _three_terms(call: Call, sweep: Sweep, weights: Array | None, wanted: Wanted) -> list[Gradients]:
    """Of x with y, x with x, and y with y."""

    def swept(call: Call, weights: Array | None, wanted: Wanted) -> Gradients:
        return paired_gradients(call, sweep, weights, wanted) if any(wanted) else Gradients(call.values(sweep, FLOAT64))

    x, y, wanteds = call.x, call.y, (wanted, _of_self_term(wanted, 0), _of_self_term(wanted, 1))
    if call.checks or x.points.size + y.points.size > call.engine.small_job_values:
        calls = call, call.with_itself(x), call.with_itself(y)
        return [swept(each, weights, own) for each, own in zip(calls, wanteds, strict=True)]
    # As one batch, they take no longer than one term. An error could not name its pair.
    firsts, seconds, in_points = (x, x, y), (y, x, y), wanted.x or wanted.y
    whole = swept(
        call._replace(x=Batch.joined(*firsts), y=Batch.joined(*seconds)),
        None if weights is None else call.engine.xp.concatenate([weights] * 3),
        Wanted(in_points, in_points, wanted.parameters),
    )
    sizes = [x.size] * 3, [len(each.points) for each in firsts], [len(each.points) for each in seconds], [x.size] * 3
    limits = [list(itertools.accumulate(each, initial=0)) for each in sizes]
    return [
        Gradients(
            *(
                part[at[term] : at[term + 1]] if wants else None
                for part, at, wants in zip(whole, limits, (True, *own), strict=False)
            )
        )
        for term, own in enumerate(wanteds)
    ]


def _divergence(call: Call, sweep: Sweep, result: Gradients, *self_terms: Gradients) -> Gradients:
    for side, term in enumerate(self_terms):
        subtract_self_term(result, side, term)
    return result._replace(values=divergences(call, sweep, result.values, *(term.values for term in self_terms)))


def _divisors(call: Call, divide_by: str) -> Array:
    """In a shape that broadcasts to the values'."""
    n = call.x.lengths
    return divisors(divide_by, n if call.layout is Layout.PAIRED else n[:, None], call.y.lengths)


def _weights(call: Call, loss: Loss) -> Array | None:
    return None if loss.divide_by is None else (1 / _divisors(call, loss.divide_by)).astype(call.dtype)


def divided(call: Call, loss: Loss, values: Array) -> Array:
    """In place."""
    if loss.divide_by is not None:
        values /= _divisors(call, loss.divide_by)
    return values
