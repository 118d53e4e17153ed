"""What a user does first. It runs from outside the checkout, in an environment that has only the package."""

import pickle
import sys
from pathlib import Path

import numpy as np

import cudtw


def main():
    package = Path(cudtw.__file__).parent
    assert (
        package.is_relative_to(sys.prefix)
        and (package / "py.typed").exists()
        and any(package.glob("kernels/cuda/*.cu"))
    )

    signs, times = np.tile([1, -1], 20), np.linspace(0, 1, 200)
    X = [sign * np.exp(-200 * (times[: 160 + place] - 0.3 - place / 200) ** 2) for place, sign in enumerate(signs)]
    nearest = np.argsort(cudtw.cdist_dtw(X), axis=1)[:, 1]
    assert (signs[nearest] == signs).all()
    print(cudtw.dtw([0, 0, 3], [0, 5]))

    if "everything" in sys.argv:
        cudtw.show_config()
        assert cudtw.SoftDTWKMeans(2, init=X[:2], max_iter=1).fit_predict(X[:8]).tolist() == [0, 1] * 4
        assert cudtw.SignatureKernelSVC().fit(X[:8], signs[:8]).score(X[8:], signs[8:]) == 1
        stored = Path(sys.argv[-1])
        assert pickle.loads((stored / "DTWNeighborsClassifier.pickle").read_bytes())[0].classes_.tolist() == ["a", "b"]

    if "extras" in sys.argv:
        matrix = cudtw.distributed.store_all_pairs("cdist_dtw", X[:5], store="tiles", tile_size=2, progress=True)
        assert (matrix.compute() == cudtw.cdist_dtw(X[:5])).all()
        assert cudtw.distributed.open_all_pairs(stored / "finished.zarr").compute().shape == (3, 3)
        cudtw.plot.plot_clusters(X[:4], signs[:4]).flat[0].figure.savefig("clusters.png")


if __name__ == "__main__":
    main()
