"""Each rule on the CPU's vectors, against the float64 reference, with another pair or other columns in every lane.

These need no compiler but the product's own, so they run on every system.
"""

import functools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw._engine.cpu import kernel, plan
from cudtw._engine.cpu.compiler import this_machine, x86_targets
from cudtw._engine.source import KERNELS

from .. import reference
from ..measures import test_letters as letter_tests
from ..measures.alignment import test_forced as forced_tests
from ..measures.alignment.test_sequences import ALIGNMENTS, expected_of
from ..measures.alignment.test_steps import OPTIONS, padded_matrices
from ..measures.signature.test_signature_grid import prefix_kernels
from ..measures.test_elastic import OPTIONS as ELASTIC
from ..reference import alignment as alignment_reference
from ..reference import elastic
from ..reference import letters as letter_reference
from ..reference import signature as signature_reference
from ..reference import warping as warping_reference
from ..support import COSTS, ON_ANY_GRID, assert_close, assert_same, walks, walks_for

X_LENGTHS, Y_LENGTHS = (33, 61, 40, 47, 38, 3), (60, 35, 49, 63, 41, 4)
SIZES = [(33, 60), (61, 35), (40, 49), (9, 9)]
RBF = {"static_kernel": "rbf", "rbf_scale": 0.7}
ALL_LANES = 64
# The lanes for a pair, the columns for a lane, whether it recomputes, the threads of a team, and the teams.
CUTS = [(1, 7, False, 1, 2), (2, 3, True, 1, 1), (4, 1, False, 2, 2), (ALL_LANES, 1, True, 3, 1), (8, 64, False, 1, 1)]
MACHINE = this_machine()
TARGETS = x86_targets(MACHINE.system) if MACHINE.architecture == "x86_64" else [MACHINE]


class Cutting:
    """Stands in for the planner, and notes the rules that it meets."""

    def __init__(self, monkeypatch):
        self.rules, self.cut = set(), CUTS[0]
        monkeypatch.setenv("CUDTW_DEVICE", "cpu")
        monkeypatch.setattr(plan, "fastest", self.plan)

    def plan(self, kernel, job, threads, budget):
        (group, columns, recomputes, members, teams), planner = self.cut, plan._Planner(kernel, job)
        self.rules.add(kernel.rule.name)
        shape = planner.shape(min(group, kernel.lanes), columns)
        shape = shape._replace(recomputes=recomputes and planner.returns, members=members)
        return planner.measured(plan.Plan(0, shape, teams))


def flat(parts):
    return np.concatenate([np.ravel(each) for part in parts for each in (part if isinstance(part, list) else [part])])


def by_part(results):
    return [list(part) for part in zip(*results, strict=True)]


# Each of these gives a function for the results, and the true ones.
def values(function, truth, dtype=np.float64, channels=2, **options):
    X, Y = walks(1, X_LENGTHS, channels, dtype), walks(2, Y_LENGTHS, channels, dtype)
    return lambda: [function(X, Y, **options)], [[truth(x, y, **options) for x, y in zip(X, Y, strict=True)]]


def soft_gradients(dtype=np.float64, channels=2, cost="sqeuclidean", **options):
    X, Y = walks_for(cost, 1, X_LENGTHS, channels, dtype), walks_for(cost, 2, Y_LENGTHS, channels, dtype)
    truths = (reference.soft_dtw_value_and_grad(x, y, cost=cost, **options) for x, y in zip(X, Y, strict=True))
    return lambda: cudtw.soft_dtw_value_and_grad(X, Y, cost=cost, **options), by_part(truths)


def paths(**options):
    X, Y = walks(1, X_LENGTHS), walks(2, Y_LENGTHS)
    truths = (warping_reference.path(x, y, **options) for x, y in zip(X, Y, strict=True))
    return lambda: cudtw.dtw_path(X, Y, squared=True, **options), by_part(truths)


def elastic_paths(metric, channels=1, **band):
    X, Y, options = walks(1, X_LENGTHS, channels), walks(2, Y_LENGTHS, channels), ELASTIC[metric]

    def found():
        paths, distances = cudtw.alignment_path(X, Y, metric, metric_params=options, **band)
        return distances, list(map(functools.partial(elastic.along, metric, **options), X, Y, paths))

    return found, [[elastic.distance(metric, x, y, **options, **band) for x, y in zip(X, Y, strict=True)]] * 2


def pattern_paths(steps, **options):
    X, Y = walks(1, X_LENGTHS), walks(2, Y_LENGTHS)
    truths = (elastic.with_steps(x, y, steps, **options)[:2] for x, y in zip(X, Y, strict=True))
    return lambda: cudtw.dtw_path(X, Y, steps=steps, cost="euclidean", **options), by_part(truths)


def matches():
    queries, recording = walks(0, (5, 12, 30)), np.random.default_rng(1).standard_normal((200, 1)) / 2

    def found():
        return [[np.transpose(each[:3]) for each in cudtw.subsequence_search(queries, recording, 3, squared=True)]]

    return found, [[warping_reference.search(query, recording, 3) for query in queries]]


def signature_gradients(dtype=np.float64, lengths=(X_LENGTHS, Y_LENGTHS), channels=2, **options):
    X, Y = walks(1, lengths[0], channels, dtype), walks(2, lengths[1], channels, dtype)
    truths = (signature_reference.derivatives(x, y, **options)[:3] for x, y in zip(X, Y, strict=True))
    return lambda: cudtw.signature_kernel_value_and_grad(X, Y, **options), by_part(truths)


def given_kernels(**options):
    grams, function = padded_matrices(SIZES) / 50, cudtw.signature_kernel_from_gram_value_and_grad
    truth = functools.partial(signature_reference.from_gram_gradient, **options)
    truths = [truth(gram[:n, :m]) for gram, (n, m) in zip(grams, SIZES, strict=True)]
    return lambda: cut_out(function(grams, lengths=SIZES, **options)), by_part(truths)


def solved_to(rtol, scale, **options):
    """The default solver's value, and its derivative as y is stretched."""
    X, Y = (
        [path * scale for path in walks(seed, lengths, 2)] for seed, lengths in ((1, (9, 21, 14)), (2, (19, 8, 23)))
    )

    def found():
        value, _, in_y = cudtw.signature_kernel_value_and_grad(X, Y, rtol=rtol, **options)
        return value, list(map(np.vdot, in_y, Y))

    def truth(stretch):
        solved = functools.partial(signature_reference.kernel, solver="polynomial", degree=24, **options)
        return np.array([solved(x, y * stretch) for x, y in zip(X, Y, strict=True)])

    return found, [truth(1), (truth(1 + 1e-5) - truth(1 - 1e-5)) / 2e-5]


def prefixes():
    samples, options = walks(3, (40, 37, 31), 2), {"regularization": 0.1, "dyadic_order": (1, 2)}
    truth = signature_reference.higher_order_gram(samples, **options)
    return lambda: [cudtw.higher_order_signature_gram(samples, **options)], [truth]


def grids(**options):
    X, Y = walks(1, (9, 9), 2), walks(2, (14, 14), 2)
    truths = [prefix_kernels(signature_reference.kernel, x, y, **options) for x, y in zip(X, Y, strict=True)]
    return lambda: [cudtw.signature_kernel_grid(X, Y, **options)], [truths]


def cut_out(result):
    return result.value, [grad[:n, :m] for grad, (n, m) in zip(result.grad, SIZES, strict=True)]


def graph(function, truth, dtype=np.float64, **options):
    matrices = padded_matrices(SIZES).astype(dtype)
    truths = [truth(matrix[:n, :m].astype(float)) for matrix, (n, m) in zip(matrices, SIZES, strict=True)]
    wanted = [[each.value for each in truths], [each.grad for each in truths]]
    return lambda: cut_out(function(matrices, lengths=SIZES, **options)), wanted


def steps(name):
    options = {"gamma": 0.7, **OPTIONS[name]}
    return graph(cudtw.align_value_and_grad, functools.partial(alignment_reference.align, **options), **options)


def sequences(name, dtype=np.float64):
    function, options, band = ALIGNMENTS[name]
    truth = functools.partial(expected_of, function, options=options, band=band)
    return graph(getattr(cudtw, f"{function}_value_and_grad"), truth, dtype, **options, **band)


def letters(mode, gap_extend=-1, **options):
    """All pairs, where lanes share their rows, and the paths of some."""
    A, B = letter_tests.proteins(1, X_LENGTHS), letter_tests.proteins(2, Y_LENGTHS * 3)
    B[:3], options = map(letter_tests.relative, range(3), A), {"mode": mode, "gap_extend": gap_extend, **options}
    expected = np.array([[letter_tests.dense(a, b, **options) for b in B] for a in A])
    matrix, hard = letter_tests.BLOSUM, {name: each for name, each in options.items() if name != "temperature"}

    def found():
        paths = cudtw.sequence_path(A, B[:6], matrix, gap_open=-11, **hard).path
        scores = (cudtw.substitution_scores(*pair, matrix) for pair in zip(A, B, strict=False))
        along = [
            letter_reference.score_of_path(*each, mode, -11, gap_extend) for each in zip(paths, scores, strict=True)
        ]
        return cudtw.cdist_sequences(A, B, matrix, gap_open=-11, **options), along

    return found, [expected, [letter_tests.dense(a, b, **hard, temperature=0) for a, b in zip(A, B, strict=False)]]


def forced():
    log_probs, targets = forced_tests.utterances()
    own = zip(log_probs, targets, forced_tests.FRAMES, forced_tests.COUNTS, strict=True)
    expected = [np.pad(letter_reference.best_labelling(a[:n], b[:m]), (0, 400 - n)) for a, b, n, m in own]
    return lambda: cudtw.forced_align(log_probs, targets, forced_tests.FRAMES, forced_tests.COUNTS)[:1], [expected]


def log_gak(X, Y):
    return cudtw.gak(X, Y, log=True)


def sharp(x, y):
    return np.vdot(reference.soft_dtw_alignment(x, y)[0], reference.squared_distances(x, y))


def case(rule, make, *arguments, tolerance=1e-9, **options):
    words = [getattr(each, "__name__", each) for each in (make, *arguments[:1], *options.values())]
    return pytest.param(
        rule, functools.cache(lambda: make(*arguments, **options)), tolerance, id=" ".join(map(str, words))
    )


SINGLE = {"dtype": np.float32, "tolerance": 1e-4}
SIGNATURE = cudtw.signature_kernel, signature_reference.kernel
CASES = [
    case("HardMin", values, cudtw.dtw, reference.dtw, channels=1, sakoe_chiba_radius=4),
    case("HardMin", values, cudtw.dtw, reference.dtw, channels=11, itakura_max_slope=4.0, **SINGLE),
    case("HardMin", paths, sakoe_chiba_radius=2),
    case("OpenStarts", paths, slack=(1, 1, 2, 2)),
    case("Located", matches),
    case("EditMin<double, HardMin<double, false>, MoveSplitMerge", elastic_paths, "msm"),
    *(case("EditMin", elastic_paths, metric, 2, sakoe_chiba_radius=2) for metric in ("twe", "erp", "edr", "lcss")),
    case("EditMin", elastic_paths, "wdtw", itakura_max_slope=4.0),
    case("Frechet", elastic_paths, "frechet"),
    case("StepPattern", pattern_paths, "symmetricP05", slack=(1, 1, 2, 2)),
    case("StepPattern", pattern_paths, "asymmetric", sakoe_chiba_radius=1),
    case("Penalised<HardMin", soft_gradients, gamma=0, warp_penalty=0.3),
    case("Penalised<PathSum", soft_gradients, gamma=0.1, warp_penalty=0.3, free_tail=True, sakoe_chiba_radius=3),
    case("PathSum<float, double", soft_gradients, gamma=0.1, channels=1, **SINGLE),
    case("PathSum<float, float", values, cudtw.soft_dtw, reference.soft_dtw, gamma=0.1, **SINGLE),
    case("GlobalAlignment<double", values, log_gak, reference.log_gak),
    case("GlobalAlignment<float", values, log_gak, reference.log_gak, **SINGLE),
    *(case("PathSum", soft_gradients, cost=cost, channels=11 if cost == "l1" else 3) for cost in COSTS[2:6]),
    case("PathSum", soft_gradients, cost="euclidean", channels=70, sakoe_chiba_radius=3, **SINGLE),
    case("Goursat", signature_gradients, dyadic_order=(2, 1)),
    case("Goursat", signature_gradients, lengths=[(3, 5, 4), (4, 2, 3)], dyadic_order=(1, 6), **RBF),
    case("Goursat", signature_gradients, channels=33, dyadic_order=(1, 0), **RBF),
    case("Goursat", given_kernels, dyadic_order=(1, 2), stencil="midpoint"),
    case("Goursat", prefixes),
    case("Goursat", grids, dyadic_order=(1, 2)),
    case("Rescaled<Goursat", signature_gradients, dyadic_order=1, normalize=True, **RBF, **SINGLE),
    case("Truncated", values, *SIGNATURE, solver="truncated", order=2),
    case("PowerSeries", values, *SIGNATURE, solver="polynomial", degree=4),
    case("Estimated<Legendre", solved_to, 1e-4, 0.3, tolerance=1e-4),
    case("Estimated<PowerSeries", solved_to, 1e-8, 1, tolerance=1e-7),
    case("Rescaled<Estimated", solved_to, 1e-10, 3, normalize=True, tolerance=1e-7),
    *(case("Network", steps, name) for name in OPTIONS),
    *(case("Network", sequences, name) for name in ("match", "smurf")),
    case("Network<float", sequences, "local", **SINGLE),
    case("BestAffine<float", letters, "local", temperature=0),
    case("BestAffine<float", letters, "local", temperature=0, sakoe_chiba_radius=2),
    case("BestAffine<double", letters, "global", gap_extend=-0.3, temperature=0),
    case("BestAffine", letters, "semiglobal", temperature=0),
    case("LocalSum", letters, "local", temperature=3),
    case("BestLabelling", forced),
    case("Tangent::COST", values, cudtw.sharp_dtw, sharp),
]


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.processor)
@pytest.mark.parametrize(("rule", "make", "tolerance"), CASES)
@ON_ANY_GRID
def test_every_cut_gives_the_true_answer_and_the_same_bits(monkeypatch, rule, make, tolerance, target):
    if target.register_bytes > MACHINE.register_bytes:
        pytest.skip("this processor lacks those instructions")
    monkeypatch.setattr(kernel, "this_machine", lambda: target)
    (run, expected), cutting, results = make(), Cutting(monkeypatch), []
    for cutting.cut in CUTS:
        results.append(flat(run()))
        assert_same(results[-1], results[0])
    assert_close(*(np.clip(each, -1e30, 1e30) for each in (results[0], flat(expected))), tolerance)
    assert any(rule in name for name in cutting.rules)


def test_no_rule_is_left_out():
    source = "".join(path.read_text() for path in KERNELS.glob("rules/*.cuh"))
    rules = set(re.findall(r"struct (\w+)\b.* : (?:Rule|Hard)", source))
    assert len(rules) > 10 and rules <= {word for each in CASES for word in re.findall(r"\w+", each.values[0])}


@given(
    lengths=st.lists(st.tuples(st.integers(1, 70), st.integers(1, 70)), min_size=1, max_size=5),
    cut=st.tuples(st.sampled_from([1, 2, 4, ALL_LANES]), st.integers(1, 9), st.booleans(), *[st.integers(1, 3)] * 2),
    radius=st.none() | st.integers(0, 9),
)
def test_any_cut_of_any_grids(lengths, cut, radius):
    X, Y = (walks(seed, side) for seed, side in enumerate(zip(*lengths, strict=True)))
    with pytest.MonkeyPatch.context() as patch:
        Cutting(patch).cut = cut
        result = cudtw.soft_dtw_value_and_grad(X, Y, sakoe_chiba_radius=radius)
        found = cudtw.dtw_path(X, Y, sakoe_chiba_radius=radius).path
    truths = (reference.soft_dtw_value_and_grad(x, y, sakoe_chiba_radius=radius) for x, y in zip(X, Y, strict=True))
    assert_close(flat(result), flat(by_part(truths)))
    for x, y, path in zip(X, Y, found, strict=True):
        assert path.tolist() == warping_reference.path(x, y, sakoe_chiba_radius=radius)[0]


@pytest.mark.parametrize("function", [cudtw.dtw, cudtw.dtw_path, cudtw.soft_dtw_value_and_grad])
def test_one_long_pair_takes_all_lanes_and_both_threads(monkeypatch, function):
    (x, y), fastest, plans = walks(0, (5000, 6000)), plan.fastest, []

    def noted(kernel, *arguments):
        plans.append((kernel.lanes, (chosen := fastest(kernel, *arguments)).shape))
        return chosen

    monkeypatch.setattr(plan, "fastest", noted)
    one, two = (function(x, y, device="cpu", n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_same(*(flat(each if isinstance(each, tuple) else [each]) for each in (two, one)))
    lanes, shape = plans[-1]
    assert (shape.group, shape.members) == (lanes, 2)


def test_a_sweep_leaves_the_rounding_of_its_thread_alone():
    assert_close(cudtw.soft_dtw([0.0], [1.0], device="cpu"), 1)
    assert np.float64(1e-300) * 1e-10 > 0
    assert cudtw.dtw([0.0, 1e-310], [0.0], cost="l1", device="cpu") == 1e-310
