"""Alignments of letters, against Biopython and against a list of all alignments."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw import cdist_sequences, sequence_path, sequence_score
from cudtw._input.devices import home_engine
from cudtw._measures.letters import twins

from ..conftest import use_backend
from ..contracts.test_memory import least_budget
from ..reference import letters as reference
from ..support import assert_close, assert_same

BLOSUM = substitution_matrices.load("BLOSUM62")
GAPS = {"gap_open": -11, "gap_extend": -1}
DNA = {"matrix": 5 * np.eye(4) - 3, "alphabet": "ACGT", "gap_open": -5, "gap_extend": -2}
MODES = ["local", "global", "semiglobal"]
each_mode = pytest.mark.parametrize("mode", MODES)


def proteins(seed, lengths, letters="ARNDCQEGHILKMFPSTWYV"):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(letters), length)) for length in lengths]


def relative(seed, sequence):
    """With changed letters, and stretches that are left out or doubled."""
    random, parts = np.random.default_rng(seed), [sequence[at : at + 4] for at in range(0, len(sequence), 4)]
    changed = "".join(part * random.choice(3, p=[0.1, 0.8, 0.1]) for part in parts) + "W"
    return "".join(random.choice(list("ARND")) if random.random() < 0.2 else letter for letter in changed)


def some_pairs():
    A, B = proteins(0, (90, 1, 1, 30, 140, 70, 25, 25), "ARNDCW"), proteins(1, (140, 1, 9, 2, 33), "ARNDCW")
    return A, [*B, *(relative(*each) for each in enumerate(A[5:]))]


def aligner(mode, gap_open, gap_extend, matrix=BLOSUM):
    options = {"substitution_matrix": matrix, "open_gap_score": gap_open, "extend_gap_score": gap_extend}
    ends = {"end_gap_score": 0} if mode == "semiglobal" else {}
    return PairwiseAligner(mode="local" if mode == "local" else "global", **options, **ends)


def dense(a, b, mode, gap_open=-11, gap_extend=-1, matrix=BLOSUM, **options):
    scores, gaps = cudtw.substitution_scores(a, b, matrix), {"gap_open": gap_open, "gap_extend": gap_extend}
    return cudtw.affine_alignment(scores, mode=mode, restrict_turns=True, device="cpu", **gaps, **options)


@pytest.fixture(params=["emulated", "gpu"])
def sweeps_twins(request, monkeypatch):
    """Even a small job takes two sequences at a time. Gives the calls that did."""
    use_backend(request, monkeypatch)
    if not home_engine(0).has_paired_integers:
        pytest.skip("needs a GPU with pairs of 16-bit integers")
    calls, scores = [], twins.scores
    monkeypatch.setattr(twins, "_LEAST_CELLS", 0)
    monkeypatch.setattr(twins, "scores", lambda call, *rest: calls.append(call) or scores(call, *rest))
    return calls


@pytest.mark.memcheck
@pytest.mark.parametrize("gaps", [(-11, -1), (-4, -4), (0, 0), (-10, -0.5), (-1024, -1024)], ids=str)
def test_two_sequences_at_a_time(sweeps_twins, gaps):
    (A, B), options = some_pairs(), {"gap_open": gaps[0], "gap_extend": gaps[1]}
    for first, second in ((A, B), (A[:7], None), (B, None), (proteins(2, (9, 700)), proteins(3, (600,)))):
        expected = np.array([[aligner("local", *gaps).score(a, b) for b in second or first] for a in first])
        assert_same(cdist_sequences(first, second, BLOSUM, **options), expected)
    assert len(sweeps_twins) == 4


@pytest.mark.memcheck
def test_scores_beyond_16_bits_are_exact_and_spare_their_twins(sweeps_twins):
    """The limit is between 248 and 249 matches, and a half overflows at 250."""
    A = ["A" * 300, "AC" * 140, "C" * 270, "A" * 251, "A" * 250, "A" * 249, "A" * 248, "CA" * 9]
    options = {"matrix": 254 * np.eye(2) - 127, "alphabet": "AC", "gap_open": -200, "gap_extend": -50}
    expected = np.array([sequence_score([a] * len(A), A, device="cpu", **options) for a in A])
    assert expected[0, 0] == 300 * 127
    for B in (None, list(A)):
        assert_same(cdist_sequences(A, B, **options), expected)
    assert len(sweeps_twins) == 2


def test_free_end_gaps(backend):
    a, b = "TTTTTGACCAGT", "CACCAGTGGGGG"
    assert [sequence_score(a, b, mode=mode, **DNA) for mode in MODES] == [12, -17, 9]
    scores = cudtw.substitution_scores(a, b, DNA["matrix"], "ACGT")
    assert cudtw.affine_alignment(scores, gap_open=-5, gap_extend=-2, mode="semiglobal", temperature=0) == 9


@pytest.mark.memcheck
@each_mode
@pytest.mark.parametrize("gaps", [(-11, -1), (-4, -4), (-1, -3), (0, 0), (-0.5, -0.1), (-0.3, -0.3)], ids=str)
def test_best_scores_and_paths_are_biopythons(backend, mode, gaps):
    (A, B), options = some_pairs(), {"gap_open": gaps[0], "gap_extend": gaps[1], "mode": mode}
    expected = np.array([[aligner(mode, *gaps).score(a, b) for b in B] for a in A])
    assert_same(cdist_sequences(A, B, BLOSUM, **options), expected)
    assert_same(sequence_score(A, B, BLOSUM, **options), expected.diagonal())
    paths, values = sequence_path(A, B, BLOSUM, **options)
    assert_same(values, expected.diagonal())
    for path, a, b, value in zip(paths, A, B, values, strict=True):
        assert_close(reference.score_of_path(path, cudtw.substitution_scores(a, b, BLOSUM), mode, *gaps), value)
        assert mode != "local" or len(path) == 0 or (path[[0, -1]] >= 0).all()


@given(
    st.text("ACGT", min_size=1, max_size=30),
    st.text("ACGT", min_size=1, max_size=30),
    st.sampled_from(MODES),
    st.tuples(*[st.integers(-12, 0).map(lambda each: each / 2)] * 2),
    st.integers(0, 99),
)
def test_any_matrix_and_gaps(a, b, mode, gaps, seed):
    matrix = substitution_matrices.Array("ACGT", 2, np.random.default_rng(seed).integers(-9, 5, (4, 4)))
    options = {"gap_open": gaps[0], "gap_extend": gaps[1], "mode": mode}
    path, value = sequence_path(a, b, matrix, **options)
    assert value == sequence_score(a, b, matrix, **options) == aligner(mode, *gaps, matrix).score(a, b)
    assert reference.score_of_path(path, cudtw.substitution_scores(a, b, matrix), mode, *gaps) == value


@pytest.mark.memcheck
@each_mode
def test_a_temperature_counts_each_alignment_once(backend, mode):
    A, B, gaps = proteins(2, (1, 5, 3)), proteins(3, (6, 1, 4)), {"gap_open": -3, "gap_extend": -1}
    scores = [[cudtw.substitution_scores(a, b, BLOSUM) for b in B] for a in A]
    expected = [[reference.smooth_score(each, mode, **gaps, temperature=2.5) for each in row] for row in scores]
    for dtype, tolerance in (("f8", 1e-12), ("f4", 1e-5)):
        found = cdist_sequences(A, B, BLOSUM, mode=mode, temperature=2.5, dtype=dtype, **gaps)
        assert found.dtype == dtype
        assert_close(found, expected, tolerance)
    assert_close(dense(A[1], B[0], mode, **gaps, temperature=2.5), expected[1][0])


@pytest.mark.memcheck
@pytest.mark.parametrize("temperature", [1e-3, 0.1, 0.5, 3, 1e4])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-11), ("f4", 1e-5)])
def test_sums_that_leave_the_range_of_either_type(backend, temperature, dtype, tolerance):
    A = [*proteins(4, (150, 40, 3)), "W" * 90, "P"]
    found = cdist_sequences(A, None, BLOSUM, temperature=temperature, dtype=dtype, **GAPS)
    assert_close(found, [[dense(a, b, "local", temperature=temperature) for b in A] for a in A], tolerance)
    assert_same(sequence_score(A[2], A[1], BLOSUM, temperature=temperature, dtype=dtype, **GAPS), found[2, 1])


@each_mode
@pytest.mark.parametrize("scale", [1e-30, 1e20])
def test_scores_of_any_size(device, mode, scale):
    (a, b), gaps = proteins(5, (40, 50)), {name: scale * gap for name, gap in GAPS.items()}
    for temperature in (0, 2):
        found = sequence_score(a, b, BLOSUM * scale, mode=mode, temperature=temperature * scale, **gaps)
        assert_close(found / scale, dense(a, b, mode, temperature=temperature))


def test_totals_beyond_float32(device):
    a, big = "ACGT" * 300 + "A", DNA | {"matrix": DNA["matrix"] + 100_001 * np.eye(4)}
    assert sequence_score(a, a, **big) == sequence_path(a, a, **big).value == 100_003 * 1201


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_long_sum_keeps_its_digits(device, dtype):
    count = 1_000_000
    found = sequence_score("A" * count, "C", temperature=1, dtype=dtype, **DNA)
    assert_close(found, np.log(count) - 3, 1e-6)


@each_mode
def test_forbidden_gaps_and_matches(device, mode):
    matrix, (A, B) = BLOSUM.copy(), (proteins(6, (5, 4, 3), "ARW"), proteins(7, (5, 5, 3), "ARW"))
    matrix["A", "W"] = -np.inf
    for gaps in ((-np.inf, -np.inf), (-2, -np.inf)):
        run = partial(sequence_score, A, B, matrix, gap_open=gaps[0], gap_extend=gaps[1], mode=mode)
        scores = [cudtw.substitution_scores(a, b, matrix) for a, b in zip(A, B, strict=True)]
        np.testing.assert_allclose(run(temperature=2), [reference.smooth_score(s, mode, *gaps, 2) for s in scores])
        listed = reference.scores_of_match_sets if mode == "local" else reference.scores_of_all_paths
        assert run().tolist() == [max(0 if mode == "local" else -np.inf, *listed(each, mode, *gaps)) for each in scores]
    path, value = sequence_path("AA", "A", BLOSUM, gap_open=-np.inf, gap_extend=-1, mode="global")
    assert value == -np.inf and path.shape == (0, 2)


@pytest.mark.memcheck
@pytest.mark.parametrize("mode", ["local", "global"])
@pytest.mark.parametrize(
    "band", [{"sakoe_chiba_radius": 0}, {"sakoe_chiba_radius": 4}, {"itakura_max_slope": 2.5}], ids=str
)
def test_bands(backend, mode, band):
    A = proteins(8, (150, 70, 20))
    B, options = [relative(0, A[0]), A[1][9:] + A[1][:9], A[2]], {"mode": mode, **GAPS, **band}
    for temperature in (2, 0):
        expected = [dense(a, b, mode, temperature=temperature, **band) for a, b in zip(A, B, strict=True)]
        assert_close(sequence_score(A, B, BLOSUM, temperature=temperature, **options), expected)
    for path, a, b, value in zip(sequence_path(A, B, BLOSUM, **options).path, A, B, expected, strict=True):
        assert reference.score_of_path(path, cudtw.substitution_scores(a, b, BLOSUM), mode, -11, -1) == value


@pytest.mark.memcheck
@each_mode
@pytest.mark.parametrize(("lanes", "schedule"), [(1, "in_turn"), (8, "in_turn"), (32, "pipeline")])
def test_every_plan_gives_the_same_bits(force_shape, mode, lanes, schedule):
    force_shape(lanes, 4, schedule)
    A = proteins(9, (300, 45))
    B, options = [relative(*each) for each in enumerate(A)], {"matrix": BLOSUM, "mode": mode, **GAPS}
    expected = sequence_path(A, B, device="cpu", **options)
    for budget in (None, least_budget(A, B, function=partial(sequence_path, **options))):
        paths, values = sequence_path(A, B, memory_budget=budget, **options)
        assert_same(values, expected.value)
        assert_same(np.concatenate(paths), np.concatenate(expected.path))
    assert_close(*(sequence_score(A, B, temperature=3, device=each, **options) for each in ("cuda", "cpu")))


@pytest.mark.memcheck
@pytest.mark.parametrize("temperature", [0, 2])
def test_a_large_alphabet_and_a_matrix_that_is_not_symmetric(backend, temperature):
    random = np.random.default_rng(0)
    matrix, tokens = random.integers(-6, 3, (70, 70)), random.integers(0, 70, (3, 80))
    truth = partial(cudtw.affine_alignment, temperature=temperature, restrict_turns=True, device="cpu", **GAPS)
    expected = [[truth(matrix[a][:, b]) for b in tokens] for a in tokens]
    assert_close(cdist_sequences(tokens, None, matrix, temperature=temperature, **GAPS), expected)


def test_blocks_and_out(backend, small_blocks, tmp_path):
    A, out = proteins(10, (9, 30, 1, 17, 40, 22, 5)), np.lib.format.open_memmap(tmp_path / "m.npy", "w+", "f4", (7, 7))
    assert cdist_sequences(A, None, BLOSUM, out=out, **GAPS) is out
    assert np.load(tmp_path / "m.npy").tolist() == [[aligner("local", -11, -1).score(a, b) for b in A] for a in A]


def tokens_of(sequence):
    return np.array(["ACGT".index(letter) for letter in sequence])


ONE = {
    "lower": str.lower,
    "mixed": str.capitalize,
    "bytes": str.encode,
    "Seq": Seq,
    "SeqRecord": lambda each: SeqRecord(Seq(each)),
    "tokens": tokens_of,
    "list of tokens": lambda each: tokens_of(each).tolist(),
    "bytes as tokens": lambda each: tokens_of(each).astype(np.uint8),
    "floats": lambda each: tokens_of(each).astype(np.float32),
    "column": lambda each: pd.Series(tokens_of(each)),
}
MANY = {
    "tuple": tuple,
    "generator": iter,
    "array": np.array,
    "array of bytes": lambda each: np.array(each, "S"),
    "array of objects": lambda each: np.array(each, object),
    "column": pd.Series,
    "column of Arrow": lambda each: pytest.importorskip("pyarrow").array(each),
    "frame": lambda each: pd.DataFrame({"read": each}),
    "frame of polars": lambda each: pytest.importorskip("polars").DataFrame({"read": each}),
    "dict": lambda each: dict(zip("xyz", each, strict=True)),
    "lists of letters": lambda each: [list(sequence) for sequence in each],
    **{f"list of {name}": partial(lambda form, each: list(map(form, each)), form) for name, form in ONE.items()},
}
READS = ["GATTACA", "TTAC", "CATG"]


@pytest.mark.parametrize("form", ONE.values(), ids=ONE)
def test_forms_of_one_sequence(form):
    score = sequence_score(form(READS[0]), form(READS[1]), **DNA)
    assert (score.shape, score.dtype, score) == ((), np.float64, 8)
    assert sequence_score(form(READS[0]), READS, **DNA).tolist() == [14, 8, 4]


@pytest.mark.parametrize("form", MANY.values(), ids=MANY)
def test_forms_of_many(form):
    assert cdist_sequences(form(READS), None, **DNA).tolist() == [[14, 8, 4], [8, 8, 2], [4, 2, 8]]
    assert sequence_score(form(READS), form(READS), **DNA).tolist() == [14, 8, 8]


def test_padding_is_not_read(backend):
    padded = np.array([np.pad(tokens_of(each), (0, 7 - len(each)), constant_values=-100) for each in READS])
    for form in (padded, np.where(padded < 0, np.nan, padded), [each.ljust(9, "-") for each in READS]):
        assert_same(cdist_sequences(form, None, x_lengths=[7, 4, 4], **DNA), cdist_sequences(READS, None, **DNA))
        paths, _ = sequence_path("TTAC", form, y_lengths=[7, 4, 4], mode="global", **DNA)
        assert paths[1].tolist() == [[0, 0], [1, 1], [2, 2], [3, 3]]


def test_tokens_on_a_gpu_give_results_there(cupy):
    tokens = cupy.asarray([[0, 1, 2, 3], [3, 1, 2, 0]], np.uint8)
    assert cdist_sequences(tokens, None, **DNA).get().tolist() == [[8, 4], [4, 8]]
    assert sequence_path(list(tokens), "CG", **DNA).path[1].get().tolist() == [[1, 0], [2, 1]]
    with pytest.raises(ValueError, match=r"A\[0\] has the token 4 at position 3"):
        cdist_sequences(tokens + 1, None, **DNA)


def test_other_alphabets():
    score = partial(sequence_score, matrix=[[2, -1], [-1, 3]], **GAPS)
    assert score(["ATG", "TAA"], ["atg", "taa"], alphabet=["ATG", "TAA"]) == 5
    assert score([[10, 20], [20, 20]], [10, 20], alphabet=[10, 20]).tolist() == [5, 3]
    assert score("a", ["a", "AA"], alphabet="aA").tolist() == [2, 0]
    assert score("\N{SNOWMAN}\xe9", "\N{SNOWMAN}\xc9", alphabet="\N{SNOWMAN}\xe9") == 5
    assert score("A", "A", alphabet={"A": 1, "C": 0}) == 3
    frame = pd.DataFrame([[1, 2, 4], [8, 16, 32]], index=list("AB"), columns=list("XYZ"))
    assert sequence_score("AB", "ZX", frame, mode="global", **GAPS) == 12
    with pytest.raises(ValueError, match="same letters on both sides"):
        cdist_sequences(["AB"], None, frame, **GAPS)


@pytest.mark.parametrize(("library", "table"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_a_frame_without_an_index_as_the_matrix(library, table):
    matrix = getattr(pytest.importorskip(library), table)({"A": [1, 2], "C": [4, 8]})
    assert sequence_score("A", "C", matrix, **GAPS) == 4


def test_nothing_to_compare_and_the_type_of_results():
    assert cdist_sequences([], READS, **DNA).shape == (0, 3)
    assert sequence_path([], [], **DNA).path == []
    assert sequence_score("AC", "AC", **DNA | {"matrix": np.eye(4, dtype="f4")}).dtype == np.float32
    assert sequence_path("AAA", "CC", **DNA).path.shape == (0, 2)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"a": "ACNT"}, ValueError, "^a has the letter 'N' at position 2, which the alphabet lacks"),
        ({"b": ["AC", "ACG\N{SNOWMAN}"]}, ValueError, r"^b\[1\] has the letter '.' at position 3"),
        ({"b": {"cat": "AC", "dog": "A-G"}}, ValueError, r"^b\['dog'\] has the letter '-' at position 1"),
        ({"b": [["A", "C"], ["A", None]]}, ValueError, r"^b\[1\] has the letter None at position 1"),
        ({"a": [0, 4]}, ValueError, "^a has the token 4 at position 1, but tokens are whole numbers from 0 to 3"),
        ({"b": np.array([[0, 1], [2, -1]])}, ValueError, r"^b\[1\] has the token -1 at position 1.* y_lengths"),
        ({"a": [0, 1.5]}, ValueError, "the token 1.5"),
        ({"a": np.ma.masked_equal([0, 1], 1)}, ValueError, "the token nan"),
        ({"a": ""}, ValueError, "^a is empty"),
        ({"b": ["AC", ""]}, ValueError, r"^b\[1\] is empty"),
        ({"b": ["AC", None]}, TypeError, r"^b\[1\] must be a string"),
        ({"b": pd.Series(["AC", None])}, TypeError, r"^b\[1\] must be a string"),
        ({"b": {"AC", "GT"}}, TypeError, "^b must be a string, or letters or tokens in order, not set"),
        ({"a": list("ACG")}, ValueError, "ambiguous"),
        ({"a": np.zeros((2, 2, 2), int)}, ValueError, r"^a must hold tokens in the shape"),
        ({"a": ["AC"] * 2, "b": ["AC"] * 3}, ValueError, "a has 2 sequences and b has 3"),
        ({"x_lengths": [9]}, ValueError, r"x_lengths\[0\] is 9"),
        ({"alphabet": None}, TypeError, "alphabet must be given"),
        ({"alphabet": set("ACGT")}, TypeError, "alphabet is a set"),
        ({"alphabet": {"A": 1, "C": 2, "G": 3, "T": 4}}, ValueError, "its values must be the rows from 0 to 3"),
        ({"a": pd.DataFrame({"read": READS, "label": 1})}, TypeError, "the one column that holds the sequences"),
        ({"alphabet": "ACG"}, ValueError, r"matrix must have shape \(3, 3\)"),
        ({"matrix": "BLOSUM62"}, TypeError, "substitution_matrices.load"),
        ({"matrix": np.full((4, 4), np.nan)}, ValueError, "matrix contains NaN"),
        ({"matrix": np.full((4, 4), 1e30), "dtype": "f4"}, ValueError, "In float32, the size of each score"),
        ({"gap_open": 5}, ValueError, "gap_open is 5, but it is added to the score"),
        ({"gap_extend": np.nan}, ValueError, "gap_extend must be finite"),
        ({"mode": "smurf"}, ValueError, "mode must be"),
        ({"mode": "semiglobal", "sakoe_chiba_radius": 2}, ValueError, "cannot go with a band"),
        ({"temperature": -1}, ValueError, "temperature must be at least 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(change, error, words):
    with pytest.raises(error, match=words):
        sequence_score(**{"a": "ACGT", "b": "ACT", **DNA} | change)


def test_one_string_is_no_collection():
    with pytest.raises(ValueError, match=r"A must hold many sequences, but is one. .* write \[A\]"):
        cdist_sequences("ACGT", READS, **DNA)
