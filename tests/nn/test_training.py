"""The trainers' mathematics: steps, penalties, dropout and stopping."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn import linear_model, neural_network
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score

from fastreg import MLPClassifier, MLPRegressor, nn
from fastreg._kernels import network_kernels
from fastreg.augment import GaussianNoise
from fastreg.early_stopping import hold_out
from network_oracle import (
    MNIST,
    classification,
    last_sums,
    needs_mnist,
    parameters,
    propagate,
    regression,
    stepped,
    stops_at_max_iter,
)

pytestmark = stops_at_max_iter


def task(name, **shape):
    X, labels = classification(**shape)
    standard = (X[:, :3] ** 2 - (X[:, :3] ** 2).mean(axis=0)) / (X[:, :3] ** 2).std(axis=0)
    y = {"binary": labels > 0, "multilabel": (X[:, :3] > 0).astype(int), "squared": standard[:, 0], "several": standard}
    kind = "MLPRegressor" if name in ("squared", "several", "poisson") else "MLPClassifier"
    ours = MLPRegressor if kind == "MLPRegressor" else MLPClassifier
    return X, y.get(name, labels), ours, getattr(neural_network, kind)


def assert_follows_scikit_learn(name, options, weighted=False, **shape):
    X, y, ours, theirs = task(name, **shape)
    extra = {"sample_weight": np.linspace(0.5, 3, len(X))} if weighted else {}
    if (weighted or name == "poisson") and "loss" not in neural_network.MLPRegressor().get_params():
        pytest.skip("this scikit-learn has neither sample weights nor the Poisson loss")
    options = {"hidden_layer_sizes": (9, 5), "activation": "tanh", "batch_size": 32, "max_iter": 4} | options
    options |= {"alpha": 0.1, "shuffle": False, "random_state": 0} | ({"loss": name} if name == "poisson" else {})
    found, expected = (kind(**options).fit(X, y, **extra) for kind in (ours, theirs))
    assert_allclose(parameters(found), parameters(expected), atol=1e-9)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-8)
    for attribute in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(found, attribute) == getattr(expected, attribute)
    if name != "several" and not weighted:  # its curve averages over targets, and weighs a batch by its rows
        assert_allclose(found.loss_curve_, expected.loss_curve_)
    if ours is MLPClassifier:
        assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("activation", ["tanh", "relu", "logistic", "identity"])
@pytest.mark.parametrize("name", ["binary", "multiclass", "multilabel", "squared", "several", "poisson"])
def test_every_loss_and_activation(name, activation):
    assert_follows_scikit_learn(name, {"activation": activation})


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd"},
        {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.3},
        {"solver": "sgd", "learning_rate": "adaptive", "max_iter": 99, "tol": 0.01, "n_iter_no_change": 2},
        {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-3, "max_iter": 99, "tol": 0.01},
        {"hidden_layer_sizes": ()},
    ],
)
def test_optimizers_and_schedules(options):
    assert_follows_scikit_learn("multiclass", options)


@pytest.mark.parametrize("density", [1.0, 0.1])
@pytest.mark.parametrize("batch_size", [70, 333])
def test_many_panels_tiles_and_blocks(batch_size, density):
    options = {"hidden_layer_sizes": (150, 67), "batch_size": batch_size, "max_iter": 2}
    assert_follows_scikit_learn("multiclass", options, weighted=True, n=700, p=131, classes=37, density=density)


@pytest.mark.parametrize("density", [1.0, 0.1])
@pytest.mark.parametrize("units", [3, 30, 45, 150])
def test_float32_follows_float64(units, density):
    X, y = classification(300, 70, density=density)
    model = MLPClassifier((units, 70), solver="sgd", dropout=0.1, max_iter=5, learning_rate_init=0.05, random_state=0)
    single, double = clone(model).fit(X.astype(np.float32), y), model.fit(X, y)
    assert parameters(single).dtype == single.predict_proba(X).dtype == np.float32
    assert_allclose(parameters(single), parameters(double), atol=1e-5)
    assert_allclose(single.predict_log_proba(X), special.log_softmax(last_sums(double, X), axis=1), atol=1e-4)


@pytest.mark.parametrize("density", [1.0, 0.1])
def test_a_step_with_dropout_is_the_numpy_step(density):
    X, y = classification(300, 40, density=density)
    model = MLPClassifier((50, 7), solver="sgd", momentum=0, learning_rate_init=0.5, alpha=2, batch_size=300)
    model.set_params(dropout=0.1, input_dropout=0.2, shuffle=False).partial_fit(X, y, classes=[0, 1, 2])

    def as_dictionary():
        layers = enumerate(zip(model.coefs_, model.intercepts_, strict=True), 1)
        return {name: array for i, (W, b) in layers for name, array in ((f"W{i}", W.T), (f"b{i}", b[:, None]))}

    def second_epochs_mask(layer, rate, units):
        return network_kernels(X.dtype).dropout_mask(model._state.seed, layer, rate, 600, units)[300:].T

    masks = {"D1": second_epochs_mask(1, 0.1, 50), "D2": second_epochs_mask(2, 0.1, 7)}
    cache = propagate(X.T * second_epochs_mask(0, 0.2, 40) / 0.8, as_dictionary(), 3, masks, 0.9)
    expected = stepped(nn.one_hot(y, 3), as_dictionary(), cache, 0.5, 2, 3, 0.9)
    model.partial_fit(X, y)
    for name, array in as_dictionary().items():
        assert_allclose(array, expected[name], atol=1e-12)
    assert_allclose(model.predict_proba(X), special.softmax(last_sums(model, X), axis=1))  # nothing is dropped here


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "lbfgs"},
        {"solver": "sgd", "learning_rate_init": 0.05},
        {"solver": "sgd", "learning_rate_init": 0.05, "nesterovs_momentum": False},
        {"solver": "adam", "learning_rate_init": 0.01},
    ],
)
def test_without_hidden_layers_the_penalties_give_the_elastic_net(options):
    X, y = regression(p=8)
    y = y / y.std()
    model = MLPRegressor((), alpha=3, l1_alpha=3, tol=1e-12, max_iter=3000, n_iter_no_change=100, random_state=0)
    model.set_params(**options).fit(X, y)
    exact = linear_model.ElasticNet(6 / len(y), tol=1e-12).fit(X, y)
    assert_allclose(model.coefs_[0][:, 0], exact.coef_, atol=1e-4)
    assert_array_equal(model.coefs_[0][:, 0] == 0, exact.coef_ == 0)
    assert np.count_nonzero(exact.coef_) < 8
    penalty = 3 * (exact.coef_ @ exact.coef_ / 2 + np.abs(exact.coef_).sum()) / len(y)
    assert model.loss_ == pytest.approx(np.mean((y - exact.predict(X)) ** 2) / 2 + penalty, rel=1e-6)


def test_lbfgs_ends_where_finite_differences_vanish():
    X, y = classification(300)
    weights = np.linspace(0, 2, len(y))
    model = MLPClassifier(4, solver="lbfgs", alpha=5, tol=1e-7, max_iter=999, random_state=0).fit(X, y, weights)

    def objective():
        penalty = 5 * sum((W**2).sum() for W in model.coefs_) / 2 / weights.sum()
        return log_loss(y, special.softmax(last_sums(model, X), axis=1), sample_weight=weights) + penalty

    assert model.loss_ == pytest.approx(least := objective())
    for array in model.coefs_ + model.intercepts_:
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            assert abs(objective() - least) / 1e-6 < 1e-4
            array[index] -= 1e-6


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_integer_weights_are_repeated_rows(solver):
    X, y = regression()
    counts = np.arange(len(y)) % 3
    model = MLPRegressor(5, solver=solver, alpha=1, l1_alpha=0.1, max_iter=10, random_state=0)
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(parameters(model.fit(X, y, counts)), parameters(repeated), atol=1e-8)
    assert_allclose(model.loss_curve_, repeated.loss_curve_)


@pytest.mark.parametrize("options", [{}, {"solver": "sgd", "learning_rate": "invscaling"}])
@pytest.mark.parametrize("method", ["partial_fit", "fit"])
def test_thirty_calls_of_one_epoch_are_one_call_of_thirty(method, options):
    X, y = regression()
    model = MLPRegressor(7, batch_size=16, dropout=0.1, augment=GaussianNoise(0.1), n_iter_no_change=np.inf)
    whole = clone(model.set_params(max_iter=30, random_state=0, **options)).fit(X, y)
    model.set_params(max_iter=1, warm_start=method == "fit")
    for _ in range(30):
        model = pickle.loads(pickle.dumps(getattr(model, method)(X, y)))
    assert_array_equal(parameters(model), parameters(whole))
    assert model.loss_curve_ == whole.loss_curve_


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e5, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_regression_does_not_depend_on_the_units_of_y(scale, offset):
    X, y = regression()
    X = X.astype(np.float32)
    model = MLPRegressor(10, learning_rate_init=0.02, random_state=0)
    plain = clone(model).fit(X, y)
    model.fit(X, scale * y + offset)
    assert plain.score(X, y) > 0.98
    for predictions in (model.predict(X), last_sums(model, X)[:, 0]):
        assert_allclose((predictions - offset) / scale, plain.predict(X), atol=1e-4)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize("options", [{"solver": "sgd"}, {"max_iter": 10}, {"max_iter": 1}])
def test_a_step_of_five_is_an_error_that_names_the_learning_rate(options, activation):
    model = MLPRegressor(activation=activation, learning_rate_init=5, random_state=0, **options)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate_init=5"):
        model.fit(*regression())
    assert not hasattr(model, "coefs_")


def test_a_large_loss_from_unscaled_columns_is_no_divergence():
    X, y = regression()
    model = MLPRegressor(activation="relu", max_iter=3, learning_rate_init=1e-4, random_state=0).fit(1e5 * X, y)
    assert 1e6 < model.loss_curve_[-1] < model.loss_curve_[0]


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_nothing_decays_into_denormals(solver):
    X, y = classification(200)
    X = X.astype(np.float32)
    model = MLPClassifier(4, solver=solver, batch_size=1, alpha=0.1, beta_2=0.9, learning_rate_init=0.01)
    model.partial_fit(X, y, classes=[0, 1, 2])
    for _ in range(30):
        values = np.abs(np.concatenate([parameters(model.partial_fit(0 * X, y)), *model._state.moments]))
        assert not ((values > 0) & (values < np.finfo(np.float32).tiny)).any()


@pytest.mark.parametrize(("solver", "max_iter"), [("adam", 500), ("adam", 12), ("lbfgs", 500)])
def test_early_stopping_keeps_the_epoch_of_least_log_loss(solver, max_iter):
    X, y = classification(340, 40)
    weights = np.linspace(1, 2, len(y))
    model = MLPClassifier(solver=solver, early_stopping=True, batch_size=32, learning_rate_init=0.03, tol=0)
    model.set_params(max_iter=max_iter, random_state=0).fit(X, y, weights)
    _, held = hold_out(np.arange(len(y)), 0.1, y, model._state.seed % 2**32)
    assert len(held) > 32
    curve = model.validation_loss_curve_
    assert model.best_epoch_ == np.argmin(curve) + 1 < len(curve) == len(model.loss_curve_)
    assert model.n_iter_ == min(model.best_epoch_ + 11, max_iter)
    assert min(curve) == pytest.approx(log_loss(y[held], model.predict_proba(X[held]), sample_weight=weights[held]))
    assert model.best_validation_score_ == pytest.approx(model.score(X[held], y[held], weights[held]))


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_validation_scores_of_a_regressor_are_r2(loss):
    X, y = regression(200)
    model = MLPRegressor(loss=loss, early_stopping=True, max_iter=5, random_state=0).fit(X, y + 9)
    _, held = hold_out(np.arange(len(y)), 0.1, None, model._state.seed % 2**32)
    assert model.best_validation_score_ == pytest.approx(model.score(X[held], y[held] + 9))


def test_early_stopping_learns_rare_positives():
    X, y = regression(1000)
    labels = y > np.quantile(y, 0.97)
    model = MLPClassifier(early_stopping=True, random_state=0).fit(X, labels)
    assert roc_auc_score(labels, model.predict_proba(X)[:, 1]) > 0.98


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_the_limit_on_iterations_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MLPRegressor(solver=solver, max_iter=2).fit(*regression())


@pytest.mark.parametrize("classes", [2, 3])
def test_log_probabilities_of_huge_logits(classes):
    X, y = classification(classes=classes)
    model = MLPClassifier(5, "identity", max_iter=3, random_state=0).fit(X, y)
    logits = last_sums(model, 1e4 * X)
    logits = np.hstack([0 * logits, logits]) if classes == 2 else logits
    assert np.abs(logits).max() > 1000
    assert_allclose(model.predict_log_proba(1e4 * X), special.log_softmax(logits, axis=1), atol=1e-9)


@needs_mnist
def test_learns_mnist():
    with np.load(MNIST) as data:
        model = MLPClassifier((256, 128), dropout=0.1, batch_size=128, max_iter=2, random_state=0)
        model.fit(data["X"] / np.float32(255), data["y"])
        assert model.score(data["X_test"] / np.float32(255), data["y_test"]) > 0.95
