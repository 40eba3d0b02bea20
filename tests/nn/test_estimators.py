"""The trainers as estimators: input, errors, memory and threads."""

import _thread
import multiprocessing
import pickle
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from fastreg import MLPClassifier, MLPRegressor
from fastreg.augment import GaussianNoise, Shift
from network_oracle import classification, last_sums, parameters, regression, stops_at_max_iter

pytestmark = stops_at_max_iter


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_has_the_parameters_of_scikit_learn(kind):
    theirs = getattr(neural_network, kind.__name__)(activation="tanh").get_params()
    assert theirs.items() <= kind().get_params().items()


def small(**options):
    return MLPClassifier(**{"hidden_layer_sizes": 20, "batch_size": 40, "max_iter": 3, "random_state": 0} | options)


def untidy_csr(X):
    """Each entry twice at half its value, in falling order, with 64-bit indices."""
    tidy = sparse.csr_array(X[:, ::-1])
    matrix = sparse.csr_array(
        (tidy.data.repeat(2) / 2, X.shape[1] - 1 - tidy.indices.repeat(2), 2 * tidy.indptr), X.shape
    )
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "integer csr": lambda X: sparse.csr_array(X.astype(np.uint8)),
    "untidy csr": untidy_csr,
    "pandas": pd.DataFrame,
    "integer pandas": lambda X: pd.DataFrame(X.astype(np.uint8)),
    "nullable pandas": lambda X: pd.DataFrame(X).astype("Int64"),
    "arrow pandas": lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
    "polars": pl.DataFrame,
} | {dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in ("u1", "i8", "f2", ">f8", ">i2", "O")}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("density", "augment"), [(1.0, None), (0.1, None), (0.1, Shift((5, 6), 1))])
def test_every_form_of_input_gives_the_same_network(form, density, augment):
    X, y = classification(p=30, density=density)
    X = np.round(np.abs(2 * X))
    model = small(dropout=0.1, input_dropout=0.1, augment=augment)
    expected = clone(model).fit(X, y)
    model.fit(FORMS[form](X), y)
    assert_allclose(parameters(model), parameters(expected), atol=1e-12)
    assert_allclose(model.predict_proba(FORMS[form](X)), expected.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, sparse.csr_array, sparse.csc_array])
def test_float32_stays_float32(form):
    X, y = (array.astype(np.float32) for array in regression())
    model = MLPRegressor(max_iter=2).fit(form(X), y)
    assert parameters(model).dtype == model.predict(form(X)).dtype == np.float32


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "overflow")])
@pytest.mark.parametrize("density", [1.0, 0.05])
def test_unusable_values_are_named_and_change_nothing(form, value, message, density):
    X, y = classification(p=30, density=density)
    model = small(warm_start=True).fit(X, y)
    before = pickle.dumps(model)
    X[140, 4] = value
    for call in (model.predict, lambda X: model.fit(X, y), lambda X: model.fit(X, y, np.arange(150) != 140)):
        with pytest.raises(ValueError, match=f"Column 4 of X.*{message}"):
            call(form(X))
    assert pickle.dumps(model) == before


def test_frames_are_held_to_their_columns():
    X, y = classification(p=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).astype(int)
    model = small().fit(frame, y)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a", "c"]])
    with pytest.raises(ValueError, match=r"Column 'b' of X.*encoder"):
        model.fit(frame.astype({"b": "category"}), y)


def test_a_sparse_index_out_of_range_is_an_error():
    X, y = classification()
    matrix = sparse.csr_array(X)
    matrix.indices[5] = 10**6
    with pytest.raises(ValueError, match="out of range"):
        small().fit(matrix, y)


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_layer_sizes": (5, 0)},
        {"activation": "gelu"},
        {"solver": "newton"},
        {"alpha": -1},
        {"l1_alpha": np.nan},
        {"dropout": 1},
        {"input_dropout": -0.1},
        {"batch_size": "all"},
        {"learning_rate_init": 0},
        {"momentum": 2},
        {"max_iter": 0},
        {"n_iter_no_change": 0},
        {"augment": "shift"},
        {"augment": [Shift]},
        {"dropout": 0.1, "solver": "lbfgs"},
        {"validation_fraction": 0, "early_stopping": True},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        small(**options).fit(*classification())


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", None], "None in row 2"),
        ([0, 1, np.nan], "NaN"),
        ([0, 1, 0.5], "Unknown label type"),
        ([[0, 1], [1, 2], [0, 0]], "only 0 and 1"),
        ([0, 1], "inconsistent numbers"),
    ],
)
def test_bad_labels_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        small().fit(np.eye(3), y)


def test_going_on_with_another_problem_names_the_change():
    X, y = classification()
    model = small(warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="classes are now"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match=r"classes \[3\]"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="5 features"):
        model.fit(X[:, 1:], y)
    with pytest.raises(ValueError, match="hidden_layer_sizes is now"):
        model.set_params(hidden_layer_sizes=3).fit(X, y)


def test_weights_kept_from_before_a_warm_start_are_unchanged():
    X, y = classification()
    model = small(warm_start=True).fit(X, y)
    kept, values = model.coefs_[0], model.coefs_[0].copy()
    assert not np.array_equal(model.fit(X, y).coefs_[0], values)
    assert_array_equal(kept, values)


def test_predictions_follow_weights_set_by_hand():
    X, y = regression()
    model = MLPRegressor(5, max_iter=2).fit(X, 100 * y)
    model.coefs_[0][0] = model.coefs_[1][2] = 0
    assert_allclose(model.predict(X), last_sums(model, X)[:, 0])
    model.coefs_[0] = model.coefs_[0].T
    with pytest.raises(ValueError, match="coefs_ must have the shapes"):
        model.predict(X)


def test_verbose_shows_a_progress_bar(capsys):
    small(verbose=True).fit(*classification())
    shown = capsys.readouterr().err
    assert "3/3" in shown
    assert "loss=" in shown


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame, sparse.csr_array])
def test_training_makes_no_copy_of_x(form):
    X = np.random.default_rng(0).integers(1, 3, (20_000, 400), np.uint8)
    data, model = form(X), small(max_iter=1, early_stopping=True)
    tracemalloc.start()
    model.fit(data, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def threaded_fit(_=None):
    model = small(hidden_layer_sizes=(150, 70), batch_size=300, dropout=0.2, augment=GaussianNoise(0.1))
    return parameters(model.fit(*classification(1000, 100)))


@pytest.mark.parametrize("rows", [1, 5, 100, 700])
@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.ndarray.tolist, lambda a: a[::-1].copy()[::-1], lambda a: a.astype(">f8")],
)
def test_predictions_from_weights_in_any_form(form, rows, store):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((700, 70)) * (rng.random((700, 70)) < 0.1)
    model = MLPRegressor((40, 1, 9), random_state=0).partial_fit(X, X[:, :2])
    expected = X[:rows]
    for layer, (matrix, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        expected = (np.tanh(expected) if layer else expected) @ matrix + biases
    model.coefs_, model.intercepts_ = [*map(form, model.coefs_)], [*map(form, model.intercepts_)]
    assert_allclose(model.predict(store(X[:rows])), expected, atol=1e-13)


def test_the_same_bits_at_any_number_of_threads():
    limits, expected = threadpool_info(), threaded_fit()
    for n_threads in (1, 5):
        with threadpool_limits(n_threads):
            assert_array_equal(threaded_fit(), expected)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(threaded_fit, range(3)):
            assert_allclose(found, expected, atol=1e-12)
    assert threadpool_info() == limits


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fits_in_a_forked_child():
    expected = threaded_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(threaded_fit).get(60), expected)


def test_ctrl_c_leaves_the_estimator_as_it_was():
    X, y = classification(5000, 100)
    model = small(warm_start=True).fit(X, y).set_params(max_iter=10**5, n_iter_no_change=np.inf)
    before = pickle.dumps(model)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs start by ignoring it
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        model.fit(X, y)
    assert pickle.dumps(model) == before
