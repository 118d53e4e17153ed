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
