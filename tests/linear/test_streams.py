import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from catalogue import SOLVERS, each, fitted
from fastreg import Lasso, Ridge
from problems import basic, correlated


def feed(model, X, y, weights=None, cuts=(0, 1, 2, 40, 40, 41, 170)):
    for start, stop in pairwise([*cuts, len(y)]):
        chunk = sparse.csr_array(X[start:stop]) if start % 2 else X[start:stop]
        model.partial_fit(chunk, y[start:stop], None if weights is None else weights[start:stop])
    return model


def assert_same(model, expected, tolerance=1e-10):
    assert_allclose(model.coef_, expected.coef_, atol=tolerance)
    assert_allclose(model.intercept_, expected.intercept_, rtol=1e-8, atol=tolerance)


@each(SOLVERS)
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"fit_intercept": False}, {"positive": True}], ids=str)
@pytest.mark.parametrize("weights", [None, np.arange(300) % 4], ids=["plain", "weighted"])
def test_a_stream_is_the_fit_on_all_rows(model, options, weights):
    X, y = correlated(300, 50)
    X[:, 3], y = 3.3, np.column_stack([y, -y + X[:, 0]])
    assert_same(feed(model.set_params(**options), X, y, weights), fitted(model, X, y, weights))


@each(SOLVERS)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_sorted_rows_one_at_a_time(model, offset):
    X, y = basic()
    X, y = X[y.argsort()] + offset, np.sort(y) + offset
    assert_same(feed(model.set_params(standardize=True), X, y, cuts=range(60)), fitted(model, X, y))


@pytest.mark.parametrize("alpha", [0, 1e-9])
@pytest.mark.parametrize("n", [12, 300])
def test_dependent_columns_give_the_least_norm(alpha, n):
    X, y = correlated(n, 20)
    X = np.column_stack([X, np.eye(3)[np.arange(n) % 3]])
    assert_same(feed(Ridge(alpha), X, y, cuts=[0, 5]), Ridge(alpha).fit(X, y), 1e-7)


def test_nearly_equal_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 1)) + 1e-4 * rng.standard_normal((200, 2))
    y = 1e4 * (X[:, 1] - X[:, 0])
    assert_allclose(feed(Lasso(1e-7), X, y, cuts=[0, 90]).coef_, Lasso(1e-7).fit(X, y).coef_, rtol=1e-6)


def test_a_stream_says_when_its_moments_cannot_reach_tol():
    x = np.linspace(5, 9, 300)
    with pytest.warns(ConvergenceWarning, match="moments fix the objective only"):
        Ridge(0).partial_fit(x[:, None] ** np.arange(1, 11), np.sin(5 * x))


@each(SOLVERS)
def test_resume_from_a_pickle_then_change_alpha_with_no_rows(model):
    X, y = basic()
    model = pickle.loads(pickle.dumps(model.partial_fit(X[:25], y[:25]))).partial_fit(X[25:], y[25:])
    assert_same(model.set_params(alpha=0.7).partial_fit(X[:0], y[:0]), fitted(model, X, y))


@each(SOLVERS)
def test_fit_keeps_no_moments_and_ends_a_stream(model):
    X, y = correlated(400, 200)
    assert len(pickle.dumps(model.partial_fit(X, y).fit(X, y))) < 200 * 200
    with pytest.warns(UserWarning, match="starts a new stream"):
        model.partial_fit(X[:300], y[:300])
    assert_same(model, fitted(model, X[:300], y[:300]))


FRAME, Y = pd.DataFrame(basic()[0], columns=list("abcd")), basic()[1]


@each(SOLVERS)
@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        ((FRAME.assign(c=np.nan), Y), "Column 'c' of X contains NaN"),
        ((FRAME.assign(c=np.nan), Y, 0), "Column 'c' of X contains NaN"),
        ((FRAME.assign(b=1e200), Y), "overflow"),
        ((FRAME, Y * np.inf), "y contains infinity"),
        ((FRAME[list("bacd")], Y), "same order"),
        ((FRAME[list("abc")], Y), "missing"),
        ((FRAME, np.column_stack([Y, Y])), "2 target"),
        ((FRAME, Y, -1), "non-negative"),
        ((FRAME[:0], Y), "0 sample"),
    ],
)
def test_a_bad_chunk_changes_nothing(model, chunk, message):
    before = pickle.dumps(model.partial_fit(FRAME, Y))
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*chunk)
    assert pickle.dumps(model) == before


def test_too_many_features_are_refused_with_the_size():
    with pytest.raises(ValueError, match=r"1,000,000 features.* 8,000.0 GB.* limit .* 10,000"):
        Lasso().partial_fit(sparse.csr_array((3, 10**6)), [1, 2, 3])
