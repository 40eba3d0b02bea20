"""What every fitted linear regressor can do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.columns import remember_columns
from .._data.partitions import lazy_on_dask
from .._data.products import multiply_fitted
from .._saving import Saved
from .._typing import Data, Floats, Names


class Fitted(NamedTuple):
    """A solver's results, with an entry for each target, before they become an estimator's attributes."""

    coefs: Floats
    intercepts: Floats
    gaps: Floats
    rounds: list[int]
    deviations: Floats  # of the columns


class LinearModel(Saved, BaseEstimator):
    """A fitted linear model of one or more outputs."""

    fit_intercept: bool
    coef_: Floats
    intercept_: Any

    def _outputs(self, X: Data) -> Floats:
        """X @ coef_.T + intercept_, of shape (n_samples, n_outputs)."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        coef = np.asarray(self.coef_)
        outputs = multiply_fitted(self, X, coef.reshape(-1, coef.shape[-1]))
        outputs += self.intercept_
        return outputs

    @property
    def support_(self) -> NDArray[np.bool_]:
        """The mask of non-zero coefficients."""
        check_is_fitted(self, "coef_")
        return self.coef_ != 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    """A fitted linear model of one or more targets."""

    @lazy_on_dask
    def predict(self, X: Data) -> Floats:
        """X @ coef_.T + intercept_, in float64; lazily, for a Dask X."""
        outputs = self._outputs(X)
        return outputs[:, 0] if np.asarray(self.coef_).ndim == 1 else outputs

    def _adopt(self, fitted: Fitted, is_flat: bool, names: Names) -> None:
        """Set the fitted attributes, in scikit-learn's shapes."""
        remember_columns(self, fitted.coefs.shape[1], names)
        which = 0 if len(fitted.coefs) == 1 else slice(None)
        self.coef_, self.dual_gap_ = fitted.coefs[which], fitted.gaps[which]
        self.n_iter_: Any = fitted.rounds[which]
        self.intercept_ = 0.0 if not self.fit_intercept else fitted.intercepts[0] if is_flat else fitted.intercepts
        self.standardized_coef_ = self.coef_ * fitted.deviations
