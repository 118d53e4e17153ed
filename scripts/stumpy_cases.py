"""Writes tests/cases/stumpy.json from the matrix profiles that stumpy gives. It needs that package."""

import json
from pathlib import Path

import numpy as np
import stumpy

random = np.random.default_rng(0)


def walk(length):
    return random.standard_normal(length).cumsum().round(3)


def listed(values):
    """With null for NaN and inf."""
    return None if values is None else [float(each) if np.isfinite(each) else None for each in values]


gapped, two_constants, one_constant = walk(120), walk(130), walk(100)
gapped[50], two_constants[20:36], two_constants[80:95], one_constant[40:52] = np.nan, 1.5, -2, 3
lines = []
for name, x, other, window, normalize in [
    ("own", walk(120), None, 16, True),
    ("odd window", walk(100), None, 9, True),
    ("other", walk(100), walk(70), 12, True),
    ("plain", walk(100), None, 10, False),
    ("gap", gapped, None, 10, True),
    ("two constants", two_constants, None, 12, True),
    ("one constant", one_constant, None, 12, True),
]:
    profile = stumpy.stump(x, window, other, ignore_trivial=other is None, normalize=normalize)
    case = {"id": name, "x": listed(x), "other": listed(other), "window": window, "normalize": normalize}
    case |= {"distance": listed(profile[:, 0]), "index": profile[:, 1].astype(int).tolist()}
    lines.append(json.dumps(case, separators=(",", ":")))
(Path(__file__).parents[1] / "tests" / "cases" / "stumpy.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
