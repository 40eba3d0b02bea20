"""What every fitted linear regressor can do."""

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.columns import as_fitted_matrix
from .._data.products import multiply
from .._typing import Data, Floats


class LinearRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A fitted linear model of one or more targets."""

    coef_: Floats
    intercept_: Floats | float

    def predict(self, X: Data) -> Floats:
        """X @ coef_.T + intercept_, in float64."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        coef = np.asarray(self.coef_)
        products = multiply(as_fitted_matrix(self, X), coef.reshape(-1, coef.shape[-1]), X)
        return (products[:, 0] if coef.ndim == 1 else products) + self.intercept_

    @property
    def support_(self) -> NDArray[np.bool_]:
        """The mask of non-zero coefficients."""
        check_is_fitted(self, "coef_")
        return self.coef_ != 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
