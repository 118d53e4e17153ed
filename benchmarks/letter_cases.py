"""Alignments of proteins, and forced alignment."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax

import cudtw
from tests.reference import letters as reference
from tests.support import protein_families

from . import limits
from .cpu_cases import ONE_CORE, in_turns, ratio_row
from .harness import MIB, Case, Figure, Row, check_entries, fastest, in_both, peer_module, require_close, timed

LETTERS, GAPS = "ARNDCQEGHILKMFPSTWYV", {"gap_open": -11, "gap_extend": -1}
_PARASAIL = ("striped", "8"), ("striped", "16"), ("striped", "sat"), ("scan", "16")


def blosum() -> Any:
    from Bio.Align import substitution_matrices

    return substitution_matrices.load("BLOSUM62")


def proteins(count: int, length: int | None, seed: int) -> list[str]:
    """Of random letters. Without a length, theirs are log-normal, with a median of 300 and a mean of about 370."""
    random = np.random.default_rng(seed)
    lengths = np.full(count, length) if length else np.clip(random.lognormal(5.7, 0.65, count), 30, 5000).astype(int)
    return ["".join(random.choice(list(LETTERS), each)) for each in lengths]


def biopython(mode: str = "local") -> Callable[[str, str], float]:
    from Bio.Align import PairwiseAligner

    return PairwiseAligner(mode=mode, substitution_matrix=blosum(), open_gap_score=-11, extend_gap_score=-1).score


def from_stored_scores(a: str, b: str, **options: Any) -> float:
    scores = cudtw.substitution_scores(a, b, blosum())
    return cudtw.affine_alignment(scores, restrict_turns=True, device="cpu", **GAPS, **options)


def cells_of(A: list[str], B: list[str]) -> int:
    return sum(map(len, A)) * sum(map(len, B))


def on_gpu(name: str, length: int | None, target: int | None, dtype: str, **options: Any) -> Iterator[Row]:
    """Sequences of one length are tokens on the device, and the others are strings on the host."""
    import cupy

    A, B = [protein_families()[0] * 4] * 2 if "Pfam" in name else (proteins(1024, length, seed) for seed in (0, 1))
    given = [cupy.asarray([[*map(LETTERS.index, each)] for each in side], "u1") if length else side for side in (A, B)]
    run = partial(cudtw.cdist_sequences, *given, blosum(), dtype=dtype, device="cuda", **GAPS, **options)
    seconds, matrix = timed(run, 1, 5, cupy.cuda.Device().synchronize)
    truth = partial(from_stored_scores, **options) if "temperature" in options else biopython(**options)
    check_entries(cupy.asnumpy(matrix), truth, A, B)
    figure = Figure(seconds, cells := cells_of(A, B))
    if target is None:
        yield Row(name, figure)
    else:
        limit = limits.binding(limits.LETTERS[name], cells, 2 * length, seconds)
        yield Row(name, figure, f"{target:,} Gcell/s", cells / seconds >= target * 1e9, limit=limit)


def on_cpu(name: str, length: int | None, dtype: str) -> Iterator[Row]:
    """All the scores are exact, so both peers count in either precision. Biopython takes only the first rows."""
    A, B = (proteins(256, length, seed) for seed in (0, 1))
    score = biopython()
    jobs = {"cudtw": partial(cudtw.cdist_sequences, A, B, blosum(), dtype=dtype, **GAPS, **ONE_CORE)}
    jobs["Biopython"] = lambda: [[score(a, b) for b in B] for a in A[:4]]

    def by_profiles(parasail: Any, kind: str, bits: str) -> list[list[int]]:
        make, align = getattr(parasail, f"profile_create_{bits}"), getattr(parasail, f"sw_{kind}_profile_{bits}")
        return [[align(profile, b, 11, 1).score for b in B] for profile in (make(a, parasail.blosum62) for a in A)]

    if parasail := peer_module("parasail"):
        jobs |= {f"parasail, {kind} {bits}": partial(by_profiles, parasail, kind, bits) for kind, bits in _PARASAIL}
    (seconds, matrix), *others = in_turns(list(jobs.values()), 3)
    peers = {}
    for peer, (own_seconds, theirs) in zip(list(jobs)[1:], others, strict=True):
        require_close(matrix[: len(theirs)], np.array(theirs), 0)
        peers[peer] = Figure(own_seconds * cells_of(A, B) / cells_of(A[: len(theirs)], B), cells_of(A, B))
    ours = Figure(seconds, cells_of(A, B))
    yield ratio_row(name, ours, {"Biopython": peers.pop("Biopython")}, 20)
    yield ratio_row(f"{name}, parasail", ours, peers, 1)


def speech(frames: np.ndarray, dtype: str, classes: int = 32) -> tuple[np.ndarray, ...]:
    """Utterances with 14 letters a second, at 50 frames a second. Each letter is likely in a frame of its own."""
    random, counts = np.random.default_rng(0), frames * 14 // 50
    logits = random.standard_normal((len(frames), frames.max(), classes), np.float32)
    targets = random.integers(1, classes, (len(frames), counts.max()))
    logits[:, :, 0] += 2
    for own, target, length, count in zip(logits, targets, frames, counts, strict=True):
        own[np.sort(random.choice(length, count, replace=False)), target[:count]] += 6
    return log_softmax(logits, axis=2).astype(dtype), targets, frames, counts


def one_by_one(forced_align: Any, utterances: list[Any]) -> list[Any]:
    return [forced_align(*each)[0][0] for each in utterances]


def forced(name: str, frames: Any, has_peer: bool, dtype: str) -> Iterator[Row]:
    """Without the peer, the path must spell its target, and be that of the CPU."""
    import torch

    from cudtw.torch import forced_align

    log_probs, targets, frames, counts = arrays = speech(np.array(frames), dtype)
    log_probs, targets = (torch.as_tensor(each, device="cuda") for each in (log_probs, targets))
    torch.cuda.reset_peak_memory_stats()
    before, wait = torch.cuda.memory_allocated(), torch.cuda.synchronize
    seconds, (labels, _) = timed(partial(forced_align, log_probs, targets, frames, counts), 2, 5, wait)
    note, peers = f"{(torch.cuda.max_memory_allocated() - before) / MIB:,.0f} MiB", {}
    require_close(reference.spelt(labels[0].cpu()), arrays[1][0, : counts[0]], 0)
    if has_peer and (audio := peer_module("torchaudio.functional")):
        for place, device in (("GPU", "cuda"), ("CPU", "cpu")):
            given = [(log_probs[[at], : frames[at]], targets[[at], : counts[at]]) for at in range(len(frames))]
            run = partial(one_by_one, audio.forced_align, [[side.to(device) for side in each] for each in given])
            peer_seconds, theirs = timed(run, 1, 3, wait)
            # With totals in float32, on a long utterance it takes a slightly worse path here and there.
            alike = torch.cat([own[: len(other)] == other.cuda() for own, other in zip(labels, theirs, strict=True)])
            require_close(alike.double().mean().item(), 1, 0.01)
            peers[f"torchaudio on the {place}"] = Figure(peer_seconds)
    else:
        require_close(labels.cpu(), cudtw.forced_align(*arrays, device="cpu").labels, 0)
    yield Row(name, Figure(seconds), peer=fastest(peers), note=note)


def forced_on_cpu(name: str, dtype: str) -> Iterator[Row]:
    arrays = speech(np.array([180_000]), dtype)
    seconds, (labels, _) = timed(partial(cudtw.forced_align, *arrays, **ONE_CORE), 0, 1)
    require_close(reference.spelt(labels[0]), arrays[1][0], 0)
    yield Row(name, Figure(seconds), note="one run")


def named(cases: dict[str, Any]) -> dict[str, Case]:
    return {
        name: in_both(partial(case.func, name, *case.args, **case.keywords), "float32") for name, case in cases.items()
    }


GPU_CASES = named(
    {
        "letters_hard": partial(on_gpu, 256, 5710),
        "letters_smooth": partial(on_gpu, 256, 1500, temperature=3),
        "letters_global": partial(on_gpu, 256, None, mode="global"),
        "letters_global_smooth": partial(on_gpu, 256, None, mode="global", temperature=3),
        "letters_ragged": partial(on_gpu, None, None),
        "letters_ragged_smooth": partial(on_gpu, None, None, temperature=3),
        "letters_Pfam_smooth": partial(on_gpu, None, None, temperature=2),
        "forced_batch": partial(forced, np.linspace(1500, 250, 64, dtype=int), True),
        "forced_10_minutes": partial(forced, [30_000], True),
        "forced_hour": partial(forced, [180_000], False),
    }
)
CPU_CASES = named(
    {
        "cpu_proteins": partial(on_cpu, 256),
        "cpu_proteins_ragged": partial(on_cpu, None),
        "cpu_forced_hour": partial(forced_on_cpu),
    }
)
