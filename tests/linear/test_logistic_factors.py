"""L2 logistic fits on many columns that share a few factors, where a diagonal model would crawl."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastreg import LogisticRegression, regularization_path
from oracles import logistic_error
from problems import as_classes, correlated

N, P = 90, 3000


def factored(n_classes, n=N):
    X, y = correlated(n, P)
    rng = np.random.default_rng(1)
    return 0.05 * X + rng.standard_normal((n, 5)) @ rng.standard_normal((5, P)), as_classes(y, n_classes)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("trouble", ["none", "timestamp", "copied rows", "zero weights", "no intercept", "factors"])
def test_the_fit_is_optimal(n_classes, trouble):
    (X, y), weights, options = factored(n_classes), None, {"fit_intercept": trouble != "no intercept"}
    if trouble == "timestamp":  # beside which the other columns vanish from the rows' Gram matrix
        X[:, 0] = 1.7e9 + 3e7 * X[:, 0]
    elif trouble == "copied rows":
        X[:30] = X[30:60]
    elif trouble == "zero weights":
        weights = np.arange(N) % 4
    elif trouble == "factors":
        options |= {"standardize": True, "penalty_factors": np.resize([0.5, 3, np.inf], P)}
    model = LogisticRegression(alpha=0.3, tol=1e-13, **options).fit(X, y, weights)
    assert logistic_error(model, X, y, weights) < 1e-8


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("trouble", ["none", "scales", "zero weights", "no intercept", "factors"])
def test_a_common_factor_is_deflated(n_classes, trouble):
    """Without that, these take twice the rounds or more."""
    rng = np.random.default_rng(0)
    X = 0.4 * rng.standard_normal((700, 1500)) + rng.standard_normal((700, 1))
    y = as_classes(X[:, :30] @ rng.standard_normal(30), n_classes)
    weights = np.arange(700) % 4 if trouble == "zero weights" else None
    options = {"fit_intercept": trouble != "no intercept", "standardize": trouble == "scales"}
    if trouble == "scales":
        X *= np.append(0, np.geomspace(1e-6, 1e6, 1499))
    elif trouble == "factors":
        options["penalty_factors"] = np.append(0, np.resize([0.5, 1, np.inf], 1499))
    model = LogisticRegression(**options).fit(X, y, weights)
    assert model.n_iter_ <= (5 if trouble == "factors" else 2)  # an unpenalized column must be optimal to rounding
    assert logistic_error(model.set_params(tol=1e-13).fit(X, y, weights), X, y, weights) < 1e-7


@pytest.mark.parametrize(("n", "strength", "alpha"), [(600, 3, 30), (240, 10, 1)])
def test_several_unpenalized_columns(store, n, strength, alpha):
    """They must be optimal to rounding, which a diagonal model alone does not reach."""
    rng = np.random.default_rng(0)
    X = strength * rng.standard_normal((n, 3)) @ rng.standard_normal((3, 700)) + rng.standard_normal((n, 700))
    y = (X[:, :3] + strength * rng.standard_normal((n, 3))).argmax(axis=1) > 0
    model = LogisticRegression(alpha=alpha, penalty_factors=np.arange(700) >= 10).fit(store(X), y)
    assert model.n_iter_ < model.max_iter / 2  # the count varies with rounding
    assert logistic_error(model, X, y) < 1e-4


def test_it_takes_few_rounds_and_agrees_with_the_columns():
    X, y = factored(3)
    dense, by_columns = (
        LogisticRegression(class_weight={0: 5}, tol=1e-12).fit(form(X), y) for form in (np.array, sparse.csr_array)
    )
    assert_allclose(dense.coef_, by_columns.coef_, atol=1e-5)
    assert dense.n_iter_[0] < by_columns.n_iter_[0]


@pytest.mark.parametrize("n", [N, 600])
def test_a_path_changes_over_on_the_way(n):
    (X, y), model = factored(2, n), LogisticRegression(tol=1e-13)
    path = regularization_path(model, X, y, alphas=np.geomspace(1e7, 1e-2, 24))
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert logistic_error(model, X, y, coef=coef, intercept=intercept, alpha=alpha) < 1e-6


def test_max_iter_holds():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(alpha=1e-3, max_iter=1).fit(*factored(4))
    assert model.n_iter_[0] == 1


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_any_scale(scale):
    X, y = factored(2)
    plain, scaled = (LogisticRegression(alpha=unit**2, tol=1e-12).fit(unit * X, y) for unit in (1, scale))
    assert_allclose(scale * scaled.coef_, plain.coef_, atol=1e-5)


def test_classes_share_one_gram_matrix_on_tall_data():
    X, y = factored(7, n=1000)
    X, model = X[:, :800], LogisticRegression(tol=1e-12, penalty_factors=np.resize([1, 1, 2, np.inf], 800))
    assert logistic_error(model.fit(X, y), X, y) < 1e-7
    assert model.n_iter_[0] < 30
