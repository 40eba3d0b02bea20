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
    """X @ coefs.T, where `source` is the caller's form of X."""
    if not isinstance(X, np.ndarray):
        if not np.isfinite(X.data).all():
            refuse_matrix(X, source)
        return X @ coefs.T
    vectors = np.empty((len(coefs) + 1, X.shape[1]))
    vectors[:-1], vectors[-1] = coefs, 2.0**-32  # BLAS may skip zero coefficients; this row sees every value
    with thread_team(X.size) as team:
        products = core.DenseDesign(X.T, None, False, (0, 0, 0)).correlations(vectors, team)
    if not np.isfinite(products).all():
        refuse_matrix(X, source)
    return products[:-1].T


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
