"""Plans and launches kernels/cuda/pipeline.cu, the schedule for few or long pairs, and kernels/cuda/tiles.cu around it.

To fit a budget it takes fewer pairs at a time, then keeps checkpoints in place of the tape, and then stores
the costs of wide series for one panel of strips at a time.
"""

import math
from collections.abc import Iterator

from ..._core.rule import flag_name, real_name
from .arguments import ClearArguments, StoreArguments, SweepArguments
from .blueprint import Plan, Store, Workspace
from .launches import Recording
from .outline import LONGEST_CHUNK, TICKET_BYTES, Outline, together
from .runtime import WARP

_TILE = 32
_SECTOR_BYTES = 32  # as in kernels/cuda/pieces.cuh
_MOST_COLUMNS = 16
_LAG_STEPS = 52  # of a strip behind its neighbour: the lanes, two chunks and a trip through memory
_RELAY_BYTE_SLOTS = 1.7
_STAGING_SLOTS = 15  # for each piece of a row's point
_LAUNCH_CYCLES = 23_000
_CYCLES_ALONE = 2  # for an issue slot on the longest chain of steps
_CYCLES_CROWDED = 1.3  # and for any other
_STORING_CYCLES = 3  # for a channel of a warp's costs
_CHANNELS_AT_ONCE = 16  # as in kernels/cuda/tiles.cu
_RECORDING_AGAIN = 1.6  # times the work of a gradient from a whole tape
_STRIPS_TO_FILL_A_SCHEDULER = 32  # more in one launch would only take memory
_STORED_BYTES_FOR_VALUES = 2**28  # likewise
_CLEARING_WARPS = 2048


def plans(job: Outline, lanes: int, columns: int, budget: int) -> Iterator[Plan]:
    if lanes == WARP and columns <= _MOST_COLUMNS and not job.cost.in_tiles:
        yield _plan(job, columns, budget, "TAPE" if job.gradients else job.keeping)
        if job.gradients or job.paths:
            yield _plan(job, columns, budget, "CHECKPOINTS")


def _plan(job: Outline, columns: int, budget: int, keeping: str) -> Plan:
    width, state, steps = WARP * columns, job.rule.state_bytes, job.tape_steps(WARP, columns)
    height, strips, step_bytes = job.height(width), job.strips(width), job.step_tape_bytes(columns)
    relayed_rows = 2 * job.most_rows if strips > 1 else 0  # each word travels with a tag
    per_pair = Workspace(relayed_rows * state, relayed_rows * job.carry_bytes, slopes=8 * job.rule.scales_seed)
    per_warp = Workspace()
    tape_steps, checkpoints = steps, 0
    if keeping == "CHECKPOINTS":
        # At this length, a strip's checkpoints take as much memory as the tape of one stretch.
        each = WARP * (columns + 1) * state
        tape_steps = -(-math.isqrt(steps * each // step_bytes) // LONGEST_CHUNK) * LONGEST_CHUNK
        checkpoints = -(-steps // tape_steps)
        per_pair = per_pair._replace(kept_seams=strips * height * state, checkpoints=strips * checkpoints * each)
        per_warp = Workspace(tape=tape_steps * step_bytes)
    else:
        per_pair = per_pair._replace(tape=strips * steps * step_bytes)
    store = _store(job, width) if job.cost.needs_store else Store()
    stored, stored_strips = store.height * store.width * job.cost.dtype.itemsize, -(-strips // store.span)
    fixed = sum(per_pair) + 2 * TICKET_BYTES

    # In a band, only so many of a pair's strips overlap in time.
    abreast = min(strips, height // _LAG_STEPS + 2)
    pairs = budget // (fixed + stored_strips * stored + abreast * per_warp.tape)
    pairs = max(min(pairs, job.pairs, job.schedulers * _STRIPS_TO_FILL_A_SCHEDULER // abreast), 1)
    if stored and not job.gradients:
        pairs = max(min(pairs, _STORED_BYTES_FOR_VALUES // (stored_strips * stored)), 1)
    spare = budget - pairs * fixed
    stored_panel = stored_strips
    if stored and pairs * (stored_strips * stored + abreast * per_warp.tape) > spare:
        stored_panel = min(max(spare // (stored + store.span * per_warp.tape), 1), stored_strips)
    panel = min(stored_panel * store.span, strips)
    warps = pairs * min(abreast, panel)
    if per_warp.tape:
        warps = max(min(warps, (spare - pairs * stored_panel * stored) // per_warp.tape), 1)

    step_slots: float = job.step_slots(columns) + _RELAY_BYTE_SLOTS * (state + job.carry_bytes)
    step_slots += _STAGING_SLOTS * job.cost.row_pieces * job.cost.holds_points
    step_slots *= _RECORDING_AGAIN if keeping == "CHECKPOINTS" else 1
    rows = min(job.mean_rows, height)
    work = job.pairs * job.mean_strips(width) * (rows + _LAG_STEPS)
    launches = -(-job.pairs // pairs) * -(-strips // panel)
    chain: float = launches * (min(job.most_rows, height + panel * width) + panel * _LAG_STEPS)
    chain *= -(-pairs * min(abreast, panel) // warps)  # a strip that has to wait for a warp then takes its whole time
    running = min(warps, job.sharing_warps(columns) * job.schedulers)
    chain = max(chain, work / running)
    moving = job.memory_cycles(2 * job.pairs * job.mean_strips(width) * rows * step_bytes * (keeping != "CHECKPOINTS"))
    # Strips keep the pace of the one on the fullest scheduler.
    crowded = work / running * -(-running // job.schedulers)
    time = together(step_slots * _CYCLES_ALONE * chain, step_slots * _CYCLES_CROWDED * crowded, moving)
    if job.cost.is_stored:
        channels = -(-job.cost.channels // _CHANNELS_AT_ONCE) * _CHANNELS_AT_ONCE
        time += work * columns * channels * _STORING_CYCLES / job.schedulers
        time += job.memory_cycles(2 * work * width * job.cost.dtype.itemsize)
    launch_time = launches * _LAUNCH_CYCLES * (1 + job.gradients)
    return Plan(
        time + launch_time,
        fixed + stored + per_warp.tape,
        _kernels(job, columns, keeping),
        WARP,
        width,
        height,
        strips,
        tape_steps,
        warps,
        per_warp,
        job.most_rows,
        job.packing(columns),
        launch_time,
        pairs,
        panel,
        per_pair._replace(stored_costs=stored_panel * stored),
        checkpoints,
        store,
        *(_tiled_kernels(job) if stored else (None, ())),
    )


def _store(job: Outline, width: int) -> Store:
    row_order, column_order = job.cost.row_order, job.cost.column_order
    own_width = max(width >> column_order, _TILE)
    height, most_rows = (max(rows >> row_order, 1) for rows in (job.height(width), job.most_rows))
    lane_bytes = width // WARP * job.cost.dtype.itemsize
    skew = max(_SECTOR_BYTES // lane_bytes, 1) if job.cost.is_stored and job.gradients else 1
    return Store(own_width, height + skew - 1, most_rows, skew, (own_width << column_order) // width)


def _kernels(job: Outline, columns: int, keeping: str) -> tuple[str, ...]:
    types = f"{job.rule.name}, {job.cost.name(columns)}, {job.banding}, {keeping}"
    if job.paths:
        return f"pipeline_forward<{types}>", f"pipeline_walk<{types}>"
    return (f"pipeline_forward<{types}>", f"pipeline_backward<{types}, {flag_name(job.extras)}>")[: 1 + job.gradients]


def _tiled_kernels(job: Outline) -> tuple[str | None, tuple[str, ...]]:
    types = f"{job.cost.kind.term}, {real_name(job.cost.dtype)}, {job.banding}"
    gradients = (f"tiled_gradient<{types}, true>", f"tiled_gradient<{types}, false>") if job.gradients else ()
    return f"tiled_costs<{types}>" if job.cost.is_stored else None, gradients


def launch(recording: Recording, plan: Plan, arguments: SweepArguments) -> None:
    warps = [min(plan.warps, recording.gpu.resident_warps(kernel)) for kernel in plan.kernels]
    sizes = Workspace(*(plan.launch_pairs * size for size in plan.per_pair))
    sizes._replace(seams=0, back_seams=0, tape=sizes.tape + warps[-1] * plan.per_warp.tape).provide(
        arguments, recording
    )
    # All that must start at zero is one array, so that one operation clears it.
    tickets = recording.scratch(zeroed_bytes := 2 * TICKET_BYTES + sizes.seams + sizes.back_seams)
    arguments.seams = tickets + 2 * TICKET_BYTES
    arguments.back_seams = arguments.seams + sizes.seams
    arguments.strip_checkpoints, arguments.panel_strips = plan.strip_checkpoints, plan.panel_strips
    arguments.store = StoreArguments(*plan.store[:4], panel_strips=-(-plan.panel_strips // plan.store.span))
    panels, pair_count = range(0, plan.strips, plan.panel_strips), arguments.pair_count

    for first_pair in range(0, pair_count, plan.launch_pairs):
        arguments.first_pair, arguments.pair_count = first_pair, min(first_pair + plan.launch_pairs, pair_count)
        if arguments.listed:
            clearing = ClearArguments(arguments.listed, first_pair, tickets, zeroed_bytes // 8)
            recording.launch("clear_if_listed<Index>", min(-(-zeroed_bytes // (8 * WARP)), _CLEARING_WARPS), clearing)
        else:
            recording.clear(tickets, zeroed_bytes)
        for way, kernel in enumerate(plan.kernels):
            arguments.tickets = tickets + way * TICKET_BYTES
            for turn, first_strip in enumerate(reversed(panels) if way else panels):
                arguments.first_strip, arguments.store.first_strip = first_strip, first_strip // plan.store.span
                if turn > 0:
                    recording.clear(tickets, 2 * TICKET_BYTES)
                if plan.cost_kernel and (way == 0 or turn > 0):
                    _launch_costs(recording, plan.cost_kernel, arguments)
                recording.launch(kernel, warps[way], arguments)
                if plan.gradient_kernels and way == 1:
                    _launch_gradients(recording, plan, arguments)


def _tiles(extent: int) -> int:
    return -(-extent // _TILE)


def _launch_costs(recording: Recording, kernel: str, arguments: SweepArguments) -> None:
    store, pairs = arguments.store, arguments.pair_count - arguments.first_pair
    recording.launch(kernel, pairs * store.panel_strips * _tiles(store.height) * _tiles(store.width), arguments)


def _launch_gradients(recording: Recording, plan: Plan, arguments: SweepArguments) -> None:
    store, per_point_tile = arguments.store, (arguments.pair_count - arguments.first_pair) * _tiles(arguments.channels)
    if arguments.x.gradient:
        recording.launch(plan.gradient_kernels[0], per_point_tile * _tiles(store.most_rows), arguments)
    if arguments.y.gradient:
        recording.launch(plan.gradient_kernels[1], per_point_tile * _tiles(store.panel_strips * store.width), arguments)
