"""Connectionist temporal classification."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from .._algorithms.gradients import Wanted
from .._core.checks import whole_number
from .._measures.alignment import ctc
from . import _bridge
from ._autograd import Results
from ._inputs import Inputs
from ._operators import Operators
from ._reading import checked_reduction, read_flag, read_integer, read_lengths, read_tensors, refuse_in_graph


class Options(NamedTuple):
    blank: int
    divides: bool
    zero_infinity: bool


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
    blank_number: Any = read_integer(blank.item() if isinstance(blank, Tensor) else blank, "blank")
    options = Options(blank_number, reduction == "mean", read_flag(zero_infinity, "zero_infinity"))
    labels = labels[None] if is_single and labels.ndim == 1 else labels
    inputs = Inputs(batch.transpose(0, 1), labels, None, None, None, frames, counts, options)
    return _OPERATORS.paired(inputs, "sum" if is_single else reduction)


def _read_counts(given: Any, name: str, batch: Tensor) -> Tensor:
    counts = read_lengths(given, name, batch)
    if counts is None or counts.numel() != batch.shape[1]:
        raise ValueError(f"{name} must hold one length for each of the {batch.shape[1]} sequences.")
    return counts if counts.ndim == 1 else counts.reshape(-1)


def _most(counts: list[int] | None, name: str, most: int, of: str) -> int:
    if counts is None:
        return most
    if (largest := max(counts, default=0)) > most or min(counts, default=0) < 0:
        pair = next(pair for pair, count in enumerate(counts) if not 0 <= count <= most)
        raise ValueError(f"{name}[{pair}] is {counts[pair]}, but must be from 0 to {most}, the {of}.")
    return largest


def _checked(inputs: Inputs) -> ctc.Labelling:
    """As far as the host can see."""
    labels, *lengths = cast(tuple[Tensor, ...], (inputs.y, inputs.x_lengths, inputs.y_lengths))
    (pairs, frames, classes), shape = inputs.x.shape, labels.shape
    frame_counts, counts = [None if each.is_cuda else each.tolist() for each in lengths]
    if inputs.x.is_cuda and not (labels.is_cuda and frame_counts is counts is None):
        refuse_in_graph("targets and lengths must be tensors on the GPU")
    blank = whole_number(inputs.options.blank, "blank", least=0, most=classes - 1)
    most_frames = _most(frame_counts, "input_lengths", frames, "frames of log_probs")
    most_labels = min(_most(counts, "target_lengths", shape[-1], "labels of targets"), most_frames)
    if counts is not None and len(shape) == 1 and sum(counts) != shape[0]:
        raise ValueError(f"targets has {shape[0]} labels end to end, but target_lengths adds up to {sum(counts)}.")
    if counts is not None and not labels.is_cuda:
        used = labels.numpy()[... if len(shape) == 1 else np.arange(shape[1]) < np.array(counts, int)[:, None]]
        for label in used[(used < 0) | (used >= classes) | (used == blank)][:1]:
            raise ValueError(f"targets has the label {label}, but each must be from 0 to {classes - 1}, and not blank.")
    return ctc.Labelling(frames, pairs, classes, most_labels, shape[-1], shape.numel(), blank, *inputs.options[1:])


def _paired(inputs: Inputs, wanted: Wanted) -> Results:
    labelling, log_probs = _checked(inputs), inputs.x.transpose(0, 1).contiguous()
    labels, frames, counts = cast(tuple[Tensor, ...], (inputs.y, inputs.x_lengths, inputs.y_lengths))
    starts = counts.cumsum(0) - counts if labels.ndim == 1 else None
    if (gpu := _bridge.gpu_for(log_probs.device)) is None:
        rows = labels.numpy() if starts is None else np.split(labels.numpy(), starts[1:].numpy())
        targets = [row[:count] for row, count in zip(rows, counts.tolist(), strict=False)]
        with _bridge.engine_for(log_probs) as engine:
            values, in_classes = ctc.on_host(
                engine, labelling, _bridge.as_array(log_probs), targets, frames.numpy(), wanted.x
            )
            return inputs.paired_results(values, [in_classes, None, None], infinity_sign=1)

    value, poison = log_probs.new_empty(labelling.pairs), log_probs.new_empty(labelling.pairs)
    gradient = torch.empty_like(log_probs) if wanted.x else None
    if labelling.pairs > 0:
        recording = ctc.recorded(gpu, _bridge.TO_NUMPY[log_probs.dtype], labelling, wanted.x)
        device, given = value.device, (labels, starts, frames, counts)
        local = [None if each is None else each.to(device, non_blocking=True).contiguous() for each in given]
        _bridge.replay(
            recording, value, _bridge.workspace(recording, value), log_probs, *local, value, poison, gradient
        )
    return value, poison, None if gradient is None else gradient.transpose(0, 1), None, None, None


_OPERATORS = Operators("ctc", Options, _paired)
