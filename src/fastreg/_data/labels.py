"""Class labels, and the weights that go with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._typing import Data, Floats
from .arrays import as_numbers, as_vector, refuse_dask, refuse_values


def as_labels(y: Data, n_rows: int) -> NDArray[Any]:
    """A vector of labels, or a 0/1 matrix with a column for each label."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    refuse_dask(y, "y")
    labels = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if not (labels.ndim == 1 or (labels.ndim == 2 and labels.shape[1] > 1)):
        labels = column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(labels)}.")
    if labels.dtype.kind == "O":
        is_text = [isinstance(label, str) for label in labels.flat]
        if not any(is_text):
            labels = as_numbers(labels, "y")
        elif not all(is_text):
            at = is_text.index(False)
            raise ValueError(f"y holds text, but has {labels.flat[at]!r} in row {at}. Drop or fill such labels.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        refuse_values(labels if labels.ndim == 1 else np.abs(labels).max(axis=1), "y")
    if labels.ndim == 2 and not np.isin(labels, (0, 1)).all():
        raise ValueError("Unknown label type: a y of several columns is multilabel, and must hold only 0 and 1.")
    with np.errstate(invalid="ignore"):  # a float may be too large for an integer
        if not (labels.dtype.kind in "biuUO" or (labels.dtype.kind == "f" and (labels == labels.astype(int)).all())):
            check_classification_targets(labels)  # which takes as long as a small fit
    return labels


class Labels:
    """One label a row, as a position among the sorted `classes`. A class whose rows have no weight is not one."""

    def __init__(self, y: Data, n_rows: int, weights: Floats | None, class_weight: Any) -> None:
        self.given, self.class_weight = as_labels(y, n_rows), class_weight
        if self.given.ndim != 1:
            raise ValueError(f"y should be a 1d array of labels, but has shape {self.given.shape}.")
        self.classes, codes = np.unique(self.given, return_inverse=True)
        self._factors = self._given_factors()
        has_weight = np.bincount(codes, weights) * self._factors > 0
        if has_weight.sum() < 2:
            raise ValueError(
                f"A classifier needs at least 2 classes, but y has only {has_weight.sum()} class with any weight: "
                f"{self.classes[has_weight].tolist()}."
            )
        self._counts = has_weight[codes]
        self.classes, self._factors = self.classes[has_weight], self._factors[has_weight]
        self.codes = np.maximum(has_weight.cumsum() - 1, 0).astype(np.int32)[codes]

    def _given_factors(self) -> Floats:
        if isinstance(self.class_weight, dict):
            given = compute_class_weight(self.class_weight, classes=self.classes, y=self.classes)
            factors = as_vector(given, "class_weight", len(self.classes), "class")
            if not ((factors >= 0) & (factors < np.inf)).all():
                raise ValueError(f"class_weight must be finite and non-negative, but is {self.class_weight}.")
            return factors
        if not (self.class_weight is None or (isinstance(self.class_weight, str) and self.class_weight == "balanced")):
            raise ValueError(f'class_weight must be None, "balanced" or a dict, but is {self.class_weight!r}.')
        return np.ones(len(self.classes))

    def known(self, weights: Floats | None) -> Floats | None:
        """Some weights, with zero for the rows whose label is not among the classes."""
        return weights if self._counts.all() else np.where(self._counts, 1.0 if weights is None else weights, 0)

    def weigh(self, weights: Floats | None) -> Floats | None:
        """Some sample weights, times the class weights. Every class must have some."""
        weights, factors = self.known(weights), self._factors
        if self.class_weight is None:
            return weights
        if self.class_weight == "balanced":
            totals = np.bincount(self.codes, weights)
            factors = totals.mean() / totals
        return factors[self.codes] * (1 if weights is None else weights)
