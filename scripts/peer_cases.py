"""Writes tests/cases/elastic.json from what aeon, tslearn, dtw-python and librosa give. It needs those four."""

import json
from pathlib import Path

import aeon.distances as aeon
import librosa
import numpy as np
from dtw import dtw
from tslearn.metrics import frechet

# aeon's ERP and EDR are left out, since they differ from the papers.
AEON = {
    "msm": {"c": 0.2},
    "twe": {"nu": 0.01, "lmbda": 0.2},
    "lcss": {"epsilon": 0.7},
    "adtw": {"warp_penalty": 0.3},
    "wdtw": {"g": 0.2},
    "ddtw": {},
}
PATTERNS = ["symmetric1", "symmetric2", "asymmetric"]
PATTERNS += [f"{kind}P{slope}" for kind in ("symmetric", "asymmetric") for slope in ("05", "1", "2")]
random, cases = np.random.default_rng(0), []


def walk(length, channels):
    return (random.standard_normal((length, channels)).cumsum(axis=0) / 2).round(5)


def add(name, op, x, y, params, value, path=None, **more):
    case = {"id": name, "op": op, **more, "inputs": {"x": x.tolist(), "y": y.tolist()}, "params": params}
    cases.append(case | {"value": float(value)} | ({} if path is None else {"path": np.asarray(path).tolist()}))


for channels in (1, 3):
    x, y = walk(11, channels), walk(11 if channels == 1 else 14, channels)
    add(f"tslearn frechet {channels}", "distance", x, y, {}, frechet(x, y), metric="frechet")
    for metric, params in AEON.items():
        value = aeon.distance(x.T, y.T, metric, **params) ** (0.5 if metric.endswith("dtw") else 1)
        # aeon walks back to the least neighbour, which is the best path only if all steps into a cell cost the same.
        path = None
        if metric in ("wdtw", "ddtw"):
            path = np.add(aeon.alignment_path(x.T, y.T, metric, **params)[0], metric == "ddtw")
        add(f"aeon {metric} {channels}", "distance", x, y, params, value, path, metric=metric)

x, y, recording = walk(12, 2), walk(15, 2), walk(30, 2)
query = recording[8:20] + walk(12, 2) / 4
for steps in PATTERNS:
    divide_by = None if steps == "symmetric1" else "n" if steps.startswith("a") else "n+m"
    jobs = {"": (x, y, {}, {})}
    jobs[" banded"] = (
        x,
        y[:12],
        {"window_type": "sakoechiba", "window_args": {"window_size": 1}},
        {"sakoe_chiba_radius": 1},
    )
    if divide_by:
        jobs[" open end"] = x, recording, {"open_end": True}, {"slack": [0, 0, 0, 30]}
    if divide_by == "n":
        jobs[" open ends"] = (
            query.round(5),
            recording,
            {"open_begin": True, "open_end": True},
            {"slack": [0, 0, 30, 30]},
        )
    for name, (a, b, theirs, ours) in jobs.items():
        found = dtw(a, b, step_pattern=steps, **theirs)
        value, path = found.normalizedDistance if divide_by else found.distance, np.c_[found.index1, found.index2]
        add(f"dtw-python {steps}{name}", "steps", a, b, {"steps": steps, "divide_by": divide_by, **ours}, value, path)

for steps in ([[1, 1], [0, 1], [1, 0]], [[1, 1], [1, 2], [2, 1]]):
    totals, path = librosa.sequence.dtw(x.T, y.T, step_sizes_sigma=np.array(steps))
    add(f"librosa {steps}", "steps", x, y, {"steps": steps}, totals[-1, -1], path[::-1])

lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
(Path(__file__).parents[1] / "tests" / "cases" / "elastic.json").write_text(f"[\n{lines}\n]\n")
