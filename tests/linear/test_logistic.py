import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning

from fastreg import LogisticRegression, regularization_path
from oracles import dense, logistic_error, logistic_objective
from problems import as_classes, correlated, load, logits, random_case, wordlike

classes = pytest.mark.parametrize("count", [2, 4])
ratios = pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])


@pytest.mark.parametrize("seed", range(100, 220))
def test_optimal_for_any_data_and_options(seed):
    X, y, weights, options = random_case(seed)
    rng = np.random.default_rng(seed + 1)
    y = as_classes(y, rng.choice([2, 2, 3, 5]))
    if weights is not None:
        weights[y.argmin()] = weights[y.argmax()] = 1
    model = LogisticRegression(alpha=rng.choice([0.01, 1, 10]), l1_ratio=rng.choice([0, 0.5, 1]), tol=1e-14, **options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Unpenalized columns separate")
        model.fit(X, y, weights)
    assert not caught or 0 in options["penalty_factors"]
    assert logistic_error(model, X, y, weights) < (1e-5 if caught else 1e-7)


def test_rounding_errors_do_not_hide_that_classes_are_separable():
    X, y, weights, options = random_case(145)
    y = as_classes(y, 5)
    weights[y.argmin()] = weights[y.argmax()] = 1
    model = LogisticRegression(alpha=10, l1_ratio=0.5, tol=1e-14, **options)
    for nudge in range(30):
        with pytest.warns(ConvergenceWarning, match="Unpenalized columns separate"):
            model.fit(X * (1 + 1e-9 * nudge), y, weights)
        assert model.n_iter_.max() < 100


@ratios
@pytest.mark.parametrize("name", ["breast_cancer", "iris", "wine"])
@pytest.mark.parametrize("alpha", [1, 1e-3])
def test_exact_on_raw_columns_with_the_defaults(name, alpha, l1_ratio, store):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert logistic_error(LogisticRegression(alpha=alpha, l1_ratio=l1_ratio).fit(store(X), y), X, y) < 1e-11


@classes
@ratios
def test_agrees_with_scikit_learn(count, l1_ratio):
    X, y = correlated(150, 6)
    y = np.array(list("dcba"))[as_classes(y + 2 * np.sin(np.arange(150)), count)]
    options = {"alpha": 10, "l1_ratio": l1_ratio, "class_weight": "balanced"}
    theirs = linear_model.LogisticRegression(solver="saga", tol=1e-12, max_iter=10**5, **options).fit(X, y)
    ours = LogisticRegression(**options).fit(X, y)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)
    if l1_ratio < 1 or count == 2:  # otherwise a constant can be added to a column's coefficients
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)


@classes
@ratios
@pytest.mark.parametrize("problem", [wordlike(1500, 2500), correlated(300, 900)], ids=["text", "wide"])
@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_the_gap_bounds_the_error_and_meets_tol(problem, count, l1_ratio, tol):
    X, y = problem[0], as_classes(problem[1], count)
    model = LogisticRegression(alpha=0.2, l1_ratio=l1_ratio, tol=tol).fit(X, y)
    best = LogisticRegression(alpha=0.2, l1_ratio=l1_ratio, tol=1e-11).fit(X, y)
    assert logistic_error(best, X, y) < 1e-5
    excess = logistic_objective(model, X, y) - logistic_objective(best, X, y)
    assert excess - 1e-10 <= model.dual_gap_ <= tol * len(y) * np.log(count)


@classes
@ratios
@pytest.mark.parametrize("shape", [(200, 8), (60, 300)])
def test_each_point_of_a_path_is_the_single_fit(shape, count, l1_ratio, store):
    X, y = correlated(*shape)
    y, options = as_classes(y, count), {"l1_ratio": l1_ratio, "standardize": True, "tol": 1e-13}
    path = regularization_path(LogisticRegression(**options), store(X), y, alphas=12)
    assert path.coefs.shape == ((12, shape[1]) if count == 2 else (12, count, shape[1]))
    assert path.dual_gaps.shape == (12,)
    assert not l1_ratio or (not path.coefs[0].any() and path.coefs[1].any())
    for k in 0, 5, 11:
        single = LogisticRegression(alpha=path.alphas[k], **options).fit(X, y)
        assert_allclose(path.predict(X)[:, k], single.decision_function(X), atol=2e-4)


def test_a_path_may_end_with_no_penalty():
    X, y = logits()
    path = regularization_path(LogisticRegression(l1_ratio=1), X, y, alphas=[5, 0])
    assert_allclose(path.coefs[-1:], LogisticRegression(None).fit(X, y).coef_, atol=1e-10)


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("name", ["spambase", "leukemia", "khan", "imdb5k"])
def test_paths_on_real_data(name, l1_ratio):
    data = load(name)
    X, y = data["X"], data["y"]
    model = LogisticRegression(l1_ratio=l1_ratio, standardize=name != "imdb5k", tol=1e-12)
    path = regularization_path(model, X, y, alphas=20, eps=0.01)
    for k in 0, 10, 19:
        point = {"coef": path.coefs[k], "intercept": path.intercepts[k], "alpha": path.alphas[k]}
        assert logistic_error(model, X, y, **point) < 1e-7


def test_heart_disease_table():
    data = load("saheart")
    columns = ~np.isin(data["feature_names"], ["adiposity", "typea"])
    model = LogisticRegression(alpha=0).fit(data["X"][:, columns], data["y"])
    assert_allclose(model.intercept_, -4.130, atol=6e-4)
    assert_allclose(model.coef_[0], [0.006, 0.080, 0.185, 0.939, -0.035, 0.001, 0.043], atol=6e-4)


def test_first_lambda_of_glmnet():
    data = load("glmnet_binomial")
    path = regularization_path(LogisticRegression(l1_ratio=1, standardize=True), data["X"], data["y"])
    assert path.alphas[0] / 100 == pytest.approx(0.24047623, abs=1e-8)


@classes
def test_probabilities_at_any_logit(count):
    X, y = correlated(100, 3)
    model = LogisticRegression().fit(X, as_classes(y, count))
    model.coef_, model.intercept_ = np.eye(len(model.coef_), 3), np.zeros(len(model.coef_))
    far, others, own = np.outer([60, 1000], [1, 0, 0]), count - 1, int(count == 2)
    assert_allclose(model.predict_log_proba(far)[:, own], [-others * np.exp(-60), 0], rtol=1e-14)
    assert_allclose(model.predict_log_proba(far)[:, 1 - own], [-60, -1000], rtol=1e-14)
    assert_allclose(model.predict_proba(far)[:, 1 - own], [np.exp(-60), 0], rtol=1e-14)


def separable(kind):
    X, y = logits()
    if kind == "one level of a category":
        return np.column_stack([X, (y == 1) & (np.arange(200) < 9)]), y
    return datasets.load_iris(return_X_y=True) if kind == "one class of three" else (X, (X[:, 0] > X[:, 1]) * 1)


@pytest.mark.parametrize("kind", ["all rows", "one level of a category", "one class of three"])
def test_separable_classes_get_a_warning_and_a_usable_model(kind, store):
    X, y = separable(kind)
    with pytest.warns(ConvergenceWarning, match="no finite optimum exists"):
        model = LogisticRegression(C=np.inf).fit(store(X), y)
    assert_allclose(model.predict_proba(X), LogisticRegression(C=1e9).fit(X, y).predict_proba(X), atol=1e-3)


def test_a_far_row_is_not_separation():
    X, y = logits()
    X[0, 0], y[0] = 1e6, 1
    assert_allclose(LogisticRegression(None).fit(X, y).coef_, LogisticRegression(None).fit(X[1:], y[1:]).coef_, 1e-6)


@classes
def test_no_penalty_on_dependent_columns_gives_the_least_norm(count, store):
    X, y = correlated(300, 3)
    y = as_classes(y + 3 * np.sin(np.arange(300)), count)
    X = np.column_stack([X, X[:, 0], np.eye(3)[np.arange(300) % 3]])
    model = LogisticRegression(None).fit(store(X), y)
    assert logistic_error(model, X, y, alpha=0) < 1e-12
    assert_allclose(model.coef_[:, 0], model.coef_[:, 3], atol=1e-10)
    assert_allclose(model.coef_[:, 4:].sum(axis=1), 0, atol=1e-10)


@classes
@ratios
def test_weights_are_repeats(count, l1_ratio, store):
    X, y = correlated(90, 70)
    y, repeats = as_classes(y, count), np.arange(90) % 4
    options = {"l1_ratio": l1_ratio, "standardize": True, "class_weight": {0: 2}, "alpha": 3}
    weighted = LogisticRegression(**options).fit(store(X), y, repeats)
    repeated = LogisticRegression(**options).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-9)
    assert_allclose(weighted.intercept_, repeated.intercept_, atol=1e-9)


def test_a_class_without_weight_is_dropped():
    X, y = datasets.load_wine(return_X_y=True)
    model = LogisticRegression().fit(X, y, y != 0)
    assert_array_equal(model.classes_, [1, 2])
    assert_allclose(model.coef_, LogisticRegression().fit(X[y > 0], y[y > 0]).coef_, atol=1e-10)


def test_balancing_counts_the_sample_weights():
    weights = np.array([1.0, 1, 1, 3])
    model = LogisticRegression(class_weight="balanced").fit(np.zeros((4, 2)), [0, 0, 0, 1], weights)
    assert_allclose(model.predict_proba([[0, 0]]), 0.5)
    assert_array_equal(weights, [1, 1, 1, 3])


@classes
@ratios
@pytest.mark.parametrize("scale", [1, 1e4])
def test_a_warm_start_gives_the_cold_fit(count, l1_ratio, scale):
    X, y = correlated(120, 80)
    y, model = as_classes(y, count), LogisticRegression(l1_ratio=l1_ratio, warm_start=True)
    kept = model.fit(X[::-1] / scale, y).coef_
    before = kept.copy()
    assert_allclose(model.fit(X, y).coef_, LogisticRegression(l1_ratio=l1_ratio).fit(X, y).coef_, atol=1e-8)
    assert_array_equal(kept, before)
    with pytest.raises(ValueError, match="classes must stay"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match="80 features, but the data has"):
        model.fit(X[:, 1:], y)


def test_spellings_of_the_penalty():
    X, y = logits()
    for given, meant in [
        ({"penalty": "l1", "C": 0.5, "solver": "liblinear"}, {"l1_ratio": 1, "alpha": 2}),
        ({"penalty": "l2", "l1_ratio": None}, {"alpha": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None, "C": 1.0}, {"alpha": 0}),
    ]:
        assert_array_equal(LogisticRegression(**given).fit(X, y).coef_, LogisticRegression(**meant).fit(X, y).coef_)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"C": 1, "alpha": 1}, [0, 1, 0], "not both"),
        ({"C": 0}, [0, 1, 0], "C must be"),
        ({"penalty": "l2", "l1_ratio": 0.5}, [0, 1, 0], "disagree"),
        ({"penalty": None, "C": 3}, [0, 1, 0], "no penalty"),
        ({"class_weight": {0: -1}}, [0, 1, 0], "non-negative"),
        ({"multi_class": "ovr"}, [0, 1, 2], "OneVsRestClassifier"),
        ({}, ["a", "a", "a"], "only 1 class"),
        ({}, [0.5, 1.5, 0.1], "continuous"),
        ({}, [0, 1e17 * np.pi, 1e300], "continuous"),
        ({}, [0, 1, np.nan], "NaN"),
        ({}, np.array(["a", None, "b"]), "None in row 1"),
    ],
)
def test_errors(options, y, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit(np.eye(3), y)


def test_sparse_input_is_never_made_dense():
    X, y = wordlike(100_000, 200_000)  # 160 GB if it were
    model = LogisticRegression(alpha=30, l1_ratio=1).fit(sparse.csr_array(X), y > np.median(y))
    chosen = model.support_[0]
    assert logistic_error(model, dense(X[:, chosen]), y > np.median(y), coef=model.coef_[:, chosen]) < 1e-9


def test_too_many_classes_are_refused_at_once():
    with pytest.raises(ValueError, match=r"50,000 classes.*limit"):
        LogisticRegression().fit(np.ones((50_000, 1)), np.arange(50_000))
