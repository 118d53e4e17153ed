"""Connectionist temporal classification."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._autodiff.inputs import Inputs
from .._autodiff.operation import Request
from .._measures.alignment.ctc import CTC
from ._losses import checked_reduction, reduced, request_for
from ._operators import apply
from ._reading import read_lengths, read_tensors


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
    labels = labels[None] if is_single and labels.ndim == 1 else labels
    inputs, options = (
        Inputs(batch, labels, None, None, None, frames, counts),
        (blank, reduction == "mean", zero_infinity),
    )
    request = Request(*request_for("labels", CTC, options, None, inputs)[:5], axis=1)
    return reduced(apply(request, *inputs)[0], "sum" if is_single else reduction)


def _read_counts(given: Any, name: str, batch: Tensor) -> Tensor:
    counts = read_lengths(given, name, batch)
    if counts is None or counts.numel() != batch.shape[1]:
        raise ValueError(f"{name} must hold one length for each of the {batch.shape[1]} sequences.")
    return counts if counts.ndim == 1 else counts.reshape(-1)
