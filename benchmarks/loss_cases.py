"""Soft-DTW as a torch loss on a GPU: forward and backward, with the gradient in the first argument."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tests import reference
from tests.support import relative_error

from . import limits
from .harness import MIB, Figure, Row, peer_module, require_close, timed, walks


def train(loss: Any, x: Any, y: Any) -> tuple[Any, Any]:
    x.grad = None
    values = loss(x, y)
    if x.requires_grad:
        values.sum().backward()
    return values.detach(), x.grad


def measured(loss: Any, x: Any, y: Any, repeats: int) -> tuple[float, list[np.ndarray], float]:
    """Seconds, the results, and the peak MiB beyond the inputs."""
    import torch

    seconds, results = timed(partial(train, loss, x, y), 10, repeats, torch.cuda.synchronize)
    results, x.grad = [part.cpu().numpy() for part in results if part is not None], None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    train(loss, x, y)
    return seconds, results, (torch.cuda.max_memory_allocated() - before) / MIB


def on_one_thread(loss: Any, x: Any, y: Any) -> str:
    """A note on the time without autograd's own thread, which some hosts are slow to wake."""
    import torch

    with torch.autograd.set_multithreading_enabled(False):
        return f"{Figure(measured(loss, x, y, 201)[0])} on one thread"


def tensors(batch: int, length: int, channels: int, gradient: bool = True) -> tuple[Any, Any]:
    import torch

    x, y = (torch.as_tensor(walks(batch, length, channels, seed=seed), device="cuda") for seed in (0, 1))
    return x.requires_grad_(gradient), y


def row(
    name: str, seconds: float, mib: float, errors: list[float], target: tuple[float, float], peer: Any, limit: str
) -> Row:
    require_close(max(errors), 0, 1e-5)
    ms, most_mib = target
    stated = f"{ms} ms" + (f", {most_mib:,} MiB" if most_mib < np.inf else "")
    note = f"{mib:,.0f} MiB, off by {max(errors):.0e}"
    return Row(name, Figure(seconds), stated, seconds * 1e3 <= ms and mib <= most_mib, peer, note, limit)


def batch_loss(
    name: str, shape: tuple[int, ...], target: tuple[float, float], quoted: tuple[str, float]
) -> Iterator[Row]:
    from cudtw.torch import soft_dtw

    x, y = tensors(*shape)
    seconds, results, mib = measured(soft_dtw, x, y, 201)
    require_close([np.isfinite(part).all() for part in results], 1)
    expected = reference.soft_dtw_value_and_grad(x[-1].detach().cpu().numpy(), y[-1].cpu().numpy())
    errors = [relative_error(part[-1], right) for part, right in zip(results, expected, strict=False)]

    peer = f"{quoted[0]} (measured separately)", Figure(quoted[1] / 1e3)
    if quoted[0] == "ddtw" and (ddtw := peer_module("ddtw")):
        # It takes the mean over the batch.
        peer_seconds, theirs, peer_mib = measured(ddtw.SDTW(normalization="none"), x, y, 51)
        error = relative_error(theirs[1][-1] * len(x), expected[1])
        require_close(error, 0, 0.1)
        peer = f"ddtw ({peer_mib:,.0f} MiB, off by {error:.0e})", Figure(peer_seconds)
    # The costs of wide series are written and read, and so are their derivatives.
    batch, length, channels = shape
    demand = limits.SOFT_GRADIENT if channels == 2 else limits.Demand(65 + 2 * channels, 6, 32, 15)
    own = row(name, seconds, mib, errors, target, peer, limits.binding(demand, batch * length**2, 2 * length, seconds))
    yield own._replace(note=f"{own.note}; {on_one_thread(soft_dtw, x, y)}")


def empty_op() -> Iterator[Row]:
    """What torch and the host take of every row here: a loss that launches nothing."""
    import torch

    x, y = tensors(128, 17, 2)
    values, gradient = x.new_zeros(len(x)), torch.zeros_like(x)

    class Nothing(torch.autograd.Function):
        forward = staticmethod(lambda context, x, y: values.detach())
        backward = staticmethod(lambda context, weights: (gradient.detach(), None))

    yield Row(
        "empty_op", Figure(measured(Nothing.apply, x, y, 201)[0]), "", None, note=on_one_thread(Nothing.apply, x, y)
    )


def one_long(name: str, gradient: bool, target: tuple[float, float]) -> Iterator[Row]:
    """The plain reference cannot hold this grid, so the check is our own float64, which the tests hold to it."""
    from cudtw.torch import soft_dtw

    x, y = tensors(1, 102_400, 1, gradient)
    seconds, results, mib = measured(soft_dtw, x, y, 5)
    expected = train(partial(soft_dtw, memory_budget=2**33), x.detach().double().requires_grad_(gradient), y.double())
    errors = [relative_error(part, right.cpu().numpy()) for part, right in zip(results, expected, strict=False)]
    # From checkpoints, the forward pass is swept twice.
    demand = limits.Demand(140, 14, 0, 28) if gradient else limits.LONG_SOFT
    yield row(name, seconds, mib, errors, target, None, limits.binding(demand, 102_400**2, 204_800, seconds))


CASES: dict[str, Callable[[], Iterator[Row]]] = {
    "empty_op": empty_op,
    "loss_tiny": partial(batch_loss, "loss_tiny", (128, 17, 2), (0.25, np.inf), ("ddtw", 0.58)),
    "loss_256": partial(batch_loss, "loss_256", (512, 256, 2), (0.44, 320), ("sdtw-cuda-torch", 4.4)),
    "loss_wide": partial(batch_loss, "loss_wide", (32, 512, 64), (0.6, 128), ("sdtw-cuda-torch", 3.3)),
    "loss_1024": partial(batch_loss, "loss_1024", (32, 1024, 2), (0.9, np.inf), ("ddtw", 22)),
    "loss_4096": partial(batch_loss, "loss_4096", (8, 4096, 2), (3.3, np.inf), ("sdtw-cuda-torch", 800)),
    "one_long": partial(one_long, "one_long", False, (42, 64)),
    "one_long_grad": partial(one_long, "one_long_grad", True, (300, 2048)),
}
