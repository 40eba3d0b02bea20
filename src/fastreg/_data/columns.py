"""Remember the columns that a model was fitted on, and hold later data to them."""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._typing import Data, Matrix, Names
from .arrays import as_matrix


def feature_names(X: Data) -> Names:
    """A frame's column names, by scikit-learn's rules."""
    if isinstance(X, np.ndarray | list) or sparse.issparse(X):
        return None
    reader = BaseEstimator()
    validate_data(reader, X, skip_check_array=True)
    return getattr(reader, "feature_names_in_", None)


def remember_columns(estimator: BaseEstimator, n_features: int, names: Names) -> None:
    estimator.n_features_in_ = n_features
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = names


def as_fitted_matrix(estimator: BaseEstimator, X: Data, least: type = np.float32) -> Matrix:
    """`as_matrix`, for data that must have the columns seen in `fit`."""
    _check_names(estimator, X)
    return check_width(estimator, as_matrix(X, least))


def check_columns(estimator: BaseEstimator, X: Data, matrix: Matrix) -> None:
    """Likewise, for data that has already been made a matrix."""
    _check_names(estimator, X)
    check_width(estimator, matrix)


def check_width(estimator: BaseEstimator, matrix: Matrix) -> Matrix:
    if matrix.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {matrix.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    return matrix


def _check_names(estimator: BaseEstimator, X: Data) -> None:
    if type(X) is not np.ndarray or hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True, ensure_2d=False)
