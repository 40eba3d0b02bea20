import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, SGDClassifier, SGDRegressor
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from fastreg import EarlyStopping, ElasticNet, Lasso, MLPClassifier, MLPRegressor, Ridge, RidgeGD
from fastreg._patience import hold_out


class Scripted(RegressorMixin, BaseEstimator):
    """Predicts the next of its values after each epoch, and remembers which rows it was shown."""

    def __init__(self, values=(1.0,) * 20):
        self.values = values

    def partial_fit(self, X, y):
        self.epochs_, self.rows_ = getattr(self, "epochs_", 0) + 1, X[:, 0]
        return self

    fit = partial_fit

    def predict(self, X):
        return np.full(len(X), self.values[self.epochs_ - 1])


ROWS, ZEROS = np.arange(40)[:, None], np.zeros(40)


def regression(n=200, p=5):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, X[:, 0] - X[:, 1] + rng.standard_normal(n)


def sgd():
    return SGDRegressor(penalty=None, learning_rate="constant", eta0=0.005, random_state=0)


@pytest.mark.parametrize(
    ("values", "min_delta", "epochs", "best"),
    [
        ((5, 3, 4, 2, 2, 6, 1), 0, 6, 4),  # a tie is no improvement
        ((5, 3, 2.99, 2.98, 1), 0.1, 4, 4),  # gains under min_delta use up patience, but are still the best
        ((5, np.nan, 4, np.inf, np.nan, 1), 0, 5, 3),
    ],
)
def test_stops_when_patience_ends_and_restores_the_best(values, min_delta, epochs, best):
    model = EarlyStopping(Scripted(values), patience=2, min_delta=min_delta).fit(ROWS, ZEROS)
    assert (model.n_iter_, model.best_epoch_, model.estimator_.epochs_) == (epochs, best, best)
    np.testing.assert_allclose(model.validation_loss_curve_, np.square(values[:epochs]))
    assert model.predict(ROWS)[0] == values[best - 1]


def test_epoch_limit_still_restores_the_best():
    with pytest.warns(ConvergenceWarning, match="max_epochs=3"):
        model = EarlyStopping(Scripted((3, 1, 2)), max_epochs=3).fit(ROWS, ZEROS)
    assert model.estimator_.epochs_ == 2


def test_rescues_least_squares_with_almost_as_many_features_as_rows():
    X, y = regression(2100, 90)
    stopped = EarlyStopping(sgd(), validation_fraction=0.2, random_state=0).fit(X[:100], y[:100])
    exact = LinearRegression().fit(X[:100], y[:100])
    assert exact.score(X[100:], y[100:]) < 0 < stopped.score(X[100:], y[100:])


@pytest.mark.parametrize(
    ("scoring", "metric"), [(None, mean_squared_error), ("neg_mean_absolute_error", mean_absolute_error)]
)
def test_curves_are_weighted_means_on_the_last_split(scoring, metric):
    X, y = regression()
    weights, cv = np.linspace(0.1, 2, len(y)), TimeSeriesSplit(3)
    model = EarlyStopping(sgd(), cv=cv, scoring=scoring, min_delta=1e-3).fit(X, y, sample_weight=weights)
    training, validation = list(cv.split(X))[-1]
    by_hand = sgd()
    for epoch in range(model.n_iter_):
        by_hand.partial_fit(X[training], y[training], sample_weight=weights[training])
        for rows, curve in ((training, model.loss_curve_), (validation, model.validation_loss_curve_)):
            assert curve[epoch] == pytest.approx(metric(y[rows], by_hand.predict(X[rows]), sample_weight=weights[rows]))


@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_are_judged_by_log_loss(loss, n_classes):
    X, y = regression()
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [0, 1][: n_classes - 1])]
    model = EarlyStopping(SGDClassifier(loss, alpha=0.1, random_state=0), min_delta=1e-3)
    model.fit(X[:150], labels[:150], X_val=X[150:], y_val=labels[150:])
    assert hasattr(model, "predict_proba") == (loss == "log_loss")
    if loss == "log_loss":
        chances = model.predict_proba(X[150:])
    else:
        logits = model.decision_function(X[150:])
        chances = special.expit(logits) if n_classes == 2 else special.softmax(logits, axis=1)
    assert model.best_loss_ == pytest.approx(log_loss(labels[150:], chances))


def test_wraps_the_network_with_many_labels():
    X, y = regression()
    labels = np.column_stack([y > 0, y > 1, X[:, 2] > y])
    network = MLPClassifier(learning_rate_init=0.05, dropout=0.1, random_state=0)
    model = EarlyStopping(network).fit(X[:50], labels[:50], X_val=X[50:], y_val=labels[50:])
    for _ in range(model.best_epoch_):
        network.partial_fit(X[:50], labels[:50], classes=[0, 1, 2])
    chances = model.predict_proba(X[50:])
    np.testing.assert_array_equal(chances, network.predict_proba(X[50:]))
    assert model.best_loss_ == pytest.approx(sum(map(log_loss, labels[50:].T, chances.T, strict=True)))


def test_rare_positives_are_learned():
    X, y = regression(1000)
    labels = y > np.quantile(y, 0.97)
    learner = SGDClassifier("log_loss", learning_rate="constant", eta0=0.01, random_state=0)
    model = EarlyStopping(learner, min_delta=1e-4, random_state=0).fit(X, labels)
    assert roc_auc_score(labels, model.decision_function(X)) > 0.9


def test_hold_out_is_stratified_and_trains_on_every_class():
    labels = np.repeat([0, 1, 2, 3], [100, 30, 2, 1])
    training, validation = hold_out(np.arange(133), 0.1, labels, 0)
    assert np.bincount(labels[validation], minlength=4).tolist() == [10, 3, 1, 0]
    assert sorted([*training, *validation]) == list(range(133))


@pytest.mark.parametrize("cv", [None, 4])
def test_groups_stay_on_one_side(cv):
    groups = np.arange(40) % 8
    seen = EarlyStopping(Scripted(), cv=cv).fit(ROWS, ZEROS, groups=groups).estimator_.rows_
    assert set(np.bincount(groups[seen], minlength=8)) == {0, 5}


def test_zero_weights_are_dropped_rows():
    X, y = regression()
    weights = np.arange(len(y)) % 3
    model = EarlyStopping(sgd(), min_delta=1e-3, random_state=0)
    kept = clone(model).fit(X[weights > 0], y[weights > 0], sample_weight=weights[weights > 0])
    np.testing.assert_array_equal(model.fit(X, y, sample_weight=weights).predict(X), kept.predict(X))


@pytest.mark.parametrize("form", [np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.coo_array])
def test_input_forms_agree(form):
    X, y = regression()
    model = EarlyStopping(sgd().set_params(fit_intercept=False), min_delta=1e-3, random_state=0)
    expected = clone(model).fit(X, y).predict(X)
    restored = pickle.loads(pickle.dumps(model.fit(form(X), pd.Series(y, index=np.arange(len(y))[::-1]))))
    np.testing.assert_allclose(restored.predict(form(X)), expected)


class StreamingLasso(Lasso):
    def partial_fit(self, X, y):
        return self.fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (Lasso(), "exact solution"),
        (ElasticNet(), "exact solution"),
        (StreamingLasso(), "exact solution"),
        (GaussianNB(), "exact solution"),
        (MLPRegressor(solver="lbfgs"), "no partial_fit"),
        (LinearRegression(), "no partial_fit"),
        (StandardScaler(), "neither a regressor nor a classifier"),
    ],
)
def test_refuses_estimators_without_epochs(estimator, reason):
    with pytest.raises(ValueError, match=f"{type(estimator).__name__} has no epochs.*{reason}"):
        EarlyStopping(estimator).fit(ROWS, ZEROS)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"patience": 0}, {}, "patience"),
        ({"min_delta": -1}, {}, "min_delta"),
        ({"max_epochs": 0.5}, {}, "max_epochs"),
        ({"validation_fraction": 1}, {}, "validation_fraction"),
        ({"scoring": ["r2"]}, {}, "scoring"),
        ({"cv": []}, {}, "no splits"),
        ({"cv": 2}, {"sample_weight": np.arange(40) < 20}, "sample_weight is zero"),
        ({"cv": 2}, {"X_val": ROWS, "y_val": ZEROS}, "Give one"),
        ({}, {"X_val": ROWS}, "together"),
        ({}, {"X_val": ROWS, "y_val": ZEROS + np.nan}, "NaN"),
        ({}, {"sample_weight": ZEROS + 1}, "does not take it"),
        ({"estimator": Scripted((np.nan,) * 20)}, {}, "never finite"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(parameters, arguments, message):
    model = EarlyStopping(Scripted()).fit(ROWS, ZEROS)
    before = model.estimator_
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(ROWS, ZEROS, **arguments)
    assert model.estimator_ is before


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_rescues_least_squares_with_almost_as_many_features_as_rows():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2100, 96))
    y = X @ rng.standard_normal(96) / 10 + rng.standard_normal(2100)
    stopped = EarlyStopping(RidgeGD(0), validation_fraction=0.2, random_state=0).fit(X[:100], y[:100])
    plain = Ridge(0).fit(X[:100], y[:100])
    errors = [mean_squared_error(y[100:], model.predict(X[100:])) for model in (stopped, plain)]
    assert errors[0] < y.var() < errors[1] / 3
