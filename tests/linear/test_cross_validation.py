import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from catalogue import each, fitted
from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, RidgeCV, regularization_path
from problems import basic, correlated

ALPHAS = np.geomspace(3, 1e-3, 6)
SEARCHES = [LassoCV(alphas=20), ElasticNetCV(alphas=20), RidgeCV(cv=5)]
SPLITTERS = [
    4,
    KFold(3, shuffle=True, random_state=0),
    GroupKFold(3),
    TimeSeriesSplit(3),
    ShuffleSplit(3, random_state=0),
]
any_best_alpha = pytest.mark.filterwarnings("ignore:The best alpha")


@any_best_alpha
@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("shape", [(90, 8), (400, 60), (40, 100)])
@pytest.mark.parametrize("wild", [None, 60, 1e9])
def test_the_curve_is_a_loop_over_a_pipeline(cv, shape, wild, store):
    X, y = correlated(*shape)
    X[0, 0] = wild or X[0, 0]
    groups = {"groups": np.arange(len(y)) % 7} if isinstance(cv, GroupKFold) else {}
    model = LassoCV(alphas=ALPHAS, cv=cv, standardize=True).fit(store(X), y, **groups)
    for alpha, errors in zip(ALPHAS, model.mse_path_, strict=True):
        pipeline = make_pipeline(StandardScaler(), Lasso(alpha))
        expected = -cross_val_score(pipeline, X, y, cv=cv, scoring="neg_mean_squared_error", **groups)
        assert_allclose(errors, expected, rtol=1e-8)


@any_best_alpha
@pytest.mark.parametrize("shape", [(90, 8), (30, 50)])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}], ids=str)
def test_agrees_with_scikit_learn(shape, options):
    X, y = correlated(*shape)
    weights, options = np.random.default_rng(0).random(len(y)), {"l1_ratio": [0.3, 0.9], "alphas": ALPHAS[:4]} | options
    ours = ElasticNetCV(**options).fit(X, y, weights)
    theirs = linear_model.ElasticNetCV(tol=1e-13, max_iter=10**6, **options).fit(X, y, weights)
    for name in "alpha_", "l1_ratio_", "alphas_", "mse_path_", "coef_", "intercept_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("shape", [(200, 20), (40, 100)])
def test_what_the_search_reports(shape):
    X, y = correlated(*shape)
    model = LassoCV(rule="1se").fit(X, y)
    means, errors = model.mse_path_.mean(axis=1), model.mse_path_.std(axis=1, ddof=1) / np.sqrt(5)
    assert model.alpha_min_ == model.alphas_[best := means.argmin()]
    assert model.alpha_ == model.alpha_1se_ == model.alphas_[means <= means[best] + errors[best]][0] > model.alpha_min_
    assert_allclose(model.coef_, Lasso(model.alpha_).fit(X, y).coef_, atol=1e-11)
    assert_allclose(model.path_.coefs, regularization_path(Lasso(), X, y, alphas=model.alphas_).coefs, atol=1e-10)
    supports = [Lasso(model.alpha_).fit(X[train], y[train]).support_ for train, _ in KFold().split(X)]
    assert_allclose(model.selection_frequency_, np.mean(supports, axis=0))


@any_best_alpha
@pytest.mark.parametrize(
    "scoring", ["r2", "neg_median_absolute_error", lambda model, X, y: model.score(X, y) - model.support_.sum() / 50]
)
@pytest.mark.parametrize("shape", [(90, 8), (30, 50)])
def test_any_scoring(scoring, shape):
    X, y = correlated(*shape)
    frame = pd.DataFrame(X).add_prefix("x")
    model = LassoCV(alphas=ALPHAS, scoring=scoring).fit(frame, y)
    search = GridSearchCV(Lasso(), {"alpha": ALPHAS}, scoring=scoring).fit(frame, y)
    assert_allclose(model.mean_scores_, search.cv_results_["mean_test_score"], atol=1e-9)
    assert model.alpha_ == search.best_params_["alpha"]


@each(SEARCHES)
@pytest.mark.parametrize("shape", [(60, 5), (24, 70)])
def test_integer_weights_repeat_rows(model, shape, store):
    X, y = correlated(*shape)
    counts, folds = np.arange(len(y)) % 4, np.arange(len(y)) % 3

    def splits(labels):
        return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(3)]

    weighted = fitted(model, store(X), y, counts, cv=splits(folds))
    repeated = fitted(model, X.repeat(counts, axis=0), y.repeat(counts), cv=splits(folds.repeat(counts)))
    for name in "alphas_", "mse_path_", "coef_":
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-8, atol=1e-11)


@each(SEARCHES)
def test_a_fold_without_weight_is_left_out(model):
    X, y = basic()
    assert_allclose(fitted(model, X, y, np.arange(60) >= 12).mse_path_, fitted(model, X[12:], y[12:], cv=4).mse_path_)


@each(SEARCHES)
def test_a_target_that_is_constant_in_one_training_fold(model):
    X, _ = basic()
    y = np.where(np.arange(60) < 12, X[:, 0], 1)
    assert_allclose(model.fit(X, y).mse_path_[:, 0], np.mean((y[:12] - 1) ** 2))


@each([LassoCV(), ElasticNetCV(), RidgeCV(), RidgeCV(cv=5)])
def test_the_grid_reaches_columns_of_small_scale(model, store):
    X, y = basic()
    X[:, 0] = 1.7e9 + 3e7 * X[:, 0]
    assert_allclose(model.fit(store(X), y).coef_ * [3e7, 1, 1, 1], [2, -1, 0.5, 0], atol=0.05)
    assert_allclose(np.diff(np.log(model.alphas_), 2), 0, atol=1e-10)


def test_the_grid_goes_on_until_it_brackets_the_best_and_no_further():
    X, y = correlated(100, 30)
    model = LassoCV(alphas=5, eps=0.5).fit(X, y)
    assert model.alphas_[-1] < model.alpha_ < model.alphas_[5]
    assert model.mse_path_.shape == (len(model.alphas_), 5)
    assert len(LassoCV().fit(X, y).alphas_) == 100
    assert len(LassoCV().fit(X, X[:, 0] - X[:, 1]).alphas_) == 100  # the best is last, but all is explained
    assert ElasticNetCV(l1_ratio=[0.1, 1], n_alphas=7, eps=0.5).fit(X, y).alphas_.shape[0] == 2


def test_a_tiny_error_is_recomputed_from_the_rows():
    X, _ = basic()
    y = X[:, 0] + 1e-7 * np.sin(np.arange(60))
    errors = LassoCV(alphas=[1e-12]).fit(X, y).mse_path_[0]
    assert_allclose(errors, -cross_val_score(Lasso(1e-12), X, y, scoring="neg_mean_squared_error"), rtol=1e-6)


def test_a_given_grid_warns_at_its_end():
    X, y = basic()
    with pytest.warns(UserWarning, match="smaller one may be better") as caught:
        assert_array_equal(LassoCV(alphas=[0.5, 1]).fit(X, y).alphas_, [1, 0.5])
    assert [(warning.category, warning.filename) for warning in caught] == [(UserWarning, __file__)]


@pytest.mark.parametrize("routing", [False, True])
@each(SEARCHES)
def test_inside_other_estimators(model, routing):
    X, y = correlated(60, 20)
    groups, weights = np.arange(60) % 6, 1.0 + np.arange(60) % 2
    model.set_params(cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=routing):
        alone = fitted(model, X, y, weights, cv=list(GroupKFold(3).split(X, y, groups)))
        params, name = {"groups": groups, "sample_weight": weights}, type(model).__name__.lower()
        if routing:
            model.set_fit_request(sample_weight=True)
        routed = params if routing else {f"{name}__{key}": value for key, value in params.items()}
        assert_allclose(make_pipeline("passthrough", model).fit(X, y, **routed)[-1].coef_, alone.coef_)
        assert_allclose(SelectFromModel(model).fit(X, y, **params).estimator_.coef_, alone.coef_)
        search = GridSearchCV(model.set_params(cv=3), {"standardize": [False, True]}, error_score="raise")
        assert search.fit(X, y).best_score_ > 0.5


@any_best_alpha
def test_routing_reaches_the_scorer():
    X, y = basic()
    weights = 1.0 + np.arange(60) % 5
    plain = LassoCV(alphas=ALPHAS, scoring="neg_mean_absolute_error").fit(X, y, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_absolute_error, greater_is_better=False).set_score_request(sample_weight=True)
        assert_allclose(LassoCV(alphas=ALPHAS, scoring=scorer).fit(X, y, weights).mean_scores_, plain.mean_scores_)


@pytest.mark.parametrize("shape", [(600, 50), (60, 500)])
def test_threads_do_not_change_the_bits(shape):
    X, y = correlated(*shape)
    assert_array_equal(*(LassoCV(n_jobs=n_jobs).fit(X, y).mse_path_ for n_jobs in (1, 3)))


def test_several_targets_share_an_alpha():
    X, y = correlated(80, 12)
    model = LassoCV().fit(X, Y := np.column_stack([y, X[:, 0] ** 2]))
    assert_allclose(model.coef_, ElasticNet(model.alpha_, l1_ratio=1).fit(X, Y).coef_, atol=1e-11)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 61}, "n_splits=61 greater than the number of samples"),
        ({"cv": [(np.arange(60), [])]}, "test rows of fold 0 are empty"),
        ({"cv": [([0, 1], [60])]}, "indices below 60"),
        ({"cv": []}, "no folds"),
        ({"alphas": [1, -1]}, "alphas"),
        ({"alphas": 0}, "alphas"),
        ({"l1_ratio": []}, "l1_ratio"),
        ({"l1_ratio": [0.5, 2]}, "l1_ratio"),
        ({"rule": "best"}, "rule"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"scoring": "luck"}, "scoring"),
    ],
    ids=str,
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        ElasticNetCV(**options).fit(*basic())
