"""Plans and launches kernels/cuda/in_turn.cu, the schedule for many pairs."""

from collections.abc import Iterator

import numpy as np

from ..._core.rule import flag_name
from .arguments import SweepArguments
from .blueprint import Plan, Workspace
from .launches import Recording
from .outline import SCHEDULERS, TICKET_BYTES, Outline, together
from .runtime import WARP

_MOST_BLOCKS = 2**31 - 1
_LIGHT_REGISTERS = 84  # up to here, the inner loop still fits when a fourth warp for each scheduler is demanded

# Issue slots: for a step with a seam, and for each byte of that.
_SEAM_SLOTS = 12
_SEAM_BYTE_SLOTS = 0.13
_STRIP_SLOTS = 270
_COLUMN_LINE_SLOTS = 4.8  # for each line of the cache that a load of a column's point touches
_TILE_SLOTS = 0.29  # for each channel of each group's points
_ONE_LANE_SHARE = 0.84  # of the time
# That gain is lost while the last warps finish: on long pairs in few waves, and on any in a single wave.
_LONG_ROWS, _FEW_WARPS, _WAVE_WARPS = 1024, 12, 3  # the last two for each scheduler
_CRAMPED_COLUMNS, _CRAMPED_SHARE = 32, 1.1  # beside so many, the assembler reads a seam too late to hide the wait
_CYCLES_ALONE = 2.7  # for an issue slot of a warp that has its scheduler to itself
_SOLVER_CYCLES_ALONE = 1.2  # the many sums of a signature's large state do not wait for each other
_UNCACHED_CYCLES = 1_100  # that a step waits for a seam
_ONE_LANE_WAITING = 0.75  # of that, since it reads further ahead
_SEAMS_IN_CACHE = 0.45  # the share of the cache that they can have
_SEAM_PRICE = 4  # passes over them. This is no time, but keeps a short job from taking memory for a slight gain.


def plans(job: Outline, lanes: int, columns: int, budget: int) -> Iterator[Plan]:
    if job.cost.needs_store:
        return
    width, groups = lanes * columns, WARP // lanes
    height, strips, steps = job.height(width), job.strips(width), job.tape_steps(lanes, columns)
    seam_rows = groups * height if strips > 1 else 0
    tape = strips * steps * job.step_tape_bytes(columns)
    per_warp = Workspace(seam_rows * job.rule.state_bytes, seam_rows * job.carry_bytes, tape)
    wanted, least_bytes = -(-job.pairs // groups), sum(per_warp) + TICKET_BYTES
    warps = max(min(wanted, (budget - TICKET_BYTES) // max(sum(per_warp), 1), _MOST_BLOCKS), 1)
    kernels, shape = (_kernel(job, lanes, columns, strips),), (lanes, width, height, strips, steps)
    time = _cycles(job, lanes, columns, warps)
    yield Plan(time, least_bytes, kernels, *shape, warps, per_warp, job.most_rows, job.packing(columns))


def _cycles(job: Outline, lanes: int, columns: int, warps: int) -> float:
    """The model weighs padding, each step's fixed work and the traffic of seams against having enough warps."""
    width, groups = lanes * columns, WARP // lanes
    height, strips, wanted = job.height(width), job.strips(width), -(-job.pairs // groups)
    seam_bytes = (strips > 1) * groups * (job.rule.state_bytes + job.carry_bytes)
    step = job.step_slots(columns) + (strips > 1) * _SEAM_SLOTS + seam_bytes * _SEAM_BYTE_SLOTS
    fixed: float = _STRIP_SLOTS
    if job.cost.is_packed:
        step += groups * job.cost.channels * _TILE_SLOTS
    elif job.cost.holds_points:
        fixed += job.cost.segments(columns) * job.cost.row_pieces * WARP * _COLUMN_LINE_SLOTS
    is_alone = lanes == 1 and job.suits_one_lane
    has_tail = wanted < (_FEW_WARPS if height > _LONG_ROWS else _WAVE_WARPS) * job.schedulers
    share = _ONE_LANE_SHARE if is_alone and not has_tail else 1
    share *= _CRAMPED_SHARE if columns >= _CRAMPED_COLUMNS and strips > 1 and not is_alone else 1
    rows = min(job.mean_rows, height)
    steps = rows + lanes - 1
    mean = share * job.mean_strips(width) * (steps * step + fixed)
    longest = share * strips * ((height + lanes - 1) * step + fixed)

    running = min(warps, max(job.sharing_warps(columns), _least_warps(job, columns)) * job.schedulers)
    full_waves, rest = divmod(wanted - 1, running)
    alone = _SOLVER_CYCLES_ALONE if job.rule.is_heavy and not job.rule.counts_in_double else _CYCLES_ALONE
    whole, last = (together(alone, -(-n // job.schedulers)) for n in (running, rest + 1))
    issuing = max(mean * (full_waves * whole + last), longest * alone)
    uncached = max(1 - _SEAMS_IN_CACHE * job.gpu.cache_bytes / max(running * height * seam_bytes, 1), 0)
    waiting = (full_waves + 1) * job.mean_strips(width) * steps * uncached * _UNCACHED_CYCLES
    waiting *= _ONE_LANE_WAITING if is_alone else 1
    moved = 2 * wanted * job.mean_strips(width) * rows * (job.step_tape_bytes(columns) + uncached * seam_bytes)
    taking = job.memory_cycles(_SEAM_PRICE * running * height * seam_bytes)
    return together(issuing, waiting, job.memory_cycles(moved)) + taking


def _least_warps(job: Outline, columns: int) -> int:
    """For each scheduler, or 0 to leave that to the assembler."""
    is_light = job.cost.dtype == np.float32 and job.registers(columns) <= _LIGHT_REGISTERS and not job.cost.is_packed
    is_light &= job.keeping != "ENDS"  # which holds a test for each column
    # Before Hopper, the same loop takes a few more registers.
    is_tight = job.gradients or (job.gpu.generation < 9 and job.rule.state_bytes > 4)
    return (3 if is_tight else 4) * is_light


def _kernel(job: Outline, lanes: int, columns: int, strips: int) -> str:
    types = f"{job.rule.name}, {job.cost.name(columns)}, {job.banding}"
    warps = _least_warps(job, columns) * SCHEDULERS or 1
    if job.gradients:
        return f"gradients_in_turn<{types}, {flag_name(job.extras)}, {warps}>"
    if job.paths:
        return f"paths_in_turn<{types}, {warps}>"
    is_alone = lanes == 1 and job.suits_one_lane
    return f"values_in_turn<{types}, {flag_name(strips > 1)}, {job.keeping}, {warps}, {flag_name(is_alone)}>"


def launch(recording: Recording, plan: Plan, arguments: SweepArguments) -> None:
    (kernel,), warps = plan.kernels, plan.warps
    if sum(plan.per_warp) > 0:
        warps = min(warps, recording.gpu.resident_warps(kernel))
        Workspace(*(warps * size for size in plan.per_warp)).provide(arguments, recording)
    if warps * WARP < arguments.pair_count * plan.lanes:
        arguments.tickets = recording.scratch(TICKET_BYTES)
        recording.clear(arguments.tickets, TICKET_BYTES)
    recording.launch(kernel, warps, arguments)
