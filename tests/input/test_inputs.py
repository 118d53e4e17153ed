"""Shapes, types and devices, and the errors for what cannot be used."""

import itertools

import numpy as np
import pytest
import scipy.sparse

import cudtw
from cudtw._engine.cpu.engine import CpuEngine
from cudtw._engine.cuda import runtime
from cudtw._engine.cuda.engine import CudaEngine
from cudtw._engine.protocol import Extents
from cudtw._input.devices import choose_engine

from ..support import assert_close, assert_same, padded, run_python, walks

A, B, nan = np.array([1.0, 3, 0, 2]), np.array([0.0, 1, 2, 3, 1]), np.nan
PAIRED = [
    cudtw.dtw,
    cudtw.soft_dtw,
    cudtw.soft_dtw_value_and_grad,
    cudtw.soft_dtw_alignment,
    cudtw.gak,
    cudtw.signature_kernel,
    cudtw.signature_kernel_value_and_grad,
]
ALL_PAIRS = [cudtw.cdist_dtw, cudtw.cdist_soft_dtw, cudtw.cdist_gak, cudtw.signature_gram]


def test_two_dimensions_are_one_series_when_paired_and_many_otherwise():
    assert cudtw.dtw(np.zeros((3, 2)), np.ones((3, 2)), squared=True) == 6
    assert_same(cudtw.dtw(np.zeros((3, 2, 1)), np.ones((3, 2, 1)), squared=True), np.full(3, 2.0))
    assert_same(cudtw.cdist_dtw(np.zeros((3, 2)), np.ones((1, 2)), squared=True), np.full((3, 1), 2.0))
    assert isinstance(cudtw.dtw(A, B), np.float64) and cudtw.dtw(A[None, :, None], B).shape == (1,)


@pytest.mark.parametrize(
    ("x_type", "y_type", "override", "expected"),
    [
        ("f4", "f4", None, "f4"),
        ("f2", "f2", None, "f4"),
        ("f4", "f8", None, "f8"),
        ("i1", "f4", None, "f8"),
        ("?", "?", None, "f8"),
        ("f4", "f4", "float64", "f8"),
        ("i8", "f8", np.float32, "f4"),
    ],
)
def test_result_types(x_type, y_type, override, expected):
    result = cudtw.soft_dtw_value_and_grad(A.astype(x_type), B.astype(y_type), dtype=override)
    assert {part.dtype for part in result} == {np.dtype(expected)}


def test_inputs_are_not_modified(backend):
    X = padded(walks(1, (6, 4)))
    before = X.copy()
    for function in PAIRED + ALL_PAIRS:
        function(X, X)
    cudtw.soft_dtw_barycenter(X, init=X[0], max_iter=2)
    assert_same(X, before)


def test_no_series_give_no_results(backend):
    none = np.zeros((0, 4, 1))
    for function in PAIRED:
        for other in (none, A):
            result = function(none, other)
            assert getattr(result, "value", result).shape == (0,)
    for function in ALL_PAIRS:
        assert function(none).shape == (0, 0) and function([A], none).shape == (1, 0)


@pytest.mark.parametrize("function", PAIRED)
@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        ([1, nan, 0, 2], B, ValueError, "^x contains NaN or inf"),
        (A, [A[:, None], np.array([[1], [np.inf]])], ValueError, r"^y\[1\] contains NaN or inf"),
        ([[1, 2], [3, nan]], [[1, 2]], ValueError, "^x contains NaN"),
        ([], B, ValueError, "^x is empty"),
        (A, [nan, nan], ValueError, "^y is empty"),
        ([A[:, None], A[:0, None]], B, ValueError, r"^x\[1\] is empty"),
        (np.ones((4, 2)), np.zeros((4, 3)), ValueError, "y has 3 channels, but x has 2"),
        ([np.ones((4, 2)), np.ones((4, 3))], B, ValueError, r"x\[1\] has 3 channels, but x\[0\] has 2"),
        (np.zeros((2, 4, 1)), np.zeros((3, 4, 1)), ValueError, "x has 2 series and y has 3"),
        ([A, A], B, ValueError, r"ambiguous.*s\[:, None\].*np.stack"),
        (1.0, B, ValueError, "^x must be a series"),
        (A + 1j, B, ValueError, "x has dtype complex128"),
        (["1", "2"], B, TypeError, "^x must hold real numbers"),
        (np.array([1, "2"], object), B, TypeError, "^x must hold real numbers"),
        (A, scipy.sparse.eye(3), TypeError, "^y is sparse"),
    ],
)
def test_bad_series(function, x, y, error, message):
    with pytest.raises(error, match=message):
        function(x, y)


@pytest.mark.parametrize(
    ("function", "option", "value"),
    [
        (cudtw.soft_dtw, "gamma", -1),
        (cudtw.soft_dtw, "gamma", nan),
        (cudtw.soft_dtw, "divergence", "no"),
        (cudtw.soft_dtw_value_and_grad, "memory_budget", 0),
        (cudtw.dtw, "sakoe_chiba_radius", -1),
        (cudtw.dtw, "sakoe_chiba_radius", 0.1),
        (cudtw.dtw, "itakura_max_slope", 0.5),
        (cudtw.dtw, "cost", "manhattan"),
        (cudtw.dtw, "dtype", "int32"),
        (cudtw.dtw, "device", "gpu"),
        (cudtw.dtw, "n_jobs", 0),
        (cudtw.dtw, "x_lengths", 5),
        (cudtw.dtw, "x_lengths", 0),
        (cudtw.dtw, "y_lengths", 2.5),
        (cudtw.dtw, "y_lengths", [2, 2]),
        (cudtw.gak, "sigma", 0),
        (cudtw.signature_kernel, "static_kernel", "poly"),
        (cudtw.signature_kernel, "rbf_scale", -1),
        (cudtw.signature_kernel, "dyadic_order", 13),
        (cudtw.signature_kernel, "normalize", "levels"),
        (cudtw.signature_kernel, "solver", "exact"),
    ],
)
def test_a_bad_option_is_named(function, option, value):
    with pytest.raises((ValueError, TypeError), match=f"^{option}"):
        function(A, B, **{option: value})


def test_other_refusals():
    with pytest.raises(ValueError, match="not both"):
        cudtw.dtw(A, B, sakoe_chiba_radius=1, itakura_max_slope=2)
    with pytest.raises(ValueError, match=r"single series write \[X\]"):
        cudtw.cdist_dtw(A)
    with pytest.raises(ValueError, match="y_lengths was given without Y"):
        cudtw.cdist_dtw([A], y_lengths=[2])
    with pytest.raises(ValueError, match=r"^X\[1\] contains NaN"):
        cudtw.cdist_dtw([A, [1, nan, nan]], x_lengths=[4, 2])


@pytest.mark.memcheck
@pytest.mark.parametrize("kind", ["emulated", "gpu"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_gpu_validates_series_as_the_cpu_does(request, kind, dtype):
    request.getfixturevalue("cupy" if kind == "gpu" else "emulated")
    engine = CudaEngine(runtime.open_gpu(None, "a test needs it"))
    block = np.ones((6, 40, 3), dtype)
    block[1, 35:], block[2], block[3, 20, 1], block[4, 39, 2], block[5, 39] = nan, nan, nan, nan, np.inf
    points = block.reshape(-1, 3)

    def lengths_on(engine, rooms, stated):
        extents = Extents(rooms, stated and np.array(stated), finds_padding=stated is None)
        starts, lengths = engine.validate_series(engine.put(points), extents)
        assert starts.tolist() == [0, 40, 80, 120, 160, 200]
        return lengths.tolist()

    for either, rooms in itertools.product((engine, CpuEngine()), (40, np.full(6, 40))):
        assert lengths_on(either, rooms, None) == [40, 35, 0, -1, -1, -1]
        assert lengths_on(either, rooms, [1, 36, 1, 20, 39, 40]) == [1, -1, -1, 20, 39, -1]
    assert lengths_on(engine, 40, [41, -3, 0, 2**40, 5, 5]) == [-1, -1, 0, -1, 5, 5]


def test_importing_loads_nothing_heavy():
    code = "import sys, cudtw; print(sorted({'sklearn', 'platformdirs', 'cupy', 'scipy'} & set(sys.modules)))"
    assert run_python(code) == "[]\n"


@pytest.mark.parametrize(
    ("argument", "variable", "cause"), [("'cuda'", "", "device is"), (None, "cuda:1", "CUDTW_DEVICE is")]
)
def test_an_absent_gpu_is_an_error(argument, variable, cause):
    code = f"import cudtw\ntry: cudtw.dtw([1], [2], device={argument})\nexcept RuntimeError as error: print(error)"
    message = run_python(code, CUDA_VISIBLE_DEVICES="", CUDTW_DEVICE=variable).splitlines()[-1]
    assert message.startswith(f"A GPU is needed because {cause}") and "install" in message


def test_only_a_large_job_goes_to_the_gpu_unasked(emulated, monkeypatch):
    monkeypatch.delenv("CUDTW_DEVICE")
    monkeypatch.setattr(runtime, "has_gpu", lambda: True)
    X = np.stack(walks(2, [1030] * 8))
    cudtw.dtw(X[0, :1000], X[1])
    cudtw.cdist_dtw(X[:, :120])
    assert not emulated.launches
    for function, arguments in ((cudtw.dtw, X[:2]), (cudtw.cdist_dtw, [X[:, :130]])):
        emulated.launches.clear()
        assert_close(function(*arguments), function(*arguments, device="cpu"))
        assert emulated.launches


@pytest.mark.parametrize("function", [cudtw.soft_dtw_value_and_grad, cudtw.soft_dtw_alignment])
def test_the_backward_pass_counts_towards_the_gpu(emulated, monkeypatch, function):
    monkeypatch.delenv("CUDTW_DEVICE")
    monkeypatch.setattr(runtime, "has_gpu", lambda: True)
    X, Y = (np.stack(walks(seed, [8] * 2100, 2)) for seed in (2, 3))
    cudtw.soft_dtw(X, Y)
    assert not emulated.launches
    assert_close(*(function(X, Y, device=each)[0] for each in (None, "cpu")))
    assert emulated.launches


def test_the_points_of_many_short_paths_count_towards_the_gpu(emulated, monkeypatch):
    monkeypatch.delenv("CUDTW_DEVICE")
    monkeypatch.setattr(runtime, "has_gpu", lambda: True)
    X = np.stack(walks(2, [8] * 600, 2)) / 9
    cudtw.dtw(X, X)
    cudtw.signature_kernel(X[:300], X[300:], dyadic_order=0)
    assert not emulated.launches
    assert_close(*(cudtw.signature_kernel(X, X, dyadic_order=0, device=each) for each in (None, "cpu")))
    assert emulated.launches


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("invalid", "value", "length"),
    [
        (np.s_[:0], np.nan, 9000),
        (np.s_[8191:], np.nan, 8191),
        (np.s_[1:], np.nan, 1),
        (np.s_[8191:-1], np.nan, None),
        (np.s_[-1, 1], np.nan, None),
        (np.s_[-1, 0], np.nan, None),
        (np.s_[-1], np.inf, None),
    ],
    ids=str,
)
def test_several_warps_find_the_padding_of_a_long_series(force_shape, invalid, value, length):
    series, engine = np.ones((9000, 2)), choose_engine(None, None, home=None, work=0)
    series[invalid] = value
    _, lengths = engine.validate_series(engine.put(series), Extents(9000, finds_padding=True))
    assert lengths.tolist() == [length or -1]
