import re
import subprocess
import sys

import pytest
from matplotlib.image import imread

from .support import ROOT


def test_the_demo(device, tmp_path):
    command = [sys.executable, "-m", "examples.demo", "--picture", tmp_path / "clusters.png"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert shown.startswith("Device: cpu" if device == "cpu" else "Device: cuda")
    assert float(re.search(r"mean soft-DTW (\S+),", shown)[1]) < -43.69
    assert [float(share) >= 95 for share in re.findall(r"right \((\S+)%\)", shown)] == [True, True]
    assert imread(tmp_path / "clusters.png").std() > 0.05


def test_the_forecaster(tmp_path):
    pytest.importorskip("torch")
    command = [sys.executable, "-m", "examples.forecast", "--picture", tmp_path / "forecasts.png"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    plain, soft = (list(map(float, found)) for found in re.findall(r"error (\S+), mean DTW (\S+)", shown))
    assert plain[0] < soft[0] and soft[1] < 0.75 * plain[1]
    assert imread(tmp_path / "forecasts.png").std() > 0.05
