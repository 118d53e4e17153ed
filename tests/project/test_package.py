"""The package as users install it. The fresh environments need the package index."""

import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tarfile
import zipfile

import pytest

import cudtw

from ..storing import STORED
from ..support import ROOT, run_python


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """`build` makes the wheel from the sdist."""
    pytest.importorskip("hatchling")
    run(sys.executable, "-m", "build", "--no-isolation", "-o", folder := tmp_path_factory.mktemp("dist"), ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


def as_repository(sdist, folder):
    """Of the files as they are now, committed or not."""
    with tarfile.open(sdist) as archive:
        archive.extractall(folder, filter="data")
    (source,) = folder.iterdir()
    for command in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit --no-gpg-sign -m test"):
        run("git", *command.split(), cwd=source)
    return f"git+file://localhost{source}"


def run_the_job(environment, *arguments):
    job = shutil.copy(ROOT / "tests" / "installed_job.py", environment.parent)
    return run(environment / "bin" / "python", "-I", job, *arguments, cwd=environment.parent)


def uv(*arguments, **options):
    return run(pytest.importorskip("uv").find_uv_bin(), *arguments, **options)


def installed(folder, *requirements, installer="uv"):
    uv("venv", "--python", sys.executable, environment := folder / "environment")
    if installer == "uv":
        uv("pip", "install", "--python", environment, *requirements, cwd=folder)
    else:
        run(sys.executable, "-m", "pip", "--python", environment, "install", "--no-compile", *requirements, cwd=folder)
    return environment


def test_the_wheel_carries_the_kernels_inside_the_package(built):
    with zipfile.ZipFile(built["wheel"]) as archive:
        names = {name for name in archive.namelist() if ".dist-info" not in name}
    kernels = {f"cudtw/{file.relative_to(ROOT)}" for file in ROOT.glob("kernels/**/*.*")}
    assert names == {"cudtw/py.typed", *kernels, *(str(file.relative_to(ROOT)) for file in ROOT.glob("cudtw/**/*.py"))}


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_fresh_install(built, tmp_path, installer, source):
    where = as_repository(built["sdist"], tmp_path / "source") if source == "git" else built[source].as_uri()
    assert run_the_job(installed(tmp_path, f"cudtw @ {where}", installer=installer)) == "2.0\n"


@pytest.mark.parametrize("cupy_version", ["==14.2.0", ""], ids=["oldest", "newest"])
@pytest.mark.parametrize("framework", ["torch", "jax"])
@pytest.mark.parametrize("major", [12, 13])
def test_a_framework_resolves_to_the_cuda_of_the_extra(built, major, framework, cupy_version):
    wanted = [f"cudtw[cuda{major},{framework}] @ {built['wheel'].as_uri()}", f"cupy-cuda{major}x{cupy_version}"]
    wanted += [f"jax[cuda{major}]"] * (framework == "jax")
    where = "--python", sys.executable, "--python-platform", "x86_64-manylinux_2_34"
    pins = uv("pip", "compile", *where, "--no-header", "--no-annotate", "-", input="\n".join(wanted))
    assert f"\n{framework}==" in pins and "nvidia-cudnn" in pins  # which only a framework's build for CUDA needs
    assert set(re.findall(r"-cu(?:da)?(\d\d)", pins)) == {str(major)}


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest NumPy has no wheel")
def test_a_fresh_install_of_the_wheel_on_the_oldest_versions(built, tmp_path):
    oldest = run(sys.executable, ROOT / "scripts" / "oldest.py", "dask", "plot", "progress").split()
    environment = installed(tmp_path, f"cudtw[dask,plot,progress] @ {built['wheel'].as_uri()}", *oldest)
    shown = run_the_job(environment, "everything", "extras", STORED / "0.1.0")
    assert shown.startswith("2.0\nDevice:  cpu\nWhy:     CuPy is not installed")
    assert "numpy:   2.0.0" in shown and "torch:   not installed" in shown


def test_the_wheel_on_a_gpu(cupy, built, tmp_path):
    """It borrows this environment's other packages, since CUDA's take gigabytes."""
    run(sys.executable, "-m", "venv", "--without-pip", environment := tmp_path / "environment")
    run(sys.executable, "-m", "pip", "--python", environment, "install", "--no-deps", "--no-index", built["wheel"])
    own = sysconfig.get_path("purelib", "venv", {"base": environment})
    with open(f"{own}/borrowed.pth", "w") as file:
        file.write("\n".join(site.getsitepackages()))
    assert "Device:  cuda:0, NVIDIA" in run_the_job(environment, "everything", STORED / "0.1.0")


def test_show_config_says_which_device_and_why(device, monkeypatch, capsys):
    def shown(variable):
        monkeypatch.setenv("CUDTW_DEVICE", variable)
        cudtw.show_config()
        return capsys.readouterr().out

    assert shown("cpu").startswith("Device:  cpu\nWhy:     CUDTW_DEVICE is 'cpu'.\n")
    assert "a call will fail\nWhy:     CUDTW_DEVICE must be" in shown("gpu")
    assert "a call will fail\nWhy:     A GPU is needed" in shown("cuda:99")
    if device == "gpu":
        assert shown("").startswith("Device:  cuda:0, NVIDIA") and "CuPy finds this GPU" in shown("")
        hidden = run_python("import cudtw; cudtw.show_config()", CUDA_VISIBLE_DEVICES="")
        assert hidden.startswith("Device:  cpu\nWhy:     CUDA finds no GPU")


def test_the_workflow_calls_the_ci_script():
    workflow = pytest.importorskip("yaml").safe_load((ROOT / ".github" / "workflows" / "ci.yml").read_text())
    assert {"run": ".ci/run"} in workflow["jobs"]["test"]["steps"] and os.access(ROOT / ".ci" / "run", os.X_OK)


@pytest.mark.parametrize(
    ("driver", "capability", "extras"),
    [
        ("13.0", "9.0", "plot,cuda13"),
        ("13.0", "7.0", "plot,cuda12"),
        ("12.4", "8.6", "plot,cuda12"),
        ("11.8", "8.6", "plot"),
    ],
)
def test_make_installs_the_cupy_that_suits_the_driver(tmp_path, driver, capability, extras):
    header = f"| NVIDIA-SMI 580.1    Driver Version: 580.1    CUDA Version: {driver}  |"
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n[ $# = 0 ] && echo '{header}' || echo {capability}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = ["make", "--dry-run", "--always-make", "demo"]
    shown = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True)
    assert f'".[{extras}]"' in shown.stdout
