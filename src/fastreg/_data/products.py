"""X times coefficients, in float64, with no copy of X and with its values checked on the way."""

import numpy as np

from .._kernels import core
from .._threads import thread_team
from .._typing import Data, Floats, Matrix
from .arrays import column_of, describe_column, refuse_values


def multiply(X: Matrix, coefs: Floats, source: Data) -> Floats:
    """X @ coefs.T, where `source` is the caller's form of X."""
    if not isinstance(X, np.ndarray):
        if not np.isfinite(X.data).all():
            _refuse(X, source)
        return X @ coefs.T
    vectors = np.empty((len(coefs) + 1, X.shape[1]))
    vectors[:-1], vectors[-1] = coefs, 2.0**-32  # BLAS may skip zero coefficients; this row sees every value
    with thread_team(X.size) as team:
        products = core.DenseDesign(X.T, None, False, (0, 0, 0)).correlations(vectors, team)
    if not np.isfinite(products).all():
        _refuse(X, source)
    return products[:-1].T


def _refuse(X: Matrix, source: Data) -> None:
    with np.errstate(all="ignore"):
        position = int(np.argmax(abs(X).sum(axis=0)))  # NaN counts as largest
    refuse_values(column_of(X, position), describe_column("X", source, position))
