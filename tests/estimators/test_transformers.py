import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from cudtw import DTWDistances, GAKGram, SeriesImputer, SeriesResampler, SeriesScaler, dtw
from cudtw.estimators import _changes

from .. import reference
from ..reference import warping as dtw_reference
from ..reference.windows import rolling
from ..support import KINDS_OF_RECORDING, assert_all_close, assert_close, assert_same, made_up, padded, walks

LENGTHS = (9, 40, 2, 17, 300)


def test_distances_and_kernels(backend):
    X, new, options = walks(0, (9, 14, 11), 2), walks(1, (20, 5), 2), {"slack": 1, "sakoe_chiba_radius": 3}
    model = DTWDistances(**options)
    assert_close(model.fit_transform(padded(X)), reference.all_pairs(dtw_reference.dtw, X, X, **options))
    assert_close(model.transform(new), reference.all_pairs(dtw_reference.dtw, new, X, **options))
    model = GAKGram().fit(padded(X))
    assert_close(model.sigma_, np.median(pdist(np.vstack(X))) * 11**0.5)
    assert_close(np.log(model.transform(new)), reference.all_pairs(reference.log_gak, new, X, model.sigma_))


def test_the_automatic_sigma():
    with pytest.raises(ValueError, match='sigma="auto" would be 0'):
        GAKGram().fit(np.ones((3, 5, 1)))
    rare = np.zeros((1000, 100))
    rare[1, 1] = 2
    assert GAKGram().fit(rare).sigma_ == 20
    periodic = np.tile(np.sin(np.arange(100)), (1000, 1))
    assert_close(GAKGram().fit(periodic).sigma_, 10 * np.median(pdist(periodic[0, :, None])), 0.1)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_the_automatic_sigma_sees_the_peaks_of_mostly_flat_series(noise):
    random, signs = np.random.default_rng(0), np.tile([1, -1], 30)
    peaks = random.uniform(0.7, 1.3, (60, 1)) * np.exp(-((np.arange(100) - random.uniform(25, 75, (60, 1))) ** 2) / 2)
    X = signs[:, None] * peaks + noise * random.standard_normal(peaks.shape)
    model = make_pipeline(GAKGram(), SVC(kernel="precomputed")).fit(X[:30], signs[:30])
    mean_squares = [np.mean((x[:, None] - x) ** 2) for x in X[:30]]
    assert_close(model[0].sigma_, 10 * np.sqrt(np.median(mean_squares)) / 3)
    assert model.score(X[30:], signs[30:]) == 1


def test_a_few_wild_points_leave_the_automatic_sigma_to_the_median():
    X = np.random.default_rng(0).standard_normal((9, 100))
    X[:3, 7] = 1e9, -1e9, 1e200
    assert_close(GAKGram().fit(X).sigma_, 10 * np.median(pdist(X.reshape(-1, 1))))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (SeriesScaler(), lambda x: (x - x.mean(axis=0)) / x.std(axis=0)),
        (SeriesScaler("minmax"), lambda x: (x - x.min(axis=0)) / np.ptp(x, axis=0)),
        (SeriesImputer(), lambda x: x),
    ],
    ids=lambda each: "" if callable(each) else str(each),
)
def test_ragged_series_keep_their_form(monkeypatch, model, expected):
    monkeypatch.setattr(_changes, "_BLOCK_VALUES", 100)
    X = walks(2, LENGTHS, 2)
    assert_all_close(model.fit_transform(X), list(map(expected, X)))
    np.testing.assert_allclose(
        model.fit_transform(padded(X, extra=2)), padded(list(map(expected, X)), extra=2), atol=1e-12
    )
    assert model.fit_transform(padded(X)[:, :, 0].astype("f4")).dtype == np.float32


def test_constant_tiny_and_huge_series_are_scaled():
    X = np.array([[0.1] * 3, [1e-200, 2e-200, 3e-200], [-1.5e308, 0, 1.5e308], [1e9 - 1, 1e9, 1e9 + 1]])
    assert_close(SeriesScaler().fit_transform(X), np.outer([0, 1, 1, 1], [-1, 0, 1]) * 1.5**0.5)


def test_resampling():
    X = walks(3, (1, *LENGTHS), 2)
    expected = [[np.interp(np.linspace(0, len(x) - 1, 13), np.arange(len(x)), channel) for channel in x.T] for x in X]
    for form in (X, padded(X)):
        assert_close(SeriesResampler().fit_transform(form), np.transpose(expected, (0, 2, 1)))
    assert SeriesResampler(4).fit_transform([x[:, 0] for x in X]).shape == (6, 4)


@given(st.integers(0, 10**6), st.sampled_from(["linear", "previous", "nearest"]))
def test_gaps_are_filled_as_by_pandas(seed, method):
    X, random = walks(seed, LENGTHS[:4], 2), np.random.default_rng(seed)
    for series in X:
        series[1:-1][random.random(series[1:-1].shape) < 0.5] = series[0, 0] = series[-1, 1] = np.nan
    frames = [pd.DataFrame(series) for series in X]
    if method != "previous":
        frames = [frame.apply(lambda c: c.interpolate(method) if c.count() > 1 else c) for frame in frames]
    expected = [frame.ffill().bfill().to_numpy() for frame in frames]
    np.testing.assert_allclose(SeriesImputer(method).fit_transform(padded(X)), padded(expected), atol=1e-12)


def test_what_cannot_be_filled():
    X = np.ones((3, 4, 2))
    X[2, :, 1] = np.nan
    with pytest.raises(ValueError, match=r"X\[2\] has nothing but NaN in channel 1"):
        SeriesImputer().fit_transform(X)
    with pytest.raises(ValueError, match=r"X\[1\] has inf in channel 0"):
        SeriesImputer().fit_transform([[1, 2], [1, np.inf, 3]])


def test_the_error_for_a_gap_points_to_the_imputer():
    X = np.array([[1, np.nan, 3]])
    for refused in (lambda: dtw(X[0], [1]), lambda: SeriesScaler().fit(X)):
        with pytest.raises(ValueError, match="SeriesImputer"):
            refused()
    assert_same(X, np.array([[1, np.nan, 3]]))


@pytest.mark.parametrize(
    "model", [SeriesScaler(), SeriesImputer(), SeriesImputer("nearest"), SeriesResampler()], ids=str
)
def test_series_on_a_gpu_stay_there(cupy, model):
    X = padded(walks(4, LENGTHS, 2))
    X[1, 3:7] = np.nan if isinstance(model, SeriesImputer) else 1
    np.testing.assert_allclose(model.fit_transform(cupy.asarray(X)).get(), model.fit_transform(X), atol=1e-12)


@pytest.mark.parametrize("method", ["standard", "minmax"])
@pytest.mark.parametrize("kind", KINDS_OF_RECORDING)
@pytest.mark.parametrize("window", [2, 7, 40, 1000])
def test_a_rolling_scale(monkeypatch, method, kind, window):
    monkeypatch.setattr("cudtw.estimators._rolling._BLOCK_VALUES", 100)
    X = [made_up(kind, length, length, 2) for length in (150, 1, 131, 9)]
    for found, series in zip(SeriesScaler(method, window=window).fit_transform(X), X, strict=True):
        assert_close(found, rolling(series, window, method))


@pytest.mark.parametrize("window", [8, 9])
def test_a_rolling_scale_is_centred_as_in_pandas(window):
    series = pytest.importorskip("pandas").Series(made_up("walk", 0, 50)[:, 0])
    around = series.rolling(window, center=True, min_periods=1)
    found = SeriesScaler(window=window).fit_transform([np.r_[series, np.nan]])[0]
    assert_close(found[:-1], (series - around.mean()) / around.std(ddof=0))
    assert np.isnan(found[-1])


@pytest.mark.parametrize("method", ["standard", "minmax"])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e307), (0, 1e-300)])
def test_a_scale_is_taken_before_rounding_to_float32(method, offset, scale):
    X = offset + scale * made_up("walk", 1, 90).T
    for window in (None, 20):
        found = SeriesScaler(method, window=window, dtype="float32").fit_transform(X)
        assert found.dtype == np.float32
        assert_close(found.T, rolling(X.T, window or 999, method), 1e-6)


@pytest.mark.parametrize("method", ["standard", "minmax"])
def test_a_rolling_scale_on_a_gpu(cupy, method):
    X = np.array([made_up(kind, 2, 300, 2) for kind in KINDS_OF_RECORDING])
    found = SeriesScaler(method, window=41).fit_transform(cupy.asarray(X))
    assert_close(found.get(), [rolling(series, 41, method) for series in X])


def test_a_window_needs_two_points():
    with pytest.raises(ValueError, match="window must be at least 2"):
        SeriesScaler(window=1).fit([[1, 2, 3]])
