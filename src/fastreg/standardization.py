"""Columns of mean 0 and variance 1."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._data.arrays import as_matrix, as_numbers, as_weights, has_no_rows, is_dask
from ._data.columns import as_fitted_matrix, check_columns, check_width, feature_names, remember_columns
from ._data.designs import Rows, stored_design
from ._data.kept import Kept, drop_empty_columns
from ._data.moments import Moments
from ._data.partitions import add_up, lazy_on_dask, reduce_partitions
from ._data.products import refuse_matrix
from ._data.sample import check_squares, check_underflow
from ._kernels import core
from ._parameters import check_flag
from ._saving import Saved
from ._threads import thread_team
from ._typing import Data, Floats, Matrix

SUMMED_ROWS = 1 << 15  # at a time, so that the pass's own vectors stay small beside a narrow X


def standardize(X: Data) -> tuple[NDArray[Any], Floats, Floats]:
    """Centre X and scale it to unit variance, along its first axis.

    Parameters
    ----------
    X : array-like or data frame of shape (n_samples, ...)

    Returns
    -------
    scaled : ndarray of the shape of X
        ``(X - mu) / sigma``; float32 if X is, and otherwise float64. A constant column gives exactly 0.
    mu, sigma : ndarray of shape X.shape[1:]
        The means and standard deviations (ddof=0), in float64. A constant column has a sigma of 1.

    Examples
    --------
    >>> from fastreg import standardize
    >>> scaled, mu, sigma = standardize([[1, 5], [3, 5]])
    >>> scaled.tolist(), mu.tolist(), sigma.tolist()
    ([[-1.0, 0.0], [1.0, 0.0]], [2.0, 5.0], [1.0, 1.0])
    """
    if sparse.issparse(X):
        raise ValueError(f"{_CANNOT_CENTRE} Use Standardizer(with_mean=False), or a model's standardize=True.")
    array = as_numbers(X, "X", np.float64)
    if array.ndim == 0:
        raise ValueError(f"X must have at least one axis, but is {X!r}.")
    order: Any = "F" if array.flags.f_contiguous else "C"
    matrix = as_matrix(array.reshape(len(array), np.prod(array.shape[1:], dtype=int), order=order))
    source = X if array.ndim <= 2 else matrix
    with thread_team(matrix.size) as team:
        moments = _measure(matrix, None, source, team)
        mu, sigma = moments.mean, _scales(moments)
        scaled = _rescale(matrix, mu, sigma, False, source, team)
    mu, sigma = (values.reshape(array.shape[1:], order=order)[()] for values in (mu, sigma))
    return scaled.reshape(array.shape, order=order), mu, sigma


class Standardizer(Saved, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Centre each column and scale it to unit variance, with the means and deviations of the training data.

    float32 stays float32, with float64 sums. NaN is an error.

    Parameters
    ----------
    copy : bool, default=True
        Accepted as in scikit-learn's `StandardScaler`. X is never written to.
    with_mean : bool, default=True
        Must be False for sparse input.
    with_std : bool, default=True

    Attributes
    ----------
    mean_, var_, scale_ : ndarray of shape (n_features,)
        `scale_` is the standard deviation, or 1 for a constant column. It and `var_` are None unless `with_std`.
    n_samples_seen_ : int or float
        Their summed weight, where there were weights.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where X has column names.

    Examples
    --------
    >>> from fastreg import Standardizer
    >>> Standardizer().fit([[1, 5], [3, 5]]).transform([[4, 6]])
    array([[2., 1.]])
    """

    var_: Floats | None
    scale_: Floats | None

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self.copy = copy
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Measure the columns. y is ignored, and an integer weight acts as that many copies of its row."""
        return self._take_in(X, sample_weight, None)

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Take in more rows. The result equals `fit` on all the rows so far."""
        return self._take_in(X, sample_weight, getattr(self, "_moments", None))

    def fit_transform(self, X: Data, y: Data = None, **params: Any) -> Any:
        """`fit`, then `transform`."""
        return self.fit(X, y, **params).transform(X)

    def transform(self, X: Data, copy: bool | None = None) -> Any:
        """(X - mean_) / scale_, as a new array or sparse matrix; lazily, for a Dask X."""
        check_is_fitted(self, "n_samples_seen_")
        return self._apply(as_fitted_matrix(self, X, np.float64), X, undoes=False)

    def inverse_transform(self, X: Data, copy: bool | None = None) -> Any:
        """X * scale_ + mean_, as a new array or sparse matrix."""
        check_is_fitted(self, "n_samples_seen_")
        matrix = as_matrix(X, np.float64)
        check_width(self, matrix.shape[1])
        return self._apply(matrix, X, undoes=True)

    def _take_in(self, X: Data, sample_weight: Data, earlier: Moments | None) -> Self:
        check_flag("with_std", self.with_std)
        measure, names = partial(_measure_chunk, check_flag("with_mean", self.with_mean)), feature_names(X)
        if is_dask(X):
            (moments,) = reduce_partitions(measure, X, {"sample_weight": sample_weight}, 1)
        else:
            moments = measure(X, sample_weight)
        if earlier is None and moments is None:
            raise ValueError("X has 0 sample(s) of non-zero weight, while a minimum of 1 is required.")
        if earlier is None:
            remember_columns(self, len(moments.shift), names)
        elif moments is not None:
            check_columns(self, X, len(moments.shift))
        self._adopt(add_up([earlier, moments]))
        return self

    def _adopt(self, moments: Moments) -> None:
        self._moments: Moments = moments
        self.n_samples_seen_ = moments.n_rows if moments.weight == moments.n_rows else moments.weight
        self.mean_ = moments.mean
        self.var_, self.scale_ = (moments.squares / moments.weight, _scales(moments)) if self.with_std else (None, None)

    def _apply(self, matrix: Matrix, source: Data, undoes: bool) -> Any:
        _check_storage(matrix, self.with_mean)
        p = matrix.shape[1]
        scales = np.array(self.scale_, np.float64) if self.with_std else np.ones(p)
        means = np.array(self.mean_, np.float64) if self.with_mean else np.zeros(p)
        if not scales.shape == means.shape == (p,):
            raise ValueError("mean_ and scale_ do not have one value for each feature. Fit again.")
        with thread_team(matrix.size) as team:
            if sparse.issparse(matrix):
                return _rescale_sparse(matrix, scales, undoes, source, team)
            return _rescale(matrix, means, scales, undoes, source, team)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


# scikit-learn wraps these in `set_output`'s conversion, which would gather a Dask result. So go outside its wrapper.
for _name in "transform", "inverse_transform":
    setattr(Standardizer, _name, lazy_on_dask(getattr(Standardizer, _name)))
Standardizer.fit_transform = Standardizer.fit_transform.__wrapped__  # type: ignore[attr-defined,method-assign]

_CANNOT_CENTRE = "Cannot center a sparse matrix: subtracting the means would fill in its zeros."


def _check_storage(matrix: Matrix, with_mean: bool) -> None:
    if with_mean and sparse.issparse(matrix):
        raise ValueError(f"{_CANNOT_CENTRE} Pass with_mean=False.")


def _measure_chunk(with_mean: bool, X: Data, sample_weight: Data) -> Moments | None:
    """None for rows that have no weight."""
    if has_no_rows(X):
        return None
    _check_storage(matrix := as_matrix(X), with_mean)
    weights = as_weights(sample_weight, matrix.shape[0], may_be_zero=True)
    has_weight = weights is None or bool(weights.any())
    with thread_team(matrix.size) as team:
        moments = _measure(matrix, weights if has_weight else None, X, team)
    return moments if has_weight else None


def _measure(matrix: Matrix, weights: Floats | None, source: Data, team: core.Team) -> Moments:
    n, p = matrix.shape
    is_split, parts = weights is None and isinstance(matrix, np.ndarray) and p < 32, []
    for start in range(0, n, SUMMED_ROWS if is_split else n):
        block = matrix[start : start + SUMMED_ROWS] if is_split else matrix
        rows = Rows.weigh(block.shape[0], weights, centred=True)
        design, block, kept = _describe(block, rows, team)
        check_squares(matrix if is_split else block, design.squares, "X", source, kept)
        check_underflow(design.squares, design.sums, "X", source, kept)
        by_column = map(kept.widen, (design.shift, design.offset, np.maximum(design.squares, 0) * rows.unit))
        parts.append(Moments(block.shape[0], design.weight * rows.unit, *by_column))
    return add_up(parts)


def _describe(X: Matrix, rows: Rows, team: core.Team) -> tuple[core.Design, Matrix, Kept]:
    """The design, the matrix that it was made from, and which columns that has."""
    n, p = X.shape
    is_read_by_rows = not isinstance(X, np.ndarray) and X.format == "csr" and X.size >= p  # else most columns are empty
    if is_read_by_rows and (design := rows.measured_rows(X, team)):
        return design, X, Kept(p)
    X, kept = drop_empty_columns(X, team)
    return rows.described_design(X, np.empty((0, n)), team)[0], X, kept


def _scales(moments: Moments) -> Floats:
    return np.sqrt(np.where(moments.squares > 0, moments.squares / moments.weight, 1))


def _rescale(matrix: Matrix, means: Floats, scales: Floats, undoes: bool, source: Data, team: core.Team) -> Any:
    result, is_finite = core.rescale(core.DenseDesign(matrix), means, scales, undoes, team)
    if not is_finite:
        refuse_matrix(matrix, source)
    return result


def _rescale_sparse(matrix: Matrix, scales: Floats, undoes: bool, source: Data, team: core.Team) -> Any:
    values, is_finite = core.rescale_sparse(stored_design(matrix), matrix.format == "csr", scales, undoes, team)
    if not is_finite:
        refuse_matrix(matrix, source)
    values = values.astype(np.float32) if source.dtype == np.float32 else values
    kind = getattr(sparse, f"{matrix.format}_{'matrix' if sparse.isspmatrix(source) else 'array'}")
    return kind((values, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
