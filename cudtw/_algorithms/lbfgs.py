"""L-BFGS on many independent problems at once, with all of its state on the device."""

from collections.abc import Callable

import numpy as np

from .._core.arrays import Array, namespace, to_host

# Given all points (problems, size) and which problems are still running: values and gradients. Those of the
# finished problems may be anything.
Objective = Callable[[Array, np.ndarray], tuple[Array, Array]]

_HISTORY = 10
_SUFFICIENT_DECREASE = 1e-4
_MOST_REJECTIONS = 6  # in a row; beyond that the values are rounding noise


def minimize(objective: Objective, start: Array, first_scale: Array, max_iter: int, tol: float) -> Array:
    """Each problem's best point. One evaluation serves all: some take a step while others are still backtracking.

    `first_scale` estimates each problem's inverse curvature. A problem ends after `max_iter` steps, or after one
    that lowers its value by no more than `tol` of that value's size.
    """
    xp, count = namespace(start), len(start)
    running, on_host = xp.full(count, max_iter > 0), np.full(count, max_iter > 0)
    if not on_host.any():
        return start
    point, (value, gradient) = start, objective(start, on_host)
    history = _History(first_scale)
    length, steps, rejections = xp.ones(count), xp.zeros(count, np.int64), xp.zeros(count, np.int64)

    while on_host.any():
        move = history.descent(gradient) * (length * running)[:, None]
        slope = _dot(gradient, move)
        trial_value, trial_gradient = objective(point + move, on_host)
        change = trial_value - value
        accepted = running & (change <= _SUFFICIENT_DECREASE * slope)

        history.add(accepted, move, trial_gradient - gradient)
        point = xp.where(accepted[:, None], point + move, point)
        gradient = xp.where(accepted[:, None], trial_gradient, gradient)
        value = xp.where(accepted, trial_value, value)
        # After a rejection, go to the bottom of the parabola through what is known. fmax drops a NaN.
        length = xp.where(accepted, 1.0, length * xp.fmin(xp.fmax(slope / (2 * (slope - change)), 0.1), 0.5))
        steps, rejections = steps + accepted, xp.where(accepted, 0, rejections + 1)

        converged = accepted & (-change <= tol * abs(value))
        running = running & ~converged & (steps < max_iter) & (rejections < _MOST_REJECTIONS)
        on_host = to_host(running)
    return point


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=1)


class _History:
    """Each problem's latest moves and changes of gradient, newest first. An unused entry has weight 0."""

    def __init__(self, scale: Array) -> None:
        self._scale = scale
        self._entries: tuple[Array, ...] = ()  # moves, changes and weights, each with a leading axis of age

    def descent(self, gradient: Array) -> Array:
        """Minus the estimated inverse Hessian times the gradient, by the two-loop recursion."""
        entries, direction, shares = list(zip(*self._entries, strict=True)), -gradient, []
        for move, change, weight in entries:
            shares.append(weight * _dot(move, direction)[:, None])
            direction = direction - shares[-1] * change
        direction = direction * self._scale[:, None]
        for (move, change, weight), share in zip(reversed(entries), reversed(shares), strict=True):
            direction = direction + (share - weight * _dot(change, direction)[:, None]) * move
        return direction

    def add(self, accepted: Array, move: Array, change: Array) -> None:
        xp = namespace(move)
        curvature, change_size = _dot(move, change), _dot(change, change)
        usable = accepted & (curvature > 1e-8 * xp.sqrt(_dot(move, move) * change_size))
        # Where the objective curves downward there is nothing to learn, but room for a longer step.
        self._scale = xp.where(usable, curvature / change_size, xp.where(accepted, 2.0, 1.0) * self._scale)

        newest = (move, change, 1 / curvature[:, None])
        olds = self._entries or tuple(xp.zeros((0, *new.shape)) for new in newest)
        entries = []
        for new, old in zip(newest, olds, strict=True):
            shifted = xp.concatenate([new[None], old])[:_HISTORY]
            unchanged = xp.concatenate([old, xp.zeros((1, *new.shape))])[:_HISTORY]
            entries.append(xp.where(usable[:, None], shifted, unchanged))
        self._entries = tuple(entries)
