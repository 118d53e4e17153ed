"""Plans and launches kernels/in_turn.cu, the schedule for many pairs."""

from collections.abc import Iterator

import numpy as np

from .arguments import SweepArguments
from .catalogue import flag_name
from .memory import Memory
from .outline import SCHEDULERS, WARPS_TO_FILL_A_SCHEDULER, Outline, Plan, Workspace
from .runtime import WARP, Gpu

_MOST_BLOCKS = 2**31 - 1
_LIGHT_REGISTERS = 84  # up to here, the inner loop still fits when a fourth warp for each scheduler is demanded
_SEAM_SLOTS, _GUARD_SLOTS = 24, 2


def plans(job: Outline, lanes: int, columns: int, budget: int) -> Iterator[Plan]:
    if job.cost.is_tiled:
        return
    width, groups = lanes * columns, WARP // lanes
    height, strips, steps = job.height(width), job.strips(width), job.tape_steps(lanes, columns)
    seam_rows = groups * 2 * height if strips > 1 else 0
    tape = strips * steps * job.step_tape_bytes(columns)
    per_warp = Workspace(seam_rows * job.rule.state_bytes, seam_rows * job.carry_bytes, tape)
    wanted = -(-job.pairs // groups)
    warps = max(min(wanted, budget // max(sum(per_warp), 1), _MOST_BLOCKS), 1)

    # The model weighs padding and each row's fixed work against having enough warps.
    # Loading a strip's columns takes about as long as three rows.
    step_slots, ramps = job.step_slots(columns) + (strips > 1) * _SEAM_SLOTS, 2 * width * _GUARD_SLOTS
    mean = job.mean_strips(width) * ((min(job.mean_rows, height) + lanes + 2) * step_slots + ramps)
    longest = strips * ((height + lanes + 2) * step_slots + ramps)
    time = max(mean * wanted / job.schedulers, WARPS_TO_FILL_A_SCHEDULER * max(longest, mean * wanted / warps))
    yield Plan(
        time, sum(per_warp), (_kernel(job, columns, strips),), lanes, width, height, strips, steps, warps, per_warp
    )


def _kernel(job: Outline, columns: int, strips: int) -> str:
    types = f"{job.rule.name}, {job.cost.name(columns)}, {flag_name(job.is_banded)}"
    is_light = job.cost.dtype == np.float32 and job.registers(columns) <= _LIGHT_REGISTERS
    warps = (3 if job.gradients else 4) * SCHEDULERS if is_light else 1
    if job.gradients:
        return f"gradients_in_turn<{types}, {flag_name(job.extras)}, {warps}>"
    return f"values_in_turn<{types}, {flag_name(strips > 1)}, {warps}>"


def launch(device: Gpu, plan: Plan, arguments: SweepArguments, memory: Memory) -> None:
    (kernel,), warps = plan.kernels, plan.warps
    if sum(plan.per_warp) > 0:
        warps = min(warps, device.resident_warps(kernel))
        memory.provide(arguments, Workspace(*(warps * size for size in plan.per_warp)))
    if warps * WARP < arguments.pair_count * plan.lanes:
        arguments.tickets = memory(device.xp.zeros(1, np.uint64))
    device.launch(kernel, warps, arguments)
