"""Smith-Waterman, general DTW and CTC on a GPU: the value and the gradient."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import cudtw
from tests import reference
from tests.reference import alignment as alignment_reference
from tests.support import relative_error

from . import limits
from .harness import Case, Figure, Row, fastest, in_both, require_close, timed
from .loss_cases import checked_peer, ddtw_loss, fastest_loss, measured, on_one_thread, row, tensors

GAP, SLOPES = -1.0, [(1, 1), (2, 1), (1, 2)]


def smith_waterman(name: str, shape: tuple[int, ...], target: float, dtype: str) -> Iterator[Row]:
    import cupy

    scores = np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype)
    run = partial(cudtw.smith_waterman_value_and_grad, cupy.asarray(scores), gap=GAP)
    seconds, (values, grad, _) = timed(run, 10, 101, cupy.cuda.Device().synchronize)
    require_close([bool(np.isfinite(part).all()) for part in (values, grad)], 1)
    expected = alignment_reference.sequences(scores[-1], mode="any", gap=GAP)
    error = max(relative_error(part[-1].get(), right) for part, right in zip((values, grad), expected, strict=False))
    require_close(error, 0, 1e-5)
    limit = limits.binding(limits.SMITH_WATERMAN, scores.size, sum(shape[1:]), seconds)
    yield Row(name, Figure(seconds), f"{target} ms", seconds * 1e3 <= target, None, f"off by {error:.0e}", limit)


def align_steps(dtype: str) -> Iterator[Row]:
    from cudtw.torch import align_series

    x, y = tensors(512, 256, 2, dtype)
    first, second = (side[-1].detach().cpu().numpy().astype(float) for side in (x, y))
    for minimum in ("softmin", "hardmin", "smoothmin", "sparsemin"):
        seconds, results, mib = measured(partial(align_series, steps=SLOPES, minimum=minimum), x, y, 101)
        require_close([np.isfinite(part).all() for part in results], 1)
        value, visits, *_ = alignment_reference.align(reference.squared_distances(first, second), 1, minimum, SLOPES)
        expected = value, 2 * (visits.sum(axis=1)[:, None] * first - visits @ second)
        errors = [relative_error(part[-1], right) for part, right in zip(results, expected, strict=True)]
        peer = fastest_loss(ddtw_loss(x, min_function=minimum, step_sizes=SLOPES), x, y, expected[1])
        limit = limits.binding(limits.STEPS[minimum], 512 * 256**2, 512, seconds)
        yield row(f"align_steps, {minimum}", seconds, mib, errors, (1.5, np.inf), peer, limit)


def ctc(dtype: str) -> Iterator[Row]:
    """All start from logits, where their gradients agree, and have their lengths on the host."""
    import torch

    from cudtw.torch import ctc_loss

    random, lengths = np.random.default_rng(0), (torch.full((32,), 800), torch.full((32,), 150))
    logits = torch.as_tensor(random.standard_normal((800, 32, 64), np.float32).astype(dtype), device="cuda")
    logits, targets = logits.requires_grad_(), torch.as_tensor(random.integers(1, 64, (32, 150)), device="cuda")

    def from_logits(loss: Any, lengths: Any = lengths) -> Any:
        return lambda x, y: loss(x.log_softmax(2), y, *lengths)

    our_loss, their_loss = from_logits(ctc_loss), from_logits(torch.nn.functional.ctc_loss)
    expected = measured(their_loss, logits.detach().double().requires_grad_(), targets, 1)[1]
    forms, peers = {"torch": (their_loss, targets)}, {}
    if dtype == "float32":  # torch calls cuDNN only for arguments of this form
        by_cudnn = from_logits(torch.nn.functional.ctc_loss, [each.tolist() for each in lengths])
        forms["torch with cuDNN"] = by_cudnn, targets.ravel().int().cpu()
    for name, (loss, form) in forms.items():
        seconds, theirs, mib = measured(loss, logits, form, 101)
        peers |= checked_peer(name, seconds, mib, max(map(relative_error, theirs, expected)))
    seconds, results, mib = measured(our_loss, logits, targets, 101)
    # Its costs are written and read, and so is its alignment.
    demand = limits.STEPS["softmin"]._replace(moved_bytes=32)
    limit = limits.binding(demand, 32 * 800 * 301, 1101, seconds)
    own = row("ctc", seconds, mib, list(map(relative_error, results, expected)), (1.0, np.inf), fastest(peers), limit)
    yield own._replace(note=f"{own.note}; {on_one_thread(our_loss, logits, targets)}")


CASES: dict[str, Case] = {
    "sw_small": in_both(partial(smith_waterman, "sw_small", (64, 100, 150), 0.25), "float32"),
    "sw_large": in_both(partial(smith_waterman, "sw_large", (256, 512, 512), 1.5), "float32"),
    **{case.__name__: in_both(case, "float32") for case in (align_steps, ctc)},
}
