"""What later releases must keep: every signature, and what users have stored."""

import importlib
import json
import pickle
import pickletools
import shutil
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone

import cudtw
import cudtw.estimators

from .. import interface, reference
from ..catalogue import numbers
from ..reference import signature as signature_reference
from ..storing import STORED, TILED, X, Y, batches, output_of_new
from ..support import ON_ANY_GRID, ROOT, assert_close

each_release = pytest.mark.parametrize("folder", sorted(STORED.glob("[0-9]*")), ids=lambda folder: folder.name)


def test_the_signatures_are_the_stored_ones():
    for module in interface.MODULES:
        pytest.importorskip(module)
    stored = (ROOT / "tests" / "interface.txt").read_text().splitlines()
    assert list(interface.lines()) == stored, "only additions are allowed; see tests/interface.py"


def test_the_package_lists_its_public_names_alone():
    assert set(dir(cudtw)) == {*cudtw.__all__, "__version__"}
    assert cudtw.__getattr__("estimators") is importlib.import_module("cudtw.estimators")


@pytest.mark.parametrize(
    "file", sorted(STORED.glob("*/[A-Z]*.pickle")), ids=lambda file: f"{file.stem}-{file.parent.name}"
)
@pytest.mark.filterwarnings("error")
def test_a_stored_estimator_opens_whole(file):
    model, parameters, attributes, output = pickle.loads(file.read_bytes())
    assert type(model) is getattr(cudtw, file.stem) and repr(model) == repr(clone(model))
    np.testing.assert_equal({name: model.get_params()[name] for name in parameters}, parameters)
    np.testing.assert_equal({name: getattr(model, name) for name in attributes}, attributes)
    assert_close(numbers(output_of_new(model)), numbers(output))


def test_this_release_has_stored_every_estimator_and_is_in_the_changelog_and_the_citation():
    assert {file.stem for file in (STORED / cudtw.__version__).glob("[A-Z]*.pickle")} == {*cudtw.estimators.__all__}
    assert f"\n## {cudtw.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"\nversion: {cudtw.__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.parametrize("name", sorted({*cudtw.estimators.__all__} - {"SequenceGram"}))
def test_a_pickle_names_nothing_private_and_nothing_of_scikit_learns(name):
    pickled = pickle.dumps(getattr(cudtw, name)(*[2] * name.endswith(("KMeans", "KMedoids"))).fit(X, [0, 1, 0]), 2)
    modules = {named.split()[0] for code, named, _ in pickletools.genops(pickled) if code.name == "GLOBAL"}
    assert {module for module in modules if not module.startswith(("numpy", "_codecs"))} == {"cudtw.estimators"}


def test_a_pickle_may_lack_a_later_parameter_but_not_be_of_a_later_format():
    state, model = cudtw.DTWDistances().fit(X).__getstate__(), object.__new__(cudtw.DTWDistances)
    del state["progress"]
    model.__setstate__(state)
    assert_close(model.transform(Y), cudtw.cdist_dtw(Y, X))
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        model.__setstate__(state | {"_format_version": 2})


def test_a_result_keeps_its_parameters_gradients():
    result = cudtw.signature_kernel_value_and_grad(X[0], Y[1], wrt=["rbf_scale"])
    pickled = pickle.dumps(result)
    assert b"cudtw._" not in pickled
    for copy in (pickle.loads(pickled), result._replace(value=0)):
        assert copy.parameter_grads == result.parameter_grads != {}


@each_release
@ON_ANY_GRID
def test_the_stored_modules_open(folder):
    pytest.importorskip("torch")
    pickled = (folder / "modules.pickle").read_bytes()
    assert b"cudtw.torch._" not in pickled
    modules, outputs = zip(*pickle.loads(pickled), strict=True)
    assert_close([float(module(*batches())) for module in modules], outputs)


@each_release
def test_a_stored_matrix_opens_and_an_unfinished_one_resumes(folder, tmp_path):
    pytest.importorskip("cudtw.distributed")
    expected = reference.all_pairs(reference.soft_dtw, X, X, TILED["gamma"])
    assert_close(cudtw.distributed.open_all_pairs(folder / "finished.zarr").compute(), expected)
    store = shutil.copytree(folder / "unfinished.zarr", tmp_path / "store")
    with pytest.raises(ValueError, match="lacks 1 of its 4 tiles"):
        cudtw.distributed.open_all_pairs(store)
    assert_close(cudtw.distributed.store_all_pairs(store=store, **TILED).compute(), expected)


@ON_ANY_GRID
@pytest.mark.parametrize("named", [{}, {"dyadic_order": 0}, {"solver": "finite_difference"}], ids=str)
def test_a_signature_store_of_format_1_resumes_with_its_own_solver(tmp_path, named):
    pytest.importorskip("cudtw.distributed")
    store, paths = (
        shutil.copytree(STORED / "0.1.0" / "unfinished_signature.zarr", tmp_path / "store"),
        [4 * x for x in X],
    )
    resume = partial(cudtw.distributed.store_all_pairs, "signature_gram", paths, store=store, add_time=True)
    for other in ({"solver": "auto"}, {"rtol": 1e-6}, {"dyadic_order": 1}):
        with pytest.raises(ValueError, match="different job"):
            resume(**other)
    assert_close(resume(**named).compute(), signature_reference.gram(paths, add_time=True))


@pytest.mark.parametrize("measure", ["cdist_dtw", "cdist_soft_dtw", "cdist_gak"])
def test_a_store_of_format_1_recorded_no_default(tmp_path, measure):
    pytest.importorskip("cudtw.distributed")
    expected = cudtw.distributed.store_all_pairs(measure, X, store=tmp_path).compute()
    group = json.loads((tmp_path / "zarr.json").read_text())
    header = group["attributes"]["cudtw"]
    header["format_version"], header["fingerprint"]["options"] = 1, {}
    (tmp_path / "zarr.json").write_text(json.dumps(group))
    assert_close(cudtw.distributed.store_all_pairs(measure, X, store=tmp_path).compute(), expected)
