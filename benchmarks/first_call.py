"""Prints the seconds that this process takes to import cudtw, and to make its first call on a device."""

import importlib
import sys
import time


def main(device: str, dtype: str, name: str) -> None:
    start = time.perf_counter()
    cudtw = importlib.import_module("cudtw")
    importing = time.perf_counter() - start
    from tests import reference

    from .harness import peer_module, require_close, walks

    x, y = walks(16, 100).astype(dtype), walks(16, 100, seed=1).astype(dtype)
    local = [peer_module("cupy").asarray(side) if device == "cuda" else side for side in (x, y)]
    labels = x[:, -1, 0] > x[:, 0, 0]
    start = time.perf_counter()
    if name[0].isupper():  # with the import of scikit-learn
        model = getattr(cudtw, name)(device=device).fit(x, labels)
    else:
        result = getattr(cudtw, name)(*local, device=device)
        last = (result[0] if isinstance(result, tuple) else result).ravel()[-1].item()
    calling = time.perf_counter() - start
    if name.endswith("SVC"):
        require_close(model.score(x, labels) > 0.8, 1)
    elif name.endswith("KMeans"):
        distance = reference.soft_dtw if "Soft" in name else reference.dtw
        require_close(model.labels_, reference.all_pairs(distance, x, model.cluster_centers_).argmin(axis=1))
    else:
        require_close(last, (reference.soft_dtw if "soft" in name else reference.dtw)(x[-1], y[-1]))
    print(importing, calling)


if __name__ == "__main__":
    main(*sys.argv[1:])
