"""Train an iterative estimator until its loss on held-out rows stops falling."""

import math
from collections.abc import Callable
from copy import deepcopy
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter
lazy from sklearn.metrics import check_scoring
lazy from sklearn.model_selection import GroupKFold, GroupShuffleSplit, StratifiedGroupKFold, check_cv
lazy from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

from ._data.arrays import as_matrix, as_targets, as_weights, refuse_dask, take_rows
from ._data.products import check_values
from ._parameters import check_count, check_fraction, check_number
from ._patience import StoppingRule, hold_out
from ._saving import Saved
from ._typing import Data, Floats, Indices
from ._warnings import warn
from .linear.least_squares import PenalizedRegressor
from .plotting import plot_losses


def _learns_exactly(estimator: Any) -> bool:
    """Whether its `partial_fit` adds rows to exact sums, so that a second pass would only count each row twice."""
    return isinstance(
        estimator, (PenalizedRegressor, BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB)
    )


class _Part(NamedTuple):
    """The training rows, or the validation rows."""

    X: Data
    y: NDArray[Any]
    weights: Floats | None

    def take(self, rows: Indices) -> _Part:
        weights = None if self.weights is None else self.weights[rows]
        if len(rows) == 0 or (weights is not None and not weights.any()):
            raise ValueError("One side of the validation split has no rows, or only rows whose sample_weight is zero.")
        return _Part(take_rows(self.X, rows), self.y[rows], weights)

    @property
    def weighting(self) -> dict[str, Any]:
        return {} if self.weights is None else {"sample_weight": self.weights}


def _wrapped_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class EarlyStopping(Saved, MetaEstimatorMixin, BaseEstimator):
    """Train an estimator one epoch at a time, and keep the epoch with the least validation loss.

    Parameters
    ----------
    estimator : estimator
        A regressor or classifier whose `partial_fit` is one epoch. It is cloned.
    patience : int, default=10
        Stop after this many epochs in a row without improvement.
    min_delta : float, default=0.0
        An improvement beats the best loss so far by more than this.
    max_epochs : int, default=1000
        Stop here in any case, with a `ConvergenceWarning`. The best epoch is kept all the same.
    validation_fraction : float, default=0.1
        The share of rows held out, stratified for a classifier; of groups, where `fit` is given them.
    cv : int, splitter or iterable of splits, default=None
        Validate on the last split of this instead, as for a time series.
    scoring : str or callable, default=None
        A scikit-learn scorer; the loss is minus its score. By default the loss is the mean squared error, or the log
        loss. A classifier that gives no probabilities has its `decision_function` read as logits.
    random_state : int, RandomState or None, default=None
        Draws the held-out rows.

    Attributes
    ----------
    estimator_ : estimator
        The estimator as it was after its best epoch.
    best_epoch_ : int
        That epoch, counted from 1.
    best_loss_ : float
        Its validation loss.
    loss_curve_, validation_loss_curve_ : list of float
        The loss on the training and on the validation rows, after each epoch.
    n_iter_ : int
        The number of epochs run.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.linear_model import SGDClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = EarlyStopping(SGDClassifier("log_loss", random_state=0), patience=3, random_state=0).fit(X / 16, y)
    >>> model.n_iter_ - model.best_epoch_
    3
    """

    def __init__(
        self,
        estimator: Any,
        *,
        patience: int = 10,
        min_delta: float = 0.0,
        max_epochs: int = 1000,
        validation_fraction: float = 0.1,
        cv: Any = None,
        scoring: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.patience = patience
        self.min_delta = min_delta
        self.max_epochs = max_epochs
        self.validation_fraction = validation_fraction
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state

    def fit(
        self,
        X: Data,
        y: Data,
        *,
        sample_weight: Data = None,
        groups: Data = None,
        X_val: Data = None,
        y_val: Data = None,
    ) -> Self:
        """Train on X and y, less the rows held out; or on all of them, where `X_val` and `y_val` are given."""
        rule = StoppingRule(check_count("patience", self.patience), check_number("min_delta", self.min_delta))
        max_epochs = check_count("max_epochs", self.max_epochs)
        model = clone(self.estimator)
        _check_has_epochs(model)
        loss = self._loss_function(model)
        whole = self._part(X, y, sample_weight)
        training, validation = self._split(whole, groups, X_val, y_val)
        options = training.weighting
        if options and not has_fit_parameter(model, "sample_weight"):
            raise ValueError(f"sample_weight was given, but {type(model).__name__} does not take it.")
        if is_classifier(model):
            options["classes"] = unique_labels(whole.y, validation.y)

        losses, validation_losses = [], []
        for epoch in range(1, max_epochs + 1):
            model.partial_fit(training.X, training.y, **options)
            losses.append(loss(model, training))
            validation_losses.append(loss(model, validation))
            if rule.record(validation_losses[-1]):
                best, best_epoch = deepcopy(model), epoch
            if rule.should_stop:
                break
        if rule.best_loss == math.inf:
            raise ValueError("The validation loss was never finite. Lower the learning rate, or check the scoring.")
        if not rule.should_stop:
            message = f"max_epochs={max_epochs} came before the patience ended. Epoch {best_epoch}, the best, is kept."
            warn(message, ConvergenceWarning)
        self.estimator_, self.best_epoch_, self.best_loss_ = best, best_epoch, rule.best_loss
        self.loss_curve_, self.validation_loss_curve_, self.n_iter_ = losses, validation_losses, len(losses)
        return self

    def _loss_function(self, model: Any) -> Callable[[Any, _Part], float]:
        if self.scoring is None:
            return _log_loss if is_classifier(model) else _squared_error
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer's name, a callable or None, but is {self.scoring!r}.")
        scorer = check_scoring(model, self.scoring)
        return lambda model, part: -float(scorer(model, part.X, part.y, **part.weighting))

    def _part(self, X: Data, y: Data, sample_weight: Data) -> _Part:
        if y is None:
            raise ValueError("EarlyStopping requires y to be passed, but the target y is None.")
        refuse_dask(X, "X")
        refuse_dask(y, "y")
        if isinstance(self.estimator, Saved):  # ours would refuse a bad value too, but name its row within the split
            check_values(as_matrix(X), X)
        elif sparse.issparse(X):
            as_matrix(X)  # taking rows trusts the structure
        (X,) = indexable(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if not is_classifier(self.estimator):
            y = as_targets(y, n_rows)
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if y.shape[1:] == (1,):
            y = column_or_1d(y, warn=not get_tags(self).target_tags.multi_output)
        if y.dtype.kind == "f" and not np.isfinite(y).all():
            raise ValueError(f"y contains NaN or infinity, first in row {np.argwhere(~np.isfinite(y))[0, 0]}.")
        if is_classifier(self.estimator):
            check_classification_targets(y)
        check_consistent_length(X, y)
        if n_rows == 0:
            raise ValueError("X has 0 samples while a minimum of 1 is required.")
        return _Part(X, y, as_weights(sample_weight, n_rows))

    def _split(self, whole: _Part, groups: Data, X_val: Data, y_val: Data) -> tuple[_Part, _Part]:
        fraction = check_fraction("validation_fraction", self.validation_fraction, above_zero=True)
        if X_val is not None or y_val is not None:
            if X_val is None or y_val is None:
                raise ValueError("X_val and y_val must be given together.")
            if self.cv is not None or groups is not None:
                raise ValueError("X_val is the validation set, so cv and groups have nothing to choose. Give one.")
            return whole, self._part(X_val, y_val, None)
        is_stratified = is_classifier(self.estimator) and whole.y.ndim == 1
        if self.cv is None and groups is None:
            rows = np.arange(len(whole.y)) if whole.weights is None else np.flatnonzero(whole.weights)
            splits = [hold_out(rows, fraction, whole.y if is_stratified else None, self.random_state)]
        else:
            cv = self.cv
            if cv is None:
                cv = GroupShuffleSplit(1, test_size=fraction, random_state=self.random_state)
            elif groups is not None and isinstance(cv, Integral):  # plain folds would ignore the groups
                cv = StratifiedGroupKFold(cv) if is_stratified else GroupKFold(cv)
            splits = list(check_cv(cv, whole.y, classifier=is_stratified).split(whole.X, whole.y, groups))
        if not splits:
            raise ValueError("cv gave no splits.")
        training, validation = splits[-1]
        return whole.take(training), whole.take(validation)

    def plot(self, ax: Any = None) -> Any:
        """Draw both losses by epoch, with the best marked. Returns the matplotlib axes; `ax=None` makes a figure."""
        check_is_fitted(self, "estimator_")
        return plot_losses(self.loss_curve_, self.validation_loss_curve_, self.best_epoch_, ax)

    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def predict(self, X: Data) -> NDArray[Any]:
        """The best epoch's predictions."""
        return self._fitted().predict(X)

    @available_if(_wrapped_has("predict_proba"))
    def predict_proba(self, X: Data) -> NDArray[Any]:
        """The best epoch's probabilities."""
        return self._fitted().predict_proba(X)

    @available_if(_wrapped_has("predict_log_proba"))
    def predict_log_proba(self, X: Data) -> NDArray[Any]:
        """The logarithms of the best epoch's probabilities."""
        return self._fitted().predict_log_proba(X)

    @available_if(_wrapped_has("decision_function"))
    def decision_function(self, X: Data) -> NDArray[Any]:
        """The best epoch's decision values."""
        return self._fitted().decision_function(X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The wrapped estimator's own score: R² or accuracy, whatever `scoring` is."""
        return self._fitted().score(X, y, sample_weight=sample_weight)

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted().classes_

    @property
    def n_features_in_(self) -> int:
        return self._fitted().n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return self._fitted().feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "input_tags", "target_tags", "classifier_tags", "regressor_tags"):
            setattr(tags, name, deepcopy(getattr(wrapped, name)))
        return tags


def _check_has_epochs(model: Any) -> None:
    if _learns_exactly(model):
        reason = "it finds its exact solution in one fit. Choose its regularization by cross-validation instead"
    elif not hasattr(model, "partial_fit"):
        reason = "it has no partial_fit, with these parameters, to train it one pass at a time"
    elif not (is_classifier(model) or is_regressor(model)):
        reason = "it is neither a regressor nor a classifier"
    else:
        return
    raise ValueError(f"{type(model).__name__} has no epochs to stop early: {reason}.")


def _squared_error(model: Any, part: _Part) -> float:
    with np.errstate(over="ignore"):  # a diverging epoch is just not the best
        errors = np.subtract(model.predict(part.X).reshape(part.y.shape), part.y, dtype=np.float64) ** 2
        return float(np.average(errors, axis=0, weights=part.weights).mean())


def _log_loss(model: Any, part: _Part) -> float:
    is_multilabel = part.y.ndim == 2
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(part.X)
    elif (logits := model.decision_function(part.X)).ndim == 1:
        chances = special.expit(np.column_stack([-logits, logits]))
    else:
        chances = special.expit(logits) if is_multilabel else special.softmax(logits, axis=1)
    if is_multilabel:
        chances = np.stack([label[:, 1] for label in chances], axis=1) if isinstance(chances, list) else chances
        of_truth = np.where(part.y, chances, 1 - chances)
    else:
        of_truth = np.take_along_axis(chances, np.searchsorted(model.classes_, part.y)[:, None], axis=1)
    # The floor keeps one confident mistake from making every epoch's loss infinite.
    losses = -np.log(np.maximum(of_truth, np.finfo(of_truth.dtype).eps), dtype=np.float64).sum(axis=1)
    return float(np.average(losses, weights=part.weights))
