"""The passes that read a sparse matrix as it is stored, at sizes that take several lanes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from catalogue import SOLVERS, each, fitted
from fastreg import Lasso, LogisticRegression, Ridge, Standardizer, regularization_path
from oracles import optimality_error
from problems import basic, wordlike

pytestmark = pytest.mark.usefixtures("two_threads")

X, y = wordlike(20_000, 300)
X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # as text vectorizers make them
FORMATS = pytest.mark.parametrize("form", ["csr", "csc"])
TYPES = pytest.mark.parametrize("types", [("f8", "i4"), ("f4", "i4"), ("f8", "i8"), ("f4", "i8")], ids=str)


def retyped(matrix, values, indices):
    matrix = matrix.astype(values)
    matrix.indices, matrix.indptr = matrix.indices.astype(indices), matrix.indptr.astype(indices)
    return matrix


@each(SOLVERS)
@FORMATS
@pytest.mark.parametrize("weights", [None, np.arange(len(y)) % 3], ids=["plain", "weighted"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_narrow_rows_give_the_dense_model(model, form, weights, fit_intercept):
    cells, Y = X.toarray(), np.column_stack([y, np.sin(y)])
    cells[:, 200] = 1e9 * fit_intercept + np.cos(y)  # a full column that must be shifted
    cells[:, 201] = 0
    expected = fitted(model.set_params(alpha=0.01, fit_intercept=fit_intercept), cells, Y, weights)
    given = sparse.csr_array(cells).asformat(form)
    for found in model.partial_fit(given, Y, weights), fitted(model, given, Y, weights):
        assert_allclose(found.coef_, expected.coef_, atol=1e-9)
        assert_allclose(found.intercept_, expected.intercept_, rtol=1e-9)


@pytest.fixture(scope="module", params=[1, 2, 5])
def lasso(request):
    """Of that many targets."""
    return Lasso(0.01).fit(X, y[:, None] * np.arange(1, request.param + 1))


@FORMATS
@pytest.mark.parametrize("rows", [slice(1), slice(None)], ids=str)
@TYPES
def test_predictions(form, lasso, rows, types):
    given = retyped(X.tocsr()[rows].asformat(form), *types)
    assert_allclose(lasso.predict(given), given @ lasso.coef_.T + lasso.intercept_, atol=1e-12)


@FORMATS
@pytest.mark.parametrize("share", [0, 0.3, 0.5, 0.77, 1])
@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [("indices", 20_000, "out of range"), ("indices", -1, "out of range"), ("data", np.nan, "contains NaN")],
)
@TYPES
def test_predict_finds_a_fault_anywhere(form, share, attribute, value, message, types):
    model, given = Lasso(1e3).fit(X, y), retyped(X.asformat(form), *types)
    getattr(given, attribute)[int(share * (given.nnz - 1))] = value
    with pytest.raises(ValueError, match=message):
        model.predict(given)


@FORMATS
def test_a_long_index_does_not_wrap_around(form):
    given = retyped(X.asformat(form), "f8", "i8")
    given.indices[1000] += 2**32
    with pytest.raises(ValueError, match="out of range"):
        Lasso(1e3).fit(X, y).predict(given)


@FORMATS
def test_scaling(form):
    scaler = Standardizer(with_mean=False).fit(X)
    assert_array_equal(scaler.transform(X.asformat(form)).toarray(), X.toarray() / scaler.scale_)


@pytest.mark.parametrize("width", [3, 5])
def test_coefficients_of_another_length_are_refused(width, store):
    model = Ridge().fit(*basic())
    model.coef_ = np.ones(width)
    with pytest.raises(ValueError, match=f"coefficients for {width} features, but X has 4"):
        model.predict(store(basic()[0]))


@pytest.mark.parametrize("n_outputs", [2, 11])
def test_tall_data_is_multiplied_in_bands_of_rows(n_outputs):
    rng = np.random.default_rng(0)
    X = rng.random((33_001, 12))
    X[np.linspace(0, 0.95, 12) > X], X[:9000, 3], X[5000:, 4] = 0, 0, 0
    Y, weights = X @ rng.standard_normal((12, n_outputs)) + rng.standard_normal((len(X), n_outputs)), X[:, 0] + 1
    model = LogisticRegression(standardize=True)
    expected = model.fit(X, Y.argmax(axis=1), weights).predict_proba(X)
    assert_allclose(model.fit(sparse.csr_array(X), Y.argmax(axis=1), weights).predict_proba(X), expected, atol=1e-10)
    assert_allclose(model.predict_proba(sparse.coo_array(X)), expected, atol=1e-10)
    model = Lasso(0.01)
    assert_allclose(model.fit(sparse.csc_array(X), Y, weights).coef_, model.fit(X, Y, weights).coef_, atol=1e-11)


@pytest.mark.parametrize("shape", [(300, 90), (5000, 400), (30_000, 200)], ids=str)
@pytest.mark.parametrize("weights", [False, True])
def test_a_growing_gram_matrix_with_frequent_columns(shape, weights):
    """Frequent columns, scattered among rare ones, join the working set early and late."""
    rng, (n, p) = np.random.default_rng(0), shape
    cells = rng.random(shape) * (rng.random(shape) < rng.permutation(np.minimum(8 / np.arange(1, p + 1), 0.9)))
    y, weights = cells @ rng.standard_normal(p) ** 3 + rng.standard_normal(n), rng.random(n) if weights else None
    wide = sparse.hstack([sparse.csc_array(cells), 1e-9 * sparse.eye_array(n)], format="csc")  # so never summed whole
    expected = regularization_path(Lasso(), cells, y, alphas=20, sample_weight=weights)
    found = regularization_path(Lasso(), wide, y, alphas=expected.alphas, sample_weight=weights)
    assert_allclose(found.coefs[:, :p], expected.coefs, atol=1e-10)


@pytest.mark.parametrize("positive", [False, True])
def test_a_large_support_of_columns_that_share_their_mean(positive):
    X, y = wordlike(3000, 4000)
    options = {"alpha": 2e-5, "positive": positive, "fit_intercept": False}
    model, closer = Lasso(**options).fit(X, y), Lasso(**options, tol=1e-12).fit(X, y)
    assert model.support_.sum() > 500
    assert optimality_error(closer, X, y) < 1e-8
    found, least = (np.mean((y - m.predict(X)) ** 2) / 2 + m.alpha * np.abs(m.coef_).sum() for m in (model, closer))
    assert found - least <= model.dual_gap_ <= 1e-6 * np.mean(y**2) / 2


@each(SOLVERS)
@FORMATS
def test_only_constant_columns(model, form):
    y = np.arange(40.0) % 3
    model = fitted(model, sparse.coo_array(np.full((40, 5), 2.0)).asformat(form), y)
    assert_array_equal(model.coef_, 0)
