"""Plans and launches kernels/in_turn.cu, the schedule for many pairs."""

from collections.abc import Iterator

import numpy as np

from .arguments import SweepArguments
from .catalogue import flag_name
from .memory import Memory
from .outline import SCHEDULERS, TICKET_BYTES, Outline, Plan, Workspace
from .runtime import WARP, Launcher

_MOST_BLOCKS = 2**31 - 1
_LIGHT_REGISTERS = 84  # up to here, the inner loop still fits when a fourth warp for each scheduler is demanded
_SEAM_SLOTS, _GUARD_SLOTS = 24, 2
_GRADIENT_WARPS = 3  # for each scheduler
# For each issue slot of a warp: with its scheduler to itself, and with a tape, by the warps that share it.
_CYCLES_ALONE, _TAPED_CYCLES, _CYCLES_PER_TAPING_WARP = 3.0, 2.2, 1.15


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

    # The model weighs padding and each row's fixed work against having enough warps.
    # Loading a strip's columns takes about as long as three rows.
    step_slots = job.step_slots(columns) + (strips > 1) * _SEAM_SLOTS + groups * _group_slots(job, strips)
    ramps = 2 * width * _GUARD_SLOTS
    mean = job.mean_strips(width) * ((min(job.mean_rows, height) + lanes + 2) * step_slots + ramps)
    longest = strips * ((height + lanes + 2) * step_slots + ramps)
    if job.gradients:
        running = min(warps, _GRADIENT_WARPS * job.schedulers)
        cycles = _TAPED_CYCLES + _CYCLES_PER_TAPING_WARP * max(running / job.schedulers, 1)
        time = cycles * max(longest, mean * -(-wanted // running))
    else:
        time = max(mean * wanted / job.schedulers, _CYCLES_ALONE * max(longest, mean * wanted / warps))
    kernels, shape = (_kernel(job, lanes, columns, strips),), (lanes, width, height, strips, steps)
    yield Plan(time, least_bytes, kernels, *shape, warps, per_warp, job.most_rows, job.packing(columns))


def _group_slots(job: Outline, strips: int) -> float:
    """Each group's own accesses to memory, where those count: its seam, and the points of its tiles."""
    seam = 1.5 * job.rule.state_bytes if job.rule.is_heavy else (job.rule.state_bytes + job.carry_bytes) / 3
    return (strips > 1) * job.favours_columns * seam + job.cost.is_packed * job.cost.channels / 4


def _kernel(job: Outline, lanes: int, columns: int, strips: int) -> str:
    types = f"{job.rule.name}, {job.cost.name(columns)}, {job.banding}"
    is_light = job.cost.dtype == np.float32 and job.registers(columns) <= _LIGHT_REGISTERS and not job.cost.is_packed
    is_light &= job.keeping != "ENDS"  # which holds a test for each column
    warps = (_GRADIENT_WARPS if job.gradients else 4) * SCHEDULERS if is_light else 1
    if job.gradients:
        return f"gradients_in_turn<{types}, {flag_name(job.extras)}, {warps}>"
    if job.paths:
        return f"paths_in_turn<{types}, {warps}>"
    return f"values_in_turn<{types}, {flag_name(strips > 1)}, {job.keeping}, {warps}, {flag_name(lanes == 1)}>"


def launch(device: Launcher, plan: Plan, arguments: SweepArguments, memory: Memory) -> None:
    (kernel,), warps = plan.kernels, plan.warps
    if sum(plan.per_warp) > 0:
        warps = min(warps, device.resident_warps(kernel))
        memory.provide(arguments, Workspace(*(warps * size for size in plan.per_warp)))
    if warps * WARP < arguments.pair_count * plan.lanes:
        device.clear(tickets := device.workspace(TICKET_BYTES), TICKET_BYTES)
        arguments.tickets = memory(tickets)
    device.launch(kernel, warps, arguments)
