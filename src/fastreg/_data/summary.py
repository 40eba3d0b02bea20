"""Data known only by its moments: a stream's chunks so far, or the partitions of a Dask collection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from .._kernels import core
from .._threads import thread_team
from .._typing import Data, Floats
from .arrays import as_numbers, as_weights, has_no_rows, is_dask
from .moments import MomentRegression, Moments, sum_rows
from .partitions import add_up, count_columns, reduce_partitions
from .regression import EPSILON, WIDEST_GRAM, NeedsRows, Regression, RowRegression, checked
from .sample import Sample

CLEAR_CORRELATION = 1e-12  # between y and what is left of a column, as a share of their lengths; less may be rounding


@dataclass(slots=True)
class Summary:
    """It answers the same questions about shape as a `Sample`."""

    parts: list[Moments]  # of [X, y], for each group of rows that has any weight
    n_features: int
    n_targets: int
    is_flat: bool
    centred: bool

    @property
    def size(self) -> int:
        return self.n_features**2

    effort = size

    @property
    def is_wide(self) -> bool:
        return sum(max(part.n_rows, part.weight) for part in self.parts) < self.n_features

    def problem(self, moments: Moments, team: core.Team) -> MomentRegression:
        return MomentRegression(moments, self.n_features, self.centred, team)


def summarize(X: Data, y: Data, sample_weight: Data, centred: bool, n_groups: int = 1) -> Summary:
    """Read and check a chunk, which may have no rows or no weight; or some runs of a Dask X's partitions."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_dask(X):
        _check_width(p := count_columns(X))
        parts = reduce_partitions(sum_chunk, X, {"y": y, "sample_weight": sample_weight}, n_groups)
    else:
        parts = [sum_chunk(X, y, sample_weight)]
        p = X.shape[1] if hasattr(X, "shape") else len(X[0])
    return Summary([part for part in parts if part], p, _count_targets(y), len(_shape(y)) == 1, centred)


def sum_chunk(X: Data, y: Data, sample_weight: Data) -> Moments | None:
    """None for rows that have no weight."""
    if has_no_rows(X) and len(y) == 0:
        return None
    sample = Sample(X, y, None, centred=True)
    _check_width(p := sample.n_features)
    weights = as_weights(sample_weight, sample.n_rows, may_be_zero=True)
    has_weight = weights is None or bool(weights.any())
    with thread_team(sample.effort) as team, np.errstate(all="ignore"):
        moments = sum_rows(sample.reweighted(weights if has_weight else None, True), slice(None), team)
        extents = moments.squares / moments.weight * moments.n_rows + moments.mean**2
    for name, columns in ("X", slice(p)), ("y", slice(p, None)):
        sample.check_squares(name, extents[columns])
        sample.check_underflow(name, moments.squares[columns], moments.offset[columns])
    return moments if has_weight else None


def read_regression(X: Data, y: Data, sample_weight: Data, centred: bool, n_groups: int = 1) -> Sample | Summary:
    if not is_dask(X):
        return Sample(X, y, sample_weight, centred)
    if not (summary := summarize(X, y, sample_weight, centred, n_groups)).parts:
        raise ValueError("X has 0 samples of positive weight, while a minimum of 1 is required.")
    return summary


def solve_whole[Result](
    data: Sample | Summary,
    team: core.Team,
    wants_gram: bool | None,
    action: Callable[[Regression], Result],
    is_single: bool = False,
) -> Result:
    """Act on the problem of all rows. The options are a `RowRegression`'s."""
    if isinstance(data, Sample):
        return action(RowRegression(data.compact(team), team, wants_gram, is_single))
    problem = data.problem(add_up(data.parts), team)
    try:
        return action(problem)
    except NeedsRows:
        return action(RootRegression(problem))


def _shape(y: Data) -> tuple[int, ...]:
    return y.shape if hasattr(y, "shape") and not sparse.issparse(y) else as_numbers(y, "y").shape


def _count_targets(y: Data) -> int:
    return 1 if len(shape := _shape(y)) == 1 else shape[1]


def _check_width(n_features: int) -> None:
    if n_features > WIDEST_GRAM:
        raise ValueError(
            f"X has {n_features:,} features, so its moments would take {8e-9 * n_features**2:,.1f} GB. The limit for "
            f"partial_fit and Dask input is {WIDEST_GRAM:,} features; fit on an array or a memory map has none."
        )


class RootRegression(RowRegression):
    """A few rows with the same moments as a problem, for solvers that cannot trust its Gram matrix.

    They settle which columns are dependent, but cannot bring back the digits that squaring lost.
    """

    has_doubts = True

    def __init__(self, problem: MomentRegression) -> None:
        super().__init__(Sample(*_root(problem), None, centred=False), problem.team, wants_gram=False)
        self.weight, self.deviations = problem.weight, problem.deviations
        self.means, self.target_means = problem.means, problem.target_means


def _root(problem: MomentRegression) -> tuple[Floats, Floats]:
    """By a pivoted Cholesky factor. A column that seems dependent but still explains y keeps a trace of its own."""
    p, norms = problem.n_features, np.sqrt(np.maximum(problem.squares, 0))
    scales, cut = np.divide(1, norms, out=np.zeros(p), where=norms > 0), 8 * p * EPSILON
    upper, order, rank = checked(lapack.dpstrf(scales[:, None] * problem.gram() * scales, tol=cut))
    upper, order = np.triu(upper[:rank]), order - 1
    correlations = (problem.correlations * scales).T[order]
    targets = linalg.solve_triangular(upper[:, :rank], correlations[:rank], trans="T") if rank else correlations[:0]
    left = correlations[rank:] - upper[:, rank:].T @ targets
    traces = np.flatnonzero((np.abs(left) > CLEAR_CORRELATION * np.sqrt(problem.target_squares)).any(axis=1))
    X = np.zeros((rank + len(traces) + 1, p))
    X[:rank, order], X[rank + np.arange(len(traces)), order[rank + traces]] = upper, np.sqrt(cut)
    targets = np.vstack([targets, left[traces] / np.sqrt(cut)])
    rest = np.sqrt(np.maximum(problem.target_squares - np.sum(targets**2, axis=0), 0))
    return X * norms, np.vstack([targets, rest])
