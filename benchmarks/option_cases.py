"""Small torch losses with options, forward and backward. They are bound by the host, as the plain one is."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from tests import reference
from tests.reference import signature as signature_reference
from tests.support import relative_error

from .harness import Case, Figure, Row, brownian, in_both, on_all_cores, require_close
from .loss_cases import measured, on_one_thread, tensors

_PLAIN_MS = 0.21  # that the targets assume


def last(*batches: Any) -> list[np.ndarray]:
    return [batch[-1].detach().cpu().numpy().astype(float) for batch in batches]


def cosine(x: Any, y: Any) -> Any:
    """A loss for which `y` needs a gradient too."""
    from cudtw.torch import soft_dtw

    y.grad = None
    return soft_dtw(x, y, cost="cosine")


def options(dtype: str) -> Iterator[Row]:
    import torch

    import cudtw.torch as ct

    x, y = tensors(32, 200, 2, dtype)

    def row(name: str, loss: Any, x: Any, y: Any, target: float | None, expected: Any) -> Row:
        """The plain loss is timed beside each, since a host's speed drifts."""
        plain = measured(ct.soft_dtw, *tensors(32, 200, 2, dtype), 201)[0]
        seconds, results, mib = measured(loss, x, y, 201)
        require_close([np.isfinite(each).all() for each in results], 1)
        found = [each if each.ndim == 0 else each[-1] for each in results]
        errors = [relative_error(each, right) for each, right in zip(found, expected, strict=False)]
        require_close(max(errors), 0, 1e-4)
        note = f"{mib:,.0f} MiB, off by {max(errors):.0e}; {on_one_thread(loss, x, y)}"
        if target is None:
            return Row(name, Figure(seconds), note=note)
        scaled = target * plain * 1e3 / _PLAIN_MS
        return Row(name, Figure(seconds), f"{target} ms, here {scaled:.2f}", seconds * 1e3 <= scaled, note=note)

    yield row("loss_plain", ct.soft_dtw, x, y, None, reference.soft_dtw_value_and_grad(*last(x, y)))
    expected = reference.soft_dtw_value_and_grad(*last(x, y), divergence=True)
    yield row("loss_divergence", partial(ct.soft_dtw, divergence=True), x, y, 0.35, expected)

    expected = reference.soft_dtw_value_and_grad(*last(x, y), cost="cosine")
    yield row("loss_cosine", cosine, x, y.clone().requires_grad_(), 0.4, expected)

    # Our own float64 on the CPU, which the tests hold to the reference.
    wide = x.detach().cpu().double().requires_grad_()
    (value := ct.dilate_loss(wide, y.cpu().double()).value).backward()
    yield row("loss_dilate", lambda x, y: ct.dilate_loss(x, y).value, x, y, 0.7, (value.item(), *last(wide.grad)))

    # Each step has other lengths, but for its last pair's.
    x, y = tensors(16, 800, 80, dtype)
    lengths = np.random.default_rng(0).integers(400, 801, (256, 2, 16))
    lengths[:, :, -1] = 800
    steps, speech = cycle([tuple(map(torch.tensor, each)) for each in lengths]), {"cost": "l1", "warp_penalty": 128.0}

    def tacotron(x: Any, y: Any) -> Any:
        x_lengths, y_lengths = next(steps)
        return ct.soft_dtw(x, y, x_lengths=x_lengths, y_lengths=y_lengths, **speech)

    yield row("loss_speech", tacotron, x, y, 1.0, reference.soft_dtw_value_and_grad(*last(x, y), **speech))

    X, Y = brownian(64, 64, 2, 0, dtype), brownian(64, 64, 2, 1, dtype) * 1.5
    x, y = torch.tensor(X, device="cuda", requires_grad=True), torch.tensor(Y, device="cuda")
    within = signature_reference.gram_vjp(X[-1:], X[:-1], np.full((1, 63), 2 / (64 * 63)))[0][0]
    across = signature_reference.gram_vjp(X[-1:], Y, np.full((1, 64), -2 / 64**2))[0][0]
    expected = on_all_cores(signature_reference.mmd2, X, Y), within + across
    yield row("mmd_small", partial(ct.signature_mmd2, dyadic_order=0), x, y, 1.2, expected)


CASES: dict[str, Case] = {"loss_options": in_both(options, "float32")}
