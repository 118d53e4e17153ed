"""Signature kernels on a GPU, beside pySigLib if it is installed. Targets are for an H100."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import cudtw
from tests.reference import exact_signature
from tests.reference import signature as signature_reference
from tests.support import relative_error

from . import limits
from .gpu_cases import on_gpu
from .harness import (
    MIB,
    Case,
    Figure,
    Row,
    brownian,
    check_entries,
    in_both,
    on_all_cores,
    peer_module,
    require_close,
    timed,
    worst_error,
)

FIXED = {"dyadic_order": 0}


def gpu_peer() -> Any:
    return peer_module("pysiglib_cuda") and peer_module("pysiglib")


def sides(count: int, channels: int, dtype: str) -> list[np.ndarray]:
    return [brownian(count, 129, channels, seed, dtype) for seed in (0, 1)]


def signature(
    name: str,
    count: int,
    channels: int,
    target_ms: float,
    target_mib: float,
    demand: limits.Demand,
    dtype: str,
    **options: Any,
) -> Iterator[Row]:
    X, Y = sides(count, channels, dtype)
    options = FIXED | options
    seconds, matrix, mib = on_gpu(partial(cudtw.signature_gram, **options), X, Y)
    check_entries(matrix, signature_reference.kernel, X, Y, **options)

    peer, note = None, f"{mib:.1f} MiB"
    if pysiglib := gpu_peer():
        import torch

        static = pysiglib.RBFKernel(1.0) if options.get("static_kernel") == "rbf" else None
        gram_of = partial(pysiglib.sig_kernel_gram, dyadic_order=options["dyadic_order"], static_kernel=static)
        first, second = (torch.as_tensor(paths, device="cuda") for paths in (X, Y))
        peer_seconds, theirs = timed(partial(gram_of, first, second), 10, 11, torch.cuda.synchronize)
        # Its float32 results lose digits, so its float64 ones are the check, for both libraries.
        exact = torch.cat([gram_of(rows.double(), second.double()) for rows in first.split(32)]).cpu().numpy()
        require_close(matrix, exact)
        peer = f"pySigLib (off by {worst_error(theirs.cpu().numpy(), exact):.0e})", Figure(peer_seconds)
        note += f", off by {worst_error(matrix, exact):.0e}"
        torch.cuda.empty_cache()
    target = f"{target_ms} ms" + (f", {target_mib} MiB" if target_mib < np.inf else "")
    limit = limits.binding(demand, (count * 128 << options["dyadic_order"]) ** 2, 0, seconds)
    yield Row(name, Figure(seconds), target, seconds * 1e3 <= target_ms and mib <= target_mib, peer, note, limit)


def sig_auto(dtype: str) -> Iterator[Row]:
    X, Y = sides(256, 4, dtype)
    cases = {"": (1, {}), ", unchecked": (1, {"check_finite": False}), ", paths twice as large": (2, {})}
    for name, (size, options) in cases.items():
        seconds, matrix, mib = on_gpu(partial(cudtw.signature_gram, **options), size * X, size * Y)
        check_entries(matrix, exact_signature.kernel, size * X, size * Y)
        error = worst_error(matrix, cudtw.signature_gram(size * X, size * Y, dtype="float64", rtol=1e-10))
        require_close(error, 0)
        target = ("", None) if name else ("1.6 ms", seconds <= 1.6e-3)
        yield Row(f"sig_auto{name}", Figure(seconds), *target, note=f"{mib:.1f} MiB, off by {error:.0e}")


def pair_weights(dtype: str) -> np.ndarray:
    return brownian(256, 256, 1, 2, dtype)[..., 0]


@cache
def last_gradients(channels: int, order: int) -> np.ndarray:
    """The reference's, in the last path of each side."""
    (X, Y), weights = sides(256, channels, "float64"), pair_weights("float64")
    vjp = partial(on_all_cores, signature_reference.gram_vjp, dyadic_order=order)
    return np.stack([vjp(X[-1:], Y, weights[-1:])[0][0], vjp(X, Y[-1:], weights[:, -1:])[1][0]])


def gradient(
    name: str, channels: int, targets: tuple[int, int] | None, tolerance: float, dtype: str, **options: Any
) -> Iterator[Row]:
    """Forward and backward in torch, with a weight for each pair and both gradients. Targets are in ms and MiB."""
    import torch

    from cudtw.torch import signature_gram

    x, y, w = (torch.as_tensor(array, device="cuda") for array in (*sides(256, channels, dtype), pair_weights(dtype)))
    leaves, reference = (x.requires_grad_(), y.requires_grad_()), partial(last_gradients, channels)
    # The stencil's error is of second order, so two grids tell the exact gradient.
    expected = reference(0) if options else (4 * reference(3) - reference(2)) / 3

    def measured(gram_of: Any, repeats: int) -> tuple[float, float, float]:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        seconds, gradients = timed(
            lambda: torch.autograd.grad(gram_of(x, y), leaves, w), 10, repeats, torch.cuda.synchronize
        )
        require_close([bool(gradient.isfinite().all()) for gradient in gradients], 1)
        errors = [relative_error(part[-1].cpu(), right) for part, right in zip(gradients, expected, strict=True)]
        return seconds, (torch.cuda.max_memory_allocated() - before) / MIB, max(errors)

    (seconds, mib, error), peer = measured(partial(signature_gram, **options), 51), None
    require_close(error, 0, tolerance)
    if options and gpu_peer():
        from pysiglib.torch_api import sig_kernel_gram

        peer_seconds, peer_mib, peer_error = measured(partial(sig_kernel_gram, dyadic_order=0), 5)
        require_close(peer_error, 0, 0.1)
        peer = f"pySigLib ({peer_mib:,.0f} MiB, off by {peer_error:.0e})", Figure(peer_seconds)
        torch.cuda.empty_cache()
    note = f"{mib:,.0f} MiB, off by {error:.0e}"
    limit = limits.binding(limits.SIGNATURE_GRADIENT, (256 * 128) ** 2, 0, seconds) if options else ""
    target = f"{targets[0]} ms, {targets[1]:,} MiB" if targets else ""
    is_met = seconds * 1e3 <= targets[0] and mib <= targets[1] if targets else None
    yield Row(name, Figure(seconds), target, is_met, peer, note, limit)


def sig_options(dtype: str) -> Iterator[Row]:
    """What the options of the fixed schemes cost. These have no targets."""
    X, Y = sides(256, 4, dtype)
    for name, options in {
        "normalised": {"normalize": True},
        "normalised, unchecked": {"normalize": True, "check_finite": False},
        "polynomial": {"solver": "polynomial"},
        "truncated": {"solver": "truncated"},
        "Matérn": {"static_kernel": "matern52"},
    }.items():
        options |= FIXED
        seconds, matrix, mib = on_gpu(partial(cudtw.signature_gram, **options), X, Y, repeats=21)
        options.pop("check_finite", None)
        check_entries(matrix, signature_reference.kernel, X, Y, **options)
        yield Row(f"sig_options, {name}", Figure(seconds), note=f"{mib:.1f} MiB")

    seconds, matrix, mib = on_gpu(partial(cudtw.signature_gram, **FIXED), 2 * X, 2 * Y, repeats=21)
    check_entries(matrix, signature_reference.kernel, 2 * X, 2 * Y)
    yield Row("sig_options, spot check", Figure(seconds), note=f"{mib:.1f} MiB")

    weights = np.ones((256, 256), dtype)
    for name, options in {"RBF": {"static_kernel": "rbf"}, "normalised": {"normalize": True}}.items():
        seconds, result, mib = on_gpu(partial(cudtw.signature_gram_vjp, **FIXED, **options), X, Y, weights, repeats=21)
        expected = signature_reference.gram_vjp(X[:1], Y, weights[:1], **options)[0][0]
        require_close(relative_error(result.grad_X[0].get(), expected), 0)
        yield Row(f"sig_options, {name} vjp", Figure(seconds), note=f"{mib:,.0f} MiB")

    X, Y = X[:64, :32], Y[:64, :32]
    seconds, matrix, mib = on_gpu(partial(cudtw.higher_order_signature_gram, **FIXED), X, Y, repeats=21)
    require_close(matrix, on_all_cores(signature_reference.higher_order_gram, X, Y))
    yield Row("sig_options, higher order", Figure(seconds), note=f"{mib:,.0f} MiB")


_CASES = {
    "sig_auto": sig_auto,
    "sig_auto_grad": partial(gradient, "sig_auto_grad", 4, (10, 4096), 1e-4),
    "sig_auto_grad_wide": partial(gradient, "sig_auto_grad_wide", 9, None, 1e-4),
    "sig_gram": partial(signature, "sig_gram", 256, 4, 0.85, 16, limits.Demand(9)),
    "sig_gram_rbf": partial(signature, "sig_gram_rbf", 256, 4, 1.5, 16, limits.Demand(18, 1), static_kernel="rbf"),
    "sig_gram_dyadic": partial(signature, "sig_gram_dyadic", 128, 4, 1.8, np.inf, limits.Demand(6), dyadic_order=2),
    "sig_gram_wide": partial(signature, "sig_gram_wide", 256, 32, 4, 512, limits.Demand(37)),
    "sig_gram_grad": partial(gradient, "sig_gram_grad", 4, (8, 1024), 1e-5, **FIXED),
    "sig_options": sig_options,
}
CASES: dict[str, Case] = {name: in_both(case, "float32") for name, case in _CASES.items()}
