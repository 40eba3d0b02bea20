"""Apply a user's `scoring` to the models of a path."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from ..._data.arrays import take_rows
from ..._typing import Data, Floats, Indices


class Scoring:
    """A scikit-learn scorer, with the caller's data and the metadata that goes with it."""

    def __init__(self, scorer: Callable[..., Any], X: Data, y: Data, n_rows: int, params: dict[str, Any]) -> None:
        self.scorer, self.X, self.y, self.n_rows, self.params = scorer, X, y, n_rows, params

    def score_models(self, models: list[Any], rows: Indices) -> Floats:
        X = take_rows(self.X.tocsr() if hasattr(self.X, "tocsr") else self.X, rows)
        y, params = take_rows(self.y, rows), self._params_on(rows)
        return np.array([self.scorer(model, X, y, **params) for model in models], np.float64)

    def score_predictions(self, predictions: Floats, y: Floats, rows: Indices) -> Floats:
        """Score each of some sets of predictions, with no model to ask."""
        params = self._params_on(rows)
        return np.array([self.scorer(_Echo(), predicted, y, **params) for predicted in predictions], np.float64)

    def _params_on(self, rows: Indices) -> dict[str, Any]:
        return {
            name: take_rows(value, rows) if np.ndim(value) and len(value) == self.n_rows else value
            for name, value in self.params.items()
        }


class _Echo(RegressorMixin, BaseEstimator):
    """Predicts whatever it is shown."""

    def predict(self, X: Floats) -> Floats:
        return X
