"""The kind of each hard input, in every function and estimator that it can reach."""

import re
import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import cudtw

from ..catalogue import COUNT, MATRICES, RECORDINGS, SERIES, arrays, each, is_signature, numbers
from ..support import FIXED, assert_close, assert_same, padded, relative_error, walks

pytestmark = pytest.mark.usefixtures("backend")
X, Y = np.stack(walks(0, [6] * COUNT, 2)), np.stack(walks(1, [8] * COUNT, 2))
GRIDS = np.random.default_rng(2).uniform(-0.5, 1, (COUNT, 6, 8))
BAD_OPTIONS = {
    "sakoe_chiba_radius": (-1, 1.5),
    "itakura_max_slope": (0.5, np.nan),
    "gamma": (-1, np.nan, 10**400),
    "temperature": (-1, np.inf),
    "sigma": (0, -1),
    "rbf_scale": (0, np.inf),
    "dyadic_order": (-1, 0.5),
    "rtol": (0, 1, 1e-13, np.nan, "tight"),
    "memory_budget": (0, "2GB"),
    "nan_policy": ("skip", None),
    "dtype": ("int32",),
    "device": ("gpu",),
}


def inputs(entry):
    return (GRIDS,) if entry.kind == "matrix" else (X, Y)


def has_two_sides(entry):
    return entry.kind != "collection"


def compares(entry):
    return not entry.name.startswith("Series")


def sides(entry, bad):
    """Each place for the bad series, and the name that an error must give them."""
    if entry.kind == "matrix":
        return [((bad,), "(cost_matrix|scores|static_gram)")]
    names = ("query", "reference") if "subsequence" in entry.name else "xy" if entry.kind == "paired" else "XY"
    return [((bad, Y), names[0]), ((X, bad), "X" if entry.kind == "estimator" else names[1])][
        : 1 + has_two_sides(entry)
    ]


def test_the_catalogue_is_complete():
    others = {
        "partial_matching_options",
        "subsequence_options",
        "substitution_scores",
        "show_config",
        "series_from_table",
        # These take letters or labels, and have tests of their own.
        *("sequence_score", "cdist_sequences", "sequence_path", "SequenceGram", "forced_align"),
    }
    results = {name for name in cudtw.__all__ if getattr(cudtw, name).__module__ == "cudtw"}
    assert {entry.name for entry in SERIES + MATRICES + RECORDINGS} == set(cudtw.__all__) - results - others


@each(SERIES + MATRICES + RECORDINGS)
def test_a_bad_option_is_named(entry):
    for option in filter(entry.takes, BAD_OPTIONS):
        for value in BAD_OPTIONS[option]:
            with pytest.raises((ValueError, TypeError), match=f"^{option}"):
                entry(*inputs(entry), **{option: value})


@each(SERIES + MATRICES)
def test_nothing_is_an_error(entry):
    for arguments, name in sides(entry, inputs(entry)[0][:, :0]):
        with pytest.raises(ValueError, match=f"^{name} is empty"):
            entry(*arguments)


@each(SERIES + MATRICES)
def test_nan_or_inf_inside_is_an_error(entry):
    forbidding = "" if entry.kind != "matrix" or is_signature(entry) else "inf" if entry.takes("gamma") else "-inf"
    for value in {"nan", "inf", "-inf"} - {forbidding, "nan" * (entry.name == "SeriesImputer")}:
        bad = inputs(entry)[0].copy()
        bad[1, 2, 1] = float(value)
        for arguments, name in sides(entry, bad)[entry.name == "SeriesImputer" :]:
            with pytest.raises(ValueError, match=rf"^{name}\[1\] (contains NaN|has inf)"):
                entry(*arguments)


@each(SERIES + MATRICES)
def test_complex_numbers_are_an_error(entry):
    for arguments, name in sides(entry, inputs(entry)[0] + 1j):
        with pytest.raises(ValueError, match=f"{name} has dtype complex128"):
            entry(*arguments)


@each(SERIES, has_two_sides)
def test_channels_first_is_an_error_that_says_how_to_turn_them(entry):
    for one, other in ((X, Y), ([X[0], Y[0], X[1]], X)):
        with pytest.raises(ValueError, match=r"has [68] channels, but .* has [68]\..*aeon.*sktime.*transpose\(0, 2, 1"):
            entry(*([series.T for series in side] for side in (one, other)))


@each(SERIES, lambda entry: entry.kind == "paired")
def test_unequal_batches_are_an_error(entry):
    with pytest.raises(ValueError, match=r"has 2 series and \w+ has 3"):
        entry(X[:2], Y)


@each(SERIES + MATRICES + RECORDINGS)
def test_integers_do_not_wrap_and_strides_do_not_matter(entry):
    # Differences of these overflow their type. The signature kernel of such steps would overflow any.
    levels = np.uint8([0, 1] if is_signature(entry) else [0, 200, 100])
    whole = [np.random.default_rng(3).choice(levels, array.shape) for array in inputs(entry)]
    expected = arrays(entry(*(array.astype(float) for array in whole)))
    for form in (np.asarray, lambda array: np.repeat(array[:, ::-1].astype(float), 2, axis=1)[:, ::-2]):
        for part, right in zip(arrays(entry(*map(form, whole))), expected, strict=True):
            assert_same(part, right)


def without_padding(result, entry):
    found = numbers(result)
    return found[(found != 0) & ~(np.isnan(found) & (entry.name in ("SeriesScaler", "SeriesImputer", "dtw_warp")))]


@each(SERIES)
def test_padding_is_not_read_and_gets_no_gradient(entry):
    sizes = {"x_lengths": [6, 3, 5], "y_lengths": [4, 8, 7]}
    ragged = [[row[:n] for row, n in zip(Z, each, strict=True)] for Z, each in zip((X, Y), sizes.values(), strict=True)]
    expected = without_padding(entry(*ragged), entry)
    assert_close(without_padding(entry(*(padded(side, extra=2) for side in ragged)), entry), expected)
    if lengths := {name: each for name, each in sizes.items() if entry.takes(name)}:
        assert_close(without_padding(entry(*(padded(side, np.inf) for side in ragged), **lengths), entry), expected)


@each(MATRICES)
def test_the_padding_of_a_matrix_is_not_read(entry):
    batch = np.pad(GRIDS[:1], ((0, 0), (0, 2), (0, 1)), constant_values=np.nan)
    assert_close(without_padding(entry(batch, lengths=[(6, 8)]), entry), without_padding(entry(GRIDS[0]), entry))


@each(SERIES + MATRICES)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_single_points_and_constant_series_have_results(entry):
    first, *second = inputs(entry)
    points = [first[:, :1], first[:, :1, :1]]
    if entry.kind in ("collection", "estimator"):  # where series of one point are told from channels by their padding
        points = [padded(each, extra=1) for each in points]
    cases = [(points[0], *second), (points[1],) * (1 + len(second)), (0 * first + 1, *second)]
    is_prepared = entry.name.startswith("Series")
    for arguments in cases + [(first, padded(side[:, :1], extra=is_prepared)) for side in second]:
        found = entry(*arguments, **{"sigma": 1.0} if entry.takes("sigma") else {})
        assert np.isfinite(numbers(found[:, :1] if is_prepared else found)).all()


@each(SERIES + MATRICES, lambda entry: entry.takes("sakoe_chiba_radius"))
def test_radius_0_is_a_band_and_leaves_a_path(entry):
    """Unless the lengths are equal, it is the widened one."""
    assert np.isfinite(numbers(entry(*inputs(entry), sakoe_chiba_radius=0))).all()
    early = np.repeat(np.eye(6)[1:4, :, None], 2, axis=2) * np.array([3, 4, 5])[:, None, None]
    square = (GRIDS[:, :, :6],) if entry.kind == "matrix" else (early, np.roll(early, 2, axis=1) + X / 9)
    narrow, wide, free = (numbers(entry(*square, sakoe_chiba_radius=radius)) for radius in (0, 6, None))
    if entry.name != "subsequence_search":  # in which any radius makes a match as long as its query
        assert_close(wide, free)
    assert narrow.shape != free.shape or not np.allclose(narrow, free)


@each(SERIES, compares)
def test_an_offset_changes_nothing(entry):
    """Sixty-fourths, so that the offset rounds no input. A result in the series' own units moves with them."""
    x, y = (np.round(64 * side) / 64 for side in (X, Y))
    moves = entry.name.endswith(("barycenter", "warp"))
    assert_close(numbers(entry(x + 1e8, y + 1e8)) - 1e8 * moves, numbers(entry(x, y)), 1e-6)


def has_gamma_and_gradient(entry):
    is_smooth = entry.takes("gamma") or entry.takes("temperature")
    return is_smooth and entry.name.endswith(("grad", "vjp", "dtw_alignment", "series_alignment", "expected_alignment"))


@each(SERIES + MATRICES, has_gamma_and_gradient)
def test_float32_gradients_at_raw_amplitudes_an_offset_and_a_small_gamma(entry):
    t = np.arange(60)[:, None] + np.arange(COUNT)[:, None, None]
    x, y = np.float32(1e4 + 100 * np.sin(t)), np.float32(1e4 + 100 * np.cos(0.7 * t))
    costs = (x - y.transpose(0, 2, 1)) ** 2
    arguments = (x, y) if entry.kind != "matrix" else (costs if entry.takes("gamma") else 3000 - costs,)
    smoothing = {"gamma" if entry.takes("gamma") else "temperature": 0.01}
    narrow, wide = (arrays(entry(*arguments, dtype=dtype, **smoothing)) for dtype in (None, "float64"))
    for part, right in zip(narrow, wide, strict=True):
        assert part.dtype == np.float32 and relative_error(part, right) < 1e-3


@each(SERIES + MATRICES, compares)
def test_an_overflow_is_an_error_or_has_no_effect(entry):
    try:
        found = numbers(entry(*(array * (1.5e308 if entry.kind == "matrix" else 1e200) for array in inputs(entry))))
    except ArithmeticError as error:
        is_refused = is_signature(entry) and entry.kind != "estimator"
        assert ("even in float64" if is_refused else "overflows float64") in str(error)
    else:
        assert np.isfinite(found).all()


@each(SERIES + MATRICES, lambda entry: is_signature(entry) and entry.kind != "estimator")
def test_a_coarse_grid_warns(entry):
    line = np.tile([[0.0], [5]], (COUNT, 1, 1))
    with pytest.warns(cudtw.CoarseGridWarning, match="Use the default solver"):
        entry(*(-line * line.transpose(0, 2, 1),) if entry.kind == "matrix" else (line, -line), **FIXED)


@each(
    SERIES, lambda entry: is_signature(entry) and entry.kind != "estimator" and not re.search("higher|grid", entry.name)
)
def test_a_signature_beyond_float64_is_an_error_unless_normalised(entry):
    lines = np.linspace(0, [400, 401, 402], 60).T[:, :, None]
    with pytest.raises(OverflowError, match="overflows float64"):
        entry(lines, lines)
    assert np.isfinite(numbers(entry(lines, lines, normalize=True))).all()


@pytest.mark.parametrize("kind", [cudtw.DTWKMeans, cudtw.SoftDTWKMeans])
def test_too_many_clusters(kind):
    with pytest.warns(ConvergenceWarning, match="Only 1 of the 3 clusters"):
        model = kind(3, random_state=0).fit(np.ones((6, 8, 1)))
    assert_close(cudtw.cdist_dtw(model.cluster_centers_, np.ones((1, 8))), np.zeros((3, 1)))
    assert model.inertia_ == 0 or kind is cudtw.SoftDTWKMeans
    with pytest.raises(ValueError, match="n_clusters=3 is more"):
        kind(3).fit(np.eye(2, 8))


@pytest.mark.parametrize("kind", [cudtw.DTWNeighborsClassifier, cudtw.DTWNeighborsRegressor])
def test_too_many_neighbours(kind):
    with pytest.raises(ValueError, match="n_neighbors=3 is more"):
        kind(3).fit(np.eye(2, 8), [0, 1]).predict(np.eye(2, 8))


def test_automatic_scales_of_equal_series():
    with pytest.raises(ValueError, match=r'^sigma="auto" would be 0'):
        cudtw.GAKGram().fit(np.ones((3, 5, 1)))
    with warnings.catch_warnings(action="error"):
        assert_close(cudtw.SignatureGram().fit_transform(np.ones((3, 5, 1))), np.ones((3, 3)))
