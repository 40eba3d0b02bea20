import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastreg import ElasticNet, Lasso
from oracles import optimality_error
from problems import basic, correlated, load, wordlike


def objective(model, X, y):
    coef = model.coef_
    penalty = model.l1_ratio * np.abs(coef).sum() + (1 - model.l1_ratio) * coef @ coef / 2
    return np.mean((y - X @ coef - model.intercept_) ** 2) / 2 + model.alpha * penalty


def test_identical_columns_give_the_lasso_weight_to_the_first():
    model = Lasso(alpha=0.1).fit(X=[[0, 0], [1, 1], [2, 2]], y=[0, 1, 2])
    assert_allclose(model.coef_, [0.85, 0], rtol=1e-12)
    assert model.intercept_ == pytest.approx(0.15, rel=1e-11)


def test_identical_columns_share_the_elastic_net_weight(store):
    X, y = basic()
    coef = ElasticNet(0.1, l1_ratio=0.99).fit(store(np.column_stack([X, X[:, 0]])), y).coef_
    assert coef[0] > 0.9
    assert coef[0] == pytest.approx(coef[4], rel=1e-9)


def test_prostate_table():
    data = load("prostate")
    X, y, train = (data["X"] - data["X"].mean(0)) / data["X"].std(0, ddof=1), data["y"], data["train"].astype(bool)
    for model, expected, error in [
        (Lasso(0), [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267], 0.521),
        (Lasso(0.2091, standardize=True), [2.468, 0.533, 0.169, 0, 0.002, 0.094, 0, 0, 0], 0.479),
    ]:
        model.fit(X[train], y[train])
        assert_allclose([model.intercept_, *model.coef_], expected, atol=6e-4)
        assert np.mean((model.predict(X[~train]) - y[~train]) ** 2) == pytest.approx(error, abs=6e-4)


def test_glmnet_vignette():
    data = load("glmnet_quickstart")
    model = Lasso(0.5, standardize=True).fit(data["X"], data["y"])
    assert_array_equal(np.flatnonzero(model.support_) + 1, [1, 3, 5, 6, 14, 20])
    expected = [0.2613110, 1.0055473, 0.2677134, -0.4476475, 0.2379283, -0.8230865, -0.5553675]
    assert_allclose([model.intercept_, *model.coef_[model.support_]], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(200, 30), (40, 300)])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}, {"l1_ratio": 1}], ids=str)
def test_agrees_with_scikit_learn(shape, options, store):
    X, y = correlated(*shape)
    weights = np.random.default_rng(0).random(len(y))
    ours = ElasticNet(0.1, **options).fit(store(X), y, weights)
    theirs = linear_model.ElasticNet(0.1, tol=1e-13, max_iter=10**6, **options).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.predict(store(X)), theirs.predict(X), atol=1e-7)


def test_nearly_equal_columns_are_told_apart(store):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(100)
    X = np.column_stack([x, x + 0.01 * rng.standard_normal(100)])
    model = Lasso(1e-5).fit(store(X), y := 100 * (X[:, 1] - X[:, 0]))
    assert_allclose(model.coef_, [-99.8, 99.8], atol=0.1)
    assert optimality_error(model, X, y) < 1e-12


@pytest.mark.parametrize("shape", [(100, 5), (100, 60), (30, 50)])
def test_columns_too_close_for_a_gram_matrix(shape, store):
    X, _ = correlated(*shape)
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    y = 1e7 * (X[:, 1] - X[:, 0])
    model = Lasso(1e-16, penalty_factors=[1, 1] + [1e16] * (shape[1] - 2)).fit(store(X), y)
    assert_allclose(model.coef_[:2], [-1e7, 1e7], rtol=1e-6)


def test_scale_of_y_does_not_matter(store):
    X, y = basic()
    assert_allclose(Lasso(1e-9).fit(store(X), 1e-8 * y).coef_, 1e-8 * Lasso(0.1).fit(X, y).coef_, rtol=1e-12)


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("kind", ["text", "tall", "wide"])
def test_gap_bounds_the_error_on_a_large_support(kind, l1_ratio):
    X, y = {"text": wordlike(3000, 6000), "tall": correlated(1500, 900), "wide": correlated(700, 3000)}[kind]
    alpha, null = 2e-4 if kind == "text" else 3e-3, y.var() / 2
    best = ElasticNet(alpha, l1_ratio=l1_ratio, tol=1e-12).fit(X, y)
    assert best.support_.sum() > 500
    assert optimality_error(best, X, y) < 1e-6
    for tol in 1e-2, 1e-6:
        model = ElasticNet(alpha, l1_ratio=l1_ratio, tol=tol).fit(X, y)
        assert objective(model, X, y) - objective(best, X, y) - 1e-14 * null <= model.dual_gap_ <= tol * null


def test_large_sparse_support_with_every_option():
    X, y = wordlike(3000, 6000)
    factors, weights = np.ones(6000), np.random.default_rng(0).random(3000)
    factors[:5], factors[5:9] = 0, np.inf
    model = Lasso(1e-2, penalty_factors=factors, bounds=(-3, 4), standardize=True, tol=1e-10).fit(X, y, weights)
    assert model.support_.sum() > 500
    assert optimality_error(model, X, y, weights) < 1e-8


def test_an_open_gap_is_reported():
    X, y = correlated(50, 200)
    with pytest.warns(ConvergenceWarning, match=r"duality gap is \S+ of the intercept-only.*Raise max_iter") as caught:
        model = Lasso(1e-3, max_iter=1).fit(X, y)
    assert caught[0].filename == __file__
    assert model.n_iter_ == 1
    assert model.dual_gap_ >= objective(model, X, y) - objective(Lasso(1e-3).fit(X, y), X, y) > 1e-6


@pytest.mark.parametrize("shape", [(200, 30), (40, 300)])
def test_warm_start_changes_only_the_time(shape, store):
    X, y = correlated(*shape)
    model = Lasso(0.3, warm_start=True).fit(store(X), y)
    kept, before = model.coef_, model.coef_.copy()
    X[:, np.argmax(np.abs(kept))] = 3.3
    model.set_params(alpha=0.05, positive=True).fit(store(X), y)
    assert_array_equal(kept, before)
    assert_allclose(model.coef_, Lasso(0.05, positive=True).fit(X, y).coef_, atol=1e-11)
    assert model.fit(store(X), y).n_iter_ == 1
    with pytest.raises(ValueError, match=f"warm_start.*{shape[1]} features"):
        model.fit(X[:, 1:], y)


def test_sparse_coef():
    model = Lasso(0.1).fit(*basic())
    assert sparse.issparse(model.sparse_coef_)
    assert_array_equal(model.sparse_coef_.toarray(), [model.coef_])


@pytest.mark.parametrize(("name", "value"), [("l1_ratio", 1.5), ("selection", "best"), ("warm_start", "yes")])
def test_bad_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        ElasticNet(**{name: value}).fit(*basic())
