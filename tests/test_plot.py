import matplotlib.pyplot as plt
import numpy as np
import pytest

import cudtw
from cudtw.plot import plot_clusters, plot_cost_matrix, plot_matches, plot_profile, plot_warping

from . import reference
from .reference import elastic
from .reference import warping as dtw_reference
from .support import COSTS, assert_close, assert_same, padded, walks, walks_for


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_the_links_join_the_points_of_the_path(ax):
    x, y = walks(0, (9, 14), 2)
    assert plot_warping(x, y, cudtw.dtw_path(x, y), channel=1, ax=ax) is ax
    (i, j), links = np.transpose(dtw_reference.path(x, y)[0]), np.array(ax.collections[0].get_segments())
    upper, lower = (line.get_ydata() for line in ax.lines)
    assert_close(upper, x[:, 1])
    assert np.ptp(lower - y[:, 1]) < 1e-12 and lower.max() < upper.min()
    assert_close(links, np.transpose([[i, upper[i]], [j, lower[j]]], (2, 0, 1)))


@pytest.mark.parametrize("cost", COSTS)
def test_the_cost_matrix_has_x_along_its_rows(ax, cost):
    x, y = walks_for(cost, 1, (2, 3), 2)
    assert plot_cost_matrix(x, y, [[0, 0], [0, 1], [1, 2]], cost=cost, ax=ax) is ax
    assert_close(ax.images[0].get_array(), reference.cost_matrix(x, y, cost))
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [1, 0], [2, 1]]


@pytest.mark.parametrize("metric", elastic.DEFAULTS)
def test_any_metric_with_its_totals_and_path(ax, metric):
    x, y = walks(0, (9, 14), 2)
    path, totals = cudtw.alignment_path(x, y, metric).path, cudtw.accumulated_cost(x, y, metric)
    path, totals = (path[1], totals[1]) if metric == "msm" else (path, totals)
    plot_cost_matrix(x, y, metric=metric, channel=1, ax=ax)
    assert_same(ax.images[0].get_array().filled(np.inf), totals)
    assert_close(ax.lines[0].get_xydata(), path[:, ::-1])
    links = plot_warping(x, y, metric=metric, channel=1).collections[0].get_segments()
    assert_close(np.array(links)[:, :, 0], path)


def test_given_totals_a_formula_and_an_empty_path(ax):
    x, y = walks(0, (9, 9))
    plot_cost_matrix(x, y, accumulated=cudtw.accumulated_cost(x, y, sakoe_chiba_radius=1), ax=ax)
    assert_same(~ax.images[0].get_array().mask, reference.allowed(9, 9, 1))
    assert_close(plot_cost_matrix(x, y, cost=cudtw.Cost("a[0] - b[0]")).images[0].get_array(), x - y.T)
    assert plot_warping(x, y + 9, metric="lcss").collections[0].get_segments() == []
    assert_close(plot_cost_matrix(x, y, accumulated=True).images[0].get_array()[-1, -1], reference.dtw(x, y) ** 2)
    assert len(plot_warping(x, y, cost=cudtw.Cost("-1")).collections[0].get_segments()) == 17
    for shape in ((9, 8), (9, 10), (10, 9)):
        with pytest.raises(ValueError, match=r"accumulated must have shape \(9, 9\)"):
            plot_cost_matrix(x, y, accumulated=np.ones(shape))


def test_a_thin_alignment_of_long_series_stays_visible(ax):
    plot_cost_matrix(np.arange(3000), np.arange(3000), alignment=np.eye(3000, dtype="f4"), ax=ax)
    assert_close(ax.images[1].get_array(), np.eye(1024))
    assert len(ax.lines) == 0


def test_clusters(ax):
    X, centers = walks(2, (5, 8, 6)), np.stack(walks(3, [7] * 3))
    axes = plot_clusters(padded(X), [2, 0, 2], centers)
    assert [[len(line) for line in panel.collections[0].get_segments()] for panel in axes] == [[8], [], [5, 6]]
    assert_close([panel.lines[0].get_ydata() for panel in axes], centers[:, :, 0])
    assert list(plot_clusters(X, ["a", "b", "a"], ax=ax)) == [ax, ax]


def test_matches_in_a_long_recording(ax):
    recording = np.zeros(100_000)
    recording[70_001] = 5
    assert plot_matches(recording, cudtw.subsequence_dtw([0, 5, 0], recording), ax=ax) is ax
    assert len(ax.lines[0].get_ydata()) < 10_000 and ax.lines[0].get_ydata().max() == 5
    assert ax.collections[0].get_segments()[0].tolist() == [[70_000, 0], [70_001, 5], [70_002, 0]]


def test_a_profile_with_its_motifs_and_discords(ax):
    (x,), options = walks(5, [300], 2), {"window": 20, "nan_policy": "omit"}
    x[100] = np.nan
    profile, motifs, discords = (
        cudtw.matrix_profile(x, **options),
        cudtw.motifs(x, k=2, **options),
        cudtw.discords(x, **options),
    )
    above, below = plot_profile(x, profile, motifs=motifs, discords=discords, channel=1)
    assert_same(above.lines[0].get_ydata(), x[:, 1])
    assert_same(below.lines[0].get_ydata(), np.where(profile.index < 0, np.nan, profile.distance))
    starts = [motifs.start[0], motifs.neighbor[0], motifs.start[1], motifs.neighbor[1], discords.start[0]]
    assert [text.get_text() for text in above.texts] == ["M1", "M1", "M2", "M2", "D1"]
    assert_close([text.get_position()[0] for text in above.texts], np.add(starts, 9.5))
    assert_close(above.collections[2].get_segments()[0][:, 1], x[starts[-1] :][:20, 1])
    assert_close(below.lines[2].get_xydata(), [[starts[-1], discords.distance[0]]])
    assert not plot_profile(x, profile.distance)[0].texts
    plot_matches(x, cudtw.subsequence_search(x[:9], x, nan_policy="omit"), ax=ax)
    assert_same(ax.lines[0].get_ydata(), x[:, 0])


def test_bad_input(ax):
    for refused, message in [
        (lambda: plot_warping([1, 2], [1, 2], [[0, 0], [2, 1]]), "path leaves the grid"),
        (lambda: plot_warping([1, 2], [1, 2], channel=1), "channel must be at most 0"),
        (lambda: plot_cost_matrix([1, 2], [1, 2, 3], alignment=np.ones((3, 2))), r"shape \(2, 3\)"),
        (lambda: plot_clusters(np.eye(2), [0, 2], np.eye(2)), "numbers of the 2 centers"),
        (lambda: plot_clusters(np.eye(2), [0, 1], ax=[ax]), "ax has 1 axes"),
        (lambda: plot_profile([1, 2], [1, 2, 3]), r"profile has shape \(3,\)"),
        (lambda: plot_profile([1, 2], [1], ax=ax), "ax must be two axes"),
        (lambda: plot_profile([1, 2], [1], discords=cudtw.ProfileWindows([1], [4], [0])), "a window at 4"),
    ]:
        with pytest.raises(ValueError, match=message):
            refused()
