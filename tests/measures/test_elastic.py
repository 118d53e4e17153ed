"""DTW's relatives. tests/contracts/test_measures.py takes each of them through every tool."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw

from .. import reference
from ..reference import elastic
from ..support import assert_close, assert_same, cases, dataset, padded, walk, walks

OPTIONS = {
    "msm": {"c": 0.1},
    "twe": {"nu": 0.01, "lmbda": 0.1},
    "erp": {"g": 0.3},
    "edr": {"epsilon": 0.4},
    "lcss": {"epsilon": 0.4},
    "adtw": {"warp_penalty": 0.05},
    "wdtw": {"g": 0.3},
    "ddtw": {},
    "frechet": {},
}
X_LENGTHS, Y_LENGTHS = (21, 40, 33, 5), (38, 23, 33, 6)
each_metric = pytest.mark.parametrize("metric", OPTIONS)


def true_table(metric, x, y, **options):
    totals = elastic.totals(metric, x, y, **options)
    totals = np.where(np.isfinite(totals), -totals, np.inf) if metric == "lcss" else totals
    return np.pad(totals, int(metric == "ddtw"), constant_values=np.inf)


def assert_tables(actual, expected, tolerance=1e-9):
    assert_same(np.isinf(actual), np.isinf(expected))
    assert_close(*(np.nan_to_num(each, posinf=0) for each in (actual, expected)), tolerance)


def check(metric, X, Y, tolerance=1e-9, with_paths=True, **keywords):
    options = OPTIONS[metric]
    expected = [elastic.distance(metric, x, y, **options, **keywords) for x, y in zip(X, Y, strict=True)]
    assert_close(cudtw.distance(X, Y, metric, metric_params=options, **keywords), expected, tolerance)
    if not with_paths:
        return
    paths, distances = cudtw.alignment_path(X, Y, metric, metric_params=options, **keywords)
    assert_close(distances, expected, tolerance)
    along = partial(elastic.along, metric, **options, cost=keywords.pop("cost", "sqeuclidean"))
    for x, y, path, right in zip(X, Y, paths, expected, strict=True):
        parts = zip(x.T, y.T, path, strict=True) if metric == "msm" and x.shape[1] > 1 else [(x, y, path)]
        assert_close(sum(along(*part) for part in parts), right, tolerance)
        is_open = reference.allowed(*(len(each) - 2 * (metric == "ddtw") for each in (x, y)), **keywords)
        assert all(is_open[tuple(cell - (metric == "ddtw"))] for cell in np.vstack([np.empty((0, 2), int), *path]))


@each_metric
@pytest.mark.parametrize("radius", [None, 0, 3])
def test_values_and_paths(backend, metric, radius):
    check(metric, walks(0, X_LENGTHS, 2), walks(1, Y_LENGTHS, 2), sakoe_chiba_radius=radius)


@each_metric
@pytest.mark.parametrize(("channels", "band"), [(1, {}), (1, {"itakura_max_slope": 3.0}), (20, {})], ids=str)
def test_float32_on_any_channels(device, metric, channels, band):
    X, Y = walks(0, X_LENGTHS, channels, np.float32), walks(1, Y_LENGTHS, channels, np.float32)
    check(metric, X, Y, 1e-5, **band)
    assert cudtw.distance(X, Y, metric).dtype == np.float32


@pytest.mark.memcheck
@pytest.mark.parametrize("metric", ["twe", "erp", "wdtw"])
@pytest.mark.parametrize("shape", [(1, 4), (2, 4), (32, 4, "pipeline")], ids=str)
def test_borders_notes_and_diagonals_cross_strips(force_shape, metric, shape):
    force_shape(*shape)
    lengths = ((150, 40), (140, 135)) if "pipeline" in shape else (X_LENGTHS, Y_LENGTHS)
    check(metric, walks(0, lengths[0]), walks(1, lengths[1]), sakoe_chiba_radius=9)


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [1, 18])
def test_a_path_from_checkpoints_and_stored_costs(force_shape, channels):
    force_shape(32, 4, "pipeline")
    x, y = walk(0, 900, channels), walk(1, 300, channels)
    whole = cudtw.alignment_path(x, y, "twe", device="cpu")
    with pytest.raises(MemoryError, match="needs") as refusal:
        cudtw.alignment_path(x, y, "twe", memory_budget=1)
    least = int(str(refusal.value).split()[3].replace(",", ""))
    frugal = cudtw.alignment_path(x, y, "twe", memory_budget=least)
    assert_same(frugal.path, whole.path)
    assert_close(frugal.distance, whole.distance)


@each_metric
@pytest.mark.parametrize("radius", [None, 2])
def test_accumulated_costs(device, metric, radius):
    X, Y, options = walks(0, (9, 14)), walks(1, (12, 8)), OPTIONS[metric]
    tables = cudtw.accumulated_cost(X, Y, metric, metric_params=options, sakoe_chiba_radius=radius)
    for x, y, found in zip(X, Y, tables, strict=True):
        expected = true_table(metric, x, y, **options, sakoe_chiba_radius=radius)
        assert_tables(found, np.pad(expected, ((0, 14 - len(x)), (0, 12 - len(y))), constant_values=np.inf))


@pytest.mark.memcheck
def test_each_channel_has_a_table_of_its_own(backend):
    x, y = walk(0, 9, 3), walk(1, 40, 3)
    expected = [elastic.totals("msm", a, b) for a, b in zip(x.T, y.T, strict=True)]
    assert_tables(cudtw.accumulated_cost(x, y, "msm"), expected)
    assert cudtw.accumulated_cost(x[:, 0], y[:, 0], "msm", independent_channels=True).shape == (1, 9, 40)


def test_the_table_of_soft_dtw_and_what_has_none(device):
    x, y = walk(0, 5), walk(1, 4)
    expected = [[reference.soft_dtw(x[:n], y[:m]) for m in range(1, 5)] for n in range(1, 6)]
    assert_close(cudtw.accumulated_cost(x, y, "soft_dtw"), expected)
    for option in ("divergence", "free_tail"):
        with pytest.raises(ValueError, match=option):
            cudtw.accumulated_cost(x, y, "soft_dtw", metric_params={option: True})
    with pytest.raises(ValueError, match="2,500,000,000 cells, and the limit is"):
        cudtw.accumulated_cost(np.zeros(50_000), np.zeros(50_000))
    unchecked = cudtw.accumulated_cost([x, x * [[1], [np.nan], [1], [1], [1]]], y, check_finite=False)
    assert np.isfinite(unchecked[0]).all() and np.isnan(unchecked[1]).all()


@cases("elastic", "distance")
def test_against_peers(device, case):
    x, y = case["inputs"]["x"], case["inputs"]["y"]
    assert_close(elastic.distance(case["metric"], x, y, **case["params"]), case["value"])
    path, distance = cudtw.alignment_path(x, y, case["metric"], metric_params=case["params"])
    assert_close(distance, case["value"])
    assert "path" not in case or path.tolist() == case["path"]


@pytest.mark.parametrize(
    ("name", "accuracies"),
    [
        ("GunPoint", {"dtw": 0.907, "msm": 0.967, "adtw": 0.913}),
        ("ArrowHead", {"dtw": 0.703, "msm": 0.794, "adtw": 0.811}),
    ],
)
def test_the_published_accuracies(device, name, accuracies):
    X, y, X_test, y_test = dataset(name)
    found = {each: cudtw.DTWNeighborsClassifier(metric=each).fit(X, y).score(X_test, y_test) for each in accuracies}
    assert {each: round(score, 3) for each, score in found.items()} == accuracies


@each_metric
@given(
    st.lists(st.lists(st.integers(-3, 3), min_size=3, max_size=12), min_size=3, max_size=3),
    st.none() | st.integers(0, 3),
)
def test_whole_numbers_with_many_ties(metric, series, radius):
    X = [np.array(each, float)[:, None] for each in series]
    check(metric, X, X[1:] + X[:1], sakoe_chiba_radius=radius)
    D = cudtw.cdist(X, X, metric, sakoe_chiba_radius=radius)
    assert_close(D, D.T, 1e-15)
    assert (D.diagonal() == 0).all() and (D >= 0).all()
    if radius is None and metric in ("msm", "twe", "erp", "frechet"):
        assert D[0, 2] <= D[0, 1] + D[1, 2] + 1e-12


@each_metric
def test_padding_and_neighbours_in_the_table_leave_no_trace(device, metric):
    X, lengths = walks(0, (9, 30, 4, 17), 2), (9, 30, 4, 17)
    alone = [[cudtw.distance(x, y, metric) for y in X] for x in X]
    assert_close(cudtw.cdist(padded(X), metric=metric), alone, 1e-14)
    assert_close(cudtw.cdist(padded(X, 1e300, 3), X, metric, x_lengths=lengths), alone, 1e-14)
    X[2][1] = np.nan
    unchecked = cudtw.cdist(X, X[:2], metric, check_finite=False)
    assert np.isnan(unchecked[2]).all()
    assert_close(unchecked[[0, 1, 3]], np.array(alone)[[0, 1, 3], :2], 1e-14)


@each_metric
def test_cupy_arrays(cupy, metric):
    X = np.stack(walks(0, [20] * 5, 2))
    for checks in (True, False, True):
        found = cudtw.cdist(cupy.asarray(X), cupy.asarray(X[:3]), metric, check_finite=checks)
        assert_close(found.get(), cudtw.cdist(X, X[:3], metric, device="cpu"))
    assert_tables(cudtw.accumulated_cost(*cupy.asarray(X[:2]), metric).get(), cudtw.accumulated_cost(*X[:2], metric))


@pytest.mark.parametrize("metric", ["msm", "twe", "erp", "edr", "lcss", "adtw", "wdtw", "frechet"])
def test_series_of_one_point(metric):
    check(metric, walks(0, (1, 1, 6)), walks(1, (1, 5, 1)))


@each_metric
@pytest.mark.parametrize("lengths", [[12] * 14, [8, 12, 10, 9, 12, 11, 7] * 2], ids=["equal", "ragged"])
def test_the_automatic_radius_has_the_least_error(device, metric, lengths):
    X, targets = walks(4, lengths), np.random.default_rng(0).standard_normal(14)
    model = partial(cudtw.DTWNeighborsRegressor, 2, metric=metric, metric_params=OPTIONS[metric])
    errors = [((model(sakoe_chiba_radius=r).fit(X, targets).predict(None) - targets) ** 2).sum() for r in range(12)]
    assert model(sakoe_chiba_radius="auto").fit(X, targets).sakoe_chiba_radius_ == np.argmin(np.round(errors, 9))


def test_no_penalty_and_even_weights_give_dtw(device):
    X = walks(0, X_LENGTHS, 2)
    assert_same(cudtw.cdist(X, metric="adtw", metric_params={"warp_penalty": 0}), cudtw.cdist_dtw(X))
    assert_close(cudtw.cdist(X, metric="wdtw", metric_params={"g": 0}) * 2**0.5, cudtw.cdist_dtw(X))


def test_a_match_that_a_cost_forbids_can_be_passed(device):
    far = cudtw.Cost("a[0] == b[0] ? 0 : 1.0 / 0")
    assert cudtw.distance([1, 2, 3, 4], [1, 5, 3, 4], "lcss", cost=far, sakoe_chiba_radius=0) == 0.25
    assert cudtw.distance([[0, 0], [1e200, 0]], [[0, 0], [-1e200, 0]], "edr", sakoe_chiba_radius=0) == 0.5


@pytest.mark.parametrize("metric", ["adtw", "wdtw", "msm"])
def test_no_step_makes_a_barycenter_worse(device, metric):
    X, options = walks(5, (20, 26, 23, 18, 25), 2), {"metric": metric, "metric_params": OPTIONS[metric]}
    power = 1 if metric == "msm" else 2

    def objective(steps, init):
        center = cudtw.dtw_barycenter(X, init=init, max_iter=steps, tol=0, **options)
        return sum(elastic.distance(metric, center, x, **OPTIONS[metric]) ** power for x in X)

    for init in (*X[:2], X[0] + 1):
        objectives = [objective(steps, init) for steps in (0, 1, 2, 3, 5, 30)]
        assert (np.diff(objectives) <= 1e-12).all()
    assert objectives[-1] < 0.9 * objectives[0]


def test_a_mean_that_would_hurt_msm_is_not_taken(device):
    X = [[0.0, 0, 0]] * 3 + [[8.0, 8, 8]]
    assert_same(cudtw.dtw_barycenter(X, init=X[0], metric="msm", max_iter=1), np.zeros((3, 1)))


@pytest.mark.parametrize("metric", ["twe", "erp", "edr", "lcss", "ddtw", "frechet"])
def test_a_metric_without_an_average_points_to_the_medoids(metric):
    for call in (partial(cudtw.dtw_barycenter, metric=metric), cudtw.DTWKMeans(2, metric=metric).fit):
        with pytest.raises(ValueError, match=f"metric='{metric}' has no average.*DTWKMedoids"):
            call(walks(0, X_LENGTHS))


@pytest.mark.parametrize(
    ("metric", "options", "words"),
    [
        *(
            (metric, {"metric_params": {name: np.inf}}, f"{name} must be finite")
            for metric, own in OPTIONS.items()
            for name in own
        ),
        *(
            (metric, {"metric_params": {name: -1}}, f"{name} must be at least 0")
            for metric, own in OPTIONS.items()
            for name in own
            if metric != "erp"
        ),
        ("twe", {"metric_params": {"c": 1}}, "'c', which metric='twe' does not take. It takes nu, lmbda"),
        *((metric, {"slack": 1}, "slack is not an option") for metric in ("msm", "twe", "erp", "edr", "lcss")),
        *((metric, {"cost": "l1"}, "cost is not an option") for metric in ("msm", "twe", "erp")),
        *((metric, {"cost": "haversine"}, "needs epsilon in metric_params") for metric in ("edr", "lcss")),
        ("ddtw", {"x_lengths": [9, 2]}, "needs 3 points for a slope, but series 1 of X has 2"),
        ("wdtw", {"metric_params": {"g": 20}, "dtype": "float32"}, "g=20 makes the weights underflow float32.*to 13.2"),
    ],
)
def test_what_is_refused(metric, options, words):
    with pytest.raises(ValueError, match=words):
        cudtw.cdist(np.stack(walks(0, (9, 9))), metric=metric, **options)


def test_float32_does_not_count_beyond_its_digits(monkeypatch):
    monkeypatch.setattr("cudtw._measures.elastic.edits._MOST_SINGLE_COUNT", 8)
    with pytest.raises(ValueError, match=r"counts points.*float64"):
        cudtw.distance(walk(0, 9), walk(1, 9), "lcss", dtype="float32")
