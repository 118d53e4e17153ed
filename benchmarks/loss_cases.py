"""Soft-DTW as a torch loss on a GPU: forward and backward, with the gradient in the first argument."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tests import reference
from tests.support import relative_error

from . import limits
from .harness import MIB, Case, Figure, Row, fastest, in_both, peer_module, require_close, timed, walks


def train(loss: Any, x: Any, y: Any) -> tuple[Any, Any]:
    x.grad = None
    values = loss(x, y)
    if x.requires_grad:
        values.sum().backward()
    return values.detach(), x.grad


def measured(loss: Any, x: Any, y: Any, repeats: int, warm_ups: int = 10) -> tuple[float, list[np.ndarray], float]:
    """Seconds, the results, and the peak MiB beyond the inputs."""
    import torch

    seconds, results = timed(partial(train, loss, x, y), warm_ups, repeats, torch.cuda.synchronize)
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


def tensors(batch: int, length: int, channels: int, dtype: str, gradient: bool = True) -> tuple[Any, Any]:
    import torch

    x, y = (torch.as_tensor(walks(batch, length, channels, dtype, seed), device="cuda") for seed in (0, 1))
    return x.requires_grad_(gradient), y


def row(
    name: str, seconds: float, mib: float, errors: list[float], target: tuple[float, float], peer: Any, limit: str
) -> Row:
    require_close(max(errors), 0, 1e-5)
    ms, most_mib = target
    stated = f"{ms} ms" + (f", {most_mib:,} MiB" if most_mib < np.inf else "")
    note = f"{mib:,.0f} MiB, off by {max(errors):.0e}"
    return Row(name, Figure(seconds), stated, seconds * 1e3 <= ms and mib <= most_mib, peer, note, limit)


def ddtw_loss(x: Any, **options: Any) -> dict[str, Any]:
    """On a GPU it has only float32, and lengths of up to 1,024. It takes the mean over the batch."""
    if x.itemsize != 4 or x.shape[1] > 1024 or not (ddtw := peer_module("ddtw")):
        return {}
    mean = ddtw.dDTW(normalization="none", backend="cuda_cpp", **options)
    return {"ddtw": lambda x, y: mean(x, y) * len(x)}


def checked_peer(name: str, seconds: float, mib: float, error: float) -> dict[str, Figure]:
    require_close(error, 0, 0.1)
    return {f"{name} ({mib:,.0f} MiB, off by {error:.0e})": Figure(seconds)}


def fastest_loss(losses: dict[str, Any], x: Any, y: Any, expected: np.ndarray) -> tuple[str, Figure] | None:
    """Of those peers. `expected` is the last pair's gradient."""
    peers = {}
    for name, loss in losses.items():
        seconds, theirs, mib = measured(loss, x, y, 7, warm_ups=3)
        peers |= checked_peer(name, seconds, mib, relative_error(theirs[1][-1], expected))
    return fastest(peers)


def batch_loss(name: str, shape: tuple[int, ...], target: tuple[float, float], dtype: str) -> Iterator[Row]:
    from cudtw.torch import soft_dtw

    x, y = tensors(*shape, dtype)
    seconds, results, mib = measured(soft_dtw, x, y, 201)
    require_close([np.isfinite(part).all() for part in results], 1)
    expected = reference.soft_dtw_value_and_grad(x[-1].detach().cpu().numpy(), y[-1].cpu().numpy())
    errors = [relative_error(part[-1], right) for part, right in zip(results, expected, strict=False)]

    pysdtw = peer_module("pysdtw") if shape[1] < 1024 else None  # from there, its kernel fails to launch
    peer = fastest_loss(ddtw_loss(x) | ({"pysdtw": pysdtw.SoftDTW()} if pysdtw else {}), x, y, expected[1])
    # The costs of wide series are written and read, and so are their derivatives.
    batch, length, channels = shape
    demand = limits.SOFT_GRADIENT if channels == 2 else limits.Demand(65 + 2 * channels, 6, 32, 15)
    limit = limits.binding(demand, batch * length**2, 2 * length, seconds)
    own = row(name, seconds, mib, errors, target, peer, limit)
    yield own._replace(note=f"{own.note}; {on_one_thread(soft_dtw, x, y)}")


def empty_op() -> Iterator[Row]:
    """What torch and the host take of every row here: a loss that launches nothing."""
    import torch

    x, y = tensors(128, 17, 2, "float32")
    values, gradient = x.new_zeros(len(x)), torch.zeros_like(x)

    class Nothing(torch.autograd.Function):
        forward = staticmethod(lambda context, x, y: values.detach())
        backward = staticmethod(lambda context, weights: (gradient.detach(), None))

    yield Row("empty_op", Figure(measured(Nothing.apply, x, y, 201)[0]), note=on_one_thread(Nothing.apply, x, y))


def one_long(name: str, gradient: bool, target: tuple[float, float], dtype: str) -> Iterator[Row]:
    """The plain reference cannot hold this grid, so each precision is checked against the other."""
    from cudtw.torch import soft_dtw

    x, y = tensors(1, 102_400, 1, "float32", gradient)
    inputs = {"float32": (x, y), "float64": (x.detach().double().requires_grad_(gradient), y.double())}
    loss = soft_dtw if dtype == "float32" else partial(soft_dtw, memory_budget=2**33)
    seconds, results, mib = measured(loss, *inputs.pop(dtype), 5)
    other = train(partial(soft_dtw, memory_budget=2**33), *inputs.popitem()[1])
    errors = [relative_error(part, right.cpu().numpy()) for part, right in zip(results, other, strict=False)]
    # From checkpoints, the forward pass is swept twice.
    demand = limits.Demand(140, 14, 0, 28) if gradient else limits.LONG_SOFT
    own = row(name, seconds, mib, errors, target, None, limits.binding(demand, 102_400**2, 204_800, seconds))
    yield own if dtype == "float32" else Row(name, own.ours, note=f"{mib:,.0f} MiB")


_LOSSES = {
    "loss_tiny": (batch_loss, (128, 17, 2), (0.25, np.inf)),
    "loss_256": (batch_loss, (512, 256, 2), (0.44, 320)),
    "loss_wide": (batch_loss, (32, 512, 64), (0.6, 128)),
    "loss_1024": (batch_loss, (32, 1024, 2), (0.9, np.inf)),
    "loss_4096": (batch_loss, (8, 4096, 2), (3.3, np.inf)),
    "one_long": (one_long, False, (42, 64)),
    "one_long_grad": (one_long, True, (300, 2048)),
}
CASES: dict[str, Case] = {
    "empty_op": empty_op,
    **{name: in_both(partial(case, name, *rest), "float32") for name, (case, *rest) in _LOSSES.items()},
}
