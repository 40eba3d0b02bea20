"""X as the kernels read it: where it lies and in its own type, to be converted and checked a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator

from .._data.arrays import as_matrix, as_numbers, column_of, describe_column, refuse_values
from .._data.columns import as_fitted_matrix
from .._data.sparse import check_lines
from .._typing import Data

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_PLAIN_ARRAYS, _READABLE = (np.ndarray, np.memmap), set(map(np.dtype, "df?bBhHiIlLqQ"))


def is_readable(array: Any) -> bool:
    """Whether the kernels can read this as it is."""
    return type(array) in _PLAIN_ARRAYS and array.dtype in _READABLE and array.flags.aligned


def as_readable(data: Data, name: str) -> NDArray[Any]:
    return data if is_readable(data) else as_numbers(data, name)


class Samples:
    """X, checked for type, shape and structure; for a `fitted` estimator, also for having its columns."""

    def __init__(self, X: Data, fitted: BaseEstimator | None = None) -> None:
        check = partial(as_matrix if fitted is None else partial(as_fitted_matrix, fitted), least=np.float32)
        self.data = X
        if nw.dependencies.is_pandas_dataframe(X) and _has_one_integer_type(X):
            check(X.iloc[:1])
            self.matrix = as_readable(np.asarray(X), "X")
        elif (is_readable(X) and X.dtype.kind != "f") or _is_readable_csr(X):
            check(np.broadcast_to(0.0, X.shape))  # the check would convert all of X, so it gets a stand-in
            self.matrix = X
        else:
            matrix = check(X)
            self.matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
        self.n_rows, self.n_features = self.matrix.shape

    @property
    def precision(self) -> np.dtype[Any]:
        """float32 for data that comes as float32, and otherwise float64."""
        dtypes = self.data.dtypes if hasattr(self.data, "dtypes") else [getattr(self.data, "dtype", None)]
        names = {str(getattr(dtype, "name", dtype)).lower() for dtype in set(dtypes)}
        return FLOAT32 if "float32" in names and (len(names) == 1 or self.matrix.dtype == FLOAT32) else FLOAT64

    @contextmanager
    def source(self, kernels: Any) -> Iterator[Any]:
        """The kernels' view of the rows. An unusable value that they meet inside this block is explained."""
        X = self.matrix
        try:
            if isinstance(X, np.ndarray):
                yield kernels.Source(X)
            else:
                indices = np.require(X.indices, np.int32 if X.indices.dtype == np.int32 else np.int64, ["C", "A"])
                yield kernels.Source(X.data, indices, np.require(X.indptr, np.intp, ["C", "A"]), self.n_features)
        except kernels.UnusableRow as error:
            self._refuse(error.args[0], kernels)

    def _refuse(self, row: int, kernels: Any) -> NoReturn:
        position = int(np.argmax(np.abs(column_of(self.matrix.T, row).astype(float))))  # NaN counts as largest
        refuse(column_of(self.matrix, position), describe_column("X", self.data, position), kernels.DTYPE)


def refuse(values: NDArray[Any], where: str, precision: np.dtype[Any]) -> NoReturn:
    """Explain why the kernels could not use these values."""
    if not np.isfinite(values).all():
        refuse_values(values, where)
    largest = np.abs(values.astype(float)).max()
    raise ValueError(f"{where} has values up to {largest:.3g}; sums of their squares overflow {precision}. Rescale it.")


def _has_one_integer_type(frame: Data) -> bool:
    dtypes = set(frame.dtypes)
    return len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "biu" for dtype in dtypes)


def _is_readable_csr(X: Data) -> bool:
    if not (sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and is_readable(X.data) and X.data.ndim == 1):
        return False
    _, _, is_canonical = check_lines(X.indices, X.indptr, len(X.data), *X.shape)
    return is_canonical
