"""Every registered measure, through every tool that takes its kind. A new one needs a line in `TRUTHS`."""

import pickle
from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, fields, replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.metrics import silhouette_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import cudtw
from cudtw._algorithms.gradients import Wanted
from cudtw._algorithms.measure import Kind
from cudtw._algorithms.pairwise.matrix import all_pairs_matrix
from cudtw._core.arrays import to_host
from cudtw._core.rule import Rule
from cudtw._input.calls import Options, paired
from cudtw._measures.families import Warping
from cudtw._measures.registry import MEASURES, as_distance, as_metric, metric_names

from .. import reference
from ..measures.test_elastic import OPTIONS
from ..reference import alignment, elastic, signature
from ..support import assert_close, walks


def sharp_dtw(x, y, gamma, **band):
    return (reference.soft_dtw_alignment(x, y, gamma, **band)[0] * reference.squared_distances(x, y)).sum()


def temporal_distortion(x, y, gamma):
    skew = np.subtract.outer(np.arange(len(x)), np.arange(len(y))) / len(x)
    return (reference.soft_dtw_alignment(x, y, gamma)[0] * skew**2).sum()


def on_scores(mode):
    return lambda scores, _, **gaps: alignment.sequences(scores, mode=mode, **gaps)[0]


class Truth(NamedTuple):
    options: dict  # some of the measure's own
    value: Callable  # of x, y, those options, and for a metric a band or `cost`. A matrix comes as x
    # What a best path minimises; a turn is not diagonal. tests/measures/test_elastic.py judges the other paths.
    of_path: Callable | None = lambda costs, turns: sum(costs)


TRUTHS = {
    "dtw": Truth({}, reference.dtw),
    **{name: Truth(options, partial(elastic.distance, name), None) for name, options in OPTIONS.items()},
    "soft_dtw": Truth(
        {"gamma": 0.3, "warp_penalty": 0.2}, reference.soft_dtw, lambda costs, turns: sum(costs) + 0.2 * turns
    ),
    "sharp_dtw": Truth({"gamma": 0.3}, sharp_dtw),
    "gak": Truth({"sigma": 2.0}, lambda x, y, sigma: np.exp(reference.log_gak(x, y, sigma))),
    "signature": Truth({"dyadic_order": 1}, signature.kernel),
    "signature_statistic": Truth({"dyadic_order": 1}, signature.kernel),
    "signature_from_gram": Truth({"dyadic_order": 1}, lambda gram, _, **options: signature.from_gram(gram, **options)),
    "align": Truth({"gamma": 0.3}, reference.soft_dtw),
    "smith_waterman": Truth({"gap": -0.5}, on_scores("any")),
    "needleman_wunsch": Truth({"gap": -0.5}, on_scores("global")),
    "affine_alignment": Truth({"gap_open": -1.0, "gap_extend": -0.5}, on_scores("local")),
    "temporal_distortion": Truth({"gamma": 0.3}, temporal_distortion),
}
UNBANDED = None, None, "sqeuclidean", 0, False
X, Y, LABELS = walks(0, [9, 12, 7, 9, 11, 8], 2), walks(1, [10, 6, 9], 2), [0, 1, 0, 1, 1, 0]
each_metric = pytest.mark.parametrize("metric", metric_names())
pytestmark = pytest.mark.filterwarnings("ignore::cudtw.CoarseGridWarning")


def named(metric):
    return {"metric": metric, "metric_params": TRUTHS[metric].options}


def true_values(metric, X, Y, **keywords):
    options, truth, _ = TRUTHS[metric]
    return reference.all_pairs(truth, X, Y, **options, **keywords)


def true_distances(metric, X, Y):
    """Which are 0 for equal series."""
    of_x, of_y = (true_values(metric, each, each).diagonal() for each in (X, Y))
    return true_values(metric, X, Y) - (of_x[:, None] + of_y) / 2


def test_every_measure_has_a_truth():
    assert TRUTHS.keys() == MEASURES.keys() - {"ctc", "forced_align", "sequence_score"}  # which take letters


@pytest.mark.parametrize("kind", MEASURES.values(), ids=MEASURES)
def test_a_measure_is_a_frozen_value(kind):
    measure, first = kind(), fields(kind)[0].name
    assert {measure: 1}[kind()] == 1 and replace(measure) == measure
    assert [other for other in MEASURES.values() if other() == measure] == [kind]
    with pytest.raises(FrozenInstanceError):
        setattr(measure, first, 1)
    for each in fields(kind):
        if each.name not in ("on_matrices", "by_cell"):
            with pytest.raises((TypeError, ValueError), match=each.name):
                kind(**{each.name: "no such value"})


@pytest.mark.parametrize("name", TRUTHS)
def test_a_pickled_measure_has_the_same_constants(name):
    """As on a Dask worker."""
    sweep = (measure := MEASURES[name](**TRUTHS[name].options)).sweep(np.dtype(float))
    copy = pickle.loads(pickle.dumps(measure))
    assert copy == measure and copy.sweep(np.dtype(float)).cost.kind is sweep.cost.kind


@pytest.mark.parametrize("name", TRUTHS)
def test_values_and_gradients(backend, name):
    (options, truth, _), x, y = TRUTHS[name], X[0], Y[0]
    measure = MEASURES[name](**options)
    if on_matrices := measure.sweep(np.dtype(float)).cost.kind.is_matrix:
        x = x @ y.T / 4
    validating = (
        cudtw._input.calls.matrices(x, None, Options(), measure.matrices) if on_matrices else paired(x, y, Options())
    )
    with validating as (call, _):
        assert_close(to_host(measure.values(call))[0], truth(x, y, **options))
        if not measure.has_gradient:
            with pytest.raises(ValueError, match="has no gradient"):
                measure.gradients(call, Wanted())
            return
        gradient = to_host(measure.gradients(call, Wanted(y=False)).x).reshape(x.shape)
        totals = to_host(measure.totals(call)) if measure.kind is Kind.DISTANCE else None
    move = np.random.default_rng(0).standard_normal(x.shape) * 1e-6
    change = (truth(x + move, y, **options) - truth(x - move, y, **options)) / 2
    if totals is not None:  # the gradient is that of the total
        change *= 1e-6 / float((measure.finish(totals + 1e-6) - measure.finish(totals - 1e-6))[0] / 2)
    assert_close(1e6 * (gradient * move).sum(), 1e6 * change, 1e-6)


@pytest.mark.parametrize("name", [name for name, kind in MEASURES.items() if kind.kind is not Kind.ALIGNMENT])
def test_all_pairs_in_blocks(backend, small_blocks, name):
    measure = MEASURES[name](**TRUTHS[name].options)
    for other in (Y, None):
        matrix = all_pairs_matrix(measure, X, other, Options(), None, False)
        assert_close(matrix, true_values(name, X, other or X))


@each_metric
@pytest.mark.parametrize("band", [{}, {"sakoe_chiba_radius": 1}], ids=["whole", "banded"])
def test_distance_and_cdist(backend, metric, band):
    expected = true_values(metric, X, Y, **band)
    assert_close(cudtw.cdist(X, Y, **named(metric), **band), expected)
    assert_close(cudtw.distance(X[:3], Y, **named(metric), **band), expected.diagonal())
    assert_close(cudtw.distance(X[0], Y, **named(metric), **band), expected[0])


@pytest.mark.parametrize("metric", [name for name, kind in MEASURES.items() if issubclass(kind, Warping)])
def test_costs_channels_and_slack(backend, metric):
    def values(X, Y, **keywords):
        return cudtw.cdist(X, Y, **named(metric), **keywords)

    if not getattr(MEASURES[metric], "takes_cost", True):
        channels = (true_values(metric, [x[:, c] for x in X], [y[:, c] for y in Y]) for c in range(2))
        return assert_close(values(X, Y, independent_channels=True), sum(channels))
    positive = [abs(each) for each in X]  # so that every cost is negative
    assert_close(
        values(positive, positive[:2], cost="neg_dot"), true_values(metric, positive, positive[:2], cost="neg_dot")
    )
    channels = (true_values(metric, [x[:, c] for x in X], [y[:, c] for y in Y], cost="l1") for c in range(2))
    assert_close(values(X, Y, cost="l1", independent_channels=True), sum(channels))
    if (
        MEASURES[metric]().sweep(np.dtype(float)).rule.takes_slack and metric != "wdtw"
    ):  # which weighs by the whole grid
        cuts = product([(0, 0), (1, 0), (0, 1)], [(None, None), (-1, None), (None, -1)])
        cut = [true_values(metric, [x[a:c] for x in X], [y[b:d] for y in Y]) for (a, b), (c, d) in cuts]
        assert_close(values(X, Y, slack=1), np.min(cut, axis=0))


def all_paths(n, m):
    if n == m == 1:
        return [[(0, 0)]]
    before = [(n - i, m - j) for i, j in ((1, 1), (1, 0), (0, 1)) if n > i and m > j]
    return [[*path, (n - 1, m - 1)] for shape in before for path in all_paths(*shape)]


@pytest.mark.parametrize("metric", [name for name in metric_names() if TRUTHS[name].of_path])
def test_the_path_has_the_least_total(backend, metric):
    firsts, seconds, paths = walks(2, [5] * 8, 2), walks(3, [6] * 8, 2), all_paths(5, 6)
    found = cudtw.alignment_path(firsts, seconds, **named(metric))
    assert_close(found.distance, true_values(metric, firsts, seconds).diagonal())
    for x, y, path in zip(firsts, seconds, found.path, strict=True):
        costs = reference.squared_distances(x, y)
        totals = [TRUTHS[metric].of_path([costs[cell] for cell in each], 2 * len(each) - 11) for each in paths]
        assert totals[paths.index(list(map(tuple, path.tolist())))] == min(totals)


@each_metric
def test_neighbours_and_the_silhouette(backend, small_blocks, metric):
    square, across = np.maximum(true_distances(metric, X, X), 0), true_distances(metric, Y, X)
    assert_close(cudtw.DTWDistances(**named(metric)).fit(X).transform(Y), across)
    assert_close(
        cudtw.silhouette_score(X, LABELS, **named(metric)), silhouette_score(square, LABELS, metric="precomputed")
    )
    medoids = cudtw.DTWKMedoids(2, **named(metric), random_state=0).fit(X)
    assert_close(medoids.inertia_, min(square[:, pair].min(axis=1).sum() for pair in combinations(range(len(X)), 2)))
    assert_close(
        cudtw.DTWNeighbors(radius=np.inf, **named(metric)).fit(X).radius_neighbors(Y)[0].tolist(), np.sort(across)
    )
    for ours, theirs in (
        (cudtw.DTWNeighborsClassifier, KNeighborsClassifier),
        (cudtw.DTWNeighborsRegressor, KNeighborsRegressor),
    ):
        model = ours(3, weights="distance", **named(metric)).fit(X, LABELS)
        expected = theirs(3, weights="distance", metric="precomputed").fit(square, LABELS)
        assert_close(model.predict(Y), expected.predict(across))
        assert_close(model.kneighbors(Y)[0], expected.kneighbors(across)[0])


@pytest.mark.parametrize("metric", [name for name in metric_names() if MEASURES[name]().has_average])
def test_kmeans_finds_centres_that_no_small_move_improves(device, metric):
    effort = {"n_init": 1, "max_iter": 8, "max_iter_barycenter": 50, "tol": 0}
    model = cudtw.DTWKMeans(2, **named(metric), **effort, random_state=0).fit(X)
    distances = true_distances(metric, X, model.cluster_centers_)
    assert_close(model.transform(X), distances, 1e-7)
    assert (model.labels_ == distances.argmin(axis=1)).all()
    power = 2 if as_metric(metric, None, *UNBANDED).finish(4.0) == 2 else 1
    assert_close(model.inertia_, (distances.min(axis=1) ** power).sum(), 1e-7)
    if MEASURES[metric].means_can_hurt:
        return
    size = 3e-3 if MEASURES[metric].is_smooth else 1e-5  # a longer move can find another best path
    for move in np.random.default_rng(0).normal(0, size, (4, *model.cluster_centers_.shape)):
        for centers in (model.cluster_centers_ + move, model.cluster_centers_ - move):
            assert (true_distances(metric, X, centers).min(axis=1) ** power).sum() > model.inertia_


@each_metric
def test_dask(metric, tmp_path):
    distributed = pytest.importorskip("cudtw.distributed")
    expected, store = true_values(metric, X, X), partial(distributed.store_all_pairs, cudtw.cdist, X, store=tmp_path)
    assert_close(distributed.all_pairs(cudtw.cdist, X, tile_size=4, **named(metric)).compute(), expected)
    assert_close(store(tile_size=4, **named(metric)).compute(), expected)
    with pytest.raises(ValueError, match="different job"):
        store(metric=metric, **({} if TRUTHS[metric].options else {"sakoe_chiba_radius": 1}))


def test_a_grid_search_over_metrics():
    grid = [{"metric": ["dtw"]}, {"metric": ["soft_dtw"], "metric_params": [{"gamma": 0.1}, {"gamma": 10}]}]
    grid += [{"metric": [name], "metric_params": [None, options]} for name, options in OPTIONS.items()]
    for model in (cudtw.DTWNeighborsClassifier(), cudtw.DTWKMedoids(2)):
        search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, LABELS)
        assert np.isfinite(search.cv_results_["mean_test_score"]).sum() == 21


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"metric": "euclidean"}, ValueError, "metric must be 'dtw' or"),
        ({"metric": "align"}, ValueError, "metric must be"),
        ({"metric": "gak"}, ValueError, "is a kernel.*cdist_gak"),
        ({"metric_params": [1]}, TypeError, "metric_params must be a dict"),
        ({"metric_params": {"gamma": 1}}, ValueError, "'gamma', which metric='dtw' does not take. It takes squared"),
        ({"metric_params": {"cost": "l1"}}, ValueError, "cost is a keyword of its own"),
        ({"metric": "soft_dtw", "metric_params": {"gamma": -1}}, ValueError, "gamma must be at least 0"),
        ({"metric": "soft_dtw", "slack": 2}, ValueError, "slack is not an option of metric='soft_dtw'"),
        ({"metric": "soft_dtw", "independent_channels": True}, ValueError, "independent_channels is not an option"),
    ],
)
def test_a_bad_metric_is_named_by_every_tool(options, error, words):
    estimators = cudtw.DTWDistances, cudtw.DTWNeighborsClassifier, partial(cudtw.DTWKMeans, 2)
    estimators += cudtw.DTWNeighbors, partial(cudtw.DTWKMedoids, 2)
    for call in (
        *(partial(function, X, X, **options) for function in (cudtw.distance, cudtw.cdist, cudtw.alignment_path)),
        *(partial(kind(**options).fit, X, LABELS) for kind in estimators),
        partial(cudtw.silhouette_score, X, LABELS, **options),
    ):
        with pytest.raises(error, match=words):
            call()


def test_what_a_tool_cannot_do_with_a_measure():
    soft = {"metric": "soft_dtw"}
    for call, words in {
        partial(as_distance, "soft_dtw", {"divergence": False}, *UNBANDED): "always the divergence",
        partial(cudtw.DTWNeighborsClassifier(sakoe_chiba_radius="auto", **soft).fit, X, LABELS): "GridSearchCV",
        partial(cudtw.DTWKMeans(2, metric_params={"divide_by": "n"}, **soft).fit, X): "divide_by has no average",
        partial(cudtw.DTWDistances(squared=True, **soft).fit, X): "squared is not an option",
        partial(cudtw.alignment_path, X, X, metric_params={"free_tail": True}, **soft): "free_tail has no best path",
    }.items():
        with pytest.raises(ValueError, match=words):
            call()


def test_a_new_rule_gets_only_the_tools_that_it_claims(monkeypatch):
    @dataclass(frozen=True)
    class Plain(Warping):
        name = "plain"

        def rule(self, dtype):
            return Rule()

    monkeypatch.setitem(MEASURES, "plain", Plain)
    for call, words in {
        partial(cudtw.cdist, X, metric="plain", slack=1): "slack is not an option",
        partial(cudtw.alignment_path, X, X, "plain"): "has no best path",
        partial(cudtw.DTWKMeans(2, metric="plain").fit, X): "has no average",
    }.items():
        with pytest.raises(ValueError, match=words):
            call()
