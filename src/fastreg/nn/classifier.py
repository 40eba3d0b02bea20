"""The network as a classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._data.labels import as_labels
from .._probabilities import log_probabilities, probabilities
from .._typing import Data, Floats
from .base import Perceptron, has_epochs
from .layers import Layers
from .parameters import with_shared_documentation
from .samples import Samples
from .targets import Classes
from .training import State, Targets


@with_shared_documentation
class MLPClassifier(ClassifierMixin, Perceptron):
    """A multi-layer perceptron for two classes, many classes, or many labels.

    Each step descends on the batch's mean log loss + (alpha Σ‖W‖² / 2 + l1_alpha Σ‖W‖₁) / m, where m is the batch's
    total sample weight. Biases are not penalized.

    Parameters
    ----------
    {shared}
    classes_ : array
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = MLPClassifier(64, dropout=0.1, learning_rate_init=0.01, early_stopping=True, random_state=0)
    >>> model.fit(X[::2] / 16, y[::2]).score(X[1::2] / 16, y[1::2]) > 0.93
    True
    """

    @available_if(has_epochs)
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None, classes: Data = None) -> Self:
        """Train for one epoch. The first call needs `classes`: all the labels that will ever come."""
        if classes is None and not hasattr(self, "classes_"):
            raise ValueError("classes must be passed on the first call to partial_fit.")
        names = getattr(self, "classes_", None) if classes is None else np.unique(as_labels(classes, len(classes)))
        return self._fit(X, y, sample_weight, is_partial=True, names=names)

    def _encode(self, y: Data, samples: Samples, weights: Floats | None, coding: Any, **options: Any) -> Targets:
        labels, names = as_labels(y, samples.n_rows), options.get("names")
        if labels.ndim == 2:
            names = np.arange(labels.shape[1])
        elif names is None:
            names = np.unique(labels)
        if coding is None:
            coding = Classes(names, is_multilabel=labels.ndim == 2)
        elif not np.array_equal(names, coding.names):
            raise ValueError(f"The classes are now {names}, but the network to go on from has {coding.names}.")
        return Targets(coding, coding.encode(labels), weights)

    def _keep_layers(self, state: State, layers: Layers) -> None:
        super()._keep_layers(state, layers)
        self.classes_ = state.coding.names

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest class of each row; for many labels, a 0/1 matrix."""
        sums, coding = self._last_sums(X), self._state.coding
        return coding.choose(sums) if coding.is_multilabel else self.classes_[coding.choose(sums)[:, 0]]

    def predict_proba(self, X: Data) -> NDArray[Any]:
        """The probability of each class, or of each label, in the order of `classes_`."""
        sums = self._last_sums(X)
        if self._state.coding.is_multilabel:
            return special.expit(sums)
        return probabilities(sums) if len(self.classes_) > 1 else np.ones_like(sums)

    def predict_log_proba(self, X: Data) -> NDArray[Any]:
        """The logarithm of `predict_proba`, accurate also where that underflows."""
        sums = self._last_sums(X)
        if self._state.coding.is_multilabel:
            return special.log_expit(sums)
        return log_probabilities(sums) if len(self.classes_) > 1 else np.zeros_like(sums)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
