import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from fastreg import Ridge, RidgeGD
from problems import basic, correlated, load


def objective(model, X, y, weights=1):
    scales = X.std(axis=0) if model.standardize else 1
    return np.sum(weights * (y - model.predict(X)) ** 2) + model.alpha * np.sum((scales * model.coef_) ** 2)


def raw(shape):
    X, y = correlated(*shape)
    return X * np.geomspace(1e-2, 1e3, shape[1]) + 500, y


@pytest.mark.parametrize("shape", [(200, 10), (500, 300), (30, 80)])
@pytest.mark.parametrize("standardize", [False, True])
def test_defaults_reach_the_closed_form_on_raw_columns(shape, standardize, store):
    X, y = raw(shape)
    model, best = (kind(300, standardize=standardize).fit(store(X), y) for kind in (RidgeGD, Ridge))
    null = len(y) * y.var()
    assert objective(model, X, y) - objective(best, X, y) - 1e-12 * null <= model.dual_gap_ <= 1e-6 * null
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y), rel=1e-9)
    assert len(model.loss_curve_) == model.n_iter_


def test_raw_housing_takes_few_steps():
    data = load("california")
    model = RidgeGD().fit(data["X"], data["y"])
    assert_allclose(model.coef_, Ridge().fit(data["X"], data["y"]).coef_, rtol=1e-4)
    assert model.n_iter_ < 1000


def test_weights_targets_and_no_intercept(store):
    X, y = correlated(100, 8)
    Y, weights = np.column_stack([y, X[:, 0] ** 2]), 7 * np.random.default_rng(0).random(100)
    model, best = (kind(fit_intercept=False, tol=1e-14).fit(store(X), Y, weights) for kind in (RidgeGD, Ridge))
    assert_allclose(model.coef_, best.coef_, atol=1e-7)


def test_no_penalty_stops_on_the_gradient():
    X, y = raw((200, 10))
    assert_allclose(RidgeGD(0, tol=1e-11).fit(X, y).predict(X), Ridge(0).fit(X, y).predict(X), atol=1e-8)


@pytest.mark.parametrize("batch_size", [None, 60])
def test_a_number_gives_the_textbook_iteration(batch_size, store):
    X, y = basic()
    w, losses, A, target = np.zeros(4), [], X - X.mean(axis=0), y - y.mean()
    for _ in range(7):
        w = w - 1e-3 * 2 * (A.T @ (A @ w - target) + 3 * w)
        losses.append(np.sum((A @ w - target) ** 2) + 3 * w @ w)
    with pytest.warns(ConvergenceWarning, match="7 epochs"):
        model = RidgeGD(3, learning_rate=1e-3, momentum=0, max_iter=7, batch_size=batch_size).fit(store(X), y)
    assert_allclose(model.coef_, w, rtol=1e-12)
    assert_allclose(model.loss_curve_, losses, rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"momentum": 0}, {"batch_size": 8}], ids=str)
def test_a_step_that_diverges_is_an_error(options):
    X, y = basic()
    model = RidgeGD(learning_rate=0.01, **options)
    with pytest.raises(ValueError, match=r"learning_rate=0\.01"):
        model.fit(100 * X + 500, y)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("batch_size", [1, 32])
def test_minibatches_come_close(batch_size, store):
    X, y = raw((400, 10))
    weights = np.arange(400) % 3
    model = RidgeGD(batch_size=batch_size, random_state=0).fit(store(X), y, weights)
    assert objective(model, X, y, weights) < 1.002 * objective(Ridge().fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("batch_size", [None, 16])
def test_epochs_one_at_a_time_equal_one_fit(batch_size, store):
    X, y = raw((200, 30))
    model = RidgeGD(batch_size=batch_size, random_state=0)
    for _ in range(30):
        model = pickle.loads(pickle.dumps(model.partial_fit(store(X), y)))
    with pytest.warns(ConvergenceWarning):
        whole = RidgeGD(batch_size=batch_size, random_state=0, max_iter=30).fit(store(X), y)
    assert_allclose(model.standardized_coef_, whole.standardized_coef_, atol=1e-9)
    assert_allclose(model.loss_curve_, whole.loss_curve_, rtol=1e-9)


@pytest.mark.parametrize(("rows", "batch_size"), [(1, None), (20, None), (20, 5)])
def test_chunks_teach_the_whole_model(rows, batch_size, store):
    X, _ = raw((600, 3))
    y = (X - 500) @ [100, 0.3, 1e-3] + 7
    model = RidgeGD(0, batch_size=batch_size, random_state=0)
    for start in list(range(0, 600, rows)) * (1 if rows == 1 else 10):
        model.partial_fit(store(X[start : start + rows]), y[start : start + rows])
    assert model.score(X, y) > 0.99


def test_a_bad_chunk_changes_nothing():
    X, y = basic()
    before = pickle.dumps(model := RidgeGD().partial_fit(X, y))
    for message, chunk in {"3 features": (X[:, :3], y), "2 target": (X, X[:, :2]), "NaN": (X * np.nan, y)}.items():
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*chunk)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [("learning_rate", 0), ("learning_rate", "fast"), ("momentum", 1), ("batch_size", 0), ("alpha", -1)],
)
def test_bad_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        RidgeGD(**{name: value}).fit(*basic())
