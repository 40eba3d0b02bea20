"""On a wide path, most columns are cleared by a bound rather than by their gradients."""

import numpy as np
import pytest
from scipy import linalg, special

from catalogue import each
from fastreg import ElasticNet, Lasso, LogisticRegression, regularization_path
from oracles import logistic_error, optimality_error
from problems import correlated

N, P = 150, 1500
FACTORS = np.concatenate([[0, np.inf], np.random.default_rng(0).uniform(0.5, 2, P - 2)])


def worst_error(oracle, model, path, X, y, weights=None):
    points = zip(path.alphas, path.coefs, path.intercepts, strict=True)
    return max(oracle(model, X, y, weights, coef=w, intercept=b, alpha=alpha) for alpha, w, b in points)


@each([Lasso(), Lasso(positive=True, fit_intercept=False), ElasticNet(standardize=True, penalty_factors=FACTORS)])
@pytest.mark.parametrize(("order", "dtype", "offset"), [("C", float, 0), ("F", float, 1e3), ("F", np.float32, 0)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_point_is_optimal(model, order, dtype, offset, is_weighted):
    X, y = correlated(N, P)
    X = np.asarray(X + offset * model.fit_intercept, dtype, order)
    weights = np.arange(N) % 4 if is_weighted else None
    path = regularization_path(model, X, y, alphas=60, eps=0.03, sample_weight=weights)
    assert worst_error(optimality_error, model, path, X, y, weights) < 1e-11


def with_passer_by(X, residuals, k, threshold):
    """One more column, which only the k-th residual and its neighbours pull on: no forecast sees it coming."""
    others = linalg.orth(np.column_stack([np.ones(N), np.delete(residuals, [k - 1, k, k + 1], axis=1)]))
    column = residuals[:, k] - others @ (others.T @ residuals[:, k])
    return np.column_stack([X, 1.5 * threshold * column / (column @ residuals[:, k])])


@pytest.mark.parametrize("k", range(65, 96, 3))  # earlier, the path has too few kinks to hide one between
def test_a_column_that_enters_briefly_is_found(k):
    X, y = correlated(N, P)
    path = regularization_path(Lasso(), X, y)
    X = with_passer_by(X, y[:, None] - path.predict(X), k, N * path.alphas[k])
    path = regularization_path(Lasso(), X, y, alphas=path.alphas)
    assert path.coefs[k, -1] != 0 == path.coefs[-1, -1]
    assert worst_error(optimality_error, Lasso(), path, X, y) < 1e-11


@pytest.mark.parametrize("k", [20, 30, 40])
def test_so_it_is_for_classes(k):
    X, y = correlated(N, P)
    y, model = y > np.median(y), LogisticRegression(l1_ratio=1, tol=1e-12)
    path = regularization_path(model, X, y)
    X = with_passer_by(X, y[:, None] - special.expit(path.predict(X)), k, path.alphas[k])
    path = regularization_path(model, X, y, alphas=path.alphas)
    assert path.coefs[k, -1] != 0
    assert worst_error(logistic_error, model, path, X, y) < 1e-8


def test_repeated_alphas():
    X, y = correlated(N, P)
    alphas = np.repeat(regularization_path(Lasso(), X, y, alphas=6).alphas, 9)
    assert worst_error(optimality_error, Lasso(), regularization_path(Lasso(), X, y, alphas=alphas), X, y) < 1e-11
