"""Tries the default signature solver on hard pairs against their exact kernels, and counts its misses and refusals.

A miss is a value outside the tolerance. `python -m benchmarks.signature_accuracy` takes about a quarter of an hour.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import cudtw
from tests import exact_signature

PAIRS_IN_A_BATCH = 100
SETTINGS = {
    "float32": {"dtype": "float32"},
    "float64": {"dtype": "float64"},
    "float64, rtol=1e-10": {"dtype": "float64", "rtol": 1e-10},
    "float32, normalised": {"dtype": "float32", "normalize": True},
}


def exact_batch(seed: int) -> tuple:
    kind = exact_signature.KINDS[seed % len(exact_signature.KINDS)]
    X, Y, options = exact_signature.hard_pairs(seed, kind, PAIRS_IN_A_BATCH, longest=150 if seed % 50 == 0 else 40)
    X, Y = ([path.astype(np.float32) for path in paths] for paths in (X, Y))
    cross, of_x, of_y = (
        np.array([exact_signature.kernel(*pair, **options) for pair in zip(*sides, strict=True)])
        for sides in ((X, Y), (X, X), (Y, Y))
    )
    with np.errstate(invalid="ignore"):  # where even long double fails, so must the solver
        return X, Y, options, cross, cross / np.sqrt(of_x) / np.sqrt(of_y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100_000)
    batches = parser.parse_args().pairs // PAIRS_IN_A_BATCH
    counts, worst = Counter(), dict.fromkeys(SETTINGS, 0.0)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for seed, (X, Y, options, raw, normalized) in enumerate(pool.map(exact_batch, range(batches))):
            for name, setting in SETTINGS.items():
                values = cudtw.signature_kernel(X, Y, check_finite=False, **options, **setting)
                exact, is_given = normalized if "normalize" in setting else raw, np.isfinite(values)
                errors = (abs(values - exact) / np.maximum(abs(exact), 1))[is_given] / setting.get("rtol", 1e-4)
                counts.update({(name, "misses"): np.sum(~(errors <= 1)), (name, "refusals"): np.isnan(values).sum()})
                counts.update({(name, "overflows"): np.isinf(values).sum()})
                worst[name] = max(worst[name], errors.max(initial=0))
                if not (errors <= 1).all():
                    print(f"A miss in batch {seed}, {name}: {errors.max():.2g} times the tolerance", flush=True)
    print(f"{batches * PAIRS_IN_A_BATCH:,} pairs\n\n| | Misses | Worst error, in tolerances | Refusals | Overflows |")
    for name in SETTINGS:
        misses, refusals, overflows = (counts[name, kind] for kind in ("misses", "refusals", "overflows"))
        print(f"| {name} | {misses:,} | {worst[name]:.2f} | {refusals:,} | {overflows:,} |")


if __name__ == "__main__":
    main()
