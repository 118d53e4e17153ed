"""Connectionist temporal classification."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._alignment.ctc import ctc
from .._arrays import Array
from .._checks import whole_number
from .._gradients import Wanted
from .._job import DEFAULT_MEMORY_BUDGET, Labelling
from ._autograd import Results
from ._bridge import as_array, engine_for
from ._inputs import Inputs
from ._modules import checked_reduction, reduced
from ._operators import Operators
from ._reading import read_flag, read_integer, read_lengths, read_tensors


class Options(NamedTuple):
    blank: int


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """A drop-in for `torch.nn.functional.ctc_loss` (Graves et al., 2006) that gives the same bits on every run.

    Its gradient is the true derivative in ``log_probs``. Torch's is right only once it has passed back through
    ``log_softmax``, and there the two agree. A target that cannot be aligned gives +inf and a gradient of 0, not NaN.

    Parameters
    ----------
    log_probs : Tensor of shape (T, B, C), or (T, C) for one sequence
    targets : integer Tensor of shape (B, S), or of all the targets end to end
        Labels from 0 to ``C - 1``, other than ``blank``.
    input_lengths, target_lengths : Tensor or sequence of int
        Lengths and targets on the host are checked. On a GPU they are not read, and one that does not fit gives NaN
        for its own sequence; targets end to end then take memory as if each had ``T`` labels.
    blank : int, default=0
    reduction : {"mean", "sum", "none"}, default="mean"
        "mean" first divides each loss by its target's length.
    zero_infinity : bool, default=False
        Turn a loss of +inf into 0.

    Returns
    -------
    loss : scalar Tensor, or with "none" one of shape (B,)

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import ctc_loss
    >>> log_probs = torch.zeros(2, 1, 2).log_softmax(2)  # three of the four paths spell [1]
    >>> ctc_loss(log_probs, torch.tensor([[1]]), [2], [1]).neg().exp()
    tensor(0.7500)
    """
    is_single = isinstance(log_probs, Tensor) and log_probs.ndim == 2
    if isinstance(log_probs, Tensor) and log_probs.ndim not in (2, 3):
        raise ValueError(f"log_probs must have the shape (T, B, C) or (T, C), but has {tuple(log_probs.shape)}.")
    (batch,) = read_tensors(None, "(T, B, C)", log_probs=log_probs[:, None] if is_single else log_probs)
    reduction, count = checked_reduction(reduction), batch.shape[1]
    if isinstance(targets, Tensor) and targets.is_floating_point():
        # Torch takes these too. A fraction becomes a label that does not fit.
        targets = targets.where(targets == targets.round(), -1).long()
    labels: Any = read_lengths(targets, "targets", batch)
    if labels is None or labels.ndim not in (1, 2) or (labels.ndim == 2 and labels.shape[0] != count):
        shape = None if labels is None else tuple(labels.shape)
        raise ValueError(f"targets must have the shape ({count}, S), or be flat, but has {shape}.")
    frames = _read_counts(input_lengths, "input_lengths", batch)
    counts = _read_counts(target_lengths, "target_lengths", batch)
    options = Options(read_integer(blank, "blank"))  # type: ignore[arg-type]
    labels = labels[None] if is_single and labels.ndim == 1 else labels
    losses = _OPERATORS.paired(Inputs(batch.transpose(0, 1), labels, None, None, None, frames, counts, options))
    if read_flag(zero_infinity, "zero_infinity"):
        losses = losses.where(losses != torch.inf, 0)
    if reduction == "mean":
        losses = losses / counts.clamp(min=1).to(losses.device, non_blocking=losses.is_cuda)
    return reduced(losses[0] if is_single else losses, reduction)


def _read_counts(given: Any, name: str, batch: Tensor) -> Tensor:
    counts = read_lengths(given, name, batch)
    if counts is None or counts.numel() != batch.shape[1]:
        raise ValueError(f"{name} must hold one length for each of the {batch.shape[1]} sequences.")
    return counts.reshape(-1)


def _bounds(counts: Array, name: str, most: int, of: str) -> np.ndarray:
    if not isinstance(counts, np.ndarray):
        return np.full(len(counts), most)
    for pair in np.flatnonzero((counts < 0) | (counts > most))[:1]:
        raise ValueError(f"{name}[{pair}] is {counts[pair]}, but must be from 0 to {most}, the {of}.")
    return counts


def _require_labels(labels: Array, counts: Array, classes: int, blank: int) -> None:
    if not isinstance(counts, np.ndarray):
        return
    if labels.ndim == 1 and counts.sum() != len(labels):
        raise ValueError(f"targets has {len(labels)} labels end to end, but target_lengths adds up to {counts.sum()}.")
    if isinstance(labels, np.ndarray):
        used = labels if labels.ndim == 1 else labels[np.arange(labels.shape[1]) < counts[:, None]]
        for label in used[(used < 0) | (used >= classes) | (used == blank)][:1]:
            raise ValueError(f"targets has the label {label}, but each must be from 0 to {classes - 1}, and not blank.")


def _paired(inputs: Inputs, wanted: Wanted) -> Results:
    with engine_for(inputs.x) as engine:
        log_probs = as_array(inputs.x.transpose(0, 1))
        labels, frames, counts = map(inputs.integers, (inputs.y, inputs.x_lengths, inputs.y_lengths))
        blank, room = (
            whole_number(inputs.options.blank, "blank", least=0, most=log_probs.shape[2] - 1),
            labels.shape[-1],
        )
        most_frames = _bounds(frames, "input_lengths", len(log_probs), "frames of log_probs")
        most_labels = np.minimum(_bounds(counts, "target_lengths", room, "labels of targets"), most_frames)
        _require_labels(labels, counts, log_probs.shape[2], blank)
        starts = engine.put(counts.cumsum() - counts) if labels.ndim == 1 else None
        labels, frames, counts = map(engine.put, (labels.reshape(-1), frames, counts))
        labelling = Labelling(log_probs, labels, starts, frames, counts, room, int(most_labels.max(initial=0)), blank)
        values, gradient = ctc(engine, labelling, (most_frames, most_labels), wanted.x, DEFAULT_MEMORY_BUDGET)
        return inputs.paired_results(values, [gradient, None, None], infinity_sign=1)


_OPERATORS = Operators("ctc", Options, _paired)
