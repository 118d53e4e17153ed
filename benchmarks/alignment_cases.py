"""Smith-Waterman, general DTW and CTC on a GPU: the value and the gradient."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import cudtw
from tests import reference
from tests.reference import alignment as alignment_reference
from tests.support import relative_error

from . import limits
from .harness import Figure, Row, peer_module, require_close, timed
from .loss_cases import measured, on_one_thread, row, tensors

GAP, SLOPES = -1.0, [(1, 1), (2, 1), (1, 2)]


def scan_in_jax(jax: Any, scores: np.ndarray) -> tuple[float, Any]:
    """The usual way to write it there: a scan over the antidiagonals, for each matrix."""
    (n, m), nowhere = scores.shape[1:], -1e30
    rows, columns = np.indices((n, m))

    def value(matrix: Any) -> Any:
        def advance(before: Any, own: Any) -> Any:
            diag, up = (jax.numpy.pad(line[:-1], (1, 0), constant_values=nowhere) for line in before)
            best = jax.nn.logsumexp(jax.numpy.stack([diag + own, up + GAP, before[1] + GAP, own]), axis=0)
            best = jax.numpy.where(own > nowhere, best, nowhere)
            return (before[1], best), best

        skewed = jax.numpy.full((n + m - 1, n), nowhere).at[rows + columns, rows].set(matrix)
        return jax.nn.logsumexp(jax.lax.scan(advance, (jax.numpy.full(n, nowhere),) * 2, skewed, unroll=2)[1])

    function, local = jax.jit(jax.vmap(jax.value_and_grad(value))), jax.numpy.asarray(scores)
    return timed(lambda: jax.block_until_ready(function(local)), 10, 21)


def smith_waterman(name: str, shape: tuple[int, ...], target: float, quoted: float) -> Iterator[Row]:
    import cupy

    scores = np.random.default_rng(0).standard_normal(shape, np.float32)
    run = partial(cudtw.smith_waterman_value_and_grad, cupy.asarray(scores), gap=GAP)
    seconds, (values, grad, _) = timed(run, 10, 101, cupy.cuda.Device().synchronize)
    require_close([bool(np.isfinite(part).all()) for part in (values, grad)], 1)
    expected = alignment_reference.sequences(scores[-1], mode="any", gap=GAP)
    error = max(relative_error(part[-1].get(), right) for part, right in zip((values, grad), expected, strict=False))
    require_close(error, 0, 1e-5)

    peer = "JAX scan (measured separately)", Figure(quoted / 1e3)
    if (jax := peer_module("jax")) and jax.default_backend() == "gpu":
        peer_seconds, theirs = scan_in_jax(jax, scores)
        peer_error = relative_error(theirs[1][-1], expected.grad)
        require_close(peer_error, 0, 0.1)
        peer = f"JAX scan (off by {peer_error:.0e})", Figure(peer_seconds)
    limit = limits.binding(limits.SMITH_WATERMAN, scores.size, sum(shape[1:]), seconds)
    yield Row(name, Figure(seconds), f"{target} ms", seconds * 1e3 <= target, peer, f"off by {error:.0e}", limit)


def align_steps() -> Iterator[Row]:
    from cudtw.torch import align_series

    x, y = tensors(512, 256, 2)
    first, second = (side[-1].detach().cpu().numpy().astype(float) for side in (x, y))
    for minimum in ("softmin", "hardmin", "smoothmin", "sparsemin"):
        seconds, results, mib = measured(partial(align_series, steps=SLOPES, minimum=minimum), x, y, 101)
        require_close([np.isfinite(part).all() for part in results], 1)
        value, visits, *_ = alignment_reference.align(reference.squared_distances(first, second), 1, minimum, SLOPES)
        expected = value, 2 * (visits.sum(axis=1)[:, None] * first - visits @ second)
        errors = [relative_error(part[-1], right) for part, right in zip(results, expected, strict=True)]
        peer = "ddtw, default steps (measured separately)", Figure(22e-3)
        limit = limits.binding(limits.STEPS[minimum], 512 * 256**2, 512, seconds)
        yield row(f"align_steps, {minimum}", seconds, mib, errors, (1.5, np.inf), peer, limit)


def ctc() -> Iterator[Row]:
    """Both start from logits, where their gradients agree, and have their lengths on the host."""
    import torch

    from cudtw.torch import ctc_loss

    random, lengths = np.random.default_rng(0), (torch.full((32,), 800), torch.full((32,), 150))
    logits = torch.as_tensor(random.standard_normal((800, 32, 64), np.float32), device="cuda").requires_grad_()
    targets = torch.as_tensor(random.integers(1, 64, (32, 150)), device="cuda")

    def from_logits(loss: Any) -> Any:
        return lambda x, y: loss(x.log_softmax(2), y, *lengths)

    losses = from_logits(ctc_loss), from_logits(torch.nn.functional.ctc_loss)
    ours, theirs = (measured(loss, logits, targets, 101) for loss in losses)
    expected = measured(losses[1], logits.detach().double().requires_grad_(), targets, 101)[1]
    errors, peer_errors = (list(map(relative_error, each[1], expected)) for each in (ours, theirs))
    peer = f"torch ({theirs[2]:,.0f} MiB, off by {max(peer_errors):.0e})", Figure(theirs[0])
    # Its costs are written and read, and so is its alignment.
    limit = limits.binding(limits.STEPS["softmin"]._replace(moved_bytes=32), 32 * 800 * 301, 1101, ours[0])
    own = row("ctc", ours[0], ours[2], errors, (1.0, np.inf), peer, limit)
    yield own._replace(note=f"{own.note}; {on_one_thread(losses[0], logits, targets)}")


CASES: dict[str, Callable[[], Iterator[Row]]] = {
    "sw_small": partial(smith_waterman, "sw_small", (64, 100, 150), 0.25, 4.8),
    "sw_large": partial(smith_waterman, "sw_large", (256, 512, 512), 1.5, 34.5),
    "align_steps": align_steps,
    "ctc": ctc,
}
