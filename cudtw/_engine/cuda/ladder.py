"""Launches kernels/cuda/ladder.cu."""

import numpy as np

from ..._core.arrays import Array
from ..._core.batch import Batch, local_starts
from ..._core.rungs import LEAST_AIM, MAGNIFICATION, SPARE_POINTS, Attempt, Cut, Demand, Standing
from .arguments import CutArguments, JudgeArguments, JudgedSide
from .memory import Memory
from .runtime import WARP, Device


def judge(device: Device, demand: Demand, attempt: Attempt, standing: Standing) -> None:
    memory, pairs, scale = Memory(device), standing.errors.size, attempt.cost_scale
    if isinstance(scale, float):
        scale = device.xp.full(1, scale)
    x, y = (JudgedSide(*map(memory, side), len(side.lengths)) for side in (demand.x, demand.y))
    arguments = JudgeArguments(
        x, y, pairs, standing.errors.ndim == 1, demand.prefixes, demand.limit, demand.aim, demand.roundings, LEAST_AIM,
        MAGNIFICATION, memory(scale), memory(demand.skipped), demand.normalizes, *map(memory, attempt[:2]),
        *attempt[2:-1], *map(memory, standing),
    )  # fmt: skip
    if pairs > 0:
        device.launch("judge_pairs<signed char>", pairs if demand.prefixes > 1 else -(-pairs // WARP), arguments)


def cut_steps(device: Device, batch: Batch, path_lengths: Array) -> Cut:
    xp, memory, bounds = device.xp, Memory(device), batch.bounds + SPARE_POINTS + batch.bounds // 2
    points, starts = xp.empty((int(bounds.sum()), batch.channels)), local_starts(batch.points, bounds)
    lengths, (firsts, pieces) = xp.empty(batch.size, np.int64), xp.zeros((2, len(batch.points)), np.int64)
    arrays = map(memory, (path_lengths, points, starts, lengths, firsts, pieces))
    if batch.size > 0:
        arguments = CutArguments(memory.series(batch), batch.channels, SPARE_POINTS, *arrays)
        device.launch("cut_steps<double>", batch.size, arguments)
    return Cut(Batch.of(points, starts, lengths, bounds, exact=False), firsts, pieces)
