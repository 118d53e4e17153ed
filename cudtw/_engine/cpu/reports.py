"""What pairs report besides their values. The twins of kernels/recorders.cuh."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.job import Job
from ..._core.rule import Output
from . import rules
from .jit import method
from .runs import Run
from .vectors import Vector, load


class Parts(NamedTuple):
    """Each kind is a subclass. Its `after_row` finds the state of column j at `j - run.begin + run.offset + 1`."""

    values: np.ndarray  # (pair, part)
    x_reach: int
    y_reach: int
    has_errors: bool  # whether each value is followed by its estimated error
    first_pair: np.ndarray  # one number: that of the SIMD batch's first lane


class _Levels(Parts):
    @staticmethod
    def after_row(parts: Any, rule: Any, cost: Any, simd: Any, run: Run, front: Any, like: Vector) -> None:
        for lane in range(len(simd.x_series)):
            if simd.rows[lane] == run.row + 1 and run.begin < simd.columns[lane] <= run.end:
                last = load(front, simd.columns[lane] - run.begin + run.offset, like)
                for level in range(parts.values.shape[1]):
                    parts.values[parts.first_pair[0] + lane, level] = rules.level(rule, last, lane, level)


class _Prefixes(Parts):
    @staticmethod
    def after_row(parts: Any, rule: Any, cost: Any, simd: Any, run: Run, front: Any, like: Vector) -> None:
        segments = (run.row + 1) >> cost.row_order
        end = segments << cost.column_order if segments << cost.row_order == run.row + 1 else 0
        for lane in range(len(simd.x_series) if run.begin < end <= run.end else 0):
            state, pair = load(front, end - run.begin + run.offset, like), parts.first_pair[0] + lane
            parts.values[pair, segments * (1 + parts.has_errors)] = rules.value(rule, state, lane)
            if parts.has_errors:
                parts.values[pair, 2 * segments + 1] = rules.level(rule, state, lane, 1)


class _Ends(Parts):
    @staticmethod
    def after_row(parts: Any, rule: Any, cost: Any, simd: Any, run: Run, front: Any, like: Vector) -> None:
        count = parts.x_reach + parts.y_reach + 1
        for lane in range(len(simd.x_series)):
            above, last, pair = simd.rows[lane] - 1 - run.row, simd.columns[lane] - 1, parts.first_pair[0] + lane
            if 0 <= above <= parts.x_reach:
                for j in range(max(last - parts.y_reach * (above == 0), run.begin), min(last + 1, run.end)):
                    end, place = load(front, j - run.begin + run.offset + 1, like), parts.y_reach + above - (last - j)
                    parts.values[pair, place] = rules.value(rule, end, lane)
                    if parts.values.shape[1] > count + 1:
                        parts.values[pair, count + place] = rules.start(rule, end, lane)


_KINDS = {
    Output.VALUE: _Levels,  # which has parts only with its error
    Output.LEVELS: _Levels,
    Output.PREFIXES: _Prefixes,
    Output.ENDS: _Ends,
    Output.MATCHES: _Ends,
}
after_row = method({kind: kind for kind in _KINDS.values()}, "after_row")


def blank_parts(job: Job, pairs: int) -> Parts | None:
    if not job.parts:
        return None
    kind, count = _KINDS[job.sweep.output], math.prod(job.parts)
    # A signature's are those of a path of one point.
    blank = np.full((1, count), np.inf) if kind is _Ends else np.eye(1, count)
    return kind(blank.repeat(pairs, axis=0), *job.reach, job.sweep.rule.estimates, np.zeros(1, np.int64))


def finished(job: Job, parts: Parts, values: np.ndarray) -> np.ndarray:
    if isinstance(parts, _Ends):
        parts.values[:, -1] = values
    elif job.sweep.output is Output.VALUE:
        parts.values[:, 0] = values
    parts.values[np.isnan(values)] = np.nan
    return parts.values.reshape(-1, *job.parts)
