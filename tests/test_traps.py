"""Where solvers of this kind fail their users, for every estimator that each trap applies to.

Traps in the form of the input are in data/test_input.py, and those of threads in test_threads.py.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from catalogue import (
    CHOOSERS,
    CLASSIFIERS,
    EVERY,
    FROM_MOMENTS,
    LINEAR,
    REGRESSORS,
    SOLVERS,
    each,
    fitted,
    respond,
    target,
)
from fastreg import ElasticNet, Lasso, LogisticRegression, Ridge, RidgeGD
from oracles import logistic_error, optimality_error
from problems import basic, correlated

SINGLE_FITS = [*SOLVERS, *FROM_MOMENTS, *CLASSIFIERS[:2]]


@each([Lasso(1e-4), ElasticNet(1e-4), Ridge(), RidgeGD(), *CHOOSERS[::2]])
def test_many_float32_rows_far_from_zero(model):
    X = (2020 + np.random.default_rng(0).standard_normal((200_000, 2))).astype(np.float32)
    assert_allclose(model.fit(X, X[:, 0] - 2020).coef_, [1, 0], atol=2e-3)


@each(LINEAR)
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 2020), (np.float64, 1.7e9)])
def test_an_offset_changes_nothing(model, dtype, offset, store):
    X, y = basic()
    shifted, y = (X + np.array([offset, 0, 0, 0])).astype(dtype), target(model, y)
    expected = fitted(model, shifted - np.array([offset, 0, 0, 0], float), y).coef_
    assert_allclose(model.fit(store(shifted), y).coef_, expected, atol=1e-10)


@each(SINGLE_FITS)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(60, 4), (40, 400)])
def test_a_timestamp_column(model, order, shape, store):
    X, y = correlated(*shape)
    X[:, 0], y = 1.7e9 + 86400 * X[:, 0], target(model, y)
    model.fit(store(np.asarray(X, order=order)), y)
    assert (logistic_error if is_classifier(model) else optimality_error)(model, X, y) < 1e-11


@each([*REGRESSORS, *FROM_MOMENTS])
def test_a_large_target_keeps_its_digits(model):
    X, y = basic()
    X, y = X.astype(np.float32), y + 1e9
    assert_allclose(fitted(model, X, y).coef_, model.fit(X.astype(float), y - 1e9).coef_, atol=1e-10)


@each([Lasso(0.1), Ridge(), RidgeGD(), CHOOSERS[0], *CHOOSERS[2:]])
def test_a_tiny_target(model, store):
    X, y = basic()
    options = {"alpha": 1e-9} if isinstance(model, Lasso) else {}
    assert_allclose(fitted(model, store(X), 1e-8 * y, **options).coef_, 1e-8 * model.fit(X, y).coef_, rtol=1e-7)


@each(LINEAR)
@pytest.mark.parametrize("value", [0, 3.3, 1.7e18])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_constant_column_gets_zero(model, value, standardize, store):
    X, y = basic()[0], target(model, basic()[1])
    coef = fitted(model, store(np.column_stack([X, np.full(60, value)])), y, standardize=standardize).coef_
    assert not coef[..., 4].any()
    assert_allclose(coef[..., :4], fitted(model, X, y, standardize=standardize).coef_, atol=1e-10)


@each([*REGRESSORS, *FROM_MOMENTS])
def test_a_constant_target_gives_the_intercept(model, store):
    model.fit(store(basic()[0]), np.full(60, 0.1))
    assert not model.coef_.any()
    assert model.intercept_ == 0.1


@each([ElasticNet(0.01, l1_ratio=0.99), Ridge(), CHOOSERS[1], *FROM_MOMENTS, *CLASSIFIERS])
def test_any_l2_term_shares_out_equal_columns(model, store):
    X, y = basic()
    coef = model.fit(store(np.column_stack([X, X[:, 0]])), target(model, y)).coef_.ravel()
    assert coef[0] == pytest.approx(coef[4], rel=1e-8)
    assert coef[0] > 0.5


@each([Lasso(0.01), CHOOSERS[0], LogisticRegression(l1_ratio=1)])
def test_the_l1_term_gives_all_to_the_first_of_equal_columns(model, store):
    X, y = basic()
    coef = model.fit(store(np.column_stack([X, X[:, 0]])), target(model, y)).coef_.ravel()
    assert coef[0] > 1
    assert coef[4] == 0


@each([Lasso(1e-4, max_iter=1), RidgeGD(max_iter=1), LogisticRegression(alpha=1e-3, l1_ratio=1, max_iter=1)])
def test_running_out_of_rounds_says_how_far_off_and_what_to_do(model, store):
    X, y = correlated(100, 200)
    with pytest.warns(ConvergenceWarning, match=r"gap is \d.* Raise max_iter"):
        model.fit(store(X), target(model, y))


@each(SINGLE_FITS)
@pytest.mark.parametrize("shape", [(80, 6), (700, 300), (25, 150)])
def test_integer_weights_repeat_rows(model, shape, store):
    X, y = correlated(*shape)
    counts, y = np.arange(len(y)) % 4, target(model, y)
    X[0], y[0] = 1e12, -1e12  # a row of weight zero may hold anything finite
    weighted = fitted(model, store(X), y, counts, standardize=True)
    repeated = fitted(model, X.repeat(counts, axis=0), y.repeat(counts), standardize=True)
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-10)
    assert_allclose(weighted.intercept_, repeated.intercept_, atol=1e-9)


@each([*SOLVERS[:2], *CLASSIFIERS[:2]])
def test_a_warm_start_gives_the_cold_fit_and_leaves_the_old_coefficients(model, store):
    X, y = basic()[0], target(model, basic()[1])
    kept = model.set_params(warm_start=True).fit(X, y).coef_
    before, X[:, 0] = kept.copy(), 3.3
    assert_allclose(model.fit(store(X), y).coef_, fitted(model, X, y).coef_, atol=1e-10)
    assert_array_equal(kept, before)


@each([*EVERY, *FROM_MOMENTS])
def test_the_same_call_gives_the_same_bits(model, store):
    X, y = correlated(300, 40)
    first, second = (respond(fitted(model, store(X), target(model, y)), X) for _ in range(2))
    assert_array_equal(first, second)
