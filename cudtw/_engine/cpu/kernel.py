"""Names the types of kernels/cpu/ for a job, and has their sweep compiled."""

import ctypes
import functools
from typing import Any, NamedTuple

from ..._core.cost import CostKind
from ..._core.job import Job
from ..._core.rule import Output, RuleType, flag_name
from ..source import joined
from .arguments import JobArguments
from .cache import library
from .compiler import Target, this_machine

_TASKS = {
    Output.PATH: "PATHS",
    Output.PREFIXES: "PREFIXES",
    Output.PREFIX_TABLE: "PREFIX_TABLE",
    Output.ENDS: "ENDS",
    Output.MATCHES: "ENDS",
    Output.LEAST_END: "LEAST_END",
    Output.TABLE: "TABLE",
    Output.UNLESS_FAR: "UNLESS_FAR",
}
_PARTS = {"PATHS": 2, "GRADIENTS": 3}  # as in kernels/cpu/schedule.cpp
_MOST_NARROW_CHANNELS = 8  # beyond these the costs take the time, and longer vectors only take memory
_MOST_CACHED_CHANNELS = 32  # beyond these, a strip's points outgrow the first-level cache


class Kernel(NamedTuple):
    """All that a compiled sweep is specialised on. Lengths, bands and the plan are given when it runs."""

    rule: RuleType
    cost: CostKind
    real: str
    sums_in_double: bool
    is_wide: bool
    task: str
    target: Target

    @classmethod
    def of(cls, job: Job, is_exact: bool, has_gradients: bool = False) -> "Kernel":
        rule, usage = job.sweep.rule, job.usage(is_exact, has_special_functions=False)
        task = "GRADIENTS" if has_gradients else _TASKS.get(job.sweep.output, "VALUES")
        own = rule.as_type(usage)
        if job.cell_channels > _MOST_NARROW_CHANNELS:
            own = own._replace(vector_registers=1)
        in_double, is_wide = rule.takes_double_costs(is_exact), job.cell_channels > _MOST_CACHED_CHANNELS
        return cls(own, job.sweep.cost.kind, usage.real, in_double, is_wide, task, this_machine())

    @property
    def parts(self) -> int:
        return _PARTS.get(self.task, 1)

    @property
    def number_bytes(self) -> int:
        return 4 if self.real == "float" else 8

    @property
    def lanes(self) -> int:
        return self.rule.vector_registers * self.target.register_bytes // self.number_bytes

    def source(self) -> str:
        gradients = flag_name(self.task == "GRADIENTS")
        costs = f"{self.cost.name}<{self.real}, {gradients}>"
        if self.cost.is_pointwise:
            total = "double" if self.sums_in_double else self.real
            costs = f"Pointwise<{self.cost.name}, {self.real}, {total}, {gradients}>"
        names = {"LANES": self.lanes, "REGISTER_BYTES": self.target.register_bytes, "RULE": self.rule.name}
        names |= {"COSTS": costs, "TASK": self.task, "JOB_BYTES": ctypes.sizeof(JobArguments)}
        names["IS_WIDE"] = flag_name(self.is_wide)
        definitions = "".join(f"#define {name} {value}\n" for name, value in names.items())
        return definitions + joined("cpu/lanes.h", "rules/*.cuh", "cpu/schedule.cpp")


@functools.cache
def compiled(kernel: Kernel) -> Any:
    code, job = library(kernel.source(), kernel.parts, kernel.target), ctypes.POINTER(JobArguments)
    code.measure.argtypes, code.measure.restype = (job, ctypes.c_void_p), None
    code.sweep.argtypes = job, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int
    return code
