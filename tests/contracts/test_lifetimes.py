"""On a GPU, every input lives until the stream has read it, and no longer."""

import gc
import time
import weakref

import numpy as np
import pytest

import cudtw

from ..streams import held
from ..support import assert_same, run_python, walks
from .test_forms import OnlyDLPack, in_jax

torch = pytest.importorskip("torch")
X, Y = (np.stack(walks(seed, [40] * 8, 2, np.float32)) for seed in (0, 1))


def makers(cupy):
    return {
        "cupy": cupy.asarray,
        "view": lambda array: cupy.asarray(array[::-1].copy())[::-1],
        "list": lambda array: [cupy.asarray(part) for part in array] if array.ndim == 3 else cupy.asarray(array),
        "torch": lambda array: torch.tensor(array, device="cuda"),
        "jax": lambda array: in_jax(array, "gpu").block_until_ready(),
        "dlpack": lambda array: OnlyDLPack(cupy.asarray(array)),
    }


CALLS = {
    "dtw": (lambda x, y: cudtw.dtw(x, y, check_finite=False), X, Y),
    "all pairs": (lambda x, y: cudtw.cdist_soft_dtw(x, y, divergence=True, check_finite=False), X, Y),
    "lengths": (lambda x, n: cudtw.dtw(x, x[0], x_lengths=n, check_finite=False), X, np.arange(30, 38, dtype="i4")),
    "cotangent": (lambda x, w: cudtw.cdist_soft_dtw_vjp(x, None, w, check_finite=False).grad_X[0], X, Y[:, :8, 0]),
    "matrix": (lambda c, w: cudtw.align(c, step_weights=w, check_finite=False), X[0], np.ones((40, 2, 3), "f4")),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("library", ["cupy", "view", "list", "torch", "jax", "dlpack"])
def test_an_input_may_be_dropped_at_once(cupy, cuda, library, call):
    (function, *values), make = CALLS[call], makers(cupy)[library]
    values = [np.ascontiguousarray(each) for each in values]
    if library in ("list", "dlpack") and call != "dtw":
        pytest.skip("the others index their arguments, or have one array")
    expected, stream = function(*map(make, values)).get(), cupy.cuda.Stream(non_blocking=True)
    inputs, junk = list(map(make, values)), [7 * np.ones_like(each) for each in values]
    with stream:
        function(*inputs)
    spare = [make(each) for each in junk * 4]  # so that no library need wait for new memory
    cupy.cuda.Device().synchronize()
    time.sleep(0.1)
    del spare
    with held(cupy, stream):
        with stream:
            result = function(*inputs)
        del inputs
        others = [make(each) for each in junk * 4]
        cupy.cuda.get_current_stream().synchronize()
    assert_same(result.get(), expected)
    assert len(others) == 8


def test_an_input_is_let_go_once_it_is_read(cupy):
    x, stream = cupy.asarray(X), cupy.cuda.Stream(non_blocking=True)
    with stream:
        for _ in range(2):
            cudtw.dtw(x, x, check_finite=False)
    stream.synchronize()
    with held(cupy, stream):
        with stream:
            cudtw.dtw(x, x, check_finite=False)
        alive = weakref.ref(x)
        del x
        gc.collect()
        time.sleep(0.1)
        assert alive() is not None
    for _ in range(1000):
        if alive() is None:
            break
        time.sleep(0.01)
    assert alive() is None


def test_pinned_input_may_be_changed_at_once(cupy):
    from cupyx import empty_like_pinned

    x, y, stream = cupy.asarray(X), empty_like_pinned(Y), cupy.cuda.Stream(non_blocking=True)
    y[...] = Y
    with stream:
        expected = cudtw.dtw(x, y, check_finite=False).get()
    with held(cupy, stream), stream:
        result = cudtw.dtw(x, y, check_finite=False)
        y[...] = 0
    assert_same(result.get(), expected)


def test_an_unchecked_call_can_be_captured(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = cupy.asarray(X), cupy.asarray(Y)  # in this stream, which would not wait for another's copies
        expected = cudtw.dtw(x, y, check_finite=False).get()
        stream.begin_capture()
        result = cudtw.dtw(x, y, check_finite=False)
        stream.end_capture().launch()
        assert_same(result.get(), expected)


def test_a_tensor_may_outlive_the_stream_that_read_it(cupy, cuda):
    code = """
import gc, cupy, torch, cudtw
for check_finite in (True, False):
    tensor = torch.arange(400.0, device="cuda").reshape(8, 50)
    with cupy.cuda.Stream(non_blocking=True):
        result = cudtw.cdist_dtw(tensor, check_finite=check_finite)
    gc.collect()
    cupy.cuda.Device().synchronize()
    expected = cudtw.cdist_dtw(tensor.cpu())
    del tensor
    torch.cuda.empty_cache()
    print(torch.ones(3, device="cuda").sum().item(), cupy.allclose(result, cupy.asarray(expected)))
"""
    assert run_python(code) == "3.0 True\n" * 2


def test_a_default_stream_for_each_thread(cupy, cuda):
    code = """
import cupy, torch, cudtw, numpy as np
X = np.float32(np.random.default_rng(0).normal(size=(8, 50, 2)))
expected = cudtw.soft_dtw(X, X[::-1], divergence=True, device="cpu")
for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
    with torch.cuda.stream(stream):
        for function in (cudtw.soft_dtw, cudtw.torch.soft_dtw) * 2:
            x = torch.zeros(X.shape, device="cuda")
            source = torch.tensor(X, device="cuda")
            torch.cuda._sleep(10**8)
            x.copy_(source)
            print(np.allclose(function(x, x.flip(0), divergence=True).tolist(), expected, 1e-4))
"""
    assert run_python(code, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1") == "True\n" * 8
