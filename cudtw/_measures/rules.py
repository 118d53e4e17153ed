"""The rules of DTW, soft-DTW and the global alignment kernel. kernels/rules/ states each recurrence."""

from dataclasses import dataclass

import numpy as np

from .._core.rule import CpuRule, CudaRule, Output, Parameter, Rule, Usage, flag_name

_LONGEST_LOG_SUM = 4096  # its relative error grows with the path, to 1e-4 at 200,000 steps


@dataclass(frozen=True)
class HardMin(Rule):
    penalty: Parameter = 0.0

    has_path = takes_slack = sums_costs = True

    def on_cuda(self, usage: Usage) -> CudaRule:
        words, size = usage.words, usage.dtype.itemsize
        types = f"{usage.real}, {flag_name(self.is_penalised or usage.has_signed_costs)}"
        if usage.output is Output.MATCHES:
            return _charging(self, CudaRule(f"Located<{types}>", 2 * size, 0, words + 1, 2 * words**2 + 4))
        name = "OpenStarts" if usage.has_slack else "HardMin"
        return _charging(self, CudaRule(f"{name}<{types}>", size, 1, words, 2 * words**2))

    def on_cpu(self, number_bytes: int, has_backward: bool) -> CpuRule:
        return CpuRule(4, 8 + number_bytes)


@dataclass(frozen=True)
class SoftMin(Rule):
    gamma: Parameter
    penalty: Parameter = 0.0

    def on_cuda(self, usage: Usage) -> CudaRule:
        if usage.is_exact or usage.dtype != np.float32:
            name, size = f"PathSum<{usage.real}, double, false>", usage.dtype.itemsize
            return _charging(self, CudaRule(name, 8 + size, 2 * size, 4 * usage.words + 1, 70, counts_in_double=True))
        if usage.longest_path <= _LONGEST_LOG_SUM:
            return _charging(self, CudaRule("LogSum", 4, 0, 1, 22))
        return _charging(self, CudaRule("PathSum<float, float, false>", 8, 0, 4, 32))

    def on_cpu(self, number_bytes: int, has_backward: bool) -> CpuRule:
        return CpuRule(2 if has_backward else 4, 8 + number_bytes)

    def takes_double_costs(self, is_exact: bool) -> bool:
        return is_exact


@dataclass(frozen=True)
class GlobalAlignment(Rule):
    gamma: float

    def on_cuda(self, usage: Usage) -> CudaRule:
        name = f"PathSum<{usage.real}, {usage.real}, true>"
        return CudaRule(name, 2 * usage.dtype.itemsize, 0, 4 * usage.words, 35 * usage.words**2)


def _charging(rule: Rule, plain: CudaRule) -> CudaRule:
    return plain._replace(name=f"Penalised<{plain.name}>") if rule.is_penalised else plain
