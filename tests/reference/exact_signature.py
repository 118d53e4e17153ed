"""The exact signature kernel of piecewise linear paths, in long double. Shares no code with the product.

Segments are cut until no increment exceeds 1, and each cell takes a power series of a degree that leaves only the
rounding, which is 2,048 times less than float64's. Also here are the paths that make a solver fail.
"""

import ctypes
import functools
import math

import numpy as np

from ..emulator import CACHE, build, digest
from .signature import TRANSFORMS, radial, transformed

SOURCE = """
#include <vector>
using Row = std::vector<long double>;
extern "C" void solve(const long double* z, int n, int m, int count, long double* kernel) {
    Row inverse(2 * count, 1), first(count), power(count, 1), divided(count, 1);
    for (int k = 1; k < 2 * count; ++k) inverse[k] = inverse[k - 1] / k;
    first[0] = 1;
    std::vector<Row> tops(m, first);
    Row side = first, next[2] = {first, first};
    for (int i = 0; i < n; ++i) {
        side = first;
        for (int j = 0; j < m; ++j) {
            for (int a = 1; a < count; ++a) {
                power[a] = power[a - 1] * z[long(i) * m + j];
                divided[a] = power[a] * inverse[a];
            }
            side[0] = tops[j][0];  // two values for one corner would drift apart
            for (int edge = 0; edge < 2; ++edge) {
                const Row &along = edge ? side : tops[j], &across = edge ? tops[j] : side;
                for (int a = 0; a < count; ++a) {
                    long double sum = 0;
                    for (int k = count - 1; k >= 0; --k) sum += across[k] * inverse[a + k];
                    sum *= power[a];
                    for (int k = 1; k <= a; ++k) sum += along[k] * divided[a - k];
                    next[edge][a] = sum;
                }
            }
            tops[j].swap(next[0]), side.swap(next[1]);
        }
    }
    *kernel = 0;
    for (int k = count - 1; k >= 0; --k) *kernel += side[k] * inverse[k];
}
"""
KINDS = ("smooth", "rough", "spiky", "wide", "out and back", "few points", "turning")


@functools.cache
def _solver():
    CACHE.mkdir(parents=True, exist_ok=True)
    library = build(CACHE / f"exact-{digest(SOURCE)}.so", "-O2", "-shared", "-x", "c++", "-", source=SOURCE)
    solve = ctypes.CDLL(str(library)).solve
    solve.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p
    return solve


def of_increments(z):
    if z.size == 0:
        return np.longdouble(1)
    rows, columns = (np.ceil(np.sqrt(abs(z).max(axis=axis)) + 1e-9).astype(int) for axis in (1, 0))
    z = np.ascontiguousarray((z / rows[:, None] / columns).repeat(rows, axis=0).repeat(columns, axis=1))
    reach, count = 2 * float(max(abs(z.cumsum(axis=axis)).max() for axis in (0, 1))) + 1e-9, 4
    while count < 30 and count * math.log(reach) - 2 * math.lgamma(count + 1) > math.log(1e-22):
        count += 1
    kernel = np.zeros(1, np.longdouble)
    _solver()(z.ctypes.data, *z.shape, count, kernel.ctypes.data)
    return kernel[0]


def from_gram(gram):
    return of_increments(np.diff(np.diff(np.asarray(gram, np.longdouble), axis=0), axis=1))


def _raw(x, y, static_kernel, rbf_scale):
    if static_kernel == "linear":
        return of_increments(np.diff(x, axis=0) @ np.diff(y, axis=0).T)
    return from_gram(radial(static_kernel, ((x[:, None] - y) ** 2).sum(axis=2) / rbf_scale))


def _path(path, transforms):
    """The transforms work in float64, so what that cannot hold goes through them on its own."""
    path = np.asarray(path, np.longdouble)
    rounded, rest = path.astype(float), (path - path.astype(float)).astype(float)
    return transformed(rounded, **transforms).astype(np.longdouble) + transformed(rest, **transforms | {"end_time": 0})


def kernel(x, y, static_kernel="linear", rbf_scale=1.0, normalize=False, **transforms):
    assert transforms.keys() <= set(TRANSFORMS)
    x, y, static = _path(x, transforms), _path(y, transforms), (static_kernel, rbf_scale)
    value = _raw(x, y, *static)
    return value / np.sqrt(_raw(x, x, *static)) / np.sqrt(_raw(y, y, *static)) if normalize else value


def gram(X, Y=None, **options):
    return np.array([[kernel(x, y, **options) for y in (X if Y is None else Y)] for x in X], float)


def gradient(function, point):
    """By central differences, which long double leaves right to about 1e-11."""
    point, step = np.asarray(point, np.longdouble), np.longdouble(2) ** -21
    moves = step * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(function(point + move) - function(point - move)) / (2 * step) for move in moves]
    return np.array(slopes, float).reshape(point.shape)


def hard_path(random, kind, channels, longest=60):
    """Of any length, and of any size from harmless to beyond float64."""
    count = random.integers(2, 6) if kind == "few points" else random.integers(3, longest + 1)
    time, steps = np.linspace(0, 1, count)[:, None], random.standard_normal((count, channels))
    if kind == "smooth":
        path = np.sin(time * random.uniform(0, 20, channels) + random.uniform(0, 7, channels))
    elif kind == "spiky":
        path = steps.cumsum(axis=0) / 30 + (random.random((count, 1)) < 2 / count) * steps[::-1]
    elif kind == "out and back":
        turn = random.integers(1, count - 1)
        progress = np.interp(np.arange(count), [0, turn, count - 1], [0, 1, 0])[:, None]
        path = progress * steps[0] + random.choice([0, 0.3]) * progress**2 * steps[1]
    elif kind == "turning":
        path = np.sin(time * random.uniform(-12, 12) + np.pi / 2 * np.arange(channels) + random.uniform(0, 7))
    else:
        path = steps.cumsum(axis=0) if random.random() < 0.8 else steps
    extent = np.linalg.norm(path - path[0], axis=1).max()
    return path * (10 ** random.uniform(-0.7, 1.1) / max(extent, 1e-3)) + random.standard_normal(channels)


def hard_pairs(seed, kind, count, longest=60):
    """Ragged batches of one kind of path against any, of which some are near copies; and the kernel's options."""
    random = np.random.default_rng(seed)
    channels = 14 if kind == "wide" else int(random.integers(1, 4))
    X = [hard_path(random, kind, channels, longest) for _ in range(count)]
    others = [hard_path(random, random.choice([kind, random.choice(KINDS)]), channels, longest) for _ in X]
    Y = [x * random.choice([1, -1, 0.9]) if random.random() < 0.2 else y for x, y in zip(X, others, strict=True)]
    options = {"add_time": bool(random.random() < 0.3), "basepoint": bool(random.random() < 0.2)}
    if random.random() < 0.3:
        options |= {"static_kernel": "rbf", "rbf_scale": 10 ** random.uniform(-1, 1.5)}
    elif random.random() < 0.2:
        options |= {"static_kernel": f"matern{random.choice([32, 52])}", "rbf_scale": 10 ** random.uniform(-1, 1.5)}
    return X, Y, options
