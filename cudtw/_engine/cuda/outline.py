"""What a plan may depend on. Both schedules share this, and its model of a step's work."""

from collections.abc import Iterable
from typing import NamedTuple

from ..._core.job import Job
from ..._core.rule import Output, RuleType
from .costs import CudaCost
from .runtime import WARP, Properties

SCHEDULERS = 4  # of a multiprocessor
LONGEST_CHUNK = 8  # as in kernels/cuda/lookahead.cuh
TICKET_BYTES = 8  # of the counter from which warps draw their work

# The model's constants, here and in both schedules, are fitted to the times of many plans for the jobs of
# benchmarks/scaling.py. These are issue slots for each row, and for each column of a row.
_ROW_SLOTS = 32
_BACK_ROW_SLOTS = 130
_BAND_SLOTS = 4
_BACK_SLOTS = 17
_STEP_SLOTS = 5
_OVERLAP = 2.3
_FIXED_REGISTERS = 40
_STATES_IN_HAND = 4  # a cell's three neighbours, and the next from the seam
_LOOKAHEAD_BYTES = 18 * 1024  # as in kernels/cuda/lookahead.cuh
_SCHEDULER_REGISTERS = 512  # for each lane
_SLOTS_FOR_A_DOUBLE = 4  # where a rule counts in float64, about one instruction in so many is of that type
_KEEPING = {
    Output.PREFIXES: "PREFIXES",
    Output.PREFIX_TABLE: "PREFIX_TABLE",
    Output.ENDS: "ENDS",
    Output.MATCHES: "ENDS",
    Output.LEAST_END: "LEAST_END",
    Output.PATH: "STEPS",
    Output.TABLE: "TABLE",
    Output.UNLESS_FAR: "LEAST_EDGE",
}


class Outline(NamedTuple):
    rule: RuleType
    cost: CudaCost
    extras: bool  # whether the alignment or the parameters' gradients are wanted, and the cost does not give them
    keeping: str  # what a sweep without gradients keeps
    pairs: int
    most_rows: int
    mean_rows: int
    grid_columns: tuple[int, ...]  # a sample, widest first
    banding: str  # as in kernels/common/band.cuh
    band_heights: tuple[tuple[int, int], ...]  # (width, the most rows of such a strip); empty without a band
    gpu: Properties
    is_rare: bool  # as for a selection

    @classmethod
    def of(
        cls, job: Job, gpu: Properties, widths: Iterable[int], gradients: bool, exact: bool, extras: bool
    ) -> "Outline":
        cost, dtype, is_double = job.sweep.cost, job.x.dtype, job.sweep.rule.takes_double_costs(exact)
        orders, band = (cost.row_order, cost.column_order), job.sweep.band
        source = CudaCost(cost.kind, dtype, job.cell_channels, *orders, cost.free_tail, gradients, is_double)
        return cls(
            job.sweep.rule.as_type(job.usage(exact, has_special_functions=True)),
            source,
            extras and not cost.kind.on_segments,
            _KEEPING.get(job.sweep.output, "NOTHING"),
            job.pair_count,
            cost.extent(job.x.longest + source.lead, cost.row_order),
            cost.extent(job.x.summary.total // max(job.x.size, 1) + source.lead, cost.row_order),
            tuple(cost.extent(length + source.lead, cost.column_order) for length in job.y.summary.typical),
            "SAKOE_CHIBA" if band.radius >= 0 else "ITAKURA" if band.slope > 0 else "NO_BAND",
            tuple((width, job.strip_height(width)) for width in widths) if band.limits_cells else (),
            gpu,
            job.selection is not None and job.selection.is_rare,
        )

    @property
    def schedulers(self) -> int:
        return self.gpu.multiprocessors * SCHEDULERS

    @property
    def gradients(self) -> bool:
        return self.cost.gradients

    def variants(self) -> tuple["Outline", ...]:
        """The ways to get wide costs. Where there are two, they give the same bits."""
        in_tiles = self._replace(cost=self.cost._replace(in_tiles=True))
        is_direct = max(self.most_rows, self.grid_columns[0]) <= self.cost.longest_direct
        if self.cost.kind.on_segments:
            return (in_tiles if is_direct or self.is_rare or not self.cost.is_very_wide else self,)
        return (self, in_tiles) if self.cost.is_wide and is_direct and not (self.gradients or self.paths) else (self,)

    @property
    def paths(self) -> bool:
        return self.keeping == "STEPS"

    @property
    def is_banded(self) -> bool:
        return len(self.band_heights) > 0

    @property
    def carry_bytes(self) -> int:
        """What a row hands on in the backward pass."""
        return (self.rule.flow_words + self.cost.summed_words) * self.cost.dtype.itemsize if self.gradients else 0

    def packing(self, columns: int) -> int:
        return self.cost.segments(columns) if self.cost.is_packed else 0

    def height(self, width: int) -> int:
        return dict(self.band_heights).get(width, self.most_rows)

    def strips(self, width: int) -> int:
        return -(-self.grid_columns[0] // width)

    def mean_strips(self, width: int) -> float:
        return sum(-(-columns // width) for columns in self.grid_columns) / len(self.grid_columns)

    def tape_steps(self, lanes: int, columns: int) -> int:
        steps = self.height(lanes * columns) + lanes - 1 + self.rule.records_columns
        return -(-steps // LONGEST_CHUNK) * LONGEST_CHUNK

    def step_tape_bytes(self, columns: int) -> int:
        if self.paths:
            return WARP * -(-columns * self.rule.step_bits // 8)
        size = max(columns * self.rule.record_bytes, 4)
        return WARP * min(-(-size // 16) * 16, 1 << (size - 1).bit_length()) if self.gradients else 0  # whole pieces

    def registers(self, columns: int) -> int:
        """Those that grow with the columns of a lane."""
        out = columns * (self.rule.registers + 2 * (self.banding == "ITAKURA")) + self.cost.registers(columns)
        out += 2 * self.rule.registers * self.rule.is_heavy
        out += 8 * columns * (self.gradients and self.cost.is_packed)
        # The backward pass holds its points of y, their sums, the adjoint and a row of records.
        channels, words = self.cost.summed_channels, self.cost.dtype.itemsize // 4
        return (
            max(out, (self.cost.segments(columns) * 2 * channels + 5 * columns + 3 * channels) * words)
            if self.gradients
            else out
        )

    @property
    def suits_one_lane(self) -> bool:
        """Whether a kernel of its own repays a lane that has a pair to itself."""
        is_light = self.rule.state_bytes <= 8 and not self.cost.is_packed
        return is_light and self.keeping in ("NOTHING", "LEAST_END", "LEAST_EDGE") and not self.gradients

    def step_slots(self, columns: int) -> float:
        """The issue slots of one step, forward and, for a gradient, backward."""
        slots: float = columns * self.rule.slots + self.cost.slots(columns)
        if self.rule.counts_in_double or self.cost.dtype.itemsize == 8:
            slots *= max(self.gpu.double_slowness / _SLOTS_FOR_A_DOUBLE, 1)
        slots += _ROW_SLOTS + columns * self.is_banded * _BAND_SLOTS
        slots += self.rule.state_bytes * (self.rule.is_heavy + self.rule.is_bulky / 2)
        slots += columns * _STEP_SLOTS * self.paths
        if self.gradients:
            slots += _BACK_ROW_SLOTS + columns * _BACK_SLOTS + (3 * columns + 4) * self.cost.summed_channels
        return slots

    def sharing_warps(self, columns: int) -> int:
        """About how many fit on a scheduler."""
        fixed = _FIXED_REGISTERS + self.rule.is_bulky * _STATES_IN_HAND * self.rule.state_bytes // 4
        by_registers = _SCHEDULER_REGISTERS // (self.registers(columns) + fixed)
        shared = _LOOKAHEAD_BYTES * self.gradients + WARP * columns * self.cost.kind.lane_bytes
        by_memory = self.gpu.shared_bytes // max(shared, 1) // SCHEDULERS
        return max(min(by_registers, by_memory, self.gpu.most_warps // SCHEDULERS), 1)

    def memory_cycles(self, size: float) -> float:
        return size / self.gpu.memory_bytes


def together(*cycles: float) -> float:
    """The time of work on several units at once, which overlaps well but not wholly."""
    return sum(each**_OVERLAP for each in cycles) ** (1 / _OVERLAP)
