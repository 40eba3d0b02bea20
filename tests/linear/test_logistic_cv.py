import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.metrics import get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastreg import LogisticRegression, LogisticRegressionCV
from problems import as_classes, correlated, logits

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("shape", [(150, 6), (60, 120)])
@pytest.mark.parametrize("scoring", [None, "roc_auc_ovr", "f1_macro"])
def test_the_scores_are_those_of_a_loop_over_a_pipeline(shape, count, scoring):
    X, y = correlated(*shape)
    X[0, 0], y, Cs = 60, np.array(["no", "yes", "maybe"])[as_classes(y, count)], [0.1, 3, 0.5]
    model = LogisticRegressionCV(Cs=Cs, penalty="l1", standardize=True, tol=1e-13, scoring=scoring).fit(X, y)
    for k, C in enumerate(Cs):
        pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=C, l1_ratio=1))
        expected = cross_val_score(pipeline, X, y, cv=StratifiedKFold(5), scoring=scoring or "neg_log_loss")
        assert_allclose(model.scores_[:, 0, k], expected, atol=1e-6)
    single = LogisticRegression(C=model.C_, l1_ratio=1, standardize=True).fit(X, y)
    assert_allclose(model.predict_proba(X), single.predict_proba(X), atol=1e-10)
    assert model.score(X, y) == get_scorer(scoring or "accuracy")(single, X, y)


def test_groups_weights_and_class_weights(store):
    (X, y), weights, groups = logits(), np.arange(200) % 3, np.arange(200) // 10
    model = LogisticRegressionCV(alphas=[2], cv=GroupKFold(4), class_weight="balanced", tol=1e-13)
    model.fit(store(X), y, weights, groups=groups)
    for fold, (train, test) in enumerate(GroupKFold(4).split(X, y, groups)):
        single = LogisticRegression(alpha=2, class_weight="balanced").fit(X[train], y[train], weights[train])
        loss = log_loss(y[test], single.predict_proba(X[test]), sample_weight=weights[test])
        assert model.scores_[fold, 0, 0] == pytest.approx(-loss)
        assert_allclose(model.coefs_paths_[fold, 0, 0, 0], [*single.coef_[0], *single.intercept_], atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_grid_brackets_the_best_alpha_on_raw_columns(l1_ratio):
    X, y = logits()
    X[:, 0] = 1.7e9 + 3e7 * X[:, 0]
    model = LogisticRegressionCV(l1_ratios=[l1_ratio]).fit(X, y)
    assert model.alphas_[-1] < model.alpha_ <= model.alpha_1se_
    assert model.coef_[0, 1] < -0.5


@pytest.mark.parametrize("count", [3, 4])
def test_a_class_missing_from_a_training_fold(count):
    X, y = correlated(90, 4)
    y = np.append(0, 1 + as_classes(y[1:], count - 1))
    model = LogisticRegressionCV(alphas=[1], cv=KFold(3), tol=1e-13).fit(X, y)
    chances = np.column_stack([np.zeros(30), LogisticRegression().fit(X[30:], y[30:]).predict_proba(X[:30])])
    assert model.scores_[0, 0, 0] == pytest.approx(-log_loss(y[:30], chances, labels=range(count)))


def test_rare_positives_are_learned():
    X, y = correlated(1000, 20)
    y = y > np.quantile(y, 0.97)
    model = LogisticRegressionCV(penalty="l1", rule="1se").fit(X[::2], y[::2])
    assert model.alpha_ == model.alpha_1se_ >= model.alpha_min_
    assert roc_auc_score(y[1::2], model.decision_function(X[1::2])) > 0.9


@pytest.mark.parametrize("count", [2, 3])
def test_the_attributes_are_scikit_learns(count):
    X, y = correlated(90, 4)
    options = {"alphas": [1, 10, 0.1], "cv": 3, "scoring": "neg_log_loss", "solver": "newton-cg", "tol": 1e-12}
    ours, theirs = (
        kind(**options).fit(X, as_classes(y, count))
        for kind in (LogisticRegressionCV, linear_model.LogisticRegressionCV)
    )
    for name in "alpha_", "alphas_", "l1_ratio_", "l1_ratios_", "scores_", "coefs_paths_", "coef_":
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)


def test_shapes_and_the_mean_of_the_folds():
    X, y = correlated(90, 4)
    model = LogisticRegressionCV(Cs=[0.01, 0.1, 1, 10], l1_ratios=[0, 1], cv=2, refit=False).fit(X, as_classes(y, 3))
    assert model.n_iter_.shape == (2, 2, 4)
    assert_array_equal(model.Cs_, [0.01, 0.1, 1, 10])
    best = model.scores_.reshape(2, -1).argmax(axis=1)
    for label in range(3):
        chosen = model.coefs_paths_[..., label, :].reshape(2, -1, 5)[[0, 1], best]
        assert_allclose([*model.coef_[label], model.intercept_[label]], chosen.mean(axis=0))
    assert_allclose(model.C_, model.Cs_[best % 4].mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [(np.arange(10), np.arange(10, 30))]}, "fold 0 have only class 0"),
        ({"Cs": [1, 0]}, "Cs must be"),
        ({"Cs": 5, "alphas": 5}, "not both"),
        ({"l1_ratios": [0.5, 2]}, "l1_ratio must be"),
        ({"penalty": None}, "nothing to choose"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegressionCV(**options).fit(correlated(30, 2)[0], np.arange(30) // 10)


def test_the_mean_of_the_folds_with_no_penalty():
    assert np.inf == LogisticRegressionCV(Cs=[np.inf], cv=2, refit=False).fit(*logits()).C_
