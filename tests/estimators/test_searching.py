import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors

import cudtw
from cudtw import DTWNeighbors

from .. import reference
from ..support import assert_all_close, assert_close, assert_same, walks

X, Y = walks(0, [9, 12, 7, 10, 11] * 3, 2), walks(1, (8, 14, 9, 3), 2)
X[4] = X[1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"itakura_max_slope": 6.0}], ids=str)
def test_it_agrees_with_scikit_learn(backend, small_blocks, options):
    square, across = (reference.all_pairs(reference.dtw, each, X, **options) for each in (X, Y))
    ours, theirs = (
        DTWNeighbors(4, radius=1.6, **options).fit(X),
        NearestNeighbors(n_neighbors=4, radius=1.6, metric="precomputed").fit(square),
    )
    for new, given in ((None, None), (Y, across)):
        assert_close(ours.kneighbors(new)[0], theirs.kneighbors(given)[0])
        (distances, indices), expected = ours.radius_neighbors(new), theirs.radius_neighbors(given, sort_results=True)
        assert_all_close(distances, expected[0])
        assert list(map(set, indices)) == list(map(set, expected[1])) and 0 < sum(map(len, indices)) < 15 * len(indices)
        for mode in ("distance", "connectivity"):
            graph, right = ours.radius_neighbors_graph(new, mode=mode), theirs.radius_neighbors_graph(given, mode=mode)
            assert_close(graph.toarray(), right.toarray())
            assert graph.nnz == right.nnz
            assert_close(ours.kneighbors_graph(new, mode=mode).data, theirs.kneighbors_graph(given, mode=mode).data)
    found = DBSCAN(1.2, min_samples=2, metric="precomputed").fit_predict(
        ours.radius_neighbors_graph(X, mode="distance")
    )
    assert_same(found, DBSCAN(1.2, min_samples=2, metric="precomputed").fit_predict(square))


def test_the_radius_counts_and_a_row_may_be_empty(device):
    model = DTWNeighbors().fit([[0, 0], [0, 1], [0, 3]])
    assert [each.tolist() for each in model.radius_neighbors([[0, 2], [9, 9]], return_distance=False)] == [[1, 2], []]
    assert model.radius_neighbors_graph(radius=0).nnz == 0 and model.radius_neighbors_graph(radius=np.inf).nnz == 6
    assert model.radius_neighbors([[0, 1], [0, 3]], 0)[1].shape == (2,)


def test_cupy_arrays(cupy):
    series = np.stack(walks(0, [12] * 9))
    model = DTWNeighbors().fit(cupy.asarray(series))
    for graph in (model.kneighbors_graph, model.radius_neighbors_graph):
        assert_close(graph(cupy.asarray(series), mode="distance").toarray(), graph(series, mode="distance").toarray())


def test_what_is_refused():
    for call, words in (
        (lambda: DTWNeighbors(radius=-1).fit(X), "radius must be at least 0"),
        (lambda: DTWNeighbors().fit(X).kneighbors_graph(mode="weights"), "mode must be"),
        (lambda: DTWNeighbors(cost="neg_dot").fit(X).kneighbors_graph(mode="distance"), "not negative"),
    ):
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(TypeError, match="sakoe_chiba_radius must be a number"):
        DTWNeighbors(sakoe_chiba_radius="auto").fit(X)


def test_the_silhouette_of_a_given_matrix(monkeypatch):
    monkeypatch.setattr("cudtw._input.precomputed._BLOCK_ENTRIES", 60)
    labels, matrix = list("abcabcabcaabbcd"), cudtw.cdist(X, metric="msm")
    expected = silhouette_score(matrix, labels, metric="precomputed")
    for given in (matrix, matrix.tolist(), list(matrix), np.asfortranarray(matrix)):
        assert_close(cudtw.silhouette_score(given, labels, metric="precomputed"), expected)
    for given, options, words in (
        (matrix[:, :9], {}, "must have 15 columns"),
        (matrix + np.eye(15), {}, "0 on the diagonal"),
        (-matrix, {}, "none below 0"),
        (matrix, {"sakoe_chiba_radius": 1}, "takes no metric_params, band"),
    ):
        with pytest.raises(ValueError, match=words):
            cudtw.silhouette_score(given, labels, metric="precomputed", **options)
