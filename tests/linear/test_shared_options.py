"""What every linear regressor promises, whatever its penalty."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from catalogue import SOLVERS, each, fitted
from fastreg import ElasticNet, Lasso, Ridge, regularization_path
from oracles import optimality_error, ridge_by_qr
from problems import basic, correlated, random_case

SHAPES = pytest.mark.parametrize("shape", [(80, 6), (700, 300), (25, 150)])


@pytest.mark.parametrize("seed", range(250))
def test_any_mix_of_options_is_optimal(seed):
    X, y, weights, options = random_case(seed)
    model = [Lasso(), ElasticNet(l1_ratio=0.1), Lasso(), Ridge(), ElasticNet(l1_ratio=0.99)][seed % 5]
    path = regularization_path(model.set_params(tol=1e-13, **options), X, y, alphas=10, eps=1e-4, sample_weight=weights)
    for k in 0, 4, 9:
        point = {"coef": path.coefs[k], "intercept": path.intercepts[k], "alpha": path.alphas[k]}
        assert optimality_error(model, X, y, weights, **point) < (1e-10 if path.n_nonzero[k] <= 500 else 1e-5)
    model.set_params(alpha=[1e-6, 1e-3, 0.1][seed % 3]).fit(X, y, weights)
    assert optimality_error(model, X, y, weights) < (1e-10 if model.support_.sum() <= 500 else 1e-5)


@pytest.mark.parametrize("seed", [645, 1366, 1844, 2084, 3155, 4925, 9551, 9893, 17388, 20507, 20553, 24920])
@each([Lasso(0.1), Lasso(1e-9), Ridge(0), Ridge(1e-4)])
def test_rounding_noise_is_not_chased_along_null_directions(model, seed):
    X, y, weights, options = random_case(seed)
    assert optimality_error(model.set_params(**options).fit(X, y, weights), X, y, weights) < 1e-10


@each(SOLVERS)
@SHAPES
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_standardize_is_scaling_by_hand(model, shape, fit_intercept, store):
    X, y = correlated(*shape)
    X *= np.geomspace(1e-4, 1e4, shape[1])
    inside = fitted(model, store(X), y, standardize=True, fit_intercept=fit_intercept)
    by_hand = fitted(model, X / X.std(axis=0), y, fit_intercept=fit_intercept)
    assert_allclose(inside.coef_ * X.std(axis=0), by_hand.coef_, atol=1e-10)
    assert_allclose(inside.standardized_coef_, by_hand.coef_, atol=1e-10)


@each(SOLVERS)
@SHAPES
def test_an_infinite_factor_drops_its_column(model, shape, store):
    X, y = correlated(*shape)
    coef = fitted(model, store(X), y, penalty_factors=[np.inf] + [1] * (shape[1] - 1)).coef_
    assert_allclose(coef, [0, *fitted(model, X[:, 1:], y).coef_], atol=1e-10)


@each(SOLVERS)
@SHAPES
def test_targets_are_independent(model, shape, store):
    X, y = correlated(*shape)
    model.fit(store(X), Y := np.column_stack([y, 1e-3 * X[:, 2] + 5, -y]))
    assert model.predict(X).shape == Y.shape
    for k in range(3):
        alone = fitted(model, X, Y[:, k])
        assert_allclose(model.coef_[k], alone.coef_, atol=1e-10)
        assert model.intercept_[k] == pytest.approx(alone.intercept_, abs=1e-9)


@each(SOLVERS)
@pytest.mark.parametrize("n", [15, 200])
def test_no_penalty_gives_the_least_norm(model, n, store):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(4)[np.arange(n) % 4], rng.standard_normal((n, 20)) * np.geomspace(0.1, 10, 20)])
    y = rng.standard_normal(n)
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-12) @ (y - y.mean())
    assert_allclose(fitted(model, store(X), y, alpha=0).coef_, expected, atol=1e-11)


def test_no_l1_term_is_ridge(store):
    X, y = basic()
    assert_allclose(ElasticNet(0.3, l1_ratio=0).fit(store(X), y).coef_, ridge_by_qr(X, y, 0.3 * 60), rtol=1e-12)


@each(SOLVERS)
def test_sparse_input_stays_sparse(model):
    X = sparse.csr_array((np.ones(4), ([0, 1, 2, 3], [0, 5, 5, 199_999])), shape=(200_000, 200_000))
    y = np.append([3e3, 1e3, 1e3, -4e3], np.zeros(199_996))
    assert_array_equal(np.flatnonzero(fitted(model, X, y, alpha=1e-3).coef_), [0, 5, 199_999])


@each(SOLVERS)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("alpha", value) for value in (-1, np.nan, np.inf, "1")],
        *[("penalty_factors", value) for value in ([1, 1], [1, 1, 1, -1], [1, 1, 1, np.nan])],
        *[("bounds", value) for value in (1, (1, 2), (-1, [1, 1]), (np.nan, 1))],
        ("tol", -1),
        ("max_iter", 0),
        ("standardize", "no"),
    ],
    ids=str,
)
def test_bad_options_are_named(model, name, value):
    with pytest.raises(ValueError, match=name):
        fitted(model, *basic(), **{name: value})
