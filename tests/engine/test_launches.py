"""A function that is recorded as a launch gives what NumPy gives, on any caller's buffers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudtw._core.arrays import to_host
from cudtw._engine.cuda import runtime
from cudtw._engine.cuda.elements import OPERATIONS
from cudtw._engine.cuda.functions import record_function
from cudtw._engine.cuda.launches import prepared
from cudtw._engine.cuda.runtime import Strided

pytestmark = pytest.mark.parametrize("backend", ["emulated", "gpu"], indirect=True)
SPECIAL = np.array([0, -0.0, 1, -1, 0.3, 2, -7.5, 1e30, np.inf, -np.inf, np.nan])


def on_namespace(function, engine, *arrays):
    return function(engine.xp, *arrays)


def launch_for(function, arrays):
    inputs = tuple(Strided(each.shape, tuple(s // each.itemsize for s in each.strides), each.dtype) for each in arrays)
    return prepared(runtime.open_gpu(None, ""), record_function, on_namespace, (function,), inputs)


def assert_as_numpy(function, *arrays, tolerance=1e-14):
    gpu = runtime.open_gpu(None, "")
    local = [gpu.xp.asarray(each) for each in arrays]
    launch = launch_for(function, local)
    results = [gpu.xp.empty(each.shape, each.dtype) for each in launch.results]
    launch(gpu, gpu.current_stream(), gpu.allocate, [*map(gpu.address, (*local, *results))])
    with np.errstate(all="ignore"):
        for result, expected in zip(results, function(np, *arrays), strict=True):
            np.testing.assert_allclose(to_host(result), expected, tolerance, tolerance, strict=True)
    return launch


@pytest.mark.parametrize("name", sorted(OPERATIONS))
def test_each_operation(backend, name):
    function, arrays = getattr(np, name), (SPECIAL[:, None], SPECIAL)
    arrays = [each > 0 for each in arrays] if name in ("invert", "bitwise_and", "bitwise_or") else arrays
    assert_as_numpy(lambda xp, *own: [function(*own)], *arrays[: function.nin])


def views(xp, a, b):
    square = xp.concatenate([a[1:, ::2, -1], b[None, :2] * xp.eye(2)[:1]], axis=0)[-2:].copy()
    xp.fill_diagonal(square, b[:2])
    return (
        square,
        a.T[..., None, 1:].astype(np.float32),
        a.transpose(1, 0, 2).reshape(4, -1),
        xp.arange(3, 9, 2)[::-1] * 2,
    )


def reductions(xp, a, b):
    sums = (
        (a * b).sum(axis=-1, keepdims=True),
        a.sum(axis=(0, 2)),
        (a > 0).sum(axis=1),
        xp.full((2, 40), 0.5).sum(axis=1),
    )
    return *sums, xp.where(a > 2, np.nan, a).max(axis=2), (a > 2.5).any(axis=0)


def overwriting(xp, a, b):
    """A term keeps the numbers that its operands had, and a write may read what it overwrites."""
    c = xp.zeros(a.shape)
    c += a
    before, row, lazy = c * 2, c[0], b + 1
    c[1:] += c[:-1]
    row *= row[::-1]
    copy = lazy.copy()
    lazy -= 3
    lazy[:1] = 7
    xp.copyto(c, np.nan, where=c > 2)
    return before, c, c, copy, lazy, a


def copies(xp, a, b):
    """The first can take the bytes as they lie. Each of the others lacks one condition for that."""
    c, narrow, positions = xp.zeros((5, *a.shape[1:])), xp.empty(b.shape, np.float32), xp.empty(4, np.int64)
    c[1] = a[-1]
    c[2] = b
    c[3] = a[0, ::-1]
    c[4, :, 1] = a.ravel()[:4]
    narrow[...] = b
    positions[...] = xp.arange(2, 6)
    return c, narrow, positions


def long_term(xp, a, b):
    total = a
    for step in range(20):
        total = xp.where(total > step, total / 2, total + b[step % len(b)] * a[step % 2])
    return [total]


@pytest.mark.memcheck
@pytest.mark.parametrize("function", [views, reductions, overwriting, copies, long_term])
@given(seed=st.integers(0, 99), rows=st.integers(2, 5), channels=st.sampled_from([2, 3, 16, 17, 70]))
def test_any_shape(backend, function, seed, rows, channels):
    random = np.random.default_rng(seed)
    assert_as_numpy(function, random.normal(size=(rows, 4, channels)), random.normal(size=channels), tolerance=1e-12)


def test_a_plain_copy_compiles_nothing(backend):
    launch = assert_as_numpy(lambda xp, a: [xp.concatenate([a[1:], a])], np.arange(6.0).reshape(3, 2))
    assert [step.kernel for step in launch.steps] == [None, None]


def test_temporaries_share_their_workspace(backend):
    def chain(xp, a):
        for _ in range(8):
            a = (a + 1)[::-1]
        return [a]

    assert assert_as_numpy(chain, np.arange(1024.0)).workspace_bytes == 2 * 8 * 1024


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, a: [a if a.any() else -a],
        lambda xp, a: [a + np.ones(3)],
        lambda xp, a: [xp.sort(a)],
        lambda xp, a: [a[a > 0]],
    ],
)
def test_what_needs_the_host_or_cupy_is_not_recorded(backend, function):
    assert launch_for(function, [np.ones(3)]) is None
