"""Data as people hold it gives the same result as a clean array, in every function and estimator."""

from collections import deque

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import cudtw

from ..catalogue import COUNT, LABELS, MATRICES, SERIES, arrays, each, numbers, output_of
from ..streams import held
from ..support import assert_close, assert_same, padded, walks

torch = pytest.importorskip("torch")
A, B = np.array([1.0, 3, 0, 2]), np.array([0.0, 1, 2, 3, 1])
BITS = [np.random.default_rng(length).integers(0, 2, (COUNT, length, 2)).astype(float) for length in (6, 8)]
RAGGED = [walks(0, (6, 3, 5), 2), walks(1, (4, 8, 7), 2)]


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def mapped(array, folder):
    np.save(file := folder / f"{array.shape}.npy", array)
    return np.load(file, mmap_mode="r")


def in_jax(array, platform):
    jax = pytest.importorskip("jax")
    try:
        return jax.device_put(array, jax.devices(platform)[0])
    except RuntimeError:
        pytest.skip(f"JAX has no {platform}")


def typed(*names):
    return {name: lambda array, name=name: array.astype(name) for name in names}


def as_tuples(array):
    return tuple(map(as_tuples, array)) if np.ndim(array) else float(array)


def as_objects(series):
    objects = np.empty(len(series), object)
    for place, one in enumerate(series):
        objects[place] = one
    return objects


def masked(series):
    return np.ma.masked_equal(padded(series, 9.0, 1), 9)


FORMS = {
    **typed("bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "longdouble", ">f8", ">f4", ">i2", "object"),
    "lists": np.ndarray.tolist,
    "tuples": as_tuples,
    "list of arrays": list,
    "read-only": read_only,
    "unaligned": unaligned,
    "Fortran": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "masked": np.ma.asarray,
    "DataFrames": lambda a: [pd.DataFrame(series, index=range(len(series), 0, -1)) for series in a],
    "nullable": lambda a: [pd.DataFrame(series).astype({0: "Int8", 1: "boolean"}) for series in a],
    "torch": torch.tensor,
    "torch, negated lazily": lambda a: torch.tensor(-1j * a).conj().imag,
    "torch bfloat16": lambda a: torch.tensor(a).bfloat16(),
    "list of tensors": lambda a: list(torch.tensor(a).bfloat16()),
    "JAX": lambda a: in_jax(a, "cpu"),
    "JAX bfloat16": lambda a: in_jax(a, "cpu").astype("bfloat16"),
    "DLPack": OnlyDLPack,
}
RAGGED_FORMS = {
    "tuple": tuple,
    "nested lists": lambda X: [series.tolist() for series in X],
    "object array": as_objects,
    "Series of arrays": lambda X: pd.Series(as_objects(X)),
    "masked": masked,
    "list of masked": lambda X: list(masked(X)),
    "deque of masked": lambda X: deque(masked(X)),
    "masked in Dask": lambda X: pytest.importorskip("dask.array").from_array(masked(X), asarray=False),
    "lists of masked points": lambda X: [list(series) for series in masked(X)],
    "trailing NA": lambda X: [pd.DataFrame(series).astype("Float64") for series in padded(X, extra=1)],
}


def require_same_results(entry, forms):
    expected = numbers(entry(*BITS))
    for name, form in forms.items():
        np.testing.assert_array_equal(numbers(entry(*map(form, BITS), dtype="float64")), expected, name)


@each(SERIES + MATRICES)
def test_host_data(device, entry, tmp_path):
    require_same_results(entry, FORMS | {"memory map": lambda array: mapped(array, tmp_path)})


@each(SERIES + MATRICES)
def test_device_data(cupy, cuda, entry):
    def on_gpu(form):
        return lambda array: form(cupy.asarray(array))

    forms = typed("bool", "u1", "i8", "f2") | {
        "Fortran": cupy.asfortranarray,
        "reversed": lambda a: cupy.flip(cupy.flip(a).copy()),
        "list": list,
        "torch": torch.from_dlpack,
        "torch, strided": lambda a: torch.from_dlpack(a).repeat_interleave(2, 1).bfloat16()[:, ::2],
        "list of tensors": lambda a: list(torch.from_dlpack(a)),
        "JAX": lambda a: in_jax(a.get(), "gpu"),
    }
    expected = numbers(entry(*BITS, **{"device": "cuda"} if entry.takes("device") else {}))
    for name, form in forms.items():
        found = numbers(entry(*map(on_gpu(form), BITS), dtype="float64"))
        np.testing.assert_allclose(found, expected, 1e-12, 1e-12, err_msg=name)


@each(SERIES)
def test_ragged_data(device, entry):
    def content(result):
        found = numbers(result)
        return found[(found != 0) & ~np.isnan(found)]

    expected = content(entry(*RAGGED))
    for name, form in RAGGED_FORMS.items():
        np.testing.assert_allclose(content(entry(*map(form, RAGGED))), expected, 1e-12, 1e-12, err_msg=name)


@each(SERIES + MATRICES, lambda entry: entry.name != "SeriesImputer")
def test_a_mask_inside_is_not_lost(entry):
    holed = np.ma.array(BITS[0])
    holed[1, 2, 0] = np.ma.masked
    for form in (holed, list(holed), [list(series) for series in holed]):
        with pytest.raises(ValueError, match=r"\[1\] contains NaN"):
            entry(form, BITS[1])


@each(SERIES + MATRICES)
def test_what_is_not_numbers_is_refused(entry):
    table, dates = BITS[0][0], np.zeros(BITS[0].shape, "M8[D]")
    for data, words in [
        (BITS[0].astype(str), "must hold real numbers"),
        (BITS[0].astype(str).astype(object), "holds text"),
        (pd.DataFrame(table).astype({1: "string"}), "holds text"),
        ("series.csv", "must hold real numbers"),
        (dates, "must hold real numbers"),
        ([[0.5, dates.flat[0]]] * COUNT, "holds dates"),
        (pd.DataFrame({"time": dates[0, :, 0], "value": table[:, 0]}), "must hold real numbers"),
        ({"a", "b"}, "must hold real numbers"),
        (scipy.sparse.csr_array(table), "is sparse"),
        ([scipy.sparse.coo_matrix(table)] * COUNT, "is sparse"),
        (torch.tensor(table).to_sparse(), "is sparse"),
        (torch.tensor(table + 1j), "has dtype torch.complex128"),
        ((table + 1j).astype(object), "has dtype complex"),
        (torch.ones(2, 2, requires_grad=True), "requires grad"),
        (torch.ones(2, 2, device="meta"), "is on meta"),
    ]:
        with pytest.raises((TypeError, ValueError), match=rf"\b(x|X|query|cost_matrix|scores|static_gram)\b.*{words}"):
            entry(data, BITS[1])


def test_one_series_in_any_form(backend):
    for form in (
        list,
        lambda a: a[:, None].tolist(),
        lambda a: np.ma.masked_equal(np.r_[a, 9].astype(np.int8), 9),
        lambda a: pd.Series(a, index=[9, 3, 5, 1]),
        lambda a: pd.Series(a, dtype="category"),
        lambda a: pd.Series([*a.astype(int), None], dtype="Int64"),
        lambda a: pd.DataFrame({"a": pd.array([*a.astype(int), None], dtype="Int64")}),
    ):
        assert_same(cudtw.soft_dtw(form(A), form(B[:4])), cudtw.soft_dtw(A, B[:4]))


def test_univariate_collections_in_any_form(backend):
    X = [series[:, 0] for series in walks(0, (5, 3, 7))]
    columns, expected = [series[:, None] for series in X], cudtw.cdist_dtw(X)
    table = padded(columns)[:, :, 0]
    frames = pd.DataFrame(table), pd.DataFrame(table).astype("Float64")
    for form in (columns, [list(s) for s in X], np.array(X, object), pd.Series(X), map(pd.Series, X), table, *frames):
        assert_same(cudtw.cdist_dtw(list(form) if isinstance(form, map) else form), expected)
    for lengths in ([5, 3, 7], np.array([5, 3, 7], ">u2"), pd.Series([5, 3, 7], dtype="Int8"), torch.tensor([5, 3, 7])):
        assert_same(cudtw.cdist_dtw(np.asfortranarray(padded(columns, 5.0)), x_lengths=lengths), expected)


def test_narrow_floats_give_float32():
    for form in (FORMS["f2"], FORMS[">f4"], FORMS["torch bfloat16"], lambda a: pd.DataFrame(a).astype("Float32")):
        assert_same(cudtw.dtw(form(BITS[0][0]), form(BITS[1][0])), cudtw.dtw(*(np.float32(Z[0]) for Z in BITS)))


def test_channels_first_data_turned_as_the_error_says():
    stored, listed = BITS[0].transpose(0, 2, 1).copy(), [series.T.copy() for series in RAGGED[0]]
    assert_same(cudtw.cdist_dtw(stored.transpose(0, 2, 1), [s.T for s in listed]), cudtw.cdist_dtw(BITS[0], RAGGED[0]))


@pytest.mark.parametrize("form", [list, np.array, lambda y: np.array(y, object), pd.Series, pd.Categorical])
def test_labels_may_be_strings(form):
    X, Y = RAGGED
    for kind in (cudtw.DTWNeighborsClassifier, cudtw.SignatureKernelSVC):
        named, numbered = kind().fit(X, form(LABELS)), kind().fit(X, [1, 0, 1])
        assert named.predict(X).tolist() == LABELS
        assert_same(*arrays([output_of(model, Y) for model in (named, numbered)]))
    assert_close(cudtw.silhouette_score(X, form(LABELS)), cudtw.silhouette_score(X, [1, 0, 1]))


@pytest.mark.parametrize("form", [lambda y: pd.Series(y, dtype="Int64"), lambda y: np.array(y, object)])
def test_integer_labels_stay_integers(form):
    labels = [2**53 + 1, 2**53, 2**53 + 1]
    for model in (cudtw.DTWNeighborsClassifier(), cudtw.SignatureKernelSVC()):
        assert_same(model.fit(RAGGED[0], form(labels)).predict(RAGGED[0]), np.array(labels))
        assert model.score(RAGGED[0], form(labels)) == 1


def test_targets_that_cannot_be_used_are_refused():
    X, regressor = RAGGED[0], cudtw.DTWNeighborsRegressor().fit(RAGGED[0], [0, 1, 2])
    for labels in (np.ma.masked_equal([0, 1, 2], 2), pd.Series([0, 1, None], dtype="Int64")):
        for use in (regressor.score, cudtw.SignatureKernelSVC().fit, cudtw.silhouette_score):
            with pytest.raises(ValueError, match="has masked or missing entries"):
                use(X, labels)
    for targets in (list("123"), np.zeros(3, "M8[D]")):
        with pytest.raises(TypeError, match="y must hold real numbers"):
            regressor.fit(X, targets)


def test_the_lengths_of_tensors_in_any_form():
    x, y = map(torch.tensor, BITS)
    for lengths in (pd.Series([6, 3, 5], [7, 8, 9]), np.array([5, 3, 6], ">i2")[::-1], np.array([6, 3.0, 5], object)):
        assert torch.equal(*(cudtw.torch.soft_dtw(x, y, x_lengths=each) for each in (lengths, [6, 3, 5])))
    with pytest.raises(TypeError, match="x_lengths must hold integers, with none masked"):
        cudtw.torch.soft_dtw(x, y, x_lengths=np.ma.masked_equal([6, 3, 5], 3))


def test_an_alphabet_cannot_reorder_a_labelled_matrix():
    with pytest.raises(ValueError, match="has its own order"):
        cudtw.substitution_scores("AG", "AG", pd.DataFrame([[1, 0], [0, 2]], list("AG"), list("AG")), "GA")


def test_a_tensor_on_another_stream_is_not_reused_while_it_is_read(cupy, cuda):
    X = torch.tensor(BITS[0], device=cuda)
    expected, own = cudtw.soft_dtw(X, X.flip(0), check_finite=False).get(), torch.cuda.Stream()
    with cupy.cuda.Stream(non_blocking=True) as stream, torch.cuda.stream(own):
        cudtw.soft_dtw(X.clone(), X.flip(0), check_finite=False)
        warm = [torch.zeros_like(X) for _ in range(8)]  # so that torch need not wait for new memory
        del warm
        with held(cupy, stream):
            result = cudtw.soft_dtw(X.clone(), X.flip(0), check_finite=False)
            others = [torch.zeros_like(X) for _ in range(4)]
            own.synchronize()
    assert_same(result.get(), expected)
    assert not any(other.any() for other in others)
