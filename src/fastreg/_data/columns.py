"""Remember the columns that a model was fitted on, and hold later data to them."""

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._typing import Data, Matrix, Names
from .arrays import as_matrix, is_dask


def feature_names(X: Data) -> Names:
    """A frame's column names, by scikit-learn's rules."""
    if isinstance(X, (np.ndarray, list)) or sparse.issparse(X):
        return None
    if (names := _plain_names(X)) is not None:
        return names
    reader = BaseEstimator()
    validate_data(reader, _header(X), skip_check_array=True)
    return getattr(reader, "feature_names_in_", None)


def remember_columns(estimator: BaseEstimator, n_features: int, names: Names) -> None:
    estimator.n_features_in_ = n_features
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = names


def as_fitted_matrix(estimator: BaseEstimator, X: Data, least: type | None = None) -> Matrix:
    """`as_matrix`, for data that must have the columns seen in `fit`."""
    _check_names(estimator, X)
    matrix = as_matrix(X, least)
    check_width(estimator, matrix.shape[1])
    return matrix


def check_columns(estimator: BaseEstimator, X: Data, n_features: int) -> None:
    """Likewise, for data whose width is known."""
    _check_names(estimator, X)
    check_width(estimator, n_features)


def check_width(estimator: BaseEstimator, n_features: int) -> None:
    if n_features != estimator.n_features_in_:
        raise ValueError(
            f"X has {n_features} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )


def _check_names(estimator: BaseEstimator, X: Data) -> None:
    fitted = getattr(estimator, "feature_names_in_", None)
    if fitted is None and (type(X) is np.ndarray or sparse.issparse(X)):
        return
    if fitted is None or (names := _plain_names(X)) is None or names.tolist() != list(fitted):
        validate_data(estimator, _header(X), reset=False, skip_check_array=True, ensure_2d=False)


def _plain_names(X: Data) -> Names:
    """A pandas frame's names, if they are distinct strings. scikit-learn takes longer over them than a small fit."""
    if not (nw.dependencies.is_pandas_dataframe(X) and X.columns.is_unique):
        return None
    names = X.columns.to_numpy(object, copy=True)
    return names if set(map(type, names.tolist())) == {str} else None


def _header(X: Data) -> Data:
    return X._meta if is_dask(X) else X
