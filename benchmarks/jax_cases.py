"""Soft-DTW as a JAX loss on a GPU, under jit(grad)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tests import reference
from tests.support import relative_error

from .harness import Case, Figure, Row, in_both, require_close, timed, walks

_QUEUED = 50  # steps before the host waits, as in a training loop


def loss(name: str, shape: tuple[int, int, int], target_ms: float | None, dtype: str) -> Iterator[Row]:
    import jax

    import cudtw.jax

    with jax.enable_x64(dtype == "float64"):
        x, y = (jax.device_put(walks(*shape, dtype, seed), jax.devices("gpu")[0]) for seed in (0, 1))
        gradient = jax.jit(jax.grad(lambda x, y: cudtw.jax.soft_dtw(x, y).sum()))
        seconds, found = timed(lambda: gradient(x, y).block_until_ready(), 10, 201)
        queued, _ = timed(lambda: [gradient(x, y) for _ in range(_QUEUED)][-1].block_until_ready(), 1, 11)
    found, x, y = (np.asarray(batch)[-1] for batch in (found, x, y))
    require_close(error := relative_error(found, reference.soft_dtw_value_and_grad(x, y)[1]), 0, 1e-5)
    target = ("", None) if target_ms is None else (f"{target_ms} ms", seconds * 1e3 <= target_ms)
    yield Row(name, Figure(seconds), *target, note=f"off by {error:.0e}; {Figure(queued / _QUEUED)} if queued")


CASES: dict[str, Case] = {
    "jax_loss": in_both(partial(loss, "jax_loss", (512, 256, 2), 0.6), "float32"),
    "jax_tiny": in_both(partial(loss, "jax_tiny", (128, 17, 2), None)),
}
