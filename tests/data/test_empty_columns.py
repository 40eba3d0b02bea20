"""A wide sparse X is fitted without its empty columns, which must not show."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from catalogue import CLASSIFIERS, REGRESSORS, SOLVERS, each, fitted, target
from fastreg import Lasso, LogisticRegression, LogisticRegressionCV, Standardizer, lasso_path, regularization_path
from problems import wordlike

WIDTH = 700
PLACES = np.sort(np.random.default_rng(0).choice(WIDTH - 1, 25, replace=False))
NARROW, y = wordlike(90, 26)
CELLS = np.zeros((90, WIDTH))
CELLS[:, PLACES] = NARROW.toarray()[:, :25]
X = sparse.csr_array(CELLS)
WITH_OPTIONS = [*SOLVERS, *CLASSIFIERS[:2]]


@each([*REGRESSORS, *CLASSIFIERS, LogisticRegressionCV(Cs=3, cv=2, tol=1e-12, refit=False)])
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_the_model_is_the_dense_one(model, form):
    found, expected = (fitted(model, given, target(model, y)) for given in (X.asformat(form), CELLS))
    assert found.n_features_in_ == WIDTH
    for name in "coef_", "intercept_", "standardized_coef_", "alphas_", "selection_frequency_":
        assert_allclose(getattr(found, name, 0), getattr(expected, name, 0), atol=1e-5)


@each(WITH_OPTIONS)
def test_options_go_by_the_callers_columns(model):
    rng = np.random.default_rng(1)
    factors, bounds = rng.choice([0, 0.5, 3, np.inf], WIDTH), (-rng.random(WIDTH), rng.random(WIDTH))
    options = {"penalty_factors": factors, "bounds": bounds, "standardize": True}
    found, expected = (fitted(model, given, target(model, y), **options) for given in (X, CELLS))
    assert_allclose(found.coef_, expected.coef_, atol=1e-9)
    with pytest.raises(ValueError, match=rf"one for each feature \({WIDTH}\)"):
        fitted(model, X, target(model, y), penalty_factors=np.ones(len(PLACES)))


@each([Lasso(0.01), LogisticRegression(l1_ratio=0.5)])
def test_a_warm_start_from_columns_that_are_now_empty(model):
    cold = fitted(model, X, target(model, y))
    model.set_params(warm_start=True).fit(np.roll(CELLS, 1, axis=1), target(model, y))
    assert_allclose(model.fit(X, target(model, y)).coef_, cold.coef_, atol=1e-9)


@each(WITH_OPTIONS)
def test_paths_and_their_grids(model):
    model.set_params(tol=1e-13)
    found, expected = (regularization_path(model, given, target(model, y), alphas=6) for given in (X, CELLS))
    assert_array_equal(found.features, expected.features)
    assert_allclose(found.alphas, expected.alphas)
    assert_allclose(found.deviations, expected.deviations)
    assert_allclose(found.predict(X), expected.predict(CELLS), atol=1e-5)


def test_a_path_from_given_coefficients():
    found, expected = (lasso_path(given, y, alphas=4, coef_init=np.ones(WIDTH))[1] for given in (X, CELLS))
    assert_allclose(found, expected, atol=1e-9)


def test_scaling():
    found, expected = (Standardizer(with_mean=False).fit(given) for given in (X, CELLS))
    assert_allclose(found.scale_, expected.scale_)
    assert_allclose(found.mean_, expected.mean_)


@each([*WITH_OPTIONS, Standardizer(with_mean=False)])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (1e-170, "underflow")])
def test_errors_name_the_callers_column(model, value, message):
    cells = CELLS.copy()
    cells[3, -1] = value
    options = {} if isinstance(model, Standardizer) else {"standardize": True}
    with pytest.raises(ValueError, match=f"Column {WIDTH - 1} of X .*{message}"):
        fitted(model, sparse.csr_array(cells), target(model, y), **options)


@each(WITH_OPTIONS)
def test_no_column_has_an_entry(model):
    assert_array_equal(fitted(model, sparse.csr_array(X.shape), target(model, y)).coef_.ravel(), np.zeros(WIDTH))
