"""Builds the manual, whose gallery runs every example once, and holds each example to what its lesson claims."""

import importlib
import os
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread

from ..support import ROOT

PUBLIC_MODULES = "cudtw", "cudtw.torch", "cudtw.jax", "cudtw.plot", "cudtw.distributed"
CLAIMS = {}


def claim(check):
    """Of the example of the same name. It is given what that printed."""
    CLAIMS[check.__name__] = check
    return check


def numbers(pattern, printed):
    return [float(number) for number in re.findall(pattern.replace("#", r"(-?\d+(?:\.\d+)?)"), printed)]


@claim
def demo(printed):
    assert numbers("Rand index #", printed) == [1]
    motions, vowels = numbers(r"right \(#%", printed)
    assert min(motions, vowels) >= 95


@claim
def alignments(printed):
    euclidean, dtw, warped = numbers(": #", printed)
    assert 0 < warped < dtw < euclidean / 5


@claim
def elastic_measures(printed):
    euclidean, dtw, adtw, msm, lcss = numbers("#%", printed)
    assert euclidean + 5 < dtw < adtw and dtw + 10 < min(msm, lcss)


@claim
def soft_dtw(printed):
    sharp, middling, blurred = numbers("# pairs", printed)
    assert 143 <= sharp < middling / 2 < blurred / 4
    mean, hard, soft = numbers("leaves #", printed)
    assert hard < soft < mean / 2


@claim
def choose_clusters(printed):
    silhouettes, agreements = numbers("silhouette #", printed), numbers("Rand index #", printed)
    assert "Worth a look: 3 4\n" in printed
    assert silhouettes[1] == max(silhouettes) and agreements[1] < agreements[2] == 1


@claim
def long_table(printed):
    rows, gaps, countries = numbers("# (?:rows|missing|countries)", printed)
    assert rows > 10_000 and gaps > 0 and countries == 198
    clusters = re.findall(r"is in the cluster of (.+)", printed)
    assert clusters[::2] == clusters[1::2] and len(set(clusters)) == 3


@claim
def pipelines(printed):
    agglomerative, spectral = numbers("Rand index #", printed)
    (svc,) = numbers("#%", printed)
    assert min(agglomerative, spectral) > 0.6 and svc > 95


@claim
def recordings(printed):
    wide_beats = [50, 750, 1400, 2680, 3350, 4640, 5290, 5940, 6640]
    np.testing.assert_allclose(sorted(numbers("Match from #", printed)), wide_beats, atol=20)
    start, end, first, last = numbers("(?:from|to) #", printed[printed.index("Discord") :])
    assert start <= first <= last <= end


@claim
def forecast(printed):
    squared, warped = numbers("error #", printed), numbers("DTW #", printed)
    assert squared[0] < squared[1] and warped[1] < 0.6 * warped[0]
    plain, soft, real = numbers("roughness #", printed)
    assert max(plain, soft) < real, "the forecasts are saw-toothed"


@claim
def weak_alignment(printed):
    scripts, plain, aligned = numbers("#%", printed)
    assert scripts < 75 and aligned > max(88, plain + 4)


@claim
def signature_kernel(printed):
    within, between, right = numbers(": #", printed)
    assert within > between + 0.2 and right >= 95


@claim
def kernel_ridge(printed):
    signature, linear = numbers(r"R\^2 #", printed)
    assert signature > 0.85 and linear < 0.1


@claim
def generator(printed):
    before, after = numbers(r"MMD\^2 #", printed)
    assert before > 0.5 and after < 0.02
    before, after = numbers("p-value #", printed)
    assert before < 0.01 < after


@claim
def filtrations(printed):
    plain, higher, *alike = numbers("# with", printed)
    assert higher <= 0.01 and min(plain, *alike) > 0.1


@claim
def proteins(printed):
    assert numbers("score: #", printed) == [102]
    (right, wrong), (sure, unsure) = numbers(": #,", printed), numbers("probability #", printed)
    assert right > 2 * wrong and sure > 0.9 > 0.8 > unsure


@claim
def substitutions(printed):
    guessed, learnt, blosum62 = numbers("#%", printed)
    assert learnt > max(guessed + 3, blosum62 - 5)
    assert numbers("letters: #", printed)[0] > 0.5


@claim
def protein_matrix(printed):
    before, after = numbers("#%", printed)
    assert after > before + 3


def test_every_example_has_a_claim():
    assert set(CLAIMS) == {file.stem for file in ROOT.glob("examples/[!_]*.py")}


def test_the_demo_runs_as_a_command(device, tmp_path):
    command = [sys.executable, "-m", "examples.demo"]
    environment = {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = done.stdout
    assert re.match(r"Device: +" + ("cpu" if device == "cpu" else "cuda"), printed)
    demo(printed)
    assert "saved to clusters.png" in printed and imread(tmp_path / "clusters.png").std() > 0.05


def fresh_checkout(folder):
    """In which the gallery, which is written among the manual's sources, has never been built."""
    folder.mkdir()
    shutil.copytree(ROOT / "docs", folder / "docs", ignore=shutil.ignore_patterns("gallery"))
    for entry in ROOT.iterdir():
        if entry.name != "docs":
            (folder / entry.name).symlink_to(entry)
    return folder


# One test, since each worker that got a share of several would build the manual again.
def test_the_manual_builds_with_every_public_name_and_the_examples_bear_out_their_claims(tmp_path):
    pytest.importorskip("sphinx_gallery")
    docs, manual = fresh_checkout(tmp_path / "checkout") / "docs", tmp_path / "manual"
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", docs, manual]
    build = subprocess.run(command, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr

    reference = "".join(page.read_text() for page in manual.glob("reference/*.html"))
    public = {f"{module}.{name}" for module in PUBLIC_MODULES for name in importlib.import_module(module).__all__}
    assert not public - set(re.findall(r'<dt class="sig sig-object py" id="([\w.]+)"', reference))

    for name, check in CLAIMS.items():
        page = (docs / "gallery" / f"{name}.rst").read_text()
        printed = "".join(re.findall(r"sphx-glr-script-out\n\n \.\. code-block:: none\n\n((?: .*\n|\n)*)", page))
        assert "Warning" not in printed, name
        check(printed)
        pictures = list(docs.glob(f"gallery/images/sphx_glr_{name}_[0-9][0-9][0-9].png"))
        assert pictures and min(imread(picture)[..., :3].std() for picture in pictures) > 0.05, name


def test_each_committed_picture_comes_from_an_example():
    sources = runpy.run_path(ROOT / "docs" / "pictures.py")["PICTURES"]
    files = list(ROOT.glob("docs/pictures/*"))
    assert {file.stem for file in files} == {name for names in sources.values() for name in names}
    assert max(file.stat().st_size for file in files) < 100_000
    for example, names in sources.items():
        assert set(names) <= set(
            re.findall(r'save\(figure, "(\w+)"', (ROOT / "examples" / f"{example}.py").read_text())
        )
