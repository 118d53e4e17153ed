"""Parameter descriptions that many public docstrings share."""

import inspect
from string import Template
from typing import TypeVar

from .._measures.registry import metric_names

_Documented = TypeVar("_Documented")
_METRICS = "{" + ", ".join(f'"{name}"' for name in metric_names()) + "}"

_SHARED = {
    "pair": """
        x, y : array-like of shape (T,), (T, d) or (B, T, d), or list of (T, d) arrays
            Two series, two batches paired in order, or one series against a batch. Lengths may differ, and
            trailing all-NaN rows are padding. **A 2-D array is one series** with ``d`` channels: write a batch of
            univariate series as ``(B, T, 1)``.""",
    "collection": """
        X : array-like of shape (n, T) or (n, T, d), or list of series
            The series. Lengths may differ, and trailing all-NaN rows are padding. A mapping of series, as from
            `series_from_table`, or a ``groupby`` counts as a list.""",
    "second_collection": """
        Y : array-like or list of series, optional
            The series to compare with, in the same forms. By default ``X`` itself; then only one triangle is
            computed, unless the options, such as an Itakura band or the cost "bce", make the measure asymmetric.""",
    "metric": f"""
        metric : {_METRICS}, default="dtw"
            The measure. The manual's page on choosing one has their formulas.
        metric_params : dict, optional
            Its own parameters. These are their defaults: ``c=1`` for "msm"; ``nu=0.001`` and ``lmbda=1`` for "twe";
            ``g=0`` for "erp"; ``epsilon=0.25`` for "edr" and ``epsilon=1`` for "lcss"; ``warp_penalty=1`` for
            "adtw"; and ``g=0.05`` for "wdtw". "dtw", "soft_dtw" and "sharp_dtw" take the other options of the
            function of that name. The bands, ``cost``, ``slack`` and ``independent_channels`` stay keywords, and a
            measure that has no use for one refuses it.""",
    "averaging_metric": """
        metric : {"dtw", "adtw", "wdtw", "msm", "soft_dtw", "sharp_dtw"}, default="dtw"
            The measure, as in `distance`. Under "msm" the sum is of distances and not of their squares, and a step
            is kept only if it lowers that. The last two are their divergences, and follow their gradients.
            The other metrics have no average: use `DTWKMedoids`.
        metric_params : dict, optional
            Its own parameters, such as ``{"c": 0.5}``.""",
    "pattern": """
        steps : str, or sequence of (rows, columns), optional
            How a path may go on. The names are those of dtw-python: "symmetric1", "symmetric2", "asymmetric", and
            "symmetric" or "asymmetric" followed by "P05", "P1" or "P2". With ``cost="euclidean"`` they give its
            values. A list has up to 8 steps of up to 4 cells along each axis, each of which pays the cost of the
            cell that it lands on. By default ``(1, 1)``, ``(1, 0)`` and ``(0, 1)``. It is an error if no path is left.
        divide_by : {"n", "m", "n+m", "nm"}, optional
            Divide the total, before any root, by the first length, the second, their sum or their product. With
            ``slack`` the lengths count up to the path's end, which is the one with the least quotient.""",
    "distance_metric": f"""
        metric : {_METRICS}, default="dtw"
            The measure, as in `distance`. Here soft-DTW and sharp DTW are their divergences, which are 0 for equal
            series.
        metric_params : dict, optional
            Its own parameters, such as ``{{"c": 0.5}}`` for "msm".""",
    "gamma": """
        gamma : float, default=1.0
            The smoothing, in the units of the cost. 0 is the hard minimum.""",
    "divergence": """
        divergence : bool, default=False
            Use ``S(x, y) - (S(x, x) + S(y, y)) / 2``, which is 0 for equal series, in place of soft-DTW ``S``,
            which can be negative.""",
    "cost": """
        cost : str or Cost, default="sqeuclidean"
            The cost of matching points ``a`` of ``x`` and ``b`` of ``y``:

            - "sqeuclidean", "half_sqeuclidean", "euclidean": ``|a - b|^2``, half of that, and ``|a - b|``.
            - "l1": ``sum(abs(a - b))``. Where it or "euclidean" has a corner, the gradient is 0.
            - "cosine": 1 less the cosine of their angle. A zero vector costs 1, and gets no gradient.
            - "neg_dot": ``-sum(a * b)``.
            - "bce": ``-sum(b log a + (1 - b) log(1 - a))``, for values from 0 to 1, with ``x`` as the prediction.
              As in torch, a logarithm is at least -100.
            - "haversine": the angle between two places on a sphere, each a latitude and a longitude in radians.
            - A `Cost`: an expression of your own.""",
    "averaging_cost": """
        cost : {"sqeuclidean"}
            The cost of matching two points.""",
    "steps": """
        warp_penalty : float, default=0.0
            Added for each step that is not diagonal.
        free_tail : bool, default=False
            Append a row and a column of zero costs, so that the end of either series can be skipped for
            ``warp_penalty`` a point. A band applies to that grid. With ``cost="l1"`` this is the loss of
            Parallel Tacotron 2 (Elias et al., 2021).""",
    "divide_by": """
        divide_by : {"n", "m", "nm", "ctc"}, optional
            Divide each pair's value by its own first length, its second, their product, or ``(m - 1) / 2``
            (1 if that is 0).""",
    "tensor_gamma": """
        gamma : float or Tensor of one element, default=1.0
            The smoothing, in the units of the cost. 0 is the hard minimum. A tensor on a GPU is not checked:
            a negative one gives NaN.""",
    "tensor_lengths": """
        x_lengths, y_lengths : Tensor or sequence of int, optional
            The length of each series. The rows beyond it are ignored, whatever they hold, and get no gradient.
            A list of them is checked, and saves memory. In a tensor on a GPU, one that does not fit gives NaN.""",
    "tensor_dtype": """
        dtype : the library's float32 or float64, optional
            That of the work and the result. By default float32 for float32 and half-precision input, under
            mixed precision too, and for all else the widest type that the library has.""",
    "cost_matrix": """
        cost_matrix : array-like of shape (n, m) or (B, n, m)
            Costs of any sign. +inf forbids a cell; with no path left the value is +inf and its gradient 0.""",
    "matrix_checks": """
        check_finite : bool, default=True
            Raise for NaN or -inf in a matrix. False spares a GPU all synchronisation; such a matrix then gives NaN.""",
    "matrix_lengths": """
        lengths : array-like of int, shape (B, 2), optional
            The rows and columns of each matrix. The cells beyond them are ignored, whatever they hold.""",
    "step_rules": """
        minimum : {"softmin", "hardmin", "smoothmin", "sparsemin"}, default="softmin"
            How a cell chooses among its candidates ``v``. "softmin" is ``-gamma log sum exp(-v / gamma)``;
            "smoothmin" the mean of ``v`` under the same probabilities (Hadji et al., 2021); "sparsemin" gives poor
            candidates no share at all (Mensch and Blondel, 2018). "hardmin", and any of them at ``gamma=0``, gives
            a tie to the first step listed.
        steps : sequence of (rows, columns), default=((1, 0), (0, 1), (1, 1))
            The moves of a path: up to 16, each reaching from 0 to 8 cells along each axis.
        step_weights : array-like of shape (S,), or (B, n, m, S) for each cell, optional
            Each step's factor for the cost of the cell that it enters. By default 1. A single pair has no ``B``.
        step_penalties : array-like of shape (S,), optional
            Added for each step. +inf forbids it.
        starts, ends : sequence of (row, column, weight), optional
            The cells where a path may start and end, by default ``(0, 0, 1)`` and ``(-1, -1, 0)``. A negative index
            counts from the pair's own end, and a slice takes as much of a range as the pair has. A path pays the
            weight, which may be left out, times that cell's cost: in place of a step at a start, and on top at an
            end. A cell counts once. See `subsequence_options` and `partial_matching_options`.
        pin_starts : bool, default=False
            Let no step lead into a start.""",
    "step_wrt": """
        wrt : sequence of {"gamma", "step_weights", "step_penalties"}, default=()
            The parameters to differentiate in as well.""",
    "parameter_grads": """
        parameter_grads : dict
            For each name in ``wrt``, the gradient of each pair's value.""",
    "scores": """
        scores : array-like of shape (n, m) or (B, n, m)
            The score of matching each letter of one sequence with each of the other, as from
            `substitution_scores`. -inf forbids a match; with no alignment left the value is -inf, its gradient 0.""",
    "gap": """
        gap : float, default=0.0
            Added for each letter opposite a gap, so a penalty is negative. A positive number is an error;
            an array or a tensor, which may be learnt, can have either sign.""",
    "sink": """
        sink : {"any", "match"}, default="any"
            Whether an alignment may end anywhere, even in a gap, or as in SMURF (Petti et al., 2023) ends with a
            match that is not its first.""",
    "affine": """
        gap_open, gap_extend : float
            A gap of length ``k`` adds ``gap_open + (k - 1) * gap_extend``, so penalties are negative. A positive
            number is an error; an array or a tensor, which may be learnt, can have either sign.
        mode : {"local", "global", "semiglobal", "smurf"}, default="local"
            "semiglobal" is global with free gaps at both ends, and takes no band. "smurf" is local, with at least two
            matches (Petti et al., 2023).
        restrict_turns : bool, default=False
            Between two matches, skip columns before rows, and never the other way round. With both flags, as in
            SMURF, each set of matches counts once.
        penalize_turns : bool, default=True
            Whether a gap right after one in the other sequence pays ``gap_open``, or only ``gap_extend``.""",
    "temperature": """
        temperature : float, default=1.0
            The smoothing, in the units of the scores. 0 is the classic algorithm, whose local scores start at 0.""",
    "two_sequences": """
        a, b : str, bytes, Biopython sequence or record, or array-like of tokens; or a batch of those
            Two sequences, two batches paired in order, or one sequence against a batch. Letters may be in either
            case. A token is the number of a row or column of the matrix, unless the letters are themselves
            integers. A batch is a list, or a 2-D array. No sequence may be empty.""",
    "substitution_matrix": """
        matrix : array-like of shape (k, k), DataFrame, or a substitution matrix of Biopython
            The score of matching each two letters. Its rows are for the first sequence. -inf forbids a match.""",
    "letter_gaps": """
        gap_open, gap_extend : float
            A gap of length ``k`` adds ``gap_open + (k - 1) * gap_extend``. Neither may be positive.
        mode : {"local", "global", "semiglobal"}, default="local"
            Whether to align any two stretches, both sequences whole, or both whole with free gaps at their ends.
            The last takes no band.""",
    "alphabet": """
        alphabet : str or sequence of k letters, optional
            Those of the matrix, in order. By default a Biopython matrix's own, or a DataFrame's labels. Tokens need
            none.""",
    "letter_temperature": """
        temperature : float, default=0.0
            The smoothing, in the units of the scores. Above 0, each set of matches counts once, as in
            `affine_alignment` with ``restrict_turns=True``. A local alignment then has at least one match, so its
            score can be below 0.""",
    "letter_lengths": """
        x_lengths, y_lengths : array-like of int, optional
            The length of each sequence. What lies beyond it is ignored, whatever it holds.
        dtype : {"float32", "float64"}, optional
            That of the result. By default float32 for a matrix of float32, and float64 for all else. A best score is
            always that of float64, rounded once.""",
    "utterances": """
        log_probs : array of shape (B, T, C), or (T, C) for one utterance
            The log-probability of each of ``C`` classes in each frame. -inf forbids a class.
        targets : integer array of shape (B, L), or (L,) for one utterance
            The labels to spell, from 0 to ``C - 1`` and other than ``blank``.
        input_lengths, target_lengths : array or sequence of int, optional
            The frames and the labels of each utterance, by default all. What lies beyond them is ignored.
        blank : int, default=0
            The class that stands for no label.""",
    "frame_labels": """
        labels : integer array of shape (B, T), or (T,) for one utterance
            The class of each frame, and ``blank`` beyond an utterance's length.
        scores : array of the same shape
            The log-probability of that class, and 0 beyond the length. So their sum is the path's.""",
    "score_checks": """
        check_finite : bool, default=True
            Raise for NaN or +inf in a matrix. False spares a GPU all synchronisation; such a matrix then gives NaN.""",
    "sharp_gamma": """
        gamma : float, default=1.0
            The smoothing, in the units of the cost. 0 is DTW's sum of costs, and ``inf`` the mean over all paths.""",
    "squared": """
        squared : bool, default=False
            Return the sum of squares, without the root. Only the cost "sqeuclidean" has one.""",
    "band": """
        sakoe_chiba_radius : int, optional
            Half-width of a band around the diagonal, widened by the difference in length. 0 is the diagonal.
        itakura_max_slope : float, optional
            Steepest slope, at least 1, of a parallelogram that the path must stay in. Give one band at most.""",
    "slack": """
        slack : int or (x_start, x_end, y_start, y_end), default=0
            Let a path leave out up to so many points at the start of either series, and at the end of either, for
            nothing: it still starts at a first point and ends at a last one. This is the psi of Silva et al. (2016).
            It keeps to a Sakoe-Chiba band, and cannot go with an Itakura band.
        independent_channels : bool, default=False
            Warp each channel on its own. The channels' sums of costs are added before any root is taken.""",
    "query": """
        query, reference : array-like of shape (T,), (T, d) or (B, T, d), or list of (T, d) arrays
            What to find, and where. A batch of queries is searched for in one reference, or in a batch paired with
            it. Trailing all-NaN rows are padding. **A 2-D array is one series** with ``d`` channels: write many
            univariate queries as ``(B, T, 1)``.""",
    "nan_policy": """
        nan_policy : {"raise", "omit"}, default="raise"
            Whether NaN or inf in a recording is an error, or a gap that no match or window may touch.""",
    "recording": """
        x : array-like of shape (T,) or (T, d)
            The recording. If it has a time index, that must be sorted and evenly spaced.
        window : int
            The number of points in a window.""",
    "other_recording": """
        other : array-like of shape (U,) or (U, d), optional
            The recording in which the neighbours are sought. By default it is ``x``, where a neighbour must start
            more than ``ceil(window / 4)`` points away.""",
    "window_distance": """
        sakoe_chiba_radius : int, "auto" or None, default="auto"
            How many points a path may stray from the diagonal. "auto" is ``window // 20``, 0 gives the Euclidean
            distance, and None is no band.
        normalize : bool, default=True
            Bring each channel of each window to mean 0 and variance 1. A constant one becomes 0.""",
    "query_lengths": """
        x_lengths, y_lengths : array-like of int, optional
            The length of each query, and of each reference. The rows beyond it are ignored, whatever they hold.""",
    "out": """
        out : array or memory map of shape (len(X), len(Y)), optional
            Of float32 or float64. It is set to NaN, filled block by block, and returned. The series are read a chunk at
            a time, so they may be memory maps too.""",
    "progress": """
        progress : bool, default=False
            Show a progress bar. Needs tqdm.""",
    "gak_sigma": """
        sigma : float, default=1.0
            Bandwidth of the local Gaussian kernel.""",
    "gak_form": """
        normalize : bool, default=True
            Divide by ``sqrt(K(x, x) K(y, y))``. The raw kernel overflows on all but short series.
        log : bool, default=False
            Return the logarithm of the value otherwise returned. It neither overflows nor underflows.""",
    "static_kernel": """
        static_kernel : {"linear", "rbf", "matern32", "matern52"}, default="linear"
            The kernel on points: ``<a, b>``, ``exp(-|a - b|^2 / rbf_scale)``, or the Matérn kernel of order 3/2 or 5/2
            with the length scale ``sqrt(rbf_scale / 2)``.
        rbf_scale : float, default=1.0
            The scale of the RBF or Matérn kernel.""",
    "solver": """
        solver : {"auto", "finite_difference", "polynomial", "truncated"}, optional
            By default "auto", or finite differences if you give ``dyadic_order`` or ``stencil``. "auto" estimates
            each pair's error, and raises its order and precision until that is within ``rtol``. Where float64 cannot
            reach that, it raises an ``ArithmeticError``. The next two are fixed schemes, whose error is not bounded:
            one that is too coarse for its paths gives a `CoarseGridWarning`. The truncated kernel takes the first
            ``depth`` levels of the signatures.
        rtol : float, default=1e-4
            For "auto": each kernel is within ``rtol * max(1, |exact|)`` of the exact one, and a normalised kernel
            within ``rtol``. It is at most 0.1, and at least 1e-6 for float32 or 1e-12 for float64.
        dyadic_order : int or pair of int, optional
            For any solver but "auto": split each segment into ``2**dyadic_order`` parts, by default 0 and at most 12.
            A pair is for the first path and the second. Each order takes four times the work.
        stencil : {"second", "naive", "midpoint"}, optional
            For finite differences: the scheme of second order, which is the default, or one of first order.
        degree : int, optional
            For the polynomial solver: that of the series, at most 32. By default 6.
        depth : int, optional
            For the truncated kernel: its highest level, at most 32. By default 4.
        order : int, optional
            For the truncated kernel: how often a term may repeat one segment. By default ``depth``, which is exact
            for piecewise-linear paths; 1 is the fastest. ``depth * order`` is at most 144.""",
    "normalize": """
        normalize : bool or "levels", default=False
            Divide by ``sqrt(k(x, x) k(y, y))``, which is right even where those overflow. "levels" does so for each
            level of a truncated kernel and takes their mean; a level at which a signature vanishes counts as 0.""",
    "add_time": """
        add_time : bool, default=False
            Add a channel that goes evenly from 0 to ``end_time`` over each path's own points.""",
    "statistic_add_time": """
        add_time : bool, optional
            Add a channel that goes evenly from 0 to ``end_time`` over each path's own points. By default it is added
            to paths of one channel, of which the kernel would see little but the end points; but only under the
            solver "auto", without ``lead_lag``, and not for the higher-order kernel.""",
    "transforms": """
        end_time : float, default=1.0
            The last value of that channel.
        lead_lag : bool, default=False
            Pair each path with a copy that lags half a step behind. Applied before the time channel.
        basepoint : bool, default=False
            Start each path at the origin, so that its position counts. Applied last.""",
    "second_paths": """
        Y : array-like or list of series, optional
            The paths to compare with, in the same forms. By default ``X`` itself, and the matrix is then exactly
            symmetric: one triangle is computed, or with two dyadic orders, the mean of both.""",
    "samples": """
        X, Y : array-like of shape (n, T) or (n, T, d), or list of series
            Two samples of paths. Their sizes and lengths may differ, and trailing all-NaN rows are padding.""",
    "unbiased": """
        unbiased : bool, default=True
            Leave each path's kernel with itself out. That takes two paths in each sample, and can be negative.""",
    "static_gram": """
        static_gram : array-like of shape (n, m) or (B, n, m)
            A kernel of your own between each of the ``n`` points of one path and each of the ``m`` of the other.""",
    "higher_order": """
        regularization : float, default=1e-3
            Added to the diagonal in each conditional mean embedding. It is not scaled by the sample's size. Below
            1e-10 times the first kernel's values, it is an error.
        centered : bool, default=False
            Centre each Gram matrix of the first kernel on both sides.
        time_step : float, default=0.0
            Give the embeddings a time channel that rises by this much at each point. 0 is none.
        outer_static_kernel : {"rbf", "linear"}, default="rbf"
        outer_rbf_scale : float, default=1.0
        outer_dyadic_order : int or pair of int, optional
            Those of the signature kernel on the embeddings. It shares the solver with the first kernel, on the
            paths, except that an order given here alone selects finite differences for it alone. ``normalize``
            applies to it alone, and the transforms and the static kernel to the first alone.""",
    "signature_estimator": """
        static_kernel : {"rbf", "linear", "matern32", "matern52"}, default="rbf"
            The kernel on points, as for `signature_kernel`. The default is ``exp(-|a - b|^2 / rbf_scale)``.
        rbf_scale : float or "auto", default="auto"
            "auto" is the scale at which the median normalised kernel of 32 evenly spaced training series is 0.05.
        solver, rtol, dyadic_order, stencil, degree, depth, order, lead_lag
            As for `signature_kernel`, with its defaults. The options of other solvers are ignored, and a fixed
            scheme's coarse grid gives no warning.
        normalize : bool or "levels", default=True
            Divide by ``sqrt(k(x, x) k(y, y))``, or do so for each level of a truncated kernel.
        standardize : bool, default=True
            First give each channel mean 0 and variance 1 over all the training points.
        add_time : bool, default=True
            Add a channel that goes evenly from 0 to ``end_time`` over each series' own points.
        end_time : float, default=sqrt(12)
            The last value of that channel. The default gives it variance 1.
        basepoint : bool, default=True
            Start each path at the origin, so that its position counts.""",
    "signature_scales": """
        rbf_scale_ : float or None
            The scale in use. None for the linear static kernel.
        mean_, scale_ : ndarray of shape (d,)
            What is subtracted from each channel, and what it is then divided by.""",
    "input_fitted": """
        n_channels_in_ : int
        channel_names_in_ : ndarray of str
            Only if the training series named their channels. New series are matched with these, and may have no others.
        n_features_in_ : int
            The width of 2-D training data, which new 2-D data must have too. Other forms may differ in length.""",
    "weights_and_init": """
        weights : array-like of shape (n,), optional
            A non-negative weight for each series. By default all are 1.
        init : array-like of shape (L,) or (L, d), optional
            Where to start. By default there are two runs, and the better is kept. One starts from the weighted mean of
            the series, each stretched to the barycenter's length, and the other from the series that is nearest to
            that run's result.""",
    "own_lengths": """
        x_lengths : array-like of int, optional
            The length of each series. The rows beyond it are ignored, whatever they hold.""",
    "averaging_checks": """
        check_finite : bool, default=True
            Raise for NaN or inf in a series. With False they give a barycenter of NaN.""",
    "kmeans_runs": """
        init : {"k-means++", "random"}, or array of shape (n_clusters, L) or (n_clusters, L, d), default="k-means++"
            How to choose the first centres, or those centres.
        n_init : int, default=5
            Runs from different seeds, of which the one with the least inertia is kept. A single run is five times as
            fast, but often ends in a poor optimum. Given centres are run once.
        max_iter : int, default=50
            The most rounds of averaging and assigning in a run.
        max_iter_barycenter : int, default=10
            The most steps of averaging in a round. The barycenters of all clusters take them together.
        tol : float, default=1e-5
            Stop after a round that changes the inertia by no more than this share of its size. Under soft-DTW it
            is made smaller for series that differ very little beside ``gamma``.""",
    "random_state": """
        random_state : int or RandomState, optional
            Makes the seeding repeatable.""",
    "neighbors_own": """
        n_neighbors : int, default=1
        weights : {"uniform", "distance"} or callable, default="uniform"
            "distance" weighs each neighbour by one over its distance, and any at a distance of 0 take all. A callable
            maps an array of distances to one of weights.
        sakoe_chiba_radius : int or "auto", optional
            Half-width of a band around the diagonal, widened by the difference in length. "auto" tries every radius,
            and takes the smallest with the fewest errors, or least squared error, when each training series is left
            out in turn. That needs a measure with one best path, such as "dtw".
        itakura_max_slope : float, optional
            Steepest slope, at least 1, of a parallelogram that the path must stay in. Give one band at most.""",
    "radius_fitted": """
        sakoe_chiba_radius_ : int or None
            The radius in use.
        n_samples_fit_ : int""",
    "barycenter_length": """
        barycenter_length : int, optional
            The number of points of a barycenter. By default that of the longest series in ``init`` if it holds
            series, else the median length of ``X``.""",
    "memory_budget": """
        memory_budget : int, optional
            Bytes of working memory, beyond the inputs and results; 2 GiB by default. Work is chunked
            and recomputed to fit. A job that cannot fit raises ``MemoryError`` at once, with the size it needs.""",
    "lengths": """
        x_lengths, y_lengths : array-like of int, optional
            The length of each series. The rows beyond it are ignored, whatever they hold.""",
    "dtype": """
        dtype : {"float32", "float64"}, optional
            By default float32 for float32 and half-precision input, and float64 for all else.""",
    "device": """
        device : str, optional
            "cpu", "cuda" or, for example, "cuda:1". By default the variable ``CUDTW_DEVICE``, else the input's GPU,
            else any GPU if the job is large enough to repay the trip. CuPy input gives CuPy results.
        n_jobs : int, optional
            Threads for the CPU. By default, and for -1, all the cores that the process may use; -2 is all but one.""",
    "check_finite": """
        check_finite : bool, default=True
            Raise for NaN or inf in a series or a result. False spares a GPU all synchronisation; a series that
            holds them then gives NaN for its own pairs, and an overflow gives inf or NaN.""",
}
_TEXT = {name: inspect.cleandoc(text) for name, text in _SHARED.items()}
_JOINED = {
    "where": "dtype device",
    "options": "lengths where check_finite",
    "loss": "divergence cost steps divide_by band",
    "gak": "gak_sigma gak_form",
    "warping": "band slack cost",
    "profile_options": "window_distance nan_policy cost squared progress memory_budget where",
    "search_options": "memory_budget query_lengths where",
    "averaging_start": "weights_and_init barycenter_length",
    "averaging_options": "memory_budget own_lengths where averaging_checks",
    "kmeans": "kmeans_runs barycenter_length averaging_cost",
    "kmeans_options": "random_state progress memory_budget where",
    "neighbors": "neighbors_own distance_metric slack cost progress memory_budget where",
    "neighbors_fitted": "radius_fitted input_fitted",
    "signature": "static_kernel solver normalize add_time transforms",
    "statistic_signature": "static_kernel solver normalize statistic_add_time transforms",
    "signature_fitted": "signature_scales input_fitted",
    "tensor_signature": "signature memory_budget tensor_lengths tensor_dtype",
    "tensor_statistic_signature": "statistic_signature memory_budget tensor_lengths tensor_dtype",
    "alignment": "step_rules divide_by band memory_budget",
    "substitutions": "substitution_matrix letter_gaps alphabet",
    "letter_options": "band memory_budget letter_lengths device",
    "on_scores": "matrix_lengths band memory_budget",
}
for _name, _parts in _JOINED.items():
    _TEXT[_name] = "\n".join(_TEXT[part] for part in _parts.split())


def documented(target: _Documented) -> _Documented:
    """Replace each `$name` in the docstring with the shared text."""
    if target.__doc__:
        target.__doc__ = Template(inspect.cleandoc(target.__doc__)).substitute(_TEXT)
    return target
