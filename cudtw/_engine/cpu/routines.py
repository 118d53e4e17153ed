"""Calls kernels/cpu/routines.cpp, in threads if there is enough to do."""

import ctypes
import functools
from collections.abc import Iterable
from typing import Any

from ..._core.threads import helpers
from ..arguments import routine_arguments
from ..source import joined
from .cache import library
from .compiler import Target, this_machine
from .sweep import address, thread_count

_ITEMS_OF_A_THREAD = 2**16  # at least


def routine_source(name: str, argument_bytes: int, target: Target) -> str:
    names = {"LANES": target.register_bytes // 4, "ROUTINE": name, "JOB_BYTES": argument_bytes}
    return "".join(f"#define {key} {value}\n" for key, value in names.items()) + joined(
        "cpu/lanes.h", "cpu/routines.cpp"
    )


@functools.cache
def _compiled(name: str, argument_bytes: int, target: Target) -> Any:
    function = library(routine_source(name, argument_bytes, target), 1, target).run_routine
    function.argtypes, function.restype = (ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64), None
    return function


def run_routine(name: str, rows: int, width: int, fields: Iterable[Any], n_jobs: int) -> None:
    arguments = routine_arguments((rows, width, *fields), address)
    run = functools.partial(_compiled(name, ctypes.sizeof(arguments), this_machine()), ctypes.byref(arguments))
    count = 1 if (most := rows * width // _ITEMS_OF_A_THREAD) < 2 else min(most, thread_count(n_jobs))
    # A thread holds on to the arrays, since a second Ctrl-C may not wait for it to end.
    with helpers(count - 1) as submit:
        others = [submit(lambda share, _held: run(share, count), share, fields) for share in range(1, count)]
        run(0, count)
        for other in others:
            other.result()
