"""The network as a regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._parameters import check_choice
from .._typing import Data, Floats
from .base import Perceptron, has_epochs
from .layers import Layers
from .parameters import with_shared_documentation
from .samples import Samples
from .targets import Quantities, as_quantities
from .training import State, Targets


@with_shared_documentation
@dataclass(eq=False, repr=False, kw_only=True)
class MLPRegressor(MultiOutputMixin, RegressorMixin, Perceptron):
    """A multi-layer perceptron for one or more numeric targets.

    Each step descends on the batch's mean loss + (alpha Σ‖W‖² / 2 + l1_alpha Σ‖W‖₁) / m, where m is the batch's total
    sample weight. Biases are not penalized, and the loss is summed over the targets.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
        Half the squared error of y standardized by its first fit, so that training does not depend on y's units;
        `coefs_` and predictions are in those units all the same. Or half the Poisson deviance, with a log link.
    {shared}

    Examples
    --------
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> y = 1000 * np.sin(X[:, 0])
    >>> MLPRegressor(20, solver="lbfgs", tol=1e-3, random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """

    loss: str = "squared_error"

    @available_if(has_epochs)
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train for one epoch."""
        return self._fit(X, y, sample_weight, is_partial=True)

    def _encode(self, y: Data, samples: Samples, weights: Floats | None, coding: Any, **options: Any) -> Targets:
        check_choice("loss", self.loss, ("squared_error", "poisson"))
        Y = as_quantities(y, samples.n_rows)
        if coding is None:
            coding = Quantities.of(Y, weights, self.loss, samples.precision)
        elif (coding.output == "exp") != (self.loss == "poisson"):
            raise ValueError(f"loss is now {self.loss!r}, but the network to go on from was trained with the other.")
        return Targets(coding, coding.encode(Y), weights)

    def _keep_layers(self, state: State, layers: Layers) -> None:
        super()._keep_layers(state, layers)
        self._last_layer = self.coefs_[-1], self.intercepts_[-1]  # the way back from y's units would round it
        self.coefs_[-1], self.intercepts_[-1] = state.coding.layer_in_y_units(*self._last_layer)

    def _layers(self) -> Layers:
        (weights, biases), coding = super()._layers(), self._state.coding
        if all(map(np.array_equal, (weights[-1], biases[-1]), coding.layer_in_y_units(*self._last_layer), strict=True)):
            weights[-1], biases[-1] = self._last_layer
        else:  # the user has changed it
            weights[-1], biases[-1] = weights[-1] / coding.scale, (biases[-1] - coding.mean) / coding.scale
        return Layers(weights, biases)

    def predict(self, X: Data) -> NDArray[Any]:
        """Predictions of shape (n_samples,) for one target, and otherwise (n_samples, n_targets)."""
        sums = self._last_sums(X)
        predictions = self._state.coding.decode(sums)
        return predictions[:, 0] if self.n_outputs_ == 1 else predictions
