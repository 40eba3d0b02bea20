"""What the classifier and the regressor share: fitting without side effects, then keeping the result."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._data.arrays import as_weights
from .._data.columns import feature_names, remember_columns
from .._kernels import network_kernels
from .._patience import StoppingRule
from .._progress import progress_bar
from .._saving import Saved
from .._typing import Data, Floats
from .._warnings import warn
from ..augment import draw_seed
from ..plotting import plot_losses
from .layers import Layers, team_for
from .parameters import Parameters, check_parameters, hidden_sizes
from .samples import FLOAT64, Samples, as_readable
from .solvers import run_epochs, run_lbfgs
from .training import State, Targets, Training


def has_epochs(estimator: Parameters) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit is one epoch of 'adam' or 'sgd'; solver='lbfgs' has no epochs.")
    return True


class Perceptron(Saved, Parameters, BaseEstimator, ABC):
    """A multi-layer perceptron. A subclass says what its targets mean."""

    coefs_: list[NDArray[Any]]
    intercepts_: list[NDArray[Any]]
    loss_curve_: list[float]
    validation_loss_curve_: list[float] | None
    validation_scores_: list[float] | None
    _state: State

    @abstractmethod
    def _encode(self, y: Data, samples: Samples, weights: Floats | None, coding: Any, **options: Any) -> Targets:
        """The targets, in an earlier fit's coding or, where that is None, in a new one."""

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train until the loss stops improving, or for `max_iter` epochs."""
        return self._fit(X, y, sample_weight, is_partial=False)

    def _fit(self, X: Data, y: Data, sample_weight: Data, is_partial: bool, **options: Any) -> Self:
        check_parameters(self)
        if is_partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True: it is a single epoch.")
        resumes = hasattr(self, "_state") and (is_partial or self.warm_start)
        samples, names = Samples(X, self if resumes else None), feature_names(X)
        weights = as_weights(sample_weight, samples.n_rows)
        targets = self._encode(y, samples, weights, self._state.coding if resumes else None, **options)
        state, layers = self._resume(is_partial) if resumes else self._start(samples, targets)

        is_lbfgs, n_epochs = self.solver == "lbfgs", 1 if is_partial else self.max_iter
        kernels = network_kernels(FLOAT64 if is_lbfgs else state.precision)  # a line search needs the digits
        with samples.source(kernels) as source:
            training = Training(self, state, kernels, source, targets)
            with (
                team_for(kernels, samples.n_rows, training.layout.size) as team,
                progress_bar(
                    bool(self.verbose) and not is_partial, n_epochs, "step" if is_lbfgs else "epoch"
                ) as report,
            ):
                training.begin(layers, team)
                complaint = (run_lbfgs if is_lbfgs else run_epochs)(training, n_epochs, report)
                layers = training.finish(is_final=not is_partial)
        if complaint and not is_partial:
            warn(complaint, ConvergenceWarning)

        if not resumes:
            remember_columns(self, samples.n_features, names)
            self.loss_curve_, self.validation_loss_curve_, self.validation_scores_ = [], None, None
        self._keep_layers(state, layers)
        self._keep_record(training)
        return self

    def plot(self, ax: Any = None) -> Any:
        """Draw the loss by epoch and, after early stopping, the validation loss and the best epoch.

        The training loss includes the penalties and the dropout. Returns the matplotlib axes; `ax=None` makes a figure.
        """
        check_is_fitted(self, "_state")
        return plot_losses(self.loss_curve_, self.validation_loss_curve_, self.best_epoch_, ax)

    def _new_rule(self) -> StoppingRule:
        return StoppingRule(self.n_iter_no_change + 1, self.tol)  # scikit-learn stops after more than that many

    def _start(self, samples: Samples, targets: Targets) -> tuple[State, Layers]:
        sizes = [samples.n_features, *hidden_sizes(self), targets.coding.n_outputs]
        rng = check_random_state(self.random_state)
        layers = Layers.draw(sizes, self.activation, rng)
        return State(
            sizes, self.activation, samples.precision, targets.coding, draw_seed(rng), self._new_rule()
        ), layers

    def _resume(self, is_partial: bool) -> tuple[State, Layers]:
        state, rule = self._state, self._new_rule()
        fitted = {"hidden_layer_sizes": state.sizes[1:-1], "activation": state.activation}
        for name, value in (("hidden_layer_sizes", hidden_sizes(self)), ("activation", self.activation)):
            if value != fitted[name]:
                raise ValueError(f"{name} is now {value}, but the network to go on from has {fitted[name]}.")
        if is_partial:
            rule.best_loss, rule.stalled = state.rule.best_loss, state.rule.stalled
        return replace(state, rule=rule, slowdown=state.slowdown if is_partial else 1), self._layers()

    def _keep_layers(self, state: State, layers: Layers) -> None:
        self._state = state
        self.coefs_, self.intercepts_ = (
            [array.astype(state.precision, copy=False) for array in part] for part in layers
        )
        self.n_layers_, self.n_outputs_, self.out_activation_ = len(state.sizes), state.sizes[-1], state.coding.output

    def _keep_record(self, training: Training) -> None:
        earlier, best = len(self.loss_curve_), training.best_epoch
        self.loss_curve_ += training.losses
        self.loss_, self.n_iter_, self.t_ = training.losses[-1], len(training.losses), training.state.position
        self.best_loss_ = None if best else training.state.rule.best_loss
        self.best_epoch_ = earlier + best if best else None
        self.best_validation_score_ = training.validation_scores[best - 1] if best else None
        if best:
            unwatched = [math.nan] * earlier
            self.validation_loss_curve_ = (self.validation_loss_curve_ or unwatched) + training.validation_losses
            self.validation_scores_ = (self.validation_scores_ or unwatched) + training.validation_scores
        else:
            self.validation_loss_curve_ = self.validation_scores_ = None

    def _layers(self) -> Layers:
        """`coefs_` and `intercepts_`, which the user may have changed, as the kernels' parameters."""
        shapes = list(pairwise(self._state.sizes))
        parts = []
        for name, expected in (("coefs_", shapes), ("intercepts_", [shape[1:] for shape in shapes])):
            parts.append([as_readable(array, name) for array in getattr(self, name)])
            if (found := [array.shape for array in parts[-1]]) != expected:
                raise ValueError(f"{name} must have the shapes {expected}, but has {found}.")
        return Layers(*parts)

    def _last_sums(self, X: Data) -> NDArray[Any]:
        """The last layer's output before its output function, of shape (n_samples, n_outputs)."""
        if not hasattr(self, "_state"):
            check_is_fitted(self, "_state")
        state, samples = self._state, Samples(X, self)
        kernels = network_kernels(state.precision)
        with samples.source(kernels) as source:
            return self._layers().last_sums(kernels, state.activation, source)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
