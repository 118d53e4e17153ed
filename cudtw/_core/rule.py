"""What an engine is told about the arithmetic of a cell. It reads this as data, and never asks which rule it has."""

import enum
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from .arrays import Array
from .batch import Batch
from .graph import Tables

Parameter: TypeAlias = float | Array  # or one float64 on the engine, which is never read back
NO_TABLES = Tables()


class Output(enum.IntEnum):
    """What each pair reports. Only the first has a gradient, and those from LEVELS to TABLE add an axis."""

    VALUE = enum.auto()
    PATH = enum.auto()  # of a hard minimum, for `Engine.paths`
    LEVELS = enum.auto()  # of a truncated kernel, from 0 on
    PREFIXES = enum.auto()  # the kernels of the first 1, 2, ... points of both paths; all paths have one length
    PREFIX_TABLE = enum.auto()  # those of any two prefixes, row by row for the longest paths, but for the first of each
    # Of a hard minimum, in float64: the totals where a path may end, along the last row and then up the last column,
    # with the last cell at `Job.reach[1]`, and +inf for what the grid lacks. Then the value. A triangle may leave a
    # pair's mirror image at +inf.
    ENDS = enum.auto()
    MATCHES = enum.auto()  # likewise, with the column where each end's path starts before the value; -1 below row 0
    LEAST_END = enum.auto()  # the least in the last row, without a band or negative costs. Then the value
    TABLE = enum.auto()  # each cell's total, row by row in the job's largest grid, or +inf. Then the value
    # The value, or +inf for a pair that was abandoned, because all its paths had passed `Job.cutoffs`, or not selected.
    UNLESS_FAR = enum.auto()


class Usage(NamedTuple):
    """What the choice among a rule's C++ types may depend on."""

    dtype: np.dtype
    is_exact: bool  # for a gradient, or a value that must agree with a gradient's
    longest_path: int
    rows: int
    output: Output
    has_slack: bool
    has_signed_costs: bool
    has_special_functions: bool = True  # in the hardware, as a GPU has

    @property
    def real(self) -> str:
        return real_name(self.dtype)

    @property
    def words(self) -> int:
        """The registers that a number takes."""
        return self.dtype.itemsize // 4


class RuleType(NamedTuple):
    """A type in kernels/rules/, and what the planners need to know of it. Unless noted, the figures are a GPU's."""

    name: str
    state_bytes: int
    record_bytes: int  # that a cell leaves on the tape of a gradient
    registers: int  # for each column that a lane holds, with its share of the temporaries
    slots: int  # issue slots for each cell, roughly
    flow_words: int = 2  # of the adjoint that a row hands on in the backward pass
    is_heavy: bool = False  # whether a state is so large that a lane holds few, and passing it on counts
    is_bulky: bool = False  # whether the states that a step has in hand count, though a lane holds many
    scales_seed: bool = False
    most_columns: int = 32  # of a lane
    counts_in_double: bool = False  # whatever the job's type
    records_columns: bool = False  # in one more step of the tape
    knows_cells: bool = False
    step_bits: int = 2  # that a cell leaves on the tape of a path
    # Of a CPU's vector. Each cell waits for its left neighbour, and a short rule needs more of them to fill that wait.
    vector_registers: int = 2


class Rule:
    """Each is a frozen dataclass of its parameters."""

    gamma: Parameter = 0.0
    penalty: Parameter = 0.0  # added for each step that is not diagonal
    parameters: tuple[float, ...] | Array = ()  # those after gamma, of a rule that has many
    tables: Tables = NO_TABLES
    estimates: bool = False  # whether a pair reports its error beside its value

    takes_slack: bool = False  # whether its border lets a path start further on
    has_gaps: bool = False  # whether its path lists only the cells in which it pairs two points
    is_symmetric: bool = True
    never_falls: bool = False  # whether each path crosses every column with a rising total, if nothing is negative

    has_path: ClassVar[bool] = False
    may_lack_path: ClassVar[bool] = False  # even without a band
    sums_costs: ClassVar[bool] = False  # along its best path, as a gradient or an average along that path assumes
    has_wide_totals: ClassVar[bool] = False  # whether it counts in float64 in either type

    def as_type(self, usage: Usage) -> RuleType:
        raise NotImplementedError(f"The rule {type(self).__name__} names no type in kernels/rules/.")

    def for_series(self, x: Batch, y: Batch) -> "Rule":
        """The same, with any tables that it needs of these batches' points."""
        return self

    def takes_double_costs(self, is_exact: bool) -> bool:
        """kernels/cuda/costs/pointwise.cuh says why."""
        return self.has_wide_totals

    def summing(self) -> "Rule":
        """The same, with a backward pass that also gives the derivatives in the parameters."""
        return self

    def learning(self: Any, gamma: Array, penalty: Array) -> "Rule":
        """With these in place of its own, unless they are None."""
        return replace(
            self, **{name: each for name, each in (("gamma", gamma), ("penalty", penalty)) if each is not None}
        )

    @property
    def is_penalised(self) -> bool:
        return not isinstance(self.penalty, float) or self.penalty != 0

    @property
    def parameter_count(self) -> int:
        """By default gamma and the penalty, or a cost's scale and 0."""
        return 2

    @property
    def levels(self) -> int:
        """The terms of its value that it can report."""
        return 1

    @property
    def infinity_sign(self) -> int:
        """Of the infinite value that means having no path, or 0 if any is an overflow."""
        return 0


def real_name(dtype: np.dtype) -> str:
    return "float" if dtype == np.float32 else "double"


def flag_name(flag: bool) -> str:
    return "true" if flag else "false"


def gamma_range(dtype: np.dtype) -> tuple[float, float]:
    """The smoothing for which a sum over paths has normal numbers as its parameters, with room to work in."""
    tiny = float(np.finfo(dtype).tiny)
    return 2**26 * tiny, 2**-4 / tiny
