import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import load_diabetes

from catalogue import SOLVERS, each, fitted
from fastreg import ElasticNet, Lasso, enet_path, lasso_path, regularization_path
from oracles import optimality_error, violations
from problems import basic, correlated, load

A, B = np.array([1.0, 1, -1, -1]), np.array([1.0, -1, 1, -1])
DENSE_SETS = "diabetes prostate hitters california gasoline eyedata riboflavin leukemia khan spambase".split()  # noqa: SIM905


def test_least_angle_regression_order():
    X, y = load_diabetes(return_X_y=True)
    path = regularization_path(Lasso(), X, y, alphas=3000, eps=1e-7)
    active = path.coefs != 0
    assert_array_equal(np.argsort(active.argmax(axis=0)) + 1, [3, 9, 4, 7, 2, 10, 5, 8, 6, 1])
    assert_array_equal(np.diff(active, axis=0).sum(axis=0), [1, 1, 1, 1, 1, 1, 3, 1, 1, 1])
    assert np.abs(path.coefs[-1]).sum() == pytest.approx(3460.0, abs=0.1)


def test_glmnet_first_alpha():
    data = load("glmnet_quickstart")
    path = regularization_path(Lasso(standardize=True), data["X"], data["y"])
    assert path.alphas[0] == pytest.approx(1.6307621, abs=1e-7)


@pytest.mark.parametrize("name", DENSE_SETS)
@each([Lasso(), ElasticNet(standardize=True)])
def test_real_paths_are_optimal(model, name):
    data = load(name)
    path = regularization_path(model, data["X"], data["y"])
    assert path.n_nonzero[0] == 0 < path.n_nonzero[1]
    for alpha, coef, intercept in list(zip(path.alphas, path.coefs, path.intercepts, strict=True))[::3]:
        assert optimality_error(model, data["X"], data["y"], coef=coef, intercept=intercept, alpha=alpha) < 1e-12


@pytest.mark.parametrize("name", ["imdb5k", "news20"])
def test_text_paths_are_certified(name):
    data = load(name)
    X, y = data["X"].log1p(), (data["y"] > data["y"].mean()).astype(float)
    path = regularization_path(Lasso(), X, y, eps=4e-3)
    assert path.n_nonzero[-1] > 500
    for alpha, coef, intercept in zip(len(y) * path.alphas, path.coefs, path.intercepts, strict=True):
        residual = y - X @ coef - intercept
        gradient = X.T @ residual
        dual = residual * min(1, alpha / np.abs(gradient).max())
        gap = residual @ residual / 2 + alpha * np.abs(coef).sum() - dual @ y + dual @ dual / 2
        assert gap <= 1e-6 * len(y) * y.var() / 2
        if np.count_nonzero(coef) <= 500:
            assert violations(gradient, coef, alpha, 0, -np.inf, np.inf).max() < 1e-9 * alpha


@each(SOLVERS)
@pytest.mark.parametrize("shape", [(300, 20), (900, 400), (30, 200)])
def test_each_point_is_the_single_fit(model, shape, store):
    X, y = correlated(*shape)
    weights = np.random.default_rng(0).random(len(y))
    path = regularization_path(model.set_params(standardize=True), store(X), y, alphas=12, sample_weight=weights)
    predictions = path.predict(store(X))
    for k in 0, 5, 11:
        single = fitted(model, X, y, weights, alpha=path.alphas[k])
        assert_allclose(path.coefs[k], single.coef_, atol=1e-10)
        assert path.intercepts[k] == pytest.approx(single.intercept_, abs=1e-9)
        assert_allclose(predictions[:, k], single.predict(X), atol=1e-9)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(("shape", "eps"), [((50, 10), 1e-3), ((10, 50), 1e-2)])
def test_automatic_grid(shape, eps):
    X, y = correlated(*shape)
    first = np.abs(X.T @ (y - y.mean())).max() / len(y)
    for l1_ratio, counted in (1, 1), (0.5, 0.5), (0, 1e-3):
        alphas = regularization_path(ElasticNet(l1_ratio=l1_ratio), X, y).alphas
        assert_allclose(alphas, first / counted * np.geomspace(1, eps, 100), rtol=1e-12)


def test_grid_starts_where_a_penalized_column_enters(store):
    X = store(np.column_stack([A, B]))
    assert regularization_path(Lasso(penalty_factors=(0, 1)), X, 3 * A + 2 * B).alphas[0] == pytest.approx(2)
    assert_allclose(Lasso(0.5, penalty_factors=(0, 1)).fit(X, 3 * A + 2 * B).coef_, [3, 1.5])
    assert regularization_path(Lasso(positive=True), X, A - 5000 * B).alphas[0] == pytest.approx(1)


@each(SOLVERS)
def test_weights_repeat_rows_in_the_grid_too(model, store):
    X, y = correlated(30, 40)
    counts = np.arange(30) % 4
    weighted = regularization_path(model, store(X), y, sample_weight=counts)
    repeated = regularization_path(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.alphas, repeated.alphas, rtol=1e-12)
    assert_allclose(weighted.coefs, repeated.coefs, atol=1e-10)


@each(SOLVERS)
def test_every_alpha_is_returned_in_falling_order(model):
    X, y = basic()
    path = regularization_path(model, X, y, alphas=[0.1, 0, 1e300, 0.1])
    assert_array_equal(path.alphas, [1e300, 0.1, 0.1, 0])
    assert_allclose(path.coefs[0], 0, atol=1e-290)
    assert_allclose(path.coefs[1], path.coefs[2], rtol=1e-12)
    assert_allclose(path.coefs[3], linear_model.LinearRegression().fit(X, y).coef_, rtol=1e-11)


@each(SOLVERS)
def test_constant_target_has_a_finite_grid(model):
    X, _ = basic()
    path = regularization_path(model, X, np.full(60, 0.1))
    assert np.all(np.diff(path.alphas) < 0)
    assert_array_equal(path.predict(X), 0.1)


@each(SOLVERS)
def test_several_targets(model):
    X, y = correlated(40, 90)
    path = regularization_path(model, X, Y := np.column_stack([y, X[:, 50] - y / 3]), alphas=10)
    assert path.coefs.shape == (10, 2, 90)
    assert path.intercepts.shape == path.dual_gaps.shape == path.n_nonzero.shape == (10, 2)
    for k in range(2):
        alone = regularization_path(model, X, Y[:, k], alphas=path.alphas)
        assert_allclose(path.predict(X)[..., k], alone.predict(X), atol=1e-10)


def test_path_keeps_only_used_features_and_checks_names():
    X, y = correlated(20, 2000)
    frame = pd.DataFrame(X).add_prefix("x")
    path = regularization_path(Lasso(), frame, y)
    assert path.values.shape == (100, np.count_nonzero(path.coefs.any(axis=0)))
    assert_allclose(path.predict(frame), X @ path.coefs.T + path.intercepts, atol=1e-12)
    with pytest.raises(ValueError, match="same order"):
        path.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("ours", "theirs"), [(lasso_path, linear_model.lasso_path), (enet_path, linear_model.enet_path)]
)
@pytest.mark.parametrize("positive", [False, True])
def test_functions_agree_with_scikit_learn(ours, theirs, positive):
    X, y = correlated(60, 12)
    alphas, coefs, gaps, n_iters = ours(X, y, n_alphas=7, positive=positive, return_n_iter=True)
    assert_allclose(coefs, theirs(X, y, alphas=alphas, positive=positive, tol=1e-13, max_iter=10**6)[1], atol=1e-9)
    assert gaps.shape == (len(n_iters),) == (7,)
    assert_allclose(ours(X, y, alphas=alphas, positive=positive, coef_init=np.ones(12))[1], coefs, atol=1e-11)


@pytest.mark.parametrize(
    "options",
    [{"alphas": 0}, {"alphas": []}, {"alphas": [1, -1]}, {"alphas": [np.nan]}, {"eps": 0}, {"eps": 2}],
    ids=str,
)
def test_bad_grids(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        regularization_path(Lasso(), *basic(), **options)


def test_what_has_no_path_is_refused():
    X, y = basic()
    with pytest.raises(TypeError, match="fastreg's linear models"):
        regularization_path(linear_model.Lasso(), X, y)
    with pytest.raises(ValueError, match="multi-task"):
        lasso_path(X, np.column_stack([y, y]))
