"""All pairs a tile at a time: `out`, memory maps, flat memory and Ctrl-C."""

import signal
import threading
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw._algorithms.pairwise import sources
from cudtw._algorithms.pairwise.blocks import Blocks
from cudtw._core.arrays import to_host
from cudtw._engine.cpu import sweep as cpu_sweep
from cudtw._engine.cpu.engine import CpuEngine

from ..streams import held
from ..support import assert_close, assert_same, padded, walks

MEASURES = [
    partial(cudtw.cdist_dtw),
    partial(cudtw.cdist_dtw, itakura_max_slope=3.0),
    partial(cudtw.cdist_soft_dtw, divergence=True),
    partial(cudtw.cdist_soft_dtw, divide_by="n"),
    partial(cudtw.cdist_gak),
    partial(cudtw.signature_gram, normalize=True, add_time=True),
    partial(cudtw.signature_gram, dyadic_order=(0, 1)),
]
each_measure = pytest.mark.parametrize("measure", MEASURES, ids=lambda each: f"{each.func.__name__}{each.keywords}")


@pytest.mark.memcheck
@each_measure
def test_tiles_of_memory_maps_give_the_whole_matrix(backend, request, tmp_path, measure):
    X, Y = padded(walks(0, range(12, 23))), walks(1, (13, 20, 15, 17))
    square, cross = measure(X), measure(X, Y)
    np.save(tmp_path / "X.npy", X)
    request.getfixturevalue("small_blocks")
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, square.shape)
    assert measure(np.load(tmp_path / "X.npy", mmap_mode="r"), out=out) is out
    assert_close(np.load(tmp_path / "out.npy"), square, 1e-13)
    assert (out == out.T).all() == (square == square.T).all()
    assert_close(measure(np.nan_to_num(X), Y, x_lengths=range(12, 23)), cross, 1e-13)
    assert_close(measure(X, Y, out=np.empty((4, 11), np.float32).T), cross, 1e-7)


def test_each_symmetric_pair_is_swept_once(monkeypatch, small_blocks):
    pairs, values = [], CpuEngine.values
    monkeypatch.setattr(
        CpuEngine, "values", lambda self, job, *rest: pairs.append(job.pair_count) or values(self, job, *rest)
    )
    cudtw.cdist_dtw(np.ones((11, 4)), device="cpu")
    assert len(pairs) > 3 and sum(pairs) == 11 * 12 // 2


def test_errors_count_series_from_the_start_of_the_argument(backend, small_blocks):
    X, out = np.ones((11, 6)), np.zeros((11, 11))
    X[9, 2] = np.nan
    with pytest.raises(ValueError, match=r"X\[9\] contains NaN"):
        cudtw.cdist_dtw(X + np.arange(11)[:, None], out=out)
    assert not out.any()
    assert_same(np.isnan(cudtw.cdist_dtw(X, check_finite=False)), np.isnan(X[:, 2, None] + X[:, 2]))
    with pytest.raises(ValueError, match=r"x_lengths\[8\] is 7"):
        cudtw.cdist_dtw(X, x_lengths=[1] * 8 + [7] * 3)
    X[9, 2] = 1e200
    with pytest.raises(OverflowError, match=r"at \[9, 0\]"):
        cudtw.cdist_dtw(X)
    X[9, 2] = 1e100
    with pytest.raises(OverflowError, match="the type of out"):
        cudtw.cdist_dtw(X, out=out.astype("f4"))


def test_a_coarse_grid_warns_once_for_all_tiles(small_blocks):
    with warnings.catch_warnings(record=True, action="always") as caught:
        cudtw.signature_gram(np.outer(np.linspace(3.1, 3, 11), [0, 1]), dyadic_order=0)
    assert [(each.category, each.filename) for each in caught] == [(cudtw.CoarseGridWarning, __file__)]


def test_a_bad_out():
    X = np.eye(3)
    for out, error, message in [
        (np.empty((3, 2)), ValueError, r"out must have shape \(3, 3\)"),
        (np.empty((3, 3), int), TypeError, "float32 or float64"),
        (np.broadcast_to(0.0, (3, 3)), ValueError, "read-only"),
        (X.tolist(), TypeError, "not list"),
        (X.T, ValueError, "shares memory with X"),
    ]:
        with pytest.raises(error, match=message):
            cudtw.cdist_dtw(X, out=out)
    assert cudtw.cdist_dtw(X[:0], X, out=np.empty((0, 3))).shape == (0, 3)


def test_an_error_in_writing_is_raised(small_blocks):
    class FullDisk:
        shape, dtype = (11, 11), np.dtype(float)

        def __setitem__(self, place, values):
            raise OSError("no space")

    with pytest.raises(OSError, match="no space"):
        cudtw.cdist_dtw(np.ones((11, 4)), out=FullDisk())


def test_out_must_not_map_the_series_nor_keep_its_entries_from_the_file(tmp_path):
    np.save(file := tmp_path / "both.npy", values := np.random.default_rng(0).random((12, 6)))
    (link := tmp_path / "link.npy").symlink_to(file)
    series, out = np.load(link, mmap_mode="r"), np.load(file, mmap_mode="r+")
    windows = np.lib.stride_tricks.sliding_window_view(series.ravel(), 8)[:6]
    for X, Y in ((series[:6], None), (values[:6], np.asarray(series)[5:11]), (list(series[:6]), None), (windows, None)):
        with pytest.raises(ValueError, match=r"out shares memory with [XY]"):
            cudtw.cdist_dtw(X, Y, out=out[:6])
    for private in (np.load(file, mmap_mode="c")[:6], np.asarray(np.load(file, mmap_mode="c"))[:6]):
        with pytest.raises(ValueError, match="out is copy-on-write"):
            cudtw.cdist_dtw(values[:6], out=private)
    assert_same(np.load(file), values)
    cudtw.cdist_dtw(series[6:], out=out[:6])
    assert_same(np.load(file), np.vstack([cudtw.cdist_dtw(values[6:]), values[6:]]))


def test_what_an_interrupted_job_has_not_written_is_nan(backend, small_blocks, monkeypatch, tmp_path, request):
    X = np.stack(walks(0, [5] * 9))
    expected, values, tiles = cudtw.cdist_dtw(X), Blocks._values, []

    def interrupted(*arguments):
        if len(tiles) % 3 == 2:
            raise KeyboardInterrupt
        tiles.append(None)
        return values(*arguments)

    monkeypatch.setattr(Blocks, "_values", interrupted)
    monkeypatch.setattr("cudtw._algorithms.pairwise.out._BLANKED_AT_ONCE", 18)
    xp = request.getfixturevalue("cupy") if backend == "gpu" else np
    for out in (np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, (9, 9)), xp.zeros((9, 9))):
        tiles.clear()
        with pytest.raises(KeyboardInterrupt):
            cudtw.cdist_dtw(X, out=out)
        found = np.load(out.filename) if isinstance(out, np.memmap) else to_host(out)
        assert np.isnan(found).sum() == 81 - 27 and np.isnan(found[6:]).all()
        assert_same(np.where(np.isnan(found), expected, found), expected)


def peak_of(run):
    run()
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("job", ["matrix", "neighbors", "silhouette"])
def test_memory_is_flat_in_the_number_of_series(monkeypatch, job):
    monkeypatch.setenv("CUDTW_DEVICE", "cpu")
    monkeypatch.setattr(CpuEngine, "block_entries", 100**2)
    monkeypatch.setattr(sources, "_CHECKED_VALUES", 2**10)

    def peak(count):
        X, y, out = np.random.default_rng(0).integers(0, 9, (count, 4)), np.arange(count) % 2, np.empty((count, count))
        run = {
            "matrix": partial(cudtw.cdist_dtw, X, out=out, n_jobs=1),
            "neighbors": partial(cudtw.DTWNeighborsClassifier(n_jobs=1).fit(X, y).kneighbors, X),
            "silhouette": partial(cudtw.silhouette_score, X, y, n_jobs=1),
        }[job]
        return peak_of(run)

    # The matrix would take 16,000 bytes for each series.
    assert peak(2000) < 1.3 * peak(200) + 64 * 2000


@pytest.mark.parametrize("is_ragged", [False, True])
def test_neighbours_among_millions_of_short_series_keep_to_the_budget(is_ragged):
    X, budget = np.random.default_rng(0).random((2_200_000, 4)), 16 * 2**20
    X[:: 3 if is_ragged else len(X), 4 - is_ragged :] = np.nan
    model = cudtw.DTWNeighborsRegressor(2, memory_budget=budget, device="cpu").fit(X, np.zeros(len(X)))
    results, queries = [], X[[2_000_001, 5]]
    assert peak_of(lambda: results.append(model.kneighbors(queries))) < budget
    assert_same(results[0][1], np.argsort(cudtw.cdist_dtw(queries, X, device="cpu"), kind="stable")[:, :2])


@given(st.lists(st.floats(0.01, 1.5), min_size=1, max_size=40), st.integers(1, 9))
def test_cuts_cover_all_items_in_even_runs(monkeypatch, shares, at_once):
    monkeypatch.setattr(sources, "_SHARES_AT_ONCE", at_once)
    runs = sources.cuts(len(shares), np.array(shares).__getitem__)
    assert [item for run in runs for item in range(len(shares))[run]] == list(range(len(shares)))
    assert all(sum(shares[run][1:]) <= 1 + 1e-5 for run in runs) and len(runs) <= np.minimum(shares, 1).sum() + 1


def test_fitting_takes_little_more_than_the_copy_that_it_keeps(monkeypatch):
    monkeypatch.setattr(sources, "_CHECKED_VALUES", 2**12)
    monkeypatch.setattr("cudtw.estimators._base._BLOCK_VALUES", 2**12)
    X, model = np.random.default_rng(0).random((2000, 200), np.float32), cudtw.DTWDistances()
    X[::3, 150:] = np.nan
    assert peak_of(partial(model.fit, X)) < 1.2 * X.nbytes
    assert_same(model._kept_points[:, 0], X[~np.isnan(X)])


@pytest.mark.parametrize(("n_jobs", "pairs"), [(1, 2), (2, 2), (2, 1)])
def test_ctrl_c_reaches_into_a_sweep_that_would_take_an_hour(monkeypatch, n_jobs, pairs):
    sweep, X = cpu_sweep._run, np.zeros((pairs, 5_000_000))

    def interrupted(*arguments):
        threading.Timer(0.3, signal.raise_signal, (signal.SIGINT,)).start()
        sweep(*arguments)

    cudtw.cdist_dtw(np.eye(3), device="cpu")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cpu_sweep, "_run", interrupted)
        cudtw.dtw(X[:, :, None], X[:, :, None], device="cpu", n_jobs=n_jobs)
    signal.signal(signal.SIGINT, handler)
    assert cudtw.dtw([0, 0, 3], [0, 5]) == 2


def test_progress_bars(capsys, small_blocks):
    X, y = np.stack(walks(2, [6] * 7)), np.arange(7) % 2
    cudtw.cdist_dtw(X)
    assert capsys.readouterr().err == ""
    for title, run in {
        "all pairs": partial(cudtw.cdist_dtw, X),
        "silhouette": partial(cudtw.silhouette_score, X, y),
        "search": partial(cudtw.subsequence_search, X[0], X[1]),
        "choosing the radius": lambda **on: cudtw.DTWNeighborsClassifier(sakoe_chiba_radius="auto", **on).fit(X, y),
        "neighbours": lambda **on: cudtw.DTWNeighborsClassifier(**on).fit(X, y).predict(X),
    }.items():
        run(progress=True)
        assert f"{title}: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("inputs_on_gpu", [False, True])
@pytest.mark.parametrize("out_on_gpu", [False, True])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_every_way_between_the_devices(cupy, request, inputs_on_gpu, out_on_gpu, device):
    X = padded(walks(3, range(12, 23)))
    expected = cudtw.cdist_dtw(X)
    request.getfixturevalue("small_blocks")
    X, out = cupy.asarray(X) if inputs_on_gpu else X, (cupy if out_on_gpu else np).empty((11, 11))
    assert cudtw.cdist_dtw(X, out=out, device=device) is out
    assert_close(cupy.asnumpy(out), expected)
    assert isinstance(cudtw.cdist_dtw(X, device=device), cupy.ndarray) == inputs_on_gpu


def test_an_interrupted_job_does_not_wait_for_its_last_tile(cupy, small_blocks, monkeypatch):
    X, out = np.stack(walks(4, [20] * 7)), cupy.empty((7, 7))
    run = partial(cudtw.cdist_dtw, X, X[::-1], out=out, device="cuda", check_finite=False)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        expected = run().get()
        with monkeypatch.context() as patch, held(cupy, stream), pytest.raises(KeyboardInterrupt):
            patch.setattr(
                "cudtw._algorithms.pairwise.matrix._write", lambda *_: signal.default_int_handler(signal.SIGINT, None)
            )
            run()
        out.fill(0)
        assert_same(run().get(), expected)


@pytest.mark.parametrize("check_finite", [False, True])
def test_copies_beside_long_sweeps_on_a_stream(cupy, monkeypatch, check_finite):
    X = np.random.default_rng(4).standard_normal((1500, 512), np.float32)
    expected = cudtw.cdist_dtw(cupy.asarray(X), X[::-1]).get()
    monkeypatch.setattr("cudtw._engine.cuda.engine._BLOCK_ENTRIES", 300**2)
    with cupy.cuda.Stream(non_blocking=True):
        assert_same(cudtw.cdist_dtw(X, X[::-1], device="cuda", check_finite=check_finite), expected)
