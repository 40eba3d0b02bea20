"""Decompositions that stay accurate where columns are dependent, or of very different scales."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..._data.regression import EPSILON, Regression
from ..._typing import Floats

EVEN_SCALES = 30  # up to this ratio between columns' lengths, the usual SVD is as good as the slower Jacobi one


def rank_cut(problem: Regression) -> float:
    """The share of the largest singular value below which others are rounding error."""
    return max(problem.n_rows, problem.n_features) * EPSILON


def penalized_svd(
    columns: Floats, norms: Floats, weights: Floats, cut: float, any_basis: bool = False
) -> tuple[Floats, Floats, Floats]:
    """(U, s, B) with columns @ B = U * s, where B spans the coefficients with the least weights @ w**2 for their fit.

    B is orthonormal in that norm, unless `any_basis` will do. Rank is judged on columns / norms, which are at most
    of unit length: singular values under `cut` times the largest count as zero.
    """
    unit_columns = columns / norms
    span = _least_penalty_span(unit_columns, np.sqrt(weights) / norms, cut)
    if span.size == 0:
        return np.empty((len(columns), 0)), np.empty(0), span
    reduced = unit_columns @ span
    scales = 1 / np.linalg.norm(reduced, axis=0) if any_basis else 1
    left, lengths, right = _graded_svd(reduced * scales)
    return left, lengths, (span * scales) @ right / norms[:, None]


def _least_penalty_span(columns: Floats, roots: Floats, cut: float) -> Floats:
    """Orthonormal columns in the norm |roots * w|."""
    if (size := len(roots)) == 0:
        return np.empty((0, 0))
    upper, order = linalg.qr(columns, mode="r", pivoting=True, check_finite=False)
    lengths = linalg.svdvals(upper, check_finite=False)
    rank = np.count_nonzero(lengths > cut * max(lengths[0], 1))
    if rank == 0:
        return np.empty((size, 0))
    if rank == size:
        return np.diag(1 / roots)
    # Each column as a combination of the independent ones. Rounding noise would tie together columns that have
    # nothing to do with each other, and uneven weights would magnify it.
    combinations = np.empty((size, rank))
    combinations[order] = linalg.solve_triangular(upper[:rank, :rank], upper[:rank], check_finite=False).T
    combinations[np.abs(combinations) < cut * np.abs(combinations).max(axis=1, keepdims=True, initial=1)] = 0
    combinations /= roots[:, None]
    by_length = np.argsort(-np.abs(combinations).max(axis=1))  # sorted rows and pivoted columns keep small rows exact
    basis = np.empty_like(combinations)
    basis[by_length] = linalg.qr(combinations[by_length], mode="economic", pivoting=True, check_finite=False)[0]
    return basis / roots[:, None]


def _graded_svd(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """U, the singular values and V of independent columns, each value accurate relative to itself."""
    lengths = np.linalg.norm(columns, axis=0)
    if lengths.max() <= EVEN_SCALES * lengths.min():
        left, values, right = linalg.svd(columns, full_matrices=False, check_finite=False)
        return left, values, right.T
    # Accurate under any scaling of the columns, with both sets of vectors, and no small value dropped or perturbed.
    values, left, right, scaling, _, info = lapack.dgejsv(columns, joba=0, jobu=0, jobv=0, jobr=0, jobt=0, jobp=0)
    if info:
        raise linalg.LinAlgError("The singular value decomposition did not converge.")
    return left, values * scaling[0] / scaling[1], right
