"""X times coefficients, in float64, with no copy of X and with its values checked on the way."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from .._kernels import core
from .._threads import thread_team
from .._typing import Data, Floats, Indices, Matrix
from .arrays import column_of, describe_column, refuse_values

BLOCK_CELLS = 1 << 18


def multiply(X: Matrix, coefs: Floats, source: Data) -> Floats:
    """X @ coefs.T, as a new array. `source` is the caller's form of X."""
    vectors = np.ascontiguousarray(coefs, np.float64)
    is_by_rows = not isinstance(X, np.ndarray) and X.format == "csr"
    if not (
        len(coefs) and (is_by_rows or vectors[0].all())
    ):  # zeros may be skipped, so one vector must see every value
        vectors = np.vstack([vectors, np.full(X.shape[1], 2.0**-32)])
    with thread_team(X.size) as team:
        if isinstance(X, np.ndarray):
            products = core.DenseDesign(X, None, False, (0, 0, 0)).products(vectors, team)
        else:
            rows, starts = X.indices.astype(np.int32, copy=False), X.indptr.astype(np.intp)
            design = core.SparseDesign(X.data, rows, starts, X.shape[is_by_rows], None, False)
            products = (design.correlations if is_by_rows else design.products)(vectors, team)
    if not np.isfinite(products[0 if len(vectors) == len(coefs) else -1]).all():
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
