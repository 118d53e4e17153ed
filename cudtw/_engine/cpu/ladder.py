"""The steps between the sweeps of the signature solver "auto". The twins of kernels/cuda/ladder.cu."""

import math

import numpy as np

from ..._core.arrays import running_starts
from ..._core.batch import Batch, number_points
from ..._core.rungs import LEAST_AIM, MAGNIFICATION, SPARE_POINTS, UNSOLVED, Attempt, Cut, Demand, JudgedSide, Standing


def judge(demand: Demand, attempt: Attempt, standing: Standing) -> None:
    x, y = demand.x, demand.y
    if standing.errors.ndim == 2:
        x = JudgedSide._make(None if each is None else each[:, None] for each in x)
    points = np.maximum(x.lengths, y.lengths)
    roundings = demand.roundings + points + (0 if x.path_lengths is None else x.path_lengths * y.path_lengths)
    found = attempt.found.reshape(*standing.errors.shape, demand.prefixes, 2)
    values, errors = found[..., 0], found[..., 1].max(axis=-1) + roundings * attempt.epsilon
    may_be_rounding = errors <= attempt.trust + MAGNIFICATION * roundings * attempt.epsilon
    is_trusted, is_wanted = errors <= attempt.trust, (x.lengths > 0) & (y.lengths > 0)
    if attempt.cost_scale is not None:
        is_trusted &= 2.0**-60 < attempt.cost_scale < 2.0**60
    if attempt.is_rescaled:
        is_wanted &= np.isfinite(values[..., -1])
    if demand.normalizes and not attempt.is_rescaled:
        is_trusted &= abs(values[..., 0]) < 2.0**512
        values = np.arcsinh(values)
    elif attempt.is_rescaled and not demand.normalizes:
        values = np.sinh(values)
        values[..., : int(demand.prefixes > 1)] = 1
    if x.own_values is not None:
        errors *= np.exp(_log_size(values[..., 0]) - (_log_size(x.own_values) + _log_size(y.own_values)) / 2)
        is_trusted |= attempt.is_series & (attempt.rung >= np.maximum(x.own_rungs, y.own_rungs)) & (errors >= 0)
        is_wanted &= (x.own_rungs != UNSOLVED) & (y.own_rungs != UNSOLVED)
    errors[~is_trusted] = np.inf

    is_judged = np.ones_like(standing.pending) if attempt.swept is None else attempt.swept.copy()
    is_better = is_judged & ((attempt.rung == 0) | (errors < standing.errors))
    values = np.where((errors <= demand.limit)[..., None], values, np.nan)
    standing.values.reshape(values.shape)[is_better] = values[is_better]
    standing.errors[is_better] = errors[is_better]
    standing.rungs[is_better] = np.where(np.isfinite(values[..., -1]), attempt.rung, UNSOLVED)[is_better]

    aim = demand.aim * (1 if x.signals is None else x.signals * y.signals)
    aim = np.minimum(np.maximum(aim, LEAST_AIM * roundings), demand.limit)
    is_wanted &= (points <= attempt.most_points) & (True if demand.skipped is None else ~demand.skipped)
    np.copyto(standing.pending, is_wanted & (standing.errors > aim), where=is_judged)
    np.copyto(standing.may_be_rounding, standing.pending & may_be_rounding, where=is_judged)


def _log_size(inverse_sinh: np.ndarray) -> np.ndarray:
    size = abs(inverse_sinh)
    return np.fmax(size + np.log(-np.expm1(-2 * size)) - math.log(2), 0)


def cut_steps(batch: Batch, path_lengths: np.ndarray) -> Cut:
    lengths = np.maximum(batch.lengths, 0)
    path, position = number_points(batch.points, lengths)
    rows, is_step = batch.starts[path] + position, position + 1 < lengths[path]
    steps = batch.points[rows + is_step] - batch.points[rows]
    shares = np.sqrt((steps * steps).sum(axis=1)) / path_lengths[path]
    pieces = 1 + np.where(shares <= 2, shares * (SPARE_POINTS + lengths[path] // 2 - 0.5), 0).astype(np.int64)

    step, piece = number_points(batch.points, pieces)
    from_origin = batch.points[rows] - batch.points[batch.starts[path]]
    points = from_origin[step] + (piece / pieces[step])[:, None] * steps[step]
    firsts, by_row = running_starts(pieces), np.zeros((2, len(batch.points)), np.int64)
    by_row[:, rows[is_step]] = firsts[:-1][is_step], pieces[is_step]
    limits = firsts[running_starts(lengths)]
    return Cut(Batch.of(points, limits[:-1], np.diff(limits), np.maximum(np.diff(limits), 1)), *by_row)
