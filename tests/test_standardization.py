import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from fastreg import Standardizer, standardize
from problems import basic, correlated

pytestmark = pytest.mark.usefixtures("two_threads")


@pytest.mark.parametrize("shape", [(7,), (50, 3), (70_000, 3), (300, 900), (20, 4, 5), (1, 3)])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-1].repeat(2, -1)[..., ::2]])
@pytest.mark.parametrize(("dtype", "result"), [("f8", "f8"), ("f4", "f4"), ("u1", "f8"), (">f8", "f8")])
def test_any_array(shape, layout, dtype, result):
    X = layout((200 * np.random.default_rng(0).random(shape)).astype(dtype))
    scaled, mu, sigma = standardize(X)
    exact = X.astype(float)
    assert (scaled.dtype, scaled.shape, np.shape(mu)) == (np.dtype(result), shape, shape[1:])
    assert_allclose(mu, exact.mean(axis=0), rtol=1e-12)
    assert_allclose(sigma, exact.std(axis=0) if len(X) > 1 else 1, rtol=1e-12)
    assert_array_equal(scaled, ((exact - mu) / sigma).astype(result))


def test_a_huge_mean_keeps_its_variance():
    scaled = standardize(1.7e9 + 0.02 * np.random.default_rng(0).standard_normal((100_000, 1)))[0]
    assert scaled.var() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("value", [3.3, 1.7e18])
def test_a_constant_column_is_exactly_zero(value):
    X = np.column_stack([np.full(70_001, value), np.arange(70_001)])
    scaled, mu, sigma = standardize(X)
    assert (mu[0], sigma[0], scaled[:, 0].any()) == (value, 1, False)
    assert not Standardizer().fit(X[:9], sample_weight=np.arange(9) / 7).partial_fit(X).transform(X)[:, 0].any()


@pytest.mark.parametrize("options", [{}, {"with_mean": False}, {"with_std": False}], ids=str)
def test_agrees_with_scikit_learn(options):
    X, weights = correlated(200, 7)[0], np.arange(200) % 3 / 2
    ours, theirs = (kind(**options).fit(X, sample_weight=weights) for kind in (Standardizer, StandardScaler))
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-13)
    assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=1e-13)
    assert ours.n_samples_seen_ == pytest.approx(theirs.n_samples_seen_)


def test_chunks_equal_the_whole(store):
    X, weights = np.sort(correlated(100, 3)[0], axis=0) + [0, 1e9, 0], 1 + np.arange(100.0) % 3  # noqa: RUF005
    model = Standardizer(with_mean=False)
    for rows in np.split(np.arange(100), [1, 2, 40]):
        model.partial_fit(store(X[rows]), sample_weight=weights[rows])
    whole = Standardizer().fit(X.repeat(weights.astype(int), axis=0))
    assert_allclose([model.mean_, model.scale_], [whole.mean_, whole.scale_], rtol=1e-13)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_input_is_scaled_but_never_centred(kind, dtype):
    X = kind(correlated(50, 6, density=0.3)[0].astype(dtype))
    scaled = Standardizer(with_mean=False).fit_transform(X)
    assert (type(scaled), scaled.dtype) == (kind, dtype)
    assert_allclose(scaled.toarray(), X.toarray() / X.toarray().std(axis=0), rtol=1e-6)
    for call in Standardizer().fit, standardize:
        with pytest.raises(ValueError, match=r"fill in its zeros.*with_mean=False"):
            call(X)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("first", [None, 0.1])
def test_weighted_sparse_columns(form, first):
    X, weights = correlated(3000, 12, density=0.7)[0], np.arange(3000) % 4 / 3
    X[:, 0] = first or X[:, 0]
    ours, dense = (
        Standardizer(with_mean=False).fit(data, sample_weight=weights)
        for data in (sparse.coo_array(X).asformat(form), X)
    )
    assert_allclose([ours.mean_, ours.var_], [dense.mean_, dense.var_], rtol=1e-11)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("n", [5, 4000])
def test_full_columns_of_a_sparse_matrix_keep_their_digits(form, n):
    X = correlated(n, 12, density=0.3)[0]
    X[:, 0], X[:, 1], X[:, 2], X[1:, 3] = 0.1, 0, 1e9 + np.arange(n) % 7, 5.0
    model = Standardizer(with_mean=False).fit(sparse.csr_array(X).asformat(form))
    assert_array_equal(model.var_[:2], 0)
    assert_allclose(model.var_, (X - X[0]).var(axis=0), rtol=1e-12)
    assert_allclose(model.mean_, X.mean(axis=0), rtol=1e-12)
    X[n - 1, 7] = np.nan
    with pytest.raises(ValueError, match="Column 7 of X contains NaN"):
        model.fit(sparse.csr_array(X).asformat(form))


def test_a_few_full_rows_among_empty_ones():
    X = np.zeros((600, 50))
    X[[100, 300, 500]] = correlated(3, 50)[0]
    assert_allclose(Standardizer(with_mean=False).fit(sparse.csr_array(X)).var_, X.var(axis=0), rtol=1e-12)


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_zero_in_a_light_row_keeps_its_digits(form):
    X, weights = np.full((500, 2), 3.0), np.linspace(1, 2, 500)
    X[7, 0], weights[7] = 0, 1e-20
    model = Standardizer(with_mean=False).fit(sparse.coo_array(X).asformat(form), sample_weight=weights)
    assert_allclose(model.var_, [9e-20 / weights.sum(), 0], rtol=1e-12)


def test_a_bad_value_is_placed_in_the_whole_matrix():
    tall, wide = np.ones((70_000, 3)), sparse.csr_array(([1.0, np.nan], ([0, 4], [7, 900])), shape=(5, 1000))
    tall[69_000, 2] = np.nan
    for X, place in (tall, "Column 2 .* row 69000"), (wide, "Column 900 .* row 4"):
        with pytest.raises(ValueError, match=place):
            Standardizer(with_mean=False).fit(X)


def test_frames_in_and_out():
    frame = pd.DataFrame(basic()[0], index=range(5, 65), columns=list("abcd"))
    model = Standardizer().set_output(transform="pandas")
    pd.testing.assert_frame_equal(model.fit_transform(frame), (frame - frame.mean()) / frame.std(ddof=0))
    frame.loc[9, "c"] = np.nan
    for call in model.transform, model.partial_fit, standardize:
        with pytest.raises(ValueError, match="Column 'c' of X contains NaN"):
            call(frame)


@pytest.mark.parametrize(
    ("X", "message"),
    [([], "0 sample"), (3.0, "one axis"), ([1e200, 0], "overflow"), ([1e-200, 0], "underflow"), (["a"], "text")],
)
def test_bad_input(X, message):
    with pytest.raises(ValueError, match=message):
        standardize(X)
