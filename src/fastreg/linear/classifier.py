"""What every fitted linear classifier can do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from .._data.columns import remember_columns
from .._probabilities import log_probabilities, probabilities
from .._typing import Data, Floats, Names
from .base import Fitted, LinearModel


class LinearClassifier(ClassifierMixin, LinearModel):
    """A fitted logistic model. Two classes have one output, the logit of the second."""

    solver: str

    def decision_function(self, X: Data) -> Floats:
        """The logits, of shape (n_samples,) for two classes and otherwise (n_samples, n_classes)."""
        logits = self._outputs(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest class of each row."""
        logits = self._outputs(X)
        return self.classes_[(logits[:, 0] > 0).view(np.uint8) if logits.shape[1] == 1 else logits.argmax(axis=1)]

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return probabilities(self._outputs(X))

    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`, finite and accurate at any logit."""
        return log_probabilities(self._outputs(X))

    def _adopt(self, fitted: Fitted, classes: NDArray[Any], names: Names) -> None:
        """Set the fitted attributes, in scikit-learn's shapes."""
        remember_columns(self, fitted.coefs.shape[1], names)
        self.classes_, self.coef_, self.intercept_ = classes, fitted.coefs, fitted.intercepts
        self.dual_gap_, self.n_iter_ = float(fitted.gaps[0]), np.array(fitted.rounds[:1])
        self.standardized_coef_, self.solver_ = self.coef_ * fitted.deviations, self.solver
