"""Prints the seconds that this process takes to import cudtw, and to call a function on a device."""

import importlib
import sys
import time


def main(device: str, function: str) -> None:
    start = time.perf_counter()
    cudtw = importlib.import_module("cudtw")
    importing = time.perf_counter() - start
    from tests import reference

    from .harness import peer_module, require_close, walks

    x, y = walks(16, 100), walks(16, 100, seed=1)
    local = [peer_module("cupy").asarray(side) if device == "cuda" else side for side in (x, y)]
    start = time.perf_counter()
    result = getattr(cudtw, function)(*local, device=device)
    last = (result[0] if isinstance(result, tuple) else result).ravel()[-1].item()
    calling = time.perf_counter() - start
    require_close(last, reference.soft_dtw(x[-1], y[-1]))
    print(importing, calling)


if __name__ == "__main__":
    main(*sys.argv[1:])
