"""Series of many channels, such as embeddings: on a GPU, and on one core beside the peers."""

from collections.abc import Iterator
from functools import partial

import cudtw
from tests import reference
from tests.support import relative_error

from .cpu_cases import against_peers
from .gpu_cases import by_torchdtw, on_gpu, rate_row
from .harness import Figure, Row, check_entries, in_both, require_close, walks
from .loss_cases import measured, on_one_thread, tensors
from .option_cases import cosine, last

_TARGETS = {128: 250, 768: 100}  # in Gcell/s, by the channels


def wide_gram(dtype: str) -> Iterator[Row]:
    for channels, target in _TARGETS.items():
        X, Y = (walks(128, 200, channels, dtype, seed) for seed in (0, 1))
        for name, cost in (("", "sqeuclidean"), (", cosine", "cosine")):
            seconds, matrix, mib = on_gpu(partial(cudtw.cdist_dtw, cost=cost), X, Y, warm_ups=3, repeats=11)
            check_entries(matrix, reference.dtw, X, Y, cost=cost)
            row = rate_row(f"wide_{channels}{name}", Figure(seconds, (128 * 200) ** 2), None, target)
            yield row._replace(peer=by_torchdtw(X, Y) if cost == "sqeuclidean" else None, note=f"{mib:,.0f} MiB")


def loss_embeddings(dtype: str) -> Iterator[Row]:
    x, y = tensors(16, 500, 1024, dtype)
    seconds, results, mib = measured(cosine, x, y.requires_grad_(), 51)
    found = results[0][-1], *last(x.grad, y.grad)
    error = max(map(relative_error, found, reference.soft_dtw_value_and_grad(*last(x, y), cost="cosine")))
    require_close(error, 0, 1e-5)
    note = f"{mib:,.0f} MiB, off by {error:.0e}; {on_one_thread(cosine, x, y)}"
    yield Row("loss_embeddings", Figure(seconds), "1.5 ms", seconds <= 1.5e-3, note=note)


def cpu_wide_gram(dtype: str) -> Iterator[Row]:
    for channels in _TARGETS:
        yield from against_peers(f"cpu_wide_{channels}", "dtw", (16, 200, channels), None, dtype)


GPU_CASES = {case.__name__: in_both(case, "float32") for case in (wide_gram, loss_embeddings)}
CPU_CASES = {"cpu_wide_gram": in_both(cpu_wide_gram)}
