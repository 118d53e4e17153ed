import os
import subprocess
import sys
import zipfile

import pytest

from cudtw._cuda.source import joined_source

from .support import ROOT


def test_the_wheel_carries_the_kernels_inside_the_package(tmp_path):
    pytest.importorskip("hatchling")
    # `build` makes the wheel from the sdist, so this covers both.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name} == {"cudtw"}
        archive.extractall(tmp_path / "site")
    code = "from cudtw._cuda import source; print(source.KERNELS); print(source.joined_source(), end='')"
    shown = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path / "site", capture_output=True, text=True, check=True
    )
    assert shown.stdout == f"{(tmp_path / 'site' / 'cudtw' / 'kernels').resolve()}\n{joined_source()}"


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
