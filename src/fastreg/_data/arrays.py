"""Turn what users pass into numeric arrays, or say why that cannot be done. Nothing here writes to its input."""

import datetime
from functools import lru_cache
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing

from .._typing import Data, Floats, Indices, Matrix
from .sparse import check_structure

LONGEST_AXIS = 2**31 - 1024  # BLAS counts in 32 bits, and strides are padded
_NOT_QUANTITIES = (str, bytes, datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def as_matrix(X: Data, least: type | None = None) -> Matrix:
    """X as an array in its own layout, or as CSR or CSC. The pass that reads the values checks them.

    The array is of floats, as in `as_numbers`; but with no `least` type, a memory map of any numbers stays as it is.
    """
    if least is None and isinstance(X, np.memmap) and X.dtype.kind in "biuf":
        matrix = np.asarray(X)
    else:
        matrix = X if is_sparse(X) else as_numbers(X, "X", least or np.float32)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be 2-dimensional, but has shape {matrix.shape}. Reshape your data: X.reshape(-1, 1) for a single "
            "feature, X.reshape(1, -1) for a single sample."
        )
    n_rows, n_features = matrix.shape
    for size, unit in (n_rows, "sample"), (n_features, "feature"):
        if size == 0:
            raise ValueError(f"X has 0 {unit}(s) (shape={matrix.shape}) while a minimum of 1 is required.")
        if size > LONGEST_AXIS:
            raise ValueError(f"X has {size:,} {unit}s; the limit is {LONGEST_AXIS:,}.")
    if isinstance(matrix, np.ndarray):
        return matrix
    _check_kind(matrix.dtype, "X")
    return check_structure(matrix)


def as_targets(y: Data, n_rows: int) -> NDArray[Any]:
    """y as a float array of one or two dimensions."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_sparse(y):
        raise TypeError("y is sparse, but dense data is required. Pass y.toarray().")
    targets = as_numbers(y, "y")
    if targets.ndim not in (1, 2) or targets.size == 0:
        raise ValueError(f"y must have shape (n_samples,) or (n_samples, n_targets), but has shape {targets.shape}.")
    if len(targets) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(targets)}.")
    return targets


def as_weights(sample_weight: Data, n_rows: int, may_be_zero: bool = False) -> Floats | None:
    """One finite, non-negative weight a row, not all zero unless they `may_be_zero`; None stays None."""
    if sample_weight is None:
        return None
    weights = as_vector(sample_weight, "sample_weight", n_rows, "sample")
    least, most = weights.min(), weights.max()
    if not (least >= 0 and most < np.inf):
        row = np.flatnonzero(~np.isfinite(weights) | (weights < 0))[0]
        raise ValueError(f"sample_weight must be finite and non-negative, but is {weights[row]} in row {row}.")
    if most == 0 and not may_be_zero:
        raise ValueError("Every sample_weight is zero; at least one must be positive.")
    return weights


def as_vector(values: Data, name: str, size: int, unit: str) -> Floats:
    """A number, or one number for each of `size` things, as a float64 vector."""
    vector = as_numbers(values, name).astype(np.float64, copy=False)
    if vector.ndim == 0:
        return np.full(size, vector)
    if vector.shape != (size,):
        raise ValueError(f"{name} must be a number or have one for each {unit} ({size}), but has shape {vector.shape}.")
    return vector


def as_numbers(data: Data, name: str, least: type = np.float32) -> NDArray[Any]:
    """An aligned, native float32 or float64 array with the same values; missing ones become NaN.

    Integers become the `least` type if that holds them exactly.
    """
    array = data if type(data) is np.ndarray else _to_numpy(data, name)
    if array.dtype.char in "df" and array.dtype.isnative and array.flags.aligned:
        return array
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    _check_kind(array.dtype, name)
    narrow = np.float32 if array.dtype.kind == "f" else least
    return array.astype(narrow if np.can_cast(array.dtype, narrow) else np.float64)


def has_no_rows(X: Data) -> bool:
    return not is_dask(X) and len(getattr(X, "shape", ())) == 2 and X.shape[0] == 0


def is_sparse(data: Data) -> bool:
    return type(data) is not np.ndarray and sparse.issparse(data)  # which is slow, as a check against an ABC


def is_dask(data: Data) -> bool:
    return _is_dask_type(data.__class__)


@lru_cache
def _is_dask_type(kind: type) -> bool:
    """A missing attribute is slow to look up, beside the prediction of one row."""
    return hasattr(kind, "__dask_graph__")


def refuse_dask(data: Data, name: str) -> None:
    if is_dask(data):
        raise ValueError(
            f"{name} is a Dask collection, which this call would have to gather. If it fits in memory, pass "
            f"{name}.compute(). Lasso, ElasticNet, Ridge, their CV versions and Standardizer can fit a Dask X."
        )


def _to_numpy(data: Data, name: str) -> NDArray[Any]:
    refuse_dask(data, name)
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, as_numbers(np.asarray(data), name))
    if nw.dependencies.is_pandas_dataframe(data):
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(data.dtypes)):
            return data.to_numpy()  # often a view
        columns = [nw.from_native(column, series_only=True) for _, column in data.items()]
    elif nw.dependencies.is_into_series(data):
        return _from_column(nw.from_native(data, series_only=True), name)
    elif nw.dependencies.is_into_dataframe(data):
        columns = list(nw.from_native(data, eager_only=True).iter_columns())
    else:
        try:
            return np.asarray(data)
        except ValueError as error:
            raise ValueError(f"{name} is not rectangular: {error}") from error
    arrays = [_from_column(column, f"Column {column.name!r} of {name}") for column in columns]
    return np.array(arrays).T if arrays else np.empty((len(data), 0))


def _from_column(column: nw.Series[Any], where: str) -> NDArray[Any]:
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        exact = column.dtype in (nw.Float32, nw.Float64)
        return as_numbers((column if exact else column.cast(nw.Float64)).to_numpy(), where)
    if column.dtype in (nw.Object, nw.Unknown):
        return as_numbers(np.asarray(column.to_native()), where)
    _refuse_kind(where, str(column.dtype))


def _from_objects(array: NDArray[Any], name: str) -> Floats:
    kinds = set(map(type, array.flat))
    for kind in kinds:
        if issubclass(kind, _NOT_QUANTITIES):
            at = next(index for index, value in np.ndenumerate(array) if type(value) is kind)
            _refuse_kind(f"Column {at[1]} of {name}" if array.ndim == 2 else name, f"{kind.__name__} ({array[at]!r})")
    if missing := {kind for kind in kinds if kind.__name__ == "NAType"}:  # pandas.NA, which float() refuses
        array = np.where(np.vectorize(lambda value: type(value) in missing)(array), np.nan, array)
    return array.astype(np.float64)


def _check_kind(dtype: np.dtype[Any], name: str) -> None:
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {dtype}.")
    if dtype.kind not in "biuf":
        _refuse_kind(name, f"text ({dtype})" if dtype.kind in "UST" else str(dtype))


def _refuse_kind(where: str, kind: str) -> NoReturn:
    raise ValueError(
        f"{where} holds {kind} values, not numbers. Convert it first; for text and categories use an encoder such as "
        "sklearn.preprocessing.OneHotEncoder."
    )


def take_rows(data: Data, rows: Indices) -> Data:
    """Some rows of the caller's data, in its own form."""
    return data.take(rows) if nw.dependencies.is_pyarrow_table(data) else _safe_indexing(data, rows)


def column_of(matrix: Matrix, position: int) -> Floats:
    """One column of a checked matrix, for explaining what is wrong with it."""
    return matrix[:, position] if isinstance(matrix, np.ndarray) else matrix[:, [position]].toarray().ravel()


def describe_column(name: str, source: Data, position: int) -> str:
    """How a message refers to a column of the caller's data."""
    labels = getattr(source, "column_names", getattr(source, "columns", None))
    if np.ndim(source) == 1:
        return name
    return f"Column {position if labels is None else list(labels)[position]!r} of {name}"


def refuse_values(column: Floats, where: str) -> NoReturn:
    """Explain why sums over this column were not finite."""
    for is_bad, what in ((np.isnan, "NaN (a missing value)"), (np.isinf, "infinity")):
        if (rows := np.flatnonzero(is_bad(column))).size:
            raise ValueError(f"{where} contains {what}, first in row {rows[0]}. Drop or impute such values.")
    raise ValueError(
        f"{where} has values up to {np.abs(column).max():.3g}, whose squares overflow float64. Rescale it."
    )
