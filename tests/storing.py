"""Writes this release's folder of tests/stored."""

import pickle
from pathlib import Path

import numpy as np

import cudtw

from .catalogue import LABELS, SERIES, output_of

STORED = Path(__file__).with_name("stored")
X = [np.array(series) / 4 for series in ([[0, 1], [2, 0], [3, 1]], [[1, 1], [0, 2], [0, 3], [1, 4]], [[2, 0], [4, 1]])]
Y = [series[::-1] + 0.125 for series in X]
TILED = {"measure": "cdist_soft_dtw", "X": X, "gamma": 0.5, "tile_size": 2}


def fitted_attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def output_of_new(model):
    return output_of(model, ["ACT", "GGTCA"] if isinstance(model, cudtw.SequenceGram) else Y)


def batches():
    import torch

    return [torch.tensor(np.stack([series[:2] for series in side])) for side in (X, Y)]


def write(folder):
    import torch

    folder.mkdir()
    models = [
        entry.target(**entry.own).fit(X, [0.5, 1, 3] if "Regressor" in entry.name else LABELS)
        for entry in SERIES
        if entry.kind == "estimator"
    ]
    for model in [*models, cudtw.SequenceGram(2 * np.eye(4) - 1, alphabet="ACGT").fit(["ACGT", "AGGTC", "TTA"])]:
        record = model, model.get_params(), fitted_attributes(model), output_of_new(model)
        (folder / f"{type(model).__name__}.pickle").write_bytes(pickle.dumps(record, 4))
    kinds = [getattr(cudtw.torch, name) for name in cudtw.torch.__all__]
    options = {"SoftDTW": {"gamma": 0.5, "divergence": True}, "Align": {"step_weights": [1, 1, 2]}}
    modules = [
        kind(**options.get(kind.__name__, {"add_time": True}))
        for kind in kinds
        if isinstance(kind, type) and issubclass(kind, torch.nn.Module)
    ]
    (folder / "modules.pickle").write_bytes(pickle.dumps([(each, float(each(*batches()))) for each in modules], 4))
    for name in ("finished.zarr", "unfinished.zarr"):
        cudtw.distributed.store_all_pairs(store=folder / name, **TILED)
    for array in ("done", "matrix"):
        (folder / "unfinished.zarr" / array / "c" / "1" / "1").unlink()


if __name__ == "__main__":
    write(STORED / cudtw.__version__)
