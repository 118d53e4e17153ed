"""The signature kernel's formulas in plain float64, on whole grids. Shares no code with the product."""

from math import factorial

import numpy as np

from . import all_pairs, bordered, diagonals, each_pair, squared_distances, table

TRANSFORMS = ("lead_lag", "add_time", "end_time", "basepoint")
# The coefficients of z and z^2 in A, and then in B.
STENCILS = {"second": (1 / 2, 1 / 12, 0.0, -1 / 12), "naive": (0.0, 0.0, -1.0, 0.0), "midpoint": (1 / 2, 0.0, 0.0, 0.0)}


def transformed(path, lead_lag=False, add_time=False, end_time=1.0, basepoint=False):
    path = table(path)
    if lead_lag:
        twice = np.repeat(path, 2, axis=0)
        path = np.hstack([twice[:-1], twice[1:]])
    if add_time:
        path = np.column_stack([path, np.linspace(0, end_time, len(path))])
    return np.vstack([np.zeros(path.shape[1]), path]) if basepoint else path


def radial(name, squares):
    """From the squared distances over rbf_scale."""
    if name == "rbf":
        return np.exp(-squares)
    r = np.sqrt({"matern32": 6, "matern52": 10}[name] * squares)
    return (1 + r + (name == "matern52") * r**2 / 3) * np.exp(-r)


def static_gram(x, y, static_kernel="linear", rbf_scale=1.0):
    # Increments do not see the linear kernel's offsets, which would cost digits.
    return (
        (x - x[0]) @ (y - y[0]).T
        if static_kernel == "linear"
        else radial(static_kernel, squared_distances(x, y) / rbf_scale)
    )


def refined_increments(gram, dyadic_order):
    rows, columns = 2 ** np.broadcast_to(dyadic_order, 2)
    return np.diff(np.diff(gram, axis=1), axis=0).repeat(rows, axis=0).repeat(columns, axis=1) / (rows * columns)


@np.errstate(invalid="ignore", over="ignore")
def _grid(A, B):
    a, b = bordered(A), bordered(B)
    K = np.ones(len(a))
    for here, diag, up, left in diagonals(*A.shape):
        K[here] = a[here] * (K[left] + K[up]) - b[here] * K[diag]
    return K.reshape(np.add(A.shape, 1))


@np.errstate(invalid="ignore", over="ignore")
def _adjoint(A, B):
    a, b = bordered(A), bordered(B)
    L = np.zeros(len(a))
    L[-1] = 1
    for here, diag, up, left in reversed(list(diagonals(*A.shape))):
        L[left] += a[here] * L[here]
        L[up] += a[here] * L[here]
        L[diag] -= b[here] * L[here]
    return L.reshape(np.add(A.shape, 1))


def _factors(z, stencil):
    a1, a2, b1, b2 = STENCILS[stencil]
    return 1 + a1 * z + a2 * z * z, 1 + b1 * z + b2 * z * z


def _power_series(r, degree):
    a, k = np.ogrid[: degree + 1, : degree + 1]
    f = np.array([float(factorial(n)) for n in range(2 * degree + 1)])
    same, other = np.where((k >= 1) & (k <= a), f[k] / (f[a] * f[abs(a - k)]), 0), f[k] / (f[a] * f[a + k])
    p = unit = np.eye(degree + 1)[0]
    above = [unit] * max(r.shape[1], 1)
    for row in r:
        p = unit
        for j, z in enumerate(row):
            S, T = same * z ** abs(a - k), other * z**a
            p, above[j] = S @ p + T @ above[j], S @ above[j] + T @ p
    return (p.sum() + above[-1].sum()) / 2


def _levels(r, depth, order):
    def before(terms, axis):
        return np.cumsum(terms, axis) - terms

    R, levels = {(1, 1): r}, [1.0]
    for _ in range(depth):
        levels.append(sum(R.values()).sum())
        following = {(1, 1): r * before(before(sum(R.values()), 0), 1)}
        for (a, b), terms in R.items():
            for key, term in (((a + 1, 1), before(terms, 1)), ((1, b + 1), before(terms, 0)), ((a + 1, b + 1), terms)):
                if max(key) <= order:
                    following[key] = following.get(key, 0) + r / (key[0] * key[1]) * term
        R = following
    return np.array(levels)


def _solved(gram, solver="finite_difference", dyadic_order=0, stencil="second", degree=6, depth=4, order=None):
    """The truncated kernel's levels, or another's value as its only one."""
    z = refined_increments(np.asarray(gram, np.float64), dyadic_order)
    if solver == "truncated":
        return _levels(z, depth, order or depth)
    return np.array([_power_series(z, degree) if solver == "polynomial" else _grid(*_factors(z, stencil))[-1, -1]])


def from_gram(gram, **options):
    return _solved(gram, **options).sum()


def _normalized(xy, xx, yy, normalize):
    if normalize == "levels":
        return np.mean([a / np.sqrt(b * c) if b > 0 and c > 0 else 0 for a, b, c in zip(xy, xx, yy, strict=True)])
    return xy.sum() / (np.sqrt(xx.sum()) * np.sqrt(yy.sum()))


def _split(options):
    return {name: options.pop(name) for name in TRANSFORMS if name in options}


def kernel(x, y, static_kernel="linear", rbf_scale=1.0, dyadic_order=0, normalize=False, **options):
    transforms = _split(options)
    x, y = transformed(x, **transforms), transformed(y, **transforms)
    pairs = [(x, y), (x, x), (y, y)][: 3 if normalize else 1]
    solved = [
        _solved(static_gram(*pair, static_kernel, rbf_scale), dyadic_order=dyadic_order, **options) for pair in pairs
    ]
    return _normalized(*solved, normalize) if normalize else solved[0].sum()


def gram(X, Y=None, **options):
    matrix = all_pairs(kernel, X, X if Y is None else Y, **options)
    return (matrix + matrix.T) / 2 if Y is None else matrix


def from_gram_gradient(gram, dyadic_order=0, stencil="second"):
    z, (a1, a2, b1, b2) = refined_increments(np.asarray(gram, np.float64), dyadic_order), STENCILS[stencil]
    K, L = _grid(*_factors(z, stencil)), _adjoint(*_factors(z, stencil))
    dz = L[1:, 1:] * ((a1 + 2 * a2 * z) * (K[1:, :-1] + K[:-1, 1:]) - (b1 + 2 * b2 * z) * K[:-1, :-1])
    (rows, columns), (n, m) = 2 ** np.broadcast_to(dyadic_order, 2), np.shape(gram)
    dr = dz.reshape(n - 1, rows, m - 1, columns).mean(axis=(1, 3))
    return K[-1, -1], np.diff(np.diff(np.pad(dr, 1), axis=0), axis=1)


def _raw_derivatives(x, y, static_kernel, rbf_scale, **options):
    G = static_gram(x, y, static_kernel, rbf_scale)
    value, H = from_gram_gradient(G, **options)
    if static_kernel == "linear":
        return value, H @ (y - y[0]), H.T @ (x - x[0]), 0.0
    assert static_kernel == "rbf"
    W = H * G * 2 / rbf_scale
    in_x, in_y = W @ y - W.sum(axis=1)[:, None] * x, W.T @ x - W.sum(axis=0)[:, None] * y
    return value, in_x, in_y, (W * squared_distances(x, y)).sum() / (2 * rbf_scale)


def _untransformed(gradient, path, lead_lag=False, basepoint=False, **_):
    (n, channels), result = table(path).shape, np.zeros(table(path).shape)
    sources = transformed(np.arange(n), lead_lag=lead_lag).astype(int)
    for copy, source in enumerate(sources.T):
        np.add.at(result, source, gradient[basepoint:, copy * channels : (copy + 1) * channels])
    return result


def derivatives(x, y, static_kernel="linear", rbf_scale=1.0, normalize=False, **options):
    """The value, and its gradients in x, y and rbf_scale."""
    transforms = _split(options)
    a, b = transformed(x, **transforms), transformed(y, **transforms)
    value, in_x, in_y, in_scale = _raw_derivatives(a, b, static_kernel, rbf_scale, **options)
    if normalize:
        xx, yy = (_raw_derivatives(path, path, static_kernel, rbf_scale, **options) for path in (a, b))
        norm = np.sqrt(xx[0]) * np.sqrt(yy[0])
        value = value / norm
        in_x = in_x / norm - value / 2 * (xx[1] + xx[2]) / xx[0]
        in_y = in_y / norm - value / 2 * (yy[1] + yy[2]) / yy[0]
        in_scale = in_scale / norm - value / 2 * (xx[3] / xx[0] + yy[3] / yy[0])
    return value, _untransformed(in_x, x, **transforms), _untransformed(in_y, y, **transforms), in_scale


def gram_vjp(X, Y, cotangent, **options):
    """The gradients in each path of X, each of Y, and rbf_scale."""
    if Y is None:
        first, second, in_scale = gram_vjp(X, X, (cotangent + cotangent.T) / 2, **options)
        return [a + b for a, b in zip(first, second, strict=True)], None, in_scale
    grad_X, grad_Y, in_scale = [0] * len(X), [0] * len(Y), 0
    results = each_pair(derivatives, X, Y, **options)
    for ((i, j), weight), (_, in_x, in_y, own) in zip(np.ndenumerate(cotangent), results, strict=True):
        grad_X[i], grad_Y[j], in_scale = grad_X[i] + weight * in_x, grad_Y[j] + weight * in_y, in_scale + weight * own
    return grad_X, grad_Y, in_scale


def _within(matrix, unbiased):
    return matrix[~np.eye(len(matrix), dtype=bool)].mean() if unbiased else matrix.mean()


def mmd2(X, Y, unbiased=True, gram=gram, **options):
    return sum(_within(gram(Z, **options), unbiased) for Z in (X, Y)) - 2 * gram(X, Y, **options).mean()


def score(X, Y, gram=gram, **options):
    return _within(gram(X, **options), True) - 2 * gram(X, Y, **options).mean(axis=0)


def higher_order_gram(
    X,
    Y=None,
    regularization=1e-3,
    centered=False,
    time_step=0.0,
    outer_static_kernel="rbf",
    outer_rbf_scale=1.0,
    outer_dyadic_order=0,
    normalize=False,
    **options,
):
    transforms, is_square = _split(options), Y is None
    X, Y = ([transformed(path, **transforms) for path in Z] for Z in (X, X if is_square else Y))
    outer = {name: options[name] for name in ("solver", "stencil", "degree", "depth", "order") if name in options}

    def first(A, B, points=None):
        K = all_pairs(kernel, [path[:points] for path in A], [path[:points] for path in B], **options)
        return (np.eye(len(A)) - centered / len(A)) @ K @ (np.eye(len(B)) - centered / len(B))

    def embedded(Z):
        prefixes = [first(Z, Z, points + 1) for points in range(max(map(len, Z)))]
        W = np.array([np.linalg.inv(K + regularization * np.eye(len(Z))) @ K for K in prefixes])
        return Z, W, np.einsum("psi,st,pti->ip", W, prefixes[-1], W), time_step * np.arange(len(W))

    def second(left, right):
        (A, W, u, s), (B, V, v, t) = left, right
        c = np.einsum("psi,st,qtj->ijpq", W, first(A, B), V, optimize=True)
        distances = u[:, None, :, None] + v[None, :, None, :] - 2 * c + (s[:, None] - t) ** 2
        G = c + np.outer(s, t) if outer_static_kernel == "linear" else np.exp(-distances / outer_rbf_scale)
        return np.array([[_solved(each, dyadic_order=outer_dyadic_order, **outer) for each in row] for row in G])

    x, y = embedded(X), embedded(Y)
    xy = second(x, y)
    matrix = xy.sum(axis=2)
    if normalize:
        xx, yy = second(x, x), second(y, y)
        matrix = all_pairs(
            lambda i, j: _normalized(xy[i, j], xx[i, i], yy[j, j], normalize), range(len(X)), range(len(Y))
        )
    return (matrix + matrix.T) / 2 if is_square else matrix
