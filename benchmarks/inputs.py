"""Synthetic data in each form that users hold it in."""

import numpy as np
import pandas as pd
from scipy import sparse

FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "C32": lambda X: np.ascontiguousarray(X, np.float32),
    "F32": lambda X: np.asfortranarray(X, np.float32),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "CSR": sparse.csr_matrix,
    "CSC": sparse.csc_matrix,
    "CSR-int64": lambda X: sparse.csr_array((X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)), X.shape),
    "CSR32": lambda X: X.astype(np.float32),
}


def regression(n, p, form="C"):
    """Dense columns share a factor with their neighbour; sparse ones are like words. y has unit variance."""
    rng = np.random.default_rng(0)
    if form.startswith("CS"):
        rows, columns = np.repeat(np.arange(n), 60), (p ** rng.random(60 * n)).astype(int)
        X = sparse.csr_matrix((rng.random(60 * n) * np.log1p(columns) / 30, (rows, columns - 1)), shape=(n, p))
        signal = X @ rng.standard_normal(p)
    else:
        X = rng.standard_normal((n, p))
        X[:, 1:] += 0.7 * X[:, :-1]
        X += rng.uniform(-1, 1, p)
        chosen = rng.choice(p, min(p, 30), replace=False)
        signal = X[:, chosen] @ rng.standard_normal(len(chosen))
    y = signal / signal.std() + 0.4 * rng.standard_normal(n)
    return FORMS[form](X), y / y.std()


def classes(y, count):
    return np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def plain(X):
    """For working out objectives."""
    return X if sparse.issparse(X) else np.asarray(X, float)


def first_alpha(X, y):
    return np.abs(plain(X).T @ (y - y.mean())).max() / len(y)
