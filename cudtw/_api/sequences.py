"""Local and global alignment of sequences, from a matrix of scores."""

from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array
from .._core.results import MatrixValueAndGrad, PathAndValue
from .._input.calls import Options
from .._input.replays import recordable
from .._measures.alignment.calls import with_scores
from .._measures.alignment.sequences import Affine, NeedlemanWunsch, SmithWaterman
from .docs import documented


@recordable
@documented
def smith_waterman(
    scores: ArrayLike,
    *,
    gap: float = 0.0,
    temperature: float = 1.0,
    sink: str = "any",
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Smooth local alignment: ``T log sum exp(score / T)`` over all local alignments, at the temperature ``T``.

    ``H[i, j]`` is the smooth maximum of ``H[i-1, j-1] + S[i, j]``, ``H[i-1, j] + gap``, ``H[i, j-1] + gap`` and
    ``S[i, j]`` (Smith and Waterman, 1981).

    Parameters
    ----------
    $scores
    $gap
    $temperature
    $sink
    $on_scores
    $where
    $score_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import smith_waterman
    >>> float(smith_waterman([[3, -2, -2, -2], [-2, -2, 3, -2]], gap=-1, temperature=0))
    5.0
    """
    measure = SmithWaterman.of(sakoe_chiba_radius, itakura_max_slope, temperature, gap, sink)
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, (), options) as call:
        return call.values()


@recordable
@documented
def smith_waterman_value_and_grad(
    scores: ArrayLike,
    *,
    wrt: Sequence[str] = (),
    gap: float = 0.0,
    temperature: float = 1.0,
    sink: str = "any",
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> MatrixValueAndGrad:
    """`smith_waterman` and its gradient in the scores, which is the probability of each match.

    Parameters
    ----------
    $scores
    wrt : sequence of {"gap", "temperature"}, default=()
        The parameters to differentiate in as well.
    $gap
    $temperature
    $sink
    $on_scores
    $where
    $score_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad : array shaped like ``scores``
    $parameter_grads

    Examples
    --------
    >>> from cudtw import smith_waterman_value_and_grad
    >>> scores = [[3, -2, -2, -2], [-2, -2, 3, -2]]
    >>> smith_waterman_value_and_grad(scores, gap=-1, temperature=0.1).grad.round(2)
    array([[1., 0., 0., 0.],
           [0., 0., 1., 0.]])
    """
    measure = SmithWaterman.of(sakoe_chiba_radius, itakura_max_slope, temperature, gap, sink)
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, wrt, options) as call:
        return call.matrix_gradients()


@documented
def smith_waterman_path(
    scores: ArrayLike,
    *,
    gap: float = 0.0,
    sink: str = "any",
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> PathAndValue:
    """The traceback of `smith_waterman` at temperature 0: one best alignment.

    Parameters
    ----------
    $scores
    $gap
    $sink
    $on_scores
    $where
    $score_checks

    Returns
    -------
    path : int array of shape (L, 2), or a list of them for a batch
        The row and column of each position of the alignment, in order, with -1 for a gap. It is empty if no
        alignment exists, or if no local one scores above 0.
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import smith_waterman_path
    >>> smith_waterman_path([[3, -2, -2, -2], [-2, -2, 3, -2]], gap=-1).path.tolist()
    [[0, 0], [-1, 1], [1, 2]]
    """
    measure = SmithWaterman.of(sakoe_chiba_radius, itakura_max_slope, 0.0, gap, sink)
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, (), options) as call:
        return call.paths()


@recordable
@documented
def needleman_wunsch(
    scores: ArrayLike,
    *,
    gap: float = 0.0,
    temperature: float = 1.0,
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Smooth global alignment: ``T log sum exp(score / T)`` over all alignments of the whole sequences.

    Gaps at the ends count like any other (Needleman and Wunsch, 1970). A band applies to the ``(n + 1, m + 1)`` grid of
    prefixes.

    Parameters
    ----------
    $scores
    $gap
    $temperature
    $on_scores
    $where
    $score_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import needleman_wunsch
    >>> float(needleman_wunsch([[3, -2, -2, -2], [-2, -2, 3, -2]], gap=-1, temperature=0))
    4.0
    """
    measure = NeedlemanWunsch.of(sakoe_chiba_radius, itakura_max_slope, temperature, gap)
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, (), options) as call:
        return call.values()


@recordable
@documented
def needleman_wunsch_value_and_grad(
    scores: ArrayLike,
    *,
    wrt: Sequence[str] = (),
    gap: float = 0.0,
    temperature: float = 1.0,
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> MatrixValueAndGrad:
    """`needleman_wunsch` and its gradient in the scores, which is the probability of each match.

    Parameters
    ----------
    $scores
    wrt : sequence of {"gap", "temperature"}, default=()
        The parameters to differentiate in as well.
    $gap
    $temperature
    $on_scores
    $where
    $score_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad : array shaped like ``scores``
    $parameter_grads

    Examples
    --------
    >>> from cudtw import needleman_wunsch_value_and_grad
    >>> scores = [[3, -2, -2, -2], [-2, -2, 3, -2]]
    >>> needleman_wunsch_value_and_grad(scores, gap=-1, temperature=0.1).grad.round(2)
    array([[1., 0., 0., 0.],
           [0., 0., 1., 0.]])
    """
    measure = NeedlemanWunsch.of(sakoe_chiba_radius, itakura_max_slope, temperature, gap)
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, wrt, options) as call:
        return call.matrix_gradients()


@documented
def needleman_wunsch_path(
    scores: ArrayLike,
    *,
    gap: float = 0.0,
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> PathAndValue:
    """The traceback of `needleman_wunsch` at temperature 0: one best alignment.

    Parameters
    ----------
    $scores
    $gap
    $on_scores
    $where
    $score_checks

    Returns
    -------
    path : int array of shape (L, 2), or a list of them for a batch
        The row and column of each position of the alignment, in order, with -1 for a gap. It is empty if no
        alignment exists, or if no local one scores above 0.
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import needleman_wunsch_path
    >>> needleman_wunsch_path([[3, -2, -2, -2], [-2, -2, 3, -2]], gap=-1).path.tolist()
    [[0, 0], [-1, 1], [1, 2], [-1, 3]]
    """
    measure = NeedlemanWunsch.of(sakoe_chiba_radius, itakura_max_slope, 0.0, gap)
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, (), options) as call:
        return call.paths()


@recordable
@documented
def affine_alignment(
    scores: ArrayLike,
    *,
    gap_open: float,
    gap_extend: float,
    mode: str = "local",
    temperature: float = 1.0,
    restrict_turns: bool = False,
    penalize_turns: bool = True,
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Smooth local or global alignment in which a gap costs more to open than to extend (Gotoh, 1982).

    A local alignment starts and ends with a match. For a global one, a band applies to the ``(n + 1, m + 1)`` grid of
    prefixes.

    Parameters
    ----------
    $scores
    $affine
    $temperature
    $on_scores
    $where
    $score_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import affine_alignment
    >>> float(affine_alignment([[3, -2, -2, -2], [-2, -2, 3, -2]], gap_open=-2, gap_extend=-1, temperature=0))
    4.0
    """
    measure = Affine.of(
        sakoe_chiba_radius, itakura_max_slope, temperature, gap_open, gap_extend, mode, restrict_turns, penalize_turns
    )
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, (), options) as call:
        return call.values()


@recordable
@documented
def affine_alignment_value_and_grad(
    scores: ArrayLike,
    *,
    wrt: Sequence[str] = (),
    gap_open: float,
    gap_extend: float,
    mode: str = "local",
    temperature: float = 1.0,
    restrict_turns: bool = False,
    penalize_turns: bool = True,
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> MatrixValueAndGrad:
    """`affine_alignment` and its gradient in the scores, which is the probability of each match.

    Parameters
    ----------
    $scores
    wrt : sequence of {"gap_open", "gap_extend", "temperature"}, default=()
        The parameters to differentiate in as well.
    $affine
    $temperature
    $on_scores
    $where
    $score_checks

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad : array shaped like ``scores``
    $parameter_grads

    Examples
    --------
    >>> from cudtw import affine_alignment_value_and_grad
    >>> scores = [[3, -2, -2, -2], [-2, -2, 3, -2]]
    >>> affine_alignment_value_and_grad(scores, gap_open=-2, gap_extend=-1, temperature=0.1).grad.round(2)
    array([[1., 0., 0., 0.],
           [0., 0., 1., 0.]])
    """
    measure = Affine.of(
        sakoe_chiba_radius, itakura_max_slope, temperature, gap_open, gap_extend, mode, restrict_turns, penalize_turns
    )
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, wrt, options) as call:
        return call.matrix_gradients()


@documented
def affine_alignment_path(
    scores: ArrayLike,
    *,
    gap_open: float,
    gap_extend: float,
    mode: str = "local",
    restrict_turns: bool = False,
    penalize_turns: bool = True,
    lengths: ArrayLike | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> PathAndValue:
    """The traceback of `affine_alignment` at temperature 0: one best alignment.

    Parameters
    ----------
    $scores
    $affine
    $on_scores
    $where
    $score_checks

    Returns
    -------
    path : int array of shape (L, 2), or a list of them for a batch
        The row and column of each position of the alignment, in order, with -1 for a gap. It is empty if no
        alignment exists, or if no local one scores above 0.
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import affine_alignment_path
    >>> affine_alignment_path([[3, -2, -2, -2], [-2, -2, 3, -2]], gap_open=-2, gap_extend=-1).path.tolist()
    [[0, 0], [-1, 1], [1, 2]]
    """
    measure = Affine.of(
        sakoe_chiba_radius, itakura_max_slope, 0.0, gap_open, gap_extend, mode, restrict_turns, penalize_turns
    )
    options = Options(None, None, dtype, device, n_jobs, check_finite, memory_budget)
    with with_scores(measure, scores, lengths, (), options) as call:
        return call.paths()
