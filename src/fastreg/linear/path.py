"""A linear model's solutions along a grid of alphas."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._data.columns import as_fitted_matrix, remember_columns
from .._data.partitions import lazy_on_dask
from .._data.products import check_values, multiply
from .._parameters import check_count
from .._saving import Saved
from .._typing import Data, Floats, Indices, Names
from ..plotting import plot_trace
from .base import Fitted

_BY_OUTPUT = ("intercepts", "dual_gaps", "n_iters")


@dataclass(eq=False, repr=False)
class Path(Saved):
    """A linear model's solutions along a grid of alphas, as `regularization_path` returns them.

    Where y had two dimensions, each attribute but `alphas` has an axis of outputs after the axis of alphas. So it is
    with more than two classes, except that these share their `dual_gaps` and `n_iters`.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
        In decreasing order, and in the estimator's units.
    coefs : ndarray of shape (n_alphas, n_features)
        Made anew each time it is asked for. `features` and `values` hold the same in less memory.
    intercepts, dual_gaps, n_iters, n_nonzero : ndarray of shape (n_alphas,)
        The duality gaps are in the objective's units; `n_iters` counts solver rounds.
    features : ndarray of shape (n_used,)
        The features that are non-zero somewhere, in increasing order.
    values : ndarray of shape (n_alphas, n_used)
        Their coefficients.
    deviations : ndarray of shape (n_used,)
        Their standard deviations in the training data.
    n_features : int
    feature_names : ndarray of shape (n_features,), or None
        The column names, if X had any.
    classes : ndarray of shape (n_classes,), or None
        A classifier's labels. The outputs are their logits; with two classes, that of the second.
    """

    alphas: Floats
    features: Indices
    values: Floats
    intercepts: Floats
    dual_gaps: Floats
    n_iters: Indices
    deviations: Floats
    n_features: int
    feature_names: Names = None
    classes: Names = None

    @property
    def coefs(self) -> Floats:
        coefs = np.zeros((self.n_features, *self.values.shape[-2::-1]))  # by feature, so unused pages stay untouched
        coefs[self.features] = self.values.T
        return coefs.T

    @property
    def n_nonzero(self) -> Indices:
        return np.count_nonzero(self.values, axis=-1)

    @lazy_on_dask
    def predict(self, X: Data) -> Floats:
        """Every model's predictions, or logits, of shape (n_samples, n_alphas) or (n_samples, n_alphas, n_outputs)."""
        columns = _FittedPath()
        remember_columns(columns, self.n_features, self.feature_names)
        matrix, values = as_fitted_matrix(columns, X), self.coefs
        if 4 * len(self.features) < self.n_features:
            check_values(matrix, X)
            if not len(self.features):
                return np.tile(self.intercepts, (matrix.shape[0],) + (1,) * self.intercepts.ndim)
            matrix, values = matrix[:, self.features], self.values
        products = multiply(matrix, values.reshape(self.intercepts.size, -1), X)
        return products.reshape(-1, *self.intercepts.shape) + self.intercepts

    def plot(self, ax: Any = None, *, n_labels: int = 10, output: int = 0) -> Any:
        """Draw each feature's standardized coefficient against alpha, and return the matplotlib axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        n_labels : int, default=10
            How many features to colour and name: those that stand out most along the path.
        output : int, default=0
            Which target or class to draw, where there are several.
        """
        values = self.values if self.values.ndim == 2 else self.values[:, output]
        names = self.feature_names

        def name(position: int) -> str:
            return f"x{self.features[position]}" if names is None else str(names[self.features[position]])

        return plot_trace(self.alphas, values * self.deviations, name, check_count("n_labels", n_labels, 0), ax)

    def __repr__(self) -> str:
        return (
            f"<Path of {len(self.alphas)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}, "
            f"using {len(self.features)} of {self.n_features} features>"
        )


# While a path is being made, it has an axis of outputs and no names.


def finish_path(path: Path, is_flat: bool, names: Names) -> Path:
    shared = () if path.classes is None else ("dual_gaps", "n_iters")
    arrays = {name: getattr(path, name)[:, 0] for name in (("values", *_BY_OUTPUT) if is_flat else shared)}
    return replace(path, feature_names=names, **arrays)


def join_paths(first: Path | None, second: Path) -> Path:
    """One path, from two whose alphas follow on."""
    if first is None:
        return second
    features, count = np.union1d(first.features, second.features), len(first.alphas)
    values = np.zeros((count + len(second.alphas), first.values.shape[1], len(features)))
    deviations = np.empty(len(features))
    for part, rows in (first, slice(count)), (second, slice(count, None)):
        positions = features.searchsorted(part.features)
        values[rows, :, positions], deviations[positions] = part.values, part.deviations
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in ("alphas", *_BY_OUTPUT)
    }
    return replace(first, features=features, values=values, deviations=deviations, **arrays)


def last_points(path: Path, count: int) -> Path:
    return replace(path, **{name: getattr(path, name)[-count:].copy() for name in ("alphas", "values", *_BY_OUTPUT)})


def coefs_at(path: Path, index: int | slice) -> Floats:
    """path.coefs[index], without making the rest."""
    values = path.values[index]
    coefs = np.zeros((*values.shape[:-1], path.n_features))
    coefs[..., path.features] = values
    return coefs


def fitted_at(path: Path, index: int | np.ndarray) -> Fitted:
    """One point of a path; or a point for each output."""
    outputs = np.arange(path.values.shape[1])
    coefs, deviations = np.zeros((len(outputs), path.n_features)), np.zeros(path.n_features)
    coefs[:, path.features], deviations[path.features] = path.values[index, outputs], path.deviations
    at = index, outputs
    return Fitted(coefs, path.intercepts[at], path.dual_gaps[at], path.n_iters[at].tolist(), deviations)


class _FittedPath(BaseEstimator):
    """Stands in for a path where scikit-learn compares column names."""
