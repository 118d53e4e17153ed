"""The rules that solve for a signature kernel, and the increments that they take as costs."""

from dataclasses import dataclass

import numpy as np

from ..._core.cost import CostKind
from ..._core.rule import Rule, RuleType, Usage, flag_name

# Its gradient is in the steps, each in the row of the point that it leaves.
LINEAR_INCREMENTS = CostKind("LinearIncrements", "ProductOfSteps", on_segments=True)
GIVEN_INCREMENTS = CostKind("GivenIncrements", None, on_segments=True, is_static=True)

# Of a float32 stencil: each can lose 6e-8. Not 512, or the dearer state would come with a step in padding.
_MOST_PLAIN_ROWS = 544


class Solver(Rule):
    rescaled: bool = False  # then it cannot overflow, and its value is the kernel's inverse hyperbolic sine

    @property
    def state_size(self) -> int:
        raise NotImplementedError


@dataclass(frozen=True)
class Goursat(Solver):
    """Its cost is a sixth of the cell's increment."""

    stencil: str = "second"
    rescaled: bool = False

    @property
    def state_size(self) -> int:
        return 2

    def as_type(self, usage: Usage) -> RuleType:
        size, words = usage.dtype.itemsize, usage.words
        is_long = usage.dtype == np.float32 and (self.rescaled or usage.rows > _MOST_PLAIN_ROWS)
        name = f"Goursat<{usage.real}, {self.stencil.upper()}, {flag_name(is_long)}>"
        if self.rescaled:
            return RuleType(f"Rescaled<{name}>", 4 * size, 2 * size, 4 * words, 30 * words, 3, scales_seed=True)
        return RuleType(
            name, (2 + is_long) * size, size, words + is_long, 5 * words + 3 * is_long, 3, vector_registers=4
        )


@dataclass(frozen=True)
class Legendre(Solver):
    """The signature kernel to fourth order."""

    estimates: bool = False  # its error, relative to max(1, kernel). Then it has no gradient

    @property
    def state_size(self) -> int:
        return 5 + 3 * self.estimates

    def as_type(self, usage: Usage) -> RuleType:
        size, words, name = usage.dtype.itemsize, usage.words, f"Legendre<{usage.real}>"
        plain = RuleType(name, self.state_size * size, (1 + words) * size, 6 * words, 44 * words, 3)
        plain = plain._replace(most_columns=64 // size)
        if not self.estimates:
            return plain
        return plain._replace(name=f"Estimated<{name}>", registers=5 * words, slots=22 + 14 * words, is_bulky=True)


@dataclass(frozen=True)
class PowerSeries(Solver):
    degree: int
    rescaled: bool = False
    one_corner: bool = False  # kernels/rules/power_series.cuh says why
    estimates: bool = False  # as above; it needs `one_corner`

    @property
    def state_size(self) -> int:
        return 2 * self.degree + 4

    def as_type(self, usage: Usage) -> RuleType:
        size, name = usage.dtype.itemsize, f"PowerSeries<{usage.real}, {self.degree}, {flag_name(self.one_corner)}>"
        state_bytes = (self.state_size + self.rescaled) * size
        if self.estimates:
            # The last rung decides what is refused, and must follow errors that cancel far beyond float32.
            real, probe_size, degree = ("double", 8, self.degree // 2) if self.rescaled else ("float", 4, 3)
            name = f"Estimated<{name}, PowerSeries<{real}, {degree}, true, true>>"
            state_bytes += size + 4 * (degree + 1) * probe_size
        return RuleType(
            f"Rescaled<{name}>" if self.rescaled else name,
            state_bytes,
            2 * (self.degree + self.rescaled) * size,
            state_bytes // 4,
            (3 + 3 * self.estimates) * (self.degree + 1) ** 2 * usage.words,
            self.degree + 2,
            is_heavy=True,
            scales_seed=self.rescaled,
            most_columns=1 if self.one_corner else 4,
            vector_registers=1,
        )


@dataclass(frozen=True)
class Truncated(Solver):
    depth: int
    order: int
    gamma: float = 0.0  # the one level that a gradient is of, or 0 for all

    @property
    def state_size(self) -> int:
        """Each level's total and its rise, and the sums along the row and the column that the next level takes."""
        return 2 * self.depth + 2 * sum(min(level, self.order - 1) for level in range(1, self.depth))

    @property
    def levels(self) -> int:
        return self.depth + 1

    def as_type(self, usage: Usage) -> RuleType:
        name, count = f"Truncated<{usage.real}, {self.depth}, {self.order}>", self.state_size
        slots = count + 2 * sum(min(level, self.order) ** 2 for level in range(1, self.depth + 1))
        return RuleType(
            name,
            count * usage.dtype.itemsize,
            (count - self.depth) * usage.dtype.itemsize,
            count * usage.words,
            slots * usage.words,
            count // 2 + self.depth,
            is_heavy=True,
            vector_registers=1,
        )
