import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import clone

from fastreg import Ridge, RidgeCV
from problems import basic, correlated, wordlike

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")
ALPHAS = [3, 1e-6, 100, 0.1]


@pytest.mark.parametrize("shape", [(25, 6), (14, 14), (12, 40)])
@pytest.mark.parametrize("trouble", ["none", "scales", "copies", "unpenalized", "no intercept"])
def test_leave_one_out_equals_refitting(shape, trouble, store):
    (X, y), (n, p) = correlated(*shape), shape
    weights, options = 3 * np.random.default_rng(0).random(n), {"fit_intercept": trouble != "no intercept"}
    if trouble == "scales":
        X[:, 0] = 1.7e9 + 3e7 * X[:, 0]
    elif trouble == "copies":
        X[:, 1], X[1] = X[:, 0], X[0]
    elif trouble == "unpenalized":
        options["penalty_factors"] = [0, np.inf, 0] + [2] * (p - 3)
    model = RidgeCV(ALPHAS, store_cv_results=True, **options).fit(store(X), y, weights)
    expected = np.empty((n, 4))
    for i, k in np.ndindex(n, 4):
        refit = Ridge(ALPHAS[k], **options).fit(X, y, weights * (np.arange(n) != i))
        expected[i, k] = weights[i] * (y[i] - refit.predict(X[[i]])[0]) ** 2
    assert_allclose(model.cv_results_, expected, rtol=1e-6, atol=1e-12)
    assert model.alpha_ == ALPHAS[expected.mean(axis=0).argmin()]
    assert_allclose(model.predict(X), Ridge(model.alpha_, **options).fit(X, y, weights).predict(X), atol=1e-8)


@pytest.mark.parametrize("shape", [(700, 300), (20, 50)])
@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"scoring": "r2", "alpha_per_target": True},
        {"cv": 4},
        {"cv": 4, "scoring": "neg_mean_absolute_error"},
    ],
    ids=str,
)
def test_agrees_with_scikit_learn(shape, options):
    X, y = correlated(*shape)
    Y, alphas = np.column_stack([y, np.sin(9 * y)]), [0.1, 10, 1e3, 1e5]
    weights = np.random.default_rng(0).random(len(y))
    ours, theirs = (kind(alphas, **options).fit(X, Y, weights) for kind in (RidgeCV, linear_model.RidgeCV))
    for name in {"alpha_", "best_score_", "coef_", "intercept_", "cv_results_"} & set(vars(theirs)):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_automatic_grid_follows_the_data(scale):
    X, y = correlated(60, 40)
    model = RidgeCV().fit(scale * X, y)
    assert model.alphas_[0] > model.alpha_ > model.alphas_[-1]
    assert_allclose(model.predict(scale * X), RidgeCV().fit(X, y).predict(X), atol=1e-9)


def test_standardize_takes_its_scales_from_all_rows():
    X, y = basic()
    X *= [1e-3, 1, 10, 1e4]
    model = RidgeCV(ALPHAS, store_cv_results=True)
    assert_allclose(
        clone(model).set_params(standardize=True).fit(X, y).cv_results_, model.fit(X / X.std(axis=0), y).cv_results_
    )


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_threads_share_the_rows_of_a_tall_sparse_matrix(form):
    X, y = wordlike(3000, 150)
    ours = RidgeCV(ALPHAS[2:], store_cv_results=True).fit(X.asformat(form), y)
    theirs = linear_model.RidgeCV(ALPHAS[2:], store_cv_results=True).fit(X.toarray(), y)
    assert_allclose(ours.cv_results_, theirs.cv_results_, rtol=1e-7, atol=1e-12)


def test_leave_one_out_with_only_constant_columns():
    y = np.array([1.0, 2, 6])
    model = RidgeCV([1.0], store_cv_results=True).fit(np.ones((3, 2)), y)
    assert_allclose(model.cv_results_[:, 0], [3**2, 1.5**2, 4.5**2])


def test_one_standard_error():
    X, y = correlated(80, 30)
    model = RidgeCV(rule="1se", store_cv_results=True).fit(X, y)
    means, errors = model.cv_results_.mean(axis=0), model.cv_results_.std(axis=0, ddof=1) / np.sqrt(80)
    best = means.argmin()
    assert model.alpha_ == model.alphas_[means <= means[best] + errors[best]][0] > model.alpha_min_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": True}, "cv=5"),
        ({"bounds": (-1, 1)}, "cv=5"),
        ({"alphas": [1, 0]}, "positive alphas"),
        ({"alphas": [1, -1]}, "non-negative"),
        ({"cv": 3, "store_cv_results": True}, "incompatible"),
        ({"cv": 60}, "two test rows"),
        ({"penalty_factors": [1, 1, 1, 0]}, "undefined"),
    ],
    ids=str,
)
def test_what_cannot_be_done_is_explained(options, message):
    X, y = basic()
    X[:, 3] = np.arange(60) == 5
    with pytest.raises(ValueError, match=message):
        RidgeCV(**options).fit(X, y)


def test_a_huge_sparse_matrix_is_sent_to_folds():
    with pytest.raises(ValueError, match=r"out of reach.*cv=5"):
        RidgeCV().fit(*wordlike(12_000, 11_000))


@pytest.mark.parametrize("options", [{}, {"penalty_factors": [np.inf, 1] + [0.5, 2] * 149}], ids=["plain", "factors"])
def test_a_dominant_factor_costs_no_digits(options):
    """The row Gram matrix's eigenvalues spread over more than 1e5, so the small ones are found again from the rows."""
    X, y = correlated(40, 300)
    X += 100 * np.random.default_rng(1).standard_normal((40, 1))
    model = RidgeCV([0.1, 10], store_cv_results=True, **options).fit(X, y)
    refits = [Ridge(0.1, **options).fit(X, y, np.arange(40) != i).predict(X[[i]])[0] for i in range(40)]
    assert_allclose(np.sqrt(model.cv_results_[:, 0]), np.abs(y - refits), rtol=0, atol=1e-12 * y.std())


@pytest.mark.parametrize("scale", [1e-80, 1e60, 1e100])
def test_wide_leave_one_out_does_not_depend_on_the_scale_of_the_columns(scale):
    X, y = correlated(30, 90)
    alphas = np.array([0.1, 10, 1000])
    scores = [RidgeCV(alphas * s**2, store_cv_results=True).fit(X * s, y).cv_results_ for s in (1, scale)]
    assert_allclose(*scores, rtol=1e-8)
