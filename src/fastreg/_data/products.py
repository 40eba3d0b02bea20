"""X times coefficients, in float64, with no copy of X and with its values checked on the way."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._kernels import core
from .._threads import thread_team
from .._typing import Data, Floats, Indices, Matrix
from .arrays import LONGEST_AXIS, column_of, describe_column, refuse_values
from .columns import as_fitted_matrix
from .designs import stored_design

BLOCK_CELLS = 1 << 18
UNLIMITED_ENTRIES = 16  # a sparse product needs no limit on BLAS, so it counts as a job this many times smaller
MOST_PASSES = {"csr": 3, "csc": 6}  # one for each vector, that are quicker than a single pass for all
COMPRESSED = {sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix}


def multiply_fitted(estimator: BaseEstimator, X: Data, coefs: Floats) -> Floats:
    """`multiply`, for the caller's data, which must have the columns seen in `fit`."""
    if type(X) in COMPRESSED and not hasattr(estimator, "feature_names_in_"):
        products = _multiply_stored(X, np.ascontiguousarray(coefs, np.float64))
        if products is not None:
            return products.T
    return multiply(as_fitted_matrix(estimator, X), coefs, X)


def _multiply_stored(X: Matrix, vectors: Floats) -> Floats | None:
    """Check X in the pass that multiplies it. None where that finds anything amiss, or for many long passes."""
    shape, size = X.shape, X.data.size
    if shape[1:] != vectors.shape[1:] or not 0 < shape[0] <= LONGEST_AXIS:
        return None
    if len(vectors) > MOST_PASSES[X.format] and size > shape[1]:
        return None
    with thread_team(size // UNLIMITED_ENTRIES) as team:
        return core.multiply_stored(X.data, X.indices, X.indptr, shape[0], X.format == "csr", vectors, team)


def multiply(X: Matrix, coefs: Floats, source: Data) -> Floats:
    """X @ coefs.T, as a new array. `source` is the caller's form of X."""
    if coefs.shape[1] != X.shape[1]:
        raise ValueError(f"The model has coefficients for {coefs.shape[1]} features, but X has {X.shape[1]}.")
    vectors = np.ascontiguousarray(coefs, np.float64)
    is_by_rows = not isinstance(X, np.ndarray) and X.format == "csr"
    sees_all = len(coefs) and (is_by_rows or vectors[0].all())  # zeros may be skipped
    if not sees_all:
        vectors = np.vstack([vectors, np.full(X.shape[1], 2.0**-32)])
    with thread_team(X.size) as team:
        if isinstance(X, np.ndarray):
            products = core.DenseDesign(X).products(vectors, team)
        else:
            design = stored_design(X)
            products = (design.correlations if is_by_rows else design.products)(vectors, team)
    if not np.isfinite(products[0 if sees_all else -1]).all():
        refuse_matrix(X, source)
    return products[: len(coefs)].T


def check_values(X: Matrix, source: Data) -> None:
    multiply(X, np.empty((0, X.shape[1])), source)


def multiply_rows(X: Matrix, rows: Indices, features: Indices, coefs: Floats) -> Iterator[tuple[slice, Floats]]:
    """X[rows][:, features] times coefficients of shape (..., features), a block of rows at a time. X is trusted."""
    matrix, shape = coefs.reshape(np.prod(coefs.shape[:-1]), len(features)).T, coefs.shape[:-1]
    is_dense = isinstance(X, np.ndarray)
    chosen = X if is_dense else X[:, features].tocsr()
    size = max(BLOCK_CELLS // (len(features) * is_dense + matrix.shape[1]), 16)
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        cells = chosen[np.ix_(rows[block], features)] if is_dense else chosen[rows[block]]
        yield block, (cells @ matrix).reshape(-1, *shape)


def refuse_matrix(X: Matrix, source: Data) -> NoReturn:
    """Explain why a product with X was not finite."""
    with np.errstate(all="ignore"):
        position = int(np.argmax(abs(X).sum(axis=0)))  # NaN counts as largest
    refuse_values(column_of(X, position), describe_column("X", source, position))
