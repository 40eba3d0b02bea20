"""Data as users hold it gives the clean array's result, or an error that names the cause and changes nothing."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from catalogue import CLASSIFIERS, EVERY, FROM_MOMENTS, OTHERS, SOLVERS, each, fitted, respond, target
from oracles import dense
from problems import basic


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def misaligned(X):
    return np.frombuffer(b"0" + X.tobytes(), offset=1).reshape(X.shape)


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy(kind):
    """Each entry stored as two halves and a zero, in falling order."""

    def build(X):
        tidy = kind(X)
        lines = np.repeat(np.arange(len(tidy.indptr) - 1), np.diff(tidy.indptr))
        order = np.lexsort((-tidy.indices, lines))
        values = np.outer(tidy.data[order], [0.5, 0, 0.5]).ravel()
        return kind((values, tidy.indices[order].repeat(3), 3 * tidy.indptr), shape=X.shape)

    return build


def named(X):
    return pd.DataFrame(X).add_prefix("x")


SPARSE_FORMATS = "csr", "csc", "coo", "lil", "dok", "bsr"
FORMS = {
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "misaligned": misaligned,
    "lists": lambda X: X.tolist(),
    **{str(dtype): lambda X, dtype=dtype: X.astype(dtype) for dtype in (">f8", "f4", "f2", "i1", "u8", "g", "O")},
    **{name: lambda X, name=name: sparse.coo_array(X).asformat(name) for name in SPARSE_FORMATS},
    "sparse integers": lambda X: sparse.csr_matrix(X.astype(int)),
    "long indices": with_long_indices,
    "untidy csr": untidy(sparse.csr_array),
    "untidy csc": untidy(sparse.csc_array),
    "pandas": named,
    "pandas, mixed": lambda X: named(X).astype({"x0": bool, "x1": "Int64", "x2": "Float32", "x3": "int8[pyarrow]"}),
    "polars": lambda X: pl.from_pandas(named(X).astype({"x0": bool, "x1": int})),
    "arrow": lambda X: pa.table(named(X)),
}  # fmt: skip


def stored_bytes(X):
    if hasattr(X, "indptr"):
        return X.data.tobytes() + X.indices.tobytes() + X.indptr.tobytes()
    return dense(X).tobytes()


def whole_numbers(n, p):
    X = np.random.default_rng(0).integers(0, 5, (n, p)).astype(float)
    X[:, 0] = X[:, 0] > 2
    return X, X[:, :4] @ [3, -1, 2, 1] + np.sin(np.arange(n))


def tolerance(model, X):
    """The network and the standardizer work in float32 where the data does."""
    is_single = getattr(X, "dtype", None) in (np.float32, np.float16, np.dtype(">f4"))
    return 1e-4 if is_single and type(model) in map(type, OTHERS) else 1e-8


@each([*EVERY, FROM_MOMENTS[0]])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(60, 5), (20, 70)])
def test_every_form_gives_the_same_model(model, form, shape):
    X, y = whole_numbers(*shape)
    given, y = FORMS[form](X), target(model, y)
    before, clean = stored_bytes(given), fitted(model, X, y)
    assert_allclose(respond(model.fit(given, y), given), respond(clean, X), atol=tolerance(model, given))
    assert_allclose(getattr(model, "coef_", 0), getattr(clean, "coef_", 0), atol=1e-9)
    assert stored_bytes(given) == before


@each(EVERY)
@pytest.mark.parametrize("dtype", ["f8", "f2", ">f4", "u1", ">i8", "g"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(60, 5), (20, 70)])
def test_memory_mapped(model, dtype, order, shape, tmp_path):
    X, y = whole_numbers(*shape)
    np.save(tmp_path / "X.npy", X.astype(dtype, order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = respond(fitted(model, X, y := target(model, y)), X)
    assert_allclose(respond(model.fit(mapped, y), mapped), expected, atol=tolerance(model, mapped))


@each(EVERY)
def test_column_names(model):
    X, y = basic()
    frame, y = named(X), target(model, y)
    assert_array_equal(model.fit(frame, pd.Series(y)).feature_names_in_, frame.columns)
    with pytest.raises(ValueError, match="same order"):
        respond(model, frame.iloc[:, ::-1])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def with_value(X, value, column=2):
    X = X.astype(type(value) if isinstance(value, float) else object)
    X[7, column] = value
    return X


def corrupt(attribute, position, value):
    X = sparse.csr_array(basic()[0])
    getattr(X, attribute)[position] = value
    return X


X, y = basic()
BAD_X = {
    "Column 2 of X contains NaN.*row 7": with_value(X, np.nan),
    "Column 2 of X contains inf": with_value(X, -np.inf),
    "Column 3 of X contains NaN": sparse.csr_array(with_value(X, np.nan, 3)),
    "Column 1 of X contains NaN": np.ma.masked_invalid(with_value(X, np.inf, 1)),
    "Column 'x2' of X contains NaN": named(with_value(X, pd.NA)).astype("Float64"),
    "Column 'x1' of X contains NaN": pl.from_pandas(named(with_value(X, np.nan, 1))),
    "Column 2 of X holds str.*encoder": with_value(X, "1.5"),
    "Column 'x0' of X holds Categorical.*encoder": named(X).assign(x0=pd.Categorical(np.arange(60) % 3)),
    "Column 'x1' of X holds Datetime": named(X).assign(x1=pd.date_range("2020", periods=60)),
    "Column 'x3' of X holds String": pl.from_pandas(named(X).assign(x3="a")),
    "Complex data": X + 0j,
    "not rectangular": [[1, 2, 3, 4]] * 59 + [[1]],
    "2-dimensional": X[:, 0],
    "index 4 is out of range": corrupt("indices", 5, 4),
    "index -1 is out of range": corrupt("indices", 5, -1),
    "indptr must rise": corrupt("indptr", 5, 10**6),
}
BAD_FITS = {message: {"X": bad} for message, bad in BAD_X.items()} | {
    "Column 2 of X has values up to 1e\\+200.*overflow": {"X": with_value(X, 1e200)},
    "0 sample": {"X": X[:0], "y": y[:0]},
    "0 feature": {"X": X[:, :0]},
    "y contains NaN.*row 0": {"y": np.append(np.nan, y[1:] > 0)},
    "y holds (text|str)": {"y": np.array(["1", *y[1:]], object)},
    "inconsistent numbers of samples: 60 and 59": {"y": y[1:] > 0},
    "sample_weight must be finite and non-negative, but is -1": {"sample_weight": np.append(-1, np.ones(59))},
    "sample_weight must be finite and non-negative, but is nan": {"sample_weight": np.full(60, np.nan)},
    "Every sample_weight is zero|0 sample.* non-zero weight": {"sample_weight": np.zeros(60)},
    "sample_weight must be a number or have one for each sample": {"sample_weight": np.ones(59)},
}


@each(EVERY)
@pytest.mark.parametrize("message", BAD_FITS)
def test_bad_input_is_explained_and_changes_nothing(model, message):
    if hasattr(model, "transform") and BAD_FITS[message].keys() == {"y"}:
        pytest.skip("a transformer ignores y")
    before = pickle.dumps(model.fit(X[:, :3], target(model, y)))
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": target(model, y)} | BAD_FITS[message])
    assert pickle.dumps(model) == before


@pytest.mark.filterwarnings("ignore:X has feature names")
@each([SOLVERS[0], CLASSIFIERS[1], *OTHERS])
@pytest.mark.parametrize("message", BAD_X)
def test_predict_checks_even_the_columns_that_it_does_not_use(model, message):
    model.fit(1e-9 * X, target(model, y))
    with pytest.raises(ValueError, match=message):
        respond(model, BAD_X[message])


@each(EVERY)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_values_are_found_in_wide_data_and_in_rows_of_no_weight(model, value, store):
    X, y = whole_numbers(20, 700)
    with pytest.raises(ValueError, match="Column 650 of X contains"):
        model.fit(store(with_value(X, value, 650)), target(model, y), sample_weight=np.arange(20) != 7)
