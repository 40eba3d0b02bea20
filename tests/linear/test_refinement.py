"""Fits that are large enough to sum their Gram matrix in float32 must lose nothing by it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastreg import ElasticNet, Lasso, Ridge, regularization_path
from oracles import optimality_error, ridge_by_qr
from problems import correlated

# In the first two the threads share one matrix; in the others each lane of rows or columns has its own.
SHAPES = [(1500, 710), (710, 1500), (12_000, 360), (360, 12_000)]


def dense_signal(n=8000, p=360):
    """Most columns matter, so the lasso sums them all."""
    rng, X = np.random.default_rng(1), correlated(n, p)[0]
    return X, X @ rng.standard_normal(p) + rng.standard_normal(n)


def on_a_path(model, X, y, weights=None):
    """A path sums in float64."""
    return regularization_path(model, X, y, alphas=[model.alpha], sample_weight=weights).coefs[0]


@pytest.mark.parametrize("shape", SHAPES[:3])
@pytest.mark.parametrize(("noise", "alpha"), [(1, 1), (1e-2, 1e-2), (1e-5, 1e-8)])
def test_ridge_is_as_accurate_as_qr(shape, noise, alpha):
    """The less noise on the few factors, the less a float32 factor is good for."""
    rng, (n, p) = np.random.default_rng(0), shape
    X = rng.standard_normal((n, 5)) @ rng.standard_normal((5, p)) + noise * rng.standard_normal(shape) + 3
    y, weights = X @ rng.standard_normal(p) + noise * rng.standard_normal(n), 1.0 + np.arange(n) % 3
    expected = [ridge_by_qr(X, y, alpha, weights), np.zeros(p)]
    for order in "CF":
        model = Ridge(alpha, tol=1).fit(np.asarray(X, order=order), np.column_stack([y, 0 * y]), weights)
        assert_allclose(model.coef_, expected, rtol=0, atol=3e-12 / noise)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("order", "dtype"), [("C", np.float32), ("F", np.float64)])
@pytest.mark.parametrize("options", [{"standardize": True}, {"fit_intercept": False}], ids=str)
def test_ridge_is_optimal(shape, order, dtype, options):
    X, y = correlated(*shape)
    X = np.asarray(X * np.geomspace(0.1, 10, shape[1]), dtype, order)
    X[:, 5] = 7
    model = Ridge(3, **options).fit(X, y)
    assert optimality_error(model, X, y) < 1e-13
    assert_allclose(model.standardized_coef_, model.coef_ * X.std(axis=0, dtype=float), rtol=1e-11)


@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_scales_beyond_float32(shape, scale):
    X, y = correlated(*shape)
    assert_allclose(Ridge(scale**2).fit(scale * X, y).coef_ * scale, Ridge(1).fit(X, y).coef_, rtol=0, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_one_column_beyond_float32(scale):
    X, y = dense_signal()
    scales, model = np.where(np.arange(X.shape[1]) == 3, scale, 1), Lasso(1e-3, standardize=True)
    assert_allclose(model.fit(X * scales, y).coef_ * scales, model.fit(X, y).coef_, rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    "model",
    [Lasso(1e-2), Lasso(1e-2, positive=True), ElasticNet(0.1, l1_ratio=0.1, standardize=True), Ridge(bounds=(-1, 1))],
    ids=repr,
)
def test_descent_is_exact(model):
    X, y = dense_signal()
    weights = 1.0 + np.arange(len(y)) % 3
    assert optimality_error(model.fit(X, y, weights), X, y, weights) < 1e-13
    assert_allclose(model.coef_, on_a_path(model, X, y, weights), rtol=0, atol=1e-11)


def test_the_first_of_some_twins_keeps_the_weight():
    X, y = dense_signal()
    model = Lasso(1e-3, standardize=True)
    alone = model.fit(X, y).coef_
    coef = model.fit(np.column_stack([X, X[:, :20], 1 - 3 * X[:, :20]]), y).coef_
    assert_array_equal(coef[len(alone) :], 0)
    assert_allclose(coef[: len(alone)], alone, rtol=0, atol=1e-11)


@pytest.mark.parametrize("distance", [0, 1e-6, 1e-3])
def test_nearly_dependent_columns(distance):
    X, y = dense_signal()
    X[:, :10] = X[:, 10:20] + X[:, 20:30] + distance * X[:, :10]
    model = Lasso(1e-3, penalty_factors=np.arange(X.shape[1]) >= 30).fit(X, y)
    assert optimality_error(model, X, y) < 1e-9


def test_an_open_gap_warns_once():
    with pytest.warns(ConvergenceWarning) as record:
        Lasso(1e-3, max_iter=1).fit(*dense_signal())
    assert len(record) == 1


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_values_are_named(value):
    X, y = dense_signal()
    X[3000, 17] = value
    with pytest.raises(ValueError, match=r"Column 17 of X contains .*row 3000"):
        Ridge().fit(X, y)
