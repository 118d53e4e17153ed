"""What the NumPy-style alignment functions do, given their arguments by name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._algorithms.gradients import Gradients, Wanted, mark_nan_matrices, of_arguments
from .._core.arrays import Array
from .._core.checks import names_in_wrt, picked
from .._core.results import AlignmentAndValue, MatrixValueAndGrad, PathAndValue, SeriesValueAndGrad
from .._engine.call import Call
from .._input.arrays import read_array
from .._input.batches import COSTS, SCORES
from .._input.calls import Caller, Options, matrices, paired
from .._input.per_series import read_beside
from .._measures.alignment import direct
from .._measures.alignment.sequences import parameter_places, paths_from, sequence_options, sequence_problem
from .._measures.alignment.solving import Problem, gradients_of, marks_of, values_of, with_cell_weights
from .._measures.alignment.steps import StepArguments, read_steps, require_cell_weights, step_options, step_problem

_WORK = 8  # for each cell, beside plain DTW's


class Opened(NamedTuple):
    call: Call
    caller: Caller
    problem: Problem
    shape: tuple[int, ...]  # of a pair's matrix
    places: dict[str, int | slice | None]  # of the parameters in `wrt`; None for the cells' own weights

    def values(self) -> Array:
        return self.caller.per_pair(values_of(self.call, self.problem))

    def matrix_gradients(self) -> MatrixValueAndGrad:
        (values, grad, _, _), by_name = self._gradients()
        return MatrixValueAndGrad(self.caller.per_pair(values), self._per_pair(grad, values), by_name)

    def series_gradients(self) -> SeriesValueAndGrad:
        result, by_name = self._gradients()
        gradients = of_arguments(self.call, self.caller, result, np.isnan(result.values))
        return SeriesValueAndGrad(self.caller.per_pair(result.values), *gradients, by_name)

    def alignments(self) -> AlignmentAndValue:
        alignment, values = marks_of(self.call, self.problem, self.shape)
        return AlignmentAndValue(self._per_pair(alignment, values), self.caller.per_pair(values))

    def paths(self) -> PathAndValue:
        tail = self.problem.loss.measure.cost.free_tail
        marks, values = marks_of(self.call, self.problem, tuple(size + tail for size in self.shape))
        paths = [self.caller.moved(path) for path in paths_from(marks, tail)]
        return PathAndValue(paths[0] if self.caller.x.is_single else paths, self.caller.per_pair(values))

    def _gradients(self) -> tuple[Gradients, dict[str, Array]]:
        places = self.places.values()
        wanted = Wanted(parameters=any(place is not None for place in places), cells=None in places)
        result, in_cells = gradients_of(self.call, self.problem, self.shape, wanted)
        return result, {
            name: self._per_pair(in_cells if place is None else result.parameters[:, place].copy(), result.values)
            for name, place in self.places.items()
        }

    def _per_pair(self, array: Array, values: Array) -> Array:
        if not self.call.checks:
            mark_nan_matrices(array, values)
        return self.caller.per_pair(array)


@contextmanager
def with_steps(given: Mapping[str, Any]) -> Iterator[Opened]:
    arguments, options, on_matrix = picked(StepArguments, given), picked(Options, given), "cost_matrix" in given
    names = names_in_wrt(given.get("wrt", ()), "gamma", "step_weights", "step_penalties")
    count = len(read_steps(arguments.steps)) // 2
    weights = None if arguments.step_weights is None else read_array(arguments.step_weights, "step_weights")
    by_cell = weights is not None and weights.ndim > 1
    if by_cell or (weights is None and "step_weights" in names):
        arguments = arguments._replace(step_weights=(1.0,) * count)
    if arguments.step_penalties is None and "step_penalties" in names:
        arguments = arguments._replace(step_penalties=(0.0,) * count)
    places = {
        "gamma": 0,
        "step_weights": None if by_cell else slice(1, 1 + count),
        "step_penalties": slice(1 + count, None),
    }
    checked = step_options(arguments)

    with (
        matrices(given["cost_matrix"], given["lengths"], options, COSTS, _WORK)
        if on_matrix
        else paired(given["x"], given["y"], options, _WORK)
    ) as (call, caller):
        call = call.with_copies()
        problem = step_problem(checked, call.dtype, on_matrix, by_cell)
        shape = caller.x.shape[1:] if on_matrix else (caller.x.shape[1], caller.y.shape[1])
        if weights is not None and by_cell:
            whole = (call.x.size, *shape, count)
            require_cell_weights(weights.shape, whole[caller.x.is_single and caller.y.is_single :])
            weights = call.engine.put(read_beside(caller.x, weights, "step_weights"))
            weights = call.engine.xp.ascontiguousarray(weights, call.dtype)
            call, problem = with_cell_weights(call, problem, weights.reshape(whole))
        yield Opened(call, caller, problem, shape, {name: places[name] for name in names})


@contextmanager
def with_scores(given: Mapping[str, Any]) -> Iterator[Opened]:
    options, places = sequence_options(given), parameter_places(given, given.get("wrt", ()))
    with matrices(given["scores"], given["lengths"], picked(Options, given), SCORES, _WORK) as (call, caller):
        yield Opened(call, caller, sequence_problem(options, call.dtype), caller.x.shape[1:], {**places})


def score_values(given: Mapping[str, Any]) -> Array:
    if results := direct.attempt(given, sequence_options(given), gradient=False):
        return results[0]
    with with_scores(given) as opened:
        return opened.values()


def score_gradients(given: Mapping[str, Any]) -> MatrixValueAndGrad:
    if not parameter_places(given, given["wrt"]) and (results := direct.attempt(given, sequence_options(given), True)):
        return MatrixValueAndGrad(*results, {})
    with with_scores(given) as opened:
        return opened.matrix_gradients()
