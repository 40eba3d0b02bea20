"""What every fitted linear regressor can do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.columns import as_fitted_matrix, remember_columns
from .._data.products import multiply
from .._typing import Data, Floats, Names


class Fitted(NamedTuple):
    """A solver's results, with an entry for each target, before they become an estimator's attributes."""

    coefs: Floats
    intercepts: Floats
    gaps: Floats
    rounds: list[int]
    deviations: Floats  # of the columns


class LinearRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A fitted linear model of one or more targets."""

    fit_intercept: bool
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

    def _adopt(self, fitted: Fitted, is_flat: bool, names: Names) -> None:
        """Set the fitted attributes, in scikit-learn's shapes."""
        remember_columns(self, fitted.coefs.shape[1], names)
        which = 0 if len(fitted.coefs) == 1 else slice(None)
        self.coef_, self.dual_gap_ = fitted.coefs[which], fitted.gaps[which]
        self.n_iter_: Any = fitted.rounds[which]
        self.intercept_ = 0.0 if not self.fit_intercept else fitted.intercepts[0] if is_flat else fitted.intercepts
        self.standardized_coef_ = self.coef_ * fitted.deviations

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
