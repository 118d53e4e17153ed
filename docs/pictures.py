"""Redraws the pictures that the README and the guide show, by running the examples that they come from."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PICTURES = {
    "demo": ["clusters"],
    "alignments": ["warping"],
    "elastic_measures": ["elastic"],
    "soft_dtw": ["soft_alignment", "barycenters"],
    "pipelines": ["gak"],
    "recordings": ["search", "profile"],
    "forecast": ["forecasts"],
    "weak_alignment": ["steps"],
    "signature_kernel": ["signature"],
    "proteins": ["proteins"],
}


def redraw(example: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", f"examples.{example}"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        for name in PICTURES[example]:
            target = ROOT / "docs" / "pictures" / f"{name}.png"
            with Image.open(Path(folder) / target.name) as picture:  # a palette makes it about a third of the size
                picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
                    target, optimize=True
                )
            print(f"{target.relative_to(ROOT)}: {target.stat().st_size // 1000} KB")


if __name__ == "__main__":
    for example in sys.argv[1:] or PICTURES:
        redraw(example)
