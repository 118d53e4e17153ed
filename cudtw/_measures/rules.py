"""The rules of DTW, soft-DTW and the global alignment kernel. kernels/rules/ states each recurrence."""

from dataclasses import dataclass

import numpy as np

from .._core.rule import Output, Parameter, Rule, RuleType, Usage, flag_name

_LONGEST_LOG_SUM = 4096  # its relative error grows with the path, to 1e-4 at 200,000 steps
_LONGEST_SINGLE_ALIGNMENT = 2**21  # kernels/rules/global_alignment.cuh says why


@dataclass(frozen=True)
class HardMin(Rule):
    penalty: Parameter = 0.0

    has_path = takes_slack = sums_costs = never_falls = True

    def as_type(self, usage: Usage) -> RuleType:
        words, size, is_signed = usage.words, usage.dtype.itemsize, self.is_penalised or usage.has_signed_costs
        if usage.output is Output.MATCHES:
            types = f"{usage.real}, {flag_name(is_signed)}"
            return _charging(self, RuleType(f"Located<{types}>", 2 * size, 0, words + 1, 2 * words**2 + 4))
        return _charging(
            self,
            RuleType(hard_type(usage, is_signed), size, 1, words + self.is_penalised, 2 * words**2, vector_registers=4),
        )


@dataclass(frozen=True)
class SoftMin(Rule):
    gamma: Parameter
    penalty: Parameter = 0.0

    def as_type(self, usage: Usage) -> RuleType:
        if usage.is_exact or usage.dtype != np.float32:
            name, size = f"PathSum<{usage.real}, double>", usage.dtype.itemsize
            return _charging(self, RuleType(name, 8 + size, 2 * size, 4 * usage.words + 1, 70, counts_in_double=True))
        if usage.has_special_functions and usage.longest_path <= _LONGEST_LOG_SUM:
            return _charging(self, RuleType("LogSum", 4, 0, 1, 22))
        return _charging(self, RuleType("PathSum<float, float>", 8, 0, 4, 32))

    def takes_double_costs(self, is_exact: bool) -> bool:
        return is_exact


@dataclass(frozen=True)
class GlobalAlignment(Rule):
    gamma: float

    def as_type(self, usage: Usage) -> RuleType:
        words = 2 if usage.longest_path > _LONGEST_SINGLE_ALIGNMENT else usage.words
        return RuleType(
            f"GlobalAlignment<{'double' if words == 2 else 'float'}>", 8 * words, 0, 4 * words, 27 * words**2
        )


def hard_type(usage: Usage, is_signed: bool) -> str:
    return f"{'OpenStarts' if usage.has_slack else 'HardMin'}<{usage.real}, {flag_name(is_signed)}>"


def _charging(rule: Rule, plain: RuleType) -> RuleType:
    return plain._replace(name=f"Penalised<{plain.name}>") if rule.is_penalised else plain
