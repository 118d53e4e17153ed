"""Runs a job's compiled sweep, block by block, on threads that have released the GIL."""

import ctypes
import functools
import math
import os
import time
from concurrent.futures import wait
from typing import Any

import numpy as np

from ..._core.arrays import Array
from ..._core.job import Job, Layout
from ..._core.rule import NO_TABLES, Output
from ..._core.threads import helpers
from ..arguments import cutoff_fields, set_field, table_fields
from ..protocol import blank_failures, mark_failures
from . import plan as planning
from .arguments import JobArguments, Rest
from .blocks import Block, blocks
from .kernel import Kernel, compiled

_MOST_THREADS = 256  # unless there are more cores
_CYCLES_WORTH_THREADS = 1.5e6  # counting the cores takes an import, which a shorter job is spared
_MOST_DEAF_CYCLES = 2e8  # only the main thread hears Ctrl-C, and not while it is in compiled code
_LISTENING_SECONDS = 0.1
_LINE = 64  # as in kernels/cpu/job.h
_REST = Rest(functools.partial(time.sleep, 5e-5))


def thread_count(n_jobs: int) -> int:
    # joblib and Dask set the variable in their workers, so that those do not oversubscribe.
    stated = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = (stated.isdecimal() and min(int(stated), max(_cores(), _MOST_THREADS))) or _cores()
    return min(n_jobs, max(cores, _MOST_THREADS)) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


@functools.cache
def _cores() -> int:
    """Within a container's quota."""
    from joblib import cpu_count

    return cpu_count()


def least_workspace(job: Job) -> int:
    has_gradients = job.sweep.output is not Output.PATH
    kernel = Kernel.of(job, has_gradients, has_gradients)
    return max((planning.least_workspace(kernel, planning.outline(block.job)) for block in blocks(job)), default=0)


def sweep(kernel: Kernel, job: Job, n_jobs: int, budget: int, values: Array, outputs: dict[str, Any]) -> None:
    """The outputs are numbers and arrays, under the names of their fields in the arguments."""
    failures = blank_failures(np, job)
    common = {**_inputs(job), "values": values, "failures": failures, **outputs}  # this keeps any copies alive
    for block in blocks(job):
        outline = planning.outline(block.job)
        plan = planning.fastest(kernel, outline, 1, budget)
        if plan.cycles > _CYCLES_WORTH_THREADS and n_jobs != 1:
            plan = min(plan, planning.fastest(kernel, outline, thread_count(n_jobs), budget))
        arguments = _arguments(job, block, plan, values)
        named = {**common, "x.series": block.x_series, "y.series": block.y_series, "selected": block.selected}
        for path, value in named.items():
            if value is not None:
                set_field(arguments, path, value if isinstance(value, int) else address(value))
        _run(compiled(kernel).sweep, arguments, plan)
    mark_failures(values, failures)


def address(array: np.ndarray) -> int:
    if not array.flags.c_contiguous:
        raise AssertionError("Compiled code sees no strides.")
    return array.ctypes.data


def _inputs(job: Job) -> dict[str, Any]:
    named = cutoff_fields(job)
    for side, batch in (("x", job.x), ("y", job.y)):
        named[f"{side}.points"] = batch.points if batch.points.flags.aligned else batch.points.copy()
        named[f"{side}.starts"] = np.ascontiguousarray(batch.starts, np.int64)
        named[f"{side}.lengths"] = np.ascontiguousarray(batch.lengths, np.int64)
    tables = job.sweep.rule.tables
    return named if tables is NO_TABLES else named | table_fields(tables)


def _arguments(job: Job, block: Block, plan: planning.Plan, values: Array) -> JobArguments:
    own = block.job
    arguments = planning.shaped_arguments(own, plan.shape)
    arguments.x.count, arguments.y.count = own.x.size, own.y.size
    # The results are laid out for the whole job.
    arguments.row_places, arguments.mirrors = job.y.size, job.layout is Layout.TRIANGLE
    arguments.value_count, arguments.values_are_double = math.prod(job.parts), values.itemsize == 8
    (arguments.x_reach, arguments.y_reach), arguments.table_columns = job.reach, job.y.longest
    return arguments


def _run(entry: Any, arguments: JobArguments, plan: planning.Plan) -> None:
    members, tickets, halt = plan.shape.members, ctypes.c_int64(), ctypes.c_int64()
    arguments.tickets, arguments.halt, arguments.rest = ctypes.addressof(tickets), ctypes.addressof(halt), _REST
    memory = np.empty(plan.workspace + _LINE, np.uint8)
    start = -(-memory.ctypes.data // _LINE) * _LINE
    teams = range(start, start + plan.workspace, plan.workspace // plan.teams)
    for team in teams:
        ctypes.memset(team, 0, 2 * _LINE * members)

    # A thread holds on to all that it uses, since a second Ctrl-C may not wait for it to end.
    def work(team: int, member: int, _held: object = (memory, tickets)) -> None:
        if not entry(arguments, team, team + plan.shared_bytes + member * plan.own_bytes, member):
            halt.value = 1
            raise AssertionError(f"A strip does not fit into {plan}.")

    places = [(team, member) for team in teams for member in range(members)]
    # A member rests in Python, where a Ctrl-C in the main thread would be lost.
    own = places.pop() if members == 1 and plan.cycles < _MOST_DEAF_CYCLES else None
    if own and not places:
        return work(*own)
    with helpers(len(places)) as submit:
        try:
            shares = [submit(work, *place) for place in places]
            if own:
                work(*own)
            while wait(shares, _LISTENING_SECONDS).not_done:  # on Windows, a wait without a limit is deaf too
                pass
            for share in shares:
                share.result()
        finally:
            halt.value = 1
