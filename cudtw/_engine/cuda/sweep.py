"""A planned job, which needs only the addresses of its arrays."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._core.job import Job, Network, Output, estimates, parameter_count
from . import in_turn, pipeline
from .arguments import ListArguments, SweepArguments
from .blueprint import Plan
from .memory import Memory
from .packing import pack
from .runtime import WARP, Launcher

_INDEX_BYTES = 8


class Sweep(NamedTuple):
    job: Job
    plan: Plan
    arguments: SweepArguments  # a launch uses them up

    @classmethod
    def of(cls, job: Job, plan: Plan) -> "Sweep":
        rule, cost, band, _, output, slack = job.measure
        gamma, penalty = getattr(rule, "gamma", 0.0), getattr(rule, "penalty", 0.0)
        arguments = SweepArguments(
            channels=job.x.channels,
            layout=job.layout,
            pair_count=job.pair_count,
            given_gamma=gamma if isinstance(gamma, float) else 0,
            given_penalty=penalty if isinstance(penalty, float) else 0,
            x_slack=slack.x_start,
            y_slack=slack.y_start,
            x_reach=job.reach[0],
            y_reach=job.reach[1],
            given_cost_scale=cost.scale if isinstance(cost.scale, float) else 0,
            cost_gain=cost.gain,
            row_order=cost.row_order,
            column_order=cost.column_order,
            free_tail=cost.free_tail,
            radius=band.radius,
            slope=band.slope,
            margin=band.margin,
            lanes=plan.lanes,
            width=plan.width,
            most_rows=plan.most_rows,
            height=plan.height,
            strips=plan.strips,
            tape_steps=plan.tape_steps,
            value_count=math.prod(job.parts),
            reports_levels=output is Output.LEVELS or estimates(rule),
            parameter_count=parameter_count(rule),
        )
        if isinstance(rule, Network) and isinstance(rule.parameters, tuple):
            arguments.network.given[: len(rule.parameters)] = rule.parameters
        return cls(job, plan, arguments)

    def launch(self, device: Launcher, memory: Memory, allocate: Callable[[int], Any]) -> None:
        """`allocate` gives bytes for copies of the points and a list of pairs, which are not part of the workspace."""
        if self.plan.packing:
            pack(device, self.job, self.plan.packing, self.arguments, lambda size: memory(allocate(size)))
        if (selection := self.job.selection) is not None:
            device.clear(listed := allocate(_INDEX_BYTES * (1 + self.job.pair_count)), _INDEX_BYTES)
            listing = ListArguments(self.arguments, memory(selection.mask), memory(listed))
            listing.job.pair_count, self.arguments.listed = self.job.layout_pairs, listing.listed
            device.launch("list_pairs<unsigned long long>", -(-self.job.layout_pairs // WARP), listing)
        (pipeline if self.plan.launch_pairs > 0 else in_turn).launch(device, self.plan, self.arguments, memory)
