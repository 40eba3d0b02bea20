from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastreg import Ridge, regularization_path
from oracles import optimality_error, ridge_by_qr
from problems import basic, correlated, load, wordlike


def digits(found, exact):
    return -np.log10(max(np.abs(found / exact - 1).max(), 1e-16))


def exact_ridge(X, y, alpha):
    """The normal equations, solved in rational arithmetic."""
    joint = np.vectorize(Fraction, otypes=[object])(np.column_stack([X, y]))
    joint = joint - joint.sum(axis=0) / len(y)
    system, p = (joint.T @ joint)[:-1], X.shape[1]
    system[range(p), range(p)] += Fraction(alpha)
    for j in range(p):
        system[j] = system[j] / system[j, j]
        others = np.arange(p) != j
        system[others] -= np.outer(system[others, j], system[j])
    return system[:, -1].astype(float)


def test_prostate_table():
    data = load("prostate")
    X, y, train = (data["X"] - data["X"].mean(0)) / data["X"].std(0, ddof=1), data["y"], data["train"].astype(bool)
    mean = y[train].mean()
    model = Ridge(24.1764, fit_intercept=False).fit(X[train], y[train] - mean)
    assert_allclose(model.coef_, [0.420, 0.238, -0.046, 0.162, 0.227, 0.000, 0.040, 0.133], atol=6e-4)
    assert np.mean((model.predict(X[~train]) + mean - y[~train]) ** 2) == pytest.approx(0.492, abs=6e-4)


@pytest.mark.parametrize(("name", "of_qr"), [("longley", 13.4), ("norris", 12.8), ("wampler1", 9.2)])
def test_nist_digits(name, of_qr):
    data = load(f"nist_{name}")
    model = Ridge(0, tol=1).fit(data["X"], data["y"])
    assert digits(model.coef_, data["certified_coef"]) > of_qr - 1
    assert digits(model.intercept_, data["certified_intercept"]) > of_qr - 1


@pytest.mark.parametrize("degree", [2, 4, 7, 10])
@pytest.mark.parametrize("span", [(0, 1), (-9, -3), (1, 100)])
@pytest.mark.parametrize("alpha", [0, 1e-9, 1])
def test_raw_polynomials_are_as_accurate_as_qr(degree, span, alpha):
    x = np.linspace(*span, 50)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(5 * x / np.ptp(x)) + 0.01 * np.cos(np.arange(50.0) ** 2)
    exact, scales = exact_ridge(X, y, alpha), X.std(axis=0)

    def error(coef):
        return np.linalg.norm((coef - exact) * scales) / np.linalg.norm(exact * scales)

    # One QR's error is partly luck, which the order of the rows decides. So compare typical errors.
    orders = [np.random.default_rng(seed).permutation(50) for seed in range(7)]
    ours = np.median([error(Ridge(alpha, tol=1).fit(X[rows], y[rows]).coef_) for rows in orders])
    assert ours < 10 * max(np.median([error(ridge_by_qr(X[rows], y[rows], alpha)) for rows in orders]), 1e-15)


@pytest.mark.parametrize("shape", [(300, 40), (1200, 700), (40, 300), (600, 900)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_scikit_learn(shape, fit_intercept):
    X, y = correlated(*shape)
    Y, weights = np.column_stack([y, X[:, 1], y**2]), 5 * np.random.default_rng(0).random(len(y))
    ours = Ridge([1, 30, 1], fit_intercept=fit_intercept).fit(X, Y, weights)
    theirs = linear_model.Ridge(np.array([1, 30, 1]), fit_intercept=fit_intercept, solver="svd").fit(X, Y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)


@pytest.mark.parametrize("noise", [1, 1e-3, 1e-7])
@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("p", [6, 200])
def test_a_plain_fit_is_one_with_even_factors(p, noise, n_targets):
    """The first skips the general route. With less noise it must refine its factor, and then give way."""
    X, y = correlated(60, p)
    X[1], X[:, 1] = X[0] + noise * X[1], X[:, 0] + noise * X[:, 1]
    X[:, 4], weights = 3, 0.5 + np.arange(60) % 4
    Y = np.column_stack([y, y**2, X[:, 2]])[:, :n_targets]
    plain, general = (vars(Ridge(1e-12, penalty_factors=given).fit(X, Y, weights)) for given in (None, np.ones(p)))
    assert plain.keys() == general.keys()
    for name in "coef_", "intercept_", "standardized_coef_", "n_iter_", "dual_gap_":
        assert_allclose(plain[name], general[name], rtol=1e-13 / noise, atol=1e-14 / noise, strict=True)


def test_float32_around_a_year():
    X = (2020 + np.random.default_rng(0).standard_normal((200_000, 2))).astype(np.float32)
    assert_allclose(Ridge().fit(X, X[:, 0] - 2020).coef_, [1, 0], atol=1e-5)


def test_a_sparse_timestamp_leaves_the_other_columns_alone():
    X, y = basic()
    X[:, 0] = 1.7e9 + 86400 * X[:, 0]
    assert_allclose(Ridge().fit(sparse.csc_array(X), y).coef_, ridge_by_qr(X, y, 1), rtol=1e-11)


@pytest.mark.parametrize("alpha", [0, 1e-20, 1])
def test_copies_of_a_huge_column_share_its_weight(alpha):
    X, y = basic()
    X[:, 0] *= 1e9
    coef, alone = Ridge(alpha).fit(np.column_stack([X, X[:, 0]]), y).coef_, ridge_by_qr(X, y, alpha)
    assert_allclose(coef, [alone[0] / 2, *alone[1:], alone[0] / 2], rtol=1e-9)


@pytest.mark.parametrize("shape", [(12_000, 11_000), (3000, 8000)])
@pytest.mark.parametrize("n_free", [0, 3])
def test_large_sparse_data_is_certified(shape, n_free):
    X, y = wordlike(*shape)
    factors = np.append(np.zeros(n_free), np.ones(shape[1] - n_free))
    best, model = (Ridge(2, tol=tol, penalty_factors=factors).fit(X, y) for tol in (1e-14, 1e-6))
    residuals = [y - fit.predict(X) for fit in (best, model)]
    assert_allclose(X.T @ residuals[0], 2 * factors * best.coef_, atol=1e-5)
    excess = residuals[1] @ residuals[1] - residuals[0] @ residuals[0] + 2 * factors @ (model.coef_**2 - best.coef_**2)
    assert excess - 1e-9 <= model.dual_gap_ <= 1e-6 * len(y) * y.var()


def test_conjugate_gradients_report_an_open_gap():
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        Ridge(1e-4, max_iter=1).fit(*wordlike(12_000, 11_000))


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
@pytest.mark.parametrize("spread", [1, 1e8])
@pytest.mark.parametrize("n_free", [0, 2])
def test_the_trace_is_optimal(shape, spread, n_free, store):
    X, y = correlated(*shape)
    X *= np.geomspace(1, spread, shape[1])
    model = Ridge(penalty_factors=np.append(np.zeros(n_free), np.ones(shape[1] - n_free)))
    path = regularization_path(model, store(X), y)
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert optimality_error(model, X, y, coef=coef, intercept=intercept, alpha=alpha) < 1e-11


def test_the_automatic_trace_spans_the_whole_way():
    X, y = basic()
    sizes = np.linalg.norm(regularization_path(Ridge(), X, y).coefs, axis=1) / np.linalg.norm(ridge_by_qr(X, y, 0))
    assert sizes[0] < 0.01
    assert sizes[-1] > 0.99


@pytest.mark.parametrize(("name", "value"), [("alpha", [1, 2]), ("alpha", [-1]), ("solver", "magic")], ids=str)
def test_bad_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        Ridge(**{name: value}).fit(*basic())


def test_wide_counts_take_few_rounds():
    """Scaling each rare column by its own length would take five."""
    X, y = wordlike(3000, 200_000)
    X.data[:] = 1
    assert Ridge(0.05).fit(X, y).n_iter_ <= 2


@pytest.mark.parametrize("factor", [1e-200, 1e-308, 1e-320])
def test_a_vanishing_penalty_factor_acts_as_zero(factor):
    X, y = correlated(40, 200)
    faint, free = (Ridge(penalty_factors=[first] + [1] * 199).fit(X, y) for first in (factor, 0))
    assert_allclose(faint.coef_, free.coef_, atol=1e-11)
