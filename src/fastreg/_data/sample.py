"""Training data, checked for type and shape at once, and for its values by the first pass that reads them."""

from copy import copy

import numpy as np

from .._kernels import core
from .._typing import Data, Floats, Indices, Matrix
from .arrays import as_matrix, as_targets, as_weights, column_of, describe_column, refuse_values
from .designs import Rows
from .kept import Kept, drop_empty_columns

LARGEST_SQUARE = 1e290  # leaves room for the sums and products that the solvers form
LEAST_SQUARE = 1e-290
NO_TARGETS = sentinel("NO_TARGETS")


class Sample:
    """X, y and their weights. A y of `NO_TARGETS` is left for the caller to fill in."""

    def __init__(self, X: Data, y: Data, sample_weight: Data, centred: bool) -> None:
        self.sources = {"X": X, "y": y}
        self.X: Matrix = as_matrix(X)
        self.n_rows, self.n_features = self.X.shape
        self.kept = Kept(self.n_features)
        targets = np.empty((self.n_rows, 0)) if y is NO_TARGETS else as_targets(y, self.n_rows)
        self.is_flat = targets.ndim == 1
        self.Y = targets[:, None] if self.is_flat else targets
        self.weights = as_weights(sample_weight, self.n_rows)
        self.rows = Rows.weigh(self.n_rows, self.weights, centred)

    @property
    def n_targets(self) -> int:
        return self.Y.shape[1]

    @property
    def size(self) -> int:
        """How many numbers a pass reads."""
        return self.X.size

    @property
    def effort(self) -> int:
        """The size of a fit, for `thread_team`. However few its entries, a sparse X leads to dense work."""
        return self.n_rows * self.n_features

    @property
    def is_wide(self) -> bool:
        """Whether there are more columns than rows, counting a row of weight w as w rows, and at least as one."""
        roots = self.rows.root_weights
        if roots is None:
            return self.n_rows < self.kept.width
        return bool(np.maximum(roots[roots > 0] ** 2 * self.rows.unit, 1).sum().round() < self.kept.width)

    def reweighted(self, weights: Floats | None, centred: bool) -> Sample:
        """The same data, not copied, with other weights."""
        other = copy(self)
        other.weights, other.rows = weights, Rows.weigh(self.n_rows, weights, centred)
        return other

    def subset(self, rows: slice | Indices, centred: bool) -> Sample:
        """Some rows, of which one at least has weight. A slice of a dense X is not copied."""
        other = copy(self)
        if not (isinstance(rows, slice) and rows == slice(None)):  # which would copy a sparse X
            other.X, other.Y = self.X[rows], self.Y[rows]
        other.n_rows = len(other.Y)
        return other.reweighted(None if self.weights is None else self.weights[rows], centred)

    def with_columns(self, features: Indices) -> Sample:
        """A copy of some columns, whose values have been checked."""
        return self.with_matrix(self.X[:, features])

    def with_matrix(self, X: Matrix) -> Sample:
        other = copy(self)
        other.X, other.n_features, other.kept = X, X.shape[1], Kept(X.shape[1])
        return other

    def compact(self, team: core.Team) -> Sample:
        """The same data, without a sparse X's empty columns."""
        X, kept = drop_empty_columns(self.X, team)
        if X is self.X:
            return self
        other = self.with_matrix(X)
        other.kept = kept
        return other

    def by_rows(self) -> Sample:
        """The same data, with a sparse X stored by rows."""
        return self.with_matrix(self.X.tocsr())

    def check_squares(self, name: str, squares: Floats) -> None:
        check_squares(self.X if name == "X" else self.Y, squares, name, self.sources[name], self._kept_of(name))

    def check_underflow(self, name: str, squares: Floats, sums: Floats) -> None:
        check_underflow(squares, sums, name, self.sources[name], self._kept_of(name))

    def _kept_of(self, name: str) -> Kept:
        return self.kept if name == "X" else Kept(self.n_targets)


def check_squares(matrix: Matrix, squares: Floats, name: str, source: Data, kept: Kept) -> None:
    """A column's sum of squares is finite only if all its values are. `source` is the caller's form of the matrix."""
    if not squares[squares.argmax()] < LARGEST_SQUARE:  # a quarter of the time of `max`, on a short vector
        position = int(np.argmin(squares < LARGEST_SQUARE))
        refuse_values(column_of(matrix, position), describe_column(name, source, int(kept.among_given(position))))


def check_underflow(squares: Floats, sums: Floats, name: str, source: Data, kept: Kept) -> None:
    """Refuse a column that varies, but so little that its squares vanish."""
    if squares[squares.argmin()] < LEAST_SQUARE and (tiny := (squares < LEAST_SQUARE) & (sums != 0)).any():
        where = describe_column(name, source, int(kept.among_given(tiny.argmax())))
        raise ValueError(f"{where} has values so small that their squares underflow float64. Rescale it.")
