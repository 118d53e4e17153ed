"""Plans and launches kernels/cuda/pipeline.cu, the schedule for few or long pairs.

To fit a budget it takes fewer pairs at a time, then keeps checkpoints in place of the tape, and then stores
the costs of wide series for one panel of strips at a time.
"""

import math
from collections.abc import Iterator

from ..._core.rule import flag_name
from . import tiles
from .arguments import ClearArguments, StoreArguments, SweepArguments
from .blueprint import Plan, Store, Workspace
from .launches import Recording
from .outline import LONGEST_CHUNK, TICKET_BYTES, Outline, together
from .runtime import WARP

_MOST_COLUMNS = 16
_LAG_STEPS = 52  # of a strip behind its neighbour: the lanes, two chunks and a trip through memory
_RELAY_BYTE_SLOTS = 1.7
_STAGING_SLOTS = 15  # for each piece of a row's point
_LAUNCH_CYCLES = 23_000
_CYCLES_ALONE = 2  # for an issue slot on the longest chain of steps
_CYCLES_CROWDED = 1.3  # and for any other
_RECORDING_AGAIN = 1.6  # times the work of a gradient from a whole tape
_STRIPS_TO_FILL_A_SCHEDULER = 32  # more in one launch would only take memory
_STORED_BYTES_FOR_VALUES = 2**28  # likewise
_WALKED_STRIPS = 32  # at a time, if their stretches are recorded ahead
_STEEPEST_WALK = 2  # times the diagonal's slope, which those are enough for
_CLEARING_WARPS = 2048


def plans(job: Outline, lanes: int, columns: int, budget: int) -> Iterator[Plan]:
    if lanes == WARP and columns <= _MOST_COLUMNS and not (job.cost.is_packed and job.cost.kind.is_pointwise):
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
    store, strip_bytes = Store(), (0, 0)
    if job.cost.needs_store:
        strip_bytes = tiles.strip_bytes(job, store := tiles.store_for(job, width))
        per_pair = per_pair._replace(frames=tiles.frame_bytes(job))
    stored, stored_strips = sum(strip_bytes), -(-strips // store.span)
    least_panel = min(tiles.GRADIENT_RUN // store.width, stored_strips) if stored and job.gradients else 1
    fixed = sum(per_pair) + 2 * TICKET_BYTES

    # In a band, only so many of a pair's strips overlap in time.
    abreast = min(strips, height // _LAG_STEPS + 2)
    pairs = budget // (fixed + stored_strips * stored + abreast * per_warp.tape)
    pairs = max(min(pairs, job.pairs, job.schedulers * _STRIPS_TO_FILL_A_SCHEDULER // abreast), 1)
    if stored and not job.gradients:
        pairs = max(min(pairs, _STORED_BYTES_FOR_VALUES // (stored_strips * stored)), 1)
    if (rounds := -(-job.pairs // pairs)) > 1:
        pairs = -(-job.pairs // rounds)  # a small last round would leave the GPU idle
    spare = budget - pairs * fixed
    stored_panel = stored_strips
    if stored and pairs * (stored_strips * stored + abreast * per_warp.tape) > spare:
        stored_panel = min(
            max(spare // (stored + store.span * per_warp.tape) // least_panel, 1) * least_panel, stored_strips
        )
    panel = min(stored_panel * store.span, strips)
    warps = pairs * min(abreast, panel)
    if per_warp.tape:
        warps = max(min(warps, (spare - pairs * stored_panel * stored) // per_warp.tape), 1)

    ahead = 0
    if job.paths and keeping == "CHECKPOINTS":
        ahead = _stretches_ahead(job, pairs, width, tape_steps, checkpoints)
        tape = _WALKED_STRIPS * ahead * per_warp.tape
        ahead *= pairs * (tape + stored_panel * stored) + warps * per_warp.tape <= spare
        per_pair = per_pair._replace(tape=tape * (ahead > 0))

    step_slots: float = job.step_slots(columns) + _RELAY_BYTE_SLOTS * (state + job.carry_bytes)
    step_slots += _STAGING_SLOTS * job.cost.row_pieces * job.cost.holds_points
    step_slots *= _RECORDING_AGAIN if keeping == "CHECKPOINTS" else 1
    rows = min(job.mean_rows, height)
    work = job.pairs * job.mean_strips(width) * (rows + _LAG_STEPS)
    launches = rounds * -(-strips // panel)
    chain: float = launches * (min(job.most_rows, height + panel * width) + panel * _LAG_STEPS)
    chain *= -(-pairs * min(abreast, panel) // warps)  # a strip that has to wait for a warp then takes its whole time
    running = min(warps, job.sharing_warps(columns) * job.schedulers)
    chain = max(chain, work / running)
    moving = job.memory_cycles(2 * job.pairs * job.mean_strips(width) * rows * step_bytes * (keeping != "CHECKPOINTS"))
    # Strips keep the pace of the one on the fullest scheduler.
    crowded = work / running * -(-running // job.schedulers)
    time = together(step_slots * _CYCLES_ALONE * chain, step_slots * _CYCLES_CROWDED * crowded, moving)
    time += tiles.cycles(job, work * width / 2 ** (job.cost.row_order + job.cost.column_order))
    launch_time = launches * _LAUNCH_CYCLES * (1 + job.gradients)
    return Plan(
        time + launch_time,
        fixed + least_panel * stored + per_warp.tape,
        _kernels(job, columns, keeping, ahead > 0),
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
        per_pair._replace(stored_costs=stored_panel * strip_bytes[0], static_matrices=stored_panel * strip_bytes[1]),
        checkpoints,
        ahead,
        store,
        tiles.tilings(job, store, pairs, stored_panel) if stored else {},
    )


def _stretches_ahead(job: Outline, pairs: int, width: int, tape_steps: int, checkpoints: int) -> int:
    """Of each strip, that are recorded before a walk gets there. 0 if the walks alone fill the GPU."""
    rows_crossed = _STEEPEST_WALK * _WALKED_STRIPS * width * job.most_rows // job.grid_columns[0]
    stretches = min(rows_crossed // tape_steps + 2, checkpoints + 1)
    return stretches * (pairs * _WALKED_STRIPS * stretches <= _STRIPS_TO_FILL_A_SCHEDULER * job.schedulers)


def _kernels(job: Outline, columns: int, keeping: str, records_ahead: bool) -> tuple[str, ...]:
    types = f"{job.rule.name}, {job.cost.name(columns)}, {job.banding}, {keeping}"
    if job.paths:
        return f"pipeline_forward<{types}>", f"pipeline_walk<{types}>", *[f"pipeline_record<{types}>"] * records_ahead
    return (f"pipeline_forward<{types}>", f"pipeline_backward<{types}, {flag_name(job.extras)}>")[: 1 + job.gradients]


def launch(recording: Recording, plan: Plan, arguments: SweepArguments) -> None:
    warps = [min(plan.warps, recording.gpu.resident_warps(kernel)) for kernel in plan.kernels[:2]]
    sizes = Workspace(*(plan.launch_pairs * size for size in plan.per_pair))
    sizes._replace(seams=0, back_seams=0, tape=sizes.tape + warps[-1] * plan.per_warp.tape).provide(
        arguments, recording
    )
    # All that must start at zero is one array, so that one operation clears it.
    tickets = recording.scratch(zeroed_bytes := 2 * TICKET_BYTES + sizes.seams + sizes.back_seams)
    arguments.seams = tickets + 2 * TICKET_BYTES
    arguments.back_seams = arguments.seams + sizes.seams
    arguments.strip_checkpoints, arguments.panel_strips = plan.strip_checkpoints, plan.panel_strips
    arguments.store = StoreArguments(*plan.store[:-1], panel_strips=-(-plan.panel_strips // plan.store.span))
    panels, pair_count = range(0, plan.strips, plan.panel_strips), arguments.pair_count

    for first_pair in range(0, pair_count, plan.launch_pairs):
        arguments.first_pair, arguments.pair_count = first_pair, min(first_pair + plan.launch_pairs, pair_count)
        if arguments.listed:
            clearing = ClearArguments(arguments.listed, first_pair, tickets, zeroed_bytes // 8)
            recording.launch("clear_if_listed<Index>", min(-(-zeroed_bytes // (8 * WARP)), _CLEARING_WARPS), clearing)
        else:
            recording.clear(tickets, zeroed_bytes)
        tiles.launch(recording, plan, "frames", arguments)
        for way, kernel in enumerate(plan.kernels[:2]):
            arguments.tickets = tickets + way * TICKET_BYTES
            for turn, first_strip in enumerate(reversed(panels) if way else panels):
                arguments.first_strip, arguments.store.first_strip = first_strip, first_strip // plan.store.span
                if turn > 0:
                    recording.clear(tickets, 2 * TICKET_BYTES)
                if way == 0 or turn > 0:
                    tiles.launch(recording, plan, "costs", arguments)
                if way == 1 and plan.ahead:
                    _walk(recording, plan, warps[way], arguments)
                else:
                    recording.launch(kernel, warps[way], arguments)
                for side in "xy" * way:
                    if getattr(arguments, side).gradient:
                        tiles.launch(recording, plan, side, arguments)


def _walk(recording: Recording, plan: Plan, warps: int, arguments: SweepArguments) -> None:
    """Through a panel, a few strips at a time. First the whole GPU records the stretches that it may cross in those."""
    own, pairs = SweepArguments.from_buffer_copy(arguments), arguments.pair_count - arguments.first_pair
    own.ahead, own.walking_warps = plan.ahead, warps
    for stop in range(
        min(arguments.first_strip + plan.panel_strips, plan.strips), arguments.first_strip, -_WALKED_STRIPS
    ):
        own.panel_strips = min(_WALKED_STRIPS, stop - arguments.first_strip)
        own.first_strip = stop - own.panel_strips
        recording.launch(plan.kernels[2], pairs * own.panel_strips * plan.ahead, own)
        recording.clear(own.tickets, TICKET_BYTES)
        recording.launch(plan.kernels[1], warps, own)
