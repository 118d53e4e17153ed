import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw._algorithms import bounds
from cudtw._algorithms import pruning as module
from cudtw._algorithms.windows import Windows
from cudtw._core.batch import Batch
from cudtw._core.job import Cutoffs, Layout
from cudtw._engine.call import Call
from cudtw._input.devices import choose_engine
from cudtw._measures.dtw import DTW
from cudtw._measures.registry import MEASURES, metric_names

from ..reference import windows as reference
from ..support import KINDS_OF_RECORDING, assert_close, assert_same, made_up, walks

CONVEX = ["sqeuclidean", "half_sqeuclidean", "euclidean", "l1"]


def engine():
    return choose_engine(None, None, home=None, work=0)


def bounds_and_totals(X, series, measure, normalize):
    """Of the recording's windows: their bounds as windows and as series, and their totals."""
    on, length, dtype = engine(), X.shape[1], X.dtype
    points = on.put(np.ascontiguousarray(series.T, np.float64 if normalize else dtype))
    x, sweep = Batch.full(on.put(X)), measure.sweep(dtype)
    y = Windows(on, points, length, normalize, dtype).at(on.xp.arange(len(series) - length + 1))
    of_x, totals = (
        bounds.sketch_series(on, x, sweep, 2**30),
        measure.totals(Call(on, x, y, Layout.ALL_PAIRS, checks=False)),
    )
    sketches = bounds.sketch_windows(on, points, length, sweep, normalize), bounds.sketch_series(on, y, sweep, 2**30)
    found = [*(bounds.lower_bounds(on, of_x, each, sweep) for each in sketches), totals]
    return [each.get() if hasattr(each, "get") else each for each in found]


@pytest.mark.parametrize("kind", KINDS_OF_RECORDING)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@given(st.integers(0, 10**6), st.integers(1, 100), st.sampled_from([0, 0, 1, 4, 40, None]), st.booleans(), st.data())
def test_no_bound_is_above_its_total(device, kind, dtype, seed, length, radius, normalize, data):
    """At radius 0, the bound of a shift between two series is their total, but for rounding."""
    scale = data.draw(st.sampled_from([1, 1, 1e-22, 1e17] if dtype == "f4" else [1, 1, 1e-160, 1e152]))
    series = scale * made_up(kind, seed, length + 50, data.draw(st.integers(1, 2)))
    X = reference.windows(series, length, normalize)[::10].astype(dtype)
    X[1::3] *= 1 + 4 * np.finfo(dtype).eps
    X[2::3] += 1 if normalize else scale
    with np.errstate(all="ignore"):
        *found, totals = bounds_and_totals(X, series, DTW(radius, cost=data.draw(st.sampled_from(CONVEX))), normalize)
    for each in found:
        assert np.isfinite(each).all() and (each <= totals).all()


@pytest.mark.memcheck
@pytest.mark.parametrize(("length", "segment", "radius"), [(20, 4, 3), (132, 5, 18)])
def test_the_bound_is_keoghs_on_segments(backend, length, segment, radius):
    X, series = np.array(walks(0, [length] * 5, 2)), walks(1, [length + 40], 2)[0]
    Y, whole = reference.windows(series, length, True), length - length % segment

    def one_way(A, B):
        around = [A[:, max(time - radius, 0) : time + radius + 1] for time in range(length)]
        low, high = (np.stack([pick(each, axis=1) for each in around], axis=1) for pick in (np.min, np.max))
        low, high, own = (each[:, :whole].reshape(len(each), -1, segment, 2).mean(axis=2) for each in (low, high, B))
        return segment * ((own - own.clip(low[:, None], high[:, None])) ** 2).sum(axis=(2, 3))

    of_windows, of_series, _ = bounds_and_totals(X, series, DTW(radius), True)
    assert_close(of_series, np.maximum(one_way(X, Y), one_way(Y, X).T))
    assert (of_windows >= 0.99 * one_way(X, Y)).all() and (of_windows <= of_series).all()


def abandoned(measure, X, Y):
    """The share of the pairs, if only the nearest of each row matters."""
    on = engine()
    call = Call(
        on, *(Batch.packed(on.put(np.concatenate(S)), np.array([*map(len, S)])) for S in (X, Y)), Layout.ALL_PAIRS
    )
    totals = measure.totals(call)
    cutoffs = Cutoffs(totals.min(axis=1).astype(np.float64))
    found = module.totals_within(call, measure, cutoffs, None)
    assert ((found == totals) | ((found == np.inf) & (totals > cutoffs.x[:, None]))).all()
    return float((found == np.inf).mean())


def one_near_and_many_far(lengths):
    X = walks(2, [300])
    return X, [X[0] + 0.01, *(3 + each for each in walks(3, lengths))]


@pytest.mark.parametrize("metric", [name for name in metric_names() if MEASURES[name]().is_prunable])
@pytest.mark.parametrize("radius", [None, 9])
def test_far_pairs_are_abandoned_on_the_cpu(monkeypatch, metric, radius):
    monkeypatch.setenv("CUDTW_DEVICE", "cpu")
    assert abandoned(MEASURES[metric](radius), *one_near_and_many_far(np.arange(400) % 20 + 290)) > 0.5


@pytest.mark.memcheck
@pytest.mark.parametrize(("lanes", "radius"), [(1, 9), (4, None)])
def test_far_pairs_are_abandoned_by_a_warp(force_shape, lanes, radius):
    force_shape(lanes, 8)
    assert abandoned(DTW(radius), *one_near_and_many_far(np.arange(70) % 9 + 296)) > 0.5


def assert_unchanged(pruning, run):
    pruning(False)
    expected = run()
    pruning(True)
    for part, right in zip(run(), expected, strict=True):
        assert_same(part, right)


def graph_parts(graph):
    return graph.data, graph.indices, graph.indptr


@pytest.mark.parametrize("kind", KINDS_OF_RECORDING)
@given(st.integers(0, 10**6), st.integers(2, 90), st.sampled_from([0, 2, 9, None]), st.integers(1, 10), st.booleans())
def test_neighbours_change_no_bit(device, pruning, set_block_entries, kind, seed, length, radius, k, is_own):
    set_block_entries(40**2)
    X = made_up(kind, seed, 130 * length).reshape(130, length).astype(("f4", "f8")[seed % 2])
    model, new = cudtw.DTWNeighbors(k, sakoe_chiba_radius=radius).fit(X), None if is_own else X[::-3]
    assert_unchanged(pruning, lambda: model.kneighbors(new))
    limit = float(np.median(model.kneighbors(new)[0]))
    assert_unchanged(pruning, lambda: graph_parts(model.radius_neighbors_graph(new, limit, "distance")))


@pytest.mark.parametrize(
    "options",
    [
        *({"metric": name} for name in metric_names() if "soft" not in name and "sharp" not in name),
        *({"cost": cost} for cost in ("l1", "euclidean", "cosine", "neg_dot")),
        {"independent_channels": True},
        {"slack": 3},
        {"sakoe_chiba_radius": None, "itakura_max_slope": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_ragged", [False, True])
def test_every_measure_and_option(device, pruning, set_block_entries, options, is_ragged):
    set_block_entries(50**2)
    X = walks(4, 70 + is_ragged * (np.arange(120) % 9), 2)
    model = cudtw.DTWNeighbors(2, **{"sakoe_chiba_radius": 4} | options).fit(X)
    assert_unchanged(pruning, lambda: (*model.kneighbors(), *model.kneighbors(X[:40])))


@pytest.mark.memcheck
def test_most_pairs_of_walks_take_no_sweep(backend, pruning, set_block_entries, monkeypatch):
    set_block_entries(60**2)
    X, counts, sweep = np.array(walks(5, [40] * 120)), [], module.totals_within
    monkeypatch.setattr(module, "totals_within", lambda *each: counts.append(each[-1].most) or sweep(*each))
    distances, indices = cudtw.DTWNeighbors(1, sakoe_chiba_radius=2).fit(X).kneighbors()
    totals = reference.totals(X, X, 2) + np.diag(np.full(120, np.inf))
    assert_close(distances[:, 0] ** 2, totals.min(axis=1))
    assert_same(indices[:, 0], totals.argmin(axis=1))
    assert min(counts) > 0 and sum(counts) < 120**2 / 2


def test_an_overflow_of_the_nearest_is_still_an_error(device, pruning):
    X = np.array(walks(6, [30] * 40, dtype=np.float32))
    with pytest.raises(OverflowError, match="overflows float32"):
        cudtw.DTWNeighbors(1).fit(X).kneighbors(1e30 * X)


@pytest.mark.parametrize("kind", [cudtw.DTWKMeans, cudtw.DTWKMedoids])
@pytest.mark.parametrize("data", ["walk", "periodic", "few values"])
def test_clusters_change_no_bit(device, pruning, kind, data):
    X = made_up(data, 7, 120 * 40).reshape(120, 40)

    def run():
        model = kind(6, sakoe_chiba_radius=3, max_iter=3, n_init=1, random_state=0).fit(X)
        return (
            model.cluster_centers_,
            model.labels_,
            model.inertia_,
            model.predict(X[::-1]),
            model.score(X),
            model.transform(X),
        )

    assert_unchanged(pruning, run)


@pytest.mark.parametrize(
    ("rows", "radius", "pays"), [(16, 25, False), (64, 25, True), (64, None, False), (2000, None, True)]
)
def test_a_gpu_prunes_only_where_many_pairs_share_each_series(emulated, rows, radius, pays):
    x, y = (Batch.full(np.zeros((count, 256, 1), np.float32)) for count in (rows, 20_000))
    assert module.Pruner(DTW(radius), 1).pays(Call(engine(), x, y, Layout.ALL_PAIRS)) == pays
