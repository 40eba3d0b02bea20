"""Fits with about as many non-zeros as rows, or far more, which Newton's method solves on the dual."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from fastreg import ElasticNet, Ridge, regularization_path
from oracles import centre, optimality_error
from problems import correlated

ROUNDING = 1e-13


def independent(n, p):
    rng = np.random.default_rng(0)
    return rng.standard_normal((n, p)), rng.standard_normal(n)


@pytest.mark.parametrize("alpha", [1e-3, 1, 100])
def test_positive_ridge_matches_nnls_on_the_stacked_problem(alpha, store):
    X, y = independent(30, 400)
    stacked = np.vstack([centre(X, np.ones(30)), np.sqrt(alpha) * np.eye(400)])
    expected = optimize.nnls(stacked, np.append(y - y.mean(), np.zeros(400)))[0]
    assert np.count_nonzero(expected) > 150
    assert_allclose(Ridge(alpha, positive=True).fit(store(X), y).coef_, expected, atol=1e-9)


def test_a_large_positive_ridge_with_a_faint_penalty_takes_few_rounds():
    X, y = independent(60, 3000)
    model = Ridge(1e-3, positive=True, tol=1e-14, max_iter=15).fit(X, y)
    assert np.count_nonzero(model.coef_) > 1000
    assert optimality_error(model, X, y) < 1e-9


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False},
        {"standardize": True},
        {"bounds": (-0.004, 0.007)},
        {"penalty_factors": np.geomspace(1e-3, 1e3, 450)},
        {"penalty_factors": np.arange(450) > 0},
    ],
    ids=lambda options: ",".join(options),
)
@pytest.mark.parametrize("weights", [None, np.arange(40) % 3], ids=["even", "weighted"])
def test_every_point_of_a_path_is_exact(options, weights, store):
    X, y = correlated(40, 450, density=0.6)
    model = ElasticNet(l1_ratio=0.02, **options)
    path = regularization_path(model, store(X), y, sample_weight=weights, alphas=np.geomspace(30, 0.03, 40))
    assert path.n_nonzero.max() > 60
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert optimality_error(model, X, y, weights, coef=coef, intercept=intercept, alpha=alpha) < ROUNDING


@pytest.mark.parametrize("alpha", [0, 1e-300, 1e-14])
def test_a_bounded_path_may_end_at_a_penalty_that_has_no_dual(alpha):
    X, y = independent(20, 300)
    model = Ridge(positive=True)
    path = regularization_path(model, X, y, alphas=[10, 1, alpha])
    assert path.coefs.min() >= 0
    assert_allclose(X @ path.coefs[-1] + path.intercepts[-1], y, atol=1e-9)


def test_a_towering_column_that_leaves_takes_no_digits_with_it():
    X, y = independent(30, 400)
    X[:, :5] *= 1e6
    model = Ridge(positive=True)
    path = regularization_path(model, X, y, alphas=np.geomspace(1e4, 1e-2, 30))
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert optimality_error(model, X, y, coef=coef, intercept=intercept, alpha=alpha) < ROUNDING


def test_columns_that_share_a_huge_mean_keep_moving_without_an_intercept(store):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 900)) * (rng.random((120, 900)) < 0.15)
    y = X[:, :50] @ rng.standard_normal(50) + rng.standard_normal(120)
    X[:, :20] += 1e7
    model = ElasticNet(0.1, l1_ratio=0.01, fit_intercept=False)
    on_path = regularization_path(model, store(X), y, alphas=np.geomspace(10, 0.1, 7)).coefs[-1]
    for coef in on_path, model.fit(store(X), y).coef_:
        used = coef != 0
        stacked = np.vstack([X[:, used], np.sqrt(120 * 0.099) * np.eye(used.sum())])
        pulls = -120 * 0.001 * np.sign(coef[used]) / np.sqrt(120 * 0.099)
        assert used[:20].sum() > 15
        assert_allclose(coef[used], np.linalg.lstsq(stacked, np.append(y, pulls))[0], atol=1e-5)
