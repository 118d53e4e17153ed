import re
import subprocess
import sys

from matplotlib.image import imread

from .support import ROOT


def test_the_demo(device, tmp_path):
    command = [sys.executable, "-m", "examples.demo", "--picture", tmp_path / "clusters.png"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert shown.startswith("Device: cpu" if device == "cpu" else "Device: cuda")
    assert float(re.search(r"mean soft-DTW (\S+),", shown)[1]) < -43.69
    assert [float(share) >= 95 for share in re.findall(r"right \((\S+)%\)", shown)] == [True, True]
    assert imread(tmp_path / "clusters.png").std() > 0.05
