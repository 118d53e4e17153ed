"""Tries the default signature solver on hard pairs against their exact kernels, and counts its misses and refusals.

A miss is a value outside the tolerance. `python -m benchmarks.signature_accuracy` takes half an hour of one core.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import cudtw
from tests.reference import exact_signature

PAIRS_IN_A_BATCH = 100
SETTINGS = {
    "float32": {"dtype": "float32"},
    "float64": {"dtype": "float64"},
    "float64, rtol=1e-10": {"dtype": "float64", "rtol": 1e-10},
    "float32, normalised": {"dtype": "float32", "normalize": True},
}


def errors_of_batch(seed: int) -> np.ndarray:
    """For each setting and pair, in tolerances: NaN if it is refused, and -1 if it overflows."""
    kind = exact_signature.KINDS[seed % len(exact_signature.KINDS)]
    X, Y, options = exact_signature.hard_pairs(seed, kind, PAIRS_IN_A_BATCH, longest=150 if seed % 50 == 0 else 40)
    X, Y = ([path.astype(np.float32) for path in paths] for paths in (X, Y))
    cross, of_x, of_y = (
        np.array([exact_signature.kernel(*pair, **options) for pair in zip(*sides, strict=True)])
        for sides in ((X, Y), (X, X), (Y, Y))
    )
    rows = []
    for setting in SETTINGS.values():
        values = cudtw.signature_kernel(X, Y, check_finite=False, n_jobs=1, **options, **setting)
        with np.errstate(invalid="ignore"):
            exact = cross / np.sqrt(of_x) / np.sqrt(of_y) if "normalize" in setting else cross
            errors = abs(values - exact) / np.maximum(abs(exact), 1) / setting.get("rtol", 1e-4)
        # Where even long double fails, a value is a miss.
        rows.append(np.select([np.isnan(values), np.isinf(values), np.isnan(errors)], [np.nan, -1, np.inf], errors))
    return np.array(rows, float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = options.first_seed + np.arange(options.pairs // PAIRS_IN_A_BATCH)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        errors = np.stack(list(pool.map(errors_of_batch, seeds.tolist())), axis=1)
    print("| Setting | Misses | Worst error, in tolerances | Refusals | Overflows |\n|---|---|---|---|---|")
    for name, own in zip(SETTINGS, errors, strict=True):
        misses, refusals, overflows = (np.count_nonzero(marks) for marks in (own > 1, np.isnan(own), own < 0))
        print(f"| {name} | {misses:,} | {np.nanmax(own):.2f} | {refusals:,} | {overflows:,} |")
    print("Seeds with misses:", seeds[(errors > 1).any(axis=(0, 2))].tolist())


if __name__ == "__main__":
    main()
