"""Inputs that many tests share."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def load(name):
    """A public data set that the project may not redistribute; the test is skipped without it."""
    path = SHARED_DATA / f"{name}.npz"
    if not path.exists():
        pytest.skip(f"{name}.npz is not in ../shared/data")
    saved = dict(np.load(path))
    if "indptr" in saved:
        saved["X"] = sparse.load_npz(path).astype(float)
    return saved


def basic(seed=0):
    """60 x 4 standard normal, with y = 2 x0 - x1 + 0.5 x2 + 1 + noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((60, 4))
    return X, X @ [2, -1, 0.5, 0] + 1 + 0.1 * rng.standard_normal(60)


def correlated(n, p, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1)) + rng.uniform(-1, 1, p)
    X *= rng.random((n, p)) < density
    k = min(p, 10)
    return X, X[:, :k] @ rng.standard_normal(k) + rng.standard_normal(n) + 3


def wordlike(n, p, seed=0):
    """A sparse matrix whose columns' counts fall off as words' do."""
    rng = np.random.default_rng(seed)
    rows, columns = np.repeat(np.arange(n), 30), (p ** rng.random(30 * n)).astype(int) - 1
    X = sparse.csc_array((rng.random(30 * n), (rows, columns)), shape=(n, p))
    return X, X @ rng.standard_normal(p) + rng.standard_normal(n)


def random_case(seed):
    """(X, y, sample_weight, options), drawn from every shape, storage, defect and shared option."""
    rng = np.random.default_rng(seed)

    def chance(probability):
        return rng.random() < probability

    n, p = rng.choice([2, 5, 30, 90, 400]), rng.choice([1, 3, 20, 50, 140, 300, 700])
    X, y = correlated(n, p, seed, density=rng.choice([1, 1, 0.3, 0.05]))
    if chance(0.3):
        X *= 10.0 ** rng.uniform(-2, 3, p)
    if p > 2 and chance(0.3):
        X[:, 2] = rng.choice([1, -1, 2]) * X[:, 0]
    if p > 3 and chance(0.2):
        X[:, 3] = X[:, 0] + X[:, 1]
    if chance(0.2):
        X[:, rng.integers(p)] = rng.choice([0, 3.3])
    options = {"fit_intercept": chance(0.8), "standardize": chance(0.3), "positive": chance(0.15)}
    if options["fit_intercept"] and chance(0.2):
        X[:, rng.integers(p)] += 1e6
    if chance(0.3):
        options["penalty_factors"] = rng.choice([0, 0.5, 1, 3, np.inf], p, p=[0.03, 0.2, 0.5, 0.2, 0.07])
    if chance(0.2):
        options["bounds"] = -rng.choice([0, 0.2, np.inf], p), rng.choice([0, 0.3, np.inf], p)
    weights = np.append(rng.choice([0, 0.3, 1, 7], n - 1), 1) if chance(0.4) else None
    forms = np.ascontiguousarray, np.asfortranarray, np.float32, sparse.csc_array, sparse.csr_matrix
    return forms[rng.integers(len(forms))](X), y, weights, options


def as_classes(y, count):
    """Labels 0, 1, ... of about equal frequency, that rise with y."""
    return np.argsort(np.argsort(y)) * count // len(y)


def logits(seed=0):
    """200 x 3 standard normal, with y Bernoulli of logit 2 x0 - x1 + 0.5 x2."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, 3))
    return X, (rng.logistic(size=200) < X @ [2, -1, 0.5]) * 1
